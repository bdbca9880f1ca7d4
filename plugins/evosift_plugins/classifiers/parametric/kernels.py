"""Compiled moments of training rows, and the predictions that follow from them.

Every rule becomes one of three forms of score, for a row x less the origin and a class with mean m:
a weighted squared distance, a linear function, or the squared length of T (x - m) for a triangular T.
"""

from typing import Any

import numpy as np

from evosift_plugins.classifiers.parametric.base import TIE
from evosift_plugins.classifiers.parametric.discriminants import FLOOR
from evosift_plugins.classifiers.parametric.rules import EUCLIDEAN, FISHER, LDA, MAHALANOBIS, NAIVE_BAYES
from evosift_plugins.compiling import kernel

_TILE = 256
# scikit-learn rounds otherwise than we do. A closer call than this, or a column farther from zero than so
# many standard deviations, is left to scikit-learn itself.
_CLOSE_CALL = 1e-8
_FARTHEST = 1e5


@kernel
def moments(columns: Any, members: Any, rows: Any, ends: Any, n_scatters: int) -> Any:
    """Return the origin, and each class's mean from there, sums of squares and scatter.

    `rows` are sorted by class, and class c stops at `ends[c]`. One scatter is the sum over the classes.
    """
    width, n_classes = len(members), len(ends)
    origin, means, squares = np.empty(width), np.zeros((n_classes, width)), np.zeros((n_classes, width))
    scatters = np.zeros((n_scatters, width, width))
    for j in range(width):
        column, total = columns[members[j]], 0.0
        first = column[rows[0]]
        for row in rows:
            total += column[np.uintp(row)] - first
        origin[j] = first + total / len(rows)
    start = 0
    for c in range(n_classes):
        own = rows[start : ends[c]]
        start = ends[c]
        if len(own) == 0:
            continue
        residuals = np.empty((width if n_scatters else 1, len(own)))
        for j in range(width):
            column, values, total, square = columns[members[j]], residuals[j if n_scatters else 0], 0.0, 0.0
            for i in range(len(own)):
                values[i] = column[np.uintp(own[i])] - origin[j]
                total += values[i]
            mean = total / len(own)
            for i in range(len(own)):
                values[i] -= mean
                square += values[i] * values[i]
            means[c, j], squares[c, j] = mean, square
        if n_scatters:
            products, scatter = np.dot(residuals, residuals.T), scatters[min(c, n_scatters - 1)]
            for j in range(width):
                for k in range(width):
                    scatter[j, k] += products[j, k]
    return origin, means, squares, scatters


@kernel
def _invert_root(matrix: Any, size: int) -> bool:
    """Replace a lower triangle by the inverse of its Cholesky factor. Fail unless it is positive definite."""
    for j in range(size):
        row = matrix[j]
        for k in range(j, 0, -1):  # The rows above are inverted already, so this is the factor's row j.
            total = 0.0
            for i in range(k):
                total += matrix[k - 1, i] * row[i]
            row[k - 1] = total
        pivot = row[j]
        for k in range(j):
            pivot -= row[k] * row[k]
        if not pivot > 0:
            return False
        row[j] = 1 / np.sqrt(pivot)
        for k in range(j):
            factor, row[k] = -row[k] * row[j], 0.0
            for i in range(k + 1):
                row[i] += factor * matrix[k, i]
    return True


@kernel
def _whitener(scatter: Any, live: Any, variances: Any, ridge: float, divisor: float, out: Any) -> bool:
    """Write the T for which T'T inverts (scatter + ridge * diag(variances)) / divisor."""
    for j in range(len(live)):
        for k in range(j + 1):
            out[j, k] = scatter[live[j], live[k]] / divisor
        out[j, j] += ridge * variances[j] / divisor
    return _invert_root(out, len(live))


