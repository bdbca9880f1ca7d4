"""The task that applies a finished selection to new rows."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.utils import gen_batches

from evosift.data.arrays import take_rows
from evosift.data.dataset import NewRows
from evosift.data.task_rule import default_scoring
from evosift.errors import InputError
from evosift.execution.digests import digest
from evosift.model.unit_check import unit_notes
from evosift.report import Model, load_model
from evosift.report.document import MOST_CLASSES_IN_A_MATRIX, Document
from evosift.report.final_model import model_path
from evosift.report.folder import OUTPUTS, Folder
from evosift.report.recordings import RECORDINGS, ByRecording
from evosift.report.terminal import listed, number, recording_lines, remark_lines, wrapped
from evosift.report.validation import FAIR_TEST, what_the_run_found, write_validation
from evosift.scoring import Metric
from evosift.study import Estimate, Validation
from evosift.study.outer_folds import Outputs
from evosift.study.validation import outputs_of, scoring_of, validation_of
from evosift.tasks import Done, Job, task
from evosift.tasks.stored_run import model_hash, names_new_rows, read_new_rows

_ROWS_AT_ONCE = 1024


@task(files=["predictions.csv", "reduced.csv", RECORDINGS, *OUTPUTS["apply"]], reads_new_rows=True)
def apply(job: Job, /) -> Done:
    """Predict new rows with the model of `run`, reduce them, and validate it if they have labels.

    `dataset.path` names the rows, which the reader of the run's dataset reads. `dataset=NAME` picks another reader, and
    options such as `dataset.separator` go to it. In `reduced.csv`, columns keep their own units and text, and extracted
    features are as the classifier sees them. A score that the rows leave undefined, such as the AUC of one class, is
    null.
    """
    if (run := job.settings.run) is None or not names_new_rows(job):
        raise InputError("task=apply needs a finished run and new rows, as in: task=apply run=out dataset.path=new.csv")
    model = load_model(run)
    rows = read_new_rows(job, model)
    data = {
        "n_samples": len(rows.ids),
        "n_features": rows.X.shape[1],
        "fingerprint": digest((rows.X, rows.ids, rows.y, rows.labelled, rows.weights, model_hash(run))),
        "target": model.layout.target_name,
        "notes": rows.notes,
    }
    result = job.once(lambda: _apply(model, rows, model_path(run).parent), _write, data)
    if result["score"] is None:
        return Done(_lines(result))
    return Done(_lines(result), result["score"], f"{result['scoring']} {number(result['score'])}")


@dataclass(frozen=True)
class _Applied:
    """The body of `result.json` so far, the columns of each table, and what labels show."""

    body: Document
    tables: dict[str, dict[str, Any]]
    validation: Validation | None
    of_the_run: Estimate | None


def _apply(model: Model, rows: NewRows, run_folder: Path) -> _Applied:
    estimator, features = model.estimator, model.features(rows.X)
    outputs: Outputs = {"predict": model.decide(features)}
    has_many_classes, labels = len(getattr(estimator, "classes_", ())) > MOST_CLASSES_IN_A_MATRIX, _label_column(rows)
    if not has_many_classes or (labels is not None and not _reads_only_predictions(model)):
        outputs = outputs_of(estimator, features, outputs["predict"])
    columns = {"predicted": outputs["predict"].tolist()} | ({} if labels is None else {"true": labels})
    if has_many_classes and hasattr(estimator, "predict_proba"):  # A column for each would outweigh the data.
        columns["probability"] = _highest_probabilities(estimator, features)
    elif "predict_proba" in outputs:
        shares = zip(estimator.classes_, outputs["predict_proba"].T, strict=True)
        columns |= {f"probability_{label}": share.tolist() for label, share in shares}
    notes = unit_notes(model, rows.X)
    if rows.y is not None and rows.labelled is not None:
        notes.append(f"Only the {len(rows.y):,} row(s) with a label are scored.")
    counts = Counter(map(str, columns["predicted"])) if model.layout.task == "classification" else None
    body = {
        "selected": model.selected,
        "scoring": scoring_of(model) or default_scoring(counts is None),
        "score": None,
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
    if rows.y is None:
        return _Applied(body, tables, None, None)
    of_the_run, positive = what_the_run_found(run_folder, model)
    validation = _validation(model, rows, outputs, positive)
    return _Applied(body, tables, validation, of_the_run if validation.scoring == model.scoring else None)


def _reads_only_predictions(model: Model) -> bool:
    return Metric.of(scoring_of(model), model.estimator, model.classes_).reads_only_predictions


def _highest_probabilities(estimator: Any, features: Any) -> list[float]:
    parts = gen_batches(features.shape[0], _ROWS_AT_ONCE)
    return np.concatenate([estimator.predict_proba(take_rows(features, part)).max(axis=1) for part in parts]).tolist()


def _validation(model: Model, rows: NewRows, outputs: Outputs, positive: str | None) -> Validation:
    labelled = {method: rows.of_labelled(values) for method, values in outputs.items()}
    options: dict[str, Any] = {"scoring": scoring_of(model), "positive": positive, "threshold": model.threshold}
    return validation_of(model.estimator, labelled, rows.y, rows.of_labelled(rows.units), rows.weights, **options)


def _label_column(rows: NewRows) -> list[Any] | None:
    """Return each row's label or None, unless no row has one."""
    if rows.y is None:
        return None
    column = np.full(len(rows.ids), None)
    column[slice(None) if rows.labelled is None else rows.labelled] = rows.y
    return column.tolist()


def _write(applied: _Applied, folder: Folder) -> Document:
    body, tables = applied.body, applied.tables
    for name in tables:
        if (folder.path / name).exists():
            raise InputError(f"{folder.path / name} exists: move it, or choose another hydra.run.dir.")
    for name, columns in tables.items():
        folder.columns(name, columns)
    if applied.validation is None:
        return body | {"files": folder.files}
    return write_validation(applied.validation, folder, body, applied.of_the_run)


def _lines(result: Document) -> list[str]:
    data = result["dataset"]
    lines = [f"Predicted {data['target']!r} for {data['n_samples']:,} rows from {len(result['selected'])} features."]
    lines += listed([f"{label}: {count:,}" for label, count in (result["counts"] or {}).items()])
    if result["score"] is not None:
        # A run that an earlier release finished has only the score.
        answer = result.get(
            "answer", f"Against the file's own labels, {result['scoring']} is {number(result['score'])}."
        )
        lines += ["", *wrapped(answer), FAIR_TEST]
    lines += [line for text in recording_lines(result) for line in wrapped(text)]
    lines += remark_lines(result)
    return [*lines, "", f"Wrote {', '.join(result['files'][:-1])} and {result['files'][-1]}."]
