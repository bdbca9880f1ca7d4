"""scikit-learn's common scorers, worked out for a whole batch of subsets and folds at once."""

from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from evosift.scoring.folds import Indices

Floats = NDArray[np.float64]
Formula = Callable[[NDArray[Any], NDArray[Any], Indices], Floats]
"""From answers (subset, row, ...), the truth (row) and the folds' offsets to scores (subset, fold)."""


def _fold_means(values: NDArray[Any], offsets: Indices) -> Floats:
    return np.add.reduceat(values, offsets[:-1], axis=-1, dtype=np.float64) / np.diff(offsets)


def class_weights(codes: Indices, offsets: Indices) -> Floats:
    """Weights with mean 1 in each fold, which make the fold's classes count alike."""
    sizes = np.diff(offsets)
    folds = np.repeat(np.arange(len(sizes)), sizes)
    cells, cell_of_row, counts = np.unique(folds * (codes.max() + 1) + codes, False, True, True)
    classes_in_fold = np.bincount(cells // (codes.max() + 1))
    return (sizes / classes_in_fold)[folds] / counts[cell_of_row]


def _r2(predicted: Floats, truth: Floats, offsets: Indices) -> Floats:
    error = _fold_means((predicted - truth) ** 2, offsets)
    variance = _fold_means((truth - np.repeat(_fold_means(truth, offsets), np.diff(offsets))) ** 2, offsets)
    # As in scikit-learn: 1 or 0 on a constant fold, undefined on a single row.
    scores = np.where(variance > 0, 1 - error / np.where(variance > 0, variance, 1), error == 0)
    return np.where(np.diff(offsets) > 1, scores, np.nan)


OF_HITS: dict[str, Formula] = {
    "accuracy": lambda p, t, offsets: _fold_means(p == t, offsets),
    "balanced_accuracy": lambda p, t, offsets: _fold_means((p == t) * class_weights(t, offsets), offsets),
}
OF_VALUES: dict[str, Formula] = {
    "r2": _r2,
    "neg_mean_absolute_error": lambda p, t, offsets: -_fold_means(np.abs(p - t), offsets),
    "neg_mean_squared_error": lambda p, t, offsets: -_fold_means((p - t) ** 2, offsets),
    "neg_root_mean_squared_error": lambda p, t, offsets: -np.sqrt(_fold_means((p - t) ** 2, offsets)),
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


def _counts(n_classes: int, predicted: Indices, truth: Indices, offsets: Indices) -> tuple[Any, Any, Any]:
    """Return the hits, the predictions and the rows of each (subset, fold, class)."""
    shape = len(predicted), len(offsets) - 1, n_classes
    folds = np.repeat(np.arange(shape[1]) * n_classes, np.diff(offsets))
    cells, size = (np.arange(shape[0])[:, None] * shape[1] * n_classes + folds + predicted).ravel(), int(np.prod(shape))
    hits, calls = np.bincount(cells, (predicted == truth).ravel(), size), np.bincount(cells, None, size)
    actual = np.bincount(folds + truth, None, shape[1] * n_classes)
    return hits.reshape(shape), calls.reshape(shape) * 1.0, actual.reshape(1, *shape[1:]) * 1.0


def _matthews(hits: Floats, predicted: Floats, actual: Floats) -> Floats:
    n = actual.sum(axis=-1)
    spreads = (n * n - (predicted**2).sum(axis=-1)) * (n * n - (actual**2).sum(axis=-1))
    return _divide(hits.sum(axis=-1) * n - (predicted * actual).sum(axis=-1), np.sqrt(spreads))


def _neg_log_loss(table: Floats, truth: Indices, offsets: Indices) -> Floats:
    least = np.finfo(np.float64).eps
    return _fold_means(np.log(np.clip(table[:, np.arange(len(truth)), truth], least, 1 - least)), offsets)


def _neg_brier_score(table: Floats, truth: Indices, offsets: Indices) -> Floats:
    return -_fold_means((table[..., 1] - truth) ** 2, offsets)


def _area_under_roc(table: Floats, truth: Indices, offsets: Indices) -> Floats:
    """Average over the classes the chance that a row of the class outranks another row (Mann and Whitney's U)."""
    codes = np.arange(table.shape[2] == 2, table.shape[2])
    areas = []
    for start, stop in pairwise(offsets):
        own = truth[start:stop, None] == codes
        n, ranks = own.sum(axis=0), (rankdata(table[:, start:stop, codes], axis=1) * own).sum(axis=1)
        areas.append(((ranks - n * (n + 1) / 2) / (n * (len(own) - n))).mean(axis=1))
    return np.column_stack(areas)


def _average_precision(positive: int, table: Floats, truth: Indices, offsets: Indices) -> Floats:
    """Average over the positive rows the share of positive ones among those that score as high."""
    means = []
    for start, stop in pairwise(offsets):
        own, doubts = truth[start:stop] == positive, -table[:, start:stop, positive]
        precisions = rankdata(doubts[:, own], "max", axis=1) / rankdata(doubts, "max", axis=1)[:, own]
        means.append(precisions.sum(axis=1) / own.sum())
    return np.column_stack(means)
