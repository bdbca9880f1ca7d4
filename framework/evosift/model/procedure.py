"""A model taken apart into what comes before the selector, the selector, and the estimator after it."""

import copy
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassNamePrefixFeaturesOutMixin, is_regressor
from sklearn.compose import ColumnTransformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import StandardScaler

from evosift.data.arrays import as_table, column_names, is_frame, take_rows, with_names
from evosift.data.rows import Rows
from evosift.errors import InputError, unknown
from evosift.execution.seeding import cloned, seed_of, seeded
from evosift.model.training import Training
from evosift.plugins.registry import is_local, registry, resolve
from evosift.scoring import Indices
from evosift.scoring.fitting import is_sampler, requests
from evosift.selection.selector import EvolutionarySelector

Steps = list[tuple[str, Any]]

_NAME_BLIND = (SimpleImputer, StandardScaler)


class SelectionPipeline(Pipeline):
    """A Pipeline whose `fit` is the one that `evaluate` estimates.

    The settings of its last step follow the selected columns, and that step sees the rows shuffled where their order
    would bias it. `groups` and `sample_weight` reach the steps that use them, with or without a step's name in front.
    """

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        self.steps = self._unfitted_steps()
        if not hasattr(self.steps[-1][1], "predict"):  # It was sliced.
            return super().fit(X, y, **params)  # type: ignore[no-any-return]
        given = {name.rpartition("__")[2]: value for name, value in params.items()}
        for name in given.keys() - {"groups", "sample_weight"}:
            raise unknown("parameter of fit", name, ["groups", "sample_weight"])
        procedure = Procedure.of(self, y)
        rows = Rows.of(procedure.estimator, X, y, given.get("groups"), given.get("sample_weight"))
        selector = procedure.selector or EvolutionarySelector(random_state=0)
        fitted = procedure.fit(rows, seed_of(selector.random_state), checkpoint=selector.checkpoint)
        self._before_fit, self.steps = self.steps, [step for step in fitted.pipeline().steps if not is_sampler(step[1])]
        return self

    def set_params(self, **params: Any) -> Self:
        self.steps = self._unfitted_steps()
        return super().set_params(**params)  # type: ignore[no-any-return]

    def __sklearn_clone__(self) -> Self:
        unfitted = copy.copy(self)
        unfitted.steps = unfitted._unfitted_steps()
        return Pipeline.__sklearn_clone__(unfitted)  # type: ignore[no-any-return]

    def _unfitted_steps(self) -> Steps:
        """Forget a fit, whose last step has settings for one subset alone."""
        return list(self.__dict__.pop("_before_fit", self.steps))


def is_selector(step: Any) -> bool:
    return isinstance(step, EvolutionarySelector)


