"""Columns that would let a classifier recognise a row or read off its label."""

import re
from enum import Enum
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.stats import rankdata

from evosift_plugins.datasets.columns.labels import Target, Task
from evosift_plugins.datasets.formats.cells import Cells
from evosift_plugins.datasets.formats.values import Text
from evosift_plugins.datasets.limits import dense

MOST_CATEGORIES = 1000

_MANY_NAMES = 10
_ENOUGH_GROUPS_PER_CLASS = 3
_FEW_SUBJECTS = 3
_PROBED_PAIRS = 12
_MANY_CODES = 20
_NUMBER = r"[\W_]*(id|no\.?|nr\.?|nbr|num|number|code|key|#)"
_BEING = "subj|subject|patient|participant|person|respondent|volunteer|donor|animal|mouse|rat"
_SUBJECT = re.compile(rf"({_BEING})({_NUMBER})?|(.*[\W_])?({_BEING}|usubj|pat|pt){_NUMBER}", re.IGNORECASE)
# With few values these may be something else: PID is also a party, and a hospital has a number too.
_RECORD = re.compile(
    rf"[eprs]?id|mrn|seqn|(record|case)({_NUMBER})?|(({_BEING})[\W_]?)?name"
    rf"|(medical[\W_]?record|nhs|hospital|chart|study|user|customer|client|member|employee|student){_NUMBER}",
    re.IGNORECASE,
)
# NO in capitals is nitric oxide.
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uid|uuid|identifier)|id([\W_].*|\d+)|index|idx|nr\.?|#|unnamed: \d+|sr?\W+no\.?"
    rf"|(row|sample|sample code|serial)({_NUMBER})?|(encounter|specimen|accession){_NUMBER})"
    r"|[Nn]o\.?|NO\.|.*[a-z](Id|ID)"
)
_NO_SUBJECT = re.compile(
    rf"index|idx|unnamed: \d+|(row|.*(type|category|status|source|disposition|site|cent(er|re)|region))({_NUMBER})?",
    re.IGNORECASE,
)


class Leak(Enum):
    """Why a column is no feature. Those whose values repeat come first, from the likeliest to name subjects."""

    SUBJECTS = "which names subjects with several rows"
    RECORDS = "an identifier that several rows share"
    NAMES = "whose names give the target away"
    REPEATS = "which looks like an identifier, and repeats"
    IDENTIFIER = "an identifier or free text"
    COPY = "a copy of the target"


def find_leak(name: str, column: NDArray[Any] | Text, target: Target) -> Leak | None:
    """Judge a column of numbers, of categories or, if it holds objects, of free text."""
    import pandas as pd

    free = not isinstance(column, Text) and column.dtype == object
    if not free and _copies_target(column, target):
        return Leak.COPY
    identifies, named = free or _is_identifier(name, column), names_identifier(name)
    if not (identifies or named or isinstance(column, Text)):
        return None
    codes = column.codes if isinstance(column, Text) else pd.factorize(column)[0]
    n_names = codes.max() + 1
    # A count or a remark may repeat now and then, and mean nothing by it.
    repeats = identifies and np.count_nonzero(codes >= 0) > n_names * (1 if named else 1.2)
    if repeats and _SUBJECT.fullmatch(name):
        return Leak.SUBJECTS
    if repeats and _RECORD.fullmatch(name) and _fits_folds(codes):
        return Leak.RECORDS
    if n_names >= (2 if named else _MANY_NAMES) and _gives_target_away(codes, target):
        return Leak.NAMES
    if repeats and not _NO_SUBJECT.fullmatch(name) and _fits_folds(codes):
        return Leak.REPEATS
    return Leak.IDENTIFIER if identifies else None


def find_subjects(name: str, column: Text, target: Target) -> Leak | None:
    """Judge a column that is no feature anyway: it matters only if its values repeat as those of subjects do."""
    name = name.removesuffix("s")
    if _FEW_SUBJECTS <= len(column.levels) < column.present.sum():
        if _SUBJECT.fullmatch(name):
            return Leak.SUBJECTS
        if name.casefold() == "group":
            return Leak.RECORDS
    leak = find_leak(name, column, target)
    repeats = leak in (Leak.SUBJECTS, Leak.RECORDS, Leak.NAMES) or (leak is Leak.REPEATS and names_identifier(name))
    if repeats:
        return leak
    # Grouping by such a column costs no feature, so less proof will do.
    return Leak.NAMES if len(column.levels) >= _MANY_NAMES and _gives_target_away(column.codes, target, 0.5) else None


def _fits_folds(codes: NDArray[np.intp]) -> bool:
    """Tell whether each name, and the lack of one, has at most a fifth of the rows."""
    return bool(5 * np.bincount(codes + 1).max() <= len(codes))


def codes_subjects(values: NDArray[np.float64], target: Target) -> bool:
    """Tell whether many repeated whole numbers give the target away, though their order says little about it."""
    if not (values == np.floor(values)).all():
        return False
    _, first, codes = np.unique(values, return_index=True, return_inverse=True)
    if not (_MANY_CODES <= len(first) <= len(values) / 2 and _fits_folds(codes) and _gives_target_away(codes, target)):
        return False
    y = target.codes[first]
    if target.task == "regression":
        ranks = rankdata(y)
        return bool(np.mean(np.diff(ranks) ** 2) > 0.6 * 2 * ranks.var())
    changes_by_chance = 1 - ((np.bincount(y) / len(y)) ** 2).sum()
    return bool(np.mean(np.diff(y) != 0) > 0.6 * changes_by_chance) and can_group(codes, target.codes)


