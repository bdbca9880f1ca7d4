"""Rows that are overlapping windows of one recording, in any order."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from evosift.data.dependence.columns import Floats
from evosift.data.dependence.findings import Indices, Pairs

_KEY = 3  # So many values are looked for at every offset.
_PROOFS = (16, 4)  # So many must then agree: many for coarse values, or few where windows hardly overlap.
_PROBED_VALUES = 250_000
_FEWEST_PROBED_ROWS = 16
_SHARE_OF_ROWS = 0.25


@dataclass(frozen=True, eq=False)
class Windows:
    """Where each row lies: in which recording, and from when to when on a line that has them end to end."""

    recordings: Indices
    spans: Indices
    pairs: Pairs
    shared: float


def find_windows(X: NDArray[Any]) -> Windows | None:
    """Find rows that begin with the values which another has at some fixed offset."""
    if X.shape[1] <= _KEY or (hop := _commonest_offset(X)) is None:
        return None
    proofs = (_successors(X, hop, min(width, X.shape[1] - hop)) for width in _PROOFS)
    if (pairs := next(filter(None, proofs), None)) is None:
        return None
    earlier, later = pairs
    # Where channels lie end to end in a row, the agreement stops with the first.
    differs = X[earlier[:20], hop:] != X[later[:20], :-hop]
    length = hop + int(np.median(np.where(differs.any(axis=1), differs.argmax(axis=1), X.shape[1] - hop)))
    recordings, places = _chains(len(X), earlier, later)
    starts = recordings * (len(X) * hop + length) + places * hop
    return Windows(recordings, np.column_stack([starts, starts + length]), (earlier, later), 1 - hop / length)


def _successors(X: Floats, hop: int, width: int) -> Pairs | None:
    """Pair rows with the next window, if enough of them have one."""
    pairs = _matches(X[:, hop : hop + width], X[:, :width])
    spoilt = np.column_stack([np.random.default_rng(0).permutation(X[:, 0]), X[:, 1:width]])
    by_chance = len(_matches(X[:, hop : hop + width], spoilt)[0])  # Coarse values agree without a cause too.
    return pairs if len(pairs[0]) >= _SHARE_OF_ROWS * len(X) + 2 * by_chance else None


def _commonest_offset(X: Floats) -> int | None:
    """Search the first rows, which are neighbours if the file is in order, and a fair sample if it is not."""
    head = X[: max(_PROBED_VALUES // X.shape[1], _FEWEST_PROBED_ROWS)]
    pieces = sliding_window_view(head, _KEY, axis=1)[:, 1:]
    starts = np.sort(_hashes(head[:, :_KEY])[_tells_much(head[:, :_KEY])])
    if not len(starts):
        return None
    hashes = _hashes(pieces)
    hits = (starts[np.minimum(starts.searchsorted(hashes), len(starts) - 1)] == hashes).sum(axis=0)
    return int(np.argmax(hits >= 0.75 * hits.max())) + 1 if hits.max() >= _KEY else None


def _tells_much(pieces: Floats) -> NDArray[np.bool_]:
    """Tell which rows have values that are mostly different, so that they would not agree by chance."""
    n_distinct = 1 + np.count_nonzero(np.diff(np.sort(pieces, axis=1), axis=1) > 0, axis=1)
    return n_distinct >= max(_KEY, pieces.shape[1] // 4)


def _hashes(pieces: Any) -> NDArray[np.uint64]:
    hashes = np.zeros(pieces.shape[:-1], np.uint64)
    for place in range(pieces.shape[-1]):
        hashes ^= (pieces[..., place].astype(np.float64) + 0.0).view(np.uint64)
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(32)
    return hashes


def _matches(ends: Floats, beginnings: Floats) -> Pairs:
    """Pair each row with the one that begins as it goes on, where there is just one of each."""
    a, b = _hashes(ends), _hashes(beginnings)

    def unique(hashes: NDArray[np.uint64], pieces: Floats) -> Indices:
        _, first, counts = np.unique(hashes, return_index=True, return_counts=True)
        return first[(counts == 1) & _tells_much(pieces[first])]

    earlier, later = unique(a, ends), unique(b, beginnings)
    _, in_a, in_b = np.intersect1d(a[earlier], b[later], assume_unique=True, return_indices=True)
    others = earlier[in_a] != later[in_b]
    return earlier[in_a][others], later[in_b][others]


def _chains(n_rows: int, earlier: Indices, later: Indices) -> tuple[Indices, Indices]:
    """Return the chain that each row is in, and its place there, by pointer doubling."""
    first, places = np.arange(n_rows), np.zeros(n_rows, np.intp)
    first[later], places[later] = earlier, 1
    for _ in range(n_rows.bit_length()):
        first, places = first[first], places + places[first]
    return np.unique(first, return_inverse=True)[1], np.minimum(places, n_rows)
