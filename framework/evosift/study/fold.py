"""One outer fold: fit a procedure on the training rows alone, and record what it says of the others."""

import copy
import json
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from evosift.model.procedure import Procedure
from evosift.selection.selector import EvolutionarySelector
from evosift.study.baselines import Trial
from evosift.study.outer_folds import Design, Outputs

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

    def with_table(self, X: Any) -> "FoldJob":
        """Return the job with another table, or with None so that the table can travel on its own."""
        design = copy.copy(self.design)  # Unlike `replace`, this keeps the splits that were made.
        object.__setattr__(design, "data", replace(design.data, X=X))
        return replace(self, design=design)

    def run(self, n_jobs: int | None, checkpoint: Path | None) -> FoldRecord:
        design = self.design
        split = None if self.fold is None else design.splits[self.fold]
        rows = design.data.take(design.target.counted if split is None else split.train)
        fitted = self.procedure.fit(rows, design.seed, n_jobs, checkpoint and checkpoint / self.name, design.names)
        record = FoldRecord({}, notes=list(fitted.training.notes), model=fitted.pipeline() if self.keep_model else None)
        if (selector := fitted.selector) is not None:
            record = replace(
                record,
                selected=list(map(fitted.rename, selector.selected_.names)),
                search_score=selector.search_score_,
                n_units=len(selector.unit_names_),
                features_are_fixed=fitted.prepared.features_are_fixed,
                notes=[*record.notes, *map(fitted.rename, selector.notes_)],
            )
        elif _holds_a_selector(self.procedure.estimator):
            record = replace(record, notes=[_HIDDEN])
        if split is None:
            return record
        test = design.data.take(split.test)
        trial = Trial(design, fitted.training, replace(test, X=fitted.candidates(test.X)))
        record = replace(record, outputs={"selection": trial.outputs_of(fitted.estimator, fitted.columns)})
        return self._with_baselines(record, trial, selector, n_jobs) if selector and self.baselines else record

    def _with_baselines(
        self, record: FoldRecord, trial: Trial, selector: EvolutionarySelector, n_jobs: int | None
    ) -> FoldRecord:
        space, chosen = selector.space_for(trial.train.X), selector.selected_
        rng = np.random.default_rng([self.design.seed, self.fold or 0])
        outputs = record.outputs | trial.baselines(space, chosen.size, rng)
        parts = [space.columns((space.names.index(name),)) for name in chosen.names[:_MOST_DROPPED]]
        rows = trial.sample(selector.max_rows, rng)  # With all of them, neighbours would cost more than the search.
        losses = trial.drop_one(selector.get_support(indices=True), parts, outputs, rows, n_jobs)
        drop_one = dict(zip(record.selected, losses, strict=False))
        n_sampled = len(rows) if len(rows) < len(trial.test) else 0
        return replace(record, outputs=outputs, drop_one=drop_one, n_sampled=n_sampled)


def _holds_a_selector(estimator: Any) -> bool:
    return any(isinstance(part, EvolutionarySelector) for part in estimator.get_params().values())
