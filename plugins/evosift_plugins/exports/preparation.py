"""The steps that evosift puts before a selector.

skl2onnx would convert every column of these, where only the selected ones are wanted, and imputes in single precision.
"""

from typing import Any

import numpy as np
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler

from evosift.export import Columns, Value
from evosift_plugins.exports.scikit_learn import transformed


def scaled(scaler: StandardScaler, source: Columns, wanted: list[int]) -> Value:
    values = source.numbers(wanted)
    if scaler.with_std:
        source.expect(wanted, scaler.mean_[wanted], scaler.scale_[wanted])
    values = values - scaler.mean_[wanted] if scaler.with_mean else values
    return values / scaler.scale_[wanted] if scaler.with_std else values


def imputed(imputer: SimpleImputer, source: Columns, wanted: list[int]) -> Value:
    if imputer.statistics_.dtype.kind != "f" or not _is_gap(imputer.missing_values):
        return transformed(imputer, source, wanted)
    kept = np.flatnonzero(~np.isnan(imputer.statistics_))
    flagged = imputer.indicator_.features_ if imputer.add_indicator else kept[:0]
    columns = np.r_[kept, flagged][wanted]
    values = source.numbers(columns)
    filled = values.filled(imputer.statistics_[columns])
    if not len(flagged):
        return filled
    return filled.where(source.graph.value(np.array(wanted) < len(kept)), values.op("IsNaN").astype(np.float64))


def one_hot(encoder: OneHotEncoder, source: Columns, wanted: list[int]) -> Value:
    flags = []  # For each output: its column, and whether it is 1 for each level and, last, for an unknown one.
    for column, levels in enumerate(encoder.categories_):
        is_rare = _are_rare(encoder, column)
        own = [np.arange(len(levels) + 1) == place for place in np.flatnonzero(~is_rare)]
        if is_rare.any():
            own.append(np.r_[is_rare, encoder.handle_unknown in ("infrequent_if_exist", "warn")])
        dropped = None if encoder.drop_idx_ is None else encoder.drop_idx_[column]
        flags += [(column, flag) for flag in own if dropped is None or not flag[dropped]]
    return source.graph.join([_by_level(encoder, source, *flags[output]) for output in wanted])


def ordinal(encoder: OrdinalEncoder, source: Columns, wanted: list[int]) -> Value:
    unknown = encoder.unknown_value if encoder.handle_unknown == "use_encoded_value" else np.nan
    parts = []
    for column in wanted:
        is_rare = _are_rare(encoder, column)
        codes = np.where(is_rare, (~is_rare).sum(), np.cumsum(~is_rare) - 1).astype(np.float64)
        codes[list(map(_is_gap, encoder.categories_[column]))] = encoder.encoded_missing_value
        parts.append(_by_level(encoder, source, column, np.r_[codes, unknown]))
    return source.graph.join(parts)


def _by_level(encoder: Any, source: Columns, column: int, outputs: Any) -> Value:
    """Look up an output for each of a column's levels, or the last for any other. scikit-learn sorts gaps last."""
    levels = [level for level in encoder.categories_[column].tolist() if not _is_gap(level)]
    places = source.codes(column, levels).filled(len(levels)).astype(np.int64)
    return source.graph.value(outputs, np.float64).take(places, axis=0)


def _are_rare(encoder: Any, column: int) -> Any:
    pools = encoder.max_categories is not None or encoder.min_frequency is not None
    rare = encoder.infrequent_categories_[column] if pools else None
    rare = set() if rare is None else {None if _is_gap(level) else level for level in rare}
    return np.array([(None if _is_gap(level) else level) in rare for level in encoder.categories_[column]])


def _is_gap(level: Any) -> bool:
    import pandas as pd

    return bool(pd.isna(level))


CONVERTERS = {StandardScaler: scaled, SimpleImputer: imputed, OneHotEncoder: one_hot, OrdinalEncoder: ordinal}
