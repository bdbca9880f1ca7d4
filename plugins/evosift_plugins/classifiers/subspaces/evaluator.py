"""The `Evaluator` of lines and planes, and what it costs."""

from math import comb
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift.scoring import FoldedData, HeldOut, Subsets
from evosift_plugins.classifiers.subspaces.layout import TILE, forest_for, layouts_of, work_for

_USUAL_WIDTH = 16
# Seconds on a typical core.
_QUERY = 2e-6
_COORDINATE = 6e-11  # One column of one distance between two rows.
_SHARED_FLAT = 8e-11  # One query and one flat of a full scan.
_OWN_FLAT = 2e-9  # One query and one flat among its nearest prototypes.


class SubspaceEvaluator:
    """Votes among the `k` nearest flats of so many `vertices`: 2 for lines, 3 for planes."""

    def __init__(self, data: FoldedData, k: int, vertices: int, span: bool, nearest: int | None) -> None:
        self._data, self._vertices, self._span, self._layouts = data, vertices, span, layouts_of(data)
        sizes = [np.diff(layout.starts).tolist() for layout in self._layouts]
        self._nearest = int(nearest) if nearest is not None and nearest < max(map(max, sizes)) else None
        self._n_queries = self._n_pairs = self._n_scanned = most_flats = 0
        for layout, own in zip(self._layouts, sizes, strict=True):
            n_queries = len(layout.rows) - int(layout.starts[-1])
            used = [min(size, self._nearest or size) for size in own]
            n_flats = sum(max(comb(size, vertices), size if size <= vertices else 0) for size in used)
            most_flats = max(most_flats, n_flats, sum(comb(size, 2) + size for size in used))
            self._n_queries += n_queries
            self._n_scanned += n_flats * (n_queries if self._nearest else -(-n_queries // TILE) * TILE)
            self._n_pairs += n_queries * (sum(own) + (sum(m * m for m in used) if self._nearest else 0))
            if not self._nearest:
                self._n_pairs += 2 * -(-n_queries // TILE) * sum(size * size for size in own)
        self._k = min(int(k), most_flats)
        self.nominal_seconds = self.seconds(min(data.X.shape[1], _USUAL_WIDTH))
        name = "line" if vertices == 2 else "plane"
        fix = (
            f"Use fewer rows or columns, or lower the classifier's option nearest={nearest}."
            if self._nearest
            else f"Set the classifier's option nearest (10, say) to draw {name}s only through each row's "
            "nearest prototypes of each class, or use fewer rows."
        )
        self.advice = f"One pass over the rows takes {self._n_scanned:,} {name} distances. {fix}"

    def seconds(self, width: int) -> float:
        """Return the nominal time for one subset of `width` columns, if the k-d trees skip nothing."""
        flats = self._n_scanned * (_OWN_FLAT if self._nearest else _SHARED_FLAT)
        return self._n_queries * _QUERY + self._n_pairs * width * _COORDINATE + flats

    def __call__(self, subsets: Subsets, *, soft: bool, probabilities: bool) -> HeldOut:
        labels, shares, margins, table, _ = self._run(subsets, soft, probabilities, False)
        return HeldOut(labels, shares if soft else None, margins if soft else None, table if probabilities else None)

    def nearest_flats(self, subsets: Subsets) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
        """Return the distances and class codes of the flats that vote, as (subset, test row, flat).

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
        for layout in self._layouts:
            work = work_for(layout, width, self._k, vertices, nearest)
            forest = forest_for(layout, width, nearest) if nearest else None
            inputs = columns, subsets.columns, subsets.offsets, layout, work
            predict(*inputs, vertices, self._span, *scans, forest, votes, out)
        return out
