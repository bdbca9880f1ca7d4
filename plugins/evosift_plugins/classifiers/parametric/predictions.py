"""From the scores of the classes to an evaluator's predictions, shares and probabilities."""

import math
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from evosift.scoring import Floats, FoldedData, HeldOut, Indices, Split
from evosift_plugins.classifiers.parametric.base import TIE
from evosift_plugins.kernels.compiling import kernel

_TAYLOR = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_LN2_HIGH, _LN2_LOW = 0.693359375, -2.121944400546905827679e-4  # The first has 9 bits, so its multiples are exact.
_ROUNDER = 1.5 * 2.0**52  # Adding it leaves the nearest whole number in the last bits.
_UNDERFLOW = -745.0


def blank_answers(n_subsets: int, data: FoldedData, *, soft: bool, probabilities: bool) -> tuple[HeldOut, Any]:
    """Return answers that are yet to be written, and the same arrays as `decide` takes them."""
    shape = n_subsets, len(data.test_rows)
    labels, shares = np.empty(shape, np.int32), np.empty(shape if soft else (0, 0))
    table = np.zeros((*shape, len(data.classes)) if probabilities else (0, 0, 0))
    return HeldOut(labels, shares if soft else None, None, table if probabilities else None), (labels, shares, table)


def classes_seen(codes: Indices, split: Split) -> tuple[Indices, Indices, Indices]:
    """Return the classes that have training rows, their counts, and each test row's place among them, or -1."""
    seen, counts = np.unique(codes[split.train], return_counts=True)
    places = np.full(codes.max() + 1, -1)
    places[seen] = np.arange(len(seen))
    return seen, counts, places[codes[split.test]]


def held_out(scores: Iterable[Floats], n_subsets: int, data: FoldedData, *, soft: bool, probabilities: bool) -> HeldOut:
    """Turn each subset's scores (classes, test rows) into the answers that a `ScoringClassifier` gives."""
    answer, out = blank_answers(n_subsets, data, soft=soft, probabilities=probabilities)
    seen, truth = np.arange(len(data.classes)), data.codes[data.test_rows]
    for number, table in enumerate(scores):
        decide(table, seen, truth, TIE, number, 0, out)
    return answer


@partial(kernel, fastmath={"contract"})
def weigh(scores: Any, best: Any, bar: Any, totals: Any) -> None:
    """Replace scores by exp(score - best), or by 1 from `bar` up, and add them to `totals`.

    The library's exp takes one number at a time. This one, 2^k exp(r) for |r| <= ln(2) / 2, runs in vectors.
    """
    for i in range(len(totals)):
        x = 0.0 if scores[i] >= bar[i] else scores[i] - best[i]
        vanishes = x < _UNDERFLOW
        x = 0.0 if vanishes else x
        rounded = x * (1 / math.log(2)) + _ROUNDER
        k = rounded - _ROUNDER
        r, series = x - k * _LN2_HIGH - k * _LN2_LOW, 0.0
        for factor in _TAYLOR:
            series = series * r + factor
        power = np.int64((np.float64(rounded).view(np.int64) + 1023 + 64) << 52).view(np.float64)  # 2^(k + 64)
        scores[i] = 0.0 if vanishes else series * power * 2.0**-64
        totals[i] += scores[i]


@kernel
def decide(scores: Any, seen: Any, truth: Any, tie: float, number: int, at: int, out: Any) -> bool:
    """Write the answers of subset `number` from row `at` on, and tell whether every row had one clear winner.

    `scores` (classes, rows) are overwritten. Their classes have the codes `seen`, and `truth` is each row's place
    among those, or -1. Scores within `tie` of the best, relative to its size, go to the first class.
    """
    labels, shares, table = out
    size, n_classes, work = len(truth), len(seen), np.empty((4, len(truth)))
    best, bar, winners, totals = work[0], work[1], work[2], work[3]
    for i in range(size):
        best[i], winners[i], totals[i] = -np.inf, seen[0], 0.0
    for c in range(n_classes):
        values = scores[c]
        for i in range(size):
            best[i] = values[i] if values[i] > best[i] else best[i]
    for i in range(size):
        bar[i] = best[i] - tie * (1 + abs(best[i]))
    for c in range(n_classes - 1, -1, -1):
        values, code = scores[c], float(seen[c])
        for i in range(size):
            winners[i] = code if values[i] >= bar[i] else winners[i]
            totals[i] += 1.0 if values[i] >= bar[i] else 0.0
    answers, unclear = labels[number][at : at + size], 0
    for i in range(size):
        answers[i] = np.int32(winners[i])
        unclear += totals[i] != 1
        totals[i] = 0.0
    for c in range(n_classes if len(shares) or len(table) else 0):
        weigh(scores[c], best, bar, totals)
    for i in range(size if len(shares) else 0):
        shares[number, at + i] = scores[truth[i], i] / totals[i] if truth[i] >= 0 else 0.0
    for i in range(size if len(table) else 0):
        for c in range(n_classes):
            table[number, at + i, seen[c]] = scores[c, i] / totals[i]
    return unclear == 0
