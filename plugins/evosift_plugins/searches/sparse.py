"""Genetic searches that start small and move by adding, dropping and swapping features."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from deap import tools

from evosift import Count, Range, Share, check_options
from evosift.genetic import Context, Individual, Operators, Run, fittest_first, make_toolbox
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
    operators : Operators
        Replacements for its selection, crossover, mutation or survival.

    Notes
    -----
    It starts from any subsets that the priors propose, from the beginnings of their orders, and from random subsets of
    up to 20 features. Parents win binary tournaments. A child of two parents keeps what they share, and a child that is
    not new moves again. A guided draw takes rank r with a chance near 1 / (r + 10). The fittest of parents and children
    survive. A small space is enumerated instead, and then no operator is called.

    These constants were chosen on the tables of the scikit-feature collection and of scikit-learn, and gained nothing
    on others.
    """

    population: Annotated[int, Range(2)] = 100
    crossover_rate: Share = 0.5
    guidance: Share = 0.7
    patience: Count = 20
    operators: Operators = Operators()  # noqa: RUF009 (it is frozen)
    begins_at_the_prior: ClassVar[bool] = True

    def __post_init__(self) -> None:
        check_options(self)

    @property
    def may_end_early(self) -> bool:
        """Whether it has the default settings. Others, or another kind of progress, keep their whole budget."""
        return self == SparseSearch()

    def run(self, context: Context) -> Run:
        if context.space.count() <= min(context.max_evaluations, self.population * self.patience):
            yield from ask_all(context.space.subsets())
            return "exhausted"
        breeder = Breeder(context, self.guidance, self.crossover_rate)
        toolbox = make_toolbox(
            context,
            self.operators,
            select=breeder.select,
            mate=breeder.mate,
            mutate=breeder.mutate,
            survive=self._survive,
        )
        size = int(min(self.population, max(context.max_evaluations / _FEWEST_GENERATIONS, _SMALLEST_POPULATION)))
        population = toolbox.survive((yield breeder.start(size)), size)
        stalled, best = 0, self._leading(population)
        while stalled < self.patience:
            population = toolbox.survive([*population, *(yield breeder.children(toolbox, population, size))], size)
            before, best = best, self._leading(population)
            stalled = stalled + 1 if best == before else 0
        return "stalled"

    def _survive(self, pool: list[Individual], count: int) -> list[Individual]:
        return fittest_first(pool)[:count]

    def _leading(self, population: list[Individual]) -> set[tuple[float, ...]]:
        """Return the objectives whose change counts as progress."""
        return {max(individual.fitness.wvalues for individual in population)}


@dataclass(frozen=True, kw_only=True)
class NSGA2(SparseSearch):
    """NSGA-II (Deb et al. 2002), which spreads its population along the front of size against score.

    It has the moves of `sparse`, and is meant for the fitness `pareto`.

    Parameters
    ----------
    population, crossover_rate, guidance, patience, operators
        As in `sparse`. Any change of the front counts as progress.
    """

    def _survive(self, pool: list[Individual], count: int) -> list[Individual]:
        return list(tools.selNSGA2(pool, count, nd="log"))

    def _leading(self, population: list[Individual]) -> set[tuple[float, ...]]:
        front = tools.sortLogNondominated(population, len(population), first_front_only=True)
        return {individual.fitness.wvalues for individual in front}
