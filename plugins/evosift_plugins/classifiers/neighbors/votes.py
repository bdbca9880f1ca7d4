"""From neighbours to predictions, and the compiled loop over a batch of subsets."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evosift.scoring import HeldOut
from evosift_plugins.classifiers.neighbors.exact import admit
from evosift_plugins.classifiers.neighbors.points import pack, room_for, start_of
from evosift_plugins.classifiers.neighbors.search import find_neighbors
from evosift_plugins.kernels.compiling import inlined, kernel
from evosift_plugins.kernels.simd import LANES


class Tallies(NamedTuple):
    """The arrays of a `HeldOut` that the kernels fill. Those that nobody asked for are empty."""

    targets: NDArray[np.float64]  # A regressor's value for each code.
    by_distance: bool
    labels: NDArray[np.int32]
    means: NDArray[np.float64]
    shares: NDArray[np.float64]
    margins: NDArray[np.float64]
    table: NDArray[np.float64]

    @classmethod
    def of(
        cls,
        shape: tuple[int, int],
        classes: Any,
        *,
        regression: bool,
        by_distance: bool,
        soft: bool,
        probabilities: bool,
    ) -> Tallies:
        """Make room for answers of shape (subset, test row)."""
        return cls(
            classes.astype(np.float64) if regression else np.zeros(len(classes)),
            by_distance,
            np.empty((0, 0) if regression else shape, np.int32),
            np.empty(shape if regression else (0, 0)),
            np.empty(shape if soft else (0, 0)),
            np.empty(shape if soft else (0, 0)),
            np.zeros((*shape, len(classes)) if probabilities else (0, 0, 0)),
        )

    def held_out(self) -> HeldOut:
        optional = (values if len(values) else None for values in (self.shares, self.margins, self.table))
        return HeldOut(self.means if len(self.means) else self.labels, *optional)


@kernel
def count_votes(found: Any, distances: Any, codes: Any, answers: Any, tallies: Any, number: int) -> None:
    """Answer for subset `number`. `found` (query, k) indexes `codes`; weights need ascending squared `distances`."""
    targets, by_distance, labels, means, shares, _, table = tallies
    k = found.shape[1]
    weights, votes = np.empty(k), np.empty(len(targets))
    weights[:], votes[:] = 1.0, 0.0
    for query in range(len(answers)):
        if answers[query] < 0:
            continue
        answer, total = np.uintp(answers[query]), float(k)
        if by_distance:
            total = 0.0
            for slot in range(k):  # As in scikit-learn, rows that coincide with the query take all the weight.
                distance = np.sqrt(distances[query, slot])
                weights[slot] = (distance == 0) * 1.0 if distances[query, 0] == 0 else 1 / distance
                total += weights[slot]
        if len(means):
            weighted = 0.0
            for slot in range(k):
                weighted += weights[slot] * targets[np.uintp(codes[np.uintp(found[query, slot])])]
            means[number, answer] = weighted / total
            continue
        for slot in range(k):
            votes[np.uintp(codes[np.uintp(found[query, slot])])] += weights[slot]
        if len(shares):
            shares[number, answer] = votes[np.uintp(codes[query])] / total
        winner, most = 0, 0.0
        for slot in range(k):
            code = codes[np.uintp(found[query, slot])]
            vote, votes[np.uintp(code)] = votes[np.uintp(code)], 0.0
            if len(table):
                table[number, answer, code] += vote / total
            better = (vote > most) | ((vote == most) & (code < winner))
            winner, most = code if better else winner, max(vote, most)
        labels[number, answer] = winner


@kernel
def note_margins(reach: Any, scale: float, answers: Any, margins: Any, number: int) -> None:
    """Write the margins of subset `number`, if any are wanted, from the scaled distances to hits and misses."""
    for place in range(len(answers) if len(margins) else 0):
        hit, miss = reach[0, place], np.float64(reach[1, place])
        if answers[place] >= 0:
            margins[number, answers[place]] = 0.0 if hit == miss else (miss - hit) / scale


@inlined
def _measure(exact: Any, width: int, answers: Any, found: Any, distances: Any) -> None:
    """Fill in the squared distances to the neighbours, and sort by them so that sums round alike in every order."""
    for place in range(len(answers)):
        for slot in range(found.shape[1] if answers[place] >= 0 else 0):
            other, total = found[place, slot], 0.0
            a, b = start_of(place, width), start_of(other, width)
            for at in range(0, width * LANES, LANES):
                total += (exact[np.uintp(a + at)] - exact[np.uintp(b + at)]) ** 2
            admit(distances, found, place, slot, total, other)


@kernel
def predict_partition(
    columns: Any, members: Any, offsets: Any, first: int, stop: int, partition: Any, codes: Any, k: int, tallies: Any
) -> None:
    """Answer the queries of one partition for the subsets from `first` up to `stop`."""
    n_places, answers, widest = len(partition.rows), partition.answers, 0
    for number in range(first, stop):
        widest = max(widest, offsets[number + 1] - offsets[number])
    points, reach = room_for(n_places, widest), np.empty((2, len(answers)), np.float32)
    found, distances = np.empty((len(answers), k), np.intp), np.empty((len(answers), k))
    for number in range(first, stop):
        subset = members[offsets[number] : offsets[number + 1]]
        scale, step, spacing = pack(columns, subset, partition.rows, points)
        find_neighbors(points, len(subset), step, spacing, partition, found, distances, reach)
        if tallies.by_distance:
            _measure(points.exact, len(subset), answers, found, distances)
        count_votes(found, distances, codes, answers, tallies, number)
        note_margins(reach, scale, answers, tallies.margins, number)
