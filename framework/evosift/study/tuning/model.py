"""The 12-bit code of a setting, the SVR model of speed over its 4,096 values, and the GA that searches the model."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from sklearn.model_selection import GridSearchCV, KFold, cross_val_predict
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVR

from evosift.genetic import Budget, Ratings, Space, Subset, run_search
from evosift.registry import make
from evosift.scoring import Floats, Indices
from evosift.study.tuning.functions import decode, without_tie_break
from evosift.study.tuning.runs import Setting

Kernel = Literal["rbf", "linear"]

LEVELS: dict[str, tuple[Any, ...]] = {
    "population": tuple(range(10, 161, 10)),
    "mutation_rate": tuple(2.0**-i for i in range(16)),
    "crossover_rate": tuple(percent / 100 for percent in range(25, 101, 5)),
}
"""The values that four bits stand for (thesis, section 5.2.1). A code is one position in each."""

_SHAPE = (16, 16, 16)
_FOLDS = 5


def setting_of(code: Indices) -> Setting:
    return Setting(*(values[position] for values, position in zip(LEVELS.values(), code, strict=True)))


def sample_codes(count: int, rng: np.random.Generator) -> Indices:
    """Draw a Latin hypercube, in which each parameter takes each of its values about equally often."""
    return np.column_stack([rng.permutation(np.resize(rng.permutation(size), count)) for size in _SHAPE])


def fit_surface(codes: Indices, speeds: Floats, kernel: Kernel, seed: int) -> tuple[Floats, Floats]:
    """Return the model's speed for every code, and each sample's speed as predicted without it.

    The SVR's own parameters are chosen by cross-validation, anew in each fold of the second.
    """
    grid: dict[str, list[object]] = {"svr__C": [0.3, 3]}
    if kernel == "rbf":
        # Speed can rise and fall within a few mutation rates, so that axis may be stretched against the others.
        grid |= {"svr__gamma": [0.5, 2], "stretch__kw_args": [{"mutation": factor} for factor in (1, 3, 6)]}
    folds = KFold(_FOLDS, shuffle=True, random_state=seed)
    steps = [("stretch", FunctionTransformer(_stretched)), ("svr", SVR(kernel=kernel, epsilon=0.02))]
    model = GridSearchCV(Pipeline(steps), grid, scoring="neg_mean_squared_error", cv=folds)
    held_out = cross_val_predict(model, codes, speeds, cv=folds)
    return model.fit(codes, speeds).predict(np.argwhere(np.ones(_SHAPE))).reshape(_SHAPE), held_out


def _stretched(codes: Indices, mutation: float = 1) -> Floats:
    return codes / 15 * [1, mutation, 1]


def search_surface(surface: Floats, rng: np.random.Generator) -> Indices:
    """Return the best code that a GA finds on the model."""

    def codes_of(strings: Sequence[Subset]) -> Indices:
        return decode(strings, n_numbers=3, n_bits=4).astype(np.intp)

    def objective(strings: Sequence[Subset]) -> Ratings:
        speeds = surface[tuple(codes_of(strings).T)]
        return Ratings(without_tie_break(speeds), speeds)

    options = {"population": 60, "generations": 100, "mutation_rate": 1 / 8, "selection": "tournament"}
    search = make("search", "sga", start_density=0.5, convergence=None, **options)
    outcome = run_search(search, objective, Space(12, min_size=0), Budget(), rng)
    return codes_of([outcome.individuals[0].units])[0]
