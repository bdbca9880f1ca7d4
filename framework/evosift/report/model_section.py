"""The part of a selection's report that shows the model: its formula, and each feature's effect and values."""

from collections.abc import Collection
from functools import partial
from typing import Any

import numpy as np

from evosift.data.arrays import plain
from evosift.data.dataset import Dataset
from evosift.model.effects import Effect, Effects, effects_of, level_text
from evosift.model.feature_values import PERCENTILES, FeatureValues
from evosift.model.formula import Formula, Term, formula_of, odds_ratio
from evosift.model.stored import Model
from evosift.report import effect_plots
from evosift.report.document import Document
from evosift.report.folder import Folder, grid
from evosift.report.naming import model_text
from evosift.report.page import Html, count_within, table, tag

_MOST_CLASSES_LISTED = 4
_MOST_TERMS_LISTED = 120
_MOST_LETTERS_OF_TERMS, _MOST_LETTERS_OF_EFFECTS = 1600, 600
_MOST_TERMS_IN_THE_RESULT = 2000  # More, as of hundreds of classes, are in formula.csv alone.
_NO_INFERENCE = (
    "There are no intervals or p-values here, because the same rows chose the features, so the usual ones would be too "
    "narrow and too small."
)


def model_section(
    model: Model, dataset: Dataset, folder: Folder, included: Collection[str] = ()
) -> tuple[list[Html], Document]:
    """Write the section's files, and return its blocks and its part of `result.json`.

    `included` names the features that the user forced into the model.
    """
    try:
        formula, found = formula_of(model), effects_of(model, dataset)
    except Exception as error:  # Anyone's estimator is asked about made-up rows, and that is not worth a run's result.
        folder.notes.append(f"The model's effects could not be computed ({type(error).__name__}: {error}).")
        return [], {"formula": None, "effects": None}
    marks = {name: " (included)" for name in found.values.table if _is_among(name, included)}
    blocks = [tag("h2", "The model"), tag("p", f"The model is {model_text(model)}. ", *_advice(formula, dataset))]
    body: Document = {"formula": None}
    if formula is not None:
        body["formula"] = _write_formula(formula, found.values, folder)
        blocks += _formula_blocks(formula, found.values, marks)
    body["effects"] = _write_effects(found, marks, folder)
    blocks += [*_effect_blocks(found, dataset, marks), _figures(found, dataset, folder)]
    return blocks, plain(body)


def _is_among(name: str, names: Collection[str]) -> bool:
    return name in names or name.partition("=")[0] in names  # Beside an extractor, each level is a feature.


def _advice(formula: Formula | None, dataset: Dataset) -> list[Any]:
    if formula is not None:
        return [_NO_INFERENCE]
    gain = "coefficients" if dataset.task == "regression" else "odds ratios"
    return ["It has no short formula; ", tag("code", "classifier=logistic"), f" gives {gain}. {_NO_INFERENCE}"]


def _per_deviation(formula: Formula, term: Term, place: int, values: FeatureValues) -> list[float | None]:
    """Return a number's standard deviation, and the coefficient or odds ratio of a step of that size."""
    if term.kind != "number":
        return [None, None]
    deviation = values.deviations[term.feature]
    change = float(term.coefficients[place]) * deviation
    return [deviation, odds_ratio(change) if formula.link == "logit" else change]


def _write_formula(formula: Formula, values: FeatureValues, folder: Folder) -> Document:
    header = [*formula.header, "sd", f"{formula.header[-1]}_per_sd"]
    places = range(len(formula.outcomes))
    scaled = (_per_deviation(formula, term, place, values) for place in places for term in formula.terms)
    rows = [row + more for row, more in zip(formula.rows, scaled, strict=True)]
    folder.csv("formula.csv", header, rows)
    terms = _records(header, rows) if len(rows) <= _MOST_TERMS_IN_THE_RESULT else None
    return {"link": formula.link, "reading": formula.reading, "terms": terms}


