"""The pipeline that the command line builds for a dataset: prepare, extract, select, classify."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from evosift.data.dataset import Dataset
from evosift.errors import InputError, unknown
from evosift.execution.seeding import cloned
from evosift.model.origins import level_name
from evosift.model.preparation import is_identity
from evosift.model.procedure import SelectionPipeline
from evosift.plugins.capabilities import DependsOnTheDataset, Standardises, TakesPadding, takes_raw_columns
from evosift.plugins.registry import resolve
from evosift.scoring.column_settings import categorical_columns, is_about_columns
from evosift.selection.channels import with_channel_names
from evosift.selection.named import for_task
from evosift.selection.selector import EvolutionarySelector

Scale = Literal["auto", "before", "after", "none"]


def features_for(dataset: Dataset, extractor: Any = "none", scale: Scale = "auto", *, raw: bool = False) -> Pipeline:
    """Return the unfitted steps from a dataset's rows to the features that a selector chooses among.

    Numbers of a table are imputed by their mean, and text columns are one-hot encoded. Text and side columns bypass
    the extractor. `scale` standardises "before" or "after" the extractor. "auto" does so after it where side
    columns bring other units, and before it for a table or for channels that an extractor would otherwise mix.
    `raw` leaves text as it is, and the gaps that no extractor would meet, for a model that takes them.
    """
    if scale not in (choices := ("auto", "before", "after", "none")):
        raise unknown("scale", scale, choices)
    extractor = _extractor_for(dataset, extractor)
    scale = _usual_scale(dataset, extractor) if scale == "auto" else scale
    dense = not sparse.issparse(dataset.X)

    def numeric(extract: list[tuple[str, Any]]) -> list[tuple[str, Any]]:
        has_gaps = dataset.kind == "table" or np.isnan(dataset.X.sum())
        keeps_gaps = raw and dense and all(is_identity(step) for _, step in extract)
        keeps_gaps |= any(isinstance(step, TakesPadding) and step.takes_padding for _, step in extract)
        impute = [("impute", SimpleImputer(keep_empty_features=True))] if has_gaps and not keeps_gaps else []
        scaler = [("scale", StandardScaler(with_mean=dense))] if scale != "none" else []
        return impute + (extract + scaler if scale == "after" else scaler + extract)

    steps = numeric([("extract", extractor)])
    if dataset.text_columns or dataset.n_side_columns:
        is_text = np.isin(dataset.feature_names, dataset.text_columns)
        is_side = np.arange(len(is_text)) >= len(is_text) - dataset.n_side_columns
        encoder = OneHotEncoder(
            handle_unknown="ignore",
            max_categories=Dataset.MOST_LEVELS,
            sparse_output=False,
            feature_name_combiner=level_name,
        )
        side = numeric([])
        parts = [
            ("main", Pipeline(steps), ~is_text & ~is_side),
            ("side", Pipeline(side) if side else "passthrough", ~is_text & is_side),
            ("text", "passthrough" if raw else encoder, is_text),
        ]
        used = [(name, step, np.flatnonzero(mask).tolist()) for name, step, mask in parts if mask.any()]
        steps = [("columns", ColumnTransformer(used, verbose_feature_names_out=False))]
    pipeline = Pipeline(steps)
    return pipeline.set_output(transform="pandas") if dense else pipeline


def _extractor_for(dataset: Dataset, extractor: Any) -> Any:
    """Return an unfitted extractor, with what the dataset knows in the options that were left open."""
    extractor = resolve("extractor", "none" if extractor is None else extractor)
    extractor = cloned(extractor.for_dataset(dataset) if isinstance(extractor, DependsOnTheDataset) else extractor)
    settings = extractor.get_params(deep=False)
    known = {"shape": dataset.sample_shape, "rate": dataset.rate, "channels": dataset.channels or None}
    extractor.set_params(**{name: value for name, value in known.items() if settings.get(name, "") is None})
    if settings.get("kind") == "auto" and dataset.kind != "table":
        extractor.set_params(kind=dataset.kind)
    return extractor


def extracts_nothing(dataset: Dataset, extractor: Any) -> bool:
    """Tell whether an extractor leaves this dataset's columns as they are."""
    return is_identity(_extractor_for(dataset, extractor))


