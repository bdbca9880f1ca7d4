"""Compiled ratings of base classifiers, and the evidence that their outputs then give.

`outputs` has the shape (blocks, outputs, rows). Between the classes a and b of a pair, a classifier says
`outputs[:, left] - outputs[:, right]`, positive for a. Each row of `pairs` is (a, b, left, right).
"""

from typing import Any

import numpy as np

from evosift_plugins.compiling import kernel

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
def _place(tamed: float, center: float, gain: float) -> float:
    """Return where an output lies among the knots, which are numbered from 0."""
    place = (tamed - center) * gain + (_KNOTS - 1) / 2
    return min(place, _KNOTS - 1.0) if place > 0 else 0.0


@kernel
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


@kernel
def curves(outputs: Any, pairs: Any, starts: Any) -> Any:
    """Return (blocks, pairs, 2 + knots) for held-out outputs, whose rows are sorted by class.

    A curve is the centre and gain that place an output among the knots, then the log-odds at each knot that
    the row is of the pair's first class. Both classes count alike.
    """
    found = np.empty((len(outputs), len(pairs), 2 + _KNOTS))
    values, sizes = np.empty((2, outputs.shape[2])), np.empty(2, np.intp)
    masses = np.empty((2, _KNOTS + 1))  # A row right on the last knot adds 0 to one more.
    for block in range(len(outputs)):
        for pair in range(len(pairs)):
            center, variance = 0.0, _SILENT
            for side in range(2):
                start = np.uintp(starts[pairs[pair, side]])
                sizes[side], total = starts[pairs[pair, side] + 1] - start, 0.0
                left, right = np.uintp(pairs[pair, 2]), np.uintp(pairs[pair, 3])
                for i in range(sizes[side]):
                    row = start + np.uintp(i)
                    values[side, i] = _tamed(outputs[block, left, row] - outputs[block, right, row])
                for i in range(sizes[side]):
                    total += values[side, i]
                center += total / sizes[side] / 2
            for side in range(2):
                total = 0.0
                for i in range(sizes[side]):
                    total += (values[side, i] - center) ** 2
                variance += total / sizes[side] / 2
            gain = (_KNOTS - 1) / (2 * _REACH * np.sqrt(variance))
            masses[:] = 0.0
            for side in range(2):
                for i in range(sizes[side]):
                    values[side, i] = _place(values[side, i], center, gain)
                for i in range(sizes[side]):
                    below = np.int32(values[side, i])
                    onward = values[side, i] - below
                    masses[side, np.uintp(below)] += 1 - onward
                    masses[side, np.uintp(below + 1)] += onward
            extra = (1 / sizes[0] + 1 / sizes[1]) / 2  # One imaginary row of each class at each knot.
            found[block, pair, 0], found[block, pair, 1] = center, gain
            for knot in range(_KNOTS):
                odds = (masses[0, knot] / sizes[0] + extra) / (masses[1, knot] / sizes[1] + extra)
                found[block, pair, 2 + knot] = np.log(odds)
    return found


@kernel
def add_evidence(outputs: Any, pairs: Any, ratings: Any, share: float, scores: Any) -> None:
    """Add each pair's evidence, times `share`, to its first class's scores and take it from the second's.

    `ratings` are `curves`, or one weight for a plain vote. `scores` is (blocks, classes, rows).
    """
    places, evidence = np.empty(outputs.shape[2]), np.empty(outputs.shape[2])
    for block in range(len(outputs)):
        for pair in range(len(pairs)):
            left, right, rating = outputs[block, pairs[pair, 2]], outputs[block, pairs[pair, 3]], ratings[block, pair]
            if len(rating) == 1:
                for row in range(len(evidence)):
                    evidence[row] = rating[0] * _side(left[row] - right[row])
            else:
                center, gain, first = rating[0], rating[1], rating[2]
                for row in range(len(evidence)):
                    places[row], evidence[row] = _place(_tamed(left[row] - right[row]), center, gain), first
                for knot in range(_KNOTS - 1):  # A sum of ramps interpolates without looking anything up.
                    rise = rating[3 + knot] - rating[2 + knot]
                    for row in range(len(evidence)):
                        evidence[row] += rise * min(max(places[row] - knot, 0.0), 1.0)
            for side in range(2):
                own, weight = scores[block, pairs[pair, side]], share * (1 - 2 * side)
                for row in range(len(evidence)):
                    own[row] += weight * evidence[row]
