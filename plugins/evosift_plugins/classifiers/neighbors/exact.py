"""The last pass of the search, for queries whose k-th neighbour float32 leaves in doubt. Ties go to the lower rank."""

from typing import Any

import numpy as np

from evosift_plugins.classifiers.neighbors.points import start_of
from evosift_plugins.kernels.compiling import inlined
from evosift_plugins.kernels.simd import (
    LANES,
    add_product,
    bitcast,
    bits,
    gather,
    least_of_rows,
    load,
    lowest_bit,
    splat,
    store,
    where,
)

TWIN_SLOTS = 1024


@inlined
def precedes(distance: float, rank: int, other_distance: float, other_rank: int) -> bool:
    return distance < other_distance or (distance == other_distance and rank < other_rank)


@inlined
def admit(distances: Any, found: Any, query: int, slot: int, distance: float, rank: int) -> None:
    """Sort a row into a query's neighbours up to `slot`, in place of the one there."""
    while slot and precedes(distance, rank, distances[query, slot - 1], found[query, slot - 1]):
        distances[query, slot], found[query, slot] = distances[query, slot - 1], found[query, slot - 1]
        slot -= 1
    distances[query, slot], found[query, slot] = distance, rank


@inlined
def copy_from_twin(points: Any, width: int, folds: Any, place: int, earlier: Any, found: Any) -> bool:
    """Give a query the neighbours of an identical one in its fold, if the hash table `earlier` holds one."""
    key = (np.float32(points.halves[place]).view(np.uint32) * 0x9E3779B1 + folds[place] * 0x85EBCA6B >> 22) % TWIN_SLOTS
    twin, earlier[key] = earlier[key], place
    if twin < 0 or folds[twin] != folds[place]:
        return False
    a, b, same = start_of(place, width), start_of(twin, width), True
    for at in range(0, width * LANES, LANES):
        same &= points.exact[np.uintp(a + at)] == points.exact[np.uintp(b + at)]
    for slot in range(found.shape[1] * same):
        found[place, slot] = found[twin, slot]
    return same


@inlined
def scan_exactly(
    points: Any,
    width: int,
    partition: Any,
    place: int,
    octets: Any,
    count: int,
    limit: float,
    lead: float,
    found: Any,
    distances: Any,
    spare: Any,
) -> None:
    """Write to `found` the nearest places to `place` in the first `count` of `octets`, read 8 at a time.

    No neighbour has a squared distance of `limit`, in float32 or float64. A row that is nearer than another measures
    less, in float32, than the other's true squared distance plus `lead`.
    """
    exact, rough, folds, ranks = points.exact, points.rough, partition.folds, partition.ranks
    last, stride, query = found.shape[1] - 1, width * LANES, start_of(place, width)
    worst, worst_rank = limit, np.int32(2**31 - 1)
    for slot in range(last + 1):  # Until the end, an entry is a rank above a place.
        distances[place, slot], found[place, slot] = limit, np.intp(worst_rank) << 32 | place
    for first in range(0, count, LANES):
        some = load(octets, first)
        earlier = gather(ranks, 0, some, LANES) < worst_rank
        tile = bitcast(gather(ranks, 0, some, LANES) & 0)
        for at in range(0, stride if worst > 0 else 0, LANES):  # Among duplicates only the rank counts.
            difference = gather(rough, at, some, stride) - rough[np.uintp(query + at)]
            tile = add_product(tile, difference, difference)
        nearer = min(limit, worst + lead) if worst > 0 else 0.0
        near = bits(least_of_rows(tile - where(earlier, splat(np.float32(limit)), nearer)) < 0.0)
        while near:
            octet, near = octets[np.uintp(first + lowest_bit(near))], near & (near - 1)
            total = splat(0.0)
            for at in range(0, stride, LANES):
                gap = load(exact, octet * stride + at) - exact[np.uintp(query + at)]
                total = total + gap * gap
            better = (total < worst) | ((total == worst) & (load(ranks, octet * LANES) < worst_rank))
            lanes = bits(better & (load(folds, octet * LANES) != folds[place]))
            store(spare, 0, total)
            while lanes:
                lane, lanes = lowest_bit(lanes), lanes & (lanes - 1)
                other = octet * LANES + lane
                if precedes(spare[lane], ranks[other], worst, worst_rank):
                    admit(distances, found, place, last, spare[lane], np.intp(ranks[other]) << 32 | other)
                    worst, worst_rank = distances[place, last], np.int32(found[place, last] >> 32)
    for slot in range(last + 1):
        found[place, slot] &= 2**32 - 1
