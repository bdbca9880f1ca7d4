"""Compiled inner loops of the packet transform. Import this module lazily: it loads numba.

Arrays are C-contiguous float64, and each innermost loop runs along the last axis, where it vectorises.
"""

import math
from functools import partial

import numba
import numpy as np

from evosift_plugins.compiling import kernel
from evosift_plugins.extractors.base import Floats
from evosift_plugins.simd import LANES, add_product, load, splat, store

_MANTISSA_BITS = 52
_BITS_OF_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_LOG_2 = math.log(2)
_ATANH_SERIES = tuple(2 / n for n in range(19, 0, -2))
_TINY = float(np.finfo(np.float64).tiny)


_kernel = partial(kernel, fastmath={"contract", "reassoc"})


@_kernel
def split(nodes: Floats, bank: Floats) -> Floats:
    """Replace axis 1, of even length, by its low-pass half and then its high-pass half.

    `bank` holds the two reconstruction filters. The halves equal `pywt.dwt` in the mode "periodization".
    """
    n_nodes, length, n_lanes = nodes.shape
    halves = np.empty_like(nodes)
    n_taps, half, whole = bank.shape[1], length // 2, n_lanes - n_lanes % (2 * LANES)
    places = (np.arange(length + n_taps) + 1 - n_taps // 2) % length * n_lanes
    for node in range(n_nodes):
        first = node * length * n_lanes
        # Two vectors at a time give four independent sums, which stay in registers.
        for start in range(first, first + whole, 2 * LANES):
            for k in range(half):
                low = high = next_low = next_high = splat(0.0)
                for tap in range(n_taps):
                    at, h, g = start + places[np.uintp(2 * k + tap)], bank[0, tap], bank[1, tap]
                    a, b = load(nodes, at), load(nodes, at + LANES)
                    low, next_low = add_product(low, a, h), add_product(next_low, b, h)
                    high, next_high = add_product(high, a, g), add_product(next_high, b, g)
                store(halves, start + k * n_lanes, low)
                store(halves, start + k * n_lanes + LANES, next_low)
                store(halves, start + (half + k) * n_lanes, high)
                store(halves, start + (half + k) * n_lanes + LANES, next_high)
        values = nodes[node].ravel()
        for k in range(half):
            for lane in range(whole, n_lanes):
                smooth = detail = 0.0
                for tap in range(n_taps):
                    value = values[np.uintp(places[np.uintp(2 * k + tap)] + lane)]
                    smooth, detail = smooth + bank[0, tap] * value, detail + bank[1, tap] * value
                halves[node, k, lane], halves[node, half + k, lane] = smooth, detail
    return halves


@_kernel
def merge(halves: Floats, bank: Floats) -> Floats:
    """Undo `split`, by its transpose."""
    n_nodes, length, n_lanes = halves.shape
    nodes = np.zeros_like(halves)
    for node in range(n_nodes):
        for k in range(length // 2):
            low, high = halves[node, k], halves[node, length // 2 + k]
            place = (2 * k + 1 - bank.shape[1] // 2) % length
            for tap in range(bank.shape[1]):
                target, h, g = nodes[node, place], bank[0, tap], bank[1, tap]
                place = _next(place, length)
                for lane in range(n_lanes):
                    target[lane] += h * low[lane] + g * high[lane]
    return nodes


@numba.njit(inline="always")
def _next(place: int, length: int) -> int:
    return place + 1 if place + 1 < length else 0


@numba.njit(inline="always")
def _log(value: float) -> float:
    """Return the logarithm of a positive, normal number, in steps that vectorise, as libm's do not.

    With value = 2^e m and m within a factor sqrt(2) of 1, log m = 2 atanh((m - 1) / (m + 1)).
    """
    bits = np.float64(value).view(np.int64)
    exponent = (bits - _BITS_OF_ROOT_HALF) >> _MANTISSA_BITS
    mantissa = np.int64(bits - (exponent << _MANTISSA_BITS)).view(np.float64)
    ratio = (mantissa - 1) / (mantissa + 1)
    square, series = ratio * ratio, 0.0
    for coefficient in _ATANH_SERIES:
        series = series * square + coefficient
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


@_kernel
def transpose(source: Floats) -> Floats:
    """Return the transpose as a new array, in strips narrow enough to stay in the cache at any stride."""
    n_rows, n_columns = source.shape
    target = np.empty((n_columns, n_rows))
    whole = n_rows - n_rows % 8
    for start in range(0, whole, 8):
        strip = source[start : start + 8]
        for column in range(n_columns):
            run = target[column, start : start + 8]
            for row in range(8):
                run[row] = strip[row, column]
    for row in range(whole, n_rows):
        for column in range(n_columns):
            target[column, row] = source[row, column]
    return target
