"""Genetic operators on sorted unit numbers.

DEAP's own draw from the global `random` and touch every bit; these take a generator and cost what a subset does.
"""

from bisect import bisect_left
from collections.abc import Sequence

import numpy as np

from evosift.genetic.search import Individual
from evosift.genetic.space import Subset

Population = Sequence[Individual]


def select_roulette(population: Population, count: int, rng: np.random.Generator) -> list[Individual]:
    """Draw in proportion to fitness. If any is negative, all are first raised by the lowest."""
    weights = np.array([individual.value for individual in population])
    weights -= min(weights.min(), 0)
    chances = weights / weights.sum() if weights.any() else None
    return [population[i] for i in rng.choice(len(population), count, p=chances)]


def select_by_rank(population: Population, count: int, rng: np.random.Generator) -> list[Individual]:
    """Draw in proportion to rank, the worst having rank 1."""
    ranked = sorted(population, key=lambda individual: individual.fitness.wvalues)
    ranks = np.arange(1, len(ranked) + 1)
    return [ranked[i] for i in rng.choice(len(ranked), count, p=ranks / ranks.sum())]


def select_tournament(population: Population, count: int, rng: np.random.Generator, size: int = 2) -> list[Individual]:
    """Take the fittest of `size` drawn at random, `count` times."""
    ranked = sorted(population, key=lambda individual: individual.fitness.wvalues)
    return [ranked[i] for i in rng.integers(len(ranked), size=(count, size)).max(axis=1)]


def cross_one_point(a: Subset, b: Subset, n_units: int, rng: np.random.Generator) -> tuple[Subset, Subset]:
    """Exchange everything from a random unit on."""
    cut = rng.integers(1, max(n_units, 2))
    in_a, in_b = bisect_left(a, cut), bisect_left(b, cut)
    return a[:in_a] + b[in_b:], b[:in_b] + a[in_a:]


def cross_uniform(a: Subset, b: Subset, n_units: int, rng: np.random.Generator) -> tuple[Subset, Subset]:
    """Give each unit that only one parent has to either child."""
    shared, differing = set(a) & set(b), sorted(set(a) ^ set(b))
    first = {unit for unit, draw in zip(differing, rng.random(len(differing)).tolist(), strict=True) if draw < 0.5}
    return tuple(sorted(shared | first)), tuple(sorted(shared.union(differing) - first))


def flip_bits(subset: Subset, n_units: int, rate: float, rng: np.random.Generator) -> Subset:
    """Move each unit in or out with probability `rate`."""
    count = rng.binomial(n_units, rate)
    return tuple(sorted(set(subset) ^ set(rng.choice(n_units, count, replace=False).tolist()))) if count else subset
