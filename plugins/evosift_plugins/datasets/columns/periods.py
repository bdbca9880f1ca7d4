"""Rows in time order. Neighbours in time are alike, so shuffled folds would test on near copies of training rows."""

import re
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from evosift_plugins.datasets.columns.labels import Target
from evosift_plugins.datasets.columns.leaks import can_group
from evosift_plugins.datasets.formats.cells import Cells
from evosift_plugins.datasets.formats.values import tidy

_PERIODS = 10
_FEWEST_ROWS = 50
_PROBED_ROWS = 20
_MOSTLY = 0.9
# A reaction time or a year of birth is a measurement, so those words count only alone or with a unit.
_TIME = re.compile(
    r"(?i:(.*[\W_])?(date|datetime|timestamp)([\W_].*)?|(time|day|week|month|year)([\W_]+(s|ms|sec|min|h)\W*)?)"
    r"|.*[a-z]Date"
)


def find_periods(
    cells: Cells, names: Iterable[str], target: Target, notes: list[str]
) -> tuple[str | None, NDArray[Any] | None]:
    """Return a column of dates in order and each row's period, if the target follows that of the row before."""
    if len(cells) < _FEWEST_ROWS or not _follows_itself(target):
        return None, None
    for name in names:
        if name == target.name or (ranks := _ranks_in_time(cells, name)) is None:
            continue
        periods = (ranks - 1) * _PERIODS // len(ranks) + 1
        said = f"The rows follow {name!r}, and each has a target like the one before"
        if not can_group(periods, target.codes if target.task == "classification" else np.zeros(len(ranks))):
            notes.append(f"{said}, but too few periods have each class: the score may not hold at other times.")
            return None, None
        notes.append(
            f"{said}, so they are held out in {len(np.unique(periods))} whole periods; dataset.keep overrules that. "
            "To test a forecast, give the latest rows as dataset.test_path."
        )
        return name, periods
    return None, None


def _follows_itself(target: Target) -> bool:
    """Tell whether the correlation of successive targets (of classes, Cohen's kappa) is clearly above 0."""
    y = target.codes
    if target.task == "regression":
        ranks = rankdata(y) - (len(y) + 1) / 2
        alike = ranks[1:] @ ranks[:-1] / (ranks @ ranks)
    else:
        by_chance = ((np.bincount(y) / len(y)) ** 2).sum()
        alike = (np.mean(y[1:] == y[:-1]) - by_chance) / (1 - by_chance)
    return bool(alike > max(0.1, 3 / np.sqrt(len(y))))


def _ranks_in_time(cells: Cells, name: str) -> NDArray[np.int64] | None:
    """Return the ranks of a column's times, from 1, if they mostly rise or mostly fall."""
    found, fewest = None, 1 - _MOSTLY
    for times in _as_times(cells, name):
        if times.notna().mean() < _MOSTLY or times.nunique() < _PERIODS:
            continue
        ranks = times.ffill().bfill().rank(method="min").to_numpy(np.int64)
        steps = np.sign(np.diff(ranks))
        if (astray := min((steps < 0).sum(), (steps > 0).sum()) / np.count_nonzero(steps)) < fewest:
            found, fewest = ranks, astray
    return found


def _as_times(cells: Cells, name: str) -> Iterator[Any]:
    """Yield a Series for each way to read a column: as numbers if it is called like a time, and day or month first."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    if _TIME.fullmatch(name):
        yield pd.Series(cells.parse(name).values)
    if not cells.holds_objects(name):
        return
    column = cells.column(name)
    first = next((text for text in map(tidy, column[:_PROBED_ROWS]) if text not in cells.missing), "")
    with warnings.catch_warnings(action="ignore"):
        forms = dict.fromkeys(guess_datetime_format(first[:40], dayfirst) for dayfirst in (False, True))
    for form in (form for form in forms if form and "%y" in form.lower()):
        yield pd.to_datetime(pd.Series(column).astype(str).str.strip(), format=form, errors="coerce", utc=True)
