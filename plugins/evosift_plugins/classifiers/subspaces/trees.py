"""Each query's nearest prototypes of a class, from a k-d tree that 8 nearby queries descend together.

It splits at the mean of the most varying column, a vector at a time. Median splits, as in `neighbors.tree`, make
this search up to a fifth slower.
"""

from typing import Any

import numpy as np

from evosift_plugins.classifiers.subspaces.scans import four_terms
from evosift_plugins.classifiers.subspaces.shortlists import FAR, stride_of
from evosift_plugins.classifiers.subspaces.workspace import LEAF
from evosift_plugins.kernels.compiling import inlined, kernel
from evosift_plugins.kernels.simd import (
    LANES,
    add_product,
    bits,
    load,
    maximum,
    minimum,
    splat,
    store,
    sum_of_lanes,
    where,
)


@kernel
def grow_trees(forest: Any, unsorted: Any, width: int, starts: Any, n_places: int) -> None:
    """Grow a tree for each class, and one more that only serves to put the queries in order."""
    points, order, nodes, boxes, stride = forest.points, forest.order, forest.nodes, forest.boxes, stride_of(width)
    for place in range(n_places):
        order[place] = place
    for at in range(0, n_places * stride, LANES):
        store(points, at, load(unsorted, at))
    for root in range(len(starts)):
        nodes[root, 0], nodes[root, 1] = starts[root], starts[root + 1] if root + 1 < len(starts) else n_places
    node, n_nodes = -1, len(starts)
    while node + 1 < n_nodes:
        node += 1
        start, stop, nodes[node, 2], box = nodes[node, 0], nodes[node, 1], 0, 2 * node * stride
        means = len(boxes) - 2 * stride  # The last box is spare: it takes means and spreads.
        for at in range(0, stride, LANES):
            low = high = first = load(points, start * stride + at)
            total = squares = splat(0.0)
            for place in range(start, stop):
                value = load(points, place * stride + at)
                low, high, value = minimum(low, value), maximum(high, value), value - first
                total, squares = total + value, add_product(squares, value, value)
            store(boxes, box + at, low)
            store(boxes, box + stride + at, high)
            store(boxes, means + at, first + total / (stop - start))
            store(boxes, means + stride + at, squares - total * total / (stop - start))
        if stop - start <= LEAF:
            continue
        axis, middle = 0, start
        for column in range(width):
            axis = column if boxes[means + stride + column] > boxes[means + stride + axis] else axis
        for place in range(start, stop):
            if points[place * stride + axis] < boxes[means + axis]:
                order[place], order[middle] = order[middle], order[place]
                for at in range(0, stride, LANES):
                    held = load(points, middle * stride + at)
                    store(points, middle * stride + at, load(points, place * stride + at))
                    store(points, place * stride + at, held)
                middle += 1
        # A quarter on each side bounds the depth and the number of nodes. Boxes may overlap.
        middle = min(max(middle, start + (stop - start) // 4), stop - (stop - start) // 4)
        nodes[node, 2] = n_nodes
        nodes[n_nodes, 0], nodes[n_nodes, 1] = start, middle
        nodes[n_nodes + 1, 0], nodes[n_nodes + 1, 1] = middle, stop
        n_nodes += 2


@inlined
def _box_distance(queries: Any, vector: int, boxes: Any, node: int, width: int) -> Any:
    """Squared distances to a node's box. Summed like those to its rows, they never round above them."""
    total, stride = splat(0.0), stride_of(width)
    for column in range(width):
        query, at = load(queries, (vector * width + column) * LANES), 2 * node * stride + column
        gap = query - minimum(maximum(query, boxes[np.uintp(at)]), boxes[np.uintp(at + stride)])
        total = add_product(total, gap, gap)
    return total


@inlined
def choose_nearest(
    forest: Any, root: int, queries: Any, vector: int, width: int, own: Any, folds: Any, slots: int, table: Any
) -> None:
    """Write the nearest prototypes outside the folds `own` to `chosen`, and their distances or FAR to `table`."""
    points, order, nodes, boxes = forest.points, forest.order, forest.nodes, forest.boxes
    chosen, stack, gaps = forest.chosen, forest.stack, forest.gaps
    for slot in range(slots):
        store(table, slot * LANES, splat(FAR))
        store(chosen, slot * LANES, splat(np.int32(nodes[root, 0])))
    stack[0], depth = root, 1
    store(gaps, 0, splat(0.0))
    while depth:
        depth -= 1
        node, last = stack[depth], (slots - 1) * LANES
        if bits(load(table, last) < load(gaps, depth * LANES)) == 2**LANES - 1:
            continue
        start, stop, child = nodes[node, 0], nodes[node, 1], nodes[node, 2]
        if child:
            left = _box_distance(queries, vector, boxes, child, width)
            right = _box_distance(queries, vector, boxes, child + 1, width)
            on_top = np.intp(sum_of_lanes(left - right) < 0)
            stack[depth + on_top], stack[depth + 1 - on_top] = child, child + 1
            store(gaps, (depth + on_top) * LANES, left)
            store(gaps, (depth + 1 - on_top) * LANES, right)
            depth += 2
            continue
        for first in range(start, stop, 4):
            terms = four_terms(False, queries, vector, points, first, width)
            least = minimum(minimum(terms[0], terms[1]), minimum(terms[2], terms[3]))
            if bits(load(table, last) < least) == 2**LANES - 1:
                continue
            for step in range(min(4, stop - first)):
                place = order[np.uintp(first + step)]
                new = where(own != folds[np.uintp(place)], terms[step], np.nan)
                distance, index = new, splat(np.int32(place))
                worst = load(table, last)
                if not bits((new < worst) | ((new == worst) & (index < load(chosen, last)))):
                    continue
                for at in range(0, slots * LANES, LANES):
                    held, held_index = load(table, at), load(chosen, at)
                    nearer = (new < held) | ((new == held) & (np.int32(place) < held_index))
                    store(table, at, where(nearer, distance, held))
                    store(chosen, at, where(nearer, index, held_index))
                    distance, index = where(nearer, held, distance), where(nearer, held_index, index)
