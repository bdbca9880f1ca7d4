"""The steps of tuning: set a target, sample runs, model them, search the model, and confirm its winner."""

import itertools
import time
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean, median
from typing import Annotated, Any, Literal

import numpy as np
from scipy import stats
from sklearn.metrics import r2_score

from evosift import InputError, Range, check_values, make, unknown
from evosift.scoring import Floats, Indices, one_blas_thread
from evosift.study import LEVEL, holm, pose, report_progress, seed_of
from evosift_plugins.tuning.functions import FUNCTIONS
from evosift_plugins.tuning.model import (
    LEVELS,
    RANDOM_MUTATION,
    Kernel,
    fit_surface,
    predict_held_out,
    promising_codes,
    sample_codes,
    search_surface,
    setting_of,
    without_random_peak,
)
from evosift_plugins.tuning.problems import SelectionProblem
from evosift_plugins.tuning.runs import RunConditions, RunRecord, Setting

Samples = Annotated[int, Range(16, 4096)]
Repeats = Annotated[int, Range(5, 10_000)]
Evaluations = Annotated[int, Range(20, 1_000_000)]

TUNED = "tuned"
CLASSICS = {
    "De Jong": Setting(50, 0.001, 0.6),
    "Grefenstette": Setting(30, 0.01, 0.95),
    "Schaffer": Setting(25, 0.0075, 0.85),  # The middle of each range that he recommends.
}
"""The settings that the winner has to beat, as section 3.3 of the thesis gives them."""

CHANCE = Setting(10, 0.5, 0.6)
"""Flipping each bit half of the time leaves nothing of the parents, so this setting is a random search."""

SET_BY_THE_TUNER = (*LEVELS, "generations", "convergence")
SAMPLES, REPEATS = 96, 20

_FUNCTION_BUDGET, _SELECTION_BUDGET = 2000, 1000
_PILOT_RUNS = 5
_LEAST_ROUND = 8
_POOR_FIT = 0.25
_SECONDS_WORTH_A_WARNING = 900


@dataclass(frozen=True)
class Contender:
    """A setting's runs on fresh seeds.

    Attributes
    ----------
    setting : Setting
    trials : list of RunRecord
    n_converged : int
    mean_evaluations : float
        To the target. A run that missed it counts as the whole budget.
    tuned_is : {"faster", "slower", "not clearly different"}, optional
        How the tuned setting compares with this classic one.
    p_value : float, optional
        Of that comparison: a two-sided Mann-Whitney test, Holm-corrected.
    """

    setting: Setting
    trials: list[RunRecord]
    n_converged: int
    mean_evaluations: float
    tuned_is: Literal["faster", "slower", "not clearly different"] | None = None
    p_value: float | None = None


@dataclass(frozen=True, eq=False)
class Tuning:
    """What `tune` found.

    Attributes
    ----------
    problem : str
        "F1" to "F8", or "selection".
    budget : int
        The most evaluations of one run.
    target : float
        The value of the function, or the search's own fitness, at which a run has converged.
    pilots, samples : list of RunRecord
        The runs that set the target, if it was not given, and those that the model was fitted to.
    kernel : str
    surface : array of shape (16, 16, 16)
        The model's speed by population, mutation rate and crossover rate, in the order of `LEVELS`.
    held_out : array of shape (n_samples,)
        Each sample's speed as predicted by a model that saw no run of its setting.
    r2 : float
        The share of the samples' variance that `held_out` explains.
    contenders : dict of str to Contender
        The model's winner as "tuned", and the three classic settings.
    chance : Contender
        A random search on fresh seeds.
    beat_chance : list of str
        The contenders that were clearly faster than that.
    recommended : str or None
        One of those: "tuned", unless a classic setting was clearly faster. None if nothing beat chance.
    search_options : dict
        The options of the search `sga` with which the recommended setting ran, if there is one.
    cautions, notes : list of str
    """

    problem: str
    budget: int
    target: float
    pilots: list[RunRecord]
    samples: list[RunRecord]
    kernel: str
    surface: Floats
    held_out: Floats
    r2: float
    contenders: dict[str, Contender]
    chance: Contender
    beat_chance: list[str]
    recommended: str | None
    search_options: dict[str, Any]
    cautions: list[str]
    notes: list[str]


