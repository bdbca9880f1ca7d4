"""ROC, precision-recall and calibration: each on given matplotlib Axes, and all three as a part of the page."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from evosift.errors import InputError
from evosift.report.axes import BLUE, GREY, ORANGE, framed, name_lines
from evosift.report.document import Document
from evosift.report.folder import Folder
from evosift.report.page import Html, table, tag
from evosift.report.probabilities import GRID, HeldOut, OneClass
from evosift.report.terminal import number
from evosift.study import Evaluation, Validation

_COLORS = (BLUE, ORANGE, "#2e8b57", "#b03060", "#7b5ea7", "#8c564b", "#17a2b8", "#b8a000", "#e377c2", "#444444")
_CHANCE = {"color": GREY, "linewidth": 0.8, "linestyle": "--"}
_TICKS = (0, 0.25, 0.5, 0.75, 1), ("0", "0.25", "0.5", "0.75", "1")
_INCHES = 10.2, 3.3


def plot_roc(evaluation: Evaluation | Validation, ax: Any = None) -> Any:
    """Draw the held-out ROC curve of the positive class, or of the 10 commonest classes against the rest.

    `evaluation` is a result of `evaluate` or `validate`. A dot marks the predictions that were made.
    """
    return _alone(_draw_roc, evaluation, ax)


def plot_precision_recall(evaluation: Evaluation | Validation, ax: Any = None) -> Any:
    """Draw held-out precision by recall, for the classes of `plot_roc`."""
    return _alone(_draw_precision_recall, evaluation, ax)


def plot_calibration(evaluation: Evaluation | Validation, ax: Any = None) -> Any:
    """Draw the observed share of a class by its predicted probability, for the classes of `plot_roc`."""
    return _alone(_draw_calibration, evaluation, ax)


def report_probabilities(held_out: HeldOut, folder: Folder) -> tuple[list[Html], Document | None]:
    """Return the page's figure and table, and the entry of `result.json`. Without probabilities there are none."""
    if not (classes := held_out.against_the_rest()):
        return [], None
    drawn, described = classes[: len(_COLORS)], [one.describe() for one in classes]
    figure = folder.figure("probabilities", partial(_draw_panels, drawn), _caption(held_out, drawn), *_INCHES)
    rows = [[one.label, *map(number, list(one.describe().values())[1:])] for one in classes]
    listing = table(["Class", "AUC", "Average precision", "Brier score", "Calibration slope"], rows, len(_COLORS))
    explained = (
        "The Brier score is the probabilities' mean squared error. A calibration slope of 1 is ideal: below it, the "
        "probabilities are too extreme, and above it, too timid."
    )
    entry = {"positive": classes[0].label if held_out.is_binary else None, "by_class": described}
    return [figure, listing, tag("p", explained, style="aside")], entry


def _caption(held_out: HeldOut, drawn: Sequence[OneClass]) -> str:
    if held_out.is_binary:
        whose = f"the class “{drawn[0].label}”"
    elif len(drawn) < len(held_out.classes):
        whose = f"the {len(drawn)} commonest of {len(held_out.classes):,} classes, each against the rest"
    else:
        whose = "each class against the rest"
    means = " The first two are means over the folds." * all(one.is_mean_of_folds for one in drawn)
    return (
        f"ROC, precision-recall and calibration of {whose}, on held-out rows.{means} A large dot marks the predictions "
        "that were made. Dashed lines show chance, and on the right, perfect calibration."
    )


def _alone(draw: Any, result: Evaluation | Validation, ax: Any) -> Any:
    if not result.classes:
        raise InputError("A regression has no probabilities to draw: use plot_predictions.")
    if result.probabilities is None:
        raise InputError("The classifier gave no probabilities: use one that has predict_proba, or plot_confusion.")
    if not (classes := HeldOut.of(result).against_the_rest()[: len(_COLORS)]):
        raise InputError("These curves need finite probabilities, and held-out rows of two or more classes.")
    ax, lines = draw(classes, ax)
    name_lines(ax, lines, [one.label for one in classes], loc="best")
    return ax


def _draw_panels(classes: Sequence[OneClass], first: Any) -> None:
    """Place the panels by hand, since a layout engine takes longer than the drawing."""
    figure, has_legend = first.figure, len(classes) > 1
    figure.set_layout_engine("none")
    step = (0.83 if has_legend else 1) / 3
    places = [(0.065 + n * step, 0.15, step - 0.08, 0.76) for n in range(3)]
    first.set_position(places[0])
    panels = [first, *map(figure.add_axes, places[1:])]
    for draw, ax in zip((_draw_roc, _draw_precision_recall, _draw_calibration), panels, strict=True):
        lines = draw(classes, ax)[1]
    if has_legend:
        names = [one.label for one in classes]
        name_lines(panels[-1], lines, names, longest=18, loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)


def _square(ax: Any, x: str, y: str, title: str) -> Any:
    ax = framed(ax, x, y)
    ax.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03))
    ax.set_xticks(*_TICKS)
    ax.set_yticks(*_TICKS)
    ax.set_title(title, size=10, y=1)  # A given height spares measuring the axes.
    return ax


def _draw_roc(classes: Sequence[OneClass], ax: Any) -> tuple[Any, list[Any]]:
    title = f"ROC, AUC {number(classes[0].auc)}" if len(classes) == 1 else "ROC"
    ax, lines = _square(ax, "1 - specificity", "Sensitivity", title), []
    ax.plot([0, 1], [0, 1], **_CHANCE)
    for one, color in zip(classes, _COLORS, strict=False):
        lines += ax.plot(np.append(0, GRID), np.append(0, one.roc()), color=color, linewidth=1.4)
        _mark(ax, one.share(one.called, ~one.actual), one.share(one.called, one.actual), color)
    return ax, lines


def _draw_precision_recall(classes: Sequence[OneClass], ax: Any) -> tuple[Any, list[Any]]:
    first = classes[0]
    title = f"Average precision {number(first.average_precision)}" if len(classes) == 1 else "Precision-recall"
    ax, lines = _square(ax, "Recall (sensitivity)", "Precision", title), []
    if len(classes) == 1:
        ax.plot([0, 1], [first.share(first.actual)] * 2, **_CHANCE)
    for one, color in zip(classes, _COLORS, strict=False):
        lines += ax.plot(GRID, one.precisions(), color=color, linewidth=1.4)
        _mark(ax, one.share(one.called, one.actual), one.share(one.actual, one.called), color)
    return ax, lines


def _draw_calibration(classes: Sequence[OneClass], ax: Any) -> tuple[Any, list[Any]]:
    title = f"Calibration, Brier score {number(classes[0].brier)}" if len(classes) == 1 else "Calibration"
    ax, lines = _square(ax, "Predicted probability", "Observed share", title), []
    ax.plot([0, 1], [0, 1], **_CHANCE)
    for one, color in zip(classes, _COLORS, strict=False):
        lines += ax.plot(*one.calibration(), ".-", color=color, linewidth=1.4)
    return ax, lines


def _mark(ax: Any, x: float, y: float, color: str) -> None:
    ax.plot(x, y, "o", color=color, markersize=8, markeredgecolor="white", zorder=3)
