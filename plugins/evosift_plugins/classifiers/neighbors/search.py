"""The exact k nearest neighbours of every query of a round.

Three passes narrow the choice, and rounding never decides it:

1. `_nearest_blocks` bounds every distance from below in float32, as a matrix product, and keeps each query's
   k + 1 nearest blocks of 8 rows. A tile of 8 x 8 distances serves the queries on both of its sides.
2. `_nearest_rows` measures the rows of the first k blocks by differences, and keeps the k + 1 nearest.
3. Where error bounds cannot tell the k-th row from the rest, `_exact_rows` decides in float64.

A key is the bit pattern of a float32 distance whose lowest bits are replaced by an index, so that one integer
minimum moves both.
"""

import math
from typing import Any

import numpy as np

from evosift_plugins.classifiers.neighbors.rounds import BAND
from evosift_plugins.classifiers.simd import (
    LANES,
    add_product,
    bitcast,
    bits,
    gather,
    least_of_lanes,
    least_of_rows,
    load,
    maximum,
    minimum,
    narrow,
    splat,
    spread,
    sqrt,
    store,
    subtract_product,
    transpose,
    where,
)
from evosift_plugins.compiling import inlined, kernel

_ROUNDING = 2.0**-24  # The relative error of one float32 operation.
_UNDERFLOW = 1e-16  # More than any distance loses when its squares underflow float32.
_FAR = 1e12  # The coordinates of padding. Real ones are scaled to at most 1.
_REACH = 3  # A margin averages so many hits and misses: on held-out rows, 1, 2 and 5 all did worse.
_INFINITE_KEY = 0x7F800000
_SLOTS = 6


@inlined
def _index_mask(count: int) -> int:
    mask = 1
    while mask < count:
        mask = 2 * mask + 1
    return mask


@kernel
def pack(columns: Any, subset: Any, rows: Any, exact: Any, rough: Any, halves: Any) -> float:
    """Gather a subset as (block, column, lane): scaled in `exact`, also centred and float32 in `rough`.

    `halves` gets half of each squared norm of `rough`, less the greatest rounding error of the first pass.
    Returns the scale.
    """
    width, n_blocks = len(subset), len(rows) // LANES
    centres, largest, n_real = np.empty(width), 0.0, 0
    for place in range(len(rows)):
        n_real += rows[place] >= 0
    lanes = np.empty(2 * LANES)
    for column in range(width):
        values = columns[subset[column]]
        for block in range(n_blocks):
            for lane in range(LANES):
                row = rows[np.uintp(block * LANES + lane)]
                exact[np.uintp((block * width + column) * LANES + lane)] = values[np.uintp(row)] if row >= 0 else 0.0
        total = peak = splat(0.0)
        for block in range(n_blocks):
            value = load(exact, (block * width + column) * LANES)
            total, peak = add_product(total, value, 1.0 / n_real), maximum(peak, maximum(value, 0.0 - value))
        store(lanes, 0, total)
        store(lanes, LANES, peak)
        centres[column] = 0.0
        for lane in range(LANES):
            centres[column] += lanes[lane]
            largest = max(largest, lanes[LANES + lane])
    scale = math.ldexp(1.0, min(-math.frexp(largest)[1], 1000))  # A power of two changes no comparison.
    shrink = 0.5 * max(0.0, 1 - 1.01 * (width + 10) * _ROUNDING)
    for block in range(n_blocks):
        for lane in range(LANES):
            lanes[lane] = 0.0 if rows[block * LANES + lane] >= 0 else _FAR
        padding, norm = load(lanes, 0), splat(0.0)
        for column in range(width):
            at = (block * width + column) * LANES
            value = load(exact, at) * scale + padding
            store(exact, at, value)
            value = value - centres[column] * scale
            store(rough, at, narrow(value))
            norm = add_product(norm, value, value)
        store(halves, block * LANES, narrow(norm * shrink))
    return scale


