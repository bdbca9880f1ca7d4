"""What fewer or more features would score on held-out rows."""

from functools import partial
from typing import Any

import numpy as np

from evosift.errors import InputError
from evosift.report.answer import best_on_all_features, capitalised, spoken
from evosift.report.axes import BLUE, GREY, ORANGE, framed
from evosift.report.folder import Folder, grid
from evosift.report.page import Html, table, tag
from evosift.report.terminal import difference_text, number
from evosift.study import Estimate, Evaluation


def plot_sizes(evaluation: Evaluation, ax: Any = None) -> Any:
    """Draw the held-out score by the number of features, with 95% intervals."""
    if not evaluation.by_size:
        raise InputError("No sizes were scored: evaluate an EvolutionarySelector, with baselines=True.")
    ax = framed(ax, "Number of features", f"Held-out {spoken(evaluation.scoring)}")
    sizes, own = list(evaluation.by_size), evaluation.estimate
    scores, lows, highs = np.array([(e.score, e.low, e.high) for e in evaluation.by_size.values()]).T
    ax.fill_between(sizes, lows, highs, color=BLUE, alpha=0.12, linewidth=0)
    ax.plot(sizes, scores, "o-", color=BLUE, markersize=4, label="a fixed size")
    mean_size = np.mean([len(selection) for selection in evaluation.selections])
    ax.plot([mean_size] * 2, [own.low, own.high], color=ORANGE, linewidth=1)
    ax.plot(mean_size, own.score, "D", color=ORANGE, label="the size left to each fold")
    if best := best_on_all_features(evaluation):
        ax.axhline(best.score, color=GREY, linestyle="--", linewidth=1, label="best model on all features")
    ax.locator_params(axis="x", integer=True, min_n_ticks=1)
    ax.legend(frameon=False, fontsize=9, loc="lower right")
    return ax


def size_section(evaluation: Evaluation, folder: Folder) -> list[Html]:
    """Write `sizes.csv` and the figure, and return the page's blocks."""
    if not evaluation.by_size:
        return []
    rows = [(size, own, own.gain or Estimate(np.nan, np.nan, np.nan)) for size, own in evaluation.by_size.items()]
    folder.csv(
        "sizes.csv",
        ["size", evaluation.scoring, "low", "high", "cost", "cost_low", "cost_high"],
        ((size, own.score, own.low, own.high, cost.score, cost.low, cost.high) for size, own, cost in rows),
    )
    text = partial(difference_text, score=evaluation.estimate.score)
    shown = [
        [
            size,
            number(own.score),
            text(cost.score),
            f"{text(cost.low)} to {text(cost.high)}" if cost.low <= cost.high else "-",
        ]
        for size, own, cost in rows
    ]
    explained = (
        "Each fold chose its subset of each size from its training rows alone. The cost is the score lost against the "
        "selection above. The best of several sizes looks a little better than it is, and selector.max_features "
        "makes a smaller one the result."
    )
    listing = table(["Features", capitalised(spoken(evaluation.scoring)), "Cost", "95% interval of the cost"], shown)
    figure = folder.figure("sizes", partial(plot_sizes, evaluation), "The held-out score by the number of features.")
    return [
        tag("h2", "What would fewer features cost?"),
        grid(figure, tag("div", listing, tag("p", explained, style="aside"))),
    ]
