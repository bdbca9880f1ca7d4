"""A user's model as one procedure: the steps before the selector, the selector, and the estimator after it."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from sklearn.base import is_regressor
from sklearn.feature_selection import SelectorMixin
from sklearn.pipeline import Pipeline

from evosift.data.arrays import column_names, is_frame, with_names
from evosift.data.dependence import examine
from evosift.data.rows import Rows
from evosift.data.task_rule import is_regression
from evosift.errors import InputError, unknown
from evosift.execution.seeding import cloned, seed_of, seeded
from evosift.model.aim import Aim
from evosift.model.fitted import FittedProcedure
from evosift.model.origins import features_made_of, keeps_columns_apart, origins_of
from evosift.model.preparation import Steps, names_out, prepare, without_samplers
from evosift.model.training import Training, fit_with_groups
from evosift.plugins.capabilities import IsTunedForASubset
from evosift.plugins.registry import is_local, resolve
from evosift.scoring.fitting import is_sampler
from evosift.selection import named
from evosift.selection.problem import Problem
from evosift.selection.result import Selection
from evosift.selection.selector import Checked, EvolutionarySelector


@dataclass(frozen=True)
class Procedure:
    """Everything that is fitted to training rows. A plain estimator has only `after`.

    Attributes
    ----------
    selector : EvolutionarySelector, any other scikit-learn selector, or None
    container : type
        The sort of Pipeline that holds the steps.
    may_shuffle : bool
        False where the user wrote the predictor into a Pipeline, whose own `fit` keeps the order of the rows.
    follows_selection : bool
        Whether the last of `after` only holds the place of the estimator that the selection will name.
    left_out : tuple of str
        Input columns that the selector must not choose.
    aim : Aim, optional
        What a decision threshold is chosen for.
    """

    before: Steps
    selector: Any
    after: Steps
    selector_name: str = "select"
    container: type[Pipeline] = Pipeline
    may_shuffle: bool = False
    follows_selection: bool = False
    left_out: tuple[str, ...] = ()
    aim: Aim | None = None

    @classmethod
    def of(cls, model: Any, y: Any, scoring: Any = None, regression: bool | None = None) -> Procedure:
        """Read a selector, a Pipeline that holds one, or an estimator or its name.

        A classifier that was given by name takes its task from the predictor, or else from `regression`, or else from
        `y` and the scorer.
        """
        is_ours = isinstance(model, str | SelectionPipeline)
        if isinstance(model, str):
            model = named.for_task(model, is_regression(y, scoring) if regression is None else regression)
        steps = _flatten(model) if isinstance(model, Pipeline) else [("select", model)]
        if (place := _place_of_selector(steps)) is None:
            if not hasattr(model, "predict"):
                raise InputError(f"{model!r} is neither a selector, a Pipeline that holds one, nor an estimator.")
            if isinstance(model, SelectionPipeline):
                return cls(steps[:-1], None, steps[-1:], container=_container(model), may_shuffle=True)
            return cls([], None, [("estimator", model)], may_shuffle=is_ours)
        (name, selector), after = steps[place], steps[place + 1 :]
        has_predictor = bool(after) and hasattr(after[-1][1], "predict")
        if isinstance(selector, EvolutionarySelector):
            if has_predictor:
                regression = is_regressor(after[-1][1])
            elif regression is None:
                regression = is_regression(y, selector.scoring or scoring)
            selector = _settled(selector, regression)
            is_ours = is_ours or not has_predictor
        if not has_predictor:
            after.append(("estimator", _own_estimator(selector, y)))
        follows = not has_predictor or (is_ours and len(after) == 1 and _is_tuned_by(selector, after[0][1], y))
        return cls(steps[:place], selector, after, name, _container(model), is_ours, follows)

    @property
    def estimator(self) -> Any:
        """The steps after the selector, as one estimator."""
        return self.after[0][1] if len(self.after) == 1 else self.container(self.after)

    @property
    def untuned(self) -> Any:
        """The estimator before any subset has settled its settings, or None if they do not follow a subset."""
        follows = self.follows_selection and len(self.after) == 1
        return self.estimator if follows and isinstance(self.estimator, IsTunedForASubset) else None

    @property
    def evolutionary(self) -> EvolutionarySelector | None:
        """The selector, if it is evosift's."""
        return self.selector if isinstance(self.selector, EvolutionarySelector) else None

    @property
    def can_leave_out(self) -> bool:
        """Whether an input column can be kept from the predictor, which it cannot once an extractor has mixed it in."""
        return self.evolutionary is not None and keeps_columns_apart(self.before)

    @property
    def settings(self) -> Any:
        """What a checkpoint must find unchanged, in the form that its stamp was made from."""
        before, after = self.before, self.after
        if self.selector is None and before:
            before, after = [], [("estimator", Pipeline(before + after))]
        parts: list[Any] = [("before", before), ("selector", self.selector), ("after", after)]
        parts += [("left_out", self.left_out)] * bool(self.left_out) + [("aim", self.aim)] * bool(self.aim)
        return "Procedure", parts + [("selector_name", self.selector_name)] * (self.selector_name != "select")

    def with_defaults(self, seed: int, scoring: Any) -> Procedure:
        """Return a copy in which whatever has no seed has this one, and evosift's selector has a scorer."""
        before, after = ([(name, seeded(step, seed)) for name, step in steps] for steps in (self.before, self.after))
        procedure = replace(self, before=before, selector=self.selector and seeded(self.selector, seed), after=after)
        if procedure.evolutionary is not None and procedure.selector.scoring is None:
            procedure.selector.set_params(scoring=scoring)
        return procedure

    def pose(self, rows: Rows) -> Problem:
        """Fit the steps before evosift's selector, and return the problem that it would search."""
        rows = prepare(self.before, rows)[1]
        return (
            cloned(self.selector)
            .set_params(n_jobs=1)
            .pose(*self._arguments(rows), self._checked(rows, column_names(rows.X)))
        )  # type: ignore[no-any-return]

    def fit(
        self,
        rows: Rows,
        seed: int,
        n_jobs: int | None = None,
        checkpoint: Any = None,
        names: Sequence[str] | None = None,
    ) -> Fit:
        """Fit every step. `names` are those of a table that has none of its own."""
        fit = self._fit_steps(rows, seed, n_jobs, checkpoint, names)
        if self.aim is None:
            return fit
        threshold = self.aim.threshold_for(
            lambda some: self._fit_steps(some, seed, n_jobs, None, names).fitted, rows, seed
        )
        *steps, (name, predictor) = fit.pipeline.steps
        pipeline = self.container([*steps, (name, threshold.applied_to(predictor))])
        return replace(fit, fitted=replace(fit.fitted, threshold=threshold), pipeline=pipeline)

    def _fit_steps(
        self, rows: Rows, seed: int, n_jobs: int | None, checkpoint: Any, names: Sequence[str] | None
    ) -> Fit:
        inputs, by_name = names or column_names(rows.X), is_frame(rows.X) and with_names(rows.X) is rows.X
        prepared, rows = prepare(self.before, rows)
        before, selector, selection, origins = without_samplers(prepared), None, None, []
        procedure, columns = self, list(range(rows.X.shape[1]))
        if self.selector is not None:
            titles = (None if is_frame(rows.X) else names_out(before, inputs)) or column_names(rows.X)
            selector, selection = self._select(rows, titles, n_jobs, checkpoint)
            columns, rows = selection.columns, replace(rows, X=with_names(rows.X))
            origins = origins_of([titles[column] for column in columns], before, inputs)
            if self.follows_selection:
                procedure = replace(self, after=[*self.after[:-1], (self.after[-1][0], selection.estimator)])
        training = Training.of(procedure.estimator, rows, seed, may_shuffle=self.may_shuffle)
        estimator = training.fit(columns)
        in_steps = len(self.after) > 1 and isinstance(estimator, Pipeline)
        after = estimator.steps if in_steps else [(self.after[-1][0], estimator)]
        fitted = FittedProcedure(
            before=before,
            columns=columns,
            origins=origins,
            selected=selection.names if selection else [],
            after=without_samplers(after),
            input_names=list(inputs) if by_name else None,
        )
        selecting = [] if selector is None else [(self.selector_name, selector)]
        return Fit(fitted, self.container([*prepared, *selecting, *after]), selector, selection, training)

    def _arguments(self, rows: Rows) -> tuple[Any, Any, Any, Any]:
        return rows.X, rows.y, rows.groups_for(self.selector.cv), rows.weights

    def _checked(self, rows: Rows, titles: Sequence[str]) -> Checked:
        return Checked(features_made_of(self.left_out, titles), rows.spans)

    def _select(self, rows: Rows, titles: list[str], n_jobs: int | None, checkpoint: Any) -> tuple[Any, Selection]:
        selector = cloned(self.selector)
        if is_frame(rows.X):  # The predictor sees the columns' names and types.
            selector.set_output(transform="pandas")
        if (ours := self.evolutionary) is None:
            fit_with_groups(selector, rows)
            return selector, Selection.of_any(selector, titles)
        selector.set_params(checkpoint=checkpoint, n_jobs=n_jobs or ours.n_jobs)
        selector.fit(*self._arguments(rows), titles, self._checked(rows, titles))
        return selector.set_params(checkpoint=ours.checkpoint, n_jobs=ours.n_jobs), selector.selection_


