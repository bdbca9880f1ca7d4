"""Compiled moments of training rows, and the model that each rule makes of them.

A model is weights, biases and roots. For a row x less the origin and a class with mean m, it scores a weighted
squared distance, a linear function, or the squared length of T (x - m) for a triangular root T.
"""

from typing import Any

import numpy as np

from evosift_plugins.classifiers.parametric.algebra import dot, invert_root, solve, total
from evosift_plugins.classifiers.parametric.discriminants import FLOOR
from evosift_plugins.classifiers.parametric.rules import (
    EUCLIDEAN,
    FISHER,
    LDA,
    LEAST_SQUARES,
    MAHALANOBIS,
    NAIVE_BAYES,
    OURS,
    RIDGE_CLASSES,
)
from evosift_plugins.kernels.compiling import kernel

REFIT = -1
# scikit-learn rounds otherwise than we do. A column farther from zero than so many standard deviations, or a
# system of equations with a greater condition number, is left to scikit-learn itself.
_FARTHEST = 1e5
_WORST_CONDITION = 1e7


@kernel
def moments(columns: Any, members: Any, training: Any, n_scatters: int) -> Any:
    """Return the origin; each class's mean from there, sums of squares and scatter; and products with the targets.

    `training` holds rows sorted by class, where each class ends, and a regressor's centred targets. One scatter is
    the sum over the classes.
    """
    rows, ends, targets = training
    width, n_classes, n_rows = len(members), len(ends), len(rows)
    origin, means, squares = np.empty(width), np.empty((n_classes, width)), np.empty((n_classes, width))
    scatters, products = np.empty((n_scatters, width, width)), np.zeros(width)
    residuals = np.empty((width if n_scatters else 1, n_rows))
    for j in range(width):
        column, values, start = columns[members[j]], residuals[j if n_scatters else 0], 0
        first = column[rows[0]]
        for i in range(n_rows):
            values[i] = column[np.uintp(rows[i])] - first
        origin[j] = first + total(values) / n_rows  # Exact for a constant column.
        for c in range(n_classes):
            own, start = values[start : ends[c]], ends[c]
            mean = total(own) / len(own)
            for i in range(len(own)):
                own[i] -= mean
            means[c, j], squares[c, j] = mean - (origin[j] - first), dot(own, own)
        products[j] = dot(targets, values)
    if width == 1:  # Calling BLAS would cost more than all the rest.
        for c in range(n_scatters):
            scatters[c, 0, 0] = squares[c, 0] if n_scatters > 1 else total(squares.ravel())
    elif n_scatters == 1:
        np.dot(residuals, residuals.T, scatters[0])
    for c in range(n_scatters if min(n_scatters, width) > 1 else 0):
        start = ends[c - 1] if c else 0
        own_rows = np.empty((width, ends[c] - start))
        for j in range(width):
            own, values = own_rows[j], residuals[j][start : ends[c]]
            for i in range(len(own)):
                own[i] = values[i]
        np.dot(own_rows, own_rows.T, scatters[c])
    return origin, means, squares, scatters, products


@kernel
def fit(rule: Any, stats: Any, subset: Any, live: Any, model: Any) -> int:
    """Write the model of the columns that count, and those columns to `live`. Return their number, or REFIT."""
    kind, setting, divisor, counts, priors = rule
    origin, means, squares, scatters, _ = stats
    weights, biases, roots = model
    n_classes, n_rows, width, pooled, widest = len(counts), counts.sum(), 0, 0.0, 0.0
    variances, ours = np.empty(len(subset)), kind in OURS
    for column in subset:
        within, between = 0.0, 0.0
        for c in range(n_classes):
            within += squares[c, column]
            between += counts[c] * means[c, column] ** 2
        within, between = within / n_rows, between / n_rows
        # Whole numbers sum exactly, so scikit-learn too finds such a column constant.
        exact = ours or (kind != NAIVE_BAYES and abs(origin[column]) < 2**20 and origin[column] % 1 == 0)
        if within + between == 0 and exact:
            continue
        if kind == LDA and not origin[column] ** 2 + between < _FARTHEST**2 * within:
            return REFIT
        live[width], variances[width] = column, within + ours * FLOOR * (within + between)
        pooled, widest, width = pooled + variances[width], max(widest, within + between), width + 1
    live = live[:width]
    if kind >= RIDGE_CLASSES:
        return width if _fit_least_squares(rule, stats, live, len(subset) > n_rows, model) else REFIT
    for c in range(n_classes):
        biases[c] = np.log(priors[c])
        if kind == MAHALANOBIS:
            if not _whitener(scatters[c], live, variances, setting, counts[c] + setting, roots[c]):
                return REFIT
        elif kind == EUCLIDEAN:
            for j in range(width):
                weights[c, j] = width / pooled
        elif kind == NAIVE_BAYES:
            for j in range(width):
                variance = squares[c, live[j]] / counts[c] + setting * widest
                flat = squares[c, live[j]] == 0 and origin[live[j]] + means[c, live[j]] == 0
                if not (flat and variance > 0) and not origin[live[j]] ** 2 < _FARTHEST**2 * variance:
                    return REFIT
                weights[c, j] = 1 / variance
                biases[c] -= np.log(variance) / 2
    if kind != FISHER and kind != LDA:
        return width
    root, centers, mean = roots[0], np.empty((n_classes, width)), np.empty(width)
    cut = 1.1 * setting**2 * n_rows  # LDA drops the directions whose standardised spread is under `tol`.
    if kind == LDA and not _whitener(scatters[0], live, variances, -cut, divisor, root):
        return REFIT
    ridge = setting if kind == FISHER else 0.0
    if not _whitener(scatters[0], live, variances, ridge, divisor + ridge, root):
        return REFIT
    for c in range(n_classes):
        for j in range(width):
            mean[j] = means[c, live[j]]
        solve(root, mean, centers[c], weights[c])
        biases[c] -= dot(centers[c], centers[c]) / 2
    return REFIT if kind == LDA and width and not _spans_all_it_can(centers, width, priors, setting) else width


