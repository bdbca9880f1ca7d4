"""Columns that say when a row was taken, or which it is: clocks, counters and sample numbers."""

from typing import Any, Literal

import numpy as np
from scipy import sparse

from evosift.data.arrays import as_numbers, is_frame, take_rows
from evosift.data.dependence.columns import Floats

Clock = Literal["even", "uneven"]
"""An even one is nothing else. An uneven one may be a flatly distributed measurement by which rows are sorted."""

_FEWEST_TICKS = 20
_MOSTLY = 0.9
_PROBED_ROWS = 24


def find_clock(values: Floats) -> Clock | None:
    """Tell whether a column of numbers, on any scale, is a clock."""
    values = values[np.isfinite(values)]
    distinct = np.unique(values)
    if len(distinct) < _FEWEST_TICKS:
        return None
    steps = np.diff(values)
    steps = steps[steps != 0]
    if _are_even(steps) and len(steps) >= _MOSTLY * (len(values) - 1):  # It may start again, with each recording.
        return "even"
    if len(distinct) < _MOSTLY * len(values):
        return None
    if _are_even(gaps := np.diff(distinct), share=0.75, slack=0.01) and len(values) >= 2 * _FEWEST_TICKS:
        return "even"  # A counter in shuffled rows, of which some may be gone.
    if max(np.mean(steps > 0), np.mean(steps < 0)) < _MOSTLY:
        return None
    # The values of a sorted measurement thin out towards an end, and those of a clock do not.
    tenth = max(len(gaps) // 10, 5)
    ends, middle = (
        max(gaps[:tenth].mean(), gaps[-tenth:].mean()),
        np.median([p.mean() for p in np.array_split(gaps, 10)]),
    )
    return "uneven" if ends < middle * (1 + 3 / np.sqrt(tenth)) else None


def _are_even(steps: Floats, share: float = _MOSTLY, slack: float = 0.5) -> bool:
    typical = np.median(steps)
    return bool(typical != 0 and np.mean(np.abs(steps - typical) <= slack * abs(typical)) >= share)


def run_one_way(X: Any) -> list[int]:
    """Return the columns that rise or fall through a table's first rows: all that a wide one is searched for."""
    if sparse.issparse(X):
        return []
    head = take_rows(X, slice(_PROBED_ROWS))
    numeric = np.flatnonzero([dtype.kind in "iuf" for dtype in X.dtypes]) if is_frame(X) else np.arange(X.shape[1])
    if (numbers := as_numbers(head.iloc[:, numeric] if is_frame(X) and len(numeric) < X.shape[1] else head)) is None:
        return []
    steps = np.diff(numbers, axis=0)
    one_way = np.maximum((steps > 0).mean(axis=0), (steps < 0).mean(axis=0)) >= _MOSTLY
    return numeric[one_way][:_PROBED_ROWS].tolist()
