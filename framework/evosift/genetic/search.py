"""The contract between the loop and a search."""

from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from deap import base
from numpy.typing import NDArray

from evosift.genetic.space import Space, Subset


class Maximised(base.Fitness):
    """A DEAP fitness of up to 8 objectives, all maximised. DEAP's `creator` would write module globals."""

    weights = (1.0,) * 8

    def __init__(self, values: Sequence[float] = ()) -> None:
        self.wvalues = tuple(values)


@dataclass(frozen=True, slots=True, eq=False)
class Individual:
    """A rated subset. DEAP's selection operators take lists of these.

    Attributes
    ----------
    units : Subset
    fitness : Maximised
        The objectives. A single one is followed by minus the size, which breaks ties.
    score, error : float
        The plain score behind the fitness, and its standard error.
    """

    units: Subset
    fitness: Maximised
    score: float
    error: float

    @property
    def value(self) -> float:
        """The first objective."""
        return float(self.fitness.wvalues[0])


@dataclass(frozen=True, eq=False)
class Ratings:
    """What an objective makes of a batch of subsets.

    Attributes
    ----------
    objectives : array of shape (n_subsets,) or (n_subsets, n_objectives)
        Higher is better. The first objective decides which subset of a size is kept.
    scores : array of shape (n_subsets,)
        The plain measure of quality, with no size penalty or smoothing.
    errors : array of shape (n_subsets,), optional
        The standard errors of `scores`.
    """

    objectives: NDArray[Any]
    scores: NDArray[Any]
    errors: NDArray[Any] | None = None


Objective = Callable[[Sequence[Subset]], Ratings]


@dataclass(frozen=True)
class Anchor:
    """A start whose method and size were proved on held-out rows.

    Attributes
    ----------
    subset : Subset
    optimism : float
        How many times larger its loss will be on new rows than it is on those that chose it.
    in_folds : sequence of Subset
        What the same method chose from each split's training rows alone.
    """

    subset: Subset
    optimism: float = 1.0
    in_folds: Sequence[Subset] = ()


@dataclass(frozen=True)
class Prior:
    """What cheaper methods suggest before any subset is scored.

    Attributes
    ----------
    rankings : sequence of sequences of int
        Every unit, the most relevant first, once for each method that ranks them.
    orders : sequence of sequences of int
        Sequences of units whose beginnings make good first subsets.
    starts : sequence of sequences of int
        Whole subsets to start from. A search repairs those that break a limit.
    names : sequence of str
        The name of each ranking.
    anchor : Anchor, optional
        One of the starts, which the default fitness leaves only on clear evidence.
    """

    rankings: Sequence[Sequence[int]] = ()
    orders: Sequence[Sequence[int]] = ()
    starts: Sequence[Sequence[int]] = ()
    names: Sequence[str] = ()
    anchor: Anchor | None = None

    def ranking(self, name: str) -> Sequence[int]:
        """Return the ranking of that name, or the first if the selector's priors do not give it."""
        return self.rankings[self.names.index(name) if name in self.names else 0]


@dataclass(frozen=True)
class Context:
    """All that a search knows. It never sees the data.

    Attributes
    ----------
    space : Space
    rng : numpy.random.Generator
        The only source of chance that a search may use.
    max_evaluations : float
        The budget in distinct subsets, which may be infinite.
    seen : mapping of Subset to Individual
        Every subset rated so far. Asking for one again costs nothing.
    prior : callable
        Computes the `Prior`.
    """

    space: Space
    rng: np.random.Generator
    max_evaluations: float
    seen: Mapping[Subset, Individual]
    prior: Callable[[], Prior]


Run = Generator[Iterable[Iterable[int]], list[Individual], str]
"""Ask and tell: a run yields a batch of subsets, is sent their individuals, and returns why it ended."""


class Search(Protocol):
    """A way to propose subsets, deterministic given `context.rng` and the individuals that it is sent.

    The loop repairs proposals, answers repeats from its cache and enforces the budget. A search that ends by
    itself may add `planned_evaluations(space) -> int`, which then replaces the default budget.
    """

    def run(self, context: Context) -> Run:
        """Start a search."""
        ...
