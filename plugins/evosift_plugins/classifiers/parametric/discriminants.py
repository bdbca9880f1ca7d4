"""Classifiers that compare a row with the mean of each class.

Their `learn` and `class_scores` also take a stack of tables (..., rows, columns) and treat each on its own,
so that an ensemble fits all its blocks of one width in a single call.
"""

import math
from collections.abc import Iterable
from typing import Annotated, Any, Literal

import numpy as np

from evosift import Range
from evosift.scoring import Floats, Indices
from evosift_plugins.classifiers.parametric.base import ScoringClassifier

FLOOR = 1e-8  # This share of a column's variance is added to its variance within classes, which may be 0.

Smoothing = Annotated[float, Range(1e-6)]


class MeanClassifier(ScoringClassifier):
    """A classifier built on the mean of each class."""

    def linear_scores(self, X: Any) -> Floats:
        """Return the classes' scores, whose differences are linear where the classes have one covariance."""
        return self.class_scores(self._new_rows(X))

    def _fit_means(self, X: Floats, codes: Indices) -> tuple[list[Floats], Floats]:
        """Set the means. Return each class's rows less their mean, and the variances within classes."""
        first = X[..., :1, :]
        self.origin_ = first + _mean(X - first)  # Exact for a constant column.
        X = X - self.origin_
        self.counts_ = np.bincount(codes)
        classes = [X.compress(codes == code, axis=-2) for code in range(len(self.counts_))]
        self.centers_ = [_mean(rows) for rows in classes]
        residuals = [rows - center for rows, center in zip(classes, self.centers_, strict=True)]
        return residuals, _mean(np.concatenate(residuals, axis=-2) ** 2) + FLOOR * _mean(X**2)


def _mean(rows: Floats) -> Floats:
    return rows.sum(axis=-2, keepdims=True) / rows.shape[-2]


def _inverse(variances: Floats) -> Floats:
    """Return 1 / variance, and 0 for a constant column, which is thereby ignored."""
    return np.divide(1, variances, out=np.zeros_like(variances), where=variances > 0)


def _root_precision(residuals: Floats, smoothing: float) -> list[Any]:
    """Describe the inverse square root of the covariance (R'R + smoothing I) / (n + smoothing).

    Return its axes, its gains along them and its gain away from them: no more numbers than R holds.
    """
    n_rows, width = residuals.shape[-2:]
    if n_rows >= width:
        squares, vectors = np.linalg.eigh(residuals.mT @ residuals)
        squares, axes = np.maximum(squares, 0), vectors.mT
    else:
        _, lengths, axes = np.linalg.svd(residuals, full_matrices=False)
        squares = lengths**2
    gains = np.sqrt((n_rows + smoothing) / (squares[..., None, :] + smoothing))
    return [axes, gains, math.sqrt(n_rows / smoothing + 1)]


def _whiten(X: Floats, axes: Floats, gains: Floats, gain_away: float) -> Floats:
    """Multiply rows by what `_root_precision` describes."""
    if X.shape[-1] == 1:
        return X * gains
    if axes.shape[-2] == X.shape[-1]:
        return X @ (axes.mT * gains @ axes)
    return X * gain_away + X @ axes.mT * (gains - gain_away) @ axes


def _closeness(differences: Iterable[Floats]) -> Floats:
    """Return minus half the squared length of each row, for each class. A class's scores lie together in memory."""
    return np.stack([np.einsum("...j,...j->...", rows, rows) * -0.5 for rows in differences], axis=-2).mT


