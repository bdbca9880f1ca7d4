"""The dataset `recordings`, and its reader of new ones."""

import copy
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from evosift import Dataset, InputError, Layout, NewRows, Range
from evosift_plugins.datasets.columns.channels import needed_channels, with_all_channels
from evosift_plugins.datasets.columns.labels import Task
from evosift_plugins.datasets.formats.options import Column, Columns, Format, as_list, with_format_options
from evosift_plugins.datasets.messages import counted, listed
from evosift_plugins.datasets.paths import PathLike
from evosift_plugins.datasets.recordings.collection import Asked, Source, read_like, read_training
from evosift_plugins.datasets.recordings.recording import (
    Recording,
    at_one_rate,
    common_rate,
    common_tick,
    rate_by_class_note,
)
from evosift_plugins.datasets.recordings.windows import Duration, Windows, default_window, in_samples
from evosift_plugins.datasets.sources.amplitudes import amplitude, channel_amplitudes, channel_notes
from evosift_plugins.datasets.sources.folders import can_hold_out, folder_groups
from evosift_plugins.datasets.splits import check_test_classes

Rate = Annotated[float, Range(1e-9)]

_FEWEST_FOR_REGRESSION = 3


@with_format_options
def recordings(
    *,
    path: PathLike,
    test_path: PathLike | None = None,
    rate: Rate | None = None,
    window: Duration | None = None,
    hop: Duration | None = None,
    target: Column | None = None,
    groups: Column | None = None,
    channels: Columns = None,
    ignore: Columns = None,
    task: Task | None = None,
    group_folders: bool = True,
    split_recordings: bool = False,
    form: Format,
) -> Dataset:
    """Your sound or sensor files: WAV, FLAC or CSV in a folder for each class, or long tables with a label column.

    Sound may be WAV, FLAC, OGG, MP3 or AIFF. A table has a sample in each row, and may be CSV, TSV, TXT, Parquet or
    .xlsx.

    Parameters
    ----------
    path, test_path : path
        A folder or one table, and optionally another with test recordings.
    rate : float, optional
        Samples a second: that of files which state none, and the one to which the others are converted. By default it
        is the lowest among the training files.
    window : int, float or str, optional
        Samples as a whole number, or a time as in 0.5, 2s or 250ms. By default, recordings of one label are taken whole
        if none is over 16,384 samples. Otherwise a window is a second (256 samples without a rate, or below 32 Hz), and
        at most half the median run of a label.
    hop : int, float or str, optional
        From the start of one window to that of the next. By default a whole window.
    target : column, optional
        By default the column called class, label, labels or target, or else the folders.
    groups : column, optional
        Windows with one value of it, such as a subject, stay in one fold.
    channels : columns, optional
        The sensors. By default all columns but clocks, text, identifiers, and those that change in at most 1% of the
        rows.
    group_folders : bool
        Keep the recordings of a folder that is no class, such as a subject's, in one fold.
    split_recordings : bool
        Where a class has too few recordings to hold out, hold out stretches of them.
    ignore, task
        As in `table`.
    header, separator, decimal, encoding, skip_rows, missing, sheet, variable
        How a file is written, as in `table`.

    Notes
    -----
    **Rates.** A table's rate comes from its clock: dates, times of day, numbers under a heading with a unit (`time_ms`,
    `Time (s)`), or evenly rising fractions, which count as seconds. Rates within 0.5% are one. Others are converted by
    a polyphase filter, which keeps the pitch, and a note names the files. Clocks of unknown unit that step differently
    are refused by name. Rows count as evenly spaced, and gaps in a channel are interpolated. Sound files with different
    numbers of channels are mixed down to one.

    **Windows** lie on an even grid, which starts again where `groups` or an identifier such as `subject` or `trial_id`
    changes; each such part is a recording. A remainder shorter than a window is dropped, and a recording shorter than
    one is padded with NaN. Windows in which the class changes or is missing are left out of training and of scores, so
    those say nothing of transitions. A continuous target is averaged over the window.

    **Folds** hold out `groups`, or else the first of these of which half the classes have three: the values of an
    identifier, folders, recordings. Failing those, they hold out runs of one label, or else stretches that share no
    sample, and a note says that the score does not speak for new recordings. Where each recording has one label, that
    is refused without `split_recordings=true` or `test_path`: a model could tell the classes by the microphone.
    """
    notes: list[str] = []
    training, source = read_training(path, Asked(target, groups, channels, ignore, task), form, notes)
    rate, regression = rate or common_rate(training), source["classes"] is None
    source |= {"reader": "recordings", "tick": common_tick(training)}
    notes += rate_by_class_note(training)
    training = at_one_rate(training, rate, source["tick"], notes)
    length = default_window(training, rate, regression) if window is None else in_samples(window, rate, "window")
    source["hop"] = length if hop is None else in_samples(hop, rate, "hop")
    if length > (longest := max(map(len, training))):
        raise InputError(f"A window of {length:,} samples is longer than any recording: give at most {longest:,}.")
    windows = _labelled(_windows(training, source, length), notes)
    notes.append(_summary(windows, source, rate))
    may_split = split_recordings or test_path is not None  # A test set of other recordings is fair in any case.
    windows, folds = _folds(windows, source, notes, by_folder=group_folders, may_split=may_split)
    parts, known = [windows], copy.deepcopy(source)
    if test_path is not None:
        tested = at_one_rate(read_like(test_path, source, form, notes), rate, source["tick"], notes)
        _check_channels(tested, source["n_channels"])
        tested = [replace(own, name="test" / own.name) for own in tested]
        parts.append(_labelled(_windows(tested, source, length), notes))
        folds = np.concatenate([folds, _named_groups(parts[1], source)])
    X = np.concatenate([part.samples(notes) for part in parts]) if len(parts) > 1 else windows.samples(notes)
    n_train, columns = len(windows.starts), source["columns"] or {"channels": (), "beside": ()}
    data = Dataset.of_series(
        X,
        _decoded(np.concatenate([part.labels for part in parts]), source),
        channels=columns["channels"],
        rate=rate,
        groups=folds,
        ids=np.concatenate([part.ids() for part in parts]),
        recordings=np.concatenate([part.names(source["apart"]) for part in parts]),
        clues={name: np.concatenate([part.beside(name) for part in parts]) for name in columns["beside"]},
        task="regression" if regression else "classification",
        test_mask=None if test_path is None else np.arange(len(X)) >= n_train,
        target_name=source["target"] or "class",
        notes=tuple(notes),
        reading=known | {"amplitude": amplitude(X[:n_train]), "amplitudes": channel_amplitudes(X[:n_train])},
    )
    return check_test_classes(data)


