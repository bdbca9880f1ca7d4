"""Gradient boosting, a round at a time. Each round grows one tree, whose leaves have a step for every class."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from evosift.scoring import Floats, Indices
from evosift_plugins.classifiers.tabular import tree_kernels as kernels
from evosift_plugins.classifiers.tabular.bins import Bins
from evosift_plugins.classifiers.tabular.table import Goal

_SLOTS = 32
_LEAST_SHARE = 1e-12
_WIDEST_ODDS = 60.0  # Beyond it, float32 probabilities turn subnormal, and slow.
RIDGE = 0.3
_LEAF_ROWS = 8  # The fewest in a leaf, unless that is over a twentieth of the rows.


class Tree(NamedTuple):
    """The arrays that `tree_kernels` describes, and `steps` of shape (n_outputs, n_nodes)."""

    column: NDArray[np.uint32]
    child: NDArray[np.uint32]
    right: NDArray[np.uint8]
    steps: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Link:
    """What turns the trees' scores into answers. Two classes have one score, and values are standardised."""

    n_classes: int
    start: Floats
    scale: float

    @classmethod
    def of(cls, goal: Goal) -> Link:
        """Start from the best constant answer."""
        if not goal.n_classes:
            mean = np.average(goal.y, weights=goal.weights)
            return cls(0, np.array([mean]), float(np.average((goal.y - mean) ** 2, weights=goal.weights) ** 0.5) or 1.0)
        shares = np.bincount(goal.y, goal.weights, max(goal.n_classes, 2)) / len(goal.y)
        logs = np.log(np.maximum(shares, _LEAST_SHARE))
        return cls(goal.n_classes, logs if goal.n_classes > 2 else np.diff(logs), 1.0)

    def first_scores(self, n_rows: int) -> NDArray[np.float32]:
        start = self.start if self.n_classes else np.zeros(1)
        return np.repeat(start.astype(np.float32)[:, None], n_rows, axis=1)

    def targets(self, y: NDArray[Any]) -> NDArray[np.float32]:
        return (y if self.n_classes else (y - self.start[0]) / self.scale).astype(np.float32)

    def outputs(self, scores: NDArray[Any]) -> NDArray[Any]:
        """Return what each score estimates: a probability, or the standardised value."""
        if not self.n_classes:
            return scores
        if self.n_classes <= 2:
            return np.asarray(1 / (1 + np.exp(np.minimum(-scores, _WIDEST_ODDS))))
        odds = scores - scores.max(axis=0)
        np.exp(np.maximum(odds, -_WIDEST_ODDS, out=odds), out=odds)
        odds /= odds.sum(axis=0)
        return np.asarray(odds)

    def answers(self, scores: NDArray[np.float32]) -> Floats:
        """Return a row of probabilities, or of one value, for each column of `scores`."""
        exact = scores.astype(np.float64)
        if self.n_classes == 1:
            return np.ones((scores.shape[1], 1))
        if self.n_classes == 2:
            return self.outputs(np.vstack([-exact, exact])).T
        return self.outputs(exact).T if self.n_classes else self.start + self.scale * exact.T


