"""Predictions from the nearest flats, for a batch of subsets.

numba's cache does not notice edits to kernels in other files: after one, delete this folder's `__pycache__`.
"""

import math
from typing import Any

import numpy as np

from evosift_plugins.classifiers.subspaces.exact import dimension
from evosift_plugins.classifiers.subspaces.nearest import scan_nearest
from evosift_plugins.classifiers.subspaces.scans import fill_table, keep_pairs, scan_lines, scan_planes
from evosift_plugins.classifiers.subspaces.shortlists import FAR, enter_small_class, set_limits, settle, stride_of
from evosift_plugins.classifiers.subspaces.trees import grow_trees
from evosift_plugins.classifiers.subspaces.workspace import TILE
from evosift_plugins.kernels.compiling import inlined, kernel
from evosift_plugins.kernels.simd import LANES, load, lowest_bit, splat, store, sum_of_lanes

_TOP_EXPONENT = 40  # Coordinates are scaled to below 2^40, which leaves float32 room on both sides.


@inlined
def _pack(columns: Any, subset: Any, rows: Any, points: Any, norms: Any) -> float:
    """Gather a subset into `points`, and return its scale: a power of two, which changes no comparison."""
    stride, largest = stride_of(len(subset)), 0.0
    for at in range(0, (len(rows) + LANES) * stride, LANES):
        store(points, at, splat(0.0))
    for column in range(len(subset)):
        for place in range(1, len(rows)):
            value = columns[np.uintp(subset[column]), np.uintp(rows[place])]
            points[np.uintp(place * stride + column)], largest = value, max(largest, abs(value))
    scale = math.ldexp(1.0, min(_TOP_EXPONENT - math.frexp(largest)[1], 1000))
    for place in range(1, len(rows)):
        total = splat(0.0)
        for at in range(place * stride, (place + 1) * stride, LANES):
            value = load(points, at) * scale
            store(points, at, value)
            total = total + value * value
        norms[place] = sum_of_lanes(total)
    return scale


@inlined
def _open_shortlists(work: Any, placement: Any, width: int, span: bool, soft: bool, places: Any, size: int) -> None:
    """Start a tile on the first `size` queries of `places`."""
    k, stride = work.voters.shape[1], stride_of(width)
    points, queries, distances, uppers = work.points, work.queries, work.distances, work.uppers
    for query in range(TILE):
        vector, lane, place = query // LANES, query % LANES, places[min(query, size - 1)]
        shortlist = work.shortlists[vector]
        shortlist.size, shortlist.count = min(size - vector * LANES, LANES), 0
        shortlist.places[lane], shortlist.codes[lane] = place, placement.codes[place]
        shortlist.folds[lane] = placement.folds[place] if query < size else np.nan
        shortlist.norms[lane], shortlist.last_rank[lane] = work.norms[place] * span, np.inf
        shortlist.sides[lane] = shortlist.sides[LANES + lane] = FAR if soft else -1.0
        shortlist.reach[lane] = shortlist.reach[LANES + lane] = np.inf
        for slot in range(k):
            distances[query, slot], uppers[query * k + slot] = np.inf, FAR
        for column in range(width):
            at = np.uintp((vector * width + column) * LANES + lane)
            queries[at] = points[np.uintp(place * stride + column)]


