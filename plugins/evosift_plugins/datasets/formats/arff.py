"""Weka's ARFF format. SciPy's reader refuses string attributes, sparse rows and text outside ASCII."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift import InputError
from evosift_plugins.datasets.formats.cells import Cells, distinct_names, renamed
from evosift_plugins.datasets.formats.options import Format
from evosift_plugins.datasets.formats.text import text_lines
from evosift_plugins.datasets.formats.values import tidy
from evosift_plugins.datasets.limits import check_size
from evosift_plugins.datasets.messages import reading

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|[^%])*")
# Some files leave a level such as 10% unquoted, against the format.
_BEFORE_DETACHED_COMMENT = re.compile(rf"(?:{_QUOTED}|(?!(?<=[\s}}])%).)*")
_BETWEEN_COMMAS = re.compile(rf"(?:^|,)\s*({_QUOTED}|[^,]*)")
_TOKEN = re.compile(rf"{_QUOTED}|[^\s,]+")
_WEIGHT = re.compile(r"(?:,\s*|\s+|(?<=}))\{\s*([^\s{},'\"]+)\s*\}$")

Row = list[str | None]
"""None is a missing value, which the file writes as a bare question mark. In quotes, that is a word."""


def read_arff(path: Path, form: Format) -> Cells:
    """Read dense or sparse rows. A relational value stays text, with one line for each of its rows."""
    with reading(path, "ARFF", "check the file, or set dataset.encoding"):
        lines = text_lines(path, form.encoding, comment="%")
        kinds: list[str] = []
        names: list[str] = []
        nested, data_line = False, math.inf
        for number, line in lines:
            if line.lower().startswith("@data"):
                data_line = number
                break
            if line.lower().startswith("@end"):
                nested = False
            elif not nested and (attribute := _ATTRIBUTE.match(_uncommented(line, _BEFORE_DETACHED_COMMENT))):
                names.append(_unquote(attribute[1]))
                kinds.append(attribute[2])
                nested = attribute[2].lower().startswith("relational")
        n_rows = sum(1 for number, _ in text_lines(path, form.encoding, comment="%") if number > data_line)
        if not n_rows or not names:
            raise InputError(f"{path} has no @attribute lines or no rows below @data: check the file.")
        check_size(path.name, (n_rows, len(names)))
        levels = [_levels(kind) for kind in kinds]
        has_bare_percent = any("%" in re.sub(_QUOTED, "", kind.rpartition("}")[0]) for kind in kinds)
        before_comment = _BEFORE_DETACHED_COMMENT if has_bare_percent else _BEFORE_COMMENT
        weights: dict[int, float] = {}
        values = _without_weights((_uncommented(line, before_comment) for _, line in lines), weights)
        zeros: Row = [own[0] if own else "0" for own in levels]
        rows = (_sparse_row(line, zeros) if line.startswith("{") else _dense_row(line, len(names)) for line in values)
        columns = _columns(path, rows, n_rows, kinds)
    headings, names = names, distinct_names(names)
    return Cells(
        path=path,
        columns=dict(zip(names, columns, strict=True)),
        renamed=renamed(headings, names),
        decimal=".",
        missing=form.missing_marks,
        # Two levels that are numbers serve as well as two categories, in half the columns.
        categorical={name for name, own in zip(names, levels, strict=True) if len(own) > 2},
        levels={name: list(map(tidy, own)) for name, own in zip(names, levels, strict=True) if own},
        weights=np.array([weights.get(row, 1.0) for row in range(n_rows)]) if weights else None,
        relational=next((n for n, kind in zip(names, kinds, strict=True) if kind.lower() == "relational"), None),
    )


def _without_weights(lines: Iterable[str], weights: dict[int, float]) -> Iterator[str]:
    """Move the weight in braces that may end a row into `weights`, under the row's position."""
    for position, line in enumerate(lines):
        if line.endswith("}") and (weight := _WEIGHT.search(line)):
            weights[position] = float(weight[1])
            yield line[: weight.start()]
        else:
            yield line


def _columns(path: Path, rows: Iterable[Row], n_rows: int, kinds: list[str]) -> list[NDArray[Any]]:
    """Convert a row at a time, since numbers take far less memory than their text."""
    width = len(kinds)
    textual = [i for i, kind in enumerate(kinds) if not kind.lower().startswith(("numeric", "real", "integer"))]
    numbers = np.full((n_rows, width), np.nan, order="F")
    words: dict[int, NDArray[Any]] = defaultdict(lambda: np.full(n_rows, np.nan, dtype=object))
    for position, row in enumerate(rows):
        if len(row) < width or any(cell != "" for cell in row[width:]):
            raise InputError(
                f"In {path.name}, data row {position + 1} has {len(row)} values for {width} attributes: correct it."
            )
        for i in textual:
            words[i][position], row[i] = np.nan if row[i] is None else row[i], None
        cells = ["nan" if cell is None else cell for cell in row[:width]]
        try:
            numbers[position] = cells
        except ValueError:  # A stray word is named when its column is used.
            for i, cell in enumerate(cells):
                try:
                    numbers[position, i] = cell
                except ValueError:
                    words[i][position] = cell
    return [np.where(np.isnan(c), words[i], c) if i in words else c for i, c in enumerate(numbers.T)]


def _uncommented(line: str, before_comment: re.Pattern[str]) -> str:
    return before_comment.findall(line)[0].rstrip() if "%" in line else line


def _levels(kind: str) -> list[str]:
    if not kind.startswith("{"):
        return []
    return [_unquote(field) for field in _fields(kind[1 : kind.rfind("}")], at_least=2)]


def _fields(text: str, at_least: int) -> list[str]:
    """Split at commas, which spares words that lack their quotes. If that gives too few, tabs and spaces split too."""
    fields = _BETWEEN_COMMAS.findall(text) if "'" in text or '"' in text else text.split(",")
    return list(map(str.strip, fields)) if len(fields) >= at_least else _TOKEN.findall(text)


def _unquote(field: str) -> str:
    if field[:1] not in ("'", '"'):
        return field
    return re.sub(r"\\(.)", lambda match: {"n": "\n", "t": "\t"}.get(match[1], match[1]), field[1:-1])


def _value(field: str) -> str | None:
    return None if field == "?" else _unquote(field)


def _dense_row(line: str, width: int) -> Row:
    fields = _fields(line, width)
    return list(map(_value, fields)) if "'" in line or '"' in line or "?" in line else list(fields)


def _sparse_row(line: str, zeros: Row) -> Row:
    row, tokens = zeros.copy(), _TOKEN.findall(line[1 : line.rfind("}")])
    for position, value in zip(tokens[::2], tokens[1::2], strict=True):
        row[int(position)] = _value(value)
    return row
