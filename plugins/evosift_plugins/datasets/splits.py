"""What must not lie on both sides of a split, such as copies of a row, and what must: the classes."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from evosift import Dataset, InputError
from evosift_plugins.datasets.common import counted, listed


def guard_split(data: Dataset, group_copies: bool) -> Dataset:
    """Keep rows with equal features on one side of every split, and say what a given split shares."""
    data = _check_test_classes(data)
    copy_of = _copies(data) if group_copies else None
    if copy_of is not None and not sparse.issparse(data.X) and _must_repeat(data):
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


def _check_test_classes(data: Dataset) -> Dataset:
    if data.test_mask is None or data.task == "regression":
        return data
    known, tested = np.unique(data.y[~data.test_mask]), np.unique(data.y[data.test_mask])
    if not len(unseen := np.setdiff1d(tested, known)):
        return data
    if len(unseen) == len(tested):
        raise InputError(
            f"The test rows have the classes {listed(unseen)}, but the training rows {listed(known)}: spell them alike."
        )
    note = f"No training row has the class {listed(unseen)}, so its test rows can only be predicted wrongly."
    return replace(data, notes=(*data.notes, note))


def _columns(data: Dataset) -> Iterable[NDArray[Any]]:
    if not data.text_columns:
        return data.X.T
    text = set(data.text_columns)
    names = sorted(data.feature_names, key=text.__contains__)  # Numbers tell rows apart sooner and cheaper.
    return (data.X[name].to_numpy() for name in names)


def _copies(data: Dataset) -> NDArray[np.intp] | None:
    """Give equal rows one number, if dense by a 64-bit hash. None means that all rows differ."""
    import pandas as pd

    if sparse.issparse(data.X):
        X = data.X.sorted_indices()
        contents = [X.indices[a:b].tobytes() + X.data[a:b].tobytes() for a, b in pairwise(X.indptr)]
        return np.unique(np.array(contents, dtype=object), return_inverse=True)[1]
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
