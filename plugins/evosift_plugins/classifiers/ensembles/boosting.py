"""Compiled rounds of boosting by SAMME (Zhu, Zou, Rosset and Hastie 2009)."""

from typing import Any

import numpy as np

from evosift_plugins.kernels.compiling import inlined, kernel

_ROUNDING = 1e-12  # Weights sum to 1. A member must be better by this much to displace an earlier one.


@kernel
def _reweigh(weights: Any, answers: Any, codes: Any, n_classes: int) -> tuple[float, float]:
    """Return a member's error and alpha, and shift weight to its mistakes. A useless one gets alpha 0."""
    error = 0.0
    for row in range(len(codes)):
        error += weights[row] * (answers[row] != codes[row])
    if error >= 1 - 1 / n_classes - _ROUNDING:
        return error, 0.0
    odds = (n_classes - 1) * (1 - error) / max(error, _ROUNDING)
    total = 1 - error + error * odds
    for row in range(len(codes)):
        weights[row] *= (odds if answers[row] != codes[row] else 1.0) / total
    return error, np.log(odds) / 2


@kernel
def _heaviest(weights: Any, codes: Any, sides: Any, sums: Any) -> tuple[int, int, float]:
    """Return the heaviest class on each of two sides, and the weight of the rows that they get right."""
    sums[:] = 0.0
    for row in range(len(codes)):
        sums[np.uintp(sides[row]), np.uintp(codes[row])] += weights[row]
    low = high = 0
    for code in range(sums.shape[1]):
        low = code if sums[0, code] > sums[0, low] + _ROUNDING else low
        high = code if sums[1, code] > sums[1, high] + _ROUNDING else high
    return low, high, sums[0, low] + sums[1, high]


@inlined
def _grow(sums: Any, side: int, code: int, weight: float, by_gini: bool, so_far: float) -> float:
    """Add a row to one side, and return its sum of squared class weights, or else its heaviest class's weight.

    Either follows from the one class that grew, so the cost does not depend on the number of classes.
    """
    before = sums[side, np.uintp(code)]
    sums[side, np.uintp(code)] = before + weight
    return so_far + weight * (2 * before + weight) if by_gini else max(so_far, before + weight)


@kernel
def _best_cut(weights: Any, order: Any, codes: Any, values: Any, by_gini: bool, best: float, scratch: Any) -> Any:
    """Return the last place below a sorted column's best cut, or -1 unless it beats `best`, and its purity.

    A side's purity is its weight, less its error or its Gini impurity.
    """
    sums, below, above, weights_below, weights_above = scratch
    sums[:], n_cuts, low, high, low_weight, high_weight = 0.0, len(order) - 1, 0.0, 0.0, 1e-300, 1e-300
    for place in range(n_cuts):  # Both sides grow in one loop, so that neither waits for its own last step.
        back = np.uintp(n_cuts - place)
        first, last = weights[np.uintp(order[place])], weights[np.uintp(order[back])]
        low, high = _grow(sums, 0, codes[place], first, by_gini, low), _grow(sums, 1, codes[back], last, by_gini, high)
        low_weight, high_weight = low_weight + first, high_weight + last
        below[place], weights_below[place], above[back], weights_above[back] = low, low_weight, high, high_weight
    for place in range(n_cuts if by_gini else 0):
        below[place] /= weights_below[place]
        above[place + 1] /= weights_above[place + 1]
    cut = -1
    for place in range(n_cuts):
        if below[place] + above[place + 1] > best + _ROUNDING and values[place] < values[place + 1]:
            best, cut = below[place] + above[place + 1], place
    return cut, best


@kernel
def boost_stumps(values: Any, orders: Any, by_gini: bool, codes: Any, n_classes: int, out: Any) -> int:
    """Boost over all stumps, given each column's sorted values and their rows. Return the rounds run."""
    members, labels, errors, alphas, thresholds = out
    n_rows = len(codes)
    weights, sides, answers = np.full(n_rows, 1 / n_rows), np.empty(n_rows, np.uint8), np.empty_like(codes)
    sums, sorted_codes = np.empty((2, n_classes)), np.empty_like(orders)
    scratch = sums, np.empty(n_rows), np.empty(n_rows), np.empty(n_rows), np.empty(n_rows)
    for j in range(len(values)):
        for place in range(n_rows):
            sorted_codes[j, place] = codes[orders[j, place]]
    for turn in range(len(members)):
        best, column, cut = 0.0, -1, -1
        for j in range(len(values)):
            place, best = _best_cut(weights, orders[j], sorted_codes[j], values[j], by_gini, best, scratch)
            if place >= 0:
                column, cut = j, place
        if column < 0:
            return turn
        for place in range(n_rows):
            sides[orders[column, place]] = place > cut
        labels[turn, 0], labels[turn, 1], _ = _heaviest(weights, codes, sides, sums)
        for row in range(n_rows):
            answers[row] = labels[turn, sides[row]]
        low, high = values[column, cut], values[column, cut + 1]
        middle = low / 2 + high / 2
        members[turn], thresholds[turn] = column, middle if middle < high else low
        errors[turn], alphas[turn] = _reweigh(weights, answers, codes, n_classes)
        if alphas[turn] == 0 or errors[turn] == 0:
            return turn + (alphas[turn] > 0)
    return len(members)


@kernel
def boost_pool(outputs: Any, by_side: bool, reuse: bool, codes: Any, n_classes: int, out: Any) -> int:
    """Boost over fixed members, whose outputs are classes or, if `by_side`, sides. Return the rounds run."""
    members, labels, errors, alphas = out
    n_rows = len(codes)
    weights, answers, sums = np.full(n_rows, 1 / n_rows), np.empty_like(codes), np.empty((2, n_classes))
    waiting = np.ones(len(outputs), np.bool_)
    for turn in range(len(members)):
        best, chosen = 0.0, -1
        for member in range(len(outputs)):
            low, high, right = 0, 0, 0.0
            if waiting[member] and by_side:
                low, high, right = _heaviest(weights, codes, outputs[member], sums)
            elif waiting[member]:
                for row in range(n_rows):
                    right += weights[row] * (outputs[member, row] == codes[row])
            if right > best + _ROUNDING:
                best, chosen, labels[turn, 0], labels[turn, 1] = right, member, low, high
        if chosen < 0:
            return turn
        members[turn], waiting[chosen] = chosen, reuse
        for row in range(n_rows):
            answers[row] = labels[turn, outputs[chosen, row]] if by_side else outputs[chosen, row]
        errors[turn], alphas[turn] = _reweigh(weights, answers, codes, n_classes)
        if alphas[turn] == 0 or errors[turn] == 0:
            return turn + (alphas[turn] > 0)
    return len(members)
