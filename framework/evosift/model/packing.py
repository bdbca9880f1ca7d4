"""Plain data that stand in a model file for what skops would store badly, or would have to be trusted to call."""

import copy
import json
from collections import OrderedDict, defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Bunch

from evosift.model.audit import (
    companion_class,
    harmless_function,
    is_companions,
    is_harmless,
    is_scikit_learns,
    name_of,
)
from evosift.scoring.fitting import Translator

_PACKED = "evosift.packed"
_PAIRS = "evosift.pairs"
_FUNCTION = "evosift.function"
_PARTIAL = "evosift.partial"
_OBJECT = "evosift.object"
_TRANSLATOR = "evosift.translator"
_WORTH_PACKING = 100


def packed(value: Any) -> Any:
    """Return a copy of `value` for skops to store."""
    return _rebuilt(value, _pack)


def unpacked(value: Any) -> Any:
    """Undo `packed`."""
    return _rebuilt(value, _unpack)


def _rebuilt(value: Any, change: Callable[[Any], Any]) -> Any:
    """Copy containers, estimators and their parts, with `change` applied to all that they hold."""
    if (changed := change(value)) is not value:
        return changed
    if type(value) in (list, tuple):
        return type(value)(_rebuilt(item, change) for item in value)
    if type(value) in (dict, Bunch):
        items = {key: _rebuilt(item, change) for key, item in value.items()}
        return items if type(value) is dict else Bunch(**items)
    if isinstance(value, BaseEstimator) or (getattr(value, "__dict__", None) and is_scikit_learns(type(value))):
        state, value = _rebuilt(vars(value), change), copy.copy(value)
        vars(value).update(state)
    return value


def _pack(value: Any) -> Any:
    if is_harmless(value):
        return {_FUNCTION: name_of(value)}
    if type(value) is partial:
        return {_PARTIAL: packed([value.func, value.args, value.keywords])}
    if is_companions(type(value)):
        return {_OBJECT: name_of(type(value)), "state": packed(value.__getstate__())}
    if type(value) is Translator:  # The file names no class of the core, which is then free to move.
        return {_TRANSLATOR: packed(vars(value))}
    if type(value) in (OrderedDict, defaultdict):  # LightGBM keeps its training scores in them.
        return packed(dict(value))
    if type(value) is dict and not set(map(type, value)) <= {str, int}:  # skops reads the key False back as True.
        return {_PAIRS: packed(list(value.items()))}
    # A long run of names or positions becomes one string, since skops would write a record for each.
    is_array = isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1
    if (is_array or type(value) is list) and len(value) > _WORTH_PACKING and set(map(type, value)) <= {str, int}:
        return {_PACKED: json.dumps(list(value)), "array": is_array}
    return value


def _unpack(value: Any) -> Any:
    if type(value) is not dict:
        return value
    if _FUNCTION in value:
        return harmless_function(value[_FUNCTION])
    if _PARTIAL in value:
        function, arguments, keywords = unpacked(value[_PARTIAL])
        return partial(function, *arguments, **keywords)
    if _OBJECT in value:
        instance: Any = object.__new__(companion_class(value[_OBJECT]))  # A booster's constructor can open a file.
        getattr(instance, "__setstate__", vars(instance).update)(unpacked(value["state"]))
        return instance
    if _TRANSLATOR in value:
        translator: Any = Translator(None)
        vars(translator).update(unpacked(value[_TRANSLATOR]))
        return translator
    if _PAIRS in value:
        return dict(unpacked(value[_PAIRS]))
    if _PACKED in value:
        items = json.loads(value[_PACKED])
        return np.array(items, dtype=object) if value["array"] else items
    return value