class Booster:
    """Learns from the rows `train`, and keeps the scores of the rows `test` up to date."""

    def __init__(
        self,
        bins: Bins,
        goal: Goal,
        columns: Indices,
        train: Indices,
        test: Indices,
        *,
        rate: float,
        depth: int,
        row_share: float,
        column_share: float,
        seed: int,
    ) -> None:
        taught = goal.rows(train)
        self.link = Link.of(taught)
        self.gains = np.zeros(len(columns))
        self._rate, self._depth, self._rng, self._round = float(rate), int(depth), np.random.default_rng(seed), 0
        self._n_train = len(train)
        self._codes = bins.codes[columns].take(np.concatenate([train, test]), axis=1)
        self._scores = self.link.first_scores(len(train) + len(test))
        self._outputs = self.link.outputs(self._scores)
        self._goal = self.link.targets(taught.y), taught.weights.astype(np.float32), goal.n_classes > 0
        self._test_y, self._test_weights = goal.y[test], goal.weights[test] / (goal.weights[test].sum() or 1)
        self._row_share, self._n_tried = row_share, max(min(len(columns), 3), round(column_share * len(columns)))
        least_rows = min(max(row_share * len(train) // 20, 1), _LEAF_ROWS)
        self._rules = min(len(self._scores), kernels.N_GRADIENTS), np.float32(RIDGE), np.float32(least_rows)

        # A histogram merges 2, 4 or 8 bins into a slot. Their grouping moves each round, so every edge gets its turn.
        n_codes, self._is_category = bins.n_bins[columns] + kernels.FIRST_CODE, bins.is_category[columns]
        shifts = sum(n_codes > (_SLOTS - 1 << shift) + 1 for shift in range(3))
        self._shifts = np.where(self._is_category, 0, shifts)
        self._masks = (1 << self._shifts) - 1
        self._n_slots = ((n_codes - 1 + self._masks >> self._shifts) // kernels.LANES + 1) * kernels.LANES
        self._room = np.empty((depth, np.sort(self._n_slots)[-self._n_tried :].sum(), kernels.LANES), np.float32)
        self._vectors = np.empty((len(train), kernels.LANES), np.float32)
        self._leaves = np.empty(self._codes.shape[1], np.uint32)

    def add_tree(self) -> Tree:
        sample = self._sample()
        kernels.describe(self._outputs, self._goal, sample, *self._sketch(), self._vectors)
        most = min(2 << self._depth, 2 * len(sample))
        nodes = np.empty(most, np.uint32), np.empty(most, np.uint32), np.zeros((most, kernels.N_CODES // 8), np.uint8)
        layout = self._layout()
        n_nodes = kernels.grow(self._codes, layout, self._vectors, sample, self._rules, self._room, nodes, self.gains)
        kernels.descend(self._codes, nodes, 0, self._depth, self._leaves)
        steps = np.empty((len(self._scores), n_nodes), np.float32)
        kernels.fit_leaves(self._outputs, self._goal, self._leaves, self._rate, RIDGE, steps)
        kernels.add_steps(steps, self._leaves, self._scores)
        self._outputs = self.link.outputs(self._scores)
        self._round += 1
        return Tree(nodes[0][:n_nodes], nodes[1][:n_nodes], nodes[2][:n_nodes], steps)

    def test_answers(self) -> Floats:
        return self.link.answers(self._scores[:, self._n_train :])

    def test_loss(self) -> float:
        """Return the weighted mean of the test rows' log loss, or of their squared error."""
        outputs, y = self._outputs[:, self._n_train :], self._test_y
        if not self.link.n_classes:
            return float(
                self._test_weights @ ((y - self.link.start[0]) - np.float64(self.link.scale) * outputs[0]) ** 2
            )
        shares = np.abs(outputs[0] + (y - 1)) if len(outputs) == 1 else outputs[y, np.arange(len(y))]
        return -float(self._test_weights @ np.log(np.maximum(shares, _LEAST_SHARE)))

    def _sample(self) -> NDArray[np.uint32]:
        """Draw the rows that shape the next tree."""
        if self._row_share < 1:
            drawn = np.flatnonzero(self._rng.random(self._n_train, np.float32) < self._row_share)
            if len(drawn):
                return drawn.astype(np.uint32)
        return np.arange(self._n_train, dtype=np.uint32)

    def _sketch(self) -> tuple[Indices, NDArray[np.float32]]:
        """Give each output a lane and a sign, at random if they must share lanes."""
        n_outputs = len(self._scores)
        if n_outputs <= kernels.N_GRADIENTS:
            return np.arange(n_outputs), np.ones(n_outputs, np.float32)
        signs = np.where(self._rng.random(n_outputs) < 0.5, np.float32(-1), np.float32(1))
        return self._rng.permutation(n_outputs) % kernels.N_GRADIENTS, signs

    def _layout(self) -> tuple[Any, ...]:
        """Draw the columns that the next tree may use, and give them their slots."""
        n_columns = len(self.gains)
        tried = (
            np.arange(n_columns) if self._n_tried == n_columns else self._rng.permutation(n_columns)[: self._n_tried]
        )
        starts = np.zeros(len(tried) + 1, np.intp)
        np.add.accumulate(self._n_slots[tried], out=starts[1:])
        offsets = self._masks[tried] & 3 * self._round
        return tried, starts, self._shifts[tried], offsets, self._is_category[tried]
