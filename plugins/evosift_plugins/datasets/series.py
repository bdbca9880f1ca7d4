"""Files of signals. Where a signal is not simply a row of columns, the column `SERIES` holds it whole."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evosift import InputError
from evosift_plugins.datasets import arrays
from evosift_plugins.datasets.cells import Cells, Format
from evosift_plugins.datasets.common import reading, text_lines
from evosift_plugins.datasets.files import read_cells

Signal = NDArray[np.float64]
"""Of shape (length, channels)."""

SERIES = "(signal)"


def read_series(path: Path, form: Format, channel_axis: int | None) -> tuple[Cells, int | None]:
    """Return a file's columns and, for an array of three axes, the one taken for channels."""
    if path.suffix.lower() == ".ts":
        return _read_ts(path, form), channel_axis
    if path.suffix.lower() in arrays.SUFFIXES:
        X, cells = arrays.read_arrays(path, form)
        if X is None or X.ndim > 3 or not X.size:
            raise InputError(f"{path.name} holds no array of signals: save one of two or three axes as X.")
        if X.ndim == 2:
            return cells, channel_axis
        channel_axis = channel_axis or (1 if X.shape[1] < X.shape[2] else 2)
        X = np.moveaxis(X, channel_axis, 2).astype(np.float64)
        note = f"Took axis {channel_axis} for {X.shape[2]} channels; dataset.channel_axis overrules that."
        return replace(cells, columns={SERIES: _column(X)} | cells.columns, notes=(*cells.notes, note)), channel_axis
    cells = read_cells(path, form)
    if cells.relational is not None:
        columns = dict(cells.columns)
        texts = columns.pop(cells.relational)
        series = [
            _channels(str(text).split("\n"), f"In {path.name}, data row {i + 1}", form) for i, text in enumerate(texts)
        ]
        cells = replace(cells, columns={SERIES: _column(series)} | columns, beside=tuple(columns))
    return cells, channel_axis


def rows_as_signals(cells: Cells, samples: list[str]) -> NDArray[np.float64]:
    """Return the columns `samples` as an array of shape (rows, length, 1)."""
    return np.column_stack([cells.numbers(name) for name in samples])[:, :, None]


def _read_ts(path: Path, form: Format) -> Cells:
    """Read the format of sktime and aeon: channels and then the label, with colons between them."""
    tags: dict[str, str] = {}
    series, labels = [], []
    with reading(path, "a .ts file", "check the file, or set dataset.encoding"):
        for number, line in text_lines(path, form.encoding, comment=("#", "%")):
            if "@data" not in tags:
                tag, value, *_ = *line.lower().split(), ""
                tags[tag] = value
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
        columns={SERIES: _column(series)} | beside,
        decimal=".",
        missing=form.missing,
        categorical={"class"},
        beside=tuple(beside),
    )


def _channels(texts: list[str], place: str, form: Format) -> Signal:
    missing = set(form.missing)
    try:
        channels = [[np.nan if cell.strip() in missing else float(cell) for cell in text.split(",")] for text in texts]
    except ValueError as error:
        raise InputError(f"{place} holds a word ({error}): correct it, or declare it with dataset.missing.") from None
    return np.array(list(zip_longest(*channels, fillvalue=np.nan)))


def _column(series: Iterable[Signal]) -> NDArray[np.object_]:
    return np.fromiter(series, dtype=object)
