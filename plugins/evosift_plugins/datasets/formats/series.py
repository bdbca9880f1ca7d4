"""Files of signals. Where a signal is not simply a row of columns, the column `SERIES` holds it whole."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift import InputError
from evosift_plugins.datasets.formats import arrays
from evosift_plugins.datasets.formats.cells import SERIES, Cells
from evosift_plugins.datasets.formats.compression import format_of
from evosift_plugins.datasets.formats.files import read_cells
from evosift_plugins.datasets.formats.options import Format
from evosift_plugins.datasets.formats.text import text_lines
from evosift_plugins.datasets.formats.values import without_codes
from evosift_plugins.datasets.limits import check_size, dense, occurrences
from evosift_plugins.datasets.messages import counted, reading

Signal = NDArray[np.float64]
"""Of shape (length, channels)."""

Signals = list[Signal] | NDArray[np.float64]
"""An array of shape (signals, length, channels) will do if they are alike."""


def read_series(path: Path, form: Format, channel_axis: int | None) -> tuple[Cells, int | None]:
    """Return a file's columns and, for an array of three axes, the one taken for channels."""
    if format_of(path) in (".ts", ".arff"):
        check_size(f"{path.name}, judged by its start,", (occurrences(path, ","),), "save fewer or shorter signals")
    if format_of(path) == ".ts":
        return _read_ts(path, form), channel_axis
    if path.suffix.lower() in arrays.SUFFIXES:
        cells = arrays.read_arrays(path, form)
        X = cells.matrix
        if X is None or X.ndim > 3 or not min(X.shape):
            raise InputError(f"{path.name} holds no array of signals: save one of two or three axes as X.")
        if X.ndim == 2:
            return replace(cells, matrix=dense(path.name, X)), channel_axis
        channel_axis = channel_axis or (1 if X.shape[1] < X.shape[2] else 2)
        X = without_codes(np.moveaxis(X, channel_axis, 2).astype(np.float64, copy=False), form.missing_marks)
        note = f"Took axis {channel_axis} for {X.shape[2]} channels; dataset.channel_axis overrules that."
        columns = {SERIES: np.fromiter(X, object), **cells.columns}
        return replace(cells, columns=columns, matrix=None, notes=(*cells.notes, note)), channel_axis
    cells = read_cells(path, form)
    if cells.matrix is not None:
        cells = replace(cells, matrix=dense(path.name, cells.matrix))
    if cells.relational is not None:
        columns = {name: column for name, column in cells.columns.items() if name != cells.relational}
        texts = cells.column(cells.relational)
        series = [
            _channels(str(text).split("\n"), f"In {path.name}, data row {i + 1}", form) for i, text in enumerate(texts)
        ]
        cells = replace(cells, columns={SERIES: np.fromiter(series, object)} | columns, beside=tuple(columns))
    return cells, channel_axis


def signals_of(cells: Cells, samples: list[str], notes: list[str], n_channels: int = 1) -> Signals:
    """Return each row's signal, without the missing values that pad its end, and with its gaps filled.

    `samples` are the columns of one channel after another.
    """
    rough: Any
    if SERIES in cells.columns:
        series = list(cells.column(SERIES))
        rough = np.array([not np.isfinite(signal).all() for signal in series])
    elif len(samples) > 1:
        matrix = cells.number_matrix(samples)
        rough = np.isnan(matrix).any(axis=1)
        signals = matrix.reshape(len(matrix), n_channels, -1).transpose(0, 2, 1)
        if not rough.any():
            return signals  # type: ignore[no-any-return]
        series = list(signals)
    else:
        raise InputError(f"{cells.path.name} holds no signals: give each a row of numbers, or set dataset.separator.")
    n_gaps = 0
    for row in np.flatnonzero(rough).tolist():
        present = ~np.isnan(series[row])
        if not present.any(axis=0).all() or np.isinf(series[row]).any():
            raise InputError(
                f"In {cells.path.name}, signal {cells.row_number(row)} has an empty channel or "
                "an infinite value: correct or remove it."
            )
        end = len(present) - present.any(axis=1)[::-1].argmax()
        series[row] = series[row][:end]
        if not present[:end].all():
            series[row] = interpolate(series[row], np.arange(end))
            n_gaps += 1
    if n_gaps:
        notes.append(f"Interpolated the missing samples of {counted(n_gaps, 'signal')} in {cells.path.name}.")
    return series


