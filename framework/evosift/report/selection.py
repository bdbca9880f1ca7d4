"""The files of a selection: tables, figures, the model and the page."""

from functools import partial
from typing import Any

import numpy as np

from evosift.data.arrays import take_rows
from evosift.data.dataset import Dataset
from evosift.errors import InputError
from evosift.execution.files import write_whole
from evosift.model.held_rows import held_rows_note
from evosift.model.storage import MODEL, dump_model
from evosift.model.stored import Model
from evosift.plugins.capabilities import Drawable
from evosift.report import plots
from evosift.report.answer import answer_of, capitalised, interval_text, marked, spoken, top_of
from evosift.report.axes import legible, write
from evosift.report.document import Document, describe_evaluation, search_of
from evosift.report.final_model import included_names, model_of
from evosift.report.folder import Folder, grid
from evosift.report.methods import methods_paragraph
from evosift.report.model_section import model_section
from evosift.report.page import Html, count_within, table, tag
from evosift.report.pictures import Located, draw_features, draw_tiling
from evosift.report.predictions import prediction_blocks
from evosift.report.probabilities import HeldOut
from evosift.report.probability_plots import report_probabilities
from evosift.report.recordings import RECORDINGS, ByRecording
from evosift.report.search import choice_text
from evosift.report.sizes import size_section
from evosift.report.terminal import NOTHING_FOUND, number, p_text, recording_lines
from evosift.selection.selector import EvolutionarySelector
from evosift.study import Evaluation
from evosift.study.equivalents import LEAST_CORRELATION

_MOST_ROWS_DRAWN = 2000
_MOST_LETTERS_OF_EQUIVALENTS = 1200


def write_selection(evaluation: Evaluation, dataset: Dataset, folder: Folder) -> Document:
    """Write every file but `result.json`, and return the body of that."""
    body = describe_evaluation(evaluation)
    model = model_of(evaluation, dataset, folder.header.get("config", {}).get("dataset", {}).get("_name_"))
    body |= {
        "answer": answer_of(evaluation),
        "selected_columns": model.column_names,
        "methods": methods_paragraph(evaluation, dataset, model),
        "model_error": _save(model, folder),
        "channels": {"needed": model.channels, "offered": dataset.channels} if len(dataset.channels) > 1 else None,
        "by_recording": _by_recording(evaluation, dataset, folder),
    }
    _write_tables(evaluation, folder)
    _write_predictions(evaluation, dataset, folder)
    curves, body["probabilities"] = report_probabilities(HeldOut.of(evaluation), folder)
    the_model, described = model_section(model, dataset, folder, included_names(evaluation))
    body |= described
    sections = [
        tag("h2", "The selected features"),
        *_pictures(model, dataset, folder, *_features(evaluation, folder)),
        *_equivalents(evaluation),
        *the_model,
        tag("h2", "Held-out performance"),
        *_performance(evaluation, folder),
        *curves,
        *size_section(evaluation, folder),
        *(_search(selector, evaluation, folder) if (selector := search_of(evaluation)) else ()),
        tag("h2", "Methods"),
        tag("p", body["methods"]),
    ]
    title = f"{len(evaluation.selected):,} of {body['n_candidates']:,} features selected"
    if evaluation.nothing_found:
        title = f"{NOTHING_FOUND}: {title}, which may be noise"
    answer = [*top_of(evaluation), *(tag("p", line) for line in recording_lines(body))]
    answer += folder.remarks(evaluation.cautions, evaluation.notes)
    return folder.finish(body, title, [*answer, *sections])


def _save(model: Model, folder: Folder) -> str | None:
    """Store the model, or return why that cannot be done."""
    try:
        content = dump_model(model)
    except InputError as error:
        folder.notes.append(f"The model was not saved, so task=apply cannot use this run: {error}.")
        return str(error)
    write_whole(folder.path / MODEL, content)
    folder.files.append(MODEL)
    if note := held_rows_note(model):
        folder.notes.append(note)
    return None


def _feature_rows(evaluation: Evaluation) -> list[tuple[str, float | None, float | None]]:
    """Return each feature with its frequency, which an included one lacks, and its loss."""
    stability, losses = evaluation.stability, evaluation.drop_one
    return [
        (
            name,
            stability.frequency.get(name, 0.0) if stability and name not in evaluation.included else None,
            losses.get(name),
        )
        for name in evaluation.selected
    ]


