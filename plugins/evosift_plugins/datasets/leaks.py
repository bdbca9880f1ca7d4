"""What would let a classifier recognise a row rather than its class: identifiers, names and copies."""

import re
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from evosift import Dataset, InputError
from evosift_plugins.datasets.common import counted, listed
from evosift_plugins.datasets.labels import Target
from evosift_plugins.datasets.values import Text

MOST_CATEGORIES = 1000

_MANY_NAMES = 10
_ENOUGH_GROUPS_PER_CLASS = 3
_IDENTIFIER = re.compile(
    r"(?i:(.*[\W_])?(id|uid|uuid|identifier)|id[\W_].*|index|idx|no\.?|nr\.?|#|unnamed: \d+"
    r"|(row|record|sample|case|subject|patient|participant)[\W_]?(id|no\.?|nr\.?|number)?)|.*[a-z](Id|ID)"
)


def names_identifier(name: str) -> bool:
    """Tell whether a column is called what identifiers are called."""
    return _IDENTIFIER.fullmatch(name) is not None


def is_identifier(name: str, column: NDArray[Any] | Text) -> bool:
    """Tell whether a column names or counts rows or subjects, rather than describing them."""
    import pandas as pd

    if isinstance(column, Text):
        n_distinct = len(column.levels)
        if n_distinct == len(column.codes) > 3 or n_distinct > MOST_CATEGORIES:
            return True
        return n_distinct >= _MANY_NAMES and (2 * n_distinct > column.present.sum() or names_identifier(name))
    top = column[:50].tolist()
    if any(value % 1 > 0 for value in top):
        return False
    if names_identifier(name):
        return len(pd.unique(column)) >= min(_MANY_NAMES, len(column))
    if len(column) < _MANY_NAMES or len(set(top)) < len(top):
        return False
    # A count, perhaps shuffled or with a few rows gone.
    return float(column.max()) - float(column.min()) < 1.2 * len(column) and len(pd.unique(column)) == len(column)


def gives_target_away(column: NDArray[Any] | Text, target: Target) -> bool:
    """Tell whether a column has many names, and rows that share one all but always share their label."""
    import pandas as pd

    names, distinct = (column.codes, column.levels) if isinstance(column, Text) else pd.factorize(column)
    n_repeats = np.count_nonzero(names >= 0) - len(distinct)
    if len(distinct) < _MANY_NAMES or n_repeats < _MANY_NAMES:
        return False
    y, names = target.codes[names >= 0], names[names >= 0]
    # The variance of the target (of its indicator columns, for classes) within a name, against all of it.
    rows = np.arange(len(y))
    if target.task == "regression":
        Y = sparse.csr_array((y - y.mean())[:, None])
    else:
        Y = sparse.csr_array((np.ones(len(y)), (rows, y)))
    sums = sparse.csr_array((np.ones(len(y)), (names, rows))) @ Y
    squares = Y.power(2).sum()
    within = (squares - (sums.power(2).sum(axis=1) / np.bincount(names)).sum()) / n_repeats
    overall = (squares - (Y.sum(axis=0) ** 2).sum() / len(y)) / (len(y) - 1)
    return bool(within < 0.05 * overall)


def can_group(groups: NDArray[Any], y: NDArray[Any]) -> bool:
    """Tell whether each class has enough groups to be on both sides of a split."""
    import pandas as pd

    return bool(pd.Series(groups).groupby(y, sort=False).nunique().min() >= _ENOUGH_GROUPS_PER_CLASS)


