"""Filters that guide a search: ANOVA for columns that help alone, ReliefF for those that help together, and mRMR."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift import Problem
from evosift.genetic import Prior
from evosift.scoring import Floats, Indices

# These keep the filters' cost linear in the columns, and bounded in the rows.
_MOST_ROWS = 2000
_LEADING_COLUMNS = 2000
_RELIEF_CELLS = 4_000_000
_RELIEF_NEIGHBORS = 5
_ORDER_LENGTH = 32


@dataclass(frozen=True)
class Anova:
    """Ranks the features by ANOVA's F, or by correlation for regression."""

    def suggest(self, problem: Problem) -> Prior:
        return Prior(rankings=[problem.ranking()])


@dataclass(frozen=True)
class MRMR:
    """Orders the first features by the most relevance for the least redundancy.

    It orders 32 of the 2,000 best by ANOVA.
    """

    def suggest(self, problem: Problem) -> Prior:
        X, leading = _sample(problem)[0], _leading_columns(problem)
        diverse = leading[least_redundant(_dense(X[:, leading]), problem.relevance[leading])]
        merits = np.zeros(X.shape[1])
        merits[diverse] = np.arange(len(diverse), 0, -1)
        return Prior(orders=[problem.ranking(merits)[: len(diverse)]])


@dataclass(frozen=True)
class Relief:
    """Ranks the features by ReliefF, which also finds those that only work together.

    The thirds of a continuous target serve as classes.
    """

    def suggest(self, problem: Problem) -> Prior:
        X, y = _sample(problem)
        thirds = np.quantile(y, [1 / 3, 2 / 3]) if problem.regression else None
        labels = np.unique(y, return_inverse=True)[1] if thirds is None else np.searchsorted(thirds, y)
        if sparse.issparse(X):
            weights, leading = np.full(X.shape[1], -np.inf), _leading_columns(problem)
            weights[leading] = relief_weights(_dense(X[:, leading]), labels)
        else:
            weights = relief_weights(X, labels)
        ranking = problem.ranking(weights)
        return Prior(rankings=[ranking], orders=[ranking])


def _sample(problem: Problem) -> tuple[Any, NDArray[Any]]:
    X, y = problem.numbers, problem.y
    rows = np.unique(np.linspace(0, len(y) - 1, min(len(y), _MOST_ROWS)).astype(np.intp))
    return (X, y) if len(rows) == len(y) else (X[rows], y[rows])


def _leading_columns(problem: Problem) -> Indices:
    return np.sort(np.argsort(-problem.relevance.round(12), kind="stable")[:_LEADING_COLUMNS])


def _dense(X: Any) -> Floats:
    return X.toarray() if sparse.issparse(X) else X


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
