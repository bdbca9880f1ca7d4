"""A fast evaluator for scikit-learn's LogisticRegression."""

from typing import Any

from sklearn.linear_model import LogisticRegression

from evosift.scoring import Evaluator, FoldedData

_FOLLOWED = ("C", "alpha", "tol", "max_iter", "fit_intercept", "class_weight", "random_state")


def logistic_evaluator(estimator: Any, data: FoldedData) -> Evaluator | None:
    """Return an evaluator for the default penalty and solver, unless the solver struggles on this data."""
    if type(estimator) is not LogisticRegression or estimator.class_weight not in (None, "balanced"):
        return None
    settings = estimator.get_params()
    if any(
        settings[name] != value for name, value in LogisticRegression().get_params().items() if name not in _FOLLOWED
    ):
        return None
    from evosift_plugins.classifiers.parametric.logistic.evaluator import LogisticEvaluator  # numba is slow to import.

    evaluator = LogisticEvaluator(estimator, data)
    return evaluator if evaluator.follows_the_estimator() else None
