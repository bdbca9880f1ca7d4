"""The generic path: any estimator, refitted for each subset and split."""

import copy
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn import config_context
from sklearn.base import is_classifier
from sklearn.pipeline import Pipeline

from evosift.data.arrays import take_columns, take_rows, takes_anything
from evosift.errors import InputError
from evosift.execution.seeding import cloned
from evosift.scoring.evaluator import HeldOut, Subsets
from evosift.scoring.fitting import Fitter
from evosift.scoring.folds import Indices, Split
from evosift.scoring.formulas import Floats
from evosift.scoring.metrics import Metric
from evosift.scoring.narrowing import Narrower

_BY_PROBABILITY = {
    f"{name}Classifier" for name in ("DecisionTree", "RandomForest", "ExtraTrees", "Bagging", "KNeighbors")
}


@contextmanager
def naming_failures(estimator: Any, split: int, columns: Indices, advice: str = "") -> Iterator[None]:
    """Turn whatever an estimator raises, on the split of that number and those columns, into one line."""
    try:
        yield
    except Exception as error:
        shown = ", ".join(map(str, columns[:8])) + (", ..." if len(columns) > 8 else "")
        cause = str(error).strip().partition("\n")[0]
        failure = f"{type(estimator).__name__} failed on split {split + 1} of the columns [{shown}]: {cause}"
        raise InputError(f"{failure.rstrip('.')}. {advice}" if advice else failure) from error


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
    weights: Floats | None = None

    @cached_property
    def _narrowed(self) -> Narrower:
        return Narrower(self.estimator, self.X, self.y)

    @cached_property
    def _fitter(self) -> Fitter:
        return Fitter(self.estimator)

    def __call__(self, subsets: Subsets, soft: bool) -> Floats | HeldOut:
        """Return predictions where the metric has a formula, and otherwise the scores (subset, fold)."""
        soft = soft and self.metric.counts_hits and hasattr(self.estimator, "predict_proba")
        results = [self._validate(columns, soft) for columns in subsets]
        if self.metric.formula is None:
            return np.array(results)[:, 0]
        return HeldOut(np.array([r[0] for r in results]), np.array([r[1] for r in results]) if soft else None)

    def _validate(self, columns: Indices, soft: bool) -> list[NDArray[Any]]:
        X, template = take_columns(self.X, columns), self._narrowed(columns)
        X = X.tocsr() if sparse.issparse(X) else X
        answers, finite = [], (self.finite and not takes_anything(template)) or None  # A step may make NaN.
        plain = all(isinstance(value, str | int | float | None) for value in vars(template).values())
        renew = copy.copy if plain else cloned  # `clone` reads signatures, which is slow beside a cheap fit.
        for number, split in enumerate(self.splits):
            train, model = split.train, template if number == len(self.splits) - 1 else renew(template)
            checks = config_context(skip_parameter_validation=number > 0, assume_finite=finite)
            with naming_failures(template, number, columns), checks:
                model = self._fitter(model, take_rows(X, train), self.y[train], take_rows(self.weights, train))
                answers.append(self._answer(model, take_rows(X, split.test), split.test, soft))
        return [np.concatenate(part) for part in zip(*answers, strict=True)]

    def _answer(self, model: Any, X: Any, rows: Indices, soft: bool) -> list[Any]:
        y = self.y[rows]
        if self.metric.formula is None:
            return [[self.metric.score(model, X, y, take_rows(self.weights, rows))]]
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
