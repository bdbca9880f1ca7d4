"""Compiled ratings of base classifiers, and the evidence that their outputs then give.

`outputs` has the shape (blocks, outputs, rows). Between the classes a and b of a pair, a classifier says
`outputs[:, left] - outputs[:, right]`, positive for a. Each row of `pairs` is (a, b, left, right).
"""

from typing import Any

import numpy as np

from evosift_plugins.classifiers.parametric.algebra import summing

_SILENT = 1e-9  # An output this small is a tie, whichever way it was rounded.
_KNOTS = 5  # They lie one standard deviation of the output apart.


@summing
def _tamed(output: float) -> float:
    """Shorten the long tails of distance-based outputs, and leave small ones as they are."""
    return output / np.sqrt(1 + abs(output))


@summing
def _side(output: float) -> float:
    return (output > _SILENT) * 1.0 - (output < -_SILENT) * 1.0


@summing
def _ramps(tamed: float, center: float, gain: float) -> tuple[float, float, float, float]:
    """Return how much of each step between two knots lies below an output. These interpolate with no look-up."""
    place = (tamed - center) * gain + 2
    place = place if place > 0 else 0.0
    a, b = place if place < 1 else 1.0, place if place < 2 else 2.0
    c, d = place if place < 3 else 3.0, place if place < 4 else 4.0
    return a, b - a, c - b, d - c


@summing
def accuracies(outputs: Any, pairs: Any, starts: Any) -> Any:
    """Return the balanced accuracy (blocks, pairs) of held-out outputs, whose rows are sorted by class."""
    found = np.zeros((len(outputs), len(pairs)))
    for block in range(len(outputs)):
        for pair in range(len(pairs)):
            for side in range(2):
                start, stop, lead = starts[pairs[pair, side]], starts[pairs[pair, side] + 1], 0.0
                for row in range(start, stop):
                    lead += _side(outputs[block, pairs[pair, 2], row] - outputs[block, pairs[pair, 3], row])
                found[block, pair] += (1 + (1 - 2 * side) * lead / (stop - start)) / 4
    return found


@summing
def curves(outputs: Any, pairs: Any, starts: Any) -> Any:
    """Return (blocks, pairs, 2 + knots) for held-out outputs, whose rows are sorted by class.

    A curve is the centre and gain that place an output among the knots, then the log-odds at each knot that
    the row is of the pair's first class. Both classes count alike.
    """
    found, values = np.empty((len(outputs), len(pairs), 2 + _KNOTS)), np.empty((2, outputs.shape[2]))
    sizes, masses = np.empty(2, np.intp), np.empty((2, _KNOTS))
    for block in range(len(outputs)):
        for pair in range(len(pairs)):
            left, right = outputs[block, pairs[pair, 2]], outputs[block, pairs[pair, 3]]
            center, variance = 0.0, _SILENT
            for side in range(2):
                start = np.uintp(starts[pairs[pair, side]])
                sizes[side], total = starts[pairs[pair, side] + 1] - start, 0.0
                for i in range(sizes[side]):
                    values[side, i] = value = _tamed(left[start + np.uintp(i)] - right[start + np.uintp(i)])
                    total += value
                center += total / sizes[side] / 2
            for side in range(2):
                total = 0.0
                for i in range(sizes[side]):
                    total += (values[side, i] - center) ** 2
                variance += total / sizes[side] / 2
            gain = 1 / np.sqrt(variance)
            extra = (1 / sizes[0] + 1 / sizes[1]) / 2  # One imaginary row of each class at each knot.
            for side in range(2):
                a = b = c = d = 0.0
                for i in range(sizes[side]):
                    p, q, r, s = _ramps(values[side, i], center, gain)
                    a, b, c, d = a + p, b + q, c + r, d + s
                for knot, mass in enumerate((sizes[side] - a, a - b, b - c, c - d, d)):
                    masses[side, knot] = mass / sizes[side] + extra
            found[block, pair, 0], found[block, pair, 1] = center, gain
            for knot in range(_KNOTS):
                found[block, pair, 2 + knot] = np.log(masses[0, knot] / masses[1, knot])
    return found


@summing
def add_evidence(outputs: Any, pairs: Any, ratings: Any, share: float, scores: Any) -> None:
    """Add each pair's evidence, times `share`, to its first class's scores and take it from the second's.

    `ratings` are `curves`, or one weight for a plain vote. `scores` is (blocks, classes, rows).
    """
    for block in range(len(outputs)):
        for pair in range(len(pairs)):
            left, right, rating = outputs[block, pairs[pair, 2]], outputs[block, pairs[pair, 3]], ratings[block, pair]
            first, second = scores[block, pairs[pair, 0]], scores[block, pairs[pair, 1]]
            if len(rating) == 1:
                weight = rating[0] * share
                for row in range(len(left)):
                    evidence = weight * _side(left[row] - right[row])
                    first[row], second[row] = first[row] + evidence, second[row] - evidence
                continue
            center, gain, low = rating[0], rating[1], rating[2]
            a, b, c, d = rating[3] - low, rating[4] - rating[3], rating[5] - rating[4], rating[6] - rating[5]
            for row in range(len(left)):
                p, q, r, s = _ramps(_tamed(left[row] - right[row]), center, gain)
                evidence = share * (low + a * p + b * q + c * r + d * s)
                first[row], second[row] = first[row] + evidence, second[row] - evidence
