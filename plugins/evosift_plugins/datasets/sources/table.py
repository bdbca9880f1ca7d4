"""A user's table."""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift import Dataset, InputError, Layout, NewRows
from evosift_plugins.datasets.columns.clues import read_clues
from evosift_plugins.datasets.columns.identifiers import row_ids, training_ids
from evosift_plugins.datasets.columns.labels import Task, as_spelt, only_labelled, read_labels, read_target, with_labels
from evosift_plugins.datasets.columns.matching import align, describe
from evosift_plugins.datasets.columns.metadata import with_metadata
from evosift_plugins.datasets.columns.orientation import check_orientation, transposed
from evosift_plugins.datasets.columns.roles import (
    Roles,
    Screened,
    check_guess,
    group_columns,
    groups_of_new_rows,
    read_groups,
    screen,
)
from evosift_plugins.datasets.columns.weights import read_weights, weighted_by
from evosift_plugins.datasets.formats.cells import Cells
from evosift_plugins.datasets.formats.files import read_cells
from evosift_plugins.datasets.formats.options import Column, Columns, Format, as_list, with_format_options
from evosift_plugins.datasets.formats.values import Text
from evosift_plugins.datasets.limits import MOST_MADE_DENSE, check_size, dense
from evosift_plugins.datasets.messages import counted, listed
from evosift_plugins.datasets.paths import PathLike, existing
from evosift_plugins.datasets.splits import check_test_classes


