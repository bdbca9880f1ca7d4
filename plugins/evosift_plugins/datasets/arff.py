"""Weka's ARFF format. SciPy's reader refuses string attributes, sparse rows and text outside ASCII."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift import InputError
from evosift_plugins.datasets.cells import Cells, Format, as_list, distinct_names
from evosift_plugins.datasets.common import reading, text_lines
from evosift_plugins.datasets.limits import check_size

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_BEFORE_COMMENT = re.compile(rf"(?:{_QUOTED}|(?!\s%).)*")
_FIELD = re.compile(rf"(?:^|,)\s*((?:\d+\s+)?(?:{_QUOTED})|[^,]*)")


def read_arff(path: Path, form: Format) -> Cells:
    """Read dense or sparse rows. A relational value stays text, with one line for each of its rows."""
    with reading(path, "ARFF", "check the file, or set dataset.encoding"):
        lines = ((number, _uncommented(line)) for number, line in text_lines(path, form.encoding, comment="%"))
        kinds: list[str] = []
        names: list[str] = []
        nested, data_line = False, math.inf
        for number, line in lines:
            if line.lower().startswith("@data"):
                data_line = number
                break
            if line.lower().startswith("@end"):
                nested = False
            elif not nested and (attribute := _ATTRIBUTE.match(line)):
                names.append(_unquote(attribute[1]))
                kinds.append(attribute[2])
                nested = attribute[2].lower().startswith("relational")
        n_rows = sum(1 for number, _ in text_lines(path, form.encoding, comment="%") if number > data_line)
        if not n_rows or not names:
            raise InputError(f"{path} has no @attribute lines or no rows below @data: check the file.")
        check_size(path.name, (n_rows, len(names)))
        levels = [_fields(kind[1 : kind.rfind("}")]) if kind.startswith("{") else [] for kind in kinds]
        levels = [[_unquote(level.strip()) for level in own] for own in levels]
        zeros = [own[0] if own else "0" for own in levels]
        rows = (_sparse_row(line, zeros) if line.startswith("{") else _dense_row(line) for _, line in lines)
        columns = _columns(path, rows, n_rows, kinds)
    names = distinct_names(names)
    # NA and null are categories if an attribute declares them, unless the user says otherwise.
    declared = {level for own in levels for level in own} - {"", "?", *as_list(form.extra_missing)}
    return Cells(
        path=path,
        columns=dict(zip(names, columns, strict=True)),
        decimal=".",
        missing=[word for word in form.missing if word not in declared],
        # Two levels that are numbers serve as well as two categories, in half the columns.
        categorical={name for name, own in zip(names, levels, strict=True) if len(own) > 2},
        relational=next((n for n, kind in zip(names, kinds, strict=True) if kind.lower() == "relational"), None),
    )


def _columns(path: Path, rows: Iterable[list[str]], n_rows: int, kinds: list[str]) -> list[NDArray[Any]]:
    """Convert a row at a time, since numbers take far less memory than their text."""
    width = len(kinds)
    textual = [i for i, kind in enumerate(kinds) if not kind.lower().startswith(("numeric", "real", "integer"))]
    numbers = np.full((n_rows, width), np.nan, order="F")
    words: dict[int, NDArray[Any]] = defaultdict(lambda: np.full(n_rows, np.nan, dtype=object))
    for position, row in enumerate(rows):
        if len(row) < width or any(map(str.strip, row[width:])):
            raise InputError(
                f"In {path.name}, data row {position + 1} has {len(row)} values for {width} attributes: correct it."
            )
        row = ["nan" if cell.strip() == "?" else cell for cell in row[:width]]
        for i in textual:
            words[i][position], row[i] = row[i], "nan"
        try:
            numbers[position] = row
        except ValueError:  # A stray word is named when its column is used.
            for i, cell in enumerate(row):
                try:
                    numbers[position, i] = cell
                except ValueError:
                    words[i][position] = cell
    return [np.where(np.isnan(c), words[i], c) if i in words else c for i, c in enumerate(numbers.T)]


def _uncommented(line: str) -> str:
    return _BEFORE_COMMENT.findall(line)[0].rstrip() if "%" in line else line


def _fields(text: str) -> list[str]:
    return _FIELD.findall(text) if "'" in text or '"' in text else text.split("," if "," in text else None)


def _unquote(field: str) -> str:
    if field[:1] not in ("'", '"'):
        return field
    return re.sub(r"\\(.)", lambda match: {"n": "\n", "t": "\t"}.get(match[1], match[1]), field[1:-1])


def _dense_row(line: str) -> list[str]:
    return [_unquote(field.strip()) for field in _fields(line)] if "'" in line or '"' in line else _fields(line)


def _sparse_row(line: str, zeros: list[str]) -> list[str]:
    row = zeros.copy()
    for field in filter(None, map(str.strip, _FIELD.findall(line[1 : line.rfind("}")]))):
        position, value = field.split(maxsplit=1)
        row[int(position)] = _unquote(value)
    return row
