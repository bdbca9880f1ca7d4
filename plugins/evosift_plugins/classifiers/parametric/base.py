"""What classifiers that give each class a score have in common."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from evosift import InputError, check_options
from evosift.scoring import Floats, Indices

TIE = 1e-11  # Scores this close, relative to their size, differ by rounding alone.
_MOST_DENSE_CELLS = 2**28


def settle_ties(scores: Floats) -> Floats:
    """Raise the scores that trail the best of their row by rounding alone to that best."""
    return np.where(_leaders(scores), scores.max(axis=-1, keepdims=True), scores)


def _leaders(scores: Floats) -> NDArray[np.bool_]:
    best = scores.max(axis=-1, keepdims=True)
    return scores >= best - TIE * (1 + np.abs(best))


def dense_for(classifier: Any, X: Any) -> Floats:
    """Return a checked table as a dense one, unless it is sparse and too large for that."""
    if not sparse.issparse(X):
        return X
    if X.shape[0] * X.shape[1] > _MOST_DENSE_CELLS:
        raise InputError(
            f"{type(classifier).__name__} would need the sparse {X.shape[0]:,} x {X.shape[1]:,} table as a "
            "dense one, over 2 GB: use fewer rows or columns, or the classifier nn or svm."
        )
    return X.toarray()


class ScoringClassifier(ClassifierMixin, BaseEstimator):
    """A classifier whose scores are log-probabilities, up to a constant. Ties go to the first class."""

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from the rows `X` and their classes `y`."""
        check_options(self)
        X, y = validate_data(self, X, y, dtype=np.float64, accept_sparse="csr")
        check_classification_targets(y)
        self.classes_, codes = np.unique(y, return_inverse=True)
        self.learn(dense_for(self, X), codes)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class with the highest score."""
        codes = _leaders(self.class_scores(self._new_rows(X))).argmax(axis=1)
        return self.classes_[codes]

    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class."""
        return softmax(settle_ties(self.class_scores(self._new_rows(X))), axis=1)

    def learn(self, X: Floats, codes: Indices) -> None:
        """Fit on a checked dense array, and on class numbers from 0 that all occur."""
        raise NotImplementedError

    def class_scores(self, X: Floats) -> Floats:
        """Return the scores (rows, classes) of a checked dense array."""
        raise NotImplementedError

    def _new_rows(self, X: Any) -> Floats:
        check_is_fitted(self)
        return dense_for(self, validate_data(self, X, dtype=np.float64, accept_sparse="csr", reset=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
