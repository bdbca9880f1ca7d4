"""The values that a model's features take in a dataset, overall and by class. Row weights count throughout."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift.data.arrays import numeric_view, take_rows
from evosift.data.dataset import Dataset
from evosift.model.readable import ReadableFeatures

Floats = NDArray[np.float64]

PERCENTILES = (5, 25, 50, 75, 95)
_MOST_ROWS = 20_000
_MOST_ROWS_EXTRACTED = 1000
_MOST_LEVELS = 12
_LEAST_SHARE = 0.01  # A level of a row or two may have any effect, and would hide the features that matter.
_GRID = np.linspace(0.05, 0.95, 9)


@dataclass(frozen=True, eq=False)
class Spread:
    """A feature's values in each class.

    Attributes
    ----------
    levels : list or None
        A category's levels, the commonest first, with None for a gap. None for a number, unless its quartiles
        would say little: it has just two values, or mostly one.
    by_class : array of shape (n_classes, len(levels) or len(PERCENTILES))
        The share of each level, or the percentiles of a number, which are NaN if the class has no value.
    """

    levels: list[Any] | None
    by_class: Floats

    @property
    def has_levels(self) -> bool:
        return self.levels is not None


@dataclass(frozen=True, eq=False)
class FeatureValues:
    """The rows of a dataset, or a sample of a large one, as `Model.transform` gives them.

    Attributes
    ----------
    classes : list of str
        For a continuous target, its thirds stand in for classes.
    codes : array of int
        The class of each row.
    """

    table: Any
    y: NDArray[Any]
    weights: Floats
    classes: list[str]
    codes: NDArray[np.intp]
    categories: frozenset[str]
    is_sample: bool

    @classmethod
    def of(cls, features: ReadableFeatures, dataset: Dataset) -> FeatureValues:
        weights = np.ones(len(dataset.y)) if dataset.weights is None else np.array(dataset.weights, np.float64)
        classes, codes = _classes(dataset, weights)
        most = (_MOST_ROWS_EXTRACTED if features.model.sources is None else _MOST_ROWS) // len(classes) + 1
        rng, kept, n_counted = np.random.default_rng(0), [], np.count_nonzero(weights)
        for code in range(len(classes)):  # A small class keeps all its rows, and those of a large one count for more.
            own = rng.permutation(np.flatnonzero((codes == code) & (weights > 0)))
            kept.append(own[:most] if n_counted > most * len(classes) else own)
            weights[own] *= len(own) / max(len(kept[-1]), 1)
        rows = np.concatenate(kept)
        table = features.model.transform(take_rows(dataset.X, rows)).reset_index(drop=True)
        categories = frozenset(features.levels)
        return cls(table, dataset.y[rows], weights[rows], classes, codes[rows], categories, len(rows) < int(n_counted))

    def typical_rows(self, n_rows: int) -> NDArray[np.intp]:
        """Return rows whose plain mean stands for the weighted mean of all, with each class in its proportion."""
        if n_rows >= len(self.y) and not np.ptp(self.weights):
            return np.arange(len(self.y))
        totals = np.cumsum(self.weights)  # The rows are ordered by class, and shuffled within each.
        return np.searchsorted(totals, (np.arange(n_rows) + 0.5) / n_rows * totals[-1])

    def closest_to_target(self, most: int) -> list[str]:
        """Return the features; of more than `most`, those whose means differ most between the classes."""
        if self.table.shape[1] <= most:
            return list(self.table.columns)
        numbers = numeric_view(self.table)
        means = np.array([numbers[self.codes == code].mean(axis=0) for code in np.unique(self.codes)])
        separation = means.std(axis=0) / np.maximum(numbers.std(axis=0), 1e-300)
        return list(self.table.columns[np.argsort(-separation, kind="stable")[:most]])

    def grid(self, name: str) -> list[Any]:
        """Return a feature's usual values: a category's common levels, or numbers from the 5th to the 95th percentile.

        A feature that is nearly always the same gets rarer values too.
        """
        if name in self.categories:
            levels, totals = self._levels(name)
            n_common = np.count_nonzero(totals.sum(axis=0) >= _LEAST_SHARE * totals.sum())
            return levels[: np.clip(n_common, 2, _MOST_LEVELS)]
        numbers, weights = self._numbers(name)
        if not len(numbers):
            return [0.0]
        grid = np.unique(np.quantile(numbers, _GRID, weights=weights, method="inverted_cdf"))
        if len(grid) == 1:
            grid = np.union1d(grid, np.quantile(np.unique(numbers), _GRID[::2], method="inverted_cdf"))
        return list(grid.tolist())

    def has_gaps(self, name: str) -> bool:
        return bool(self.table[name].isna().any())

    def has_missing_numbers(self, name: str) -> bool:
        return name not in self.categories and self.has_gaps(name)

    @cached_property
    def deviations(self) -> dict[str, float]:
        """The standard deviation of each number."""
        parts = {name: self._numbers(name) for name in self.table if name not in self.categories}
        return {name: float(np.cov(x, aweights=w) ** 0.5) if len(x) > 1 else 0.0 for name, (x, w) in parts.items()}

    def spread(self, name: str) -> Spread:
        if name in self.categories:
            levels, totals = self._levels(name)
            return Spread(levels, _shares(totals))
        parts = [self._numbers(name, self.codes == code) for code in range(len(self.classes))]
        percentiles, distinct = np.array([_percentiles(*part) for part in parts]), np.unique(self._numbers(name)[0])
        if len(distinct) == 2:
            levels = distinct.tolist()
        elif len(distinct) > 2 and not np.ptp(percentiles[:, 1:4]):  # As with the count of a rare word.
            levels = [float(percentiles[0, 2]), f"not {percentiles[0, 2]:.6g}"]
        else:
            return Spread(None, percentiles)
        totals = np.array([np.bincount(numbers != levels[0], weights, 2) for numbers, weights in parts])
        return Spread(levels, _shares(totals))

    def _numbers(self, name: str, among: Any = True) -> tuple[Floats, Floats]:
        numbers = self.table[name].to_numpy(np.float64, na_value=np.nan)
        present = ~np.isnan(numbers) & among
        return numbers[present], self.weights[present]

    def _levels(self, name: str) -> tuple[list[Any], Floats]:
        """Return the levels, the commonest first, and their weights (classes, levels)."""
        codes, found = self.table[name].factorize(use_na_sentinel=False)
        totals = np.zeros((len(self.classes), len(found)))
        np.add.at(totals, (self.codes, codes), self.weights)
        order = np.argsort(-totals.sum(axis=0), kind="stable")
        levels = [None if is_gap else level for level, is_gap in zip(found.tolist(), found.isna(), strict=True)]
        return [levels[place] for place in order], totals[:, order]


def _shares(totals: Floats) -> Floats:
    return totals / np.maximum(totals.sum(axis=1, keepdims=True), 1e-300)


def _percentiles(numbers: Floats, weights: Floats) -> Floats:
    if not len(numbers):
        return np.full(len(PERCENTILES), np.nan)
    if not np.ptp(weights):
        return np.percentile(numbers, PERCENTILES)
    return np.percentile(numbers, PERCENTILES, weights=weights, method="inverted_cdf")


def _classes(dataset: Dataset, weights: Floats) -> tuple[list[str], NDArray[np.intp]]:
    if dataset.task != "regression":
        labels, codes = np.unique(dataset.y, return_inverse=True)
        return [str(label) for label in labels], codes
    y = np.asarray(dataset.y, np.float64)
    cuts = np.quantile(y, [1 / 3, 2 / 3], weights=weights, method="inverted_cdf")
    thirds, codes = np.unique(np.searchsorted(cuts, y), return_inverse=True)
    ranges = [y[codes == code] for code in range(len(thirds))]
    return [f"{own.min():.6g} to {own.max():.6g}" for own in ranges], codes
