"""The default's start: cheap methods are tried on each inner fold, and the best vote on the features.

A subset that was chosen on all rows looks better on them than it is, the more so the more columns there are. So each
fold has subsets of its own, chosen without its test rows, by which methods, models and sizes are compared.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any, Literal

import numpy as np

from evosift import Problem, check_options
from evosift.genetic import Anchor, Prior, Space, Subset
from evosift.scoring import Floats, FoldedData, Split, one_blas_thread
from evosift_plugins.classifiers.tabular import blend
from evosift_plugins.classifiers.tabular.calibration import row_losses
from evosift_plugins.classifiers.tabular.judge import Judge
from evosift_plugins.priors.paths import PATHS, Candidates

Method = Literal["elastic_net", "forward", "least_squares", "kernel", "boosting"]
Order = list[int]

_USUAL_SIZE, _LARGEST_SIZE, _ROWS_PER_FEATURE = 30, 60, 15
_SIZE_STEP = 1.25
_RANK_OFFSET = 10
_CONTENDING = 1.5  # Standard errors behind the best method.
_TOLERANCE = 0.01  # The share of the loss that a smaller subset may cost, besides a standard error.
_NEGLIGIBLE = 0.01  # Of the loss of a constant answer.
_MOST_SPLITS = 10


@dataclass(frozen=True)
class OnePath:
    """One of the cheap methods by itself, on all rows."""

    method: Method

    def suggest(self, problem: Problem) -> Prior:
        candidates = Candidates.of(problem, _judge_for(problem))
        columns = PATHS[self.method][0](candidates, np.arange(len(problem.y)), _USUAL_SIZE)
        return Prior(orders=[_units_of(columns, problem.space)])


@dataclass(frozen=True, kw_only=True)
class Trials:
    """Tries cheap methods on the inner folds, and starts from the consensus of the best, at the size that holds up.

    Parameters
    ----------
    methods : list of str
        Any of "elastic_net", "forward", "least_squares", "kernel" and "boosting". By default all that suit the model
        and the shape of the table.

    Notes
    -----
    Each method orders the columns on every inner fold's training rows, and what it chose is scored on that fold's test
    rows.

    1. **Methods.** Those within 1.5 standard errors of the least Brier score or squared error go on. A wide table,
       with fewer than 450 rows and more columns than rows, cannot tell them apart. There "elastic_net", "forward" and
       "kernel" all go on. On other tables "least_squares" takes the place of "forward".
    2. **Consensus.** A column gets 1 / (10 + rank) from each order, over its cost. The orders from all rows have as
       much say as those of the folds together.
    3. **Size.** It takes the smallest whose loss is within 1% and a standard error of the least. The largest that it
       tries has one feature for 15 rows, from 30 to 60. A wide table keeps 30, unless fewer are a standard error better
       or as good as faultless.

    Past 4 million cells, ANOVA first narrows the columns, to no fewer than 1,000. Trees see its best 512.
    """

    methods: Sequence[Method] | None = None

    def __post_init__(self) -> None:
        check_options(self)

    @one_blas_thread()
    def suggest(self, problem: Problem) -> Prior:
        judge, space, n_rows = _judge_for(problem), problem.space, len(problem.y)
        affordable = int(np.clip(n_rows // _ROWS_PER_FEATURE, _USUAL_SIZE, _LARGEST_SIZE))
        largest = int(np.clip(affordable + len(space.required), space.min_size, space.max_size))
        is_wide = blend.is_wide(n_rows, space.n_units)
        contest = _Contest(problem, judge, Candidates.of(problem, judge), largest)
        orders = {method: contest.orders_by(method) for method in self.methods or _methods_for(judge.members, is_wide)}

        usual = int(np.clip(largest if is_wide else min(_USUAL_SIZE, -(-space.n_units // 2)), space.min_size, largest))
        contenders = list(orders) if is_wide else contest.contenders(orders, usual)
        by_fold = [contest.consensus(own) for own in zip(*(orders[method] for method in contenders), strict=True)]
        answers = {member: judge.answers(member, contest.columns(by_fold, usual)) for member in judge.members}
        judge.weights = blend.weights_of(answers, judge.tested)
        size, held_out = contest.best_size(by_fold, is_wide)

        # All rows have as much say as the folds together, or near-equal columns that the folds split between would win.
        on_all_rows = [contest.order_by(method, np.arange(n_rows)) for method in contenders]
        ranking = contest.consensus([*on_all_rows * len(by_fold), *(own for m in contenders for own in orders[m])])
        start = _prefix(space, ranking, size)
        in_sample = row_losses(judge.blended(judge.weights, [space.columns(start)] * len(by_fold)), judge.tested).mean()
        in_folds = [_prefix(space, order, size) for order in by_fold] if judge.data.splits is problem.splits else []
        others = [_prefix(space, ranking, other) for other in _sizes(space.min_size, largest, _SIZE_STEP**2)]
        anchor = Anchor(start, max(held_out / max(in_sample, 1e-12), 1), in_folds)
        return Prior(rankings=[ranking], starts=[start, *others], anchor=anchor)


@dataclass(frozen=True, eq=False)
class _Contest:
    problem: Problem
    judge: Judge
    candidates: Candidates
    largest: int

    def order_by(self, method: str, rows: Any) -> Order:
        space = self.problem.space
        columns_per_unit = len(self.candidates.columns) / min(space.n_units, len(self.candidates.columns))
        return _units_of(PATHS[method][0](self.candidates, rows, int(self.largest * min(columns_per_unit, 4))), space)

    def orders_by(self, method: str) -> list[Order]:
        return [self.order_by(method, split.train) for split in self.judge.data.splits]

    def consensus(self, orders: Iterable[Order]) -> Order:
        """Rank all units by the sum of their reciprocal ranks, for their cost. ANOVA orders those with no vote."""
        votes: Counter[int] = Counter()
        costs = self.problem.space.costs
        for order in orders:
            for rank, unit in enumerate(order):
                votes[unit] += 1 / (_RANK_OFFSET + rank) / (1 if costs is None else max(costs[unit], 1e-9))  # type: ignore[assignment]
        return [unit for unit, _ in votes.most_common()] + [unit for unit in self.by_anova if unit not in votes]

    @cached_property
    def by_anova(self) -> Order:
        return self.problem.ranking()

    def columns(self, orders: Sequence[Order], size: int) -> list[Subset]:
        space = self.problem.space
        return [space.columns(_prefix(space, chain(order, self.by_anova), size)) for order in orders]

    def contenders(self, orders: dict[str, list[Order]], size: int) -> list[str]:
        """Return the methods whose subsets, under their own model, are not clearly worse than the best."""
        judge, losses = self.judge, {}
        for method, own in orders.items():
            member = PATHS[method][1] if PATHS[method][1] in judge.members else judge.members[0]
            losses[method] = row_losses(judge.answers(member, self.columns(own, size)), judge.tested)
        best = min(losses.values(), key=np.mean)
        return [
            method for method, own in losses.items() if own.mean() - best.mean() <= _CONTENDING * _error(own - best)
        ]

    def best_size(self, orders: Sequence[Order], is_wide: bool) -> tuple[int, float]:
        """Return the smallest size that is about as good as the best, and its held-out loss.

        With more columns than rows, no few are clearly the right ones and many average their errors out. A smaller
        subset must then be better by a standard error, or as good as faultless.
        """
        judge, losses, n_too_small = self.judge, {}, 0
        for size in reversed(
            _sizes(self.problem.space.min_size, self.largest, _SIZE_STEP**2 if is_wide else _SIZE_STEP)
        ):
            losses[size] = row_losses(judge.blended(judge.weights, self.columns(orders, size)), judge.tested)
            best = min(losses.values(), key=np.mean)
            n_too_small = n_too_small + 1 if _excess(losses[size], best) > 2 * _error(losses[size] - best) else 0
            if n_too_small == 2:
                break
        if is_wide:
            full = losses[self.largest]
            at_worst = {size: own.mean() + _error(own - full) for size, own in losses.items()}
            slack = _NEGLIGIBLE * judge.tested.matrix.var(axis=0).sum()
            size = min(size for size, loss in at_worst.items() if loss <= min(at_worst.values()) + slack)
        else:
            size = min(size for size, own in losses.items() if _excess(own, best) <= _error(own - best))
        return size, float(losses[size].mean())


def _excess(losses: Floats, best: Floats) -> float:
    return float(losses.mean() - best.mean() * (1 + _TOLERANCE))


def _error(differences: Floats) -> float:
    return float(differences.std() / np.sqrt(len(differences)))


def _sizes(smallest: int, largest: int, step: float) -> list[int]:
    sizes = [largest]
    while sizes[-1] > smallest:
        sizes.append(max(min(round(sizes[-1] / step), sizes[-1] - 1), smallest))
    return sizes[::-1]


def _prefix(space: Space, order: Iterable[int], size: int) -> Subset:
    """Return the subset of an order's first units that meets the limits, and is as near to `size` as they allow."""
    subset: Subset = ()
    for subset in space.prefixes(order):
        if len(subset) >= size:
            break
    return subset


