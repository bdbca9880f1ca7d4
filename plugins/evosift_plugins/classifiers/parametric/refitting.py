"""Predictions for which the estimator itself is fitted, on each subset and split."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import get_tags

from evosift.scoring import Floats, FoldedData, HeldOut, Indices, Subsets, naming_failures
from evosift_plugins.classifiers.parametric.base import ScoringClassifier


def refit(
    estimator: Any,
    data: FoldedData,
    subsets: Subsets,
    row: int,
    number: int,
    answer: HeldOut,
    probabilities_of: Callable[[Any, Any], Floats] = lambda model, X: model.predict_proba(X),
) -> None:
    """Let the estimator itself answer for one subset of a batch, on split `number`."""
    split, place = data.splits[number], slice(*data.test_offsets[number : number + 2])
    columns, y = subsets.part(row, row + 1).columns, data.classes[data.codes] if data.regression else data.codes
    X = data.X[:, columns]
    if sparse.issparse(X):
        X = X.tocsr() if get_tags(estimator).input_tags.sparse else X.toarray()
    advice = "" if data.regression else "The classifier fda takes any columns."
    with naming_failures(estimator, number, columns, advice), np.errstate(all="ignore"):
        model = clone(estimator).fit(X[split.train], y[split.train])
        answer.predictions[row, place] = model.predict(X[split.test])
        if answer.shares is None and answer.probabilities is None:
            return
        # GaussianNB answers NaN on constant columns, which would poison a search.
        table, seen = np.zeros((len(split.test), len(data.classes))), model.classes_
        table[:, seen] = np.nan_to_num(probabilities_of(model, X[split.test]), nan=1 / len(seen))[:, : len(seen)]
    if answer.shares is not None:
        answer.shares[row, place] = table[np.arange(len(table)), y[split.test]]
    if answer.probabilities is not None:
        answer.probabilities[row, place] = table


class RefittingEvaluator:
    """Has a `ScoringClassifier`, whose fit is compiled, learn each subset and split, without scikit-learn's checks."""

    def __init__(self, estimator: ScoringClassifier, data: FoldedData, nominal_seconds: float, advice: str) -> None:
        self._estimator, self._data, self.nominal_seconds, self.advice = estimator, data, nominal_seconds, advice

    def __call__(self, subsets: Subsets, *, soft: bool, probabilities: bool) -> HeldOut:
        from evosift_plugins.classifiers.parametric.predictions import held_out  # Imports numba.

        table, local = self._data.columns_of(subsets)
        model = clone(self._estimator)
        scores = (self._scores(model, table[own].T, columns) for own, columns in zip(local, subsets, strict=True))
        return held_out(scores, len(subsets), self._data, soft=soft, probabilities=probabilities)

    def _scores(self, model: ScoringClassifier, X: Floats, columns: Indices) -> Floats:
        data = self._data
        scores = np.full((len(data.classes), len(data.test_rows)), -np.inf)
        for number, (split, start) in enumerate(zip(data.splits, data.test_offsets, strict=False)):
            train = split.train
            seen, codes = np.unique(data.codes[train], return_inverse=True)
            with naming_failures(model, number, columns):
                model.learn(X[train], codes)
                scores[seen, start : start + len(split.test)] = model.class_scores(X[split.test]).T
        return scores
