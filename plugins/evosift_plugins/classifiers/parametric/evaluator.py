"""Cross-validated predictions from the means and covariances of each split."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from evosift.scoring import Floats, FoldedData, HeldOut, Indices, Split, Subsets
from evosift_plugins.classifiers.parametric.kernels import predict, predict_afresh
from evosift_plugins.classifiers.parametric.models import moments
from evosift_plugins.classifiers.parametric.predictions import blank_answers, classes_seen
from evosift_plugins.classifiers.parametric.refitting import refit
from evosift_plugins.classifiers.parametric.rules import MAHALANOBIS, WIDEST_SCATTER, Rule

_MOST_KEPT_CELLS = 2**24
_MOST_SETUP_PRODUCTS = 2**35
_TYPICAL_WIDTH = 16


class _Fold(NamedTuple):
    rule: tuple[Any, ...]
    seen: Indices  # The classes that have training rows.
    truth: Indices  # Each test row's place in `seen`, or -1.
    n_scatters: int


class MomentEvaluator:
    """The `Evaluator` of the estimators that have a `Rule`. To a regressor, all rows are of one class.

    The moments of all columns are kept where they fit in memory, and worked out for each subset otherwise.
    What the kernel cannot vouch for, such as a rank that scikit-learn would cut, is refitted.
    """

    advice = "Use fewer rows, folds or evaluations."

    def __init__(self, estimator: Any, rule: Rule, data: FoldedData) -> None:
        self._estimator, self._data = estimator, data
        self._codes = np.zeros_like(data.codes) if data.regression else data.codes
        self._y = data.classes[data.codes].astype(np.float64) if data.regression else np.empty(0)
        self._folds = [self._fold(rule, split) for split in data.splits]
        (n_rows, width), n_classes, n_tests = data.X.shape, int(self._codes.max()) + 1, len(data.test_rows)
        n_scatters = max(fold.n_scatters for fold in self._folds)
        n_trains = sum(split.n_train for split in data.splits)
        cells = len(data.splits) * width * (2 * n_classes + 2 + n_scatters * width)
        cells += width * (n_tests + n_rows if sparse.issparse(data.X) else n_tests - n_rows)
        self._kept: list[tuple[Any, Floats]] = []
        if cells <= _MOST_KEPT_CELLS and bool(n_scatters) * n_trains * width**2 <= _MOST_SETUP_PRODUCTS:
            columns, everything = data.columns_of(Subsets.of([range(width)]))
            for fold, split in zip(self._folds, data.splits, strict=True):
                stats = moments(columns, everything.columns, self._training(fold, split), fold.n_scatters)
                self._kept.append((stats, columns.take(split.test, axis=1)))
        products = n_tests * n_classes * (3 if rule.kind == MAHALANOBIS else 1)
        self.nominal_seconds = (products + 5 * n_trains * (not self._kept)) * _TYPICAL_WIDTH * 4e-10

    def __call__(self, subsets: Subsets, *, soft: bool, probabilities: bool) -> HeldOut:
        data, has_shares = self._data, hasattr(self._estimator, "predict_proba")
        soft, probabilities = data.regression or (soft and has_shares), probabilities and has_shares
        answer, out = blank_answers(len(subsets), data, soft=soft, probabilities=probabilities)
        answer = HeldOut(out[1]) if data.regression else answer
        sizes = np.diff(subsets.offsets)
        columns, local = (np.empty(0), subsets) if self._kept else data.columns_of(subsets)
        for number, (fold, split) in enumerate(zip(self._folds, data.splits, strict=True)):
            place = fold.seen, fold.truth, data.test_offsets[number]
            doubtful = sizes > (WIDEST_SCATTER if fold.n_scatters else np.inf)
            if self._kept:
                predict(fold.rule, *self._kept[number], local.columns, local.offsets, 0, place, out, doubtful)
            else:
                rows = self._training(fold, split), fold.n_scatters, np.require(split.test, np.intp, ["C", "W"])
                predict_afresh(fold.rule, columns, *rows, local.columns, local.offsets, place, out, doubtful)
            for i in np.flatnonzero(doubtful).tolist():
                refit(self._estimator, data, subsets, i, number, answer)
        return answer

    def _fold(self, rule: Rule, split: Split) -> _Fold:
        seen, counts, truth = classes_seen(self._codes, split)
        if self._data.regression:  # Least squares starts from the priors, or from the mean target.
            rule = rule._replace(priors=self._y[split.train].mean(keepdims=True))
        return _Fold(rule.numbers(seen, counts), seen, truth, rule.n_scatters(len(seen)))

    def _training(self, fold: _Fold, split: Split) -> tuple[Indices, Indices, Floats]:
        """Return what `moments` reads. It is not kept, so that leave-one-out takes linear memory."""
        train, (counts, priors) = split.train, fold.rule[-2:]
        rows = train[np.argsort(self._codes[train], kind="stable")]
        return rows, np.cumsum(counts).astype(np.intp), self._y[rows] - priors if self._data.regression else np.empty(0)
