"""Compiled k-means, which starts EM, and a compiled EM that takes the steps of scikit-learn's.

`columns` is a C-ordered array (columns, rows). A model holds each component's mean, a triangle T for which T'T
inverts its covariance, and the logarithm of its weighted density at its mean.
"""

import math
from typing import Any

import numpy as np

from evosift.scoring import Floats, Indices
from evosift_plugins.classifiers.parametric.algebra import dot, invert_root, total
from evosift_plugins.kernels.compiling import kernel

_MOST_LLOYD_STEPS = 30
_LEAST_MASS = 10 * np.finfo(float).eps  # scikit-learn adds it to every component.


class CompiledMixture:
    """What `MixtureClassifier` asks of a fitted `GaussianMixture`, at a fraction of the cost."""

    def __init__(self, rows: Floats, labels: Indices, full: bool, ridge: float, tol: float, max_iter: int) -> None:
        self.n_components, self._full, width = int(labels.max()) + 1, full, rows.shape[1]
        size = self.n_components
        self._model = np.empty((size, width)), np.zeros((size, width, width)), np.empty(size)
        shares = (labels == np.arange(size)[:, None]).astype(np.float64)
        self.sound = _fit(np.ascontiguousarray(rows.T), shares, full, ridge, tol, max_iter, self._model)

    def score_samples(self, rows: Floats) -> Floats:
        shares = np.empty((self.n_components, len(rows)))
        return _expect(np.ascontiguousarray(rows.T), self._full, self._model, shares)

    def bic(self, rows: Floats) -> float:
        width = rows.shape[1]
        n_numbers = self.n_components * (1 + width + (width * (width + 1) // 2 if self._full else width)) - 1
        return n_numbers * math.log(len(rows)) - 2 * self.score_samples(rows).sum()


@kernel
def _distances(columns: Any, center: Any) -> Any:
    found = np.zeros(columns.shape[1])
    for j in range(len(columns)):
        values, middle = columns[j], center[j]
        for i in range(len(found)):
            found[i] += (values[i] - middle) ** 2
    return found


@kernel
def _claim(distances: Any, label: int, nearest: Any, labels: Any) -> None:
    for i in range(len(labels)):
        if distances[i] < nearest[i]:
            nearest[i], labels[i] = distances[i], label


@kernel
def clusters(columns: Any, draws: Any) -> Any:
    """Return each row's cluster by k-means, from a greedy k-means++ start (Arthur and Vassilvitskii 2007).

    Each row of `draws`, which are uniform in [0, 1), picks the candidates for one centre. A cluster may be empty.
    """
    width, n_rows = columns.shape
    labels, nearest, center = np.zeros(n_rows, np.intp), np.ones(n_rows), np.empty(width)
    for label in range(len(draws)):
        least, best, weight = np.inf, nearest, total(nearest)
        for trial in range(draws.shape[1] if label else 1):
            row, left = 0, draws[label, trial] * weight - nearest[0]
            while left >= 0 and row < n_rows - 1:
                row += 1
                left -= nearest[row]
            for j in range(width):
                center[j] = columns[j, row]
            distances, cost = _distances(columns, center), 0.0
            for i in range(n_rows):
                cost += min(distances[i], nearest[i])
            if cost < least:
                least, best = cost, distances
        if label == 0:
            nearest = best
        _claim(best, label, nearest, labels)
    own = np.empty(n_rows)
    for _ in range(_MOST_LLOYD_STEPS if total(nearest) > 0 and len(draws) > 1 else 0):
        before, moved = labels.copy(), False
        nearest[:] = np.inf
        for label in range(len(draws)):
            for i in range(n_rows):
                own[i] = before[i] == label
            size = total(own)
            for j in range(width):
                center[j] = dot(own, columns[j]) / size  # An empty cluster gets NaN, and claims no row.
            _claim(_distances(columns, center), label, nearest, labels)
        for i in range(n_rows):
            moved |= labels[i] != before[i]
        if not moved:
            break
    return labels


@kernel
def _centred(columns: Any, mean: Any) -> Any:
    found = np.empty_like(columns)
    for j in range(len(columns)):
        values, source, middle = found[j], columns[j], mean[j]
        for i in range(len(values)):
            values[i] = source[i] - middle
    return found


@kernel
def _maximise(columns: Any, shares: Any, full: bool, ridge: float, model: Any) -> bool:
    """Fit each component to its shares of the rows. Tell whether every covariance is positive definite."""
    (means, roots, peaks), (width, n_rows) = model, columns.shape
    weighted = np.empty_like(columns)
    for c in range(len(shares)):
        own, root = shares[c], roots[c]
        mass = total(own) + _LEAST_MASS
        for j in range(width):
            means[c, j] = dot(own, columns[j]) / mass
        centred = _centred(columns, means[c])
        for j in range(width):
            values, source = weighted[j], centred[j]
            for i in range(n_rows):
                values[i] = source[i] * own[i]
            for k in range(0 if full else j, j + 1):
                root[j, k] = dot(values, centred[k]) / mass
            root[j, j] = root[j, j] + ridge if full else 1 / math.sqrt(root[j, j] + ridge)
        if full and not invert_root(root, width):
            return False
        peaks[c] = math.log(mass / n_rows) - width * math.log(2 * math.pi) / 2
        for j in range(width):
            peaks[c] += math.log(root[j, j])
    return True


@kernel
def _expect(columns: Any, full: bool, model: Any, shares: Any) -> Any:
    """Return each row's log-density, and write each component's share of it."""
    (means, roots, peaks), (width, n_rows) = model, columns.shape
    for c in range(len(shares)):
        own, centred = shares[c], _centred(columns, means[c])
        own[:] = peaks[c]
        if full:
            centred = np.dot(roots[c], centred)
        for j in range(width):
            values, half = centred[j], 0.5 if full else roots[c, j, j] ** 2 / 2
            for i in range(n_rows):
                own[i] -= half * values[i] ** 2
    densities = np.empty(n_rows)
    for i in range(n_rows):
        best, weight = shares[0, i], 0.0
        for c in range(len(shares)):
            best = max(best, shares[c, i])
        for c in range(len(shares)):
            shares[c, i] = math.exp(shares[c, i] - best)
            weight += shares[c, i]
        for c in range(len(shares)):
            shares[c, i] /= weight
        densities[i] = best + math.log(weight)
    return densities


@kernel
def _fit(columns: Any, shares: Any, full: bool, ridge: float, tol: float, max_iter: int, model: Any) -> bool:
    """Run EM until the mean log-density moves by less than `tol`. Tell whether it stayed sound."""
    sound, before, now = _maximise(columns, shares, full, ridge, model), -np.inf, 0.0
    for _ in range(max_iter if len(shares) > 1 else 0):
        if sound:
            now = total(_expect(columns, full, model, shares)) / columns.shape[1]
            sound = _maximise(columns, shares, full, ridge, model)
        if not sound or not abs(now - before) >= tol:
            break
        before = now
    return sound and math.isfinite(total(model[2]))
