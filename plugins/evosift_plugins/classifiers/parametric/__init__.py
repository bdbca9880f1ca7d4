"""Classifiers that fit a model of each class or boundary."""

from typing import Any

from evosift import Factories, hookimpl
from evosift.scoring import Evaluator, FoldedData
from evosift_plugins.classifiers.parametric.discriminants import (
    EuclideanClassifier,
    FisherClassifier,
    MahalanobisClassifier,
)
from evosift_plugins.classifiers.parametric.logistic import logistic_evaluator
from evosift_plugins.classifiers.parametric.mixture import MixtureClassifier, mixture_evaluator
from evosift_plugins.classifiers.parametric.other_libraries import by_import_path, svm
from evosift_plugins.classifiers.parametric.rules import rule_of

__all__ = ["EuclideanClassifier", "FisherClassifier", "MahalanobisClassifier", "MixtureClassifier"]


@hookimpl
def evosift_classifiers() -> Factories:
    return {
        "euclidean": EuclideanClassifier,
        "mahalanobis": MahalanobisClassifier,
        "fda": FisherClassifier,
        "gmm": MixtureClassifier,
        "svm": svm,
        "sklearn": by_import_path,
    }


@hookimpl
def evosift_evaluator(estimator: Any, data: FoldedData) -> Evaluator | None:
    if type(estimator) is MixtureClassifier:
        return mixture_evaluator(estimator, data)
    rule = rule_of(estimator, data)
    if rule is None:
        return logistic_evaluator(estimator, data)
    # numba is imported here, so that listing plugins stays quick.
    from evosift_plugins.classifiers.parametric.evaluator import MomentEvaluator

    return MomentEvaluator(estimator, rule, data)
