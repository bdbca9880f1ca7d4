"""The `Evaluator` of lines and planes, and what it costs."""

from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift import InputError
from evosift.scoring import FoldedData, HeldOut, Subsets
from evosift_plugins.classifiers.subspaces.workspace import TILE, forest_for, keeps_pairs, placements_of, work_for

USUAL_WIDTH = 16
_WIDEST_RANGE = 1e140  # All rows share one scale, on which the squares of smaller values would vanish.


class SubspaceEvaluator:
    """Votes among the `k` nearest flats of so many `vertices`: 2 for lines, 3 for planes."""

    has_margins = True

    def __init__(self, data: FoldedData, k: int, vertices: int, span: bool, nearest: int | None) -> None:
        _check_range(data.X)
        self._data, self._vertices, self._span = data, vertices, span
        self._placements = placements_of(data, int(k), vertices)
        # For each partition, the number of queries and the sizes of the classes.
        self._sizes = [(len(own.rows) - int(own.starts[-1]), np.diff(own.starts).tolist()) for own in self._placements]
        largest = max(max(sizes) for _, sizes in self._sizes)
        self._nearest = int(nearest) if nearest is not None and nearest < largest else None
        most_flats = max(
            max(self._count(sizes, vertices), self._count(sizes, 2) + self._count(sizes, 1)) for _, sizes in self._sizes
        )
        self._k = min(int(k), most_flats)
        self.nominal_seconds = self.seconds(min(data.X.shape[1], USUAL_WIDTH))
        name = "line" if vertices == 2 else "plane"
        fix = (
            f"Use fewer rows or columns, or lower the classifier's option nearest={nearest}."
            if self._nearest
            else f"Set the classifier's option nearest (10, say) to draw {name}s only through each row's "
            "nearest prototypes of each class, or use fewer rows."
        )
        n_distances = sum(n_queries * self._count(sizes, vertices) for n_queries, sizes in self._sizes)
        self.advice = f"One pass over the rows takes {n_distances:,} {name} distances. {fix}"

    def seconds(self, width: int) -> float:
        """Return the nominal time for one subset of `width` columns.

        The factors are nanoseconds, fitted to timings of real tables with 4 to 64 columns and 2 to 40 classes.
        """
        vertices, total = self._vertices, 0.0
        for n_queries, sizes in self._sizes:
            n_flats = self._count(sizes, vertices)
            if self._nearest:
                reach = 10 * self._nearest * 1.5 ** min(width, 64)  # So many rows of a class a k-d tree measures.
                trees = sum(180 + min(size, reach) * (0.9 + 0.12 * width) for size in sizes)
                total += n_queries * (750 * vertices + trees + 0.17 * width * self._count(sizes, 2) + 4.7 * n_flats)
            else:
                table = sum(sizes) * (0.25 + 0.09 * width) + 0.33 * self._count(sizes, vertices - 1)
                flats = n_flats * (0.11 + 0.003 * width * (not keeps_pairs(sizes)))
                total += n_queries * 4000 * (vertices - 1) + -(-n_queries // TILE) * TILE * (table + flats)
        return total * 1e-9

    def _count(self, sizes: list[int], vertices: int) -> int:
        """Return how many flats of so many vertices a query meets, at most. A small class still has one."""
        return sum(max(comb(min(size, self._nearest or size), vertices), 1) for size in sizes)

    def __call__(self, subsets: Subsets, *, soft: bool, probabilities: bool) -> HeldOut:
        labels, shares, margins, table, _ = self._run(subsets, soft, probabilities, False)
        return HeldOut(labels, shares if soft else None, margins if soft else None, table if probabilities else None)

    def nearest_flats(self, subsets: Subsets) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Return the distances and class codes of the k nearest flats, as (subset, test row, flat).

        Where a row has fewer flats than another, infinite distances fill the gap.
        """
        found = self._run(subsets, False, False, True)[-1]
        found = found[:, :, np.isfinite(found[..., 0]).any(axis=(0, 1))]
        return found[..., 0], found[..., 1].astype(np.intp)

    def _run(self, subsets: Subsets, soft: bool, probabilities: bool, flats: bool) -> tuple[Any, ...]:
        from evosift_plugins.classifiers.subspaces.votes import predict  # Imports numba.

        data, nearest, vertices = self._data, self._nearest, self._vertices
        shape = len(subsets), len(data.test_rows)
        out = (
            np.empty(shape, np.int32),
            *np.empty((2, *shape) if soft else (2, 0, 0)),
            np.zeros((*shape, len(data.classes)) if probabilities else (0, 0, 0)),
            np.full((*shape, self._k, 2) if flats else (0, 0, 0, 2), [np.inf, 0]),
        )
        columns, subsets = data.columns_of(subsets)
        width, votes = int(np.diff(subsets.offsets).max(initial=0)), np.zeros(len(data.classes), np.intp)
        scans = (None, None) if nearest else (True, vertices == 3 or None)
        for placement in self._placements:
            work = work_for(placement, width, self._k, vertices, nearest)
            forest = forest_for(placement, width, nearest) if nearest else None
            inputs = columns, subsets.columns, subsets.offsets, placement, work
            predict(*inputs, vertices, self._span, *scans, forest, votes, out)
        return out


def _check_range(X: Any) -> None:
    """Refuse a value so large that it would wipe out the distances between the other rows."""
    values = X.data if sparse.issparse(X) else X
    largest = max(float(values.max(initial=0)), -float(values.min(initial=0)))
    if largest > 1e100 and largest / _WIDEST_RANGE > np.median(np.abs(values[values != 0])):
        raise InputError(
            f"A value of size {largest:g} is over {_WIDEST_RANGE:g} times the usual one, so lines and planes cannot "
            "be measured: if it stands for a missing value, impute it or drop its row."
        )
