"""Honest figures: the nested estimate, its baselines and stability, comparisons and curves."""

from evosift.execution.seeding import seed_of
from evosift.model.pipelines import features_for, pipeline_for
from evosift.plugins.registry import report_progress
from evosift.study.cautions import Baseline, ClassFigures, Stability
from evosift.study.comparison import Comparison, Pair, compare
from evosift.study.curve import Curve, dimension_curve
from evosift.study.evaluation import Evaluation, PermutationTest
from evosift.study.inference import LEVEL, Estimate, binomial_p_value, holm
from evosift.study.nested import evaluate
from evosift.study.operating_point import OperatingPoint
from evosift.study.posing import Posed, pose
from evosift.study.progress_bar import progress
from evosift.study.rivals import FittedRival, Rival, leading_columns
from evosift.study.validation import Validation, validate

__all__ = [
    "LEVEL",
    "Baseline",
    "ClassFigures",
    "Comparison",
    "Curve",
    "Estimate",
    "Evaluation",
    "FittedRival",
    "OperatingPoint",
    "Pair",
    "PermutationTest",
    "Posed",
    "Rival",
    "Stability",
    "Validation",
    "binomial_p_value",
    "compare",
    "dimension_curve",
    "evaluate",
    "features_for",
    "holm",
    "leading_columns",
    "pipeline_for",
    "pose",
    "progress",
    "report_progress",
    "seed_of",
    "validate",
]