def _usual_scale(dataset: Dataset, extractor: Any) -> Scale:
    if dataset.kind == "table":
        return "before"
    if dataset.n_side_columns:
        return "after"
    has_channels = dataset.kind == "signals" and len(dataset.sample_shape or ()) > 1
    is_free_of_units = isinstance(extractor, Standardises) and extractor.standardises
    return "before" if has_channels and not is_free_of_units else "none"


def _settings_of(estimator: Any) -> list[tuple[str, Any]]:
    return [(name.rpartition("__")[2], value) for name, value in estimator.get_params().items()]


def _column_by_column(dataset: Dataset, estimator: Any, scale: Scale) -> Pipeline:
    """Return steps that leave each column its name and place, for an estimator whose settings are about those.

    Text, and the columns that the estimator takes for categories, become whole numbers: -1 if missing or new.
    """
    names = dataset.feature_names
    categories = {
        names[column] for setting in _settings_of(estimator) for column in categorical_columns(*setting, names)
    }
    categories.update(dataset.text_columns)
    numeric = Pipeline([("impute", SimpleImputer(keep_empty_features=True))])
    if scale != "none":
        numeric.steps.append(("scale", StandardScaler()))
    codes = OrdinalEncoder(
        dtype=np.int64, handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-1
    )
    runs = groupby(range(len(names)), key=lambda column: names[column] in categories)
    parts = [(f"run{n}", codes if is_category else numeric, list(run)) for n, (is_category, run) in enumerate(runs)]
    columns = ColumnTransformer(parts, verbose_feature_names_out=False)
    return Pipeline([("columns", columns)]).set_output(transform="pandas")


def estimator_for(dataset: Dataset, estimator: Any) -> Any:
    """Return `estimator`, or for regression the regressor that stands in for it."""
    estimator = for_task(estimator, dataset.task == "regression")
    if is_classifier(estimator) != (dataset.task == "classification"):
        raise InputError(
            f"The target {dataset.target_name!r} is read as {dataset.task}, which {type(estimator).__name__} does not "
            "do: choose another classifier, such as nn, or set the dataset's task."
        )
    return estimator


def pipeline_for(
    dataset: Dataset, selector: EvolutionarySelector, extractor: Any = "none", scale: Scale = "auto"
) -> Pipeline:
    """Return `features_for`, the selector and its estimator as one unfitted Pipeline.

    The selector gets the dataset's scorer unless it has one, and selects each text column whole. An estimator
    whose settings name columns gets every column in its place, with text and declared categories as whole numbers.
    After an extractor, such settings are about the extractor's features.
    """
    if not isinstance(dataset, Dataset):
        raise InputError(f"pipeline_for needs a Dataset, as from make('dataset', ...), not a {type(dataset).__name__}.")
    dataset = dataset.scored_by(selector.scoring)
    estimator, groups = estimator_for(dataset, selector.estimator), with_channel_names(selector.feature_groups, dataset)
    raw = takes_raw_columns(estimator)
    features = features_for(dataset, extractor, scale, raw=raw)
    keeps_columns = extracts_nothing(dataset, extractor) and not sparse.issparse(dataset.X)
    if keeps_columns and any(is_about_columns(*setting) for setting in _settings_of(estimator)):
        features = _column_by_column(dataset, estimator, scale)
    elif dataset.text_columns and not raw and (groups is None or isinstance(groups, Mapping)):
        grouped = {name for members in (groups or {}).values() for name in np.atleast_1d(members).tolist()}
        groups = {name: [name] for name in dataset.text_columns if name not in grouped} | dict(groups or {})
    selector = cloned(selector).set_params(
        estimator=estimator, feature_groups=groups, scoring=selector.scoring or dataset.scoring
    )
    return SelectionPipeline([*features.steps, ("select", selector), ("estimator", cloned(estimator))])
