"""Which columns of a file are the target, the groups and the features."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift import InputError, NewRows, names_identifier
from evosift_plugins.datasets.columns.identifiers import holds_row_names, is_row_count, tells_rows_apart
from evosift_plugins.datasets.columns.labels import Labels, na_would_fit, target_by_name
from evosift_plugins.datasets.columns.non_features import Reason, is_free_text, suspects, why_no_feature
from evosift_plugins.datasets.formats import arrays
from evosift_plugins.datasets.formats.cells import Cells
from evosift_plugins.datasets.formats.compression import format_of
from evosift_plugins.datasets.formats.options import Column, Columns
from evosift_plugins.datasets.formats.values import Parsed, Text, distinct, holds_categories, parse_words
from evosift_plugins.datasets.messages import counted, listed, respelt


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
    ) -> Roles:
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
    """The usable columns, the names of the others, and of the one that identifies the rows.

    The `numbers` of `cells` are parsed, but have yet to go through `Cells.number_matrix`, which checks them together.
    """

    cells: Cells
    numbers: list[str]
    texts: dict[str, Text]
    clues: list[str]
    identifier: str | None


def screen(
    cells: Cells,
    roles: Roles,
    labels: Labels,
    notes: list[str],
    text: Collection[str] | None = None,
    keep: Collection[str] | None = None,
    aside: Collection[str] = (),
) -> Screened:
    """Give each column its type, and leave out those that cannot be features.

    Columns `aside`, like an index and vectors beside a matrix, are no features either. A reader without the
    options `text` and `keep` passes None.
    """
    can_keep, keep = keep is not None, keep or ()
    apart = {*aside, *cells.beside, *cells.index}.difference(keep, [labels.name])
    aside = [name for name in roles.others if name in apart]
    unused = {labels.name, *aside}
    names = [name for name in roles.others if name not in unused]
    objects = set(filter(cells.holds_objects, names))
    free = {name for name in objects.difference(keep) if is_free_text(cells, name)}
    untyped = objects.union(cells.categorical, text or ()) - free
    typed = {name: _typed(cells, name, text, notes) for name in names if name in untyped}
    texts = {name: column for name, column in typed.items() if isinstance(column, Text)}
    parsed = {name: column for name, column in typed.items() if not isinstance(column, Text)}
    cells = replace(cells, columns={**cells.columns, **parsed})
    numbers = [name for name in names if name not in texts and name not in free]
    doubtful = {*free, *texts, *suspects(cells, numbers, labels)}.difference(keep)

    def judged(name: str) -> Reason | None:
        if name in free:
            return Reason.IDENTIFIER
        column = texts.get(name) or cells.column(name)
        is_floats = not isinstance(column, Text) and column.dtype.kind == "f"  # Long integers would lose digits.
        return why_no_feature(cells, name, cells.numbers(name) if is_floats else column, labels)

    left_out = {name: reason for name in names if name in doubtful and (reason := judged(name))}
    index = [name for name in cells.index if name in aside]
    overrule = "; dataset.keep overrules that" * can_keep
    for reason in Reason:
        if found := [name for name in left_out if left_out[name] is reason]:
            notes.append(f"Left out as {reason.value}: {listed(found)}{overrule}.")
    if roles.groups is None and (spare := [name for name in aside if name in cells.beside and name not in index]):
        notes.append(f"Took no features from {listed(spare)}. If one names the subject, give it as dataset.groups.")
    if index and not cells.transposed:
        notes.append(f"Left out as the names of the rows: {listed(index)}{overrule}.")
    if roles.ignored:
        notes.append(f"Left out as asked: {listed(roles.ignored)}.")
    return Screened(
        cells=cells,
        numbers=[name for name in numbers if name not in left_out],
        texts={name: column for name, column in texts.items() if name not in left_out},
        clues=[*left_out, *aside, *roles.ignored],
        identifier=index[-1] if index else _identifier(cells, left_out, aside, roles),
    )


def _identifier(cells: Cells, left_out: dict[str, Reason], aside: list[str], roles: Roles) -> str | None:
    """Choose the column to call the rows by: one that tells them apart, or else one that several share."""
    names, times = ([name for name in left_out if left_out[name] is own] for own in (Reason.IDENTIFIER, Reason.TIME))
    names += [name for name in aside if holds_row_names(cells, name) or names_identifier(name)]
    offered = [*names, *times, *roles.ignored, *filter(None, [roles.groups])]
    offered.sort(key=lambda name: (not names_identifier(name), is_row_count(cells, name)))
    unique = (name for name in offered if tells_rows_apart(cells, name))
    return next(chain(unique, names, times), roles.groups)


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


def group_columns(screened: Screened, roles: Roles) -> list[str]:
    """Return the columns that may hold new rows together: the one of the groups, or else identifiers."""
    if roles.groups is not None:
        return [roles.groups]
    return [name for name in screened.clues if names_identifier(name) and name not in roles.ignored]


def groups_of_new_rows(rows: NewRows, cells: Cells, source: dict[str, Any]) -> NewRows:
    """Give labelled rows the groups of the training file's column, or of the identifier that repeats most."""
    names = [name for name in source.get("group_columns", ()) if name in cells.columns]
    if rows.y is None or not names:
        return rows
    texts = {name: parse_words(distinct(cells.column(name).astype(object)), cells.missing) for name in names}
    name = min(texts, key=lambda name: len(texts[name].levels))
    # A row without a value is a group of its own.
    groups = np.where(texts[name].present, texts[name].codes, -1 - np.arange(len(cells)))
    if len(np.unique(groups)) == len(groups):
        return rows
    note = f"Rows with one value of {name!r} count as one unit in the interval."
    return replace(rows, groups=groups, notes=(*rows.notes, note))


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
