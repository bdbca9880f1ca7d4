"""Penalised logistic regression, by the very steps that scikit-learn's L-BFGS takes.

Its solver stops short of the optimum, so only the same steps give the same predictions.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from evosift.scoring import Floats, Indices
from evosift_plugins.classifiers.parametric.algebra import dot, summing, total
from evosift_plugins.classifiers.parametric.logistic.linesearch import CURVATURE, DECREASE, next_step
from evosift_plugins.classifiers.parametric.predictions import decide, weigh
from evosift_plugins.kernels.compiling import inlined, kernel

_MEMORY = 10
_MOST_TRIALS = 6
_EPSILON = 2.0**-52
_MOST_DRIFT = 1e-4  # Of scores that become probabilities. They usually drift by a thousandth of the bound.
LONGEST_LOG_ODDS = 600.0  # Not far beyond it, the smaller probability rounds to 0.


class Fold(NamedTuple):
    """What one split asks of the solver."""

    train: Indices  # Sorted by class.
    ends: Indices  # Where each class ends in `train`.
    weights: Floats  # Of one row of each class. All rows together weigh 1.
    test: Indices
    truth: Indices  # Each test row's place in `seen`, or -1.
    seen: Indices  # The classes that have training rows.
    penalty: float
    intercept: bool
    tolerance: float
    most_steps: int


@kernel
def _score(coefficients: Any, points: Any, scores: Any) -> None:
    """Fill `scores` (class, row). Equal rows get equal scores, which BLAS does not promise."""
    scores[:] = 0.0
    for at in range(len(coefficients)):
        values = scores[len(scores) - len(coefficients) // len(points) + at // len(points)]
        _add(values, values, coefficients[at], points[at % len(points)])


@inlined
def _loss(coefficients: Any, points: Any, fold: Any, scores: Any, sums: Any, gradient: Any) -> float:
    """Return the weighted log loss and its penalty, and fill in their gradient."""
    ends, weights, width = fold.ends, fold.weights, len(points)
    loss, tops, totals = 0.0, sums[0], sums[1]
    n_free = len(coefficients) // width
    for row in range(len(tops)):
        tops[row], totals[row], scores[0, row] = -np.inf, 0.0, 0.0
    np.dot(coefficients.reshape(n_free, width), points, scores[len(scores) - n_free :])
    for code in range(len(ends)):
        values = scores[code]
        loss -= weights[code] * total(values[ends[code - 1] if code else 0 : ends[code]])
        for row in range(len(tops)):
            tops[row] = max(tops[row], values[row])
    for code in range(len(ends)):
        weigh(scores[code], tops, tops, totals)
    for code in range(len(ends)):
        start, stop = ends[code - 1] if code else 0, ends[code]
        logs, factors = total(tops[start:stop]), totals[start:stop]
        for first in range(0, len(factors), 64):
            logs += math.log(_product(factors[first : first + 64]))
        loss += weights[code] * logs
        for row in range(len(factors)):
            factors[row] = weights[code] / factors[row]
    for code in range(len(ends) - n_free, len(ends)):  # Scores become the derivatives of the loss by them.
        values = scores[code]
        for row in range(len(values)):
            values[row] *= totals[row]
        own = values[ends[code - 1] if code else 0 : ends[code]]
        for row in range(len(own)):
            own[row] -= weights[code]
    np.dot(scores[len(scores) - n_free :], points.T, gradient.reshape(n_free, width))
    for first in range(0, len(gradient), width):
        for at in range(first, first + width - fold.intercept):
            loss += fold.penalty / 2 * coefficients[at] ** 2
            gradient[at] += fold.penalty * coefficients[at]
    return loss


@summing
def _product(values: Any) -> float:
    product = 1.0
    for at in range(len(values)):
        product *= values[at]
    return product


@inlined
def _add(target: Any, start: Any, factor: float, direction: Any) -> None:
    for at in range(len(target)):
        target[at] = start[at] + factor * direction[at]


@inlined
def _aim(direction: Any, gradient: Any, moves: Any, changes: Any, curvatures: Any, count: int) -> None:
    """The two-loop recursion (Nocedal 1980) on the last ten of `count` steps."""
    alphas, oldest = np.empty(_MEMORY), max(count - _MEMORY, 0)
    _add(direction, gradient, -2.0, gradient)
    for step in range(count - 1, oldest - 1, -1):
        slot = step % _MEMORY
        alphas[slot] = dot(moves[slot], direction) / curvatures[slot]
        _add(direction, direction, -alphas[slot], changes[slot])
    if count:
        slot = (count - 1) % _MEMORY
        factor = curvatures[slot] / dot(changes[slot], changes[slot])
        for at in range(len(direction)):
            direction[at] *= factor
    for step in range(oldest, count):
        slot = step % _MEMORY
        _add(direction, direction, alphas[slot] - dot(changes[slot], direction) / curvatures[slot], moves[slot])


@kernel
def fit(columns: Any, subset: Any, fold: Any) -> tuple[Floats, int]:
    """Return the coefficients and the steps taken, or -1 if the solver's path is in doubt.

    Coefficients are flat (class, column). Of two classes, only the second has any.
    """
    points, n_classes = _gather(columns, subset, fold.train, fold.intercept), len(fold.ends)
    size = len(points) * (n_classes if n_classes > 2 else 1)
    scores, sums = np.empty((n_classes, len(fold.train))), np.empty((2, len(fold.train)))
    moves, changes, curvatures = np.empty((_MEMORY, size)), np.empty((_MEMORY, size)), np.empty(_MEMORY)
    here, there, direction = np.zeros(size), np.zeros(size), np.zeros(size)
    gradient, new_gradient = np.zeros(size), np.zeros(size)
    best = other = start = 0.0, np.inf, 0.0
    count, trials, step, bracketed = -1, 0, 0.0, False
    while count < fold.most_steps and trials < _MOST_TRIALS and math.isfinite(step):
        _add(there, here, step, direction)
        trial = step, _loss(there, points, fold, scores, sums, new_gradient), dot(new_gradient, direction)
        lower = trial[1] <= start[1] + DECREASE * step * start[2]
        if not (lower and abs(trial[2]) <= -CURVATURE * start[2]):
            if not lower and trial[1] <= best[1]:  # The paper changes the function here, which is rare.
                break
            best, other, step, bracketed = next_step(best, other, trial, bracketed)
            trials += 1
            continue
        if count >= 0:
            slot = count % _MEMORY
            _add(moves[slot], there, -1.0, here)
            _add(changes[slot], new_gradient, -1.0, gradient)
            curvatures[slot] = (trial[2] - start[2]) * step
        here, there, gradient, new_gradient, count, steepest = there, here, new_gradient, gradient, count + 1, 0.0
        for at in range(size):
            steepest = max(steepest, abs(gradient[at]))
        if steepest <= fold.tolerance and count < fold.most_steps:
            return here, count
        if start[1] - trial[1] <= 1000 * _EPSILON * max(trial[1], 1):
            break
        _aim(direction, gradient, moves, changes, curvatures, count)
        best = other = start = 0.0, trial[1], dot(gradient, direction)
        trials, step, bracketed = 0, 1.0 if count else 1 / math.sqrt(-start[2]), False
    return here, -1


@kernel
def _gather(columns: Any, subset: Any, rows: Any, intercept: bool) -> Floats:
    """Return (column, row), with a last column of ones for an intercept."""
    points = np.empty((len(subset) + intercept, len(rows)))
    for column in range(len(points)):
        for row in range(len(rows)):
            points[column, row] = columns[subset[column], np.uintp(rows[row])] if column < len(subset) else 1.0
    return points


@kernel
def predict(columns: Any, members: Any, offsets: Any, fold: Any, start: int, out: Any, doubtful: Any) -> None:
    """Answer for a batch of subsets from test row `start` on. Skip the `doubtful` ones, and mark further ones."""
    scores, gives_probabilities = np.empty((len(fold.seen), len(fold.test))), len(out[2]) > 0
    for number in range(len(doubtful)):
        if doubtful[number]:
            continue
        subset = members[offsets[number] : offsets[number + 1]]
        coefficients, steps = fit(columns, subset, fold)
        _score(coefficients, _gather(columns, subset, fold.test, fold.intercept), scores)
        largest = 0.0
        for score in scores.ravel():
            largest = max(largest, abs(score))
        # Rounding sets two solvers apart, tenfold in some 10 steps, and in proportion to the scores.
        drift = 10.0 ** (steps / 10 - 11) * (1 + largest)
        is_vague = gives_probabilities and (drift > _MOST_DRIFT or (len(scores) == 2 and largest > LONGEST_LOG_ODDS))
        doubtful[number] = steps < 0 or is_vague or not decide(scores, fold.seen, fold.truth, drift, number, start, out)
