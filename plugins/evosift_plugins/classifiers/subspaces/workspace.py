"""The rows of a partition as the kernels read them, and the memory that the kernels work in."""

from math import comb
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evosift.scoring import FoldedData, Indices
from evosift_plugins.classifiers.neighbors.partitions import OCTET, partitions_of

TILE = OCTET * OCTET  # So many queries, in 8 vectors, meet each flat together.
WAITING = 48  # So many candidates of a vector may wait for their exact distance.
LEAF = 32  # The most rows in a leaf of a k-d tree.
_DEEPEST = 128
_MOST_PAIRS = 2**22  # Up to so many terms of pairs of prototypes are kept, rather than computed again.


class Placement(NamedTuple):
    """Places for rows: the origin, the prototypes by class and rank, then the queries by class.

    A query's flats are made of the prototypes whose fold differs from its own.
    """

    rows: Indices
    folds: NDArray[np.float64]
    codes: Indices
    ranks: Indices  # Equal distances go to the flat whose first vertex has the lower rank.
    answers: Indices  # Where a query's answer goes.
    starts: Indices  # The first place of each class that has prototypes, then that of the queries.
    query_folds: Indices  # `folds` as integers. Those of the queries are numbered from 0.
    fewest: Indices  # The fewest prototypes that each of those classes has for any query.
    n_voters: Indices  # For each fold of queries, how many of the nearest flats vote.


def placements_of(data: FoldedData, k: int, vertices: int) -> list[Placement]:
    """Lay out all splits, so that the folds of one partition share their lines and planes."""
    placements = []
    for merged in partitions_of(data, pure=False):
        real = np.flatnonzero(merged.rows >= 0)
        real = real[np.lexsort((merged.ranks[real], data.codes[merged.rows[real]]))]
        is_query = merged.folds[real] >= 0
        queries = real[is_query]
        names = np.unique(merged.folds[queries])
        prototypes = real if len(names) > 1 else real[~is_query]
        places = np.concatenate([real[:1], prototypes, queries])
        folds = np.where(merged.folds[places] < 0, -1, np.searchsorted(names, merged.folds[places]))
        rows = merged.rows[places]
        starts = np.append(np.unique(data.codes[rows[1 : -len(queries)]], return_index=True)[1], len(prototypes)) + 1
        own_folds = np.split(folds[: starts[-1]], starts[:-1])[1:]
        fewest = [len(own) - int(np.bincount(own[own >= 0]).max(initial=0)) for own in own_folds]
        placements.append(
            Placement(
                rows,
                folds.astype(np.float64),
                data.codes[rows],
                merged.ranks[places].astype(np.intp),
                merged.answers[np.minimum(places, len(merged.answers) - 1)],
                starts,
                folds,
                np.array(fewest, np.intp),
                _count_voters(own_folds, len(names), fewest, k, vertices),
            )
        )
    return placements


def _count_voters(own_folds: list[Indices], n_folds: int, fewest: list[int], k: int, vertices: int) -> Indices:
    """Lower `k` until the median class has flats enough for a majority. Otherwise nearly every vote would tie."""

    def allowed(sizes: Any) -> int:
        return min(k, 2 * max(comb(int(median_low(sizes)), vertices), 1) - 1)

    if allowed(fewest) == k:
        return np.full(n_folds, k, np.intp)
    sizes = np.array([len(own) - np.bincount(own[own >= 0], minlength=n_folds) for own in own_folds])
    return np.array([allowed(fold[fold > 0].tolist()) for fold in sizes.T], np.intp)


# What is known about a vector of 8 queries. All distances are squared.
SHORTLIST = np.dtype(
    [
        ("size", np.intp),  # The number of lanes in use.
        ("count", np.intp),  # The number of waiting candidates.
        ("places", np.intp, OCTET),
        ("folds", np.float64, OCTET),  # NaN in a spare lane.
        ("codes", np.float64, OCTET),
        ("norms", np.float64, OCTET),  # Squared for spans, else 0.
        ("last_rank", np.float64, OCTET),  # That of the k-th flat if its distance is zero, else infinite.
        ("sides", np.float64, 2 * OCTET),  # Upper bounds on `reach`, or -1 where nothing more is needed.
        ("reach", np.float64, 2 * OCTET),  # The distance to the query's own class, then to any other.
        ("limits", np.float64, OCTET),  # A flat of the class at hand matters only below this, or NaN.
        ("lowers", np.float64, WAITING * OCTET),  # The candidates' lower bounds.
        ("vertices", np.int32, WAITING * 3 * OCTET),
    ],
    align=True,
)


