"""Extractors whose features are wavelet-packet coefficients."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from evosift import Count, Feature, NonNegative
from evosift_plugins.extractors.base import (
    Floats,
    Indices,
    centred_chunks,
    column_means,
    feature_indices,
)
from evosift_plugins.extractors.basis import (
    Basis,
    KeepCoefficients,
    Kind,
    Shape,
    choose_basis,
)
from evosift_plugins.extractors.costs import Cost, Measure, cost_function, discriminant_power, row_sums
from evosift_plugins.extractors.filter_choice import WaveletExtractor
from evosift_plugins.extractors.labels import rows_by_class
from evosift_plugins.extractors.tree import PacketTree, check_output


class PacketCoefficients(WaveletExtractor):
    """The coefficients at `addresses_` in a packet tree. Subclasses choose them."""

    keep: KeepCoefficients

    def transform(self, X: Any) -> Floats:
        """Return the chosen coefficients of each row."""
        X = self._new_rows(X)
        return self._tree().analyse(X, self.addresses_)

    def transform_only(self, X: Any, indices: ArrayLike) -> Floats:
        """Return the given features of each row, filtering only the bands that lead to them."""
        X = self._new_rows(X)
        return self._tree().analyse(X, self._addresses(indices))

    def describe_features(self, indices: ArrayLike) -> list[Feature]:
        """Return the given features, with their channel if there are several and, for signals, their tile."""
        tree, tiles = self._tree(), self.tiles(indices)
        *_, channels = tree.locate(self._addresses(indices))
        names = self.get_feature_names_out()[feature_indices(indices, len(self.addresses_))]
        features = [
            Feature(name, channel=channel if tree.channels > 1 else None)
            for name, channel in zip(names, channels.tolist(), strict=True)
        ]
        if tiles is None:
            return features
        return [
            replace(feature, interval=(t0, t1), band=(f0, f1))
            for feature, (t0, t1, f0, f1) in zip(features, tiles.tolist(), strict=True)
        ]

    def atoms(self, indices: ArrayLike) -> Floats:
        """Return the waveform or image of each given feature, flattened as the rows are."""
        return self._tree().atoms(self._addresses(indices))

    def tiles(self, indices: ArrayLike | None = None) -> Floats | None:
        """Return (t0, t1, f0, f1) for each feature, in samples and shares of Nyquist; None for images."""
        tree = self._tree()
        if len(tree.sides) > 1:
            return None
        return tree.tiles(self.addresses_ if indices is None else self._addresses(indices))

    def _addresses(self, indices: ArrayLike) -> Indices:
        return self.addresses_[feature_indices(indices, len(self.addresses_))]

    def _tree(self) -> PacketTree:
        check_is_fitted(self, "addresses_")
        wavelet = tuple(map(float, self.angles_)) if self.wavelet_ == "evolved" else self.wavelet_
        return PacketTree(tuple(self.sides_), self.n_channels_, self.level_, wavelet)

    def _check_size(self, tree: PacketTree, n_rows: int) -> None:
        if self.keep is None:
            check_output(n_rows, self._n_coefficients(tree))

    def _n_coefficients(self, tree: PacketTree) -> int:
        return tree.size

    def _adopt(self, tree: PacketTree, addresses: Indices) -> Self:
        self._record_filter(tree)
        self.sides_, self.n_channels_ = list(tree.sides), tree.channels
        self.addresses_: Indices = addresses
        self.features_are_fixed_ = not self._learns_filter()
        levels, bands, _, channels = tree.locate(addresses)
        template = "level{}_band" + "x".join(["{}"] * len(bands))
        if tree.channels > 1:
            self.bands_ = _format("ch{}_" + template, channels, levels, *bands)
        else:
            self.bands_ = _format(template, levels, *bands)
        return self

    def _names(self) -> list[str]:
        _, _, positions, _ = self._tree().locate(self.addresses_)
        places = _format("_pos" + "x".join(["{}"] * len(positions)), *positions)
        return [band + place for band, place in zip(self.bands_, places, strict=True)]


def _format(template: str, *fields: Indices) -> list[str]:
    """Fill `template` with each column of `fields`. Equal strings are built once, and shared."""
    keys = np.ravel_multi_index(fields, [field.max() + 1 for field in fields])
    _, first, which = np.unique(keys, return_index=True, return_inverse=True)
    distinct = list(map(template.format, *(field[first].tolist() for field in fields), strict=True))
    return np.array(distinct, dtype=object)[which].tolist()


class _Orthonormal(PacketCoefficients):
    def inverse_transform(self, X: Any) -> Floats:
        """Return the rows with these coefficients, and zero for the coefficients that `keep` left out."""
        return self._tree().synthesise(self._features(X, len(self.addresses_)), self.addresses_)


class _ByInformationCost(PacketCoefficients):
    def __init__(
        self,
        *,
        wavelet: str = "db4",
        level: Count | None = None,
        cost: Cost = "entropy",
        keep: KeepCoefficients = None,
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

    def _best_basis(self, trees: list[PacketTree], X: Floats) -> Basis:
        mean = column_means(X)

        def variance() -> float:
            return sum(np.einsum("ij,ij", chunk, chunk) for chunk in centred_chunks(X, mean)) / X.size

        cost = cost_function(self.cost, self.threshold, self.p, variance)
        return choose_basis(trees, lambda tree: row_sums(tree, X, mean, cost))


class BestBasis(_ByInformationCost, _Orthonormal):
    """The wavelet-packet basis in which the training rows are sparsest.

    Features come in falling order of variance.

    Parameters
    ----------
    wavelet : str
        An orthogonal filter, such as "db4", "sym8", "C06" or "D10", or "auto" for the one of least cost,
        or "evolved" for one that is bred to explain the targets.
    level : int or None
        The depth of the tree. Sides are padded with zeros to a multiple of 2^level. None means 4, or less
        for sides under 32.
    cost : {"entropy", "threshold", "lp", "log_energy"}
        The information cost, summed over the rows.
    keep : int, float, {"mean", "elbow"} or None
        How many coefficients to keep, by the rules of `pca` applied to their variances.
    shape : sequence of int or None
        The shape of a row before it was flattened in C order, channels last. None means one signal.
    kind : {"auto", "signals", "images"}
        "auto" reads a shape of two or three numbers as an image, so signals with channels need "signals". A dataset
        fills in this option and `shape`.
    threshold : float or None
        The size under which the costs "threshold" and "log_energy" see no detail. None means a tenth of the
        root mean variance of the columns.
    p : float
        The exponent of the cost "lp", between 0 and 2.

    Attributes
    ----------
    wavelet_ : str
        PyWavelets' name for the filter in use, or "evolved".
    taps_, angles_ : array
        The low-pass filter, and the angles of its lattice if it was evolved.
    level_ : int
        The depth in use.
    cost_ : float
        The cost of the whole basis.
    variances_ : array of shape (n_kept,)
        The variance of each feature.
    bands_ : list of str
        The band of each feature.

    Notes
    -----
    This is the search of Coifman and Wickerhauser: from the leaves up, a node replaces its children unless they cost
    less. The thesis defines it for one signal. Features must mean the same in every row, so here the cost is summed
    over the training rows, which are not centred, and one basis serves all. Each channel gets its own basis.

    **Costs** of a coefficient c:

    - "entropy" is `-c^2 log c^2`. For one signal, it picks the same basis as the thesis's normalised entropy.
    - "threshold" is `abs(c)` if that reaches `threshold`, and otherwise 0.
    - "lp" is `abs(c)^p`.
    - "log_energy" is `log max(c^2, threshold^2)`. The floor is ours: without it, exact zeros decide the basis.

    What follows holds for every wavelet extractor.

    **Filters.** The thesis names filters by their taps: `C06` to `C30` are `coif1` to `coif5`, and `D02` to `D20` are
    `db1` to `db10`. `auto` tries those 15, `sym4` and `sym8` on the training rows and takes the one whose basis has the
    best cost, so fitting takes about 15 times as long; `wavelet_` holds the choice. Biorthogonal filters and `dmey` are
    refused, since they do not keep energy. Tabled filters are corrected in their last digits, so that a whole basis
    keeps energy and inverts to rounding error.

    **An evolved filter** is bred for the training rows and their targets, as the thesis proposes after Mallet et al.
    (1997). `fit` then needs classes or values.

    - A filter of 2K taps is K lattice angles that sum to π/4, so every individual is an orthogonal wavelet.
    - The fitness is the share of the targets' variance that forward selection explains with 8 of the coefficients that
      the extractor would keep; with under 40 rows, one for every 5. For classes it is proportional to Pillai's trace.
    - A (6 + 18) evolution strategy on DEAP starts from the 17 filters of `auto` and runs 10 generations. A child keeps
      its parent's length. That costs 197 fits on a sample of about 1,000 rows at most, in every fold. The same rows
      give the same filter.
    - `taps_` holds the low-pass filter, for `pywt.orthogonal_filter_bank`, and `angles_` its angles. An evolved filter
      may part frequencies poorly, so the band in a feature's name is nominal: look at its atom.

    **Edges.** The transform equals PyWavelets' `periodization`. Each side is first padded at its end with zeros to a
    multiple of 2^`level`: at `level=7`, 112 x 92 pixels give 128 x 128 = 16,384 coefficients. The thesis extends images
    periodically; zeros keep energy and distances as they are. Coefficients that lie wholly in the padding are always
    zero.

    **Names.** Everything counts from 0, and bands count from the lowest frequency.

    - `level3_band2_pos5`: the sixth coefficient of the band from 2/8 to 3/8 of the Nyquist frequency.
    - `level0_band0_pos17`: sample 17 itself.
    - `level2_band0x3_pos4x1`: of an image: vertical band 0, horizontal band 3, row 4, column 1.
    - `ch1_level3_band2_pos5`: of the second channel.

    **Tiles.** `tiles()` gives each feature's rectangle in time and frequency, and those of a basis cover the padded
    signal once. They allow for the filter's delay, so a tile can lie a few cells from the position in its name,
    wrapping round the ends. An atom, which `atoms()` gives, spreads beyond its tile, more so with a long filter.

    **Limits.** The rows must be dense and finite, with values within the limits of `pca`. The tree of one row may have
    2^24 coefficients, its padded size times `level` + 1, which holds a 1024 x 1024 colour image at level 4. One array
    of features or atoms may have 2^31 values, or 16 GiB. Rows are transformed in chunks, so memory beyond the input and
    the output does not grow with them. With a small `keep`, only the bands that lead to the kept coefficients are
    filtered.

    Examples
    --------
    >>> steps = [[1, 1, 1, 1], [3, 3, 3, 3], [2, 2, 1, 1]]
    >>> BestBasis(wavelet="haar", level=2, keep=2).fit(steps).get_feature_names_out().tolist()
    ['level2_band0_pos0', 'level2_band1_pos0']
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the one basis of least cost for all the rows of `X`."""
        X = self._training_rows(X)
        basis = self._best_basis(self._candidates(X, y), X)
        addresses = basis.best(self.keep)
        self.cost_, self.variances_ = basis.cost, basis.merits[addresses] / (len(X) - 1)
        return self._adopt(basis.tree, addresses)

    def _kept(self, tree: PacketTree, X: Floats, y: Any) -> Indices:
        return self._best_basis([tree], X).best(self.keep)


class WaveletPackets(_ByInformationCost):
    """The whole redundant dictionary: every wavelet-packet coefficient at every level.

    There are `level` + 1 times as many features as in a basis, which leaves the choice of scales to the search. They
    come level by level from 0, the samples themselves, or with `keep` in falling order of variance. There is no inverse
    transform.

    Parameters
    ----------
    wavelet, level, keep, shape, kind
        As in `best_basis`.
    cost, threshold, p
        As in `best_basis`. They serve only `wavelet="auto"`, which takes the filter with the cheapest best basis.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        """Lay out the dictionary. Only `keep` and a filter that is not given look at the values of `X`."""
        X = self._training_rows(X)
        trees = self._candidates(X, y)
        tree = trees[0] if len(trees) == 1 else self._best_basis(trees, X).tree
        return self._adopt(tree, self._kept(tree, X, y))

    def _kept(self, tree: PacketTree, X: Floats, y: Any) -> Indices:
        everything = np.arange(self._n_coefficients(tree))
        return everything if self.keep is None else self._best_basis([tree], X).best(self.keep, everything)

    def _n_coefficients(self, tree: PacketTree) -> int:
        return (tree.depth + 1) * tree.size


