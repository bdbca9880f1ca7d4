"""How large the values of signals and images are, so that new ones on another scale do not pass in silence."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift import Layout
from evosift_plugins.datasets.columns.channels import needed_channels

_PROBED_ROWS = 200
_FACTOR = 8


def amplitude(X: NDArray[np.floating]) -> list[float]:
    """Return the least, the median and the greatest range of values among a spread of the rows."""
    rows = X[:: -(-len(X) // _PROBED_ROWS)]
    rows = rows.reshape(len(rows), -1)
    return np.quantile(np.nanmax(rows, axis=1) - np.nanmin(rows, axis=1), [0, 0.5, 1]).tolist()


def amplitude_note(X: NDArray[np.floating], reading: dict[str, Any]) -> list[str]:
    """Return the note, if any, on rows whose range is far outside those of the training rows."""
    if not len(X) or "amplitude" not in reading:
        return []
    (least, usual, most), now = reading["amplitude"], amplitude(X)[1]
    if min(least, usual / _FACTOR) <= now <= max(most, usual * _FACTOR):
        return []
    return [f"A new row's values span about {now:.3g}, but a training row's about {usual:.3g}: check their units."]


def channel_amplitudes(X: NDArray[np.float64]) -> list[list[float]]:
    """Return the `amplitude` of each channel of rows x time x channels."""
    return [amplitude(X[:, :, channel]) for channel in range(X.shape[2])]


def channel_notes(X: NDArray[np.float64], layout: Layout) -> list[str]:
    """Return the `amplitude_note` of each channel that a model reads, or of the whole signal if it knows no more."""
    if len(layout.channels) < 2 or "amplitudes" not in layout.reading:
        return amplitude_note(X, layout.reading)
    places = {name: layout.channels.index(name) for name in needed_channels(layout)}
    return [
        f"In {name!r}: {note}"
        for name, place in places.items()
        for note in amplitude_note(X[:, :, place], {"amplitude": layout.reading["amplitudes"][place]})
    ]