@with_format_options
def table(
    *,
    path: PathLike,
    target: Column | None = None,
    groups: Column | None = None,
    weights: Column | None = None,
    ignore: Columns = None,
    text: Columns = None,
    keep: Columns = None,
    test_path: PathLike | None = None,
    transpose: bool | None = None,
    metadata: PathLike | None = None,
    task: Task | None = None,
    group_copies: bool = True,
    form: Format,
) -> Dataset:
    """Your table: CSV, TSV, Excel, Parquet, Stata, ARFF, libsvm, .mat or .npz.

    Columns are given by name, or by position from 0.

    Parameters
    ----------
    path : path
    target : column, optional
        By default the column called class, label or target, or else the last.
    groups : column, optional
        Rows with one value of it stay in one fold.
    weights : column, optional
        How much each row counts.
    ignore, text, keep : column or list of columns, optional
        Columns to leave out, to read as categories, and to use although they look like identifiers or clocks.
    test_path : path, optional
        A file of test rows.
    transpose : bool, optional
        The file has a feature in each row. By default one that seems so is refused.
    metadata : path, optional
        A table about the samples, such as their labels, which is joined on their names.
    task : {"classification", "regression"}, optional
        By default a target of continuous numbers means regression.
    group_copies : bool
        Keep equal rows in one fold, unless chance explains them.
    header, separator, decimal, encoding, skip_rows : optional
        Overrule the guesses about how the file is written.
    missing : str or list of str, optional
        More marks of a missing value, such as -999.
    sheet, variable : optional
        The sheet of a workbook, and the array of features in a .mat or .npz file.
    """
    form = replace(form, verbatim=as_list(text), transposed=bool(transpose))
    cells = _read(path, metadata, form)
    if len(cells.columns) < 2:
        raise InputError(f"{cells.path.name} has one column, but needs features and a target: set dataset.separator.")
    notes = list(cells.notes)
    is_unknown = isinstance(target, str) and not target.lstrip("-").isdecimal() and cells.match(target) is None
    if transpose is None and is_unknown:
        check_orientation(cells, cells.placed[-1])  # The target may be in a file of labels that was not given.
    roles = Roles.of(cells, target, groups, weights, ignore)
    target_name = roles.target or roles.others[-1]
    as_text = cells.find_all(text, "text")
    cells = as_spelt(cells, target_name) if target_name in as_text else cells
    if roles.target is None:
        if transpose is None:
            check_orientation(cells, target_name)
        check_guess(cells, target_name, roles.others)
    if target is None:
        how = "the first column, as in the UCR archive" if target_name == cells.target else "by its name"
        how = how if roles.target else "the last column"
        notes.append(f"The target is {target_name!r}, {how}; dataset.target names another.")
    labels, cells = read_target(cells, target_name, task, notes)
    kept_anyway = cells.find_all(keep, "keep")
    screened = screen(cells, roles, labels, notes, as_text, kept_anyway)
    numbers, matrix, texts = _varying(cells, screened)
    kept, usable = {*numbers, *texts}, {*screened.numbers, *screened.texts}
    used = [name for name in cells.columns if name in usable]
    features = [name for name in used if name in kept]
    if constant := [name for name in used if name not in kept]:
        notes.append(f"Left out {counted(len(constant), 'constant or empty column')}: {listed(constant)}.")
    if not features:
        raise InputError(
            f"{cells.path.name} has no column to select from. {' '.join(notes)} Add one, or set dataset.keep."
        )

    categories = {name: column.levels for name, column in texts.items()}
    if many := [name for name, levels in categories.items() if len(levels) > Dataset.MOST_LEVELS]:
        notes.append(f"All but the {Dataset.MOST_LEVELS - 1} commonest categories count as one in: {listed(many)}.")
    words = {name: column.objects() for name, column in texts.items()}
    source = describe(cells, labels.name, roles.weights)
    source |= {"classes": labels.classes, "categories": categories, "identifier": screened.identifier}
    source["group_columns"] = group_columns(screened, roles)
    source["sparse"] = sparse.issparse(matrix) and not texts and len(cells) * len(numbers) > MOST_MADE_DENSE
    matrix = _as_trained(cells, matrix, source)
    y, parts = labels.y, [cells]
    if test_path is not None:
        test = _read(test_path, metadata, replace(form, expected=source["columns"]))
        notes += test.notes
        test = align(test, source, [*features, labels.name])
        test_y, labelled = read_labels(test, labels.name, source["classes"])
        parts.append(only_labelled(test, labelled, notes))
        test_matrix, test_words = _read_like(parts[1], features, source, notes)
        matrix = (
            sparse.vstack([matrix, test_matrix], format="csr") if source["sparse"] else np.vstack([matrix, test_matrix])
        )
        words = {name: np.append(own, test_words[name]) for name, own in words.items()}
        y = np.concatenate([y, test_y])
    width = len(features) + sum(min(len(levels), Dataset.MOST_LEVELS) - 1 for levels in categories.values())
    what = f"{cells.path.name}, with a column for each category of its text," if categories else cells.path.name
    shape = (matrix.size,) if source["sparse"] else (len(y), width)
    check_size(what, shape, "use fewer rows, or list columns in dataset.ignore")
    data = Dataset(
        X=_matrix(features, matrix, words),
        y=y,
        feature_names=tuple(features),
        text_columns=tuple(categories),
        groups=read_groups(parts, roles.groups, notes),
        clues=read_clues(parts, screened.clues),
        keep=tuple(name for name in kept_anyway if name in kept),
        weights=read_weights(parts, roles.weights, notes),
        ids=training_ids(parts, screened.identifier),
        task=labels.task,
        task_is_guessed=labels.task_is_guessed,
        test_mask=None if test_path is None else np.arange(len(y)) >= len(cells),
        target_name=labels.name,
        notes=tuple(notes),
        reading=source,
        group_copies=group_copies,
    )
    return check_test_classes(data)


@with_format_options
def read_table(
    layout: Layout,
    /,
    *,
    path: PathLike,
    weights: Column | None = None,
    transpose: bool | None = None,
    metadata: PathLike | None = None,
    form: Format,
) -> NewRows:
    """Read every row of a table, matching its columns by name or, without a header, by position.

    By default it is transposed and weighted as the training file was.
    """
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
        "sparse": False,
        "transposed": False,
        "weights": None,
    } | layout.reading
    form = replace(form.for_new_rows(source), transposed=source["transposed"] if transpose is None else transpose)
    cells = _read(path, metadata, form)
    if weights is not None:
        cells = align(weighted_by(cells, cells.find(weights, "weights")), source, names)
    else:
        cells = weighted_by(align(cells, source, names), source["weights"])
    notes = list(cells.notes)
    matrix, words = _read_like(cells, names, source, notes)
    ids = row_ids(cells, source["identifier"], notes)
    rows = NewRows(_matrix(names, matrix, words), ids, notes=tuple(notes))
    return groups_of_new_rows(with_labels(rows, cells, layout.target_name, source["classes"]), cells, source)


