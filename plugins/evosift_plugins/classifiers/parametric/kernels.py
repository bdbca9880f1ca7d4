"""Compiled predictions of one split, for a batch of subsets.

numba's cache does not notice edits to kernels in other files: after one, touch those that call them.
"""

from functools import partial
from typing import Any

import numpy as np

from evosift_plugins.classifiers.parametric.base import TIE
from evosift_plugins.classifiers.parametric.models import REFIT, fit, moments
from evosift_plugins.classifiers.parametric.predictions import decide
from evosift_plugins.classifiers.parametric.rules import FISHER, LDA, MAHALANOBIS, OURS, RIDGE
from evosift_plugins.kernels.compiling import kernel

_TILE = 256
_CLOSE_CALL = 1e-8  # A closer call is left to scikit-learn, which rounds otherwise than we do.


@partial(kernel, fastmath={"contract"})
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


@partial(kernel, fastmath={"contract"})
def _score(kind: int, means: Any, live: Any, model: Any, tile: Any, size: int, scores: Any, spare: Any) -> None:
    weights, biases, roots = model
    for c in range(len(biases)):
        out = scores[c]
        _combine(out, biases[c], weights[c], tile, len(live) if kind >= FISHER else 0, size)
        for j in range(0 if kind >= FISHER else len(live)):
            values, center, half = tile[j], means[c, live[j]], weights[c, j] / 2
            if kind == MAHALANOBIS:
                values, center, half = spare, 0.0, 0.5
                for k in range(j + 1):
                    center += roots[c, j, k] * means[c, live[k]]
                _combine(spare, 0.0, roots[c, j], tile, j + 1, size)
            for i in range(size):
                out[i] -= half * (values[i] - center) ** 2


@kernel
def _scratch(n_classes: int, n_roots: int, width: int, length: int) -> Any:
    """Return room for a model, its columns, a tile of `length` queries, one more column of those and their scores."""
    model = np.empty((n_classes, width)), np.empty(n_classes), np.empty((n_roots, width, width))
    return model, np.empty(width, np.intp), np.empty((width, length)), np.empty(length), np.empty((n_classes, length))


@kernel
def predict(
    rule: Any, stats: Any, queries: Any, members: Any, offsets: Any, first: int, place: Any, out: Any, doubtful: Any
) -> None:
    """Answer the subsets numbered from `first` on. Those that are or become `doubtful` must be refitted.

    `place` holds the split's classes, each test row's place among them, and where its answers start. `out` is
    what `decide` takes; a regressor's values take the place of the shares.
    """
    seen, truth, at = place
    kind, n_classes, origin, widest, length = rule[0], len(seen), stats[0], 0, min(_TILE, len(truth))
    for i in range(len(offsets) - 1):
        widest = max(widest, 0 if doubtful[first + i] else offsets[i + 1] - offsets[i])
    model, live, tile, spare, scores = _scratch(n_classes, len(stats[3]), widest, length)
    tie = TIE if kind in OURS else _CLOSE_CALL
    for number in range(first, first + len(offsets) - 1):
        if doubtful[number]:
            continue
        width = fit(rule, stats, members[offsets[number - first] : offsets[number - first + 1]], live, model)
        doubtful[number] = width == REFIT
        for start in range(0, 0 if width == REFIT else len(truth), _TILE):
            size = min(_TILE, len(truth) - start)
            for j in range(width):
                values, source, shift = tile[j], queries[live[j]][start : start + size], origin[live[j]]
                for i in range(size):
                    values[i] = source[i] - shift
            _score(kind, stats[1], live[:width], model, tile, size, scores, spare)
            if kind >= RIDGE:
                for i in range(size):
                    out[1][number, at + start + i] = scores[0, i]
            elif not decide(scores, seen, truth[start : start + size], tie, number, at + start, out):
                doubtful[number] |= kind not in OURS and (width > 0 or kind != LDA)  # LDA needs a column that varies.


@kernel
def predict_afresh(
    rule: Any,
    columns: Any,
    training: Any,
    n_scatters: int,
    test: Any,
    members: Any,
    offsets: Any,
    place: Any,
    out: Any,
    doubtful: Any,
) -> None:
    """Do as `predict` does, working out the moments of each subset."""
    for number in range(len(doubtful)):
        if not doubtful[number]:
            subset = members[offsets[number] : offsets[number + 1]]
            queries, bounds = np.empty((len(subset), len(test))), np.zeros(2, np.intp)
            stats, bounds[1] = moments(columns, subset, training, n_scatters), len(subset)
            for j in range(len(subset)):
                column, values = columns[subset[j]], queries[j]
                for i in range(len(test)):
                    values[i] = column[np.uintp(test[i])]
            predict(rule, stats, queries, np.arange(len(subset)), bounds, number, place, out, doubtful)


@kernel
def score_tables(rule: Any, tables: Any, training: Any, n_scatters: int, test: Any, places: Any, out: Any) -> bool:
    """Fit each of the tables (columns, rows), and write the scores of its `test` rows to `places` of (classes, rows).

    Tell whether all could be fitted.
    """
    n_classes, n_columns, length = out.shape[1], tables.shape[1], min(_TILE, len(test))
    model, live, tile, spare, scores = _scratch(n_classes, n_scatters, n_columns, length)
    everything = np.arange(n_columns)
    for number in range(len(tables)):
        stats = moments(tables[number], everything, training, n_scatters)
        width = fit(rule, stats, everything, live, model)
        if width == REFIT:
            return False
        for start in range(0, len(test), _TILE):
            rows, targets = test[start : start + _TILE], places[start : start + _TILE]
            for j in range(width):
                values, source, shift = tile[j], tables[number, live[j]], stats[0][live[j]]
                for i in range(len(rows)):
                    values[i] = source[np.uintp(rows[i])] - shift
            _score(rule[0], stats[1], live[:width], model, tile, len(rows), scores, spare)
            for c in range(n_classes):
                values, source = out[number, c], scores[c]
                for i in range(len(rows)):
                    values[np.uintp(targets[i])] = source[i]
    return True
