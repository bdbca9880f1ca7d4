"""The best subset of each size, and the rules for choosing one of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from evosift.genetic.search import Individual
from evosift.genetic.space import Space
from evosift.plugins.options import Count

Rule = Literal["best", "knee", "one_se"] | Count


@dataclass(frozen=True)
class FrontPoint:
    """The fittest subset of one size.

    Attributes
    ----------
    size : int
        The number of features, a group counting as one.
    score, error : float
        The search's own score, which is optimistic, and its standard error over the folds.
    fitness : float
    cost : float
    columns : tuple of int
    names : tuple of str
        The names of its features and groups.
    efficient : bool
        Whether it scores higher than every smaller point.
    refined : bool
        Whether it is what the fitness made of the fittest subset, in whose place it is then the best.
    """

    size: int
    score: float
    error: float
    fitness: float
    cost: float
    columns: tuple[int, ...]
    names: tuple[str, ...]
    efficient: bool
    refined: bool = False


def best_of_each_size(individuals: Sequence[Individual]) -> list[Individual]:
    """Keep the first individual of each size, in the order given."""
    first: dict[int, Individual] = {}
    for individual in individuals:
        first.setdefault(len(individual.units), individual)
    return list(first.values())


def front_of(individuals: Sequence[Individual], space: Space, refined: Individual | None = None) -> list[FrontPoint]:
    """Return the front, by ascending size, of individuals that come fittest first. `refined` takes its size's place."""
    if refined is not None:
        individuals = [refined, *individuals]
    front, highest = [], -np.inf
    for best in sorted(best_of_each_size(individuals), key=lambda individual: len(individual.units)):
        front.append(
            FrontPoint(
                size=len(best.units),
                score=best.score,
                error=best.error,
                fitness=best.value,
                cost=float(space.cost(best.units)),
                columns=tuple(map(int, space.columns(best.units))),
                names=tuple(space.names[unit] for unit in best.units),
                efficient=best.score > highest,
                refined=best is refined,
            )
        )
        highest = max(highest, best.score)
    return front


def choose_point(front: Sequence[FrontPoint], rule: Rule) -> FrontPoint:
    """Choose from a front; of equals, the smallest.

    "best" is the refined point, or else the highest fitness. A number is that size, or the nearest that the search
    reached. "one_se" is the smallest subset within one standard error of the highest score. "knee" is the efficient
    point that lies farthest above the chord between the smallest and the highest-scoring one.
    """
    if rule == "best":
        return max(front, key=lambda point: (point.refined, point.fitness))
    if not isinstance(rule, str):
        return min(front, key=lambda point: abs(point.size - rule))
    efficient = [point for point in front if point.efficient]
    first, top = efficient[0], efficient[-1]
    if rule == "one_se":
        return next(point for point in efficient if point.score >= top.score - top.error)
    slope = (top.score - first.score) / max(top.size - first.size, 1)
    knee = max(efficient[1:-1], key=lambda point: point.score - slope * point.size, default=top)
    return knee if knee.score - first.score > slope * (knee.size - first.size) else top
