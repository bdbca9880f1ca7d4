"""Principal components of the strongest wavelet-packet coefficients (thesis section 5.3.2)."""

from typing import Any

import numpy as np

from evosift import Count, NonNegative
from evosift_plugins.extractors.base import Floats, Indices, column_means
from evosift_plugins.extractors.basis import Basis, KeepCoefficients, Kind, Shape, choose_basis
from evosift_plugins.extractors.costs import Cost, cost_function, row_sums
from evosift_plugins.extractors.filter_choice import WaveletExtractor
from evosift_plugins.extractors.pca import Projection
from evosift_plugins.extractors.spectrum import check_order, principal_axes, rounding_variances, signs
from evosift_plugins.extractors.tree import PacketTree


class ApproximateKL(Projection, WaveletExtractor):
    """Approximate principal components, from the strongest coefficients of a wavelet-packet basis.

    Parameters
    ----------
    cost : {"log_energy", "entropy", "threshold", "lp"}
        The information cost of the coefficients' standard deviations.
    keep : int, float, {"mean", "elbow"} or None
        How many coefficients to keep, by the rules of `pca` applied to their variances.
        They give as many components, or fewer where the training rows have a lower rank.
    wavelet, level, shape, kind, threshold, p
        As in `best_basis`.

    Attributes
    ----------
    eigenvalues_ : array of shape (n_components,)
        The variance of each component, falling. None exceeds its exact counterpart.
    total_variance_ : float
        The variance of the training rows, summed over all columns.
    components_ : array of shape (n_components, n_features)
        Orthonormal before the padding, if any, is cut off.
    mean_ : array of shape (n_features,)
        The mean of the training rows.
    wavelet_, taps_, angles_, level_
        As in `best_basis`.

    Notes
    -----
    1. Centre the rows, and take the variance of every coefficient in the tree.
    2. Find the best basis for the standard deviations, by `log_energy` or another cost of `best_basis`.
    3. Keep the coefficients of most variance, as `keep` says.
    4. Diagonalise their covariance.

    The floor in the cost "log_energy" departs from the thesis, and stops the padding from making raw pixels look like
    the best basis. The eigenvalues rise with `keep`, and equal those of `pca` when all is kept.

    It fits faster than `pca` when both rows and columns number more than a few hundred and `keep` is far below both;
    the lead grows with the smaller of the two. On 400 faces the two take as long, and on 100,000 beats of 256 samples
    `pca` is faster.

    The smaller of the rows and the kept coefficients may be at most 16,384.
    """

    _prefix = "kl"

    def __init__(
        self,
        *,
        wavelet: str = "db4",
        level: Count | None = None,
        cost: Cost = "log_energy",
        keep: KeepCoefficients = 0.99,
        shape: Shape = None,
        kind: Kind = "auto",
        threshold: NonNegative | None = None,
        p: float = 1.0,
    ) -> None:
        self.wavelet = wavelet
        self.level = level
        self.cost = cost
        self.keep = keep
        self.shape = shape
        self.kind = kind
        self.threshold = threshold
        self.p = p

    def _kept(self, tree: PacketTree, X: Floats, y: Any) -> Indices:
        return self._best_basis([tree], X, column_means(X)).best(self.keep)

    def _best_basis(self, trees: list[PacketTree], X: Floats, mean: Floats) -> Basis:
        def measure(tree: PacketTree) -> tuple[Floats, Floats]:
            variances = row_sums(tree, X, mean)[0] / (len(X) - 1)
            cost = cost_function(self.cost, self.threshold, self.p, lambda: variances[0].sum() * (len(X) - 1) / X.size)
            deviations = np.sqrt(variances).reshape(-1, 1)
            return variances, cost(deviations, np.zeros_like(deviations)).reshape(variances.shape)

        return choose_basis(trees, measure)

    def _learn(self, X: Floats, y: Any) -> None:
        """Find the best basis of the variance tree, and diagonalise its strongest coefficients."""
        mean = column_means(X)
        basis = self._best_basis(self._candidates(X, y), X, mean)
        tree, addresses = basis.tree, basis.best(self.keep)
        check_order(len(X), len(addresses))
        _, variances, axes = principal_axes(tree.analyse(X, addresses, origin=mean))
        variances, components = variances[: len(axes)], tree.synthesise(axes, addresses)
        real = variances > rounding_variances(X, mean, components)
        real[0] = True
        components *= signs(components)
        self.mean_, self.eigenvalues_ = mean, variances[real]
        self.components_ = components if real.all() else components[real]
        self.total_variance_ = float(basis.merits[basis.addresses].sum())
        self._record_filter(tree)
        self.features_are_fixed_ = False
