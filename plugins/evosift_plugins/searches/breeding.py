"""The sparse start and the add, drop and swap moves that `sparse` and `nsga2` share."""

import random
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from deap import base

from evosift.genetic import Context, Individual, Subset, hold_tournaments, mix_parents

_SEED_SIZES = (1, 2, 3, 4, 6, 8, 12, 16, 24, 32)
_LARGEST_DRAWN = 20
_RANK_OFFSET = 10
_TRIES = 12


class Breeder:
    """Makes subsets that meet the limits and have not been rated. `select`, `mate` and `mutate` are default tools.

    It draws one number at a time, at which Python's generator is several times faster than NumPy's.
    """

    def __init__(self, context: Context, guidance: float, crossover_rate: float) -> None:
        self._context, self._guidance, self._crossover_rate = context, guidance, crossover_rate
        self._prior = context.prior()
        self._draw = random.Random(int(context.rng.integers(2**63))).random

    def start(self, count: int) -> list[Subset]:
        """Return the prior's starts and small subsets: beginnings of its orders and, lacking an anchor, draws."""
        space = self._context.space
        batch = dict.fromkeys(space.repair(units, self._context.rng) for units in self._prior.starts)
        for order in self._prior.orders:
            prefixes = list(islice(space.prefixes(order), _SEED_SIZES[-1]))
            batch.update((prefixes[min(size, len(prefixes)) - 1], None) for size in _SEED_SIZES if prefixes)
        span = min(space.max_size - space.min_size + 1, _LARGEST_DRAWN)
        for _ in range(0 if self._prior.anchor else max(count - len(batch), count // 2)):
            size = space.min_size - len(space.required) + int(self._draw() * span)
            batch[space.repair({self._unit() for _ in range(size)}, self._context.rng)] = None
        return list(batch)

    def children(self, toolbox: base.Toolbox, ranked: Sequence[Individual], count: int) -> list[Subset]:
        """Return up to `count` new subsets, bred from parents that come best first."""
        draw, seen, repair, rng = self._draw, self._context.seen, self._context.space.repair, self._context.rng
        batch: dict[Subset, None] = {}
        parents, mate, mutate = iter(toolbox.select(ranked, 2 * count)), toolbox.mate, toolbox.mutate
        for _ in range(count):
            units = next(parents).units
            if draw() < self._crossover_rate:
                units = mate(units, next(parents).units)[0]
            units = mutate(units)
            for _ in range(_TRIES):
                child = repair(units, rng)
                if child not in seen and child not in batch:
                    batch[child] = None
                    break
                units = mutate(child)
        return list(batch)

    def select(self, ranked: Sequence[Individual], count: int) -> Iterator[Individual]:
        """Hold binary tournaments, each only when its winner is needed."""
        draw, n_ranked = self._draw, len(ranked)
        return hold_tournaments(ranked, (int(draw() * n_ranked) for _ in range(2 * count)), 2)

    def mate(self, a: Subset, b: Subset) -> tuple[list[int]]:
        """Return the first child of a uniform crossover, since the second is never used."""
        draw = self._draw
        return (mix_parents(a, b, lambda _: draw()),)

    def mutate(self, subset: Iterable[int]) -> list[int]:
        """Add, drop or swap a unit."""
        units, space, draw = list(subset), self._context.space, self._draw
        move = draw()
        add = move < 2 / 3 or len(units) <= space.min_size
        if units and (move >= 1 / 3 or len(units) >= space.max_size):
            del units[int(draw() * len(units))]
        if add:
            units.append(self._unit())
        return units

    def _unit(self) -> int:
        rankings, draw = self._prior.rankings, self._draw
        ranking = rankings[int(draw() * len(rankings))]
        if draw() >= self._guidance:
            return int(draw() * len(ranking))
        # Rank r, from 0, has a chance near 1 / (r + _RANK_OFFSET).
        return ranking[int(_RANK_OFFSET * ((1 + len(ranking) / _RANK_OFFSET) ** draw() - 1))]
