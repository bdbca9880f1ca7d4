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
from evosift_plugins.datasets.limits import check_size, dense, stays_sparse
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

    Give a column by its name or by its position: 0 is the first, and -1 the last. Names match whatever their case,
    spaces and underscores, and a name wins over a position. Columns without a name are called `column_0`, `column_1`
    and so on. Missing values become NaN. With text columns, `X` is a pandas DataFrame and `text_columns` names them.

    Parameters
    ----------
    path : path
        The file. Its extension says how to read it, and an unknown one means delimited text.
    target : column, optional
        What to predict. By default it is the column called class, label, labels or target, the first of a UCR file, or
        else the last. It must be named if the last column is mostly empty or an identifier, or is one of several
        vectors beside a matrix or of several columns of metadata.
    groups : column, optional
        Rows with one value of it, such as a patient, stay in one fold. By default a study looks for such rows.
    weights : column, optional
        How much each row counts: a number from 0 in every labelled row. By default an ARFF file's own weights serve.
    ignore : column or list of columns, optional
        Columns to leave out.
    text : column or list of columns, optional
        Columns to read as categories even if they hold numbers, so that 007 and 7 stay apart. In a target that is
        listed here, NA is a class.
    keep : column or list of columns, optional
        Columns to use although they look like identifiers, clocks or subjects' codes, copy the target, or are an index
        or metadata.
    test_path : path, optional
        A file of test rows. Types and columns are chosen from the training file alone, and the two must share a class.
    transpose : bool, optional
        Whether the file has a feature in each row. By default one that seems so is refused.
    metadata : path, optional
        A table about the samples, such as their labels, which is joined on their names.
    task : {"classification", "regression"}, optional
        By default the target decides.
    group_copies : bool
        Keep equal rows in one fold, unless chance explains them.
    header : bool, optional
        Whether the first row holds names. By default that is guessed.
    separator : str, optional
        One character, or "tab", "comma", "semicolon", "pipe" or "space", which means any run of blanks.
    decimal : {"point", "comma"}, optional
        The decimal mark. By default the numbers show it.
    encoding : str, optional
        Any encoding that Python knows. By default the first megabyte decides among UTF-8, UTF-16 and Windows-1252.
    skip_rows : int, optional
        The number of rows above the header. By default titles are skipped.
    missing : str or list of str, optional
        More marks of a missing value, such as -999.
    sheet : str or int, optional
        The sheet of a workbook. By default it is the first visible one that is big enough for a table.
    variable : str, optional
        The array of features in a .mat or .npz file. By default it is X, data, fea, features, or the only matrix.

    Notes
    -----
    **Formats.** Text, ARFF and libsvm files may be compressed as .gz, .bz2 or .xz, or be the only file in a .zip. SPSS,
    SAS, R and MATLAB 7.3 files and pickled arrays are not read.

    - Workbooks (.xlsx, .xlsm, .xlsb, .xls, .ods): a cell that is merged down several rows counts in each, except in
      .ods.
    - Parquet (.parquet, .pq): categories stand as declared. The index names the rows and is no feature; without a
      name it has no position.
    - Stata (.dta): a column whose values all have labels holds categories.
    - ARFF: it may be dense or sparse. Nominal levels stand as declared, so `hid` and `hId` differ, and `NA` and a
      quoted `'?'` are categories. An attribute whose two levels are numbers becomes a number column, unless it is the
      target.
    - libsvm (.libsvm, .svm, .svmlight, or lines like `1 3:0.5 7:2`): features are called `feature_3` and so on, by
      their
      number in the file. `qid` can be the `groups`.
    - Arrays (.mat, .npz, .npy): they hold a matrix, dense or sparse, with the labels in `y`, `gnd`, `label`,
      `labels`, `target` or `class`. Other vectors can be `target` or `groups`, and `feature_names` names the columns.
      Without a matrix, each vector is a column.
    - Delimited text: a first row is a header if it has words above numbers, steadily rising or falling numbers such as
      wavelengths, years, or a word and whole numbers above fractions. In a table of words only, it is one unless its
      words recur below. Without a header, NAME_TRAIN and NAME_TEST (.tsv, .txt or no extension) are UCR files, whose
      first column holds the classes.

    **Cells.**

    - A title above the header, blank rows and margins are skipped. So are last rows that start with Total, Sum, Mean or
      Average, and with them SD, Median, Min and the like.
    - An empty cell, `?`, `NA`, `N/A`, `NaN`, `null` and `#N/A` are missing, but `None` is a category. `NA` in a target
      of codes like `EU` and `AS` is refused until `missing` or `text` says which it is.
    - `1,234.5`, `1.234,5` and `1 234,5` are numbers. If nothing in the file shows what `1,234` means, it is refused.
      `1.234` is a fraction unless the file has decimal commas; between semicolons it is refused if nothing shows the
      mark.
    - `true` and `false` are 1 and 0, except in the target.
    - A column with `1`, `TRUE` or one word in some rows and nothing in the others has two categories. Beside `1` and
      `TRUE`, three rows or more must be empty.
    - Infinity, and a word or a unit among numbers, are refused with their row and column. A scale of up to 12 values
      whose words are common (`2`, `4`, `5more`) becomes categories, with a note.
    - `Sick`, `sick` and `sick.` are one category, with a note. Case counts in `text` columns, in declared levels, and
      in codes of one or two letters, except common words (`no`, `up`) and columns of only M and F, Y and N, or T and F.
    - A row with too many values, or a stray quote that runs rows together, is refused. A row with too few values ends
      in missing ones.

    **What is left out.** Rows without a label are left out, and so are constant or empty columns. These are too, unless
    they are listed in `keep`:

    - Free text or names: over 1,000 values; or ten or more, and over half as many as rows; or another in every row.
    - An identifier: ten words or whole numbers or more, under a heading like `id`, `sample_id`, `userId`, `subject`,
      `patient` or `participant`, or the blank first heading that pandas and R write. Other headings say nothing.
    - Dates: text with a day, a month and a year.
    - A row counter or a clock: twenty values or more that go in even steps, perhaps starting again or, from 40 rows,
      shuffled. In 10 to 19 rows, a plain 1, 2, 3. A dose that was raised in even steps looks the same, and needs
      `keep`.
    - A copy of the target: the classes under other names or numbers or, in regression, a column that only rises or only
      falls with the target. Ten rows or more must differ from its commonest value.

    A study still looks at such columns for signs of dependent rows. They are the dataset's `clues`, along with those in
    `ignore`, an index, metadata, and vectors beside a matrix. Of over 100 clues, those with fractions are dropped
    first.

    **The task.** A target that the file declares keeps its task: ARFF's nominal levels, categories, `@classLabel` and
    UCR files mean classes, and `@targetLabel` means regression. Otherwise text means classes, and numbers with
    fractions mean regression. Whole numbers are classes if there are up to 10 of them, up to 20 that mostly repeat, or
    more that are all equally frequent. They are also classes if they count from 0 or 1 with hardly any alone, unless
    their counts rise and fall smoothly like marks, or they reach 90 in uneven counts like percentages.

    **Features in rows.**
    With `transpose=true` the first column names the features and the header names the samples. Columns of words among
    those of numbers, such as a gene's description, are left out. The labels come from a row of the file, or from
    `metadata`. The other options refer to the table once it is turned.

    `metadata` is a table with a header and a row for each sample, and works without `transpose` too.

    - It is joined on the column that shares most names with the samples: those of the header, or else of the table's
      index, first column, text columns or identifiers. The join is refused if no name matches, a sample has two rows,
      or two columns match equally well but differently.
    - Notes name the samples that either file lacks. A sample without a label is left out.
    - Its columns can be the `target`, `groups` and `weights`. They are features only if listed in `keep`.
    - Its separator and decimal mark are guessed; `encoding` and `missing` apply to both files.

    If neither `transpose` nor a target is given, a table is refused when its first column names the rows and its last
    is one more column like the others: it has like values, and either a like heading (`s1`, `s2`) or, in 200 rows or
    more, a rank correlation over 0.7 with them. Name the target, or set `transpose=false`, to read it as it is.

    **Sparse tables.** A sparse matrix in a libsvm, .mat or .npz file stays sparse if it has no `text` column and still
    has over 100 million cells once unused columns are left out, or 10 million with under 1% of them filled. The
    extractor must then be `none`. A smaller one
    becomes an array. A file from `scipy.sparse.save_npz` has no labels, so add them:

        np.savez("labelled.npz", **np.load("matrix.npz"), y=labels)

    **Limits.** Data are held at 8 bytes a value, and reading takes up to three times that, or more for a workbook or
    text with thousands of columns. Input past a limit is refused before it is loaded, judged by the file's header or by
    the lines in its first 64 MB. Only Stata files, and the columns and sparse values of arrays, are judged afterwards.

    - A dataset may have 500 million values and 2 million columns, or 1.1 million columns in delimited text.
    - A workbook may have 3 GB unpacked, and 100 million cells from a sheet's first to its last.
    - A table that stays sparse counts its stored values, but sparse ARFF counts as dense. All arrays of a file count
      together.
    - A text column counts as the one-hot columns that it becomes, up to 50.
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
    source["sparse"] = sparse.issparse(matrix) and not texts and stays_sparse(matrix)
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

    Parameters
    ----------
    path : path
        The file, which needs no labels. Its rows keep their order.
    weights : column, optional
        How much each labelled row counts in the score. By default it is the training file's column, if this file has
        it.
    transpose : bool, optional
        Whether the file has a feature in each row. By default it is read as the training file was.
    metadata : path, optional
        A table that gives the samples' labels.
    header, separator, decimal, encoding, skip_rows, missing, sheet, variable
        How the file is written, as in the dataset `table`.

    Notes
    -----
    Without a header, the columns may be all of the training file's, all but the target, or just the features. The row
    and column numbers that pandas adds are recognised. Rows are called by the training file's identifier or groups, or
    by a new column that names them, or by their number from 1. Notes name empty columns, and categories or classes that
    the training rows lacked. A match that is in doubt is refused:

    - Two different columns have the heading of a feature, of the target or of the weights, unless the training file had
      both and all columns are in its order.
    - Matched by position, the first column seems to number the rows where the training file's did not, or has fractions
      where that had none; or the target's place does not hold its classes, or holds them although a column is gone.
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
