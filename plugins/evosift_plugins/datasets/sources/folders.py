"""Files in a folder for each class: finding them, their labels, and the inner folders that name subjects."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift import InputError
from evosift_plugins.datasets.formats.values import tidy
from evosift_plugins.datasets.messages import counted, listed
from evosift_plugins.datasets.paths import natural

_ENOUGH_FOLDERS = 3  # Of a class: one to test on, and two for the folds of a search.
_SPLIT = re.compile(r"(.*[\W_])?(train(ing)?|test(ing)?|val(id(ation)?)?)([\W_]?(set|data|images))?", re.IGNORECASE)


def list_files(folder: Path, suffixes: Collection[str], what: str, notes: list[str]) -> list[Path]:
    """Return the files of some kinds below a folder, relative to it, in natural order and without hidden ones."""
    files: list[Path] = []
    seen = set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        seen.add(Path(parent).resolve())
        if {"result.json", "report.html"} <= set(names) and Path(parent) != folder:  # A run's own figures.
            folders.clear()
            continue
        visible = [name for name in folders if not name.startswith((".", "__"))]
        folders[:] = [name for name in visible if Path(parent, name).resolve() not in seen]
        files += [Path(parent, name).relative_to(folder) for name in names if not name.startswith(".")]
    files.sort(key=lambda file: [natural(part) for part in file.parts])
    if stray := [file for file in files if file.suffix.lower() not in suffixes]:
        notes.append(f"Ignored {counted(len(stray), 'file')} other than {what}: {listed(stray)}.")
    return [file for file in files if file.suffix.lower() in suffixes]


def refuse_splits(folder: Path, files: Sequence[Path]) -> None:
    """Refuse folders such as train and test in the place of the classes' folders."""
    splits = sorted({file.parts[0] for file in files if len(file.parts) > 2 and _SPLIT.fullmatch(file.parts[0])})
    if len(splits) > 1 or {file.parts[0] for file in files} == set(splits):  # A lone "train" may be a vehicle.
        raise InputError(
            f"{folder} holds {listed(splits)}, which are no classes: give them as dataset.path and dataset.test_path."
        )


def folder_labels(files: Sequence[Path], known: Collection[Any]) -> list[Any]:
    """Return the class of each new file, or None outside a folder. All are None if no folder names a `known` one."""
    classes = {str(label).casefold(): label for label in known} | {str(label): label for label in known}
    folders = [tidy(file.parts[0]) if len(file.parts) > 1 else "" for file in files]
    folders = [name if name in classes or name.casefold() not in classes else name.casefold() for name in folders]
    are_classes = not classes.keys().isdisjoint(folders)
    return [classes.get(name, name) if name and are_classes else None for name in folders]


def folder_groups(files: list[Path], y: NDArray[Any], what: str, notes: list[str]) -> NDArray[Any] | None:
    """Group by the level of folders that is likeliest to name subjects. One may have a folder in several classes."""
    inner = [file.parts[1:-1] for file in files]
    if not all(inner):  # Beside loose images, a class's only folder is no subject.
        n_folders = Counter(label for label, _ in set(zip(y, inner, strict=True)))
        inner = [own if n_folders[label] > 1 else () for label, own in zip(y, inner, strict=True)]
    in_folders, chosen = np.array(list(map(bool, inner))), None
    for depth in range(1, max(map(len, inner)) + 1):
        groups = np.array([own[:depth][-1] if own else file.as_posix() for file, own in zip(files, inner, strict=True)])
        if can_hold_out(groups, y) and (chosen is None or _cuts_across(groups[in_folders], chosen[in_folders])):
            chosen = groups
    if chosen is not None:
        notes.append(
            f"{what} in folders of one name inside the classes' folders ({listed(np.unique(chosen[in_folders]))}) stay "
            "in one fold; dataset.group_folders=false overrules that."
        )
    elif any(inner):
        notes.append(
            "The folders inside the classes' folders are too few to hold out. If they are subjects, the score says "
            "nothing of new ones."
        )
    return chosen


def can_hold_out(groups: NDArray[Any], y: NDArray[Any]) -> bool:
    """Tell whether half of the classes have enough folders, and no fold would be left with one class."""
    counts = np.array([len(set(groups[y == label])) for label in np.unique(y)])
    return bool(np.mean(counts >= _ENOUGH_FOLDERS) >= 0.5 and np.count_nonzero(counts > 1) >= 2)


def _cuts_across(inner: NDArray[Any], outer: NDArray[Any]) -> bool:
    """Tell whether many inner folders, such as patients, recur in a few outer ones named by words, such as views."""
    n_pairs, by_words = len(set(zip(inner, outer, strict=True))), not re.search(r"\d", "".join(outer))
    return by_words and n_pairs > len(set(inner)) > len(set(outer))
