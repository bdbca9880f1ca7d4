"""What a fitted selector chose, in the terms that every selector shares."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from evosift.errors import InputError
from evosift.genetic import Space, Subset


@dataclass(frozen=True, eq=False)
class Selection:
    """The result of one fit of a selector.

    Attributes
    ----------
    units : Subset
        The chosen features and groups of `space`.
    space : Space
        What could have been chosen.
    estimator : estimator or None
        The unfitted estimator that the subset was chosen for, with settings for all columns.
    search_score : float
        The selector's own, optimistic, score of the subset, if it has one.
    notes : sequence of str
    max_rows : int, optional
        On how many rows, at most, the selector scores a subset.
    front : sequence of Subset
        The selector's best subsets of other sizes.
    ranking : sequence of int
        The most promising units, the best first.
    """

    units: Subset
    space: Space
    estimator: Any = None
    search_score: float = np.nan
    notes: Sequence[str] = ()
    max_rows: int | None = None
    front: Sequence[Subset] = ()
    ranking: Sequence[int] = ()

    @classmethod
    def of_any(cls, selector: Any, names: Sequence[str]) -> Selection:
        """Read a fitted scikit-learn selector, whose columns have these names."""
        if not len(columns := selector.get_support(indices=True)):
            raise InputError(f"{type(selector).__name__} selected no feature: loosen its threshold.")
        return cls(tuple(columns.tolist()), Space(len(names), names=names), getattr(selector, "estimator", None))

    def of_size(self, size: int) -> Subset | None:
        """Return the subset of the front that is nearest in size, cut or filled by the ranking, if limits allow."""
        if not self.front:
            return None
        place = {unit: number for number, unit in enumerate(self.ranking)}
        nearest = min(self.front, key=lambda units: (abs(len(units) - size), -len(units)))
        order = [*sorted(nearest, key=lambda unit: place.get(unit, len(place))), *self.ranking]
        return next((units for units in self.space.prefixes(order) if len(units) == size), None)

    @property
    def included(self) -> list[str]:
        """The names of the features that the user wanted in every subset."""
        return [self.space.names[unit] for unit in self.space.required]

    @property
    def columns(self) -> list[int]:
        return list(map(int, self.space.columns(self.units)))

    @property
    def names(self) -> list[str]:
        """The names of the chosen features and groups."""
        return [self.space.names[unit] for unit in self.units]
