"""Which estimators can be scored from means and covariances, and by which rule."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.naive_bayes import GaussianNB

from evosift import check_options
from evosift.scoring import Floats, FoldedData
from evosift_plugins.classifiers.parametric.discriminants import (
    EuclideanClassifier,
    FisherClassifier,
    MahalanobisClassifier,
)

EUCLIDEAN, NAIVE_BAYES, FISHER, LDA, MAHALANOBIS = range(5)


class Rule(NamedTuple):
    """How scores follow from the moments of the training rows."""

    kind: int
    setting: float  # The smoothing, or LDA's `tol`.
    priors: Floats | None  # None stands for the frequencies in the training rows.
    rows_lost: int = 0  # For each class, what LDA takes off the row count that divides its scatter.


def rule_of(estimator: Any, data: FoldedData) -> Rule | None:
    """Return the estimator's rule, or None. Exact types only: a subclass may predict differently."""
    kind, equal = type(estimator), np.ones(len(data.classes))
    if kind in (EuclideanClassifier, MahalanobisClassifier, FisherClassifier):
        check_options(estimator)
        if kind is FisherClassifier:
            return Rule(FISHER, float(estimator.smoothing), equal if estimator.priors == "equal" else None)
        if kind is MahalanobisClassifier:
            return Rule(MAHALANOBIS, float(estimator.smoothing), equal)
        return Rule(EUCLIDEAN, 0.0, equal)
    if kind not in (GaussianNB, LinearDiscriminantAnalysis) or not _has_plain_priors(estimator, data):
        return None
    priors = None if estimator.priors is None else np.array(estimator.priors, dtype=np.float64)
    setting = estimator.var_smoothing if kind is GaussianNB else estimator.tol
    if not isinstance(setting, float) or not 0 < setting < np.inf:
        return None
    if kind is GaussianNB:
        return Rule(NAIVE_BAYES, float(setting), priors)
    extras = estimator.shrinkage, estimator.n_components, estimator.covariance_estimator
    if estimator.solver == "svd" and setting >= 1e-4 and all(extra is None for extra in extras):
        return Rule(LDA, float(setting), priors, _rows_lost_by_lda())
    return None


def _has_plain_priors(estimator: Any, data: FoldedData) -> bool:
    if estimator.priors is None:
        return True
    priors, n_classes = np.asarray(estimator.priors), len(data.classes)
    return (
        priors.shape == (n_classes,)
        and priors.dtype.kind == "f"
        and priors.min() > 0
        and abs(priors.sum() - 1) < 1e-12
        and all(len(np.unique(data.codes[split.train])) == n_classes for split in data.splits)
    )


@cache
def _rows_lost_by_lda() -> int:
    """Versions of scikit-learn divide the scatter by n or by n - n_classes. This slope is that divisor."""
    slope = LinearDiscriminantAnalysis().fit([[0.0], [2.0], [4.0], [6.0]], [0, 0, 1, 1]).coef_.item()
    return round((4 - slope) / 2)