class EuclideanClassifier(MeanClassifier):
    """Choose the class with the nearest mean, by Euclidean distance.

    The probabilities are those of equally likely Gaussian classes that share one spherical covariance.

    That covariance holds the columns' mean variance within classes. The predictions are those of scikit-learn's
    `NearestCentroid`, so they depend on the columns' units.

    Examples
    --------
    >>> EuclideanClassifier().fit([[0], [1], [5]], ["a", "a", "b"]).predict([[4]]).tolist()
    ['b']
    """

    def learn(self, X: Floats, codes: Indices) -> None:
        variances = self._fit_means(X, codes)[1]
        varying = variances > 0
        n_varying = np.maximum(varying.sum(axis=-1, keepdims=True), 1)
        self.weights_ = _inverse(varying * variances.sum(axis=-1, keepdims=True) / n_varying)

    def class_scores(self, X: Floats) -> Floats:
        X = X - self.origin_
        scales = np.sqrt(self.weights_)
        return _closeness((X - center) * scales for center in self.centers_)


class MahalanobisClassifier(MeanClassifier):
    """Choose the class with the nearest mean, measured by that class's own covariance.

    Parameters
    ----------
    smoothing : float
        Each covariance is blended with so many imaginary rows of uncorrelated columns, which keeps it
        invertible even for a class of one row.

    Notes
    -----
    It compares distances alone, so a widely spread class draws rows from a tight one; `gmm` with `n_components=1` also
    charges a class for its volume. Probabilities are the softmax of minus half the squared distance. The covariances
    are smoothed as in `fda`.
    """

    def __init__(self, *, smoothing: Smoothing = 1.0) -> None:
        self.smoothing = smoothing

    def learn(self, X: Floats, codes: Indices) -> None:
        residuals, variances = self._fit_means(X, codes)
        self.scales_ = np.sqrt(_inverse(variances))
        self.roots_ = [_root_precision(rows * self.scales_, self.smoothing) for rows in residuals]

    def class_scores(self, X: Floats) -> Floats:
        X = X - self.origin_
        classes = zip(self.centers_, self.roots_, strict=True)
        return _closeness(_whiten((X - center) * self.scales_, *root) for center, root in classes)


class FisherClassifier(MeanClassifier):
    """Fisher's linear discriminant: Gaussian classes that share one covariance.

    Parameters
    ----------
    priors : {"data", "equal"}
        Whether a class is as likely as it is frequent in the training rows, or all are equally likely.
        "equal" suits a balanced score.
    smoothing : float
        The covariance is blended with so many imaginary rows of uncorrelated columns, which keeps it
        invertible.

    Notes
    -----
    The textbook form fails on a singular covariance. Here the covariance of n rows with scatter S is
    `(S + smoothing * V) / (n + smoothing)`, where the diagonal V holds each column's variance within classes. Repeated
    columns, classes of one row and more columns than rows are then all sound, and a constant column is ignored. As
    `smoothing` nears 0, this becomes scikit-learn's `LinearDiscriminantAnalysis`. Probabilities are the softmax of the
    log-priors less half the squared distance.

    A search scores subsets from each fold's means and covariances, as it does for `euclidean` and `mahalanobis`. Those
    of all columns are kept if they fit in 128 MB. Past that they are worked out for each subset, which costs several
    times as much. A subset of more than 384 columns is refitted, unless it needs no covariance.
    """

    def __init__(self, *, priors: Literal["data", "equal"] = "data", smoothing: Smoothing = 1.0) -> None:
        self.priors = priors
        self.smoothing = smoothing

    def learn(self, X: Floats, codes: Indices) -> None:
        residuals, variances = self._fit_means(X, codes)
        scales = np.sqrt(_inverse(variances))
        root = _root_precision(np.concatenate(residuals, axis=-2) * scales, self.smoothing)
        centers = _whiten(np.concatenate(self.centers_, axis=-2) * scales, *root)
        self.weights_ = _whiten(centers, *root) * scales
        self.biases_ = (centers**2).sum(axis=-1, keepdims=True) / -2
        if self.priors == "data":
            self.biases_ += np.log(self.counts_ / len(codes))[:, None]

    def class_scores(self, X: Floats) -> Floats:
        columns = (X - self.origin_).mT
        scores = self.weights_ * columns if X.shape[-1] == 1 else self.weights_ @ columns
        scores += self.biases_
        return scores.mT