@dataclass(frozen=True)
class Procedure:
    """Everything that is fitted to training rows. A plain estimator has only `after`.

    Attributes
    ----------
    container : type
        The sort of Pipeline that holds the steps.
    may_shuffle : bool
        False where the user wrote the predictor into a Pipeline, whose own `fit` keeps the order of the rows.
    """

    before: Steps
    selector: EvolutionarySelector | None
    after: Steps
    selector_name: str = "select"
    container: type[Pipeline] = Pipeline
    may_shuffle: bool = False

    @classmethod
    def of(cls, model: Any, y: Any, scoring: Any = None) -> "Procedure":
        """Read a selector, a Pipeline that holds one, or an estimator or its name."""
        is_ours = isinstance(model, str | SelectionPipeline)
        model = resolve("classifier", model)
        steps = _flatten(model) if isinstance(model, Pipeline) else [("select", model)]
        places = [i for i, (_, step) in enumerate(steps) if is_selector(step)]
        if not places and isinstance(model, SelectionPipeline):
            return cls(steps[:-1], None, steps[-1:], container=_container(model), may_shuffle=True)
        if not places:
            if not hasattr(model, "predict"):
                raise InputError(f"{model!r} is neither a selector, a Pipeline that holds one, nor an estimator.")
            return cls([], None, [("estimator", model)], may_shuffle=is_ours)
        name, selector = steps[places[-1]]
        after = steps[places[-1] + 1 :]
        predictor = after[-1][1] if after and hasattr(after[-1][1], "predict") else None
        selector = _portable(_with_task(selector, predictor, y, scoring), y)
        if predictor is None:
            after.append(("estimator", selector.estimator_for(y)))
        return cls(steps[: places[-1]], selector, after, name, _container(model), is_ours or predictor is None)

    @property
    def estimator(self) -> Any:
        """The steps after the selector, as one estimator."""
        return self.after[0][1] if len(self.after) == 1 else self.container(self.after)

    @property
    def settings(self) -> Any:
        """What a checkpoint must find unchanged, in the form that its stamp was made from."""
        parts = [("before", self.before), ("selector", self.selector), ("after", self.after)]
        return "Procedure", parts + [("selector_name", self.selector_name)] * (self.selector_name != "select")

    def with_defaults(self, seed: int, scoring: Any) -> "Procedure":
        """Return a copy in which whatever has no seed has this one, and the selector has a scorer."""
        before, after = ([(name, seeded(step, seed)) for name, step in steps] for steps in (self.before, self.after))
        selector = self.selector and seeded(self.selector, seed)
        if selector is not None and selector.scoring is None:
            selector.set_params(scoring=scoring)
        return replace(self, before=before, selector=selector, after=after)

    def prepare(self, rows: Rows) -> tuple["Prepared", Rows]:
        """Fit the steps before the selector, and return them with the rows that they put out."""
        steps = [(name, cloned(step)) for name, step in self.before]
        for _, step in steps:
            rows = _resampled(step, rows) if is_sampler(step) else replace(rows, X=_fit_transform(step, rows))
        return Prepared(steps), replace(rows, X=as_table(rows.X))

    def fit(
        self,
        rows: Rows,
        seed: int,
        n_jobs: int | None = None,
        checkpoint: Any = None,
        names: Sequence[str] | None = None,
    ) -> "Fitted":
        """Fit every step. `names` are those of a table that has none of its own."""
        prepared, rows = self.prepare(rows)
        selector, columns = None, np.arange(rows.X.shape[1])
        if self.selector is not None:
            selector = cloned(self.selector).set_params(checkpoint=checkpoint, n_jobs=n_jobs or self.selector.n_jobs)
            selector.fit(rows.X, rows.y, groups=rows.groups, sample_weight=rows.weights)
            selector.set_params(checkpoint=self.selector.checkpoint, n_jobs=self.selector.n_jobs)
            columns = selector.get_support(indices=True)
            if is_frame(rows.X):  # The predictor sees the columns' names and types.
                selector.set_output(transform="pandas")
                rows = replace(rows, X=with_names(rows.X))
        training = Training.of(self.estimator, rows, seed, may_shuffle=self.may_shuffle)
        return Fitted(
            self, prepared, selector, columns, training, training.fit(columns), prepared.renaming(rows.X, names)
        )


@dataclass(frozen=True, eq=False)
class Fitted:
    """A procedure after its fit: `estimator` predicts from the `columns` of what `prepared` puts out."""

    procedure: Procedure
    prepared: "Prepared"
    selector: EvolutionarySelector | None
    columns: Indices
    training: Training
    estimator: Any
    rename: Callable[[str], str]

    def candidates(self, X: Any) -> Any:
        """Return all features of new rows."""
        features = as_table(self.prepared.transform(X))
        return features if self.selector is None else with_names(features)

    def pipeline(self) -> Pipeline:
        """Join the fitted steps."""
        procedure, estimator = self.procedure, self.estimator
        in_steps = len(procedure.after) > 1 and isinstance(estimator, Pipeline)
        after = estimator.steps if in_steps else [(procedure.after[-1][0], estimator)]
        selecting = [(procedure.selector_name, _renamed(self.selector, self.rename))] if self.selector else []
        return procedure.container([*self.prepared.steps, *selecting, *after])


