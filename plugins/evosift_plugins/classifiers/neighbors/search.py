"""The exact k nearest neighbours of every query of a partition.

Three passes narrow the choice, and rounding never decides it:

1. `nearest_octets` bounds every distance from below, and keeps each query's k + 2 nearest octets of 8 rows. It works
   in 16-bit integers, which are twice as quick, unless neighbours lie too close for them; then in float32.
2. The rows of the first k octets are measured by differences in float32.
3. Where error bounds cannot tell the k-th row from the rest, `scan_exactly` decides in float64.
"""

import math
import platform
from typing import Any

import numpy as np

from evosift_plugins.classifiers.neighbors.bounds import INFINITE_KEY, SLOTS, index_mask, nearest_octets, rank
from evosift_plugins.classifiers.neighbors.exact import TWIN_SLOTS, copy_from_twin, scan_exactly
from evosift_plugins.classifiers.neighbors.points import FAR, ROUNDING, coarsen
from evosift_plugins.kernels.compiling import inlined, kernel
from evosift_plugins.kernels.simd import (
    LANES,
    add_product,
    bitcast,
    bits,
    gather,
    least_of_rows,
    load,
    maximum,
    minimum,
    splat,
    spread,
    sqrt,
    store,
    transpose,
    where,
)

_UNDERFLOW = 1e-16  # More than any distance loses when its squares underflow float32.
REACH = 3  # A margin averages so many hits and misses: on held-out rows, 1, 2 and 5 all did worse.
_FEWEST_GRID_COLUMNS = 5 if platform.machine().lower() in ("x86_64", "amd64") else 2**31  # See `pair_product`.
_CLEAR_OF_THE_GRID = 30  # Neighbours so many rounding errors away are seldom left in doubt.


@inlined
def _distances(rough: Any, width: int, folds: Any, queries: int, octets: Any) -> Any:
    """The tile of squared distances from each query of an octet to the rows of its own one of `octets`."""
    stride = width * LANES
    tile = bitcast(where(spread(folds, queries * LANES) == gather(folds, 0, octets, LANES), INFINITE_KEY, octets & 0))
    for at in range(0, stride, LANES):
        difference = spread(rough, queries * stride + at) - gather(rough, at, octets, stride)
        tile = add_product(tile, difference, difference)
    return bitcast(tile)


