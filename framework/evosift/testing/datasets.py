"""Checks of datasets and of their readers."""

import json
import math
from dataclasses import asdict
from typing import Any

import numpy as np
from scipy import sparse

from evosift.data.dataset import Dataset, Layout, NewRows
from evosift.plugins.options import check_values
from evosift.plugins.registry import registry
from evosift.scoring.metrics import is_named
from evosift.testing.common import built, checking, require


def check_dataset(name: str, /, **options: Any) -> Dataset:
    """Check that a dataset is consistent and the same each time, and return it.

    It may have no infinity, no missing label, and no group on both sides of its split.
    """
    import pandas as pd

    with checking(f"dataset {name!r}"):
        data = built("dataset", name, options)
        require(isinstance(data, Dataset), f"it returns {type(data).__name__}, not an evosift.Dataset")
        require(data.kind in ("table", "signals", "images"), f"its kind {data.kind!r} is unknown")
        require(data.task in ("classification", "regression"), f"its task {data.task!r} is unknown")
        require(is_named(data.scoring), f"its scoring {data.scoring!r} is no scorer of scikit-learn")
        require(all(isinstance(column, str) for column in data.feature_names), "its feature names are not all text")
        _check_values(data.X, data.layout)
        require(isinstance(data.y, np.ndarray) and data.y.ndim == 1, "y is not an array of one dimension")
        require(not pd.isna(data.y).any(), "y has missing values")
        require(len(np.unique(data.y)) > 1, "y has only one value")
        require(data.task != "regression" or data.y.dtype.kind in "iuf", "its regression target is not numeric")
        _check_weights(data.weights, data.y)
        require(all(np.ndim(clue) == 1 for clue in data.clues.values()), "a clue is not one value for each row")
        require(set(data.keep) <= set(data.feature_names), "keep names a column that is no feature")
        if data.sample_shape is not None:
            width = math.prod(data.sample_shape) + data.n_side_columns
            require(width == data.X.shape[1], f"sample_shape and the side columns make {width} columns, unlike X")
        if (test := data.test_mask) is not None:
            require(test.dtype == bool and 0 < test.sum() < len(test), "test_mask must be boolean, with both sides")
            shared = data.groups is not None and np.isin(data.groups[test], data.groups[~test]).any()
            require(not shared, "a group lies on both sides of test_mask")
        stored = json.loads(json.dumps(asdict(data.layout), default=repr))
        require(Layout(**stored) == data.layout, "`reading` does not survive JSON")
        require(built("dataset", name, options).fingerprint() == data.fingerprint(), "two calls give different rows")
    return data


def check_reader(name: str, dataset: Dataset, /, **options: Any) -> NewRows:
    """Check that a reader gives the file in `path=` the columns of `dataset`, and return its rows."""
    with checking(f"reader {name!r}"):
        read = registry().find("reader", name).factory
        check_values(f"reader {name!r}", read, options)
        rows = read(Layout(**json.loads(json.dumps(asdict(dataset.layout)))), **options)
        require(isinstance(rows, NewRows), f"it returns {type(rows).__name__}, not evosift.NewRows")
        _check_values(rows.X, dataset.layout)
        require(isinstance(rows.ids, np.ndarray) and rows.ids.shape == rows.X.shape[:1], "ids is not one for each row")
        labelled = rows.ids if rows.labelled is None else rows.ids[rows.labelled]
        require(rows.y is None or rows.y.shape == labelled.shape, "y is neither None nor one label for each row")
        _check_weights(rows.weights, rows.y)
    return rows


def _check_weights(weights: Any, y: Any) -> None:
    if weights is not None:
        require(y is not None and np.shape(weights) == y.shape, "weights is neither None nor one for each label")
        require(np.isfinite(weights).all() and min(weights) >= 0 < max(weights), "weights must be numbers from 0")


def _check_values(X: Any, layout: Layout) -> None:
    require(X.shape[1:] == (len(layout.feature_names),), f"X has the shape {X.shape}, not a column for each name")
    if layout.text_columns:
        X = X.drop(columns=list(layout.text_columns)).to_numpy(dtype=np.float64)
    require(sparse.issparse(X) or isinstance(X, np.ndarray), "X has no text columns, so it must be an array")
    values = X.tocoo().data if sparse.issparse(X) else X
    require(values.dtype.kind in "biuf", f"X holds {values.dtype}, and only text_columns may be other than numbers")
    require(not np.isinf(values).any(), "X holds infinity, where a missing value is NaN")
