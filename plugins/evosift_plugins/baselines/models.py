"""The baselines' models: tuned and chosen on a problem's own folds, and then fitted on all its rows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin

from evosift import Problem
from evosift.scoring import Floats
from evosift_plugins.classifiers.tabular.blend import MEMBERS
from evosift_plugins.classifiers.tabular.calibration import row_losses
from evosift_plugins.classifiers.tabular.table import columns_of, goal_of, table_of
from evosift_plugins.classifiers.tabular.tuning import Folds, enough_of

_MOST_ROWS = 20_000
_MOST_SPARSE_CELLS = 4_000_000
_MOST_AXES = 2000  # `logistic` finds the principal axes, at a cost of their number cubed.


def best_model(problem: Problem, columns: Sequence[int], names: Sequence[str]) -> Any:
    """Fit on some columns the one of the named models with the least held-out Brier score or squared error."""
    X, weights = columns_of(problem.X, columns), goal_of(problem).weights
    if min(X.shape) > _MOST_AXES or (sparse.issparse(X) and X.shape[0] * X.shape[1] > _MOST_SPARSE_CELLS):
        return _plain_linear(problem.regression, sparse.issparse(X)).fit(X, problem.y, linear__sample_weight=weights)
    sample = sampled(problem)
    splits = enough_of(sample.splits)
    folds = Folds(goal_of(sample), splits, [table_of(sample, columns)] * len(splits), len(columns))
    models = [MEMBERS[name](random_state=0) for name in names]
    tuned = [(model.as_regressor() if problem.regression else model).tuned(folds) for model in models]
    if len(tuned) > 1:
        tuned.sort(key=lambda trial: row_losses(trial[1], folds.tested).sum())
    best = tuned[0][0].fit(X, problem.y, weights)
    return best if problem.regression else _WithDecisions(best)


def sampled(problem: Problem) -> Problem:
    """Return the problem on enough rows to choose by."""
    if len(problem.y) <= _MOST_ROWS:
        return problem
    return problem.on_rows(np.sort(np.random.default_rng(0).permutation(len(problem.y))[:_MOST_ROWS]))


def _plain_linear(regression: bool, is_sparse: bool) -> Any:
    """Return scikit-learn's linear model with its default penalty, which needs no dense copy and no axes."""
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.pipeline import Pipeline
    from sklearn.preprocessing import MaxAbsScaler, StandardScaler

    linear = Ridge(solver="lsqr") if regression else LogisticRegression(max_iter=1000)
    scaler = MaxAbsScaler() if is_sparse else StandardScaler()
    impute = SimpleImputer(strategy="constant" if is_sparse else "mean", keep_empty_features=True)
    return Pipeline([("impute", impute), ("scale", scaler), ("linear", linear)])


class _WithDecisions(ClassifierMixin, BaseEstimator):
    """A fitted classifier whose log odds serve the scorers that ask for decision values."""

    def __init__(self, fitted: Any) -> None:
        self.fitted, self.classes_ = fitted, fitted.classes_

    def predict(self, X: Any) -> NDArray[Any]:
        return self.fitted.predict(X)

    def predict_proba(self, X: Any) -> Floats:
        return self.fitted.predict_proba(X)

    def decision_function(self, X: Any) -> Floats:
        logs = np.log(np.maximum(self.predict_proba(X), np.finfo(float).tiny))
        return logs[:, 1] - logs[:, 0] if len(self.classes_) == 2 else logs
