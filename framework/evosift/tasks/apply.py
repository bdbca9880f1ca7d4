"""The task that applies a finished selection to new rows."""

import hashlib
from collections import Counter
from typing import Any

import numpy as np

from evosift.data.arrays import take_rows
from evosift.data.dataset import NewRows
from evosift.errors import InputError
from evosift.execution.digests import digest
from evosift.model.unit_check import unit_notes
from evosift.report import Model, load_model
from evosift.report.document import Document
from evosift.report.final_model import model_path
from evosift.report.folder import Folder
from evosift.report.recordings import RECORDINGS, ByRecording
from evosift.report.terminal import listed, number, recording_lines, wrapped
from evosift.scoring import Metric
from evosift.scoring.metrics import is_named
from evosift.tasks import Done, Job, task


@task(files=["predictions.csv", "reduced.csv", RECORDINGS], reads_new_rows=True)
def apply(job: Job, /) -> Done:
    """Predict new rows with the model of `run`, and reduce them to its features."""
    settings, typed = job.settings, job.typed
    # Only what the user typed reaches the reader: nothing in the run's folder can name a file or set an option.
    options = {option: value for option, value in settings.options("dataset").items() if f"dataset.{option}" in typed}
    if settings.run is None or options.get("path") is None:
        raise InputError("task=apply needs a finished run and new rows, as in: task=apply run=out dataset.path=new.csv")
    model = load_model(settings.run)
    if str(options.get("target")).casefold() == model.layout.target_name.casefold():
        del options["target"]  # It is left over from the command that made the run, and changes nothing.
    rows = model.read(**options, reader=settings.name("dataset") if "dataset" in typed else None)
    stored = hashlib.sha256(model_path(settings.run).read_bytes()).hexdigest()
    data = {
        "n_samples": len(rows.ids),
        "n_features": rows.X.shape[1],
        "fingerprint": digest((rows.X, rows.ids, rows.y, rows.labelled, rows.weights, stored)),
        "target": model.layout.target_name,
        "notes": rows.notes,
    }
    result = job.once(lambda: _outputs(model, rows), _write, data)
    if result["score"] is None:
        return Done(_lines(result))
    return Done(_lines(result), result["score"], f"{result['scoring']} {number(result['score'])}")


def _outputs(model: Model, rows: NewRows) -> tuple[Document, dict[str, dict[str, Any]]]:
    """Return the body of `result.json`, and the columns of each table."""
    estimator, features = model.estimator, model.features(rows.X)
    predicted, labels = model.decide(features), _label_column(rows)
    score, notes = None, unit_notes(model, rows.X)
    columns = {"predicted": predicted.tolist()} | ({} if labels is None else {"true": labels})
    if hasattr(estimator, "predict_proba"):
        shares = zip(estimator.classes_, estimator.predict_proba(features).T, strict=True)
        columns |= {f"probability_{label}": share.tolist() for label, share in shares}
    classes = getattr(estimator, "classes_", None)
    metric = Metric.of(model.scoring if is_named(model.scoring) else None, estimator, classes)
    if rows.y is not None:
        if rows.labelled is not None:
            predicted, features = predicted[rows.labelled], take_rows(features, rows.labelled)
            notes.append(f"Only the {len(rows.y):,} row(s) with a label are scored.")
        if rows.weights is not None:
            notes.append("The score counts each row by its weight.")
        if classes is not None and (unknown := Counter(rows.y[~np.isin(rows.y, classes)].tolist())):
            notes.append(
                f"{unknown.total():,} row(s) have a label that the model never saw, such as {next(iter(unknown))!r}, "
                "and count as wrong. If it is a placeholder, list it in dataset.missing."
            )
        try:
            if metric.reads_only_predictions:
                score = metric.replay({"predict": predicted}, classes, rows.y, rows.weights)
            else:
                score = metric.score(estimator, features, rows.y, rows.weights)
        except (TypeError, ValueError) as error:
            notes.append(f"The labels could not be scored by {metric.name}: {error}")
    counts = Counter(map(str, columns["predicted"])) if model.layout.task == "classification" else None
    body = {
        "selected": model.selected,
        "scoring": metric.name,
        "score": score,
        "counts": counts and dict(counts.most_common()),
        "notes": notes,
    }
    reduced = {name: column.tolist() for name, column in model.transform(rows.X).items()}
    if labels is not None:
        reduced.setdefault(model.layout.target_name, labels)
    key = "id"
    while key in reduced:
        key += "_"
    ids = rows.ids.tolist()
    tables = {"predictions.csv": {"id": ids} | columns, "reduced.csv": {key: ids} | reduced}
    if rows.recordings is not None:
        whole = ByRecording.of(rows.recordings.tolist(), columns["predicted"], labels, regression=counts is None)
        body["by_recording"], tables[RECORDINGS] = whole.summary, whole.table
    return body, tables


def _label_column(rows: NewRows) -> list[Any] | None:
    """Return each row's label or None, unless no row has one."""
    if rows.y is None:
        return None
    column = np.full(len(rows.ids), None)
    column[slice(None) if rows.labelled is None else rows.labelled] = rows.y
    return column.tolist()


def _write(outputs: tuple[Document, dict[str, dict[str, Any]]], folder: Folder) -> Document:
    body, tables = outputs
    for name in tables:
        if (folder.path / name).exists():
            raise InputError(f"{folder.path / name} exists: move it, or choose another hydra.run.dir.")
    for name, columns in tables.items():
        folder.columns(name, columns)
    return body | {"files": folder.files}


def _lines(result: Document) -> list[str]:
    data = result["dataset"]
    lines = [f"Predicted {data['target']!r} for {data['n_samples']:,} rows from {len(result['selected'])} features."]
    lines += listed([f"{label}: {count:,}" for label, count in (result["counts"] or {}).items()])
    if result["score"] is not None:
        lines += ["", f"Against the file's own labels, {result['scoring']} is {number(result['score'])}."]
        lines += ["That is a fair test only if none of these rows was in the training data."]
    lines += [line for text in recording_lines(result) for line in wrapped(text)]
    lines += [line for note in [*data["notes"], *result["notes"]] for line in wrapped(note, "Note: ")]
    return [*lines, "", f"Wrote {', '.join(result['files'][:-1])} and {result['files'][-1]}."]
