"""Which column of a test file, or of new rows, is which of the training file. Where that is in doubt, it is refused."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evosift import InputError, names_identifier
from evosift_plugins.datasets.columns.identifiers import called_by_one_of, holds_row_names, kind_of, tells_rows_apart
from evosift_plugins.datasets.formats.cells import SERIES, Cells
from evosift_plugins.datasets.formats.values import tidy
from evosift_plugins.datasets.messages import counted, listed

Source = dict[str, Any]
"""What `describe` and a reader tell of a training file. Models stored by earlier versions lack some keys."""


def describe(cells: Cells, target: str, weights: str | None) -> Source:
    """Return what `align` needs to know of a training file, as JSON values."""
    inside = dict.fromkeys(name for name in cells.placed if name not in cells.beside)
    in_columns = cells.matrix is None and SERIES not in inside
    return {
        "columns": list(cells.columns),
        "named": cells.named,
        "beside": [name for name in cells.columns if name not in inside],
        "namesakes": _namesakes(cells),
        "first_kind": kind_of(cells, next(iter(inside))) if inside and in_columns else None,
        "transposed": cells.transposed,
        "target": target,
        "weights": weights,
        "missing": list(cells.asked_missing),
    }


def align(cells: Cells, source: Source, needed: Sequence[str]) -> Cells:
    """Give the columns of another file the names they had in the training file, which `source` describes."""
    cells = without_added_names(cells, source)
    known = set(source["columns"])
    found = {name: cells.match(name, known) for name in source["columns"]} if cells.named else {}
    if not cells.named or not (source["named"] or any(found.get(name) for name in needed)):
        found = _by_position(cells, source, needed)
        cells = replace(cells, notes=(*cells.notes, f"Matched the columns of {cells.path.name} by position."))
    matched = {name: own for name, own in found.items() if own is not None}
    if absent := [name for name in needed if name not in matched]:
        raise InputError(
            f"{cells.path.name} lacks the column{'s' * (len(absent) > 1)} {listed(map(repr, absent))}: "
            f"{_fix_for(cells, absent)}."
        )
    if cells.named and source["named"]:
        _check_namesakes(cells, source, matched, {*needed, source["target"], source.get("weights")})
    taken = {*matched.values(), *cells.beside}
    cells = called_by_one_of(cells, (name for name in cells.columns if name not in taken))
    return cells.under(matched)


def without_added_names(cells: Cells, source: Source) -> Cells:
    """If the training file had no header, set aside the row names and the column numbers that were added since."""
    if source["named"] or not cells.named:
        return cells
    first, *rest = cells.columns
    headings = {cells.renamed.get(name) or name: name for name in rest}
    numbered = bool(rest) and len(headings) == len(rest) and all(map(str.isdecimal, headings))
    had_row_names = source["identifier"] == source["columns"][0] and not numbered and "column_0" not in headings
    # A column that is only called like an identifier may be a feature, unless there is no room for it.
    is_added = holds_row_names(cells, first) or (names_identifier(first) and len(rest) >= len(source["columns"]))
    if rest and is_added and not had_row_names:
        cells = called_by_one_of(cells, [first]).under(headings if len(headings) == len(rest) else _same(rest))
    elif "column_0" in cells.renamed:  # It is blank, and must not pass for the training file's first by name.
        return replace(cells, named=False)
    own = [name for name in cells.columns if name not in cells.beside]
    if not all(map(str.isdecimal, own)):
        return cells
    numbers = sorted(map(int, own))
    if numbers[-1] >= len(source["columns"]):  # Years or wavelengths.
        return cells
    # pandas numbers columns from 0. Where some are gone, each still has its place in the training file.
    by_number = {f"column_{int(name)}": name for name in sorted(own, key=int)}
    return replace(cells.under(by_number | _same(cells.beside)), named=numbers != list(range(len(own))))


def _same(names: Collection[str]) -> dict[str, str]:
    return {name: name for name in names}


def _by_position(cells: Cells, source: Source, needed: Sequence[str]) -> dict[str, str | None]:
    own = [name for name in cells.placed if name not in cells.beside]
    beside = set(source["beside"])
    inside = [name for name in source["columns"] if name not in beside]
    orders = [inside, [name for name in inside if name != source["target"]], needed]
    order = next((order for order in orders if len(order) == len(own)), None)
    if order is None:
        raise InputError(
            f"{cells.path.name} has {counted(len(own), 'column')} and no names to match: give it the "
            f"{len(inside)} columns of the training file, with or without the target."
        )
    found = dict(zip(order, own, strict=True))
    if cells.matrix is None and (doubt := _sign_of_a_shift(cells, source, found, inside, needed)):
        raise InputError(
            f"The columns of {cells.path.name} cannot be matched by position, since {doubt}: give it the training "
            f"file's columns and no others, or a header with their names ({listed(inside[:3])}, ...)."
        )
    return {name: cells.match(name) for name in source["beside"] if cells.beside} | found


def _sign_of_a_shift(
    cells: Cells, source: Source, found: dict[str, str], inside: list[str], needed: Sequence[str]
) -> str:
    """A file that gained row numbers and lost its target, or the reverse, has as many columns as one that did not."""
    first, target = inside[0], source["target"]
    if first in found:
        was, now = source.get("first_kind"), kind_of(cells, found[first])
        is_used = first in needed or first == target
        gained_count = now == "count" and was != "count"
        lost_fractions = was == "fractions" and now == "whole" and tells_rows_apart(cells, found[first])
        if is_used and (gained_count or (lost_fractions and target in found)):
            return "its first seems to number the rows"
        if was not in (None, "fractions") and now == "fractions" and not (is_used and target in found):
            return "its first holds fractions, unlike the training file's"
    if source["classes"] is None:
        return ""
    if target in found:
        share = _share_of_classes(cells, found[target], source["classes"])
        return "the one in the target's place does not hold its classes" if share is not None and share < 0.5 else ""
    # One column is gone, which might be an unused one rather than the target.
    if len(needed) < len(found) and target in (first, inside[-1]):
        end = list(found.values())[0 if target == first else -1]
        if _share_of_classes(cells, end, source["classes"]) == 1:
            return "it lacks one, but seems to hold the target"
    return ""


def _share_of_classes(cells: Cells, name: str, classes: list[Any]) -> float | None:
    """Return the share of a column's values that are `classes`, unless it has one value: that is a placeholder."""
    known = [str(label) for label in classes]
    labels = cells.text(name, known)
    return float(np.isin(labels.strings()[labels.present], known).mean()) if len(labels.levels) > 1 else None


