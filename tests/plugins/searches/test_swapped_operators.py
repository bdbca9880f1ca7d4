import pickle
import random
from functools import partial

import numpy as np
import pytest
from deap import tools
from sklearn.base import clone

from evosift import EvolutionarySelector, InputError, make
from evosift.genetic import Budget, Operators, Prior, Ratings, Space, cross_one_point, flip_bits, run_search
from evosift.genetic import select_by_rank as by_rank

GENETIC = ["sparse", "nsga2", "sga"]
SWAPS = [
    Operators(select=by_rank),
    Operators(select=partial(tools.selTournament, tournsize=4)),
    Operators(mate=lambda a, b, n_units, rng: cross_one_point(b, a, n_units, rng)),
    Operators(mate=tools.cxTwoPoint),
    Operators(mutate=partial(flip_bits, rate=0.05)),
    Operators(mutate=partial(tools.mutFlipBit, indpb=0.05)),
    Operators(survive=lambda pool, count: pool[::-1][:count]),
    Operators(survive=partial(tools.selTournament, tournsize=2)),
]


def rated(name, prior=None, **options):
    asked = []

    def objective(subsets):
        asked.extend(subsets)
        values = np.sin([sum(subset) for subset in subsets])
        return Ratings(values, values)

    run_search(make("search", name, **options), objective, Space(40, max_size=30), Budget(120), rng(), prior)
    return asked


def rng():
    return np.random.default_rng(0)


def keep_even(subset, n_units, rng):
    assert subset == tuple(sorted(set(subset)))
    return {unit for unit in subset if unit % 2 == 0} | {2 * int(rng.integers(n_units // 2))}


@pytest.mark.parametrize("name", GENETIC)
@pytest.mark.parametrize("operators", SWAPS)
def test_a_swap_acts_and_repeats_without_the_global_generator(name, operators):
    state = random.getstate()
    assert rated(name) != rated(name, operators=operators) == rated(name, operators=operators)
    assert random.getstate() == state


@pytest.mark.parametrize("name", GENETIC)
def test_every_child_comes_from_the_swapped_mutation(name):
    children = rated(name, operators=Operators(mutate=keep_even))[16:]
    assert children
    assert all(unit % 2 == 0 for child in children for unit in child)


@pytest.mark.parametrize("name", GENETIC)
def test_operators_survive_clone_pickle_and_checkpoint(name, tmp_path):
    X, y = rng().normal(size=(40, 20)), np.arange(40) % 2
    search = make("search", name, operators=Operators(mutate=keep_even))
    selector = EvolutionarySelector(search=search, max_evaluations=60, random_state=0, checkpoint=tmp_path)
    copy = pickle.loads(pickle.dumps(clone(selector)))
    assert copy.search == search
    assert selector.fit(X, y).front_ == copy.fit(X, y).front_
    with pytest.raises(InputError, match="other settings"):
        copy.set_params(search__operators=Operators()).fit(X, y)


def test_bad_operators_are_named():
    with pytest.raises(InputError, match="mate='uniform' must be a function"):
        Operators(mate="uniform")
    with pytest.raises(InputError, match="given from Python"):
        rated("sga", operators={"mutate": keep_even})
    with pytest.raises(InputError, match="returned 16 parents"):
        rated("sparse", operators=Operators(select=tools.selBest))


@pytest.mark.parametrize("name", ["sparse", "nsga2"])
def test_the_priors_starts_are_rated_first_and_repaired(name):
    first, second, *_ = rated(name, lambda: Prior([range(40)], starts=[[30, 2, 11], range(35)]))
    assert first == (2, 11, 30)
    assert len(second) == 30
    assert set(second) < set(range(35))


@pytest.mark.parametrize(("name", "options"), [("ranked", {}), ("sequential", {"direction": "backward"})])
def test_baselines_follow_anova_wherever_it_stands(name, options):
    prior = Prior([range(40), range(39, -1, -1)], names=["other", "anova"])
    assert min(rated(name, lambda: prior, **options)[0]) >= 10
