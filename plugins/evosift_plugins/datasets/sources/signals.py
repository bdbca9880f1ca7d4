"""Labelled signals: the UCR and UEA formats, tables with a signal in each row, and arrays."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np

from evosift import Dataset, InputError, Layout, NewRows, Range, find_clock, names_identifier
from evosift_plugins.datasets.columns.channels import headed_channels, needed_channels, with_all_channels
from evosift_plugins.datasets.columns.clues import read_clues
from evosift_plugins.datasets.columns.identifiers import row_ids, training_ids
from evosift_plugins.datasets.columns.labels import (
    Labels,
    Task,
    only_labelled,
    read_labels,
    read_target,
    with_labels,
)
from evosift_plugins.datasets.columns.matching import describe
from evosift_plugins.datasets.columns.non_features import OUTER_COLUMNS
from evosift_plugins.datasets.columns.numbering import no_samples, unnumbered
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
from evosift_plugins.datasets.formats.cells import SERIES, Cells
from evosift_plugins.datasets.formats.compression import format_of, unpacked_name
from evosift_plugins.datasets.formats.options import Column, Columns, Format, with_format_options
from evosift_plugins.datasets.formats.series import Signals, read_series, signals_of, to_shape
from evosift_plugins.datasets.messages import listed
from evosift_plugins.datasets.paths import PathLike, existing
from evosift_plugins.datasets.sources.amplitudes import amplitude, amplitude_note, channel_amplitudes, channel_notes
from evosift_plugins.datasets.sources.signal_matching import read_like
from evosift_plugins.datasets.splits import check_test_classes

_PREFERRED = (".ts", ".tsv", ".arff", ".txt", ".csv")


@with_format_options
def signals(
    *,
    path: PathLike,
    test_path: PathLike | None = None,
    length: Annotated[int, Range(2)] | None = None,
    resize: Literal["keep", "resample", "pad"] = "keep",
    rate: Annotated[float, Range(1e-9)] | None = None,
    target: Column | None = None,
    groups: Column | None = None,
    weights: Column | None = None,
    ignore: Columns = None,
    task: Task | None = None,
    group_copies: bool = True,
    channel_axis: Literal[1, 2] | None = None,
    channel_headings: bool = True,
    form: Format,
) -> Dataset:
    """Your signals: UCR/UEA .ts, .tsv, .txt or .arff, a table with one signal a row, or arrays.

    Parameters
    ----------
    path : path
        A file, or a folder that holds NAME_TRAIN and perhaps NAME_TEST, which then give the split.
    length : int, optional
        Samples in a signal. By default the greatest length of the training signals, or the median to resample.
    resize : {"keep", "resample", "pad"}
        "keep" cuts a longer signal and ends a shorter one in missing values; "pad" repeats its last value instead.
        "resample" stretches it linearly, which suits outlines and gestures but changes a pitch.
    rate : float, optional
        Samples a second, so that features are named in Hz and seconds.
    target : column, optional
        By default the column called class, label, labels or target, the first of a UCR file, or else the end column
        with fewer values.
    channel_axis : {1, 2}, optional
        The axis of the channels in an array of three. By default the shorter.
    channel_headings : bool
        Whether headings such as acc_x_0 to acc_y_31 make channels.
    test_path, groups, weights, ignore, task, group_copies
        As in `table`.
    header, separator, decimal, encoding, skip_rows, missing, sheet, variable
        How the file is written, as in `table`.

    Notes
    -----
    One signal is a line of a .ts file, with colons between channels; time stamps are not read. It is a row or a
    relational value of an ARFF file, or a row of an array of two or three axes in a .mat or .npz file. In any other
    table it is a row's number columns, in the file's order.

    In a table, columns that cannot be features are looked for under headings without a digit and among the three at
    either end, where an uneven clock is left out too. Among numbered headings, one without a digit, such as `age`, is
    no sample if it alone is whole or lies far from the rest. Put other such numbers in `ignore`.

    Missing values at the end of a signal are padding and are dropped; others are interpolated from that signal alone.
    `pooled` reads each signal to its own end. Before any other extractor, the padding becomes the training rows' mean
    at that time; a model of that kind which was trained on equal lengths refuses shorter signals. `sample_shape` is
    `(length,)` or `(length, channels)`, and samples are called `t12`, `t12_ch0` or `acc_x_12`.

    Headings that number the same samples under several names make channels, in any order: `acc_x_0`, `acc_x[0]`,
    `acc_x_t0` or `t0_acc_x`. Other channels are called `ch0`, `ch1` and so on. `Dataset.channels` has the names.

    Against the limits of `table`, signals count as dense, at the length that they are brought to.
    """
    form = replace(form, ragged=True)
    file, test_file = _find_files(existing(path))
    test_file = test_file if test_path is None else existing(test_path)
    cells, axis = read_series(file, form, channel_axis)
    notes = list(cells.notes)
    roles = Roles.of(cells, target, groups, weights, ignore)
    target_name = roles.target or _guess_target(cells, roles.others)
    if roles.target is None and cells.beside:
        check_guess(cells, target_name, roles.others)
    if target is None and format_of(file) != ".ts":
        notes.append(f"The target is {target_name!r}; dataset.target names another.")
    labels, cells = read_target(cells, target_name, task, notes)
    samples, screened = _find_samples(cells, roles, labels, notes)
    headed = headed_channels(samples) if cells.named and channel_headings else {}
    if channels := list(headed) if len(headed) > 1 else []:
        notes.append(f"Took {listed(channels)} for channels; dataset.channel_headings=false overrules that.")
    series = _signals(cells, samples, headed if channels else {}, notes)
    lengths = np.sort([len(signal) for signal in series])
    length = length or int(lengths[len(lengths) // 2 if resize == "resample" else -1])
    n_channels = series[0].shape[1]
    shape = (length,) if n_channels == 1 else (length, n_channels)
    source: dict[str, Any] = describe(cells, labels.name, roles.weights) | {
        "classes": labels.classes,
        "identifier": screened.identifier,
        "group_columns": group_columns(screened, roles),
        "samples": samples,
        "ragged": bool(lengths[0] != lengths[-1]),
        "resize": resize,
        "channel_axis": axis,
        "headed": channels,
    }
    y, parts = labels.y, [cells]
    if test_file is not None:
        test, samples, headed = read_like(test_file, replace(form, expected=source["columns"]), source, channels)
        notes += test.notes
        if labels.name not in test.columns:
            raise InputError(f"{test_file.name} has no labels: add them, or predict it with task=apply.")
        test_y, labelled = read_labels(test, labels.name, source["classes"])
        parts.append(only_labelled(test, labelled, notes))
        series = [*series, *_signals(parts[1], samples, headed, notes)]
        y = np.concatenate([y, test_y])
        notes.append(f"The dataset's own split has {file.name} for training and {test_file.name} for testing.")
    X = to_shape(series, shape, resize, notes)
    source |= {"amplitude": amplitude(X[: len(cells)]), "amplitudes": channel_amplitudes(X[: len(cells)])}
    notes += amplitude_note(X[len(cells) :], source)
    data = Dataset.of_series(
        X,
        y,
        channels=channels,
        groups=read_groups(parts, roles.groups, notes),
        clues=read_clues(parts, screened.clues),
        weights=read_weights(parts, roles.weights, notes),
        ids=training_ids(parts, screened.identifier),
        rate=rate,
        task=labels.task,
        task_is_guessed=labels.task_is_guessed,
        test_mask=None if test_file is None else np.arange(len(y)) >= len(cells),
        target_name=labels.name,
        notes=tuple(notes),
        reading=source,
        group_copies=group_copies,
    )
    return check_test_classes(data)


@with_format_options
def read_signals(
    layout: Layout,
    /,
    *,
    path: PathLike,
    weights: Column | None = None,
    channel_axis: Literal[1, 2] | None = None,
    form: Format,
) -> NewRows:
    """Read every signal of a file, and bring it to the length of the training signals.

    Signals are cut, padded or stretched as `resize` was set. Headings that are times or wavelengths, and not a count,
    match by name. Only the channels that the model reads are needed: by name where they have names, or else just those,
    in their order. A note tells of signals on a scale over 8 times larger or smaller than in training.

    Parameters
    ----------
    path : path
        The file, which needs no labels.
    weights : column, optional
        How much each labelled signal counts in the score.
    channel_axis : {1, 2}, optional
        The axis of the channels in an array of three.
    header, separator, decimal, encoding, skip_rows, missing, sheet, variable
        How the file is written, as in the dataset `table`.
    """
    assert layout.sample_shape is not None
    source = dict(layout.reading)
    source["channel_axis"] = channel_axis or source["channel_axis"]
    form = replace(form, ragged=True)
    needed = needed_channels(layout) if source.get("headed") else []
    cells, samples, headed = read_like(existing(path), form.for_new_rows(source), source, needed, weights)
    cells = weighted_by(cells, source.get("weights")) if weights is None else cells
    notes = list(cells.notes)
    series = _signals(cells, samples, headed, notes)
    if series[0].shape[1] < len(layout.channels):
        if not headed and series[0].shape[1] == len(needed_channels(layout)):
            notes.append(f"Took the file's channels for those that the model reads: {listed(needed_channels(layout))}.")
        series = [with_all_channels(signal, layout) for signal in series]
    X = to_shape(series, layout.sample_shape, source["resize"], notes)
    ids = row_ids(cells, source["identifier"], notes)
    rows = NewRows(X.reshape(len(X), -1), ids, notes=(*notes, *channel_notes(X, layout)))
    return groups_of_new_rows(with_labels(rows, cells, layout.target_name, source["classes"]), cells, source)


def _signals(cells: Cells, samples: list[str], headed: dict[str, list[str]], notes: list[str]) -> Signals:
    return signals_of(cells, list(chain(*headed.values())) or samples, notes, len(headed) or 1)


def _find_files(path: Path) -> tuple[Path, Path | None]:
    """Return a training file and, from a folder of the archives, its test file."""
    if not path.is_dir():
        return path, None
    visible = [file for file in sorted(path.iterdir()) if file.name[0] != "." and file.suffix.lower() != ".zip"]
    files = sorted((file for file in visible if format_of(file) in _PREFERRED), key=_preference)
    stems = {file: unpacked_name(file).stem for file in files}
    train = [file for file in files if stems[file].lower().endswith("train")]
    # The UEA archive also has a file for each channel, NAMEDimension1_TRAIN.
    if len({stems[file] for file in train if "Dimension" not in file.stem}) != 1:
        raise InputError(f"{path} does not hold one NAME_TRAIN file: give the file itself as dataset.path.")
    first = next(file for file in train if "Dimension" not in file.stem)
    test_stem = stems[first].lower().removesuffix("train") + "test"
    return first, next((file for file in files if stems[file].lower() == test_stem), None)


def _preference(file: Path) -> int:
    return _PREFERRED.index(format_of(file))


def _find_samples(cells: Cells, roles: Roles, labels: Labels, notes: list[str]) -> tuple[list[str], Screened]:
    """Return the columns of the samples. One amid them may happen to count up or to match the labels, and stays."""
    unused = {SERIES, labels.name, *cells.beside, *cells.index}
    names = [name for name in roles.others if name not in unused]
    named = {name for name in names if cells.named and names_identifier(name)}
    outer = {*names[:OUTER_COLUMNS], *names[-OUTER_COLUMNS:]}
    worded = [name for name in names if cells.named and not any(map(str.isdigit, name))]
    doubtful = {*outer, *named, *worded, *filter(cells.holds_objects, names)}
    aside = no_samples(cells, [name for name in names if name not in named]) if cells.named else []
    asked = [name for name in roles.others if name in doubtful or name in (*aside, *cells.beside, *cells.index)]
    screened = screen(cells, replace(roles, others=asked), labels, notes, aside=aside)
    # A study can leave out a table's column, but no part of a signal, so the doubtful clocks go here too.
    clocks = {name for name in outer.intersection(screened.numbers) if find_clock(screened.cells.numbers(name))}
    others = [*screened.texts, *(name for name in screened.numbers if name in named or name in clocks)]
    if others or aside:
        notes.append(f"Left out as no samples: {listed([*others, *aside])}.")
    screened = replace(screened, clues=[name for name in (*others, *screened.clues) if name != SERIES])
    left_out = set(screened.clues)
    samples = [name for name in names if name not in left_out]
    if cells.named and (plain := unnumbered(samples)):
        notes.append(f"Took {listed(plain)} for part of the signal; dataset.ignore overrules that.")
    return samples, screened


def _guess_target(cells: Cells, names: list[str]) -> str:
    """The UCR archive puts labels first and most other files last: take the end with fewer values."""
    names = [name for name in names if name != SERIES and name not in cells.index]
    if not names:
        raise InputError(f"{cells.path.name} has no labels: add them, in an array file as a vector called y.")
    if cells.beside or format_of(cells.path) == ".arff":
        return names[-1]

    def unlikeliness(name: str) -> tuple[bool, bool, bool, int]:
        parsed = cells.parse(name)
        values = parsed.values[~np.isnan(parsed.values)]
        n_distinct = len(np.unique(values)) + len(parsed.words)
        absent = len(cells) - len(values) - parsed.words.total()
        return n_distinct < 2, 10 * absent > len(cells), 2 * n_distinct > len(cells) + 2, n_distinct

    first, last = unlikeliness(names[0]), unlikeliness(names[-1])
    if any(first[:3]) and any(last[:3]) and len(cells) > 10:
        raise InputError(
            f"Neither the first nor the last column of {cells.path.name} holds classes: name the target with "
            "dataset.target. Rows of unequal length need it first."
        )
    return names[0] if first <= last else names[-1]
