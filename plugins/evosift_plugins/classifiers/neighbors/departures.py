"""Exact neighbours where each column mostly holds one usual value, as indicators, one-hot columns and counts do.

Such rows tie in droves, which leaves the octet search in doubt at nearly every query. Here a row is the short list of
its departures from the usual values. A sparse product bounds every distance from below, and the rows that the bounds
let through are measured in rank order, so that a tie never displaces a neighbour.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evosift.scoring import Indices
from evosift_plugins.classifiers.neighbors.bounds import INFINITE_KEY, SLOTS, rank
from evosift_plugins.classifiers.neighbors.exact import admit
from evosift_plugins.classifiers.neighbors.points import ROUNDING
from evosift_plugins.classifiers.neighbors.search import REACH
from evosift_plugins.kernels.compiling import inlined, kernel
from evosift_plugins.kernels.simd import (
    LANES,
    add_product,
    bitcast,
    bits,
    load,
    load_tile,
    lowest_bit,
    maximum,
    minimum,
    splat,
    store,
    where,
)

_BLOCK = LANES * LANES  # So many queries meet each prototype together.
_WORD = 64
_UNDERFLOW = 1e-30  # More than a squared distance loses to underflow in float32.
_LARGEST_WHOLE = 2.0**21  # Up to this size, float32 adds and doubles whole numbers exactly.


class Departures(NamedTuple):
    """The rows of one subset."""

    scale: float  # A power of two that takes all values to at most 1, and so changes no comparison.
    usual: NDArray[np.float64]  # Each column's usual value, scaled.
    marks: NDArray[np.uint64]  # (row, word): a bit for each column in which the row departs.
    starts: Indices  # Where each row begins in the next three.
    columns: NDArray[np.int32]
    values: NDArray[np.float64]  # Scaled, and with one to spare at the end.
    gaps: NDArray[np.float32]  # Their differences from the usual value.
    norms: NDArray[np.float32]  # Those of the gaps, squared, and less the rounding error of a product.
    error: float  # That error, relative to the two squared norms. It is 0 for small whole numbers.


@inlined
def _count_bits(word: Any) -> int:
    count = 0
    while word:  # LLVM knows this loop, and makes it one instruction.
        word, count = word & (word - np.uint64(1)), count + 1
    return count


@inlined
def _mark(table: Any, subset: Any, usual: Any) -> Any:
    """Return the bits of all departures as (word, row of the table)."""
    marks = np.zeros((-(-len(subset) // _WORD), table.shape[1]), np.uint64)
    for place, column in enumerate(subset):
        words, cells, common, shift = marks[place // _WORD], table[column], usual[column], np.uint64(place % _WORD)
        for row in range(len(cells)):
            words[row] |= np.uint64(cells[row] != common) << shift
    return marks


@kernel
def departures_of(table: Any, subset: Any, rows: Any, usual: Any) -> Departures:
    """Read some `rows` of a `table` (column, row), each of whose columns has a `usual` value. Rows may repeat."""
    in_table = _mark(table, subset, usual)
    n_rows, n_words = len(rows), len(in_table)
    marks, starts = np.empty((n_rows, n_words), np.uint64), np.zeros(n_rows + 1, np.intp)
    for row in range(n_rows):
        starts[row + 1] = starts[row]
        for word in range(n_words):
            marks[row, word] = in_table[word, rows[row]]
            starts[row + 1] += _count_bits(marks[row, word])
    columns, values, commons = np.empty(starts[-1], np.int32), np.zeros(starts[-1] + 1), np.empty(len(subset))
    at = 0
    for row in range(n_rows):
        for word in range(n_words):
            left = marks[row, word]
            while left:
                column, left = word * _WORD + np.intp(lowest_bit(left)), left & (left - np.uint64(1))
                columns[at], values[at], at = column, table[subset[column], rows[row]], at + 1
    for place, column in enumerate(subset):
        commons[place] = usual[column]
    scale, whole = _rescale(values, commons)

    gaps, norms, longest = np.empty(len(columns), np.float32), np.zeros(n_rows), 0
    for row in range(n_rows):
        for at in range(starts[row], starts[row + 1]):
            gaps[at] = gap = values[at] - commons[columns[at]]
            norms[row] += gap * gap
        longest = max(longest, starts[row + 1] - starts[row])
        whole &= norms[row] < _LARGEST_WHOLE * scale * scale
    error, shrunk = 0.0 if whole else (2 * longest + 16) * ROUNDING, np.empty(n_rows, np.float32)
    for row in range(n_rows):
        shrunk[row] = norms[row] * (1 - error)
    return Departures(scale, commons, marks, starts, columns, values, gaps, shrunk, error)


@inlined
def _rescale(values: Any, usual: Any) -> tuple[float, bool]:
    """Scale both in place. Return the factor, and whether all were small whole numbers."""
    peak, whole = 0.0, True
    for numbers in (values, usual):
        for number in numbers:
            peak, whole = max(peak, abs(number)), whole & (number == np.floor(number))
    scale = math.ldexp(1.0, min(-math.frexp(peak)[1], 1000))
    for numbers in (values, usual):
        for at in range(len(numbers)):
            numbers[at] *= scale
    return scale, whole and peak < _LARGEST_WHOLE


@inlined
def _measure(usual: Any, marks: Any, starts: Any, values: Any, a: int, b: int) -> float:
    """The squared distance, rounded as a sum over all columns is: those in which neither row departs add 0."""
    total, at_a, at_b, one = 0.0, np.uintp(starts[a]), np.uintp(starts[b]), np.uint64(1)
    for word in range(marks.shape[1]):
        of_a, of_b = marks[a, word], marks[b, word]
        left = of_a | of_b
        while left:
            bit, left = lowest_bit(left), left & (left - one)
            in_a, in_b, common = of_a >> bit & one, of_b >> bit & one, usual[np.uintp(word * _WORD) + bit]
            gap = values[at_a] * in_a + common * (one - in_a) - (values[at_b] * in_b + common * (one - in_b))
            total, at_a, at_b = total + gap * gap, at_a + in_a, at_b + in_b
    return total


@inlined
def _prototypes(rows: Any, folds: Any, classes: Any, enough: int) -> Any:
    """List the rows that can be a neighbour: not those that `enough` earlier twins of their class beat in any fold."""
    starts, columns, values, gaps = rows.starts, rows.columns, rows.values, rows.gaps
    n_rows, count = len(folds), 0
    kept, earlier, latest = np.empty(n_rows, np.intp), np.empty(n_rows, np.intp), np.empty(2 * n_rows + 1, np.intp)
    most_in_a_fold = np.empty(n_rows, np.intp)
    latest[:] = -1
    for row in range(n_rows):
        key = np.intp(classes[row])
        for at in range(starts[row], starts[row + 1]):
            key = (key * 1_000_003 + columns[at] * 8191 + np.float32(gaps[at]).view(np.int32)) & (2**40 - 1)
        key %= len(latest)
        twin = latest[key]
        length = starts[row + 1] - starts[row]
        same = twin >= 0 and classes[twin] == classes[row] and starts[twin + 1] - starts[twin] == length
        for step in range(length * same):
            a, b = starts[row] + step, starts[twin] + step
            same &= (columns[a] == columns[b]) & (values[a] == values[b])
        twin = twin if same else -1
        earlier[row], most, n_twins, in_its_fold = twin, most_in_a_fold[twin] if twin >= 0 else 0, 0, 0
        while twin >= 0:
            twin, n_twins, in_its_fold = earlier[twin], n_twins + 1, in_its_fold + (folds[twin] == folds[row])
        if in_its_fold < enough and n_twins - most < enough:
            latest[key], most_in_a_fold[row] = row, max(most, in_its_fold + 1)
            kept[count], count = row, count + 1
    return kept[:count]


@inlined
def _bound_distances(rows: Any, queries: Any, prototypes: Any, block: Any, bounds: Any) -> None:
    """Fill `bounds` (octet, prototype, lane) with lower bounds of the squared distances to a block of queries."""
    starts, columns, gaps, norms = rows.starts, rows.columns, rows.gaps, rows.norms
    norms_at, span, spare = len(block) - _BLOCK, len(bounds) // LANES, np.empty(_BLOCK, np.float32)
    block[:] = 0
    for lane, query in enumerate(queries):
        block[norms_at + lane] = norms[query]
        for at in range(starts[query], starts[query + 1]):
            block[columns[at] * _BLOCK + lane] = -2 * gaps[at]
    for number, row in enumerate(prototypes):
        tile = load_tile(block, norms_at) + norms[np.uintp(row)]
        for at in range(np.uintp(starts[np.uintp(row)]), np.uintp(starts[np.uintp(row + 1)])):
            tile = add_product(tile, load_tile(block, columns[at] * _BLOCK), gaps[at])
        store(spare, 0, maximum(tile, 0.0))
        for octet in range(LANES):
            store(bounds, octet * span + number * LANES, load(spare, octet * LANES))


@inlined
def _rank_bounds(bounds: Any, first: int, own: Any, theirs: Any, keys: Any, ranking: Any) -> None:
    """Rank, for an octet of queries, the least bound of every 8 prototypes: among hits, among misses and among all.

    `own` and `theirs` are folds above classes. A query's bounds within its fold become infinite.
    """
    folds, classes, nothing = load(own, 0), load(own, LANES), splat(np.int32(INFINITE_KEY))
    n_prototypes, span, slots = theirs.shape[1], len(keys) // 3, len(ranking) // (3 * LANES)
    for start in range(0, n_prototypes, LANES):
        hit = miss = nothing
        for step in range(LANES):
            number, at = np.uintp(start + step), first + (start + step) * LANES
            key = where(folds == theirs[0, number], nothing, bitcast(load(bounds, at)))
            store(bounds, at, bitcast(key))
            is_hit = classes == theirs[1, number]
            hit, miss = minimum(hit, where(is_hit, key, nothing)), minimum(miss, where(is_hit, nothing, key))
        for side, least in enumerate((hit, miss, minimum(hit, miss))):
            store(keys, side * span + start, least)
    for at in range(0, len(ranking), LANES):
        store(ranking, at, nothing)
    for side in range(3):
        rank(ranking, side * slots * LANES, slots, keys, side * span, side * span + n_prototypes, LANES)


@inlined
def _let_through(bounds: Any, first: int, group: int, own: Any, theirs: Any, limits: Any) -> Any:
    """A bit for each of 8 prototypes and 8 queries whose bound is below the query's limit for hits or misses."""
    pairs = 0
    for step in range(LANES):
        limit = where(load(own, LANES) == theirs[1, np.uintp(group + step)], load(limits, 0), load(limits, LANES))
        pairs |= bits(load(bounds, first + (group + step) * LANES) < limit) << step * LANES
    return np.uint64(pairs)


