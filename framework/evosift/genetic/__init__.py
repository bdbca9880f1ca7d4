"""The DEAP core: individuals, operators, the loop with its budget and cache, and the front."""

from evosift.genetic.front import FrontPoint, Rule, best_of_each_size, choose_point, front_of
from evosift.genetic.loop import Budget, Outcome, Step, fittest_first, rate, run_search
from evosift.genetic.operators import (
    cross_one_point,
    cross_uniform,
    flip_bits,
    hold_tournaments,
    mix_parents,
    select_by_rank,
    select_roulette,
    select_tournament,
)
from evosift.genetic.search import Anchor, Context, Individual, Objective, Prior, Ratings, Run, Search
from evosift.genetic.space import Space, Subset
from evosift.genetic.stock import run_deap
from evosift.genetic.toolbox import Operators, make_toolbox

__all__ = [
    "Anchor",
    "Budget",
    "Context",
    "FrontPoint",
    "Individual",
    "Objective",
    "Operators",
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
    "hold_tournaments",
    "make_toolbox",
    "mix_parents",
    "rate",
    "run_deap",
    "run_search",
    "select_by_rank",
    "select_roulette",
    "select_tournament",
]
