"""The columns of a problem in the form that a filter's kernel reads, within a bound on memory."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift import InputError
from evosift.scoring import Floats, Indices, Subsets

Encode = Callable[[Floats], NDArray[Any]]
"""Turns each row of a C-ordered (columns, rows) array into one row of a table, whatever the other rows are."""

_VALUES_KEPT = 2**22
_VALUES_AT_ONCE = 2**18
_MOST_VALUES_IN_A_SUBSET = 2**25


class ColumnTables:
    """Encodes a small `X` once, and of a large one only the columns that some subsets use."""

    def __init__(self, X: Any, encode: Encode) -> None:
        self._X, self._encode = X, encode
        self._whole = self._table(np.arange(X.shape[1])) if X.shape[0] * X.shape[1] <= _VALUES_KEPT else None

    def covering(self, subsets: Subsets) -> Iterator[tuple[NDArray[Any], Subsets]]:
        """Yield consecutive parts of a batch, each with a table that its columns are numbered for."""
        if self._whole is not None:
            yield self._whole, subsets
            return
        n_rows, widest = self._X.shape[0], int(np.diff(subsets.offsets).max())
        if n_rows * widest > _MOST_VALUES_IN_A_SUBSET:
            raise InputError(
                f"A subset of {widest:,} columns is too large for a filter, which takes "
                f"{_MOST_VALUES_IN_A_SUBSET // n_rows:,} on {n_rows:,} rows: set max_features."
            )
        step = max(_VALUES_KEPT // max(n_rows * widest, 1), 1)
        for start in range(0, len(subsets), step):
            part = subsets.part(start, min(start + step, len(subsets)))
            used, renumbered = np.unique(part.columns, return_inverse=True)
            yield self._table(used), Subsets(renumbered, part.offsets)

    def _table(self, columns: Indices) -> NDArray[Any]:
        step = max(_VALUES_AT_ONCE // self._X.shape[0], 1)
        chunks = (self._X[:, columns[start : start + step]].T for start in range(0, max(len(columns), 1), step))
        dense = (chunk.toarray() if sparse.issparse(chunk) else chunk for chunk in chunks)
        return np.concatenate([self._encode(np.ascontiguousarray(chunk)) for chunk in dense])


def binned(values: Floats, bins: Indices) -> NDArray[np.uint8]:
    """Cut each row of `values` at its quantiles, once for each number of `bins`."""
    from evosift_plugins.fitness.filters.kernels import cut

    order = np.argsort(values, axis=1)
    return cut(np.take_along_axis(values, order, axis=1), order, bins)


def standardised(values: Floats) -> Floats:
    """Centre each row and give it unit length. A constant row becomes zeros."""
    values = values - values[:, :1]
    values /= _or_one(np.abs(values).max(axis=1, keepdims=True))  # So that squares neither overflow nor vanish.
    values -= values.mean(axis=1, keepdims=True)
    return values / _or_one(np.sqrt((values**2).sum(axis=1, keepdims=True)))


def with_products(targets: Any) -> Encode:
    """Standardise columns, and append their products with each row of the sparse array `targets`."""

    def encode(values: Floats) -> Floats:
        values = standardised(values)
        return np.ascontiguousarray(np.hstack([values, (targets @ values.T).T]))

    return encode


def _or_one(divisors: Floats) -> Floats:
    return np.where(divisors > 0, divisors, 1)
