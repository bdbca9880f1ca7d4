"""The command's default extractor, which depends on the kind of data."""

import math
from typing import Any

from scipy import sparse

from evosift import Dataset
from evosift_plugins.extractors.identity import Identity
from evosift_plugins.extractors.pooled import Pooled
from evosift_plugins.extractors.tree import sides_and_channels

_FEWEST_VALUES = {"signals": 16, "images": 12 * 12}  # Anything smaller leaves a pattern no room to move.


class Automatic(Identity):
    """`pooled` for signals and images, and `none` for tables, sparse data, and the tiniest signals and images.

    A bare array, without a `Dataset` to tell its kind, is a table.

    Signals need at least 16 samples for `pooled`, and images 144 pixels. Anything smaller, such as the 8 x 8 digits,
    leaves a pattern no room to move.
    """

    def for_dataset(self, dataset: Dataset) -> Any:
        """Return the unfitted extractor that suits a dataset."""
        if dataset.kind == "table" or sparse.issparse(dataset.X):
            return Identity()
        n_values = dataset.X.shape[1] - dataset.n_side_columns - len(dataset.text_columns)
        shape = dataset.sample_shape or (n_values,)
        sides, _ = sides_and_channels(shape, dataset.kind, math.prod(shape))
        return Pooled() if math.prod(sides) >= _FEWEST_VALUES[dataset.kind] else Identity()