def names_identifier(name: str) -> bool:
    """Tell whether a column is called what identifiers are called."""
    return any(pattern.fullmatch(name) for pattern in (_SUBJECT, _RECORD, _IDENTIFIER))


def suspects(cells: Cells, names: list[str], target: Target) -> set[str]:
    """Tell from a few rows which number columns may be identifiers or copies of the target."""
    starts = np.linspace(0, len(cells) - 2, _PROBED_PAIRS).astype(int)
    rows = np.unique(target.order[[starts, starts + 1]])
    probe = dense(cells.path.name, cells.take(rows).number_matrix(names)).T
    order = np.argsort(target.codes[rows])
    found = _follows(probe[:, order], target.codes[rows][order], target.task)
    whole = np.flatnonzero(~(probe > np.floor(probe)).any(axis=1))
    found[whole] |= 4 * (np.diff(np.sort(probe[whole])) == 0).sum(axis=1) < len(rows)
    named = [names[i] for i in whole.tolist() if cells.named and names_identifier(cells.heading(names[i]))]
    return {*compress(names, found), *named}


def _is_identifier(name: str, column: NDArray[Any] | Text) -> bool:
    """Tell whether a column names or counts rows or subjects, rather than describing them."""
    import pandas as pd

    if isinstance(column, Text):
        n_distinct = len(column.levels)
        if n_distinct == len(column.codes) > 3 or n_distinct > MOST_CATEGORIES:
            return True
        if _SUBJECT.fullmatch(name) and all(re.search(r"\d", level) for level in column.levels):  # S1, unlike History.
            return n_distinct >= _FEW_SUBJECTS
        return n_distinct >= _MANY_NAMES and (2 * n_distinct > column.present.sum() or names_identifier(name))
    values = column[~np.isnan(column)]
    if (values > np.floor(values)).any():
        return False
    if names_identifier(name):
        return len(pd.unique(values)) >= min(_FEW_SUBJECTS if _SUBJECT.fullmatch(name) else _MANY_NAMES, len(column))
    return len(values) >= _MANY_NAMES and _counts_rows(values.astype(np.float64))


def _counts_rows(values: NDArray[np.float64]) -> bool:
    """Tell a count or a clock, perhaps shuffled or with a few rows gone or repeated. Few rows need more proof."""
    steps, long = np.diff(values), len(values) >= 50
    step = np.median(steps)
    steady = np.mean(steps == step) >= 0.9 and (long or abs(step) == 1)
    packed = len(values) >= 20 and np.ptp(values) < 1.2 * len(values)
    return bool((steady or packed) and len(np.unique(values)) >= (0.9 if long else 1) * len(values))


def _copies_target(column: NDArray[Any] | Text, target: Target) -> bool:
    """Tell whether a column is the target over again: the classes by other names, or the amounts on another scale."""
    if isinstance(column, Text):
        if target.task == "regression" or len(column.levels) > len(target.classes or ()):
            return False
        column = np.where(column.present, column.codes, np.nan)
    values, y = column[target.order].astype(np.float64), target.codes[target.order]
    values, y = values[~np.isnan(values)], y[~np.isnan(values)]
    if 2 * len(values) < len(column) or not _follows(values, y, target.task):
        return False
    counts = np.unique_counts(values).counts
    # With only a few rows off its commonest value, one of many columns would match by chance.
    return len(values) - counts.max() >= 10 and (target.task == "regression" or len(counts) == len(np.unique(y)))


def _follows(values: NDArray[np.float64], y: NDArray[Any], task: Task) -> Any:
    """Tell for each row of `values` whether it changes only where the sorted `y` does: always, or all one way."""
    steps, changes = np.diff(values), np.diff(y) != 0
    rises, falls = steps > 0, steps < 0
    stays = ~(rises | falls)[..., ~changes].any(axis=-1)
    if task == "regression":
        return stays & (rises.any(axis=-1) != falls.any(axis=-1))
    return stays & (steps[..., changes] != 0).all(axis=-1)


def _gives_target_away(names: NDArray[np.intp], target: Target, left: float = 0.05) -> bool:
    """Tell whether names, numbered from 0, explain all but the share `left` of the target's variance."""
    n_repeats = np.count_nonzero(names >= 0) - names.max() - 1
    if n_repeats < _MANY_NAMES:
        return False
    y, names = target.codes[names >= 0], names[names >= 0]
    # The variance of the target (of its indicator columns, for classes) within a name, against all of it.
    if target.task == "regression":
        values, columns = rankdata(y), np.zeros_like(names)  # Ranks, since one outlier could be all the variance.
    else:
        values, columns = np.ones(len(y)), y
    sums, squares = sparse.csr_array((values, (names, columns))), values @ values
    within = (squares - (sums.power(2).sum(axis=1) / np.bincount(names)).sum()) / n_repeats
    overall = (squares - (sums.sum(axis=0) ** 2).sum() / len(y)) / (len(y) - 1)
    return bool(within < left * overall)


def can_group(groups: NDArray[Any] | Text, y: NDArray[Any]) -> bool:
    """Tell whether groups can be held out: half of the classes have enough, and no fold is left with one class."""
    import pandas as pd

    names = pd.Series(np.where(groups.present, groups.codes, np.nan) if isinstance(groups, Text) else groups)
    counts = names.groupby(y, sort=False).nunique().to_numpy()
    enough = np.mean(counts >= _ENOUGH_GROUPS_PER_CLASS) >= 0.5
    return bool(enough and counts.min() > 0 and np.count_nonzero(counts > 1) >= min(len(counts), 2))
