"""An exact k-d tree, for many rows that span few dimensions.

It measures and breaks ties exactly as the octet search does, so which of them runs changes only the time.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evosift.scoring import Indices
from evosift_plugins.classifiers.neighbors.exact import admit, precedes
from evosift_plugins.kernels.compiling import kernel

_LEAF_ROWS = 16


class Tree(NamedTuple):
    """A balanced tree in arrays: the children of node `i` are `2 * i + 1` and `2 * i + 2`."""

    points: NDArray[np.float64]  # (row, column), in the order of the leaves.
    ranks: Indices  # Each point's row before sorting. Equal distances go to the lower.
    spans: Indices  # (node, 3): its first point, the one after its last, and its lowest rank.
    boxes: NDArray[np.float64]  # (node, low or high, column)


def tree_of(points: NDArray[np.float64]) -> Tree:
    """Build a tree on a copy of `points`."""
    n_nodes = 2 ** (int(np.ceil(np.log2(max(len(points) / _LEAF_ROWS, 1)))) + 1) - 1
    spans, boxes = np.empty((n_nodes, 3), np.intp), np.empty((n_nodes, 2, points.shape[1]))
    tree = Tree(np.array(points, order="C"), np.arange(len(points)), spans, boxes)
    _split(tree)
    return tree


@kernel
def _split(tree: Any) -> None:
    """Halve each node at the median of its widest column."""
    points, ranks, spans, boxes = tree
    spans[0, 0], spans[0, 1] = 0, len(points)
    for node in range(len(spans)):
        start, stop, widest = spans[node, 0], spans[node, 1], 0
        spans[node, 2] = len(points)
        for row in range(start, stop):
            spans[node, 2] = min(spans[node, 2], ranks[row])
        for column in range(points.shape[1]):
            low, high = np.inf, -np.inf
            for row in range(start, stop):
                value = points[np.uintp(row), column]
                low, high = min(low, value), max(high, value)
            boxes[node, 0, column], boxes[node, 1, column] = low, high
            if high - low > boxes[node, 1, widest] - boxes[node, 0, widest]:
                widest = column
        if 2 * node + 1 >= len(spans):
            continue
        middle, left, right = (start + stop) // 2, start, stop - 1
        while left < right:  # Hoare's selection.
            pivot, i, j = points[middle, widest], left, right
            while i <= j:
                while points[np.uintp(i), widest] < pivot:
                    i += 1
                while points[np.uintp(j), widest] > pivot:
                    j -= 1
                if i <= j:
                    for column in range(points.shape[1]):
                        points[i, column], points[j, column] = points[j, column], points[i, column]
                    ranks[i], ranks[j] = ranks[j], ranks[i]
                    i, j = i + 1, j - 1
            left, right = i if j < middle else left, j if middle < i else right
        spans[2 * node + 1, 0], spans[2 * node + 1, 1] = start, middle
        spans[2 * node + 2, 0], spans[2 * node + 2, 1] = middle, stop


@kernel
def search_tree(tree: Any, folds: Any, queries: Any, query_folds: Any, found: Any, distances: Any) -> int:
    """Fill `found` (query, k) with the nearest rows of other folds, and `distances` with their squared distances.

    `folds` follows `tree.points`. Returns how many points and boxes were measured.
    """
    points, ranks, spans, boxes = tree
    width, last, work = points.shape[1], found.shape[1] - 1, 0
    nodes, bounds = np.empty(128, np.intp), np.empty(128)
    for query in range(len(queries)):
        for slot in range(last + 1):
            distances[query, slot], found[query, slot] = np.inf, len(points)
        nodes[0], bounds[0], depth = 0, 0.0, 1
        while depth:
            depth -= 1
            node = nodes[depth]
            if not precedes(bounds[depth], spans[node, 2], distances[query, last], found[query, last]):
                continue
            if 2 * node + 1 < len(spans):
                a, b, to_a, to_b = 2 * node + 1, 2 * node + 2, 0.0, 0.0
                for column in range(width):  # Rounding is monotonic, so these never exceed a point's own sum.
                    value = queries[query, column]
                    to_a += max(boxes[np.uintp(a), 0, column] - value, value - boxes[np.uintp(a), 1, column], 0.0) ** 2
                    to_b += max(boxes[np.uintp(b), 0, column] - value, value - boxes[np.uintp(b), 1, column], 0.0) ** 2
                if precedes(to_a, spans[a, 2], to_b, spans[b, 2]):
                    a, b, to_a, to_b = b, a, to_b, to_a
                nodes[depth], bounds[depth], nodes[depth + 1], bounds[depth + 1] = a, to_a, b, to_b
                depth, work = depth + 2, work + 4
                continue
            work += spans[node, 1] - spans[node, 0]
            for point in range(np.uintp(spans[node, 0]), np.uintp(spans[node, 1])):
                total, worst = 0.0, distances[query, last]
                for column in range(width):
                    total += (points[point, column] - queries[query, column]) ** 2
                if precedes(total, ranks[point], worst, found[query, last]) and folds[point] != query_folds[query]:
                    admit(distances, found, query, last, total, ranks[point])
    return work
