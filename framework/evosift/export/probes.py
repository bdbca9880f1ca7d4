"""Made-up rows to check an export on, since a stored model comes without its data."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift.data.dataset import Layout
from evosift.export.inputs import Inputs

GAPS, SHORT = "rows with gaps", "short signals"
_MOST_ROWS, _FEWEST_ROWS, _USUAL_CELLS = 200, 8, 2**19


def probes_for(inputs: Inputs, layout: Layout) -> dict[str, Any]:
    """Return tables of ordinary rows, and of each sort of odd ones, by what they are."""
    rng = np.random.default_rng(0)
    n_rows = int(np.clip(_USUAL_CELLS // inputs.width, _FEWEST_ROWS, _MOST_ROWS))
    ordinary, with_gaps = (_ordinary(inputs, layout, n_rows, rng) for _ in range(2))
    probes = {"ordinary rows": ordinary, GAPS: with_gaps.mask(rng.random(with_gaps.shape) < 0.2)}
    if texts := [inputs.names[column] for column in inputs.apart if inputs.names[column] in inputs.texts]:
        unknown = ordinary[texts].mask(rng.random((n_rows, len(texts))) < 0.4, "a level that training never met")
        probes["rows with unknown levels"] = ordinary.assign(**unknown)
    if (shape := layout.sample_shape) and (len(shape) == 1 or layout.channels):
        times = np.arange(inputs.width) // (len(layout.channels) or 1)
        lengths = rng.integers(shape[0] // 2 + 1, shape[0] + 1, (n_rows, 1))
        probes[SHORT] = ordinary.mask((times >= lengths) & (times < shape[0]))
    return probes


def _ordinary(inputs: Inputs, layout: Layout, n_rows: int, rng: np.random.Generator) -> Any:
    import pandas as pd

    noise = rng.normal(size=(n_rows, inputs.width))
    if layout.sample_shape:
        noise = _smoothed(noise, len(layout.channels) or 1, rng)
    noise *= 2 ** rng.uniform(-2, 1, (n_rows, 1))
    values = np.nan_to_num(inputs.centres) + np.nan_to_num(inputs.spreads, nan=1, posinf=1) * noise
    table = pd.DataFrame(values, columns=list(inputs.names))
    for column, name in enumerate(inputs.names):
        if name in inputs.texts or column in inputs.levels:
            levels = np.array(inputs.levels.get(column) or [np.nan], object if name in inputs.texts else float)
            table[name] = pd.Series(rng.choice(levels, n_rows), dtype=levels.dtype)
    return table


def _smoothed(noise: NDArray[np.float64], n_channels: int, rng: np.random.Generator) -> NDArray[np.float64]:
    """Make successive samples alike, each row to a degree of its own, as those of real signals are."""
    from scipy.signal import lfilter

    for row, memory in zip(noise, 1 - 10 ** rng.uniform(-2.5, 0, len(noise)), strict=True):
        row[:] = lfilter([np.sqrt(1 - memory**2)], np.r_[1, np.zeros(n_channels - 1), -memory], row)
    return noise
