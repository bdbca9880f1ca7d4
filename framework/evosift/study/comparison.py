"""Several procedures on the same folds, with paired tests."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations
from typing import Any, Literal

import numpy as np

from evosift.errors import InputError, unknown
from evosift.execution.jobs import run_jobs
from evosift.study.conclusion import conclude
from evosift.study.evaluation import Evaluation
from evosift.study.inference import LEVEL, binomial_p_value, holm, paired_p_value
from evosift.study.planning import fold_jobs, open_checkpoint, plan

Test = Literal["corrected", "binomial"]


@dataclass(frozen=True)
class Pair:
    """A two-sided test of two set-ups.

    Attributes
    ----------
    a, b : str
    difference : float
        The score of `a` less that of `b`.
    p_value, p_corrected : float
        The p-value, and the same corrected for the number of pairs by Holm's method.
    only_a, only_b : int or None
        The held-out rows that only `a`, and only `b`, classified rightly, in the first repeat of the folds.
    """

    a: str
    b: str
    difference: float
    p_value: float
    p_corrected: float
    only_a: int | None
    only_b: int | None

    @property
    def differs(self) -> bool:
        return self.p_corrected < LEVEL


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`: an `Evaluation` by name, a `Pair` for every two, and what to know of the splits."""

    evaluations: dict[str, Evaluation]
    pairs: list[Pair]
    test: Test
    cautions: list[str]
    notes: list[str]

    def _repr_html_(self) -> str:
        from evosift.report.notebook import comparison_html

        return comparison_html(self)


def compare(
    models: Mapping[str, Any],
    X: Any,
    y: Any = None,
    groups: Any = None,
    *,
    sample_weight: Any = None,
    cv: Any = None,
    repeats: int = 1,
    scoring: Any = None,
    test: Test = "corrected",
    independent: bool = False,
    random_state: Any = None,
    n_jobs: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Comparison:
    """Evaluate two or more models on the same folds, and test every pair.

    `models` maps names to what `evaluate` takes, whose other parameters these are. The "corrected" test allows for
    overlapping training sets and for groups. The "binomial" one is the thesis's: it suits one test set of
    independent rows, and otherwise rejects too often.

    Examples
    --------
    >>> from evosift import make
    >>> models = {"k=5": "nn", "k=400": make("classifier", "nn", k=400)}
    >>> compare(models, make("dataset", "breast_cancer")).pairs[0].p_corrected < 0.05
    True
    """
    if not isinstance(models, Mapping) or len(models) < 2:
        raise InputError("A comparison needs two or more set-ups, by name.")
    if test not in ("corrected", "binomial"):
        raise unknown("test", test, ["corrected", "binomial"])
    design, procedures = plan(
        list(models.values()), X, y, groups, sample_weight, cv, scoring, random_state, independent
    )
    design = design.repeated(repeats)
    if test == "binomial" and design.regression:
        raise InputError(
            "The binomial test counts rows that are classified rightly: use test=corrected for regression."
        )
    if test == "binomial" and design.weights is not None:
        raise InputError("The binomial test counts every row alike: use test=corrected with weights.")
    if test == "binomial" and len(np.unique(design.rows)) < len(design.rows):
        raise InputError(
            "Rows are held out more than once, and the binomial test would count each time: use test=corrected."
        )
    jobs = [job for n, procedure in enumerate(procedures) for job in fold_jobs(f"setup-{n}", procedure, design)]
    records, n_folds = (
        run_jobs(jobs, n_jobs, open_checkpoint(checkpoint, design, [p.settings for p in procedures])),
        len(design.splits),
    )
    results = {name: conclude(design, records[n * n_folds : (n + 1) * n_folds]) for n, name in enumerate(models)}

    names, tests = list(combinations(results, 2)), []
    last_fold = design.folds[design.in_first_repeat].max()
    for a, b in ((results[a], results[b]) for a, b in names):
        right_a, right_b = ((found.predictions == found.truth)[found.folds <= last_fold] for found in (a, b))
        counts = int((right_a & ~right_b).sum()), int((right_b & ~right_a).sum())
        p_value = binomial_p_value(*counts) if test == "binomial" else paired_p_value(a.measurement, b.measurement)
        tests.append((a.estimate.score - b.estimate.score, p_value, (None, None) if design.regression else counts))
    corrected = holm([p_value for _, p_value, _ in tests])
    pairs = [Pair(*two, d, p, c, *only) for two, (d, p, only), c in zip(names, tests, corrected, strict=True)]
    return Comparison(results, pairs, test, design.cautions(), design.remarks)
