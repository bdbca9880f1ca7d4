"""Predictions against the truth, for the page of a selection and that of a validation."""

from functools import partial

from evosift.report import plots
from evosift.report.document import confusion_pairs
from evosift.report.folder import Folder, grid
from evosift.report.page import Html, table
from evosift.report.terminal import number
from evosift.study import Evaluation, Validation


def prediction_blocks(result: Evaluation | Validation, folder: Folder, *before: Html) -> list[Html]:
    """Draw values, or write and draw the confusion matrix and list the classes. `before` are figures to go beside."""
    if not result.classes:
        caption = "Held-out predictions against true values. On the line they are equal."
        return [grid(*before, folder.figure("predictions", partial(plots.plot_predictions, result), caption))]
    _write_confusion(result, folder)
    caption = "Confusion matrix of the held-out rows, shaded by their share of the true class."
    figure = folder.figure("confusion", partial(plots.plot_confusion, result), caption)
    by_class = [[c.label, f"{c.rows:,}", number(c.sensitivity), number(c.precision)] for c in result.classes]
    listing = table(["Class", "Rows", "Sensitivity", "Precision"], by_class, most=12)
    return [grid(*before, figure), listing] if before else [grid(figure, listing)]


def _write_confusion(result: Evaluation | Validation, folder: Folder) -> None:
    """Write the matrix; or of very many classes, a line for each pair that occurs."""
    labels = [figures.label for figures in result.classes]
    if (pairs := confusion_pairs(result)) is not None:
        named = ([labels[true], labels[predicted], rows] for true, predicted, rows in pairs)
        folder.csv("confusion.csv", ["true", "predicted", "rows"], named)
    elif (matrix := result.confusion) is not None:
        counts = ([label, *row] for label, row in zip(labels, matrix.tolist(), strict=True))
        folder.csv("confusion.csv", ["true \\ predicted", *labels], counts)
