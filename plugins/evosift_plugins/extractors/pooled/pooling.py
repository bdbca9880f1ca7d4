"""Computing entries of the dictionary for one channel, a few rows at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evosift_plugins.extractors.base import Floats, Indices, row_chunks
from evosift_plugins.extractors.pooled.dictionary import Entry
from evosift_plugins.extractors.pooled.filters import Batch, Filter, outputs
from evosift_plugins.extractors.pooled.statistics import Statistic

_CHUNK = 2**15  # So many values, and a few filters' outputs for them, stay in the cache.
_VALUES_FOR_A_LEVEL = 2**11
FLOOR, _ROUNDING = 1e-3, 1e-9  # As shares of a filter's mean magnitude.


@dataclass(frozen=True)
class Pooling:
    """Entries as arrays, with the positions of those that share each filter."""

    sides: tuple[int, ...]
    by_filter: dict[Filter, Indices]
    regions: Floats
    statistics: Indices
    percentiles: Indices

    @classmethod
    def of(cls, entries: Sequence[Entry], sides: tuple[int, ...]) -> Pooling:
        positions: dict[Filter, list[int]] = {}
        for position in sorted(range(len(entries)), key=entries.__getitem__):
            positions.setdefault(entries[position].filter, []).append(position)
        _, regions, statistics, percentiles = zip(*entries, strict=True)
        by_filter = {steps: np.array(own) for steps, own in positions.items()}
        return cls(sides, by_filter, np.array(regions, float), np.array(statistics, np.intp), np.array(percentiles))

    def levels(self, rows: Floats) -> Floats:
        """Return each share's threshold and each logarithm's floor, from the first rows, in the units of the data."""
        batch = Batch.of(rows[: max(_CHUNK // rows.shape[1], 8)], self.sides)
        levels, places = np.empty(len(self.statistics)), {}
        for own, output in zip(self.by_filter.values(), outputs(batch, self.by_filter), strict=True):
            if (shape := output.values.shape) not in places:
                places[shape] = np.random.default_rng(0).choice(np.flatnonzero(output.counts), _VALUES_FOR_A_LEVEL)
            values = np.sort(output.values.ravel()[places[shape]])
            magnitude = np.abs(values).mean() or 1.0
            # A flat stretch may lie just at the percentile, where rounding errors must not decide.
            thresholds = values[self.percentiles[own] * len(values) // 100] + _ROUNDING * magnitude
            levels[own] = np.where(self.statistics[own] == Statistic.SHARE_ABOVE, thresholds, FLOOR * magnitude)
        return levels

    def features(self, rows: Floats, levels: Floats) -> Floats:
        """Return the value of each entry in each row."""
        from evosift_plugins.extractors.pooled.kernels import pool

        features = np.empty((len(levels), len(rows)))
        settings = [(own, self.regions[own], self.statistics[own], levels[own]) for own in self.by_filter.values()]
        for chunk in row_chunks(len(rows), rows.shape[1], _CHUNK):
            batch = Batch.of(rows[chunk], self.sides)
            for (own, *setting), output in zip(settings, outputs(batch, self.by_filter), strict=True):
                features[own, chunk] = pool(output.values, output.widths, *setting).T
        return features.T
