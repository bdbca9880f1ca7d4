"""Compiled ratings of base classifiers, and the evidence that their outputs then give.

`outputs` has the shape (blocks, outputs, rows). Between the classes a and b of a pair, a classifier says
`outputs[:, left] - outputs[:, right]`, positive for a. Each row of `pairs` is (a, b, left, right).
"""

from typing import Any

import numpy as np

from evosift_plugins.classifiers.simd import kernel

_SILENT = 1e-9  # An output this small is a tie, whichever way it was rounded.
_KNOTS = 5
_REACH = 2.0  # The knots span so many standard deviations of the output, each way.


@kernel
def _tamed(output: float) -> float:
    """Shorten the long tails of distance-based outputs, and leave small ones as they are."""
    return output / np.sqrt(1 + abs(output))


@kernel
def _side(output: float) -> float:
    return (output > _SILENT) * 1.0 - (output < -_SILENT) * 1.0


@kernel
def _knot(output: float, center: float, gain: float) -> tuple[int, float]:
    """Return the knot below a tamed output, and how far on it is to the next."""
    place = min(max((output - center) * gain + (_KNOTS - 1) / 2, 0.0), _KNOTS - 1.0)
    below = min(max(int(place), 0), _KNOTS - 2)
    return below, place - below


@kernel
def rate(outputs: Any, pairs: Any, starts: Any) -> Any:
    """Rate held-out outputs, whose rows are sorted by class. Both classes of a pair count alike.

    Return the accuracy (blocks, pairs), and curves (blocks, pairs, 2 + knots): the centre and gain that
    place an output among the knots, then the log-odds at each knot that the row is of the first class.
    """
    accuracy, curves = np.zeros((len(outputs), len(pairs))), np.empty((len(outputs), len(pairs), 2 + _KNOTS))
    values, masses = np.empty(outputs.shape[2]), np.empty((2, _KNOTS))
    for block in range(len(outputs)):
        for pair in range(len(pairs)):
            left, right = outputs[block, pairs[pair, 2]], outputs[block, pairs[pair, 3]]
            center, variance, rarity = 0.0, _SILENT, 0.0
            for side in range(2):
                start, stop = starts[pairs[pair, side]], starts[pairs[pair, side] + 1]
                total, lead = 0.0, 0.0
                for row in range(start, stop):
                    values[row] = _tamed(left[row] - right[row])
                    total += values[row]
                    lead += _side(left[row] - right[row])
                center += total / (stop - start) / 2
                accuracy[block, pair] += (1 + (1 - 2 * side) * lead / (stop - start)) / 4
                rarity += 0.5 / (stop - start)
            for side in range(2):
                own = values[starts[pairs[pair, side]] : starts[pairs[pair, side] + 1]]
                for value in own:
                    variance += (value - center) ** 2 / (2 * len(own))
            gain = (_KNOTS - 1) / (2 * _REACH * np.sqrt(variance))
            masses[:] = rarity  # One imaginary row of each class at each knot.
            for side in range(2):
                own = values[starts[pairs[pair, side]] : starts[pairs[pair, side] + 1]]
                for value in own:
                    below, onward = _knot(value, center, gain)
                    masses[side, below] += (1 - onward) / len(own)
                    masses[side, below + 1] += onward / len(own)
            curves[block, pair, 0], curves[block, pair, 1] = center, gain
            for knot in range(_KNOTS):
                curves[block, pair, 2 + knot] = np.log(masses[0, knot] / masses[1, knot])
    return accuracy, curves


@kernel
def add_evidence(outputs: Any, pairs: Any, ratings: Any, share: float, scores: Any) -> None:
    """Add each pair's evidence, times `share`, to its first class's scores and take it from the second's.

    `ratings` are the curves of `rate`, or one weight for a plain vote. `scores` is (blocks, classes, rows).
    """
    curved, evidence = ratings.shape[2] > 1, np.empty(outputs.shape[2])
    for block in range(len(outputs)):
        for pair in range(len(pairs)):
            left, right = outputs[block, pairs[pair, 2]], outputs[block, pairs[pair, 3]]
            rating, first, second = ratings[block, pair], scores[block, pairs[pair, 0]], scores[block, pairs[pair, 1]]
            for row in range(len(evidence)):
                evidence[row] = _tamed(left[row] - right[row]) if curved else _side(left[row] - right[row])
            for row in range(len(evidence) if curved else 0):
                below, onward = _knot(evidence[row], rating[0], rating[1])
                evidence[row] = rating[2 + below] + onward * (rating[3 + below] - rating[2 + below])
            weight = share if curved else share * rating[0]
            for row in range(len(evidence)):
                first[row] += weight * evidence[row]
                second[row] -= weight * evidence[row]
