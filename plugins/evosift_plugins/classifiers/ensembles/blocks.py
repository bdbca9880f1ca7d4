"""From APCC's `blocks` option to the block of each column."""

import numbers
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from evosift import InputError, unknown
from evosift.scoring import Indices

_BAND = re.compile(r"(.*level\d+_band[\dx]+)_pos[\dx]+")  # How the wavelet extractors name a coefficient.


def block_labels(blocks: Any, feature_names: Sequence[Any]) -> list[str] | None:
    """Return the name of each column's block, or None where every column is its own."""
    names = [str(name) for name in feature_names]
    if blocks is None:
        return None
    if isinstance(blocks, numbers.Integral):
        return [f"block{column // int(blocks) + 1}" for column in range(len(names))]
    if isinstance(blocks, str):
        matches = [_BAND.fullmatch(name) for name in names]
        if not any(matches):
            raise InputError(
                f"blocks='bands' needs wavelet features with names like level3_band0_pos5, not {names[0]!r}: "
                "use a wavelet extractor, in a Pipeline with set_output(transform='pandas')."
            )
        return [match[1] if match else name for match, name in zip(matches, names, strict=True)]
    if isinstance(blocks, Mapping):
        return _group_labels(blocks, names)
    if len(blocks) != len(names):
        raise InputError(f"blocks has {len(blocks)} labels for {len(names)} columns: give one for each.")
    return [str(label) for label in blocks]


def _group_labels(groups: Mapping[Any, Any], names: list[str]) -> list[str]:
    positions = {name: column for column, name in enumerate(names)}
    found: dict[int, str] = {}
    for group, members in groups.items():
        for member in members if np.iterable(members) and not isinstance(members, str) else [members]:
            is_position = isinstance(member, numbers.Integral) and 0 <= int(member) < len(names)
            if not is_position and str(member) not in positions:
                raise unknown(f"column of block {group!r}:", member, names)
            column = int(member) if is_position else positions[str(member)]
            if found.setdefault(column, str(group)) != str(group):
                raise InputError(
                    f"Column {names[column]!r} is in the blocks {found[column]!r} and {group!r}: keep it in one."
                )
    taken = set(found.values())
    return [found.get(column, f"{name} alone" if name in taken else name) for column, name in enumerate(names)]


def block_numbers(labels: Sequence[str] | None, n_columns: int) -> Indices:
    """Return a number for each column, equal within a block."""
    return np.arange(n_columns) if labels is None else np.unique(labels, return_inverse=True)[1]


def split_into_blocks(columns: Indices, numbers_of: Indices) -> list[tuple[int, ...]]:
    """Gather `columns` by their block numbers, in the order of each block's first column."""
    blocks: dict[int, list[int]] = {}
    for column, number in zip(columns.tolist(), numbers_of[columns].tolist(), strict=True):
        blocks.setdefault(number, []).append(column)
    return [tuple(block) for block in blocks.values()]
