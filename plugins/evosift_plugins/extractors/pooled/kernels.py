"""Compiled filtering and pooling. Import this module lazily: it loads numba.

A batch has the shape (rows, height, width), where a signal's height is 1. Only a row's first `widths` columns count.
"""

import math
from functools import partial

import numpy as np

from evosift_plugins.extractors.base import Floats, Indices
from evosift_plugins.extractors.pooled.statistics import Statistic
from evosift_plugins.kernels.compiling import inlined, kernel

# Sums may be reordered, so helpers are inlined: one that is called rounds otherwise once it comes from the cache.
_kernel = partial(kernel, fastmath={"contract", "reassoc", "nnan", "nsz"})


@inlined
def _mirrored(position: int, length: int) -> int:
    if 0 <= position < length:
        return position
    position %= 2 * length
    return min(position, 2 * length - 1 - position)


@inlined
def _tap(
    padded: Floats, y: int, margin: int, downs: Indices, rights: Indices, weights: Floats, tap: int
) -> tuple[Floats, float]:
    """Return the line that a tap reads, and its weight, which is 0 past the last tap."""
    last = min(tap, len(weights) - 1)
    return padded[_mirrored(y + downs[last], len(padded)), margin + rights[last] :], weights[last] * (tap == last)


@_kernel
def correlate(batch: Floats, widths: Indices, downs: Indices, rights: Indices, weights: Floats) -> Floats:
    """Return at each place the weighted sum of the values so far down and to the right, mirrored at the edges."""
    n_rows, height, full_width = batch.shape
    output, margin = np.zeros(batch.shape), np.abs(rights).max()
    padded = np.empty((height, full_width + 2 * margin))
    for row in range(n_rows):
        width = widths[row]
        for y in range(height):
            line, middle = batch[row, y], padded[y, margin:]
            for x in range(width):
                middle[x] = line[x]
            for x in range(margin):
                padded[y, margin - 1 - x] = line[_mirrored(x, width)]
                middle[width + x] = line[width - 1 - _mirrored(x, width)]
        for y in range(height):
            sums = output[row, y]
            for tap in range(0, len(weights), 3):  # Three at a time spare two thirds of the writing.
                first, a = _tap(padded, y, margin, downs, rights, weights, tap)
                second, b = _tap(padded, y, margin, downs, rights, weights, tap + 1)
                third, c = _tap(padded, y, margin, downs, rights, weights, tap + 2)
                for x in range(width):
                    sums[x] += a * first[x] + b * second[x] + c * third[x]
    return output


@_kernel
def span(start: float, stop: float, length: int) -> tuple[int, int]:
    """Turn shares of a length into positions. Whatever the shares, these lie within it and hold a value."""
    first = min(max(int(start * length + 0.5), 0), length - 1)
    return first, min(max(int(stop * length + 0.5), first + 1), length)


@_kernel
def pool(batch: Floats, widths: Indices, regions: Floats, statistics: Indices, levels: Floats) -> Floats:
    """Return each statistic of its region in each row. Its level is a share's threshold, or else a floor."""
    n_rows, height, _ = batch.shape
    output, gathered = np.empty((n_rows, len(statistics))), np.empty(batch[0].size)
    for row in range(n_rows):
        size, last = 0, (-1, -1, -1, -1)
        for feature in range(len(statistics)):
            top, bottom = span(regions[feature, 0], regions[feature, 1], height)
            left, right = span(regions[feature, 2], regions[feature, 3], widths[row])
            if (top, bottom, left, right) != last:
                size, last = 0, (top, bottom, left, right)
                for y in range(top, bottom):
                    line, place = batch[row, y, left:right], gathered[size:]
                    for x in range(len(line)):
                        place[x] = line[x]
                    size += len(line)
            output[row, feature] = _statistic(gathered, size, statistics[feature], levels[feature])
    return output


@inlined
def _statistic(values: Floats, size: int, statistic: int, level: float) -> float:
    total = 0.0
    if statistic == Statistic.SHARE_ABOVE:
        for i in range(size):
            total += 1.0 if values[i] > level else 0.0
        return total / size
    if statistic == Statistic.MAXIMUM:
        return _largest(values, size, 1.0)
    if statistic == Statistic.MINIMUM:
        return -_largest(values, size, -1.0)
    if statistic == Statistic.LOG_MEAN_MAGNITUDE:
        for i in range(size):
            total += abs(values[i])
        return math.log(total / size + level)
    if statistic == Statistic.LOG_RMS:
        for i in range(size):
            total += values[i] * values[i]
        return math.log(math.sqrt(total / size) + level)
    for i in range(size):
        total += values[i]
    return total / size if statistic == Statistic.MEAN else _moment(values, size, total / size, statistic, level)


@inlined
def _largest(values: Floats, size: int, sign: float) -> float:
    """Return the largest of the values times `sign`, in four runs that need not wait for each other."""
    a = b = c = d = sign * values[0]
    for i in range(size // 4):
        a, b = max(a, sign * values[4 * i]), max(b, sign * values[4 * i + 1])
        c, d = max(c, sign * values[4 * i + 2]), max(d, sign * values[4 * i + 3])
    for i in range(size - size % 4, size):
        a = max(a, sign * values[i])
    return max(a, b, c, d)


@inlined
def _moment(values: Floats, size: int, mean: float, statistic: int, floor: float) -> float:
    squares = cubes = fourths = 0.0
    for i in range(size):
        squares += (values[i] - mean) ** 2
    deviation = math.sqrt(squares / size)
    if statistic == Statistic.LOG_DEVIATION:
        return math.log(deviation + floor)
    if deviation <= 1e-12 * (abs(mean) + floor):  # A flat stretch has no shape, only rounding errors.
        return 0.0
    for i in range(size):
        standard = (values[i] - mean) / deviation
        cubes += standard**3
        fourths += standard**4
    return cubes / size if statistic == Statistic.SKEWNESS else math.log(fourths / size)
