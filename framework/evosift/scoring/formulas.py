"""scikit-learn's common scorers, worked out for a whole batch of subsets and folds at once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift.scoring.folds import Indices

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Truth:
    """The test rows of some folds, end to end: class codes or values, where each fold starts, and any weights."""

    values: NDArray[Any]
    offsets: Indices
    weights: Floats | None = None

    @classmethod
    def of_one_fold(cls, values: NDArray[Any], weights: Floats | None = None) -> Truth:
        return cls(values, np.array([0, len(values)]), weights)

    @cached_property
    def sizes(self) -> Indices:
        return np.diff(self.offsets)

    @cached_property
    def folds(self) -> Indices:
        """The fold of each row."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def relative_weights(self) -> Floats:
        """The rows' weights, with mean 1 in each fold."""
        if self.weights is None:
            return np.ones(len(self.values))
        return self.weights * (self.sizes / np.bincount(self.folds, self.weights))[self.folds]

    @cached_property
    def class_weights(self) -> Floats:
        """Factors on the rows' weights that make each fold's classes count alike."""
        n_classes = self.values.max() + 1
        cells, cell_of_row = np.unique(self.folds * n_classes + self.values, return_inverse=True)
        in_cell = np.bincount(cell_of_row, self.relative_weights)
        return (self.sizes / np.bincount(cells // n_classes))[self.folds] / in_cell[cell_of_row]

    def means(self, by_row: NDArray[Any]) -> Floats:
        """Average the last axis within each fold."""
        by_row = by_row if self.weights is None else by_row * self.relative_weights
        return np.add.reduceat(by_row, self.offsets[:-1], axis=-1, dtype=np.float64) / self.sizes

    def slices(self) -> Iterator[slice]:
        return (slice(start, stop) for start, stop in pairwise(self.offsets))


Formula = Callable[[NDArray[Any], Truth], Floats]
"""From answers (subset, row, ...) to scores (subset, fold)."""


def _r2(predicted: Floats, truth: Truth) -> Floats:
    error = truth.means((predicted - truth.values) ** 2)
    variance = truth.means((truth.values - truth.means(truth.values)[truth.folds]) ** 2)
    # As in scikit-learn: 1 or 0 on a constant fold, undefined on a single row.
    scores = np.where(variance > 0, 1 - error / np.where(variance > 0, variance, 1), error == 0)
    return np.where(truth.sizes > 1, scores, np.nan)


OF_HITS: dict[str, Formula] = {
    "accuracy": lambda p, truth: truth.means(p == truth.values),
    "balanced_accuracy": lambda p, truth: truth.means((p == truth.values) * truth.class_weights),
}
OF_VALUES: dict[str, Formula] = {
    "r2": _r2,
    "neg_mean_absolute_error": lambda p, truth: -truth.means(np.abs(p - truth.values)),
    "neg_mean_squared_error": lambda p, truth: -truth.means((p - truth.values) ** 2),
    "neg_root_mean_squared_error": lambda p, truth: -np.sqrt(truth.means((p - truth.values) ** 2)),
}

_RATIOS: dict[str, Callable[..., tuple[Any, Any]]] = {
    "precision": lambda hits, predicted, actual: (hits, predicted),
    "recall": lambda hits, predicted, actual: (hits, actual),
    "f1": lambda hits, predicted, actual: (2 * hits, predicted + actual),
    "jaccard": lambda hits, predicted, actual: (hits, predicted + actual - hits),
}


def of_counts(name: str, n_classes: int, positive: int) -> Formula | None:
    """Return a scorer that counts each class's hits, predictions and rows, as a formula of class codes."""
    measure, _, average = name.partition("_")
    if name == "matthews_corrcoef":
        return lambda *given: _matthews(*_counts(n_classes, *given))
    if measure not in _RATIOS or average not in ("", "macro", "weighted"):
        return None

    def formula(*given: Any) -> Floats:
        hits, predicted, actual = _counts(n_classes, *given)
        ratios = _divide(*_RATIOS[measure](hits, predicted, actual))
        if not average:
            return ratios[..., positive]
        weights = predicted + actual > 0 if average == "macro" else actual
        return (ratios * weights).sum(axis=-1) / weights.sum(axis=-1)

    return formula


def of_table(name: str, n_classes: int, positive: int) -> Formula | None:
    """Return a scorer as a formula of each class's probability or, if it only ranks rows, of its decision value."""
    formulas: dict[str, Formula] = {"neg_log_loss": _neg_log_loss, "roc_auc_ovr": _area_under_roc}
    if n_classes == 2:
        formulas |= {"roc_auc": _area_under_roc, "neg_brier_score": _neg_brier_score}
        formulas |= {"average_precision": partial(_average_precision, positive)}
    return formulas.get(name)


def _divide(numerator: Any, denominator: Any) -> Floats:
    """Divide, and give 0 where the numerator's 0 is divided by 0, as scikit-learn does."""
    return np.asarray(numerator / np.where(denominator > 0, denominator, 1))


def _counts(n_classes: int, predicted: Indices, truth: Truth) -> tuple[Any, Any, Any]:
    """Return the hits, the predictions and the rows of each (subset, fold, class)."""
    shape = len(predicted), len(truth.sizes), n_classes
    folds, size = truth.folds * n_classes, int(np.prod(shape))
    cells = (np.arange(shape[0])[:, None] * shape[1] * n_classes + folds + predicted).ravel()
    weights = None if truth.weights is None else np.tile(truth.weights, len(predicted))
    right = (predicted == truth.values).ravel()
    hits, calls = (
        np.bincount(cells, right if weights is None else right * weights, size),
        np.bincount(cells, weights, size),
    )
    actual = np.bincount(folds + truth.values, truth.weights, shape[1] * n_classes)
    return hits.reshape(shape), calls.reshape(shape) * 1.0, actual.reshape(1, *shape[1:]) * 1.0


def _matthews(hits: Floats, predicted: Floats, actual: Floats) -> Floats:
    # Each side has its own total, so that with weights too the spread of a single class is exactly 0.
    spreads = [np.maximum(counts.sum(axis=-1) ** 2 - (counts**2).sum(axis=-1), 0) for counts in (predicted, actual)]
    agreement = hits.sum(axis=-1) * actual.sum(axis=-1) - (predicted * actual).sum(axis=-1)
    return _divide(agreement * (spreads[0] * spreads[1] > 0), np.sqrt(spreads[0] * spreads[1]))


def _neg_log_loss(table: Floats, truth: Truth) -> Floats:
    if table.shape[2] == 2:  # scikit-learn reads only the second class's probability, which rounds otherwise.
        table = np.stack([1 - table[..., 1], table[..., 1]], axis=-1)
    least = np.finfo(np.float64).eps
    return truth.means(np.log(np.clip(table[:, np.arange(len(truth.values)), truth.values], least, 1 - least)))


def _neg_brier_score(table: Floats, truth: Truth) -> Floats:
    return -truth.means((table[..., 1] - truth.values) ** 2)


class _Ranking:
    """Rows in ascending order of their scores (..., row), with the run of equal scores that each is in."""

    def __init__(self, scores: Floats) -> None:
        self._order, places = np.argsort(scores, axis=-1), np.arange(scores.shape[-1])
        ascending = self.in_order(scores)
        starts = np.ones(scores.shape, bool)
        starts[..., 1:] = ascending[..., 1:] != ascending[..., :-1]
        ends = np.where(np.roll(starts, -1, axis=-1), places, len(places))
        self._first = np.maximum.accumulate(np.where(starts, places, 0), axis=-1)
        self._last = np.minimum.accumulate(ends[..., ::-1], axis=-1)[..., ::-1]
        self.unless_nan = np.where(np.isnan(ascending[..., -1]), np.nan, 1.0)

    def in_order(self, by_row: NDArray[Any]) -> NDArray[Any]:
        return np.take_along_axis(np.broadcast_to(by_row, self._order.shape), self._order, axis=-1)

    def totals(self, ordered: Floats) -> tuple[Floats, Floats]:
        """Return for each row the sum of `ordered` over the lower scores, and over those no higher."""
        running = np.cumsum(ordered, axis=-1)
        return np.take_along_axis(running - ordered, self._first, -1), np.take_along_axis(running, self._last, -1)


def _area_under_roc(table: Floats, truth: Truth) -> Floats:
    """Average over the classes the chance that a row of the class outranks another row (Mann and Whitney's U)."""
    codes = np.arange(table.shape[2] == 2, table.shape[2])
    areas = []
    for rows in truth.slices():
        ranking, weights = _Ranking(np.moveaxis(table[:, rows], 2, 1)[:, codes]), truth.relative_weights[rows]
        is_own = truth.values[rows] == codes[:, None]
        own, others = is_own * weights, ~is_own * weights
        lower, no_higher = ranking.totals(ranking.in_order(others))
        wins = (ranking.in_order(own) * (lower + no_higher)).sum(axis=-1) / 2 * ranking.unless_nan
        areas.append((wins / (own.sum(axis=1) * others.sum(axis=1))).mean(axis=1))
    return np.column_stack(areas)


def _average_precision(positive: int, table: Floats, truth: Truth) -> Floats:
    """Average over the positive rows the share of positive ones among those that score as high."""
    means = []
    for rows in truth.slices():
        ranking, weights = _Ranking(-table[:, rows, positive]), truth.relative_weights[rows]
        own = ranking.in_order((truth.values[rows] == positive) * weights)
        precisions = ranking.totals(own)[1] / ranking.totals(ranking.in_order(weights))[1]
        means.append((own * precisions).sum(axis=1) / own.sum(axis=1) * ranking.unless_nan)
    return np.column_stack(means)
