"""Figures of scores. Each draws on the given matplotlib Axes, or on a new one of pyplot's, and returns it."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from evosift.errors import InputError
from evosift.report.axes import BLUE, GREY, ORANGE, framed, name_lines, name_ticks
from evosift.report.document import MOST_CLASSES_IN_A_MATRIX, search_of
from evosift.report.search import search_scoring
from evosift.report.terminal import number
from evosift.selection.selector import EvolutionarySelector
from evosift.study import Comparison, Curve, Estimate, Evaluation, Validation

MOST_BARS = 20
_MOST_COUNTED = 12
_MOST_POINTS = 5000
_ABOVE = {"ha": "center", "size": 9}


def plot_baselines(evaluation: Evaluation, ax: Any = None) -> Any:
    """Draw the held-out estimate and those of the baselines, with their 95% intervals."""
    others = {baseline.title: baseline for baseline in evaluation.baselines.values()}
    estimates = {"selected features": evaluation.estimate, **others}
    return _intervals(ax, estimates, evaluation.scoring, [BLUE] + [GREY] * len(others))


def plot_comparison(comparison: Comparison, ax: Any = None) -> Any:
    """Draw each set-up's held-out estimate with its 95% interval."""
    results = comparison.evaluations
    estimates = {name: result.estimate for name, result in results.items()}
    return _intervals(ax, estimates, next(iter(results.values())).scoring, [BLUE] * len(results))


def plot_front(result: Evaluation | EvolutionarySelector, ax: Any = None) -> Any:
    """Draw the search's own, optimistic, score by subset size; beside a held-out estimate, if on the same scale."""
    selector = _selector(result)
    ax = framed(ax, "Number of features", "Score")
    sizes, scores = np.array([(point.size, point.score) for point in selector.front_]).T
    chosen = selector.selected_
    ax.plot(sizes, scores, ".-", color=GREY, label=_score_label(selector))
    ax.plot(chosen.size, chosen.score, "o", color=ORANGE, markersize=8, label="selected")
    if (
        isinstance(result, Evaluation)
        and selector.cross_validated_
        and search_scoring(selector, result) == result.scoring
    ):
        estimate = result.estimate
        ax.axhspan(estimate.low, estimate.high, color=BLUE, alpha=0.12, linewidth=0)
        ax.axhline(estimate.score, color=BLUE, label="held-out estimate, 95% interval")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.legend(frameon=False, fontsize=9, loc="best")
    return ax


def plot_convergence(result: Evaluation | EvolutionarySelector, ax: Any = None) -> Any:
    """Draw the fitness and the search score of the fittest subset so far."""
    history = _selector(result).history_
    ax = framed(ax, "Subsets scored", "Fittest subset so far")
    spent = [step.evaluations for step in history]
    style = {"drawstyle": "steps-post", "marker": "o", "markersize": 4 * (len(history) < 30)}
    ax.plot(spent, [step.score for step in history], color=GREY, label=_score_label(_selector(result)), **style)
    ax.plot(spent, [step.fitness for step in history], color=BLUE, label="fitness", **style)
    ax.set_xlim(0, 1.04 * spent[-1])
    ax.legend(frameon=False, fontsize=9, loc="best")
    return ax


def ranked_frequency(evaluation: Evaluation) -> dict[str, float]:
    """Return the share of folds that chose each feature: the highest first, and of equals, those finally selected."""
    if evaluation.stability is None:
        raise InputError("Selection frequency needs two or more folds, and features that mean the same in each.")
    final = set(evaluation.selected)
    return dict(sorted(evaluation.stability.frequency.items(), key=lambda item: (-item[1], item[0] not in final)))


def plot_frequency(evaluation: Evaluation, ax: Any = None) -> Any:
    """Draw how many outer folds chose each of the most frequent features."""
    final, frequency = set(evaluation.selected), ranked_frequency(evaluation)
    names = list(frequency)[:MOST_BARS]
    ax = framed(ax, "Share of outer folds that chose it")
    colors = [BLUE if name in final else GREY for name in names]
    ax.barh(range(len(names)), [frequency[name] for name in names], 0.7, color=colors)
    name_ticks(ax.yaxis, range(len(names)), names, fontsize=8)
    ax.set(xlim=(0, 1), ylim=(max(len(names), 5) - 0.5, -0.6))
    return ax


