"""Model files of format 1, brought to today's."""

import io
from dataclasses import asdict
from typing import Any
from zipfile import ZipFile

from evosift.data.features import Feature
from evosift.model.origins import level_name, origins_of
from evosift.model.preparation import Steps

_SCHEMA = "schema.json"
_OLD_HOME = b'"evosift.study.pipelines"'  # Of `level_name`, which one-hot encoders hold.


def with_moved_names(content: bytes) -> bytes:
    """Return a file that names each function where it lies today. skops imports them before a format can be read."""
    with ZipFile(io.BytesIO(content)) as archive:
        if _SCHEMA not in archive.namelist() or _OLD_HOME not in (schema := archive.read(_SCHEMA)):
            return content
        schema = schema.replace(_OLD_HOME, f'"{level_name.__module__}"'.encode())
        with ZipFile(buffer := io.BytesIO(), "w") as moved:
            for name in archive.namelist():
                moved.writestr(name, schema if name == _SCHEMA else archive.read(name))
    return buffer.getvalue()


def facts_of_format_1(facts: dict[str, Any], before: Steps) -> dict[str, Any]:
    """Format 1 listed the input columns of all features together, and a one-hot column's only once."""
    facts = dict(facts)
    names, sources = facts.pop("column_names"), facts.pop("sources")
    if sources is not None and len(sources) == len(names):
        origins = [Feature(name, (source,)) for name, source in zip(names, sources, strict=True)]
    else:
        origins = origins_of(names, before, facts["layout"]["feature_names"] if sources else ())
    return {"origins": list(map(asdict, origins)), "input_names": facts.pop("by_name")} | facts
