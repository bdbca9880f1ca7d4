"""One outer fold: fit a procedure on the training rows alone, and record what it says of the others."""

import copy
import json
import warnings
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.pipeline import Pipeline

from evosift.arrays import as_table, take_columns, take_rows
from evosift.genetic import Space, Subset
from evosift.relevance import numeric_view, rank_units
from evosift.scoring import Indices
from evosift.scoring.refit import narrowed
from evosift.study.design import Design, Outputs
from evosift.study.procedure import Procedure

RANDOM_DRAWS = 5
_MOST_DROPPED = 200


@dataclass(frozen=True)
class FoldRecord:
    """What one outer fold found. All but `model` is plain data, which a checkpoint keeps.

    Attributes
    ----------
    outputs : dict
        Held-out outputs of "selection" and of each baseline.
    drop_one : dict
        For each selected feature, the held-out score that is lost without it.
    """

    outputs: dict[str, Outputs]
    selected: list[str] = field(default_factory=list)
    search_score: float = np.nan
    n_units: int = 0
    features_are_fixed: bool = False
    drop_one: dict[str, float] = field(default_factory=dict)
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
        trial = None
        if split is not None:
            X_test = as_table(prepared.transform(take_rows(design.X, split.test)))
            trial = _Trial(design, procedure.estimator, X, y, X_test, design.y[split.test])
        if procedure.selector is None:
            model = Pipeline([("estimator", clone(procedure.estimator).fit(X, y))])
            return FoldRecord(
                {"selection": trial.outputs_of(model[0], trial.X_test)} if trial else {},
                model=model if self.keep_model else None,
            )

        selector = clone(procedure.selector).set_params(checkpoint=checkpoint and checkpoint / self.name)
        selector.set_params(n_jobs=n_jobs or selector.n_jobs).fit(X, y, groups=take_rows(design.groups, train))
        selector.set_params(checkpoint=None, n_jobs=procedure.selector.n_jobs)
        columns = selector.get_support(indices=True)
        names = prepared.name_units(selector.selected_.names, X)
        outputs, drop_one, model = {}, {}, None
        if trial is not None:
            outputs["selection"] = trial.outputs(columns)
        if trial is not None and self.baselines:
            space, size = selector.space_for(X), selector.selected_.size
            outputs |= trial.baselines(space, size, np.random.default_rng([design.seed, self.fold or 0]))
            units = [selector.unit_names_.index(name) for name in selector.selected_.names[:_MOST_DROPPED]]
            drop_one = dict(zip(names, trial.drop_one(space, columns, units, outputs), strict=False))
        if self.keep_model:
            estimator = narrowed(procedure.estimator, X, columns).fit(selector.transform(X), y)
            after = estimator.steps if len(procedure.after) > 1 else [(procedure.after[0][0], estimator)]
            model = Pipeline([*prepared.steps, (procedure.selector_name, selector), *after])
        n_units, fixed = len(selector.unit_names_), bool(prepared.features_are_fixed)
        return FoldRecord(outputs, names, selector.search_score_, n_units, fixed, drop_one, selector.notes_, model)


@dataclass(frozen=True)
class _Trial:
    """Prepared training and test rows, on which subsets of columns are tried."""

    design: Design
    estimator: Any
    X: Any
    y: NDArray[Any]
    X_test: Any
    y_test: NDArray[Any]

    def outputs(self, columns: Subset | Indices) -> Outputs:
        columns = np.asarray(columns)
        everything = len(columns) == self.X.shape[1]
        X, X_test = (table if everything else take_columns(table, columns) for table in (self.X, self.X_test))
        return self.outputs_of(narrowed(self.estimator, self.X, columns).fit(X, self.y), X_test)

    def outputs_of(self, model: Any, X_test: Any) -> Outputs:
        design = self.design
        outputs = {"predict": design.encode(np.ravel(model.predict(X_test)))}
        if not design.metric.replayable:
            return outputs | {"score": np.array([design.metric.scorer(model, X_test, self.y_test)], np.float64)}
        if design.classes is None or design.metric.reads_only_predictions:
            return outputs
        if hasattr(model, "predict_proba"):
            outputs["predict_proba"] = np.zeros((len(self.y_test), len(design.classes)))
            outputs["predict_proba"][:, design.encode(model.classes_)] = model.predict_proba(X_test)
        if hasattr(model, "decision_function") and len(design.classes) == 2:
            outputs["decision_function"] = model.decision_function(X_test)
        return outputs

    def baselines(self, space: Space, size: int, rng: np.random.Generator) -> dict[str, Outputs]:
        """Try all features, the majority, and subsets of the same size by a filter and by chance."""

        def first(order: list[int]) -> Outputs:
            subset: Subset = ()
            for subset in space.prefixes(order):
                if len(subset) >= size:
                    break
            return self.outputs(space.columns(subset))

        regression = self.design.regression
        found = {"all_features": self.outputs(np.arange(self.X.shape[1]))}
        found["filter"] = first(rank_units(numeric_view(self.X), self.y, regression, space))
        found |= {f"random {draw}": first(rng.permutation(space.n_units).tolist()) for draw in range(RANDOM_DRAWS)}
        constant = (DummyRegressor() if regression else DummyClassifier()).fit(self.X, self.y)
        try:
            found["majority"] = self.outputs_of(constant, self.X_test)
        except AttributeError:
            if self.design.metric.replayable:
                raise
            warnings.warn("The scorer cannot score a constant answer, so there is no majority baseline.", stacklevel=2)
        return found

    def drop_one(self, space: Space, columns: Indices, units: list[int], known: dict[str, Outputs]) -> list[float]:
        """Return the held-out score that is lost without each of `units`."""
        full, losses = self._score(known["selection"]), []
        for unit in units:
            rest = np.setdiff1d(columns, space.columns((unit,)))
            without = self.outputs(rest) if len(rest) else known.get("majority")
            losses.append(np.nan if without is None else full - self._score(without))
        return losses

    def _score(self, outputs: Outputs) -> float:
        return self.design.score(outputs, self.design.encode(self.y_test))