@inlined
def _count_votes(work: Any, placement: Any, size: int, scale: float, votes: Any, number: int, out: Any) -> None:
    labels, shares, margins, table, nearest = out
    distances, voters, codes, k = work.distances, work.voters, placement.codes, work.voters.shape[1]
    for query in range(size):
        shortlist, lane, total = work.shortlists[query // LANES], query % LANES, 0
        answer = placement.answers[shortlist.places[lane]]
        while (
            total < min(k, placement.n_voters[placement.query_folds[shortlist.places[lane]]])
            and distances[query, total] < np.inf
        ):
            votes[codes[voters[query, total]]] += 1
            total += 1
        if len(shares):
            shares[number, answer] = votes[codes[shortlist.places[lane]]] / total
            hit, miss = math.sqrt(shortlist.reach[lane]), math.sqrt(shortlist.reach[LANES + lane])
            margins[number, answer] = 0.0 if hit == miss else (miss - hit) / scale
        winner = most = 0
        for slot in range(total):
            code = codes[voters[query, slot]]
            vote, votes[code] = votes[code], 0
            if vote > most or (vote == most and code < winner):
                winner, most = code, vote
            if len(table) and vote:
                table[number, answer, code] = vote / total
        labels[number, answer] = winner
        for slot in range(k if len(nearest) else 0):
            if distances[query, slot] < np.inf:
                nearest[number, answer, slot, 0] = math.sqrt(distances[query, slot]) / scale
                nearest[number, answer, slot, 1] = codes[voters[query, slot]]


@kernel
def predict(
    columns: Any,
    members: Any,
    offsets: Any,
    placement: Any,
    work: Any,
    most_vertices: int,
    spans: bool,
    all_lines: Any,
    all_planes: Any,
    forest: Any,
    votes: Any,
    out: Any,
) -> None:
    """Answer a partition's queries. numba does not compile a scan whose argument is None.

    Either `forest` restricts the flats to nearest prototypes, or `all_lines` and perhaps `all_planes` is True.
    """
    starts, folds, shortlists, uppers, limits = (
        placement.starts,
        placement.folds,
        work.shortlists,
        work.uppers,
        work.limits,
    )
    n_classes, end, k = len(starts) - 1, starts[-1], work.voters.shape[1]
    orders, places = np.empty(len(folds) - end, np.intp), np.empty(TILE, np.intp)
    for number in range(len(offsets) - 1):
        subset = members[offsets[number] : offsets[number + 1]]
        width, scale = len(subset), _pack(columns, subset, placement.rows, work.points, work.norms)
        if forest is not None:
            grow_trees(forest, work.points, width, starts, len(folds))
        # Flats must have fewer dimensions than the training rows fill. Order 0 stands for plain points.
        present = 0
        for place in range(end, len(folds)):
            orders[placement.query_folds[place]] = -1
        for place in range(end, len(folds)):
            fold = placement.query_folds[place]
            if orders[fold] < 0:
                rows = work.points, stride_of(width), work.norms, folds, end, folds[place]
                orders[fold] = max(dimension(*rows, spans, most_vertices + spans, work.basis) - spans, 0)
                present |= 1 << orders[fold]
        while present:
            order = lowest_bit(present)
            present &= present - 1
            vertices, span, place = max(order, 1), spans and order > 0, end
            if all_lines is not None and vertices > 1:
                keep_pairs(work, starts, width, span)
            while True:
                size = 0
                while size < TILE and place < len(folds):
                    places[size] = place
                    if forest is not None:
                        places[size] = forest.order[place]
                    size, place = size + (orders[placement.query_folds[places[size]]] == order), place + 1
                if size == 0:
                    break
                _open_shortlists(work, placement, width, span, len(out[1]) > 0, places, size)
                n_vectors, first = (size + LANES - 1) // LANES, 0
                # The queries' own classes come first: they set tight limits for the rest.
                while first < n_classes and placement.codes[starts[first]] < placement.codes[places[0]]:
                    first += 1
                for turn in range(first, first + n_classes):
                    start, stop = starts[turn % n_classes], starts[turn % n_classes + 1]
                    for vector in range(LANES):
                        shortlist = shortlists[vector]
                        for lane in range(shortlist.size if placement.fewest[turn % n_classes] < vertices else 0):
                            if enter_small_class(shortlist, folds, start, stop, vertices, lane):
                                settle(work, placement, width, span, vector, np.bool_(False))
                        kth = load(uppers, ((vector + 1) * k - 1) * LANES)
                        rounded = set_limits(shortlist, kth, placement.codes[start], placement.ranks[start])
                        store(limits, vector * LANES, rounded)
                    if forest is not None:
                        for vector in range(n_vectors):
                            scan_nearest(work, forest, placement, width, span, vertices, vector, turn % n_classes)
                    if all_lines is not None:
                        fill_table(work, folds, width, span, n_vectors, start, stop)
                        if vertices < 3:
                            scan_lines(work, placement, width, span, vertices, n_vectors, start, stop)
                        elif all_planes is not None:
                            scan_planes(work, placement, width, span, start, stop)
                for vector in range(n_vectors):
                    settle(work, placement, width, span, vector, np.bool_(True))
                _count_votes(work, placement, size, scale, votes, number, out)
