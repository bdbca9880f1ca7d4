"""Headings that number the samples of a signal, such as s0 to s127 or 400nm to 700nm."""

import re
from collections.abc import Sequence

import numpy as np

from evosift_plugins.datasets.formats.cells import Cells, name_key
from evosift_plugins.datasets.paths import natural

_PROBED_COLUMNS = 20


def unnumbered(names: Sequence[str]) -> list[str]:
    """Return the headings without a digit, if most have one."""
    found = [name for name in names if not re.search(r"\d", name)]
    return found if 2 * len(found) < len(names) else []


def no_samples(cells: Cells, names: Sequence[str]) -> list[str]:
    """Return the number columns, such as "machine" but not "baseline", that both heading and values set apart."""
    if not (doubtful := unnumbered(names)):
        return []
    numbered = [name for name in names if name not in doubtful]
    samples = np.concatenate([_numbers(cells, name) for name in numbered[:: -(-len(numbered) // _PROBED_COLUMNS)]])

    def is_apart(values: np.ndarray) -> bool:
        only_whole = np.ptp(values) > 0 and not (values % 1).any() and np.mean(samples % 1 > 0) > 0.5
        return bool(only_whole or abs(np.median(values) - np.median(samples)) > 2 * np.ptp(samples))

    columns = {name: _numbers(cells, name) for name in doubtful if not cells.parse(name).words}
    return [name for name, values in columns.items() if len(samples) and len(values) and is_apart(values)]


def _numbers(cells: Cells, name: str) -> np.ndarray:
    values = cells.parse(name).values
    return values[np.isfinite(values)]


def in_counted_order(names: Sequence[str]) -> list[str] | None:
    """Return the headings sorted, if they only count the samples from 0 or 1, unlike times or wavelengths."""
    parts = {name: natural(name_key(name)) for name in names}
    if len({tuple(own[::2]) for own in parts.values()}) != 1:
        return None
    ordered = sorted(names, key=parts.__getitem__)
    numbers = [parts[name][1::2] for name in ordered]
    return ordered if any(numbers == [[first + i] for i in range(len(names))] for first in (0, 1)) else None