def plot_confusion(evaluation: Evaluation | Validation, ax: Any = None) -> Any:
    """Draw the held-out rows by true and predicted class, shaded by their share of the true class.

    Of very many classes, neighbours in their sorted order share a cell.
    """
    if evaluation.sparse_confusion is None:
        raise InputError("A regression has no confusion matrix: use plot_predictions.")
    ax = framed(ax, "Predicted class", "True class")
    ax.spines[:].set(visible=True, color=GREY)
    cells, n_classes = evaluation.sparse_confusion.tocoo(), len(evaluation.classes)
    side = min(n_classes, MOST_CLASSES_IN_A_MATRIX)
    counts = np.zeros((side, side), np.intp)
    np.add.at(counts, (cells.row * side // n_classes, cells.col * side // n_classes), cells.data)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    # The root lets a single error among many rows show.
    extent = -0.5, n_classes - 0.5, n_classes - 0.5, -0.5
    ax.imshow(np.sqrt(shares), cmap="Blues", vmin=0, vmax=1, interpolation="nearest", extent=extent)
    if len(counts) <= _MOST_COUNTED:
        for row, column in np.argwhere(counts):
            color = "white" if shares[row, column] > 0.35 else "black"
            size = 10 if len(counts) < 6 else 7
            ax.text(column, row, counts[row, column], ha="center", va="center", color=color, size=size, in_layout=False)
    names = [figures.label for figures in evaluation.classes]
    crowded = len(names) * max(map(len, names)) > 28
    name_ticks(ax.xaxis, range(len(names)), names, 16, MOST_BARS, rotation=90 * crowded, fontsize=8)
    name_ticks(ax.yaxis, range(len(names)), names, 16, MOST_BARS, fontsize=8)
    return ax


def plot_predictions(evaluation: Evaluation | Validation, ax: Any = None) -> Any:
    """Draw a regression's held-out predictions against the true values."""
    if evaluation.classes:
        raise InputError("Classes have no scale to draw predictions on: use plot_confusion.")
    ax = framed(ax, "True value", "Held-out prediction")
    rows = np.random.default_rng(0).permutation(len(evaluation.truth))[:_MOST_POINTS]
    truth = evaluation.truth[rows].astype(np.float64)
    ax.plot(truth, evaluation.predictions[rows], ".", color=BLUE, alpha=0.45, markeredgewidth=0, markersize=8)
    ax.axline((truth.mean(), truth.mean()), slope=1, color=GREY, linewidth=1)
    return ax


def plot_curve(curve: Curve, ax: Any = None, *, f: bool = False) -> Any:
    """Draw each classifier's held-out score by dimension, or with `f`, that score less d / D."""
    title = f"f = {curve.scoring} - d / {curve.n_features:,}" if f else f"Held-out {curve.scoring}"
    ax = framed(ax, "Dimension d", title)
    series = curve.f if f else curve.scores
    lines = [
        ax.plot(curve.dimensions, values, marker="os^vD"[n % 5], markersize=3.5 * (len(values) <= 60), linewidth=1.3)[0]
        for n, values in enumerate(series.values())
    ]
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.grid(alpha=0.25)
    name_lines(ax, lines, series, loc="best")
    return ax


def plot_scree(curve: Curve, ax: Any = None) -> Any:
    """Draw the eigenvalues that are not zero, on a logarithmic scale."""
    if curve.eigenvalues is None:
        raise InputError("The extractor has no eigenvalues: use one such as pca.")
    ax = framed(ax, "Component", "Eigenvalue")
    values = curve.eigenvalues[curve.eigenvalues > 0]
    ax.semilogy(np.arange(1, len(values) + 1), values, ".-", color=BLUE, markersize=4, linewidth=1)
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.grid(alpha=0.25)
    return ax


def _intervals(ax: Any, estimates: Mapping[str, Estimate], scoring: str, colors: list[str]) -> Any:
    ax = framed(ax, f"Held-out {scoring}, 95% interval")
    for row, (estimate, color) in enumerate(zip(estimates.values(), colors, strict=True)):
        ax.plot([estimate.low, estimate.high], [row, row], color=color, linewidth=2)
        ax.plot(estimate.score, row, "o", color=color)
        ax.annotate(number(estimate.score), (estimate.score, row), (0, 6), textcoords="offset points", **_ABOVE)
    name_ticks(ax.yaxis, range(len(estimates)), list(estimates), 48)
    ax.set_ylim(len(estimates) - 0.5, -0.8)
    ax.margins(x=0.08)
    ax.locator_params(axis="x", nbins=5)
    ax.grid(axis="x", alpha=0.25)
    return ax


def _score_label(selector: EvolutionarySelector) -> str:
    return f"{'search score' if selector.cross_validated_ else 'filter measure'} (optimistic)"


def _selector(result: Evaluation | EvolutionarySelector) -> EvolutionarySelector:
    if (selector := search_of(result) if isinstance(result, Evaluation) else result) is None:
        raise InputError("Only an EvolutionarySelector has a front and a history to draw.")
    return selector
