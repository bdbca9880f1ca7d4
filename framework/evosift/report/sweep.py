"""The table that ranks the jobs of a sweep: in the terminal, as CSV and as a page."""

import html
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from evosift.report.document import Document
from evosift.report.page import Html, table, tag, write_page
from evosift.report.tables import write_csv
from evosift.report.terminal import columns, number, p_text, wrapped
from evosift.study.inference import Measurement, holm, paired_p_value

UNFINISHED = "did not finish"
TABLES = _CSV, _PAGE = "sweep.csv", "sweep.html"
_MOST_SHOWN = 20
_MOST_CAUSES_SHOWN = 5


@dataclass(frozen=True)
class Entry:
    """One job of a sweep.

    Attributes
    ----------
    varied : dict
        Its value of each key that the sweep varies.
    folder, link : str
        Its folder within the sweep's, and the file there that says most about it.
    result : dict
        Its `result.json`, or nothing.
    outcome : str
        Its task's own summary, which stands in for an estimate.
    applied : str, optional
        The run whose model it applied.
    """

    job: int
    varied: dict[str, str]
    folder: str
    link: str | None
    result: Document
    error: str | None = None
    outcome: str = ""
    applied: str | None = None

    @property
    def estimate(self) -> Document | None:
        """The held-out estimate, which only a selection has."""
        return self.result["estimate"] if "measurement" in self.result else None


@dataclass(frozen=True)
class Row:
    """An entry with its rank, and its Holm-corrected test against the best job on the same data and folds."""

    entry: Entry
    rank: int | None = None
    against: int | None = None
    p_value: float | None = None


def ranked(entries: Sequence[Entry]) -> list[Row]:
    """Rank the selections within each scorer, the smaller first among equals. Other tasks and failures follow."""
    scored = [entry for entry in entries if entry.estimate]
    scored.sort(key=lambda e: (e.result["scoring"], -e.result["estimate"]["score"], len(e.result["selected"]), e.job))
    alike = defaultdict(list)
    tests: dict[int, tuple[int, float]] = {}
    for entry in scored:
        alike[entry.result["dataset"]["fingerprint"], entry.result["design_digest"]].append(entry)
    for best, *others in alike.values():
        raw = {other.job: paired_p_value(_measurement(best), _measurement(other)) for other in others}
        raw = {job: p_value for job, p_value in raw.items() if not math.isnan(p_value)}
        if raw:
            tests |= {job: (best.job, p) for job, p in zip(raw, holm(list(raw.values())), strict=True)}
    rows, ranks = [], Counter[str]()
    for entry in scored:
        ranks[entry.result["scoring"]] += 1
        rows.append(Row(entry, ranks[entry.result["scoring"]], *tests.get(entry.job, (None, None))))
    rest = sorted((entry for entry in entries if not entry.estimate), key=lambda e: (e.error is not None, e.job))
    return rows + [Row(entry) for entry in rest]


def sweep_lines(rows: Sequence[Row]) -> list[str]:
    """Return the table for the terminal. Jobs that failed for one cause share a line below it."""
    header, cells = _display(rows, causes=False)
    lines = columns([header, *cells[:_MOST_SHOWN]])
    if len(rows) > _MOST_SHOWN:
        lines.append(f"... and {len(rows) - _MOST_SHOWN} more in sweep.csv")
    failed = defaultdict(list)
    for row in rows:
        if row.entry.error not in (None, UNFINISHED):
            failed[row.entry.error].append(str(row.entry.job))
    remarks = [f"Job {', '.join(jobs)}: {cause}" for cause, jobs in list(failed.items())[:_MOST_CAUSES_SHOWN]]
    remarks += [line for caution in _cautions(rows) for line in wrapped(caution, "Caution: ")]
    return [*lines, *([""] if remarks else []), *remarks]


