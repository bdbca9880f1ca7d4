"""The target column: which it is, which task it sets, and its values."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from evosift import InputError, NewRows, looks_continuous
from evosift_plugins.datasets.columns.weights import checked_weights
from evosift_plugins.datasets.formats.cells import TARGET_NAMES, Cells, name_key
from evosift_plugins.datasets.formats.values import Parsed, holds_categories, tidy
from evosift_plugins.datasets.messages import counted, respelt

Task = Literal["classification", "regression"]


@dataclass(frozen=True, eq=False)
class Labels:
    """The labels of the rows that have one."""

    name: str
    y: NDArray[Any]
    task: Task
    task_is_guessed: bool = False
    """True if the labels are whole numbers, and nothing says whether they are classes."""

    @cached_property
    def classes(self) -> list[Any] | None:
        return sorted(np.unique_values(self.y).tolist()) if self.task == "classification" else None

    @cached_property
    def codes(self) -> NDArray[Any]:
        """`y` as numbers."""
        return self.y if self.classes is None else np.searchsorted(self.classes, self.y)

    @cached_property
    def order(self) -> NDArray[np.intp]:
        """The rows, sorted by `y`."""
        return np.argsort(self.codes, kind="stable")


def target_by_name(cells: Cells, taken: Collection[str]) -> str | None:
    """Return the column that the file's format makes the target, or the one that is called class, label or target."""
    if cells.target is not None and cells.target not in taken:
        return cells.target
    named = cells.columns if cells.named else cells.beside
    names = [name for name in named if name_key(name) in TARGET_NAMES and name not in taken]
    names = [name for name in names if name_key(name) != "labels"] or names
    return names[0] if len(names) == 1 else None


def as_spelt(cells: Cells, name: str) -> Cells:
    """Declare the values of a column to be its classes, as they are spelt: NA too."""
    levels = [*cells.text(name, exact=True).levels, "NA"]
    return replace(cells, levels={**cells.levels, name: levels}, categorical={*cells.categorical, name})


def read_target(cells: Cells, name: str, task: Task | None, notes: list[str]) -> tuple[Labels, Cells]:
    """Return the target of a training file, and the rows that have a label."""
    y: NDArray[Any]
    values: NDArray[Any]
    parsed = cells.parse(name)
    truths = {tidy(cell).lower() for cell in cells.column(name)[:100]} & {"true", "false"}
    task = task or _declared_task(cells, name)
    guessed = False
    if task != "regression" and (truths or _needs_words(cells, name, parsed, task)):
        text = cells.text(name)
        _check_na(cells, name, text.levels, notes)
        notes += respelt(name, text.replaced)
        labelled, values = text.present, np.array(text.levels)
        y, found = text.strings()[labelled], "classification"
    else:
        y = cells.numbers(name, parsed, ", or set dataset.task=classification" * (task is None))
        labelled = ~np.isnan(y)
        y = y[labelled]
        found = task or ("regression" if looks_continuous(y) else "classification")
        guessed = task is None and not (y % 1).any()
        values = np.unique(y)
    if len(values) < 2:
        held = f"only the value {tidy(values[0])!r}" if len(values) else "no values"
        raise InputError(f"The target {name!r} of {cells.path.name} has {held}: name another with dataset.target.")
    if found == "regression":
        if task is None:
            notes.append("The target is continuous, so this is regression; dataset.task=classification overrules that.")
        squares = ((y - y.mean()) / np.ptp(y)) ** 2
        if len(y) >= 30 and 2 * squares.max() > squares.sum():
            notes.append(
                f"One value of the target, {tidy(y[squares.argmax()])}, makes up most of its variance, and so rules "
                "R² and the search. If it is a code or a slip, list it in dataset.missing."
            )
        return Labels(name, y, "regression", guessed), only_labelled(cells, labelled, notes)
    if len(values) > max(10, 0.75 * len(y)):
        raise InputError(
            f"The target {name!r} has {len(values):,} different values in {len(y):,} rows, "
            "too many to be classes: name another with dataset.target."
        )
    if y.dtype.kind == "f":
        if task is None and len(values) > 5 and np.ptp(np.unique_counts(y).counts):
            notes.append(f"The target's {len(values)} values are classes; dataset.task=regression overrules that.")
        y = _as_classes(y)
    return Labels(name, y, "classification", guessed), only_labelled(cells, labelled, notes)