@with_format_options
def read_recordings(
    layout: Layout, /, *, path: PathLike, rate: Rate | None = None, hop: Duration | None = None, form: Format
) -> NewRows:
    """Cut a recording, or all below a folder, into windows as in training.

    Recordings are converted to the training rate. A window is called by its file and its first sample, as in
    `a.wav@4000`.

    Parameters
    ----------
    path : path
        A file or a folder.
    rate : float, optional
        Samples a second, for files that state no rate.
    hop : int, float or str, optional
        From the start of one window to that of the next. By default it is as in training.
    header, separator, decimal, encoding, skip_rows, missing, sheet, variable
        How the file is written, as in the dataset `table`.
    """
    assert layout.sample_shape is not None
    source, notes = copy.deepcopy(layout.reading), list[str]()
    form = replace(form, missing=[*source["missing"], *as_list(form.missing)])
    found = read_like(path, source, form, notes, needed_channels(layout))
    if rate is not None:
        if layout.rate is None:
            raise InputError("The training files had no known rate to convert to: train with dataset.rate.")
        found = [replace(own, rate=own.rate or rate, tick=None) for own in found]
    found = [replace(own, samples=with_all_channels(own.samples, layout)) for own in found]
    _check_channels(found, source["n_channels"])
    source["hop"] = source["hop"] if hop is None else in_samples(hop, layout.rate, "hop")
    windows = _windows(at_one_rate(found, layout.rate, source["tick"], notes), source, layout.sample_shape[0])
    X, labelled = windows.samples(notes), np.flatnonzero(~np.isnan(windows.labels))
    return NewRows(
        X.reshape(len(X), -1),
        windows.ids(),
        y=_decoded(windows.labels[labelled], source) if len(labelled) else None,
        notes=(*notes, *channel_notes(X, layout)),
        labelled=labelled if 0 < len(labelled) < len(X) else None,
        recordings=windows.names(source["apart"]),
        groups=windows.beside(source["groups"]) if all(source["groups"] in own.beside for own in found) else None,
    )


