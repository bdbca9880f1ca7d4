"""From the outer folds' records to an `Evaluation`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from evosift.data.arrays import take_rows
from evosift.execution.digests import digest
from evosift.model.aim import Aim
from evosift.study.cautions import (
    UNSTABLE_BELOW,
    Stability,
    cautions,
    confusion_of,
    figures_by_class,
)
from evosift.study.evaluation import Evaluation, PermutationTest
from evosift.study.fold import FoldRecord
from evosift.study.inference import interval
from evosift.study.measuring import measure
from evosift.study.operating_point import operating_point
from evosift.study.outer_folds import Design, joined
from evosift.study.planning import weights_for_digest
from evosift.study.rivals import PROBABILITIES, Rival
from evosift.study.standings import baselines_of, of_every_fold, scores_by_size, verdict_of


def conclude(
    design: Design,
    records: Sequence[FoldRecord],
    final: FoldRecord | None = None,
    null_scores: Sequence[float] = (),
    rivals: Mapping[str, Rival] | None = None,
    aim: Aim | None = None,
) -> Evaluation:
    """Put the folds' records together."""
    scoring, first = design.metric.name, records[0]
    ours = measure(design, [record.outputs["selection"] for record in records])
    estimate = interval(ours, scoring)
    baselines, missing = baselines_of(design, records, ours, rivals or {})
    verdict = verdict_of(design, records, estimate, baselines)
    selections = [record.selected for record in records]
    stability = _stability(records)
    losses = defaultdict(list)
    for name, loss in (item for record in records for item in record.drop_one.items() if np.isfinite(item[1])):
        losses[name].append(loss)
    answers = joined([record.outputs["selection"] for record in records])
    predicted, shares = answers["predict"], of_every_fold(records, PROBABILITIES)
    confusion, classes = None, []
    if design.classes is not None:
        truth, n_classes = design.target.encoded[design.rows], len(design.classes)
        confusion = confusion_of(truth[design.in_first_repeat], predicted[design.in_first_repeat], n_classes)
        classes = figures_by_class(confusion, confusion_of(truth, predicted, n_classes, design.weights), design.classes)
    permutation = None
    if null_scores:
        as_good = sum(score >= ours.score for score in null_scores)
        permutation = PermutationTest((1 + as_good) / (1 + len(null_scores)), list(null_scores))
    against = cautions(scoring, estimate, baselines, stability, classes, verdict)
    nothing_found = verdict is not None and verdict.nothing_found
    is_stable = stability is not None and stability.index >= UNSTABLE_BELOW
    own = (final or first).notes
    notes = [*design.remarks, *(f"Outer fold 1: {note}" if first.selected and not final else note for note in own)]
    if n_sampled := max(record.n_sampled for record in records):
        notes.append(f"The loss without each feature was measured on {n_sampled:,} of a fold's held-out rows.")
    notes += missing
    if final and is_stable and not nothing_found and (lone := _in_no_fold(final.selected, selections)):
        notes.append(f"No outer fold chose {', '.join(lone)}, so the estimate and the stability say nothing for it.")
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
        weights=take_rows(design.weights, order),
        probabilities=take_rows((joined(shares) if shares else answers).get("predict_proba"), order),
        decisions=take_rows(answers.get("decision_function"), order),
        selections=selections,
        search_scores=[record.search_score for record in records],
        stability=stability,
        drop_one=dict(sorted(((name, float(np.mean(v))) for name, v in losses.items()), key=lambda item: -item[1])),
        sparse_confusion=confusion,
        classes=classes,
        permutation=permutation,
        cautions=against + design.cautions(),
        notes=notes,
        final=final.final if final else None,
        measurement=ours,
        groups=design.groups if design.data.groups_are_found else None,
        splitter=" ".join(repr(design.cv).split()) if hasattr(design.cv, "split") else "",
        design_digest=digest(
            (design.y, design.groups, design.rows, design.folds, scoring, *weights_for_digest(design))
        ),
        equivalents=final.equivalents if final else {},
        nothing_found=nothing_found,
        repeats=design.repeats,
        by_size=scores_by_size(design, records, ours),
        included=(final or first).included,
        n_candidates=(final or first).n_units,
        operating_point=operating_point(design, of_every_fold(records, "selection"), aim) if aim else None,
    )


def _stability(records: Sequence[FoldRecord]) -> Stability | None:
    """Measure the features that the folds were free to choose, if those mean the same in each."""
    included = {name for record in records for name in record.included}  # Folds from a checkpoint may not say.
    free = [[name for name in record.selected if name not in included] for record in records]
    if len(records) < 2 or not any(free) or not all(record.features_are_fixed for record in records):
        return None
    return Stability.of(free, max(record.n_units - len(included) for record in records))


def _in_no_fold(selected: Sequence[str], selections: Sequence[Sequence[str]]) -> list[str]:
    return [name for name in selected if not any(name in selection for selection in selections)]
