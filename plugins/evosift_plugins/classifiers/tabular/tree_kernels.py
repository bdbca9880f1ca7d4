"""Compiled steps of boosting: binning, growing one tree from histograms, and following it.

A row, and any sum of rows, is one vector: up to six gradients, a hessian and a count. Code 0 is a gap. A tree is three
arrays by node: its `column`, its left `child` (the right one comes next), and 256 bits that tell which codes go
`right`. A leaf is its own child and sends nothing right, so that rows descend without a branch.
"""

from typing import Any

import numpy as np

from evosift_plugins.kernels.compiling import inlined, kernel
from evosift_plugins.kernels.simd import (
    LANES,
    bits,
    least_lane,
    load,
    load_tile,
    lowest_bit,
    maximum,
    minimum,
    splat,
    store,
    transpose,
    where,
)

N_GRADIENTS, HESSIAN, COUNT = 6, 6, 7
FIRST_CODE = 8  # So that no value shares the gaps' slot when 8 codes are merged.
N_CODES = 256
_LONGEST_STEP = 4.0  # Newton's step overshoots for a rare class, whose hessian is near zero.
_CHANCE_GAIN_PER_LEVEL = 0.75  # Parting n useless levels at their best gains about 2n/pi variances.
_ZERO = np.float32(0)


@kernel
def encode(values: Any, edges: Any, out: Any) -> None:
    """Code one column by the number of edges below each value. `edges` is padded with infinity to `N_CODES`."""
    for row in range(len(values)):
        value, below = values[row], 0
        for power in range(7, -1, -1):
            below += (edges[below + (1 << power) - 1] < value) << power
        out[row] = 0 if np.isnan(value) else FIRST_CODE + below


@inlined
def _derivatives(answers: Any, goal: Any, output: int, row: int) -> tuple[Any, Any]:
    """Return the weighted residual and hessian of the log loss, or of the squared error."""
    y, weights, classifies = goal
    answer = answers[output, row]
    truth = y[row] if len(answers) == 1 else np.float32(y[row] == output)
    curvature = answer * (np.float32(1) - answer) if classifies else np.float32(1)
    return weights[row] * (truth - answer), weights[row] * curvature


@kernel
def describe(answers: Any, goal: Any, sample: Any, lanes: Any, signs: Any, vectors: Any) -> None:
    """Write the sampled rows' vectors. Outputs that share a lane are added with their signs: a count sketch."""
    for row in sample:
        store(vectors, np.intp(row) * LANES, splat(_ZERO))
    share = np.float32(1 if len(answers) == 1 else 0.5)  # Two classes then weigh as their one log-odds would.
    for output in range(len(answers)):
        lane, sign = lanes[output], signs[output]
        for row in sample:
            residual, hessian = _derivatives(answers, goal, output, row)
            vectors[row, lane] += sign * residual
            vectors[row, HESSIAN] += share * hessian
            vectors[row, COUNT] = 1


@kernel
def _count(codes: Any, layout: Any, vectors: Any, rows: Any, histogram: Any) -> None:
    """Sum the rows' vectors by slot, for each column."""
    columns, starts, shifts, offsets, _ = layout
    for slot in range(starts[-1]):
        store(histogram, slot * LANES, splat(_ZERO))
    for i in range(0, len(columns), 2):  # Two columns a pass share the loading of the row.
        j = min(i + 1, len(columns) - 1)
        first, first_start, first_shift, first_offset = codes[columns[i]], starts[i], shifts[i], offsets[i]
        second, second_start, second_shift, second_offset = codes[columns[j]], starts[j], shifts[j], offsets[j]
        for row in rows:
            vector = load(vectors, np.intp(row) * LANES)
            at = (first_start + ((first[row] + first_offset) >> first_shift)) * LANES
            store(histogram, at, load(histogram, at) + vector)
            if j > i:
                at = (second_start + ((second[row] + second_offset) >> second_shift)) * LANES
                store(histogram, at, load(histogram, at) + vector)


@inlined
def _best_cut(sums: Any, n_slots: int, total: Any, rules: Any, tile: Any) -> tuple[Any, int]:
    """Given the running sums of slots, return the best worth of two sides, and the last slot of the left one."""
    n_gradients, ridge, least_rows = rules
    best, cut = _ZERO, -1
    for start in range(0, n_slots, LANES):
        store(tile, 0, transpose(load_tile(sums, start * LANES)))
        left, right = splat(_ZERO), splat(_ZERO)
        for lane in range(n_gradients):
            part = load(tile, lane * LANES)
            left, right = left + part * part, right + (part - total[lane]) * (part - total[lane])
        hessian, count = load(tile, HESSIAN * LANES), load(tile, COUNT * LANES)
        # Rounding can leave a difference of hessians below zero.
        worth = left / (maximum(hessian, _ZERO) + ridge) + right / (maximum(total[HESSIAN] - hessian, _ZERO) + ridge)
        loss = where(minimum(count, total[COUNT] - count) < least_rows, splat(_ZERO), _ZERO - worth)
        least = least_lane(loss)
        if -least > best:
            best, cut = -least, start + lowest_bit(bits(loss == least))
    return best, cut


