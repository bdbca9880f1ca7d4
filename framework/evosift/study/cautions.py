"""What the outer folds say besides the score: stability, figures by class, and what a reader must be told."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift.study.inference import LEVEL, Estimate
from evosift.study.verdict import Verdict

UNSTABLE_BELOW = 0.5
_HIDDEN_BY = 0.25
_NEARLY_ALWAYS = 0.9

BASELINE_TITLES = {
    "all_features": "all features",
    "filter": "a filter at the same size",
    "random": "random subsets of the same size",
    "majority": "a constant answer",
}


@dataclass(frozen=True)
class Baseline(Estimate):
    """A simpler procedure on the same folds, and the two-sided p-value of its paired test against selection.

    `subset_cost` is its lead over selection, if it is a model of its own on all features.
    """

    p_value: float
    title: str = ""
    subset_cost: float | None = None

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
    def of(cls, selections: Sequence[Sequence[str]], n_units: int) -> "Stability":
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


def confusion_of(truth: NDArray[Any], predicted: NDArray[Any], n_classes: int, weights: Any = None) -> NDArray[Any]:
    """Count rows, or add their weights, by true class (rows) and predicted class (columns), given as codes."""
    return np.bincount(truth * n_classes + predicted, weights, n_classes**2).reshape(n_classes, n_classes)


def figures_by_class(counts: NDArray[np.intp], weighted: NDArray[Any], classes: NDArray[Any]) -> list[ClassFigures]:
    columns = (classes, counts.sum(axis=1), np.diag(weighted), weighted.sum(axis=1), weighted.sum(axis=0))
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
    """Say plainly what speaks against the result. What a `verdict` covers is left out."""
    found = [verdict.caution] if verdict else []
    others = [baseline for name, baseline in baselines.items() if not (verdict and name == "majority")]
    if verdict and verdict.nothing_found:  # Only a method that did find something is still worth a word.
        bar = max(estimate.score, baselines["majority"].high)
        others, stability = [other for other in others if other.low > bar], None
    found += _against_baselines(estimate, others)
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


def _against_baselines(estimate: Estimate, baselines: Sequence[Baseline]) -> list[str]:
    found, unproven = [], []
    for baseline in baselines:
        scores = f"{estimate.score:.3f} against {baseline.score:.3f}, p = {baseline.p_value:.2g}"
        if baseline.subset_cost is not None:  # A subset is not expected to beat it.
            if baseline.subset_cost > 0 and baseline.differs:
                found.append(f"Selection is clearly worse than {baseline.title} ({scores}).")
        elif estimate.score <= baseline.score:
            found.append(f"Selection did not beat {baseline.title} ({scores}).")
        elif baseline.p_value >= LEVEL:
            unproven.append(baseline.title)
    if unproven:
        found.append(f"Selection did not clearly beat {' or '.join(unproven)}: its lead may be chance (p >= {LEVEL}).")
    return found


def _recurrence(stability: Stability) -> float:
    """Return the share of folds that chose a typical chosen feature. The index is low where all choose nearly all."""
    shares = np.array(list(stability.frequency.values()))
    return float(shares @ shares / shares.sum())
