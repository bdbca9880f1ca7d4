"""The contract between the selector and a fitness."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from evosift.data.arrays import take_rows
from evosift.data.target import Target
from evosift.genetic import Objective, Prior, Space, Subset
from evosift.scoring import Floats, Indices, Split, Subsets, Validator
from evosift.scoring.folds import restrict
from evosift.selection.relevance import numeric_view, prior_of, rank_units, variances


@dataclass(frozen=True, eq=False)
class Problem:
    """The rows that a search may see, how they are split and scored, and what may be selected."""

    estimator: Any
    X: Any
    y: NDArray[Any]
    splits: Sequence[Split]
    scoring: Any
    space: Space
    n_jobs: int | None = None
    weights: Floats | None = None

    @cached_property
    def target(self) -> Target:
        return Target(self.y, not is_classifier(self.estimator), self.weights)

    @property
    def regression(self) -> bool:
        return self.target.regression

    @cached_property
    def validator(self) -> Validator:
        """Cross-validates subsets. It is built on first use, so a filter fits no estimator."""
        return Validator(self.estimator, self.X, self.y, self.splits, self.scoring, self.n_jobs, self.weights)

    @property
    def validates(self) -> bool:
        """Whether a fitness has asked for the validator."""
        return "validator" in vars(self)

    @cached_property
    def numbers(self) -> Any:
        """`X` for filters: a finite float64 array or CSC array, gaps filled and text replaced by numbers."""
        return numeric_view(self.X)

    @cached_property
    def variances(self) -> Floats:
        """The variance of each column of `numbers`."""
        return variances(self.numbers)

    @cached_property
    def prior(self) -> Prior:
        return prior_of(self.numbers, self.target, self.space)

    def ranking(self) -> list[int]:
        """Return the units by ANOVA, the best first. It is the first ranking of `prior`, at less cost."""
        return rank_units(self.numbers, self.target, self.space)

    def columns(self, subsets: Sequence[Subset]) -> Subsets:
        """Turn subsets of units into a batch of subsets of columns."""
        return Subsets.of([self.space.columns(subset) for subset in subsets])

    def loads(self, subsets: Sequence[Subset]) -> Floats:
        """Return each subset's size; with costs, its cost in units of the mean cost."""
        mean_cost = self.space.total_cost / self.space.n_units
        return np.array([self.space.cost(subset) for subset in subsets], dtype=np.float64) / (mean_cost or 1)

    def on_rows(self, rows: Indices) -> "Problem":
        """Return the same problem on a sample of the rows or in another order, each staying in its folds."""
        if np.array_equal(rows, np.arange(len(self.y))):
            return replace(self)
        X, weights = take_rows(self.X, rows), take_rows(self.weights, rows)
        return replace(self, X=X, y=self.y[rows], weights=weights, splits=restrict(self.splits, rows))


class Fitness(Protocol):
    """What makes one subset better than another.

    It may also have `refine(problem, subset)`, which returns what to select in place of the fittest subset.
    """

    def prepare(self, problem: Problem) -> Objective:
        """Return a function from a batch of subsets to their `Ratings`, each independent of its batch."""
        ...
