"""The default fitness where a prior has proved a start on held-out rows: it is left only on clear evidence."""

from collections.abc import Sequence

import numpy as np

from evosift import Problem
from evosift.genetic import Anchor, Objective, Ratings, Subset
from evosift.scoring import Floats, Scores

_PRICE = 0.003  # Of a feature, as a share of the loss.
_LEAST_LOSS = 0.01  # Of a constant answer's. Differences below it are not worth a feature.
_STANDARD_ERRORS = 2


def anchored_objective(problem: Problem, anchor: Anchor, price: float) -> Objective:
    """Rate a subset by 1 less its loss and three charges, which are shares of what the start would lose on new rows.

    Each feature has a small price. Each that the start lacks pays what the luckiest useless feature would gain on
    these rows, (2 ln D + ln n) / n as in the extended BIC. Dropping one pays too, as far as these rows flatter the
    start: they then make any part of it look sufficient. A subset with new features also pays two standard errors of
    its difference from the start, since a few rows may decide the loss.
    """
    metric, kept = problem.validator.metric, set(anchor.subset)
    n_rows = len(problem.validator.data.test_rows)
    toll = (2 * np.log(problem.space.n_units) + np.log(n_rows)) / n_rows
    flattery = 1 - 1 / anchor.optimism
    (at_start,), _ = _losses(problem, [anchor.subset])
    unit = abs(at_start.mean()) * anchor.optimism
    has_own_units = metric.name.startswith("neg") and not metric.averages_rows
    unit = unit if has_own_units and unit > 0 else max(unit, _LEAST_LOSS)

    def objective(subsets: Sequence[Subset]) -> Ratings:
        losses, scores = _losses(problem, subsets)
        added = np.array([len(set(subset) - kept) for subset in subsets])
        dropped = np.array([len(kept - set(subset)) for subset in subsets])
        doubt = _STANDARD_ERRORS * (losses - at_start).std(axis=1) / np.sqrt(len(at_start)) * (added > 0)
        charges = price * _PRICE * problem.loads(subsets) + toll * (added + flattery * dropped)
        return Ratings(1 - (losses.mean(axis=1) + doubt + unit * charges), scores.mean, scores.error)

    return objective


def _losses(problem: Problem, subsets: Sequence[Subset]) -> tuple[Floats, Scores]:
    """Return each subset's weighted loss in each test row or, where the scorer is no mean over rows, in each fold."""
    validator = problem.validator
    scores = validator(problem.columns(subsets), soft=True)
    rows, name, weights = scores.held_out, validator.metric.name, validator.row_weights * len(validator.row_weights)
    if rows is not None and problem.regression:
        truth = problem.y[validator.data.test_rows].astype(np.float64)
        power = 1 if name == "neg_mean_absolute_error" else 2
        of_a_constant = np.mean(np.abs(truth - truth.mean()) ** power) or 1
        return np.abs(rows.predictions - truth) ** power / of_a_constant * weights, scores
    if rows is not None and rows.shares is not None:
        return 4 * (1 - rows.shares) ** 2 * weights, scores
    return (0 if name.startswith("neg") else 1) - scores.folds, scores
