"""How alike given pairs of rows are, beyond what their targets explain."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import rankdata

from evosift.data.dependence.columns import Column, Floats
from evosift.data.dependence.findings import Indices, Pairs
from evosift.data.target import Target

_MOST_PAIRS = 4000
_KNOTS = 8


@dataclass(frozen=True)
class Likeness:
    """The correlation of each column between the two rows of a pair, and their mean in standard errors from 0."""

    by_column: Floats
    z: float

    def quantile(self, share: float) -> float:
        return float(np.quantile(self.by_column, share)) if len(self.by_column) else 0.0

    @property
    def median(self) -> float:
        return self.quantile(0.5)


@dataclass(frozen=True, eq=False)
class Probes:
    """Some columns as ranks, less what the target explains: `table` has a row for each of `names`."""

    names: list[str]
    table: Floats
    target: Target

    @classmethod
    def of(cls, columns: Sequence[Column], target: Target) -> Probes:
        table = np.array([ranks_of(column.values) for column in columns]).reshape(len(columns), len(target.y))
        if target.regression:
            table = without_trend(table, [ranks_of(target.encoded)])
        else:
            sizes = np.bincount(target.encoded)
            table = table - np.array([(np.bincount(target.encoded, row) / sizes)[target.encoded] for row in table])
        return cls([column.name for column in columns], table, target).scaled()

    def scaled(self) -> Probes:
        """Give each column a variance of 1, and leave out those of which nothing is left."""
        spreads = self.table.std(axis=1)
        kept = np.flatnonzero(spreads > 0.05)
        return Probes([self.names[n] for n in kept], self.table[kept] / spreads[kept, None], self.target)

    def without(self, names: Collection[str]) -> Probes:
        kept = [n for n, name in enumerate(self.names) if name not in names]
        return (
            self
            if len(kept) == len(self.names)
            else Probes([self.names[n] for n in kept], self.table[kept], self.target)
        )

    def likeness(self, pairs: Pairs, apart_from: str | None = None) -> Likeness:
        a, b = (thinned(rows) for rows in pairs)
        kept = np.array([name != apart_from for name in self.names], bool)
        if len(a) < 2 or not kept.any():
            return Likeness(np.empty(0), 0.0)
        first, second = self.table[:, a][kept], self.table[:, b][kept]
        products = first * second
        by_column = 2 * products.sum(axis=1) / np.maximum((first**2 + second**2).sum(axis=1), 1e-12)
        # Columns that are correlated with each other say less than their number, and that shows in strangers.
        by_chance = (first * second[:, np.random.default_rng(0).permutation(len(a))]).mean(axis=0).std()
        return Likeness(by_column, float(products.mean() * np.sqrt(len(a)) / max(by_chance, 1e-12)))

    @cached_property
    def target_ranks(self) -> Floats:
        return ranks_of(self.target.encoded.astype(np.float64))

    def agreement(self, pairs: Pairs) -> float:
        """Return how alike the pairs' targets are: a rank correlation, or of classes Cohen's kappa."""
        a, b = pairs
        if len(a) == 0:
            return 0.0
        if self.target.regression:
            return float(1 - np.mean((self.target_ranks[a] - self.target_ranks[b]) ** 2) / 2)
        codes = self.target.encoded
        by_chance = ((np.bincount(codes) / len(codes)) ** 2).sum()
        return float((np.mean(codes[a] == codes[b]) - by_chance) / max(1 - by_chance, 1e-12))


def thinned(rows: Indices) -> Indices:
    return rows[:: -(-len(rows) // _MOST_PAIRS) or 1]


def ranks_of(values: Floats) -> Floats:
    """Return ranks with mean 0 and variance 1, and 0 for a gap."""
    present, ranks = ~np.isnan(values), np.zeros(len(values))
    ranks[present] = rankdata(values[present]) - (present.sum() + 1) / 2
    return ranks / (ranks.std() or 1)


def without_trend(table: Floats, keys: Sequence[Floats]) -> Floats:
    """Take from each row of `table` a broken line in each of `keys`, which are ranks."""
    if not len(keys):
        return table
    knots = [np.unique(np.quantile(key, np.linspace(0, 1, _KNOTS)[:-1], method="lower")) for key in keys]
    basis = np.vstack(
        [np.ones(table.shape[1]), *(np.maximum(key - at[:, None], 0) for key, at in zip(keys, knots, strict=True))]
    )
    return table - np.linalg.lstsq(basis @ basis.T, basis @ table.T, rcond=1e-10)[0].T @ basis
