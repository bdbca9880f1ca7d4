"""Single columns of any table as numbers, and the few that stand for a wide one."""

import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift.data.arrays import is_frame

Floats = NDArray[np.float64]

_AT_EACH_END = 16
_MOST_TEXTS = 64
_MOSTLY = 0.9


@dataclass(frozen=True, eq=False)
class Column:
    """A column with NaN for its gaps. Text is the number of its level, and a date is a number of seconds.

    Attributes
    ----------
    is_feature : bool
        False for what only stands beside the features, such as an index or a column that a reader left out.
    levels : array, optional
        The words of a text.
    """

    name: str
    values: Floats
    kind: Literal["number", "text", "date"] = "number"
    is_feature: bool = True
    levels: NDArray[Any] | None = None

    @classmethod
    def of(cls, name: str, cells: Any, is_feature: bool = True) -> Column:
        import pandas as pd

        if isinstance(cells, np.ndarray) and cells.dtype.kind in "bf":
            return cls(name, cells.astype(np.float64), "number", is_feature)
        series = pd.Series(cells).infer_objects()
        if isinstance(series.dtype, pd.PeriodDtype):
            series = series.dt.to_timestamp()
        if series.dtype.kind in "Mm":
            return cls(name, (series - series.min()).dt.total_seconds().to_numpy(np.float64), "date", is_feature)
        if series.dtype.kind in "biuf":  # Long integers would lose digits.
            series = series - series.min() if series.dtype.kind in "iu" and series.abs().max() > 2**52 else series
            return cls(name, series.to_numpy(np.float64, na_value=np.nan), "number", is_feature)
        codes, levels = pd.factorize(series)
        words = np.asarray(levels, dtype=object)
        if (seconds := _as_dates(words)) is not None:
            return cls(name, np.where(codes >= 0, seconds[codes], np.nan), "date", is_feature)
        return cls(name, np.where(codes >= 0, codes, np.nan), "text", is_feature, words)

    def codes(self) -> NDArray[np.intp]:
        """Number the distinct values in ascending order, and gaps as -1."""
        present, codes = ~np.isnan(self.values), np.full(len(self.values), -1)
        codes[present] = np.unique(self.values[present], return_inverse=True)[1]
        return codes


def _as_dates(words: NDArray[Any]) -> Floats | None:
    """Read words as dates. If day and month could be either way round, take the reading that leaves the least gaps."""
    import pandas as pd
    from pandas.tseries.api import guess_datetime_format

    first = str(words[0]).strip()[:40] if len(words) else ""
    with_century, n_changed = re.subn(r"^(\d\d?\W\w{1,3}\W)(\d\d)\b", r"\g<1>20\2", first)
    with warnings.catch_warnings(action="ignore"):
        guesses = dict.fromkeys(guess_datetime_format(with_century, dayfirst) for dayfirst in (False, True))
    readings = []
    for form in (form for form in guesses if form and "%Y" in form):
        spelt = pd.Series(words).astype(str).str.strip()
        dates = pd.to_datetime(spelt, format=form.replace("%Y", "%y") if n_changed else form, errors="coerce", utc=True)
        if dates.notna().mean() >= _MOSTLY:
            readings.append((dates - dates.min()).dt.total_seconds().to_numpy(np.float64))
    return min(readings, key=lambda seconds: (np.isnan(seconds).sum(), np.nanmax(seconds)), default=None)


def columns_at(X: Any, names: Sequence[str], positions: Sequence[int]) -> list[Column]:
    """Return some columns of a table."""
    if is_frame(X):
        part = X.iloc[:, list(positions)]
        if all(dtype == np.float64 for dtype in part.dtypes):
            return columns_at(part.to_numpy(), [names[p] for p in positions], range(len(positions)))
        return [Column.of(names[position], part.iloc[:, n].array) for n, position in enumerate(positions)]
    part = X[:, list(positions)]
    part = np.ascontiguousarray((part.toarray() if sparse.issparse(part) else part).T)
    return [Column.of(names[position], cells) for position, cells in zip(positions, part, strict=True)]


def likely_identifiers(X: Any) -> list[int]:
    """Return where a wide table would keep its identifiers: at either end, and in what is not numbers."""
    n_columns = X.shape[1]
    others = np.flatnonzero([dtype.kind != "f" for dtype in X.dtypes])[:_MOST_TEXTS].tolist() if is_frame(X) else []
    return sorted(
        {*range(min(n_columns, 2 * _AT_EACH_END)), *range(max(n_columns - _AT_EACH_END, 0), n_columns), *others}
    )


def spread_out(X: Any, count: int) -> list[int]:
    """Return so many columns from all over a table, or the fullest of a sparse one."""
    if sparse.issparse(X):
        return np.sort(np.argsort(-np.diff(sparse.csc_array(X).indptr), kind="stable")[:count]).tolist()
    return np.unique(np.linspace(0, X.shape[1] - 1, min(count, X.shape[1])).astype(np.intp)).tolist()
