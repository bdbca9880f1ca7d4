"""All checks of a table, and what they come to."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from evosift.data.arrays import as_floats, as_numbers, column_names, is_frame
from evosift.data.dependence.clocks import find_clock, run_one_way
from evosift.data.dependence.columns import Column, columns_at, likely_identifiers, spread_out
from evosift.data.dependence.copies import find_copies
from evosift.data.dependence.findings import Finding, Indices, can_hold_out, joined, pairs_within
from evosift.data.dependence.likeness import Probes
from evosift.data.dependence.order import cut_into_stretches, find_order, has_one_run_each
from evosift.data.dependence.overlap import find_windows
from evosift.data.dependence.subjects import find_subjects
from evosift.data.rows import Rows

_PROBES = 48
_MOST_PROBED_VALUES = 1_500_000
_STRETCHES = 5
_MOST_TIMES = 3
_MOST_CLOCKS = 8
_RELATED = 0.2


@dataclass(frozen=True, eq=False)
class Dependence:
    """What the checks found.

    Attributes
    ----------
    findings : tuple of Finding
    clock : Column, optional
        What says best when each row was taken.
    """

    findings: tuple[Finding, ...] = ()
    clock: Column | None = None

    @property
    def groups(self) -> Indices | None:
        """The rows to hold out together. Each finding's groups take in those of the earlier ones."""
        return next((finding.groups for finding in reversed(self.findings) if finding.groups is not None), None)

    @property
    def spans(self) -> Indices | None:
        return next((f.spans for f in self.findings if f.spans is not None and f.groups is not None), None)

    @property
    def left_out(self) -> list[str]:
        return [name for finding in self.findings for name in finding.columns]

    def applied_to(self, rows: Rows) -> Rows:
        """Return the rows with the groups that were found, unless they have the user's own."""
        if rows.groups is not None or self.groups is None:
            return rows
        return replace(rows, groups=self.groups, groups_are_found=True, spans=self.spans)

    def without(self, doubted: Finding) -> Dependence:
        """Return what would hold if the user overruled a finding: all about the rows, or one about a column."""
        if doubted.pairs is None:
            return replace(self, findings=tuple(finding for finding in self.findings if finding is not doubted))
        return Dependence(tuple(finding for finding in self.findings if finding.pairs is None), clock=self.clock)


