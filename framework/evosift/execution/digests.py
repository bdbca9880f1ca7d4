"""Digests of data and settings. Stored checkpoints hold them, so what goes into one must not change."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import is_dataclass
from functools import partial
from numbers import Number
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np
from scipy import sparse

from evosift.data.arrays import is_frame
from evosift.plugins.built_in import is_built_in, package_of
from evosift.plugins.options import options_of

_LIBRARIES = ("numpy", "scipy", "sklearn")
_WITHOUT_EFFECT = ("n_jobs", "checkpoint")


def digest(value: Any) -> str:
    """Return a digest of data or settings that is the same in every process."""
    return hashlib.sha256(json.dumps(_plain(value)).encode()).hexdigest()


def digest_tells_all(settings: Any) -> bool:
    """Tell whether settings with the same digest must act the same.

    That holds for data and for the libraries' own unfitted objects. Other code can read anything: a global, a file.
    """
    return all(map(_is_told_in_full, _parts(settings)))  # The selector itself may be fitted: it starts afresh.


def _is_told_in_full(value: Any) -> bool:
    if value is None or isinstance(value, str | int | float) or _is_numeric_array(value):
        return True
    if isinstance(value, FunctionType | type):
        return _is_of_a_library(value)
    is_container = type(value) in (list, tuple, dict, set, frozenset, partial)
    is_fitted = hasattr(value, "get_params") and any(name.endswith("_") for name in getattr(value, "__dict__", ()))
    is_known = is_container or (_is_of_a_library(type(value)) and not is_fitted)
    return is_known and digest_tells_all(value)


def _is_of_a_library(code: FunctionType | type) -> bool:
    return (package_of(code) in _LIBRARIES or is_built_in(code)) and "<" not in code.__qualname__


def _is_numeric_array(value: Any) -> bool:
    return isinstance(value, np.ndarray) and value.dtype.kind in "biuf"


def _plain(value: Any) -> Any:
    """Describe any object in JSON."""
    if value is None or isinstance(value, str | int | float):
        return value
    if _is_numeric_array(value):
        return [value.shape, value.dtype.str, hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()]
    return [_plain(part) for part in _parts(value)]


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return [value.tolist()]
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, set | frozenset):
        return sorted(map(digest, value))
    if sparse.issparse(value):
        matrix = sparse.csr_array(value).sorted_indices()
        return matrix.shape, matrix.indptr, matrix.indices, matrix.data
    if isinstance(value, type):
        return [value.__qualname__]
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, type(value.__self__)
    if isinstance(value, CodeType):
        return value.co_code.hex(), value.co_names, value.co_consts
    if isinstance(value, FunctionType):
        if _is_of_a_library(value):
            return [value.__qualname__]  # Its bytecode changes with every release and Python.
        # Of the variables that a function captured, lists and objects are more often its state than its settings.
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        constants = [item for item in captured if isinstance(item, str | Number | tuple | np.ndarray)]
        return value.__qualname__, value.__code__, value.__defaults__, value.__kwdefaults__, constants
    if hasattr(value, "__array__"):
        return value.columns.tolist() if is_frame(value) else None, np.asarray(value)
    if hasattr(value, "get_params"):
        settings = value.get_params(deep=False)
    else:
        settings = getattr(value, "__dict__", None) or {"repr": repr(value).partition(" at 0x")[0]}
    # Options at their defaults are left out, so that one which a later release adds changes nothing.
    kind: Any = type(value)
    takes_options = hasattr(value, "get_params") or is_dataclass(value)
    defaults = {name: option.default for name, option in options_of(kind).items()} if takes_options else {}
    defaults |= getattr(kind, "first_defaults", {})  # For the same reason, a default that has changed counts as it was.
    changed = [
        (name, item)
        for name, item in settings.items()
        if name not in _WITHOUT_EFFECT and not (name in defaults and _is_same(item, defaults[name]))
    ]
    return type(value).__qualname__, changed


def _is_same(value: Any, default: Any) -> bool:
    return type(value) is type(default) and repr(_plain(value)) == repr(_plain(default))
