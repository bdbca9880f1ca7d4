"""What is predicted: the task, the labels and their codes, and how much each row counts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.utils import column_or_1d

from evosift.data.arrays import as_target, take_rows
from evosift.errors import InputError


@dataclass(frozen=True, eq=False)
class Target:
    """Checked labels or values.

    Attributes
    ----------
    y : array of shape (n_samples,)
    regression : bool
    weights : array of shape (n_samples,), optional
        How much each row counts, in fitting and in every score.
    """

    y: NDArray[Any]
    regression: bool
    weights: NDArray[np.float64] | None = None

    @classmethod
    def of(cls, y: Any, n_rows: int, estimator: Any, weights: Any = None) -> Target:
        """Check what a user gave as the target of `estimator`."""
        target = cls(as_target(y, n_rows, estimator), not is_classifier(estimator), as_weights(weights, n_rows))
        if target.weights is not None and not target.regression and len(np.unique(target.y[target.counted])) < 2:
            raise InputError("Only one class has rows of a weight above zero: classifying needs at least two.")
        return target

    @cached_property
    def classes(self) -> NDArray[Any] | None:
        """The sorted labels, or None for regression."""
        return None if self.regression else np.unique(self.y)

    @cached_property
    def encoded(self) -> NDArray[Any]:
        return self.encode(self.y)

    @property
    def counted(self) -> NDArray[np.intp]:
        """The rows whose weight is not zero. The others take no part in anything."""
        return np.arange(len(self.y)) if self.weights is None else np.flatnonzero(self.weights)

    def encode(self, labels: NDArray[Any]) -> NDArray[Any]:
        """Return positions in `classes`, or a regressor's values as floats."""
        return labels.astype(np.float64) if self.classes is None else np.searchsorted(self.classes, labels)

    def decode(self, values: NDArray[Any]) -> NDArray[Any]:
        return values if self.classes is None else self.classes[values]

    def take(self, rows: Any) -> Target:
        return replace(self, y=self.y[rows], weights=take_rows(self.weights, rows))

    def constant(self) -> Any:
        """Return the unfitted estimator that gives every row the same answer."""
        return DummyRegressor() if self.regression else ConstantClassifier()


class ConstantClassifier(DummyClassifier):
    """Answers with the commonest class, to whichever method a scorer calls."""

    def decision_function(self, X: Any) -> NDArray[np.float64]:
        shares = self.predict_proba(X)
        return shares[:, 1] - shares[:, 0] if shares.shape[1] == 2 else shares


def as_weights(weights: Any, n_rows: int) -> NDArray[np.float64] | None:
    """Return one finite weight from 0 up for each row, or None where all are 1."""
    if weights is None:
        return None
    try:
        values = np.full(n_rows, float(weights)) if np.isscalar(weights) else column_or_1d(weights, dtype=np.float64)  # type: ignore[arg-type]
    except (TypeError, ValueError) as error:
        raise InputError(f"sample_weight must be one number for each row ({error}).") from error
    if len(values) != n_rows:
        raise InputError(f"There are {len(values)} weights for {n_rows} rows: give one for each row.")
    if len(bad := np.flatnonzero(~np.isfinite(values) | (values < 0))):
        raise InputError(f"The weight of row {bad[0]} is {values[bad[0]]}: a weight is a number from 0 up.")
    if not values.any():
        raise InputError("Every weight is zero: at least some rows must count.")
    return None if (values == 1).all() else values
