"""One outer fold: fit a procedure on the training rows alone, and record what it says of the others."""

import copy
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from evosift.data.rows import Rows
from evosift.execution.checkpoint import Checkpoint
from evosift.model.fitted import FittedProcedure
from evosift.model.preparation import features_are_fixed
from evosift.model.procedure import Procedure
from evosift.plugins.registry import resolve
from evosift.selection.result import Selection
from evosift.selection.selector import EvolutionarySelector
from evosift.study.baselines import Trial
from evosift.study.equivalents import Equivalents, near_equivalents
from evosift.study.outer_folds import Design, Outputs, joined
from evosift.study.rivals import BALANCED, PROBABILITIES, Rival

_MOST_DROPPED = 200
_MOST_CLASSES_KEPT = 100  # Beyond that, every row's probabilities would outweigh the data.
_SHARES_AT_ONCE = 2**20
_HIDDEN = (
    "The selector lies inside another estimator. The estimate holds, but there are no baselines or selections, and "
    "the selector's own folds get groups only through scikit-learn's metadata routing."
)


@dataclass(frozen=True, eq=False)
class Final:
    """The fit that a study keeps: as a procedure, as the user's Pipeline, and with its selector and what that chose."""

    fitted: FittedProcedure
    pipeline: Pipeline
    selector: Any
    selection: Selection | None


@dataclass(frozen=True)
class FoldRecord:
    """What one outer fold found. All but `final` is plain data, which a checkpoint keeps.

    Attributes
    ----------
    outputs : dict
        Held-out outputs of "selection" and of each baseline.
    drop_one : dict
        For each selected feature, the held-out score that is lost without it.
    n_sampled : int
        On how many of the held-out rows that was measured, or 0 if on all.
    failures : dict
        Why a plugin's baseline has no outputs.
    equivalents : dict
        Those of the selected features, in the fit that is kept.
    """

    outputs: dict[str, Outputs]
    selected: list[str] = field(default_factory=list)
    search_score: float = np.nan
    n_units: int = 0
    features_are_fixed: bool = False
    drop_one: dict[str, float] = field(default_factory=dict)
    n_sampled: int = 0
    notes: list[str] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)
    equivalents: Equivalents = field(default_factory=dict)
    included: list[str] = field(default_factory=list)
    final: Final | None = None

    def to_arrays(self) -> dict[str, Any]:
        facts = {f.name: getattr(self, f.name) for f in fields(self) if f.name not in ("outputs", "final")}
        arrays = {f"{model}.{method}": a for model, outputs in self.outputs.items() for method, a in outputs.items()}
        return arrays | {"facts": json.dumps(facts)}

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]]) -> FoldRecord:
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
    keep_probabilities: bool = False
    rivals: Mapping[str, Rival] = field(default_factory=dict)

    @property
    def table(self) -> Any:
        return self.design.data.X

    def with_table(self, X: Any) -> FoldJob:
        design = copy.copy(self.design)  # Unlike `replace`, this keeps the splits that were made.
        object.__setattr__(design, "data", replace(design.data, X=X))
        return replace(self, design=design)

    def saved(self, checkpoint: Checkpoint) -> FoldRecord | None:
        arrays = None if self.keep_model else checkpoint.load(self.name)
        return None if arrays is None else FoldRecord.from_arrays(arrays)

    def save(self, record: FoldRecord, checkpoint: Checkpoint) -> None:
        if not self.keep_model:
            checkpoint.save(self.name, record.to_arrays())

    def refits(self) -> bool:
        if self.procedure.evolutionary is None:
            return False
        problem = self.procedure.pose(self._training_rows())
        resolve("fitness", self.procedure.selector.fitness).prepare(problem)
        return problem.validates and problem.validator.evaluator is None

    def run(self, n_jobs: int | None, folder: Path | None) -> FoldRecord:
        design = self.design
        fit = self.procedure.fit(
            self._training_rows(), design.seed, n_jobs, folder and folder / self.name, design.names
        )
        final = Final(fit.fitted, fit.pipeline, fit.selector, fit.selection) if self.keep_model else None
        record = FoldRecord({}, notes=list(fit.training.notes), final=final)
        if (selection := fit.selection) is not None:
            record = replace(
                record,
                selected=selection.names,
                included=selection.included,
                search_score=selection.search_score,
                n_units=selection.space.n_units,
                features_are_fixed=features_are_fixed(fit.fitted.before),
                notes=[*record.notes, *selection.notes],
                equivalents=near_equivalents(fit.training.rows.X, selection) if self.keep_model else {},
            )
        elif _holds_a_selector(self.procedure.estimator):
            record = replace(record, notes=[_HIDDEN])
        if self.fold is None:
            return record
        test = design.data.take(design.splits[self.fold].test)
        trial = Trial(design, fit.training, replace(test, X=fit.fitted.candidates(test.X)))
        record = replace(record, outputs=self._own_outputs(trial, fit.fitted))
        return self._with_baselines(record, trial, selection, n_jobs) if selection and self.baselines else record

    def _own_outputs(self, trial: Trial, fitted: FittedProcedure) -> dict[str, Outputs]:
        own, classes = trial.outputs_of(fitted.estimator, fitted.columns), self.design.classes
        if classes is None or not self.keep_probabilities or not hasattr(fitted.estimator, "predict_proba"):
            return {"selection": own}
        if "predict_proba" not in own and len(classes) > _MOST_CLASSES_KEPT:
            parts = np.array_split(np.arange(len(trial.test)), len(trial.test) * len(classes) // _SHARES_AT_ONCE + 1)
            trials = (replace(trial, test=trial.test.take(part)) for part in parts)
            answers = [part.balanced_outputs(part.probabilities(fitted.estimator, fitted.columns)) for part in trials]
            return {"selection": own, BALANCED: joined(answers)}
        shares = (
            own["predict_proba"] if "predict_proba" in own else trial.probabilities(fitted.estimator, fitted.columns)
        )
        if fitted.threshold is not None:
            own = {**own, "predict": self.design.encode(fitted.threshold.decide(shares, classes))}
        outputs = {"selection": own, BALANCED: trial.balanced_outputs(shares)}
        if "predict_proba" not in own:
            outputs[PROBABILITIES] = {"predict_proba": shares}
        return outputs

    def _training_rows(self) -> Rows:
        design = self.design
        return design.data.take(design.target.counted if self.fold is None else design.splits[self.fold].train)

    def _with_baselines(self, record: FoldRecord, trial: Trial, selection: Selection, n_jobs: int | None) -> FoldRecord:
        space, rng = selection.space, np.random.default_rng([self.design.seed, self.fold or 0])
        of_rivals, failures = trial.rivals(self.rivals, space, len(selection.units))
        outputs = record.outputs | of_rivals | trial.baselines(space, len(selection.units), rng)
        outputs |= trial.sizes(selection)
        if space.required and space.optional:
            outputs["included"] = trial.tuned_outputs(self.procedure.untuned, space, space.required)
        parts = [space.columns((unit,)) for unit in selection.units[:_MOST_DROPPED]]
        rows = trial.sample(selection.max_rows, rng)  # With all of them, neighbours would cost more than the search.
        losses = trial.drop_one(np.array(selection.columns), parts, outputs, rows, n_jobs)
        drop_one = dict(zip(record.selected, losses, strict=False))
        n_sampled = len(rows) if len(rows) < len(trial.test) else 0
        return replace(record, outputs=outputs, drop_one=drop_one, n_sampled=n_sampled, failures=failures)


def _holds_a_selector(estimator: Any) -> bool:
    return any(isinstance(part, EvolutionarySelector) for part in estimator.get_params().values())
