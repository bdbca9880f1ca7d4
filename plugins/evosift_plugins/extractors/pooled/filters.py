"""Filters as chains of short steps, and their outputs for one channel of some rows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from evosift_plugins.extractors.base import Floats, Indices


class Step(NamedTuple):
    """One operation. Stored models hold these fields.

    Attributes
    ----------
    kind : str
        "low" or "high", a half of the wavelet `taps`; "pattern", nine taps of 2 and -1, written in `taps` as + and -;
        "rectify"; or "spectrum".
    spacing : int
        The distance between taps.
    direction : str
        "across" a row or along a signal, "down" a column, or for a pattern of 3 x 3, "square".
    """

    kind: str
    taps: str = ""
    spacing: int = 1
    direction: str = "across"


Filter = tuple[Step, ...]
RECTIFY, SPECTRUM = Step("rectify"), Step("spectrum")


@dataclass(frozen=True)
class Batch:
    """Values of shape (rows, height, width), of which only each row's first `widths` columns count."""

    values: Floats
    widths: Indices

    @classmethod
    def of(cls, rows: Floats, sides: tuple[int, ...]) -> Batch:
        """Read one channel. NaN at a signal's end is padding. Other gaps are bridged, and an empty row is flat."""
        values = np.array(rows, dtype=np.float64, order="C")
        widths = np.full(len(values), sides[-1], dtype=np.intp)
        for row in np.flatnonzero(np.isnan(values).any(axis=1)):
            known = np.flatnonzero(~np.isnan(values[row]))
            values[row] = np.interp(np.arange(values.shape[1]), known, values[row, known]) if len(known) else 0
            if len(sides) == 1 and len(known):
                widths[row] = known[-1] + 1
        return cls(values.reshape(len(values), -1, sides[-1]), widths)

    @property
    def counts(self) -> NDArray[np.bool_]:
        """Whether each value counts."""
        return np.broadcast_to(np.arange(self.values.shape[2]) < self.widths[:, None, None], self.values.shape)

    def after(self, step: Step) -> Batch:
        from evosift_plugins.extractors.pooled.kernels import correlate

        if step == RECTIFY:
            return Batch(np.abs(self.values), self.widths)
        if step == SPECTRUM:
            return self._spectrum()
        return Batch(correlate(self.values, self.widths, *taps_of(step)), self.widths)

    def _spectrum(self) -> Batch:
        """Return amplitude densities under a Hann window. Zeros pad short signals, so that each bin has one pitch."""
        widths, counts = self.widths[:, None, None], self.counts
        distinct, which = np.unique(widths, return_inverse=True)
        windows = np.sin(np.pi * (np.arange(self.values.shape[2]) + 0.5) / distinct[:, None]) ** 2
        centred = self.values - self.values.sum(axis=2, keepdims=True, where=counts) / widths
        amplitudes = np.abs(np.fft.rfft(centred * counts * windows[which.ravel(), None])) / np.sqrt(widths)
        return Batch(amplitudes, np.full_like(self.widths, amplitudes.shape[2]))


def outputs(batch: Batch, filters: Iterable[Filter]) -> Iterator[Batch]:
    """Yield the output of each filter. The first steps that it shares with the one before are not taken again."""
    taken: Filter = ()
    stages = [batch]
    for steps in filters:
        while steps[: len(taken)] != taken:
            taken = taken[:-1]
            stages.pop()
        for step in steps[len(taken) :]:
            stages.append(stages[-1].after(step))
        taken = steps
        yield stages[-1]


@cache
def taps_of(step: Step) -> tuple[Indices, Indices, Floats]:
    """Return how far down and to the right each tap lies, and its weight. The taps' energy is centred on 0."""
    import pywt

    if step.kind == "pattern":
        weights = np.array([2.0 if sign == "+" else -1.0 for sign in step.taps])
        centre = len(weights) // 2
    else:
        wavelet = pywt.Wavelet(step.taps)
        weights = np.array(wavelet.rec_lo if step.kind == "low" else wavelet.rec_hi) / np.sqrt(2)
        centre = np.average(np.arange(len(weights)), weights=weights**2)
    places = np.arange(len(weights))
    if step.direction == "square":
        return (places // 3 - 1) * step.spacing, (places % 3 - 1) * step.spacing, weights
    along = places * step.spacing - int(centre * step.spacing + 1e-9)
    return (along, 0 * along, weights) if step.direction == "down" else (0 * along, along, weights)
