"""How many subsets a search may score."""

import math

from evosift.genetic import Budget, Search
from evosift.plugins.capabilities import BeginsAtThePrior, EndsByItself, MayEndEarly
from evosift.selection.problem import Fitness, Problem

_FAST_BUDGET = 5000
_SLOW_BUDGET = 600
_EVALUATIONS_PER_ROW = 3
_TIMED_BUDGET = 2_000_000  # It bounds the cache, at about 1 GB.
NOMINAL_SECONDS = 60  # What a default search or a rescoring may cost with an evaluator that states its cost.


def budget_for(
    search: Search, fitness: Fitness, problem: Problem, max_evaluations: int | None, max_time: float | None
) -> Budget:
    """Return the user's budget or a default one, and refuse one that would take hours."""
    if max_time is not None:
        return Budget(max_evaluations or _TIMED_BUDGET, max_time)
    evaluations: float = max_evaluations or _FAST_BUDGET
    if max_evaluations is None and isinstance(search, EndsByItself):
        evaluations = search.planned_evaluations(problem.space)
    elif max_evaluations is None and problem.validates:
        evaluations = _default_evaluations(search, problem)
    if problem.validates:
        problem.validator.refuse_if_too_long(min(evaluations, problem.space.count()))
    return Budget(evaluations, patience=_patience(search, fitness, problem) if max_evaluations is None else math.inf)


def _patience(search: Search, fitness: Fitness, problem: Problem) -> float:
    """Return the evaluator's patience where the fitness is of margins, whose scale is that of an accuracy."""
    agreed = all(isinstance(part, MayEndEarly) and part.may_end_early for part in (search, fitness))
    if agreed and problem.validates and problem.validator.has_margins and not problem.is_anchored:
        return problem.validator.traits.patience or math.inf
    return math.inf


def _default_evaluations(search: Search, problem: Problem) -> int:
    validator = problem.validator
    if validator.traits.evaluations is not None:
        begins_well = problem.is_anchored and isinstance(search, BeginsAtThePrior) and search.begins_at_the_prior
        return validator.traits.evaluations if begins_well else _SLOW_BUDGET
    most = min(NOMINAL_SECONDS / max(validator.nominal_seconds, 1e-9), _FAST_BUDGET)
    if not validator.has_margins:
        most = min(most, _EVALUATIONS_PER_ROW * len(problem.y))  # On few rows, more generalise no better.
    return _SLOW_BUDGET if validator.evaluator is None else int(max(most, _SLOW_BUDGET))
