"""The channels of signals: those that headings such as acc_x_0 name, and those that new signals need."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift import InputError, Layout
from evosift_plugins.datasets.formats.cells import name_key
from evosift_plugins.datasets.messages import listed

_NUMBER = re.compile(r"(\d+(?:\.\d+)?)")
_MARK_OF_TIME = re.compile(r"(^|[\W_]+)t?$")  # What leads up to the number in acc_x_0, acc_x[0] or acc_x_t0.
_FEWEST_SAMPLES = 4


def headed_channels(headings: Sequence[str]) -> dict[str, list[str]]:
    """Return the headings of each channel in the order of time, or nothing unless all are of equally long channels."""
    parts = {heading: _NUMBER.split(heading) for heading in headings}
    if not parts or (n_parts := min(map(len, parts.values()))) == 1:
        return {}
    readings = [_by_number(parts, place) for place in (*range(-2, -n_parts, -2), 1)]
    return min(filter(None, readings), key=len, default={})  # A signal has more samples than channels.


def _by_number(parts: dict[str, list[str]], time: int) -> dict[str, list[str]]:
    """Take the number at one place of each split heading for the time, and the rest for the channel."""
    channels: dict[str, dict[float, str]] = {}
    for heading, own in parts.items():
        before, after = _MARK_OF_TIME.sub("", "".join(own[:time])), "".join(own[time + 1 :]).lstrip("])")
        channels.setdefault((before + after).strip("_ .-"), {})[float(own[time])] = heading
    times = sorted(next(iter(channels.values())))
    are_alike = all(sorted(own) == times and re.search(r"[^\W\d_]", name) for name, own in channels.items())
    if not are_alike or len(times) < _FEWEST_SAMPLES or len(times) * len(channels) != len(parts):
        return {}
    return {name: [own[time] for time in times] for name, own in channels.items()}


def needed_channels(layout: Layout) -> list[str]:
    """Return the channels that a model reads. It says so in the layout that it gives its reader."""
    return list(layout.reading.get("needed_channels", layout.channels))


def find_channels(wanted: Sequence[str], offered: Sequence[str], place: str) -> list[str]:
    """Return the offered name of each wanted channel, which may differ in case and spaces."""
    by_key = {name_key(name): name for name in offered}
    found = [name if name in offered else by_key.get(name_key(name)) for name in wanted]
    if absent := [repr(name) for name, own in zip(wanted, found, strict=True) if own is None]:
        raise InputError(f"{place} lacks the channel(s) {listed(absent)}, which the model reads: add them.")
    return [own for own in found if own is not None]


def with_all_channels(signal: NDArray[Any], layout: Layout) -> NDArray[Any]:
    """Give a signal of only the needed channels the others too, as zeros. Any other signal stays as it is."""
    needed = needed_channels(layout)
    if signal.shape[1] != len(needed) or len(needed) == len(layout.channels):
        return signal
    whole = np.zeros((len(signal), len(layout.channels)))
    whole[:, [layout.channels.index(name) for name in needed]] = signal
    return whole