def _formula_blocks(formula: Formula, values: FeatureValues, marks: dict[str, str]) -> list[Html]:
    has_odds, has_classes = formula.link == "logit", len(formula.outcomes) > 1
    slopes = {term.feature: term.coefficients for term in formula.terms if term.kind == "number"}
    shown = [t for t in formula.terms if t.kind != "other" and (t.kind != "gap" or values.has_gaps(t.feature))]
    rows = []
    for place, outcome in enumerate(formula.outcomes):
        for term in shown:
            coefficient, slope = term.coefficients[place], slopes[term.feature][place] if term.feature in slopes else 0
            name = term.feature + marks.get(term.feature, "") if term.kind != "intercept" else "Intercept"
            is_ratio = term.kind == "number" or term.feature in values.categories
            ratio = [_ratio_text(odds_ratio(coefficient)) if is_ratio else ""] * has_odds
            scaled = _per_deviation(formula, term, place, values)[1]
            per_sd = "" if scaled is None else _ratio_text(scaled) if has_odds else _text(scaled, 3)
            words = _term_text(term, coefficient, slope)
            rows.append([*[outcome] * has_classes, name, words, _text(coefficient, 4), *ratio, per_sd])
    ratios = ["Odds ratio", "Odds ratio per SD"] if has_odds else ["Per SD"]
    header = [*["Class"] * has_classes, "Feature", "Term", "Coefficient", *ratios]
    explained = (
        f"{formula.reading} Each coefficient holds the other features fixed, and a model with a penalty shrinks it. SD "
        "is the feature's standard deviation. formula.csv has every digit, and the terms for gaps and new levels."
    )
    n_shown = count_within((row[has_classes] for row in rows[:_MOST_TERMS_LISTED]), _MOST_LETTERS_OF_TERMS)
    if len(rows) > n_shown:
        explained += f" Of the {len(rows):,} terms, the first {n_shown} are listed here."
    return [tag("h3", "Formula"), tag("p", explained, style="aside"), table(header, rows[:n_shown], most=25)]


def _term_text(term: Term, coefficient: float, slope: float) -> str:
    if term.kind == "gap" and slope:
        return f"if missing, which counts as {_text(coefficient / slope, 3)}"
    words = {"intercept": "", "level": f"{term.level}", "reference": f"{term.level} (reference)"}
    return words.get(term.kind, term.words)


def _write_effects(found: Effects, marks: dict[str, str], folder: Folder) -> Document:
    header = ["feature", "included", "outcome", "direction", "size", "from", "to"]
    rows, curves, values = [], [], []
    for effect in found.effects:
        name, spread = effect.feature, effect.spread
        span = [None, None] if name in found.values.categories else [effect.grid[0], effect.grid[-1]]
        rows.append([name, int(name in marks), found.outcomes[effect.outcome], effect.direction, effect.size, *span])
        for outcome, curve in zip(found.outcomes, effect.curves.T, strict=True):
            curves += [[name, outcome, *point] for point in zip(effect.grid, curve, strict=True)]
        for label, own in zip(found.values.classes, spread.by_class, strict=True):
            if spread.levels is None:
                values.append([name, label, None, None, *own])
            else:
                shares = zip(map(level_text, spread.levels), own, strict=True)
                values += [[name, label, *share, *[None] * len(PERCENTILES)] for share in shares]
    folder.csv("effects.csv", header, rows)
    folder.csv("effect_curves.csv", ["feature", "outcome", "value", "mean_prediction"], curves)
    percentiles = [f"percentile_{percent}" for percent in PERCENTILES]
    folder.csv("values_by_class.csv", ["feature", "class", "level", "share", *percentiles], values)
    return {"quantity": found.quantity, "rows_averaged": found.n_rows, "features": _records(header, rows)}


