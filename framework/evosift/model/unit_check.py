"""Columns of new rows that seem to be in other units than the training rows."""

from itertools import takewhile
from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import StandardScaler

from evosift.model.preparation import is_identity, leaves
from evosift.model.stored import Model

# In standard deviations of the training rows, whose own median is never more than 1 from their mean.
_FAR, _OFF, _NARROW = 5, 1.5, 0.05
_ROWS_FOR_A_SPREAD = 10
_MOST_NOTES = 5


def unit_notes(model: Model, X: Any) -> list[str]:
    """Name the columns in use that lie far from where a scaler found them, or that have shrunk towards 0."""
    steps = takewhile(_keeps_units, leaves(model.before))
    scaler = next((step for step in steps if isinstance(step, StandardScaler)), None)
    if scaler is None or scaler.var_ is None or not hasattr(scaler, "feature_names_in_"):
        return []
    needed = set(model.inputs)
    used = [i for i, name in enumerate(scaler.feature_names_in_) if name in needed and scaler.var_[i] > 0]
    table = model.conformed(X)[scaler.feature_names_in_[used]]
    medians, means, spreads = table.median().to_numpy(float), scaler.mean_[used], np.sqrt(scaler.var_[used])
    away = np.abs(medians - means) / spreads
    narrow = (table.std().to_numpy(float) < _NARROW * spreads) & (table.nunique().to_numpy() >= _ROWS_FOR_A_SPREAD)
    odd = np.flatnonzero(away > np.where(narrow, _OFF, _FAR))
    notes = [
        f"{table.columns[i]!r} is about {medians[i]:.3g} here, but was {means[i]:.3g} with a standard deviation of "
        f"{spreads[i]:.3g} in training: check its units."
        for i in odd[:_MOST_NOTES]
    ]
    return notes + [f"The same holds for {len(odd) - _MOST_NOTES:,} more column(s)."] * (len(odd) > _MOST_NOTES)


def _keeps_units(step: Any) -> bool:
    """Tell whether a step puts out the file's values, or is the scaler that reads them."""
    return isinstance(step, SimpleImputer | StandardScaler) or is_identity(step)
