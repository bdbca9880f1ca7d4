"""The way through a model's steps: containers are opened here, and every other step is handed to its converter."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

from evosift.errors import InputError
from evosift.export.columns import Columns, Computed, Picked
from evosift.export.graph import Value
from evosift.model.fitted import FittedProcedure
from evosift.model.preparation import is_identity, without_samplers
from evosift.plugins.capabilities import NamesFeatures
from evosift.plugins.registry import registry


@dataclass(frozen=True)
class Answers:
    """What the converter of a classifier or a regressor returns.

    Attributes
    ----------
    predictions : Value of shape (rows,)
        Places in `classes_` as int64, or a regressor's values.
    probabilities : Value of shape (rows, n_classes), optional
    """

    predictions: Value
    probabilities: Value | None = None


def answers_of(fitted: FittedProcedure, inputs: Columns) -> Answers:
    """Add all that a fitted procedure does to the graph of `inputs`."""
    selected = Picked.of(_through(fitted.before, inputs), fitted.columns)
    answers = _predicted(Pipeline(fitted.after), selected)
    if fitted.threshold is None:
        return answers
    if answers.probabilities is None:
        raise InputError(f"The converter of {type(fitted.estimator).__name__} gives the threshold no probabilities.")
    place = fitted.estimator.classes_.tolist().index(fitted.threshold.positive)
    is_positive = (answers.probabilities.take(place, axis=1) >= fitted.threshold.value).astype(np.int64)
    return Answers(is_positive if place else 1 - is_positive, answers.probabilities)


def _predicted(estimator: Any, source: Columns) -> Answers:
    if isinstance(estimator, Pipeline):
        return _predicted(estimator.steps[-1][1], _through(estimator.steps[:-1], source))
    return _converter(estimator)(estimator, source)


def _through(steps: Any, source: Columns) -> Columns:
    for _, step in without_samplers(steps):
        source = _transformed(step, source)
    return source


def _transformed(step: Any, source: Columns) -> Columns:
    if step in (None, "passthrough") or is_identity(step) or (type(step) is FunctionTransformer and step.func is None):
        return source
    if isinstance(step, Pipeline):
        return _through(step.steps, source)
    if isinstance(step, SelectorMixin):
        return Picked.of(source, step.get_support(indices=True))
    if isinstance(step, ColumnTransformer) and not step.transformer_weights:
        return _side_by_side(step, source)
    convert = _converter(step)
    if not isinstance(step, NamesFeatures):
        raise InputError(f"{type(step).__name__} cannot be exported to ONNX without get_feature_names_out: add that.")
    width = len(step.get_feature_names_out())
    keeps_units = isinstance(step, SimpleImputer) and width == source.width
    return Computed(source.graph, width, lambda wanted: convert(step, source, wanted), source if keeps_units else None)


def _side_by_side(step: ColumnTransformer, source: Columns) -> Columns:
    import pandas as pd

    places = pd.Series(range(source.width), index=getattr(step, "feature_names_in_", None))
    picks: list[tuple[Columns, int]] = []
    for name, part, columns in step.transformers_:
        if step.output_indices_[name].stop > step.output_indices_[name].start:
            bounds = [columns.start, columns.stop] if isinstance(columns, slice) else np.ravel(columns).tolist()
            by_name = any(isinstance(bound, str) for bound in bounds)
            made = _transformed(part, Picked.of(source, (places.loc if by_name else places.iloc)[columns]))
            picks += [(made, column) for column in range(made.width)]
    return Picked(source.graph, picks)


def _converter(step: Any) -> Any:
    if (convert := registry().manager.hook.evosift_converter(step=step)) is None:
        raise InputError(
            f"{type(step).__name__} cannot be exported to ONNX: select with another classifier or extractor, such as "
            "the default, or add a converter through the hook evosift_converter."
        )
    return convert
