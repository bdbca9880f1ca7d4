"""The wavelet-packet tree of signals or images of one shape.

Each level overwrites the one above, as an array of the padded shape in which a node is a box and its children
are the halves (for images, the quarters) of that box. A coefficient's *address* is its flat index in the
stack of levels `(level, *padded sides, channel)`. Batches have one row of the data in each *column*, so that
every filtering step runs along contiguous memory however small the nodes get.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evosift import InputError
from evosift_plugins.extractors.base import Floats, Indices, row_chunks
from evosift_plugins.extractors.filters import Filtering, Wavelet, delays, merging, splitting

Step = tuple[int, Indices, Indices, Indices, Floats]
"""The arguments of `kernels.filter_lines` after the batch."""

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
    wavelet: Wavelet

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

    @cached_property
    def _samples(self) -> tuple[Indices, Indices]:
        """The columns of a row, and their places in level 0."""
        places = np.arange(self.size).reshape(self.padded)[tuple(map(slice, self.sides))].ravel()
        return np.arange(len(places)), places

    @cached_property
    def _every_step(self) -> list[list[Step]]:
        return [self._steps(level, ..., splitting) for level in range(self.depth)]

    def _steps_to(self, addresses: Indices, filtering: Callable[[Wavelet, int], Filtering]) -> list[list[Step]]:
        """Return the steps of each level above the deepest of `addresses`, less those that lead to none of them."""
        above = range(addresses.max(initial=0) // self.size)
        if len(addresses) > self.size // 8:  # Finding the few steps to spare would cost more than they do.
            return [self._steps(level, ..., filtering) for level in above]
        levels, *places, _ = np.unravel_index(addresses, (self.depth + 1, *self.padded))
        leaves = np.array(places) // (np.array(self.padded[:-1])[:, None] >> self.depth)
        return [self._steps(at, tuple(leaves[:, levels > at] >> (self.depth - at)), filtering) for at in above]

    def _steps(self, level: int, nodes: Any, filtering: Callable[[Wavelet, int], Filtering]) -> list[Step]:
        """Return the steps that filter, along each side, the nodes of `level` that the index `nodes` picks."""
        marked, steps = np.zeros([2**level] * len(self.sides), bool), []
        marked[nodes] = True
        axes = [n for side in self.padded[:-1] for n in (2**level, side >> level)]
        for within in range(1, len(axes), 2):
            # What follows these axes lies together in one node, and is filtered side by side.
            grid = axes[: within + 2]
            cells = np.arange(math.prod(grid)).reshape(grid)
            wanted = np.broadcast_to(np.expand_dims(marked, tuple(range(1, len(grid), 2))), grid).take(0, within)
            starts, stride = cells.take(0, within)[wanted], math.prod(grid[within + 1 :])
            reads, writes, bank = filtering(self.wavelet, grid[within])
            steps.append((cells.size, starts, reads * stride, writes * stride, bank))
        return steps

    def _by_level(self, addresses: Indices) -> list[tuple[Indices, Indices]]:
        """For each level: which of `addresses` lie in it, and where."""
        levels, places = np.divmod(addresses, self.size)
        members = [np.flatnonzero(levels == level) for level in range(self.depth + 1)]
        return [(which, places[which]) for which in members]

    def _batches(self, n_rows: int) -> Iterator[tuple[slice, Floats]]:
        """Yield runs of rows, each with a batch of zeros. All share the same memory."""
        # As many rows as stay in the cache, but enough to fill a strip of the kernel while memory allows.
        step = max(2**15 // self.size // 16 * 16, min(16, 2**22 // self.size), 1)
        memory = np.empty(self.size * min(step, n_rows) + 8)
        memory = memory[-memory.ctypes.data % 64 // 8 :]  # Vectors across two cache lines are slow to load.
        for start in range(0, n_rows, step):
            batch = memory[: self.size * min(step, n_rows - start)].reshape(self.size, -1)
            batch.fill(0)
            yield slice(start, start + step), batch

    def levels(
        self, X: Floats, origin: Floats | float = 0.0, addresses: Indices | None = None
    ) -> Iterator[tuple[slice, int, Floats]]:
        """Yield runs of the rows of `X - origin`, and each level from 0 with its batch, which the next overwrites.

        Given `addresses`, only the coefficients there are right.
        """
        from evosift_plugins.extractors import kernels

        steps = self._every_step if addresses is None else self._steps_to(addresses, splitting)
        columns, places = self._samples
        # The kernels check no bounds, and the sides may come from a file.
        X, origin = X.reshape(len(X), len(columns)), np.full(len(columns), origin)
        for rows, batch in self._batches(len(X)):
            kernels.put(np.ascontiguousarray(X[rows], np.float64), origin, columns, batch, places)
            for level, own in enumerate([[], *steps]):
                for step in own:
                    kernels.filter_lines(batch, *step)
                yield rows, level, batch

    def coefficients(self, row: Floats) -> Floats:
        """Return the whole tree of one row, of shape (depth + 1, size)."""
        return np.array([batch[:, 0].copy() for _, _, batch in self.levels(row[None])])

    def analyse(self, X: Floats, addresses: Indices, origin: Floats | float = 0.0) -> Floats:
        """Return the coefficients at `addresses` of each row of `X - origin`."""
        from evosift_plugins.extractors import kernels

        check_output(len(X), len(addresses))
        features, wanted = np.empty((len(X), len(addresses))), self._by_level(addresses)
        for rows, level, batch in self.levels(X, origin, addresses):
            which, places = wanted[level]
            kernels.take(features[rows], which, batch, places)
        return features

    def synthesise(self, weights: Floats, addresses: Indices) -> Floats:
        """Return, for each row of `weights`, the weighted sum of the atoms at `addresses`."""
        from evosift_plugins.extractors import kernels

        columns, samples = self._samples
        result, origin = np.empty((len(weights), len(columns))), np.zeros(len(addresses))
        upwards = list(zip(self._by_level(addresses), [[], *self._steps_to(addresses, merging)], strict=False))[::-1]
        for rows, batch in self._batches(len(weights)):
            for (which, places), steps in upwards:
                kernels.put(np.ascontiguousarray(weights[rows], np.float64), origin, which, batch, places)
                for step in steps:
                    kernels.filter_lines(batch, *step)
            kernels.take(result[rows], columns, batch, samples)
        return result

    def atoms(self, addresses: Indices) -> Floats:
        """Return the waveform or image of each coefficient, without the padding."""
        n_columns = len(self._samples[0])
        check_output(len(addresses), n_columns)
        atoms = np.empty((len(addresses), n_columns))
        for rows in row_chunks(len(addresses), 1, 256):
            atoms[rows] = self.synthesise(np.eye(len(addresses[rows])), addresses[rows])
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
            np.copyto(self._by_node(levels, level), level, where=self._by_node(whole, level))
        return np.sort(levels.ravel() * self.size + np.arange(self.size))

    def _by_node(self, values: np.ndarray, level: int) -> np.ndarray:
        """View each side of `values` as two axes: the node of `level`, and the place within it."""
        return values.reshape(*(n for side in values.shape[:-1] for n in (2**level, side >> level)), -1)

    def _node_sums(self, values: Floats, level: int) -> Floats:
        return self._by_node(values, level).sum(axis=tuple(range(1, 2 * len(self.sides), 2)))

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
        lags = delays(self.wavelet)
        cells = positions.astype(np.float64)
        for back in range(self.depth):
            cells += np.where(back < levels, lags[(nodes >> back) & 1] / 2 ** (back + 1), 0)
        starts = np.rint(cells) * widths % self.padded[0]
        return np.column_stack([starts, starts + widths, bands / widths, (bands + 1) / widths])


def check_output(n_rows: int, n_columns: int) -> None:
    """Refuse an array of features or atoms before it is made."""
    if n_rows * n_columns > MAX_OUTPUT:
        raise InputError(
            f"A result of {n_rows:,} x {n_columns:,} values is past the limit of {MAX_OUTPUT:,}: "
            "lower keep or level, or use fewer rows."
        )
