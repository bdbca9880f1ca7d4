"""Orthogonal wavelet filters by name, or by the angles of their lattice."""

import re
from functools import lru_cache

import numpy as np

from evosift import InputError
from evosift_plugins.extractors.base import Floats, Indices
from evosift_plugins.extractors.lattice import Angles, lattice_taps

Wavelet = str | Angles
Filtering = tuple[Indices, Indices, Floats]
"""The places in a line that `kernels.filter_lines` reads and writes, and its two filters."""

AUTO_FILTERS = (*(f"db{n}" for n in range(1, 11)), *(f"coif{n}" for n in range(1, 6)), "sym4", "sym8")


def filter_name(name: str) -> str:
    """Return PyWavelets' name for an orthogonal filter, which may be given by its taps, as C06 or D10."""
    import pywt

    found = name.lower()
    if by_taps := re.fullmatch(r"([cd])(\d{1,3})", found):
        family, taps_per_order = ("coif", 6) if by_taps[1] == "c" else ("db", 2)
        found = f"{family}{int(by_taps[2]) / taps_per_order:g}"
    families = [pywt.wavelist(family) for family in ("haar", "db", "sym", "coif")]
    if any(found in names for names in families):
        return found
    problem = "is not orthogonal" if found in pywt.wavelist() else "is unknown"
    ranges = ", ".join(f"{names[0]} to {names[-1]}" for names in families[1:])
    raise InputError(
        f"The wavelet {name!r} {problem}: choose auto, evolved, haar, {ranges}, or a name by taps such as C06 or D10."
    )


@lru_cache(maxsize=128)
def filter_bank(wavelet: Wavelet) -> Floats:
    """Return the low-pass and high-pass taps, orthogonal to rounding error, as tabled symlets are not."""
    import pywt

    low = np.array(pywt.Wavelet(wavelet).rec_lo) if isinstance(wavelet, str) else lattice_taps(wavelet)
    n_taps = len(low)
    # One Newton step of least norm on the conditions sum_i h[i] h[i + 2k] = [k == 0].
    lags = range(0, n_taps, 2)
    jacobian = np.array([(np.eye(n_taps, k=lag) + np.eye(n_taps, k=-lag)) @ low for lag in lags])
    defect = jacobian @ low / 2 - np.eye(len(lags))[0]
    if np.abs(defect).max() > 1e-15:
        low -= np.linalg.lstsq(jacobian, defect, rcond=1e-5)[0]
    return np.array([low, pywt.qmf(low)])


def splitting(wavelet: Wavelet, length: int) -> Filtering:
    """Turn a line into its low-pass half and then its high-pass half, as `pywt.dwt` does by "periodization"."""
    bank = filter_bank(wavelet)
    reach = bank.shape[1] // 2 - 1
    places = np.arange(length)
    return places.take(np.arange(-reach, length + reach), mode="wrap"), places.reshape(2, -1).ravel("F"), bank


def merging(wavelet: Wavelet, length: int) -> Filtering:
    """Undo `splitting`, by its transpose: each of two filters draws on both halves for every other sample."""
    samples, halves, bank = splitting(wavelet, length)
    phases = np.array([bank[:, phase::2][:, ::-1].T.ravel() for phase in (0, 1)])
    return halves.take(np.arange(2 - bank.shape[1], length), mode="wrap"), samples[:length], phases


def delays(wavelet: Wavelet) -> Floats:
    """Return how far past the middle of its two samples a low-pass and a high-pass atom is centred."""
    bank = filter_bank(wavelet)
    return np.square(bank) @ (np.arange(bank.shape[1]) - (bank.shape[1] - 1) / 2)
