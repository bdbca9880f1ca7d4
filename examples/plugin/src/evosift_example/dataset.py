"""A dataset, and the reader that `task=apply` uses for new rows of it."""

from typing import Annotated

import numpy as np

from evosift import Dataset, InputError, Layout, NewRows, NonNegative, Range

LENGTH = 64
CYCLES = {"low": 5, "middle": 9, "high": 14}


def tones(*, n_rows: Annotated[int, Range(30)] = 150, noise: NonNegative = 1.5, seed: int = 0) -> Dataset:
    """Noisy sine waves of three pitches, each with a random phase."""
    rng = np.random.default_rng(seed)
    y = np.resize(list(CYCLES), n_rows)
    angles = np.outer([CYCLES[pitch] for pitch in y], np.arange(LENGTH)) * 2 * np.pi / LENGTH
    X = np.sin(angles + rng.uniform(0, 2 * np.pi, (n_rows, 1))) + rng.normal(0, noise, angles.shape)
    names = tuple(f"t{sample}" for sample in range(LENGTH))
    return Dataset(X=X, y=y, feature_names=names, kind="signals", sample_shape=(LENGTH,), target_name="pitch")


def read_tones(layout: Layout, /, *, path: str) -> NewRows:
    """Read one signal from each line of a text file."""
    X = np.loadtxt(path, ndmin=2)
    if X.shape[1] != len(layout.feature_names):
        raise InputError(f"{path} has {X.shape[1]} numbers a line: give it {len(layout.feature_names)}.")
    return NewRows(X, ids=np.arange(1, len(X) + 1))
