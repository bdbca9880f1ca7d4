"""What must not lie on both sides of a split, such as copies of a row, and what must: the classes."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from evosift import Dataset, InputError
from evosift_plugins.datasets.copies import find_copies
from evosift_plugins.datasets.messages import counted, listed

_FEWEST_GROUPS = 3
"""One to test on, and two for the folds of a search."""


def guard_split(data: Dataset, group_copies: bool) -> Dataset:
    """Keep the copies of a row on one side of every split, and say what a given split shares."""
    data = _check_test_classes(data)
    copy_of, n_alike = find_copies(data) if group_copies else (None, 0)
    if n_alike:
        note = f"Did not take {counted(n_alike, 'row')} equal to an earlier one for copies: chance can explain that."
        data = replace(data, notes=(*data.notes, note))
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
    data = replace(data, notes=(*data.notes, note))
    return replace(data, groups=copy_of) if data.groups is None else _join_groups(data, data.groups, copy_of)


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


def _without_test_copies(data: Dataset, keep: NDArray[np.bool_]) -> Dataset:
    assert data.test_mask is not None
    if data.test_mask[keep].all():
        raise InputError("Every training row is also a test row: give other rows as dataset.test_path.")
    return replace(
        data,
        X=data.X[keep].reset_index(drop=True) if data.text_columns else data.X[keep],
        y=data.y[keep],
        groups=None if data.groups is None else data.groups[keep],
        weights=None if data.weights is None else data.weights[keep],
        ids=None if data.ids is None else data.ids[keep],
        test_mask=data.test_mask[keep],
        notes=(
            *data.notes,
            f"Left out {counted(int((~keep).sum()), 'training row')} with a copy among the test rows.",
        ),
    )


def _join_groups(data: Dataset, groups: NDArray[Any], copy_of: NDArray[np.intp]) -> Dataset:
    """Join the groups that share a copy, under the name of the first."""
    import pandas as pd

    codes, names = pd.factorize(groups)
    size = len(names) + copy_of.max() + 1
    links = sparse.csr_array((np.ones(len(codes)), (codes, len(names) + copy_of)), shape=(size, size))
    component = connected_components(links, directed=False)[1][: len(names)]
    _, first, joined = np.unique(component, return_index=True, return_inverse=True)
    trained = pd.unique(codes if data.test_mask is None else codes[~data.test_mask])
    notes = data.notes
    if (n_left := len(pd.unique(joined[trained]))) < len(trained):
        note = (
            f"Copies of a row lie in different groups, which joins {len(trained):,} groups into {n_left:,}: "
            "remove them, or set dataset.group_copies=false if they are different records."
        )
        if n_left < _FEWEST_GROUPS:
            raise InputError(note)
        notes = (*notes, note)
    return replace(data, groups=names[first][joined][codes], notes=notes)
