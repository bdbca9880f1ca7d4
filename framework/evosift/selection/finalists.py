"""What follows a search: its best subsets are rated again with more care, and the fittest is refined."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from evosift.genetic import Individual, Prior, Rule, Space, Subset, best_of_each_size, fittest_first, rate
from evosift.scoring.evaluator import Traits
from evosift.selection.budgets import NOMINAL_SECONDS
from evosift.selection.problem import Fitness, Problem
from evosift.selection.sampling import Sample

_log = logging.getLogger(__name__)
_RESCORING_FACTOR = 10
_FITTEST_FINALISTS = 12
_FINALIST_SIZES = 36
_FLATTERED = 1.1  # The optimism from which the selected columns would mislead a choice of settings.


def judge_finalists(
    individuals: list[Individual], choose: Rule, fitness: Fitness, searched: Problem, sample: Sample
) -> tuple[list[Individual], Problem, list[str]]:
    """Return the individuals to choose from, the problem on which they were rated, and what a reader should know."""
    n_rows, traits = len(sample.order), searched.validator.traits if searched.validates else Traits()
    is_sampled, by_a_stand_in = sample.size < n_rows, not traits.exact
    on_a_sample = f"The search ran on a sample of {sample.size:,} of the {n_rows:,} rows"
    if not (traits.finalists if by_a_stand_in else is_sampled):
        return individuals, searched, [f"{on_a_sample}."] if is_sampled else []
    finalists = finalists_of(individuals, choose, traits.finalists if by_a_stand_in else None)
    individuals, judged = rescore(finalists, fitness, sample, searched)
    notes = []
    if is_sampled:
        notes.append(f"{on_a_sample}; its {len(individuals)} finalists were rescored on {len(judged.y):,}.")
        _log.info(notes[-1])
    if by_a_stand_in:
        notes.append(f"A fast stand-in guided the search; {type(searched.estimator).__name__} judged its finalists.")
    return individuals, judged, notes


def finalists_of(individuals: Sequence[Individual], choose: Rule, count: int | None = None) -> list[Subset]:
    """Return the fittest subsets and the best of many sizes, the size that the user wants included.

    Where refitting is dear, `count` limits them to the best of so many sizes, or else the next fittest.
    """
    by_size = best_of_each_size(individuals)
    wanted = [individual for individual in by_size if len(individual.units) == choose]
    smallest = sorted(by_size, key=lambda individual: len(individual.units))[: _FINALIST_SIZES // 3]
    chosen = [*individuals[:_FITTEST_FINALISTS], *by_size[: _FINALIST_SIZES - len(smallest)], *smallest, *wanted]
    if count is not None:
        chosen = [*list({i.units: i for i in [*by_size[:count], *individuals[:count]]}.values())[:count], *wanted]
    return list(dict.fromkeys(individual.units for individual in chosen))


def rescore(
    finalists: Sequence[Subset], fitness: Fitness, sample: Sample, searched: Problem
) -> tuple[list[Individual], Problem]:
    """Rate subsets with the estimator's own answers, on as many rows as is affordable. Return that problem too."""
    by_refits = searched.validates and not searched.validator.traits.exact
    n_rows, prior = (
        sample.size * (1 if by_refits else _RESCORING_FACTOR),
        searched.prior if searched.anchor else Prior(),
    )
    while True:
        problem = replace(sample.first(n_rows), exact=True, known_prior=prior)
        objective = fitness.prepare(problem)
        seconds = problem.validator.nominal_seconds * len(finalists) if problem.validates else 0
        if seconds <= NOMINAL_SECONDS or n_rows == sample.size:
            return fittest_first(rate(objective, finalists)), problem
        n_rows = max(n_rows // 2, sample.size)


def tuned_for(columns: Subset, searched: Problem, sample: Sample) -> Any:
    """Return the estimator with its settings chosen for the selected columns, on more rows if there are any."""
    if sample.size < len(sample.order):
        return searched.estimator.for_selection(sample.first(_RESCORING_FACTOR * sample.size), columns, ())
    in_folds = searched.anchor.in_folds if searched.anchor and searched.anchor.optimism > _FLATTERED else ()
    return searched.estimator.for_selection(searched, columns, [searched.space.columns(units) for units in in_folds])


def refinement_note(before: Subset, after: Subset, space: Space) -> str:
    changes = {"dropped": set(before) - set(after), "added": set(after) - set(before)}
    names = {verb: [space.names[unit] for unit in sorted(units)] for verb, units in changes.items()}
    said = "; and ".join(f"{verb} {', '.join(some)}" for verb, some in names.items() if some)
    return f"Refining the fittest subset {said}."
