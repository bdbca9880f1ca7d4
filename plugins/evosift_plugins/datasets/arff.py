"""Weka's ARFF format. SciPy's reader refuses string attributes, sparse rows and text outside ASCII."""

import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift import InputError
from evosift_plugins.datasets.cells import Cells, Format, distinct_names
from evosift_plugins.datasets.common import reading, text_lines

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.*)", re.IGNORECASE)
_FIELD = re.compile(rf"(?:^|,)\s*((?:\d+\s+)?(?:{_QUOTED})|[^,]*)")


def read_arff(path: Path, form: Format) -> Cells:
    """Read dense or sparse rows. A relational value stays text, with one line for each of its rows."""
    with reading(path, "ARFF", "check the file, or set dataset.encoding"):
        lines = (line for _, line in text_lines(path, form.encoding, comment="%"))
        kinds: list[str] = []
        names: list[str] = []
        nested = False
        for line in lines:
            if line.lower().startswith("@data"):
                break
            if line.lower().startswith("@end"):
                nested = False
            elif not nested and (attribute := _ATTRIBUTE.match(line)):
                names.append(_unquote(attribute[1]))
                kinds.append(attribute[2])
                nested = attribute[2].lower().startswith("relational")
        levels = [_fields(kind[1 : kind.rfind("}")]) if kind.startswith("{") else [] for kind in kinds]
        zeros = [_unquote(own[0]) if own else "0" for own in levels]
        rows = [_sparse_row(line, zeros) if line.startswith("{") else _dense_row(line) for line in lines]
    if not rows or not names:
        raise InputError(f"{path} has no @attribute lines or no rows below @data: check the file.")
    for position, row in enumerate(rows, start=1):
        if len(row) < len(names) or any(row[len(names) :]):
            raise InputError(
                f"In {path.name}, data row {position} has {len(row)} values for {len(names)} attributes: correct it."
            )
    names = distinct_names(names)
    cells = np.array([row[: len(names)] for row in rows], dtype=object)
    cells[cells == "?"] = np.nan
    return Cells(
        path=path,
        columns={name: _column(cells[:, i], kinds[i]) for i, name in enumerate(names)},
        decimal=".",
        missing=form.missing,
        # Two levels that are numbers serve as well as two categories, in half the columns.
        categorical={name for name, own in zip(names, levels, strict=True) if len(own) > 2},
        relational=next((n for n, kind in zip(names, kinds, strict=True) if kind.lower() == "relational"), None),
    )


def _column(cells: NDArray[Any], kind: str) -> NDArray[Any]:
    if kind.lower().startswith(("numeric", "real", "integer")):
        try:
            return cells.astype(np.float64)
        except ValueError:  # The stray word is named when the column is used.
            pass
    return cells


def _fields(text: str) -> list[str]:
    fields = _FIELD.findall(text) if "'" in text or '"' in text else text.split("," if "," in text else None)
    return [field.strip() for field in fields]


def _unquote(field: str) -> str:
    if field[:1] not in ("'", '"'):
        return field
    return re.sub(r"\\(.)", lambda match: {"n": "\n", "t": "\t"}.get(match[1], match[1]), field[1:-1])


def _dense_row(line: str) -> list[str]:
    return [_unquote(field) for field in _fields(line)]


def _sparse_row(line: str, zeros: list[str]) -> list[str]:
    row = zeros.copy()
    for field in filter(None, map(str.strip, _FIELD.findall(line[1 : line.rfind("}")]))):
        position, value = field.split(maxsplit=1)
        row[int(position)] = _unquote(value)
    return row
