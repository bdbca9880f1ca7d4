"""Intervals and paired tests for cross-validated scores. docs/evaluation.md gives their simulated levels.

Two sources of variance are estimated, and the more cautious answer stands. One is a jackknife over held-out rows,
or over whole groups; it is inflated, because folds share training rows and so their errors are correlated. The other
is the spread of the folds' scores, which also shows how much the fitted model varies.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from evosift.data.arrays import take_rows
from evosift.errors import InputError
from evosift.scoring import Floats, Indices
from evosift.scoring.metrics import is_named
from evosift.study.outer_folds import Design, Outputs, joined
from evosift.study.scorer_limits import probed_limits

LEVEL = 0.05
# In simulation the true variance was up to 2.1 times the jackknife's over rows, and 2.6 times over 20 groups, where
# the estimate of it is noisy too.
_OVERLAP_FACTOR, _OVERLAP_FACTOR_OF_FEW = 3.0, 4.0
_OVERLAP_FACTOR_OF_A_CLASS = 2.0
_Z2 = stats.norm.ppf(1 - LEVEL / 2) ** 2
_FEW_BLOCKS = 40
_ROUNDING = 1e-12
_BLOCKS, _COSTLY_BLOCKS = 200, 40
_SHARES = (
    "accuracy",
    "balanced_",
    "f1",
    "fbeta",
    "precision",
    "recall",
    "jaccard",
    "roc_auc",
    "average_precision",
    "top_k",
)
_WITHOUT_A_CEILING = ("mutual_info_score", "positive_likelihood_ratio")


@dataclass(frozen=True)
class Estimate:
    """A held-out score with its 95% interval."""

    score: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Measurement:
    """A held-out score, with what intervals and paired tests need.

    Attributes
    ----------
    score : float
    folds : array
        The score of each fold, NaN where it is undefined.
    replicates : array
        The score with one block of rows or groups left out, for each block.
    least_variance : float
        What counting hits leaves uncertain even when every block agrees.
    least_reach : (float, float)
        How far down and up one class alone could move the score. The jackknife misses that where a rare class has
        hardly a hit, or hardly a miss.
    n_units : float
        The held-out rows or groups on which the interval rests where no block or fold differs, as for a perfect score.
        It is infinite for a constant answer, which no further row could surprise.
    limits : (float, float)
        The scores between which the scorer is known to stay.
    """

    score: float
    folds: Floats
    replicates: Floats
    least_variance: float = 0.0
    least_reach: tuple[float, float] = (0.0, 0.0)
    n_units: float = 0.0
    limits: tuple[float, float] = (-np.inf, np.inf)

    def standard_errors(self) -> list[tuple[float, int]]:
        """Return each usable standard error with its degrees of freedom."""
        found = []
        folds, replicates = (values[np.isfinite(values)] for values in (self.folds, self.replicates))
        if len(replicates) > 1:
            variance = max((len(replicates) - 1) * replicates.var(), self.least_variance)
            factor = _OVERLAP_FACTOR_OF_FEW if len(replicates) < _FEW_BLOCKS else _OVERLAP_FACTOR
            found.append((np.sqrt(variance * (factor if len(self.folds) > 1 else 1)), len(replicates) - 1))
        if len(folds) > 1:
            if found:  # The folds are then only a second guard, which two or three of them should not blow up.
                found.append((np.sqrt(folds.var(ddof=1) / len(folds)), max(len(folds) - 1, 4)))
            else:  # Nadeau and Bengio's (2003) correction allows for the overlap.
                factor = 1 / len(folds) + 1 / (min(len(folds), 10) - 1)
                found.append((np.sqrt(folds.var(ddof=1) * factor), len(folds) - 1))
        return found


def mean_of(measurements: Sequence[Measurement]) -> Measurement:
    """Average measurements that were made on the same folds."""
    parts = ("score", "folds", "replicates", "least_variance", "least_reach", "n_units", "limits")
    return Measurement(*(np.mean([getattr(m, part) for m in measurements], axis=0) for part in parts))


def measure(design: Design, folds: Sequence[Outputs], *, constant: bool = False) -> Measurement:
    """Score one model's outputs. `constant` says that the model ignores its input by design, and not by chance."""
    measured = replace(_measure_spread(design, folds), n_units=_count_units(design), limits=_limits(design))
    if constant or all(map(_ties_all_rows, folds)):
        return replace(measured, least_variance=0.0, least_reach=(0.0, 0.0), n_units=np.inf)
    return measured


