"""A heartbeat beside the others of its record: the rhythm around it, and its likeness to the median beat.

Both carry over to new patients better than a beat's own samples do. Neither looks at the types of the beats.
"""

import numpy as np
from numpy.typing import NDArray

from evosift import InputError
from evosift_plugins.datasets.formats.records import Beats

Floats = NDArray[np.float64]

CONTEXT_NAMES = (
    "log_rr_previous",
    "log_rr_next",
    "log_rr_minute",
    "log_rr_record",
    "unlikeness_qrs",
    "unlikeness_p_wave",
    "unlikeness_window",
)

_INTERVALS_IN_A_MINUTE = 70
# In seconds from the annotation.
_QRS = (-0.1, 0.1)
_P_WAVE = (-0.25, -0.07)
# It keeps the logarithm finite for a beat that equals the median.
_LEAST_UNLIKENESS = 0.001


def context_features(record: Beats, is_beat: NDArray[np.bool_], rate: float) -> Floats:
    """Return the columns `CONTEXT_NAMES` for each annotation of a record. `is_beat` marks all its QRS complexes."""
    times = record.samples / rate
    previous_and_next = record.rr[:, :2]
    intervals = np.column_stack([previous_and_next, _mean_intervals(times, np.unique(times[is_beat]))])
    return np.column_stack([np.log(intervals), _unlikeness(record.windows, is_beat & record.whole, rate)])


def _mean_intervals(times: Floats, beats: Floats) -> Floats:
    """Return the mean RR interval around each of `times`, and that of the record (after Llamedo and Martinez 2011)."""
    last = len(beats) - 1
    if last < 1:
        return np.full((len(times), 2), np.nan)
    centre, reach = np.minimum(np.searchsorted(beats, times), last), _INTERVALS_IN_A_MINUTE // 2
    low, high = np.maximum(centre - reach, 0), np.minimum(centre + reach, last)
    around = (beats[high] - beats[low]) / (high - low)
    return np.column_stack([around, np.full(len(times), (beats[-1] - beats[0]) / last)])


def _unlikeness(windows: Floats, in_median: NDArray[np.bool_], rate: float) -> Floats:
    """Return log(1.001 - r) for the correlation r with the median beat over the QRS, the P wave and the window."""
    stretches = [*(_stretch(seconds, windows.shape[1], rate) for seconds in (_QRS, _P_WAVE)), slice(None)]
    if not in_median.any():
        return np.full((len(windows), len(stretches)), np.nan)
    typical = windows[in_median]
    median_beat = np.median(typical - np.median(typical, axis=1, keepdims=True), axis=0)
    correlations = np.column_stack([_correlations(windows[:, part], median_beat[part]) for part in stretches])
    return np.log(1 + _LEAST_UNLIKENESS - correlations)


def _stretch(seconds: tuple[float, float], length: int, rate: float) -> slice:
    start, stop = (length // 2 + round(time * rate) for time in seconds)
    if start < 0:
        raise InputError(
            f"context=true needs windows that hold the P wave, which {length} samples at {rate:g} Hz do not: "
            f"use dataset.length={2 * round(-_P_WAVE[0] * rate)} or more."
        )
    return slice(start, stop)


def _correlations(rows: Floats, template: Floats) -> Floats:
    """Return Pearson's r of each row with the template, and 0 where either is flat."""
    rows, template = rows - rows.mean(axis=1, keepdims=True), template - template.mean()
    norms = np.linalg.norm(rows, axis=1) * np.linalg.norm(template)
    return np.divide(rows @ template, norms, out=np.zeros(len(rows)), where=norms != 0)
