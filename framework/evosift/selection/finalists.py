"""What follows a search: its best subsets are rated again with more care, and the fittest is refined."""

from collections.abc import Sequence
from dataclasses import replace

from evosift.genetic import Individual, Rule, Space, Subset, best_of_each_size, fittest_first, rate
from evosift.selection.budgets import NOMINAL_SECONDS
from evosift.selection.problem import Fitness, Problem
from evosift.selection.sampling import Sample

_RESCORING_FACTOR = 10
_FITTEST_FINALISTS = 12
_FINALIST_SIZES = 36


def finalists_of(individuals: Sequence[Individual], choose: Rule) -> list[Subset]:
    """Return the fittest subsets and the best of many sizes, the size that the user wants included."""
    by_size = best_of_each_size(individuals)
    wanted = [individual for individual in by_size if len(individual.units) == choose]
    smallest = sorted(by_size, key=lambda individual: len(individual.units))[: _FINALIST_SIZES // 3]
    chosen = [*individuals[:_FITTEST_FINALISTS], *by_size[: _FINALIST_SIZES - len(smallest)], *smallest, *wanted]
    return list(dict.fromkeys(individual.units for individual in chosen))


def rescore(finalists: Sequence[Subset], fitness: Fitness, sample: Sample) -> tuple[list[Individual], Problem]:
    """Rate subsets with the estimator's own answers, on as many rows as is affordable. Return that problem too."""
    n_rows = _RESCORING_FACTOR * sample.size
    while True:
        problem = replace(sample.first(n_rows), exact=True)
        objective = fitness.prepare(problem)
        seconds = problem.validator.nominal_seconds * len(finalists) if problem.validates else 0
        if seconds <= NOMINAL_SECONDS or n_rows == sample.size:
            return fittest_first(rate(objective, finalists)), problem
        n_rows = max(n_rows // 2, sample.size)


def refinement_note(before: Subset, after: Subset, space: Space) -> str:
    changes = {"dropped": set(before) - set(after), "added": set(after) - set(before)}
    names = {verb: [space.names[unit] for unit in sorted(units)] for verb, units in changes.items()}
    said = "; and ".join(f"{verb} {', '.join(some)}" for verb, some in names.items() if some)
    return f"Refining the fittest subset {said}."
