"""The nearest neighbour classifier of the thesis (section 2.4.1)."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from evosift import Count, check_options
from evosift.scoring import Evaluator, FoldedData, HeldOut, Split, Subsets


def neighbor_evaluator(data: FoldedData, k: int, weights: str) -> Evaluator:
    """Build the compiled evaluator. numba is imported here, so that listing plugins stays quick."""
    from evosift_plugins.classifiers.neighbors.votes import NeighborEvaluator

    return NeighborEvaluator(data, k, weights == "distance")


class NearestNeighborClassifier(ClassifierMixin, BaseEstimator):
    """Vote among the k nearest training rows, by Euclidean distance.

    Equal distances go to the earlier row, and a tied vote to the first class in sorted order.

    Parameters
    ----------
    k : int
        The number of neighbours. With fewer training rows, all of them vote.
    weights : {"uniform", "distance"}
        Whether votes are equal, or weighted by inverse distance.

    Examples
    --------
    >>> NearestNeighborClassifier(k=1).fit([[0], [1], [5]], ["a", "a", "b"]).predict([[4]]).tolist()
    ['b']
    """

    def __init__(self, *, k: Count = 5, weights: Literal["uniform", "distance"] = "uniform") -> None:
        self.k = k
        self.weights = weights

    def fit(self, X: Any, y: Any) -> Self:
        """Keep the training rows."""
        check_options(self)
        self.prototypes_, y = validate_data(self, X, y, dtype=np.float64, accept_sparse="csr")
        check_classification_targets(y)
        self.classes_, self.codes_ = np.unique(y, return_inverse=True)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class with the most votes."""
        codes = self._vote(X, probabilities=False).predictions[0]
        return self.classes_[codes]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each class's share of the votes."""
        table = self._vote(X, probabilities=True).probabilities
        assert table is not None
        return table[0]

    def as_regressor(self) -> KNeighborsRegressor:
        """Return the estimator that takes this one's place when the target is continuous."""
        return KNeighborsRegressor(self.k, weights=self.weights)

    def _vote(self, X: Any, *, probabilities: bool) -> HeldOut:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, accept_sparse="csr", reset=False)
        n_train, n_rows = len(self.codes_), len(self.codes_) + X.shape[0]
        if sparse.issparse(X) or sparse.issparse(self.prototypes_):
            rows = sparse.vstack([sparse.csr_array(self.prototypes_), sparse.csr_array(X)], format="csc")
        else:
            rows = np.concatenate([self.prototypes_.T, X.T], axis=1, out=np.empty((X.shape[1], n_rows))).T
        codes = np.concatenate([self.codes_, np.zeros(X.shape[0], np.intp)])
        data = FoldedData(rows, codes, self.classes_, [Split(n_rows, np.arange(n_train, n_rows))])
        evaluator = neighbor_evaluator(data, min(self.k, n_train), self.weights)
        return evaluator(Subsets.of([range(X.shape[1])]), soft=False, probabilities=probabilities)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
