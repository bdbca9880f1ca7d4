"""Baselines that plugins bring: whole methods, each with a model of its own."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from evosift.errors import InputError
from evosift.genetic import Space, Subset
from evosift.plugins.registry import make, registry
from evosift.selection.problem import Problem
from evosift.study.cautions import BASELINE_TITLES

BALANCED = "selection_balanced"
"""The name of a fold's own answers with every class taken as equally likely, which stand beside the baselines'."""

PROBABILITIES = "selection_probabilities"
"""The name of its probabilities, where the scorer does not read them."""

OF_SIZE = "selection "
"""What precedes the size in the name of the answers of its subset of that size."""


@dataclass(frozen=True, eq=False)
class FittedRival:
    """A model, and the ascending columns that it was fitted on."""

    model: Any
    columns: Sequence[int]


class Rival(Protocol):
    """What `evosift_baselines` offers.

    Attributes
    ----------
    title : str
        What reports call it, as in "Selection did not beat ...".
    selects : bool
        False if it takes all features. Its lead is then reported as what the subset costs.
    """

    @property
    def title(self) -> str: ...

    @property
    def selects(self) -> bool: ...

    def fit(self, problem: Problem, size: int) -> FittedRival:
        """Learn from one outer fold's training rows, on which the selector chose `size` units."""
        ...


def installed_rivals() -> dict[str, Rival]:
    names = [component.name for component in registry().components("baseline")]
    for name in set(names) & {"selection", BALANCED, PROBABILITIES, *BASELINE_TITLES}:
        raise InputError(f"A plugin offers the baseline {name!r}, a name that evosift uses itself: rename it.")
    return {name: make("baseline", name) for name in names}


def leading_columns(space: Space, order: Iterable[int], size: int) -> Subset:
    """Return the columns of the first `size` units of `order` that the constraints allow, required ones included."""
    subset: Subset = ()
    for subset in space.prefixes(order):
        if len(subset) >= size:
            break
    return space.columns(subset)
