"""The check of a fast evaluator against refitting its estimator."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import fields
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import is_regressor

from evosift.execution.seeding import seeded
from evosift.plugins.registry import make, registry
from evosift.scoring import FoldedData, HeldOut, Split, Subsets, make_splits
from evosift.scoring.narrowing import Narrower
from evosift.testing.common import N_COLUMNS, checking, close, require
from evosift.testing.estimators import table_for

_SUBSETS = [[0], [5], [0, 1], [1, 3, 6], [2, 4, 5, 7], list(range(N_COLUMNS))]
_TOLERANCE = 1e-5  # Allows for single precision.


def check_evaluator(estimator: Any, /, **options: Any) -> None:
    """Check that the fast evaluator for a classifier's name, or for an estimator, answers as refitting does.

    It must take plain folds. It may pass on the odd ones, by returning None from its hook. Of a stand-in, whose
    `exact` is False, only the form of the answers is held against refitting.
    """
    with checking(f"evaluator of {estimator!r}"):
        estimator = seeded(make("classifier", estimator, **options) if isinstance(estimator, str) else estimator, 0)
        X, y = table_for(estimator)
        classes, codes = np.unique(y, return_inverse=True)
        for number, (case, rows, splits) in enumerate(_cases(X, y, codes, is_regressor(estimator))):
            data = FoldedData(rows, codes.copy(), classes, splits, is_regressor(estimator))
            whole = Narrower(estimator, X, y)(np.arange(N_COLUMNS))
            evaluator = registry().manager.hook.evosift_evaluator(estimator=whole, data=data)
            require(evaluator is not None or number, "no plugin offers one")
            if evaluator is not None:
                _check_answers(evaluator, _refitted(estimator, X, y, data), case)
                dense = rows.toarray() if sparse.issparse(rows) else rows
                require(np.array_equal(dense, X) and np.array_equal(data.codes, codes), "it changes the data")


def _cases(X: Any, y: Any, codes: Any, regression: bool) -> Iterator[tuple[str, Any, list[Split]]]:
    n, rows = len(y), np.arange(len(y))
    folds = make_splits(3, X, y, stratify=not regression)
    yield "plain folds", X.copy(), folds
    yield "sparse columns", sparse.csc_array(X), folds
    overlapping = [Split.of(n, rows[30:], rows[24::-1]), Split.of(n, [*rows[:60:-1], *rows[:15]], rows[20:50])]
    yield "splits that overlap, are unsorted and leave rows out", X.copy(), overlapping
    yield "repeated training rows", X.copy(), [Split.of(n, [*rows[20:], *rows[20:35]], rows[:20])]
    if codes.max() == 2:
        yield "training rows that lack a class", X.copy(), [Split.of(n, rows[20:][codes[20:] != 1], rows[:20])]


def _refitted(estimator: Any, X: Any, y: Any, data: FoldedData) -> HeldOut:
    shape = len(_SUBSETS), len(data.test_rows)
    has_probabilities = hasattr(estimator, "predict_proba")
    predictions, probabilities = np.empty(shape), np.zeros((*shape, len(data.classes)))
    for subset, columns in enumerate(_SUBSETS):
        for split, start in zip(data.splits, data.test_offsets, strict=False):
            model = Narrower(estimator, X, y)(np.array(columns)).fit(X[split.train][:, columns], y[split.train])
            test, places = X[split.test][:, columns], slice(start, start + len(split.test))
            predicted = model.predict(test)
            predictions[subset, places] = predicted if data.regression else np.searchsorted(data.classes, predicted)
            if has_probabilities:
                seen = np.searchsorted(data.classes, model.classes_)
                probabilities[subset, places][:, seen] = model.predict_proba(test)
    if not has_probabilities:
        return HeldOut(predictions)
    return HeldOut(predictions, probabilities[:, np.arange(shape[1]), data.codes[data.test_rows]], None, probabilities)


def _check_answers(evaluator: Any, expected: HeldOut, case: str) -> None:
    batch, has_probabilities = Subsets.of(_SUBSETS), expected.probabilities is not None

    def ask(subsets: Subsets) -> HeldOut:
        return evaluator(subsets, soft=True, probabilities=has_probabilities)

    def agree(refitted: Any, given: Any) -> bool:
        if getattr(evaluator, "exact", True):
            return close(refitted, given, _TOLERANCE)
        return np.shape(given) == refitted.shape and bool(np.isfinite(given).all())

    plain, full = evaluator(batch, soft=False, probabilities=False), ask(batch)
    for answer in (plain, full):
        require(isinstance(answer, HeldOut), f"it returns {type(answer).__name__}, not a HeldOut")
        same = agree(expected.predictions, answer.predictions)
        require(same, f"its predictions differ from the refitted estimator's on {case}")
    require(full.probabilities is not None or not has_probabilities, "it gives no probabilities when asked")
    for name in ("shares", "probabilities"):
        if has_probabilities and (given := getattr(full, name)) is not None:
            require(agree(getattr(expected, name), given), f"its {name} are not predict_proba's on {case}")
    if full.margins is not None:
        require(full.shares is not None, "it gives margins, which count only beside shares")
        sound = full.margins.shape == full.predictions.shape and not np.isnan(full.margins).any()
        require(sound, f"its margins are not a number for each prediction on {case}")

    singles = [batch.part(subset, subset + 1) for subset in range(len(batch))]
    with ThreadPoolExecutor(3) as pool:
        for where, run in (("in another batch", map), ("when threads call it at once", pool.map)):
            answers = list(run(ask, singles))
            for name in (field.name for field in fields(HeldOut) if getattr(full, field.name) is not None):
                joined = np.concatenate([getattr(answer, name) for answer in answers])
                require(np.array_equal(joined, getattr(full, name)), f"a subset's {name} change {where}, on {case}")
    if hasattr(evaluator, "nominal_seconds"):
        require(0 <= evaluator.nominal_seconds < np.inf, "nominal_seconds is not a time")
    require(isinstance(getattr(evaluator, "advice", ""), str), "advice is not a sentence")
