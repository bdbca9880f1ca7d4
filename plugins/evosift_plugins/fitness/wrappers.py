"""Fitness from the estimator's cross-validated score."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from sklearn.dummy import DummyClassifier, DummyRegressor

from evosift import InputError, NonNegative, Problem, check_options
from evosift.genetic import Objective, Ratings, Subset
from evosift.scoring import Floats, Scores, Subsets, Validator

_SOUND_SHARE = 0.7
_CANDIDATES = 8


@dataclass(frozen=True, kw_only=True)
class Tradeoff:
    """Equation 33 of the thesis: f = w_acc * score - w_d * d / D, for d of D features."""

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

    The smooth score is the squashed margin for a classifier that measures distances (less any shortfall of the true
    class's share of the votes under 0.7), else the probability of the
    true class, both weighted by class for balanced accuracy; with any other scorer it is the score itself. d features
    cost 0.0015 d + 0.015 ln d, or a quarter of that against probabilities, which gain less from a further feature.

    Parameters
    ----------
    price : float
        A factor on that cost. Higher gives fewer features.
    """

    price: NonNegative = 1.0

    def __post_init__(self) -> None:
        check_options(self)

    def prepare(self, problem: Problem) -> Objective:
        smoother = _Smoother(problem)

        def objective(subsets: Sequence[Subset]) -> Ratings:
            smooth, unit, scores = smoother(subsets)
            return Ratings(smooth - self.price * unit * _cost(problem, subsets), scores.mean, scores.error)

        return objective

    def refine(self, problem: Problem, subset: Subset) -> Subset:
        return _refine(problem, subset, self.price)


@dataclass(frozen=True)
class Pareto:
    """Two objectives: the smooth score of `soft_tradeoff`, and few or cheap features."""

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
    widens every margin and worsens the votes. It may also have crowded out a useful column.
    """
    space, validator = problem.space, problem.validator
    if not validator.has_margins or len(subset) > np.log2(len(problem.y)):
        return subset
    candidates = problem.ranking()[:_CANDIDATES]
    while True:
        steps = (tuple(sorted({unit}.symmetric_difference(subset))) for unit in sorted({*subset, *candidates}))
        options = [subset, *filter(space.admits, steps)]
        rows = validator(problem.columns(options), soft=True).held_out
        assert rows is not None
        assert rows.shares is not None
        # With a power of 1, a subset that always votes for a common class would beat an informative one.
        losses = np.einsum("ij,j->i", (1 - rows.shares) ** 1.5, validator.row_weights) + price * _cost(problem, options)
        if losses[0] <= losses.min():
            return subset
        subset = options[np.argmin(losses)]


class _Smoother:
    """Gives subsets their smooth scores, the unit in which size is priced against those, and their plain scores."""

    def __init__(self, problem: Problem) -> None:
        self._problem, self._weights = problem, problem.validator.row_weights

    def __call__(self, subsets: Sequence[Subset]) -> tuple[Floats, float, Scores]:
        columns = self._problem.columns(subsets)
        scores = self._problem.validator(columns, soft=True)
        rows = scores.held_out
        if rows is None or rows.shares is None:
            return scores.mean, self._unit, scores
        share = np.einsum("ij,j->i", rows.shares, self._weights)
        if rows.margins is None:
            return share, 0.25, scores
        z = np.clip(rows.margins / (2 * self._lengths(columns))[:, None], -1e9, 1e9)
        margin = 0.5 + 0.5 * np.einsum("ij,j->i", z / np.sqrt(1 + z * z), self._weights)
        # On hard data most margins are negative, and a useless column, whose margins are 0, would win on them alone.
        return margin - np.maximum(_SOUND_SHARE - share, 0), 1.0, scores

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
    def _longest(self) -> float:
        variances = self._problem.variances
        return float(1.5 * variances.sum() / (np.sqrt(variances).sum() or 1))

    @cached_property
    def _unit(self) -> float:
        """Return 1, or for a loss the loss of a constant answer, so that the target's units do not matter."""
        problem, metric = self._problem, self._problem.validator.metric
        if isinstance(problem.scoring, str | None) and not metric.name.startswith("neg_"):
            return 1.0
        constant = DummyRegressor() if problem.regression else DummyClassifier()
        try:
            chance = Validator(constant, problem.numbers, problem.y, problem.splits, problem.scoring, None)(
                Subsets.of([[0]])
            )
        except InputError:  # The scorer looks inside the estimator.
            return 1.0
        return -float(chance.mean[0]) if chance.mean[0] < 0 else 1.0
