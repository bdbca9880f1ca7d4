"""Each query's k nearest flats: float64 bounds gather candidates, and exact distances decide among them.

Bounds come from *terms*: the squared distance between two rows, or their dot product for spans. `z` names
the query and `a`, `b`, `c` the vertices, so `zb` is the term of the query and the second vertex. A term is
NaN where the prototype is in the query's fold, and then no comparison holds.
"""

from typing import Any

import numpy as np

from evosift_plugins.classifiers.subspaces.exact import NEGLIGIBLE, squared_distance
from evosift_plugins.classifiers.subspaces.workspace import WAITING
from evosift_plugins.kernels.compiling import inlined, kernel
from evosift_plugins.kernels.simd import (
    LANES,
    bits,
    insert,
    load,
    lowest_bit,
    maximum,
    minimum,
    narrow,
    splat,
    store,
    where,
)

FAR = 1e35  # Beyond any squared distance between scaled rows, and within float32.
# Covers the rounding of terms, and what the exact distance neglects and rounds off.
_DOUBT = 10 * NEGLIGIBLE


@inlined
def stride_of(width: int) -> int:
    return (width + LANES - 1) & -LANES


@inlined
def inner(span: bool, inverse: Any, pq: Any, ap: Any, aq: Any) -> Any:
    """The dot product of rows p and q, once a is subtracted or, with `inverse` = 1 / aa, projected out."""
    return pq - ap * (aq * inverse) if span else (ap + aq - pq) * 0.5


@inlined
def _pivot(length: Any, repeats: Any) -> Any:
    """1 / length; 0 for a vertex that repeats another, and -1 where the direction is lost in rounding."""
    return where(repeats, 0.0, where(splat(0.0) < length, 1.0 / length, -1.0))


@inlined
def bound(sign: float, span: bool, vertices: int, terms: Any) -> Any:
    """Bound a flat's squared distance from below (`sign` -1) or above (+1).

    The distance is a Schur complement of the Gram matrix, and so grows with the matrix: shifting the diagonal
    by more than the matrix's error gives a bound, however ill-conditioned the flat. No two terms are multiplied
    before one is divided: beside an outlier they are so small that their product would vanish.
    """
    zz, za, zb, zc, aa, ab, ac, bb, bc, cc = terms
    inverse = where(aa == 0.0, 0.0, 1.0 / aa) if span else aa
    same = np.nan if span else 0.0
    shift = ((zz + bb + cc if span else za + ab + ac) + 1e-200) * (sign * _DOUBT)
    left = inner(span, inverse, zz, za, za) + shift
    if vertices > 1:
        along = inner(span, inverse, zb, za, ab)
        first = _pivot(inner(span, inverse, bb, ab, ab) + shift, ab == same)
        left = left - where(first < 0.0, along + 1e100, along * (along * first))
        if vertices > 2:
            cross = inner(span, inverse, bc, ab, ac)
            along = inner(span, inverse, zc, za, ac) - along * (cross * first)
            height = inner(span, inverse, cc, ac, ac) + shift - cross * (cross * first)
            second = _pivot(height, (ac == same) | (bc == same))
            left = left - where(second < 0.0, along + 1e100, along * (along * second))
    return left


@inlined
def set_limits(shortlist: Any, kth: Any, code: int, rank: int) -> Any:
    """Set the limits for the flats of a class from `rank` on, and return them in float32, rounded up."""
    side = where(load(shortlist.codes, 0) == code, load(shortlist.sides, 0), load(shortlist.sides, LANES))
    limits = maximum(where(load(shortlist.last_rank, 0) < rank + 1, -1.0, kth), side)
    limits = where(limits < 0.0, np.nan, limits)
    store(shortlist.limits, 0, limits)
    return narrow(limits * (1 + 1e-6))


