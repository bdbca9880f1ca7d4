"""The columns that are no features, as a study gets them: they may show which rows depend on each other."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift_plugins.datasets.columns.identifiers import kind_of
from evosift_plugins.datasets.columns.non_features import is_free_text
from evosift_plugins.datasets.formats.cells import Cells

_MOST_CLUES = 100  # Whole blocks of measurements may be ignored, and each clue costs a study some sorting.
_EXACT_IN_A_FLOAT = 2**53


def read_clues(parts: Sequence[Cells], names: Sequence[str]) -> dict[str, NDArray[Any]]:
    """Return columns of the training rows, then of the test rows, as numbers or words with NaN for gaps."""
    if len(names) > _MOST_CLUES:
        names = sorted(names, key=lambda name: kind_of(parts[0], name) == "fractions")[:_MOST_CLUES]
    return {name: _typed(_joined(parts, name), name) for name in names}


def _joined(parts: Sequence[Cells], name: str) -> Cells:
    """Put a column's parts end to end, so that they are read alike. A test file may lack it."""
    columns = [part.column(name) if name in part.columns else np.full(len(part), np.nan) for part in parts]
    return replace(parts[0], columns={name: np.concatenate(columns)}, matrix=None)


def _typed(cells: Cells, name: str) -> NDArray[Any]:
    column = cells.column(name)
    if cells.holds_objects(name) and is_free_text(cells, name):
        return column
    parsed = cells.parse(name)
    values = np.where(np.isfinite(parsed.values), parsed.values, np.nan)
    loses_digits = column.dtype.kind != "f" and (np.abs(values) > _EXACT_IN_A_FLOAT).any()
    if loses_digits and column.dtype.kind in "iu":
        return column
    has_words = 10 * parsed.words.total() > len(column)  # Fewer are slips among numbers.
    return cells.text(name).objects() if has_words or loses_digits else values
