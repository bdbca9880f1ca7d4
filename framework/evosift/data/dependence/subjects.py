"""Columns whose values mark clusters of near-equal rows, as a patient's or a speaker's do."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evosift.data.dependence.columns import Column
from evosift.data.dependence.findings import FEWEST_GROUPS, Finding, Indices, Pairs, can_hold_out, pairs_within
from evosift.data.dependence.likeness import Probes

# A heading is only a hint: it spares a column the proof, and never counts against one.
_BEING = re.compile(r"(subject|patient|participant)s?([\W_]*(id|no|number))?", re.IGNORECASE)
_IDENTIFIER = re.compile(r"(?i:(.*[\W_])?id)|.*[a-z](Id|ID)")

_FEW, _MANY, _VERY_MANY = 5, 10, 20  # Levels.
_FAINT, _ALIKE, _NEAR_EQUAL = 0.05, 0.15, 0.5  # The median correlation within a level.
_SIGNIFICANT = 4.0
_SMOOTH = 0.5
_DECIDES = 0.9
_MOST_PARTS_CUT = 3


def names_identifier(name: str) -> bool:
    """Tell whether a column is called what identifiers are called."""
    return bool(_BEING.fullmatch(name) or _IDENTIFIER.fullmatch(name))


@dataclass(frozen=True, eq=False)
class _Candidate:
    column: Column
    title: str
    codes: Indices
    likeness: float
    agreement: float
    cause: str
    is_sure: bool


def find_subjects(columns: Sequence[Column], probes: Probes, apart: Indices | None) -> Finding | None:
    """Find the column that marks the clusters. Pairs of rows in one group of `apart` are known to be alike."""
    judged = (_judge(column, *reading, probes, apart) for column in columns for reading in _readings(column))
    if not (found := [candidate for candidate in judged if candidate is not None]):
        return None
    # Sessions lie within subjects, so of the columns that contain the clearest clusters, the coarsest is the safe one.
    best = max(found, key=lambda candidate: (round(candidate.likeness + candidate.agreement, 1), candidate.codes.max()))
    around = [c for c in found if _nests(best.codes, c.codes) and c.likeness >= best.likeness / 2]
    chosen = min(around, key=lambda candidate: (candidate.codes.max(), candidate.column.is_feature))
    # What is measured once for each subject marks clusters too, and is a fair feature once they are held out.
    codes = [c.column for c in found if _nests(c.codes, chosen.codes) and _is_a_label(c.column)]
    left_out = dict.fromkeys(
        column.name
        for column in codes
        if column.is_feature and (column is best.column or column.kind == "text" or names_identifier(column.name))
    )
    groups = np.where(chosen.codes >= 0, chosen.codes, chosen.codes.max() + np.cumsum(chosen.codes < 0))
    return Finding(
        f"The rows that share {chosen.title} {chosen.cause}",
        f"they are held out together, in {groups.max() + 1:,} groups",
        is_sure=chosen.is_sure,
        groups=groups,
        pairs=_pairs(chosen.codes, apart),
        columns=tuple(left_out),
    )


def _nests(inner: Indices, outer: Indices) -> bool:
    """Tell whether the rows of each inner level nearly always share their outer one."""
    a, b = pairs_within(inner)
    return bool(np.mean(outer[a] == outer[b]) >= _DECIDES)


def _is_a_label(column: Column) -> bool:
    """Tell words, and numbers that count the levels, from measurements."""
    gaps = np.diff(np.unique(column.values[~np.isnan(column.values)]))
    counts_levels = np.mean(np.isclose(gaps, gaps.min(), rtol=1e-3)) >= 0.75
    return column.kind != "number" or names_identifier(column.name) or bool(counts_levels)


def _names_beings(column: Column, codes: Indices, probes: Probes) -> bool:
    """Tell a heading that speaks of subjects, above their codes: S1 is a subject, and History is not."""
    if not column.is_feature and (column.name.casefold() in ("group", "groups") or _BEING.fullmatch(column.name)):
        return True
    if not _BEING.fullmatch(column.name) or column.levels is None:
        return bool(_BEING.fullmatch(column.name))
    are_codes = len(column.levels) >= _MANY or all(re.search(r"\d", str(level)) for level in column.levels)
    return are_codes or probes.agreement(pairs_within(codes)) >= _DECIDES


def _readings(column: Column) -> Iterator[tuple[str, Indices]]:
    """Yield a column's levels, and those of its words without their last parts, as in `P07_visit2`."""
    import pandas as pd

    yield f"a value of {column.name!r}", (codes := column.codes())
    if column.levels is None or len(column.levels) < max(_MANY, len(codes) / _VERY_MANY):
        return
    stems = pd.Series(column.levels).astype(str)
    for _ in range(_MOST_PARTS_CUT):
        shorter = stems.str.replace(r"[\W_]+[^\W_]*$", "", regex=True)
        if shorter.equals(stems):
            return
        stems, (of_level, distinct) = shorter, pd.factorize(shorter)
        if len(distinct) < len(column.levels):
            yield f"the start of {column.name!r}, such as {distinct[0]!r},", np.where(codes >= 0, of_level[codes], -1)


