"""Classifiers that combine simpler ones."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evosift import Factories, check_options, hookimpl
from evosift.scoring import Evaluator, FoldedData
from evosift_plugins.classifiers.ensembles.adaboost import BoostedPoolClassifier, boosting_evaluator
from evosift_plugins.classifiers.ensembles.apcc import APCCClassifier

__all__ = ["APCCClassifier", "BoostedPoolClassifier"]


@hookimpl
def evosift_classifiers() -> Factories:
    return {"adaboost": BoostedPoolClassifier, "apcc": APCCClassifier}


@hookimpl
def evosift_evaluator(estimator: Any, data: FoldedData) -> Evaluator | None:
    # Exact types only: a subclass may predict differently.
    if type(estimator) not in (BoostedPoolClassifier, APCCClassifier):
        return None
    check_options(estimator)
    if type(estimator) is BoostedPoolClassifier:
        return boosting_evaluator(estimator, data) if isinstance(estimator.pool, str) else None
    blocks = estimator.blocks
    if blocks is not None and (np.isscalar(blocks) or isinstance(blocks, Mapping)):
        return None  # `for_columns` has not tied the blocks to this table's columns.
    from evosift_plugins.classifiers.ensembles.block_cache import BlockEvaluator

    return BlockEvaluator(estimator, data)