@inlined
def _rank(ranking: Any, at: int, slots: int, keys: Any, first: int, stop: int, step: int) -> None:
    """Put the vectors `keys[first:stop:step]` into the ranking at `at`, six slots at a time in registers."""
    for group in range(at, at + slots * LANES, _SLOTS * LANES):
        a, b, c = load(ranking, group), load(ranking, group + LANES), load(ranking, group + 2 * LANES)
        d, e, f = load(ranking, group + 3 * LANES), load(ranking, group + 4 * LANES), load(ranking, group + 5 * LANES)
        position = first
        while position < stop:
            key = load(keys, position)
            a, key = minimum(a, key), maximum(a, key)
            b, key = minimum(b, key), maximum(b, key)
            c, key = minimum(c, key), maximum(c, key)
            d, key = minimum(d, key), maximum(d, key)
            e, key = minimum(e, key), maximum(e, key)
            f, key = minimum(f, key), maximum(f, key)
            store(keys, position, key)  # What drops out goes on to the next six.
            position += step
        for slot, held in enumerate((a, b, c, d, e, f)):
            store(ranking, group + slot * LANES, held)


@kernel
def _nearest_blocks(rough: Any, halves: Any, width: int, layout: Any, slots: int, ranking: Any) -> None:
    """Fill `ranking` (query block, slot, lane); for pure blocks (query block, hit or miss, slot, lane)."""
    folds, classes, bands = layout.folds, layout.block_classes, layout.bands
    n_blocks, n_queries = len(folds) // LANES - 1, len(layout.answers) // LANES
    value_mask, pure, stride = ~_index_mask(n_blocks), len(classes) > 0, width * LANES
    nothing = splat(np.int32(_INFINITE_KEY | n_blocks))
    for at in range(0, len(ranking), LANES):
        store(ranking, at, nothing)
    row_keys, lane_keys = np.empty(BAND * LANES, np.int32), np.empty(BAND * BAND * LANES, np.int32)
    for band in range(len(bands) - 1):
        top, bottom = bands[band], min(bands[band + 1], n_queries)
        for other in range(band, len(bands) - 1 if top < bottom else 0):
            left, right = bands[other], bands[other + 1]
            if (
                folds[top * LANES]
                == folds[bands[band + 1] * LANES - 1]
                == folds[left * LANES]
                == folds[right * LANES - 1]
            ):
                continue
            side = pure and classes[top] != classes[left]
            for i in range(top, bottom):
                first_fold, last_fold = folds[np.uintp(i * LANES)], folds[np.uintp(i * LANES + LANES - 1)]
                at_j = (i - top) * BAND * LANES - left * LANES
                for j in range(max(left, i), right):
                    low, high = folds[np.uintp(j * LANES)], folds[np.uintp(j * LANES + LANES - 1)]
                    share_a_fold = (low <= last_fold) & (first_fold <= high)
                    for_i = for_j = nothing
                    if not (share_a_fold and low == high and first_fold == last_fold):
                        tile = spread(halves, i * LANES) + load(halves, j * LANES)
                        for at in range(0, stride, LANES):
                            tile = subtract_product(tile, spread(rough, i * stride + at), load(rough, j * stride + at))
                        keys = bitcast(tile)
                        if share_a_fold:
                            keys = where(spread(folds, i * LANES) == load(folds, j * LANES), _INFINITE_KEY, keys)
                        for_i, for_j = least_of_rows(keys) & value_mask | j, least_of_lanes(keys) & value_mask | i
                    store(row_keys, (j - left) * LANES, for_i)
                    store(lane_keys, at_j + j * LANES, for_j)
                at = ((1 + pure) * i + side) * slots * LANES
                _rank(ranking, at, slots, row_keys, (max(left, i) - left) * LANES, (right - left) * LANES, LANES)
            for j in range(left, min(right, n_queries)):
                at, stop = ((1 + pure) * j + side) * slots * LANES, (min(bottom, j) - top) * BAND * LANES
                _rank(ranking, at, slots, lane_keys, (j - left) * LANES, stop, BAND * LANES)


