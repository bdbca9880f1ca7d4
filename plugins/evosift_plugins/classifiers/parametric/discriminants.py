"""Classifiers that compare a row with the mean of each class."""

from typing import Annotated, Literal

import numpy as np

from evosift import Range
from evosift.scoring import Floats, Indices
from evosift_plugins.classifiers.parametric.base import ScoringClassifier

FLOOR = 1e-8  # This share of a column's variance is added to its variance within classes, which may be 0.

Smoothing = Annotated[float, Range(1e-6)]


class _MeanClassifier(ScoringClassifier):
    def _fit_means(self, X: Floats, codes: Indices) -> tuple[Floats, Floats]:
        """Set the means. Return each row less its class mean, and each column's variance within classes."""
        self.origin_ = X[0] + (X - X[0]).mean(axis=0)  # Exact for a constant column.
        X = X - self.origin_
        self.counts_ = np.bincount(codes)
        self.centers_ = np.array([X[codes == code].mean(axis=0) for code in range(len(self.counts_))])
        residuals = X - self.centers_[codes]
        return residuals, np.mean(residuals**2, axis=0) + FLOOR * np.mean(X**2, axis=0)


def _inverse(variances: Floats) -> Floats:
    """Return 1 / variance, and 0 for a constant column, which is thereby ignored."""
    return np.divide(1, variances, out=np.zeros_like(variances), where=variances > 0)


def _root_precision(residuals: Floats, smoothing: float) -> tuple[Floats, Floats]:
    """Return the axes and gains that whiten the covariance (R'R + smoothing I) / (n + smoothing).

    They take no more room than the rows do, however many columns there are.
    """
    _, lengths, axes = np.linalg.svd(residuals, full_matrices=False)
    return axes, np.sqrt((len(residuals) + smoothing) / (np.append(lengths, 0) ** 2 + smoothing))


def _whiten(X: Floats, axes: Floats, gains: Floats) -> Floats:
    """Multiply by the inverse square root of a covariance. The last gain holds away from all axes."""
    along = X @ axes.T
    inside = (along * gains[:-1]) @ axes
    return inside if len(axes) == X.shape[1] else inside + (X - along @ axes) * gains[-1]


class EuclideanClassifier(_MeanClassifier):
    """Choose the class with the nearest mean, by Euclidean distance.

    The probabilities are those of equally likely Gaussian classes that share one spherical covariance.

    Examples
    --------
    >>> EuclideanClassifier().fit([[0], [1], [5]], ["a", "a", "b"]).predict([[4]]).tolist()
    ['b']
    """

    def learn(self, X: Floats, codes: Indices) -> None:
        variances = self._fit_means(X, codes)[1]
        varying = variances > 0
        self.weights_ = _inverse(varying * variances.sum() / max(varying.sum(), 1))

    def class_scores(self, X: Floats) -> Floats:
        X = X - self.origin_
        return np.column_stack([(X - center) ** 2 @ self.weights_ for center in self.centers_]) / -2


class MahalanobisClassifier(_MeanClassifier):
    """Choose the class with the nearest mean, measured by that class's own covariance.

    Parameters
    ----------
    smoothing : float
        Each covariance is blended with so many imaginary rows of uncorrelated columns, which keeps it
        invertible even for a class of one row.
    """

    def __init__(self, *, smoothing: Smoothing = 1.0) -> None:
        self.smoothing = smoothing

    def learn(self, X: Floats, codes: Indices) -> None:
        residuals, variances = self._fit_means(X, codes)
        self.scales_ = np.sqrt(_inverse(variances))
        residuals *= self.scales_
        roots = [
            _root_precision(residuals[codes == code], self.smoothing) for code in range(len(self.counts_))
        ]
        self.axes_, self.gains_ = [root[0] for root in roots], [root[1] for root in roots]

    def class_scores(self, X: Floats) -> Floats:
        X = X - self.origin_
        distances = [
            (_whiten((X - center) * self.scales_, axes, gains) ** 2).sum(axis=1)
            for center, axes, gains in zip(self.centers_, self.axes_, self.gains_, strict=True)
        ]
        return np.column_stack(distances) / -2


class FisherClassifier(_MeanClassifier):
    """Fisher's linear discriminant: Gaussian classes that share one covariance.

    Parameters
    ----------
    priors : {"data", "equal"}
        Whether a class is as likely as it is frequent in the training rows, or all are equally likely.
        "equal" suits a balanced score.
    smoothing : float
        The covariance is blended with so many imaginary rows of uncorrelated columns, which keeps it
        invertible.
    """

    def __init__(self, *, priors: Literal["data", "equal"] = "data", smoothing: Smoothing = 1.0) -> None:
        self.priors = priors
        self.smoothing = smoothing

    def learn(self, X: Floats, codes: Indices) -> None:
        residuals, variances = self._fit_means(X, codes)
        scales = np.sqrt(_inverse(variances))
        root = _root_precision(residuals * scales, self.smoothing)
        centers = _whiten(self.centers_ * scales, *root)
        self.weights_ = _whiten(centers, *root) * scales
        self.biases_ = (centers**2).sum(axis=1) / -2
        if self.priors == "data":
            self.biases_ += np.log(self.counts_ / len(X))

    def class_scores(self, X: Floats) -> Floats:
        return (X - self.origin_) @ self.weights_.T + self.biases_
