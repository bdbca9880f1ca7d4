"""Searches to measure a genetic one against."""

from collections.abc import Generator, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar, Literal

from evosift import Count, InputError, check_options
from evosift.genetic import Context, Individual, Run, Space, Subset, fittest_first

_BATCH = 256
_MOST_SUBSETS = 2_000_000
_MOST_IDLE_DRAWS = 50
_MOST_UNITS_BACKWARD = 500  # The subsets on the way down hold n**3 / 3 units in all.
_REPLACING_PASSES = 3
_UNITS_IN_A_PASS = 4_000_000


def ask_all(subsets: Iterator[Subset]) -> Run:
    """Have every one of a stream of subsets rated."""
    while batch := list(islice(subsets, _BATCH)):
        yield batch
    return "finished"


@dataclass(frozen=True, kw_only=True)
class SequentialSearch:
    """Greedy selection, one feature at a time.

    Backward selection starts from at most 500 features.

    Parameters
    ----------
    direction : {"forward", "backward"}
        Where the limits rule out the empty or the full set, it starts from a filter's best features, and
        first replaces each in turn by the best of the others (Miller's sequential replacement).
    floating : bool
        After each step, step back for as long as that beats the best subset of that size (Pudil et al. 1994).
    patience : int
        Going forward, stop after so many steps without a fitter subset.
    """

    direction: Literal["forward", "backward"] = "forward"
    floating: bool = False
    patience: Count = 3

    def __post_init__(self) -> None:
        check_options(self)

    def planned_evaluations(self, space: Space) -> int:
        steps = space.max_size if self.direction == "backward" else min(space.max_size, 100)
        steps = steps * (3 if self.floating else 1) + _REPLACING_PASSES * space.max_size * self._starts_amid(space)
        return min(space.n_units * steps + 1, _MOST_SUBSETS)

    def _starts_amid(self, space: Space) -> bool:
        """Tell whether the limits rule out the usual first subsets."""
        if self.direction == "forward":
            return space.min_size > max(len(space.required), 1)
        return space.max_size < space.n_units

    def run(self, context: Context) -> Run:
        space, forward = context.space, self.direction == "forward"
        if not forward and space.max_size > _MOST_UNITS_BACKWARD:
            raise InputError(
                f"Backward selection from {space.max_size:,} features is past its limit of {_MOST_UNITS_BACKWARD}: "
                "set max_features, or go forward."
            )
        current: Subset = ()
        records: dict[int, Individual] = {}
        if not forward or space.min_size > 1 or space.required:
            ranking = context.prior().ranking("anova")
            prefixes = space.prefixes(ranking)
            current = next(prefixes) if forward else max(prefixes, key=len)
            start = (yield [current])[0]
            if self._starts_amid(space):
                start = yield from _replace_each(space, start, ranking)
            records[len(start.units)], current = start, start.units
        stalled = 0
        while not forward or stalled < self.patience:
            highest = max((record.value for record in records.values()), default=float("-inf"))
            if (step := (yield from _best_neighbor(space, current, forward))) is None:
                return "finished"
            records[len(step.units)] = fittest_first([records.get(len(step.units), step), step])[0]
            current = step.units
            while self.floating and (back := (yield from _best_neighbor(space, current, not forward))):
                if len(back.units) not in records or back.fitness <= records[len(back.units)].fitness:
                    break
                records[len(back.units)], current = back, back.units
            stalled = 0 if max(record.value for record in records.values()) > highest else stalled + 1
        return "stalled"


def _replace_each(
    space: Space, best: Individual, ranking: Sequence[int]
) -> Generator[list[Subset], list[Individual], Individual]:
    """Swap each unit for the best of the others, in a few passes. A large subset tries only the filter's leaders."""
    candidates = ranking[: len(best.units) + _UNITS_IN_A_PASS // len(best.units) ** 2]
    for _ in range(_REPLACING_PASSES):
        before = best
        for old in before.units:
            rest = set(best.units) - {old}
            swaps = (tuple(sorted({*rest, new})) for new in candidates if new not in best.units)
            if batch := list(filter(space.admits, swaps)):
                best = fittest_first([best, *(yield batch)])[0]
        if best is before:
            break
    return best


def _best_neighbor(
    space: Space, subset: Subset, larger: bool
) -> Generator[list[Subset], list[Individual], Individual | None]:
    units = set(subset)
    moves = (unit for unit in space.optional if (unit in units) != larger)
    batch = list(filter(space.admits, (tuple(sorted(units ^ {unit})) for unit in moves)))
    return fittest_first((yield batch))[0] if batch else None


@dataclass(frozen=True, kw_only=True)
class RankedSearch:
    """The first 1, 2, 3, ... features by ANOVA, or by correlation for regression.

    Where "anova" is not among the priors, as with the default classifier, the first prior's ranking takes its place.

    Parameters
    ----------
    steps : int
        How many sizes to try, from the smallest allowed.
    """

    steps: Count = 200
    refinable: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_options(self)

    def planned_evaluations(self, space: Space) -> int:
        return min(self.steps, space.max_size) + 1

    def run(self, context: Context) -> Run:
        return ask_all(islice(context.space.prefixes(context.prior().ranking("anova")), self.steps))


@dataclass(frozen=True, kw_only=True)
class ExhaustiveSearch:
    """Every subset, up to a size. More than 2,000,000 are refused.

    Parameters
    ----------
    max_size : int, optional
        The largest size to try, besides the selector's `max_features`.
    """

    max_size: Count | None = None

    def __post_init__(self) -> None:
        check_options(self)

    def planned_evaluations(self, space: Space) -> int:
        if (count := space.count(self.max_size)) > _MOST_SUBSETS:
            allowed = max(size for size in range(1, 30) if space.count(size) <= _MOST_SUBSETS or size == 1)
            raise InputError(
                f"An exhaustive search of {space.n_units:,} features has more than {_MOST_SUBSETS:,} subsets: "
                f"set its max_size, or max_features, to {allowed} or less."
            )
        return int(count) + 1

    def run(self, context: Context) -> Run:
        self.planned_evaluations(context.space)
        return ask_all(context.space.subsets(self.max_size))


@dataclass(frozen=True, kw_only=True)
class RandomSearch:
    """Subsets of random size and content, until the budget is spent.

    Parameters
    ----------
    max_size : int
        The largest size to draw, unless `min_features` is larger.
    """

    max_size: Count = 30
    refinable: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_options(self)

    def run(self, context: Context) -> Run:
        space, rng = context.space, context.rng
        largest = max(min(self.max_size, space.max_size), space.min_size)
        idle = 0
        while len(context.seen) < space.count(largest):
            if idle == _MOST_IDLE_DRAWS:  # A cost limit leaves fewer subsets than `count` says.
                return "stalled"
            before = len(context.seen)
            sizes = rng.integers(space.min_size, largest + 1, 64) - len(space.required)
            yield [[space.optional[i] for i in rng.choice(len(space.optional), n, replace=False)] for n in sizes]
            idle = idle + 1 if len(context.seen) == before else 0
        return "exhausted"
