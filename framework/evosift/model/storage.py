"""`model.skops`: a `Model` on disk, with no pickle and no class of the core."""

import io
import json
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from evosift.data.arrays import plain
from evosift.data.dataset import Layout
from evosift.data.features import Feature
from evosift.errors import InputError
from evosift.model.audit import audit, check_names
from evosift.model.migration import facts_of_format_1, with_moved_names
from evosift.model.packing import packed, unpacked
from evosift.model.stored import Model
from evosift.model.threshold import Threshold

MODEL = "model.skops"
MODEL_FORMAT = 3
_STEPS = ("before", "after")
_ZIP_START = b"PK"


def dump_model(model: Model) -> bytes:
    """Return the file's content, or raise an `InputError` with the reason if `load_model` would refuse it."""
    from skops.io import dumps

    facts = {field.name: getattr(model, field.name) for field in fields(model) if field.name not in _STEPS}
    steps = {name: getattr(model, name) for name in _STEPS}
    try:
        audit(steps)
        facts |= {"layout": asdict(model.layout), "origins": list(map(asdict, model.origins))}
        facts["threshold"] = model.threshold and asdict(model.threshold)
        text = json.dumps(plain(facts | {"input_names": model.by_name}))  # They are the layout's.
        content = dumps({"format": MODEL_FORMAT, "facts": text, "steps": packed(steps)})
        _parse(content)
    except Exception as error:  # A third party's estimator can fail in any way.
        raise InputError(_reason(error)) from error
    return content


def read_model(path: Path) -> Model:
    """Open a model file."""
    content = path.read_bytes()
    if damage := _damage(content):
        raise InputError(f"Cannot open {path}: {damage}. Copy it again from the run's folder, or repeat the run.")
    try:
        return _parse(with_moved_names(content))
    except InputError as error:
        raise InputError(f"Cannot open {path}: {_reason(error)}.") from error
    except Exception as error:  # So can a file that another version of its library wrote.
        raise InputError(
            f"Cannot open {path}: it is damaged, or other versions wrote it ({_reason(error)}). Install the versions "
            f"in its result.json, or repeat the run."
        ) from error


def _damage(content: bytes) -> str | None:
    """Say what is wrong with the file as a zip archive, whose index is at its end and has a checksum of each part."""
    if not content:
        return "the file is empty"
    if not content.startswith(_ZIP_START[: len(content)]):
        return "it is not a model file, or its start is damaged"
    try:
        archive = ZipFile(io.BytesIO(content))
    except Exception:  # zipfile raises many kinds on a broken archive.
        return f"the file is cut short after {len(content):,} bytes, or its end is damaged"
    try:
        is_whole = archive.testzip() is None
    except Exception:
        is_whole = False
    return None if is_whole else "the file is damaged, since a part of it fails its checksum"


def _parse(content: bytes) -> Model:
    from skops.io import get_untrusted_types, loads

    trusted = get_untrusted_types(data=content)
    check_names(trusted)
    stored = loads(content, trusted=trusted)
    if not isinstance(stored, dict) or stored.get("format") not in range(1, MODEL_FORMAT + 1):
        raise InputError(
            f"it is not a model in a format up to {MODEL_FORMAT}, which this evosift reads: try a newer one"
        )
    audit(stored)  # Unpacking copies estimators, which calls their methods; and it could bring out other indices.
    facts, steps = json.loads(stored["facts"]), unpacked(stored["steps"])
    audit(steps)
    if stored["format"] == 1:
        facts = facts_of_format_1(facts, steps["before"])
    layout = Layout(**facts["layout"])
    origins = [Feature(**{key: _tupled(value) for key, value in origin.items()}) for origin in facts["origins"]]
    names = list(layout.feature_names) if facts["input_names"] else None
    threshold = facts.get("threshold") and Threshold(**facts["threshold"])  # Since format 3.
    typed = {"layout": layout, "origins": origins, "input_names": names, "threshold": threshold}
    return Model(**facts | typed, **steps)


def _tupled(value: Any) -> Any:
    return tuple(value) if isinstance(value, list) else value


def _reason(error: Exception) -> str:
    first = str(error).partition("\n")[0].rstrip(".")
    return first if isinstance(error, InputError) else f"{type(error).__name__}: {first}"
