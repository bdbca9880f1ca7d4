"""Columns that cannot be features: they name or count the rows, or are the target over again."""

import re
from enum import Enum
from itertools import compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift import find_clock, names_identifier
from evosift_plugins.datasets.columns.identifiers import holds_row_names
from evosift_plugins.datasets.columns.labels import Labels, Task
from evosift_plugins.datasets.formats.cells import Cells
from evosift_plugins.datasets.formats.values import Text, distinct, holds_categories, parse_numbers
from evosift_plugins.datasets.limits import dense

OUTER_COLUMNS = 3
"""Identifiers are expected among so many columns at either end."""

_MOST_CATEGORIES = 1000
_MANY_NAMES = 10
_FEWEST_TICKS = 20  # `find_clock` does not judge fewer.
_PROBED_ROWS = 24
_MOSTLY = 0.9
_THREE_PARTS = re.compile(r"\d{1,4}([-/. ])\w{1,9}\1\d{2,4}(\D.*)?")


class Reason(Enum):
    """Why a column is no feature."""

    IDENTIFIER = "identifiers or free text"
    TIME = "dates, clocks or row counters"
    COPY = "a copy of the target"


def why_no_feature(cells: Cells, name: str, column: NDArray[Any] | Text, labels: Labels) -> Reason | None:
    """Judge a column of numbers or of categories."""
    if _copies_target(column, labels):
        return Reason.COPY
    hinted = cells.named and (names_identifier(name) or holds_row_names(cells, name))
    if isinstance(column, Text):
        if are_dates(column.levels):
            return Reason.TIME
        return Reason.IDENTIFIER if _names_rows(column, hinted) else None
    values = column[~np.isnan(column)]
    if hinted and not (values % 1).any() and len(np.unique(values)) >= min(_MANY_NAMES, len(column)):
        return Reason.IDENTIFIER
    return Reason.TIME if _ticks_evenly(values.astype(np.float64)) else None


def is_free_text(cells: Cells, name: str) -> bool:
    """Tell from its start that a column has too many words to be used, which saves tidying them all."""
    if len(cells) < 10 * _MOST_CATEGORIES:
        return False
    parsed = parse_numbers(distinct(cells.column(name)[: 2 * _MOST_CATEGORIES]), cells.decimal, cells.missing)
    return len(parsed.words) > _MOST_CATEGORIES and holds_categories(parsed)


def suspects(cells: Cells, names: list[str], labels: Labels) -> set[str]:
    """Tell from a few rows which number columns are worth judging, since a wide table has too many."""

    def probe(rows: NDArray[np.intp]) -> NDArray[np.float64]:
        probed: NDArray[np.float64] = dense(cells.path.name, cells.take(rows).number_matrix(names)).T
        return probed

    starts = np.linspace(0, len(cells) - 2, _PROBED_ROWS // 2).astype(int)
    rows = np.unique(labels.order[[starts, starts + 1]])
    order, spread = np.argsort(labels.codes[rows]), probe(rows)
    may_copy = _follows(spread[:, order], labels.codes[rows][order], labels.task)

    whole = np.flatnonzero(~(spread > np.floor(spread)).any(axis=1))
    rarely_repeats = 4 * (np.diff(np.sort(spread[whole])) == 0).sum(axis=1) < len(rows)
    span = np.fmax.reduce(spread[whole], axis=1) - np.fmin.reduce(spread[whole], axis=1)
    shuffled_counts = whole[rarely_repeats & (len(cells) / 2 < span) & (span < 2 * len(cells))]

    steps = np.diff(probe(np.arange(min(len(cells), _PROBED_ROWS))))
    one_way = np.maximum((steps > 0).mean(axis=1), (steps < 0).mean(axis=1)) >= 0.8

    hinted = [names[i] for i in whole.tolist() if cells.named and names_identifier(names[i])]
    outer = [*names[:OUTER_COLUMNS], *names[-OUTER_COLUMNS:]]
    return {*compress(names, may_copy | one_way), *(names[i] for i in shuffled_counts), *hinted, *outer}


def _names_rows(column: Text, hinted: bool) -> bool:
    n_levels = len(column.levels)
    if n_levels == len(column.codes) > 3 or n_levels > _MOST_CATEGORIES:
        return True
    return n_levels >= _MANY_NAMES and (hinted or 2 * n_levels > int(column.present.sum()))


def are_dates(levels: list[str]) -> bool:
    """Tell whether words are dates, with or without a time of day."""
    import pandas as pd

    probed = levels[:: len(levels) // _PROBED_ROWS + 1]
    shaped = [level for level in probed if _THREE_PARTS.fullmatch(level)]  # pandas would take "May" or "3" for a date.
    n_dates = pd.to_datetime(shaped, format="mixed", errors="coerce", utc=True).notna().sum() if shaped else 0
    return bool(n_dates > _MOSTLY * len(probed))


def _ticks_evenly(values: NDArray[np.float64]) -> bool:
    if len(values) >= _FEWEST_TICKS:
        return find_clock(values) == "even"
    return len(values) >= _MANY_NAMES and bool(np.mean(np.diff(values) == 1) >= _MOSTLY)


def _copies_target(column: NDArray[Any] | Text, labels: Labels) -> bool:
    """Tell whether a column is the target over again: the classes by other names, or the amounts on another scale."""
    if isinstance(column, Text):
        if labels.task == "regression" or len(column.levels) > len(labels.classes or ()):
            return False
        column = np.where(column.present, column.codes, np.nan)
    values, y = column[labels.order].astype(np.float64), labels.codes[labels.order]
    values, y = values[~np.isnan(values)], y[~np.isnan(values)]
    if 2 * len(values) < len(column) or not _follows(values, y, labels.task):
        return False
    counts = np.unique_counts(values).counts
    # With only a few rows off its commonest value, one of many columns would match by chance.
    return len(values) - int(counts.max()) >= 10 and (labels.task == "regression" or len(counts) == len(np.unique(y)))


def _follows(values: NDArray[np.float64], y: NDArray[Any], task: Task) -> Any:
    """Tell for each row of `values` whether it changes only where the sorted `y` does: always, or all one way."""
    steps, changes = np.diff(values), np.diff(y) != 0
    rises, falls = steps > 0, steps < 0
    stays = ~(rises | falls)[..., ~changes].any(axis=-1)
    if task == "regression":
        return stays & (rises.any(axis=-1) != falls.any(axis=-1))
    return stays & (steps[..., changes] != 0).all(axis=-1)
