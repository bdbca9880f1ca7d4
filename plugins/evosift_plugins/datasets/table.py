"""A user's table."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift import Dataset, InputError, Layout, NewRows
from evosift_plugins.datasets.cells import (
    Cells,
    Column,
    Columns,
    Decimal,
    Format,
    Skip,
    Words,
    align,
    describe,
    missing_words,
)
from evosift_plugins.datasets.columns import Roles, read_groups, screen
from evosift_plugins.datasets.common import PathLike, counted, existing, listed
from evosift_plugins.datasets.files import read_cells
from evosift_plugins.datasets.labels import Task, labels_if_complete, only_labelled, read_labels, read_target
from evosift_plugins.datasets.leaks import guard_split
from evosift_plugins.datasets.values import parse_words


def table(
    *,
    path: PathLike,
    target: Column | None = None,
    groups: Column | None = None,
    ignore: Columns = None,
    text: Columns = None,
    keep: Columns = None,
    test_path: PathLike | None = None,
    task: Task | None = None,
    group_copies: bool = True,
    header: bool | None = None,
    separator: str | None = None,
    decimal: Decimal = None,
    encoding: str | None = None,
    missing: Words = None,
    skip_rows: Skip = None,
    sheet: str | int | None = None,
    variable: str | None = None,
) -> Dataset:
    """Your table: CSV, TSV, Excel, Parquet, ARFF, .mat or .npz.

    Columns are given by name, or by position from 0.

    Parameters
    ----------
    path : path
    target : column, optional
        By default the column called class, label or target, or else the last.
    groups : column, optional
        Rows with one value of it stay in one fold.
    ignore, text, keep : column or list of columns, optional
        Columns to leave out, to read as categories, and to use although they look like identifiers.
    test_path : path, optional
        A file of test rows.
    task : {"classification", "regression"}, optional
        By default a target of continuous numbers means regression.
    group_copies : bool
        Keep rows with equal features in one fold.
    header, separator, decimal, encoding, skip_rows : optional
        Overrule the guesses about how the file is written.
    missing : str or list of str, optional
        More marks of a missing value, such as -999.
    sheet, variable : optional
        The sheet of a workbook, and the array of features in a .mat or .npz file.
    """
    form = Format(
        header=header,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        skip_rows=skip_rows,
        sheet=sheet,
        variable=variable,
        missing=missing_words(missing),
    )
    cells = read_cells(existing(path), form)
    if len(cells.columns) < 2:
        raise InputError(f"{cells.path.name} has one column, but needs features and a target: set dataset.separator.")
    if cells.relational is not None:
        raise InputError(f"{cells.path.name} holds signals of several channels: use dataset=signals.")
    notes = list(cells.notes)
    roles = Roles.of(cells, target, groups, ignore)
    if target is None:
        how = "by its name" if roles.target else "the last column"
        notes.append(f"The target is {roles.target or roles.others[-1]!r}, {how}; dataset.target names another.")
    labels, cells = read_target(cells, roles.target or roles.others[-1], task, notes)
    screened = screen(cells, roles, labels, notes, cells.find_all(text, "text"), cells.find_all(keep, "keep"))
    features = {name: column for name, column in screened.features.items() if _varies(column)}
    if constant := [name for name in screened.features if name not in features]:
        notes.append(f"Left out {counted(len(constant), 'constant or empty column')}: {listed(constant)}.")
    if not features:
        raise InputError(
            f"{cells.path.name} has no column to select from. {' '.join(notes)} Add one, or set dataset.keep."
        )

    categories = {name: sorted(set(c) - {None}) for name, c in features.items() if c.dtype == object}
    source = describe(cells, labels.name)
    source |= {"classes": labels.classes, "categories": categories, "identifier": screened.identifier}
    y, parts = labels.y, [cells]
    if test_path is not None:
        test = read_cells(existing(test_path), replace(form, expected=source["columns"]))
        notes += test.notes
        test = align(test, source, [*features, labels.name])
        test_y, labelled = read_labels(test, labels.name, source["classes"])
        parts.append(only_labelled(test, labelled, notes))
        added = _conform(parts[1], list(features), categories)
        features = {name: np.concatenate([column, added[name]]) for name, column in features.items()}
        y = np.concatenate([y, test_y])
    data = Dataset(
        X=_matrix(features),
        y=y,
        feature_names=tuple(features),
        text_columns=tuple(categories),
        groups=read_groups(parts, screened.groups, notes),
        task=labels.task,
        scoring=labels.scoring,
        test_mask=None if test_path is None else np.arange(len(y)) >= len(cells),
        target_name=labels.name,
        notes=tuple(notes),
        reading=source,
    )
    return guard_split(data, group_copies)


def read_table(
    layout: Layout,
    /,
    *,
    path: PathLike,
    header: bool | None = None,
    separator: str | None = None,
    decimal: Decimal = None,
    encoding: str | None = None,
    missing: Words = None,
    skip_rows: Skip = None,
    sheet: str | int | None = None,
    variable: str | None = None,
) -> NewRows:
    """Read every row of a table, matching its columns by name or, without a header, by position."""
    names = list(layout.feature_names)
    source: dict[str, Any] = {
        "columns": [*names, layout.target_name],
        "named": True,
        "beside": [],
        "target": layout.target_name,
        "missing": [],
        "classes": None,
        "categories": {name: [] for name in layout.text_columns},
        "identifier": None,
    } | layout.reading
    identifier = source["identifier"]
    form = Format(
        header=header,
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        skip_rows=skip_rows,
        sheet=sheet,
        variable=variable,
        missing=missing_words([*source["missing"], *missing_words(missing)]),
        expected=source["columns"],
        verbatim=[] if identifier is None else [identifier],
    )
    cells = align(read_cells(existing(path), form), source, names)
    notes = list(cells.notes)
    features = _conform(cells, names, source["categories"])
    for name, known in source["categories"].items():
        if known and (unseen := sorted(set(features[name]) - {None, *known})):
            notes.append(f"The training rows had no {name!r} of {listed(map(repr, unseen))}.")
    y = labels_if_complete(cells, layout.target_name, source["classes"], notes)
    return NewRows(_matrix(features), cells.ids(identifier), y, tuple(notes))


def _conform(cells: Cells, names: list[str], categories: dict[str, list[str]]) -> dict[str, NDArray[Any]]:
    """Give the columns of another file the types and spellings of the training file."""
    return {
        name: parse_words(cells.columns[name], cells.missing, categories[name])[0]
        if name in categories
        else cells.numbers(name)
        for name in names
    }


def _varies(column: NDArray[Any]) -> bool:
    parts = column[:20], column
    if column.dtype == object:  # A tick or nothing is two categories.
        return any((part != column[0]).any() for part in parts)
    return any(np.fmin.reduce(part) < np.fmax.reduce(part) for part in parts)


def _matrix(features: dict[str, NDArray[Any]]) -> Any:
    import pandas as pd

    if all(column.dtype != object for column in features.values()):
        return np.array(list(features.values())).T
    return pd.DataFrame(
        {
            name: pd.Series(np.where(c.astype(bool), c, np.nan), dtype=object) if c.dtype == object else c
            for name, c in features.items()
        }
    )
