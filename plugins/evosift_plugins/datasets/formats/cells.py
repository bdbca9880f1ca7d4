"""A file's columns before they are given a type, and how options and layouts refer to them."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift import InputError, unknown
from evosift_plugins.datasets.formats.options import Column, Columns, as_list
from evosift_plugins.datasets.formats.values import (
    MISSING,
    Distinct,
    Parsed,
    Text,
    distinct,
    is_number,
    parse_numbers,
    parse_words,
    tidy,
    without_codes,
)
from evosift_plugins.datasets.messages import listed

TARGET_NAMES = ("class", "label", "target", "labels")
ROW_NAMES = ("", "Unnamed: 0", "rownames", "row.names", "Row.names")
"""The headings that pandas and R give to a first column of row names."""
SERIES = "(signal)"
"""The column that holds each signal whole, where a signal is not simply a row of columns."""
UNNAMED_INDEX = "(index)"
"""The name given to row names that are no column in the file, and so have no position."""


def name_key(name: object) -> str:
    """Return what is left of a column's name without case, spaces and underscores."""
    return "".join(unicodedata.normalize("NFKC", str(name)).casefold().replace("_", "").split())


def distinct_names(names: Iterable[object]) -> list[str]:
    """Name blank columns by position, and number the repeats of a name."""
    given = [(name != "" and tidy(name)) or f"column_{position}" for position, name in enumerate(names)]
    reserved, result = set(given), dict[str, None]()
    for name in given:
        free, repeat = name, 1
        while free in result or (repeat > 1 and free in reserved):
            repeat += 1
            free = f"{name}_{repeat}"
        result[free] = None
    return list(result)


def renamed(headings: Iterable[object], names: Iterable[str]) -> dict[str, str]:
    """Return the blank and the repeated headings, by the names that `distinct_names` gave them."""
    pairs = zip(names, headings, strict=False)
    return {name: tidy(heading) for name, heading in pairs if name != heading and name != tidy(heading)}


