"""The targets of extractors that learn from them. `who` names the one that asks, for messages."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift import InputError, looks_continuous
from evosift_plugins.extractors.base import Floats, Indices


def rows_by_class(y: Any, n_rows: int, who: str) -> list[Indices]:
    """Return the rows of each of two or more classes."""
    labels = _labels(y, n_rows, who)
    for label in dict.fromkeys(labels.tolist()):
        if isinstance(label, float) and not label.is_integer():
            raise InputError(f"{who} needs class labels, not {label}: for regression use best_basis.")
    _, codes, counts = np.unique(labels, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        raise InputError(f"{who} got one class, {labels[0]}: give it rows of two or more.")
    return np.split(np.argsort(codes, kind="stable"), np.cumsum(counts)[:-1])


def target_columns(y: Any, n_rows: int, who: str) -> Floats:
    """Return measurements as one column, and classes as indicators of unit length, so that each weighs the same."""
    labels = _labels(y, n_rows, who)
    if labels.dtype.kind in "iuf" and looks_continuous(labels):
        return labels[:, None] / np.abs(labels).max()
    classes = rows_by_class(labels, n_rows, who)
    indicators = np.zeros((n_rows, len(classes)))
    for column, members in enumerate(classes):
        indicators[members, column] = len(members) ** -0.5
    return indicators


def _labels(y: Any, n_rows: int, who: str) -> NDArray[Any]:
    import pandas as pd

    if y is None:
        raise InputError(f"{who} requires y to be passed, but the target y is None: give labels.")
    labels = np.asarray(y).ravel()
    if len(labels) != n_rows:
        raise InputError(f"{who} got {n_rows} rows but {len(labels)} labels: give one for each.")
    for label in dict.fromkeys(labels.tolist()):
        if pd.isna(label) or label in (np.inf, -np.inf):
            raise InputError(f"{who} got the label {label}: drop the rows that have no class.")
    return labels
