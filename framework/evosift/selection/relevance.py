"""Each column's own relevance to the target."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from scipy import sparse

from evosift.data.arrays import is_frame, numeric_view
from evosift.data.target import Target
from evosift.genetic import Space
from evosift.scoring import Floats

_PRIOR_ROWS = 5  # They draw a rare level towards the middle.
_CELLS_AT_ONCE = 2**22


def _onto_the_target(target: Target, weights: Floats) -> Callable[[Any], Floats]:
    """Return what gives columns' coordinates (outputs, columns) along the centred target, which it explains of them.

    Classes are summed by a sparse matrix, so their number adds nothing to the cost of a row.
    """
    if target.regression:
        centred = (target.y - np.average(target.y, weights=weights)).astype(np.float64)
        direction = weights * centred / (np.sqrt(weights @ centred**2) or 1)
        return lambda columns: (columns.T @ direction)[None]
    members = sparse.csc_array((weights, target.encoded, np.arange(len(weights) + 1)))
    sizes = members.sum(axis=1)[:, None]

    def coordinates(columns: Any) -> Floats:
        sums = (members @ columns).toarray() if sparse.issparse(columns) else members @ columns
        return (sums - sizes * (sums.sum(axis=0) / weights.sum())) / np.sqrt(np.where(sizes > 0, sizes, 1))

    return coordinates


def numbers_for_filters(X: Any, target: Target) -> Any:
    """Return `numeric_view`, with the levels of each text column numbered in the order of their mean target."""
    numbers = numeric_view(X)
    if not is_frame(X):
        return numbers
    for column in [n for n, dtype in enumerate(X.dtypes) if dtype.kind not in "biufmM"]:
        if X.iloc[:, column].infer_objects().dtype.kind in "biuf":
            continue
        levels = np.unique(numbers[:, column], return_inverse=True)[1]
        ones = np.ones(len(levels))
        sums = _onto_the_target(target, ones)(sparse.csr_array((ones, levels, np.arange(len(levels) + 1)))).T
        means = sums / (np.bincount(levels)[:, None] + _PRIOR_ROWS)
        along = means @ np.linalg.svd(sums, full_matrices=False)[2][0]
        numbers[:, column] = np.argsort(np.argsort(along, kind="stable"))[levels]
    return numbers


def variances(X: Any) -> Floats:
    """Return each column's variance, exactly 0 for a constant one."""
    if sparse.issparse(X):
        varies = X.max(axis=0).toarray().ravel() > X.min(axis=0).toarray().ravel()
        return np.maximum(X.power(2).mean(axis=0) - X.mean(axis=0) ** 2, 0) * varies
    return np.concatenate([(part - part[0]).var(axis=0) for part in _column_chunks(X)])


def _column_chunks(X: Floats) -> list[Floats]:
    """Cut a table so that temporary copies stay small."""
    return np.array_split(X, min(X.size // 2**18 + 1, X.shape[1]), axis=1)


def explained_share(X: Any, target: Target) -> Floats:
    """Return the share of each column's variance that the target explains. It ranks as ANOVA's F does."""
    weights = np.ones(len(target.y)) if target.weights is None else target.weights
    onto_the_target = _onto_the_target(target, weights)

    def parts() -> Iterable[Any]:
        if not sparse.issparse(X):
            return (part - part[0] for part in _column_chunks(X))
        width = _CELLS_AT_ONCE // (1 if target.classes is None else len(target.classes)) + 1
        return [X] if X.shape[1] <= width else (X[:, start : start + width] for start in range(0, X.shape[1], width))

    explained = np.concatenate([(onto_the_target(part) ** 2).sum(axis=0) for part in parts()])
    spread = variances(X) * len(weights)
    if target.weights is not None:
        sums = (((part * part).T @ weights - (part.T @ weights) ** 2 / weights.sum()) for part in parts())
        spread = np.concatenate(list(sums)) * (spread > 0)
    return np.divide(explained, spread, out=np.zeros(len(spread)), where=spread > 0)


def rank_units(X: Any, target: Target, space: Space) -> list[int]:
    """Rank the units of `space` by ANOVA, or by correlation for regression."""
    return units_by_merit(explained_share(X, target), space)


def units_by_merit(merits: Floats, space: Space) -> list[int]:
    """Rank units by their best column. Rounding lets equal columns keep their order."""
    if space.members is not None:
        merits = np.array([merits[list(group)].max() for group in space.members])
    return np.argsort(-merits.round(12), kind="stable").tolist()
