"""Fitness from the estimator's cross-validated score."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from evosift import NonNegative, Problem, Share, check_options
from evosift.genetic import Objective, Ratings, Subset
from evosift.scoring import Floats


@dataclass(frozen=True, kw_only=True)
class Tradeoff:
    """Equation 33 of the thesis: f = w_acc * score - w_d * d / D, for d of D features."""

    w_acc: NonNegative = 1.0
    w_d: NonNegative = 1.0

    def __post_init__(self) -> None:
        check_options(self)

    def prepare(self, problem: Problem) -> Objective:
        validator = problem.validator

        def objective(subsets: Sequence[Subset]) -> Ratings:
            scores = validator(problem.columns(subsets))
            penalty = self.w_d * problem.loads(subsets) / problem.space.n_units
            return Ratings(self.w_acc * scores.mean - penalty, scores.mean, scores.error)

        return objective


@dataclass(frozen=True, kw_only=True)
class SoftTradeoff:
    """A smooth score, less a small price for each feature."""

    price: NonNegative = 0.001
    margin: Share = 0.5

    def __post_init__(self) -> None:
        check_options(self)

    def prepare(self, problem: Problem) -> Objective:
        return _soft_objective(problem, self.margin, lambda soft, loads: soft - self.price * loads)


@dataclass(frozen=True, kw_only=True)
class Pareto:
    """Two objectives: the smooth score of `soft_tradeoff`, and few features."""

    margin: Share = 0.5

    def __post_init__(self) -> None:
        check_options(self)

    def prepare(self, problem: Problem) -> Objective:
        return _soft_objective(problem, self.margin, lambda soft, loads: np.column_stack([soft, -loads]))


def _soft_objective(
    problem: Problem, margin: float, combine: Callable[[Floats, Floats], Floats]
) -> Objective:
    validator = problem.validator
    weights = validator.row_weights

    def objective(subsets: Sequence[Subset]) -> Ratings:
        scores = validator(problem.columns(subsets), soft=True)
        soft, rows = scores.mean, scores.held_out
        if rows is not None and rows.shares is not None:
            soft = np.einsum("ij,j->i", rows.shares, weights)
            if rows.margins is not None:
                soft = (1 - margin) * soft + margin * np.einsum("ij,j->i", rows.margins, weights)
        return Ratings(combine(soft, problem.loads(subsets)), scores.mean, scores.error)

    return objective
