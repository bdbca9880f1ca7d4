"""What a file of new rows calls them, under whatever heading."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from evosift import names_identifier
from evosift_plugins.datasets.formats.cells import ROW_NAMES, Cells
from evosift_plugins.datasets.formats.values import distinct, parse_numbers, tidy

Kind = Literal["words", "fractions", "count", "whole"]

_PROBED_COLUMNS = 50
_PROBED_ROWS = 1000


def kind_of(cells: Cells, name: str) -> Kind:
    """Tell from its start what a column holds. A count goes up by one in each of three rows or more."""
    parsed = parse_numbers(distinct(cells.column(name)[:_PROBED_ROWS]), cells.decimal, cells.missing)
    if 2 * parsed.words.total() > len(parsed.values):
        return "words"
    if (parsed.values > np.floor(parsed.values)).any():
        return "fractions"
    return "count" if len(cells) > 2 and (np.diff(parsed.values) == 1).all() else "whole"


def holds_row_names(cells: Cells, name: str) -> bool:
    """Tell whether a column is an index, or the first and headed as pandas and R write theirs."""
    is_first = name == next(iter(cells.columns))
    return name in cells.index or (is_first and cells.renamed.get(name, name) in ROW_NAMES)


def is_row_count(cells: Cells, name: str) -> bool:
    """Tell whether a column is only the row numbers that pandas or R added."""
    return (
        holds_row_names(cells, name) and kind_of(cells, name) == "count" and tidy(cells.column(name)[0]) in ("0", "1")
    )


def tells_rows_apart(cells: Cells, name: str) -> bool:
    return kind_of(cells, name) != "fractions" and len(distinct(cells.column(name)).cells) == len(cells)


def called_by_one_of(cells: Cells, spare: Iterable[str]) -> Cells:
    """Take the likeliest of the columns that the training file lacked for the names of the rows."""

    def rank(name: str) -> tuple[bool, bool, bool]:
        return not is_row_count(cells, name), tells_rows_apart(cells, name), names_identifier(name)

    found = [
        name
        for name in islice(spare, _PROBED_COLUMNS)
        if holds_row_names(cells, name) or names_identifier(name) or tells_rows_apart(cells, name)
    ]
    if not found:
        return cells
    name = max(found, key=rank)
    return replace(cells, row_names=(cells.heading(name), cells.column(name)))


def training_ids(parts: list[Cells], identifier: str | None) -> NDArray[Any] | None:
    """Return the names of the training rows, if they have any, and then of the test rows, which may have none."""
    if identifier is None:
        return None
    named = (identifier in part.columns or part.row_names is not None for part in parts)
    ids = [
        row_ids(part, identifier, []) if has else np.full(len(part), "") for part, has in zip(parts, named, strict=True)
    ]
    return np.concatenate(ids)


def row_ids(cells: Cells, identifier: str | None, notes: list[str]) -> NDArray[Any]:
    """Return the training file's `identifier`, else the file's own names of its rows, else their numbers from 1."""
    if identifier is not None and identifier in cells.columns:
        column = cells.column(identifier)
    elif cells.row_names is not None:
        heading, column = cells.row_names
        notes.append(f"The rows are called by the column {heading!r}.")
    else:
        if identifier is not None:
            notes.append(f"{cells.path.name} has no column like {identifier!r}, so its rows are numbered from 1.")
        return np.arange(1, len(cells) + 1)
    return np.array([tidy(cell) for cell in column])
