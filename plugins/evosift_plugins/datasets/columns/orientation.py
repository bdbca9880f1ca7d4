"""Tables with a feature in each row and a sample in each column, as omics data are published."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import ks_2samp, spearmanr

from evosift import InputError
from evosift_plugins.datasets.columns.identifiers import kind_of
from evosift_plugins.datasets.formats.cells import UNNAMED_INDEX, Cells, distinct_names, renamed
from evosift_plugins.datasets.formats.values import tidy
from evosift_plugins.datasets.limits import check_columns
from evosift_plugins.datasets.messages import listed

_PROBED_COLUMNS = 20
_PROBED_ROWS = 2000
_DATE_OR_TIME = re.compile(r"\d+([-/.: ]\w+[-/. ]|[-/:])\d+")
_YEAR = re.compile(r"(19|20)\d\d")


def transposed(cells: Cells) -> Cells:
    """Make each column a row. The header names the rows, and the first column that is no sample the features."""
    if cells.matrix is not None:
        raise InputError(
            f"{cells.path.name} holds a matrix, which is turned to fit its labels: drop dataset.transpose."
        )
    check_columns(cells.path.name, len(cells), "save fewer rows")
    parsed = {name: cells.parse(name) for name in cells.columns}
    annotations = [name for name in parsed if 2 * parsed[name].words.total() > len(cells)]
    first = next(iter(cells.columns))
    first_is_sample = not parsed[first].words and (not cells.named or kind_of(cells, first) == "fractions")
    naming = next(iter(annotations), None) if first_is_sample else first
    headings = [""] * len(cells) if naming is None else [tidy(cell) for cell in cells.column(naming)]
    samples = [name for name in cells.columns if name != naming]
    annotations = [name for name in annotations if name != naming]
    notes = cells.notes
    if 0 < len(annotations) < len(samples):  # Such as each gene's description.
        samples = [name for name in samples if name not in annotations]
        notes = (*notes, f"Left out as no samples, since they hold words: {listed(annotations)}.")
    if not samples:
        raise InputError(f"{cells.path.name} has one column, but needs one for each sample: set dataset.separator.")

    matrix = np.array([parsed[name].values for name in samples], order="F")
    index, *names = distinct_names([UNNAMED_INDEX, *headings]) if any(headings) else _by_position(len(cells))
    columns: dict[str, Any] = {name: position for position, name in enumerate(names)}
    worded = {row for name in samples if parsed[name].words for row in _rows_of_words(cells, name, parsed[name].values)}
    for row in worded:  # Such as a row of labels.
        columns[names[row]] = np.array([cells.column(name)[row] for name in samples], dtype=object)
    sample_names = np.array([cells.renamed.get(name) or name for name in samples], dtype=object)
    return replace(
        cells,
        columns={index: sample_names} | columns,
        matrix=matrix,
        named=any(headings),
        renamed=renamed(headings, names) if any(headings) else {},
        categorical=(),
        levels={},
        index=(index,),
        target=None,
        weights=None,
        rows=None,
        transposed=True,
        notes=notes,
    )


def _by_position(n_features: int) -> list[str]:
    return [UNNAMED_INDEX, *distinct_names([""] * n_features)]


def _rows_of_words(cells: Cells, name: str, values: NDArray[np.float64]) -> list[int]:
    column = cells.column(name)
    return [row for row in np.flatnonzero(np.isnan(values)).tolist() if tidy(column[row]) not in cells.missing]


def check_orientation(cells: Cells, target: str) -> None:
    """Refuse a table whose rows are named, and whose would-be `target` is just one more column like the others."""
    if cells.matrix is not None or cells.beside or len(cells.columns) < 5:
        return
    first, *others = (name for name in cells.columns if name != target)
    probe = cells.take(np.arange(0, len(cells), -(-len(cells) // _PROBED_ROWS)))
    if _names_rows(probe, first) and _is_one_of_the_samples(probe, target, others, bool(probe.parse(first).words)):
        raise InputError(
            f"{cells.path.name} seems to have a feature in each row, and samples such as {target!r} in its columns: "
            "set dataset.transpose=true, and give any file of labels as dataset.metadata. If it has a sample in "
            "each row, name the target with dataset.target."
        )


def _names_rows(cells: Cells, name: str) -> bool:
    """A gene's symbol may repeat now and then. Dates name the rows of a series."""
    names = cells.text(name, exact=True).levels
    has_fractions = (cells.parse(name).values % 1 > 0).mean() > 0.5
    return len(names) > max(10, 0.8 * len(cells)) and not has_fractions and not all(map(_DATE_OR_TIME.match, names))


def _is_one_of_the_samples(cells: Cells, target: str, others: list[str], rows_have_words: bool) -> bool:
    """Samples have like values, and either like headings (s1, s2) or, over many features, high correlations."""
    stems = {name: re.sub(r"\d+", "#", cells.renamed.get(name, name)) for name in [*others, target]}
    kin = [name for name in others if cells.named and stems[name] == stems[target]]
    values = _measurements(cells, target)
    if values is None:  # A flag may follow each sample's values, under one heading.
        return rows_have_words and 3 <= len(kin) < len(others) and others[1::2] == kin
    stands_out = cells.named and not kin and len({stems[name] for name in others}) == 1
    if stands_out or _YEAR.fullmatch(target):
        return False
    probed = (_measurements(cells, name) for name in others[:: -(-len(others) // _PROBED_COLUMNS)])
    measured = [own for own in probed if own is not None]
    alike = [own for own in measured if ks_2samp(own, values, nan_policy="omit", method="asymp").statistic < 0.35]
    if len(alike) < max(3, 0.7 * len(measured)):
        return False
    if rows_have_words and len(kin) >= 2:
        return True
    correlations = [spearmanr(own, values, nan_policy="omit").statistic for own in alike]
    return len(cells) >= 200 and len(alike) >= 5 and bool(np.median(correlations) > 0.7)


def _measurements(cells: Cells, name: str) -> NDArray[np.float64] | None:
    """Return a column's numbers, if it has more of them than classes would have."""
    values = cells.parse(name).values
    return values if len(np.unique(values[np.isfinite(values)])) > 10 else None
