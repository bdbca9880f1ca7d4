"""`model.skops`: a `Model` on disk, with no pickle and no class of the core."""

import copy
import json
import os
from collections.abc import Callable
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator

from evosift.dataset import Layout
from evosift.errors import InputError
from evosift.report.document import RESULT, load_document, plain
from evosift.report.model import Model
from evosift.report.trust import audit, trusted_names

MODEL = "model.skops"
MODEL_FORMAT = 1
_STEPS = ("before", "after")
_PACKED = "evosift.packed"
_PAIRS = "evosift.pairs"
_WORTH_PACKING = 100


def dump_model(model: Model) -> bytes:
    """Return the file's content, or raise an `InputError` with the reason if `load_model` would refuse it."""
    from skops.io import dumps

    facts = {field.name: getattr(model, field.name) for field in fields(model) if field.name not in _STEPS}
    steps = {name: getattr(model, name) for name in _STEPS}
    try:
        audit(steps)
        text = json.dumps(plain(facts | {"layout": asdict(model.layout)}))
        content = dumps({"format": MODEL_FORMAT, "facts": text, "steps": _rebuilt(steps, _pack)})
        _parse(content)
    except Exception as error:  # A third party's estimator can fail in any way.
        raise InputError(_reason(error)) from error
    return content


def model_path(folder: str | os.PathLike[str]) -> Path:
    path = Path(folder).expanduser()
    return path if path.is_file() else path / MODEL


def load_model(folder: str | os.PathLike[str]) -> Model:
    """Open the final model of a finished selection.

    Only data, and estimators of scikit-learn and of installed plugins, are read: the file cannot bring code.

    Parameters
    ----------
    folder : path
        The run's folder, or its `model.skops`.
    """
    path = model_path(folder)
    if not path.is_file():
        why = load_document(path.parent).get("model_error") if (path.parent / RESULT).is_file() else None
        if why:
            raise InputError(
                f"The run in {path.parent} could not save its model ({why!r}): replace the step that holds that."
            )
        raise InputError(f"{path.parent} holds no {MODEL}: name the folder of a finished task=select run.")
    content = path.read_bytes()
    try:
        return _parse(content)
    except Exception as error:  # So can a damaged file.
        raise InputError(
            f"Cannot open {path}: {_reason(error)}. Install the plugins and versions in its {RESULT}, or run it again."
        ) from error


def _parse(content: bytes) -> Model:
    from skops.io import get_untrusted_types, loads

    trusted = trusted_names()
    if foreign := sorted(set(get_untrusted_types(data=content)) - set(trusted)):
        raise InputError(f"it holds {', '.join(foreign)}, which evosift does not trust")
    stored = loads(content, trusted=trusted)
    if not isinstance(stored, dict) or stored.get("format") != MODEL_FORMAT:
        raise InputError(f"it is not a model in format {MODEL_FORMAT}, which this evosift reads")
    audit(stored)  # Unpacking copies estimators, which calls their methods; and it could bring out other indices.
    facts, steps = json.loads(stored["facts"]), _rebuilt(stored["steps"], _unpack)
    audit(steps)
    return Model(**facts | {"layout": Layout(**facts["layout"])}, **steps)


def _reason(error: Exception) -> str:
    first = str(error).partition("\n")[0].rstrip(".")
    return first if isinstance(error, InputError) else f"{type(error).__name__}: {first}"


def _rebuilt(value: Any, change: Callable[[Any], Any]) -> Any:
    """Copy containers and estimators, with `change` applied to all that they hold."""
    if (changed := change(value)) is not value:
        return changed
    if type(value) in (list, tuple):
        return type(value)(_rebuilt(item, change) for item in value)
    if type(value) is dict:
        return {key: _rebuilt(item, change) for key, item in value.items()}
    if isinstance(value, BaseEstimator):
        state, value = _rebuilt(vars(value), change), copy.copy(value)
        vars(value).update(state)
    return value


def _pack(value: Any) -> Any:
    """Store a long run of names or positions as one string: skops would write a record for each.

    Keys other than text and whole numbers are stored as values, since skops reads the key False back as True.
    """
    if type(value) is dict and not set(map(type, value)) <= {str, int}:
        return {_PAIRS: _rebuilt(list(value.items()), _pack)}
    is_array = isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1
    if (is_array or type(value) is list) and len(value) > _WORTH_PACKING and set(map(type, value)) <= {str, int}:
        return {_PACKED: json.dumps(list(value)), "array": is_array}
    return value


def _unpack(value: Any) -> Any:
    if type(value) is dict and _PAIRS in value:
        return dict(_rebuilt(value[_PAIRS], _unpack))
    if type(value) is dict and _PACKED in value:
        items = json.loads(value[_PACKED])
        return np.array(items, dtype=object) if value["array"] else items
    return value