def _write_tables(evaluation: Evaluation, folder: Folder) -> None:
    rows = [
        [name, *figures, " | ".join(evaluation.equivalents.get(name, ())), int(name in evaluation.included)]
        for name, *figures in _feature_rows(evaluation)
    ]
    folder.csv("selected.csv", ["feature", "frequency", "drop_one_loss", "near_equivalents", "included"], rows)
    if selector := search_of(evaluation):
        _write_front(selector, folder)
    if evaluation.stability:
        folder.csv("frequency.csv", ["feature", "frequency"], plots.ranked_frequency(evaluation).items())


def _write_front(selector: EvolutionarySelector, folder: Folder) -> None:
    folder.csv(
        "front.csv",
        ["size", "search_score_optimistic", "standard_error", "fitness", "cost", "selected", "features"],
        (
            (p.size, p.score, p.error, p.fitness, p.cost, int(p.size == selector.selected_.size), " | ".join(p.names))
            for p in selector.front_
        ),
    )


def _write_predictions(evaluation: Evaluation, dataset: Dataset, folder: Folder) -> None:
    columns: dict[str, Any] = {"row": evaluation.rows + 1, "fold": evaluation.folds + 1}
    columns |= {"true": evaluation.truth, "predicted": evaluation.predictions}
    if evaluation.probabilities is not None:
        shares = zip(evaluation.classes, evaluation.probabilities.T, strict=True)
        columns |= {f"probability_{figures.label}": share for figures, share in shares}
    extras = {
        "decision": evaluation.decisions,
        "group": take_rows(dataset.groups if evaluation.groups is None else evaluation.groups + 1, evaluation.rows),
    }
    extras["id"] = take_rows(dataset.ids, evaluation.rows)
    given = columns | {name: column for name, column in extras.items() if column is not None}
    folder.columns("predictions.csv", {name: column.tolist() for name, column in given.items()})


def _by_recording(evaluation: Evaluation, dataset: Dataset, folder: Folder) -> Document | None:
    if dataset.recordings is None:
        return None
    by_window = (dataset.recordings[evaluation.rows], evaluation.predictions, evaluation.truth)
    once = slice(None, None, evaluation.repeats)  # A row's repeats follow each other.
    result = ByRecording.of(*(column[once].tolist() for column in by_window), regression=dataset.task == "regression")
    folder.columns(RECORDINGS, result.table)
    return result.summary


def _features(evaluation: Evaluation, folder: Folder) -> list[Html]:
    n_folds, stable = len(evaluation.selections), evaluation.stability is not None
    ranked = sorted(_feature_rows(evaluation), key=lambda row: (-(row[1] or 0), -(row[2] or 0)))
    rows = [
        [
            marked(name, evaluation),
            *(["-" if share is None else f"{round(share * n_folds)} of {n_folds}"] * stable),
            "-" if loss is None else f"{loss:+z,.3f}",
        ]
        for name, share, loss in ranked
    ]
    explained = "Loss: the held-out score lost without that feature, averaged over the folds that chose it."
    if not stable and n_folds > 1:
        explained += " Each fold fits its own features, so a name is only roughly the same feature in all."
    header = ["Feature", *(["Folds"] * stable), "Loss without it"]
    listing = tag("div", table(header, rows, most=12), tag("p", explained, style="aside"))
    if not stable:
        return [listing]
    caption = "The features that the outer folds chose most often. Blue ones are in the final subset."
    return [listing, folder.figure("frequency", partial(plots.plot_frequency, evaluation), caption)]


def _equivalents(evaluation: Evaluation) -> list[Html]:
    rows = [
        [name, ", ".join(f"{other} ({correlation:.2f})" for other, correlation in others.items())]
        for name, others in evaluation.equivalents.items()
    ]
    explained = (
        f"Near equivalents: unselected features whose correlation with a selected one is {LEAST_CORRELATION} or more, "
        "of either sign, on the final fit's rows. They may serve as well."
    )
    if (n_shown := count_within(map("".join, rows), _MOST_LETTERS_OF_EQUIVALENTS)) < len(rows):
        rows, explained = rows[:n_shown], f"{explained} selected.csv has those of {len(rows) - n_shown} more features."
    return [table(["Feature", "Near equivalents"], rows, most=12), tag("p", explained, style="aside")] if rows else []


