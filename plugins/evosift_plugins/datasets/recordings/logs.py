"""Tables with a sample in each row: which columns are sensors, which is the clock, and what its rate is."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift import InputError, find_clock, names_identifier
from evosift_plugins.datasets.columns.channels import find_channels
from evosift_plugins.datasets.columns.identifiers import holds_row_names
from evosift_plugins.datasets.columns.non_features import are_dates
from evosift_plugins.datasets.formats.cells import Cells
from evosift_plugins.datasets.formats.series import interpolate
from evosift_plugins.datasets.formats.values import holds_categories
from evosift_plugins.datasets.messages import counted, listed
from evosift_plugins.datasets.recordings.recording import Recording

LOG_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", ".xlsx")

_PROBED_ROWS = 5000
_RARELY = 0.01  # The share of rows in which a column that is no sensor may change.
_UNIT = re.compile(r"(?:^|[\W_])(?P<prefix>n|u|µ|m|nano|micro|milli|)(?:s|secs?|seconds?)(?:$|[\W_])", re.IGNORECASE)
_SECONDS = {"n": 1e-9, "nano": 1e-9, "u": 1e-6, "µ": 1e-6, "micro": 1e-6, "m": 1e-3, "milli": 1e-3, "": 1.0}
_TIME_OF_DAY = re.compile(r"\d{1,2}:\d\d:\d\d([.,]\d+)?")
_SPREADSHEET_DAYS = (25_000, 75_000)  # The years 1968 to 2105, as a spreadsheet counts them.
_LONGEST_STEP = 5  # Times the usual one. A longer one is a pause.


@dataclass(frozen=True)
class LogColumns:
    """The roles of the columns, which all files share."""

    channels: list[str]
    clocks: list[str]
    beside: list[str]

    @classmethod
    def of(cls, logs: Sequence[Cells], names: list[str], asked: list[str], notes: list[str]) -> LogColumns:
        """Judge the columns `names` of the first file by all files. `asked` are channels, and then the only ones."""
        clocks, beside, channels = [], [], list(asked)
        for name in (name for name in names if name not in asked):
            owners = [(cells, own) for cells in logs if (own := cells.match(name)) is not None]
            if 2 * sum(_is_clock(*owner) for owner in owners) > len(owners):
                clocks.append(name)
            elif names_identifier(name) or _is_steady(owners) or _holds_words(*owners[0]):
                beside.append(name)
            elif not asked:
                channels.append(name)
        if not channels:
            raise InputError(f"No column of {logs[0].path.name} seems to be a sensor: name them in dataset.channels.")
        if not asked and (others := [*clocks, *beside]):
            notes.append(
                f"Left out as clocks, text or steady values: {listed(others)}; dataset.channels overrules that."
            )
        return cls(channels, clocks, beside)


def recording_of(cells: Cells, name: Path, columns: LogColumns, notes: list[str]) -> Recording:
    """Return a file's samples, with their gaps filled."""
    channels = find_channels(columns.channels, list(cells.columns), name.as_posix())
    samples = np.column_stack([cells.numbers(channel) for channel in channels])
    if (gaps := np.isnan(samples)).any():
        if gaps.all(axis=0).any():
            raise InputError(f"In {name}, {channels[gaps.all(axis=0).argmax()]!r} is empty: list it in dataset.ignore.")
        samples = interpolate(samples, np.arange(len(samples)))
        notes.append(f"Interpolated {counted(int(gaps.sum()), 'missing sample')} in {name}.")
    steps = [_step(cells, own) for clock in columns.clocks if (own := cells.match(clock)) is not None]
    rate = next((float(f"{1 / step:.5g}") for step, in_seconds in steps if step and in_seconds), None)
    tick = None if rate else max((float(f"{step:.4g}") for step, _ in steps if step), default=None)
    beside = {other: _values(cells, own) for other in columns.beside if (own := cells.match(other)) is not None}
    return Recording(name, samples, rate, tick, beside=beside)


def _holds_words(cells: Cells, name: str) -> bool:
    return cells.holds_objects(name) and bool((parsed := cells.parse(name)).words) and holds_categories(parsed)


def _values(cells: Cells, name: str) -> NDArray[Any]:
    """Return a column as text that shares its strings, so that files which type it differently agree."""
    text = cells.text(name)
    return np.array([*text.levels, ""], dtype=object)[text.codes]


def _is_steady(owners: list[tuple[Cells, str]]) -> bool:
    n_changes = n_rows = 0
    for cells, name in owners:
        values = cells.parse(name).values
        values = values[~np.isnan(values)]
        n_changes, n_rows = n_changes + int(np.count_nonzero(np.diff(values))), n_rows + len(values)
    return n_changes <= _RARELY * n_rows


def _times(cells: Cells, name: str) -> tuple[NDArray[np.float64], bool]:
    """Return the start of a column as numbers, and whether they were dates or times, which become seconds."""
    import pandas as pd

    head = cells.take(np.arange(min(len(cells), _PROBED_ROWS)))
    if not _holds_words(head, name):
        values = head.parse(name).values
        return values[np.isfinite(values)], False
    words = [word for word in head.text(name).strings().tolist() if word]
    if not (are_dates(words) or all(map(_TIME_OF_DAY.fullmatch, words))):
        return np.empty(0), False
    dates = pd.to_datetime(words, format="mixed", errors="coerce", utc=True).dropna()
    return (dates - dates.min()).total_seconds().to_numpy(), True


def _is_clock(cells: Cells, name: str) -> bool:
    """A clock may start again, or be too coarse to change in every row."""
    times, are_times = _times(cells, name)
    steps = np.diff(times)
    only_rises = len(steps) > 0 and (steps >= 0).all() and np.mean(steps > 0) > _RARELY
    return bool(are_times or only_rises or find_clock(times) == "even" or holds_row_names(cells, name))


def _step(cells: Cells, name: str) -> tuple[float, bool]:
    """Return a clock's mean step, and whether that is in seconds. Without a unit, only a fraction is taken for such."""
    times, are_times = _times(cells, name)
    changes = np.flatnonzero(np.diff(times)) + 1
    if len(changes) < 2:
        return 0.0, False
    steps, n_rows = np.diff(times[changes]), np.diff(changes)
    running = (steps > 0) & (steps <= _LONGEST_STEP * np.median(steps))
    step = float(steps[running].sum() / max(n_rows[running].sum(), 1))
    if not are_times and (unit := _UNIT.search(name)):
        return step * _SECONDS[unit["prefix"].lower()], True
    may_be_days = _SPREADSHEET_DAYS[0] < times[0] < _SPREADSHEET_DAYS[1]
    is_fraction = step < 1 and bool((times % 1).any()) and find_clock(times) == "even"
    return step, are_times or (is_fraction and not may_be_days)
