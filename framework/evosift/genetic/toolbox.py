"""The DEAP toolbox through which a genetic search breeds, and the operators that a user puts into it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from deap import base

from evosift.errors import InputError
from evosift.genetic.operators import Population
from evosift.genetic.search import Context, Individual
from evosift.genetic.stock import Mask, is_stock, seeded

Operator = Callable[..., Any]


@dataclass(frozen=True, kw_only=True)
class Operators:
    """Operators to use in place of a search's own. Each may also be a stock one of `deap.tools`.

    Parameters
    ----------
    select : callable, optional
        `select(population, count, rng)` returns `count` individuals to be parents.
    mate : callable, optional
        `mate(a, b, n_units, rng)` returns two children of two subsets.
    mutate : callable, optional
        `mutate(subset, n_units, rng)` returns a subset.
    survive : callable, optional
        `survive(pool, count)` returns the next population, the best first, from parents followed by children.

    Notes
    -----
    - A subset arrives as a sorted tuple of unit numbers, which crossover may have left empty. Return any collection of
      them: what breaks a limit is repaired. An individual has `units`, `value` and a DEAP `fitness`.
    - `n_units` and `rng` are passed by name. Draw only from `rng`, a NumPy generator, and keep no state, so that a seed
      repeats and a checkpoint resumes. The operators follow the search through `clone` and to workers.
    - `evosift.genetic` has `select_roulette`, `select_by_rank`, `select_tournament`, `cross_one_point`, `cross_uniform`
      and `flip_bits`. Fix further arguments with `partial`, as in `partial(flip_bits, rate=0.05)`.
    - `sparse` and `nsga2` enumerate a small space, and then call no operator.

    In `sparse` and `nsga2`, only the first child of `mate` is used, and `mutate` is repeated until the child is new.

    DEAP draws from Python's global `random`. Here a stock function, bare or in a `partial`, gets a private generator
    that the search's seed decides, so folds may run in threads. That does not reach a stock function that you decorate
    or call from your own, nor `selNSGA3`, which draws from NumPy's global generator. `evosift.testing.check_search`
    tells whether a search repeats.

    Stock crossovers and mutations visit every bit, so they are slow on thousands of columns.
    """

    select: Operator | None = None
    mate: Operator | None = None
    mutate: Operator | None = None
    survive: Operator | None = None

    def __post_init__(self) -> None:
        for name, operator in vars(self).items():
            if operator is not None and not callable(operator):
                raise InputError(f"The operator {name}={operator!r} must be a function.")


def make_toolbox(context: Context, operators: Operators, **defaults: Operator) -> base.Toolbox:
    """Return one run's toolbox: the search's `defaults`, and over them the user's `operators`.

    Its tools are `select(population, count)`, `mate(a, b)`, `mutate(units)` and `survive(pool, count)`.
    """
    if not isinstance(operators, Operators):
        raise InputError(f"operators={operators!r} must be an evosift.genetic.Operators, given from Python.")
    toolbox = base.Toolbox()
    for name, default in defaults.items():
        operator = getattr(operators, name)
        toolbox.register(name, default if operator is None else _ADAPTERS[name](operator, context))
    return toolbox


def _selection(operator: Operator, context: Context) -> Operator:
    bound = seeded(operator, context.rng) if is_stock(operator) else partial(operator, rng=context.rng)

    def select(population: Population, count: int) -> list[Individual]:
        if len(parents := list(bound(population, count))) != count:
            raise InputError(f"The operator select returned {len(parents)} parents: it must return the {count} asked.")
        return parents

    return select


def _variation(operator: Operator, context: Context) -> Operator:
    n_units = context.space.n_units
    if not is_stock(operator):
        return partial(operator, n_units=n_units, rng=context.rng)
    stock = seeded(operator, context.rng)
    return lambda *subsets: [mask.units for mask in stock(*(Mask.of(units, n_units) for units in subsets))]


def _mutation(operator: Operator, context: Context) -> Operator:
    vary = _variation(operator, context)
    return (lambda units: vary(units)[0]) if is_stock(operator) else (lambda units: vary(tuple(sorted(units))))


def _survival(operator: Operator, context: Context) -> Operator:
    return seeded(operator, context.rng) if is_stock(operator) else operator


_ADAPTERS = {"select": _selection, "mate": _variation, "mutate": _mutation, "survive": _survival}
