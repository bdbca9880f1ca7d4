"""Whether a target of numbers means classes or values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift.data.arrays import unboxed

_FEW_CLASSES = 10
_PERCENTAGES_REACH = 90


def is_regression(y: Any, scoring: Any) -> bool:
    """Apply `looks_continuous`, the rule that the readers apply too, unless a named scorer settles whole numbers."""
    values = unboxed(np.asarray(y))
    if values.dtype.kind not in "iuf" or not len(values := values[np.isfinite(values)]):
        return False
    if isinstance(scoring, str) and not (values % 1).any():
        return is_for_values(scoring)
    return looks_continuous(values)


def is_for_values(scoring: str) -> bool:
    """Tell whether a named scorer is one of regression."""
    return scoring in ("r2", "explained_variance") or "_error" in scoring.partition(":")[0] or "_deviance" in scoring


def default_scoring(regression: bool) -> str:
    return "r2" if regression else "accuracy"


def task_notes(y: NDArray[Any], regression: bool) -> list[str]:
    """Say how a target of whole numbers was read, where it could have been meant otherwise."""
    if y.dtype.kind not in "iuf" or (y % 1).any():
        return []
    if regression:
        return ["The target's whole numbers were taken for values; scoring='accuracy' makes them classes."]
    counts = np.unique_counts(y).counts
    if len(counts) > _FEW_CLASSES and np.ptp(counts):
        return [f"The target's {len(counts)} whole numbers were taken for classes; scoring='r2' makes them values."]
    return []


def looks_continuous(y: NDArray[Any]) -> bool:
    """Tell whether finite numbers are more likely measurements than the labels of classes."""
    values, counts = np.unique(y, return_counts=True)
    if (values % 1).any():
        return True
    if len(values) <= 20:
        return len(values) > _FEW_CLASSES and 2 * len(values) > len(y)
    # Many classes are either all of one size, or numbered from 0 or 1 and hardly ever alone.
    if counts.min() == counts.max() > 1:
        return False
    numbered = values[0] in (0, 1) and values[-1] <= 1.1 * len(values) and np.mean(counts == 1) < 0.1
    # Percentages are numbered so too, but are not as evenly shared as classes that were collected on purpose.
    percentages = values[-1] >= _PERCENTAGES_REACH and counts.var() > counts.mean() / 4
    return bool(not numbered or percentages or _is_a_hump(counts))


def _is_a_hump(counts: NDArray[np.intp]) -> bool:
    """Tell whether counts rise and fall smoothly, as those of marks or ages do and those of classes hardly ever."""
    tenth = len(counts) // 10
    ends = max(np.median(counts[: tenth + 1]), np.median(counts[-tenth - 1 :]))
    if 3 * ends > np.quantile(counts, 0.8):
        return False
    return bool(np.corrcoef(np.log(counts[1:]), np.log(counts[:-1]))[0, 1] > 0.7)
