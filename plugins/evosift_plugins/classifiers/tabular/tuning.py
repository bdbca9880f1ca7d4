"""Folds of a table, on which a model chooses its own settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evosift.scoring import Indices, Split, make_splits
from evosift_plugins.classifiers.tabular.table import Goal, Table

_ENOUGH_TEST_ROWS = 600
_MOST_ROWS = 20_000
_MOST_FOLDS = 5


@dataclass(frozen=True, eq=False)
class Folds:
    """Splits of some rows. Each has its own `tables`, whose columns may have been chosen on its training rows.

    `n_offered` counts the columns that they were chosen from.
    """

    goal: Goal
    splits: Sequence[Split]
    tables: Sequence[Table]
    n_offered: int

    @classmethod
    def of(cls, table: Table, goal: Goal, seed: int | None) -> Folds:
        if len(goal.y) > _MOST_ROWS:
            rows = np.sort(np.random.default_rng(seed or 0).permutation(len(goal.y))[:_MOST_ROWS])
            table, goal = table.rows(rows), goal.rows(rows)
        if len(goal.y) == 1:
            return cls(goal, [Split(1, np.zeros(1, np.intp), np.zeros(1, np.intp))], [table], len(table.n_levels))
        splits = enough_of(make_splits(_MOST_FOLDS, None, goal.y, stratify=bool(goal.n_classes), seed=seed or 0))
        return cls(goal, splits, [table] * len(splits), len(table.n_levels))

    @cached_property
    def tested(self) -> Goal:
        """The test rows of all splits, end to end."""
        return self.goal.rows(np.concatenate([split.test for split in self.splits]))

    def parts(self) -> list[tuple[Table, Indices, Indices]]:
        return [(table, split.train, split.test) for table, split in zip(self.tables, self.splits, strict=True)]


def enough_of(splits: Sequence[Split]) -> list[Split]:
    """Return the first splits, up to those that test enough rows to choose a few settings by."""
    tested = np.cumsum([len(split.test) for split in splits])
    return list(splits[: int(np.searchsorted(tested, _ENOUGH_TEST_ROWS)) + 1])
