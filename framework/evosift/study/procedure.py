"""A model taken apart into what comes before the selector, the selector, and the estimator after it."""

import copy
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, clone, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import StandardScaler

from evosift.arrays import column_names, is_frame
from evosift.errors import InputError
from evosift.registry import is_local, registry, resolve
from evosift.seeding import seeded
from evosift.selector import EvolutionarySelector

Steps = list[tuple[str, Any]]

_NAME_BLIND = (SimpleImputer, StandardScaler)


@dataclass(frozen=True)
class Procedure:
    """Everything that is fitted to training rows. A plain estimator has only `after`."""

    before: Steps
    selector: EvolutionarySelector | None
    after: Steps
    selector_name: str = "select"

    @classmethod
    def of(cls, model: Any, y: Any, scoring: Any = None) -> "Procedure":
        """Read a selector, a Pipeline that holds one, or an estimator or its name."""
        model = resolve("classifier", model)
        steps = _flatten(model) if isinstance(model, Pipeline) else [("select", model)]
        places = [i for i, (_, step) in enumerate(steps) if isinstance(step, EvolutionarySelector)]
        if not places:
            if not hasattr(model, "predict"):
                raise InputError(f"{model!r} is neither a selector, a Pipeline that holds one, nor an estimator.")
            return cls([], None, [("estimator", model)])
        name, selector = steps[places[-1]]
        after = steps[places[-1] + 1 :]
        predictor = after[-1][1] if after and hasattr(after[-1][1], "predict") else None
        selector = _portable(_with_task(selector, predictor, y, scoring), y)
        if predictor is None:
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
        steps = [(name, clone(step)) for name, step in self.before]
        for _, step in steps:
            if (values := _bare_values(step, X)) is None:
                X = step.fit_transform(X, y) if hasattr(step, "fit_transform") else step.fit(X, y).transform(X)
            else:
                transformed = step.fit_transform(values, y)
                step.feature_names_in_ = np.asarray(X.columns, dtype=object)
                X = _relabelled(transformed, step, X.index)
        return Prepared(steps), X


@dataclass(frozen=True)
class Prepared:
    """The fitted steps before the selector."""

    steps: Steps

    def transform(self, X: Any) -> Any:
        for _, step in self.steps:
            if (values := _bare_values(step, X)) is None or not _knows_columns(step, X):
                X = step.transform(X)
            else:
                nameless = copy.copy(step)
                del nameless.feature_names_in_
                X = _relabelled(nameless.transform(values), step, X.index)
        return X

    def renaming(self, transformed: Any, inputs: Sequence[str] | None = None) -> Callable[[str], str]:
        """Return what puts real names for the selector's x0, x1, ... in a text. `inputs` names a bare table."""
        if is_frame(transformed) or not all(map(_names_outputs, leaves(self.steps))):
            return str
        names = Pipeline(self.steps).get_feature_names_out(inputs) if self.steps else inputs
        if names is None:
            return str
        real = dict(zip(column_names(transformed), map(str, names), strict=True))
        return partial(re.sub, r"\bx\d+\b", lambda found: real.get(found[0], found[0]))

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


def is_identity(step: Any) -> bool:
    """Tell whether a step is the extractor "none"."""
    return any(found.name == "none" and found.factory is type(step) for found in registry().components("extractor"))


def _bare_values(step: Any, X: Any) -> NDArray[np.float64] | None:
    """Return the numbers of a DataFrame, if `step` only checks its names and passes them on.

    scikit-learn inspects a DataFrame column by column on each call, which on wide data costs more than the search.
    """
    if not (is_frame(X) and X.columns.inferred_type == "string" and (type(step) in _NAME_BLIND or is_identity(step))):
        return None
    values = X.to_numpy()
    return values if values.dtype == np.float64 else None


def _knows_columns(step: Any, X: Any) -> bool:
    return np.array_equal(getattr(step, "feature_names_in_", ()), np.asarray(X.columns, dtype=object))


def _relabelled(output: Any, step: Any, index: Any) -> Any:
    if is_frame(output):
        output.index, output.columns = index, step.get_feature_names_out()
    return output


def _with_task(selector: EvolutionarySelector, predictor: Any, y: Any, scoring: Any) -> EvolutionarySelector:
    """Settle once for all folds whether a named estimator classifies numbers: as the predictor or the scorer does."""
    if not selector.target_sets_task:
        return selector
    named = resolve("classifier", selector.estimator)
    if predictor is None:
        predictor = clone(selector).set_params(scoring=selector.scoring or scoring).estimator_for(y)
    return clone(selector).set_params(estimator=named.as_regressor() if is_regressor(predictor) else named)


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
