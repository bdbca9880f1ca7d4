"""DEAP's stock algorithms and operators, which work on bit masks and draw from the global `random`."""

import importlib.util
import inspect
import random
import threading
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import compress
from queue import SimpleQueue
from typing import Any, Self

import numpy as np
from deap import algorithms, base, tools

from evosift.genetic.search import Context, Individual, Maximised, Run
from evosift.genetic.space import Subset

_STOCK = [item for module in (algorithms, tools) for item in vars(module).values() if inspect.isfunction(item)]


class _Settable(Maximised):
    """A fitness that takes any number of objectives, where DEAP's insists on one for each weight."""

    values = property(Maximised.getValues, Maximised.__init__, Maximised.delValues)


class Mask(list[int]):
    """A subset as DEAP's individual: a bit for each unit, and a fitness."""

    def __init__(self, bits: Iterable[int] = (), objectives: Sequence[float] = ()) -> None:
        super().__init__(bits)
        self.fitness = _Settable(objectives)

    @classmethod
    def of(cls, units: Iterable[int], n_units: int) -> Self:
        mask = cls([0] * n_units)
        for unit in units:
            mask[unit] = 1
        return mask

    @property
    def units(self) -> Subset:
        return tuple(compress(range(len(self)), self))

    def __deepcopy__(self, memo: Any) -> Self:
        return type(self)(self, self.fitness.wvalues)  # The default would copy bit by bit.


def is_stock(function: Callable[..., Any]) -> bool:
    """Tell whether a function, or the one inside a `partial`, is of `deap.algorithms` or `deap.tools`."""
    return is_stock(function.func) if isinstance(function, partial) else function in _STOCK


def seeded(function: Callable[..., Any], rng: np.random.Generator) -> Callable[..., Any]:
    """Return a stock function that draws from a generator of its own, seeded by `rng`.

    It comes from a private copy of its module. Seeding the global generator would not do: all threads share it.
    """
    if isinstance(function, partial):
        return partial(seeded(function.func, rng), *function.args, **function.keywords)
    spec = importlib.util.find_spec(function.__module__)
    assert spec
    assert spec.loader
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    vars(module)["random"] = random.Random(int(rng.integers(2**63)))
    private: Callable[..., Any] = getattr(module, function.__name__)
    return private


def run_deap(
    algorithm: Callable[..., Any],
    toolbox: base.Toolbox,
    context: Context,
    start: Iterable[Iterable[int]],
    **options: Any,
) -> Run:
    """Run `algorithm(population, toolbox, **options)` as a search, from the subsets `start`.

    Return it from a search's `run`. Individuals are lists of bits, and every objective is maximised. evosift supplies
    `evaluate` and `map`, repairs individuals in place, and ends the algorithm when the budget is spent. The toolbox is
    left unchanged.
    """
    asked: SimpleQueue[list[Mask] | BaseException | None] = SimpleQueue()
    told: SimpleQueue[list[Individual] | None] = SimpleQueue()

    def rate_all(masks: Iterable[Mask]) -> list[tuple[float, ...]]:
        asked.put(masks := list(masks))
        if (individuals := told.get()) is None:
            raise GeneratorExit  # The loop has closed the search.
        for mask, individual in zip(masks, individuals, strict=True):
            mask[:] = Mask.of(individual.units, len(mask))  # The loop may have repaired it.
        return [individual.fitness.wvalues for individual in individuals]

    own = base.Toolbox()
    for name, tool in vars(toolbox).items():
        setattr(own, name, seeded(tool, context.rng) if is_stock(tool) else tool)
    own.register("evaluate", lambda mask: rate_all([mask])[0])
    own.register("map", lambda tool, items: rate_all(items) if tool is own.evaluate else map(tool, items))
    evolve = seeded(algorithm, context.rng) if is_stock(algorithm) else algorithm
    population = [Mask.of(units, context.space.n_units) for units in start]

    def work() -> None:
        try:
            evolve(population, own, **options)
            asked.put(None)
        except BaseException as error:
            asked.put(error)

    # The algorithm calls for ratings and a search yields for them, so it waits in a thread. Only one side runs at once.
    threading.Thread(target=work, daemon=True).start()
    try:
        while isinstance(message := asked.get(), list):
            told.put((yield [mask.units for mask in message]))
    finally:
        told.put(None)
    if message is not None:
        raise message
    return "generations"
