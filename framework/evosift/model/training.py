"""The estimator after a selector, and the rows on which it is fitted for any subset of the features."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.pipeline import Pipeline

from evosift.data.arrays import take_columns
from evosift.data.rows import Rows
from evosift.scoring import Indices
from evosift.scoring.fitting import Fitter, requests
from evosift.scoring.narrowing import Narrower
from evosift.selection.sampling import order_biases_ties

_SHUFFLED = (
    "The rows come in runs of like labels, so the predictor was trained on them shuffled: ties go to the earlier row."
)
_NOT_SHUFFLED = (
    "The rows come in runs of like labels, and the predictor gives ties to the earlier row. It was trained on them in "
    "that order, as the model's own fit would: shuffle the rows, and it may do better."
)


@dataclass(frozen=True, eq=False)
class Training:
    """An unfitted estimator, whose settings are about all columns of `rows`."""

    estimator: Any
    rows: Rows
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, estimator: Any, rows: Rows, seed: int, *, may_shuffle: bool) -> Training:
        """Shuffle the rows if their order would bias the estimator, unless a user's own `fit` would keep it."""
        if not order_biases_ties(estimator, rows.X, rows.y):
            return cls(estimator, rows)
        if not may_shuffle:
            return cls(estimator, rows, (_NOT_SHUFFLED,))
        return cls(estimator, rows.take(np.random.default_rng(seed).permutation(len(rows))), (_SHUFFLED,))

    def unfitted(self, columns: Sequence[int] | Indices) -> Any:
        """Return the estimator for some columns."""
        return self._narrowed(columns)

    def fit(self, columns: Sequence[int] | Indices) -> Any:
        """Return the estimator, fitted on some columns."""
        rows, estimator = self.rows, self.unfitted(columns)
        X = rows.X if len(columns) == rows.X.shape[1] else take_columns(rows.X, columns)
        return fit_with_groups(estimator, Rows(X, rows.target, rows.groups))

    @cached_property
    def _narrowed(self) -> Narrower:
        return Narrower(self.estimator, self.rows.X, self.rows.y)


def fit_with_groups(estimator: Any, rows: Rows) -> Any:
    """Fit an estimator in place, so that the splitters inside it get the groups, and return what predicts for it."""
    fit = Fitter(estimator)
    if rows.groups is None:
        return fit(estimator, rows.X, rows.y, rows.weights)
    if get_config()["enable_metadata_routing"] and requests(estimator, "fit", "groups"):
        return fit(estimator, rows.X, rows.y, rows.weights, groups=rows.groups)
    splitters = put_splits_for_splitters(estimator, rows)
    fitted = fit(estimator, rows.X, rows.y, rows.weights)
    for step, splitter in splitters:
        step.cv = splitter
    return fitted


def put_splits_for_splitters(estimator: Any, rows: Rows) -> list[tuple[Any, Any]]:
    """Give each step whose `cv` needs groups its splits of `rows`, and return those steps with their splitters."""
    steps = _steps_of(estimator) if rows.groups is not None else []
    splitters = [(step, step.cv) for step in steps if requests(getattr(step, "cv", None), "split", "groups")]
    for step, splitter in splitters:
        step.cv = list(splitter.split(rows.X, rows.y, rows.groups))
    return splitters


def _steps_of(estimator: Any) -> list[Any]:
    if isinstance(estimator, Pipeline):
        return [inner for _, step in estimator.steps for inner in _steps_of(step)]
    return [estimator]