@inlined
def _limit(distance: float) -> float:
    """What a bound must stay below for its row to be nearer than `distance`."""
    return distance + _UNDERFLOW if distance > 0 else 0.0


@kernel
def search_departures(
    rows: Any, folds: Any, classes: Any, queries: Any, found: Any, distances: Any, reach: Any
) -> None:
    """Fill `found` and `distances` (row, k) for `queries`, and `reach` as `find_neighbors` does. Earlier rows win."""
    _, usual, marks, starts, _, values, _, norms, error = rows
    k, slots = found.shape[1], -(-found.shape[1] // SLOTS) * SLOTS
    prototypes = _prototypes(rows, folds, classes, max(k, REACH))
    n_padded = -(-len(prototypes) // LANES) * LANES
    own, theirs = np.zeros((2, LANES), np.int32), np.zeros((2, n_padded), np.int32)
    for number, row in enumerate(prototypes):
        theirs[0, number], theirs[1, number] = folds[row], classes[row]
    block, bounds = np.empty((len(usual) + 1) * _BLOCK, np.float32), np.empty(n_padded * _BLOCK, np.float32)
    bounds[:] = np.inf
    keys, ranking = np.empty(3 * n_padded, np.int32), np.empty(3 * slots * LANES, np.int32)
    near, limits = np.empty((2 * LANES, REACH)), np.empty(2 * LANES, np.float32)  # Those of hits, then of misses.
    for start in range(0, len(queries), LANES):
        first = start % _BLOCK * n_padded
        if first == 0:
            _bound_distances(rows, queries[start : start + _BLOCK], prototypes, block, bounds)
        octet = queries[start : start + LANES]
        for lane, query in enumerate(octet):
            own[0, lane], own[1, lane] = folds[query], classes[query]
        _rank_bounds(bounds, first, own, theirs, keys, ranking)

        limits[:] = 0
        for lane, query in enumerate(octet):  # Every list starts full of a distance that enough rows are within.
            for side in range(3):
                bound = np.int32(ranking[(side * slots + (REACH if side < 2 else k) - 1) * LANES + lane])
                within = (bound.view(np.float32) + 8 * error * norms[query]) * (1 + 8 * error + 1e-6) + _UNDERFLOW
                for slot in range(REACH if side < 2 else 0):
                    near[side * LANES + lane, slot] = within
            for slot in range(k):
                distances[query, slot], found[query, slot] = within, 0
            for at in (lane, LANES + lane):
                limits[at] = _limit(max(within, near[at, 0]))

        for group in range(0, n_padded, LANES):
            pairs = _let_through(bounds, first, group, own, theirs, limits)
            while pairs:
                pair, pairs = lowest_bit(pairs), pairs & (pairs - np.uint64(1))
                lane, number = pair % np.uintp(LANES), np.uintp(group) + pair // np.uintp(LANES)
                side = lane + np.uintp(LANES * (own[1, lane] != theirs[1, number]))
                distance = np.float64(bounds[np.uintp(first + group * LANES) + pair])
                if distance >= limits[side]:
                    continue
                query, row = np.uintp(octet[lane]), prototypes[number]
                if error:
                    distance = _measure(usual, marks, starts, values, query, np.uintp(row))
                if distance < distances[query, k - 1]:
                    admit(distances, found, query, k - 1, distance, row)
                for slot in range(REACH):
                    near[side, slot], distance = min(near[side, slot], distance), max(near[side, slot], distance)
                for either in (lane, lane + np.uintp(LANES)):
                    limits[either] = _limit(max(distances[query, k - 1], near[either, REACH - 1]))

        for lane, query in enumerate(octet):
            for side in range(2):  # Where a side has too few rows, the last is repeated.
                total, distance = 0.0, np.float64(np.inf)
                for slot in range(REACH):
                    if near[side * LANES + lane, slot] < np.inf:
                        distance = np.sqrt(near[side * LANES + lane, slot])
                    total += distance
                reach[side, query] = total / REACH
