"""The nested estimate: how well a whole procedure does on rows that none of its steps has seen."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from evosift.data.arrays import as_table, column_names, take_rows
from evosift.data.dataset import Dataset
from evosift.data.signals import has_channels
from evosift.errors import InputError
from evosift.execution.checkpoint import Checkpoint
from evosift.execution.digests import digest
from evosift.execution.jobs import run_jobs
from evosift.execution.seeding import seed_of
from evosift.model.procedure import Procedure, evolutionary_selector_in
from evosift.scoring import Floats, Indices
from evosift.study.alternatives import Alternative, variants_of
from evosift.study.cautions import (
    UNSTABLE_BELOW,
    Baseline,
    ClassFigures,
    Stability,
    cautions,
    confusion_of,
    figures_by_class,
)
from evosift.study.equivalents import Equivalents
from evosift.study.fold import Final, FoldJob, FoldRecord
from evosift.study.inference import Estimate, Measurement, interval, measure
from evosift.study.outer_folds import Design, joined
from evosift.study.rivals import Rival, installed_rivals
from evosift.study.signal_arrays import dataset_of, for_signals, taking_signals
from evosift.study.standings import baselines_of, verdict_of


@dataclass(frozen=True)
class PermutationTest:
    """The held-out scores of the whole procedure on shuffled labels, and the p-value of the real one."""

    p_value: float
    scores: list[float]


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """The result of `evaluate`.

    Attributes
    ----------
    scoring : str
    estimate : Estimate
        The held-out `score`, and its 95% interval from `low` to `high`.
    baselines : dict of Baseline
        "all_features", "filter", "random" and "majority", and those of plugins, such as "reference" and
        "elastic_net", on the same folds.
    rows, folds, truth, predictions : arrays
        Each held-out row in ascending order, with its fold, label and prediction.
    probabilities, decisions : array or None
        For those rows, what the estimator's `predict_proba` and `decision_function` gave, if the scorer may read them.
    selections : list of list of str
        The features that each fold chose.
    search_scores : list of float
        Each fold's own, optimistic, search score.
    stability : Stability or None
        None with one split, or where features are refitted components.
    drop_one : dict
        For each feature, the held-out score lost without it, averaged over the folds that chose it.
    confusion : array or None
        Held-out rows by true class (rows) and predicted class (columns), in the order of `classes`.
    classes : list of ClassFigures
    permutation : PermutationTest or None
    cautions : list of str
        What speaks against the result, in plain words.
    notes : list of str
    model : Pipeline or None
        With `refit`, the procedure fitted on all rows, or on the training rows of a single split.
    selected : list of str
        The features of `model`.
    final : Final or None
        The same fit, with the origin of each feature and the estimator that the selection named.
    measurement : Measurement
        What a paired test with another evaluation needs.
    splitter : str
        The outer splitter, if one was given.
    design_digest : str
        Equal for evaluations that share their labels, groups, folds and scorer.
    groups : array or None
        For every row of the data, the number of the group that the checks for dependent rows put it in.
    alternatives : list of Alternative
        The score under other readings of the data: with a doubtful precaution dropped, or without a suspect column.
    equivalents : dict
        For features of `selected`, up to five unselected ones that correlate with them at 0.9 or more, and how much.
    nothing_found : bool
        True if the baselines were scored, and the selected features do not clearly beat a constant answer.
    """

    scoring: str
    estimate: Estimate
    baselines: dict[str, Baseline]
    rows: Indices
    folds: Indices
    truth: NDArray[Any]
    predictions: NDArray[Any]
    probabilities: Floats | None
    decisions: Floats | None
    selections: list[list[str]]
    search_scores: list[float]
    stability: Stability | None
    drop_one: dict[str, float]
    confusion: NDArray[np.intp] | None
    classes: list[ClassFigures]
    permutation: PermutationTest | None
    cautions: list[str]
    notes: list[str]
    final: Final | None
    measurement: Measurement
    splitter: str
    design_digest: str
    groups: Indices | None = None
    alternatives: list[Alternative] = field(default_factory=list)
    equivalents: Equivalents = field(default_factory=dict)
    nothing_found: bool = False

    @property
    def model(self) -> Pipeline | None:
        return self.final and self.final.pipeline

    @property
    def selected(self) -> list[str]:
        return self.final.fitted.selected if self.final else []

    def __repr__(self) -> str:
        score, low, high = self.estimate.score, self.estimate.low, self.estimate.high
        return f"<Evaluation: held-out {self.scoring} {score:.3f}, 95% interval {low:.3f} to {high:.3f}>"


def evaluate(
    model: Any,
    X: Any,
    y: Any = None,
    groups: Any = None,
    *,
    sample_weight: Any = None,
    cv: Any = None,
    scoring: Any = None,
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
    scoring : str or callable, optional
        The default is the selector's.
    baselines : bool
        Whether to score the baselines and the drop-one effects.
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
    rng = np.random.default_rng(design.seed)
    shuffled = [design.permuted(rng) for _ in range(permutations)]
    n_folds = len(design.splits)
    rivals = installed_rivals() if baselines else {}
    jobs = fold_jobs("fold", procedure, design, baselines=baselines, rivals=rivals, keep_model=refit and n_folds == 1)
    if refit and n_folds > 1:
        jobs.insert(0, FoldJob("final", procedure, design, None, keep_model=True))
    for number, other in enumerate(shuffled):
        jobs += fold_jobs(f"permutation-{number}", procedure, other)
    variants = list(variants_of(design, procedure))
    for number, variant in enumerate(variants):
        jobs += fold_jobs(f"setup-{number}", variant.procedure, variant.design)
    records = run_jobs(jobs, n_jobs, open_checkpoint(checkpoint, design, procedure.settings, baselines))

    def of(wanted: Design) -> list[FoldRecord]:
        return [r for job, r in zip(jobs, records, strict=True) if job.design is wanted and job.fold is not None]

    def measured(other: Design) -> Measurement:
        return measure(other, [record.outputs["selection"] for record in of(other)])

    null_scores = [measured(other).score for other in shuffled]
    result = conclude(design, of(design), records[0] if refit else None, null_scores, rivals)
    others = (v.concluded(interval(measured(v.design), result.scoring), result.estimate) for v in variants)
    alternatives = [alternative for alternative in others if alternative is not None]
    notes = [note for note in result.notes if not any(note == alternative.cause for alternative in alternatives)]
    cautions = [*(alternative.caution for alternative in alternatives), *result.cautions]
    if result.final and has_channels(X):
        result = replace(result, final=taking_signals(result.final, dataset_of(X, y)))
    return replace(result, alternatives=alternatives, notes=notes, cautions=cautions)


def plan(
    models: Sequence[Any],
    X: Any,
    y: Any,
    groups: Any,
    weights: Any,
    cv: Any,
    scoring: Any,
    random_state: Any,
    independent: bool,
) -> tuple[Design, list[Procedure]]:
    """Settle the folds, scorer and seeds, taking what is not given from the models' selectors."""
    selectors = [selector for model in models if (selector := evolutionary_selector_in(model)) is not None]
    stated = {repr(selector.scoring): selector.scoring for selector in selectors if selector.scoring is not None}
    if scoring is None and len(stated) == 1:
        (scoring,) = stated.values()
    elif scoring is None and stated and not isinstance(X, Dataset):
        raise InputError(f"The selectors search by {' and '.join(stated)}: pass scoring, to compare them by one.")
    if random_state is None and selectors:
        random_state = selectors[0].random_state
    regression = None
    if has_channels(X):
        X = dataset_of(X, y).scored_by(scoring)
        models = [for_signals(model, X) for model in models]
    if isinstance(X, Dataset) and y is None:
        X = X.scored_by(scoring)
        y, regression = X.y, X.task == "regression"
    procedures = [Procedure.of(model, y, scoring, regression) for model in models]
    design = Design.of(
        procedures[0].estimator,
        X,
        y,
        groups,
        cv,
        scoring,
        seed_of(random_state or 0),
        weights,
        **checks_for(procedures, X, independent),
    )
    for procedure in procedures:
        if (
            procedure.evolutionary is not None
            and design.groups is not None
            and design.groups.max() == 1
            and isinstance(design.cv, int)
        ):
            raise InputError(
                "There are 2 groups, and holding one out leaves none to validate on: at least 3 are needed."
            )
        inner = getattr(procedure.selector, "cv", 0) or 0
        if (np.iterable(inner) and not isinstance(inner, str)) or hasattr(inner, "test_fold"):
            raise InputError("The selector's cv lists row numbers, which differ in each outer fold: use a splitter.")
    settled = (procedure.with_defaults(design.seed, design.scoring) for procedure in procedures)
    return design, [replace(procedure, left_out=design.left_out) for procedure in settled]


