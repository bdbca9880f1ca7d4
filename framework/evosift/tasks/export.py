"""The task that writes a finished selection's model as an ONNX file."""

from dataclasses import asdict
from typing import Any

from evosift.errors import InputError
from evosift.execution.digests import digest
from evosift.execution.files import write_whole
from evosift.export.inputs import SAMPLES
from evosift.export.writing import GIVEN, Exported, checked_export
from evosift.model.formula import formula_of
from evosift.report import load_model
from evosift.report.answer import names_text
from evosift.report.document import Document
from evosift.report.folder import Folder
from evosift.report.terminal import wrapped
from evosift.tasks import Done, Job, task
from evosift.tasks.stored_run import model_hash, names_new_rows, read_new_rows

ONNX, FORMULA = "model.onnx", "formula.csv"


@task(files=[ONNX, FORMULA], reads_new_rows=True)
def export(job: Job, /) -> Done:
    """Write the model of `run` as model.onnx, which onnxruntime runs without evosift.

    The file is checked against the model on made-up rows, and on those of `dataset.path` if you give one.
    """
    if (run := job.settings.run) is None:
        raise InputError("task=export needs a finished run, as in: task=export run=out")
    model = load_model(run)
    rows = read_new_rows(job, model) if names_new_rows(job) else None
    X = rows.X if rows else None
    data = {
        "n_samples": len(rows.ids) if rows else 0,
        "n_features": len(model.layout.feature_names),
        "fingerprint": digest((X, model_hash(run))),
        "target": model.layout.target_name,
        "notes": rows.notes if rows else (),
    }

    def write(exported: Exported, folder: Folder) -> Document:
        write_whole(folder.path / ONNX, exported.content)
        folder.files.append(ONNX)
        if formula := formula_of(model):
            folder.csv(FORMULA, formula.header, formula.rows)
        return {
            "selected": model.selected,
            "bytes": len(exported.content),
            "metadata": exported.metadata,
            "formula": formula and {"link": formula.link, "reading": formula.reading},
            "holds_training_rows": exported.metadata["training_rows"] is not None,
            "checks": {name: asdict(found) for name, found in exported.checks.items()},
            "notes": exported.notes,
            "files": folder.files,
        }

    return Done(_lines(job.once(lambda: checked_export(model, X), write, data), str(job.folder / ONNX)))


def _lines(result: Document, path: str) -> list[str]:
    metadata = result["metadata"]
    size = f"{max(round(result['bytes'] / 1000), 1):,} kB"
    lines = wrapped(f"Exported the model of {metadata['target']!r}, on {len(result['selected'])} features ({size}).")
    for text in (_inputs_text(metadata), _outputs_text(metadata), _checks_text(result["checks"], metadata)):
        lines += wrapped(text)
    if result["formula"]:
        lines += wrapped(f"{FORMULA} gives the model as a table. {result['formula']['reading']}")
    lines += [line for note in [*result["dataset"]["notes"], *result["notes"]] for line in wrapped(note, "Note: ")]
    lines += ["", "To use it, with only onnxruntime installed:", *(f"  {line}" for line in _usage(metadata, path))]
    return [*lines, "", f"Wrote {' and '.join(result['files'])}."]


def _inputs_text(metadata: dict[str, Any]) -> str:
    gaps = " NaN is a gap." * metadata["takes_gaps"]
    if "sample_shape" not in metadata:
        columns = f"It has an input for each of {len(metadata['inputs']):,} columns.{gaps}"
        text = " Text must be spelt as in the file's metadata under 'levels', and an empty string is a gap."
        return columns + text * bool(metadata["levels"])
    parts = [f"{_shape_text(metadata)} values"]
    parts += [f"at {metadata['rate']:g} Hz"] if metadata["rate"] else []
    parts += [f"with the channels last ({', '.join(metadata['channels'])})"] * (len(metadata["channels"]) > 1)
    side = f", then {', '.join(metadata['side_columns'])}" * bool(metadata["side_columns"])
    return f"Each row of its input has {' '.join(parts)}{side}.{gaps}"


def _shape_text(metadata: dict[str, Any]) -> str:
    return " x ".join(map(str, metadata["sample_shape"]))


def _outputs_text(metadata: dict[str, Any]) -> str:
    if metadata["classes"] is None:
        return "It puts out the predicted value."
    text = "It puts out the label"
    if len(metadata["outputs"]) > 1:
        text += f", then the probabilities of {names_text(list(map(repr, metadata['classes'])))}"
    if threshold := metadata["threshold"]:
        text += f". The label is {threshold['positive']!r} from a probability of {threshold['value']:.3g}"
    return f"{text}."


def _checks_text(checks: dict[str, Any], metadata: dict[str, Any]) -> str:
    n_rows = sum(check["n_rows"] for check in checks.values())
    n_different = sum(check["n_different"] + check["n_tied"] for check in checks.values())
    n_given = checks[GIVEN]["n_rows"] if GIVEN in checks else 0
    rows = f"{n_rows - n_given:,} made-up rows" + f" and your {n_given:,}" * bool(n_given)
    text = f"In onnxruntime it gave the model's own answers for {rows}"
    text += f", except for {n_different:,}, where a tie or rounding can decide." if n_different else "."
    if metadata["classes"] is None or len(metadata["outputs"]) > 1:
        largest = max(check["largest_difference"] for check in checks.values())
        ties = " Ties aside," * any(check["n_tied"] for check in checks.values())
        answers = "values" if metadata["classes"] is None else "probabilities"
        text += f"{ties} {answers if ties else answers.capitalize()} differ by at most {largest:.1g}."
    return text + " Add dataset.path=FILE to check real rows too." * (not n_given)


def _usage(metadata: dict[str, Any], path: str) -> list[str]:
    """Return four lines of Python. `repr` keeps the user's names text."""
    if metadata["inputs"] == [SAMPLES] and "sample_shape" in metadata:
        feed = f"{{{SAMPLES!r}: np.asarray(X, float).reshape(len(X), -1)}}"
        if not metadata["side_columns"]:  # Rows x channels x time would be reshaped too, and give wrong answers.
            feed += f"  # X is rows x {_shape_text(metadata)}"
    else:
        kind = "object if i.type == 'tensor(string)' else float"
        feed = f"{{i.name: np.asarray(table[i.name], {kind}) for i in session.get_inputs()}}"
    return [
        "import numpy as np, onnxruntime",
        f"session = onnxruntime.InferenceSession({path!r})",
        f"inputs = {feed}",
        f"{', '.join(metadata['outputs'])} = session.run(None, inputs){'[0]' * (len(metadata['outputs']) == 1)}",
    ]
