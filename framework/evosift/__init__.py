"""Fast evolutionary feature selection with an honest estimate of how well it works."""

from evosift.dataset import Dataset, Layout, NewRows
from evosift.errors import InputError, unknown
from evosift.hookspecs import Factories, hookimpl
from evosift.options import Count, NonNegative, Range, Share, check_options
from evosift.problem import Fitness, Problem
from evosift.registry import make, register, registered, unregister
from evosift.report import load_model, write_report
from evosift.scoring import cross_val_subsets
from evosift.selector import EvolutionarySelector
from evosift.study import compare, dimension_curve, evaluate, pipeline_for, tune

__all__ = [
    "Count",
    "Dataset",
    "EvolutionarySelector",
    "Factories",
    "Fitness",
    "InputError",
    "Layout",
    "NewRows",
    "NonNegative",
    "Problem",
    "Range",
    "Share",
    "check_options",
    "compare",
    "cross_val_subsets",
    "dimension_curve",
    "evaluate",
    "hookimpl",
    "load_model",
    "make",
    "pipeline_for",
    "register",
    "registered",
    "tune",
    "unknown",
    "unregister",
    "write_report",
]
