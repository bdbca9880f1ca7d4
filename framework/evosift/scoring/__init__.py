"""Cross-validated scores of subsets: the generic path, and the protocol for fast evaluators."""

from evosift.execution.native_threads import one_blas_thread
from evosift.scoring.evaluator import Evaluator, FoldedData, HeldOut, Subsets
from evosift.scoring.folds import Indices, Split, make_splits
from evosift.scoring.formulas import Floats
from evosift.scoring.metrics import Metric
from evosift.scoring.refit import naming_failures
from evosift.scoring.validator import Scores, Validator, cross_val_subsets

__all__ = [
    "Evaluator",
    "Floats",
    "FoldedData",
    "HeldOut",
    "Indices",
    "Metric",
    "Scores",
    "Split",
    "Subsets",
    "Validator",
    "cross_val_subsets",
    "make_splits",
    "naming_failures",
    "one_blas_thread",
]