@kernel
def _whitener(scatter: Any, live: Any, variances: Any, ridge: float, divisor: float, out: Any) -> bool:
    """Write the T for which T'T inverts (scatter + ridge * diag(variances)) / divisor."""
    scale = 1 / divisor
    for j in range(len(live)):
        source, row = scatter[live[j]], out[j]
        for k in range(j + 1):
            row[k] = source[np.uintp(live[k])] * scale
        row[j] += ridge * variances[j] * scale
    return invert_root(out, len(live))


@kernel
def _spans_all_it_can(centers: Any, width: int, priors: Any, tol: float) -> bool:
    """Tell whether LDA surely keeps every direction in which the whitened class means differ."""
    n_classes, trace = len(priors), 0.0
    size, weight = min(n_classes, width), priors.sum()
    spread, gram = np.empty((n_classes, width)), np.zeros((size, size))
    for j in range(width):
        middle = 0.0
        for c in range(n_classes):
            middle += priors[c] * centers[c, j] / weight
        for c in range(n_classes):
            spread[c, j] = np.sqrt(priors[c]) * (centers[c, j] - middle)
            trace += spread[c, j] ** 2
    for a in range(size):
        for b in range(a + 1):
            for i in range(n_classes if width < n_classes else width):
                gram[a, b] += spread[i, a] * spread[i, b] if width < n_classes else spread[a, i] * spread[b, i]
            if width >= n_classes:  # Centring empties one direction, which is filled here.
                gram[a, b] += trace * np.sqrt(priors[a] * priors[b])
        gram[a, a] -= 1.1 * tol**2 * trace
    return invert_root(gram, size)


@kernel
def _fit_least_squares(rule: Any, stats: Any, live: Any, wide: bool, model: Any) -> bool:
    """Solve the normal equations for the targets, or for each class's indicator. Tell whether that was safe."""
    kind, setting, _, counts, priors = rule
    origin, means, _, scatters, products = stats
    weights, biases, roots = model
    root, width, n_rows, ridge = roots[0], len(live), counts.sum(), 0.0 if kind == LEAST_SQUARES else setting
    sides, diagonal, spare = np.empty((len(counts), width)), np.empty(width), np.empty(width)
    for j in range(width):
        source, row = scatters[0, live[j]], root[j]
        for k in range(j + 1):
            row[k] = source[np.uintp(live[k])]
        for c in range(len(counts)):  # The scatter between classes joins that within them.
            side, mean = sides[c], means[c, live[j]]
            side[j] = counts[c] * mean if kind == RIDGE_CLASSES else products[live[j]]
            for k in range(j + 1 if kind == RIDGE_CLASSES else 0):
                row[k] += mean * side[k]
        row[j] = diagonal[j] = row[j] + ridge
        if not origin[live[j]] ** 2 * n_rows < _FARTHEST**2 * diagonal[j]:
            return False
    if not invert_root(root, width):
        return False
    for c in range(len(counts)):
        solve(root, sides[c], spare, weights[c])
        biases[c] = priors[c]
    for j in range(width):  # The diagonal of the inverse, whose sum bounds its greatest eigenvalue.
        row, spare[j] = root[j], 0.0
        for k in range(j + 1):
            spare[k] += row[k] * row[k]
    if kind == LEAST_SQUARES and not total(diagonal) * total(spare) * setting**2 < 0.9:
        return False  # scikit-learn may cut a singular value.
    if wide and not total(diagonal) < _WORST_CONDITION * ridge:
        return False  # scikit-learn then solves for the rows, and the columns' units matter.
    return dot(diagonal, spare) < _WORST_CONDITION
