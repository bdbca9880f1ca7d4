"""Cross-validated predictions from the means and covariances of each split."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import clone

from evosift import InputError
from evosift.scoring import Floats, FoldedData, HeldOut, Indices, Split, Subsets
from evosift_plugins.classifiers.parametric.kernels import moments, predict
from evosift_plugins.classifiers.parametric.rules import FISHER, LDA, MAHALANOBIS, Rule

_MOST_KEPT_CELLS = 2**24
_MOST_SETUP_PRODUCTS = 2**35
_WIDEST_COVARIANCE = 512  # Wider subsets are refitted: the estimators then work on the rows instead.
_TYPICAL_WIDTH = 16


class _Fold(NamedTuple):
    rule: tuple[Any, ...]
    seen: Indices  # The classes that have training rows.
    truth: Indices  # Each test row's place in `seen`, or -1.
    ends: Indices
    n_scatters: int


class MomentEvaluator:
    """The `Evaluator` of the estimators that have a `Rule`.

    The moments of all columns are kept where they fit in memory, and worked out for each subset otherwise.
    What the kernel cannot vouch for, such as a rank that scikit-learn would cut, is refitted.
    """

    advice = "Use fewer rows, folds or evaluations."

    def __init__(self, estimator: Any, rule: Rule, data: FoldedData) -> None:
        self._estimator, self._data = estimator, data
        self._folds = [_fold(rule, data, split) for split in data.splits]
        (n_rows, width), n_classes, n_tests = data.X.shape, len(data.classes), len(data.test_rows)
        n_scatters = max(fold.n_scatters for fold in self._folds)
        n_trains = sum(split.n_train for split in data.splits)
        cells = len(data.splits) * width * (2 * n_classes + n_scatters * width)
        cells += width * (n_tests + n_rows if sparse.issparse(data.X) else n_tests - n_rows)
        self._kept: list[tuple[Any, Floats]] = []
        if cells <= _MOST_KEPT_CELLS and bool(n_scatters) * n_trains * width**2 <= _MOST_SETUP_PRODUCTS:
            columns, everything = data.columns_of(Subsets.of([range(width)]))
            for fold, split in zip(self._folds, data.splits, strict=True):
                stats = moments(columns, everything.columns, self._by_class(split), fold.ends, fold.n_scatters)
                self._kept.append((stats, columns.take(split.test, axis=1)))
        products = n_tests * n_classes * (3 if rule.kind == MAHALANOBIS else 1)
        self.nominal_seconds = (products + 10 * n_trains * (not self._kept)) * _TYPICAL_WIDTH * 4e-10

    def __call__(self, subsets: Subsets, *, soft: bool, probabilities: bool) -> HeldOut:
        data, shape = self._data, (len(subsets), len(self._data.test_rows))
        labels, shares = np.empty(shape, np.int32), np.empty(shape if soft else (0, 0))
        table = np.zeros((*shape, len(data.classes)) if probabilities else (0, 0, 0))
        answer = HeldOut(labels, shares if soft else None, None, table if probabilities else None)
        sizes = np.diff(subsets.offsets)
        columns, local = (np.empty(0), subsets) if self._kept else data.columns_of(subsets)
        for number, (fold, split) in enumerate(zip(self._folds, data.splits, strict=True)):
            place = fold.seen, fold.truth, data.test_offsets[number]
            doubtful = sizes > (_WIDEST_COVARIANCE if fold.n_scatters else np.inf)
            out = labels, shares, table, doubtful
            if self._kept:
                predict(fold.rule, *self._kept[number], subsets.columns, subsets.offsets, *place, out)
            else:
                rows = self._by_class(split)
                for i, members in enumerate(local):
                    if not doubtful[i]:
                        stats = moments(columns, members, rows, fold.ends, fold.n_scatters)
                        whole = np.arange(len(members)), np.array([0, len(members)])
                        queries, own = columns[members[:, None], split.test], tuple(a[i : i + 1] for a in out)
                        predict(fold.rule, stats, queries, *whole, *place, own)
            for i in np.flatnonzero(doubtful).tolist():
                self._refit(subsets.part(i, i + 1), number, i, answer)
        return answer

    def _by_class(self, split: Split) -> Indices:
        train = split.train
        return train[np.argsort(self._data.codes[train], kind="stable")]

    def _refit(self, subset: Subsets, number: int, row: int, answer: HeldOut) -> None:
        data, split, fold = self._data, self._data.splits[number], self._folds[number]
        columns, local = data.columns_of(subset)
        X, train, place = (
            columns[local.columns].T,
            split.train,
            slice(*data.test_offsets[number : number + 2]),
        )
        try:
            with np.errstate(all="ignore"):
                model = clone(self._estimator).fit(X[train], data.codes[train])
                answer.predictions[row, place] = model.predict(X[split.test])
                if answer.shares is None and answer.probabilities is None:
                    return
                # GaussianNB answers NaN on constant columns, which would poison a search.
                table = np.nan_to_num(model.predict_proba(X[split.test]), nan=1 / len(fold.seen))
        except (ValueError, IndexError) as error:
            raise InputError(
                f"{type(self._estimator).__name__} failed on split {number + 1} of the columns "
                f"{subset.columns[:8].tolist()} ({error}): the classifier fda takes any columns."
            ) from error
        if answer.shares is not None:
            answer.shares[row, place] = table[np.arange(len(table)), fold.truth] * (fold.truth >= 0)
        if answer.probabilities is not None:
            answer.probabilities[row, place][:, fold.seen] = table[:, : len(fold.seen)]


def _fold(rule: Rule, data: FoldedData, split: Split) -> _Fold:
    seen, counts = np.unique(data.codes[split.train], return_counts=True)
    places = np.full(len(data.classes), -1)
    places[seen] = np.arange(len(seen))
    priors = counts / split.n_train if rule.priors is None else rule.priors[seen]
    divisor = float(split.n_train - rule.rows_lost * len(seen))
    n_scatters = {FISHER: 1, LDA: 1, MAHALANOBIS: len(seen)}.get(rule.kind, 0)
    numbers = rule.kind, rule.setting, divisor, counts.astype(np.float64), priors
    return _Fold(numbers, seen, places[data.codes[split.test]], np.cumsum(counts), n_scatters)