def checks_for(procedures: Sequence[Procedure], X: Any, independent: bool = False) -> dict[str, Any]:
    """Return the options of the checks for dependent rows that the procedures' selectors call for."""
    selectors = [procedure.evolutionary for procedure in procedures if procedure.evolutionary is not None]
    vouching = [selector for selector in selectors if selector.keep is not None or selector.include is not None]
    names = () if not vouching else X.feature_names if isinstance(X, Dataset) else column_names(as_table(X))
    return {
        "independent": independent or any(selector.independent for selector in selectors),
        "keep": [name for selector in vouching for name in selector.kept_names(names)],
        "can_leave_out": all(procedure.can_leave_out for procedure in procedures),
    }


def fold_jobs(name: str, procedure: Procedure, design: Design, **options: Any) -> list[FoldJob]:
    return [FoldJob(f"{name}-{fold}", procedure, design, fold, **options) for fold in range(len(design.splits))]


def open_checkpoint(folder: str | os.PathLike[str] | None, design: Design, *settings: Any) -> Checkpoint | None:
    if folder is None:
        return None
    settings += (design.splits, design.scoring, design.seed)
    return Checkpoint(
        folder, design.seed, data=(design.data.X, design.y, design.groups, *_weights(design)), settings=settings
    )


def _weights(design: Design) -> list[Floats]:
    """Return the weights as a part of a digest, which without them stays as it was stored."""
    return [] if design.target.weights is None else [design.target.weights]


