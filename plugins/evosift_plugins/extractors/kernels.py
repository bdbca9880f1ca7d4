"""Compiled inner loops of the packet transform. Import this module lazily: it loads numba.

Arrays are C-contiguous, and indices are not checked. A batch has one row of the data in each column.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from evosift_plugins.extractors.base import Floats, Indices
from evosift_plugins.kernels.compiling import inlined, kernel
from evosift_plugins.kernels.simd import LANES, add_product, load, splat, store

_MANTISSA_BITS = 52
_BITS_OF_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LOG_2 = math.log(2)
_ATANH_SERIES = tuple((2 / n, 2 / (n + 2)) for n in range(17, 0, -4))  # Two terms a step halve the wait.
_TINY = float(np.finfo(np.float64).tiny)

_STRIP = 2 * LANES  # Two vectors and two filters give four independent sums, which stay in registers.

_kernel = partial(kernel, fastmath={"contract", "reassoc"})


@partial(kernel, fastmath={"contract"})
def filter_lines(batch: Floats, n_cells: int, starts: Indices, reads: Indices, writes: Indices, bank: Floats) -> None:
    """Filter lines in place. With `batch` seen as `n_cells` rows, that is, for each start, each k and j in (0, 1):

        cells[start + writes[2 k + j]] = bank[j] @ cells[start + reads[2 k : 2 k + n_taps]]

    Each line is copied first, so filtering reads the cache whatever the line's stride.
    """
    cells, values = batch.reshape(n_cells, -1), batch.reshape(-1)
    n_lanes, n_taps = cells.shape[1], bank.shape[1]
    whole = n_lanes - n_lanes % _STRIP
    line = np.empty(len(reads) * (_STRIP if whole else 1))
    for start in starts:
        for lane in range(0, whole, _STRIP):
            for i in range(len(reads)):
                at = (start + reads[i]) * n_lanes + lane
                _store_strip(line, i * _STRIP, load(values, at), load(values, at + LANES))
            for i in range(0, len(writes), 2):
                low = high = next_low = next_high = splat(0.0)
                for tap in range(n_taps):
                    h, g = bank[0, tap], bank[1, tap]
                    a, b = load(line, (i + tap) * _STRIP), load(line, (i + tap) * _STRIP + LANES)
                    low, next_low = add_product(low, a, h), add_product(next_low, b, h)
                    high, next_high = add_product(high, a, g), add_product(next_high, b, g)
                _store_strip(values, (start + writes[i]) * n_lanes + lane, low, next_low)
                _store_strip(values, (start + writes[i + 1]) * n_lanes + lane, high, next_high)
        for lane in range(whole, n_lanes):
            for i in range(len(reads)):
                line[i] = cells[np.uintp(start + reads[i]), np.uintp(lane)]
            for i in range(0, len(writes), 2):
                smooth = detail = 0.0
                for tap in range(n_taps):
                    value = line[np.uintp(i + tap)]
                    smooth, detail = smooth + bank[0, tap] * value, detail + bank[1, tap] * value
                cells[np.uintp(start + writes[i]), np.uintp(lane)] = smooth
                cells[np.uintp(start + writes[i + 1]), np.uintp(lane)] = detail


@inlined
def _store_strip(array: Floats, position: int, first: Any, second: Any) -> None:
    store(array, position, first)
    store(array, position + LANES, second)


@kernel
def put(rows: Floats, origin: Floats, columns: Indices, batch: Floats, places: Indices) -> None:
    """Add `(rows - origin)[:, columns].T` to `batch[places]`, 8 rows a pass: so many stay cached at any stride."""
    for start in range(0, len(rows), 8):
        strip = rows[start : start + 8]
        for i in range(len(columns)):
            column, run = np.uintp(columns[i]), batch[np.uintp(places[i]), start : start + 8]
            shift = origin[column]
            for row in range(8):  # A fixed count lets the loop unroll.
                if row < len(strip):
                    run[row] += strip[row, column] - shift


@kernel
def take(rows: Floats, columns: Indices, batch: Floats, places: Indices) -> None:
    """Set `rows[:, columns]` to `batch[places].T`."""
    for start in range(0, len(rows), 8):
        strip = rows[start : start + 8]
        for i in range(len(columns)):
            column, run = np.uintp(columns[i]), batch[np.uintp(places[i]), start : start + 8]
            for row in range(8):
                if row < len(strip):
                    strip[row, column] = run[row]


@_kernel
def add_squares(batch: Floats, sums: Floats) -> None:
    """Add the squares along each row of `batch` to `sums`."""
    for place in range(len(batch)):
        total = 0.0
        for lane in range(batch.shape[1]):
            total += batch[place, lane] ** 2
        sums[place] += total


@inlined
def _log(value: float) -> float:
    """Return the logarithm of a positive, normal number, in steps that vectorise, as libm's do not.

    With value = 2^e m and m within a factor sqrt(2) of 1, log m = 2 atanh((m - 1) / (m + 1)).
    """
    bits = np.float64(value).view(np.int64)
    exponent = (bits - _BITS_OF_ROOT_HALF) >> _MANTISSA_BITS
    mantissa = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    square, series = ratio * ratio, 0.0
    for lower, higher in _ATANH_SERIES:
        series = series * (square * square) + (lower + higher * square)
    return np.int32(exponent) * _LOG_2 + ratio * series


@_kernel
def entropy(values: Floats, centres: Floats) -> Floats:
    """Return the sum of -v^2 log v^2 along each row of v = `values + centres`, a column."""
    sums = np.empty(len(values))
    for row in range(len(values)):
        total, centre = 0.0, centres[row, 0]
        for lane in range(values.shape[1]):
            square = (values[row, lane] + centre) ** 2
            total -= square * _log(square + _TINY)
        sums[row] = total
    return sums
