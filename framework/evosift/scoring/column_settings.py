"""Parameters of scikit-learn, LightGBM, XGBoost, CatBoost and imbalanced-learn that are about single columns."""

import ast
import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evosift.errors import InputError, unknown

_CATEGORICAL = re.compile(r"cat(egorical)?_(features?|column)")


@dataclass(frozen=True)
class Cut:
    """The columns that remain of a table.

    Attributes
    ----------
    names : sequence of str
        The names of all columns.
    kept : sequence of int
        For each remaining column, its position in the whole table.
    """

    names: Sequence[str]
    kept: Sequence[int]

    @cached_property
    def places(self) -> dict[int, int]:
        """For each remaining column of the whole table, its new position."""
        return {column: place for place, column in enumerate(self.kept)}

    @cached_property
    def _by_name(self) -> dict[str, int]:
        return {name: column for column, name in enumerate(self.names)}

    def position(self, reference: Any, parameter: str) -> int:
        """Return the position in the whole table of a column that is given by name or by position."""
        if isinstance(reference, str):
            if reference not in self._by_name:
                raise unknown(f"column in {parameter}:", reference, self.names)
            return self._by_name[reference]
        if not isinstance(reference, int | np.integer) or not -len(self.names) <= reference < len(self.names):
            raise InputError(f"{parameter} names column {reference}, but there are {len(self.names)} columns.")
        return int(reference) % len(self.names)

    def follow(self, reference: Any, parameter: str) -> Any:
        """Return what a column is called after the cut, or None if it is gone."""
        place = self.places.get(self.position(reference, parameter))
        return reference if place is not None and isinstance(reference, str) else place


def _is_mask(value: Any) -> bool:
    return len(value) > 0 and all(isinstance(item, bool | np.bool_) for item in value)


def _some_columns(value: Any, cut: Cut, parameter: str) -> Any:
    if _is_mask(value):
        return _each_column(value, cut, parameter)
    followed = (cut.follow(reference, parameter) for reference in value)
    return [reference for reference in followed if reference is not None]


def _groups_of_columns(value: Any, cut: Cut, parameter: str) -> Any:
    # An empty group stays, so that a subset of unlisted columns is still bound by the library's rule for those.
    return [_some_columns(list(group), cut, parameter) for group in value]


def _each_column(value: Any, cut: Cut, parameter: str) -> Any:
    if isinstance(value, Mapping):
        followed = ((cut.follow(reference, parameter), item) for reference, item in value.items())
        return {reference: item for reference, item in followed if reference is not None}
    if len(value) != len(cut.names):
        raise InputError(f"{parameter} has {len(value)} values for {len(cut.names)} columns: give one for each.")
    items = list(value)
    kept = [items[column] for column in cut.kept]
    return tuple(kept) if isinstance(value, tuple) else kept


def _each_column_if_as_many(value: Any, cut: Cut, parameter: str) -> Any:
    """For names so common that another estimator may mean something else by them."""
    return _each_column(value, cut, parameter) if len(value) == len(cut.names) else value


def _cannot_follow(value: Any, cut: Cut, parameter: str) -> Any:
    raise _unfollowable(parameter, value)


def _unfollowable(parameter: str, value: Any) -> InputError:
    return InputError(
        f"{parameter}={value!r} cannot follow a subset of the columns: give a list in its place, or drop it."
    )


_KINDS: dict[str, Callable[[Any, Cut, str], Any]] = {
    rf"{_CATEGORICAL.pattern}|(text|embedding|ignored)_features": _some_columns,
    r"interaction_(cst|constraints)": _groups_of_columns,
    r"monotonic_cst|monotone_constraints?|mc|max_bin_by_feature|\w*feature_(types|weights|contrib?|penalty|\w*penalties)"
    r"|cegb_penalty_feature_\w+": _each_column,
    r"(min_)?categories|drop|n_bins|length_scale": _each_column_if_as_many,
    r"forced(splits|bins)_filename|per_float_feature_quantization": _cannot_follow,
}


def _kind_of(parameter: str, value: Any) -> Callable[[Any, Cut, str], Any] | None:
    is_a_word = isinstance(value, str) and value.isidentifier()  # Such as "auto", which suits any columns.
    if is_a_word or not isinstance(value, Collection) or not np.iterable(value) or not len(value):
        return None
    return next((kind for pattern, kind in _KINDS.items() if re.fullmatch(pattern, parameter)), None)


def is_about_columns(parameter: str, value: Any) -> bool:
    """Tell whether a parameter with this value names columns or positions."""
    return _kind_of(parameter, value) is not None


def cut_setting(parameter: str, value: Any, cut: Cut) -> Any:
    """Return the value that means for the remaining columns what `value` means for all."""
    kind = _kind_of(parameter, value)
    assert kind is not None
    if not isinstance(value, str):
        return kind(value, cut, parameter)
    items, opening, closing = _from_text(value, parameter)
    return opening + json.dumps(kind(items, cut, parameter), separators=(",", ":"))[1:-1] + closing or None


def _from_text(value: str, parameter: str) -> tuple[list[Any], str, str]:
    """Read a list as the boosters take it in text, such as "1,0", "(1,0)" or "[0,1],[2]", and its outer brackets."""
    text = value.strip()
    outer = r"\(|\[\s*\[" if _kind_of(parameter, value) is _groups_of_columns else r"\(|\["
    opening, inner, closing = (text[0], text[1:-1], text[-1]) if re.match(outer, text) else ("", text, "")
    try:
        return ast.literal_eval(f"[{inner}]"), opening, closing
    except SyntaxError, ValueError:
        raise _unfollowable(parameter, value) from None


def categorical_columns(parameter: str, value: Any, names: Sequence[str]) -> list[int]:
    """Return the columns that a setting declares to be categories."""
    if not is_about_columns(parameter, value) or not (
        _CATEGORICAL.fullmatch(parameter) or parameter == "feature_types"
    ):
        return []
    items = _from_text(value, parameter)[0] if isinstance(value, str) else list(value)
    if parameter == "feature_types" or _is_mask(items):
        return [column for column, item in enumerate(items[: len(names)]) if item in ("c", True)]
    whole = Cut(names, range(len(names)))
    return [whole.position(reference, parameter) for reference in items]
