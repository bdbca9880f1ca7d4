"""The files of a curve and of a comparison, and a whole report for any study from the library."""

import os
from collections.abc import Callable
from dataclasses import astuple, fields
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from evosift.data.arrays import as_table, column_names, is_frame
from evosift.data.dataset import Dataset
from evosift.data.dependence import names_identifier
from evosift.errors import InputError
from evosift.execution.files import claimed
from evosift.model.held_rows import warn_of_held_rows
from evosift.model.storage import MODEL
from evosift.report import document, plots
from evosift.report.answer import comparison_answer, interval_text
from evosift.report.document import RESULT, Document
from evosift.report.folder import OUTPUTS, REPORT, Folder, grid
from evosift.report.page import Html, table, tag
from evosift.report.selection import write_selection
from evosift.report.terminal import BINOMIAL_CAUTION, PEAK_CAUTION, number, p_text, peak_rows
from evosift.report.validation import write_validation
from evosift.study import Comparison, Curve, Evaluation, Pair, Validation

_MOST_EIGENVALUES_SHOWN = 400


def write_report(
    result: Evaluation | Validation | Curve | Comparison,
    folder: str | os.PathLike[str],
    X: Any = None,
    y: Any = None,
    groups: Any = None,
) -> Path:
    """Write the folder that the command line would write for a result, and return the path of its `report.html`.

    If the model that it stores holds training rows, this warns.

    Parameters
    ----------
    result : Evaluation, Validation, Curve or Comparison
        An evaluation must be of a selector, and made with `refit=True`.
    folder : path
        It must not hold a finished run.
    X, y, groups
        The data that the result came from: a `Dataset`, or rows and labels. A validation needs none.
        A DataFrame's index names the rows in `predictions.csv`.
    """
    path = Path(folder).expanduser()
    if (path / RESULT).exists():
        raise InputError(f"{path} holds a finished run: choose another folder.")
    if isinstance(result, Validation):
        data: Document = {"n_samples": len(result.truth), "fingerprint": None, "target": "y", "notes": []}
        return _write_folder(path, "apply", {"dataset": data}, partial(write_validation, result))
    if not isinstance(result, Evaluation | Curve | Comparison):
        raise InputError(f"Cannot report on a {type(result).__name__}: pass a result of a study or of validate.")
    dataset = X if isinstance(X, Dataset) else _as_dataset(result, X, y, groups)
    header = {"dataset": document.describe_dataset(dataset)}
    if isinstance(result, Evaluation):
        if result.rows.max() >= len(dataset.y) or not np.array_equal(dataset.y[result.rows], result.truth):
            raise InputError("These labels are not those of the evaluation: pass the data that it was made on.")
        task, write = "select", partial(write_selection, result, dataset)
    elif isinstance(result, Curve):
        task, write = "curve", partial(write_curve, result)
    else:
        task, write = "compare", partial(write_comparison, result)
    page = _write_folder(path, task, header, write)
    if isinstance(result, Evaluation) and (path / MODEL).exists():
        warn_of_held_rows(document.final_of(result).fitted)
    return page


def _write_folder(path: Path, task: str, header: Document, write: Callable[[Folder], Document]) -> Path:
    with claimed(path, [*OUTPUTS[task], RESULT]):
        document.save_document(path, write(Folder(path, header)) | header | {"task": task, "config": None})
    return path / REPORT


def write_curve(curve: Curve, folder: Folder) -> Document:
    """Write every file but `result.json`, and return the body of that."""
    body, f, scoring = document.describe_curve(curve), curve.f, curve.scoring
    rows = (
        (name, *point)
        for name, scores in curve.scores.items()
        for point in zip(curve.dimensions, scores, f[name], strict=True)
    )
    folder.csv("curve.csv", ["classifier", "dimension", scoring, "f"], rows)
    caption = f"The score less a price for size, d / D, where D = {curve.n_features:,} features were on offer."
    figures = grid(
        folder.figure("curve", partial(plots.plot_curve, curve), "The held-out score of the first d features."),
        folder.figure("f", partial(plots.plot_curve, curve, f=True), caption),
    )
    spectrum = _spectrum(curve, folder)
    blocks = [
        table(["Classifier", f"Highest {scoring}", "Highest f"], peak_rows(body)),
        *folder.remarks([*curve.cautions, PEAK_CAUTION], curve.notes),
        figures,
        *spectrum,
    ]
    return folder.finish(body, f"Held-out {scoring} by dimension", blocks)


