"""A study with a decision threshold: how it is scored, and what the threshold reached on held-out rows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from sklearn.metrics import make_scorer, precision_score, recall_score

from evosift.errors import InputError
from evosift.model.aim import Aim
from evosift.model.procedure import Procedure
from evosift.scoring import Metric
from evosift.study.inference import Estimate, interval
from evosift.study.measuring import measure
from evosift.study.outer_folds import Design, Outputs

_RANKING_SCORER = "roc_auc"


@dataclass(frozen=True)
class OperatingPoint:
    """The held-out decisions, each made at the threshold that its own fold chose for `aim`."""

    positive: Any
    aim: str
    sensitivity: Estimate
    specificity: Estimate
    precision: Estimate


def aimed(design: Design, procedure: Procedure, aim: Aim) -> tuple[Design, Procedure]:
    """Give the procedure an aim, and the study a scorer that no threshold moves, or baselines would be unfair."""
    aim = aim.for_rows(design.data)
    if not hasattr(procedure.estimator, "predict_proba"):
        raise InputError("A threshold needs probabilities, which the classifier does not give: choose another.")
    if design.metric.table_formula is None:
        metric = Metric.of(_RANKING_SCORER, procedure.estimator, design.classes)
        note = f"The score is {_RANKING_SCORER}, since {design.metric.name} would compare thresholds and not models."
        design = replace(design, scoring=_RANKING_SCORER, metric=metric, notes=(*design.notes, note))
    return design, replace(procedure, aim=aim)


def operating_point(design: Design, folds: Sequence[Outputs], aim: Aim) -> OperatingPoint:
    assert design.classes is not None
    (negative,) = (label for label in design.classes.tolist() if label != aim.positive)
    decisions = [{"predict": fold["predict"]} for fold in folds]

    def estimate(formula: Any, label: Any) -> Estimate:
        scored = design.scored_by(make_scorer(formula, pos_label=label, zero_division=0))
        return interval(measure(scored, decisions), scored.metric.name)

    recalls = estimate(recall_score, aim.positive), estimate(recall_score, negative)
    return OperatingPoint(aim.positive, str(aim), *recalls, estimate(precision_score, aim.positive))
