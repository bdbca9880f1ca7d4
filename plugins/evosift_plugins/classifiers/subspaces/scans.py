"""Every line or plane of a class against a tile of 64 queries, whatever their folds.

A float32 test, loosened by its greatest rounding error, passes the few flats that may matter to `shortlists`.
"""

import math
from typing import Any

import numpy as np

from evosift_plugins.classifiers.subspaces.shortlists import FAR, bound, enter, inner, set_limits, settle, stride_of
from evosift_plugins.classifiers.subspaces.workspace import TILE
from evosift_plugins.kernels.compiling import inlined, kernel
from evosift_plugins.kernels.simd import (
    LANES,
    add_product,
    bits,
    least_lane,
    load,
    load_tile,
    lowest_bit,
    maximum,
    minimum,
    narrow,
    negative_rows,
    splat,
    sqrt,
    store,
    subtract_product,
    sum_of_lanes,
    where,
)

_ROUNDING = 2.0**-23  # Twice the relative error of one float32 operation.
_SHORTEST = 1e-15  # Shorter lines would overflow float32. The slack that this length gives lets them all pass.
_TINY = 1e-14  # A squared distance below this always passes.
# A plane's test errs by 3e-7 of the query's distance from the first vertex, over the sine of the angle there.
# By 2xy <= x^2 + y^2 that splits into a share of the squared distance and a cut in the squared sine.
_PLANE_SLACK = 3e-6
_SINE_SLACK = 4e-7


@inlined
def add_term(span: bool, total: Any, x: Any, y: Any) -> Any:
    return add_product(total, x, y) if span else add_product(total, x - y, x - y)


@inlined
def four_terms(span: bool, queries: Any, vector: int, points: Any, place: int, width: int) -> Any:
    """The terms of a vector of queries and the four prototypes from `place` on."""
    stride = stride_of(width)
    a = b = c = d = splat(0.0)
    for column in range(width):
        query, at = load(queries, (vector * width + column) * LANES), place * stride + column
        a = add_term(span, a, query, points[np.uintp(at)])
        b = add_term(span, b, query, points[np.uintp(at + stride)])
        c = add_term(span, c, query, points[np.uintp(at + 2 * stride)])
        d = add_term(span, d, query, points[np.uintp(at + 3 * stride)])
    return a, b, c, d


@kernel
def _fill_pairs(points: Any, width: int, span: bool, a: int, stop: int, pairs: Any, row: int) -> None:
    stride = stride_of(width)
    for b in range(a + 1, stop):
        total = splat(0.0)
        for at in range(0, stride, LANES):
            total = add_term(span, total, load(points, a * stride + at), load(points, b * stride + at))
        pairs[np.uintp(row + b)] = sum_of_lanes(total)


@inlined
def keep_pairs(work: Any, starts: Any, width: int, span: bool) -> None:
    """Compute the pairs of every class once for all tiles, if there is room for them."""
    used = 0
    for number in range(len(starts) - 1 if len(work.pair_rows) else 0):
        for a in range(starts[number], starts[number + 1]):
            work.pair_rows[a] = used - a
            _fill_pairs(work.points, width, span, a, starts[number + 1], work.pairs, used - a)
            used += starts[number + 1] - a


@inlined
def _pair_row(points: Any, pairs: Any, kept: Any, width: int, span: bool, a: int, stop: int, free: int) -> int:
    """Return `row` such that `pairs[row + b]` is the term of a and b > a. It may use `pairs` from `free`."""
    if len(kept):
        return kept[np.uintp(a)]
    _fill_pairs(points, width, span, a, stop, pairs, free - a)
    return free - a


@kernel
def fill_table(work: Any, folds: Any, width: int, span: bool, n_vectors: int, start: int, stop: int) -> None:
    """Write the terms of a class and a tile as (prototype, query), in float64 and float32."""
    queries, points, table, rough = work.queries, work.points, work.table, work.rough
    for vector in range(LANES):
        own = load(work.shortlists[vector].folds, 0)
        for first in range(start, stop, 4):
            if vector >= n_vectors:
                terms = own, own, own, own
            elif span:
                terms = four_terms(True, queries, vector, points, first, width)
            else:
                terms = four_terms(False, queries, vector, points, first, width)
            for step in range(4):
                term = where(own != folds[np.uintp(min(first + step, stop - 1))], terms[step], np.nan)
                store(table, (first + step - start) * TILE + vector * LANES, term)
                store(rough, (first + step - start) * TILE + vector * LANES, narrow(term))