def guard_split(data: Dataset, group_copies: bool) -> Dataset:
    """Keep rows with equal features on one side of every split, and say what a given split shares."""
    copy_of = _copies(data) if group_copies else None
    if copy_of is not None and _must_repeat(data):
        note = "The columns allow so few combinations that equal rows are not taken for copies."
        data, copy_of = replace(data, notes=(*data.notes, note)), None
    if copy_of is not None and data.test_mask is not None:
        keep = data.test_mask | ~np.isin(copy_of, copy_of[data.test_mask])
        if not keep.all():
            data, copy_of = _without_test_copies(data, keep), copy_of[keep]
    if data.groups is not None and data.test_mask is not None:
        shared = np.intersect1d(data.groups[data.test_mask], data.groups[~data.test_mask])
        if len(shared):
            note = f"The training and test rows share groups, so the score may be too high: {listed(shared)}."
            data = replace(data, notes=(*data.notes, note))
    if copy_of is None or not (n_copies := len(copy_of) - int(np.count_nonzero(np.bincount(copy_of)))):
        return data
    note = f"Found {counted(n_copies, 'row')} with the same features as an earlier one; copies stay in one fold."
    groups = copy_of if data.groups is None else _merge(data.groups, copy_of)
    return replace(data, groups=groups, notes=(*data.notes, note))


def _columns(data: Dataset) -> Iterable[NDArray[Any]]:
    if not data.text_columns:
        return data.X.T
    text = set(data.text_columns)
    names = sorted(data.feature_names, key=text.__contains__)  # Numbers tell rows apart sooner and cheaper.
    return (data.X[name].to_numpy() for name in names)


def _copies(data: Dataset) -> NDArray[np.intp] | None:
    """Give equal rows one number, by a 64-bit hash. Return None if all rows differ."""
    import pandas as pd

    rows = np.arange(len(data.y))
    hashes = np.zeros(len(rows), dtype=np.uint64)
    for count, column in enumerate(_columns(data), start=1):
        values = pd.factorize(column[rows])[0] if column.dtype == object else column[rows]
        hashes ^= (values + 0.0).view(np.uint64)  # Adding 0.0 turns -0.0 into 0.0.
        hashes *= np.uint64(0x9E3779B97F4A7C15)
        hashes ^= hashes >> np.uint64(32)
        if count in (4, 16, 64, 256, 1024, data.X.shape[1]):  # Most rows stand alone after a few columns.
            repeated = pd.Series(hashes).duplicated(keep=False).to_numpy()
            rows, hashes = rows[repeated], hashes[repeated]
            if not len(rows):
                return None
    copy_of = np.arange(len(data.y))
    copy_of[rows] = len(copy_of) + pd.factorize(hashes)[0]
    return pd.factorize(copy_of)[0]


def _must_repeat(data: Dataset) -> bool:
    """Tell whether there are twice as many rows as combinations of values, as in a short survey."""
    import pandas as pd

    combinations = 1
    for column in _columns(data):
        combinations *= len(pd.unique(column))
        if 2 * combinations > len(data.y):
            return False
    return True


def _without_test_copies(data: Dataset, keep: NDArray[np.bool_]) -> Dataset:
    assert data.test_mask is not None
    if data.test_mask[keep].all():
        raise InputError("Every training row is also a test row: give other rows as dataset.test_path.")
    return replace(
        data,
        X=data.X[keep].reset_index(drop=True) if data.text_columns else data.X[keep],
        y=data.y[keep],
        groups=None if data.groups is None else data.groups[keep],
        test_mask=data.test_mask[keep],
        notes=(
            *data.notes,
            f"Left out {counted(int((~keep).sum()), 'training row')} with a copy among the test rows.",
        ),
    )


def _merge(groups: NDArray[Any], copy_of: NDArray[np.intp]) -> NDArray[Any]:
    """Join the groups that share a copy, under the name of the first."""
    import pandas as pd

    codes, names = pd.factorize(groups)
    size = len(names) + copy_of.max() + 1
    links = sparse.csr_array((np.ones(len(codes)), (codes, len(names) + copy_of)), shape=(size, size))
    component = connected_components(links, directed=False)[1][: len(names)]
    _, first, joined = np.unique(component, return_index=True, return_inverse=True)
    return names[first][joined][codes]