class DiscriminantBasis(_Orthonormal):
    """The wavelet-packet basis in which the classes differ most (local discriminant basis).

    Features come in falling order of discriminant power. Every class weighs the same.

    Parameters
    ----------
    cost : {"relative_entropy", "hellinger", "l2"}
        A distance between the classes' energy maps, summed over pairs of classes.
    wavelet, level, keep, shape, kind
        As in `best_basis`, with discriminant power in place of cost and variance.

    Attributes
    ----------
    powers_ : array of shape (n_kept,)
        The discriminant power of each feature.
    wavelet_, taps_, angles_, level_, bands_
        As in `best_basis`.

    Notes
    -----
    The local discriminant basis of Saito and Coifman, which the thesis reviews but does not run. Each class has an
    energy map: the share of its energy in each coefficient. A coefficient's power, kept in `powers_`, is a distance
    between those shares p and q, summed over all pairs of classes, and the basis has the greatest total power. It needs
    class labels.

    - "relative_entropy" is `(p - q) log(p / q)`. It favours large ratios, in weak coefficients too.
    - "hellinger" is `(sqrt(p) - sqrt(q))^2`. It is much the same, with less weight on shares near zero.
    - "l2" is `(p - q)^2`. It favours strong coefficients; try it when classes have few rows.

    Energy ignores sign and overall scale. For classes that differ only in those, the order says nothing: leave `keep`
    unset.
    """

    def __init__(
        self,
        *,
        wavelet: str = "db4",
        level: Count | None = None,
        cost: Measure = "relative_entropy",
        keep: KeepCoefficients = None,
        shape: Shape = None,
        kind: Kind = "auto",
    ) -> None:
        self.wavelet = wavelet
        self.level = level
        self.cost = cost
        self.keep = keep
        self.shape = shape
        self.kind = kind

    def fit(self, X: Any, y: Any = None) -> Self:
        """Find the basis of most discriminant power for the class labels `y`."""
        X = self._training_rows(X)
        basis = self._best_basis(self._candidates(X, y), X, y)
        addresses = basis.best(self.keep)
        self.powers_ = basis.merits[addresses]
        return self._adopt(basis.tree, addresses)

    def _kept(self, tree: PacketTree, X: Floats, y: Any) -> Indices:
        return self._best_basis([tree], X, y).best(self.keep)

    def _needs_targets(self) -> bool:
        return True

    def _best_basis(self, trees: list[PacketTree], X: Floats, y: Any) -> Basis:
        classes = rows_by_class(y, len(X), "DiscriminantBasis")

        def measure(tree: PacketTree) -> tuple[Floats, Floats]:
            powers = discriminant_power(tree, X, classes, self.cost)
            return powers, -powers

        return choose_basis(trees, measure)
