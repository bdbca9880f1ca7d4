"""Where selected features come from: which input columns, and which part of a signal."""

import re
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from evosift.data.features import Feature
from evosift.model.preparation import Steps, is_identity, leaves, without_samplers
from evosift.plugins.capabilities import DescribesFeatures, KnowsLevels

_ENCODERS = (preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder, preprocessing.TargetEncoder)
_BY_COLUMN = (  # That a step keeps the columns' names is not enough: a Normalizer does.
    *_ENCODERS,
    SelectorMixin,
    SimpleImputer,
    preprocessing.Binarizer,
    preprocessing.MaxAbsScaler,
    preprocessing.MinMaxScaler,
    preprocessing.PowerTransformer,
    preprocessing.QuantileTransformer,
    preprocessing.RobustScaler,
    preprocessing.StandardScaler,
)


def level_name(column: str, level: Any) -> str:
    """Name a one-hot column so that the selector finds it by its source column."""
    return f"{column}={level}"


def levels_of(steps: Steps) -> dict[str, list[Any]]:
    """Return the levels that each encoded column had in training."""
    encoders = [step for step in leaves(steps) if isinstance(step, _ENCODERS)]
    encoded = {
        name: levels.tolist()
        for encoder in encoders
        for name, levels in zip(getattr(encoder, "feature_names_in_", ()), encoder.categories_, strict=False)
    }
    readers = [step for step in leaves(steps) if isinstance(step, KnowsLevels)]
    return encoded | {name: levels for step in readers for name, levels in step.levels_by_name().items()}


def origins_of(names: Sequence[str], steps: Steps, inputs: Sequence[str]) -> list[Feature]:
    """Describe some of the features that fitted steps make of the columns `inputs`."""
    if all(map(_works_by_column, leaves(steps))):
        sources = {name: (column,) for column, name in enumerate(inputs)}
        for text, levels in levels_of(steps).items():
            sources |= {
                level_name(text, level): sources[text] for level in [*levels, "infrequent_sklearn"] if text in sources
            }
        return [Feature(name, sources.get(name)) for name in names]
    described = {name: Feature(name) for name in names}
    for extractor in (step for step in leaves(steps) if isinstance(step, DescribesFeatures)):
        offered = enumerate(extractor.get_feature_names_out())
        for feature in extractor.describe_features([index for index, name in offered if name in described]):
            described[feature.name] = replace(feature, columns=None)  # Its own columns need not be the input's.
    return list(described.values())


def features_made_of(columns: Sequence[str], names: Sequence[str]) -> list[int]:
    """Find among features those that are some input columns, or their one-hot levels, under any step's prefix."""
    if not columns:
        return []
    pattern = re.compile(rf"(.*__)?({'|'.join(map(re.escape, columns))})(=.*)?", re.DOTALL)
    return [position for position, name in enumerate(names) if pattern.fullmatch(name)]


def keeps_columns_apart(steps: Steps) -> bool:
    """Tell of unfitted steps whether each feature that they make comes from one column."""
    parts = [part for _, step in without_samplers(steps) for part in (step, *step.get_params().values())]
    containers = (Pipeline, ColumnTransformer)
    return all(
        _works_by_column(part) for part in parts if hasattr(part, "transform") and not isinstance(part, containers)
    )


def _works_by_column(step: Any) -> bool:
    passes_through = isinstance(step, preprocessing.FunctionTransformer) and step.func is None
    return isinstance(step, _BY_COLUMN) or passes_through or is_identity(step)