def examine(
    rows: Rows,
    *,
    names: Sequence[str] | None = None,
    clues: Mapping[str, Any] | None = None,
    keep: Collection[str] = (),
    independent: bool = False,
    group_copies: bool = True,
    can_leave_out: bool = True,
) -> Dependence:
    """Look for dependent rows beyond the groups of `rows`, and for clocks.

    `clues` are columns beside the features, such as dates and identifiers. Those in `keep` are features whatever they
    look like. `independent` leaves only the search for clocks. Unless the model `can_leave_out` a column, a clock is
    judged as any feature is.

    Notes
    -----
    Likeness is the correlation of a column's ranks between two rows, after taking away what the target explains. A
    heading such as `patient` or `visit_id` is only a hint.

    - Copies: rows are equal more often than chance allows, or one class's repeat whole. They stay in one fold.
    - Overlapping windows: a quarter of the rows begin with another's values at one offset. Recordings are held out
      whole, or in stretches with the overlapping training rows dropped.
    - Subjects: rows that share a value of a column, or the start of a name, are alike: median 0.15, or 0.5 with under
      ten values, or less where they share their target. So are many values that each decide the target of a few rows. A
      measurement, whose neighbouring values are as alike, is not one. They become the groups, and a code is not
      selected.
    - Order: successive rows, in the file or by a date or a clock, are alike in their target and their features (median
      0.3, or less if the target wanders), beyond what sorting by a column explains. They are held out in 5 to 40
      stretches. If the likeness lasts long, the training rows next to a stretch are dropped too.
    - A clock: a date, or a column that counts the rows or rises through them with no thinning at its ends. It is not
      selected.

    In a wide table, identifiers are sought in the first 32 and the last 16 columns and in text, and likeness is judged
    on up to 48 columns.
    """
    X, names = rows.X, names or column_names(rows.X)
    columns = columns_at(X, names, sorted({*likely_identifiers(X), *run_one_way(X)}))
    columns += [Column.of(name, cells, is_feature=False) for name, cells in (_index_of(X) | dict(clues or {})).items()]
    kinds = {c.name: "even" if c.kind == "date" else c.kind == "number" and find_clock(c.values) for c in columns}
    clocks = [column for column in columns if kinds[column.name]]
    clocks.sort(key=lambda column: (column.kind != "date", not _never_repeats(column), column.is_feature))
    n_clocks = sum(clock.is_feature for clock in clocks)
    can_leave_out &= n_clocks < min(X.shape[1], _MOST_CLOCKS)  # A table of clocks is a grid of settings.
    n_probes = int(np.clip(_MOST_PROBED_VALUES // len(rows), _PROBES // 4, _PROBES))
    probed = [column for column in columns_at(X, names, spread_out(X, n_probes)) if not kinds.get(column.name)]
    probed += [clock for clock in clocks if clock.is_feature and (clock.name in keep or not can_leave_out)]
    probes = Probes.of(probed, rows.target)

    free = [column for column in columns if column.name not in keep]
    findings = [
        _clock_finding(column, kinds[column.name] == "even", probes)
        for column in clocks
        if can_leave_out and column in free
    ]
    found = Dependence(tuple(filter(None, findings)), clock=next(iter(clocks), None))
    if independent:
        return found
    if group_copies and (copies := find_copies(X, rows.target)) is not None:
        cause = f"{len(copies) - copies.max() - 1:,} row(s) have the same features as an earlier one"
        found = _with(found, Finding(cause, "copies stay in one fold", groups=copies, pairs=pairs_within(copies)), rows)
    found = _with_windows(found, rows, probes)
    if found.spans is None:
        subjects = find_subjects(free, probes, _known(found, rows))
        found = _with(found, subjects if can_leave_out or subjects is None else replace(subjects, columns=()), rows)
        keys = [column for column in columns if column.is_feature and kinds[column.name] != "even"]
        order = _in_any_order(clocks, keys, probes.without(found.left_out), _known(found, rows))
        found = _with(found, order, rows, yields=subjects is not None)
    return found


def _index_of(X: Any) -> dict[str, Any]:
    """Return the levels of a DataFrame's index, unless it only counts the rows."""
    if not is_frame(X) or (
        X.index.nlevels == 1 and X.index.dtype.kind == "i" and X.index.is_monotonic_increasing and X.index.is_unique
    ):
        return {}
    levels = (X.index.get_level_values(level) for level in range(X.index.nlevels))
    return {str(level.name or f"the index{f' {n}' * (n > 0)}"): level.array for n, level in enumerate(levels)}


def _never_repeats(column: Column) -> bool:
    return bool(column.codes().max() >= 0.9 * len(column.values))


def _clock_finding(column: Column, is_even: bool, probes: Probes) -> Finding | None:
    if not column.is_feature:
        return None
    if is_even:
        return Finding(f"{column.name!r} is a date, a clock or a counter", "it is not selected", columns=(column.name,))
    order = np.argsort(column.values, kind="stable")
    matters = probes.agreement((order[:-1], order[1:])) >= _RELATED
    if not matters and (np.nan_to_num(column.values) % 1).any():
        return None
    cause = f"{column.name!r} rises or falls from row to row, as a clock or a sample number does"
    return Finding(cause, "it is not selected", is_sure=not matters, columns=(column.name,))


def _known(found: Dependence, rows: Rows) -> Indices | None:
    return rows.groups if found.groups is None else found.groups


def _with(found: Dependence, finding: Finding | None, rows: Rows, *, yields: bool = False) -> Dependence:
    """Add a finding, with groups that take in the known ones, unless those cover it already.

    Where no folds could respect both, it replaces the known groups or, if it `yields`, is left as a caution.
    """
    if finding is None or finding.groups is None or finding.pairs is None:
        return found
    known = _known(found, rows)
    if known is not None and (known[finding.pairs[0]] == known[finding.pairs[1]]).all():
        return found
    groups = joined(known, finding.groups)
    if not can_hold_out(groups, rows.target):
        if yields:
            return replace(found, findings=(*found.findings, replace(finding, groups=None)))
        groups = finding.groups
    if not can_hold_out(groups, rows.target):
        return found
    return replace(found, findings=(*found.findings, replace(finding, groups=groups)))


def _with_windows(found: Dependence, rows: Rows, probes: Probes) -> Dependence:
    X = rows.X
    if is_frame(X):  # Windows of samples are the columns of fractions or whole numbers, whatever stands beside them.
        X = X.select_dtypes("number")
    if (numbers := as_floats(X)) is None and not sparse.issparse(X):
        numbers = as_numbers(X)
    if numbers is None or (windows := find_windows(numbers)) is None:
        return found
    groups, remedy = windows.recordings, "each recording is held out whole"
    if np.bincount(groups).max() * _STRETCHES > len(groups) or not can_hold_out(groups, rows.target):
        groups = cut_into_stretches(np.argsort(windows.spans[:, 0]), _STRETCHES, probes)
        remedy = f"they are held out in {groups.max() + 1} stretches, with no training row that overlaps one"
    cause = f"The rows are windows that overlap by {windows.shared:.0%}"
    spans = None if groups is windows.recordings else windows.spans
    return _with(found, Finding(cause, remedy, groups=groups, pairs=windows.pairs, spans=spans), rows)


def _in_any_order(
    clocks: Sequence[Column], keys: Sequence[Column], probes: Probes, known: Indices | None
) -> Finding | None:
    """Try the order of each clock, and then that of the file."""
    in_file = np.arange(len(probes.target.y), dtype=np.float64)
    orders = {f"by {clock.name!r}": clock.values for clock in clocks[:_MOST_TIMES]}
    if not any((np.diff(times) >= 0).all() for times in orders.values()):
        orders["in the file"] = in_file
    for title, times in orders.items():
        if (finding := find_order(times, title, keys, probes, known)) is None:
            continue
        if not probes.target.regression and has_one_run_each(np.argsort(times, kind="stable"), probes.target):
            limit = "; but each class is one run, so no split can tell the classes from a drift"
            return replace(finding, remedy=finding.remedy + limit)
        return finding
    return None
