"""The 12-bit code of a setting, the SVR model of speed over its 4,096 values, and the GA that searches the model."""

from collections.abc import Callable, Sequence
from itertools import product
from typing import Any, Literal

import numpy as np
from sklearn.model_selection import PredefinedSplit
from sklearn.svm import SVR

from evosift import make
from evosift.genetic import Budget, Ratings, Space, Subset, run_search
from evosift.scoring import Floats, Indices
from evosift_plugins.tuning.functions import decode, without_tie_break
from evosift_plugins.tuning.runs import Setting

Kernel = Literal["rbf", "linear"]

LEVELS: dict[str, tuple[Any, ...]] = {
    "population": tuple(range(10, 161, 10)),
    "mutation_rate": tuple(2.0**-i for i in range(16)),
    "crossover_rate": tuple(percent / 100 for percent in range(25, 101, 5)),
}
"""The values that four bits stand for (thesis, section 5.2.1). A code is one position in each."""

RANDOM_MUTATION = 0.25
"""From this rate up, a child keeps too little of its parents for the search to be a GA."""

_SHAPE = (16, 16, 16)
_FOLDS = 5
_PROMISING = 200
_RUNS_EACH = 4


def setting_of(code: Indices) -> Setting:
    return Setting(*(values[position] for values, position in zip(LEVELS.values(), code, strict=True)))


def sample_codes(count: int, rng: np.random.Generator) -> Indices:
    """Draw a Latin hypercube, in which each parameter takes each of its values about equally often."""
    return np.column_stack([rng.permutation(np.resize(rng.permutation(size), count)) for size in _SHAPE])


def promising_codes(surface: Floats, count: int, rng: np.random.Generator) -> Indices:
    """Return `count` codes to run next: the model's peak and others near its height, each several times."""
    best = np.argsort(-surface, axis=None, kind="stable")[:_PROMISING]
    chosen = np.resize(np.repeat([best[0], *rng.permutation(best[1:])], _RUNS_EACH), count)
    return np.column_stack(np.unravel_index(chosen, _SHAPE))


def without_random_peak(surface: Floats) -> Floats:
    """If the surface peaks at a nearly random setting, return it with all of those below every other."""
    is_random = (np.array(LEVELS["mutation_rate"]) >= RANDOM_MUTATION)[:, None]
    lowered = np.where(is_random, surface.min() - 1, surface)
    return surface if lowered.max() > surface.max(where=is_random, initial=-np.inf) else lowered


def fit_surface(codes: Indices, speeds: Floats, kernel: Kernel) -> Floats:
    """Return the model's speed for every code."""
    return _fitted(codes, speeds, kernel)(np.argwhere(np.ones(_SHAPE))).reshape(_SHAPE)


def predict_held_out(codes: Indices, speeds: Floats, kernel: Kernel) -> Floats:
    """Predict each run's speed by a model that was chosen and fitted without any run of that setting."""
    predicted = np.empty(len(speeds))
    for train, test in _folds(codes):
        predicted[test] = _fitted(codes[train], speeds[train], kernel)(codes[test])
    return predicted


def _fitted(codes: Indices, speeds: Floats, kernel: Kernel) -> Callable[[Indices], Floats]:
    """Return the predictions of the SVR that cross-validates best. `GridSearchCV` would take three times as long."""
    # An SVR follows the median, which would overlook a setting's misses. So each run stands for its setting's mean.
    settings, folds = _setting_numbers(codes), _folds(codes)
    means = (np.bincount(settings, speeds) / np.bincount(settings))[settings]

    def fit(rows: Indices | slice, stretch: float, C: float, gamma: float) -> Callable[[Indices], Floats]:
        scales = [1, stretch, 1]
        svr = SVR(kernel=kernel, C=C, gamma=gamma, epsilon=0.02).fit(codes[rows] / 15 * scales, means[rows])
        return lambda others: svr.predict(others / 15 * scales)

    def error(options: tuple[float, float, float]) -> float:
        return np.mean([np.mean((fit(train, *options)(codes[test]) - means[test]) ** 2) for train, test in folds])

    # Speed can rise and fall within a few mutation rates, so that axis may be stretched against the others.
    stretches, gammas = ((1, 3, 6), (0.5, 2.0)) if kernel == "rbf" else ((1,), (1.0,))
    return fit(slice(None), *min(product(stretches, (0.3, 3.0), gammas), key=error))


def _setting_numbers(codes: Indices) -> Indices:
    return np.unique(np.ravel_multi_index(tuple(codes.T), _SHAPE), return_inverse=True)[1]


def _folds(codes: Indices) -> list[tuple[Indices, Indices]]:
    return list(PredefinedSplit(_setting_numbers(codes) % _FOLDS).split())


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