def _judge(column: Column, title: str, codes: Indices, probes: Probes, apart: Indices | None) -> _Candidate | None:
    sizes, n_rows = np.bincount(codes[codes >= 0]), len(codes)
    n_levels, names_beings = len(sizes), _names_beings(column, codes, probes)
    is_stem = column.levels is not None and n_levels < len(column.levels)
    hinted = not is_stem and (
        n_levels >= FEWEST_GROUPS if names_beings else names_identifier(column.name) and n_levels >= _MANY
    )
    if n_levels < (FEWEST_GROUPS if hinted else _FEW) or sizes.max() == 1 or 2 * sizes.max() > n_rows:
        return None
    if not hinted and 2 * sizes[sizes > 1].sum() < n_rows:
        return None
    if len((pairs := _pairs(codes, apart))[0]) < (1 if hinted else _MANY):
        return None

    within, agreement = probes.likeness(pairs, column.name), probes.agreement(pairs)
    needed = _likeness_needed(column, n_levels, agreement)
    marks_clusters = within.z >= _SIGNIFICANT and (within.median >= needed or within.quantile(0.75) >= needed + 0.4)
    # With few rows of each of many values, "this value decides the target" cannot be told from "this is a subject".
    is_a_name = n_levels >= max(_MANY, min(_VERY_MANY, n_rows / n_levels))
    decides = is_a_name and agreement >= (_DECIDES if column.is_feature else _NEAR_EQUAL)
    if column.kind != "text" and not hinted and (marks_clusters or decides):
        # The rows of a measurement are as like those of the next value as like each other.
        neighbours = _with_next_level(codes)
        across = probes.likeness(neighbours, column.name)
        marks_clusters = marks_clusters and bool(across.by_column.mean() < _SMOOTH * within.by_column.mean())
        decides = decides and probes.agreement(neighbours) < _SMOOTH * agreement
    if not (marks_clusters or decides or hinted) or not can_hold_out(codes + 1, probes.target):
        return None

    if marks_clusters:
        is_sure = hinted or not column.is_feature or (n_levels >= _MANY and within.median >= _NEAR_EQUAL)
        cause = f"are alike (median correlation {within.median:.2f})"
    else:
        is_sure = hinted and (decides or names_beings)
        cause = "share their target, as a subject's would" if decides else "are, by that heading, one subject's"
    return _Candidate(column, title, codes, max(within.median, 0), agreement, cause, is_sure)


def _likeness_needed(column: Column, n_levels: int, agreement: float) -> float:
    """Return the median correlation from which levels are clusters, given how far they agree in the target.

    A few clusters may well be true categories, and a column that is no feature costs nothing to group by. Where
    the level goes with the target, many columns together betray it through the faintest likeness.
    """
    if not _is_a_label(column):
        return _NEAR_EQUAL
    if n_levels < _MANY:
        return _FAINT if agreement >= _DECIDES else _NEAR_EQUAL
    return _FAINT if agreement >= _DECIDES or not column.is_feature else _ALIKE


def _pairs(codes: Indices, apart: Indices | None) -> Pairs:
    a, b = pairs_within(codes)
    new = slice(None) if apart is None else apart[a] != apart[b]
    return a[new], b[new]


def _with_next_level(codes: Indices) -> Pairs:
    """Pair each row with one of the next higher value."""
    rows = np.flatnonzero(codes >= 0)
    rows = rows[np.argsort(codes[rows], kind="stable")]
    sizes, own = np.bincount(codes[rows]), rows[codes[rows] < codes.max()]
    following = codes[own] + 1
    places = (np.cumsum(sizes) - sizes)[following] + np.random.default_rng(0).integers(sizes[following])
    return own, rows[places]
