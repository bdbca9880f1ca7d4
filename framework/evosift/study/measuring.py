"""From held-out outputs to a `Measurement`: the score, its jackknife, and how many independent rows it rests on."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift.data.arrays import take_rows
from evosift.errors import InputError
from evosift.scoring import Floats, Indices
from evosift.scoring.metrics import is_named
from evosift.study.inference import Measurement, overlap_multiple, wilson_bounds
from evosift.study.outer_folds import Design, Outputs, joined
from evosift.study.scorer_limits import probed_limits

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


def measure(design: Design, folds: Sequence[Outputs], *, constant: bool = False) -> Measurement:
    """Score one model's outputs. `constant` says that the model ignores its input by design, and not by chance."""
    spread = _measure_spread(design, folds)
    measured = replace(spread, n_units=_count_units(design), limits=_limits(design), repeats=_times_held_out(design))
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
        return _measure_hits(outputs["predict"] == truth, weights, cells, blocks, fold_scores, _times_held_out(design))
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


def _times_held_out(design: Design) -> float:
    return len(design.rows) / len(np.unique(design.rows))


def _units(design: Design) -> Indices:
    """Number the held-out groups, or rows."""
    return np.unique(design.rows if design.groups is None else design.groups[design.rows], return_inverse=True)[1]


def _count_units(design: Design) -> float:
    """Count the held-out rows or groups: those of the rarest class, unless the scorer is a mean over rows."""
    units, labels = _units(design), design.y[design.rows]

    def count(rows: Any) -> float:
        if (weights := design.weights) is None:
            return float(len(np.unique(units[rows])))
        return float(_effective_count(np.bincount(units[rows], weights[rows])))

    if design.regression or (design.metric.counts_hits and design.metric.name != "balanced_accuracy"):
        return count(slice(None))
    by_class = np.array([count(labels == label) for label in np.unique(labels)])
    if design.metric.counts_hits:  # Each class has an equal say, however few its rows.
        return min(count(slice(None)), float(len(by_class) ** 2 / (1 / by_class).sum()))
    return float(by_class.min())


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
    right: NDArray[np.bool_],
    weights: Floats | None,
    cells: Indices,
    blocks: Indices,
    fold_scores: Floats,
    repeats: float,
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
    shares = all_hits / all_totals
    n_rows = all_totals**2 / np.bincount(cells, weights**2) / repeats  # Effective counts.
    smoothed = (shares * n_rows + 0.5) / (n_rows + 1)
    least_variance = (smoothed * (1 - smoothed) / (n_rows + 1)).sum() / shape[1] ** 2
    low, high = wilson_bounds(shares, n_rows / (1 + overlap_multiple(len(fold_scores))))
    reach = float((shares - low).max() / shape[1]), float((high - shares).max() / shape[1])
    most_units = float(shape[1] ** 2 / (1 / n_rows).sum())
    return Measurement(
        float(shares.mean()), fold_scores, replicates, float(least_variance), reach, most_units=most_units
    )
