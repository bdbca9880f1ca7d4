"""What the SGA is tuned on: a test function, or the search of a selector."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evosift import Dataset, Fitness, InputError, Problem, check_options
from evosift.plugins.registry import resolve
from evosift.data.rows import Rows
from evosift.genetic import Objective, Space
from evosift.model.preparation import prepare
from evosift.model.procedure import Procedure
from evosift.selection.selector import EvolutionarySelector
from evosift.execution.seeding import cloned
from evosift.study import one_blas_thread
from evosift.study.outer_folds import Design


@dataclass(frozen=True, eq=False)
class SelectionProblem:
    """A selector's search on fixed rows and folds. `notes` say which rows."""

    problem: Problem
    fitness: Fitness
    notes: list[str]

    @classmethod
    def of(cls, model: Any, X: Any, y: Any, groups: Any, seed: int) -> "SelectionProblem":
        """Fit the steps before the selector, and pose its problem. A `Dataset`'s own test rows are left out."""
        dataset = X if isinstance(X, Dataset) else None
        if X is None or (y is None and dataset is None):
            raise InputError("The data is missing: pass X and y, or a Dataset as X.")
        labels = dataset.y if dataset and y is None else y
        procedure = Procedure.of(model, labels).with_defaults(seed, dataset and dataset.scoring)
        if (selector := procedure.selector) is None:
            raise InputError(f"{model!r} has no search to tune: pass a selector, or a Pipeline that holds one.")
        check_options(selector)
        whole, notes = Design.of(selector.estimator_for(labels), X, y, groups, selector.cv, selector.scoring, seed), []
        rows = whole.data
        if dataset and dataset.test_mask is not None:
            rows = rows.take(np.flatnonzero(~dataset.test_mask))
            notes.append(f"Only the dataset's {len(rows):,} training rows were used.")
        with one_blas_thread():
            rows = prepare(procedure.before, rows)[1]
        problem = _posed_by(selector, rows)
        if len(problem.y) < len(rows):
            notes.append(f"The searches ran on a sample of {len(problem.y):,} of the {len(rows):,} rows.")
        return cls(problem, resolve("fitness", selector.fitness), notes)

    @property
    def space(self) -> Space:
        return self.problem.space

    def objective(self, rng: np.random.Generator) -> Objective:
        return self.fitness.prepare(replace(self.problem))  # A copy, since runs in threads must share no evaluator.

    def refuse_if_too_long(self, n_subsets: int, *, asked_for: bool) -> None:
        """Refuse hours of work, and refitting an estimator so often unless the user `asked_for` that many."""
        problem = replace(self.problem)
        self.fitness.prepare(problem)
        if not problem.validates:
            return
        problem.validator.refuse_if_too_long(n_subsets)
        if problem.validator.evaluator is None and not asked_for:
            raise InputError(
                f"Tuning would cross-validate {type(problem.estimator).__name__} on up to {n_subsets:,} subsets, with "
                "no fast path: use nn or a filter fitness, or set the tuner's evaluations to go ahead."
            )


class _Posed(Exception):
    """Carries a problem out of `fit`."""


class _Intercept:
    """A fitness that ends `fit` before any search."""

    def prepare(self, problem: Problem) -> Objective:
        raise _Posed(problem)


def _posed_by(selector: EvolutionarySelector, rows: Rows) -> Problem:
    """Return the problem that the selector gives its fitness: its own sample of rows, folds and constraints."""
    try:
        cloned(selector).set_params(fitness=_Intercept(), n_jobs=1, checkpoint=None).fit(
            rows.X, rows.y, rows.groups, rows.weights
        )
    except _Posed as posed:
        return posed.args[0]
    raise AssertionError(f"{selector!r} was fitted without its fitness.")
