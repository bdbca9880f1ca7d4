"""The generic path: any estimator, refitted for each subset and split."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone, is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from evosift.arrays import column_names, is_frame, take_columns, take_rows, takes_anything
from evosift.errors import InputError
from evosift.scoring.evaluator import HeldOut, Subsets
from evosift.scoring.folds import Indices, Split
from evosift.scoring.formulas import Floats
from evosift.scoring.metrics import Metric

_BY_PROBABILITY = {
    f"{name}Classifier" for name in ("DecisionTree", "RandomForest", "ExtraTrees", "Bagging", "KNeighbors")
}


@dataclass(frozen=True, eq=False)
class Refitter:
    """Fits and scores subsets the way `cross_val_score` does, less its repeated checks."""

    estimator: Any
    X: Any
    y: NDArray[Any]
    classes: NDArray[Any]
    splits: Sequence[Split]
    metric: Metric
    finite: bool

    def __call__(self, subsets: Subsets, soft: bool) -> Floats | HeldOut:
        """Return predictions where the metric has a formula, and otherwise the scores (subset, fold)."""
        soft = soft and self.metric.counts_hits and hasattr(self.estimator, "predict_proba")
        results = [self._validate(columns, soft) for columns in subsets]
        if self.metric.formula is None:
            return np.array(results)[:, 0]
        return HeldOut(np.array([r[0] for r in results]), np.array([r[1] for r in results]) if soft else None)

    def _validate(self, columns: Indices, soft: bool) -> list[NDArray[Any]]:
        X, template = take_columns(self.X, columns), narrowed(self.estimator, self.X, columns)
        X = X.tocsr() if sparse.issparse(X) else X
        answers, finite = [], (self.finite and not takes_anything(template)) or None  # A step may make NaN.
        plain = all(isinstance(value, str | int | float | None) for value in vars(template).values())
        renew = copy.copy if plain else clone  # `clone` reads signatures, which is slow beside a cheap fit.
        for number, split in enumerate(self.splits):
            train = split.train
            try:
                with config_context(skip_parameter_validation=number > 0, assume_finite=finite):
                    model = (template if number == len(self.splits) - 1 else renew(template)).fit(
                        take_rows(X, train), self.y[train]
                    )
                    answers.append(self._answer(model, take_rows(X, split.test), self.y[split.test], soft))
            except Exception as error:
                shown = ", ".join(map(str, columns[:8])) + (", ..." if len(columns) > 8 else "")
                cause = str(error).strip().partition("\n")[0]
                raise InputError(
                    f"{type(template).__name__} failed on split {number + 1} of the columns [{shown}]: {cause}"
                ) from error
        return [np.concatenate(part) for part in zip(*answers, strict=True)]

    def _answer(self, model: Any, X: Any, y: NDArray[Any], soft: bool) -> list[Any]:
        if self.metric.formula is None:
            return [[self.metric.scorer(model, X, y)]]
        if not is_classifier(model):
            return [np.ravel(model.predict(X))]
        if not soft:
            return [np.searchsorted(self.classes, np.ravel(model.predict(X)))]
        table = model.predict_proba(X)
        predicted = model.classes_[table.argmax(axis=1)] if _predicts_the_likeliest(model) else model.predict(X)
        return [
            np.searchsorted(self.classes, np.ravel(predicted)),
            (table * (y[:, None] == model.classes_)).sum(axis=1),
        ]


def _predicts_the_likeliest(model: Any) -> bool:
    """Tell whether `predict` would only work out the probabilities again."""
    while type(model) is Pipeline:
        model = model.steps[-1][1]
    return type(model).__module__.startswith("sklearn.") and type(model).__name__ in _BY_PROBABILITY


def narrowed(estimator: Any, X: Any, columns: Indices) -> Any:
    """Clone `estimator` for some columns of `X`.

    A leading ColumnTransformer lists columns of the whole table, so its lists are cut to those that remain.
    An estimator with settings of that sort adapts them itself, in a method `for_columns(names, columns)`.
    """
    if hasattr(estimator, "for_columns"):
        return estimator.for_columns(column_names(X), columns)
    first = estimator = clone(estimator)
    while (inner := _first_inside(first)) is not None:
        first = inner
    if isinstance(first, ColumnTransformer):
        first.transformers = [(name, *_narrow(step, spec, X, columns)) for name, step, spec in first.transformers]
    return estimator


def _first_inside(estimator: Any) -> Any:
    """Return the part that a Pipeline or a wrapper hands `X` to, or None."""
    if isinstance(estimator, Pipeline):
        return estimator.steps[0][1]
    return getattr(estimator, "regressor", getattr(estimator, "estimator", None))


def _narrow(step: Any, spec: Any, X: Any, columns: Indices) -> tuple[Any, Any]:
    if callable(spec):
        return step, spec
    parts = [spec.start, spec.stop] if isinstance(spec, slice) else np.atleast_1d(spec).tolist()
    if is_frame(X) and any(isinstance(part, str) for part in parts):
        import pandas as pd

        listed = pd.Series(np.arange(X.shape[1]), X.columns).loc[spec]
    else:
        listed = np.arange(X.shape[1])[spec]
    place = {column: position for position, column in enumerate(columns.tolist())}
    kept = [place[column] for column in np.atleast_1d(listed).tolist() if column in place]
    return (step, kept if np.ndim(listed) else kept[0]) if kept else ("drop", [])