def tune(
    problem: Any,
    X: Any = None,
    y: Any = None,
    groups: Any = None,
    *,
    samples: Samples = SAMPLES,
    repeats: Repeats = REPEATS,
    evaluations: Evaluations | None = None,
    target: float | None = None,
    kernel: Kernel = "rbf",
    search_options: Mapping[str, Any] | None = None,
    random_state: Any = None,
    n_jobs: int | None = None,
) -> Tuning:
    """Find the population, mutation rate and crossover rate with which the SGA reaches a target soonest.

    `task=tune` in the reference describes the method and its limits.

    Parameters
    ----------
    problem : "F1" to "F8", a selector, or a Pipeline that holds one
        A selector gives its estimator, fitness, folds and constraints; its search and budget are not used.
    X, y, groups
        A selector's data. `X` may be a `Dataset`, of which only the training rows are used.
    samples : int
        How many runs the model is fitted to.
    repeats : int
        On how many fresh seeds the winner, each classic setting and a random search are run.
    evaluations : int, optional
        The budget of one run in distinct strings: by default 2,000 on a function and 1,000 for a selector.
    target : float, optional
        The function's value or the fitness at which a run has converged. The default is the median that the classic
        settings reach with half the budget, or, if that is harder, the median of a random search with all of it.
    kernel : {"rbf", "linear"}
        The kernel of the model.
    search_options : mapping, optional
        The other options of the search `sga`, such as `selection`.
    random_state : int, optional
        One seed gives one result at any `n_jobs`.
    n_jobs : int, optional
        How many runs go at once.
    """
    sizes = {"samples": samples, "repeats": repeats, "evaluations": evaluations}
    check_values("tune", tune, {"problem": problem, "target": target, "kernel": kernel, "n_jobs": n_jobs} | sizes)
    seed = seed_of(random_state)
    rng = np.random.default_rng(seed)
    conditions = _conditions(problem, (X, y, groups), evaluations, target, dict(search_options or {}), seed)
    n_runs = samples + repeats * (2 + len(CLASSICS)) + (_PILOT_RUNS * (1 + len(CLASSICS)) if target is None else 0)
    if isinstance(conditions.problem, SelectionProblem):
        conditions.problem.refuse_if_too_long(n_runs * conditions.budget, asked_for=evaluations is not None)
    runner, pilots = _Runner(n_runs, int(rng.integers(2**31)), n_jobs), list[RunRecord]()
    if target is None:
        target, pilots = _default_target(runner, conditions)
        conditions = replace(conditions, target=target)

    sampled, codes, surface = _explore(runner, conditions, samples, kernel, rng, pilots)
    speeds = np.array([record.speed for record in sampled])
    held_out = predict_held_out(codes, speeds, kernel)
    winner = setting_of(search_surface(without_random_peak(surface), rng))

    settings = {TUNED: winner} | CLASSICS
    contenders = _compared(
        {name: runner.run(conditions, [s] * repeats) for name, s in settings.items()}, conditions.budget
    )
    chance = _contender(runner.run_chance(conditions, repeats), conditions.budget)
    verdicts = _verdicts([(contender.trials, chance.trials) for contender in contenders.values()], conditions.budget)
    beat_chance = [name for name, (verdict, _) in zip(contenders, verdicts, strict=True) if verdict == "faster"]
    recommended = _recommended(contenders, beat_chance)
    r2 = float(r2_score(speeds, held_out)) if np.ptp(speeds) else 0.0
    return Tuning(
        problem=problem if isinstance(problem, str) else "selection",
        budget=conditions.budget,
        target=target,
        pilots=pilots,
        samples=sampled,
        kernel=kernel,
        surface=surface,
        held_out=held_out,
        r2=r2,
        contenders=contenders,
        chance=chance,
        beat_chance=beat_chance,
        recommended=recommended,
        search_options=conditions.sga_options(settings[recommended]) if recommended else {},
        cautions=_cautions(contenders, r2, kernel),
        notes=_notes(conditions),
    )