def to_shape(series: Signals, shape: tuple[int, ...], resize: str, notes: list[str]) -> NDArray[np.float64]:
    """Bring every signal to `shape`, and return them as an array of rows x time x channels."""
    length, n_channels = (*shape, 1)[:2]
    check_size("The signals", (len(series), *shape), "set a smaller dataset.length")
    if isinstance(series, np.ndarray) and series.shape[1:] == (length, n_channels):
        return np.ascontiguousarray(series)
    X = np.full((len(series), length, n_channels), np.nan)
    for row, signal in enumerate(series):
        if signal.shape[1] != n_channels:
            raise InputError(
                f"Signal {row + 1} has {counted(signal.shape[1], 'channel')}, not {n_channels} like "
                "the first training signal: give all the same channels. An array needs three axes for channels, "
                "and dataset.channel_axis names theirs."
            )
        if len(signal) != length and resize != "keep":
            times = np.linspace(0, len(signal) - 1, length) if resize == "resample" else np.arange(length)
            signal = interpolate(signal, times)
        X[row, : len(signal)] = signal[:length]
    lengths = np.array([len(signal) for signal in series])
    changes = {
        "keep": {"Cut": lengths > length, "Padded, with missing values,": lengths < length},
        "pad": {"Cut, or padded with their last value,": lengths != length},
        "resample": {"Resampled": lengths != length},
    }
    for how, changed in changes[resize].items():
        if len(other := lengths[changed]):
            extremes = " to ".join(map(str, sorted({other.min(), other.max()})))
            notes.append(f"{how} {counted(len(other), 'signal')} of {extremes} samples to {length}.")
    return X


def interpolate(signal: Signal, times: NDArray[Any]) -> Signal:
    """Return the values at `times` on the lines between known samples. The ends run on level."""
    known = [np.flatnonzero(~np.isnan(channel)) for channel in signal.T]
    return np.array([np.interp(times, at, channel[at]) for at, channel in zip(known, signal.T, strict=True)]).T


def _read_ts(path: Path, form: Format) -> Cells:
    """Read the format of sktime and aeon: channels and then the label, with colons between them."""
    tags: dict[str, str] = {}
    series, labels, classes = [], [], list[str]()
    with reading(path, "a .ts file", "check the file, or set dataset.encoding"):
        for number, line in text_lines(path, form.encoding, comment=("#", "%")):
            if "@data" not in tags:
                tag, value, *_ = *line.lower().split(), ""
                tags[tag] = value
                classes = line.split()[2:] if tag == "@classlabel" else classes
                continue
            if tags.get("@timestamps") == "true":
                raise InputError(f"{path.name} has time stamps, which are not read: save evenly spaced samples.")
            channels = line.split(":")
            if "true" in (tags.get("@classlabel"), tags.get("@targetlabel")):
                if len(channels) < 2 or "," in channels[-1]:
                    raise InputError(f"In {path.name}, line {number} does not end in a colon and a label: add them.")
                labels.append(channels.pop())
            series.append(_channels(channels, f"In {path.name}, line {number}", form))
    if not series:
        raise InputError(f"{path} holds no signals below a line @data: check the file.")
    name = "target" if tags.get("@targetlabel") == "true" else "class"
    beside = {name: np.array(labels, dtype=object)} if labels else {}
    return Cells(
        path=path,
        columns={SERIES: np.fromiter(series, object)} | beside,
        decimal=".",
        missing=form.missing_marks,
        asked_missing=form.asked_missing,
        categorical={"class"},
        levels={"class": classes},
        continuous={"target"},
        beside=tuple(beside),
    )


def _channels(texts: list[str], place: str, form: Format) -> Signal:
    missing = set(form.missing_marks)
    try:
        channels = [[np.nan if cell.strip() in missing else float(cell) for cell in text.split(",")] for text in texts]
    except ValueError as error:
        raise InputError(f"{place} holds a word ({error}): correct it, or declare it with dataset.missing.") from None
    signal = np.full((max(map(len, channels)), len(channels)), np.nan)
    for column, values in zip(signal.T, channels, strict=True):
        column[: len(values)] = values
    return without_codes(signal, form.missing_marks)
