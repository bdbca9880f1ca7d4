"""Figures to stand beside the estimate: without a precaution that may be needless, or without a suspect column."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from evosift.data.arrays import column_names, numeric_view
from evosift.data.dependence import find_giveaways
from evosift.data.dependence.giveaways import blanked
from evosift.model.procedure import Procedure
from evosift.selection.relevance import explained_share
from evosift.study.inference import Estimate
from evosift.study.outer_folds import Design

_MOST_SCREENED_VALUES = 5_000_000


@dataclass(frozen=True)
class Alternative(Estimate):
    """The held-out score of the same procedure under another reading of the data.

    Attributes
    ----------
    title : str
        That reading, in a few words.
    cause : str
        Why the data leave it open.
    option : str or None
        What makes it the headline.
    """

    title: str
    cause: str
    option: str | None

    @property
    def caution(self) -> str:
        figure = f"{self.title}, the score is {self.score:.3f}"
        if self.option is None:
            return f"{self.cause}: {figure}. Check that new rows will have that before their target is known."
        return f"{self.cause} The values cannot tell if that is needed: {figure}, and {self.option} reports that."


@dataclass(frozen=True, eq=False)
class Variant:
    """What to evaluate for an `Alternative`."""

    design: Design
    procedure: Procedure
    title: str
    cause: str
    option: str | None = None

    def concluded(self, found: Estimate, headline: Estimate) -> Alternative | None:
        """Return the alternative, unless a suspect column has turned out to add little."""
        if self.option is None and not found.high < headline.score:
            return None
        return Alternative(found.score, found.low, found.high, self.title, self.cause, self.option)


def variants_of(design: Design, procedure: Procedure) -> Iterator[Variant]:
    for finding in {finding.option: finding for finding in design.obeyed if not finding.is_sure}.values():
        other = design.without(finding)
        title = "if the rows are independent" if finding.pairs else f"if {finding.columns[0]!r} is a measurement"
        yield Variant(other, replace(procedure, left_out=other.left_out), title, finding.note, finding.option)
    names = design.names or column_names(design.data.X)
    n_rows, n_columns = design.data.X.shape
    rows = design.data.take(
        design.target.counted[:: max(min(n_rows * n_columns // _MOST_SCREENED_VALUES, n_rows // 200), 1)]
    )
    relevance = explained_share(numeric_view(rows.X), rows.target)
    suspects = find_giveaways(rows.X, names, rows.target, relevance, design.left_out)
    if suspects and len(suspects) + len(design.left_out) < n_columns:
        listed, several = ", ".join(map(repr, suspects)), len(suspects) > 1
        table = blanked(design.data.X, list(map(list(names).index, suspects)))
        cause = f"{listed} {'give' if several else 'gives'} the target away nearly perfectly, and the rest do not"
        title = f"without {listed}" if len(listed) <= 40 else f"without {len(suspects)} suspect columns"
        yield Variant(replace(design, data=replace(design.data, X=table)), procedure, title, cause)
