"""A sample of many rows that keeps every class and group in view."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift.scoring import Indices, Split

_SHARE_KEPT_FOR_RARE_CLASSES = 0.5
_SHARE_KEPT_FOR_TEST_ROWS = 0.2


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


def for_splits(order: Indices, splits: Sequence[Split]) -> Indices:
    """Bring test rows forward where they are few, and put the rows that no split uses last."""
    tested, used = np.zeros(len(order), bool), np.full(len(order), any(s.given_train is None for s in splits))
    for split in splits:
        tested[split.test] = used[split.test] = True
        if split.given_train is not None:
            used[split.given_train] = True
    order, unused = order[used[order]], order[~used[order]]
    if (is_test := tested[order]).mean() < _SHARE_KEPT_FOR_TEST_ROWS:
        share = _SHARE_KEPT_FOR_TEST_ROWS
        turns = np.where(is_test, is_test.cumsum() / share, (~is_test).cumsum() / (1 - share))
        order = order[np.argsort(turns, kind="stable")]
    return np.concatenate([order, unused])


def _ranks_within(cells: Indices, keys: NDArray[Any]) -> Indices:
    order, sizes = np.lexsort((keys, cells)), np.bincount(cells)
    ranks = np.empty(len(cells), np.intp)
    ranks[order] = np.arange(len(cells)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return ranks
