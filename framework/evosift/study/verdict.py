"""Whether the selected features say anything at all about the target.

The first test is one-sided, at 5%, against a constant answer. For classes there is a second: the balanced accuracy of
the model's answers, with every class taken as equally likely. With a rare class, a useful model may be no more accurate
than the constant answer, so passing only the second test gives a caution with both figures. Under scorers such as F1,
which reward guessing, the second test alone decides.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evosift.scoring import Metric
from evosift.study.inference import LEVEL, paired_p_value
from evosift.study.measuring import measure
from evosift.study.outer_folds import Design, Outputs


@dataclass(frozen=True)
class Lead:
    """Selection against a constant answer, by one scorer."""

    scoring: str
    score: float
    constant: float
    p_value: float

    @property
    def is_clear(self) -> bool:
        """Whether it passes the one-sided test. `p_value` is two-sided, as everywhere in a report."""
        return self.score > self.constant and self.p_value / 2 < LEVEL

    def __str__(self) -> str:
        name = self.scoring.replace("_", " ")
        return f"{name} {self.score:.3f} against {self.constant:.3f}, p = {self.p_value:.2g}"


@dataclass(frozen=True)
class Verdict:
    """What a reader must hear first, if selection does not simply beat a constant answer."""

    nothing_found: bool
    caution: str


def balanced_lead(design: Design, answers: Sequence[Outputs]) -> Lead:
    """Test answers that take every class for equally likely. They show a signal that a rare class hides."""
    name = "balanced_accuracy"
    design = design.scored_by(name)
    constant = [{"predict": np.full_like(fold["predict"], design.target.encoded[design.rows[0]])} for fold in answers]
    ours, chance = measure(design, answers), measure(design, constant, constant=True)
    return Lead(name, ours.score, chance.score, paired_p_value(ours, chance))


def verdict_on(metric: Metric, own: Lead, balanced: Lead | None) -> Verdict | None:
    """Judge by the study's own scorer, and for classes by `balanced_lead` too."""
    # Under F1, precision and their like, guessing beats a constant answer.
    rewards_guesses = balanced is not None and metric.reads_only_predictions and not metric.counts_hits
    if balanced is not None and balanced.is_clear:
        if own.is_clear or np.isnan(own.p_value):
            return None
        return Verdict(
            False,
            f"The model does not clearly beat a constant answer ({own}), yet its features do tell the classes apart "
            f"({balanced}, with every class taken as equally likely).",
        )
    deciding = balanced if balanced and (rewards_guesses or np.isnan(own.p_value)) else own
    if deciding.is_clear or np.isnan(deciding.p_value):
        return None
    return Verdict(
        True,
        f"Nothing was found that clearly beats a constant answer ({deciding}). The selected features may be noise, "
        "or the rows too few to show their worth.",
    )