@dataclass(frozen=True, eq=False)
class Fit:
    """What one fit of a procedure leaves: `fitted`, the same steps as a user's Pipeline, and how they came about."""

    fitted: FittedProcedure
    pipeline: Pipeline
    selector: Any
    selection: Selection | None
    training: Training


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
        selector = procedure.evolutionary or EvolutionarySelector(random_state=0)
        keep = selector.kept_names(column_names(rows.X))
        own_folds = selector.independent or rows.groups is not None
        found = examine(rows, keep=keep, independent=own_folds, can_leave_out=procedure.can_leave_out)
        procedure, rows = replace(procedure, left_out=tuple(found.left_out)), found.applied_to(rows)
        fit = procedure.fit(rows, seed_of(selector.random_state), checkpoint=selector.checkpoint)
        self._before_fit, self.steps = self.steps, without_samplers(fit.pipeline.steps)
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


def evolutionary_selector_in(model: Any) -> EvolutionarySelector | None:
    """Return the selector of a model, if it has one of evosift's."""
    steps = _flatten(model) if isinstance(model, Pipeline) else [("", model)]
    return next((step for _, step in reversed(steps) if isinstance(step, EvolutionarySelector)), None)


def _place_of_selector(steps: Steps) -> int | None:
    """Find the last selector of evosift's, or else the last of any kind."""
    for kind in (EvolutionarySelector, SelectorMixin):
        if places := [place for place, (_, step) in enumerate(steps) if isinstance(step, kind)]:
            return places[-1]
    return None