def _conditions(
    problem: Any,
    data: tuple[Any, Any, Any],
    budget: int | None,
    target: float | None,
    options: dict[str, Any],
    seed: int,
) -> RunConditions:
    for name in sorted(options.keys() & SET_BY_THE_TUNER):
        raise InputError(f"The tuner sets the search's {name} itself: leave it out.")
    make("search", "sga", population=LEVELS["population"][0], **options)  # Refuses bad options before any run.
    if target is not None and not np.isfinite(target):
        raise InputError(f"target={target} must be a finite number.")
    if not isinstance(problem, str):
        return RunConditions(SelectionProblem(pose(problem, *data, seed)), budget or _SELECTION_BUDGET, target, options)
    if problem not in FUNCTIONS:
        raise unknown("test function", problem, FUNCTIONS)
    if any(part is not None for part in data):
        raise InputError(f"The test function {problem} takes no data: leave it out, or pass a selector.")
    if target is not None and target < 0:
        raise InputError(f"target={target:g} is out of reach: {problem} is minimised, and is never negative.")
    return RunConditions(FUNCTIONS[problem], budget or _FUNCTION_BUDGET, target, {"start_density": 0.5} | options)


class _Runner:
    """Gives every run of a tuning a seed of its own, and reports progress."""

    def __init__(self, total: int, first_seed: int, n_jobs: int | None) -> None:
        self._total, self._n_jobs = total, n_jobs
        self._seeds, self._chance_seeds = itertools.count(first_seed), itertools.count(first_seed + 2**31)
        self._done, self._started = 0, time.monotonic()
        self._report()

    def run(self, conditions: RunConditions, settings: Sequence[Setting]) -> list[RunRecord]:
        return self._run(conditions, [(setting, next(self._seeds)) for setting in settings])

    def run_chance(self, conditions: RunConditions, count: int) -> list[RunRecord]:
        return self._run(conditions, [(CHANCE, next(self._chance_seeds)) for _ in range(count)])

    def _run(self, conditions: RunConditions, plan: Sequence[tuple[Setting, int]]) -> list[RunRecord]:
        records = []
        with one_blas_thread():  # Setting the limit is slow, and runs in this process then find it set.
            for record in conditions.run_all(plan, self._n_jobs):
                records.append(record)
                self._done += 1
                self._report()
        return records

    def _report(self) -> None:
        report_progress(self._done, self._total)
        if self._done == self._total // 8 > 0:
            seconds = 8 * (time.monotonic() - self._started)
            if seconds > _SECONDS_WORTH_A_WARNING:
                advice = "Lower the samples, repeats or evaluations to shorten it."
                warnings.warn(f"At this pace tuning takes {seconds / 60:,.0f} minutes or more. {advice}", stacklevel=2)


