"""One file's samples, and how they are brought to one rate."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace
from fractions import Fraction
from itertools import combinations, product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift import InputError
from evosift_plugins.datasets.limits import check_size
from evosift_plugins.datasets.messages import counted, listed

_SAME_RATE = 0.005  # A logger's clock is off by about so much, which is a twelfth of a semitone.
_LARGEST_DENOMINATOR = 1000


@dataclass(frozen=True, eq=False)
class Recording:
    """Samples of shape (length, channels), and what is known of each.

    Attributes
    ----------
    name : Path
        The file, below the folder that the user gave.
    rate : float, optional
        Samples a second, if the file says.
    tick : float, optional
        The step of a clock whose unit is unknown.
    labels : array of shape (length,), optional
        Numbers, with NaN for no label: the target itself, or a position in the list of the classes.
    beside : dict
        Other columns that rarely change, such as a subject's name.
    """

    name: Path
    samples: NDArray[np.float64]
    rate: float | None = None
    tick: float | None = None
    labels: NDArray[np.float64] | None = None
    beside: dict[str, NDArray[Any]] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.samples)

    def at_rate(self, rate: float) -> Recording:
        """Return the same sound with another number of samples a second, filtered against aliasing."""
        from scipy.signal import resample_poly

        assert self.rate is not None
        ratio = Fraction(rate / self.rate).limit_denominator(max(_LARGEST_DENOMINATOR, round(self.rate / rate) * 100))
        check_size(
            f"{self.name} at {rate:g} Hz",
            (self.samples.size * ratio.numerator // ratio.denominator,),
            "lower dataset.rate",
        )
        mean = self.samples.mean(axis=0)  # The filter would leave a ripple on an offset, such as gravity.
        samples = mean + resample_poly(self.samples - mean, *ratio.as_integer_ratio(), padtype="edge")
        nearest = np.minimum(np.arange(len(samples)) * ratio.denominator // ratio.numerator, len(self) - 1)
        labels = None if self.labels is None else self.labels[nearest]
        beside = {name: values[nearest] for name, values in self.beside.items()}
        return replace(self, samples=samples, rate=rate, labels=labels, beside=beside)


def common_rate(recordings: list[Recording]) -> float | None:
    """Return the lowest rate. At any higher one, the band that some files lack would tell them apart."""
    rates = [recording.rate for recording in recordings if recording.rate is not None]
    if rates and (unknown := [recording.name for recording in recordings if recording.rate is None]):
        raise InputError(f"The rate of {listed(unknown)} is unknown, unlike that of the others: set dataset.rate.")
    return min(rates, default=None)


def common_tick(recordings: list[Recording]) -> float | None:
    """Return the commonest step of the clocks whose unit is unknown."""
    ticks = Counter(recording.tick for recording in recordings if recording.tick is not None)
    return max(ticks, key=ticks.__getitem__, default=None)


def at_one_rate(
    recordings: list[Recording], rate: float | None, tick: float | None, notes: list[str]
) -> list[Recording]:
    """Convert the recordings whose rate is known to be another, and refuse those whose clock only ticks otherwise."""
    if odd := [f"{own.name} ({own.tick:g})" for own in recordings if _differs(own.tick, tick)]:
        raise InputError(
            f"The clock steps by {tick:g} in training, but not in {listed(odd)}. To have such files converted, put "
            "the unit into the clock's heading in all files, as in time_ms."
        )
    if rate is None:
        return recordings
    if others := [f"{own.name} ({own.rate:g} Hz)" for own in recordings if _differs(own.rate, rate)]:
        notes.append(f"Converted {counted(len(others), 'recording')} to {rate:g} Hz: {listed(others)}.")
    return [own.at_rate(rate) if _differs(own.rate, rate) else own for own in recordings]


def rate_by_class_note(recordings: list[Recording]) -> list[str]:
    """Return the note, if any, on classes that share no rate. Conversion leaves traces, as another device does."""
    rates = defaultdict(set)
    for own in recordings:
        if own.rate and own.labels is not None and np.ptp(own.labels) == 0:
            rates[own.labels[0]].add(own.rate)
    if not any(all(_differs(*pair) for pair in product(a, b)) for a, b in combinations(rates.values(), 2)):
        return []
    return ["Some classes were recorded at other rates than others, so a model may tell them apart by the device."]


def _differs(own: float | None, wanted: float | None) -> bool:
    return own is not None and wanted is not None and abs(own / wanted - 1) > _SAME_RATE
