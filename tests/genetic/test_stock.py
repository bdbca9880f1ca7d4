import random
import threading

import numpy as np
import pytest
from deap import algorithms, base, tools

from evosift.genetic import Budget, Ratings, Space, run_deap, run_search
from evosift.genetic.stock import seeded


class Stock:
    def __init__(self, algorithm, **options):
        self.algorithm, self.options = algorithm, options

    def run(self, context):
        toolbox = base.Toolbox()
        toolbox.register("select", tools.selTournament, tournsize=3)
        toolbox.register("mate", tools.cxTwoPoint)
        toolbox.register("mutate", tools.mutFlipBit, indpb=0.1)
        return run_deap(self.algorithm, toolbox, context, [[unit] for unit in range(20)], **self.options)


def run(search, budget=np.inf, **limits):
    def objective(subsets):
        values = np.array([-len({4, 9, 17} ^ set(subset)) for subset in subsets], float)
        return Ratings(values, values)

    return run_search(search, objective, Space(20, **limits), Budget(budget), np.random.default_rng(0))


SIMPLE = Stock(algorithms.eaSimple, cxpb=0.6, mutpb=0.3, ngen=40, verbose=False)


def test_a_seeded_function_does_what_deaps_does_under_that_seed():
    state = random.getstate()
    ours = seeded(tools.mutFlipBit, np.random.default_rng(1))([0] * 99, 0.5)
    assert random.getstate() == state
    random.seed(int(np.random.default_rng(1).integers(2**63)))
    assert ours == tools.mutFlipBit([0] * 99, 0.5)
    random.setstate(state)


def test_a_stock_algorithm_finds_the_optimum():
    outcome = run(SIMPLE)
    assert (outcome.individuals[0].units, outcome.stop_reason) == ((4, 9, 17), "generations")


def test_a_spent_budget_ends_the_algorithms_thread():
    before = set(threading.enumerate())
    assert len(run(SIMPLE, 30).individuals) == 30
    for thread in set(threading.enumerate()) - before:
        thread.join(5)
        assert not thread.is_alive()


def test_individuals_are_repaired_in_place_and_errors_reach_the_caller():
    def algorithm(population, toolbox):
        objectives = toolbox.evaluate(population[4])
        raise KeyError(population[4].units, objectives)

    with pytest.raises(KeyError) as caught:
        run(Stock(algorithm), required=(9,))
    assert caught.value.args == ((4, 9), (-1, -2))
