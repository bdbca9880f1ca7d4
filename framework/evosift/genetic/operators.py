"""Genetic operators on sorted unit numbers.

DEAP's own draw from the global `random` and touch every bit; these take a generator and cost what a subset does.
"""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from evosift.genetic.search import Individual
from evosift.genetic.space import Subset

Population = Sequence[Individual]


def hold_tournaments(ranked: Population, entrants: Iterable[int], size: int) -> Iterator[Individual]:
    """Yield the winner of every `size` entrants, which are places among individuals that come best first."""
    return map(ranked.__getitem__, map(min, zip(*[iter(entrants)] * size, strict=True)))


def mix_parents(a: Subset, b: Subset, draw_for: Callable[[int], float]) -> list[int]:
    """Return the units that two parents share, and of the others those whose draw is below a half."""
    in_b = set(b)
    from_a = [unit for unit in a if unit in in_b or draw_for(unit) < 0.5]
    return from_a + [unit for unit in sorted(in_b.difference(a)) if draw_for(unit) < 0.5]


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
    from_the_top = len(ranked) - 1 - rng.integers(len(ranked), size=count * size)
    return list(hold_tournaments(ranked[::-1], from_the_top.tolist(), size))


def cross_one_point(a: Subset, b: Subset, n_units: int, rng: np.random.Generator) -> tuple[Subset, Subset]:
    """Exchange everything from a random unit on."""
    cut = rng.integers(1, max(n_units, 2))
    in_a, in_b = bisect_left(a, cut), bisect_left(b, cut)
    return a[:in_a] + b[in_b:], b[:in_b] + a[in_a:]


def cross_uniform(a: Subset, b: Subset, n_units: int, rng: np.random.Generator) -> tuple[Subset, Subset]:
    """Give each unit that only one parent has to either child."""
    differing = set(a) ^ set(b)
    draws = dict(zip(sorted(differing), rng.random(len(differing)).tolist(), strict=True))
    first = mix_parents(a, b, draws.__getitem__)
    return tuple(sorted(first)), tuple(sorted(differing.symmetric_difference(first)))


def flip_bits(subset: Subset, n_units: int, rate: float, rng: np.random.Generator) -> Subset:
    """Move each unit in or out with probability `rate`."""
    count = rng.binomial(n_units, rate)
    return tuple(sorted(set(subset) ^ set(rng.choice(n_units, count, replace=False).tolist()))) if count else subset