@kernel
def _spans_all_it_can(centers: Any, width: int, priors: Any, tol: float) -> bool:
    """Tell whether LDA surely keeps every direction in which the whitened class means differ."""
    n_classes, trace = len(priors), 0.0
    size, total = min(n_classes, width), priors.sum()
    spread, gram = np.empty((n_classes, width)), np.zeros((size, size))
    for j in range(width):
        middle = 0.0
        for c in range(n_classes):
            middle += priors[c] * centers[c, j] / total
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
    return _invert_root(gram, size)


@kernel
def _fit(rule: Any, stats: Any, subset: Any, live: Any, weights: Any, biases: Any, roots: Any) -> int:
    """Write the model of the columns that vary. Return their number, or -1 to ask for a refit."""
    kind, setting, divisor, counts, priors = rule
    origin, means, squares, scatters = stats
    n_classes, n_rows, width, pooled, widest = len(counts), counts.sum(), 0, 0.0, 0.0
    variances = np.empty(len(subset))
    for column in subset:
        within, between = 0.0, 0.0
        for c in range(n_classes):
            within += squares[c, column] / n_rows
            between += counts[c] * means[c, column] ** 2 / n_rows
        if kind == LDA and within + between == 0 and abs(origin[column]) < 2**20 and origin[column] % 1 == 0:
            continue  # Whole numbers sum exactly, so LDA too finds this column constant.
        if kind == LDA and not origin[column] ** 2 + between < _FARTHEST**2 * within:
            return -1
        if kind in (LDA, NAIVE_BAYES) or within + between > 0:
            live[width], variances[width] = column, within + (kind != LDA) * FLOOR * (within + between)
            pooled, widest, width = pooled + variances[width], max(widest, within + between), width + 1
    live = live[:width]
    for c in range(n_classes):
        biases[c] = np.log(priors[c])
        if kind == MAHALANOBIS:
            if not _whitener(scatters[c], live, variances, setting, counts[c] + setting, roots[c]):
                return -1
        elif kind == EUCLIDEAN:
            for j in range(width):
                weights[c, j] = width / pooled
        elif kind == NAIVE_BAYES:
            for j in range(width):
                variance = squares[c, live[j]] / counts[c] + setting * widest
                flat = squares[c, live[j]] == 0 and origin[live[j]] + means[c, live[j]] == 0
                if not (flat and variance > 0) and not origin[live[j]] ** 2 < _FARTHEST**2 * variance:
                    return -1
                weights[c, j] = 1 / variance
                biases[c] -= np.log(variance) / 2
    if kind != FISHER and kind != LDA:
        return width
    root, centers = roots[0], np.zeros((n_classes, width))
    cut = 1.1 * setting**2 * n_rows  # LDA drops the directions whose standardised spread is under `tol`.
    if kind == LDA and not _whitener(scatters[0], live, variances, -cut, divisor, root):
        return -1
    ridge = setting if kind == FISHER else 0.0
    if not _whitener(scatters[0], live, variances, ridge, divisor + ridge, root):
        return -1
    for c in range(n_classes):
        for j in range(width):
            total, weights[c, j] = 0.0, 0.0
            for k in range(j + 1):
                total += root[j, k] * means[c, live[k]]
            for k in range(j + 1):
                weights[c, k] += total * root[j, k]
            centers[c, j] = total
            biases[c] -= total * total / 2
    return -1 if kind == LDA and width and not _spans_all_it_can(centers, width, priors, setting) else width


@kernel
def _combine(out: Any, start: float, factors: Any, tile: Any, width: int, size: int) -> None:
    """Write start + factors @ tile, four rows of the tile a pass."""
    for i in range(size):
        out[i] = start
    for j in range(0, width - 3, 4):
        a, b, c, d = factors[j], factors[j + 1], factors[j + 2], factors[j + 3]
        p, q, r, s = tile[j], tile[j + 1], tile[j + 2], tile[j + 3]
        for i in range(size):
            out[i] += (a * p[i] + b * q[i]) + (c * r[i] + d * s[i])
    for j in range(width - width % 4, width):
        a, p = factors[j], tile[j]
        for i in range(size):
            out[i] += a * p[i]


