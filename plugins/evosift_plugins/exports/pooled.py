"""The extractor `pooled`: the wanted filters on the wanted channels. The graph shares the steps that they share."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evosift.export import Columns, Value
from evosift_plugins.extractors.pooled import Pooled
from evosift_plugins.extractors.pooled.dictionary import Entry
from evosift_plugins.extractors.pooled.filters import RECTIFY, SPECTRUM, Step, taps_of
from evosift_plugins.extractors.pooled.pooling import FLOOR
from evosift_plugins.extractors.pooled.statistics import Statistic


@dataclass(frozen=True)
class _Batch:
    """Values of shape (rows, height, width). Of signals, only each row's first `lengths` (rows, 1, 1) count."""

    values: Value
    height: int
    width: int
    lengths: Value | None = None


def pooled(extractor: Pooled, source: Columns, wanted: list[int]) -> Value:
    features = []
    for index, entry in zip(wanted, extractor.entries(wanted), strict=True):
        columns = np.arange(extractor.channel_of_[index], source.width, extractor.n_channels_)
        batch = _bridged(source.numbers(columns), extractor.sides_)
        for step in entry.filter:
            batch = _after(batch, step)
        features.append(_pool(batch, entry, extractor.levels_[index]).reshape(0, 1))
    _tell_magnitudes(extractor, source)
    return (source.graph.join(features) - extractor.means_[wanted]) / extractor.scales_[wanted]


def _tell_magnitudes(extractor: Pooled, source: Columns) -> None:
    """The floor of a logarithm is a fixed share of a filter's usual output."""
    entries = extractor.entries(np.arange(len(extractor.levels_)))
    has_floor = np.array([entry.statistic != Statistic.SHARE_ABOVE for entry in entries])
    for channel in np.unique(extractor.channel_of_[has_floor]):
        floors = extractor.levels_[has_floor & (extractor.channel_of_ == channel)]
        source.expect(np.arange(channel, source.width, extractor.n_channels_), 0, np.median(floors) / FLOOR)


def _bridged(rows: Value, sides: list[int]) -> _Batch:
    """Draw a straight line through each gap. NaN at a signal's end is padding, and an empty row is flat."""
    graph, size = rows.graph, math.prod(sides)
    is_known = rows.op("IsNaN").op("Not").astype(np.int64)
    n_so_far, n_known = is_known.op("CumSum", 1), is_known.sum(1)
    places = is_known * graph.arange(0, size)
    # Column n of this has the place of a row's n-th known value, from 1. All gaps write to column 0.
    known_places = (places * 0).op("Pad", [0, 1, 0, 0]).op("ScatterElements", n_so_far * is_known, places, axis=1)
    before = known_places.take_along(n_so_far.at_least(1), axis=1)
    after = known_places.take_along((n_so_far + 1).at_most(n_known), axis=1)
    first, last = (rows.filled(0).take_along(ends, axis=1) for ends in (before, after))
    slope = (last - first) / (after - before).at_least(1).astype(np.float64)
    values = slope * (graph.arange(0, size) - before).astype(np.float64) + first
    if len(sides) > 1:
        return _Batch(values.reshape(0, *sides), sides[0], sides[1])
    lengths = places.max(1) + 1 + n_known.equals(0).astype(np.int64) * (size - 1)
    return _Batch(values.reshape(0, 1, size), 1, size, lengths.reshape(0, 1, 1))


def _after(batch: _Batch, step: Step) -> _Batch:
    if step == RECTIFY:
        return replace(batch, values=batch.values.op("Abs"))
    if step == SPECTRUM:
        return _spectrum(batch)
    downs, rights, weights = taps_of(step)
    padded = batch.values
    if downs.any():
        padded = padded.take(_mirrored(padded, downs, batch.height, batch.height), axis=1)
    if rights.any() and batch.lengths is None:
        padded = padded.take(_mirrored(padded, rights, batch.width, batch.width), axis=2)
    elif rights.any():
        padded = padded.take_along(_mirrored(padded, rights, batch.width, batch.lengths), axis=2)
    taps = zip((downs - downs.min()).tolist(), (rights - rights.min()).tolist(), weights, strict=True)
    terms = [padded.op("Slice", [y, x], [y + batch.height, x + batch.width], [1, 2]) * weight for y, x, weight in taps]
    return replace(batch, values=padded.graph.op("Sum", *terms))


