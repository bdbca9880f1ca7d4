"""All recordings below a path, with the same channels and with their labels."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from evosift import InputError, looks_continuous, names_identifier
from evosift_plugins.datasets.columns.labels import Task, target_by_name
from evosift_plugins.datasets.formats.cells import Cells
from evosift_plugins.datasets.formats.files import read_cells
from evosift_plugins.datasets.formats.options import Column, Columns, Format
from evosift_plugins.datasets.formats.values import tidy
from evosift_plugins.datasets.limits import check_size, occurrences
from evosift_plugins.datasets.messages import counted, listed
from evosift_plugins.datasets.paths import PathLike, existing
from evosift_plugins.datasets.recordings.logs import LOG_SUFFIXES, LogColumns, recording_of
from evosift_plugins.datasets.recordings.recording import Recording
from evosift_plugins.datasets.recordings.sound import SOUND_SUFFIXES, as_mono, read_sounds
from evosift_plugins.datasets.sources.folders import folder_labels, list_files, refuse_splits

Source = dict[str, Any]
"""What the training files tell about others, as JSON values. `classes` is None for a continuous target."""


@dataclass(frozen=True)
class Asked:
    """The options that name columns of sensor files."""

    target: Column | None
    groups: Column | None
    channels: Columns
    ignore: Columns
    task: Task | None


def read_training(path: PathLike, asked: Asked, form: Format, notes: list[str]) -> tuple[list[Recording], Source]:
    """Read labelled recordings, and describe them."""
    folder, files = _find_files(path, notes)
    refuse_splits(folder, files)
    source: Source = {"target": None, "groups": None, "apart": [], "columns": None, "missing": form.asked_missing}
    if _is_sound(files[0]):
        if given := [option for option, value in asdict(asked).items() if value is not None]:
            raise InputError(f"dataset.{given[0]} is about columns, which sound files do not have: leave it out.")
        files = _in_class_folders(folder, files, notes)
        recordings = read_sounds(folder, files)
        if len({recording.samples.shape[1] for recording in recordings}) > 1:
            recordings = as_mono(recordings, notes)
    else:
        first = read_cells(folder / files[0], form)
        target = target_by_name(first, ()) if asked.target is None else first.find(asked.target, "target")
        files = files if target else _in_class_folders(folder, files, notes)
        logs = _read_logs(folder, files, form, notes, first)
        source |= _describe_logs(logs, target, asked, notes)
        recordings = _recordings_of(logs, files, source, notes)
    if source["target"] is None:
        source["classes"] = sorted({tidy(file.parts[0]) for file in files})
        recordings = _labelled_by_folder(recordings, source["classes"])
    source["n_channels"] = recordings[0].samples.shape[1]
    return recordings, source | {"missing": list(source["missing"])}


def read_like(
    path: PathLike, source: Source, form: Format, notes: list[str], channels: list[str] | None = None
) -> list[Recording]:
    """Read recordings as the training ones were. `source["classes"]` grows by any new ones."""
    folder, files = _find_files(path, notes)
    if _is_sound(files[0]) != (source["columns"] is None):
        kind = "sound files" if source["columns"] is None else "tables"
        raise InputError(f"The training recordings were {kind}, unlike {files[0]}: give the same kind.")
    if source["columns"] is None:
        recordings = read_sounds(folder, files)
        recordings = as_mono(recordings, notes) if source["n_channels"] == 1 else recordings
    else:
        logs = _read_logs(folder, files, form, notes)
        if odd := [log.path.name for log in logs if not log.named and len(log.columns) not in source["widths"]]:
            raise InputError(f"{listed(odd)} has no header, nor the columns of the training files: give it both.")
        columns = source["columns"] | {"channels": channels or source["columns"]["channels"]}
        recordings = _recordings_of(logs, files, source | {"columns": columns}, notes)
    return recordings if source["target"] else _labelled_by_folder(recordings, source["classes"])


def _is_sound(file: Path) -> bool:
    return file.suffix.lower() in SOUND_SUFFIXES


def _find_files(path: PathLike, notes: list[str]) -> tuple[Path, list[Path]]:
    """Return the sound files or, if there is none, the tables. A table beside sounds only describes them."""
    root = existing(path)
    if not root.is_dir():
        return root.parent, [Path(root.name)]
    has_sound = bool(list_files(root, SOUND_SUFFIXES, "", []))
    files = list_files(root, SOUND_SUFFIXES if has_sound else LOG_SUFFIXES, "recordings", notes)
    if len(files) > 1 and (prose := [file for file in files if file.stem.lower() in ("readme", "license")]):
        files = [file for file in files if file not in prose]
    if not files:
        raise InputError(f"{root} holds no recordings: give WAV, FLAC or CSV files.")
    return root, files


def _in_class_folders(folder: Path, files: list[Path], notes: list[str]) -> list[Path]:
    inside = [file for file in files if len(file.parts) > 1]
    if not inside:
        raise InputError(
            f"The recordings in {folder} have no labels: put them into a folder for each class, or name a table's "
            "label column with dataset.target."
        )
    if loose := [file for file in files if len(file.parts) == 1]:
        notes.append(f"Ignored {counted(len(loose), 'file')} outside the classes' folders: {listed(loose)}.")
    return inside


def _read_logs(
    folder: Path, files: list[Path], form: Format, notes: list[str], known: Cells | None = None
) -> list[Cells]:
    n_values = sum(occurrences(folder / file, ",") for file in files if file.suffix.lower() == ".csv")
    check_size("The recordings, judged by their starts,", (n_values,), "give fewer or shorter ones")
    logs = [known if known and known.path == folder / file else read_cells(folder / file, form) for file in files]
    notes += logs[0].notes
    return logs


def _describe_logs(logs: list[Cells], target: str | None, asked: Asked, notes: list[str]) -> Source:
    first = logs[0]
    if odd := [
        log.path for log in logs if not (log.named and first.named) and list(log.columns) != list(first.columns)
    ]:
        raise InputError(f"{odd[0]} has other columns than {first.path}, and no names to match: give all the same.")
    groups = None if asked.groups is None else first.find(asked.groups, "groups")
    taken = {target, groups, *first.find_all(asked.ignore, "ignore")}
    channels = first.find_all(asked.channels, "channels")
    if both := taken.intersection(channels):
        raise InputError(f"{both.pop()!r} is in dataset.channels, but is the target, the groups or ignored.")
    columns = LogColumns.of(logs, [name for name in first.columns if name not in taken], channels, notes)
    apart = [name for name in columns.beside if names_identifier(name) and _has_runs(first, name)]
    if groups is not None:
        columns, apart = replace(columns, beside=[*columns.beside, groups]), [groups, *apart]
    for log in logs:
        if absent := [name for name in (target, groups) if name is not None and log.match(name) is None]:
            raise InputError(f"{log.path} lacks the column {absent[0]!r}: add it, or remove the file.")
    source: Source = {"target": target, "groups": groups, "apart": apart, "columns": asdict(columns)}
    source["widths"] = [] if first.named else [len(first.columns), len(first.columns) - (target == first.placed[-1])]
    if target is not None:
        notes += [f"The target is {target!r}; dataset.target names another."] * (asked.target is None)
        source["classes"] = None if _is_continuous(logs, target, asked.task) else []
    return source


def _has_runs(cells: Cells, name: str) -> bool:
    """Tell a recording's identifier from a row's."""
    return bool(np.mean(cells.column(name)[1:] == cells.column(name)[:-1]) > 0.5)


def _is_continuous(logs: list[Cells], target: str, task: Task | None) -> bool:
    if task is not None:
        return task == "regression"
    parsed = [log.parse(log.match(target) or target) for log in logs]
    values = np.concatenate([own.values for own in parsed])
    return not any(own.words for own in parsed) and looks_continuous(values[~np.isnan(values)])


def _recordings_of(logs: list[Cells], files: list[Path], source: Source, notes: list[str]) -> list[Recording]:
    columns, classes, recordings = LogColumns(**source["columns"]), source.get("classes"), []
    for log, file in zip(logs, files, strict=True):
        labels = None
        if source["target"] is not None and (target := log.match(source["target"])) is not None:
            if classes is None:
                labels = log.numbers(target)
            else:
                text = log.text(target, classes)
                classes += [level for level in text.levels if level not in classes]
                labels = np.array([*map(classes.index, text.levels), np.nan])[text.codes]
        recordings.append(replace(recording_of(log, file, columns, notes), labels=labels))
    return recordings


def _labelled_by_folder(recordings: list[Recording], classes: list[str]) -> list[Recording]:
    labels = folder_labels([recording.name for recording in recordings], classes)
    classes += sorted({label for label in labels if label is not None}.difference(classes))
    return [
        own if label is None else replace(own, labels=np.broadcast_to(float(classes.index(label)), len(own)))
        for own, label in zip(recordings, labels, strict=True)
    ]