def _effect_blocks(found: Effects, dataset: Dataset, marks: dict[str, str]) -> list[Html]:
    has_classes, values = len(found.outcomes) > 1, found.values
    classes = values.classes if len(values.classes) <= _MOST_CLASSES_LISTED else []
    is_regression = dataset.task == "regression"
    rows = [
        [
            effect.feature + marks.get(effect.feature, ""),
            *[found.outcomes[effect.outcome]] * has_classes,
            effect.direction,
            _text(effect.size, 3) if is_regression else f"{effect.size:.3f}",
            *(_class_text(effect, place) for place in range(len(classes))),
        ]
        for effect in found.effects
    ]
    titles = [f"{dataset.target_name} {label}" if is_regression else f"In “{label}”" for label in classes]
    header = ["Feature", *["Class moved most"] * has_classes, "As it grows, the prediction", "By", *titles]
    explained = [
        f"The prediction is the {found.quantity}. “By” is how far its mean moves over the feature's usual values, with "
        "the other features as they are. That describes the model, and not what causes what."
    ]
    if classes:
        explained.append("The last columns have the median and quartiles, or the share of the level that differs most.")
    if values.is_sample:
        explained.append(f"The values are those of a sample of {len(values.y):,} rows.")
    if len(rows) < values.table.shape[1]:
        explained.append(f"Only the {len(rows)} features whose values differ most between the classes are listed.")
    if (n_shown := count_within((row[0] for row in rows), _MOST_LETTERS_OF_EFFECTS)) < len(rows):
        explained.append(f"These are the {n_shown} strongest effects, and effects.csv has {len(rows) - n_shown} more.")
        rows = rows[:n_shown]
    return [tag("h3", "Each feature's effect"), tag("p", " ".join(explained), style="aside"), table(header, rows, 15)]


def _class_text(effect: Effect, place: int) -> str:
    own = effect.spread.by_class[place]
    if (levels := effect.spread.levels) is not None:
        telling = np.ptp(effect.spread.by_class, axis=0).argmax() if len(levels) != 2 else 1
        return f"{own[telling]:.0%} are {level_text(levels[telling])}"
    if np.isnan(own[0]):
        return "-"
    # A year needs more digits than three to show its quartiles.
    digits = 3 + int(np.clip(np.log10(abs(own[2]) / np.ptp(own)), 0, 9)) if own[2] and np.ptp(own) else 3
    first, median, third = (_text(value, digits) for value in own[1:4])
    return f"{median} ({first} to {third})"


def _figures(found: Effects, dataset: Dataset, folder: Folder) -> Html:
    n_panels, size = effect_plots.MOST_PANELS, effect_plots.inches(found)
    which = f"the {n_panels} strongest features" if len(found.effects) > n_panels else "each feature"
    shapes = (
        f"The shape of the effect of {which} (partial dependence): the mean prediction for {found.n_rows} rows when "
        "the feature is set to each value. Where features are correlated, some such rows are unlike any real one."
    )
    by = f"in each third of {dataset.target_name}" if dataset.task == "regression" else "by class"
    values = f"Values {by}: the median, the quartiles, and the 5th to the 95th percentile."
    if any(effect.spread.has_levels for effect in found.effects[:n_panels]):
        values += " Bars give the share of those rows at each of the commonest levels."
    if len(found.values.classes) > len(effect_plots.COLOURS):
        shapes += " The class that moves most is blue, and named."
        values += " The classes are in sorted order, from the top down."
    if len(found.values.classes) > effect_plots.MOST_CLASSES:
        shapes, values = (f"{caption} Only a sample of the classes is drawn." for caption in (shapes, values))
    return grid(
        folder.figure("effects", partial(effect_plots.draw_effects, found), shapes, *size),
        folder.figure("values_by_class", partial(effect_plots.draw_values_by_class, found), values, *size),
    )


def _records(header: list[str], rows: list[list[Any]]) -> list[Document]:
    return [dict(zip(header, row, strict=True)) for row in rows]


def _text(value: float, digits: int) -> str:
    """Show so many digits, without an exponent unless the number is tiny or huge."""
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:z.{digits}g}"


def _ratio_text(ratio: float) -> str:
    """Show an odds ratio with the digits that tell it from 1."""
    if not 0.1 <= ratio < 10:
        return _text(ratio, 3) if 1e-6 < ratio < 1e6 else "over a million" if ratio > 1 else "under a millionth"
    decimals = 2 if ratio == 1 else int(np.clip(1 - np.floor(np.log10(abs(ratio - 1))), 2, 8))
    return f"{ratio:.{decimals}f}"