def _mirrored(values: Value, offsets: Any, size: int, length: Any) -> Value:
    """Return the places that taps at `offsets` read along an axis of `size`, reflected at 0 and at `length`."""
    places = values.graph.arange(int(offsets.min()), size + int(offsets.max())) % (2 * length)
    return places.at_most(2 * length - 1 - places)


def _spectrum(batch: _Batch) -> _Batch:
    assert batch.lengths is not None  # Only signals have one.
    times, lengths = batch.values.graph.arange(0, batch.width).astype(np.float64), batch.lengths.astype(np.float64)
    counts, sine = times < lengths, (np.pi * (times + 0.5) / lengths).op("Sin")
    centred = batch.values - batch.values.where(counts, 0).sum(2) / lengths
    parts = (centred.where(counts, 0) * (sine * sine)).reshape(0, batch.width, 1).op("DFT", axis=1, onesided=1)
    n_bins = batch.width // 2 + 1
    return _Batch((parts * parts).sum(2).op("Sqrt").reshape(0, 1, n_bins) / lengths.op("Sqrt"), 1, n_bins)


def _span(start: float, stop: float, length: Value) -> tuple[Value, Value]:
    first = (start * length + 0.5).op("Floor").at_least(0).at_most(length - 1)
    return first, (stop * length + 0.5).op("Floor").at_least(first + 1).at_most(length)


def _pool(batch: _Batch, entry: Entry, level: float) -> Value:
    """Return a statistic of a region, in the shape (rows, 1, 1)."""
    from evosift_plugins.extractors.pooled.kernels import span

    graph, values, statistic = batch.values.graph, batch.values, entry.statistic
    size: Any
    if batch.lengths is None:
        (top, bottom), (left, right) = span(*entry.region[:2], batch.height), span(*entry.region[2:], batch.width)
        values, size = values.op("Slice", [top, left], [bottom, right], [1, 2]), (bottom - top) * (right - left)
        inside = None
    else:
        start, stop = _span(*entry.region[2:], batch.lengths.astype(np.float64))
        times = graph.arange(0, batch.width).astype(np.float64)
        inside, size = (times >= start) & (times < stop), stop - start

    def within(terms: Value, otherwise: float) -> Value:
        return terms if inside is None else terms.where(inside, otherwise)

    def mean(terms: Value) -> Any:
        return within(terms, 0).sum(1, 2) / size

    if statistic == Statistic.MEAN:
        return mean(values)
    if statistic == Statistic.MAXIMUM:
        return within(values, -np.inf).max(1, 2)
    if statistic == Statistic.MINIMUM:
        return within(values.op("Neg"), -np.inf).max(1, 2).op("Neg")
    if statistic == Statistic.SHARE_ABOVE:
        return mean((values > level).astype(np.float64))
    if statistic == Statistic.LOG_MEAN_MAGNITUDE:
        return (mean(values.op("Abs")) + level).op("Log")
    if statistic == Statistic.LOG_RMS:
        return (mean(values * values).op("Sqrt") + level).op("Log")
    centred = values - mean(values)
    deviation = mean(centred * centred).op("Sqrt")
    if statistic == Statistic.LOG_DEVIATION:
        return (deviation + level).op("Log")
    standard = centred / deviation
    cubes = standard * standard * standard
    shape = mean(cubes) if statistic == Statistic.SKEWNESS else mean(cubes * standard).op("Log")
    return shape.where(deviation > 1e-12 * (mean(values).op("Abs") + level), 0)  # A flat stretch has no shape.


CONVERTERS = {Pooled: pooled}
