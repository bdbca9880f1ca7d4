from itertools import combinations

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from sklearn.feature_selection import SequentialFeatureSelector, f_classif
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import KFold

from evosift import EvolutionarySelector, InputError, make
from evosift.genetic import Budget, Ratings, Space, run_search
from evosift.selection.constraints import build_space

SEARCHES = [
    make("search", "sparse", population=8, patience=3),
    make("search", "nsga2", population=8, patience=3),
    make("search", "sga", generations=8),
    make("search", "sga", generations=8, selection="rank", crossover="uniform", start_density=0.9),
    make("search", "sequential", floating=True),
    make("search", "sequential", direction="backward", floating=True),
    make("search", "ranked"),
    make("search", "exhaustive"),
    make("search", "random"),
]


def run(search, function, space, evaluations=np.inf, seed=0):
    asked = []

    def objective(subsets):
        asked.extend(subsets)
        values = np.array([function(subset) for subset in subsets], float)
        return Ratings(values, values)

    return run_search(search, objective, space, Budget(evaluations), np.random.default_rng(seed)), asked


@pytest.mark.parametrize("search", SEARCHES)
@settings(max_examples=25)
@given(
    sizes=st.tuples(st.integers(1, 5), st.integers(0, 6)),
    include=st.sets(st.integers(0, 11), max_size=2),
    costs=st.lists(st.integers(0, 5), min_size=12, max_size=12),
    max_cost=st.none() | st.integers(3, 25),
)
def test_every_rated_subset_is_new_and_meets_the_constraints(search, sizes, include, costs, max_cost):
    least, most, groups = sizes[0], sum(sizes), [{0, 5}, {2, 3, 9}]
    limits = {"include": include, "feature_groups": groups, "feature_costs": costs, "max_cost": max_cost}

    def meets(columns):
        size = len(columns) - sum(len(group) - 1 for group in groups if group <= columns)
        whole = all(group <= columns or not group & columns for group in groups)
        cheap = max_cost is None or sum(costs[column] for column in columns) <= max_cost
        return whole and cheap and least <= size <= most and include <= columns

    possible = any(meets(set(c)) for size in range(1, 13) for c in combinations(range(12), size))
    try:
        space = build_space(names := list("abcdefghijkl"), names, min_features=least, max_features=most, **limits)
    except InputError:
        assert not possible
        assume(False)
    outcome, asked = run(search, lambda subset: np.sin(sum(subset)) - 2, space, 80)
    assert all(meets(set(space.columns(subset))) for subset in asked)
    assert len(set(asked)) == len(asked) == len(outcome.individuals) <= 80
    assert asked == run(search, lambda subset: np.sin(sum(subset)) - 2, space, 80)[1]


def distance_to_target(subset):
    return -len({4, 17, 30} ^ set(subset))


@pytest.mark.parametrize(
    "search",
    [
        make("search", "sparse"),
        make("search", "nsga2"),
        make("search", "sequential"),
        make("search", "sequential", direction="backward"),
        make("search", "exhaustive", max_size=3),
        *(
            make("search", "sga", selection=selection, crossover=crossover, generations=200, mutation_rate=0.02)
            for selection in ("roulette", "rank", "tournament")
            for crossover in ("one_point", "uniform")
        ),
    ],
)
def test_a_plain_optimum_is_found_though_fitness_is_negative(search):
    assert run(search, distance_to_target, Space(40))[0].individuals[0].units == (4, 17, 30)


@pytest.mark.parametrize(
    ("search", "space", "budget", "reason"),
    [
        (make("search", "sparse"), Space(6), np.inf, "exhausted"),
        (make("search", "random"), Space(5), np.inf, "exhausted"),
        (make("search", "sparse"), Space(40), 100, "evaluations"),
        (make("search", "sparse", patience=2), Space(40), np.inf, "stalled"),
        (make("search", "sga", generations=2), Space(40), np.inf, "generations"),
        (make("search", "sga", mutation_rate=0, generations=900), Space(40), np.inf, "converged"),
    ],
)
def test_stops(search, space, budget, reason):
    outcome, asked = run(search, distance_to_target, space, budget)
    assert outcome.stop_reason == reason
    assert (len(asked) == 2**space.n_units - 1) == (reason == "exhausted")


def test_floating_escapes_the_greedy_trap():
    values = {(0,): 5, (0, 1): 6, (0, 1, 2): 7, (1, 2): 9}
    found = [
        run(make("search", "sequential", floating=floating), lambda s: values.get(s, 0), Space(6))[0].individuals[0]
        for floating in (False, True)
    ]
    assert [individual.units for individual in found] == [(0, 1, 2), (1, 2)]


@pytest.mark.parametrize("direction", ["forward", "backward"])
def test_sequential_equals_scikit_learns(direction):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 7)) @ rng.normal(size=(7, 7))
    y = X @ rng.normal(size=7) + rng.normal(size=60)
    theirs = SequentialFeatureSelector(LinearRegression(), n_features_to_select=3, direction=direction, cv=KFold(3))
    search = make("search", "sequential", direction=direction)
    ours = EvolutionarySelector(LinearRegression(), search=search, fitness="tradeoff", cv=KFold(3), choose=3)
    np.testing.assert_array_equal(ours.fit(X, y).get_support(), theirs.fit(X, y).get_support())


def test_ranked_follows_anova():
    X, y = np.random.default_rng(0).normal(size=(90, 25)), np.repeat([0, 1, 2], [50, 30, 10])
    order = np.argsort(-f_classif(X, y)[0])
    front = EvolutionarySelector("nn", search="ranked").fit(X, y).front_
    assert [set(point.columns) for point in front] == [set(order[:size]) for size in range(1, 26)]


def test_nsga2_finds_the_whole_front():
    worth = 0.7 ** np.arange(25)
    outcome, _ = run(make("search", "nsga2"), lambda subset: worth[list(subset)].sum(), Space(25, max_size=8))
    assert {tuple(range(size)) for size in range(1, 9)} <= {individual.units for individual in outcome.individuals}


def test_searches_past_their_limits_are_refused():
    with pytest.raises(InputError, match="to 3 or less"):
        run(make("search", "exhaustive"), len, Space(100))
    with pytest.raises(InputError, match="past its limit"):
        run(make("search", "sequential", direction="backward"), len, Space(1000))


@pytest.mark.parametrize(("direction", "least"), [("forward", 3), ("backward", 1)])
def test_size_limits_do_not_turn_a_sequential_search_into_a_filter(direction, least):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 8))
    y = X[:, :3] @ [3, 1, 1] + 0.3 * rng.normal(size=200)
    X[:, 3:5] = X[:, :1] + 0.3 * X[:, 3:5]  # They rank high, and add nothing.
    search = make("search", "sequential", direction=direction)
    ours = EvolutionarySelector(LinearRegression(), search=search, min_features=least, max_features=3, cv=KFold(4))
    theirs = SequentialFeatureSelector(LinearRegression(), n_features_to_select=3, direction=direction, cv=KFold(4))
    assert ours.fit(X, y).get_support().tolist() == theirs.fit(X, y).get_support().tolist()


@pytest.mark.parametrize("mask", [np.array([True, False, True]), [True, False, True]])
def test_a_mask_is_not_read_as_the_units_0_and_1(mask):
    with pytest.raises(InputError, match="proposed a mask"):
        Space(3).repair(mask, np.random.default_rng(0))
