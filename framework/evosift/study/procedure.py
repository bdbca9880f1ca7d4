"""A model taken apart into what comes before the selector, the selector, and the estimator after it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import FeatureUnion, Pipeline

from evosift.arrays import column_names, is_frame
from evosift.errors import InputError
from evosift.registry import is_local, resolve
from evosift.seeding import seeded
from evosift.selector import EvolutionarySelector

Steps = list[tuple[str, Any]]


@dataclass(frozen=True)
class Procedure:
    """Everything that is fitted to training rows. A plain estimator has only `after`."""

    before: Steps
    selector: EvolutionarySelector | None
    after: Steps
    selector_name: str = "select"

    @classmethod
    def of(cls, model: Any, y: Any) -> "Procedure":
        """Read a selector, a Pipeline that holds one, or an estimator or its name."""
        model = resolve("classifier", model)
        steps = _flatten(model) if isinstance(model, Pipeline) else [("select", model)]
        places = [i for i, (_, step) in enumerate(steps) if isinstance(step, EvolutionarySelector)]
        if not places:
            if not hasattr(model, "predict"):
                raise InputError(f"{model!r} is neither a selector, a Pipeline that holds one, nor an estimator.")
            return cls([], None, [("estimator", model)])
        name, selector = steps[places[-1]]
        selector = _portable(selector, y)
        after = steps[places[-1] + 1 :]
        if not after or not hasattr(after[-1][1], "predict"):
            after.append(("estimator", selector.estimator_for(y)))
        return cls(steps[: places[-1]], selector, after, name)

    @property
    def estimator(self) -> Any:
        """The steps after the selector, as one estimator."""
        return self.after[0][1] if len(self.after) == 1 else Pipeline(self.after)

    def with_defaults(self, seed: int, scoring: Any) -> "Procedure":
        """Return a copy in which whatever has no seed has this one, and the selector has a scorer."""
        before, after = ([(name, seeded(step, seed)) for name, step in steps] for steps in (self.before, self.after))
        selector = self.selector and seeded(self.selector, seed)
        if selector is not None and selector.scoring is None:
            selector.set_params(scoring=scoring)
        return Procedure(before, selector, after, self.selector_name)

    def prepare(self, X: Any, y: NDArray[Any]) -> tuple["Prepared", Any]:
        """Fit the steps before the selector, and return them with the transformed `X`."""
        if not self.before:
            return Prepared([]), X
        pipeline = clone(Pipeline(self.before))
        transformed = pipeline.fit_transform(X, y)
        return Prepared(pipeline.steps), transformed


@dataclass(frozen=True)
class Prepared:
    """The fitted steps before the selector."""

    steps: Steps

    def transform(self, X: Any) -> Any:
        for _, step in self.steps:
            X = step.transform(X)
        return X

    def name_units(self, units: Sequence[str], transformed: Any) -> list[str]:
        """Replace the selector's names for unnamed columns (x0, x1, ...) with those that the steps give them."""
        if is_frame(transformed) or not self.steps or not all(map(_names_outputs, leaves(self.steps))):
            return list(units)
        names = dict(zip(column_names(transformed), Pipeline(self.steps).get_feature_names_out(), strict=True))
        return [str(names.get(unit, unit)) for unit in units]

    @property
    def features_are_fixed(self) -> bool:
        """Whether a feature means the same in every fold, which a refitted component does not."""
        return all(
            getattr(
                step,
                "features_are_fixed_",
                _names_outputs(step) and not isinstance(step, ClassNamePrefixFeaturesOutMixin),
            )
            for step in leaves(self.steps)
        )


def leaves(steps: Sequence[Any]) -> Iterator[Any]:
    """Yield the fitted estimators inside pipelines, unions and column transformers."""
    for _, step, *_ in steps:
        if isinstance(step, Pipeline | FeatureUnion):
            yield from leaves(step.steps if isinstance(step, Pipeline) else step.transformer_list)
        elif isinstance(step, ColumnTransformer):
            yield from leaves([part for part in step.transformers_ if np.size(part[2])])
        elif hasattr(step, "fit"):
            yield step


def _portable(selector: EvolutionarySelector, y: Any) -> EvolutionarySelector:
    """Build the components whose names only this process knows, since a fold may run in another."""
    named = {"search": selector.search, "fitness": selector.fitness}
    built = {kind: resolve(kind, name) for kind, name in named.items() if is_local(kind, name)}
    if is_local("classifier", selector.estimator):
        built["estimator"] = selector.estimator_for(y)
    return clone(selector).set_params(**built) if built else selector


def _names_outputs(step: Any) -> bool:
    return hasattr(step, "get_feature_names_out")


def _flatten(pipeline: Pipeline, prefix: str = "") -> Steps:
    steps: Steps = []
    for name, step in pipeline.steps:
        if isinstance(step, Pipeline):
            steps += _flatten(step, f"{prefix}{name}.")
        elif hasattr(step, "fit"):
            steps.append((prefix + name, step))
    return steps
