"""The search of a selector, as a problem to tune the SGA on."""

from dataclasses import dataclass, replace

import numpy as np

from evosift import InputError
from evosift.genetic import Objective, Space
from evosift.study import Posed


@dataclass(frozen=True, eq=False)
class SelectionProblem:
    """A selector's search on fixed rows and folds, with the members of a test function."""

    posed: Posed

    @property
    def space(self) -> Space:
        return self.posed.problem.space

    def objective(self, rng: np.random.Generator) -> Objective:
        # A copy, since runs in threads must share no evaluator.
        return self.posed.fitness.prepare(replace(self.posed.problem))

    def refuse_if_too_long(self, n_subsets: int, *, asked_for: bool) -> None:
        """Refuse hours of work, and so many fits of an estimator or its stand-in unless the user `asked_for` them."""
        problem = replace(self.posed.problem)
        self.posed.fitness.prepare(problem)
        if not problem.validates:
            return
        is_slow = problem.validator.evaluator is None or not problem.validator.traits.exact
        if is_slow and not asked_for:
            raise InputError(
                f"Tuning would cross-validate {type(problem.estimator).__name__} on up to {n_subsets:,} subsets, with "
                "no fast path for so many: use classifier=nn or a filter fitness, or set the tuner's evaluations to go "
                "ahead."
            )
        problem.validator.refuse_if_too_long(n_subsets)
