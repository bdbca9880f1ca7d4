"""Exact neighbours among stored rows that are wide or sparse: a matrix product screens, and differences decide."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift.scoring import Floats, Indices
from evosift_plugins.classifiers.neighbors.exact import admit
from evosift_plugins.classifiers.neighbors.points import ROUNDING
from evosift_plugins.kernels.compiling import inlined, kernel

_QUERIES_PER_PRODUCT = 256
_ROWS_PER_PRODUCT = 1024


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
    found, distances = np.zeros((queries.shape[0], k), np.intp), np.full((queries.shape[0], k), np.inf)
    rounding = 4 * (rows.shape[1] + 4) * np.finfo(np.float64).eps
    _scan_sparse(_compressed(rows), _compressed(rows.T), _compressed(queries), rounding, found, distances)
    return found, distances


def _compressed(X: Any) -> tuple[Indices, Indices, Floats]:
    """Return where each row starts, and the ascending columns and the values of all rows."""
    X = sparse.csr_array(X, dtype=np.float64, copy=True)
    X.sum_duplicates()
    return X.indptr.astype(np.intp), X.indices.astype(np.intp), X.data


@inlined
def _squared_norm(table: Any, row: int) -> float:
    starts, _, values = table
    total = 0.0
    for at in range(starts[row], starts[row + 1]):
        total += values[at] ** 2
    return total


@inlined
def _squared_distance(ours: Any, row: int, theirs: Any, other: int) -> float:
    """Walk two sparse rows in the order of their columns."""
    (our_starts, our_columns, our_values), (their_starts, their_columns, their_values) = ours, theirs
    a, a_end, b, b_end, total = our_starts[row], our_starts[row + 1], their_starts[other], their_starts[other + 1], 0.0
    while a < a_end or b < b_end:
        takes_a = b == b_end or (a < a_end and our_columns[a] <= their_columns[b])
        takes_b = a == a_end or (b < b_end and their_columns[b] <= our_columns[a])
        total += ((our_values[a] if takes_a else 0.0) - (their_values[b] if takes_b else 0.0)) ** 2
        a, b = a + takes_a, b + takes_b
    return total


@kernel
def _scan_sparse(rows: Any, columns: Any, queries: Any, rounding: float, found: Any, distances: Any) -> None:
    """Multiply each query with all rows through its own columns, and measure the rows that may be among the nearest.

    Where the product is 0, as between most sparse rows, nothing cancels and the norms give the distance. That matters
    when all rows have one length: those pairs then tie, and no bound could tell them apart.
    """
    (starts, own_columns, own_values), (column_starts, members, values) = queries, columns
    last, norms = found.shape[1] - 1, np.empty(len(rows[0]) - 1)
    products = np.zeros(len(norms))
    for row in range(len(norms)):
        norms[row] = _squared_norm(rows, row)
    for query in range(len(found)):
        for at in range(starts[query], starts[query + 1]):
            for entry in range(column_starts[own_columns[at]], column_starts[own_columns[at] + 1]):
                products[members[entry]] += own_values[at] * values[entry]
        own_norm = _squared_norm(queries, query)
        for row in range(len(norms)):
            both, product = own_norm + norms[row], products[row]
            if both * (1 - rounding) - 2 * product > distances[query, last]:
                continue
            distance = _squared_distance(queries, query, rows, row) if product else both
            if distance < distances[query, last]:
                admit(distances, found, query, last, distance, row)
        products[:] = 0
