"""The first pass of the search: each query's nearest octets of 8 rows, by lower bounds from a matrix product.

A key is the bit pattern of a float32 whose lowest bits are replaced by an index, so that one integer minimum moves
both. Here the float is half a squared distance and the index is an octet.
"""

from typing import Any

import numpy as np

from evosift_plugins.classifiers.neighbors.partitions import STRIPE
from evosift_plugins.kernels.compiling import inlined, kernel
from evosift_plugins.kernels.simd import (
    LANES,
    bitcast,
    convert,
    least_of_lanes,
    least_of_rows,
    load,
    maximum,
    minimum,
    splat,
    spread,
    store,
    subtract_products,
    where,
)

INFINITE_KEY = 0x7F800000
SLOTS = 7  # Rankings are a multiple of this long.


@inlined
def index_mask(highest: int) -> int:
    mask = 1
    while mask < highest:
        mask = 2 * mask + 1
    return mask


@inlined
def rank(ranking: Any, at: int, slots: int, keys: Any, first: int, stop: int, step: int) -> None:
    """Put the vectors `keys[first:stop:step]` into the ranking at `at`, seven slots at a time in registers."""
    for group in range(at, at + slots * LANES, SLOTS * LANES):
        a, b, c = load(ranking, group), load(ranking, group + LANES), load(ranking, group + 2 * LANES)
        d, e, f = load(ranking, group + 3 * LANES), load(ranking, group + 4 * LANES), load(ranking, group + 5 * LANES)
        g, position = load(ranking, group + 6 * LANES), first
        while position < stop:
            key = load(keys, position)
            a, key = minimum(a, key), maximum(a, key)
            b, key = minimum(b, key), maximum(b, key)
            c, key = minimum(c, key), maximum(c, key)
            d, key = minimum(d, key), maximum(d, key)
            e, key = minimum(e, key), maximum(e, key)
            f, key = minimum(f, key), maximum(f, key)
            g, key = minimum(g, key), maximum(g, key)
            store(keys, position, key)  # What drops out goes on to the next seven.
            position += step
        for slot, held in enumerate((a, b, c, d, e, f, g)):
            store(ranking, group + slot * LANES, held)


@kernel
def nearest_octets(points: Any, width: int, on_grid: bool, partition: Any, slots: int, ranking: Any) -> None:
    """Fill `ranking` (query octet, slot, lane); for pure octets (query octet, hit or miss, slot, lane).

    A tile of 8 x 8 distances serves the queries on both of its sides. `on_grid` measures in steps of the grid.
    """
    _, rough, halves, coarse, coarse_halves = points
    folds, classes, stripes = partition.folds, partition.octet_classes, partition.stripes
    n_octets, n_queries = len(folds) // LANES - 1, len(partition.answers) // LANES
    value_mask, pure, stride = ~index_mask(n_octets), len(classes) > 0, ((width + 1) // 2 if on_grid else width) * LANES
    nothing = splat(np.int32(INFINITE_KEY | n_octets))
    for at in range(0, len(ranking), LANES):
        store(ranking, at, nothing)
    row_keys, lane_keys = np.empty(STRIPE * LANES, np.int32), np.empty(STRIPE * STRIPE * LANES, np.int32)
    for stripe in range(len(stripes) - 1):
        top, bottom = stripes[stripe], min(stripes[stripe + 1], n_queries)
        for other in range(stripe, len(stripes) - 1 if top < bottom else 0):
            left, right = stripes[other], stripes[other + 1]
            fold = folds[top * LANES]
            if fold == folds[stripes[stripe + 1] * LANES - 1] == folds[left * LANES] == folds[right * LANES - 1]:
                continue
            side = pure and classes[top] != classes[left]
            for i in range(top, bottom):
                first_fold, last_fold = folds[np.uintp(i * LANES)], folds[np.uintp(i * LANES + LANES - 1)]
                at_j = (i - top) * STRIPE * LANES - left * LANES
                for j in range(max(left, i), right):
                    low, high = folds[np.uintp(j * LANES)], folds[np.uintp(j * LANES + LANES - 1)]
                    share_a_fold = (low <= last_fold) & (first_fold <= high)
                    for_i = for_j = nothing
                    if not (share_a_fold and low == high and first_fold == last_fold):
                        if on_grid:
                            keys = spread(coarse_halves, i * LANES) + load(coarse_halves, j * LANES)
                            keys = subtract_products(keys, coarse, i * stride, j * stride, stride)
                        else:
                            tile = spread(halves, i * LANES) + load(halves, j * LANES)
                            keys = bitcast(subtract_products(tile, rough, i * stride, j * stride, stride))
                        if share_a_fold:
                            keys = where(spread(folds, i * LANES) == load(folds, j * LANES), INFINITE_KEY, keys)
                        for_i, for_j = least_of_rows(keys), least_of_lanes(keys)
                        if on_grid:
                            for_i, for_j = bitcast(convert(for_i)), bitcast(convert(for_j))
                        for_i, for_j = for_i & value_mask | j, for_j & value_mask | i
                    store(row_keys, (j - left) * LANES, for_i)
                    store(lane_keys, at_j + j * LANES, for_j)
                at = ((1 + pure) * i + side) * slots * LANES
                rank(ranking, at, slots, row_keys, (max(left, i) - left) * LANES, (right - left) * LANES, LANES)
            for j in range(left, min(right, n_queries)):
                at, stop = ((1 + pure) * j + side) * slots * LANES, (min(bottom, j) - top) * STRIPE * LANES
                rank(ranking, at, slots, lane_keys, (j - left) * LANES, stop, STRIPE * LANES)
