"""Genetic searches that start small and move by adding, dropping and swapping features."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

from deap import tools

from evosift import Count, Range, Share, check_options
from evosift.genetic import Context, Individual, Run, fittest_first
from evosift_plugins.searches.baselines import ask_all
from evosift_plugins.searches.breeding import Breeder

_FEWEST_GENERATIONS = 30
_SMALLEST_POPULATION = 16


@dataclass(frozen=True, kw_only=True)
class SparseSearch:
    """A genetic algorithm that starts from few features and never scores a subset twice.

    Parameters
    ----------
    population : int
        How many subsets survive each generation, and how many children they have. A small budget lowers it.
    crossover_rate : float
        The share of children that mix two parents. Every child then adds, drops or swaps a feature.
    guidance : float
        The share of new features that are drawn by a filter's ranking and not uniformly.
    patience : int
        Stop after so many generations without progress.
    """

    population: Annotated[int, Range(2)] = 100
    crossover_rate: Share = 0.5
    guidance: Share = 0.7
    patience: Count = 20

    def __post_init__(self) -> None:
        check_options(self)

    def run(self, context: Context) -> Run:
        return self._evolve(context, lambda pool, size: fittest_first(pool)[:size], lambda ranked: ranked[:1])

    def _evolve(
        self,
        context: Context,
        survivors: Callable[[list[Individual], int], list[Individual]],
        leaders: Callable[[list[Individual]], list[Individual]],
    ) -> Run:
        """Breed until the `leaders` among the `survivors`, who come best first, stop changing."""
        if context.space.count() <= min(context.max_evaluations, self.population * self.patience):
            yield from ask_all(context.space.subsets())
            return "exhausted"
        breeder = Breeder(context, self.guidance, self.crossover_rate)
        size = int(min(self.population, max(context.max_evaluations / _FEWEST_GENERATIONS, _SMALLEST_POPULATION)))
        population = survivors((yield breeder.start(size)), size)
        stalled, best = 0, {leader.fitness.wvalues for leader in leaders(population)}
        while stalled < self.patience:
            population = survivors(population + (yield breeder.children(population, size)), size)
            before, best = best, {leader.fitness.wvalues for leader in leaders(population)}
            stalled = stalled + 1 if best == before else 0
        return "stalled"


@dataclass(frozen=True, kw_only=True)
class NSGA2(SparseSearch):
    """NSGA-II (Deb et al. 2002), which spreads its population along the front of size against score.

    It has the options and moves of `sparse`, and is meant for the fitness `pareto`.
    """

    def run(self, context: Context) -> Run:
        return self._evolve(
            context,
            lambda pool, size: tools.selNSGA2(pool, size, nd="log"),
            lambda ranked: tools.sortLogNondominated(ranked, len(ranked), first_front_only=True),
        )
