"""The probability from which a model of two classes answers with the positive one."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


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
