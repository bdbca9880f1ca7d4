"""Honest figures: the nested estimate, its baselines and stability, comparisons and curves."""

from evosift.model.pipelines import features_for, pipeline_for
from evosift.study.cautions import Baseline, ClassFigures, Stability
from evosift.study.comparison import Comparison, Pair, compare
from evosift.study.curve import Curve, dimension_curve
from evosift.study.inference import Estimate, binomial_p_value
from evosift.study.nested import Evaluation, PermutationTest, evaluate
from evosift.study.posing import Posed, pose
from evosift.study.tuning import Tuning, tune

__all__ = [
    "Baseline",
    "ClassFigures",
    "Comparison",
    "Curve",
    "Estimate",
    "Evaluation",
    "Pair",
    "PermutationTest",
    "Posed",
    "Stability",
    "Tuning",
    "binomial_p_value",
    "compare",
    "dimension_curve",
    "evaluate",
    "features_for",
    "pipeline_for",
    "pose",
    "tune",
]
