"""How much each row counts: a column that the user names, or the weights that an ARFF file gives its rows."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from evosift import InputError
from evosift_plugins.datasets.formats.cells import Cells
from evosift_plugins.datasets.formats.values import tidy


def weighted_by(cells: Cells, name: str | None) -> Cells:
    """Make the column `name`, if the file has it, the weights of the rows."""
    if name is None or name not in cells.columns:
        return cells
    return replace(cells, weights=cells.numbers(name, other_fix=", or name another column as dataset.weights"))


def checked_weights(cells: Cells) -> NDArray[np.float64] | None:
    """Return the weights of rows that will be fitted or scored."""
    if cells.weights is None:
        return None
    if (bad := ~(np.isfinite(cells.weights) & (cells.weights >= 0))).any():
        row = int(bad.argmax())
        held = f"the weight {weight}" if (weight := tidy(cells.weights[row])) else "no weight"
        raise InputError(f"In {cells.path.name}, data row {cells.row_number(row)} has {held}: give a number from 0.")
    if not cells.weights.any():
        raise InputError(f"In {cells.path.name}, every labelled row has the weight 0: give some a greater one.")
    return cells.weights


def read_weights(parts: list[Cells], name: str | None, notes: list[str]) -> NDArray[np.float64] | None:
    """Return the weights of the training rows, then of the test rows. A file without any weighs its rows alike."""
    found = [checked_weights(weighted_by(part, name)) for part in parts]
    if all(own is None for own in found):
        return None
    notes.append(f"Rows count by {'the weights that the file gives them' if name is None else repr(name)}.")
    weights = []
    for part, own in zip(parts, found, strict=True):
        if own is None:
            notes.append(f"{part.path.name} has no weights, so its rows count alike.")
        weights.append(np.ones(len(part)) if own is None else own)
    return np.concatenate(weights)
