"""A table as finite numbers on one scale, for the models that multiply and add: one-hot levels, and flags for gaps."""

from typing import Any

import numpy as np

from evosift.scoring import Floats, Indices
from evosift_plugins.classifiers.tabular.table import Table

Expansion = dict[str, Any]
"""For each column that is put out: its `source`, what it flags (`level`), and its `mean` and `scale`."""

NUMBER, GAP = -1, -2
_LEAST_FLAG_SCALE = 0.35  # Standardising a rare level would give its few rows a large say.


def learn_expansion(table: Table) -> Expansion:
    values, is_category = table.values, table.n_levels > 0
    gaps = np.flatnonzero(np.isnan(values).any(axis=0))
    levels = [(column, level) for column in np.flatnonzero(is_category) for level in range(table.n_levels[column])]
    flags = np.array([*levels, *((column, GAP) for column in gaps)], np.intp).reshape(-1, 2)
    numbers = np.flatnonzero(~is_category)
    source, level = np.r_[numbers, flags[:, 0]], np.r_[np.full(len(numbers), NUMBER), flags[:, 1]]
    raw = _raw(values, source, level)
    if len(gaps):
        present = ~np.isnan(raw)
        raw = np.where(present, raw, np.nansum(raw, axis=0) / np.maximum(present.sum(axis=0), 1))
    mean, spread = raw.mean(axis=0), (raw - raw[0]).std(axis=0)
    scale = np.where(level == NUMBER, spread, np.maximum(spread, _LEAST_FLAG_SCALE))
    varies = np.flatnonzero(spread > 0) if (spread > 0).any() else np.zeros(1, np.intp)
    scale = np.where(spread > 0, scale, np.inf)
    return {"source": source[varies], "level": level[varies], "mean": mean[varies], "scale": scale[varies]}


def expand(expansion: Expansion, table: Table) -> Floats:
    """Return standardised columns, with 0 for a gap."""
    standard = _raw(table.values, expansion["source"], expansion["level"]) - expansion["mean"]
    standard /= expansion["scale"]
    standard[np.isnan(standard)] = 0
    return standard


def _raw(values: Floats, source: Indices, level: Indices) -> Floats:
    if len(source) == values.shape[1] and (level == NUMBER).all():
        return values
    raw = values[:, source]
    raw[:, level >= 0] = raw[:, level >= 0] == level[level >= 0]
    raw[:, level == GAP] = np.isnan(raw[:, level == GAP])
    return raw
