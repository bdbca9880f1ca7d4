"""How a notebook shows a result: as the top of its report."""

from collections.abc import Sequence

from evosift.report.answer import top_of
from evosift.report.folder import remarks
from evosift.report.page import Html, tag
from evosift.report.studies import comparison_top, pairs_table
from evosift.report.validation import validation_top
from evosift.study import Comparison, Evaluation, Validation

# A notebook has its own fonts and tables, and may be dark. These rules touch nothing else in it.
_STYLE = """
.evosift .answer { font-size: 1.1em; max-width: 60em }
.evosift .cards { display: flex; flex-wrap: wrap; gap: .6em; margin: .8em 0 }
.evosift .card { background: #8793a022; border-radius: .4em; padding: .5em .9em }
.evosift .card b { display: block; font-size: 1.6em }
.evosift .caution { border-left: .25em solid #d9822b; padding-left: .7em }
.evosift .aside { opacity: .75 }
.evosift .folding:has(> details:not([open])) .folded { display: none }
"""


def evaluation_html(evaluation: Evaluation) -> str:
    return _shown(top_of(evaluation), evaluation.cautions, evaluation.notes)


def comparison_html(comparison: Comparison) -> str:
    return _shown([*comparison_top(comparison), pairs_table(comparison)], comparison.cautions, comparison.notes)


def validation_html(validation: Validation) -> str:
    return _shown(validation_top(validation), [], validation.notes)


def _shown(blocks: Sequence[Html], cautions: Sequence[str], notes: Sequence[str]) -> str:
    return f"<style>{_STYLE}</style>" + tag("div", *blocks, *remarks(cautions, notes), style="evosift")
