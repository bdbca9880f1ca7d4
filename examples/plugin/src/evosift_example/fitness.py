"""A fitness: what makes one subset better than another."""

from collections.abc import Sequence
from dataclasses import dataclass

from evosift import NonNegative, Problem
from evosift.genetic import Objective, Ratings, Subset


@dataclass(frozen=True, kw_only=True)
class WorstFold:
    """The score on the worst fold, less a price for each feature."""

    price: NonNegative = 0.01

    def prepare(self, problem: Problem) -> Objective:
        validator = problem.validator  # Asking for it here lets the selector size its budget by the evaluator.

        def objective(subsets: Sequence[Subset]) -> Ratings:
            scores = validator(problem.columns(subsets))
            return Ratings(scores.folds.min(axis=1) - self.price * problem.loads(subsets), scores.mean, scores.error)

        return objective