def _renamed(selector: EvolutionarySelector, rename: Callable[[str], str]) -> EvolutionarySelector:
    """Return a fitted copy that calls the features by their real names."""
    named = copy.copy(selector)
    named.front_ = [replace(point, names=tuple(map(rename, point.names))) for point in selector.front_]
    named.unit_names_, named.notes_ = list(map(rename, selector.unit_names_)), list(map(rename, selector.notes_))
    return named.with_choice(named.choose)


def _fit_transform(step: Any, rows: Rows) -> Any:
    X, asks = rows.X, rows.weights is not None and requests(step, "fit", "sample_weight")
    weights = {"sample_weight": rows.weights} if asks else {}
    if (values := _bare_values(step, X)) is not None:
        transformed = step.fit_transform(values, rows.y, **weights)
        step.feature_names_in_ = np.asarray(X.columns, dtype=object)
        return _relabelled(transformed, step, X.index)
    if hasattr(step, "fit_transform"):
        return step.fit_transform(X, rows.y, **weights)
    return step.fit(X, rows.y, **weights).transform(X)


def _resampled(sampler: Any, rows: Rows) -> Rows:
    """Let a sampler change the rows. Those that it copies or keeps bring their groups and weights along."""
    X, y = sampler.fit_resample(rows.X, rows.y)
    if (origins := getattr(sampler, "sample_indices_", None)) is not None:
        return Rows(X, rows.target.take(origins), take_rows(rows.groups, origins))
    if rows.weights is not None:
        raise InputError(f"Row weights cannot follow the rows through {type(sampler).__name__}: drop one of the two.")
    return Rows(X, replace(rows.target, y=np.asarray(y)))


@dataclass(frozen=True)
class Prepared:
    """The fitted steps before the selector."""

    steps: Steps

    def transform(self, X: Any) -> Any:
        for step in (step for _, step in self.steps if not is_sampler(step)):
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
        steps = [(name, step) for name, step in self.steps if not is_sampler(step)]
        names = Pipeline(steps).get_feature_names_out(inputs) if steps else inputs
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
        elif hasattr(step, "fit") and not is_sampler(step):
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
    if hasattr(output, "columns"):
        output = as_table(output)
        output.index, output.columns = index, step.get_feature_names_out()
    return output


def _with_task(selector: EvolutionarySelector, predictor: Any, y: Any, scoring: Any) -> EvolutionarySelector:
    """Settle once for all folds whether a named estimator classifies numbers: as the predictor or the scorer does."""
    if not selector.target_sets_task:
        return selector
    named = resolve("classifier", selector.estimator)
    if predictor is None:
        predictor = cloned(selector).set_params(scoring=selector.scoring or scoring).estimator_for(y)
    return cloned(selector).set_params(estimator=named.as_regressor() if is_regressor(predictor) else named)


def _portable(selector: EvolutionarySelector, y: Any) -> EvolutionarySelector:
    """Build the components whose names only this process knows, since a fold may run in another."""
    named = {"search": selector.search, "fitness": selector.fitness}
    built = {kind: resolve(kind, name) for kind, name in named.items() if is_local(kind, name)}
    if is_local("classifier", selector.estimator):
        built["estimator"] = selector.estimator_for(y)
    return cloned(selector).set_params(**built) if built else selector


def _names_outputs(step: Any) -> bool:
    return hasattr(step, "get_feature_names_out")


def _container(model: Any) -> type[Pipeline]:
    """Return scikit-learn's Pipeline, or if the model holds a sampler, the sort of Pipeline that holds it."""
    pipelines = (part for part in (model, *model.get_params().values()) if isinstance(part, Pipeline))
    return next((type(part) for part in pipelines if any(is_sampler(step) for _, step in part.steps)), Pipeline)


def _flatten(pipeline: Pipeline, prefix: str = "") -> Steps:
    steps: Steps = []
    for name, step in pipeline.steps:
        if isinstance(step, Pipeline):
            steps += _flatten(step, f"{prefix}{name}.")
        elif hasattr(step, "fit"):
            steps.append((prefix + name, step))
    return steps