@kernel
def _order_levels(slots: Any, n_slots: int, n_gradients: int, ridge: Any, order: Any) -> int:
    """Sort levels by their step along the gradient that differs most among them. Return how many have rows."""
    widest, along = -1.0, 0
    for lane in range(n_gradients):
        spread, residual, hessian = 0.0, 0.0, 0.0
        for slot in range(n_slots):
            spread += slots[slot, lane] ** 2 / (slots[slot, HESSIAN] + ridge)
            residual, hessian = residual + slots[slot, lane], hessian + slots[slot, HESSIAN]
        spread -= residual**2 / (hessian + ridge)
        if spread > widest:
            widest, along = spread, lane
    n_seen = 0
    for slot in range(n_slots):
        if slots[slot, COUNT] > 0:
            step, place = slots[slot, along] / (slots[slot, HESSIAN] + ridge), n_seen
            while place and slots[order[place - 1], along] / (slots[order[place - 1], HESSIAN] + ridge) > step:
                order[place] = order[place - 1]
                place -= 1
            order[place] = slot
            n_seen += 1
    return n_seen


@kernel
def _best_split(histogram: Any, layout: Any, total: Any, noise: Any, rules: Any, scratch: Any) -> tuple[Any, int]:
    """Return the best split's gain and its place in the layout, or -1. The slots that go right are left in `sides`."""
    columns, starts, _, _, is_category = layout
    n_gradients, ridge, _ = rules
    sums, tile, order, sides = scratch
    unsplit = _ZERO
    for lane in range(n_gradients):
        unsplit += total[lane] * total[lane] / (total[HESSIAN] + ridge)
    best, chosen, cut, gaps_left = unsplit * np.float32(1.00001), -1, 0, False
    for i in range(len(columns)):
        start, n_slots, handicap = starts[i], starts[i + 1] - starts[i], _ZERO
        for with_gaps in range(2 if histogram[start, COUNT] > 0 and not is_category[i] else 1):
            running = load(histogram, start * LANES) if with_gaps else splat(_ZERO)
            if is_category[i]:
                n_seen = _order_levels(histogram[start:], n_slots, n_gradients, ridge, order)
                handicap = np.float32(_CHANCE_GAIN_PER_LEVEL * max(n_seen - 2, 0) * noise)
                for place in range(n_slots):
                    if place < n_seen:
                        running = running + load(histogram, (start + order[place]) * LANES)
                    store(sums, place * LANES, running)
            else:
                store(sums, 0, running)
                for slot in range(1, n_slots):
                    running = running + load(histogram, (start + slot) * LANES)
                    store(sums, slot * LANES, running)
            worth, last = _best_cut(sums, n_slots, total, rules, tile)
            if last >= 0 and worth - handicap > best:
                best, chosen, cut, gaps_left = worth - handicap, i, last, with_gaps == 1
    if chosen >= 0:
        slots = histogram[starts[chosen] : starts[chosen + 1]]
        if is_category[chosen]:
            for place in range(_order_levels(slots, len(slots), n_gradients, ridge, order)):
                sides[order[place]] = place > cut
        else:
            _part_numbers(slots, cut, gaps_left, sides)
        _send_unseen_with_most(slots, len(slots) if is_category[chosen] else 1, sides)
    return best - unsplit, chosen


@inlined
def _part_numbers(slots: Any, cut: int, gaps_left: bool, sides: Any) -> None:
    """Cut halfway between the nearest slots that have rows. If gaps stand alone, all numbers stay together."""
    below, above = cut, cut + 1
    while below > 0 and slots[below, COUNT] == 0:
        below -= 1
    while above < len(slots) and slots[above, COUNT] == 0:
        above += 1
    middle = 0 if below == 0 else above if above == len(slots) else (below + above - 1) // 2
    for slot in range(len(slots)):
        sides[slot] = slot > middle
    sides[0] = not gaps_left


@inlined
def _send_unseen_with_most(slots: Any, n_unordered: int, sides: Any) -> None:
    """Send the gaps or levels that no row of the node has to its larger side."""
    lead = 0.0
    for slot in range(len(slots)):
        lead += slots[slot, COUNT] if sides[slot] else -slots[slot, COUNT]
    for slot in range(n_unordered):
        if slots[slot, COUNT] == 0:
            sides[slot] = lead > 0


@inlined
def _noise(vectors: Any, rows: Any, n_gradients: int, hessian: Any, squares: Any) -> float:
    """Return what one degree of freedom gains by chance: between the share of one gradient, and that of all."""
    running = splat(_ZERO)
    for row in rows:
        vector = load(vectors, np.intp(row) * LANES)
        running = running + vector * vector
    store(squares, 0, running)
    largest, together = 0.0, 0.0
    for lane in range(n_gradients):
        largest, together = max(largest, squares[lane]), together + squares[lane]
    return float(np.sqrt(largest * together) / hessian)


@inlined
def _goes_right(right: Any, node: Any, code: Any) -> Any:
    return (right[node, np.uint8(code >> 3)] >> (code & 7)) & 1


