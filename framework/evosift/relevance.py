"""Filters that guide a search: each feature's own relevance, and orders that avoid redundancy."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift.arrays import as_numbers, is_finite, is_frame
from evosift.genetic import Prior, Space
from evosift.scoring import Floats


def numeric_view(X: Any) -> Any:
    """Return any table as finite numbers: text as the number of its level, gaps as the column's mean."""
    numbers = as_numbers(X)
    if numbers is None:
        import pandas as pd

        frame = (X if is_frame(X) else pd.DataFrame(X)).infer_objects()
        columns = [c.astype(float) if c.dtype.kind in "biuf" else c.factorize()[0] for _, c in frame.items()]
        numbers = np.column_stack(columns).astype(np.float64)
    if is_finite(numbers):
        return numbers
    if sparse.issparse(numbers):
        numbers = numbers.copy()
        numbers.data[~np.isfinite(numbers.data)] = 0
        return numbers
    gaps = np.ma.masked_invalid(numbers)
    return np.where(gaps.mask, gaps.mean(axis=0).filled(0), numbers)


def _centred_targets(y: NDArray[Any], regression: bool) -> Floats:
    """Columns that span the target: projecting a centred feature on them gives the part that `y` explains."""
    if regression:
        centred = (y - y.mean())[:, None].astype(np.float64)
        return centred / (np.linalg.norm(centred) or 1)
    codes = np.unique(y, return_inverse=True)[1]
    members = codes[:, None] == np.arange(codes.max() + 1)
    return (members - members.mean(axis=0)) / np.sqrt(members.sum(axis=0))


def explained_share(X: Any, y: NDArray[Any], regression: bool) -> Floats:
    """Return the share of each column's variance that the target explains. It ranks as ANOVA's F does."""
    if sparse.issparse(X):
        spread = X.power(2).sum(axis=0) - X.sum(axis=0) ** 2 / X.shape[0]
        spread[X.max(axis=0).toarray().ravel() == X.min(axis=0).toarray().ravel()] = 0
    else:
        X = X - X[0]
        X -= X.mean(axis=0)
        spread = np.einsum("ij,ij->j", X, X)
    explained = ((X.T @ _centred_targets(y, regression)) ** 2).sum(axis=1)
    return np.divide(explained, spread, out=np.zeros(len(spread)), where=spread > 0)


def prior_of(X: Any, y: NDArray[Any], regression: bool, space: Space) -> Prior:
    """Run the filters."""
    return Prior(rank_units(X, y, regression, space))


def rank_units(X: Any, y: NDArray[Any], regression: bool, space: Space) -> list[int]:
    """Rank the units of `space`, a group by its best column."""
    relevance = explained_share(X, y, regression)
    if space.members is not None:
        relevance = np.array([relevance[list(group)].max() for group in space.members])
    return np.argsort(-relevance.round(12), kind="stable").tolist()
