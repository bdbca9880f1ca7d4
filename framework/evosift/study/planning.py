"""What a study settles before any fit: the folds, the scorer, the seeds, the jobs and the checkpoint."""

import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from evosift.data.arrays import as_table, column_names
from evosift.data.dataset import Dataset
from evosift.data.signals import has_channels
from evosift.errors import InputError
from evosift.execution.checkpoint import Checkpoint
from evosift.execution.seeding import seed_of
from evosift.model.procedure import Procedure, evolutionary_selector_in
from evosift.plugins.capabilities import KnowsItsCost
from evosift.scoring import Floats
from evosift.scoring.fitting import is_sampler
from evosift.study.fold import FoldJob
from evosift.study.outer_folds import Design
from evosift.study.signal_arrays import dataset_of, for_signals


def plan(
    models: Sequence[Any],
    X: Any,
    y: Any,
    groups: Any,
    weights: Any,
    cv: Any,
    scoring: Any,
    random_state: Any,
    independent: bool,
) -> tuple[Design, list[Procedure]]:
    """Settle the folds, scorer and seeds, taking what is not given from the models' selectors."""
    selectors = [selector for model in models if (selector := evolutionary_selector_in(model)) is not None]
    stated = {repr(selector.scoring): selector.scoring for selector in selectors if selector.scoring is not None}
    if scoring is None and len(stated) == 1:
        (scoring,) = stated.values()
    elif scoring is None and stated and not isinstance(X, Dataset):
        raise InputError(f"The selectors search by {' and '.join(stated)}: pass scoring, to compare them by one.")
    if random_state is None and selectors:
        random_state = selectors[0].random_state
    regression = None
    if has_channels(X):
        X = dataset_of(X, y).scored_by(scoring)
        models = [for_signals(model, X) for model in models]
    if isinstance(X, Dataset) and y is None:
        X = X.scored_by(scoring)
        y, regression = X.y, X.task == "regression"
    procedures = [Procedure.of(model, y, scoring, regression) for model in models]
    design = Design.of(
        procedures[0].estimator,
        X,
        y,
        groups,
        cv,
        scoring,
        seed_of(random_state or 0),
        weights,
        **checks_for(procedures, X, independent),
    )
    for procedure in procedures:
        if (
            procedure.evolutionary is not None
            and design.groups is not None
            and design.groups.max() == 1
            and isinstance(design.cv, int)
        ):
            raise InputError(
                "There are 2 groups, and holding one out leaves none to validate on: at least 3 are needed."
            )
        inner = getattr(procedure.selector, "cv", 0) or 0
        if (np.iterable(inner) and not isinstance(inner, str)) or hasattr(inner, "test_fold"):
            raise InputError("The selector's cv lists row numbers, which differ in each outer fold: use a splitter.")
        _refuse_if_too_long(procedure, design)
    settled = (procedure.with_defaults(design.seed, design.scoring) for procedure in procedures)
    return design, [replace(procedure, left_out=design.left_out) for procedure in settled]


def _refuse_if_too_long(procedure: Procedure, design: Design) -> None:
    """Ask the predictor now: a search sees a sample, so the cost of all rows would show only once that had ended."""
    steps = [step for _, step in (*procedure.before, *procedure.after)]
    if isinstance(steps[-1], KnowsItsCost) and not any(map(is_sampler, steps)):  # A sampler may leave few rows.
        steps[-1].refuse_if_too_long(design.y, design.splits)


def checks_for(procedures: Sequence[Procedure], X: Any, independent: bool = False) -> dict[str, Any]:
    """Return the options of the checks for dependent rows that the procedures' selectors call for."""
    selectors = [procedure.evolutionary for procedure in procedures if procedure.evolutionary is not None]
    vouching = [selector for selector in selectors if selector.keep is not None or selector.include is not None]
    names = () if not vouching else X.feature_names if isinstance(X, Dataset) else column_names(as_table(X))
    return {
        "independent": independent or any(selector.independent for selector in selectors),
        "keep": [name for selector in vouching for name in selector.kept_names(names)],
        "can_leave_out": all(procedure.can_leave_out for procedure in procedures),
    }


def fold_jobs(name: str, procedure: Procedure, design: Design, **options: Any) -> list[FoldJob]:
    return [FoldJob(f"{name}-{fold}", procedure, design, fold, **options) for fold in range(len(design.splits))]


def open_checkpoint(folder: str | os.PathLike[str] | None, design: Design, *settings: Any) -> Checkpoint | None:
    if folder is None:
        return None
    settings += (design.splits, design.scoring, design.seed)
    return Checkpoint(
        folder,
        design.seed,
        data=(design.data.X, design.y, design.groups, *weights_for_digest(design)),
        settings=settings,
    )


def weights_for_digest(design: Design) -> list[Floats]:
    """Return the weights as a part of a digest, which without them stays as it was stored."""
    return [] if design.target.weights is None else [design.target.weights]
