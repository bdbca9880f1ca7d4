"""Signals with channels: their flat rows, and what the columns of those are called."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift.errors import InputError


def has_channels(X: Any) -> bool:
    """Tell whether `X` is rows x channels x time, as in aeon: an array, or a list of arrays of unequal lengths."""
    return np.ndim(X[0]) == 2 if isinstance(X, list | tuple) and len(X) else getattr(X, "ndim", None) == 3


def channels_last(X: Any, length: int | None = None) -> NDArray[np.float64]:
    """Turn rows x channels x time into rows x time x channels. Longer signals are cut, and shorter ones end in NaN."""
    if not has_channels(X) or not len(X) or len({np.shape(signal)[:-1] for signal in X}) != 1:
        raise InputError("Give signals as rows x channels x time, each with the same channels.")
    length = length or max(np.shape(signal)[1] for signal in X)
    signals = np.full((len(X), length, len(X[0])), np.nan)
    for row, signal in zip(signals, X, strict=True):
        row[: np.shape(signal)[1]] = np.transpose(signal)[:length]
    return signals


def channel_names(given: Sequence[str], shape: tuple[int, ...]) -> tuple[str, ...]:
    """Check the names of a signal's channels, or make them up."""
    n_channels = (*shape, 1)[1]
    if not given:
        return tuple(f"ch{channel}" for channel in range(n_channels)) if len(shape) > 1 else ()
    if len(set(given)) != n_channels or len(given) != n_channels:
        raise InputError(f"A sample_shape of {shape}, which is (length, channels), needs {n_channels} channel name(s).")
    return tuple(given)


def sample_names(length: int, channels: Sequence[str]) -> tuple[str, ...]:
    """Name the samples in C order: t12 in a lone signal, t12_ch0 in a numbered channel, acc_x_12 in a named one."""
    if not channels:
        return tuple(f"t{time}" for time in range(length))
    if tuple(channels) == channel_names((), (length, len(channels))):
        return tuple(f"t{time}_{channel}" for time in range(length) for channel in channels)
    return tuple(f"{channel}_{time}" for time in range(length) for channel in channels)