def conclude(
    design: Design,
    records: Sequence[FoldRecord],
    final: FoldRecord | None = None,
    null_scores: Sequence[float] = (),
    rivals: Mapping[str, Rival] | None = None,
) -> Evaluation:
    """Put the folds' records together."""
    scoring, first = design.metric.name, records[0]
    ours = measure(design, [record.outputs["selection"] for record in records])
    estimate = interval(ours, scoring)
    baselines, missing = baselines_of(design, records, ours, rivals or {})
    verdict = verdict_of(design, records, estimate, baselines)
    selections = [record.selected for record in records]
    stability = None
    if len(records) > 1 and all(record.features_are_fixed for record in records):
        stability = Stability.of(selections, max(record.n_units for record in records))
    losses = defaultdict(list)
    for name, loss in (item for record in records for item in record.drop_one.items() if np.isfinite(item[1])):
        losses[name].append(loss)
    answers = joined([record.outputs["selection"] for record in records])
    predicted = answers["predict"]
    confusion, classes = None, []
    if design.classes is not None:
        truth, n_classes = design.target.encoded[design.rows], len(design.classes)
        confusion = confusion_of(truth, predicted, n_classes)
        classes = figures_by_class(confusion, confusion_of(truth, predicted, n_classes, design.weights), design.classes)
    permutation = None
    if null_scores:
        as_good = sum(score >= ours.score for score in null_scores)
        permutation = PermutationTest((1 + as_good) / (1 + len(null_scores)), list(null_scores))
    against = cautions(scoring, estimate, baselines, stability, classes, verdict)
    nothing_found = verdict is not None and verdict.nothing_found
    is_stable = stability is not None and stability.index >= UNSTABLE_BELOW
    if final and is_stable and not nothing_found and (lone := _in_no_fold(final.selected, selections)):
        against.append(f"No outer fold chose {', '.join(lone)}, so the estimate and the stability say nothing for it.")
    own = (final or first).notes
    notes = [*design.remarks, *(f"Outer fold 1: {note}" if first.selected and not final else note for note in own)]
    if n_sampled := max(record.n_sampled for record in records):
        notes.append(f"The loss without each feature was measured on {n_sampled:,} of a fold's held-out rows.")
    notes += missing
    if null_scores and design.mixed_groups.any():
        notes.append(
            "Labels that differ within a group were shuffled only within it. Differences between such groups survive "
            "that, so the permutation test asks only whether the features tell a group's own rows apart."
        )
    order = np.argsort(design.rows, kind="stable")
    return Evaluation(
        scoring=scoring,
        estimate=estimate,
        baselines=baselines,
        rows=design.rows[order],
        folds=design.folds[order],
        truth=design.y[design.rows[order]],
        predictions=design.target.decode(predicted[order]),
        probabilities=take_rows(answers.get("predict_proba"), order),
        decisions=take_rows(answers.get("decision_function"), order),
        selections=selections,
        search_scores=[record.search_score for record in records],
        stability=stability,
        drop_one=dict(sorted(((name, float(np.mean(v))) for name, v in losses.items()), key=lambda item: -item[1])),
        confusion=confusion,
        classes=classes,
        permutation=permutation,
        cautions=against + design.cautions(),
        notes=notes,
        final=final.final if final else None,
        measurement=ours,
        groups=design.groups if design.data.groups_are_found else None,
        splitter=" ".join(repr(design.cv).split()) if hasattr(design.cv, "split") else "",
        design_digest=digest((design.y, design.groups, design.rows, design.folds, scoring, *_weights(design))),
        equivalents=final.equivalents if final else {},
        nothing_found=nothing_found,
    )


def _in_no_fold(selected: Sequence[str], selections: Sequence[Sequence[str]]) -> list[str]:
    return [name for name in selected if not any(name in selection for selection in selections)]
