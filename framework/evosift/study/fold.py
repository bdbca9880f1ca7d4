"""One outer fold: fit a procedure on the training rows alone, and record what it says of the others."""

import copy
import json
from collections.abc import Callable
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from evosift.arrays import as_table, is_frame, take_rows
from evosift.scoring.refit import narrowed
from evosift.selector import EvolutionarySelector
from evosift.study.design import Design, Outputs
from evosift.study.procedure import Prepared, Procedure
from evosift.study.trial import Trial, in_fair_order

_MOST_DROPPED = 200
_HIDDEN = (
    "The selector lies inside another estimator. The estimate holds, but there are no baselines or selections, and "
    "the selector's own folds get groups only through scikit-learn's metadata routing."
)


@dataclass(frozen=True)
class FoldRecord:
    """What one outer fold found. All but `model` is plain data, which a checkpoint keeps.

    Attributes
    ----------
    outputs : dict
        Held-out outputs of "selection" and of each baseline.
    drop_one : dict
        For each selected feature, the held-out score that is lost without it.
    n_sampled : int
        On how many of the held-out rows that was measured, or 0 if on all.
    """

    outputs: dict[str, Outputs]
    selected: list[str] = field(default_factory=list)
    search_score: float = np.nan
    n_units: int = 0
    features_are_fixed: bool = False
    drop_one: dict[str, float] = field(default_factory=dict)
    n_sampled: int = 0
    notes: list[str] = field(default_factory=list)
    model: Pipeline | None = None

    def to_arrays(self) -> dict[str, Any]:
        facts = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in ("outputs", "model")}
        arrays = {f"{model}.{method}": a for model, outputs in self.outputs.items() for method, a in outputs.items()}
        return arrays | {"facts": json.dumps(facts)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]]) -> "FoldRecord":
        facts = json.loads(arrays.pop("facts").item())
        outputs: dict[str, Any] = {}
        for key, values in arrays.items():
            model, method = key.split(".")
            outputs.setdefault(model, {})[method] = values
        return cls(outputs, **facts)