def _windows(found: list[Recording], source: Source, length: int) -> Windows:
    return Windows.of(found, length, source["hop"], regression=source["classes"] is None, apart=source["apart"])


def _decoded(labels: NDArray[np.float64], source: Source) -> NDArray[Any]:
    return labels if source["classes"] is None else np.array(source["classes"])[labels.astype(np.intp)]


def _check_channels(found: list[Recording], n_channels: int) -> None:
    if odd := [own.name for own in found if own.samples.shape[1] != n_channels]:
        raise InputError(f"The training files have {counted(n_channels, 'channel')}, unlike {listed(odd)}.")


def _labelled(windows: Windows, notes: list[str]) -> Windows:
    kept = ~np.isnan(windows.labels)
    if not kept.any():
        raise InputError(
            f"No window of {listed(dict.fromkeys(windows.files()))} has one label throughout: add the labels, or set a "
            "shorter dataset.window."
        )
    if not kept.all():
        notes.append(f"Left out {counted(int((~kept).sum()), 'window')} without one label throughout.")
    return windows.take(kept)


def _summary(windows: Windows, source: Source, rate: float | None) -> str:
    seconds = f" ({windows.length / rate:.3g} s at {rate:g} Hz)" if rate else ""
    return (
        f"Cut {counted(len(set(windows.names(source['apart']))), 'recording')} into windows of {windows.length:,} "
        f"samples{seconds}, one every {source['hop']:,}; dataset.window and dataset.hop set those."
    )


def _named_groups(windows: Windows, source: Source) -> NDArray[Any]:
    return windows.names(source["apart"]) if source["groups"] is None else windows.beside(source["groups"])


def _folds(
    windows: Windows, source: Source, notes: list[str], *, by_folder: bool, may_split: bool
) -> tuple[Windows, NDArray[Any]]:
    """Return the largest units that can be held out: subjects, recordings, runs of one label, or stretches of those."""
    y, regression = _decoded(windows.labels, source), source["classes"] is None
    if len(values := np.unique(y)) < 2:
        raise InputError(f"All windows have the label {values[0]!s}: add a class, or shorten dataset.window.")

    def suffices(groups: NDArray[Any]) -> bool:
        return len(set(groups)) >= _FEWEST_FOR_REGRESSION if regression else can_hold_out(groups, y)

    names = _named_groups(windows, source)
    if source["groups"] is not None:
        return windows, names
    for name in sorted(source["apart"], key=lambda name: len(set(windows.beside(name)))):
        if suffices(groups := windows.beside(name)):
            notes.append(f"Windows with one value of {name!r} stay in one fold; dataset.groups names another column.")
            return windows, groups
    files = [windows.recordings[owner].name for owner in windows.owners]
    if by_folder and source["target"] is not None:  # The outermost folders then need not be classes.
        outermost = np.array([file.parts[0] for file in files])
        if any(len(file.parts) > 1 for file in files) and suffices(outermost):
            notes.append("The recordings of one folder stay in one fold; dataset.group_folders=false overrules that.")
            return windows, outermost
    if by_folder and not regression and (subjects := folder_groups(files, y, "Recordings", notes)) is not None:
        return windows, subjects
    if suffices(names):
        return windows, names
    if len(set(zip(names, y, strict=True))) == len(set(names)) and not may_split:
        raise InputError(
            "The classes have fewer than 3 recordings each, too few to hold any out: add more, or set "
            "dataset.split_recordings=true to test on stretches of the same ones, which says nothing of new recordings."
        )
    by_run = not regression and suffices(windows.runs)
    numbers = windows.runs if by_run else windows.stretches()
    notes.append(
        f"The recordings are too few to hold out, so folds hold out {'runs of one label' if by_run else 'stretches'} "
        "of them. A score on those says nothing of new recordings."
    )
    return windows.take(numbers >= 0), np.char.add("part ", numbers[numbers >= 0].astype(str))
