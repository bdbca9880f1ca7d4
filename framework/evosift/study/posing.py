"""A selector's problem on fixed rows, for studies of the search itself."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evosift.data.dataset import Dataset
from evosift.errors import InputError
from evosift.execution.native_threads import one_blas_thread
from evosift.model.procedure import Procedure
from evosift.plugins.registry import resolve
from evosift.selection.problem import Fitness, Problem
from evosift.study.outer_folds import Design
from evosift.study.planning import checks_for


@dataclass(frozen=True, eq=False)
class Posed:
    """What a selector would search, and by which fitness. `notes` say on which rows."""

    problem: Problem
    fitness: Fitness
    notes: list[str]


def pose(model: Any, X: Any, y: Any = None, groups: Any = None, seed: int = 0) -> Posed:
    """Fit the steps before a model's selector, and pose its problem. A `Dataset`'s own test rows are left out."""
    dataset = X if isinstance(X, Dataset) else None
    if X is None or (y is None and dataset is None):
        raise InputError("The data is missing: pass X and y, or a Dataset as X.")
    notes = []
    if dataset and dataset.test_mask is not None:  # First of all, or the checks for dependent rows would see them.
        training = np.flatnonzero(~dataset.test_mask)
        dataset = replace(dataset, **{name: own for name, own in [("y", y), ("groups", groups)] if own is not None})
        X, y, groups = dataset.take(training), None, None
        notes.append(f"Only the dataset's {len(training):,} training rows were used.")
    labels, scoring = (X.y if y is None else y, dataset.scoring) if dataset else (y, None)
    procedure = Procedure.of(model, labels, scoring).with_defaults(seed, scoring)
    if (selector := procedure.evolutionary) is None:
        raise InputError(f"{model!r} has no search to tune: pass a selector, or a Pipeline that holds one.")
    design = Design.of(
        selector.estimator_for(labels), X, y, groups, selector.cv, selector.scoring, seed, **checks_for([procedure], X)
    )
    procedure, rows, notes = replace(procedure, left_out=design.left_out), design.data, notes + design.remarks
    with one_blas_thread():
        problem = procedure.pose(rows)
    if len(problem.y) < len(rows):
        notes.append(f"The searches ran on a sample of {len(problem.y):,} of the {len(rows):,} rows.")
    return Posed(problem, resolve("fitness", selector.fitness), notes)
