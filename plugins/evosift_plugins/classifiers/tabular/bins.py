"""Columns as one byte a cell, which is all that trees need of them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift.scoring import Floats, Indices
from evosift_plugins.classifiers.tabular.table import Table

MOST_BINS = 240
_MOST_SORTED_ROWS = 20_000


@dataclass(frozen=True, eq=False)
class Bins:
    """A table's `codes`, a row of them for each column, and the `edges` between each column's bins."""

    codes: NDArray[np.uint8]
    edges: list[Floats]
    n_bins: Indices
    is_category: NDArray[np.bool_]

    @classmethod
    def of(cls, table: Table) -> Bins:
        """Bin every column, with no use of the target."""
        edges = [
            np.arange(n_levels - 1) + 0.5 if n_levels else _edges(values)
            for values, n_levels in zip(table.values.T, table.n_levels, strict=True)
        ]
        n_bins = np.array([len(between) + 1 for between in edges], np.intp)
        return cls(encoded(table.values.T, edges), edges, n_bins, table.n_levels > 0)


def encoded(columns: Any, edges: list[Floats]) -> NDArray[np.uint8]:
    """Return the codes of an array of shape (n_columns, n_rows)."""
    from evosift_plugins.classifiers.tabular.tree_kernels import N_CODES, encode

    codes = np.empty(columns.shape, np.uint8)
    for values, between, out in zip(columns, edges, codes, strict=True):
        padded = np.full(N_CODES, np.inf)
        padded[: len(between)] = between
        encode(np.array(values), padded, out)
    return codes


def _edges(values: Floats) -> Floats:
    """Cut halfway between neighbouring values, into bins of like counts."""
    values = values[~np.isnan(values)]
    if len(values) > _MOST_SORTED_ROWS:
        values = values[np.random.default_rng(0).integers(len(values), size=_MOST_SORTED_ROWS)]
    distinct, counts = np.unique(values, return_counts=True)
    edges = distinct[:-1] / 2 + distinct[1:] / 2
    if len(distinct) <= MOST_BINS:
        return edges
    # A very common value, such as zero, takes one bin and leaves the others to the rest.
    running = np.cumsum(np.minimum(counts, len(values) / MOST_BINS))
    bins = (running - running[0]) * (MOST_BINS - 1) // (running[-1] - running[0])
    return edges[np.diff(bins) > 0]