def _measure_spread(design: Design, folds: Sequence[Outputs]) -> Measurement:
    """Score outputs: pooled where the scorer reads predictions, and otherwise fold by fold."""
    if "score" in folds[0]:
        scores = np.concatenate([fold["score"] for fold in folds])
        return Measurement(_defined(design, scores.mean()), scores, np.empty(0))
    metric, truth = design.metric, design.encode(design.y[design.rows])
    outputs, weights = joined(folds), design.weights
    blocks = _blocks(design, _BLOCKS if metric.averages_rows else _COSTLY_BLOCKS)

    def pooled(kept: NDArray[np.bool_]) -> float:
        answers = {method: values[kept] for method, values in outputs.items()}
        return design.score(answers, truth[kept], take_rows(weights, kept))

    fold_scores = np.array([pooled(design.folds == number) for number in range(len(folds))])
    if metric.counts_hits:
        cells = truth if metric.name == "balanced_accuracy" else np.zeros_like(truth)
        return _measure_hits(outputs["predict"] == truth, weights, cells, blocks, fold_scores)
    # Probabilities and decision values of different models are not on one scale, so they are not pooled.
    parts = [np.ones(len(truth), bool)] if len(outputs) == 1 else [design.folds == n for n in range(len(folds))]
    replicates = [np.mean([pooled(rows & (blocks != block)) for rows in parts]) for block in range(blocks.max() + 1)]
    return Measurement(_defined(design, np.mean([pooled(rows) for rows in parts])), fold_scores, np.array(replicates))


def _defined(design: Design, score: Any) -> float:
    if not np.isfinite(score):
        raise InputError(
            f"{design.metric.name} is undefined on an outer fold, which may lack a class: use fewer folds."
        )
    return float(score)


def _units(design: Design) -> Indices:
    """Number the held-out groups, or rows."""
    return np.unique(design.rows if design.groups is None else design.groups[design.rows], return_inverse=True)[1]


def _count_units(design: Design) -> float:
    """Count the held-out rows or groups: all where hits are counted, and otherwise those of the rarest class."""
    units, labels = _units(design), design.y[design.rows]

    def count(rows: Any) -> float:
        if (weights := design.weights) is None:
            return float(len(np.unique(units[rows])))
        return float(_effective_count(np.bincount(units[rows], weights[rows])))

    if design.regression or design.metric.counts_hits:
        return count(slice(None))
    return min(count(labels == label) for label in np.unique(labels))


def _effective_count(weights: NDArray[Any]) -> Any:
    """Return how many rows of equal weight would tell as much (Kish's effective sample size)."""
    return weights.sum() ** 2 / (weights**2).sum()


def _ties_all_rows(outputs: Outputs) -> bool:
    """Tell whether several rows all got the same probabilities or decision values."""
    graded = [outputs[method] for method in ("predict_proba", "decision_function") if method in outputs]
    return bool(graded) and all(len(values) > 1 and (values == values[0]).all() for values in graded)


def _limits(design: Design) -> tuple[float, float]:
    """Return the range of a named scorer, or what a trial shows of a callable's."""
    name = design.metric.name
    if callable(design.scoring) or not is_named(name):
        rows = design.rows, design.splits[0].train
        floor, ceiling = probed_limits(design.metric.scorer, design.data.X, design.y, design.classes, rows)
        # A metric of scikit-learn keeps its name and its range in `make_scorer`, though wrong answers may score over 0.
        return (0.0 if name.startswith(_SHARES) and ceiling == 1 else floor), ceiling
    if name.startswith(_SHARES):
        return 0.0, 1.0
    return -np.inf, 0.0 if name.startswith("neg_") else np.inf if name in _WITHOUT_A_CEILING else 1.0


def _blocks(design: Design, most: int) -> Indices:
    """Deal the units into blocks."""
    units = _units(design)
    return np.random.default_rng(0).permutation(units.max() + 1)[units] % most


