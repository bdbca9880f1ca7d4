"""How large the values of signals and images are, so that new ones on another scale do not pass in silence."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_PROBED_ROWS = 200
_FACTOR = 8


def amplitude(X: NDArray[np.float64]) -> list[float]:
    """Return the least, the median and the greatest range of values among a spread of the rows."""
    rows = X[:: -(-len(X) // _PROBED_ROWS)]
    return np.quantile(np.nanmax(rows, axis=1) - np.nanmin(rows, axis=1), [0, 0.5, 1]).tolist()


def amplitude_note(X: NDArray[np.float64], reading: dict[str, Any]) -> list[str]:
    """Return the note, if any, on rows whose range is far outside those of the training rows."""
    if not len(X) or "amplitude" not in reading:
        return []
    (least, usual, most), now = reading["amplitude"], amplitude(X)[1]
    if min(least, usual / _FACTOR) <= now <= max(most, usual * _FACTOR):
        return []
    return [f"A new row's values span about {now:.3g}, but a training row's about {usual:.3g}: check their units."]
