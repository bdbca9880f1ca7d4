"""Filters that guide a search: each feature's own relevance, and orders that avoid redundancy."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift.data.arrays import as_numbers, is_finite, is_frame
from evosift.data.target import Target
from evosift.genetic import Prior, Space
from evosift.scoring import Floats

# These keep the filters' cost linear in the columns, and bounded in the rows.
_MOST_ROWS = 2000
_LEADING_COLUMNS = 2000
_RELIEF_CELLS = 4_000_000
_RELIEF_NEIGHBORS = 5
_ORDER_LENGTH = 32


def numeric_view(X: Any) -> Any:
    """Return any table as finite numbers: text as the number of its level, gaps as the column's mean."""
    numbers = as_numbers(X)
    if numbers is None:
        import pandas as pd

        frame = (X if is_frame(X) else pd.DataFrame(X)).infer_objects()
        columns = [c.astype(float) if c.dtype.kind in "biuf" else c.factorize()[0] for _, c in frame.items()]
        numbers = np.column_stack(columns).astype(np.float64)
    if is_finite(numbers):
        return numbers
    if sparse.issparse(numbers):
        numbers = numbers.copy()
        numbers.data[~np.isfinite(numbers.data)] = 0
        return numbers
    gaps = np.ma.masked_invalid(numbers)
    return np.where(gaps.mask, gaps.mean(axis=0).filled(0), numbers)


def _centred_targets(target: Target, weights: Floats) -> Floats:
    """Columns that span the target: projecting a centred feature on them gives the part that it explains."""
    if target.regression:
        centred = (target.y - np.average(target.y, weights=weights)).astype(np.float64)
        return (weights * centred / (np.sqrt(weights @ centred**2) or 1))[:, None]
    members = (target.encoded[:, None] == np.arange(target.encoded.max() + 1)) * weights[:, None]
    sizes = members.sum(axis=0)
    return (members - weights[:, None] * (sizes / weights.sum())) / np.sqrt(np.where(sizes > 0, sizes, 1))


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
    targets = _centred_targets(target, weights)

    def parts() -> Iterable[Any]:
        return [X] if sparse.issparse(X) else (part - part[0] for part in _column_chunks(X))

    explained = np.concatenate([((part.T @ targets) ** 2).sum(axis=1) for part in parts()])
    spread = variances(X) * len(weights)
    if target.weights is not None:
        sums = (((part * part).T @ weights - (part.T @ weights) ** 2 / weights.sum()) for part in parts())
        spread = np.concatenate(list(sums)) * (spread > 0)
    return np.divide(explained, spread, out=np.zeros(len(spread)), where=spread > 0)


def rank_units(X: Any, target: Target, space: Space) -> list[int]:
    """Rank the units of `space` by ANOVA, or by correlation for regression."""
    return _ranked(explained_share(X, target), space)


def prior_of(X: Any, target: Target, space: Space) -> Prior:
    """Run the filters: ANOVA for columns that help alone, ReliefF for those that help together, and mRMR."""
    shares, y, regression = explained_share(X, target), target.y, target.regression
    leading = np.sort(np.argsort(-shares.round(12), kind="stable")[:_LEADING_COLUMNS])
    rows = np.unique(np.linspace(0, len(y) - 1, min(len(y), _MOST_ROWS)).astype(np.intp))
    X, y = (X, y) if len(rows) == len(y) else (X[rows], y[rows])
    labels = np.searchsorted(np.quantile(y, [1 / 3, 2 / 3]), y) if regression else np.unique(y, return_inverse=True)[1]
    if sparse.issparse(X):
        table, weights = X[:, leading].toarray(), np.full(X.shape[1], -np.inf)
        weights[leading] = relief_weights(table, labels)
    else:
        table, weights = X[:, leading], relief_weights(X, labels)
    diverse, merits = leading[least_redundant(table, shares[leading])], np.zeros(X.shape[1])
    merits[diverse] = np.arange(len(diverse), 0, -1)
    by_relief = _ranked(weights, space)
    return Prior([_ranked(shares, space), by_relief], [_ranked(merits, space)[: len(diverse)], by_relief])


def _ranked(merits: Floats, space: Space) -> list[int]:
    """Rank units by their best column. Rounding lets equal columns keep their order."""
    if space.members is not None:
        merits = np.array([merits[list(group)].max() for group in space.members])
    return np.argsort(-merits.round(12), kind="stable").tolist()


def relief_weights(X: Floats, labels: NDArray[Any]) -> Floats:
    """Return how much more each column differs, in standard deviations, between near misses than near hits."""
    X = X - X[0]
    X -= X.mean(axis=0)
    queries = np.unique(np.linspace(0, len(X) - 1, min(len(X), max(_RELIEF_CELLS // X.shape[1], 50))).astype(np.intp))
    distances = np.einsum("ij,ij->i", X, X) - 2 * X[queries] @ X.T  # Squared, less a constant for each query.
    distances[np.arange(len(queries)), queries] = np.inf
    weights, same = np.zeros(X.shape[1]), labels[queries, None] == labels
    for sign, wanted in ((-1, same), (1, ~same)):
        among, k = np.where(wanted, distances, np.inf), min(_RELIEF_NEIGHBORS, len(X))
        nearest = np.argpartition(among, k - 1)[:, :k]
        exists = np.isfinite(np.take_along_axis(among, nearest, axis=1))
        weight = sign / max(exists.sum(), 1)
        for query, others, real in zip(queries, nearest, exists, strict=True):
            weights += np.abs(X[others[real]] - X[query]).sum(axis=0) * weight
    spread = np.sqrt(np.einsum("ij,ij->j", X, X) / len(X))
    return np.divide(weights, spread, out=np.full(len(spread), -np.inf), where=spread > 0)


def least_redundant(X: Floats, shares: Floats) -> list[int]:
    """Order some columns by mRMR: each has the most F for its summed correlation with those before it."""
    X = X - X.mean(axis=0)
    X /= np.maximum(np.linalg.norm(X, axis=0), 1e-300)
    relevance, redundancy = shares / np.maximum(1 - shares, 1e-12), np.zeros(X.shape[1])
    chosen = [int(np.argmax(relevance))]
    while len(chosen) < min(_ORDER_LENGTH, X.shape[1]):
        redundancy += np.maximum(np.abs(X[:, chosen[-1]] @ X), 0.001)
        merits = (relevance / redundancy).round(12)
        merits[chosen] = -1
        chosen.append(int(np.argmax(merits)))
    return chosen
