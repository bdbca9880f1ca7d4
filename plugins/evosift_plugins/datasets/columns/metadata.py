"""A second file that tells about the samples, such as their labels, joined on their names."""

from collections import Counter
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift import InputError, names_identifier
from evosift_plugins.datasets.columns.identifiers import is_row_count
from evosift_plugins.datasets.formats.cells import Cells, distinct_names, name_key
from evosift_plugins.datasets.formats.values import tidy
from evosift_plugins.datasets.messages import counted, listed


@dataclass(frozen=True, eq=False)
class _Join:
    """The column of the names in each file, and for each row of the table its row of the metadata, or -1."""

    own: str
    other: str
    rows: NDArray[np.intp]

    @property
    def merit(self) -> tuple[int, bool]:
        return len(np.unique(self.rows[self.rows >= 0])), name_key(self.own) == name_key(self.other)


def with_metadata(cells: Cells, metadata: Cells) -> Cells:
    """Put the columns of `metadata` beside the features. A sample that it lacks has missing values there."""
    join = _find_join(cells, metadata)
    given = [name for name in metadata.columns if name != join.other and not is_row_count(metadata, name)]
    names = dict(zip(given, distinct_names([*cells.columns, *given])[len(cells.columns) :], strict=True))
    columns = {new: _rows_of(metadata.column(name), join.rows) for name, new in names.items()}
    notes = [*cells.notes, *metadata.notes, f"Joined {metadata.path.name} on its column {join.other!r}."]
    if len(alone := cells.column(join.own)[join.rows < 0]):
        notes.append(f"{metadata.path.name} lacks {counted(len(alone), 'sample')}: {listed(map(tidy, alone))}.")
    if len(alone := np.delete(metadata.column(join.other), join.rows[join.rows >= 0])):
        notes.append(f"{cells.path.name} lacks {counted(len(alone), 'sample')}: {listed(map(tidy, alone))}.")
    return replace(
        cells,
        columns={**cells.columns, **columns},
        categorical={*cells.categorical, *(names[name] for name in metadata.categorical if name in names)},
        levels={**cells.levels, **{names[name]: own for name, own in metadata.levels.items() if name in names}},
        beside=(*cells.beside, *columns),
        index=tuple(dict.fromkeys([join.own, *cells.index])),
        notes=tuple(notes),
    )


def _find_join(cells: Cells, metadata: Cells) -> _Join:
    """Take the two columns that share most names. Mere counts of the rows would pair them by position."""
    likely = (name for name in cells.columns if cells.holds_objects(name) or names_identifier(name))
    identifying = [*cells.index, *list(cells.columns)[:1], *cells.beside, *likely]
    own = {name: _keys(cells, name) for name in identifying if not is_row_count(cells, name)}
    if cells.transposed:
        own = {cells.index[0]: _keys(cells, cells.index[0])}
    others = {name: _keys(metadata, name) for name in metadata.columns if not is_row_count(metadata, name)}
    joins = []
    for other, keys in others.items():
        row_of = {key: row for row, key in enumerate(keys) if key}
        joins += [_Join(name, other, np.array([row_of.get(key, -1) for key in own[name]])) for name in own]
    best = max(joins, key=lambda join: join.merit, default=None)
    n_headings = max((len({*keys} & {*map(_key, cells.columns)}) for keys in others.values()), default=0)
    if not cells.transposed and n_headings > max(1, best.merit[0] if best else 0):
        raise InputError(f"{metadata.path.name} names the columns of {cells.path.name}: set dataset.transpose=true.")
    if best is None or not best.merit[0]:
        examples = f", such as {listed(next(iter(own.values()))[:3])}" if own else ""
        raise InputError(
            f"No column of {metadata.path.name} holds the names of the samples in {cells.path.name}{examples}: "
            "give both files the names, spelt alike."
        )
    for rival in joins:
        if rival.merit == best.merit and not np.array_equal(rival.rows, best.rows):
            raise InputError(
                f"{metadata.path.name} could be joined by {best.other!r} to {best.own!r}, or by {rival.other!r} to "
                f"{rival.own!r}: remove or rename the column that does not name the samples."
            )
    counts = Counter(filter(None, others[best.other]))
    if repeated := [key for key in dict.fromkeys(own[best.own]) if counts[key] > 1]:
        raise InputError(f"{metadata.path.name} has several rows for {best.other!r} {listed(repeated)}: keep one each.")
    return best


def _keys(cells: Cells, name: str) -> list[str]:
    return [_key(cell) for cell in cells.column(name)]


def _key(cell: object) -> str:
    """A column of numbers has lost the zeros that lead them in a header."""
    text = tidy(cell)
    return text.lstrip("0") or "0" if text.isdigit() else text


def _rows_of(column: NDArray[Any], rows: NDArray[np.intp]) -> NDArray[Any]:
    if (rows >= 0).all():
        return column[rows]
    return np.append(column if column.dtype.kind == "f" else column.astype(object), np.nan)[rows]