@dataclass(frozen=True, kw_only=True, eq=False)
class Cells:
    """Columns of numbers or of objects, by name.

    Attributes
    ----------
    columns : mapping
        Each column itself, or its position in `matrix`. `column` returns either as an array.
    matrix : array or sparse CSC array, optional
        Numbers that the file holds as one matrix, which is thus neither taken apart nor made dense.
    named : bool
        The file gave the names.
    renamed : mapping
        The file's heading of each column that needed another name.
    missing, asked_missing : collection of str
        All marks of a missing value, and those that the user gave, which even a declared level gives way to.
    categorical : collection of str
        Columns that the file declares to be categories.
    levels : mapping
        The values that the file declares for a column. Each stands as it is spelt.
    continuous : collection of str
        Columns that the file declares to be a target of regression.
    target : str, optional
        The column that the file's format makes the target.
    index : sequence of str
        Columns that the file declares to name its rows. They are no features.
    beside : collection of str
        Vectors beside a matrix of features, and metadata: they may be the target or the groups, but are no features.
    weights : array, optional
        How much each row counts.
    row_names : (str, array), optional
        The heading and the cells of a column that names new rows, and that the training file lacked.
    relational : str, optional
        The column of an ARFF file that holds whole signals.
    rows : array, optional
        Once rows have been left out, the position that each had.
    """

    path: Path
    columns: Mapping[str, NDArray[Any] | int]
    matrix: Any = None
    named: bool = True
    decimal: str | None = None
    renamed: Mapping[str, str] = field(default_factory=dict)
    missing: Collection[str] = MISSING
    asked_missing: Collection[str] = ()
    categorical: Collection[str] = ()
    levels: Mapping[str, Sequence[str]] = field(default_factory=dict)
    continuous: Collection[str] = ()
    target: str | None = None
    index: Sequence[str] = ()
    beside: Collection[str] = ()
    weights: NDArray[np.float64] | None = None
    row_names: tuple[str, NDArray[Any]] | None = None
    transposed: bool = False
    relational: str | None = None
    rows: NDArray[np.intp] | None = None
    notes: tuple[str, ...] = ()
    _distinct_cells: dict[str, Distinct] = field(default_factory=dict, init=False)

    def __len__(self) -> int:
        return len(self.column(next(iter(self.columns)))) if self.columns else 0

    def column(self, name: str) -> NDArray[Any]:
        """Return the cells of a column."""
        column = self.columns[name]
        if not isinstance(column, int):
            return column
        return self.matrix[:, [column]].toarray().ravel() if sparse.issparse(self.matrix) else self.matrix[:, column]

    def holds_objects(self, name: str) -> bool:
        """Tell whether a column has yet to be parsed."""
        column = self.columns[name]
        return not isinstance(column, int) and column.dtype == object

    def take(self, rows: NDArray[np.intp]) -> Cells:
        """Return the `rows`, which must rise and not repeat."""
        if len(rows) == len(self):
            return self
        return replace(
            self,
            columns={name: own if isinstance(own, int) else own[rows] for name, own in self.columns.items()},
            matrix=None if self.matrix is None else self.matrix[rows],
            rows=rows if self.rows is None else self.rows[rows],
            weights=None if self.weights is None else self.weights[rows],
            row_names=self.row_names and (self.row_names[0], self.row_names[1][rows]),
        )

    def under(self, names: Mapping[str, str]) -> Cells:
        """Return the columns that are the values of `names`, each under its key."""
        return replace(
            self,
            columns={name: self.columns[own] for name, own in names.items()},
            levels={name: self.levels[own] for name, own in names.items() if own in self.levels},
            renamed={},
        )

    @cached_property
    def placed(self) -> list[str]:
        """The columns that have a position in the file."""
        unplaced = {name for name in self.index if name.startswith(UNNAMED_INDEX)}
        return [name for name in self.columns if name not in unplaced]

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for name in self.columns:
            found.setdefault(name_key(name), []).append(name)
        return found

    def match(self, name: str, others: Collection[str] = ()) -> str | None:
        """Return the column of that name, or spelt nearly so and not named in `others`."""
        if name in self.columns:
            return name
        found = [column for column in self._by_key.get(name_key(name), ()) if column not in others]
        if len(found) > 1:
            raise InputError(f"{name!r} could be the columns {listed(found)} of {self.path.name}: spell it exactly.")
        return found[0] if found else None

    def find(self, column: Column, option: str) -> str:
        """Return the column that an option gives by name or, failing that, by position from 0."""
        names = self.placed
        if (name := self.match(str(column))) is not None:
            return name
        if not re.fullmatch(r"-?\d+", str(column)):
            hint = "" if self.named else " The file has no header: give a position from 0, or dataset.header=true."
            if not self.transposed and name_key(column) in map(name_key, self.column(next(iter(self.columns)))):
                hint += " A row is called so: set dataset.transpose=true if the features are in rows."
            choices = dict.fromkeys([*self.beside, *names])  # The likeliest first, since only a few are shown.
            raise InputError(f"dataset.{option}: {unknown('column', column, choices)}{hint}")
        if not -len(names) <= int(column) < len(names):
            raise InputError(
                f"dataset.{option}={column} is outside {self.path.name}: give a position from 0 to {len(names) - 1}."
            )
        return names[int(column)]

    def find_all(self, columns: Columns, option: str) -> list[str]:
        """Return the columns that an option gives: one, a list, or names joined by commas."""
        if isinstance(columns, str) and self.match(columns) is None:
            columns = columns.split(",")
        return [self.find(column, option) for column in as_list(columns)]

    def heading(self, name: str) -> str:
        """Return a column's name, or "index" for the blank first heading that pandas and R write."""
        return "index" if self.named and name == "column_0" else name

    def parse(self, name: str) -> Parsed:
        """Return the numbers and the words of a column."""
        if not self.holds_objects(name):
            return Parsed(without_codes(self.column(name).astype(np.float64, copy=False), self.missing), Counter())
        return parse_numbers(self._distinct(name), self.decimal, self.missing)

    def text(self, name: str, known: Iterable[str] = (), *, exact: bool = False) -> Text:
        """Return a column as categories, by the rules of `parse_words`. `known` are those of the training file."""
        levels, declared = set(known), self.levels.get(name, ())
        if not levels or not levels.isdisjoint(declared):  # Or else the two files spell their levels differently.
            levels.update(declared)
        missing = [mark for mark in self.missing if mark not in levels or mark in ("", *self.asked_missing)]
        return parse_words(self._distinct(name), missing, levels, exact=exact)

    def _distinct(self, name: str) -> Distinct:
        """Remember the last column, which is often read first as numbers and then as text."""
        if name not in self._distinct_cells:
            self._distinct_cells.clear()
            self._distinct_cells[name] = distinct(self.column(name))
        return self._distinct_cells[name]

    def numbers(self, name: str, parsed: Parsed | None = None, other_fix: str = "") -> NDArray[np.float64]:
        """Return a column that must hold nothing but finite numbers and missing cells."""
        parsed = parsed or self.parse(name)
        if parsed.words:
            word, row = next(iter(parsed.words)), parsed.first_word_row
            if is_number(word):
                cause, fix = "whose decimal mark is in doubt", "set dataset.decimal to point or comma"
            else:
                cause, fix = "which is no number", f"correct it, or declare it with dataset.missing{other_fix}"
            if row == 0 and parsed.words.total() == 1:
                fix += ". If that row is a header, set dataset.header=true or dataset.skip_rows"
            raise InputError(f"{self._place(name, row)} holds {word[:40]!r}, {cause}: {fix}.")
        if (infinite := np.isinf(parsed.values)).any():
            row = int(infinite.argmax())
            raise InputError(
                f"{self._place(name, row)} is infinite: correct it, or set dataset.missing={parsed.values[row]}."
            )
        return parsed.values

    def number_matrix(self, names: Sequence[str]) -> Any:
        """Return `numbers` of several columns, sparse if `matrix` is. It is far quicker than a call for each."""
        positions = [own for name in names if isinstance(own := self.columns[name], int)]
        if names and len(positions) == len(names):
            whole = positions == list(range(self.matrix.shape[1]))
            matrix = (self.matrix if whole else self.matrix[:, positions]).astype(np.float64, copy=False)
        else:
            columns = [self.numbers(name) if self.holds_objects(name) else self.column(name) for name in names]
            matrix = np.array(columns, dtype=np.float64).reshape(len(names), len(self)).T
        if sparse.issparse(matrix):
            values = without_codes(matrix.data, self.missing)
            matrix = sparse.csc_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)
        else:
            matrix = values = without_codes(matrix, self.missing)
        if np.isinf(values).any():
            for name in names:
                self.numbers(name)  # Raises, and names the cell.
        return matrix

    def row_number(self, row: int) -> int:
        """Return a row's place among the file's rows of data, from 1."""
        return int(row if self.rows is None else self.rows[row]) + 1

    def _place(self, name: str, row: int) -> str:
        return f"In {self.path.name}, data row {self.row_number(row)} of column {name!r}"
