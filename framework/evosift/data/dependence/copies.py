"""Which equal rows are copies of one record, rather than different records that happen to agree."""

from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift.data.arrays import as_floats, is_frame
from evosift.data.target import Target

_MOST_FALSE = 0.2
"""The share of the copies found that may be chance matches. A false pair costs little, and a missed one leaks."""


_FEWEST_COPIES = 20
_OVERSAMPLED = 0.7
"""A class with under this share of the distinct rows that its halves would make, beside another class, was copied."""


def find_copies(X: Any, target: Target) -> NDArray[np.intp] | None:
    """Give the copies of a row one number, or return None if there are none."""
    import pandas as pd

    columns, n_rows = _columns(X), len(target.y)
    first = _first_equal(columns, np.arange(n_rows))
    sizes = np.bincount(first, minlength=n_rows)
    distinct, repeated = np.flatnonzero(sizes), np.flatnonzero(sizes > 1)
    if not len(repeated):
        return None
    # Correlated columns agree far more often than their own frequencies say, and that shows in the halves of rows.
    halves = [_first_equal(columns[start::2], distinct) for start in (0, 1)]
    left, right = ((np.bincount(half)[half[sizes[distinct] > 1]] - 1) / len(distinct) for half in halves)
    chance = np.maximum(left * right, _chance(columns, distinct, repeated, _MOST_FALSE / n_rows**2))
    # Benjamini and Hochberg's rule, with a test for each row, whose p-value is at most n_rows * chance.
    ranked = np.sort(chance)
    bound = ranked[n_rows**2 * ranked <= _MOST_FALSE * np.arange(1, len(ranked) + 1)].max(initial=-1)
    copied = np.isin(first, repeated[chance <= bound])
    if not target.regression and (sizes[first] > 1)[~copied].sum() >= _FEWEST_COPIES:
        left_half, right_half = [half[np.searchsorted(distinct, first)] for half in halves]
        oversampled = np.isin(target.encoded, _oversampled_classes(left_half, right_half, target.encoded))
        copied |= np.isin(first, first[oversampled])
    return pd.factorize(np.where(copied, first, np.arange(n_rows)))[0] if copied.any() else None


def _oversampled_classes(left: NDArray[np.intp], right: NDArray[np.intp], codes: NDArray[np.intp]) -> list[int]:
    """Find the classes whose rows repeat whole, from the numbers of the two halves of each row.

    Pairing the halves anew undoes copies. It also undoes the correlation of columns, but that in every class alike.
    """
    rng, found = np.random.default_rng(0), {}
    for code in np.flatnonzero(np.bincount(codes) >= _FEWEST_COPIES).tolist():
        a, b = left[codes == code] * len(codes), right[codes == code]
        counts, n_shuffled = np.unique_counts(a + b).counts, len(np.unique(a + rng.permutation(b)))
        # Rows that are drawn freely leave many patterns that occur once, and copying leaves few.
        found[code] = len(counts) / n_shuffled, np.mean(counts == 1), n_shuffled - len(counts)
    usual = max((ratio for ratio, _, _ in found.values()), default=0)
    return [
        code
        for code, (ratio, alone, lacking) in found.items()
        if lacking >= _FEWEST_COPIES
        and (ratio < _OVERSAMPLED * usual or (alone < 0.1 and ratio < _OVERSAMPLED))
        and alone < 0.5
    ]


def _columns(X: Any) -> Any:
    """Return the transposed features: a matrix, or a list of arrays."""
    if not is_frame(X):
        return X.T
    if (floats := as_floats(X)) is not None:
        return floats.T
    # Numbers tell rows apart sooner and cheaper.
    columns = sorted((column for _, column in X.items()), key=lambda column: column.dtype.kind not in "biuf")
    return [c.to_numpy(np.float64, na_value=np.nan) if c.dtype.kind in "biuf" else c.to_numpy(object) for c in columns]


def _numbers(cells: NDArray[Any]) -> NDArray[np.float64]:
    import pandas as pd

    return (cells if cells.dtype.kind in "biuf" else pd.factorize(cells)[0]).astype(
        np.float64
    ) + 0.0  # That turns -0.0 into 0.0.


def _first_equal(columns: Any, rows: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return for each of `rows` the place among them of the first that equals it, if dense by a 64-bit hash."""
    import pandas as pd

    first, left = np.arange(len(rows)), np.arange(len(rows))
    if sparse.issparse(columns):
        X = sparse.csr_array(columns.T)[rows].sorted_indices()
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
        X = sparse.csr_array(columns.T, dtype=np.float64)[among]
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
