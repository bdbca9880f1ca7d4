"""The result of a nested estimate."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.pipeline import Pipeline

from evosift.model.threshold import Threshold
from evosift.scoring import Floats, Indices
from evosift.study.alternatives import Alternative
from evosift.study.cautions import (
    Baseline,
    ClassFigures,
    Stability,
)
from evosift.study.equivalents import Equivalents
from evosift.study.fold import Final
from evosift.study.inference import Estimate, Measurement
from evosift.study.operating_point import OperatingPoint


@dataclass(frozen=True)
class PermutationTest:
    """The held-out scores of the whole procedure on shuffled labels, and the p-value of the real one."""

    p_value: float
    scores: list[float]


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The result of `evaluate`.

    Attributes
    ----------
    scoring : str
    estimate : Estimate
        The held-out `score`, and its 95% interval from `low` to `high`.
    baselines : dict of Baseline
        "all_features", "filter", "random" and "majority", and those of plugins, such as "reference" and
        "elastic_net", on the same folds. With `include`, "included" is those features alone.
    by_size : dict of Baseline
        The held-out score had each fold kept 1, 2, 3, 5, 10 or 20 features, besides any included ones.
    rows, folds, truth, predictions : arrays
        Each held-out row in ascending order, with its fold, label and prediction.
    weights : array or None
        How much each of those rows counts.
    probabilities : array or None
        For those rows, what the estimator's `predict_proba` gave. With over 100 classes, only if the scorer reads it.
    decisions : array or None
        What its `decision_function` gave, if the scorer may read that.
    selections : list of list of str
        The features that each fold chose.
    search_scores : list of float
        Each fold's own, optimistic, search score.
    stability : Stability or None
        None with one split, or where features are refitted components. Included features do not count.
    drop_one : dict
        For each feature, the held-out score lost without it, averaged over the folds that chose it.
    confusion : array or None
        Held-out rows by true class (rows) and predicted class (columns), in the order of `classes`.
    sparse_confusion : sparse array or None
        The same counts without the zeros, which on thousands of classes are nearly all.
    classes : list of ClassFigures
    permutation : PermutationTest or None
    cautions : list of str
        What speaks against the result, in plain words.
    notes : list of str
    model : Pipeline or None
        With `refit`, the procedure fitted on all rows, or on the training rows of a single split.
    selected : list of str
        The features of `model`.
    final : Final or None
        The same fit, with the origin of each feature and the estimator that the selection named.
    measurement : Measurement
        What a paired test with another evaluation needs.
    splitter : str
        The outer splitter, if one was given.
    design_digest : str
        Equal for evaluations that share their labels, groups, folds and scorer.
    groups : array or None
        For every row of the data, the number of the group that the checks for dependent rows put it in.
    alternatives : list of Alternative
        The score under other readings of the data: with a doubtful precaution dropped, or without a suspect column.
    equivalents : dict
        For features of `selected`, up to five unselected ones that correlate with them at 0.9 or more, and how much.
    nothing_found : bool
        True if the baselines were scored, and the selected features do not clearly beat a constant answer.
    included : list of str
        The features that `include` put in every subset.
    n_candidates : int
        How many features the selector chose among.
    operating_point : OperatingPoint or None
        With a threshold, the held-out sensitivity, specificity and precision.
    repeats : int
        How many shuffles of the folds there were. `rows` lists each row so often, and `folds` numbers on through them.
        `confusion` counts the first alone.
    threshold : Threshold or None
        That of `model`.
    """

    scoring: str
    estimate: Estimate
    baselines: dict[str, Baseline]
    rows: Indices
    folds: Indices
    truth: NDArray[Any]
    predictions: NDArray[Any]
    probabilities: Floats | None
    decisions: Floats | None
    selections: list[list[str]]
    search_scores: list[float]
    stability: Stability | None
    drop_one: dict[str, float]
    sparse_confusion: sparse.csr_array | None
    classes: list[ClassFigures]
    permutation: PermutationTest | None
    cautions: list[str]
    notes: list[str]
    final: Final | None
    measurement: Measurement
    splitter: str
    design_digest: str
    groups: Indices | None = None
    alternatives: list[Alternative] = field(default_factory=list)
    equivalents: Equivalents = field(default_factory=dict)
    nothing_found: bool = False
    by_size: dict[int, Baseline] = field(default_factory=dict)
    included: list[str] = field(default_factory=list)
    n_candidates: int = 0
    operating_point: OperatingPoint | None = None
    repeats: int = 1

    @property
    def threshold(self) -> Threshold | None:
        return self.final.fitted.threshold if self.final else None

    weights: Floats | None = None

    @property
    def confusion(self) -> NDArray[np.intp] | None:
        return None if self.sparse_confusion is None else self.sparse_confusion.toarray()

    @property
    def model(self) -> Pipeline | None:
        return self.final and self.final.pipeline

    @property
    def selected(self) -> list[str]:
        return self.final.fitted.selected if self.final else []

    def _repr_html_(self) -> str:
        from evosift.report.notebook import evaluation_html

        return evaluation_html(self)

    def __repr__(self) -> str:
        score, low, high = self.estimate.score, self.estimate.low, self.estimate.high
        return f"<Evaluation: held-out {self.scoring} {score:.3f}, 95% interval {low:.3f} to {high:.3f}>"
