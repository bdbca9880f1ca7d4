"""Cheap versions of the three models, with fixed settings, by which many subsets can be compared."""

from collections.abc import Callable, Sequence

import numpy as np

from evosift.scoring import Floats, Indices, Split
from evosift_plugins.classifiers.tabular.boosting import QUICK, Bins, boost
from evosift_plugins.classifiers.tabular.expansion import expand, learn_expansion
from evosift_plugins.classifiers.tabular.kernel import centred_targets, radial_kernel, solve_ridge, squashed
from evosift_plugins.classifiers.tabular.table import Goal, Table

MOST_KERNEL_ROWS = 500
_KERNEL_GAMMA, _KERNEL_PENALTY = 0.5, 0.3
_RIDGES = 10.0 ** np.arange(-7, 1)  # Times the rows.

Quick = Callable[[Table, Goal, Sequence[Split]], list[Floats]]
"""Gives each split's test rows probabilities or, for the members in `NEED_CALIBRATION`, least-squares scores."""


def some_of(rows: Indices, most: int) -> Indices:
    """Return a fixed sample of rows."""
    return rows if len(rows) <= most else np.sort(np.random.default_rng(0).permutation(rows)[:most])


def quick_linear(table: Table, goal: Goal, splits: Sequence[Split]) -> list[Floats]:
    """Ridge regression, with the penalty that generalised cross-validation prefers."""
    Z, scores = expand(learn_expansion(table), table), []
    for split in splits:
        train = split.train
        own, rows = goal.rows(train), Z[train]
        targets, means = centred_targets(own)
        centre, roots = own.weights @ rows / len(train), np.sqrt(own.weights)[:, None]
        rows, targets = (rows - centre) * roots, targets * roots
        variances, axes = np.linalg.eigh(rows.T @ rows)
        products, variances = axes.T @ (rows.T @ targets), np.maximum(variances, 0)
        shrunk = variances + len(train) * _RIDGES[:, None]
        left = (targets**2).sum() - ((2 * shrunk - variances) / shrunk**2) @ (products**2).sum(axis=1)
        freedom = np.maximum(
            len(train) - 1 - 1.4 * (variances / shrunk).sum(axis=1), 1e-9
        )  # 1.4 guards against overfit.
        best = shrunk[np.argmin(np.maximum(left, 1e-12) / freedom**2)]
        scores.append((Z[split.test] - centre) @ (axes @ (products / best[:, None])) + means)
    return scores


def quick_kernel(table: Table, goal: Goal, splits: Sequence[Split]) -> list[Floats]:
    """Kernel ridge regression on a sample of the training rows, with the exact kernel."""
    S, scores = squashed(expand(learn_expansion(table), table)), []
    gamma = _KERNEL_GAMMA / (S.var(axis=0).sum() or 1)
    for split in splits:
        train = some_of(split.train, MOST_KERNEL_ROWS)
        own, rows = goal.rows(train), S[train]
        targets, means = centred_targets(own)
        solved = solve_ridge(radial_kernel(rows, rows, gamma), targets, _KERNEL_PENALTY / own.weights)
        scores.append(radial_kernel(S[split.test], rows, gamma) @ solved + means)
    return scores


def quick_boosting(table: Table, goal: Goal, splits: Sequence[Split]) -> list[Floats]:
    bins, columns = Bins.of(table), np.arange(len(table.n_levels))
    return [boost(bins, goal, columns, split.train, split.test, **QUICK).answers for split in splits]


QUICK_MEMBERS: dict[str, Quick] = {"logistic": quick_linear, "kernel": quick_kernel, "boosting": quick_boosting}
NEED_CALIBRATION = ("logistic", "kernel")
