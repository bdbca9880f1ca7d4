"""The flats among each query's nearest prototypes of a class. Every lane has prototypes of its own."""

from typing import Any

import numpy as np

from evosift_plugins.classifiers.subspaces.scans import add_term
from evosift_plugins.classifiers.subspaces.shortlists import FAR, bound, enter, set_limits, settle, stride_of
from evosift_plugins.classifiers.subspaces.trees import choose_nearest
from evosift_plugins.kernels.compiling import inlined, kernel
from evosift_plugins.kernels.simd import LANES, bits, load, splat, store, where


@inlined
def _term(span: bool, left: Any, left_at: int, right: Any, right_at: int, width: int) -> Any:
    total = splat(0.0)
    for at in range(0, width * LANES, LANES):
        total = add_term(span, total, load(left, left_at + at), load(right, right_at + at))
    return total


@kernel
def scan_nearest(
    work: Any, forest: Any, placement: Any, width: int, span: bool, vertices: int, vector: int, root: int
) -> None:
    """Scan the class of the tree at `root` for one vector of queries."""
    start, stop = placement.starts[root], placement.starts[root + 1]
    table, pairs, chosen, points, queries = work.table, work.pairs, forest.chosen, work.points, work.queries
    shortlist, uppers, code, k = work.shortlists[vector], work.uppers, placement.codes[start], work.voters.shape[1]
    slots, stride = min(len(chosen) // LANES, stop - start), stride_of(width)
    choose_nearest(forest, root, queries, vector, width, load(shortlist.folds, 0), placement.folds, slots, table)
    # `table` holds each slot's term with the query, then with itself, then its coordinates.
    norms, rows, size = slots * LANES, 2 * slots * LANES, width * LANES
    row_length = slots if vertices == 3 else 0  # Lines need only the latest row of pairs.
    for c in range(slots):
        own = rows + c * size
        for lane in range(LANES):
            first = chosen[np.uintp(c * LANES + lane)] * stride
            for column in range(width):
                table[np.uintp(own + column * LANES + lane)] = points[np.uintp(first + column)]
        zc, cc = _term(span, table, own, queries, vector * size, width), _term(span, table, own, table, own, width)
        zc = where(load(table, c * LANES) < FAR, zc, np.nan)
        store(table, c * LANES, zc)
        store(table, norms + c * LANES, cc)
        for a in range(c + 1):
            store(pairs, (c * row_length + a) * LANES, _term(span, table, own, table, rows + a * size, width))
        for b in range(0 if vertices == 3 else c, c if vertices == 3 else c + 1):
            for a in range(0 if vertices > 1 else b, b if vertices > 1 else b + 1):
                terms = (
                    load(shortlist.norms, 0),
                    load(table, a * LANES),
                    load(table, b * LANES),
                    zc,
                    load(table, norms + a * LANES),
                    load(pairs, (b * row_length + a) * LANES),
                    load(pairs, (c * row_length + a) * LANES),
                    load(table, norms + b * LANES),
                    load(pairs, (c * row_length + b) * LANES),
                    cc,
                )
                lower = bound(-1.0, span, vertices, terms)
                if bits(lower < load(shortlist.limits, 0)):
                    upper = bound(1.0, span, vertices, terms)
                    corners = load(chosen, a * LANES), load(chosen, b * LANES), load(chosen, c * LANES)
                    if enter(shortlist, uppers, vector * k * LANES, k, code, lower, upper, corners):
                        settle(work, placement, width, span, vector, np.bool_(False))
                    set_limits(shortlist, load(uppers, ((vector + 1) * k - 1) * LANES), code, placement.ranks[start])
