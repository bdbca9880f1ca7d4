"""New signals for a stored model: as rows x channels x time, with fewer channels, or too short."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.preprocessing import StandardScaler

from evosift.data.arrays import takes_nan
from evosift.data.dataset import Layout
from evosift.data.signals import channels_last, has_channels
from evosift.errors import InputError
from evosift.model.fitted import FittedProcedure
from evosift.model.preparation import is_identity, leaves


def are_signals(X: Any, layout: Layout) -> bool:
    """Tell rows x channels x time from rows of the layout's own shape, which has the channels last."""
    if _length_of(layout) is None or not has_channels(X):
        return False
    if (shape := np.shape(X[0])) == layout.sample_shape == shape[::-1]:
        raise InputError(
            "With as many channels as samples, either axis could be the time: give rows x time x channels, flattened "
            "by X.reshape(len(X), -1)."
        )
    return shape != layout.sample_shape


def flat_signals(X: Any, layout: Layout, needed: list[str]) -> NDArray[np.float64]:
    """Return the layout's rows for signals with all its channels, or only the `needed` ones."""
    given, n_channels = channels_last(X, _length_of(layout)), len(layout.channels) or 1
    if given.shape[2] == n_channels:
        return given.reshape(len(given), -1)
    if given.shape[2] != len(needed):
        fewer = f", or only {', '.join(needed)}" if 0 < len(needed) < n_channels else ""
        raise InputError(
            f"The signals have {given.shape[2]} channel(s) along axis 1, but the model takes {n_channels}{fewer}: "
            "give rows x channels x time."
        )
    signals = np.repeat(0 * given[:, :, :1], n_channels, axis=2)  # The others end where the first does.
    signals[:, :, list(map(layout.channels.index, needed))] = given
    return signals.reshape(len(signals), -1)


def refuse_short_signals(X: Any, layout: Layout, fitted: FittedProcedure) -> None:
    """An extractor that never met a short signal may have no step before it that fills the end."""
    if (length := _length_of(layout)) is None or fitted.sources is not None or sparse.issparse(X):
        return
    steps = (step for step in leaves(fitted.before) if not isinstance(step, StandardScaler) and not is_identity(step))
    n_short = int(np.isnan(X[:, -1]).sum()) if X.dtype.kind == "f" else 0
    if n_short and not takes_nan(next(steps, fitted.estimator)):
        raise InputError(
            f"{n_short:,} new signal(s) are shorter than the {length:,} samples that this model needs: train with "
            "extractor=pooled, which takes any length, or on shorter signals."
        )


def _length_of(layout: Layout) -> int | None:
    """Return the samples in a row, if it is a signal and nothing else."""
    shape = layout.sample_shape or ()
    return shape[0] if (len(shape) == 1 or layout.channels) and not layout.n_side_columns else None
