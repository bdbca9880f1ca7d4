"""Every feature that one channel of a signal or an image offers."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import combinations, count, pairwise, product
from typing import NamedTuple

import numpy as np

from evosift_plugins.extractors.pooled.filters import RECTIFY, SPECTRUM, Filter, Step
from evosift_plugins.extractors.pooled.statistics import Statistic

Span = tuple[float, float]
Region = tuple[float, float, float, float]
"""Top, bottom, left and right, as shares of a filter's output."""

WHOLE: Span = (0.0, 1.0)

_WAVELETS = ("db1", "db2", "sym4")
_PATTERNS = ["".join("+" if tap in chosen else "-" for tap in range(9)) for chosen in combinations(range(9), 3)]
_MOST_LEVELS, _MOST_SPACINGS, _MOST_BLOCKS, _MOST_LINES = 10, 8, 64, 128
_MOST_BLOCKS_A_SIDE, _MOST_PIXELS_FOR_PATTERNS = 32, 64 * 64
_LOCAL = (Statistic.LOG_MEAN_MAGNITUDE, Statistic.MAXIMUM, Statistic.MINIMUM, Statistic.MEAN, Statistic.SHARE_ABOVE)
_GOLDEN_SECTION = (3 - 5**0.5) / 2


class Entry(NamedTuple):
    """A feature of any channel. A share counts the values above the `percentile` of the filter's output in training."""

    filter: Filter
    region: Region
    statistic: Statistic
    percentile: int = 50


@lru_cache(maxsize=4)
def dictionary(sides: tuple[int, ...]) -> list[Entry]:
    """Return the features for signals of the sides (length,), or images of (height, width)."""
    return sorted(set(_of_signals(*sides) if len(sides) == 1 else _of_images(*sides)))


def _of_signals(length: int) -> Iterator[Entry]:
    whole, parts = _regions([WHOLE]), _regions(_parts(2) + _parts(4))
    yield from _entries((), whole + parts, Statistic)
    yield from _entries((), _regions(_blocks(length, _MOST_BLOCKS)), [Statistic.MEAN])
    yield from _entries((SPECTRUM,), _regions(_lines(length // 2 + 1)), [Statistic.LOG_RMS])
    for wavelet, level in product(_WAVELETS, range(_n_levels(length))):
        smooth, spacing = _smoothing(wavelet, level, ["across"]), 2**level
        band = (*smooth, Step("high", wavelet, spacing))
        halves = [(*band, Step(kind, wavelet, 2 * spacing)) for kind in ("low", "high")]
        for steps in (band, *halves):
            yield from _entries(steps, whole + parts, _LOCAL)
            yield from _entries(steps, whole, [Statistic.LOG_RMS, Statistic.SKEWNESS, Statistic.LOG_KURTOSIS])
        if wavelet == _WAVELETS[-1]:  # The rhythm of a band's bursts, which tells the faults of a bearing apart.
            slower = [line for line in _lines(length // 2 + 1) if line[1] <= 0.5 / spacing]
            yield from _entries((*band, RECTIFY, SPECTRUM), _regions(slower), [Statistic.LOG_RMS])
    spacings = np.geomspace(1, max((length - 1) // 8, 1), _MOST_SPACINGS).round().astype(int)
    patterns = [(Step("pattern", taps, spacing),) for spacing in sorted(set(spacings.tolist())) for taps in _PATTERNS]
    yield from _of_patterns(patterns, whole * 4 + _regions(_parts(2)))


def _of_images(height: int, width: int) -> Iterator[Entry]:
    whole = _regions([WHOLE])
    parts = _regions(_parts(2), _parts(2)) + _regions(_parts(4), _parts(4))
    yield from _entries((), whole + parts, Statistic)
    for most in (_MOST_BLOCKS_A_SIDE, _MOST_BLOCKS_A_SIDE // 3):
        yield from _entries((), _regions(_blocks(width, most), _blocks(height, most)), [Statistic.MEAN])
    for wavelet, level in product(_WAVELETS[:2], range(_n_levels(min(height, width)))):
        smooth, spacing = _smoothing(wavelet, level, ["across", "down"]), 2**level
        for across, down in (("high", "low"), ("low", "high"), ("high", "high")):
            band = (*smooth, Step(across, wavelet, spacing), Step(down, wavelet, spacing, "down"))
            yield from _entries(band, whole, Statistic)
            yield from _entries(band, parts, [Statistic.LOG_MEAN_MAGNITUDE, Statistic.MEAN])
    if height * width <= _MOST_PIXELS_FOR_PATTERNS:
        spacings = [spacing for spacing in (1, 2, 3, 5) if 4 * spacing <= min(height, width)]
        patterns = [(Step("pattern", taps, spacing, "square"),) for spacing in spacings for taps in _PATTERNS]
        yield from _of_patterns(patterns, whole * 3)


def _of_patterns(patterns: Iterable[Filter], regions: list[Region]) -> Iterator[Entry]:
    """Pool the filters of MiniRocket (Dempster, Schmidt and Webb 2021), at percentiles that spread evenly."""
    percentiles = (1 + int(99 * (n * _GOLDEN_SECTION % 1)) for n in count(1))
    for steps in patterns:
        yield from _entries(
            steps, _regions([WHOLE]), [Statistic.MAXIMUM, Statistic.MINIMUM, Statistic.LOG_MEAN_MAGNITUDE]
        )
        yield from (Entry(steps, region, Statistic.SHARE_ABOVE, next(percentiles)) for region in regions)


def _entries(steps: Filter, regions: Iterable[Region], statistics: Iterable[Statistic]) -> list[Entry]:
    return [Entry(steps, region, statistic) for region, statistic in product(regions, statistics)]


def _n_levels(length: int) -> int:
    return min(max(length.bit_length() - 2, 1), _MOST_LEVELS)


def _smoothing(wavelet: str, level: int, directions: list[str]) -> Filter:
    """Return the steps of the undecimated wavelet transform down to a level."""
    return tuple(Step("low", wavelet, 2**above, direction) for above in range(level) for direction in directions)


def _regions(across: Iterable[Span], down: Iterable[Span] = (WHOLE,)) -> list[Region]:
    return [(*rows, *columns) for rows, columns in product(down, across)]


def _parts(n: int) -> list[Span]:
    """Return stretches of an n-th that overlap by half."""
    return [(start / (2 * n), (start + 2) / (2 * n)) for start in range(2 * n - 1)]


def _blocks(length: int, most: int) -> list[Span]:
    """Return the single values, or at most so many runs of them."""
    return list(pairwise((np.linspace(0, length, min(length, most) + 1).round() / length).tolist()))


def _lines(n_bins: int) -> list[Span]:
    """Return narrow bands of one width, and overlapping ones of a quarter octave, which tolerate a drifting pitch."""
    edges = np.unique((n_bins * 2 ** -np.arange(0, np.log2(n_bins), 1 / 8)).round() / n_bins).tolist()
    return [*_blocks(n_bins, _MOST_LINES), *zip(edges, edges[2:], strict=False)]
