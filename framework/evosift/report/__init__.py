"""What a study leaves behind: the summary, result files, figures and the stored model."""

from evosift.model.formula import Formula, formula_of
from evosift.model.stored import Model
from evosift.report.document import Document
from evosift.report.effect_plots import plot_effects, plot_values_by_class
from evosift.report.final_model import load_model
from evosift.report.folder import Folder
from evosift.report.page import new_figure, save_figure
from evosift.report.pictures import plot_features, plot_tiling
from evosift.report.plots import (
    plot_baselines,
    plot_comparison,
    plot_confusion,
    plot_convergence,
    plot_curve,
    plot_frequency,
    plot_front,
    plot_predictions,
    plot_scree,
)
from evosift.report.probability_plots import plot_calibration, plot_precision_recall, plot_roc
from evosift.report.sizes import plot_sizes
from evosift.report.studies import write_report
from evosift.report.tables import write_csv
from evosift.report.terminal import columns, framed, p_text, remark_lines

__all__ = [
    "Document",
    "Folder",
    "Formula",
    "Model",
    "columns",
    "formula_of",
    "framed",
    "load_model",
    "new_figure",
    "p_text",
    "plot_baselines",
    "plot_calibration",
    "plot_comparison",
    "plot_confusion",
    "plot_convergence",
    "plot_curve",
    "plot_effects",
    "plot_features",
    "plot_frequency",
    "plot_front",
    "plot_precision_recall",
    "plot_predictions",
    "plot_roc",
    "plot_scree",
    "plot_sizes",
    "plot_tiling",
    "plot_values_by_class",
    "remark_lines",
    "save_figure",
    "write_csv",
    "write_report",
]
