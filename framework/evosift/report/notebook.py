"""How a notebook shows a result: as the top of its report."""

from collections.abc import Sequence

from evosift.report.answer import top_of
from evosift.report.folder import remarks
from evosift.report.page import Html, fragment
from evosift.report.studies import comparison_top, pairs_table
from evosift.study import Comparison, Evaluation


def evaluation_html(evaluation: Evaluation) -> str:
    return _shown(top_of(evaluation), evaluation)


def comparison_html(comparison: Comparison) -> str:
    return _shown([*comparison_top(comparison), pairs_table(comparison)], comparison)


def _shown(blocks: Sequence[Html], result: Evaluation | Comparison) -> str:
    return fragment([*blocks, *remarks(result.cautions, result.notes)])