def _spectrum(curve: Curve, folder: Folder) -> list[Any]:
    if curve.eigenvalues is None or not (curve.eigenvalues > 0).any():
        return []
    values = curve.eigenvalues[curve.eigenvalues > 0]
    shares = values / (curve.total_variance or values.sum())
    rows = list(zip(range(1, len(values) + 1), values, shares, shares.cumsum(), strict=True))
    folder.csv("eigenvalues.csv", ["component", "eigenvalue", "share", "cumulative_share"], rows)
    shown = [[n, f"{value:.4g}", f"{share:.2%}", f"{total:.2%}"] for n, value, share, total in rows]
    scree = folder.figure("scree", partial(plots.plot_scree, curve), "Scree plot of the first fold's training rows.")
    listing = table(
        ["Component", "Eigenvalue", "Share of variance", "Cumulative"], shown[:_MOST_EIGENVALUES_SHOWN], most=10
    )
    return [tag("h2", "Eigenvalues"), grid(scree, listing)]


def write_comparison(comparison: Comparison, folder: Folder) -> Document:
    """Write every file but `result.json`, and return the body of that."""
    body = document.describe_comparison(comparison)
    scoring, setups, body["answer"] = body["scoring"], body["setups"], comparison_answer(comparison)
    rows = [[name, s["score"], s["low"], s["high"], s["mean_size"]] for name, s in setups.items()]
    folder.csv("estimates.csv", ["setup", scoring, "low", "high", "mean_size"], rows)
    folder.csv("pairs.csv", [field.name for field in fields(Pair)], map(astuple, comparison.pairs))
    caption = "Overlapping intervals do not show that two set-ups are alike: the paired tests below decide."
    figure = folder.figure(
        "comparison", partial(plots.plot_comparison, comparison), caption, 6.2, 0.9 + len(rows) * 0.4
    )
    of_the_test = [BINOMIAL_CAUTION] if comparison.test == "binomial" else []
    blocks = [
        *comparison_top(comparison),
        *folder.remarks([*comparison.cautions, *of_the_test], comparison.notes),
        figure,
        tag("h2", f"Paired tests (test={comparison.test}, two-sided)"),
        pairs_table(comparison),
    ]
    return folder.finish(body, f"{len(rows)} set-ups on the same folds", blocks)


def comparison_top(comparison: Comparison) -> list[Html]:
    """Return the answer, and each set-up's estimate."""
    body = document.describe_comparison(comparison)
    rows = [
        [name, number(setup["score"]), interval_text(result.estimate), f"{size:.1f}" if size else "all"]
        for (name, setup), result in zip(body["setups"].items(), comparison.evaluations.values(), strict=True)
        for size in [setup["mean_size"]]
    ]
    header = ["Set-up", f"Held-out {body['scoring']}", "95% interval", "Features"]
    return [tag("p", comparison_answer(comparison), style="answer"), table(header, rows)]


def pairs_table(comparison: Comparison) -> Html:
    rows = [[p.a, p.b, f"{p.difference:+.3g}", p_text(p.p_value), p_text(p.p_corrected)] for p in comparison.pairs]
    return table(["A", "B", "A - B", "Alone", "Holm-corrected"], rows)


def _ids_of(X: Any) -> Any:
    """Return a DataFrame's column of identifiers or its index, unless that only counts the rows from 0."""
    if not is_frame(X):
        return None
    has_own_index = X.index.tolist() != list(range(len(X))) or any(X.index.names)
    named = (column for name, column in X.items() if names_identifier(str(name)) and column.dtype.kind != "f")
    column = next((column for column in named if column.is_unique), None)
    if column is not None and not any(X.index.names):
        return column.to_numpy(object)
    if X.index.nlevels > 1:
        return np.array([" | ".join(map(str, levels)) for levels in X.index])
    return X.index.to_numpy(object) if has_own_index else None


def _as_dataset(result: Evaluation | Curve | Comparison, X: Any, y: Any, groups: Any) -> Dataset:
    if X is None or y is None:
        raise InputError("The rows or the labels are missing: pass X and y, or a Dataset as X.")
    ids, X, labels = _ids_of(X), as_table(X), np.ravel(y)
    names = tuple(column_names(X))
    texts = (
        tuple(n for n, dtype in zip(names, X.dtypes, strict=True) if dtype.kind not in "biuf") if is_frame(X) else ()
    )
    if isinstance(result, Curve):
        regression = labels.dtype.kind == "f" and bool((labels % 1).any())
    else:
        first = result if isinstance(result, Evaluation) else next(iter(result.evaluations.values()))
        regression = not first.classes
    return Dataset(
        X=X,
        y=labels,
        feature_names=names,
        text_columns=texts,
        ids=ids,
        groups=None if groups is None else np.asarray(groups),
        task="regression" if regression else "classification",
        target_name=str(getattr(y, "name", None) or "y"),
    )
