"""What may be selected: units, their sizes and costs, and the repair of subsets that break the limits."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations, islice

import numpy as np

from evosift.errors import InputError

Subset = tuple[int, ...]
"""Unit numbers in ascending order, so that a subset's cost does not grow with the number of columns."""

_COST_SLACK = 1 + 1e-12  # So that costs of 0.1 and 0.2 meet a limit of 0.3.
_BITS = (bool, np.bool_)


@dataclass(frozen=True, eq=False)
class Space:
    """The subsets that a search may score. A unit is a column, or a group of columns that move together.

    Attributes
    ----------
    n_units : int
    min_size, max_size : int
        Limits on the number of units. Construction tightens them to what the other limits allow.
    required : Subset
        Units in every subset.
    costs : sequence of float, optional
        Each unit's cost. Without them a unit costs 1.
    max_cost : float
    members : sequence of Subset, optional
        Each unit's columns. Without them unit `i` is column `i`.
    names : sequence of str
        Each unit's name, where it has one.
    """

    n_units: int
    min_size: int = 1
    max_size: int = 2**62
    required: Subset = ()
    costs: Sequence[float] | None = None
    max_cost: float = math.inf
    members: Sequence[Subset] | None = None
    names: Sequence[str] = ()

    def __post_init__(self) -> None:
        if self.min_size > self.n_units:
            raise InputError(f"min_features={self.min_size}, but there are only {self.n_units} feature(s).")
        if self.min_size > self.max_size:
            raise InputError(f"min_features={self.min_size} is above max_features={self.max_size}: lower it.")
        if len(self.required) > self.max_size:
            raise InputError(f"include names {len(self.required)} features, but max_features={self.max_size}.")
        object.__setattr__(self, "min_size", max(self.min_size, len(self.required)))
        object.__setattr__(self, "max_size", min(self.max_size, self.n_units))
        if self.max_cost < math.inf:
            cheapest = self._cheapest_completion(set(self.required), self.max_size)
            totals = np.cumsum([self.cost([unit]) for unit in cheapest])
            if totals[self.min_size - 1] > self.max_cost * _COST_SLACK:
                raise InputError(
                    f"max_cost={self.max_cost:g} is below {totals[self.min_size - 1]:g}, the cost of the cheapest "
                    "subset that min_features and include allow."
                )
            object.__setattr__(self, "max_size", int((totals <= self.max_cost * _COST_SLACK).sum()))

    def cost(self, units: Iterable[int]) -> float:
        """Return the total cost of some units."""
        return len(tuple(units)) if self.costs is None else math.fsum(self.costs[unit] for unit in units)

    @cached_property
    def total_cost(self) -> float:
        return self.cost(range(self.n_units))

    @cached_property
    def optional(self) -> Sequence[int]:
        """The units that are not required."""
        return sorted(set(range(self.n_units)) - set(self.required)) if self.required else range(self.n_units)

    def columns(self, subset: Subset) -> Subset:
        """Return the ascending columns of a subset."""
        if self.members is None:
            return subset
        return tuple(sorted(chain.from_iterable(self.members[unit] for unit in subset)))

    def units_of(self, columns: Iterable[int]) -> Subset:
        """Return the ascending units that hold these columns."""
        if self.members is None:
            return tuple(sorted(columns))
        return tuple(sorted({self._unit_of[column] for column in columns}))

    @cached_property
    def _unit_of(self) -> dict[int, int]:
        return {column: unit for unit, columns in enumerate(self.members or ()) for column in columns}

    def admits(self, subset: Subset) -> bool:
        """Tell whether a subset meets every limit."""
        return (
            self.min_size <= len(subset) <= self.max_size
            and (not self.required or set(subset).issuperset(self.required))
            and (self.max_cost == math.inf or self._affords(subset))
        )

    def repair(self, units: Iterable[int], rng: np.random.Generator) -> Subset:
        """Return `units` as a subset that meets every limit, dropping and adding at random where it must."""
        subset = tuple(sorted(units.tolist() if isinstance(units, np.ndarray) else units))
        if subset and isinstance(subset[0], _BITS):
            raise InputError("The search proposed a mask: yield unit numbers, as np.flatnonzero(mask) gives them.")
        chosen = {*subset, *self.required}
        if self.required or len(chosen) < len(subset):  # A set is slower to sort than units that came nearly sorted.
            subset = tuple(sorted(chosen))
        if subset and not 0 <= subset[0] <= subset[-1] < self.n_units:
            raise InputError(f"The search proposed {subset}, but units run from 0 to {self.n_units - 1}.")
        if self.admits(subset):
            return subset
        droppable = rng.permutation(sorted(chosen.difference(self.required))).tolist()
        while not self._can_complete(chosen):
            chosen.remove(droppable.pop())
        while len(chosen) < self.min_size:
            unit = int(rng.integers(self.n_units))
            if not self._can_complete(chosen | {unit}):
                unit = self._cheapest_completion(chosen, len(chosen) + 1)[-1]
            chosen.add(unit)
        return tuple(sorted(chosen))

    def prefixes(self, ranking: Iterable[int]) -> Iterator[Subset]:
        """Yield the admitted subsets that arise as units are taken in order, passing over unaffordable ones."""
        chosen = set(self.required)
        if len(chosen) >= self.min_size:
            yield self.required
        for unit in ranking:
            if len(chosen) == self.max_size:
                return
            if unit not in chosen and self._can_complete(chosen | {unit}):
                chosen.add(unit)
                if len(chosen) >= self.min_size:
                    yield tuple(sorted(chosen))

    def count(self, max_size: int | None = None) -> float:
        """Return how many subsets meet the size limits, costs aside; infinity if that is past 10**15."""
        total = 0
        for size in self._optional_sizes(max_size):
            if min(size, len(self.optional) - size) > 50:
                return math.inf
            total += math.comb(len(self.optional), size)
            if total > 10**15:
                return math.inf
        return total

    def subsets(self, max_size: int | None = None) -> Iterator[Subset]:
        """Yield every admitted subset, the smallest first."""
        for size in self._optional_sizes(max_size):
            every = (tuple(sorted(self.required + extra)) for extra in combinations(self.optional, size))
            yield from filter(self.admits, every)

    def _optional_sizes(self, max_size: int | None) -> range:
        largest = min(self.max_size, max_size or self.max_size)
        return range(self.min_size - len(self.required), largest - len(self.required) + 1)

    def _affords(self, units: Iterable[int]) -> bool:
        return self.cost(units) <= self.max_cost * _COST_SLACK

    def _can_complete(self, chosen: set[int]) -> bool:
        return len(chosen) <= self.max_size and (
            self.max_cost == math.inf or self._affords(self._cheapest_completion(chosen, self.min_size))
        )

    def _cheapest_completion(self, chosen: set[int], size: int) -> list[int]:
        others = (unit for unit in self._by_cost if unit not in chosen)
        return [*chosen, *islice(others, max(size - len(chosen), 0))]

    @cached_property
    def _by_cost(self) -> Sequence[int]:
        return range(self.n_units) if self.costs is None else np.argsort(self.costs, kind="stable").tolist()
