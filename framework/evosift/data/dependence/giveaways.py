"""Columns that all but contain the target, while the others say little of it."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from evosift.data.arrays import is_frame, take_columns
from evosift.data.dependence.columns import Column, Floats, columns_at, likely_identifiers
from evosift.data.dependence.findings import pairs_within
from evosift.data.dependence.likeness import Probes
from evosift.data.target import Target

_NEARLY_PERFECT = 0.93  # The agreement of the targets of rows that are neighbours in the column.
_DETERMINED = 0.9  # The share of a column's variance that the classes explain.
_LEADERS = 8
_MOST_NAMED = 3  # More than so many are no slip, but an easy problem.
_FEWEST_ROWS = 30


def find_giveaways(
    X: Any, names: Sequence[str], target: Target, relevance: Floats, skipped: Collection[str]
) -> list[str]:
    """Return the columns that predict nearly perfectly: each alone or, as one-hot columns of the target, together.

    `relevance` is the share of each column's variance that the target explains.
    """
    if len(target.y) < _FEWEST_ROWS:
        return []
    leaders = np.argsort(-relevance, kind="stable")[:_LEADERS].tolist()
    texts = [n for n in likely_identifiers(X) if X.dtypes.iloc[n].kind not in "biuf"] if is_frame(X) else []
    judge = Probes([], np.empty((0, len(target.y))), target)
    columns = [column for column in columns_at(X, names, sorted({*leaders, *texts})) if column.name not in skipped]
    alone = [column.name for column in columns if _agreement(column, judge) >= _NEARLY_PERFECT]
    if target.classes is None:
        return alone if len(alone) <= _MOST_NAMED else []
    indicators = [n for n in np.flatnonzero(relevance >= _DETERMINED).tolist() if names[n] not in skipped]
    if len(indicators) > len(target.classes) + _MOST_NAMED or len(alone) > _MOST_NAMED:
        return []
    flags = [column for column in columns_at(X, names, indicators) if column.codes().max() == 1]
    if len(flags) > 1:
        patterns = np.unique(np.column_stack([flag.codes() for flag in flags]), axis=0, return_inverse=True)[1].ravel()
        if judge.agreement(pairs_within(patterns)) >= _NEARLY_PERFECT:
            alone += [flag.name for flag in flags]
    return list(dict.fromkeys(alone))


def _agreement(column: Column, judge: Probes) -> float:
    codes = column.codes()
    if column.kind == "text":
        pairs = pairs_within(codes + 1)
        return judge.agreement(pairs) if 2 * len(pairs[0]) >= len(codes) else 0.0
    order = np.random.default_rng(0).permutation(len(codes))
    order = order[np.argsort(codes[order], kind="stable")]
    # Each step from one class to the next costs a pair, which is no error.
    n_steps = 0 if judge.target.classes is None else len(judge.target.classes) - 1
    return judge.agreement((order[:-1], order[1:])) + n_steps / len(codes)


def blanked(X: Any, positions: Sequence[int]) -> Any:
    """Return a copy of a table in which some columns are constant."""
    if not is_frame(X):
        keep = np.ones(X.shape[1])
        keep[list(positions)] = 0
        return X.multiply(keep).tocsc() if hasattr(X, "multiply") else np.where(keep > 0, X, X[:1])
    X, constants = X.copy(), take_columns(X, list(positions)).bfill().iloc[0]
    for position, value in zip(positions, constants, strict=True):
        X.iloc[:, position] = value
    return X
