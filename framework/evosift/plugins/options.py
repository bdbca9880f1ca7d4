"""A component's options, read from the signature of its factory and checked against its annotations."""

import inspect
import math
import numbers
import os
import types
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from evosift.errors import InputError, unknown


@dataclass(frozen=True)
class Range:
    """Inclusive bounds for a numeric option, as in `Annotated[int, Range(2, 10)]`."""

    low: float
    high: float = math.inf


Count = Annotated[int, Range(1)]
Share = Annotated[float, Range(0, 1)]
NonNegative = Annotated[float, Range(0)]


@dataclass(frozen=True)
class Option:
    """One keyword argument of a factory."""

    name: str
    default: Any
    hint: Any

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty


_SCALARS: dict[Any, tuple[Any, str]] = {
    bool: ((bool, np.bool_), "true or false"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str, "text"),
    os.PathLike: (os.PathLike, "a path"),
    type(None): (type(None), "null"),
}


@lru_cache(maxsize=256)
def options_of(factory: Callable[..., Any]) -> Mapping[str, Option]:
    """Return the options of a function or class by name."""
    try:
        hints = get_type_hints(factory.__init__ if inspect.isclass(factory) else factory, include_extras=True)
    except NameError, TypeError:  # Annotations that exist only for type checkers leave values unchecked.
        hints = {}
    return {
        name: Option(name, parameter.default, hints.get(name, Any))
        for name, parameter in inspect.signature(factory).parameters.items()
        if parameter.kind in (parameter.KEYWORD_ONLY, parameter.POSITIONAL_OR_KEYWORD)
    }


def check_values(owner: str, factory: Callable[..., Any], values: Mapping[str, Any], *, whole: bool = True) -> None:
    """Refuse unknown and ill-typed options for `factory`, which messages call `owner`, and missing ones if `whole`."""
    options = options_of(factory)
    for name, value in values.items():
        if name not in options:
            raise unknown(f"{owner} option", name, options)
        if not _fits(value, options[name].hint):
            raise InputError(f"{owner} option {name}={value!r} must be {describe(options[name].hint)}.")
    for option in options.values():
        if whole and option.required and option.name not in values:
            raise InputError(f"{owner} needs the option {option.name}: give it {describe(option.hint)}.")


def check_options(component: object) -> None:
    """Check the attributes of `component` against the annotations of its constructor.

    scikit-learn constructors only store their arguments, so estimators call this in `fit`.
    """
    factory: Callable[..., Any] = type(component)
    check_values(factory.__name__, factory, {name: getattr(component, name) for name in options_of(factory)})


def describe(hint: Any) -> str:
    """Say in words which values an annotation allows."""
    origin, args = get_origin(hint), get_args(hint)
    if origin is Annotated:
        limits = [
            f"from {r.low:g} up" if r.high == math.inf else f"from {r.low:g} to {r.high:.10g}"
            for r in args[1:]
            if isinstance(r, Range)
        ]
        return " ".join([describe(args[0]), *limits])
    if origin in (Union, types.UnionType):
        return " or ".join(dict.fromkeys(map(describe, args)))
    if origin is Literal:
        return "one of " + ", ".join(map(repr, args))
    if origin in (Sequence, tuple, list):
        return f"a list (each {describe(args[0])})" if args else "a list"
    if origin in (Mapping, dict):
        return "a mapping"
    return _SCALARS[origin or hint][1] if (origin or hint) in _SCALARS else "an object"


def _fits(value: Any, hint: Any) -> bool:
    origin, args = get_origin(hint), get_args(hint)
    if origin is Annotated:
        ranges = [r for r in args[1:] if isinstance(r, Range)]
        return _fits(value, args[0]) and all(r.low <= value <= r.high for r in ranges)
    if origin in (Union, types.UnionType):
        return any(_fits(value, arg) for arg in args)
    if origin is Literal:
        return isinstance(value, str | int) and value in args
    if origin in (Sequence, tuple, list):
        if isinstance(value, str | Mapping) or not np.iterable(value):
            return False
        return len(set(args) - {...}) != 1 or all(_fits(item, args[0]) for item in value)
    if origin in (Mapping, dict):
        return isinstance(value, Mapping)
    if (origin or hint) in _SCALARS:
        return isinstance(value, _SCALARS[origin or hint][0]) and (hint is bool or not isinstance(value, bool))
    return True
