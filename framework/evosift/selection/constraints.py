"""From the user's names, positions, groups and costs to a `Space`."""

import math
import numbers
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from evosift.errors import InputError, unknown
from evosift.genetic import Space, Subset


class _Columns:
    """Finds columns by position or name. A name also stands for its one-hot columns, `name=level`."""

    def __init__(self, names: Sequence[str], titles: Sequence[str]) -> None:
        self.names, self.titles = names, titles

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        levels = defaultdict(list)
        for column, name in enumerate(self.names):
            for end in (i for i, letter in enumerate(name) if letter == "="):
                levels[name[:end]].append(column)
        return dict(levels) | {name: [column] for column, name in enumerate(self.names)}

    def find(self, reference: Any, option: str) -> list[int]:
        if isinstance(reference, numbers.Integral):
            if not -len(self.names) <= int(reference) < len(self.names):
                raise InputError(f"{option} names column {reference}, but there are {len(self.names)} columns.")
            return [int(reference) % len(self.names)]
        if reference not in self._by_name:
            alike = [name for name in self._by_name if name.casefold() == str(reference).casefold()]
            if len(alike) == 1:
                return self._by_name[alike[0]]
            hint = ' Names reach the selector from a DataFrame, and through steps with set_output(transform="pandas").'
            raise InputError(
                f"{unknown(f'feature in {option}:', reference, self.names)}{hint * (self.names[0] == 'x0')}"
            )
        return self._by_name[reference]


def build_space(
    names: Sequence[str],
    titles: Sequence[str],
    *,
    min_features: int,
    max_features: int | None,
    include: Any,
    feature_groups: Any,
    feature_costs: Any,
    max_cost: float | None,
    left_out: Collection[int] = (),
) -> Space:
    """Return the space for columns that constraints know by `names`, and results by `titles`.

    A unit with only columns that are `left_out` is not in it, unless `include` asks for it.
    """
    columns = _Columns(names, titles)
    feature_costs = feature_costs.to_dict() if _is_series(feature_costs) else feature_costs
    groups = _groups(feature_groups, columns)
    members, unit_names, unit_of = None, titles, list(range(len(names)))
    if groups:
        grouped = [column for group in groups.values() for column in group]
        if len(set(grouped)) < len(grouped):
            twice = names[int(np.argmax(np.bincount(grouped)))]
            raise InputError(f"The feature {twice!r} is in two of feature_groups: keep it in one.")
        alone = [((column,), titles[column]) for column in sorted(set(unit_of) - set(grouped))]
        members, unit_names = zip(*sorted(alone + [(group, name) for name, group in groups.items()]), strict=True)
        for unit, group in enumerate(members):
            for column in group:
                unit_of[column] = unit

    def find(reference: Any, option: str) -> Sequence[int]:
        return (
            groups[reference] if isinstance(reference, str) and reference in groups else columns.find(reference, option)
        )

    required = {unit_of[column] for item in _references(include, len(names)) for column in find(item, "include")}
    costs = None
    if isinstance(feature_costs, Mapping):
        listed: dict[int, float] = defaultdict(float)
        for reference, cost in feature_costs.items():
            for column in (found := find(reference, "feature_costs")):
                listed[column] += _cost(cost) / len(found)
        sizes = np.bincount(unit_of)
        costs = np.bincount(unit_of, [listed.get(c, 1 / sizes[unit]) for c, unit in enumerate(unit_of)]).tolist()
    elif feature_costs is not None:
        if len(feature_costs) != len(names):
            raise InputError(f"feature_costs has {len(feature_costs)} values for {len(names)} columns.")
        costs = np.bincount(unit_of, [_cost(cost) for cost in feature_costs]).tolist()
    space = Space(
        len(unit_names),
        min_size=min_features,
        max_size=max_features or max(len(unit_names), min_features),
        required=tuple(sorted(required)),
        costs=costs,
        max_cost=math.inf if max_cost is None else max_cost,
        members=members,
        names=unit_names,
    )
    return _without(space, set(left_out)) if left_out else space


def _without(space: Space, columns: set[int]) -> Space:
    everything = range(space.n_units)
    units = [unit for unit in everything if unit in space.required or not columns.issuperset(space.columns((unit,)))]
    if len(units) < space.min_size:
        listed = ", ".join(repr(space.names[unit]) for unit in sorted(set(everything) - set(units)))
        raise InputError(f"Without {listed}, which identify rows, too few features are left: list them in keep.")
    return replace(
        space,
        n_units=len(units),
        required=tuple(map(units.index, space.required)),
        costs=space.costs and [space.costs[unit] for unit in units],
        members=[space.columns((unit,)) for unit in units],
        names=[space.names[unit] for unit in units],
    )


def names_in(given: Any, names: Sequence[str]) -> list[str]:
    """Return the names of the columns that an option lists by name or by position. It may be about other columns."""
    try:
        items = _references(given, len(names))
    except InputError:
        return []
    return [
        names[item] if not isinstance(item, str) and -len(names) <= item < len(names) else str(item) for item in items
    ]


def _is_series(given: Any) -> bool:
    """Tell a pandas Series, whose index says which column or group each value is about."""
    return hasattr(given, "iloc") and given.ndim == 1


def _references(given: Any, n_columns: int) -> list[Any]:
    """Return one name or position, several, or a boolean mask as a list."""
    if _is_series(given) and given.dtype.kind == "b":
        return given.index[given].tolist()
    items = [] if given is None else [given] if np.isscalar(given) else list(given)
    if items and all(isinstance(item, bool | np.bool_) for item in items):
        if len(items) != n_columns:
            raise InputError(f"A mask of features needs {n_columns} booleans, not {len(items)}.")
        return np.flatnonzero(np.array(items)).tolist()
    return items


def _cost(value: Any) -> float:
    if not isinstance(value, numbers.Real) or not 0 <= float(value) < math.inf:
        raise InputError(f"feature_costs holds {value!r}: a cost is a number from 0 up.")
    return float(value)


def _groups(given: Any, columns: _Columns) -> dict[str, Subset]:
    """Read a mapping of names to columns, a list of lists of columns, or one label for each column."""

    def resolve(group: Any) -> Subset:
        items = _references(group, len(columns.names))
        if not items:
            raise InputError("feature_groups holds an empty group: remove it.")
        return tuple(sorted({column for item in items for column in columns.find(item, "feature_groups")}))

    if given is None or len(given) == 0:
        return {}
    if _is_series(given):
        are_labels = all(map(np.isscalar, given))
        given = dict(given.groupby(given, observed=True).groups) if are_labels else given.to_dict()
    if isinstance(given, Mapping):
        return {str(name): resolve(group) for name, group in given.items()}
    if not all(map(np.isscalar, given)):
        return {"+".join(columns.titles[column] for column in group): group for group in map(resolve, given)}
    if len(given) != len(columns.names):
        raise InputError(
            f"feature_groups has {len(given)} labels for {len(columns.names)} columns: give one label for each "
            "column, or a list of lists of columns."
        )
    labelled = defaultdict(list)
    for column, label in enumerate(given):
        labelled[str(label)].append(column)
    return {label: tuple(group) for label, group in labelled.items()}