@inlined
def _distances(rough: Any, width: int, folds: Any, queries: int, blocks: Any) -> Any:
    """The tile of squared distances from each query of a block to the rows of its own one of `blocks`."""
    stride = width * LANES
    tile = bitcast(where(spread(folds, queries * LANES) == gather(folds, 0, blocks, LANES), _INFINITE_KEY, blocks & 0))
    for at in range(0, stride, LANES):
        difference = spread(rough, queries * stride + at) - gather(rough, at, blocks, stride)
        tile = add_product(tile, difference, difference)
    return bitcast(tile)


@inlined
def _mean_distance(rough: Any, width: int, folds: Any, queries: int, ranking: Any, at: int, spare: Any) -> Any:
    """The mean distance to the 3 nearest rows of the blocks ranked from `at` on, the last repeated if need be."""
    first = second = third = splat(np.int32(_INFINITE_KEY))
    for slot in range(_REACH):
        blocks = load(ranking, at + slot * LANES) & _index_mask(len(folds) // LANES - 1)
        store(spare, 0, transpose(_distances(rough, width, folds, queries, blocks)))
        for lane in range(LANES):
            key = load(spare, lane * LANES)
            third = minimum(third, maximum(second, key))
            first, second = minimum(first, key), minimum(second, maximum(first, key))
    nearest = sqrt(bitcast(first))
    nearest = where(bitcast(first) < _FAR, nearest, nearest + np.inf)
    middle = where(bitcast(second) < _FAR, sqrt(bitcast(second)), nearest)
    return (nearest + middle + where(bitcast(third) < _FAR, sqrt(bitcast(third)), middle)) * (1 / _REACH)


@inlined
def _beyond(ranking: Any, at: int, block_mask: int, distances: Any, slack: float) -> int:
    """The lanes in which the block ranked at `at`, and so every later one, is surely farther than `distances`."""
    half_square = bitcast(maximum(load(ranking, at), 0) & ~block_mask)
    return bits(distances < sqrt(half_square * 2.0) * (1 - slack) - _UNDERFLOW)


@inlined
def _exact_rows(
    exact: Any,
    width: int,
    layout: Any,
    place: int,
    blocks: Any,
    count: int,
    limit: float,
    found: Any,
    spare: Any,
) -> None:
    """Write to `found` the nearest places to `place` in the first `count` of `blocks`, none beyond `limit`."""
    folds, ranks, k, stride = layout.folds, layout.ranks, len(found), width * LANES
    query = place // LANES * stride + place % LANES
    for slot in range(k):
        spare[LANES + slot], found[slot] = limit, place
    worst_rank = np.int32(2**31 - 1)
    n_found = 0
    for number in range(count):
        block = blocks[number]
        total = splat(0.0)
        for at in range(0, stride, LANES):
            difference = load(exact, block * stride + at) - exact[np.uintp(query + at)]
            total = total + difference * difference
        worst = spare[LANES + k - 1]
        nearer = (total < worst) | ((total == worst) & (load(ranks, block * LANES) < worst_rank))
        lanes = bits(nearer & (load(folds, block * LANES) != folds[place]))
        if lanes == 0:
            continue
        store(spare, 0, total)
        for lane in range(LANES):
            if lanes >> lane & 1:
                other, distance, slot = block * LANES + lane, spare[lane], n_found
                while slot > 0 and (
                    distance < spare[LANES + slot - 1]
                    or (distance == spare[LANES + slot - 1] and ranks[other] < ranks[found[slot - 1]])
                ):
                    if slot < k:
                        spare[LANES + slot], found[slot] = spare[LANES + slot - 1], found[slot - 1]
                    slot -= 1
                if slot < k:
                    spare[LANES + slot], found[slot] = distance, other
                n_found = min(n_found + 1, k)
        if n_found == k:
            worst_rank = ranks[found[k - 1]]


@kernel
def find_neighbors(exact: Any, rough: Any, halves: Any, width: int, layout: Any, found: Any, reach: Any) -> None:
    """Write the places of each query's neighbours to `found` (query, k), in no set order.

    For pure blocks, `reach` (hit or miss, query) gets the mean distance to the 3 nearest rows of the query's own
    class and of all others, to float32 accuracy; it is infinite where there is none.
    """
    folds, k, pure = layout.folds, found.shape[1], len(layout.block_classes) > 0
    n_blocks, n_queries, slots = len(folds) // LANES - 1, len(layout.answers) // LANES, (k // _SLOTS + 1) * _SLOTS
    # Where the exact pass is dear and the bounds are loose, further blocks keep it from scanning every row.
    kept = slots + _SLOTS * (width >= 16 and n_blocks >= 512)
    ranking = np.empty(n_queries * (1 + pure) * kept * LANES, np.int32)
    _nearest_blocks(rough, halves, width, layout, kept, ranking)

    block_mask, row_mask = _index_mask(n_blocks), _index_mask(k * LANES)
    slack = (width + 8 + 2 * row_mask) * _ROUNDING
    best, candidates = np.empty(slots * LANES, np.int32), np.empty(LANES * LANES, np.int32)
    limits, spare = np.empty(LANES, np.float32), np.empty(LANES + k)
    every_block, some_blocks = np.arange(n_blocks), np.empty(kept, np.intp)
    for i in range(n_queries):
        at = (1 + pure) * i * kept * LANES
        if pure:
            for side in range(2):
                mean = _mean_distance(rough, width, folds, i, ranking, at + side * kept * LANES, candidates)
                store(reach, side * reach.shape[1] + i * LANES, mean)
            misses = at + kept * LANES  # They join the hits in one ranking.
            _rank(ranking, at, kept, ranking, misses, misses + kept * LANES, LANES)
        for slot in range(slots):
            store(best, slot * LANES, splat(np.int32(_INFINITE_KEY)))
        for slot in range(min(k, n_blocks)):
            blocks = load(ranking, at + slot * LANES) & block_mask
            store(candidates, 0, transpose(_distances(rough, width, folds, i, blocks)))
            for lane in range(LANES):
                store(candidates, lane * LANES, load(candidates, lane * LANES) & ~row_mask | slot * LANES + lane)
            _rank(best, 0, slots, candidates, 0, LANES * LANES, LANES)

        # Rounding coordinates to float32 moves a distance by up to 2 roundings of the query's norm.
        shift = sqrt(load(halves, i * LANES)) * (6 * _ROUNDING) + _UNDERFLOW
        kth = sqrt(bitcast(load(best, (k - 1) * LANES) & ~row_mask)) * (1 + slack) + shift
        next_row = sqrt(bitcast(load(best, k * LANES) & ~row_mask)) * (1 - slack) - shift
        certain = bits(kth < next_row) & _beyond(ranking, at + k * LANES, block_mask, kth, slack)
        store(limits, 0, kth)
        for lane in range(LANES):
            place = i * LANES + lane
            if layout.answers[place] < 0:
                continue
            if certain >> lane & 1:
                for slot in range(k):
                    index = best[np.uintp(slot * LANES + lane)] & row_mask
                    block = ranking[np.uintp(at + (index & -LANES) + lane)] & block_mask
                    found[np.uintp(place), np.uintp(slot)] = block * LANES + (index & 7)
                continue
            scanned, count = every_block, n_blocks
            for slot in range(kept):
                if slot >= k and _beyond(ranking, at + slot * LANES, block_mask, kth, slack) >> lane & 1:
                    scanned, count = some_blocks, slot
                    break
                some_blocks[slot] = ranking[at + slot * LANES + lane] & block_mask
            _exact_rows(
                exact,
                width,
                layout,
                place,
                scanned,
                count,
                np.float64(limits[lane]) ** 2,
                found[place],
                spare,
            )
