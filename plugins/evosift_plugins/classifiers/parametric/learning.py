"""The evaluator of classifiers whose own fit is compiled."""

import numpy as np
from sklearn.base import clone

from evosift import InputError
from evosift.scoring import Floats, FoldedData, HeldOut, Subsets
from evosift_plugins.classifiers.parametric.base import ScoringClassifier


class LearningEvaluator:
    """Has a `ScoringClassifier` learn each subset and split, without scikit-learn's checks."""

    def __init__(self, estimator: ScoringClassifier, data: FoldedData, nominal_seconds: float, advice: str) -> None:
        self._estimator, self._data, self.nominal_seconds, self.advice = estimator, data, nominal_seconds, advice

    def __call__(self, subsets: Subsets, *, soft: bool, probabilities: bool) -> HeldOut:
        from evosift_plugins.classifiers.parametric.answers import held_out  # Imports numba.

        columns, subsets = self._data.columns_of(subsets)
        model = clone(self._estimator)
        scores = (self._scores(model, columns[subset].T) for subset in subsets)
        return held_out(scores, len(subsets), self._data, soft=soft, probabilities=probabilities)

    def _scores(self, model: ScoringClassifier, X: Floats) -> Floats:
        data = self._data
        scores = np.full((len(data.classes), len(data.test_rows)), -np.inf)
        for number, (split, start) in enumerate(zip(data.splits, data.test_offsets, strict=False)):
            train = split.train
            seen, codes = np.unique(data.codes[train], return_inverse=True)
            try:
                model.learn(X[train], codes)
                scores[seen, start : start + len(split.test)] = model.class_scores(X[split.test]).T
            except ValueError as error:
                cause = str(error).strip().partition("\n")[0]
                raise InputError(f"The classifier failed on split {number + 1}: {cause}") from error
        return scores
