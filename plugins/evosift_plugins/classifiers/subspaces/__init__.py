"""Nearest feature lines and planes."""

from typing import Any

from evosift import Factories, hookimpl
from evosift.scoring import Evaluator, FoldedData
from evosift_plugins.classifiers.subspaces.classifier import (
    NearestFeatureLineClassifier,
    NearestFeaturePlaneClassifier,
)

__all__ = ["NearestFeatureLineClassifier", "NearestFeaturePlaneClassifier"]


@hookimpl
def evosift_classifiers() -> Factories:
    return {"nfl": NearestFeatureLineClassifier, "nfp": NearestFeaturePlaneClassifier}


@hookimpl
def evosift_evaluator(estimator: Any, data: FoldedData) -> Evaluator | None:
    # Exact types only: a subclass may predict differently.
    if type(estimator) in (NearestFeatureLineClassifier, NearestFeaturePlaneClassifier):
        return estimator.evaluator(data)
    return None
