"""The nested estimate: how well a whole procedure does on rows that none of its steps has seen."""

import os
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from evosift.data.signals import has_channels
from evosift.errors import InputError
from evosift.execution.jobs import run_jobs
from evosift.model.aim import Aim
from evosift.study.alternatives import variants_of
from evosift.study.conclusion import conclude
from evosift.study.evaluation import Evaluation
from evosift.study.fold import FoldJob, FoldRecord
from evosift.study.inference import Measurement, interval
from evosift.study.measuring import measure
from evosift.study.operating_point import aimed
from evosift.study.outer_folds import Design
from evosift.study.planning import fold_jobs, open_checkpoint, plan
from evosift.study.rivals import installed_rivals
from evosift.study.signal_arrays import dataset_of, taking_signals


def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    groups: Any = None,
    *,
    sample_weight: Any = None,
    cv: Any = None,
    repeats: int = 1,
    scoring: Any = None,
    threshold: Mapping[str, Any] | None = None,
    baselines: bool = True,
    permutations: int = 0,
    refit: bool = False,
    independent: bool = False,
    random_state: Any = None,
    n_jobs: int | None = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> Evaluation:
    """Estimate how well a procedure does on new rows, by refitting all of it in each outer fold.

    The estimate is of the procedure, not of any one subset.

    Parameters
    ----------
    model : selector, Pipeline or estimator
        The selector may be any of scikit-learn's, such as `RFECV` or `SelectFromModel`.
        A Pipeline's last step is scored, or where it ends with no estimator, the selector's own.
    X : array, sparse matrix, DataFrame or Dataset
        A `Dataset` brings its labels, groups, weights, scorer and train/test split. Signals may come as
        rows x channels x time; a lone selector then gets the extractor "auto".
    y : array of shape (n_samples,)
    groups : array of shape (n_samples,), optional
        They split the outer folds, and are handed to the selector for the inner ones.
    sample_weight : array of shape (n_samples,), optional
        How much each row counts in the search and in every score, and in fitting if the predictor takes weights.
    cv : int, splitter, list of (train, test) or "forward", optional
        The default is a dataset's own split, or else 5 shuffled, stratified and group-aware folds. "forward" tests each
        of 5 periods on all earlier rows, by their dates or else their order.
    repeats : int
        How many shuffles of the folds to average, where `cv` is a number. The study takes as many times as long.
    scoring : str or callable, optional
        The default is the selector's.
    threshold : mapping, optional
        For two classes, what the decision should reach: `{"sensitivity": 0.9}`, `{"specificity": 0.95}`, or
        `{"cost": 5}` if a miss costs five false alarms. `"positive"` names the class to find, by default the rarer.
        Each fold chooses its threshold from its training rows, and so does the final model.
    baselines : bool
        Whether to score the baselines, the sizes and the drop-one effects.
    permutations : int
        How often to repeat everything on shuffled labels, for a permutation test.
    refit : bool
        Whether to fit the final model too.
    independent : bool
        Whether the rows are known to be independent. Otherwise rows that the values show to belong together, such as
        a subject's or neighbours in time, are held out together, unless you give `groups` or a splitter.
    random_state : int, optional
        Seeds the folds and every step that has no seed. The default is the selector's seed, or else 0.
    n_jobs : int, optional
        How many cores to use. Inside `joblib.parallel_config(backend=...)`, folds run on that backend.
    checkpoint : path, optional
        A folder from which an interrupted call goes on.

    Examples
    --------
    >>> from evosift import EvolutionarySelector, make
    >>> result = evaluate(EvolutionarySelector(), make("dataset", "breast_cancer"))
    >>> result.estimate.low < result.estimate.score < result.estimate.high
    True
    """
    if permutations < 0:
        raise InputError(f"permutations={permutations} must be a count from 0 up.")
    design, (procedure,) = plan([model], X, y, groups, sample_weight, cv, scoring, random_state, independent)
    design = design.repeated(repeats)
    if aim := Aim.of(threshold):
        design, procedure = aimed(design, procedure, aim)
    rng = np.random.default_rng(design.seed)
    shuffled = [design.permuted(rng) for _ in range(permutations)]
    n_folds = len(design.splits)
    rivals = installed_rivals() if baselines else {}
    wanted = {"baselines": baselines, "rivals": rivals, "keep_probabilities": True}
    jobs = fold_jobs("fold", procedure, design, keep_model=refit and n_folds == 1, **wanted)
    if refit and n_folds > 1:
        jobs.insert(0, FoldJob("final", procedure, design, None, keep_model=True))
    unaimed = replace(procedure, aim=None)  # No score depends on a threshold.
    for number, other in enumerate(shuffled):
        jobs += fold_jobs(f"permutation-{number}", unaimed, other)
    variants = list(variants_of(design, unaimed))
    for number, variant in enumerate(variants):
        jobs += fold_jobs(f"setup-{number}", variant.procedure, variant.design)
    records = run_jobs(jobs, n_jobs, open_checkpoint(checkpoint, design, procedure.settings, baselines))

    def of(wanted: Design) -> list[FoldRecord]:
        return [r for job, r in zip(jobs, records, strict=True) if job.design is wanted and job.fold is not None]

    def measured(other: Design) -> Measurement:
        return measure(other, [record.outputs["selection"] for record in of(other)])

    null_scores = [measured(other).score for other in shuffled]
    result = conclude(design, of(design), records[0] if refit else None, null_scores, rivals, procedure.aim)
    others = (v.concluded(interval(measured(v.design), result.scoring), result.estimate) for v in variants)
    alternatives = [alternative for alternative in others if alternative is not None]
    notes = [note for note in result.notes if not any(note == alternative.cause for alternative in alternatives)]
    cautions = [*(alternative.caution for alternative in alternatives), *result.cautions]
    if result.final and has_channels(X):
        result = replace(result, final=taking_signals(result.final, dataset_of(X, y)))
    return replace(result, alternatives=alternatives, notes=notes, cautions=cautions)
