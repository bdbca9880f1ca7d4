"""One way to handle the tables that users pass: arrays, sparse matrices and DataFrames."""

import math
from collections.abc import Hashable
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.utils import check_array, column_or_1d, get_tags
from sklearn.utils.multiclass import type_of_target

from evosift.errors import InputError


def is_frame(X: Any) -> bool:
    """Tell whether `X` is a pandas DataFrame, without importing pandas."""
    return hasattr(X, "iloc") and hasattr(X, "columns")


def takes_anything(estimator: Any) -> bool:
    """Tell whether an estimator wraps others, which may encode text and fill gaps for it."""
    return any("__" in name for name in estimator.get_params())


def takes_nan(estimator: Any) -> bool:
    """Tell whether an estimator may be able to handle missing values."""
    return takes_anything(estimator) or get_tags(estimator).input_tags.allow_nan


def as_table(X: Any, *, numeric: bool = False) -> Any:
    """Return any library's frame as a pandas DataFrame, a sparse matrix by columns, and the rest as a 2-D array."""
    if hasattr(X, "to_pandas") and hasattr(X, "columns"):  # polars and Arrow.
        return X.to_pandas()
    if is_frame(X):
        return X
    return check_array(X, accept_sparse="csc", dtype="numeric" if numeric else None, ensure_all_finite=False)


def refuse_nested_cells(X: Any) -> None:
    """Refuse a table with a list, a dict or the like in a cell, by the TypeError that scikit-learn expects."""
    for position, dtype in enumerate(X.dtypes if is_frame(X) else [X.dtype] * X.shape[1]):
        kinds = set(map(type, np.asarray(take_columns(X, position)))) if dtype == np.dtype(object) else ()
        for kind in kinds:
            if not issubclass(kind, Hashable):
                raise TypeError(
                    f"Column {column_names(X)[position]!r} holds a {kind.__name__}, but each cell of the argument must "
                    "be a string, a number or a gap."
                )


def as_numbers(X: Any) -> Any:
    """Return a table as a float64 array or CSC array, or None if it holds anything but numbers."""
    if sparse.issparse(X):
        return sparse.csc_array(X, dtype=np.float64)
    if is_frame(X):
        return X.to_numpy(np.float64, na_value=np.nan) if all(t.kind in "biuf" for t in X.dtypes) else None
    return X.astype(np.float64, copy=False) if X.dtype.kind in "biuf" else None


def as_floats(X: Any) -> NDArray[np.floating] | None:
    """Return a dense table as an array without a copy, if its columns are all float64 or all float32."""
    dtypes = set(X.dtypes) if is_frame(X) else {X.dtype}
    is_uniform = dtypes in ({np.dtype(np.float64)}, {np.dtype(np.float32)})
    return np.asarray(X) if is_uniform and not sparse.issparse(X) else None


def is_finite(numbers: Any) -> bool:
    """Tell whether a result of `as_numbers` is free of NaN and infinity."""
    return bool(np.isfinite(numbers.data if sparse.issparse(numbers) else numbers).all())


def take_rows(X: Any, rows: Any) -> Any:
    """Return rows of a table, or None of None."""
    return None if X is None else X.iloc[rows] if is_frame(X) else X[rows]


def take_columns(X: Any, columns: Any) -> Any:
    """Return columns of a table by position."""
    return X.iloc[:, columns] if is_frame(X) else X[:, columns]


def stack_rows(a: Any, b: Any) -> Any:
    """Return the rows of one table followed by those of another."""
    if is_frame(a):
        import pandas as pd

        return pd.concat([a, b])
    return sparse.vstack([a, b], format="csc") if sparse.issparse(a) else np.concatenate([a, b])


def column_names(X: Any) -> list[str]:
    """Return the names that scikit-learn gives a table's columns."""
    if is_frame(X) and X.columns.inferred_type == "string":
        return X.columns.tolist()
    return [f"x{column}" for column in range(X.shape[1])]


def with_names(X: Any) -> Any:
    """Return a DataFrame under `column_names`, as transformers put it out, and any other table as it is."""
    return X.set_axis(column_names(X), axis=1) if is_frame(X) and X.columns.inferred_type != "string" else X


def as_labels(y: Any, n_rows: int) -> NDArray[Any]:
    """Return `y` as a 1-D array with a label or a value for each row."""
    if len(shape := np.asarray(y).shape if not sparse.issparse(y) else y.shape) > 1 and shape[1] > 1:
        raise InputError(f"y has {shape[1]} columns, and several targets are not supported: select for one at a time.")
    y = column_or_1d(y, warn=True)
    if len(y) != n_rows:
        raise InputError(f"There are {len(y)} labels for {n_rows} rows: give one for each row.")
    if y.dtype.kind in "fO":
        missing = [row for row, label in enumerate(y.tolist()) if label is None or str(label) in _NO_LABEL]
        if missing and not isinstance(y[missing[0]], str):
            raise InputError(f"The target of row {missing[0]} is {y[missing[0]]}: drop rows without a label.")
        y = unboxed(y)
    return y


def as_target(y: Any, n_rows: int, estimator: Any) -> NDArray[Any]:
    """Return `y` as a 1-D array that `estimator` can learn from."""
    y = as_labels(y, n_rows)
    if is_classifier(estimator):
        if type_of_target(y, input_name="y", raise_unknown=True) == "continuous":
            name = type(estimator).__name__
            raise InputError(f"The target is continuous, but {name} is a classifier: pass a regressor.")
        if y.dtype.kind in "iuf" and max(len(y) / 2, 20) < len(np.unique(y)) < float(y.max()) / 2 - float(y.min()) / 2:
            raise InputError(
                "Most rows have a number of their own as target, which looks continuous: pass a regressor, or if "
                "these are classes, make the labels text."
            )
        if (y == y[0]).all():
            raise InputError(f"The target has only one class, {y[0]!s}: classifying needs at least two.")
    return y


def unboxed(y: NDArray[Any]) -> NDArray[Any]:
    """Return objects that are all numbers as an array of numbers, and any other array as it is."""
    return np.array(y.tolist()) if y.dtype == object and all(isinstance(v, Real | np.bool_) for v in y.flat) else y


_NO_LABEL = ("nan", "inf", "-inf", "<NA>")


def as_groups(groups: Any, n_rows: int) -> NDArray[np.intp] | None:
    """Return group labels as numbers from 0, in the labels' sorted order."""
    if groups is None:
        return None
    if len(groups) != n_rows:
        raise InputError(f"There are {len(groups)} group labels for {n_rows} rows: give one for each row.")
    try:
        return np.unique(column_or_1d(groups), return_inverse=True)[1]
    except TypeError as error:
        raise InputError("The group labels mix text with numbers or gaps: give every row a group.") from error


def plain(value: Any) -> Any:
    """Return `value` as strict JSON holds it: lists for arrays and tuples, and None for NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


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