def _own_estimator(selector: Any, y: Any) -> Any:
    if isinstance(selector, EvolutionarySelector):
        return selector.estimator_for(y)
    if not hasattr(estimator := getattr(selector, "estimator", None), "predict"):
        raise InputError(f"{type(selector).__name__} has no estimator to predict with: put one after it in a Pipeline.")
    return estimator


def _is_tuned_by(selector: Any, estimator: Any, y: Any) -> bool:
    """Tell whether an estimator is the selector's own, whose settings are chosen with the subset."""
    if not isinstance(selector, EvolutionarySelector) or not isinstance(estimator, IsTunedForASubset):
        return False
    own = selector.estimator_for(y)
    return type(own) is type(estimator) and vars(cloned(own)) == vars(cloned(estimator))


def _settled(selector: EvolutionarySelector, regression: bool) -> EvolutionarySelector:
    """Settle the task once for all folds, and build what only this process knows by name, for a fold in another."""
    changes = {
        kind: resolve(kind, part) for kind in ("search", "fitness") if is_local(kind, part := getattr(selector, kind))
    }
    if any(is_local("prior", prior) for prior in selector.priors or ()):
        changes["priors"] = [
            resolve("prior", prior) if is_local("prior", prior) else prior for prior in selector.priors or ()
        ]
    given = selector.estimator
    if named.is_open_to_either_task(given) or isinstance(given, named.Named) or is_local("classifier", given):
        changes["estimator"] = named.for_task(given, regression)
    return cloned(selector).set_params(**changes) if changes else selector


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