def _namesakes(cells: Cells) -> list[list[str]]:
    """Return each set of columns that have one heading in the file, or none."""
    sets: dict[str, list[str]] = {}
    for name, heading in cells.renamed.items():
        if name in cells.columns and not holds_row_names(cells, name):
            sets.setdefault(heading, [heading] if heading in cells.columns else []).append(name)
    return list(sets.values())


def _check_namesakes(cells: Cells, source: Source, matched: Mapping[str, str], used: Collection[str | None]) -> None:
    """Columns of one heading are told apart only by their order, so both files need all of them, in one order."""
    place = {name: position for position, name in enumerate(cells.columns)}
    in_order = bool((np.diff([place[own] for own in matched.values()]) > 0).all())
    trained_as = {own: name for name, own in matched.items()}
    for names in _namesakes(cells):
        if not any(trained_as[name] in used for name in names if name in trained_as):
            continue
        equal = len(names) > 1 and len({tuple(map(tidy, cells.column(name))) for name in names}) == 1
        if not equal and not (in_order and all(name in trained_as for name in names)):
            heading = cells.renamed[names[-1]]
            raise InputError(
                f"{cells.path.name} has {counted(len(names), 'column')} "
                f"{f'called {heading!r}' if heading else 'without a heading'}, and which is which is in doubt: "
                "remove the others, or give each its name in the training data."
            )
    for names in source.get("namesakes", ()):
        if any(name in used and name in matched for name in names) and not all(name in matched for name in names):
            raise InputError(
                f"The training file had {len(names)} columns of one heading, read as {listed(map(repr, names))}, "
                f"and {cells.path.name} has fewer: give it all of them."
            )


def _fix_for(cells: Cells, absent: list[str]) -> str:
    if absent[0] in map(tidy, cells.column(next(iter(cells.columns)))):
        return f"it lies the other way round, so set dataset.transpose={str(not cells.transposed).lower()}"
    return "give it the columns of the training file"
