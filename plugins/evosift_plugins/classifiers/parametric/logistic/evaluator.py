"""Cross-validated predictions of an L2-penalised logistic regression."""

from contextlib import suppress
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.base import clone

from evosift.scoring import Floats, FoldedData, HeldOut, Split, Subsets
from evosift_plugins.classifiers.parametric.logistic.kernels import LONGEST_LOG_ODDS, Fold, fit, predict
from evosift_plugins.classifiers.parametric.predictions import blank_answers, classes_seen
from evosift_plugins.classifiers.parametric.refitting import refit

_TYPICAL_WIDTH = 16
_WIDEST_SPARSE = 64  # Beyond it, scikit-learn's sparse products are the quicker.


class LogisticEvaluator:
    """The `Evaluator` of LogisticRegression. A fit that does not converge, or a close call, is left to it."""

    decides_by_log_odds = True

    def __init__(self, estimator: Any, data: FoldedData) -> None:
        self._estimator, self._data = estimator, data
        n_trains, n_classes = sum(split.n_train for split in data.splits), len(data.classes)
        self.nominal_seconds = n_trains * n_classes * (1.0e-7 if n_classes == 2 else 3e-7)

    def follows_the_estimator(self) -> bool:
        """Tell whether a trial fit converges, to what the installed scikit-learn finds. Unscaled columns seldom do."""
        data, n_columns = self._data, self._data.X.shape[1]
        columns, subset = data.columns_of(Subsets.of([range(0, n_columns, -(-n_columns // _TYPICAL_WIDTH))]))
        # The generic path names what is wrong.
        with suppress(AttributeError, TypeError, ValueError, ZeroDivisionError):
            for fold in map(self._fold, data.splits[:3]):
                coefficients, steps = fit(columns, subset.columns, fold)
                if steps >= 0:
                    X = columns[subset.columns[:, None], fold.train].T
                    expected = clone(self._estimator).fit(X, data.codes[fold.train]).coef_
                    return np.allclose(coefficients.reshape(len(expected), -1)[:, : X.shape[1]], expected, atol=1e-4)
        return False

    def __call__(self, subsets: Subsets, *, soft: bool, probabilities: bool) -> HeldOut:
        data = self._data
        answer, out = blank_answers(len(subsets), data, soft=soft, probabilities=probabilities)
        columns, local = data.columns_of(subsets)
        too_wide = np.diff(subsets.offsets) > (_WIDEST_SPARSE if sparse.issparse(data.X) else np.inf)
        for number, split in enumerate(data.splits):
            fold = self._fold(split)
            doubtful = too_wide | (len(fold.seen) < 2)
            predict(columns, local.columns, local.offsets, fold, data.test_offsets[number], out, doubtful)
            for row in np.flatnonzero(doubtful).tolist():
                refit(self._estimator, data, subsets, row, number, answer, _ranking_probabilities)
        return answer

    def _fold(self, split: Split) -> Fold:
        """Describe a split. The result is not kept, so that leave-one-out takes linear memory."""
        estimator, codes, train = self._estimator, self._data.codes, split.train
        seen, counts, truth = classes_seen(codes, split)
        alpha = estimator.alpha if estimator.C == "deprecated" else 1 / estimator.C
        return Fold(
            train[np.argsort(codes[train], kind="stable")],
            np.cumsum(counts),
            1 / (counts * len(seen)) if estimator.class_weight else np.full(len(seen), 1 / len(train)),
            np.array(split.test),
            truth,
            seen,
            float(alpha) / len(train),
            bool(estimator.fit_intercept),
            float(estimator.tol),
            int(estimator.max_iter),
        )


def _ranking_probabilities(model: Any, X: Any) -> Floats:
    """Return `predict_proba` to rounding, but such that the log-odds of two classes rank rows as the model does.

    scikit-learn takes the first probability from 1, which leaves 0 for all log-odds above 37.
    """
    if len(model.classes_) > 2:
        return model.predict_proba(X)
    log_odds = model.decision_function(X)
    within = np.clip(log_odds, -LONGEST_LOG_ODDS, LONGEST_LOG_ODDS)
    squeezed = within + np.arcsinh(log_odds - within)
    return expit(np.column_stack([-squeezed, squeezed]))
