"""Whether a fitted model holds training rows, which whoever is given its file can then read."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from sklearn.impute import KNNImputer

from evosift.model.fitted import FittedProcedure

# The fitted attributes by which an estimator shows that it keeps rows: evosift's own, then scikit-learn's.
_SIGNS_OF_ROWS = ("prototypes_", "support_vectors_", "n_samples_fit_", "X_fit_", "X_train_", "X_", "component_indices_")


def held_rows_note(fitted: FittedProcedure) -> str | None:
    """Return a warning if any step, or any estimator inside one, keeps training rows."""
    parts = _parts([fitted.before, fitted.after], {})
    holders = dict.fromkeys(type(part).__name__ for part in parts if _holds_rows(part))
    if not holders:
        return None
    return (
        f"The model holds training rows, because {' and '.join(holders)} predicts from them. Whoever has its file can "
        "read their features: share it only as you would share the data, or use classifier=auto, which holds none."
    )


def warn_of_held_rows(fitted: FittedProcedure) -> None:
    """Tell the caller of a public function that has just written the model."""
    if note := held_rows_note(fitted):
        warnings.warn(note, stacklevel=3)


def _holds_rows(part: Any) -> bool:
    if hasattr(part, "holds_training_rows"):
        return bool(part.holds_training_rows)
    if isinstance(part, KNNImputer):  # It shows no public sign.
        return True
    return any(vars(part).get(name) is not None for name in _SIGNS_OF_ROWS)


def _parts(value: Any, seen: dict[int, Any]) -> Iterator[Any]:
    """Yield every object with attributes that can be reached from `value`."""
    if id(value) in seen or isinstance(value, type):
        return
    seen[id(value)] = value
    if isinstance(value, Mapping):
        inner = list(value.values())
    elif isinstance(value, list | tuple):
        inner = list(value)
    elif isinstance(value, np.ndarray):
        inner = list(value.flat) if value.dtype == object else []
    elif hasattr(value, "__dict__"):
        yield value
        inner = list(vars(value).values())
    else:
        return
    for item in inner:
        yield from _parts(item, seen)
