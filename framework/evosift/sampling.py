"""A sample of many rows that keeps every class and group in view."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift.scoring import Indices

_SHARE_KEPT_FOR_RARE_CLASSES = 0.5


def sampling_order(y: NDArray[Any], groups: Indices | None, regression: bool, rng: np.random.Generator) -> Indices:
    """Order the rows so that each beginning of the order is a fair sample.

    A class is drawn in proportion to its size, but at no less than half of an equal share while its rows last.
    Within a class, each group is drawn in proportion to its rows, and as early as that allows.
    """
    codes = np.zeros(len(y), np.intp) if regression else np.unique(y, return_inverse=True)[1]
    cells = codes if groups is None else np.unique(codes * (groups.max() + 1) + groups, return_inverse=True)[1]
    within_cell = _ranks_within(cells, rng.random(len(y))) / np.bincount(cells)[cells]
    within_class = _ranks_within(codes, within_cell + rng.random(len(y)) * 1e-9)
    shares = np.bincount(codes) / len(y)
    return np.argsort(
        within_class / np.maximum(shares, _SHARE_KEPT_FOR_RARE_CLASSES / len(shares))[codes], kind="stable"
    )


def _ranks_within(cells: Indices, keys: NDArray[Any]) -> Indices:
    order, sizes = np.lexsort((keys, cells)), np.bincount(cells)
    ranks = np.empty(len(cells), np.intp)
    ranks[order] = np.arange(len(cells)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks
