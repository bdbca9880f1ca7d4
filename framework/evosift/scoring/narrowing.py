"""An estimator whose settings name columns of a table, made over for a subset of those columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

from evosift.data.arrays import as_table, column_names, is_frame, take_columns
from evosift.data.target import Target
from evosift.errors import InputError
from evosift.execution.seeding import cloned
from evosift.plugins.capabilities import FollowsColumns
from evosift.scoring.column_settings import Cut, cut_setting, is_about_columns
from evosift.scoring.fitting import is_sampler

_FED_OTHER_INPUT = ("final_estimator", "transformer")  # A stack's last model, and what transforms a target.


def names_columns(estimator: Any) -> bool:
    """Tell whether an estimator, or any part of it, has settings that are about single columns."""
    if not hasattr(estimator, "get_params"):
        return False
    settings = {"": estimator} | estimator.get_params()
    return any(
        isinstance(value, ColumnTransformer | FollowsColumns)
        or is_about_columns(name.rpartition("__")[2], value)
        or bool(_searched_settings(name, value))
        for name, value in settings.items()
    )


class _NoColumnLeft(Exception):
    """A ColumnTransformer drops all that the subset holds."""


@dataclass(frozen=True)
class _Tables:
    """What one part of an estimator is handed: of the whole table, and of the subset."""

    whole: Any
    part: Any
    cut: Cut


class Narrower:
    """Clones `estimator`, whose settings are about the columns of `X`, for any subset of them.

    Inside a Pipeline, columns are followed by their names through the earlier steps, which are fitted for that alone.
    """

    def __init__(self, estimator: Any, X: Any, y: NDArray[Any]) -> None:
        self._estimator, self._X, self._y = estimator, X, y
        self._names = column_names(X) if names_columns(estimator) else None
        self._wholes: dict[int, tuple[Any, list[str]]] = {}

    def __call__(self, columns: Sequence[int] | NDArray[np.intp]) -> Any:
        if self._names is None:
            return cloned(self._estimator)
        if isinstance(self._estimator, FollowsColumns):
            return self._estimator.for_columns(self._names, columns)
        tables = _Tables(self._X, take_columns(self._X, columns), Cut(self._names, np.asarray(columns).tolist()))
        try:
            return self._narrow(self._estimator, tables)
        except _NoColumnLeft:
            return Target(self._y, not is_classifier(self._estimator)).constant()

    def _narrow(self, estimator: Any, tables: _Tables) -> Any:
        if not names_columns(estimator):
            return cloned(estimator)
        if isinstance(estimator, FollowsColumns):
            return estimator.for_columns(tables.cut.names, tables.cut.kept)
        if isinstance(estimator, Pipeline):
            return self._pipeline(estimator, tables)
        if isinstance(estimator, ColumnTransformer):
            return self._column_transformer(estimator, tables)
        changes = {}
        for name, value in estimator.get_params(deep=False).items():
            if searched := _searched_settings(name, value):
                raise InputError(f"{name} varies {searched[0]}, which names columns: set that in the estimator itself.")
            if is_about_columns(name, value):
                changes[name] = cut_setting(name, value, tables.cut)
            elif names_columns(value) and name not in _FED_OTHER_INPUT:
                changes[name] = self._narrow(value, tables)
            elif _lists_members(value):
                changes[name] = self._members(value, tables)
        return cloned(estimator).set_params(**changes)

    def _members(self, members: Sequence[tuple[str, Any]], tables: _Tables) -> list[tuple[str, Any]]:
        """Narrow the parts of a union, a vote or a stack."""
        narrowed = [(name, self._or_drop(member, tables)) for name, member in members]
        if all(member == "drop" for _, member in narrowed):
            raise _NoColumnLeft
        return narrowed

    def _or_drop(self, member: Any, tables: _Tables) -> Any:
        try:
            return self._narrow(member, tables)
        except _NoColumnLeft:
            return "drop"

    def _pipeline(self, pipeline: Pipeline, tables: _Tables) -> Pipeline:
        steps = []
        for number, (name, step) in enumerate(pipeline.steps):
            steps.append((name, self._narrow(step, tables)))
            later = [other for _, other in pipeline.steps[number + 1 :] if names_columns(other)]
            if later and hasattr(step, "transform") and not is_sampler(step):
                tables = self._through(step, steps[-1][1], tables, later[0])
        return cloned(pipeline).set_params(steps=steps)

    def _through(self, step: Any, narrowed: Any, tables: _Tables, reader: Any) -> _Tables:
        """Return what comes out of a step."""
        names = tables.cut.names
        try:
            if id(step) not in self._wholes:
                self._wholes[id(step)] = self._output(step, tables.whole, names)
            whole, whole_names = self._wholes[id(step)]
            part, part_names = self._output(narrowed, tables.part, [names[column] for column in tables.cut.kept])
            positions = {name: column for column, name in enumerate(whole_names)}
            return _Tables(whole, part, Cut(whole_names, [positions[name] for name in part_names]))
        except (AttributeError, KeyError) as error:
            raise InputError(
                f"{type(reader).__name__} has settings that name columns, and those cannot be followed through "
                f"{type(step).__name__} for a subset: move that step before the selector."
            ) from error

    def _output(self, step: Any, X: Any, names: Sequence[str]) -> tuple[Any, list[str]]:
        fitted = cloned(step)
        output = as_table(fitted.fit_transform(X, self._y))
        if is_frame(output) and output.columns.inferred_type == "string":
            return output, column_names(output)
        given = None if hasattr(fitted, "feature_names_in_") else np.asarray(names, dtype=object)
        return output, list(map(str, fitted.get_feature_names_out(given)))

    def _column_transformer(self, transformer: ColumnTransformer, tables: _Tables) -> ColumnTransformer:
        parts, listed_anywhere = [], set()
        for name, step, spec in transformer.transformers:
            listed = _listed(spec(tables.whole) if callable(spec) else spec, tables.cut)
            listed_anywhere.update(np.atleast_1d(listed).tolist())
            step, places = self._branch(step, np.atleast_1d(listed).tolist(), tables)
            parts.append((name, step, places if np.ndim(listed) or not places else places[0]))
        others = [column for column in range(len(tables.cut.names)) if column not in listed_anywhere]
        remainder = self._branch(transformer.remainder, others, tables)[0]
        if remainder == "drop" and all(step == "drop" for _, step, _ in parts):
            raise _NoColumnLeft
        return cloned(transformer).set_params(transformers=parts, remainder=remainder)

    def _branch(self, step: Any, listed: list[int], tables: _Tables) -> tuple[Any, list[int]]:
        """Narrow a step that is handed the `listed` columns, and return it with their new positions."""
        cut = tables.cut
        kept = [number for number, column in enumerate(listed) if column in cut.places]
        places = [cut.places[listed[number]] for number in kept]
        if not places:
            return "drop", []
        if not names_columns(step):
            return self._narrow(step, tables), places
        inner = Cut([cut.names[column] for column in listed], kept)
        return self._or_drop(
            step, _Tables(take_columns(tables.whole, listed), take_columns(tables.part, places), inner)
        ), places


def _listed(spec: Any, cut: Cut) -> Any:
    """Return the positions that a ColumnTransformer means by names, positions, a mask or a slice: one, or an array."""
    everything = np.arange(len(cut.names))
    if isinstance(spec, slice):
        start, stop = (cut.position(end, "a slice") if isinstance(end, str) else end for end in (spec.start, spec.stop))
        return everything[start : stop + 1 if isinstance(spec.stop, str) else stop : spec.step]
    if np.ndim(spec) == 0:
        return cut.position(spec, "ColumnTransformer")
    if np.asarray(spec).dtype == bool:
        return everything[np.asarray(spec)]
    return np.array([cut.position(reference, "ColumnTransformer") for reference in spec], np.intp)


def _lists_members(value: Any) -> bool:
    pairs = isinstance(value, list) and all(isinstance(item, tuple) and len(item) == 2 for item in value)
    return pairs and any(names_columns(member) for _, member in value)


def _searched_settings(name: str, value: Any) -> list[str]:
    """Return the keys of a parameter search whose candidates name columns."""
    if not name.endswith(("param_grid", "param_distributions")):
        return []
    grids = [value] if isinstance(value, Mapping) else value
    return [
        key
        for grid in grids
        for key, candidates in grid.items()
        if np.iterable(candidates)
        and any(is_about_columns(key.rpartition("__")[2], one) or names_columns(one) for one in candidates)
    ]