def _units_of(columns: Order, space: Space) -> Order:
    if space.members is None:
        return columns
    wanted = set(columns)
    unit_of = {column: unit for unit, members in enumerate(space.members) for column in members if column in wanted}
    return list(dict.fromkeys(unit_of[column] for column in columns))


def _methods_for(members: Sequence[str], is_wide: bool) -> list[str]:
    if is_wide:  # On so few rows, trees and plain least squares choose by chance.
        return ["elastic_net", "forward", *(["kernel"] if members != ("logistic",) else [])]
    suited = [method for method, (_, member) in PATHS.items() if member in members and method != "forward"]
    return suited if len(members) > 1 else list(dict.fromkeys([*suited, "least_squares"]))


def _judge_for(problem: Problem) -> Judge:
    """Return the search's own judge, or make one of the members that the estimator is most like."""
    evaluator = problem.validator.evaluator if problem.validates else None
    if isinstance(evaluator, Judge) and len(problem.splits) <= _MOST_SPLITS:
        return evaluator
    classes, codes = np.unique(problem.y, return_inverse=True)
    data = FoldedData(
        problem.numbers,
        codes,
        classes,
        _at_most_five(problem.splits),
        problem.regression,
        problem.weights,
        problem.X,
        problem.is_balanced,
    )
    n_classes = 0 if problem.regression else len(classes)
    members = getattr(evaluator, "members", None) or blend.members_for(len(problem.y), problem.X.shape[1], n_classes)
    return Judge(data, members)


def _at_most_five(splits: Sequence[Split]) -> Sequence[Split]:
    """Join the test rows of very many folds, as of leave-one-out."""
    if len(splits) <= _MOST_SPLITS:
        return splits
    if (
        any(split.given_train is not None for split in splits)
        or sum(len(split.test) for split in splits) > splits[0].n_rows
    ):
        return splits[:5]
    return [Split(splits[0].n_rows, np.sort(np.concatenate([split.test for split in splits[n::5]]))) for n in range(5)]
