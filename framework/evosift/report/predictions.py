"""Predictions against the truth, for the page of a selection and that of a validation."""

from functools import partial

from evosift.report import plots
from evosift.report.folder import Folder, grid
from evosift.report.page import Html, table
from evosift.report.terminal import number
from evosift.study import Evaluation, Validation


def prediction_blocks(result: Evaluation | Validation, folder: Folder, *before: Html) -> list[Html]:
    """Draw values, or write and draw the confusion matrix and list the classes. `before` are figures to go beside."""
    if result.confusion is None:
        caption = "Held-out predictions against true values. On the line they are equal."
        return [grid(*before, folder.figure("predictions", partial(plots.plot_predictions, result), caption))]
    labels = [figures.label for figures in result.classes]
    counts = ([label, *row] for label, row in zip(labels, result.confusion.tolist(), strict=True))
    folder.csv("confusion.csv", ["true \\ predicted", *labels], counts)
    caption = "Confusion matrix of the held-out rows, shaded by their share of the true class."
    figure = folder.figure("confusion", partial(plots.plot_confusion, result), caption)
    by_class = [[c.label, f"{c.rows:,}", number(c.sensitivity), number(c.precision)] for c in result.classes]
    listing = table(["Class", "Rows", "Sensitivity", "Precision"], by_class, most=12)
    return [grid(*before, figure), listing] if before else [grid(figure, listing)]