def write_sweep(folder: Path, rows: Sequence[Row]) -> None:
    """Write `sweep.csv` and `sweep.html`."""
    header = ["rank", "job", *rows[0].entry.varied, "scoring", "score", "low", "high", "n_selected", "seconds"]
    write_csv(folder / _CSV, [*header, "against_job", "p_holm", "folder", "error"], map(_csv_row, rows))
    header, cells = _display(rows, causes=True)
    linked = [[*line, _link(row.entry)] for line, row in zip(cells, rows, strict=True)]
    blocks = [table([*header, "Details"], linked, most=len(rows))]
    blocks += [tag("p", caution, style="caution") for caution in _cautions(rows)]
    if any(row.against is not None for row in rows):
        how = (
            "Jobs with the same data, seed and scorer share their outer folds. Each is tested against the best of them"
        )
        blocks.append(tag("p", f"{how} by a two-sided paired test, with Holm's correction.", style="aside"))
    write_page(folder / _PAGE, f"A sweep of {len(rows)} jobs", blocks)


def _measurement(entry: Entry) -> Measurement:
    found = entry.result["measurement"]
    folds, replicates = (np.array(found[key], np.float64) for key in ("folds", "replicates"))  # None becomes NaN.
    floor, ceiling = found.get("limits", (None, None))  # What is infinite is stored as None.
    limits = -np.inf if floor is None else floor, np.inf if ceiling is None else ceiling
    n_units = np.inf if (stored := found.get("n_units", 0.0)) is None else stored
    known = {"n_units": n_units, "limits": limits, "repeats": found.get("repeats", 1.0)}
    known["most_units"] = found.get("most_units") or np.inf
    return Measurement(found["score"], folds, replicates, found["least_variance"], **known)


def _display(rows: Sequence[Row], *, causes: bool) -> tuple[list[str], list[list[Any]]]:
    """Return the header and the cells for a reader, without the columns that are empty."""
    scorings = {row.entry.result["scoring"] for row in rows if row.entry.estimate}
    title = f"Held-out {next(iter(scorings)) if len(scorings) == 1 else 'score'}"
    header = ["Rank", "Job", *rows[0].entry.varied, title, "95% interval", "Features", "Seconds"]
    header += ["Against the best (Holm)", "Outcome"]
    cells = []
    for row in rows:
        entry, figures = row.entry, ["", "", ""]
        if estimate := entry.estimate:
            score = number(estimate["score"]) + (f" {entry.result['scoring']}" if len(scorings) > 1 else "")
            bounds = f"{number(estimate['low'])} to {number(estimate['high'])}"
            figures = [score, bounds, str(len(entry.result["selected"]))]
        seconds = f"{entry.result['seconds']:.1f}" if "seconds" in entry.result else ""
        test = "" if row.against is None else f"{p_text(row.p_value)} against job {row.against}"
        outcome = entry.error or ("" if entry.estimate else entry.outcome)
        if entry.error not in (None, UNFINISHED):
            outcome = f"failed: {entry.error}" if causes else "failed"
        cells.append([row.rank or "", entry.job, *entry.varied.values(), *figures, seconds, test, outcome])
    used = [place for place in range(len(header)) if any(line[place] != "" for line in cells)]
    return [header[place] for place in used], [[line[place] for place in used] for line in cells]


def _cautions(rows: Sequence[Row]) -> list[str]:
    scored = [row.entry.result for row in rows if row.entry.estimate]
    cautions = []
    models = [row.entry.applied for row in rows if row.entry.error is None and "scoring" in row.entry.result]
    if len(models) > 1 and len(set(models) - {None}) != 1:  # One model on several files is no choice.
        cautions.append(
            "The best of many jobs is itself optimistic, since their held-out rows chose it. "
            "Confirm it on new data, or report the whole table."
        )
    if len({(result["dataset"]["fingerprint"], result["design_digest"]) for result in scored}) > 1:
        cautions.append("Jobs that differ in their data, folds or scorer are not tested against each other.")
    return cautions


def _csv_row(row: Row) -> list[Any]:
    entry, estimate = row.entry, row.entry.estimate or {}
    figures = [entry.result.get("scoring"), *map(estimate.get, ("score", "low", "high"))]
    figures += [len(entry.result["selected"]) if estimate else None, entry.result.get("seconds")]
    return [row.rank, entry.job, *entry.varied.values(), *figures, row.against, row.p_value, entry.folder, entry.error]


def _link(entry: Entry) -> Html:
    if entry.link is None:
        return Html("")
    address = quote(Path(entry.folder, entry.link).as_posix())
    return Html(f'<a href="{address}">{html.escape(entry.link)}</a>')
