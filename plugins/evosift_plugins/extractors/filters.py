"""Orthogonal wavelet filters by name, and one periodic filtering step with its inverse."""

import re
from functools import lru_cache
from typing import Any

import numpy as np

from evosift import InputError
from evosift_plugins.extractors.base import Floats

THESIS_FILTERS = (*(f"C{taps:02}" for taps in range(6, 31, 6)), *(f"D{taps:02}" for taps in range(2, 21, 2)))
AUTO_FILTERS = (*(f"db{n}" for n in range(1, 11)), *(f"coif{n}" for n in range(1, 6)), "sym4", "sym8")

# Up to this length, a product with the step's matrix is faster than PyWavelets' own convolution.
_LONGEST_MATRIX = 256
_MODE = "periodization"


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
        f"The wavelet {name!r} {problem}: choose auto, haar, {ranges}, or a name by taps such as C06 or D10."
    )


@lru_cache(maxsize=128)
def _wavelet(name: str) -> Any:
    """Return the filter bank, made orthogonal to rounding error: the tables of symlets are off by 1e-11."""
    import pywt

    low = np.array(pywt.Wavelet(name).rec_lo)
    n_taps = len(low)
    # One Newton step of least norm on the conditions sum_i h[i] h[i + 2k] = [k == 0].
    lags = range(0, n_taps, 2)
    jacobian = np.array([(np.eye(n_taps, k=lag) + np.eye(n_taps, k=-lag)) @ low for lag in lags])
    defect = jacobian @ low / 2 - np.eye(len(lags))[0]
    if np.abs(defect).max() > 1e-15:
        low -= np.linalg.lstsq(jacobian, defect, rcond=1e-5)[0]
    high = pywt.qmf(low)
    return pywt.Wavelet(name, filter_bank=[low[::-1], high[::-1], low, high])


@lru_cache(maxsize=128)
def _matrix(name: str, length: int) -> Floats:
    import pywt

    return np.vstack(pywt.dwt(np.eye(length), _wavelet(name), _MODE, axis=0))


def split(nodes: Floats, name: str) -> Floats:
    """Replace axis 1 of a 3-D array, of even length, by its low-pass half and then its high-pass half."""
    import pywt

    if nodes.shape[1] <= _LONGEST_MATRIX:
        return _matrix(name, nodes.shape[1]) @ nodes
    return np.concatenate(pywt.dwt(nodes, _wavelet(name), _MODE, axis=1), axis=1)


def merge(nodes: Floats, name: str) -> Floats:
    """Undo `split`."""
    import pywt

    if nodes.shape[1] <= _LONGEST_MATRIX:
        return _matrix(name, nodes.shape[1]).T @ nodes
    return pywt.idwt(*np.split(nodes, 2, axis=1), _wavelet(name), _MODE, axis=1)


def delays(name: str) -> Floats:
    """Return how far past the middle of its two samples a low-pass and a high-pass atom is centred."""
    wavelet = _wavelet(name)
    offsets = np.arange(wavelet.rec_len) - (wavelet.rec_len - 1) / 2
    return np.square([wavelet.rec_lo, wavelet.rec_hi]) @ offsets
