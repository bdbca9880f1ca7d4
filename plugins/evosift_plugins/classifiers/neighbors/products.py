"""Exact neighbours among stored rows that are wide or sparse: a matrix product screens, and differences decide."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift.scoring import Floats, Indices
from evosift_plugins.classifiers.neighbors.exact import admit
from evosift_plugins.classifiers.neighbors.points import ROUNDING
from evosift_plugins.kernels.compiling import kernel

_QUERIES_PER_PRODUCT = 256
_ROWS_PER_PRODUCT = 1024
_SPARSE_PAIRS = 2**19


class WideRows:
    """Dense rows with a centred float32 copy, whose products bound distances from below."""

    def __init__(self, X: Floats) -> None:
        self._X, self._centre = np.require(X, requirements=["C", "W"]), X.mean(axis=0)
        self._scale = 1 / (np.maximum(X.max(axis=0) - self._centre, self._centre - X.min(axis=0)).max() or 1)
        self._rough, self._halves = self._roughen(self._X)

    def _roughen(self, X: Floats) -> tuple[NDArray[np.float32], Floats]:
        """Return rows in float32, and half their squared norms less the greatest rounding error of a product."""
        rough, halves = np.empty(X.shape, np.float32), np.empty(len(X))
        for start in range(0, len(X), _ROWS_PER_PRODUCT):
            part = (X[start : start + _ROWS_PER_PRODUCT] - self._centre) * self._scale
            rough[start : start + len(part)] = np.clip(part, -1e15, 1e15)
            halves[start : start + len(part)] = np.einsum("ij,ij->i", part, part)
        halves *= 0.5 * max(0, 1 - 1.01 * (X.shape[1] + 10) * ROUNDING)
        return rough, np.where(halves < 1e29, halves, -np.inf)  # A row that may have been clipped bounds nothing.

    def search(self, queries: Floats, k: int) -> tuple[Indices, Floats]:
        """Return each query's k nearest rows and their squared distances, the nearest first."""
        found, distances = np.zeros((len(queries), k), np.intp), np.full((len(queries), k), np.inf)
        rough, halves = self._roughen(queries)
        for first in range(0, len(queries), _QUERIES_PER_PRODUCT):
            some = slice(first, first + _QUERIES_PER_PRODUCT)
            step = _ROWS_PER_PRODUCT * _QUERIES_PER_PRODUCT // len(rough[some])
            for start in range(0, len(self._X), step):
                bounds = rough[some] @ self._rough[start : start + step].T, halves[some], self._halves[start:]
                _improve(*bounds, 0.5 * self._scale**2, queries[some], self._X, start, found[some], distances[some])
        return found, distances


@kernel
def _improve(
    products: Any,
    halves: Any,
    row_halves: Any,
    unit: float,
    queries: Any,
    X: Any,
    start: int,
    found: Any,
    distances: Any,
) -> None:
    """Measure the rows from `start` on whose bound is below a query's k-th distance. Rows come in their order."""
    last = found.shape[1] - 1
    uppers, widening = np.empty(last + 1), 1 + 3 * (X.shape[1] + 10) * ROUNDING
    for query in range(len(queries)):
        uppers[:] = np.inf
        for row in range(products.shape[1] if start == 0 and widening < 1.1 else 0):  # A first limit, from above.
            upper, slot = abs(halves[query] + row_halves[row]) * widening - products[query, row], last
            if upper < uppers[last]:
                while slot and upper < uppers[slot - 1]:
                    uppers[slot], slot = uppers[slot - 1], slot - 1
                uppers[slot] = upper
        limit = min(uppers[last], distances[query, last] * unit) + 1e-30 - halves[query]
        for row in range(products.shape[1]):
            if row_halves[row] - products[query, row] > limit:
                continue
            total = 0.0
            for column in range(X.shape[1]):
                total += (X[start + row, column] - queries[query, column]) ** 2
            if total < distances[query, last]:
                admit(distances, found, query, last, total, start + row)
                limit = min(uppers[last], distances[query, last] * unit) + 1e-30 - halves[query]


def search_sparse(rows: Any, queries: Any, k: int) -> tuple[Indices, Floats]:
    """Return what `WideRows.search` does, and densify nothing."""
    rows, queries = sparse.csr_array(rows), sparse.csr_array(queries)
    ones = np.ones(rows.shape[1])
    norms, rounding = rows.multiply(rows) @ ones, 4 * (rows.shape[1] + 4) * np.finfo(np.float64).eps
    columns, parts, step = rows.T.tocsr(), [], max(_SPARSE_PAIRS // rows.shape[0], 1)
    for chunk in (queries[start : start + step] for start in range(0, queries.shape[0], step)):
        sums = (chunk.multiply(chunk) @ ones)[:, None] + norms
        rough, error = sums - 2 * (chunk @ columns).toarray(), rounding * sums
        asking, candidates = np.nonzero(rough - error <= np.partition(rough + error, k - 1)[:, k - 1, None])
        differences = (chunk[asking] - rows[candidates]).sorted_indices()
        distances = differences.multiply(differences) @ ones
        nearest = np.lexsort((distances, asking))[
            np.searchsorted(asking, np.arange(chunk.shape[0]))[:, None] + range(k)
        ]
        parts.append((candidates[nearest], distances[nearest]))
    return np.concatenate([part[0] for part in parts]), np.concatenate([part[1] for part in parts])
