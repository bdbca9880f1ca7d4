"""What the outer folds say besides the score: stability, figures by class, and what a reader must be told."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift.study.inference import LEVEL, Estimate
from evosift.study.verdict import Verdict

UNSTABLE_BELOW = 0.4  # What Nogueira, Sechidis and Brown call poor agreement.
_WORTH_A_CAUTION = 0.05  # Of a baseline's lead over a constant answer.
_HIDDEN_BY = 0.25
_NEARLY_ALWAYS = 0.9

BASELINE_TITLES = {
    "included": "the included features alone",
    "all_features": "all features",
    "filter": "a filter at the same size",
    "random": "random subsets of the same size",
    "majority": "a constant answer",
}


@dataclass(frozen=True)
class Baseline(Estimate):
    """A simpler procedure on the same folds, and the two-sided p-value of its paired test against selection.

    `subset_cost` is its lead over selection, if it is a model of its own on all features. `gain` is selection's
    score less its own, with the 95% interval of that difference.
    """

    p_value: float
    title: str = ""
    subset_cost: float | None = None
    gain: Estimate | None = None

    @property
    def differs(self) -> bool:
        return self.p_value < LEVEL


@dataclass(frozen=True)
class Stability:
    """How alike the outer folds' subsets are.

    Attributes
    ----------
    index : float
        Nogueira's index: 1 for identical subsets, about 0 for random ones.
    frequency : dict
        The share of folds that chose each feature, the most frequent first.
    """

    index: float
    frequency: dict[str, float]

    @classmethod
    def of(cls, selections: Sequence[Sequence[str]], n_units: int) -> Stability:
        """Measure two or more subsets of `n_units` features (Nogueira, Sechidis and Brown 2018)."""
        n, counts = len(selections), Counter(name for selection in selections for name in selection)
        shares = np.array(list(counts.values())) / n
        density = shares.sum() / max(n_units, len(counts))
        variance = n / (n - 1) * (shares * (1 - shares)).sum() / max(n_units, len(counts))
        index = 1 - variance / (density * (1 - density)) if variance else 1
        return cls(float(index), {name: count / n for name, count in counts.most_common()})


@dataclass(frozen=True)
class ClassFigures:
    """The held-out rows of one class. A share of no rows is None."""

    label: str
    rows: int
    sensitivity: float | None
    precision: float | None


def confusion_of(truth: NDArray[Any], predicted: NDArray[Any], n_classes: int, weights: Any = None) -> sparse.csr_array:
    """Count rows, or add their weights, by true class (rows) and predicted class (columns), given as codes.

    The matrix is sparse, since it has a cell for every pair of classes and most of many classes never meet.
    """
    amounts = np.ones(len(truth), np.intp) if weights is None else weights
    return sparse.csr_array((amounts, (truth, predicted)), shape=(n_classes, n_classes))


def figures_by_class(counts: sparse.csr_array, weighted: sparse.csr_array, classes: NDArray[Any]) -> list[ClassFigures]:
    columns = (classes, counts.sum(axis=1), weighted.diagonal(), weighted.sum(axis=1), weighted.sum(axis=0))
    return [
        ClassFigures(str(label), rows, hits / actual if actual else None, hits / called if called else None)
        for label, rows, hits, actual, called in zip(*(column.tolist() for column in columns), strict=True)
    ]


def cautions(
    scoring: str,
    estimate: Estimate,
    baselines: Mapping[str, Baseline],
    stability: Stability | None,
    classes: Sequence[ClassFigures],
    verdict: Verdict | None = None,
) -> list[str]:
    """Say what should change a decision. What a `verdict` covers is left out."""
    found = [verdict.caution] if verdict else []
    others = [baseline for name, baseline in baselines.items() if name != "majority"]
    if verdict and verdict.nothing_found:  # Only a method that did find something is still worth a word.
        others, stability = [other for other in others if other.low > baselines["majority"].high], None
    found += _about_a_better_baseline(estimate, others, baselines.get("majority"))
    if stability is not None and stability.index < UNSTABLE_BELOW and _recurrence(stability) < _NEARLY_ALWAYS:
        found.append(
            f"The subset is unstable (index {stability.index:z.2f}): other rows give other features, so do not "
            "read these as the only ones that matter."
        )
    return found + _about_a_rare_class(scoring, estimate, classes)


def _about_a_rare_class(scoring: str, estimate: Estimate, classes: Sequence[ClassFigures]) -> list[str]:
    seen = [figures for figures in classes if figures.sensitivity is not None]
    rare = [figures for figures in seen if figures.rows * len(seen) < 0.75 * sum(other.rows for other in seen)]
    worst = min(rare, key=lambda figures: figures.sensitivity or 0, default=None)
    if scoring != "accuracy" or worst is None or (worst.sensitivity or 0) >= estimate.score - _HIDDEN_BY:
        return []
    return [
        f"Accuracy hides a rare class: the sensitivity for {worst.label!r} is {worst.sensitivity:.0%} "
        f"(n = {worst.rows:,}). Consider selector.scoring=balanced_accuracy."
    ]


def _about_a_better_baseline(estimate: Estimate, others: Sequence[Baseline], constant: Baseline | None) -> list[str]:
    """Name the best baseline that is ahead by more than chance, and by enough to matter. A tie is no fault."""
    best = max((other for other in others if other.differs), key=lambda other: other.score, default=None)
    if best is None or best.score <= estimate.score:
        return []
    if constant is not None and best.score - estimate.score < _WORTH_A_CAUTION * (best.score - constant.score):
        return []
    scores = f"{estimate.score:.3f} against {best.score:.3f}, p = {best.p_value:.2g}"
    return [f"Selection is clearly worse than {best.title} ({scores})."]


def _recurrence(stability: Stability) -> float:
    """Return the share of folds that chose a typical chosen feature. The index is low where all choose nearly all."""
    shares = np.array(list(stability.frequency.values()))
    return float(shares @ shares / shares.sum())
