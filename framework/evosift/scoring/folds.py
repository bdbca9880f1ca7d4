"""Train/test splits: seeded, shuffled, stratified and group-aware unless the user brings a splitter."""

import numbers
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import GroupKFold, KFold

from evosift.data.arrays import as_groups, take_rows
from evosift.errors import InputError

Indices = NDArray[np.intp]

_FEWEST_LEFT = 20


@dataclass(frozen=True, eq=False)
class Split:
    """One train/test split.

    Training rows that are simply all the others are not stored, so leave-one-out takes linear memory.
    """

    n_rows: int
    test: Indices
    given_train: Indices | None = None

    @classmethod
    def of(cls, n_rows: int, train: Any, test: Any) -> Split:
        """Build a split from row numbers or boolean masks."""
        if len(train) == 0 or len(test) == 0:
            raise InputError("A split has no training rows or no test rows: use fewer folds.")
        rows = np.arange(n_rows)
        train, split = rows[np.asarray(train)], cls(n_rows, rows[np.asarray(test)])
        if len(train) + len(split.test) == n_rows and np.array_equal(train, split.train):
            return split
        return cls(n_rows, split.test, train)

    @property
    def train(self) -> Indices:
        if self.given_train is not None:
            return self.given_train
        return np.delete(np.arange(self.n_rows), self.test)

    @property
    def n_train(self) -> int:
        return self.n_rows - len(self.test) if self.given_train is None else len(self.given_train)


def make_splits(
    cv: Any,
    X: Any,
    y: NDArray[Any],
    groups: Any = None,
    *,
    stratify: bool = True,
    seed: int = 0,
    weights: NDArray[np.float64] | None = None,
    spans: Indices | None = None,
) -> list[Split]:
    """Turn a number of folds, a splitter or a list of (train, test) pairs into splits.

    A number gives as many folds as the rows and groups allow, up to that number, and trains on no row whose span
    overlaps that of a test row. A row of weight zero is in no split.
    """
    n_rows = len(y)
    counted = np.arange(n_rows) if weights is None else np.flatnonzero(weights)
    pairs: Iterable[tuple[Any, Any]]
    if isinstance(cv, numbers.Integral):
        groups = take_rows(as_groups(groups, n_rows), counted)
        folds = _test_folds(int(cv), y[counted], as_groups(groups, len(counted)), stratify, seed)
        splits = [Split(n_rows, counted[test]) for test in folds if len(test)]
        splits = splits if spans is None else [purged(split, spans, y) for split in splits]
    else:
        if hasattr(cv, "split") and not isinstance(cv, str):
            pairs = cv.split(X, y, groups)
        elif np.iterable(cv) and not isinstance(cv, str):
            pairs = cv
        else:
            raise InputError(f"cv={cv!r} must be a number of folds, a splitter or a list of (train, test) pairs.")
        splits = [Split.of(n_rows, train, test) for train, test in pairs]
    if not splits:
        raise InputError("cv gave no splits. A generator serves only once: pass a list or a splitter.")
    if len(counted) == n_rows:
        return splits
    return [Split(n_rows, counted[split.test], counted[split.train]) for split in restrict(splits, counted)]


def forward_splits(times: NDArray[Any], n_splits: int) -> list[tuple[Indices, Indices]]:
    """Cut the rows into periods, and test each but the first on all earlier ones. Equal times stay together."""
    periods = np.searchsorted(np.sort(times), times) * (n_splits + 1) // len(times)
    if len(later := np.unique(periods)[1:]) == 0:
        raise InputError("Nearly all rows have one time, so none can be tested forward: use another cv.")
    return [(np.flatnonzero(periods < period), np.flatnonzero(periods == period)) for period in later]


def purged(split: Split, spans: Indices, y: NDArray[Any]) -> Split:
    """Take from the training rows those whose span overlaps a test row's, unless that leaves too little to learn."""
    train = split.train
    starts, stops = np.sort(spans[split.test], axis=0).T
    overlaps = np.searchsorted(starts, spans[train, 1]) > np.searchsorted(stops, spans[train, 0], "right")
    left = train[~overlaps]
    is_enough = len(left) >= min(_FEWEST_LEFT, len(train)) and (y[left] != y[left[0]]).any()
    return Split.of(split.n_rows, left, split.test) if is_enough else split


def restrict(splits: Sequence[Split], rows: Indices) -> list[Split]:
    """Renumber splits for `rows`, a sample or another order, dropping those left without a side."""
    position = np.full(splits[0].n_rows, -1)
    position[rows] = np.arange(len(rows))
    kept = []
    for split in splits:
        train, test = position[split.train], position[split.test]
        if (train >= 0).any() and (test >= 0).any():
            kept.append(Split.of(len(rows), np.sort(train[train >= 0]), np.sort(test[test >= 0])))
    if not kept:
        raise InputError(
            "No split has both training and test rows among those that count: raise max_rows, or use others."
        )
    return kept


def _test_folds(n_folds: int, y: NDArray[Any], groups: Any, stratify: bool, seed: int) -> list[Indices]:
    if n_folds < 2:
        raise InputError(f"cv={n_folds} leaves nothing to validate on: use 2 folds or more.")
    n_units = len(y) if groups is None else groups.max() + 1
    if n_units < 2:
        raise InputError(f"Cross-validation needs at least 2 {'rows' if groups is None else 'groups'}, not 1.")
    n_folds = min(n_folds, n_units)
    if not stratify:
        splitter = (KFold if groups is None else GroupKFold)(n_folds, shuffle=True, random_state=seed)
        return [test for _, test in splitter.split(y, groups=groups)]
    codes = np.unique(y, return_inverse=True)[1]
    rng = np.random.default_rng(seed)
    if groups is None:
        # Dealing out rows sorted by class also serves classes smaller than the fold count.
        order = np.lexsort((rng.permutation(len(y)), codes))
        return [np.sort(order[fold::n_folds]) for fold in range(n_folds)]
    fold_of_row = _deal_groups(codes, groups, n_folds, rng)[groups]
    return [np.flatnonzero(fold_of_row == fold) for fold in range(n_folds)]


def _deal_groups(codes: Indices, groups: Indices, n_folds: int, rng: np.random.Generator) -> Indices:
    """Give each group, the weightiest first, to the fold that holds the least of its classes."""
    shares = np.zeros((groups.max() + 1, codes.max() + 1))
    np.add.at(shares, (groups, codes), 1)
    shares /= shares.sum(axis=0)
    # The jitter makes the folds depend on the seed even when no two groups weigh the same.
    weight = shares.max(axis=1) * rng.uniform(0.5, 1.5, len(shares))
    held = np.zeros((n_folds, shares.shape[1]))
    fold_of_group = np.empty(len(shares), dtype=np.intp)
    for group in np.argsort(-weight):
        fold = np.lexsort((held.sum(axis=1), held @ shares[group]))[0]
        fold_of_group[group] = fold
        held[fold] += shares[group]
    return fold_of_group