@inlined
def _suits_the_grid(rough: Any, width: int, partition: Any, error: float) -> bool:
    """Tell from one octet of queries, and a quarter of the rows, whether neighbours lie far enough apart."""
    n_octets, nearest = len(partition.folds) // LANES - 1, splat(np.int32(INFINITE_KEY))
    if width < _FEWEST_GRID_COLUMNS or min(n_octets, len(partition.answers) // LANES) < 32:
        return False
    for octet in range(0, n_octets, 4):
        tile = _distances(rough, width, partition.folds, len(partition.answers) // LANES // 2, splat(np.int32(octet)))
        nearest = minimum(nearest, least_of_rows(tile))
    near = bits(sqrt(bitcast(nearest)) < _CLEAR_OF_THE_GRID * error)
    return near & (near - 1) == 0  # One query at most.


@inlined
def _mean_of_nearest(keys: Any) -> Any:
    """The mean of the 3 least distances in the first 3 tiles of `keys`, the last repeated if need be."""
    first = second = third = splat(np.int32(INFINITE_KEY))
    for at in range(0, REACH * LANES * LANES, LANES):
        key = load(keys, at)
        third = minimum(third, maximum(second, key))
        first, second = minimum(first, key), minimum(second, maximum(first, key))
    nearest = where(bitcast(first) < FAR, sqrt(bitcast(first)), np.inf)
    middle = where(bitcast(second) < FAR, sqrt(bitcast(second)), nearest)
    return (nearest + middle + where(bitcast(third) < FAR, sqrt(bitcast(third)), middle)) * (1 / REACH)


@inlined
def _join_sides(ranking: Any, hits: int, kept: int, order: Any) -> None:
    """Write to `order` the 3 nearest octets of hits, the 3 of misses, and then the others of both by distance."""
    for slot in range(kept):
        store(order, (2 * REACH + slot) * LANES, splat(np.int32(2**31 - 1)))
    for side in range(2):
        at = hits + side * kept * LANES
        for slot in range(REACH):
            store(order, (side * REACH + slot) * LANES, load(ranking, at + slot * LANES))
        rank(order, 2 * REACH * LANES, kept, ranking, at + REACH * LANES, at + kept * LANES, LANES)


@inlined
def _beyond(keys: Any, octet_mask: int, distances: Any) -> int:
    """The lanes in which the octets of `keys`, and so all later ones, are farther than `distances`."""
    return bits(distances < sqrt(bitcast(maximum(keys, 0) & ~octet_mask) * 2.0))


@kernel
def find_neighbors(
    points: Any, width: int, step: float, spacing: float, partition: Any, found: Any, distances: Any, reach: Any
) -> None:
    """Write the places of each query's neighbours to `found` (query, k), in no set order.

    `step` and `spacing` come from `pack`, and `distances` is scratch space like `found`.

    For pure octets, `reach` (hit or miss, query) gets the mean distance to the 3 nearest rows of the query's own
    class and of all others, or infinity where there is none. Rows that the first pass cannot tell apart may stand
    in for each other there.
    """
    rough, folds, k, pure = points.rough, partition.folds, found.shape[1], len(partition.octet_classes) > 0
    n_octets, n_queries, slots = len(folds) // LANES - 1, len(partition.answers) // LANES, (k // SLOTS + 1) * SLOTS
    # Where a scan of every row is dear and the bounds are loose, further octets make it rare.
    kept = ((k + 1) // SLOTS + 1 + (width >= 64 or (width >= 16 and n_octets >= 512))) * SLOTS
    unit, error = step, (math.sqrt(width) + 0.02) * step
    on_grid = _suits_the_grid(rough, width, partition, error)
    if on_grid:
        coarsen(points, width, step)
    else:
        unit, error = 1.0, 0.0
    ranking = np.empty(n_queries * (1 + pure) * kept * LANES, np.int32)
    nearest_octets(points, width, on_grid, partition, kept, ranking)

    n_measured, n_known = (REACH + max(k, REACH), REACH + kept) if pure else (k, kept)
    octet_mask, row_mask = index_mask(n_octets), index_mask(n_measured * LANES - 1)
    slack = (width + 8 + 2 * row_mask) * ROUNDING
    order, best = np.empty((2 * REACH + kept) * LANES, np.int32), np.empty(slots * LANES, np.int32)
    keys = np.empty(n_measured * LANES * LANES, np.int32)
    limits, spare = np.empty(2 * LANES, np.float32), np.empty(LANES)
    earlier, scanned = np.full(TWIN_SLOTS, -1, np.int32), np.empty(n_known + n_octets + 2 * LANES, np.int32)
    for octet in range(n_octets + LANES):  # Room for one query's octets, and then the list of all.
        scanned[n_known + LANES + octet] = min(octet, n_octets)
    for i in range(n_queries):
        if pure:
            _join_sides(ranking, 2 * i * kept * LANES, kept, order)
        for slot in range(0 if pure else kept):
            store(order, slot * LANES, load(ranking, (i * kept + slot) * LANES))
        for slot in range(n_measured):
            octets = load(order, slot * LANES) & octet_mask
            store(keys, slot * LANES * LANES, transpose(_distances(rough, width, folds, i, octets)))
        for side in range(2 * pure):
            store(reach, side * reach.shape[1] + i * LANES, _mean_of_nearest(keys[side * REACH * LANES * LANES :]))
        for row in range(n_measured * LANES):
            store(keys, row * LANES, load(keys, row * LANES) & ~row_mask | row)
        for slot in range(slots):
            store(best, slot * LANES, splat(np.int32(INFINITE_KEY)))
        rank(best, 0, slots, keys, 0, len(keys), LANES)

        # Rounding coordinates to float32 moves a distance by up to 2 roundings of the query's norm.
        shift = sqrt(load(points.halves, i * LANES)) * (6 * ROUNDING) + _UNDERFLOW
        kth = sqrt(bitcast(load(best, (k - 1) * LANES) & ~row_mask))
        doubt = (kth * slack + shift) * 3.0  # Between the k-th's measure and that of a row that is truly as near.
        limit = kth + doubt
        bound = (limit + error) * (1 / unit)
        certain = bits(limit < sqrt(bitcast(load(best, k * LANES) & ~row_mask)))
        certain &= _beyond(load(order, n_measured * LANES), octet_mask, bound)
        store(limits, 0, limit * limit)
        store(limits, LANES, limit * doubt * 2.0)
        for lane in range(LANES):
            place = i * LANES + lane
            if partition.answers[place] < 0:
                continue
            if certain >> lane & 1:
                for slot in range(k):
                    row = best[np.uintp(slot * LANES + lane)] & row_mask
                    octet = order[np.uintp((row & -LANES) + lane)] & octet_mask
                    found[np.uintp(place), np.uintp(slot)] = octet * LANES + row % LANES
                continue
            if copy_from_twin(points, width, folds, place, earlier, found):
                continue
            start, count = n_known + LANES, n_octets
            for slot in range(n_known):
                if slot >= n_measured and _beyond(load(order, slot * LANES), octet_mask, bound) >> lane & 1:
                    store(scanned, slot, splat(np.int32(n_octets)))
                    start, count = 0, slot
                    break
                scanned[slot] = order[slot * LANES + lane] & octet_mask
            farthest, lead = np.float64(limits[lane]), limits[LANES + lane] - spacing**2
            scan_exactly(
                points, width, partition, place, scanned[start:], count, farthest, lead, found, distances, spare
            )
