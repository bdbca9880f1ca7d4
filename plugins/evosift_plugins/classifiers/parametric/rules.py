"""Which estimators can be scored from means and covariances, and by which rule."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.naive_bayes import GaussianNB

from evosift import check_options
from evosift.scoring import Floats, FoldedData, Indices
from evosift_plugins.classifiers.parametric.discriminants import (
    EuclideanClassifier,
    FisherClassifier,
    MahalanobisClassifier,
)

# Scores are linear from FISHER on, come from least squares from RIDGE_CLASSES on, and are a regressor's from RIDGE on.
EUCLIDEAN, NAIVE_BAYES, MAHALANOBIS, FISHER, LDA, RIDGE_CLASSES, RIDGE, LEAST_SQUARES = range(8)
OURS = EUCLIDEAN, MAHALANOBIS, FISHER  # The others stand in for scikit-learn.
DISCRIMINANTS = EuclideanClassifier, MahalanobisClassifier, FisherClassifier
WIDEST_SCATTER = 384  # More columns are left to the estimators: LAPACK is then quicker, and may work on the rows.


class Rule(NamedTuple):
    """How scores follow from the moments of the training rows."""

    kind: int
    setting: float  # The smoothing, the ridge's `alpha`, or the `tol` below which a direction is cut.
    priors: Floats | None  # None stands for the frequencies in the training rows.
    rows_lost: int = 0  # For each class, what LDA takes off the row count that divides its scatter.

    def numbers(self, seen: Indices, counts: Indices) -> tuple[Any, ...]:
        """Return the rule as the kernels read it, for training rows of the classes `seen`."""
        priors = counts / counts.sum() if self.priors is None else self.priors[seen]
        divisor = float(counts.sum() - self.rows_lost * len(seen))
        return self.kind, self.setting, divisor, counts.astype(np.float64), priors

    def n_scatters(self, n_classes: int) -> int:
        """Return how many scatter matrices it needs: none, one for all classes, or one for each."""
        return n_classes if self.kind == MAHALANOBIS else int(self.kind >= FISHER)


def own_rule(estimator: Any, n_classes: int) -> Rule:
    """Return the rule of one of the `DISCRIMINANTS`."""
    equal = np.ones(n_classes)
    if type(estimator) is FisherClassifier:
        return Rule(FISHER, float(estimator.smoothing), equal if estimator.priors == "equal" else None)
    if type(estimator) is MahalanobisClassifier:
        return Rule(MAHALANOBIS, float(estimator.smoothing), equal)
    return Rule(EUCLIDEAN, 0.0, equal)


def rule_of(estimator: Any, data: FoldedData) -> Rule | None:
    """Return the estimator's rule, or None. Exact types only: a subclass may predict differently."""
    kind = type(estimator)
    if kind in DISCRIMINANTS:
        check_options(estimator)
        return own_rule(estimator, len(data.classes))
    if kind in (RidgeClassifier, Ridge, LinearRegression):
        return _least_squares_rule(estimator, data)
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


def _least_squares_rule(estimator: Any, data: FoldedData) -> Rule | None:
    # On a sparse table scikit-learn iterates, and stops short of the solution.
    if sparse.issparse(data.X) or estimator.fit_intercept is not True or estimator.positive is not False:
        return None
    if data.regression and data.classes.dtype.kind not in "biuf":
        return None
    plain = type(estimator) is LinearRegression
    setting = estimator.tol if plain else estimator.alpha
    if not isinstance(setting, int | float) or not 1e-12 <= setting < np.inf:
        return None
    if plain:
        return Rule(LEAST_SQUARES, max(float(setting), 1e-6), None)  # Older versions cut at less, whatever `tol` is.
    if estimator.solver not in ("auto", "cholesky") or getattr(estimator, "class_weight", None) is not None:
        return None
    return Rule(RIDGE if data.regression else RIDGE_CLASSES, float(setting), None)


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
