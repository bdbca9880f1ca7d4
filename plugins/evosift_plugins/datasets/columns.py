"""Which columns of a file are the target, the groups and the features."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift import InputError
from evosift_plugins.datasets.cells import Cells, Column, Columns
from evosift_plugins.datasets.common import counted, listed, respelt
from evosift_plugins.datasets.labels import Target, target_by_name
from evosift_plugins.datasets.leaks import MOST_CATEGORIES, can_group, gives_target_away, is_identifier
from evosift_plugins.datasets.values import Text, distinct, holds_categories, parse_numbers, parse_words


@dataclass(frozen=True)
class Roles:
    """The columns that the options name. `target` is None if neither they nor the header name one."""

    target: str | None
    groups: str | None
    ignored: list[str]
    others: list[str]

    @classmethod
    def of(cls, cells: Cells, target: Column | None, groups: Column | None, ignore: Columns) -> "Roles":
        group_name = None if groups is None else cells.find(groups, "groups")
        ignored = cells.find_all(ignore, "ignore")
        taken = {*ignored, *([] if group_name is None else [group_name])}
        target_name = target_by_name(cells, taken) if target is None else cells.find(target, "target")
        if target_name in taken:
            raise InputError(f"The target {target_name!r} is also in dataset.groups or dataset.ignore: take it out.")
        others = [name for name in cells.columns if name not in taken]
        if not others:
            raise InputError(f"No column of {cells.path.name} is left for the target: add the labels, or ignore fewer.")
        return cls(target_name, group_name, ignored, others)


@dataclass(frozen=True, eq=False)
class Screened:
    """The usable columns, and the names of those that identify and group the rows.

    `numbers` have yet to go through `Cells.block`, which checks them all at once.
    """

    numbers: dict[str, NDArray[Any]]
    texts: dict[str, Text]
    identifier: str | None
    groups: str | None


def screen(
    cells: Cells,
    roles: Roles,
    target: Target,
    notes: list[str],
    text: Collection[str] | None = None,
    keep: Collection[str] = (),
) -> Screened:
    """Give each column its type, and leave out identifiers and names that give the target away."""
    numbers, texts, identifiers, groups = {}, {}, [], roles.groups
    beside = set(cells.beside)
    for name in roles.others:
        if name == target.name or name in beside:
            continue
        unusable = name not in keep and _is_free_text(cells, name)
        column = cells.columns[name] if unusable else _typed(cells, name, text, notes)
        identifies = unusable or (name not in keep and is_identifier(cells.heading(name), column))
        if name not in keep and (identifies or isinstance(column, Text)) and gives_target_away(column, target):
            note = f"Left out {name!r}, whose many names give the target away."
            names = column.objects() if isinstance(column, Text) else column
            if groups is None and (target.task == "regression" or can_group(names, target.codes)):
                groups = name
                note += " Rows that share one stay in one fold; dataset.groups names other groups."
            elif groups is None:
                note += " If rows that share one belong together, name it as dataset.groups."
            notes.append(note)
        elif identifies:
            identifiers.append(name)
        elif isinstance(column, Text):
            texts[name] = column
        else:
            numbers[name] = column
    if identifiers:
        notes.append(
            f"Left out as identifiers or free text: {listed(identifiers)}. If one names the subject "
            "of several rows, give it as dataset.groups."
        )
    if roles.ignored:
        notes.append(f"Left out as asked: {listed(roles.ignored)}.")
    identifiers += [name for name in roles.ignored if len(set(cells.columns[name].tolist())) == len(cells)]
    return Screened(numbers, texts, next(iter(identifiers), None), groups)


def read_groups(parts: list[Cells], name: str | None, notes: list[str]) -> NDArray[Any] | None:
    """Return the groups of the training rows, then of the test rows, which may lack the column."""
    if name is None:
        return None
    cells = [part.columns[name] for part in parts if name in part.columns]
    if len(cells) == len(parts) and all(column.dtype.kind == "i" for column in cells) and np.ptp(cells[0]):
        return np.concatenate(cells)
    text = parse_words(distinct(np.concatenate(cells, dtype=object)), parts[0].missing)
    groups = text.strings(missing="(none)")
    if n_absent := int((~text.present).sum()):
        notes.append(f"Put {counted(n_absent, 'row')} without a value of {name!r} into one group.")
    if len(text.levels) + bool(n_absent) < 2:
        raise InputError(f"The column {name!r} puts all rows into one group: name another as dataset.groups.")
    return np.concatenate([groups, np.full(sum(map(len, parts)) - len(groups), "(test)")])


def _is_free_text(cells: Cells, name: str) -> bool:
    """Tell from its start that a column has too many words to be used, which saves tidying them all."""
    if cells.columns[name].dtype != object or len(cells) < 10 * MOST_CATEGORIES:
        return False
    parsed = parse_numbers(distinct(cells.columns[name][: 2 * MOST_CATEGORIES]), cells.decimal, cells.missing)
    return len(parsed.words) > MOST_CATEGORIES and holds_categories(parsed)


def _typed(cells: Cells, name: str, text: Collection[str] | None, notes: list[str]) -> NDArray[Any] | Text:
    as_text = text is not None and name in text
    if not (as_text or name in cells.categorical):
        if cells.columns[name].dtype != object:
            return cells.columns[name]
        parsed = cells.parse(name)
        if not (parsed.words and holds_categories(parsed)):
            options = "dataset.ignore" if text is None else "dataset.text or dataset.ignore"
            return cells.numbers(name, parsed, f", or list the column in {options}")
        if not np.isnan(parsed.values).all():
            notes.append(f"Read {name!r} as categories: beside numbers it holds {listed(map(repr, parsed.words))}.")
    words = cells.text(name, exact=as_text)
    notes += respelt(name, words.replaced)
    return words
