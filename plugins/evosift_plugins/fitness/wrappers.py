"""Fitness from the estimator's cross-validated score."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.special import xlogy

from evosift import InputError, NonNegative, Problem, check_options
from evosift.genetic import Objective, Ratings, Subset
from evosift.scoring import Floats, Scores, Subsets
from evosift_plugins.fitness.anchored import anchored_objective

_SOUND_SHARE = 0.7
_CANDIDATES = 8
_FULL_SAY = 0.5
_NO_ERROR = 1e-9  # Of the variance. Gains below it are rounding.


@dataclass(frozen=True, kw_only=True)
class Tradeoff:
    """Equation 33 of the thesis: f = w_acc * score - w_d * d / D, for d of D features.

    The score is cross-validated on the rows that the search sees. With 30 features to choose from, each costs 3 points
    of accuracy, so the subsets are small; with thousands, a feature costs next to nothing.

    Parameters
    ----------
    w_acc : float
        The weight of the score.
    w_d : float
        The weight of the share of the features that a subset uses.
    """

    w_acc: NonNegative = 1.0
    w_d: NonNegative = 1.0

    def __post_init__(self) -> None:
        check_options(self)

    def prepare(self, problem: Problem) -> Objective:
        validator = problem.validator

        def objective(subsets: Sequence[Subset]) -> Ratings:
            scores = validator(problem.columns(subsets))
            penalty = self.w_d * problem.loads(subsets) / problem.space.n_units
            return Ratings(self.w_acc * scores.mean - penalty, scores.mean, scores.error)

        return objective


@dataclass(frozen=True, kw_only=True)
class SoftTradeoff:
    """A smooth score less a small price for size. Plain accuracy saturates, and a search then fits noise.

    Parameters
    ----------
    price : float
        A factor on the price of a feature. Higher gives fewer features.

    Notes
    -----
    **From a proved start**, which the prior `trials` gives to the default's models, forests and boosters, the fitness
    is 1 less a loss: the squared shortfall of the true class's probability, or a regressor's error. A feature costs
    0.3% of the start's loss. One that the start lacks also pays (2 ln D + ln n) / n of it, for D candidates and n rows,
    as in the extended BIC, and its subset must gain two standard errors. Dropping one pays too, as far as the rows
    flatter the start.

    **Otherwise** the full price of d features is 0.0015 d + 0.015 ln d, and the smooth score depends on the case.

    - Plain or balanced accuracy, with `nn`, `nfl` or `nfp`: a held-out row scores 1/2 + z / (2 sqrt(1 + z^2)), where z
      is its margin over 2u. The margin is its distance to the other classes less that to its own. The unit u is 1 on
      standardised columns. In general u^2 = sum(v^2) / sum(v) over the subset's variances v, with u at most 1.5 sum(v)
      / sum(sqrt(v)) over the whole table.
    - The same scorers, with another classifier that gives probabilities: a row scores the probability of its true
      class. That gains less from a further feature, so the price is a quarter.
    - Regression by r2, or by a mean squared or absolute error: the score is minus the log of the mean squared error, or
      of the squared mean absolute one, over that of a constant answer. The log keeps a feature that explains little of
      the variance but much of what is left. The price grows by d (2 + ln(D / d)) / n, like what the best d of D useless
      columns gain by luck.
    - Any other scorer: the score is the scorer's own. For a loss, the price is multiplied by the loss of a constant
      answer.

    Rows count as they do in the scorer, but a fold of under half the mean size counts less, in proportion. In the
    margin no class has more than half of the say. Where the true class gets less than 0.7 of the votes on average, the
    shortfall is taken off.

    Margins mislead where rows fill the space. So a fittest subset of at most log2(n) features is refined at the end.
    One feature at a time is dropped, or added from the 8 best by ANOVA, while that lowers the price plus the mean of
    (1 - s)^1.5, where s is the true class's share of the votes. An added feature must gain a standard error more.
    """

    price: NonNegative = 1.0
    may_end_early: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_options(self)

    def prepare(self, problem: Problem) -> Objective:
        if problem.validator and problem.anchor:
            return anchored_objective(problem, problem.anchor, self.price)
        smoother = _Smoother(problem)

        def objective(subsets: Sequence[Subset]) -> Ratings:
            smooth, cost, scores = smoother(subsets)
            return Ratings(smooth - self.price * cost, scores.mean, scores.error)

        return objective

    def refine(self, problem: Problem, subset: Subset) -> Subset:
        return subset if problem.anchor else _refine(problem, subset, self.price)


@dataclass(frozen=True)
class Pareto:
    """Two objectives: the smooth score of `soft_tradeoff`, and few or cheap features.

    Use it with the search `nsga2` to fill the front of size against score. It puts no price on size, so `choose="best"`
    selects the highest smooth score, refined as in `soft_tradeoff`.
    """

    def prepare(self, problem: Problem) -> Objective:
        smoother = _Smoother(problem)

        def objective(subsets: Sequence[Subset]) -> Ratings:
            smooth, _, scores = smoother(subsets)
            return Ratings(np.column_stack([smooth, -problem.loads(subsets)]), scores.mean, scores.error)

        return objective

    def refine(self, problem: Problem, subset: Subset) -> Subset:
        return _refine(problem, subset, 1.0)


def _cost(problem: Problem, subsets: Sequence[Subset]) -> Floats:
    loads = problem.loads(subsets)
    return 0.0015 * loads + 0.015 * np.where(loads > 1, np.log(np.maximum(loads, 1)), loads - 1)


def _refine(problem: Problem, subset: Subset, price: float) -> Subset:
    """Drop or add one feature of a small subset at a time, while that improves the votes by more than its price.

    Where rows fill the space, a useless column with few values parts them into strata. That thins them out, which
    widens every margin and worsens the votes. It may also have crowded out a useful column. The best of several
    useless ones gains a little by luck, so one that is added must gain a standard error more.
    """
    space, validator = problem.space, problem.validator
    if not validator.has_margins or len(subset) > np.log2(len(problem.y)):
        return subset
    candidates = problem.ranking()[:_CANDIDATES]
    while True:
        steps = (tuple(sorted({unit}.symmetric_difference(subset))) for unit in sorted({*subset, *candidates}))
        options = [subset, *filter(space.admits, steps)]
        rows = validator(problem.columns(options), soft=True).held_out
        if rows is None or rows.shares is None:
            return subset
        # With a power of 1, a subset that always votes for a common class would beat an informative one.
        changes = (1 - rows.shares) ** 1.5 - (1 - rows.shares[0]) ** 1.5
        means = np.einsum("ij,j->i", changes, validator.row_weights)
        errors = np.linalg.norm((changes - means[:, None]) * validator.row_weights, axis=1)
        adds = np.array([len(option) > len(subset) for option in options])
        losses = means + price * _cost(problem, options) + errors * adds
        if losses[0] <= losses.min():
            return subset
        subset = options[np.argmin(losses)]


class _Smoother:
    """Gives subsets their smooth scores, the cost of their size on that scale, and their plain scores."""

    def __init__(self, problem: Problem) -> None:
        sizes = np.diff(problem.validator.data.test_offsets)
        # A fold of one small group would otherwise give a few rows the say of thousands.
        say = np.minimum(sizes / (_FULL_SAY * sizes.mean()), 1)
        self._problem, self._fold_weights = problem, say / say.mean()
        self._weights = problem.validator.row_weights * np.repeat(self._fold_weights, sizes)

    def __call__(self, subsets: Sequence[Subset]) -> tuple[Floats, Floats, Scores]:
        columns = self._problem.columns(subsets)
        scores = self._problem.validator(columns, soft=True)
        rows = scores.held_out
        if rows is not None and self._problem.regression:
            return self._of_errors(rows.predictions, subsets, scores)
        cost = _cost(self._problem, subsets)
        if rows is None or rows.shares is None:
            return (scores.folds * self._fold_weights).mean(axis=1), self._unit * cost, scores
        share = np.einsum("ij,j->i", rows.shares, self._weights)
        if rows.margins is None:
            return share, 0.25 * cost, scores
        # The margin is absolute: one relative to the distances peaks in two or three dimensions, and stops a search.
        z = np.clip(rows.margins / (2 * self._lengths(columns))[:, None], -1e9, 1e9)
        margin = 0.5 + 0.5 * np.einsum("ij,j->i", z / np.sqrt(1 + z * z), self._margin_weights)
        # On hard data most margins are negative, and a useless column, whose margins are 0, would win on them alone.
        return margin - np.maximum(_SOUND_SHARE - share, 0), cost, scores

    def _of_errors(
        self, predictions: Floats, subsets: Sequence[Subset], scores: Scores
    ) -> tuple[Floats, Floats, Scores]:
        """Rate a regressor by the log of its error, on which halving the error counts alike however small it is."""
        problem, data = self._problem, self._problem.validator.data
        truth = problem.y[data.test_rows].astype(np.float64)
        power = 1 if problem.validator.metric.name == "neg_mean_absolute_error" else 2
        errors = np.abs(predictions - truth) ** power / (np.mean(np.abs(truth - truth.mean()) ** power) or 1)
        smooth = -np.log(np.einsum("ij,j->i", errors, self._weights) ** (2 / power) + _NO_ERROR)
        # The d-th best of D useless columns gains in the order of ln(D / d) / rows on the rows that chose it.
        # The factor was chosen on made-up tables and on scikit-learn's diabetes data.
        loads = problem.loads(subsets)
        luck = (2 * loads - xlogy(loads, loads / problem.space.n_units)) / len(problem.y)
        if np.diff(data.test_offsets).min() == 1 and problem.validator.metric.name == "r2":  # One row has no r2.
            scores = Scores(1 - np.add.reduceat(errors, data.test_offsets[:-1], axis=1) / np.diff(data.test_offsets))
        return smooth, _cost(problem, subsets) + luck, scores

    def _lengths(self, subsets: Subsets) -> Floats:
        """Return each subset's unit of distance: the standard deviation of the columns that dominate it.

        It is capped near the table's typical one, or leaving out a leading component would pay in itself.
        """
        variances = self._problem.variances[subsets.columns]
        totals = np.add.reduceat(variances, subsets.offsets[:-1])
        weights = variances / np.repeat(np.where(totals > 0, totals, 1), np.diff(subsets.offsets))
        lengths = np.sqrt(np.add.reduceat(weights * variances, subsets.offsets[:-1]))
        return np.where(totals > 0, np.minimum(lengths, self._longest), 1)

    @cached_property
    def _margin_weights(self) -> Floats:
        """Weigh the rows so that no class has more than half of the say.

        A row of a class that outnumbers all others has its own kind nearer by chance alone, and the more so the more
        useless columns thin the rows. The other rows lose at least as much, so with half of the say they cancel that.
        """
        problem, weights = self._problem, self._weights
        codes = problem.target.encoded[problem.validator.data.test_rows]
        is_commonest = codes == np.bincount(codes, weights).argmax()
        share = weights[is_commonest].sum() / weights.sum()
        if not 0.5 < share < 1:
            return weights
        return weights / np.where(is_commonest, 2 * share, 2 * (1 - share))

    @cached_property
    def _longest(self) -> float:
        variances = self._problem.variances
        return float(1.5 * variances.sum() / (np.sqrt(variances).sum() or 1))

    @cached_property
    def _unit(self) -> float:
        """Return 1, or for a loss the loss of a constant answer, so that the target's units do not matter."""
        problem, metric = self._problem, self._problem.validator.metric
        if isinstance(problem.scoring, str | None) and not metric.name.startswith("neg_"):
            return 1.0
        constant = replace(problem, estimator=problem.target.constant(), X=problem.numbers, n_jobs=None)
        try:
            chance = constant.validator(Subsets.of([[0]]))
        except InputError:  # The scorer looks inside the estimator.
            return 1.0
        return -float(chance.mean[0]) if chance.mean[0] < 0 else 1.0