@inlined
def _fill_steps(pairs: Any, first: int, count: int, steps: Any) -> Any:
    """Write 1 / (2 length) of some lines to the first half of `steps`, and length / 2 to the second.

    Return the least squared length but zero, and the greatest. Reading past the last only widens that range.
    """
    shortest, longest = splat(FAR), splat(0.0)
    for at in range(0, count, LANES):
        squared = load(pairs, first + at)
        shortest, longest = minimum(where(squared == 0.0, FAR, squared), shortest), maximum(squared, longest)
        length = sqrt(narrow(squared))
        store(steps, at, where(length < _SHORTEST, 0.0, 0.5 / length))
        store(steps, len(steps) // 2 + at, length * 0.5)
    return least_lane(shortest), -least_lane(0.0 - longest)


@kernel
def scan_lines(
    work: Any, placement: Any, width: int, span: bool, vertices: int, n_vectors: int, start: int, stop: int
) -> None:
    """Scan the flats of one or two vertices. Only affine lines are common enough to have a float32 test."""
    table, rough, pairs, steps, limits = work.table, work.rough, work.pairs, work.steps, work.limits
    shortlists, uppers, norms, points, kept = work.shortlists, work.uppers, work.norms, work.points, work.pair_rows
    code, ranks, k, half = placement.codes[start], placement.ranks, work.voters.shape[1], len(steps) // 2
    screened = vertices == 2 and not span
    for a in range(start, stop - vertices + 1):
        row, shortest, longest = 0, FAR, 0.0
        if vertices == 2:
            row = _pair_row(points, pairs, kept, width, span, a, stop, 0)
        if screened:
            shortest, longest = _fill_steps(pairs, row + a + 1, stop - a - 1, steps)
        # The foot of the query is at t = (za - zb + ab) / (2 sqrt(ab)), and the squared distance is za - t^2.
        # In float32, t errs by at most 6 za / sqrt(ab) + 8 sqrt(ab) roundings.
        za = load_tile(rough, (a - start) * TILE)
        error = za * (6 * _ROUNDING / max(math.sqrt(shortest), _SHORTEST)) + 8 * _ROUNDING * math.sqrt(longest)
        room = subtract_product(za * (1 - 4 * _ROUNDING) - _TINY, sqrt(za), error) - load_tile(limits, 0)
        b, last = (a, stop - 1) if vertices == 2 else (a - 1, a)
        while b < last:
            b, vectors = b + 1, (1 << n_vectors) - 1
            while screened:  # A loop with no call in it keeps its tiles in registers.
                foot = add_product(
                    steps[np.uintp(half + b - a - 1)],
                    za - load_tile(rough, (b - start) * TILE),
                    steps[np.uintp(b - a - 1)],
                )
                vectors = negative_rows(subtract_product(room, foot, foot))
                if vectors or b == last:
                    break
                b += 1
            while vectors:
                vector = lowest_bit(vectors)
                vectors &= vectors - 1
                shortlist, at = shortlists[np.uintp(vector)], vector * LANES - start * TILE
                zb, bb = load(table, at + b * TILE), splat(norms[np.uintp(b)] * span)
                ab = splat(pairs[np.uintp(row + b)] if vertices == 2 else 0.0)
                aa = splat(norms[np.uintp(a)] * span)
                terms = load(shortlist.norms, 0), load(table, at + a * TILE), zb, zb, aa, ab, ab, bb, bb, bb
                lower = bound(-1.0, span, min(vertices, 2), terms)
                if bits(lower < load(shortlist.limits, 0)):
                    upper = bound(1.0, span, min(vertices, 2), terms)
                    corners = splat(np.int32(a)), splat(np.int32(b)), splat(np.int32(b))
                    if enter(shortlist, uppers, vector * k * LANES, k, code, lower, upper, corners):
                        settle(work, placement, width, span, vector, np.bool_(False))
                    kth = load(uppers, ((vector + 1) * k - 1) * LANES)
                    store(limits, vector * LANES, set_limits(shortlist, kth, code, ranks[np.uintp(a)]))


@kernel
def scan_planes(work: Any, placement: Any, width: int, span: bool, start: int, stop: int) -> None:
    """Scan the flats of three vertices."""
    table, feet, pairs, steps, limits = work.table, work.rough, work.pairs, work.steps, work.limits
    shortlists, uppers, norms, points, kept = work.shortlists, work.uppers, work.norms, work.points, work.pair_rows
    code, ranks, k, half = placement.codes[start], placement.ranks, work.voters.shape[1], len(steps) // 2
    scales, blur = work.scales, 1e8 * (width + 10) * 2.0**-52
    for a in range(start, stop - 2):
        row_a = _pair_row(points, pairs, kept, width, span, a, stop, 0)
        inverse, shortest, largest = 1 / norms[a] if span and norms[a] else 0.0, FAR, 0.0
        # `feet` gets each query's coordinate along the direction from a to b.
        for b in range(a + 1, stop):
            ab, bb = pairs[np.uintp(row_a + b)], norms[np.uintp(b)] * span
            length = inner(span, inverse, bb, ab, ab)
            if span or ab:
                shortest, largest = min(shortest, length), max(largest, bb if span else ab)
            scale = scales[np.uintp(b - start)] = 1 / math.sqrt(length) if length > _TINY else 0.0
            for at in range(0, TILE, LANES):
                za, zb = load(table, (a - start) * TILE + at), load(table, (b - start) * TILE + at)
                foot = inner(span, inverse, zb, za, splat(ab)) * scale
                store(feet, (b - start) * TILE + at, narrow(where(shortest < splat(_TINY), foot * 0.0, foot)))
        for vector in range(LANES):
            at = (a - start) * TILE + vector * LANES
            zz, za = load(shortlists[vector].norms, 0), load(table, at)
            # Up to `shortest`, float64 errors in the terms stay below the float32 errors of the test.
            noise = ((zz if span else za) + largest) * blur + _TINY
            left = inner(span, inverse, zz, za, za)
            store(feet, at, narrow(left - where(noise < shortest, (left + noise) * _PLANE_SLACK, FAR)))
        for b in range(a + 1, stop - 1):
            row_b = _pair_row(points, pairs, kept, width, span, b, stop, half)
            ab, scale = splat(pairs[np.uintp(row_a + b)]), scales[np.uintp(b - start)]
            for c in range(b + 1, stop, LANES):
                cross = inner(span, inverse, load(pairs, row_b + c), ab, load(pairs, row_a + c))
                cosine = cross * load(scales, c - start) * scale
                cosine = where(cosine * cosine < 1.0, cosine, where(cosine < 0.0, splat(-1.0), 1.0))
                sine = (1 - _SINE_SLACK) - cosine * cosine
                store(steps, c - b - 1, narrow(cosine))
                store(steps, half + c - b - 1, narrow(where(sine < _SINE_SLACK, 0.0, sine)))
            along = load_tile(feet, (b - start) * TILE)
            room = subtract_product(load_tile(feet, (a - start) * TILE), along, along) - load_tile(limits, 0)
            for c in range(b + 1, stop):
                across = subtract_product(load_tile(feet, (c - start) * TILE), along, steps[np.uintp(c - b - 1)])
                gain = subtract_product(-_TINY, across, across)
                vectors = negative_rows(add_product(gain, room, steps[np.uintp(half + c - b - 1)]))
                while vectors:
                    vector = lowest_bit(vectors)
                    vectors &= vectors - 1
                    shortlist, at = shortlists[np.uintp(vector)], vector * LANES - start * TILE
                    terms = (
                        load(shortlist.norms, 0),
                        load(table, at + a * TILE),
                        load(table, at + b * TILE),
                        load(table, at + c * TILE),
                        splat(norms[np.uintp(a)] * span),
                        ab,
                        splat(pairs[np.uintp(row_a + c)]),
                        splat(norms[np.uintp(b)] * span),
                        splat(pairs[np.uintp(row_b + c)]),
                        splat(norms[np.uintp(c)] * span),
                    )
                    lower = bound(-1.0, span, np.intp(3), terms)
                    if bits(lower < load(shortlist.limits, 0)):
                        upper = bound(1.0, span, np.intp(3), terms)
                        corners = splat(np.int32(a)), splat(np.int32(b)), splat(np.int32(c))
                        if enter(shortlist, uppers, vector * k * LANES, k, code, lower, upper, corners):
                            settle(work, placement, width, span, vector, np.bool_(False))
                        kth = load(uppers, ((vector + 1) * k - 1) * LANES)
                        store(limits, vector * LANES, set_limits(shortlist, kth, code, ranks[np.uintp(a)]))
