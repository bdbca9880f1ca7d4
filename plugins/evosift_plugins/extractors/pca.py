"""Principal components and eigenfaces."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from evosift_plugins.extractors.base import Floats, LinearExtractor, centred_chunks, feature_indices
from evosift_plugins.extractors.spectrum import (
    Keep,
    Seed,
    count_kept,
    count_significant,
    principal_axes,
    signs,
)


class Projection(LinearExtractor):
    """Coordinates of centred rows on orthonormal `components_`."""

    components_: Floats
    mean_: Floats
    _prefix: str

    def transform(self, X: Any) -> Floats:
        """Return the coordinates of each row, in falling order of their training variance."""
        return self._project(self._new_rows(X), self.components_)

    def transform_only(self, X: Any, indices: ArrayLike) -> Floats:
        """Return the coordinates of each row on the given components alone."""
        return self._project(self._new_rows(X), self.atoms(indices))

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the components of the rows of `X`."""
        self._learn(self._training_rows(X), y)
        return self

    def fit_transform(self, X: Any, y: Any = None) -> Floats:
        """Find the components of the rows of `X`, and return the coordinates of those rows."""
        X = self._training_rows(X)
        self._learn(X, y)
        return self._project(X, self.components_)

    def _learn(self, X: Floats, y: Any) -> None:
        raise NotImplementedError

    def _project(self, X: Floats, axes: Floats) -> Floats:
        features, start = np.empty((len(X), len(axes))), 0
        for chunk in centred_chunks(X, self.mean_, least_rows=len(axes)):
            np.matmul(chunk, axes.T, out=features[start : start + len(chunk)])
            start += len(chunk)
        return features

    def inverse_transform(self, X: Any) -> Floats:
        """Return the rows in the span of the components that have these coordinates."""
        check_is_fitted(self)
        return self._features(X, len(self.components_)) @ self.components_ + self.mean_

    def atoms(self, indices: ArrayLike) -> Floats:
        """Return the given components, one a row."""
        check_is_fitted(self)
        return self.components_[feature_indices(indices, len(self.components_))]

    def _names(self) -> list[str]:
        return [f"{self._prefix}{number}" for number in range(1, len(self.components_) + 1)]


class PrincipalComponents(Projection):
    """Principal components, computed exactly.

    Parameters
    ----------
    keep : int, float, {"mean", "elbow", "significant"} or None
        A whole number keeps that many components. A fraction keeps the fewest that hold that share of the variance, so
        1.0 is all of it and 1 is one component. "mean" keeps those whose variance is above the mean of `eigenvalues_`.
        "elbow" keeps those before the point of the scree plot that lies furthest below the line from its first point to
        its last. "significant" keeps those that pass a permutation test, and None keeps all.
    random_state : int or None
        Seeds the test of `keep="significant"`.

    Attributes
    ----------
    eigenvalues_ : array of shape (min(n_samples - 1, n_features),)
        The variance along every axis, kept or not, falling. It is zero past the rank.
    components_ : array of shape (n_kept, n_features)
        Orthonormal axes, each with its largest entry positive.
    mean_ : array of shape (n_features,)
        The mean of the training rows.

    Notes
    -----
    It diagonalises the smaller of the covariance matrix and the rows x rows Gram matrix, and uses a singular value
    decomposition where that would lose the small components. Variances have the divisor rows - 1. Directions without
    variance are never returned, and every rule of `keep` keeps at least one feature.

    `"significant"` is parallel analysis. It shuffles each column on its own, 39 times, and keeps components until one
    fails to exceed the shuffled eigenvalue of the same rank at the 5% level. It uses a sample of at most 5,000 rows and
    is seeded by `random_state` (default 0). It errs towards too few: a strong component can hide a weak one, and a
    column that correlates with no other never counts, however large its variance.

    The rows must be dense and finite, and columns are not scaled. The smaller of rows and columns may be at most
    16,384. A value may be at most 1e140 in size, and the largest training value must be 0 or reach 1e-140.

    Examples
    --------
    >>> PrincipalComponents(keep=5).fit([[0, 0, 1], [1, 2, 1], [2, 4, 1]]).get_feature_names_out().tolist()
    ['pc1']
    """

    _prefix = "pc"
    _checks_values_itself = True  # `principal_axes` does, from sums that it needs anyway.

    def __init__(self, *, keep: Keep = 0.99, random_state: Seed = 0) -> None:
        self.keep = keep
        self.random_state = random_state

    def _learn(self, X: Floats, y: Any) -> None:
        most = self.keep if isinstance(self.keep, int) and self.keep > 0 else None
        mean, variances, axes = principal_axes(X, most)
        if self.keep == "significant":
            count = count_significant(X, self.random_state)
        else:
            count = count_kept(self.keep, variances)
        self.mean_, self.eigenvalues_, self.components_ = mean, variances, axes[:count] * signs(axes[:count])
        self.features_are_fixed_ = False


class Eigenfaces(PrincipalComponents):
    """Principal components of images, all of them by default.

    With fewer images than pixels they come from the images x images Gram matrix. The attributes and limits are those of
    `pca`. The thesis counts 360 eigenfaces for 360 training images; centring leaves 359, and `keep=360` gives those.

    Parameters
    ----------
    keep : int, float, {"mean", "elbow", "significant"} or None
        How many to keep, by the rules of `pca`.
    random_state : int or None
        Seeds the test of `keep="significant"`.
    """

    _prefix = "eigenface"

    def __init__(self, *, keep: Keep = None, random_state: Seed = 0) -> None:
        super().__init__(keep=keep, random_state=random_state)