def _read(path: PathLike, metadata: PathLike | None, form: Format) -> Cells:
    """Return a table with a sample in each row, and its metadata beside it."""
    # The columns that options and the training file name are rows until the table is turned.
    cells = read_cells(existing(path), replace(form, verbatim=[0], expected=None) if form.transposed else form)
    if cells.relational is not None:
        raise InputError(f"{cells.path.name} holds signals of several channels: use dataset=signals.")
    cells = transposed(cells) if form.transposed else cells
    if metadata is None:
        return cells
    # The two files often come from different programs, so how the table is laid out says nothing about this one.
    own = replace(form, header=True, separator=None, skip_rows=None, sheet=None, variable=None, decimal=None)
    return with_metadata(cells, read_cells(existing(metadata), replace(own, transposed=False, expected=None)))


def _read_like(
    cells: Cells, names: list[str], source: dict[str, Any], notes: list[str]
) -> tuple[Any, dict[str, NDArray[np.object_]]]:
    """Return the numbers and the words of test rows or new rows, and note the columns that a model cannot use."""
    numbers = [name for name in names if name not in source["categories"]]
    matrix, words = _as_trained(cells, cells.number_matrix(numbers), source), {}
    empty = list(compress(numbers, (matrix != matrix).sum(axis=0) == len(cells)))  # Only NaN differs from itself.
    for name in (name for name in names if name in source["categories"]):
        known = source["categories"][name]
        text = cells.text(name, known)
        words[name] = text.objects()
        if known and (unseen := sorted(set(text.levels) - set(known))):
            notes.append(f"The training rows had no {name!r} of {listed(map(repr, unseen))}.")
        if len(known) != 1 and not text.present.any():  # Beside a tick, nothing is a value.
            empty.append(name)
    if empty:
        notes.append(f"{cells.path.name} has no value of {listed(map(repr, empty))}: a model that uses one must guess.")
    return matrix, words


def _varying(cells: Cells, screened: Screened) -> tuple[list[str], Any, dict[str, Text]]:
    """Return the columns that are not constant: the names and the matrix of the numbers, and the texts."""
    names, texts = screened.numbers, dict(screened.texts)
    matrix = screened.cells.number_matrix(names)
    if sparse.issparse(matrix):
        varies = matrix.nanmin(axis=0).toarray().ravel() < matrix.nanmax(axis=0).toarray().ravel()
    else:
        varies = np.fmin.reduce(matrix[:20]) < np.fmax.reduce(matrix[:20])
        rest = matrix[:, ~varies]
        low, high = np.fmin.reduce(rest), np.fmax.reduce(rest)
        ticks = np.flatnonzero(~varies)[(low == 1) & (high == 1) & (np.isnan(rest).sum(axis=0) > 2)]
        texts |= {names[i]: cells.text(names[i]) for i in ticks}
        varies[~varies] = low < high
    # A tick or nothing is two categories.
    texts = {name: text for name, text in texts.items() if len(text.levels) + (not text.present.all()) > 1}
    return list(compress(names, varies)), matrix if varies.all() else matrix[:, varies], texts


def _as_trained(cells: Cells, matrix: Any, source: dict[str, Any]) -> Any:
    """Return a matrix of `cells` as sparse or dense as the training rows are."""
    return sparse.csr_array(matrix) if source["sparse"] else dense(cells.path.name, matrix)


def _matrix(names: list[str], matrix: Any, words: dict[str, NDArray[np.object_]]) -> Any:
    """Return the columns `names`, of which `matrix` holds in turn those that are not among the `words`."""
    import pandas as pd

    if not words:
        return matrix
    numbers = pd.DataFrame(matrix, columns=[name for name in names if name not in words], copy=False)
    return pd.concat([numbers, pd.DataFrame(words, dtype=object)], axis=1)[names]
