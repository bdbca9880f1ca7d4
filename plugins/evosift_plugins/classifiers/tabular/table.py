"""Rows and targets in the form that these models learn from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift import Dataset, InputError, Problem
from evosift.scoring import Floats, Indices

_MOST_DENSE_CELLS = 2**28

MANY_CLASSES = 100
"""Past so many, a model that passes over every row and class in each of its steps takes too long."""

Levels = dict[int, list[Any]]
"""For the position of each column of categories, its levels, the commonest first."""


@dataclass(frozen=True, eq=False)
class Table:
    """Rows of numbers with NaN for a gap. A category is the number of its level, of which it has `n_levels`.

    `n_levels` is 0 for a column of numbers. The last level stands for all that are rare or new.
    """

    values: Floats
    n_levels: Indices

    @classmethod
    def of(cls, X: Any, levels: Levels) -> Table:
        n_levels = np.zeros(X.shape[1], np.intp)
        n_levels[list(levels)] = [min(len(known) + 1, Dataset.MOST_LEVELS) for known in levels.values()]
        if sparse.issparse(X):
            if X.shape[0] * X.shape[1] > _MOST_DENSE_CELLS:
                raise InputError(
                    f"The sparse {X.shape[0]:,} x {X.shape[1]:,} table would take over 2 GB as a dense one."
                )
            X = X.toarray()
        if not levels and all(dtype.kind in "biuf" and isinstance(dtype, np.dtype) for dtype in _dtypes(X)):
            values = np.asarray(X, dtype=np.float64)
        else:
            values = np.column_stack([_numbers(cells, levels.get(n)) for n, (_, cells) in enumerate(_frame(X).items())])
        if np.isinf(values).any():
            raise InputError(
                f"Column {np.isinf(values).any(axis=0).argmax()} holds infinity: make it a gap, or a number."
            )
        return cls(values, n_levels)

    def rows(self, rows: Any) -> Table:
        return Table(self.values[rows], self.n_levels)

    def columns(self, columns: Any) -> Table:
        return Table(self.values[:, columns], self.n_levels[columns])


def levels_of(X: Any) -> Levels:
    """Find the columns that hold text or pandas's categories."""
    if sparse.issparse(X) or all(dtype.kind in "biuf" for dtype in _dtypes(X)):
        return {}
    levels = {}
    for position, (name, cells) in enumerate(_frame(X).infer_objects().items()):
        if cells.dtype.kind in "Mm":
            raise InputError(f"Column {name!r} holds dates or durations: turn them into numbers, or drop it.")
        if cells.dtype.kind not in "biuf":
            counts = cells.astype(object).value_counts(sort=False)
            levels[position] = counts.sort_values(ascending=False, kind="stable").index.tolist()
    return levels


def _dtypes(X: Any) -> set[Any]:
    return set(X.dtypes) if hasattr(X, "iloc") else {X.dtype}


def _frame(X: Any) -> Any:
    import pandas as pd

    return X if hasattr(X, "iloc") else pd.DataFrame(X)


def _numbers(cells: Any, known: list[Any] | None) -> Floats:
    import pandas as pd

    if known is None:
        try:
            return np.asarray(
                cells.astype(object).where(cells.notna(), np.nan)
                if cells.dtype.kind == "O"
                else cells.to_numpy(np.float64, na_value=np.nan),
                dtype=np.float64,
            )
        except ValueError as error:
            raise InputError(f"Column {cells.name!r} held numbers in training, and now holds text ({error}).") from None
    known = known[: Dataset.MOST_LEVELS - 1]
    codes = pd.Index(known, dtype=object).get_indexer(cells.astype(object))
    return np.where(cells.isna(), np.nan, np.where(codes < 0, len(known), codes))


@dataclass(frozen=True, eq=False)
class Goal:
    """What a model learns: class codes from 0 up to `n_classes`, or values if that is 0. Weights have mean 1.

    A class may have no rows.
    """

    y: NDArray[Any]
    n_classes: int
    weights: Floats

    @classmethod
    def of(cls, y: NDArray[Any], n_classes: int, weights: Floats | None = None) -> Goal:
        y = y.astype(np.intp if n_classes else np.float64)
        return cls(y, n_classes, np.ones(len(y)) if weights is None else weights / weights.mean())

    @cached_property
    def matrix(self) -> Floats:
        """A column for each class, 1 in its rows; or one column of the values."""
        return (self.y[:, None] == np.arange(self.n_classes)).astype(np.float64) if self.n_classes else self.y[:, None]

    def balanced(self) -> Goal:
        """Return the goal with weights under which every class counts alike."""
        totals = np.bincount(self.y, self.weights)[self.y] if self.n_classes else 1
        return Goal.of(self.y, self.n_classes, self.weights / np.maximum(totals, 1e-300))

    def rows(self, rows: Any) -> Goal:
        return Goal.of(self.y[rows], self.n_classes, self.weights[rows])


def goal_of(problem: Problem) -> Goal:
    """Return the target, with rows weighted as the scorer weighs them."""
    classes = problem.target.classes
    goal = Goal.of(problem.target.encoded, 0 if classes is None else len(classes), problem.weights)
    return goal.balanced() if problem.is_balanced else goal


def table_of(problem: Problem, columns: Sequence[int] | Indices) -> Table:
    X = columns_of(problem.X, columns)
    return Table.of(X, levels_of(X))


def columns_of(X: Any, columns: Sequence[int] | Indices) -> Any:
    return X if len(columns) == X.shape[1] else X.iloc[:, columns] if hasattr(X, "iloc") else X[:, columns]
