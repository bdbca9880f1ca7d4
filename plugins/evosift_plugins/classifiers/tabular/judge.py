"""The stand-in evaluator of the default's models: their quick versions, blended."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from evosift.scoring import Floats, FoldedData, HeldOut, Split, Subsets, one_blas_thread
from evosift_plugins.classifiers.tabular.calibration import as_answers
from evosift_plugins.classifiers.tabular.quick import MOST_KERNEL_ROWS, NEED_CALIBRATION, QUICK_MEMBERS
from evosift_plugins.classifiers.tabular.table import Goal, Table, levels_of

Columns = tuple[int, ...]

_MOST_KEPT_CELLS = 2**23
_SECONDS_OF_SEARCH = 0.1
_FEWEST_EVALUATIONS, _MOST_EVALUATIONS = 20, 300
_TYPICAL_WIDTH = 20


class Judge:
    """Gives the held-out answers of some members for any columns, which may differ from split to split.

    Attributes
    ----------
    weights : dict
        The blend with which it answers a search. The prior `trials` settles it before the search begins.
    """

    exact = False
    takes_weights = takes_raw_columns = decides_by_log_odds = True
    priors = ("trials",)
    finalists = 0  # The estimator is tuned for the chosen subset afterwards, which would be too slow for several.
    advice = "Use fewer rows, folds or evaluations."

    def __init__(self, data: FoldedData, members: Sequence[str]) -> None:
        self.data, self.members, self.weights = data, tuple(members), dict.fromkeys(members, 1 / len(members))
        y, n_classes = (data.classes[data.codes], 0) if data.regression else (data.codes, len(data.classes))
        goal = Goal.of(y, n_classes, data.weights)
        self.goal = goal.balanced() if data.balanced else goal
        self.tested = self.goal.rows(data.test_rows)
        self._known: dict[tuple[str, Columns, int], Floats] = {}

    def table(self, columns: Any) -> Table:
        """Return all rows of some columns."""
        if sparse.issparse(self.data.X):
            return Table.of(self.data.X[:, list(columns)], {})
        return self._whole.columns(list(columns))

    @cached_property
    def _whole(self) -> Table:
        raw = self.data.X if self.data.table is None else self.data.table
        return Table.of(raw, levels_of(raw))

    def answers(self, member: str, by_split: Sequence[Columns]) -> Floats:
        """Return one member's answers for the test rows of all splits, given each split's columns."""
        known = (
            self._known
            if len(self._known) * self.tested.matrix.size < _MOST_KEPT_CELLS * len(by_split)
            else dict(self._known)
        )
        for columns in dict.fromkeys(by_split):
            numbers = [n for n, own in enumerate(by_split) if own == columns and (member, columns, n) not in known]
            if numbers:
                found = QUICK_MEMBERS[member](self.table(columns), self.goal, [self.data.splits[n] for n in numbers])
                known.update(zip(((member, columns, n) for n in numbers), found, strict=True))
        scores = np.vstack([known[member, columns, n] for n, columns in enumerate(by_split)])
        return as_answers(scores, self.tested) if member in NEED_CALIBRATION else scores

    def blended(self, weights: Mapping[str, float], by_split: Sequence[Columns]) -> Floats:
        return np.sum([weight * self.answers(member, by_split) for member, weight in weights.items()], axis=0)

    @one_blas_thread()
    def __call__(self, subsets: Subsets, *, soft: bool, probabilities: bool) -> HeldOut:
        n_splits = len(self.data.splits)
        table = np.array([self.blended(self.weights, [tuple(columns.tolist())] * n_splits) for columns in subsets])
        if self.data.regression:
            return HeldOut(table[..., 0])
        shares = table[:, np.arange(table.shape[1]), self.tested.y] if soft else None
        return HeldOut(table.argmax(axis=2), shares, None, table if probabilities else None)

    @property
    def nominal_seconds(self) -> float:
        return sum(
            _nominal_seconds(member, split, self.goal.n_classes)
            for member in self.members
            for split in self.data.splits
        )

    @property
    def evaluations(self) -> int:
        """A good start is seldom left, so the default search is short."""
        return int(np.clip(_SECONDS_OF_SEARCH / self.nominal_seconds, _FEWEST_EVALUATIONS, _MOST_EVALUATIONS))


def _nominal_seconds(member: str, split: Split, n_classes: int) -> float:
    if member == "boosting":
        return 1e-3 + split.n_train * (_TYPICAL_WIDTH + 8 * n_classes) * 5e-8
    if member == "kernel":
        return 5e-4 + min(split.n_train, MOST_KERNEL_ROWS) * split.n_rows * 4e-9
    return 5e-4 + split.n_rows * _TYPICAL_WIDTH * 5e-9
