"""The range of a callable scorer, found by showing it answers that are all right, and all wrong."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

from evosift.data.arrays import take_rows
from evosift.scoring import Floats, Indices

_DIGITS = 9  # A log loss clips probabilities, and so stops just short of 0.


def probed_limits(
    scorer: Callable[..., float], X: Any, y: NDArray[Any], classes: NDArray[Any] | None, samples: Sequence[Indices]
) -> tuple[float, float]:
    """Return the lowest and the highest score, or infinities for what the trial does not show.

    A limit must be the same on each sample of rows, which that of a total is not. Other mistakes may cost more than
    the ones tried, so the only floor that is believed is the 0 of a score that ends at 1.
    """

    def score_with(shift: int) -> float:
        try:
            scores = {
                round(float(scorer(_answering(y[rows], classes, shift), take_rows(X, rows), y[rows])), _DIGITS)
                for rows in samples
            }
        except Exception:  # A scorer may read anything of a real model, such as its coefficients.
            return np.nan
        return scores.pop() if len(scores) == 1 else np.nan

    if not np.isfinite(best := score_with(0)):
        return -np.inf, np.inf
    is_share = classes is not None and best == 1 and score_with(1) == 0
    return 0.0 if is_share else -np.inf, best


def _answering(y: NDArray[Any], classes: NDArray[Any] | None, shift: int) -> BaseEstimator:
    """Return a model that answers `y`, or for each row the class that is `shift` places further on."""
    if classes is None:
        return _Values(y)
    return _Classes((np.searchsorted(classes, y) + shift) % len(classes), classes)


class _Values(RegressorMixin, BaseEstimator):
    def __init__(self, values: NDArray[Any]) -> None:
        self.values_ = values

    def predict(self, X: Any) -> NDArray[Any]:
        return self.values_


class _Classes(ClassifierMixin, BaseEstimator):
    def __init__(self, codes: Indices, classes: NDArray[Any]) -> None:
        self.codes_, self.classes_ = codes, classes

    def predict(self, X: Any) -> NDArray[Any]:
        return self.classes_[self.codes_]

    def predict_proba(self, X: Any) -> Floats:
        return np.eye(len(self.classes_))[self.codes_]

    def decision_function(self, X: Any) -> Floats:
        decisions = 1e3 * (2 * self.predict_proba(X) - 1)  # Beyond any margin.
        return decisions[:, 1] if len(self.classes_) == 2 else decisions
