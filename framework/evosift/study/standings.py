"""How selection stands against the baselines, over all outer folds."""

from collections.abc import Mapping, Sequence

from evosift.study.cautions import BASELINE_TITLES, Baseline
from evosift.study.fold import FoldRecord
from evosift.study.inference import Estimate, Measurement, interval, mean_of, paired_interval, paired_p_value
from evosift.study.measuring import measure
from evosift.study.outer_folds import Design, Outputs
from evosift.study.rivals import BALANCED, OF_SIZE, Rival
from evosift.study.verdict import Lead, Verdict, balanced_lead, verdict_on


def of_every_fold(records: Sequence[FoldRecord], name: str) -> list[Outputs]:
    """Return one model's outputs in each fold, or nothing if a fold lacks them."""
    return [record.outputs[name] for record in records] if all(name in record.outputs for record in records) else []


def baselines_of(
    design: Design, records: Sequence[FoldRecord], ours: Measurement, rivals: Mapping[str, Rival]
) -> tuple[dict[str, Baseline], list[str]]:
    """Return the baselines that every fold has, and notes on those that are missing."""
    if "filter" not in records[0].outputs:  # None were asked for, or there is no selector.
        return {}, []
    baselines, notes = {}, []
    for name, title in ({name: rival.title for name, rival in rivals.items()} | BASELINE_TITLES).items():
        draws = [of_every_fold(records, draw) for draw in records[0].outputs if draw.split()[0] == name]
        if draws := list(filter(None, draws)):  # Folds from a checkpoint may have more than the others.
            other = mean_of([measure(design, outputs, constant=name == "majority") for outputs in draws])
            cost = float(other.score - ours.score) if name in rivals and not rivals[name].selects else None
            baselines[name] = _standing(design, ours, other, title, cost)
        elif name in rivals:
            causes = (record.failures[name] for record in records if name in record.failures)
            notes.append(f"The baseline {name} is missing ({next(causes, 'folds of the checkpoint lack it')}).")
        elif name == "all_features":
            notes.append("The predictor refuses all features at once, so that baseline is missing.")
    return baselines, notes


def scores_by_size(design: Design, records: Sequence[FoldRecord], ours: Measurement) -> dict[int, Baseline]:
    """Return the held-out score at each size that every fold has tried."""
    tried = {name: of_every_fold(records, name) for name in records[0].outputs if name.startswith(OF_SIZE)}
    by_size = {int(name.removeprefix(OF_SIZE)): outputs for name, outputs in tried.items() if outputs}
    return {size: _standing(design, ours, measure(design, by_size[size]), f"size {size}") for size in sorted(by_size)}


def _standing(design: Design, ours: Measurement, other: Measurement, title: str, cost: float | None = None) -> Baseline:
    return Baseline(
        **vars(interval(other, design.metric.name)),
        p_value=paired_p_value(ours, other),
        title=title,
        subset_cost=cost,
        gain=paired_interval(ours, other),
    )


def verdict_of(
    design: Design, records: Sequence[FoldRecord], estimate: Estimate, baselines: Mapping[str, Baseline]
) -> Verdict | None:
    if (constant := baselines.get("majority")) is None:
        return None
    own = Lead(design.metric.name, estimate.score, constant.score, constant.p_value)
    if design.regression:
        return verdict_on(design.metric, own, None)
    answers = of_every_fold(records, BALANCED) or of_every_fold(records, "selection")
    return verdict_on(design.metric, own, balanced_lead(design, [{"predict": fold["predict"]} for fold in answers]))
