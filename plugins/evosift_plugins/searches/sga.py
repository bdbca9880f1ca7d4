"""The simple genetic algorithm of the thesis (sections 2.3 and 5.3.1)."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, Literal

from evosift import Count, InputError, Range, Share, check_options
from evosift.genetic import (
    Context,
    Individual,
    Operators,
    Run,
    Space,
    Subset,
    cross_one_point,
    cross_uniform,
    fittest_first,
    flip_bits,
    make_toolbox,
    select_by_rank,
    select_roulette,
    select_tournament,
)

_SELECTIONS = {"roulette": select_roulette, "rank": select_by_rank, "tournament": select_tournament}
_CROSSOVERS = {"one_point": cross_one_point, "uniform": cross_uniform}


@dataclass(frozen=True, kw_only=True)
class SimpleGA:
    """The thesis's generational genetic algorithm, with its settings as defaults.

    Parameters
    ----------
    population : int
        The number of subsets in a generation.
    generations : int
        The most generations to breed.
    selection : {"roulette", "rank", "tournament"}
        Parents are drawn by their fitness, by their rank, or as the fittest of a few.
    tournament_size : int
        How many subsets meet in a tournament.
    crossover : {"one_point", "uniform"}
        Two parents swap all bits after one point, or each bit by chance.
    crossover_rate : float
        The chance that a pair of parents is crossed.
    mutation_rate : float
        The chance that a bit flips.
    elitism : int
        So many of the fittest pass on unchanged.
    start_density : float, optional
        The chance that a bit starts on. By default about 10 bits do, and at most half.
    convergence : float, optional
        Stop when this share of the population is one subset.
    operators : Operators
        Replacements for its selection, crossover, mutation or survival.

    Notes
    -----
    Each generation selects parents, crosses pairs, flips bits and keeps the elite (thesis, sections 2.3 and 5.3.1). It
    departs from the thesis in these ways:

    - About 10 bits start on, and `start_density=0.5` restores a half-full start. From that, 50 generations end with
      dozens of features, far from the 4 to 7 of its Table 5.10.
    - If any fitness is negative, as Equation 33 can be, the roulette raises all by the lowest.
    - Every child is mutated. Its Algorithm 2 mutates only pairs that were not crossed, but its text has the usual form.
    - An empty subset cannot be scored, so it gets one random feature.
    - The thesis does not define convergence, so that option is ours.
    """

    population: Annotated[int, Range(2)] = 16
    generations: Count = 50
    selection: Literal["roulette", "rank", "tournament"] = "roulette"
    tournament_size: Count = 2
    crossover: Literal["one_point", "uniform"] = "one_point"
    crossover_rate: Share = 0.9
    mutation_rate: Share = 0.01
    elitism: Annotated[int, Range(0)] = 1
    start_density: Share | None = None
    convergence: Share | None = 0.95
    operators: Operators = Operators()  # noqa: RUF009 (it is frozen)

    def __post_init__(self) -> None:
        check_options(self)
        if self.elitism >= self.population:
            raise InputError(f"elitism={self.elitism} leaves no child in a population of {self.population}: lower it.")

    def planned_evaluations(self, space: Space) -> int:
        return self.population * (self.generations + 1)

    def run(self, context: Context) -> Run:
        rng, n_units = context.rng, context.space.n_units
        size: dict[str, Any] = {"size": self.tournament_size} if self.selection == "tournament" else {}
        toolbox = make_toolbox(
            context,
            self.operators,
            select=partial(_SELECTIONS[self.selection], rng=rng, **size),
            mate=partial(_CROSSOVERS[self.crossover], n_units=n_units, rng=rng),
            mutate=partial(flip_bits, n_units=n_units, rate=self.mutation_rate, rng=rng),
            survive=self._survive,
        )
        density = min(0.5, 10 / n_units) if self.start_density is None else self.start_density
        population = yield [flip_bits((), n_units, density, rng) for _ in range(self.population)]
        n_children = self.population - self.elitism
        for _ in range(self.generations):
            parents = [parent.units for parent in toolbox.select(population, n_children + n_children % 2)]
            children: list[Subset] = []
            for pair in zip(parents[::2], parents[1::2], strict=True):
                children += toolbox.mate(*pair) if rng.random() < self.crossover_rate else pair
            rated = yield [toolbox.mutate(child) for child in children[:n_children]]
            population = toolbox.survive([*population, *rated], self.population)
            copies = max(Counter(individual.units for individual in population).values())
            if self.convergence is not None and copies >= self.convergence * self.population:
                return "converged"
        return "generations"

    def _survive(self, pool: list[Individual], count: int) -> list[Individual]:
        """Keep the elite of the `count` parents, and every child."""
        return fittest_first(pool[:count])[: self.elitism] + pool[count:]