@dataclass(frozen=True)
class FoldJob:
    """A procedure and one split of a design. With no split, the procedure is fitted on all rows."""

    name: str
    procedure: Procedure
    design: Design
    fold: int | None
    baselines: bool = False
    keep_model: bool = False

    def with_rows(self, X: Any) -> "FoldJob":
        """Return the job with another table, or with None so that the table can travel on its own."""
        design = copy.copy(self.design)  # Unlike `replace`, this keeps the splits that were made.
        object.__setattr__(design, "X", X)
        return replace(self, design=design)

    def run(self, n_jobs: int | None, checkpoint: Path | None) -> FoldRecord:
        design, procedure = self.design, self.procedure
        split = None if self.fold is None else design.splits[self.fold]
        train = slice(None) if split is None else split.train
        y = design.y[train]
        prepared, X = procedure.prepare(take_rows(design.X, train), y)
        X, groups = as_table(X), take_rows(design.groups, train)
        X_fit, y_fit, groups_fit, notes = in_fair_order(procedure.estimator, X, y, groups, design.seed)
        splits = _group_splits(procedure.estimator, X_fit, y_fit, groups_fit)
        estimator = clone(procedure.estimator).set_params(**splits)
        trial = None
        if split is not None:
            X_test = as_table(prepared.transform(take_rows(design.X, split.test)))
            trial = Trial(design, estimator, X_fit, y_fit, X_test, design.y[split.test])
        if procedure.selector is None:
            routes = get_config()["enable_metadata_routing"] and groups is not None and _takes_groups(estimator, "fit")
            estimator = self._restored(estimator.fit(X_fit, y_fit, **{"groups": groups_fit} if routes else {}), splits)
            return FoldRecord(
                {"selection": trial.outputs_of(estimator, trial.X_test)} if trial else {},
                notes=[_HIDDEN] if _holds_a_selector(estimator) else notes,
                model=Pipeline([("estimator", estimator)]) if self.keep_model else None,
            )

        selector = clone(procedure.selector).set_params(checkpoint=checkpoint and checkpoint / self.name)
        selector.set_params(n_jobs=n_jobs or selector.n_jobs).fit(X, y, groups=groups)
        selector.set_params(checkpoint=None, n_jobs=procedure.selector.n_jobs)
        rename = prepared.renaming(X, design.names)
        record = FoldRecord(
            {"selection": trial.outputs(selector.get_support(indices=True))} if trial else {},
            selected=list(map(rename, selector.selected_.names)),
            search_score=selector.search_score_,
            n_units=len(selector.unit_names_),
            features_are_fixed=prepared.features_are_fixed,
            notes=[*notes, *map(rename, selector.notes_)],
        )
        if trial is not None and self.baselines:
            record = self._with_baselines(record, trial, selector, n_jobs)
        if self.keep_model:
            selector = _renamed(selector, rename)
            if is_frame(X):  # The folds' estimators saw the columns' types too.
                selector.set_output(transform="pandas")
            final = narrowed(estimator, X, selector.get_support(indices=True)).fit(selector.transform(X_fit), y_fit)
            record = replace(record, model=self._model(prepared, selector, self._restored(final, splits)))
        return record

    def _restored(self, fitted: Any, splits: dict[str, Any]) -> Any:
        """Put the user's splitters back in place of their `splits`."""
        return fitted.set_params(**{name: self.procedure.estimator.get_params()[name] for name in splits})

    def _model(self, prepared: Prepared, selector: EvolutionarySelector, estimator: Any) -> Pipeline:
        """Join the fitted steps."""
        procedure = self.procedure
        after = estimator.steps if len(procedure.after) > 1 else [(procedure.after[0][0], estimator)]
        return Pipeline([*prepared.steps, (procedure.selector_name, selector), *after])

    def _with_baselines(
        self, record: FoldRecord, trial: Trial, selector: EvolutionarySelector, n_jobs: int | None
    ) -> FoldRecord:
        space, chosen = selector.space_for(trial.X), selector.selected_
        rng = np.random.default_rng([self.design.seed, self.fold or 0])
        outputs = record.outputs | trial.baselines(space, chosen.size, rng)
        parts = [space.columns((space.names.index(name),)) for name in chosen.names[:_MOST_DROPPED]]
        rows = trial.sample(selector.max_rows, rng)  # With all of them, neighbours would cost more than the search.
        losses = trial.drop_one(selector.get_support(indices=True), parts, outputs, rows, n_jobs)
        drop_one = dict(zip(record.selected, losses, strict=False))
        n_sampled = len(rows) if len(rows) < len(trial.y_test) else 0
        return replace(record, outputs=outputs, drop_one=drop_one, n_sampled=n_sampled)


def _group_splits(estimator: Any, X: Any, y: NDArray[Any], groups: Any, prefix: str = "") -> dict[str, Any]:
    """Return the splits of each step whose own `cv` needs groups, by parameter. They then serve every fit on `X`."""
    if isinstance(estimator, Pipeline):
        parts = (_group_splits(step, X, y, groups, f"{prefix}{name}__") for name, step in estimator.steps)
        return {name: splits for part in parts for name, splits in part.items()}
    cv: Any = getattr(estimator, "cv", None)
    return {f"{prefix}cv": list(cv.split(X, y, groups))} if groups is not None and _takes_groups(cv, "split") else {}


def _takes_groups(part: Any, method: str) -> bool:
    return bool(get_routing_for_object(part).consumes(method, ["groups"]))


def _renamed(selector: EvolutionarySelector, rename: Callable[[str], str]) -> EvolutionarySelector:
    """Return a fitted copy that calls the features by their real names."""
    named = copy.copy(selector)
    named.front_ = [replace(point, names=tuple(map(rename, point.names))) for point in selector.front_]
    named.unit_names_, named.notes_ = list(map(rename, selector.unit_names_)), list(map(rename, selector.notes_))
    return named.with_choice(named.choose)


def _holds_a_selector(estimator: Any) -> bool:
    return any(isinstance(part, EvolutionarySelector) for part in estimator.get_params().values())