@kernel
def _score(kind: int, means: Any, live: Any, model: Any, tile: Any, size: int, scores: Any, spare: Any) -> None:
    weights, biases, roots = model
    for c in range(len(biases)):
        out = scores[c]
        _combine(out, biases[c], weights[c], tile, len(live) if kind in (FISHER, LDA) else 0, size)
        for j in range(0 if kind in (FISHER, LDA) else len(live)):
            values, center, half = tile[j], means[c, live[j]], weights[c, j] / 2
            if kind == MAHALANOBIS:
                values, center, half = spare, 0.0, 0.5
                for k in range(j + 1):
                    center += roots[c, j, k] * means[c, live[k]]
                _combine(spare, 0.0, roots[c, j], tile, j + 1, size)
            for i in range(size):
                out[i] -= half * (values[i] - center) ** 2


@kernel
def predict(
    rule: Any, stats: Any, queries: Any, members: Any, offsets: Any, seen: Any, truth: Any, at: int, out: Any
) -> None:
    """Answer one split for a batch of subsets. Its classes are `seen`, and its answers start at `at`."""
    labels, shares, table, doubtful = out
    kind, n_classes, origin, widest = rule[0], len(seen), stats[0], 0
    for number in range(len(doubtful)):
        widest = max(widest, 0 if doubtful[number] else offsets[number + 1] - offsets[number])
    n_roots = len(stats[3])
    model = np.zeros((n_classes, widest)), np.empty(n_classes), np.empty((n_roots, widest, widest))
    live, tile, scores = np.empty(widest, np.intp), np.empty((widest, _TILE)), np.empty((n_classes, _TILE))
    best, bar, spare = np.empty(_TILE), np.empty(_TILE), np.empty(_TILE)
    winners, rivals = np.empty(_TILE, np.intp), np.empty(_TILE, np.intp)
    foreign = kind in (LDA, NAIVE_BAYES)
    for number in range(len(doubtful)):
        if doubtful[number]:
            continue
        subset = members[offsets[number] : offsets[number + 1]]
        width = _fit(rule, stats, subset, live, model[0], model[1], model[2])
        doubtful[number] = width < 0
        for start in range(0, len(truth) if width >= 0 else 0, _TILE):
            size, place = min(_TILE, len(truth) - start), at + start
            for j in range(width):
                values, source, shift = tile[j], queries[live[j]][start : start + size], origin[live[j]]
                for i in range(size):
                    values[i] = source[i] - shift
            _score(kind, stats[1], live[:width], model, tile, size, scores, spare)
            for i in range(size):
                best[i], winners[i], rivals[i], spare[i] = -np.inf, seen[0], 0, 0.0
            for c in range(n_classes):
                values = scores[c]
                for i in range(size):
                    best[i] = values[i] if values[i] > best[i] else best[i]
            for i in range(size):
                bar[i] = best[i] - (_CLOSE_CALL if foreign else TIE) * (1 + abs(best[i]))
            for c in range(n_classes - 1, -1, -1):
                values, code = scores[c], seen[c]
                for i in range(size):
                    winners[i] = code if values[i] >= bar[i] else winners[i]
                    rivals[i] += values[i] >= bar[i]
            answers, unclear = labels[number][place : place + size], 0
            for i in range(size):
                answers[i] = winners[i]
                unclear += rivals[i] != 1
            doubtful[number] |= foreign and width > 0 and unclear > 0
            if len(shares) or len(table):
                for c in range(n_classes):
                    values = scores[c]
                    for i in range(size):
                        values[i] = 1.0 if values[i] >= bar[i] else np.exp(values[i] - best[i])
                        spare[i] += values[i]
            for i in range(size if len(shares) else 0):
                own = truth[start + i]
                shares[number, place + i] = scores[own, i] / spare[i] if own >= 0 else 0.0
            for i in range(size if len(table) else 0):
                for c in range(n_classes):
                    table[number, place + i, seen[c]] = scores[c, i] / spare[i]
