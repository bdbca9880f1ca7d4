"""A table with its target and groups, which stay together whenever rows are taken."""

from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift.data.arrays import as_groups, as_table, is_frame, refuse_nested_cells, take_rows, takes_anything
from evosift.data.target import Target
from evosift.errors import InputError


@dataclass(frozen=True, eq=False)
class Rows:
    """Checked rows.

    Attributes
    ----------
    groups : array of shape (n_samples,), optional
        Numbers from 0.
    groups_are_found : bool
        Whether they come from the values, and not from the user. A user's splitter is then not handed them.
    spans : array of shape (n_samples, 2), optional
        From when to when each row reaches. A training row must not overlap a test row.
    """

    X: Any
    target: Target
    groups: NDArray[np.intp] | None = None
    groups_are_found: bool = False
    spans: NDArray[np.intp] | None = None

    @classmethod
    def of(cls, estimator: Any, X: Any, y: Any, groups: Any = None, weights: Any = None) -> Rows:
        """Check what a user gave for `estimator` to learn from."""
        refuse_another_order(X, y=y, groups=groups, sample_weight=weights)
        X = as_table(X)
        if not takes_anything(estimator):
            refuse_nested_cells(X)
        return cls(X, Target.of(y, X.shape[0], estimator, weights), as_groups(groups, X.shape[0]))

    @property
    def y(self) -> NDArray[Any]:
        return self.target.y

    @property
    def weights(self) -> NDArray[np.float64] | None:
        return self.target.weights

    def __len__(self) -> int:
        return len(self.y)

    def take(self, rows: NDArray[np.intp]) -> Rows:
        if len(rows) == len(self) and np.array_equal(rows, np.arange(len(self))):
            return self
        groups, spans = take_rows(self.groups, rows), take_rows(self.spans, rows)
        return Rows(take_rows(self.X, rows), self.target.take(rows), groups, self.groups_are_found, spans)

    def groups_for(self, cv: Any) -> NDArray[np.intp] | None:
        """Return the groups by which `cv` is to split. A number of folds needs two of those that were found."""
        if not self.groups_are_found or self.groups is None:
            return self.groups
        return self.groups if isinstance(cv, Integral) and np.ptp(self.groups) > 0 else None


def refuse_another_order(X: Any, **by_name: Any) -> None:
    """Rows are paired by position, which is surely wrong where two indexes hold the same labels in other orders."""
    for name, values in by_name.items():
        if not (is_frame(X) and hasattr(values, "iloc")) or len(values) != len(X) or X.index.equals(values.index):
            continue
        if X.index.isin(values.index).all() and values.index.isin(X.index).all():
            raise InputError(
                f"{name} has the index of X in another order, and rows are paired by position: pass "
                f"{name}.loc[X.index], or {name}.to_numpy() if the order is right as it is."
            )
