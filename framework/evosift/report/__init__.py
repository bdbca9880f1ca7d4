"""What a study leaves behind: the summary, result files, figures and the stored model."""

from evosift.model.stored import Model
from evosift.report.final_model import load_model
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
from evosift.report.studies import write_report

__all__ = [
    "Model",
    "load_model",
    "plot_baselines",
    "plot_comparison",
    "plot_confusion",
    "plot_convergence",
    "plot_curve",
    "plot_features",
    "plot_frequency",
    "plot_front",
    "plot_predictions",
    "plot_scree",
    "plot_tiling",
    "write_report",
]
