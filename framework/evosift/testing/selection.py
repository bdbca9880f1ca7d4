"""Checks of what takes part in a search: fitness functions, searches and observers."""

import copy
import inspect
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evosift.genetic import Budget, Context, Objective, Prior, Ratings, Space, Subset, run_search
from evosift.genetic.search import Maximised
from evosift.plugins.registry import OBSERVERS, Hooks, make, registered, registry
from evosift.scoring import make_splits
from evosift.selection.problem import Problem
from evosift.selection.selector import EvolutionarySelector
from evosift.study import evaluate
from evosift.testing.common import N_COLUMNS, built, checking, close, require, table

_SIGNAL, _NOISE = (0, 1), (5, 6)
_SUBSETS: list[Subset] = [_SIGNAL, _NOISE, (3,), (0, 2, 7), tuple(range(N_COLUMNS))]
_SPACES = {
    "twelve features": Space(12),
    "one feature": Space(1),
    "limits on the size": Space(12, min_size=3, max_size=4, required=(7,)),
    "a limit on the cost": Space(12, costs=[1, 2, 3] * 4, max_cost=5),
}


def check_fitness(name: str, /, **options: Any) -> None:
    """Check that a fitness rates each subset on its own, repeatably, and signal above noise."""
    with checking(f"fitness {name!r}"):
        fitness, (X, y) = built("fitness", name, options), table()
        problem = Problem(make("classifier", "nn"), X.copy(), y, make_splits(3, X, y), None, Space(N_COLUMNS))
        objective = fitness.prepare(problem)
        rated = _rated(objective, _SUBSETS)
        require(np.array_equal(problem.X, X), "it changes the rows")
        alone = [_rated(objective, [subset])[0] for subset in reversed(_SUBSETS)][::-1]
        require(np.array_equal(rated, alone), "a subset's rating depends on its batch, or on earlier calls")
        again = _rated(copy.deepcopy(fitness).prepare(replace(problem)), _SUBSETS)
        require(np.array_equal(rated, again), "a second prepare rates differently")
        require(rated[0, 0] > rated[1, 0], "it rates noise as high as signal, but higher must be better")
        last = N_COLUMNS - 1
        mirrored = replace(problem, space=Space(N_COLUMNS, members=[(last - unit,) for unit in range(N_COLUMNS)]))
        units = [tuple(last - column for column in reversed(subset)) for subset in _SUBSETS]
        same = close(rated, _rated(fitness.prepare(mirrored), units), 1e-6)
        require(same, "it takes units for columns: convert them with problem.columns")


def _rated(objective: Objective, subsets: Sequence[Subset]) -> Any:
    """Return a row for each subset: its objectives, its score and any error."""
    ratings, n = objective(subsets), len(subsets)
    require(isinstance(ratings, Ratings), f"its objective returns {type(ratings).__name__}, not Ratings")
    columns = [ratings.scores] + ([] if ratings.errors is None else [ratings.errors])
    arrays = all(isinstance(column, np.ndarray) and column.shape == (n,) for column in columns)
    require(arrays and len(ratings.objectives) == n, "its Ratings are not arrays with one entry for each subset")
    require(np.size(ratings.objectives) <= n * len(Maximised.weights), "it has too many objectives")
    rows = np.column_stack([ratings.objectives, *columns])
    require(np.isfinite(rows).all(), "its ratings are not finite")
    return rows


def check_search(name: str, /, **options: Any) -> None:
    """Check that a search copes with limits, and repeats itself given a seed, which resuming relies on."""
    with checking(f"search {name!r}"):
        search = built("search", name, options)
        run = search.run(Context(Space(3), np.random.default_rng(0), 10, {}, lambda: Prior([[0, 1, 2]])))
        require(inspect.isgenerator(run), "run is not a generator")
        for case, space in _SPACES.items():
            spare, first = copy.deepcopy(search), _trace(search, space)
            require(first == _trace(spare, space), f"one seed gives two runs, with {case}: use only context.rng")
            require(first == _trace(search, space), f"a second run differs, with {case}: keep no state in self")
            if hasattr(search, "planned_evaluations"):
                planned = search.planned_evaluations(space)
                require(isinstance(planned, int | np.integer) and planned > 0, "planned_evaluations is not a count")


def _trace(search: Any, space: Space) -> list[Subset]:
    """Return the subsets that a search has rated, in order."""
    asked: list[Subset] = []

    def objective(subsets: Sequence[Subset]) -> Ratings:
        asked.extend(subsets)
        scores = np.array([1 - len({0, 4, 7}.symmetric_difference(subset)) / 16 for subset in subsets])
        return Ratings(scores, scores)

    outcome = run_search(search, objective, space, Budget(300), np.random.default_rng(0))
    require(isinstance(outcome.stop_reason, str), "it does not return its reason for stopping as text")
    return asked


def check_observer(plugin: object, /) -> None:
    """Check that the observer hooks of a module or an object follow a study, in threads too, and leave it alone."""
    X, y = table()

    def study(n_jobs: int) -> Any:
        selector = EvolutionarySelector("nn", max_evaluations=40, cv=2, random_state=0)
        result = evaluate(selector, X, y, cv=2, baselines=False, n_jobs=n_jobs)
        return result.selections, result.estimate, selector.fit(X, y).front_

    with checking(f"observer {getattr(plugin, '__name__', type(plugin).__name__)}"):
        hooks = {name: hook for name, hook in registry().hooks_of(plugin).items() if name in OBSERVERS}
        require(hooks, f"it has none of the hooks {', '.join(OBSERVERS)}")
        unobserved = study(1)
        with registered(Hooks(hooks)):
            require(study(1) == study(2) == unobserved, "it changes the result")
