"""The probability from which a model of two classes answers with the positive one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import FixedThresholdClassifier


@dataclass(frozen=True)
class Threshold:
    """A row is called `positive` if that class's probability is `value` or more. `aim` says how that was chosen."""

    positive: Any
    value: float
    aim: str = ""

    def decide(self, probabilities: NDArray[Any], classes: NDArray[Any]) -> NDArray[Any]:
        """Return a class for each row of the probabilities of two `classes`."""
        place = classes.tolist().index(self.positive)
        return classes[np.where(probabilities[:, place] >= self.value, place, 1 - place)]

    def applied_to(self, fitted: Any) -> FixedThresholdClassifier:
        """Return a fitted classifier as the last step of a user's Pipeline, which then decides in the same way."""
        options = {"threshold": self.value, "pos_label": self.positive, "response_method": "predict_proba"}
        deciding = FixedThresholdClassifier(fitted, **options)
        deciding.estimator_ = fitted
        return deciding