def _default_target(runner: _Runner, conditions: RunConditions) -> tuple[float, list[RunRecord]]:
    """Return a target that a random search misses about half of the time or more, and the runs that set it."""
    classic = runner.run(replace(conditions, budget=conditions.budget // 2), [*CLASSICS.values()] * _PILOT_RUNS)
    random = runner.run_chance(conditions, _PILOT_RUNS)
    harder = max if isinstance(conditions.problem, SelectionProblem) else min
    return harder(median(record.best for record in runs) for runs in (classic, random)), classic + random


def _explore(
    runner: _Runner,
    conditions: RunConditions,
    count: int,
    kernel: Kernel,
    rng: np.random.Generator,
    pilots: Sequence[RunRecord],
) -> tuple[list[RunRecord], Indices, Floats]:
    """Return `count` runs, their codes and the model's surface.

    Half of the runs are spread over all settings. The rest go, in rounds, where the model expects most, since its
    peak may be a slope continued into a corner that no run has tried. A target that `pilots` have reached is
    never refused. If the random ones set it, no round is spent on a nearly random peak.
    """
    codes = sample_codes(count - count // 2, rng)
    records = runner.run(conditions, [setting_of(code) for code in codes])
    if not pilots and not any(record.speed for record in records):
        raise InputError(
            f"None of {len(records)} runs reached the target {conditions.target:g} within {conditions.budget:,} "
            "evaluations: set an easier target, or more evaluations or samples."
        )
    set_by_chance = any(record.setting == CHANCE and record.best == conditions.target for record in pilots)
    while True:
        surface = fit_surface(codes, np.array([record.speed for record in records]), kernel)
        if len(records) == count:
            return records, codes, surface
        wanted = without_random_peak(surface) if set_by_chance else surface
        more = promising_codes(wanted, min(max(count // 8, _LEAST_ROUND), count - len(records)), rng)
        codes, records = np.vstack([codes, more]), records + runner.run(conditions, [setting_of(code) for code in more])


def _costs(records: Sequence[RunRecord], budget: int) -> list[int]:
    return [record.evaluations if record.converged else budget for record in records]


def _contender(records: list[RunRecord], budget: int) -> Contender:
    return Contender(records[0].setting, records, sum(t.converged for t in records), fmean(_costs(records, budget)))


def _verdicts(pairs: Sequence[tuple[list[RunRecord], list[RunRecord]]], budget: int) -> list[tuple[Any, float]]:
    """Return how the first of each pair compares with the second, and the Holm-corrected p-value."""
    costs = [(_costs(first, budget), _costs(second, budget)) for first, second in pairs]
    tests = [stats.mannwhitneyu(first, second, method="asymptotic") for first, second in costs]
    p_values = holm([np.nan_to_num(test.pvalue, nan=1) for test in tests])  # NaN where all runs are equal.
    verdicts = []
    for (first, second), test, p_value in zip(costs, tests, p_values, strict=True):
        faster = test.statistic < len(first) * len(second) / 2
        clear = p_value < LEVEL and faster == (fmean(first) < fmean(second))
        verdicts.append((("faster" if faster else "slower") if clear else "not clearly different", p_value))
    return verdicts


def _compared(records: Mapping[str, list[RunRecord]], budget: int) -> dict[str, Contender]:
    contenders = {name: _contender(runs, budget) for name, runs in records.items()}
    verdicts = _verdicts([(records[TUNED], records[name]) for name in CLASSICS], budget)
    for name, (verdict, p_value) in zip(CLASSICS, verdicts, strict=True):
        contenders[name] = replace(contenders[name], tuned_is=verdict, p_value=p_value)
    return contenders


def _recommended(contenders: Mapping[str, Contender], beat_chance: Sequence[str]) -> str | None:
    better = [name for name in beat_chance if contenders[name].tuned_is == "slower"]
    if TUNED in beat_chance and not better:
        return TUNED
    return min(better or beat_chance, key=lambda name: contenders[name].mean_evaluations, default=None)


def _cautions(contenders: Mapping[str, Contender], r2: float, kernel: Kernel) -> list[str]:
    cautions = []
    for verdict, words, joint in [
        ("slower", "was slower than", "and"),
        ("not clearly different", "did not beat", "or"),
    ]:
        if names := [f"{name}'s" for name, contender in contenders.items() if contender.tuned_is == verdict]:
            cautions.append(f"On fresh seeds the tuned setting {words} {f' {joint} '.join(names)}.")
    if contenders[TUNED].setting.mutation_rate >= RANDOM_MUTATION:
        cautions.append(
            "The tuned setting mutates so much that it is nearly a random search: set a harder target, or a higher "
            "start_density for the search."
        )
    if r2 < _POOR_FIT:
        cautions.append(f"The model predicts new runs poorly (R2 = {r2:.2f}), so its surface says little.")
    if kernel == "linear":
        cautions.append("A linear model peaks in a corner of the ranges, whatever the runs say.")
    return cautions


def _notes(conditions: RunConditions) -> list[str]:
    if isinstance(conditions.problem, SelectionProblem):
        return [
            *conditions.problem.posed.notes,
            "The target is the search's own fitness on rows that it sees. It is not an accuracy, and reaching it "
            "sooner does not show that a subset holds up on new rows.",
        ]
    return [f"This was tuned on strings of {conditions.problem.space.n_units} bits. It need not suit your features."]
