"""One outer fold: fit a procedure on the training rows alone, and record what it says of the others."""

import copy
import json
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object

from evosift.arrays import as_table, is_frame, take_rows
from evosift.sampling import order_biases_ties
from evosift.scoring.refit import narrowed
from evosift.selector import EvolutionarySelector
from evosift.study.design import Design, Outputs
from evosift.study.procedure import Procedure
from evosift.study.trial import Trial

_MOST_DROPPED = 200
_SHUFFLED = (
    "The rows come in runs of one label, so the predictor was trained on them shuffled: ties go to the earlier row."
)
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
        X = as_table(X)
        trial, X_fit, y_fit, notes = None, X, y, []
        if order_biases_ties(procedure.estimator, X, y):
            order = np.random.default_rng(design.seed).permutation(len(y))
            X_fit, y_fit, notes = take_rows(X, order), y[order], [_SHUFFLED]
        if split is not None:
            X_test = as_table(prepared.transform(take_rows(design.X, split.test)))
            trial = Trial(design, procedure.estimator, X_fit, y_fit, X_test, design.y[split.test])
        if procedure.selector is None:
            estimator = clone(procedure.estimator)
            splits_by_group = get_routing_for_object(getattr(estimator, "cv", None)).consumes("split", ["groups"])
            options = {"groups": take_rows(design.groups, train)} if splits_by_group else {}
            model = Pipeline([("estimator", estimator.fit(X_fit, y_fit, **options))])
            return FoldRecord(
                {"selection": trial.outputs_of(model[0], trial.X_test)} if trial else {},
                notes=[_HIDDEN] if _holds_a_selector(estimator) else notes,
                model=model if self.keep_model else None,
            )

        selector = clone(procedure.selector).set_params(checkpoint=checkpoint and checkpoint / self.name)
        selector.set_params(n_jobs=n_jobs or selector.n_jobs).fit(X, y, groups=take_rows(design.groups, train))
        selector.set_params(checkpoint=None, n_jobs=procedure.selector.n_jobs)
        columns = selector.get_support(indices=True)
        rename = prepared.renaming(X, design.names)
        names, selector.notes_ = list(map(rename, selector.selected_.names)), list(map(rename, selector.notes_))
        n_units, fixed = len(selector.unit_names_), prepared.features_are_fixed
        outputs = {"selection": trial.outputs(columns)} if trial else {}
        record = FoldRecord(outputs, names, selector.search_score_, n_units, fixed, notes=notes + selector.notes_)
        if trial is not None and self.baselines:
            record = self._with_baselines(record, trial, selector, n_jobs)
        if self.keep_model:
            selector.front_ = [replace(point, names=tuple(map(rename, point.names))) for point in selector.front_]
            selector.unit_names_ = list(map(rename, selector.unit_names_))
            selector = selector.with_choice(selector.choose)
            if is_frame(X):  # The folds' estimators saw the columns' types too.
                selector.set_output(transform="pandas")
            estimator = narrowed(procedure.estimator, X, columns).fit(selector.transform(X_fit), y_fit)
            after = estimator.steps if len(procedure.after) > 1 else [(procedure.after[0][0], estimator)]
            record = replace(record, model=Pipeline([*prepared.steps, (procedure.selector_name, selector), *after]))
        return record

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


def _holds_a_selector(estimator: Any) -> bool:
    return any(isinstance(part, EvolutionarySelector) for part in estimator.get_params().values())
