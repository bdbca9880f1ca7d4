"""Orthogonal filters as lattices of rotations: any K angles give one of 2K taps, and every one has such angles.

The filter is a wavelet's, with a high-pass side that is blind to a constant, when its angles sum to pi / 4.
"""

from collections.abc import Sequence

import numpy as np

from evosift_plugins.extractors.base import Floats

Angles = tuple[float, ...]


def lattice_taps(angles: Sequence[float]) -> Floats:
    """Return the low-pass taps. Each stage delays the high-pass filter by two samples and rotates the pair."""
    pair = _rotation(angles[0])
    for angle in angles[1:]:
        pair = _rotation(angle) @ np.array([[*pair[0], 0, 0], [0, 0, *pair[1]]])
    return pair[0]


def lattice_angles(low: Floats) -> Angles:
    """Return the angles of an orthogonal low-pass filter, by undoing the stages from the last."""
    pair, angles = np.array([low, low[::-1] * np.resize([-1, 1], len(low))]), []
    while pair.shape[1] > 2:
        # The right rotation clears the first two high-pass taps. The larger of them gives it more exactly.
        first = pair[:, np.abs(pair[:, :2]).sum(axis=0).argmax()]
        angles.append(float(np.arctan2(-first[1], first[0])))
        pair = _rotation(-angles[-1]) @ pair
        pair = np.array([pair[0, :-2], pair[1, 2:]])
    return (float(np.arctan2(pair[0, 1], pair[0, 0])), *reversed(angles))


def lengthened(angles: Angles) -> Angles:
    """Return the angles of the same filter with two zeros at each end."""
    return (*angles, np.pi / 2, -np.pi / 2)


def _rotation(angle: float) -> Floats:
    return np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
