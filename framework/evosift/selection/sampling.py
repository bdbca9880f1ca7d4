"""The order of the rows: for a sample that keeps every class and group in view, and for fair ties."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline

from evosift.data.arrays import as_numbers, take_columns, take_rows
from evosift.plugins.capabilities import BreaksTiesByOrder
from evosift.scoring import Indices, Metric, Split
from evosift.selection.problem import Problem

_SHARE_KEPT_FOR_RARE_CLASSES = 0.5
_SHARE_KEPT_FOR_TEST_ROWS = 0.2
_PROBED_ROWS, _PROBED_COLUMNS = 64, 2000
_FEW_VALUES = 10
_MANY_CLASSES, _ROWS_A_CLASS = 100, 10


@dataclass(frozen=True, eq=False)
class Sample:
    """A problem's rows in an order whose every beginning is a fair sample. The search sees the first `size`."""

    whole: Problem
    order: Indices
    size: int

    @classmethod
    def of(cls, whole: Problem, groups: Indices | None, max_rows: int | None, rng: np.random.Generator) -> Sample:
        n_rows = len(whole.y)
        if order_biases_ties(whole.estimator, whole.X, whole.y):
            shuffled = rng.permutation(n_rows)
            whole, groups = whole.on_rows(shuffled), take_rows(groups, shuffled)
        if max_rows is None or n_rows <= max_rows:
            return cls(whole, np.arange(n_rows), n_rows)
        n_classes = 0 if whole.target.classes is None else len(whole.target.classes)
        bunch = _ROWS_A_CLASS if n_classes > max(max_rows // _ROWS_A_CLASS, _MANY_CLASSES) else 1
        order = for_splits(sampling_order(whole.y, groups, whole.regression, rng, bunch), whole.splits)
        if Metric.of(whole.scoring, whole.estimator, whole.target.classes).needs_every_class:
            return cls(whole, *with_every_class(order, whole.splits, whole.y, max_rows))
        return cls(whole, order, max_rows)

    def first(self, n_rows: int) -> Problem:
        """Return the problem on so many rows."""
        return self.whole.on_rows(np.sort(self.order[:n_rows]))


def sampling_order(
    y: NDArray[Any], groups: Indices | None, regression: bool, rng: np.random.Generator, bunch: int = 1
) -> Indices:
    """Order the rows so that each beginning of the order is a fair sample.

    A class is drawn in proportion to its size, but at no less than half of an equal share while its rows last.
    Within a class, each group is drawn in proportion to its rows, and as early as that allows.

    A class's rows come `bunch` at a time. A sample with a row or two of each of very many classes would have nothing to
    learn a class from, so it takes fewer classes instead.
    """
    codes = np.zeros(len(y), np.intp) if regression else np.unique(y, return_inverse=True)[1]
    cells = codes if groups is None else np.unique(codes * (groups.max() + 1) + groups, return_inverse=True)[1]
    within_cell = _ranks_within(cells, rng.random(len(y))) / np.bincount(cells)[cells]
    within_class = _ranks_within(codes, within_cell + rng.random(len(y)) * 1e-9)
    shares = np.bincount(codes) / len(y)
    turns = within_class if bunch == 1 else within_class // bunch + rng.random(len(shares))[codes]
    return np.argsort(turns / np.maximum(shares, _SHARE_KEPT_FOR_RARE_CLASSES / len(shares))[codes], kind="stable")


def for_splits(order: Indices, splits: Sequence[Split]) -> Indices:
    """Bring test rows forward where all or one split have few, and put the rows that no split uses last."""
    tested, used = np.zeros(len(order), bool), np.full(len(order), any(s.given_train is None for s in splits))
    for split in splits:
        tested[split.test] = used[split.test] = True
        if split.given_train is not None:
            used[split.given_train] = True
    order, unused = order[used[order]], order[~used[order]]
    order = _brought_forward(order, tested[order], _SHARE_KEPT_FOR_TEST_ROWS)
    share = _SHARE_KEPT_FOR_TEST_ROWS / len(splits)
    for split in splits:
        if len(split.test) < share * tested.sum():
            order = _brought_forward(order, np.isin(order, split.test), share)
    return np.concatenate([order, unused])


def with_every_class(order: Indices, splits: Sequence[Split], y: NDArray[Any], size: int) -> tuple[Indices, int]:
    """Return an order, and a size from `size` up, whose sample has each class on both sides of every split."""
    places = np.argsort(order)
    needed = np.zeros(len(order), bool)
    for rows in (rows for split in splits for rows in (split.test, split.train)):
        earliest_first = np.sort(places[rows])
        needed[earliest_first[np.unique(y[order[earliest_first]], return_index=True)[1]]] = True
    if not needed[size:].any():
        return order, size
    return np.concatenate([order[needed], order[~needed]]), max(size, int(needed.sum()))


def _brought_forward(order: Indices, wanted: NDArray[np.bool_], share: float) -> Indices:
    """Give the `wanted` places of an order at least `share` of each beginning, while they last."""
    if wanted.mean() >= share:
        return order
    turns = np.where(wanted, wanted.cumsum() / share, (~wanted).cumsum() / (1 - share))
    return order[np.argsort(turns, kind="stable")]


def order_biases_ties(estimator: Any, X: Any, y: NDArray[Any]) -> bool:
    """Tell whether an estimator needs the rows shuffled.

    Equal distances go to the earlier row. If the rows are sorted by label and columns have few values, the first
    label then wins nearly every vote.
    """
    last = estimator[-1] if isinstance(estimator, Pipeline) else estimator
    if not ((isinstance(last, BreaksTiesByOrder) and last.ties_by_order) or isinstance(last, KNeighborsRegressor)):
        return False
    codes = np.unique(y, return_inverse=True)[1] if is_classifier(last) else (y > np.median(y)) * 1
    by_chance = ((np.bincount(codes) / len(y)) ** 2).sum()
    if np.mean(codes[1:] == codes[:-1]) <= by_chance + 3 * np.sqrt(by_chance * (1 - by_chance) / len(y)):
        return False
    rows, columns = (
        np.arange(0, n, -(-n // most)) for n, most in zip(X.shape, (_PROBED_ROWS, _PROBED_COLUMNS), strict=True)
    )
    if sparse.issparse(X) or (probe := as_numbers(take_columns(take_rows(X, rows), columns))) is None:
        return True
    n_values = 1 + np.count_nonzero(np.diff(np.sort(probe, axis=0), axis=0), axis=0)
    return bool((n_values <= min(_FEW_VALUES, len(rows) / 3)).any())


def _ranks_within(cells: Indices, keys: NDArray[Any]) -> Indices:
    order, sizes = np.lexsort((keys, cells)), np.bincount(cells)
    ranks = np.empty(len(cells), np.intp)
    ranks[order] = np.arange(len(cells)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks
