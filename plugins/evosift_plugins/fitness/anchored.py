"""The default fitness where a prior has proved a start on held-out rows: it is left only on clear evidence."""

from collections.abc import Sequence

import numpy as np

from evosift import Problem
from evosift.genetic import Anchor, Objective, Ratings, Subset
from evosift.scoring import Floats, Scores

_PRICE = 0.003  # Of a feature, as a share of the loss.
_LEAST_LOSS = 0.01  # Of a constant answer's. Differences below it are not worth a feature.


def anchored_objective(problem: Problem, anchor: Anchor, price: float) -> Objective:
    """Rate a subset by minus its loss, in units of what the start would lose on new rows, less two charges.

    Each feature has a small price. Each that the start lacks also pays what the luckiest useless feature would gain
    on these rows, (2 ln D + ln n) / n as in the extended BIC. Dropping one pays too, as far as these rows flatter the
    start: they then make any part of it look sufficient.
    """
    validator, kept = problem.validator, set(anchor.subset)
    n_rows = len(validator.data.test_rows)
    toll = (2 * np.log(problem.space.n_units) + np.log(n_rows)) / n_rows
    flattery = 1 - 1 / anchor.optimism

    def losses(subsets: Sequence[Subset]) -> tuple[Floats, Scores]:
        scores = validator(problem.columns(subsets), soft=True)
        rows, name = scores.held_out, validator.metric.name
        if rows is not None and problem.regression:
            truth = problem.y[validator.data.test_rows].astype(np.float64)
            power = 1 if name == "neg_mean_absolute_error" else 2
            errors = np.abs(rows.predictions - truth) ** power / (np.mean(np.abs(truth - truth.mean()) ** power) or 1)
            return np.einsum("ij,j->i", errors, validator.row_weights), scores
        if rows is not None and rows.shares is not None:
            return 4 * np.einsum("ij,j->i", (1 - rows.shares) ** 2, validator.row_weights), scores
        return (0 if name.startswith("neg") else 1) - scores.mean, scores

    unit = abs(losses([anchor.subset])[0][0]) * anchor.optimism
    has_own_units = validator.metric.name.startswith("neg") and not validator.metric.averages_rows
    unit = unit if has_own_units and unit > 0 else max(unit, _LEAST_LOSS)

    def objective(subsets: Sequence[Subset]) -> Ratings:
        loss, scores = losses(subsets)
        changes = np.array([len(set(subset) - kept) + flattery * len(kept - set(subset)) for subset in subsets])
        return Ratings(
            -loss / unit - price * _PRICE * problem.loads(subsets) - toll * changes, scores.mean, scores.error
        )

    return objective
