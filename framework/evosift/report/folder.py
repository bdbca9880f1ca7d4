"""The files of a run's folder, and the parts of `report.html` that every task has."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from evosift.execution.files import WriteError
from evosift.report.document import Document
from evosift.report.page import Html, new_figure, picture, save_figure, tag, write_page
from evosift.report.recordings import RECORDINGS
from evosift.report.tables import write_csv
from evosift.report.terminal import sizes_text

REPORT = "report.html"


def _figures(names: str) -> list[str]:
    return [f"figures/{name}.png" for name in names.split()]


OUTPUTS = {
    "select": [
        *("selected.csv", "predictions.csv", "frequency.csv", "front.csv", "confusion.csv", "model.skops", REPORT),
        *(RECORDINGS, "sizes.csv", *_figures("sizes")),
        *_figures("baselines frequency confusion predictions front convergence features tiling classifier"),
        *_figures("probabilities effects values_by_class"),
        *("formula.csv", "effects.csv", "effect_curves.csv", "values_by_class.csv"),
    ],
    "apply": ["confusion.csv", REPORT, *_figures("confusion predictions probabilities")],
    "curve": ["curve.csv", "eigenvalues.csv", REPORT, *_figures("curve f scree")],
    "compare": ["estimates.csv", "pairs.csv", REPORT, *_figures("comparison")],
}
"""The files that the reports of an evaluation, a validation, a curve and a comparison may have beside `result.json`."""


@dataclass
class Folder:
    """Writes a run's files, and keeps their names and what could not be drawn.

    Attributes
    ----------
    header : dict
        The part of `result.json` that says which run this is.
    """

    path: Path
    header: Document
    files: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def csv(self, name: str, header: Sequence[Any], rows: Iterable[Iterable[Any]]) -> None:
        write_csv(self.path / name, header, rows)
        self.files.append(name)

    def columns(self, name: str, columns: Mapping[str, Sequence[Any]]) -> None:
        """Write a table that is given by its columns."""
        self.csv(name, list(columns), zip(*columns.values(), strict=True))

    def figure(self, name: str, draw: Callable[[Any], Any], caption: str, *size: float) -> Html:
        """Save what `draw` puts on an Axes, and return it for the page."""
        figure, file = new_figure(*size), f"figures/{name}.png"
        try:
            draw(figure.add_subplot())
            png = save_figure(figure, self.path / file)
        except Exception as error:  # Plugins draw too, and no figure is worth a run's result.
            if isinstance(error, WriteError):
                raise
            self.notes.append(f"The figure {name!r} could not be drawn ({type(error).__name__}: {error}).")
            return Html()
        self.files.append(file)
        return picture(png, caption)

    def finish(self, body: Document, title: str, blocks: Iterable[Any]) -> Document:
        """Write the page, with the data before `blocks` and the command after them. Return `body`, completed."""
        data, notes = self.header["dataset"], [*body.get("notes", []), *self.notes]
        page = [tag("p", f"{sizes_text(data)}; target “{data['target']}”", style="aside"), *blocks]
        if command := self.header.get("command"):
            page += [tag("h2", "To repeat this run"), tag("pre", command)]
        page.append(tag("p", f"Beside this page: {', '.join([*self.files, 'result.json'])}.", style="aside"))
        write_page(self.path / REPORT, title, page)
        return body | {"notes": notes, "files": [*self.files, REPORT]}

    def remarks(self, cautions: Sequence[str] = (), notes: Sequence[str] = ()) -> list[Html]:
        """Return the cautions, and the notes of the data, the study and the files so far."""
        return remarks(cautions, [*self.header["dataset"]["notes"], *notes, *self.notes])


def remarks(cautions: Sequence[str], notes: Sequence[str]) -> list[Html]:
    warnings = [tag("p", tag("b", "Caution. "), caution, style="caution") for caution in cautions]
    return warnings + ([tag("ul", *(tag("li", note) for note in notes), style="aside")] if notes else [])


def grid(*items: Html) -> Html:
    return tag("div", *items, style="grid")