@inlined
def _partition(rows: Any, codes: Any, right: Any, node: int, spare: Any) -> int:
    """Move the rows that go left to the front, in order, and return their number."""
    n_left = n_right = 0
    for row in rows:
        side: Any = np.intp(_goes_right(right, node, codes[row]))
        rows[np.uintp(n_left)] = spare[np.uintp(n_right)] = row
        n_left, n_right = n_left + 1 - side, n_right + side
    for place in range(n_right):
        rows[n_left + place] = spare[place]
    return n_left


@kernel
def grow(codes: Any, layout: Any, vectors: Any, sample: Any, rules: Any, room: Any, tree: Any, gains: Any) -> int:
    """Grow a tree on the rows `sample`, which it reorders. Add to the columns' `gains`, and return the number of nodes.

    `layout` has the columns to try and, for each, its first slot, the shift and offset that take a code to its slot,
    and whether it is a category. `room` holds a histogram for each level of the tree, and so sets its depth.
    """
    columns, starts, shifts, offsets, is_category = layout
    column, child, right = tree
    n_gradients, ridge, least_rows = rules
    sides, tile = np.zeros(N_CODES, np.uint8), np.empty(LANES * LANES, np.float32)
    scratch = np.empty(N_CODES * LANES, np.float32), tile, np.empty(N_CODES, np.intp), sides
    total, spare = np.empty(LANES, np.float32), np.empty(len(sample), np.uint32)
    has_categories, depth = False, len(room)
    for flag in is_category:
        has_categories |= flag
    _count(codes, layout, vectors, sample, room[0])
    waiting, n_nodes = [(0, 0, len(sample), 0)], 1
    column[0] = child[0] = 0
    while waiting:
        node, start, stop, level = waiting.pop()
        place, rows = len(waiting), sample[start:stop]
        if level == depth or len(rows) < 2 * least_rows:
            continue
        histogram, running = room[place], splat(_ZERO)
        for slot in range(starts[1]):
            running = running + load(histogram, slot * LANES)
        store(total, 0, running)
        noise = _noise(vectors, rows, n_gradients, total[HESSIAN] + ridge, tile) if has_categories else 0.0
        gain, i = _best_split(histogram, layout, total, noise, rules, scratch)
        if i < 0:
            continue
        gains[columns[i]] += gain
        column[node], child[node] = columns[i], n_nodes
        for code in range(min((starts[i + 1] - starts[i] << shifts[i]) - offsets[i], N_CODES)):
            right[node, code >> 3] |= sides[(code + offsets[i]) >> shifts[i]] << (code & 7)
        middle = start + _partition(rows, codes[columns[i]], right, node, spare)
        smaller, larger = (n_nodes, start, middle, level + 1), (n_nodes + 1, middle, stop, level + 1)
        if middle - start > stop - middle:
            smaller, larger = larger, smaller
        if level + 1 < depth:  # The larger child's histogram is what the smaller one leaves of their parent's.
            counted = room[place + 1]
            _count(codes, layout, vectors, sample[smaller[1] : smaller[2]], counted)
            for at in range(0, starts[-1] * LANES, LANES):
                store(histogram, at, load(histogram, at) - load(counted, at))
        for entry in (larger, smaller):
            column[entry[0]], child[entry[0]] = 0, entry[0]
            waiting.append(entry)
        n_nodes += 2
    return n_nodes


@kernel
def descend(codes: Any, tree: Any, root: int, depth: int, leaves: Any) -> None:
    """Find each row's leaf."""
    column, child, right = tree
    for row in range(len(leaves)):
        leaves[row] = root
    for _ in range(depth):
        for row in range(len(leaves)):
            node = leaves[row]
            leaves[row] = child[node] + _goes_right(right, node, codes[column[node], row])


@kernel
def fit_leaves(answers: Any, goal: Any, leaves: Any, rate: float, ridge: float, steps: Any) -> None:
    """Write a shrunken Newton step for each output and node, from all the training rows."""
    y, _, classifies = goal
    sums = np.empty((steps.shape[1], 2))
    longest = _LONGEST_STEP if classifies else np.inf
    for output in range(len(answers)):
        for node in range(len(sums)):
            sums[node, 0], sums[node, 1] = 0, ridge
        for row in range(len(y)):
            residual, hessian = _derivatives(answers, goal, output, row)
            sums[leaves[row], 0] += residual
            sums[leaves[row], 1] += hessian
        for node in range(len(sums)):
            steps[output, node] = rate * min(max(sums[node, 0] / sums[node, 1], -longest), longest)


@kernel
def add_steps(steps: Any, leaves: Any, scores: Any) -> None:
    for output in range(len(scores)):
        for row in range(len(leaves)):
            scores[output, row] += steps[output, leaves[row]]


@kernel
def add_trees(codes: Any, nodes: Any, roots: Any, depth: int, steps: Any, scores: Any) -> None:
    leaves = np.empty(codes.shape[1], np.uint32)
    for root in roots:
        descend(codes, nodes, root, depth, leaves)
        add_steps(steps, leaves, scores)
