"""What the options `wavelet`, `level`, `shape` and `kind` mean to every extractor that has them."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from evosift_plugins.extractors.base import Floats, Indices, LinearExtractor
from evosift_plugins.extractors.basis import Kind, Shape
from evosift_plugins.extractors.evolved import evolve_tree
from evosift_plugins.extractors.filters import AUTO_FILTERS, filter_bank, filter_name
from evosift_plugins.extractors.tree import PacketTree, default_level, sides_and_channels


class WaveletExtractor(LinearExtractor):
    """An extractor that keeps coefficients of a packet tree, whose filter is given, tried or evolved."""

    wavelet: str
    level: int | None
    shape: Shape
    kind: Kind

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = self._needs_targets()
        return tags

    def _needs_targets(self) -> bool:
        return self.wavelet == "evolved"

    def _candidates(self, X: Floats, y: Any) -> list[PacketTree]:
        """Return the one tree that the options lead to, or with `wavelet="auto"`, one for each candidate filter."""
        sides, channels = sides_and_channels(self.shape, self.kind, X.shape[1])
        names = AUTO_FILTERS if self._learns_filter() else [filter_name(self.wavelet)]
        trees = [PacketTree(sides, channels, int(self.level or default_level(sides)), name) for name in names]
        self._check_size(trees[0], len(X))
        return [evolve_tree(trees, X, y, self._kept)] if self.wavelet == "evolved" else trees

    def _learns_filter(self) -> bool:
        return self.wavelet in ("auto", "evolved")

    def _check_size(self, tree: PacketTree, n_rows: int) -> None:
        """Refuse a result that is known to be too large, before any costly step."""

    def _kept(self, tree: PacketTree, X: Floats, y: Any) -> Indices:
        """Return the addresses that a fit with this tree would keep."""
        raise NotImplementedError

    def _record_filter(self, tree: PacketTree) -> None:
        self.wavelet_ = tree.wavelet if isinstance(tree.wavelet, str) else "evolved"
        self.angles_ = np.array(() if isinstance(tree.wavelet, str) else tree.wavelet)
        self.taps_, self.level_ = filter_bank(tree.wavelet)[0].copy(), tree.depth