def _declared_task(cells: Cells, name: str) -> Task | None:
    if name in cells.continuous:
        return "regression"
    return "classification" if name in cells.categorical or name in cells.levels else None


def _needs_words(cells: Cells, name: str, parsed: Parsed, task: Task | None) -> bool:
    """Tell whether numbers cannot stand for the classes: some are words, or declared apart, as 1 and 01 may be."""
    if parsed.words:
        return task is not None or holds_categories(parsed)
    return name in cells.levels and len(cells.text(name).levels) > len(
        np.unique(parsed.values[~np.isnan(parsed.values)])
    )


def na_would_fit(classes: list[str]) -> bool:
    """Tell whether most classes are two capitals, such as EU and AS."""
    return 2 * sum(bool(re.fullmatch("[A-Z]{2}", label)) for label in classes) > len(classes)


def _check_na(cells: Cells, name: str, classes: list[str], notes: list[str]) -> None:
    """R writes NA for a missing label. Among codes like it, it is as likely a class."""
    if "NA" in (*classes, *cells.asked_missing) or not (n_rows := int((cells.column(name) == "NA").sum())):
        return
    doubt = f"In {cells.path.name}, the target {name!r} is 'NA' in {counted(n_rows, 'row')}"
    if na_would_fit(classes):
        raise InputError(
            f"{doubt}, which may be a class or no label: set dataset.missing=NA for no label. For a class, rename it "
            "or list a table's target in dataset.text."
        )
    notes.append(f"{doubt}, taken for no label. If it is a class, rename it or list a table's target in dataset.text.")


def read_labels(cells: Cells, name: str, classes: list[Any] | None) -> tuple[NDArray[Any], NDArray[np.bool_]]:
    """Return the labels of another file, spelt like the training `classes`, and which rows have one."""
    if classes is None or not isinstance(classes[0], str):
        y = cells.numbers(name)
        labelled = ~np.isnan(y)
        return y[labelled] if classes is None else _as_classes(y[labelled]), labelled
    text = cells.text(name, classes)
    return text.strings()[text.present], text.present


def with_labels(rows: NewRows, cells: Cells, name: str, classes: list[Any] | None) -> NewRows:
    """Return new rows with whatever labels their file has, and the weights of those."""
    if name not in cells.columns:
        return rows
    try:
        y, labelled = read_labels(cells, name, classes)
    except InputError:  # New rows need no label, so a placeholder is no fault.
        note = f"Some rows have no usable {name!r}, so the labels are not used: list placeholders in dataset.missing."
        return replace(rows, notes=(*rows.notes, note))
    if not len(y):
        return rows
    places = np.flatnonzero(labelled)
    return replace(rows, y=y, labelled=None if labelled.all() else places, weights=checked_weights(cells.take(places)))


def only_labelled(cells: Cells, labelled: NDArray[np.bool_], notes: list[str]) -> Cells:
    """Leave out the rows without a label, and say so."""
    if not labelled.any():
        raise InputError(f"No row of {cells.path.name} has a label: add the labels, or predict it with task=apply.")
    if not labelled.all():
        notes.append(f"Left out {counted(int((~labelled).sum()), 'row')} of {cells.path.name} without a label.")
    return cells.take(np.flatnonzero(labelled))


def _as_classes(y: NDArray[np.float64]) -> NDArray[Any]:
    """scikit-learn takes fractions for a continuous target, so such classes become text."""
    whole = not (y % 1).any() and bool((np.abs(y) < 2**53).all())
    return y.astype(np.int64) if whole else np.array([tidy(value) for value in y])