class Work(NamedTuple):
    """The memory of one call. Apart from kept pairs, it is linear in the number of rows."""

    points: NDArray[np.float64]  # (place, column), scaled and padded with zeros.
    norms: NDArray[np.float64]
    basis: NDArray[np.float64]
    queries: NDArray[np.float64]  # (vector, column, lane)
    shortlists: NDArray[Any]
    uppers: NDArray[np.float64]  # (vector, k, lane): the least upper bounds so far.
    distances: NDArray[np.float64]  # (query, k): the least exact distances so far.
    voters: Indices  # (query, k): the first vertex of each of those flats.
    limits: NDArray[np.float32]  # Those of the shortlists, rounded up.
    table: NDArray[np.float64]  # The terms of prototypes and queries.
    rough: NDArray[np.float32]
    pairs: NDArray[np.float64]  # The terms of two prototypes of a class.
    pair_rows: Indices  # Where each prototype's kept pairs are. Empty if none are kept.
    steps: NDArray[np.float32]  # Two numbers for each flat of the innermost loop.
    scales: NDArray[np.float64]


class Forest(NamedTuple):
    """The memory of the k-d trees that find nearest prototypes. Node `i` is the root of the `i`-th class."""

    points: NDArray[np.float64]  # Those of `Work`, in the order of the leaves.
    order: Indices  # Their places.
    nodes: Indices  # A node's start and stop in that order, and the first of its two children or 0.
    boxes: NDArray[np.float64]  # (node, low or high, column)
    stack: Indices
    gaps: NDArray[np.float64]  # (depth, lane): squared distances to the boxes on the stack.
    chosen: NDArray[np.int32]  # (slot, lane): each query's nearest prototypes.


def keeps_pairs(sizes: Any) -> bool:
    """Tell whether the terms of all pairs within classes of these sizes are kept."""
    return bool(np.dot(sizes, sizes) <= _MOST_PAIRS)


def work_for(placement: Placement, width: int, k: int, vertices: int, nearest: int | None) -> Work:
    """Allocate for subsets of up to `width` columns. Kernels may overrun a row by up to one vector."""
    n_places, stride, sizes = len(placement.rows) + OCTET, -(-width // OCTET) * OCTET, np.diff(placement.starts)
    largest, n_pairs = int(sizes.max()) + 2 * OCTET, int(sizes @ sizes)
    kept = nearest is None and keeps_pairs(sizes)
    if nearest is None:
        n_table, n_pairs = largest * TILE, (n_pairs if kept else 2 * largest) + OCTET
    else:
        n_table, n_pairs = nearest * (width + 2) * OCTET, nearest ** (2 if vertices == 3 else 1) * OCTET
    return Work(
        points=np.zeros(n_places * stride),
        norms=np.zeros(n_places),
        basis=np.empty(5 * stride),
        queries=_aligned(TILE * width, np.float64),
        shortlists=np.empty(OCTET, SHORTLIST),
        uppers=_aligned(TILE * k, np.float64),
        distances=np.empty((TILE, k)),
        voters=np.empty((TILE, k), np.intp),
        limits=_aligned(TILE, np.float32),
        table=_aligned(n_table, np.float64),
        rough=_aligned(0 if nearest else n_table, np.float32),
        pairs=np.zeros(n_pairs),
        pair_rows=np.empty(n_places if kept else 0, np.intp),
        steps=np.empty(2 * largest, np.float32),
        scales=np.zeros(largest),
    )


def forest_for(placement: Placement, width: int, nearest: int) -> Forest:
    """Allocate for subsets of up to `width` columns."""
    n_places, stride = len(placement.rows) + OCTET, -(-width // OCTET) * OCTET
    n_nodes = 2 * n_places // (LEAF // 4) + len(placement.starts)
    return Forest(
        points=np.zeros(n_places * stride),
        order=np.empty(n_places, np.intp),
        nodes=np.empty((n_nodes, 3), np.intp),
        boxes=np.empty((n_nodes + 1) * 2 * stride),
        stack=np.empty(_DEEPEST, np.intp),
        gaps=np.empty(_DEEPEST * OCTET),
        chosen=np.empty(nearest * OCTET, np.int32),
    )


def _aligned(size: int, dtype: Any) -> NDArray[Any]:
    """Allocate zeros that start on a cache line: a vector across two lines takes twice as long to load."""
    array = np.zeros(size + 16, dtype)
    return array[-array.ctypes.data % 64 // array.itemsize :][:size]
