"""Rows that are like their neighbours, in the file or in time."""

from collections.abc import Sequence

import numpy as np

from evosift.data.dependence.columns import Column, Floats
from evosift.data.dependence.findings import Finding, Indices, Pairs, can_hold_out
from evosift.data.dependence.likeness import Probes, ranks_of, without_trend
from evosift.data.target import Target

_FEWEST_ROWS = 30
_ALIKE, _NEAR_EQUAL = 0.3, 0.6  # Correlations of successive rows. Gene tables that are sorted by batch reach 0.25.
_FAINT, _BEYOND_DOUBT = 0.15, 0.8
_FORGOTTEN = 0.1
_SIGNIFICANT = 4.0
_FEWEST_STRETCHES, _MOST_STRETCHES = 5, 40
_MEMORIES_IN_A_STRETCH = 8
_MOST_KEYS = 3


def find_order(
    times: Floats, title: str, columns: Sequence[Column], probes: Probes, apart: Indices | None
) -> Finding | None:
    """Judge the rows in the order of their times. Pairs of rows in one group of `apart` are known to be alike."""
    order = np.argsort(times, kind="stable")
    pairs = _at_lag(order, 1, apart)
    if len(order) < _FEWEST_ROWS or len(pairs[0]) < _FEWEST_ROWS / 3:
        return None
    least = max(_FORGOTTEN, 2.5 / np.sqrt(len(pairs[0])))
    if probes.agreement(pairs) < least:  # Like neighbours with unlike targets give nothing away.
        return None
    # Rows that were sorted by some column are alike in all that is related to it, and independent nevertheless.
    keys = [column for column in columns if column.kind != "date" and _is_sorted(column.values[order])][:_MOST_KEYS]
    key_ranks, probes = [ranks_of(key.values) for key in keys], probes.without([key.name for key in keys])
    probes = Probes(probes.names, without_trend(probes.table, key_ranks), probes.target).scaled()
    likeness = probes.likeness(pairs)
    # A target that wanders is half of the proof. One that is sorted is none, since tables are often kept so.
    wanders = _wanders(probes, order, pairs, key_ranks, max(_ALIKE, least))
    most_are_alike = likeness.median >= (_FAINT if wanders else _ALIKE) or likeness.quantile(0.75) >= _NEAR_EQUAL
    alike = most_are_alike and likeness.z >= _SIGNIFICANT
    if not alike and not (wanders and likeness.quantile(1) >= max(_NEAR_EQUAL, 2 * least)):
        return None
    memory = _memory(order, probes, 0.75 if alike else 1)
    count = int(np.clip(len(order) / (_MEMORIES_IN_A_STRETCH * memory), _FEWEST_STRETCHES, _MOST_STRETCHES))
    stretches = cut_into_stretches(order, count, probes)
    # Beside a long memory, a model that is trained on both sides of a stretch would still know its ends.
    is_one_line = np.count_nonzero(np.diff(stretches[order]) < 0) == 0
    gap = min(memory, len(order) // 10) if is_one_line and count <= 2 * _FEWEST_STRETCHES else 0
    for together in (np.unique(times, return_inverse=True)[1], apart):
        stretches = _keeping_together(stretches, together)
    if not can_hold_out(stretches, probes.target):
        return None
    return Finding(
        f"Rows that follow each other {title} are alike in their target and in "
        + (f"their features (median correlation {likeness.median:.2f})" if alike else "some features"),
        f"they are held out in {stretches.max() + 1} stretches"
        + f", with a gap of {gap:,} rows to the training rows" * (gap > 0),
        is_sure=likeness.median >= _BEYOND_DOUBT,
        groups=stretches,
        pairs=pairs,
        spans=np.argsort(order)[:, None] + np.array([0, gap + 1]) if gap else None,
    )


def has_one_run_each(order: Indices, target: Target) -> bool:
    """Tell whether the rows are sorted by their target."""
    in_order = target.encoded[order]
    if target.regression:
        return _is_sorted(in_order)
    return bool(np.count_nonzero(np.diff(in_order)) < len(np.unique(in_order)))


def _is_sorted(values: Floats) -> bool:
    """Tell whether values go one way, perhaps starting again for each value of a first key."""
    steps = np.diff(values[~np.isnan(values)])
    rises, falls = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
    return bool(0 < max(rises, falls) >= 10 * min(rises, falls))


def _wanders(probes: Probes, order: Indices, pairs: Pairs, keys: Sequence[Floats], least: float) -> bool:
    """Tell whether the target runs in stretches that no sorting explains."""
    if has_one_run_each(order, probes.target):
        return False
    (left,) = without_trend(probes.target_ranks[None], keys)
    return bool(left[pairs[0]] @ left[pairs[1]] >= least * (left[pairs[0]] @ left[pairs[0]]) > 0)


def _at_lag(order: Indices, lag: int, apart: Indices | None = None) -> Pairs:
    a, b = order[:-lag], order[lag:]
    new = slice(None) if apart is None else apart[a] != apart[b]
    return a[new], b[new]


def _memory(order: Indices, probes: Probes, share: float) -> int:
    """Return after about how many rows this share of the columns has forgotten its values."""
    lag, forgotten = 1, max(_FORGOTTEN, 2.5 / np.sqrt(len(order)))
    while 2 * lag < len(order) and probes.likeness(_at_lag(order, lag)).quantile(share) >= forgotten:
        lag *= 2
    return lag


def _keeping_together(stretches: Indices, groups: Indices | None) -> Indices:
    """Move each group into the stretch of its first row, unless the groups run across most stretches."""
    if groups is None:
        return stretches
    _, first_rows, codes = np.unique(groups, return_index=True, return_inverse=True)
    moved = np.unique(stretches[first_rows][codes], return_inverse=True)[1]
    return moved if 2 * moved.max() >= stretches.max() else stretches


def cut_into_stretches(order: Indices, count: int, probes: Probes) -> Indices:
    """Number about `count` stretches: of all rows or, if too few of those would have each class, of each class."""
    stretches, target = np.empty(len(order), np.intp), probes.target
    stretches[order] = _cut(order, count, probes)
    if not target.regression and not can_hold_out(stretches, target):
        for code in range(target.encoded.max() + 1):
            own = order[target.encoded[order] == code]
            stretches[own] = code * len(order) + _cut(own, max(count // 2, _FEWEST_STRETCHES), probes)
    return np.unique(stretches, return_inverse=True)[1]


def _cut(rows: Indices, count: int, probes: Probes) -> Indices:
    """Cut where successive rows differ most, near even distances, so that a subject's rows stay together."""
    count, starts = min(count, len(rows)), np.zeros(len(rows), np.intp)
    reach = len(rows) / max(count, 1) / 2
    for number in range(1, count):
        near = np.arange(
            max(round((2 * number - 0.9) * reach), 1), min(round((2 * number + 0.9) * reach) + 1, len(rows))
        )
        jumps = np.abs(probes.table[:, rows[near]] - probes.table[:, rows[near - 1]]).sum(axis=0)
        starts[near[np.argmax(jumps)]] = 1
    return np.cumsum(starts)
