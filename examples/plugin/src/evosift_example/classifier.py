"""A scikit-learn classifier, and a fast evaluator that predicts the same without refitting it."""

from typing import Any, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from evosift import check_options
from evosift.scoring import FoldedData, HeldOut, Subsets


class NearestMedian(ClassifierMixin, BaseEstimator):
    """The class whose median is nearest."""

    def __init__(self, *, norm: Literal[1, 2] = 1) -> None:
        self.norm = norm

    def fit(self, X: Any, y: Any) -> Self:
        check_options(self)
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        self.classes_ = np.unique(y)
        self.medians_ = np.array([np.median(X[y == label], axis=0) for label in self.classes_])
        return self

    def predict(self, X: Any) -> Any:
        check_is_fitted(self)
        return self.predict_from(validate_data(self, X, dtype=np.float64, reset=False), slice(None))

    def predict_from(self, X: Any, columns: Any) -> Any:
        """Predict from some of the columns alone."""
        gaps = X[:, None, columns] - self.medians_[:, columns]
        return self.classes_[np.linalg.norm(gaps, self.norm, axis=2).argmin(axis=1)]


class MedianEvaluator:
    """A column's median does not depend on the other columns, so one fit for each split serves every subset."""

    def __init__(self, estimator: NearestMedian, data: FoldedData) -> None:
        self.folds = [
            (NearestMedian(norm=estimator.norm).fit(data.X[split.train], data.codes[split.train]), data.X[split.test])
            for split in data.splits
        ]

    def __call__(self, subsets: Subsets, *, soft: bool, probabilities: bool) -> HeldOut:
        rows = [np.concatenate([model.predict_from(X, columns) for model, X in self.folds]) for columns in subsets]
        return HeldOut(predictions=np.array(rows))
