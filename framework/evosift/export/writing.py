"""An export from end to end: build the graph, check it, describe it, and write it."""

import json
import os
import sys
from dataclasses import dataclass, field
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift.data.arrays import is_frame
from evosift.errors import InputError
from evosift.execution.files import replace_whole
from evosift.export.checking import Agreement, agreement, open_session, own_answers, refuse_disagreement
from evosift.export.inputs import ROWS, SAMPLES, Inputs
from evosift.export.probes import GAPS, SHORT, probes_for
from evosift.export.steps import answers_of
from evosift.model.held_rows import held_rows_note, warn_of_held_rows
from evosift.model.stored import Model
from evosift.report import load_model

GIVEN = "given rows"
_PACKAGES = ("onnx", "onnxruntime", "skl2onnx")
_OLDEST_PYTHON = (3, 14)


@dataclass(frozen=True)
class Exported:
    """A checked ONNX model.

    Attributes
    ----------
    content : bytes
    metadata : dict
        What the file says of itself. There, each value is JSON.
    checks : dict
        For each sort of rows that was tried, its `n_rows`, `n_different` and `largest_difference`.
    notes : list of str
        Sentences that whoever ships the file must see.
    """

    content: bytes = field(repr=False)
    metadata: dict[str, Any] = field(repr=False)
    checks: dict[str, Agreement]
    notes: list[str]


def export_model(model: Model | str | os.PathLike[str], path: str | os.PathLike[str], X: Any = None) -> Exported:
    """Write a model as an ONNX file, which onnxruntime runs without evosift. It needs the extra `evosift[onnx]`.

    Nothing is written unless the graph gives the model's own answers. If the file holds training rows, this warns.

    Parameters
    ----------
    model : Model or path
        What `load_model` returns, or the folder of a finished selection.
    path : path
        The file to write. One that exists is replaced.
    X : array, DataFrame or path, optional
        Real rows to check on, beside the made-up ones: what `Model.predict` takes, or a file for `Model.read`.
    """
    if not isinstance(model, Model | str | os.PathLike):
        raise InputError(
            f"export_model takes a run's folder or what load_model returns, not a {type(model).__name__}: "
            "write_report makes such a folder of an evaluation."
        )
    model = model if isinstance(model, Model) else load_model(model)
    exported = checked_export(model, model.read(X).X if isinstance(X, str | os.PathLike) else X)
    replace_whole(Path(path).expanduser(), exported.content)
    warn_of_held_rows(model)
    return exported


def checked_export(model: Model, X: Any = None) -> Exported:
    """Return the ONNX form of a model, or refuse if it has none that gives the same answers."""
    _require_the_extra()
    from onnx import helper

    inputs = Inputs(model)
    outputs = _outputs(model, inputs)
    tables = probes_for(inputs, model.layout) | ({} if X is None else {GIVEN: _as_table(model, X)})
    expected, refused = {}, []
    for rows, table in tables.items():
        try:
            expected[rows] = own_answers(model, table)
        except ValueError:
            if rows in (GIVEN, next(iter(tables))):
                raise
            refused.append(rows)

    onnx_model, metadata = inputs.graph.finished(outputs), _metadata(model, inputs, list(outputs), list(expected))
    onnx_model.producer_version = version("evosift")
    helper.set_model_props(onnx_model, {key: json.dumps(value, default=str) for key, value in metadata.items()})
    content = onnx_model.SerializeToString()
    session, checks = open_session(content), {}
    for rows, answers in expected.items():
        checks[rows] = agreement(session, inputs, model, tables[rows], answers)
        refuse_disagreement(model, rows, checks[rows])
    notes = [metadata["training_rows"]] if metadata["training_rows"] else []
    if refused:
        notes.append(f"The model takes no {' or '.join(refused)}. The graph cannot refuse them, so keep them from it.")
    if n_tied := sum(found.n_tied for found in checks.values()):
        notes.append(
            f"For {n_tied:,} of the rows checked, several training rows are equally near, and the graph takes others "
            "than scikit-learn does, so its answer differs."
        )
    return Exported(content, metadata, checks, notes)


def _require_the_extra() -> None:
    if not (missing := [name for name in _PACKAGES if find_spec(name) is None]):
        return
    advice = f"An export needs {', '.join(missing)}: install the extra, as in pip install 'evosift[onnx]'."
    if "onnxruntime" in missing and sys.version_info[:2] > _OLDEST_PYTHON:  # Its builds follow each Python by months.
        advice += " If pip finds no onnxruntime for this Python, export the same run with an earlier Python."
    raise InputError(advice)


def _outputs(model: Model, inputs: Inputs) -> dict[str, Any]:
    answers = answers_of(model, inputs)
    outputs: dict[str, Any] = {"value": (answers.predictions.astype(np.float64), [ROWS])}
    if model.layout.task == "classification":
        outputs = {"label": (inputs.graph.value(_labels(model)).take(answers.predictions, axis=0), [ROWS])}
        if answers.probabilities is not None:
            outputs["probabilities"] = answers.probabilities.astype(np.float64), [ROWS, len(model.classes_)]
    suffix, taken = "", {inputs.names[column] for column in inputs.apart}
    while any(name + suffix in taken for name in outputs):
        suffix += "_"
    return {name + suffix: output for name, output in outputs.items()}


def _labels(model: Model) -> NDArray[Any]:
    """Return the classes in a type that ONNX has."""
    labels = np.array(model.classes_.tolist())
    return labels if labels.dtype.kind in "bif" else labels.astype(str).astype(object)


def _as_table(model: Model, X: Any) -> Any:
    import pandas as pd

    if not (X := model.conformed(X)).shape[0]:
        raise InputError("There are no rows to check the export on: give some, or leave them out.")
    if is_frame(X):
        return X
    return pd.DataFrame(X.toarray() if sparse.issparse(X) else X, columns=list(model.layout.feature_names))


def _metadata(model: Model, inputs: Inputs, outputs: list[str], taken: list[str]) -> dict[str, Any]:
    layout, threshold = model.layout, model.threshold
    apart = {inputs.names[column]: column for column in inputs.apart}
    metadata: dict[str, Any] = {
        "target": layout.target_name,
        "classes": _labels(model).tolist() if layout.task == "classification" else None,
        "threshold": threshold and {"positive": np.asarray(threshold.positive).item(), "value": float(threshold.value)},
        "inputs": [SAMPLES] * bool(inputs.together) + list(apart),
        "outputs": outputs,
        "levels": {name: list(map(str, inputs.levels.get(n, ()))) for name, n in apart.items() if name in inputs.texts},
        "takes_gaps": GAPS in taken,
        "features": list(model.selected),
        "training_rows": held_rows_note(model),
    }
    if inputs.together:
        metadata |= {
            "sample_shape": list(layout.sample_shape or ()),
            "rate": layout.rate,
            "channels": list(layout.channels),
            "needed_channels": model.channels,
            "side_columns": [inputs.names[n] for n in inputs.together if n >= inputs.width - layout.n_side_columns],
            "takes_short_signals": SHORT in taken,
        }
    return metadata
