"""Headings that number the samples of a signal, such as s0 to s127 or 400nm to 700nm."""

import re
from collections import Counter
from collections.abc import Sequence

from evosift_plugins.datasets.cells import name_key
from evosift_plugins.datasets.common import natural

_NUMBER = re.compile(r"[-+]?\d+([.,]\d+)?(e[-+]?\d+)?")
_BLANKS = {"column#", "unnamed:#"}
_FEWEST = 4


def _pattern(name: str) -> str:
    return _NUMBER.sub("#", name_key(name))


def off_pattern(names: Sequence[str]) -> list[str]:
    """Return the headings, such as "machine" or "age", that stand alone among numbered ones."""
    patterns = list(map(_pattern, names))
    counts = Counter(patterns)
    series = {pattern for pattern, count in counts.items() if count >= _FEWEST}
    # One heading over all the samples leaves the others blank; repeated, it reads "x", "x_2", "x_3".
    if series & _BLANKS or 2 * sum(counts[pattern] for pattern in series) <= len(names):
        return []
    firsts = {pattern.removesuffix("#").rstrip(".") for pattern in series}
    return [name for name, pattern in zip(names, patterns, strict=True) if pattern not in series | firsts]


def in_counted_order(names: Sequence[str]) -> list[str] | None:
    """Return the headings sorted, if they only count the samples from 0 or 1, unlike times or wavelengths."""
    if len(set(map(_pattern, names))) != 1:
        return None
    ordered = sorted(names, key=lambda name: natural(name_key(name)))
    numbers = [natural(name)[1::2] for name in ordered]
    return ordered if any(numbers == [[first + i] for i in range(len(names))] for first in (0, 1)) else None
