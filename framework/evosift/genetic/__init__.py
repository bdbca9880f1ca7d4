"""The DEAP core: individuals, operators, the loop with its budget and cache, and the front."""

from evosift.genetic.front import FrontPoint, Rule, best_of_each_size, choose_point, front_of
from evosift.genetic.loop import Budget, Outcome, Step, fittest_first, rate, run_search
from evosift.genetic.operators import (
    cross_one_point,
    cross_uniform,
    flip_bits,
    select_by_rank,
    select_roulette,
    select_tournament,
)
from evosift.genetic.search import Context, Individual, Objective, Prior, Ratings, Run, Search
from evosift.genetic.space import Space, Subset

__all__ = [
    "Budget",
    "Context",
    "FrontPoint",
    "Individual",
    "Objective",
    "Outcome",
    "Prior",
    "Ratings",
    "Rule",
    "Run",
    "Search",
    "Space",
    "Step",
    "Subset",
    "best_of_each_size",
    "choose_point",
    "cross_one_point",
    "cross_uniform",
    "fittest_first",
    "flip_bits",
    "front_of",
    "rate",
    "run_search",
    "select_by_rank",
    "select_roulette",
    "select_tournament",
]
