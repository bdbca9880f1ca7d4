"""Nearest neighbours, and the fast evaluator that scikit-learn's equivalents share."""

from typing import Any

from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from evosift import Factories, hookimpl
from evosift.scoring import Evaluator, FoldedData
from evosift_plugins.classifiers.neighbors.classifier import NearestNeighborClassifier

__all__ = ["NearestNeighborClassifier"]


@hookimpl
def evosift_classifiers() -> Factories:
    return {"nn": NearestNeighborClassifier}


@hookimpl
def evosift_evaluator(estimator: Any, data: FoldedData) -> Evaluator | None:
    # Exact types only: a subclass may predict differently.
    if type(estimator) is NearestNeighborClassifier:
        k = estimator.k
    elif type(estimator) in (KNeighborsClassifier, KNeighborsRegressor) and _is_euclidean(estimator):
        k = estimator.n_neighbors
    else:
        return None
    fewest_rows = min(split.n_train for split in data.splits)
    if k not in range(1, fewest_rows + 1) or isinstance(k, float) or estimator.weights not in ("uniform", "distance"):
        return None
    from evosift_plugins.classifiers.neighbors.evaluator import NeighborEvaluator  # numba is slow to import.

    return NeighborEvaluator(data, k, estimator.weights == "distance")


def _is_euclidean(estimator: Any) -> bool:
    plain = estimator.metric in ("euclidean", "l2") or (estimator.metric, estimator.p) == ("minkowski", 2)
    return plain and not estimator.metric_params