def _measure_hits(
    right: NDArray[np.bool_], weights: Floats | None, cells: Indices, blocks: Indices, fold_scores: Floats
) -> Measurement:
    """Measure the mean over cells of the share of hits, from sums by block and cell."""
    cells = np.unique(cells, return_inverse=True)[1]
    weights = np.ones(len(right)) if weights is None else weights
    shape = blocks.max() + 1, cells.max() + 1
    hits, totals = (
        np.bincount(blocks * shape[1] + cells, part, np.prod(shape)).reshape(shape)
        for part in (right * weights, weights)
    )
    all_hits, all_totals = hits.sum(axis=0), totals.sum(axis=0)
    left = all_totals - totals
    with np.errstate(invalid="ignore"):
        replicates = ((all_hits - hits) / np.where(left > 0, left, 1)).sum(axis=1) / (left > 0).sum(axis=1)
    shares, n_rows = all_hits / all_totals, all_totals**2 / np.bincount(cells, weights**2)  # Effective counts.
    smoothed = (shares * n_rows + 0.5) / (n_rows + 1)
    least_variance = (smoothed * (1 - smoothed) / (n_rows + 1)).sum() / shape[1] ** 2
    low, high = _wilson(shares, n_rows / (_OVERLAP_FACTOR_OF_A_CLASS if len(fold_scores) > 1 else 1))
    reach = float((shares - low).max() / shape[1]), float((high - shares).max() / shape[1])
    return Measurement(float(shares.mean()), fold_scores, replicates, float(least_variance), reach)


def _wilson(share: Any, n: Any) -> tuple[Any, Any]:
    """Return the bounds of Wilson's interval for a share of `n` independent rows."""
    centre, half = share + _Z2 / (2 * n), np.sqrt(_Z2 * (share * (1 - share) + _Z2 / (4 * n)) / n)
    return (centre - half) / (1 + _Z2 / n), (centre + half) / (1 + _Z2 / n)


def interval(measurement: Measurement, scoring: str) -> Estimate:
    """Return the 95% interval, or NaN bounds where one split and an opaque scorer give no variance."""
    score = float(measurement.score)
    if scoring == "matthews_corrcoef":  # From -1 to 1, it is a share on another scale.
        halved = score / 2 + 0.5, measurement.folds / 2, measurement.replicates / 2
        share = interval(Measurement(*halved, n_units=measurement.n_units, limits=(0, 1)), "accuracy")
        return Estimate(score, min(2 * share.low - 1, score), max(2 * share.high - 1, score))
    errors = measurement.standard_errors()
    half = max((stats.t.ppf(1 - LEVEL / 2, freedom) * error for error, freedom in errors), default=np.nan)
    floor, ceiling = measurement.limits
    if not floor - _ROUNDING <= score <= ceiling + _ROUNDING:  # A callable can prize more than right answers.
        floor, ceiling = -np.inf, np.inf
    if (floor, ceiling) == (0, 1) and errors:
        # Wilson's interval, for as many independent rows as would give that width.
        spread = score * (1 - score)
        units = max(measurement.n_units, 2) / (_OVERLAP_FACTOR if len(measurement.folds) > 1 else 1)
        low, high = _wilson(score, _Z2 * spread / half**2 if spread > 0 and half > _ROUNDING else units)
        down, up = measurement.least_reach
        return Estimate(score, float(np.clip(low, 0, max(score - down, 0))), float(min(max(high, score + up), 1)))
    return Estimate(score, float(score - half), float(min(score + half, max(ceiling, score))))


def paired_interval(a: Measurement, b: Measurement) -> Estimate:
    """Return `a` less `b` with its 95% interval, for measurements on the same folds."""
    difference = Measurement(a.score - b.score, a.folds - b.folds, a.replicates - b.replicates)
    errors = difference.standard_errors()
    half = max((stats.t.ppf(1 - LEVEL / 2, freedom) * error for error, freedom in errors), default=np.nan)
    return Estimate(float(difference.score), float(difference.score - half), float(difference.score + half))


def paired_p_value(a: Measurement, b: Measurement) -> float:
    """Return the two-sided p-value of equal scores, for measurements on the same folds."""
    difference = Measurement(a.score - b.score, a.folds - b.folds, a.replicates - b.replicates)
    if math.isclose(a.score, b.score, rel_tol=1e-12):  # The mean of equal scores may round.
        return 1.0
    errors = difference.standard_errors()
    chances = (2 * stats.t.sf(abs(difference.score) / max(error, 1e-300), freedom) for error, freedom in errors)
    return float(max(chances, default=np.nan))


def binomial_p_value(only_a: int, only_b: int, *, one_sided: bool = False) -> float:
    """The thesis's test (section 4.3.2), from the rows that only A and only B get right.

    It takes the rows to be independent, so it rejects too often on cross-validated or grouped rows.

    >>> round(binomial_p_value(21, 6, one_sided=True), 4)
    0.003
    """
    if only_a + only_b == 0:
        return 1.0
    return float(stats.binomtest(only_a, only_a + only_b, alternative="greater" if one_sided else "two-sided").pvalue)


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct p-values for their number, by Holm's step-down method."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1)), 1)
    return adjusted.tolist()
