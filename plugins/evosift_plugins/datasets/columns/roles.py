"""Which columns of a file are the target, the groups and the features."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift import InputError
from evosift_plugins.datasets.columns.labels import Target, na_would_fit, target_by_name
from evosift_plugins.datasets.columns.leaks import (
    MOST_CATEGORIES,
    Leak,
    can_group,
    codes_subjects,
    find_leak,
    find_subjects,
    names_identifier,
    suspects,
)
from evosift_plugins.datasets.formats import arrays
from evosift_plugins.datasets.formats.cells import Cells
from evosift_plugins.datasets.formats.compression import format_of
from evosift_plugins.datasets.formats.options import Column, Columns
from evosift_plugins.datasets.formats.values import Parsed, Text, distinct, holds_categories, parse_numbers, parse_words
from evosift_plugins.datasets.messages import counted, listed, respelt

OUTER_COLUMNS = 3
"""Identifiers are expected among so many columns at either end."""


@dataclass(frozen=True)
class Roles:
    """The columns that the options name. `target` is None if neither they nor the header name one."""

    target: str | None
    groups: str | None
    weights: str | None
    ignored: list[str]
    others: list[str]

    @classmethod
    def of(
        cls, cells: Cells, target: Column | None, groups: Column | None, weights: Column | None, ignore: Columns
    ) -> "Roles":
        group_name = None if groups is None else cells.find(groups, "groups")
        weight_name = None if weights is None else cells.find(weights, "weights")
        ignored = cells.find_all(ignore, "ignore")
        taken = {*ignored, *(name for name in (group_name, weight_name) if name is not None)}
        target_name = target_by_name(cells, taken) if target is None else cells.find(target, "target")
        if target_name in taken:
            options = "dataset.weights" if target_name == weight_name else "dataset.groups or dataset.ignore"
            raise InputError(f"The target {target_name!r} is also in {options}: take it out.")
        others = [name for name in cells.columns if name not in taken]
        if not others:
            raise InputError(f"No column of {cells.path.name} is left for the target: add the labels, or ignore fewer.")
        return cls(target_name, group_name, weight_name, ignored, others)


def check_guess(cells: Cells, name: str, others: list[str]) -> None:
    """Refuse a target that nobody named, if it is unlikely to be one."""
    column, vectors = cells.text(name) if cells.holds_objects(name) else cells.parse(name).values, set(cells.beside)
    present = column.present if isinstance(column, Text) else ~np.isnan(column)
    if isinstance(column, Text) and na_would_fit(column.levels):
        present = present | (cells.column(name) == "NA")
    rivals = [other for other in others if other in vectors and other != name]
    if rivals and format_of(cells.path) != ".arff" and name.lower() not in arrays.LABELS:
        doubt = f"is no likelier than {listed(map(repr, rivals))}"
    elif cells.transposed and name not in vectors and not isinstance(column, Text):
        doubt = "is only its last row, and no file of labels was given as dataset.metadata"
    elif 2 * present.sum() < len(cells):
        doubt = "is mostly empty"
    elif names_identifier(name) and len(distinct(cells.column(name)).cells) == len(cells):
        doubt = "identifies the rows"
    else:
        return
    raise InputError(f"In {cells.path.name}, {name!r} would be the target, but {doubt}: name one with dataset.target.")


@dataclass(frozen=True, eq=False)
class Screened:
    """The usable columns, and the names of those that identify and group the rows.

    The `numbers` of `cells` are parsed, but have yet to go through `Cells.number_matrix`, which checks them together.
    """

    cells: Cells
    numbers: list[str]
    texts: dict[str, Text]
    identifier: str | None
    groups: str | None


def screen(
    cells: Cells,
    roles: Roles,
    target: Target,
    notes: list[str],
    text: Collection[str] | None = None,
    keep: Collection[str] | None = None,
    aside: Collection[str] = (),
) -> Screened:
    """Give each column its type, and leave out identifiers and what gives the target away.

    Columns `aside`, like an index and vectors beside a matrix, are no features but may be the groups. A reader without
    the options `text` and `keep` passes None.
    """
    can_keep, keep = keep is not None, keep or ()
    apart = {*aside, *cells.beside, *cells.index}.difference(keep, [target.name])
    aside = [name for name in roles.others if name in apart]
    unused = {target.name, *aside}
    names = [name for name in roles.others if name not in unused]
    objects = set(filter(cells.holds_objects, names))
    free = {name for name in objects.difference(keep) if _is_free_text(cells, name)}
    untyped = objects.union(cells.categorical, text or ()) - free
    typed = {name: _typed(cells, name, text, notes) for name in names if name in untyped}
    texts = {name: column for name, column in typed.items() if isinstance(column, Text)}
    parsed = {name: column for name, column in typed.items() if not isinstance(column, Text)}
    cells = replace(cells, columns={**cells.columns, **parsed})
    numbers = [name for name in names if name not in texts and name not in free]
    doubtful = {*free, *texts, *suspects(cells, numbers, target)}.difference(keep)

    def whole(name: str) -> NDArray[Any] | Text:
        column = cells.text(name) if name in aside else texts.get(name) or cells.column(name)
        # Long integers would lose digits.
        return cells.numbers(name) if not isinstance(column, Text) and column.dtype.kind == "f" else column

    found = {name: find_leak(cells.heading(name), whole(name), target) for name in names if name in doubtful}
    found |= {name: find_subjects(name, cells.text(name), target) for name in aside}
    left_out = {name: leak for leak in Leak for name in found if found[name] is leak}
    identifiers = [name for name, leak in left_out.items() if leak is Leak.IDENTIFIER]
    groups, classes = roles.groups, target.codes if target.task == "classification" else np.zeros(len(cells))
    for name, leak in left_out.items():
        if leak is Leak.IDENTIFIER:
            continue
        if leak is Leak.COPY or groups is not None:
            advice = "; dataset.keep overrules that" if can_keep and name not in aside else ""
        elif can_group(whole(name), classes):
            groups, advice = name, ". Rows that share a value stay in one fold; dataset.groups names other groups"
            if leak is Leak.NAMES and can_keep and name not in aside:
                advice += ", and dataset.keep makes it a feature"
        else:
            advice = ". If rows that share a value belong together, name it as dataset.groups"
        notes.append(f"Left out {name!r}, {leak.value}{advice}.")
    if identifiers:
        notes.append(
            f"Left out as identifiers or free text: {listed(identifiers)}. If one names the subject "
            "of several rows, give it as dataset.groups."
        )
    if groups is None and (spare := [name for name in aside if name in cells.beside and name not in left_out]):
        notes.append(f"Did not use {listed(spare)}. If one names the subject, give it as dataset.groups.")
    index = [name for name in cells.index if name in aside and name not in left_out]
    if index and not cells.transposed:
        notes.append(f"Left out as the names of the rows: {listed(index)}{'; dataset.keep overrules that' * can_keep}.")
    if roles.ignored:
        notes.append(f"Left out as asked: {listed(roles.ignored)}.")
    identifiers = [*index[-1:], *identifiers]
    identifiers += [name for name in roles.ignored if len(set(cells.column(name).tolist())) == len(cells)]
    identifiers += [name for name, leak in left_out.items() if leak in (Leak.SUBJECTS, Leak.RECORDS, Leak.REPEATS)]
    identifier, numbers = next(iter(identifiers), groups), [name for name in numbers if name not in left_out]
    # A subject's income would look like its code, so the column stays. Once it groups the rows, it cannot leak.
    for name in [*numbers[:OUTER_COLUMNS], *numbers[-OUTER_COLUMNS:]]:
        if groups is None and name not in keep and codes_subjects(cells.numbers(name), target):
            groups = name
            otherwise = "; if not, list it in dataset.keep" if can_keep else ""
            notes.append(
                f"Rows that share a value of {name!r} share their target, as a subject's would, so they stay in one "
                f"fold. If it is an identifier, give it as dataset.groups{otherwise}."
            )
    return Screened(
        cells=cells,
        numbers=numbers,
        texts={name: column for name, column in texts.items() if name not in left_out},
        identifier=identifier,
        groups=groups,
    )


def read_groups(parts: list[Cells], name: str | None, notes: list[str]) -> NDArray[Any] | None:
    """Return the groups of the training rows, then of the test rows, which may lack the column."""
    if name is None:
        return None
    cells = [part.column(name) for part in parts if name in part.columns]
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
    if len(cells) < 10 * MOST_CATEGORIES:
        return False
    parsed = parse_numbers(distinct(cells.column(name)[: 2 * MOST_CATEGORIES]), cells.decimal, cells.missing)
    return len(parsed.words) > MOST_CATEGORIES and holds_categories(parsed)


def _typed(cells: Cells, name: str, text: Collection[str] | None, notes: list[str]) -> NDArray[Any] | Text:
    as_text = text is not None and name in text
    if not (as_text or name in cells.categorical):
        parsed = cells.parse(name)
        if not (parsed.words and (name in cells.levels or holds_categories(parsed) or _holds_codes(name, parsed))):
            options = "dataset.ignore" if text is None else "dataset.text or dataset.ignore"
            return cells.numbers(name, parsed, f", or list the column in {options}")
        if name not in cells.levels and not np.isnan(parsed.values).all():
            notes.append(f"Read {name!r} as categories: beside numbers it holds {listed(map(repr, parsed.words))}.")
    words = cells.text(name, exact=as_text)
    notes += respelt(name, words.replaced)
    return words


def _holds_codes(name: str, parsed: Parsed) -> bool:
    """Tell whether a column is called like an identifier, and has too many words for slips among numbers."""
    return names_identifier(name) and len(parsed.words) >= 10
