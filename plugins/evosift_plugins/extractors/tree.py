"""The wavelet-packet tree of signals or images of one shape.

Each level is stored in place, as an array of the padded shape in which a node is a block and its children
are the halves (for images, the quarters) of that block. A coefficient's *address* is its flat index in the
stack of levels `(level, *padded sides, channel)`. Batches have one row of the data in each *column*, so that
every filtering step runs along contiguous memory however small the nodes get.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evosift import InputError
from evosift_plugins.extractors import filters
from evosift_plugins.extractors.base import Floats, Indices, map_rows, row_chunks

MAX_DICTIONARY = 2**24
"""The most coefficients in the tree of one row, over all levels."""
MAX_OUTPUT = 2**31
"""The most values in one transformed array."""

_DEEPEST_DEFAULT_LEVEL = 4
_TIE = 1e-12


def sides_and_channels(shape: Sequence[int] | None, kind: str, n_columns: int) -> tuple[tuple[int, ...], int]:
    """Read the options `shape` and `kind` for rows of `n_columns` values."""
    shape = (n_columns,) if shape is None else tuple(map(int, shape))
    n_sides = 1 if kind == "signals" or (kind == "auto" and len(shape) == 1) else 2
    if len(shape) not in (n_sides, n_sides + 1):
        raise InputError(
            f"shape={shape} does not suit kind={kind!r}: give signals (length,) or (length, channels), "
            "and images (height, width) or (height, width, channels)."
        )
    if math.prod(shape) != n_columns:
        raise InputError(
            f"shape={shape} holds {math.prod(shape):,} values but a row has {n_columns:,}: correct the shape."
        )
    return shape[:n_sides], math.prod(shape[n_sides:])


def default_level(sides: Sequence[int]) -> int:
    """Return 4, or less where the nodes would be under two samples long."""
    return max(1, min(_DEEPEST_DEFAULT_LEVEL, min(sides).bit_length() - 2))


@dataclass(frozen=True)
class PacketTree:
    """Levels 0 (the samples) to `depth` of the periodic packet transform of zero-padded rows."""

    sides: tuple[int, ...]
    channels: int
    depth: int
    wavelet: str

    def __post_init__(self) -> None:
        deepest = max(1, (max(self.sides) - 1).bit_length())
        if self.depth > deepest:
            raise InputError(
                f"level={self.depth} is too deep for {max(self.sides)} samples: use level={deepest} or less."
            )
        if (self.depth + 1) * self.size > MAX_DICTIONARY:
            raise InputError(
                f"At level={self.depth} a row has {(self.depth + 1) * self.size:,} packet coefficients, past "
                f"the limit of {MAX_DICTIONARY:,}: lower the level, or shrink the signals or images."
            )

    @cached_property
    def padded(self) -> tuple[int, ...]:
        """The sides, rounded up to multiples of 2^depth, and the channels."""
        return (*(side + -side % 2**self.depth for side in self.sides), self.channels)

    @cached_property
    def size(self) -> int:
        """The number of coefficients in a level, and in any basis."""
        return math.prod(self.padded)

    @property
    def _unpadded(self) -> tuple[slice, ...]:
        return tuple(slice(side) for side in self.sides)

    @property
    def _n_columns(self) -> int:
        return math.prod(self.sides) * self.channels

    @property
    def _chunk_rows(self) -> int:
        """As many rows as stay in the cache, but enough to fill vector lanes while memory allows."""
        return max(2**15 // self.size // 16 * 16, min(16, 2**22 // self.size), 1)

    def chunks(self, n_rows: int) -> Iterator[slice]:
        """Cut rows into the batches that `levels` is quickest on."""
        return row_chunks(n_rows, 1, self._chunk_rows)

    def levels(self, rows: Floats) -> Iterator[Floats]:
        """Yield the coefficients of each level from 0, as arrays of shape (size, n_rows)."""
        from evosift_plugins.extractors import kernels

        batch = kernels.transpose(np.ascontiguousarray(rows, dtype=np.float64))
        if self.size > self._n_columns:
            padded = np.zeros((*self.padded, len(rows)))
            padded[self._unpadded] = batch.reshape(*self.sides, self.channels, len(rows))
            batch = padded.reshape(self.size, len(rows))
        yield batch
        for level in range(self.depth):
            batch = self._step(kernels.split, batch, level)
            yield batch

    def _step(self, step: Callable[[Floats, Floats], Floats], batch: Floats, level: int) -> Floats:
        """Filter the nodes of `level` along each side."""
        for axis in range(len(self.sides)):
            after = math.prod(self.padded[axis + 1 :]) * batch.shape[1]
            nodes = batch.reshape(-1, self.padded[axis] >> level, after)
            batch = step(nodes, filters.filter_bank(self.wavelet)).reshape(batch.shape)
        return batch

    def _by_level(self, addresses: Indices) -> list[tuple[Indices, Indices]]:
        """For each level down to the deepest in use: which of `addresses` lie in it, and where."""
        levels, places = np.divmod(addresses, self.size)
        members = [np.flatnonzero(levels == level) for level in range(levels.max(initial=0) + 1)]
        return [(which, places[which]) for which in members]

    def analyse(self, X: Floats, addresses: Indices, origin: Floats | float = 0.0) -> Floats:
        """Return the coefficients at `addresses` of each row of `X - origin`."""
        from evosift_plugins.extractors import kernels

        check_output(len(X), len(addresses))
        wanted = self._by_level(addresses)

        def gather(rows: Floats) -> Floats:
            features = np.empty((len(addresses), len(rows)))
            for (which, places), batch in zip(wanted, self.levels(rows - origin), strict=False):
                features[which] = batch[places]
            return kernels.transpose(features)

        return map_rows(gather, X, len(addresses), self._chunk_rows * X.shape[1])

    def synthesise(self, weights: Floats, addresses: Indices) -> Floats:
        """Return, for each row of `weights`, the weighted sum of the atoms at the distinct `addresses`."""
        from evosift_plugins.extractors import kernels

        wanted = self._by_level(addresses)

        def combine(rows: Floats) -> Floats:
            batch = np.zeros((self.size, len(rows)))
            for level, (which, places) in reversed(list(enumerate(wanted))):
                batch[places] += rows.T[which]
                if level:
                    batch = self._step(kernels.merge, batch, level - 1)
            return batch.reshape(*self.padded, len(rows))[self._unpadded].reshape(-1, len(rows)).T

        return map_rows(combine, weights, self._n_columns, self._chunk_rows * len(addresses))

    def atoms(self, addresses: Indices) -> Floats:
        """Return the waveform or image of each coefficient, without the padding."""
        check_output(len(addresses), self._n_columns)
        atoms = np.empty((len(addresses), self._n_columns))
        for rows in self.chunks(len(addresses)):
            distinct, which = np.unique(addresses[rows], return_inverse=True)
            atoms[rows] = self.synthesise(np.eye(len(distinct))[which], distinct)
        return atoms

    def cheapest_basis(self, costs: Floats) -> Indices:
        """Return the addresses of the basis with the least sum of `costs`, of shape (depth + 1, size).

        This is the bottom-up search of Coifman and Wickerhauser (1992), for each channel. A tie goes to the
        parent.
        """
        levels = np.full(self.padded, self.depth)
        best = self._node_sums(costs[-1].reshape(self.padded), self.depth)
        for level in reversed(range(self.depth)):
            own = self._node_sums(costs[level].reshape(self.padded), level)
            children = self._node_sums(best, level)
            whole = own <= children + _TIE * np.abs(children)
            best = np.where(whole, own, children)
            np.copyto(self._blocks(levels, level), level, where=self._blocks(whole, level))
        return np.sort(levels.ravel() * self.size + np.arange(self.size))

    def _blocks(self, values: np.ndarray, level: int) -> np.ndarray:
        """View each side of `values` as two axes: the node of `level`, and the place within it."""
        return values.reshape(*(n for side in values.shape[:-1] for n in (2**level, side >> level)), -1)

    def _node_sums(self, values: Floats, level: int) -> Floats:
        return self._blocks(values, level).sum(axis=tuple(range(1, 2 * len(self.sides), 2)))

    def locate(self, addresses: Indices) -> tuple[Indices, Indices, Indices, Indices]:
        """Return each coefficient's level, its band and position (one row a side), and its channel.

        Bands count from the lowest frequency. Taking every other sample mirrors a high-pass band, so the
        place of a node in its level is the Gray code of its band.
        """
        levels, *places, channels = np.unravel_index(addresses, (self.depth + 1, *self.padded))
        nodes, positions = np.divmod(places, np.array(self.padded[:-1])[:, None] >> levels)
        bands = nodes.copy()
        for shift in range(1, self.depth):
            bands ^= nodes >> shift
        return levels, bands, positions, channels

    def tiles(self, addresses: Indices) -> Floats:
        """Return the rectangles (t0, t1, f0, f1) of coefficients of signals.

        Asymmetric filters delay a band, so its tiles are rotated by the nearest whole number of cells. They
        then lie where their atoms do, and a basis still covers the plane.
        """
        levels, (bands,), (positions,), _ = self.locate(addresses)
        nodes, widths = bands ^ (bands >> 1), 2**levels
        delays = filters.delays(self.wavelet)
        cells = positions.astype(np.float64)
        for back in range(self.depth):
            cells += np.where(back < levels, delays[(nodes >> back) & 1] / 2 ** (back + 1), 0)
        starts = np.rint(cells) * widths % self.padded[0]
        return np.column_stack([starts, starts + widths, bands / widths, (bands + 1) / widths])


def check_output(n_rows: int, n_columns: int) -> None:
    """Refuse an array of features or atoms before it is made."""
    if n_rows * n_columns > MAX_OUTPUT:
        raise InputError(
            f"A result of {n_rows:,} x {n_columns:,} values is past the limit of {MAX_OUTPUT:,}: "
            "lower keep or level, or use fewer rows."
        )
