"""Which columns of a test file, or of new signals, hold the samples and the labels."""

from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from evosift import InputError
from evosift_plugins.datasets.columns.channels import find_channels, headed_channels
from evosift_plugins.datasets.columns.identifiers import called_by_one_of, holds_row_names
from evosift_plugins.datasets.columns.labels import (
    target_by_name,
)
from evosift_plugins.datasets.columns.matching import align, without_added_names
from evosift_plugins.datasets.columns.numbering import in_counted_order, unnumbered
from evosift_plugins.datasets.columns.weights import weighted_by
from evosift_plugins.datasets.formats.cells import SERIES, Cells, name_key
from evosift_plugins.datasets.formats.options import Column, Format
from evosift_plugins.datasets.formats.series import read_series


def read_like(
    path: Path, form: Format, source: dict[str, Any], channels: list[str], weights: Column | None = None
) -> tuple[Cells, list[str], dict[str, list[str]]]:
    """Return another file's columns under the training file's names, those of its samples, and those by channel.

    `channels` are the ones to read, if the training file's headings named any.
    """
    cells, _ = read_series(path, form, source["channel_axis"])
    if weights is not None:
        cells = weighted_by(cells, name := cells.find(weights, "weights"))
        if cells.named and name not in source["columns"]:
            cells = cells.under({own: own for own in cells.columns if own != name})
    cells = without_added_names(cells, source)
    if channels and cells.named and SERIES not in cells.columns:
        return _by_channel(cells, source, channels)
    cells, samples = _matched(cells, source)
    if channels and len(samples) == len(source["samples"]):  # Without headings, in the training file's order.
        own = dict(zip(source["samples"], samples, strict=True))
        return cells, samples, {name: [own[h] for h in hs] for name, hs in headed_channels(source["samples"]).items()}
    return cells, samples, {}


def _by_channel(
    cells: Cells, source: dict[str, Any], channels: list[str]
) -> tuple[Cells, list[str], dict[str, list[str]]]:
    """Find some channels by their headings. They may have another length than in training."""
    stems = tuple(map(name_key, source["headed"]))
    others = set(source["columns"]).difference(source["samples"])
    around = set(map(cells.match, others))
    numbered = [name for name in cells.columns if name not in around and any(map(str.isdigit, name))]
    offered = headed_channels([name for name in numbered if any(stem in name_key(name) for stem in stems)])
    if numbered and not offered:
        raise InputError(f"The headings of {cells.path.name} give no channels of one length: use the training file's.")
    headed = {name: offered[name] for name in find_channels(channels, list(offered), cells.path.name)}
    samples = list(chain(*headed.values()))
    return align(cells, source | {"columns": [*sorted(others), *samples]}, samples), samples, headed


def _matched(cells: Cells, source: dict[str, Any]) -> tuple[Cells, list[str]]:
    path, target, samples = cells.path, source["target"], source["samples"]
    own = [name for name in cells.columns if name not in cells.beside and name != SERIES]
    candidates = list(cells.beside) or own
    ends = candidates[:1] + candidates[-1:]
    if source["columns"][-1] == target:
        ends.reverse()
    label = next((name for name in ends if _holds_labels(cells, name, source["classes"])), None)
    around = set(source["columns"]) - {*samples, SERIES}
    headed = cells.named and source["named"]
    outside = {cells.match(name) for name in around} if headed else set()
    odd = {*unnumbered(own), *(name for name in own if holds_row_names(cells, name))} if cells.named else set()
    odd = odd.difference(map(cells.match, samples)) if headed else odd
    numbered = [name for name in own if name not in outside and name not in odd]
    counted = in_counted_order(numbered) if headed else None
    other_length = counted and len(counted) != len(samples) and in_counted_order(samples) == samples
    if samples and own and not source["ragged"] and not other_length:
        by_name = cells.named and any(map(cells.match, samples)) and (headed or not cells.renamed)
        # The archives' formats differ in the end at which they put the label.
        label_moved = len(around) == 1 and label not in (None, ends[0])
        alike = len(own) == len(source["columns"]) - len(source["beside"]) and not label_moved
        if by_name or (not cells.named and (alike or len(own) == len(samples))):
            return align(cells, source, samples), samples
    # The signals have another length or format, so only the columns around them can be matched.
    if not cells.named and not cells.beside and len(around) > 1 and samples and not source["beside"]:
        raise InputError(f"The columns of {path.name} cannot be matched with the training file's: add a header.")
    found = {name: cells.match(name) for name in around if cells.named or cells.beside}
    found[target] = found.get(target) or target_by_name(cells, ()) or label
    if label in own and found[target] == label and not cells.named:
        cells = replace(cells, notes=(*cells.notes, f"Took {label} of {path.name} for its labels."))
    cells = called_by_one_of(cells, (name for name in own if name in odd and name not in found.values()))
    rest = [name for name in counted or own if name not in found.values() and name not in odd]
    columns = {f"sample {i}": cells.columns[name] for i, name in enumerate(rest)}
    samples = list(columns)
    columns |= {name: cells.columns[c] for name, c in (found | {SERIES: SERIES}).items() if c and c in cells.columns}
    return replace(cells, columns=columns), samples


def _holds_labels(cells: Cells, name: str, classes: list[Any] | None) -> bool:
    if classes is None:
        return name in cells.beside
    known = [str(label) for label in classes]
    return bool(np.isin(cells.text(name, known).strings(), known).mean() > 0.9)