def _pictures(model: Model, dataset: Dataset, folder: Folder, *beside: Html) -> list[Html]:
    wide, figures = [], list(beside)
    if located := Located.of(model):
        draw, caption = partial(draw_features, located, dataset), located.caption(dataset.kind)
        if located.extractor is None and dataset.kind == "images":
            figures.insert(0, folder.figure("features", draw, caption))
        else:
            wide.append(folder.figure("features", draw, caption, 7.4, located.inches_high(dataset.kind)))
        if located.has_tiles:
            caption = "The selected coefficients in time and frequency. A grey margin is padding."
            figures.append(folder.figure("tiling", partial(draw_tiling, located, dataset), caption))
    if isinstance(model.estimator, Drawable):
        caption = "The final classifier on the selected features, with a sample of the rows."
        figures.append(folder.figure("classifier", partial(_draw_classifier, model, dataset), caption))
    return [*wide, grid(*figures) if len(figures) > 1 else figures[0]]


def _draw_classifier(model: Model, dataset: Dataset, ax: Any) -> None:
    rows = np.sort(np.random.default_rng(0).permutation(len(dataset.y))[:_MOST_ROWS_DRAWN])
    model.estimator.plot(ax, model.features(take_rows(dataset.X, rows)), dataset.y[rows])
    unnamed = {f"x{column}": name for column, name in enumerate(model.column_names)}
    for label in (ax.xaxis.label, ax.yaxis.label):
        write(label, unnamed.get(label.get_text(), label.get_text()), longest=50)
    texts = ax.get_legend().get_texts() if ax.get_legend() else []
    labels, families = legible(text.get_text() for text in texts)
    for text, label in zip(texts, labels, strict=True):
        text.set(text=label, fontfamily=families, parse_math=True)


def _performance(evaluation: Evaluation, folder: Folder) -> list[Html]:
    estimate = evaluation.estimate
    rows = [["Selected features", number(estimate.score), interval_text(estimate), ""]]
    for baseline in evaluation.baselines.values():
        title = capitalised(baseline.title)
        rows.append([title, number(baseline.score), interval_text(baseline), p_text(baseline.p_value)])
    if test := evaluation.permutation:
        title = f"Shuffled labels, mean of {len(test.scores)} (permutation test)"
        rows.append([title, number(float(np.mean(test.scores))), "", p_text(test.p_value)])
    header = ["", capitalised(spoken(evaluation.scoring)), "95% interval", "Against selection"]
    blocks, figures = [table(header, rows), *_threshold(evaluation)], []
    if evaluation.baselines:
        caption = "Selection and simpler procedures, on the same held-out rows."
        figures.append(folder.figure("baselines", partial(plots.plot_baselines, evaluation), caption))
    return [*blocks, *prediction_blocks(evaluation, folder, *figures)]


def _threshold(evaluation: Evaluation) -> list[Html]:
    if (point := evaluation.operating_point) is None or (threshold := evaluation.threshold) is None:
        return []
    rule = (
        f"The stored model answers “{threshold.positive}” from a probability of {threshold.value:.3g}, which was "
        f"chosen for {threshold.aim}. Each fold chose its own threshold in the same way, without its held-out rows."
    )
    shares = {"Sensitivity": point.sensitivity, "Specificity": point.specificity, "Precision": point.precision}
    rows = [[name, number(share.score), interval_text(share)] for name, share in shares.items()]
    return [tag("p", rule), table(["At the threshold", "Held out", "95% interval"], rows)]


def _search(selector: EvolutionarySelector, evaluation: Evaluation, folder: Folder) -> list[Html]:
    what = "the search's own" if selector.cross_validated_ else f"a filter's measure, not {evaluation.scoring}"
    warning = (
        f"These scores are {what}, and optimistic: the search rated {selector.n_evaluations_:,} subsets on the rows "
        f"that it saw, and kept {choice_text(selector)}. Its {number(selector.search_score_)} is not a figure to "
        "report."
    )
    front = folder.figure("front", partial(plots.plot_front, evaluation), "The front: the fittest subset of each size.")
    caption = f"Convergence of the final search. Stop reason: {selector.stop_reason_}."
    return [
        tag("h2", "The search"),
        tag("p", warning),
        grid(front, folder.figure("convergence", partial(plots.plot_convergence, evaluation), caption)),
    ]
