"""Cutting recordings into windows, and saying which windows stay in one fold."""

import re
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift import InputError
from evosift_plugins.datasets.limits import check_size
from evosift_plugins.datasets.messages import counted, listed
from evosift_plugins.datasets.recordings.recording import Recording

Duration = int | float | str
"""Samples as a whole number, or seconds as in 0.5, "2s" or "250ms"."""

_SHORTEST = 4
_LONGEST_WHOLE = 16_384
_WITHOUT_A_RATE = 256
_STRETCHES = 5
_DURATION = re.compile(r"(\d+\.?\d*|\.\d+) ?(m?)s")


def in_samples(duration: Duration, rate: float | None, option: str) -> int:
    """Return the number of samples that an option gives."""
    given, least = f"dataset.{option}={duration}", _SHORTEST if option == "window" else 1
    if isinstance(duration, str):
        if not (match := _DURATION.fullmatch(duration)):
            raise InputError(f"{given} is no length: give samples, as in 256, or a time, as in 2s or 250ms.")
        duration = float(match[1]) / (1000 if match[2] else 1)
    if isinstance(duration, float):
        if rate is None:
            raise InputError(f"{given} is a time, but the rate is unknown: set dataset.rate, or give samples.")
        duration = round(duration * rate) if np.isfinite(duration) else 0
    if duration < least:
        raise InputError(f"{given} is {counted(duration, 'sample')}: give at least {least}, or seconds, as in 2s.")
    return duration


def default_window(recordings: list[Recording], rate: float | None, regression: bool) -> int:
    """Take short recordings of one label whole. Otherwise take a second, or less to fit the labels' runs twice."""
    parts = [np.diff(_bounds(own, [] if regression else [own.labels])) for own in recordings]
    if not regression and all(len(own) == 1 for own in parts) and max(map(len, recordings)) <= _LONGEST_WHOLE:
        return max(map(len, recordings))
    second = min(round(rate), _LONGEST_WHOLE) if rate and rate >= 8 * _SHORTEST else _WITHOUT_A_RATE
    return max(min(second, int(np.median(np.concatenate(parts))) // 2), _SHORTEST)


@dataclass(frozen=True, eq=False)
class Windows:
    """For each window: its recording, its first and its last sample, its label or NaN, and its run of one label."""

    recordings: list[Recording]
    length: int
    owners: NDArray[np.intp]
    starts: NDArray[np.intp]
    ends: NDArray[np.intp]
    labels: NDArray[np.float64]
    runs: NDArray[np.intp]

    @classmethod
    def of(cls, recordings: list[Recording], length: int, hop: int, *, regression: bool, apart: list[str]) -> Windows:
        """Lay windows on an even grid, which starts again wherever a column of `apart` changes.

        The grid never follows the labels, since new recordings have none. A part shorter than a window is one window.
        """
        found = []
        for owner, recording in enumerate(recordings):
            bounds = _bounds(recording, [recording.beside.get(name) for name in apart])
            grids = [np.arange(start, max(end - length, start) + 1, hop) for start, end in pairwise(bounds)]
            starts = np.concatenate(grids)
            ends = np.minimum(starts + length, bounds[np.searchsorted(bounds, starts, "right")])
            labels, runs = _labels(recording, starts, ends, regression)
            found.append((np.full(len(starts), owner), starts, ends, labels, runs))
        owners, starts, ends, labels, runs = map(np.concatenate, zip(*found, strict=True))
        return cls(recordings, length, owners, starts, ends, labels, owners * (runs.max() + 1) + runs)

    def take(self, kept: NDArray[np.bool_]) -> Windows:
        by_window = (self.owners, self.starts, self.ends, self.labels, self.runs)
        return Windows(self.recordings, self.length, *(values[kept] for values in by_window))  # type: ignore[arg-type]

    def samples(self, notes: list[str]) -> NDArray[np.float64]:
        """Return rows x time x channels, where a short window ends in NaN."""
        shape = (len(self.starts), self.length, self.recordings[0].samples.shape[1])
        check_size("The windows", shape, "set a greater dataset.hop, or a lower dataset.rate")
        X = np.full(shape, np.nan)
        for row, owner, start, end in zip(X, self.owners, self.starts, self.ends, strict=True):
            row[: end - start] = self.recordings[owner].samples[start:end]
        if len(short := self.files()[self.ends - self.starts < self.length]):
            names = listed(dict.fromkeys(short))
            notes.append(f"Padded {counted(len(short), 'short recording')} with missing values: {names}.")
        return X

    def files(self) -> NDArray[Any]:
        return np.array([recording.name.as_posix() for recording in self.recordings])[self.owners]

    def beside(self, name: str) -> NDArray[Any]:
        """Return a steady column's value at the start of each window."""
        columns = [recording.beside.get(name) for recording in self.recordings]
        places = zip(self.owners, self.starts, strict=True)
        return np.array(["" if (own := columns[owner]) is None else own[start] for owner, start in places])

    def names(self, apart: list[str]) -> NDArray[Any]:
        """Return what each window's recording is called: its file, and its values in the columns `apart`."""
        known = [name for name in apart if any(name in recording.beside for recording in self.recordings)]
        parts = [self.files(), *(np.char.add(f"{name}=", self.beside(name)) for name in known)]
        return np.array([" ".join(own) for own in zip(*parts, strict=True)])

    def ids(self) -> NDArray[Any]:
        """Call each window by its file and its first sample."""
        return np.char.add(np.char.add(self.files(), "@"), self.starts.astype(str))

    def stretches(self) -> NDArray[np.intp]:
        """Cut each run into stretches, and return that of each window: -1 where it reaches into the next."""
        numbers = np.empty(len(self.runs), np.intp)
        for run, rows in enumerate(np.split(np.arange(len(self.runs)), np.flatnonzero(np.diff(self.runs)) + 1)):
            parts = np.array_split(rows, min(_STRETCHES, len(rows)))
            limits = [*(self.starts[part[0]] for part in parts[1:]), np.inf]
            for number, (part, limit) in enumerate(zip(parts, limits, strict=True)):
                numbers[part] = np.where(self.ends[part] <= limit, run * _STRETCHES + number, -1)
        return numbers


def _bounds(recording: Recording, columns: list[NDArray[Any] | None]) -> NDArray[np.intp]:
    """Return 0, each sample at which one of the columns changes, and the length."""
    changes = np.zeros(len(recording) - 1, bool)
    for values in (column for column in columns if column is not None):
        values = np.nan_to_num(values, nan=-1) if values.dtype.kind == "f" else values
        changes |= values[1:] != values[:-1]
    return np.concatenate([[0], np.flatnonzero(changes) + 1, [len(recording)]])


def _labels(
    recording: Recording, starts: NDArray[np.intp], ends: NDArray[np.intp], regression: bool
) -> tuple[NDArray[np.float64], NDArray[np.intp]]:
    """Return each window's class if it has only one, or the mean of a continuous target; and its run."""
    labels = recording.labels
    if labels is None:
        return np.full(len(starts), np.nan), np.zeros(len(starts), np.intp)
    if regression:
        known = [own[~np.isnan(own)] for own in (labels[start:end] for start, end in zip(starts, ends, strict=True))]
        means = [own[0] + (own - own[0]).mean() if len(own) else np.nan for own in known]  # Exact where it is steady.
        return np.array(means), np.zeros(len(starts), np.intp)
    bounds = _bounds(recording, [labels])
    runs = np.searchsorted(bounds, starts, "right")
    return np.where(ends <= bounds[runs], labels[starts], np.nan), runs