@inlined
def enter(shortlist: Any, uppers: Any, at: int, k: int, code: int, lower: Any, upper: Any, corners: Any) -> bool:
    """Note a candidate, and tell whether the shortlist is now full."""
    upper = minimum(upper, FAR)
    insert(uppers, at, k, upper)
    own = load(shortlist.codes, 0) == code
    store(shortlist.sides, 0, minimum(where(own, upper, FAR), load(shortlist.sides, 0)))
    store(shortlist.sides, LANES, minimum(where(own, FAR, upper), load(shortlist.sides, LANES)))
    store(shortlist.lowers, shortlist.count * LANES, lower)
    for corner in range(3):
        store(shortlist.vertices, (shortlist.count * 3 + corner) * LANES, corners[corner])
    shortlist.count += 1
    return shortlist.count == WAITING


@kernel
def settle(work: Any, placement: Any, width: int, span: bool, vector: int, final: bool) -> None:
    """Measure the waiting candidates that still matter. Unless `final`, a few of them may wait on."""
    shortlist, distances, voters, k = work.shortlists[vector], work.distances, work.voters, work.voters.shape[1]
    points, basis, uppers, codes, ranks = work.points, work.basis, work.uppers, placement.codes, placement.ranks
    last, count = ((vector + 1) * k - 1) * LANES, 0
    for number in range(shortlist.count):
        lower = load(shortlist.lowers, number * LANES)
        code = codes[np.uintp(shortlist.vertices[number * 3 * LANES])]
        set_limits(shortlist, load(uppers, last), code, -1)
        lower = where(lower < load(shortlist.limits, 0), lower, np.nan)
        store(shortlist.lowers, count * LANES, lower)
        for corner in range(3):
            at = corner * LANES
            store(shortlist.vertices, count * 3 * LANES + at, load(shortlist.vertices, number * 3 * LANES + at))
        count += bits(lower < FAR) != 0
    shortlist.count = count
    if not final and count <= WAITING // 2:
        return
    shortlist.count = 0
    for number in range(count):
        lanes = bits(load(shortlist.lowers, number * LANES) < FAR)
        while lanes:
            lane = lowest_bit(lanes)
            lanes &= lanes - 1
            at, query = number * 3 * LANES + lane, np.uintp(vector * LANES + lane)
            a, b, c = shortlist.vertices[at], shortlist.vertices[at + LANES], shortlist.vertices[at + 2 * LANES]
            low, high = min(a, b, c), max(a, b, c)
            side, rank = lane + LANES * (codes[low] != shortlist.codes[lane]), ranks[low]
            if rank >= shortlist.last_rank[lane] and shortlist.sides[side] < 0:
                continue
            corners = np.intp(low), np.intp(a + b + c - low - high), np.intp(high)
            distance = squared_distance(points, stride_of(width), shortlist.places[lane], corners, span, basis)
            shortlist.reach[side] = min(shortlist.reach[side], distance)
            shortlist.sides[side] = min(shortlist.sides[side], distance) if distance else -1.0
            slot = k
            while slot > 0 and (
                distance < distances[query, slot - 1]
                or (distance == distances[query, slot - 1] and rank < ranks[voters[query, slot - 1]])
            ):
                slot -= 1
                if slot + 1 < k:
                    distances[query, slot + 1] = distances[query, slot]
                    voters[query, slot + 1] = voters[query, slot]
            if slot < k:
                distances[query, slot], voters[query, slot] = distance, low
                uppers[last + lane] = min(uppers[last + lane], distances[query, k - 1])
                if distances[query, k - 1] == 0:
                    shortlist.last_rank[lane] = ranks[voters[query, k - 1]]


@inlined
def enter_small_class(shortlist: Any, folds: Any, start: int, stop: int, vertices: int, lane: int) -> bool:
    """Note the one point or line of a class that has too few prototypes for a query. Tell if it is full."""
    first = last = count = 0
    for place in range(start, stop):
        if folds[place] != shortlist.folds[lane]:
            first, last, count = first or place, place, count + 1
            if count == vertices:
                return False
    if count:
        store(shortlist.lowers, shortlist.count * LANES, splat(np.nan))
        shortlist.lowers[shortlist.count * LANES + lane] = -1.0
        for corner in range(3):
            store(
                shortlist.vertices, (shortlist.count * 3 + corner) * LANES, splat(np.int32(last if corner else first))
            )
        shortlist.count += 1
    return shortlist.count == WAITING
