"""A subset's rows in three precisions, each laid out as (octet, column, lane)."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evosift_plugins.kernels.compiling import inlined, kernel
from evosift_plugins.kernels.simd import (
    LANES,
    add_product,
    bits,
    convert,
    least_lane,
    load,
    maximum,
    minimum,
    narrow,
    pair_product,
    splat,
    store,
    sum_of_lanes,
    where,
)

ROUNDING = 2.0**-24  # The relative error of one float32 operation.
FAR = 1e12  # The coordinates of padding. Real ones are scaled to at most 1.
_ROUNDER = 1.5 * 2.0**52  # Adding it leaves no bits for a fraction.
_RADIUS = 28_000  # The longest row of integers: half a squared distance, to padding too, then fits 31 bits.


class Points(NamedTuple):
    """Room for the rows of one subset at a time."""

    exact: NDArray[np.float64]  # Scaled by a power of two, which changes no comparison.
    rough: NDArray[np.float32]  # Also centred.
    halves: NDArray[np.float32]  # Half of each squared norm of `rough`, less the rounding error of a product.
    coarse: NDArray[np.int32]  # `rough` on a grid of 16 bits, two columns to an integer.
    coarse_halves: NDArray[np.int32]


@kernel
def room_for(n_places: int, width: int) -> Points:
    return Points(
        np.empty(n_places * width),
        np.empty(n_places * width, np.float32),
        np.empty(n_places, np.float32),
        np.empty(n_places * ((width + 1) // 2), np.int32),
        np.empty(n_places, np.int32),
    )


@inlined
def start_of(place: int, width: int) -> int:
    """Where a row's first coordinate lies in `exact` and `rough`. The next ones are 8 apart."""
    return place // LANES * width * LANES + place % LANES


@kernel
def pack(columns: Any, subset: Any, rows: Any, points: Any) -> tuple[float, float, float]:
    """Fill `exact`, `rough` and `halves`.

    Returns the scale, the step of the finest grid that holds `rough`, and the least by which two unequal coordinates
    differ where that is known, as it is for whole numbers, or else 0.
    """
    exact, rough, halves = points.exact, points.rough, points.halves
    width, n_octets = len(subset), len(rows) // LANES
    centres, lanes, peak = np.empty(width), np.empty(LANES), splat(0.0)
    fraction = peak != peak
    for column in range(width):
        values = columns[subset[column]]
        for octet in range(n_octets):
            for lane in range(LANES):  # Padding reads the first row.
                row = np.uintp(max(rows[np.uintp(octet * LANES + lane)], 0))
                exact[np.uintp((octet * width + column) * LANES + lane)] = values[row]
        total = splat(0.0)
        for octet in range(n_octets):
            value = load(exact, (octet * width + column) * LANES)
            total, peak = add_product(total, value, 1 / len(rows)), minimum(peak, minimum(value, 0.0 - value))
            fraction = fraction | ((value + _ROUNDER) - _ROUNDER != value)
        centres[column] = sum_of_lanes(total)
    exponent = math.frexp(least_lane(peak))[1]
    scale = math.ldexp(1.0, min(-exponent, 1000))
    shrink, longest = 0.5 * max(0.0, 1 - 1.01 * (width + 10) * ROUNDING), splat(1e-60)
    for octet in range(n_octets):
        for lane in range(LANES):
            lanes[lane] = 0.0 if rows[octet * LANES + lane] >= 0 else FAR
        padding, norm = load(lanes, 0), splat(0.0)
        for column in range(width):
            at = (octet * width + column) * LANES
            value = load(exact, at) * scale + padding
            store(exact, at, value)
            value = value - centres[column] * scale
            store(rough, at, narrow(value))
            norm = add_product(norm, value, value)
        store(halves, octet * LANES, narrow(norm * shrink))
        longest = maximum(longest, where(padding == 0.0, norm, 0.0))
    step = math.sqrt(-least_lane(0.0 - longest)) / (_RADIUS - math.sqrt(width))
    return scale, step, 0.0 if bits(fraction) or exponent > 50 else scale


@kernel
def coarsen(points: Any, width: int, step: float) -> None:
    """Fill `coarse` and `coarse_halves`. Rounding moves a row by up to half of sqrt(width) steps."""
    rough, coarse, n_pairs = points.rough, points.coarse, (width + 1) // 2
    for octet in range(len(points.halves) // LANES):
        real = load(points.halves, octet * LANES) < FAR
        factor, norm = where(real, splat(np.float32(1 / step)), 0.0), splat(np.int32(0))
        for pair in range(n_pairs):
            at = (octet * width + 2 * pair) * LANES
            both = convert(load(rough, at) * factor) & 0xFFFF
            if 2 * pair + 1 < width:
                both = both | convert(load(rough, at + LANES) * factor) << 16
            store(coarse, (octet * n_pairs + pair) * LANES, both)
            norm = norm + pair_product(both, both)
        store(points.coarse_halves, octet * LANES, where(real, norm >> 1, 2 * _RADIUS**2))
