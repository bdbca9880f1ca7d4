"""The steps before a selector: fitting them, applying them, and the names of what they put out."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import StandardScaler

from evosift.data.arrays import as_table, is_frame
from evosift.data.rows import Rows
from evosift.errors import InputError
from evosift.execution.seeding import cloned
from evosift.plugins.capabilities import KeepsColumns, NamesFeatures, SaysIfFixed
from evosift.scoring.fitting import is_sampler, requests

Steps = list[tuple[str, Any]]

_NAME_BLIND = (SimpleImputer, StandardScaler)


def prepare(steps: Steps, rows: Rows) -> tuple[Steps, Rows]:
    """Return fitted clones of the steps, and the rows that they put out."""
    fitted = [(name, cloned(step)) for name, step in steps]
    for _, step in fitted:
        rows = _resampled(step, rows) if is_sampler(step) else replace(rows, X=_fit_transform(step, rows))
    return fitted, replace(rows, X=as_table(rows.X))


def transform(steps: Steps, X: Any) -> Any:
    """Put new rows through fitted steps."""
    for _, step in steps:
        if (values := _bare_values(step, X)) is None or not _knows_columns(step, X):
            X = step.transform(X)
        else:
            nameless = copy.copy(step)
            del nameless.feature_names_in_
            X = _relabelled(nameless.transform(values), step, X.index)
    return X


def without_samplers(steps: Steps) -> Steps:
    """Leave out what acts only on training rows."""
    return [(name, step) for name, step in steps if not is_sampler(step)]


def names_out(steps: Steps, inputs: Sequence[str]) -> list[str] | None:
    """Return the names of what fitted steps make of the columns `inputs`, if every step can tell."""
    if not all(isinstance(step, NamesFeatures) for step in leaves(steps)):
        return None
    return list(map(str, Pipeline(steps).get_feature_names_out(inputs) if steps else inputs))


def features_are_fixed(steps: Steps) -> bool:
    """Tell whether a feature means the same in every fold, which a refitted component does not."""
    return all(
        step.features_are_fixed_
        if isinstance(step, SaysIfFixed)
        else isinstance(step, NamesFeatures) and not isinstance(step, ClassNamePrefixFeaturesOutMixin)
        for step in leaves(steps)
    )


def leaves(steps: Sequence[Any]) -> Iterator[Any]:
    """Yield the fitted estimators inside pipelines, unions and column transformers."""
    for _, step, *_ in steps:
        if isinstance(step, Pipeline | FeatureUnion):
            yield from leaves(step.steps if isinstance(step, Pipeline) else step.transformer_list)
        elif isinstance(step, ColumnTransformer):
            yield from leaves([part for part in step.transformers_ if np.size(part[2])])
        elif hasattr(step, "fit") and not is_sampler(step):
            yield step


def is_identity(step: Any) -> bool:
    """Tell whether a step puts out its input as it is."""
    return isinstance(step, KeepsColumns) and step.keeps_columns


def _fit_transform(step: Any, rows: Rows) -> Any:
    X, asks = rows.X, rows.weights is not None and requests(step, "fit", "sample_weight")
    weights = {"sample_weight": rows.weights} if asks else {}
    if (values := _bare_values(step, X)) is not None:
        transformed = step.fit_transform(values, rows.y, **weights)
        step.feature_names_in_ = np.asarray(X.columns, dtype=object)
        return _relabelled(transformed, step, X.index)
    if hasattr(step, "fit_transform"):
        return step.fit_transform(X, rows.y, **weights)
    return step.fit(X, rows.y, **weights).transform(X)


def _resampled(sampler: Any, rows: Rows) -> Rows:
    """Let a sampler change the rows. Those that it copies or keeps bring their groups and weights along."""
    X, y = sampler.fit_resample(rows.X, rows.y)
    if (origins := getattr(sampler, "sample_indices_", None)) is not None:
        return replace(rows.take(origins), X=X)
    if rows.weights is not None:
        raise InputError(f"Row weights cannot follow the rows through {type(sampler).__name__}: drop one of the two.")
    return Rows(X, replace(rows.target, y=np.asarray(y)))


def _bare_values(step: Any, X: Any) -> NDArray[np.floating] | None:
    """Return the numbers of a DataFrame, if `step` only checks its names and passes them on.

    scikit-learn inspects a DataFrame column by column on each call, which on wide data costs more than the search.
    """
    if not (is_frame(X) and X.columns.inferred_type == "string" and (type(step) in _NAME_BLIND or is_identity(step))):
        return None
    values = X.to_numpy()
    return values if values.dtype in (np.float64, np.float32) else None


def _knows_columns(step: Any, X: Any) -> bool:
    return np.array_equal(getattr(step, "feature_names_in_", ()), np.asarray(X.columns, dtype=object))


def _relabelled(output: Any, step: Any, index: Any) -> Any:
    if hasattr(output, "columns"):
        output = as_table(output)
        output.index, output.columns = index, step.get_feature_names_out()
    return output
