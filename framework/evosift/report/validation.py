"""The page of an external validation, and its part of `result.json`."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from evosift.errors import InputError
from evosift.model.stored import Model
from evosift.report.answer import bounded, capitalised, interval_text, names_text, percent, spoken
from evosift.report.document import Document, describe_confusion, load_document
from evosift.report.folder import Folder
from evosift.report.page import Html, tag
from evosift.report.predictions import prediction_blocks
from evosift.report.probabilities import HeldOut
from evosift.report.probability_plots import report_probabilities
from evosift.report.terminal import number, recording_lines
from evosift.study import Estimate, Validation

FAIR_TEST = "That is a fair test only if none of these rows was in the training data."


def what_the_run_found(folder: Path, model: Model) -> tuple[Estimate | None, str | None]:
    """Return the estimate and the positive class of the run that made a model, if its `result.json` is there."""
    try:
        run = load_document(folder)
        if (run["selected"], run["scoring"]) != (model.selected, model.scoring):
            return None, None
        values = (run["estimate"][name] for name in ("score", "low", "high"))
        estimate = Estimate(*(np.nan if value is None else float(value) for value in values))
        positive = (run.get("probabilities") or {}).get("positive")
    except InputError, OSError, AttributeError, KeyError, TypeError, ValueError:
        return None, None  # The model is all that new rows need.
    return estimate, positive if positive in list(map(str, getattr(model.estimator, "classes_", ()))) else None


def write_validation(
    validation: Validation, folder: Folder, body: Document | None = None, of_the_run: Estimate | None = None
) -> Document:
    """Write the figures and the page, and return `body` with the validation's entries."""
    body, estimate, point = body or {}, validation.estimate, validation.operating_point
    blocks = prediction_blocks(validation, folder)
    curves, probabilities = report_probabilities(HeldOut.of(validation), folder)
    body = body | {
        "answer": validation_answer(validation, of_the_run),
        "scoring": validation.scoring,
        "score": estimate.score,
        "estimate": asdict(estimate),
        "run_estimate": of_the_run and asdict(of_the_run),
        "n_scored": len(validation.truth),
        "n_groups": validation.n_groups,
        "classes": [asdict(figures) for figures in validation.classes],
        **describe_confusion(validation),
        "operating_point": point and asdict(point),
        "probabilities": probabilities,
        "cautions": _cautions(estimate, of_the_run),
        "notes": [*body.get("notes", []), *validation.notes],
    }
    units = "rows, which it takes to be independent" if validation.n_groups is None else "whole groups or recordings"
    methods = (
        "The model was fixed beforehand, and nothing was fitted to these rows. The interval is for this one model on "
        f"other rows of the same source, and comes from a jackknife over {units}."
    )
    if point and point.aim:
        methods += f" The model's threshold, chosen in training for {point.aim}, made the decisions."
    page = [
        *validation_top(validation, of_the_run),
        *([tag("p", tag("b", "Features: "), names_text(body["selected"]))] if "selected" in body else []),
        *(tag("p", line) for line in recording_lines(body)),
        *folder.remarks(body["cautions"], body["notes"]),
        tag("h2", "Performance on the new rows"),
        *blocks,
        *curves,
        tag("h2", "Methods"),
        tag("p", methods),
    ]
    return folder.finish(body, f"External validation on {len(validation.truth):,} rows", page)


def validation_answer(validation: Validation, of_the_run: Estimate | None = None) -> str:
    """Give the score in a sentence, and one more each for the run's own estimate and for the positive class."""
    groups = f" in {validation.n_groups:,} groups" if (validation.n_groups or 0) > 1 else ""
    score = f"is {bounded(validation.estimate)}" if np.isfinite(validation.estimate.score) else "is undefined"
    sentences = [f"On {len(validation.truth):,} new rows{groups}, the model's {spoken(validation.scoring)} {score}."]
    if of_the_run:
        sentences.append(f"The run that made it estimated {bounded(of_the_run)}.")
    if (point := validation.operating_point) and np.isfinite([point.sensitivity.low, point.specificity.low]).all():
        sentences.append(
            f"The sensitivity for “{point.positive}” is {percent(point.sensitivity)} and the specificity "
            f"{percent(point.specificity)}."
        )
    return " ".join(sentences)


def validation_top(validation: Validation, of_the_run: Estimate | None = None) -> list[Html]:
    """Return the top of the page, which a notebook shows too."""
    shown = {f"{spoken(validation.scoring)} on the new rows": validation.estimate}
    if of_the_run:
        shown["the run's own estimate"] = of_the_run
    if point := validation.operating_point:
        shown |= {"sensitivity": point.sensitivity, "specificity": point.specificity}
    cards = (
        tag("div", capitalised(title), tag("b", number(e.score)), f"95% interval {interval_text(e)}", style="card")
        for title, e in shown.items()
        if np.isfinite(e.score)
    )
    answer = tag("p", validation_answer(validation, of_the_run), style="answer")
    return [answer, tag("div", *cards, style="cards"), tag("p", FAIR_TEST, style="aside")]


def _cautions(estimate: Estimate, of_the_run: Estimate | None) -> list[str]:
    if of_the_run is None or not estimate.high < of_the_run.low:
        return []
    return [
        "The model does clearly worse on these rows than its run estimated. Check that they were measured and "
        "labelled as the training rows were."
    ]
