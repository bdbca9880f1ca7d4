"""Predictions from nearest neighbours, for a batch of subsets."""

from typing import Any

import numpy as np

from evosift.scoring import FoldedData, HeldOut, Subsets
from evosift_plugins.classifiers.neighbors.search import find_neighbors, pack
from evosift_plugins.classifiers.neighbors.rounds import Round, rounds_of
from evosift_plugins.classifiers.simd import LANES, inlined, kernel


class NeighborEvaluator:
    """The `Evaluator` of k nearest neighbours. Every split must have at least `k` training rows."""

    def __init__(self, data: FoldedData, k: int, by_distance: bool) -> None:
        self._data, self._k, self._by_distance = data, int(k), by_distance
        self._rounds: dict[bool, list[Round]] = {}

    def __call__(self, subsets: Subsets, *, soft: bool, probabilities: bool) -> HeldOut:
        data = self._data
        soft, probabilities = soft and not data.regression, probabilities and not data.regression
        if soft not in self._rounds:
            self._rounds[soft] = rounds_of(data, pure=soft)
        shape = len(subsets), len(data.test_rows)
        labels = np.empty(shape if not data.regression else (0, 0), np.int32)
        means = np.empty(shape if data.regression else (0, 0))
        shares, margins = np.empty((2, *shape) if soft else (2, 0, 0))
        table = np.zeros((*shape, len(data.classes)) if probabilities else (0, 0, 0))
        targets = data.classes.astype(np.float64) if data.regression else np.zeros(len(data.classes))
        columns, subsets = data.columns_of(subsets)
        for layout in self._rounds[soft]:
            inputs = columns, subsets.columns, subsets.offsets, layout, data.codes[layout.rows], targets
            _predict(*inputs, self._k, self._by_distance, labels, means, shares, margins, table)
        return HeldOut(
            means if data.regression else labels,
            shares if soft else None,
            margins if soft else None,
            table if probabilities else None,
        )


@inlined
def _weigh_by_distance(exact: Any, width: int, ranks: Any, place: int, neighbors: Any, weights: Any) -> None:
    """Weigh by inverse distance; as in scikit-learn, rows that coincide with the query take all the weight."""
    for slot in range(1, len(neighbors)):  # A fixed order, so that sums round alike in every layout.
        while slot > 0 and ranks[neighbors[slot]] < ranks[neighbors[slot - 1]]:
            neighbors[slot], neighbors[slot - 1] = neighbors[slot - 1], neighbors[slot]
            slot -= 1
    stride, coincide = width * LANES, False
    for slot, other in enumerate(neighbors):
        a, b, total = place // LANES * stride + place % LANES, other // LANES * stride + other % LANES, 0.0
        for at in range(0, stride, LANES):
            total += (exact[np.uintp(a + at)] - exact[np.uintp(b + at)]) ** 2
        weights[slot] = np.sqrt(total)
        coincide |= total == 0
    for slot in range(len(weights)):
        weights[slot] = (weights[slot] == 0) * 1.0 if coincide else 1 / weights[slot]


@kernel
def _predict(
    columns: Any,
    members: Any,
    offsets: Any,
    layout: Any,
    codes: Any,
    targets: Any,
    k: int,
    by_distance: bool,
    labels: Any,
    means: Any,
    shares: Any,
    margins: Any,
    table: Any,
) -> None:
    n_places, answers, widest = len(layout.rows), layout.answers, 0
    for number in range(len(offsets) - 1):
        widest = max(widest, offsets[number + 1] - offsets[number])
    exact, rough = np.empty(n_places * widest), np.empty(n_places * widest, np.float32)
    halves, reach = np.empty(n_places, np.float32), np.empty((2, len(answers)), np.float32)
    found, weights, votes = np.empty((len(answers), k), np.intp), np.empty(k), np.empty(len(targets))
    weights[:], votes[:] = 1.0, 0.0
    for number in range(len(offsets) - 1):
        subset = members[offsets[number] : offsets[number + 1]]
        pack(columns, subset, layout.rows, exact, rough, halves)
        find_neighbors(exact, rough, halves, len(subset), layout, found, reach)
        for place in range(len(answers)):
            answer, total = answers[place], 0.0
            if answer < 0:
                continue
            if by_distance:
                _weigh_by_distance(exact, len(subset), layout.ranks, place, found[place], weights)
            if len(means):
                weighted = 0.0
                for slot in range(k):
                    weighted += weights[slot] * targets[codes[found[place, slot]]]
                    total += weights[slot]
                means[number, answer] = weighted / total
                continue
            for slot in range(k):
                votes[np.uintp(codes[np.uintp(found[place, slot])])] += weights[slot]
                total += weights[slot]
            if len(shares):
                shares[number, answer] = votes[codes[place]] / total
                hit, miss = reach[0, place], reach[1, place]
                margins[number, answer] = 0.0 if hit == miss else 1 - 2 / (1 + np.float64(miss) / hit)
            winner, most = 0, 0.0
            for slot in range(k):
                code = codes[np.uintp(found[place, slot])]
                vote, votes[np.uintp(code)] = votes[np.uintp(code)], 0.0
                if len(table):
                    table[number, answer, code] += vote / total
                better = (vote > most) | ((vote == most) & (code < winner))
                winner, most = code if better else winner, max(vote, most)
            labels[number, answer] = winner
