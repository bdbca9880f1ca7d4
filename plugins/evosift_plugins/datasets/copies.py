"""Which equal rows are copies of one record, rather than different records that happen to agree."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift import Dataset

_MOST_FALSE = 0.2
"""The share of the copies found that may be chance matches. A false pair costs little, and a missed one leaks."""


def find_copies(data: Dataset) -> tuple[NDArray[np.intp] | None, int]:
    """Give the copies of a row one number, None if there are none. Also count the rows that repeat one by chance."""
    import pandas as pd

    columns, n_rows = _columns(data), len(data.y)
    first = _first_equal(columns, np.arange(n_rows))
    sizes = np.bincount(first, minlength=n_rows)
    distinct, repeated = np.flatnonzero(sizes), np.flatnonzero(sizes > 1)
    if not len(repeated):
        return None, 0
    # Correlated columns agree far more often than their own frequencies say, and that shows in the halves of rows.
    halves = [_first_equal(columns[start::2], distinct) for start in (0, 1)]
    left, right = ((np.bincount(half)[half[sizes[distinct] > 1]] - 1) / len(distinct) for half in halves)
    chance = np.maximum(left * right, _chance(columns, distinct, repeated, _MOST_FALSE / n_rows**2))
    # Benjamini and Hochberg's rule, with a test for each row, whose p-value is at most n_rows * chance.
    ranked = np.sort(chance)
    bound = ranked[n_rows**2 * ranked <= _MOST_FALSE * np.arange(1, len(ranked) + 1)].max(initial=-1)
    copied = np.isin(first, repeated[chance <= bound])
    copy_of = pd.factorize(np.where(copied, first, np.arange(n_rows)))[0] if copied.any() else None
    return copy_of, int((sizes[repeated[chance > bound]] - 1).sum())


def _columns(data: Dataset) -> Any:
    """Return the transposed features: a matrix, or a list of arrays."""
    if not data.text_columns:
        return data.X.T
    text = set(data.text_columns)
    names = sorted(data.feature_names, key=text.__contains__)  # Numbers tell rows apart sooner and cheaper.
    return [data.X[name].to_numpy() for name in names]


def _numbers(cells: NDArray[Any]) -> NDArray[np.float64]:
    import pandas as pd

    return (pd.factorize(cells)[0] if cells.dtype == object else cells) + 0.0  # That turns -0.0 into 0.0.


def _first_equal(columns: Any, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return for each of `rows` the place among them of the first that equals it, if dense by a 64-bit hash."""
    import pandas as pd

    first, left = np.arange(len(rows)), np.arange(len(rows))
    if sparse.issparse(columns):
        X = columns.T[rows].sorted_indices()
        keys = np.array([X.indices[a:b].tobytes() + X.data[a:b].tobytes() for a, b in pairwise(X.indptr)], dtype=object)
    else:
        keys = np.zeros(len(rows), dtype=np.uint64)
        for count, column in enumerate(columns, start=1):
            keys ^= _numbers(column[rows]).view(np.uint64)
            keys *= np.uint64(0x9E3779B97F4A7C15)
            keys ^= keys >> np.uint64(32)
            if count in (4, 16, 64, 256, 1024):  # Most rows stand alone after a few columns.
                shared = pd.Series(keys).duplicated(keep=False).to_numpy()
                left, rows, keys = left[shared], rows[shared], keys[shared]
                if not len(rows):
                    break
    _, places, codes = np.unique(keys, return_index=True, return_inverse=True)
    first[left] = left[places][codes]
    return first


def _chance(columns: Any, among: NDArray[np.intp], rows: NDArray[np.intp], enough: float) -> NDArray[np.float64]:
    """Return the chance of drawing each of `rows` if every column were drawn by itself from the rows `among`.

    Below `enough`, it may be an upper bound.
    """
    if sparse.issparse(columns):
        X = columns.T[among]
        _, codes, counts = np.unique(X.indices + 1j * _numbers(X.data), return_inverse=True, return_counts=True)
        zeros = np.maximum(len(among) - np.bincount(X.indices), 1)
        X.data = np.log(counts[codes] / zeros[X.indices])
        return np.exp(np.log(zeros / len(among)).sum() + X.sum(axis=1)[np.searchsorted(among, rows)])
    chance, left, places = np.ones(len(rows)), np.arange(len(rows)), np.searchsorted(among, rows)
    for column in columns:
        values = _numbers(column[among])
        own = values[places[left]]
        values.sort()
        chance[left] *= (values.searchsorted(own, "right") - values.searchsorted(own)) / len(among)
        if not len(left := left[chance[left] >= enough]):
            break
    return chance
