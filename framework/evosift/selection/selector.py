"""The scikit-learn feature selector."""

import copy
import os
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, is_dataclass, replace
from numbers import Integral
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.metadata_routing import UNUSED
from sklearn.utils.validation import check_is_fitted, validate_data

from evosift.data.arrays import as_table, column_names, take_rows, takes_anything, takes_nan
from evosift.data.dependence import examine
from evosift.data.rows import Rows
from evosift.data.task_rule import is_regression, task_notes
from evosift.errors import InputError
from evosift.execution.checkpoint import Checkpoint
from evosift.execution.seeding import seed_of, seeded, seeded_splitter
from evosift.genetic import Individual, Outcome, Rule, Search, Space, choose_point, front_of, rate, run_search
from evosift.plugins.capabilities import (
    EndsByItself,
    HasColumnBlocks,
    IsTunedForASubset,
    Refines,
    SaysIfRefinable,
    takes_raw_columns,
)
from evosift.plugins.options import Count, NonNegative, Range, check_options, check_values, options_of
from evosift.plugins.registry import resolve
from evosift.scoring import make_splits
from evosift.scoring.fitting import weight_keywords
from evosift.selection import named
from evosift.selection.budgets import budget_for
from evosift.selection.channels import MOST_ROWS, channels_in, choose_channels
from evosift.selection.constraints import build_space, names_in
from evosift.selection.finalists import judge_finalists, refinement_note, tuned_for
from evosift.selection.problem import Fitness, PriorSource, Problem
from evosift.selection.result import Selection
from evosift.selection.sampling import Sample
from evosift.selection.score_log import logged

_MOST_RANKED = 200


@dataclass(frozen=True, eq=False)
class Checked:
    """What a study found in the raw rows, besides their groups: the columns to leave out, and the spans of windows."""

    left_out: Sequence[int] = ()
    spans: Any = None


class EvolutionarySelector(SelectorMixin, BaseEstimator):
    """Select the few features on which an estimator cross-validates best.

    The default model takes any scales, text and gaps. For one that needs scaled numbers, such as "nn", put a scaler
    before the selector. Its `search_score_` is optimistic, since the search chose the subset that scored best;
    `evosift.evaluate` gives a figure to report.

    Parameters
    ----------
    estimator : str or estimator
        A classifier's name, or any scikit-learn classifier or regressor. "auto", "logistic", "kernel", "boosting" and
        "nn" are regressors if the target has fractions. With whole numbers, the last step of an evaluated Pipeline
        decides, or else a named scorer, or else their spread. A fit that fails raises an error, and is never scored.
    search : str or Search
        What proposes subsets.
    fitness : str or Fitness
        What the search maximises.
    priors : list of str or PriorSource, optional
        The cheap methods that tell the search where to begin. The default is "trials" for the default's models,
        forests and boosters, and otherwise "anova", "mrmr" and "relief".
    scoring : str or callable, optional
        Any scikit-learn scorer. The default is a dataset's own, or else accuracy, or r2 for a regressor. The positive
        class is the label 1, or the one after a colon, as in "f1:malignant". These are worked out for many subsets at
        once, and so are fastest: accuracy, balanced accuracy, precision, recall, F1, Jaccard, `matthews_corrcoef`,
        `roc_auc`, `roc_auc_ovr`, `neg_log_loss`, `average_precision`, `neg_brier_score`, r2, and the mean absolute
        and squared errors. With a plain callable, the estimator is refitted for each subset.
    cv : int, splitter or list of (train, test)
        The inner folds, on which the search scores subsets. A number gives seeded, shuffled and stratified folds that
        keep groups whole, as many as the rows and groups allow. A splitter is used as given.
    min_features, max_features : int
        Limits on the size of a subset, included features and all. A group counts as one feature.
    include : list of names or positions, optional
        Features or groups that every subset holds, as in `[age,sex]`. On the command line, a number is a position in
        the table's file, or among an extractor's features.
    keep : list of names or positions, optional
        Features that may be selected although they look like a clock, a counter or a subject's code.
    feature_groups : mapping, list of lists, list of labels or "channels", optional
        Columns that go in or out together: `{"name": columns}`, `[columns, ...]`, or a label for each column.
        "channels" first chooses few channels of a signal, and then few features in those.
    feature_costs : mapping or list of float, optional
        A cost for each column, or costs by feature or group, the others costing 1. The fitness then weighs
        cost in place of size.
    max_cost : float, optional
        The most that a subset may cost. With a cost of 1 for each column, it limits columns where `max_features`
        limits groups.
    choose : {"best", "knee", "one_se"} or int
        Which point of the front to select. "best" is the fittest. "one_se" is the smallest within one standard error
        of the highest score. "knee" lies farthest above the chord from the smallest subset to the highest-scoring
        one. A number picks that size, or the nearest that the search reached. Each outer fold makes the choice too,
        so the estimate covers it.
    max_evaluations : int, optional
        The most distinct subsets to score. The default's models, forests and boosters get a few dozen, since their
        start is seldom bettered, or 600 if the search or the fitness does not build on that start. A nearest feature
        classifier gets up to 5,000. Another fast path gets three for each row, from 600 to 5,000, and a refitted
        estimator 600. A search that ends by itself gets what it needs, and with `max_time` the limit is 2,000,000.
        With no limit given, the default search with "nn" on 500 rows or more ends once 1,000 subsets in a row have
        gained less than a quarter of the score's standard error.
    max_time : float, optional
        The most seconds to search. The result then depends on the machine's speed. Without it, a search whose
        evaluator states a cost of over half an hour is refused.
    max_rows : int, optional
        With more rows, search on a sample of this many. Classes and groups are drawn in proportion, but a rare class
        gets at least half of an equal share. Up to ten times as many rows then tune the default model, or rescore
        the finalists of another. With nearest neighbours, the time grows with the square of this number.
    independent : bool
        Whether the rows are known to be independent. Otherwise, with no `groups`, rows that the values show to belong
        together stay in one fold.
    random_state : int, optional
        One seed gives one result at any `n_jobs`. It also seeds an estimator or splitter that has no seed.
    n_jobs : int, optional
        Threads on a fast path, processes otherwise. -1 means all cores.
    checkpoint : path, optional
        A folder that keeps the scores as they come. After an interruption, the same `fit` goes on from there
        and ends as if unbroken. A folder from other data or settings is refused.

    Attributes
    ----------
    support_ : bool array of shape (n_features_in_,)
    selected_ : FrontPoint
        The chosen subset, with its names, size, cost and fitness.
    estimator_ : estimator
        The unfitted estimator that the subset was chosen for.
    selection_ : Selection
        The subset and that estimator, as a study reads them.
    search_score_ : float
        Its cross-validated score in the search, or with a filter fitness that filter's measure.
    cross_validated_ : bool
        Which of the two that is.
    front_ : list of FrontPoint
        The fittest subset of each size.
    history_ : list of Step
    n_evaluations_ : int
    stop_reason_ : str
    unit_names_ : list of str
        The features and groups that could be selected.
    notes_ : list of str
        What a reader of the result should know, such as that the search ran on a sample.
    seed_ : int
        The `random_state` that repeats this fit.

    Notes
    -----
    Names and positions are those of the columns that reach the selector, so prefer names if an earlier step drops
    columns. A name also stands for its one-hot columns, `name=level`. A pandas Series of costs or groups is read by
    its index. `y` is paired with the rows by position, so a Series with `X`'s index in another order is refused.

    Write an estimator's settings that name columns for the whole table that reaches the selector. They are cut and
    renumbered for each subset: a `ColumnTransformer`'s lists, categorical features, monotone and interaction
    constraints, and values by column such as an encoder's `categories`, wherever they lie in a Pipeline, a vote or a
    grid search. A subset of which a `ColumnTransformer` keeps nothing gives a constant answer. An earlier step that
    names no outputs, a grid that varies such a setting, and CatBoost's "0:1,3:-1" spelling are refused. `evaluate`
    treats the step after the selector alike, which scikit-learn's `Pipeline.fit` cannot: for such a step, take the
    model from `evaluate(..., refit=True)`.

    With `sample_weight`, an estimator that takes weights is refitted for each subset. In a Pipeline, they go to the
    last step and to any that requests them. A row of weight 0 takes no part. A filter fitness, a scorer without
    `sample_weight` and a sampler that makes new rows are refused with weights.

    A refitted estimator repeats its warnings at every fit. Silence a known one with `warnings.filterwarnings`.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> EvolutionarySelector(max_features=1, random_state=0).fit(X, y).get_feature_names_out().tolist()
    ['petal width (cm)']
    """

    __metadata_request__fit: ClassVar[dict[str, Any]] = {
        "groups": True,
        "sample_weight": True,
        "feature_names": UNUSED,
        "checked": UNUSED,
    }

    first_defaults: ClassVar[dict[str, Any]] = {"estimator": "nn"}  # A checkpoint's stamp leaves these out.

    def __init__(
        self,
        estimator: Any = "auto",
        *,
        search: str | Search = "sparse",
        fitness: str | Fitness = "soft_tradeoff",
        priors: Sequence[str | PriorSource] | None = None,
        scoring: Any = None,
        cv: Any = 5,
        min_features: Count = 1,
        max_features: Count | None = None,
        include: Any = None,
        keep: Any = None,
        feature_groups: Any = None,
        feature_costs: Any = None,
        max_cost: NonNegative | None = None,
        choose: Rule = "best",
        max_evaluations: Count | None = None,
        max_time: NonNegative | None = None,
        max_rows: Annotated[int, Range(20)] | None = 2000,
        independent: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> None:
        self.estimator = estimator
        self.search = search
        self.fitness = fitness
        self.priors = priors
        self.scoring = scoring
        self.cv = cv
        self.min_features = min_features
        self.max_features = max_features
        self.include = include
        self.keep = keep
        self.feature_groups = feature_groups
        self.feature_costs = feature_costs
        self.max_cost = max_cost
        self.choose = choose
        self.max_evaluations = max_evaluations
        self.max_time = max_time
        self.max_rows = max_rows
        self.independent = independent
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.checkpoint = checkpoint

    def fit(
        self,
        X: Any,
        y: Any,
        groups: Any = None,
        sample_weight: Any = None,
        feature_names: Sequence[str] | None = None,
        checked: Checked | None = None,
    ) -> Self:
        """Search for a subset.

        Rows with the same label in `groups` never lie on both sides of a split. `sample_weight` says how much each
        row counts in the scores, and in fitting if the estimator takes weights. `feature_names` are what the results
        call the columns of a table that has no names. `checked` is for a study, which has examined the rows.
        """
        check_options(self)
        search, fitness = resolve("search", self.search), resolve("fitness", self.fitness)
        checkpoint, self.seed_ = None, seed_of(self.random_state)
        validate_data(self, X, y, skip_check_array=True)
        rows, left_out, self.notes_ = self._rows(X, y, groups, sample_weight, feature_names, checked)
        if self.checkpoint is not None:
            found = [rows.groups, rows.spans, left_out] if self.notes_ else []
            data = (X, y, groups, *([] if sample_weight is None else [sample_weight]), *found)
            checkpoint = Checkpoint(self.checkpoint, self.seed_, data=data, settings=self)
            self.seed_ = checkpoint.seed
        rng = np.random.default_rng(self.seed_)
        self.space_ = self.space_for(rows.X, feature_names, left_out)
        sample = self._sample(rows, groups, self.space_, self.seed_, rng)
        sample = self._in_few_channels(sample, feature_names, left_out, self.notes_)
        problem = sample.first(sample.size)
        self.n_features_in_, self.estimator_ = problem.X.shape[1], problem.estimator
        self.unit_names_, self._untuned = list(problem.space.names), problem.estimator

        objective = fitness.prepare(problem)
        budget = budget_for(search, fitness, problem, self.max_evaluations, self.max_time)
        if problem.weights is not None and not problem.validates:
            raise InputError(
                f"The fitness {type(fitness).__name__} takes no row weights: use one that cross-validates."
            )
        with logged(checkpoint, objective, self.unit_names_) if checkpoint else nullcontext(objective) as objective:
            outcome = run_search(search, objective, problem.space, budget, rng, lambda: problem.prior)

        individuals, judged, notes = judge_finalists(outcome.individuals, self.choose, fitness, problem, sample)
        self.notes_ += [*notes, *self._notes_on(search, outcome, sample.whole)]
        may_refine = not isinstance(search, SaysIfRefinable) or search.refinable
        refined = self._refined(individuals[0], fitness, judged) if may_refine else None
        self.front_ = front_of(individuals, problem.space, refined)
        self.history_, self.stop_reason_ = outcome.history, outcome.stop_reason
        self.n_evaluations_, self.cross_validated_ = len(outcome.individuals), problem.validates
        self._ranking = list(problem.known_ranking[:_MOST_RANKED])
        self._select()
        if isinstance(problem.estimator, IsTunedForASubset):
            self.estimator_ = tuned_for(self.selected_.columns, problem, sample)
        return self

    def pose(
        self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None, checked: Checked | None = None
    ) -> Problem:
        """Return the problem that `fit` would give the fitness: its sample of rows, its folds and its constraints."""
        check_options(self)
        seed = seed_of(self.random_state)
        rows, left_out, _ = self._rows(X, y, groups, sample_weight, None, checked)
        sample = self._sample(rows, groups, self.space_for(rows.X, None, left_out), seed, np.random.default_rng(seed))
        sample = self._in_few_channels(sample, None, left_out, [])
        return sample.first(sample.size)

    def with_choice(self, choose: Rule) -> Self:
        """Return a fitted copy that selects another point of the front, with no new search."""
        check_is_fitted(self)
        other = copy.copy(self).set_params(choose=choose)
        check_options(other)
        if other._select().selected_.columns != self.selected_.columns:
            other.estimator_ = self._untuned  # It will choose its settings when it is fitted.
        return other

    @property
    def selection_(self) -> Selection:
        check_is_fitted(self, "support_")
        return Selection(
            self.space_.units_of(self.selected_.columns),
            self.space_,
            self.estimator_,
            self.search_score_,
            self.notes_,
            self.max_rows,
            [self.space_.units_of(point.columns) for point in self.front_],
            self._ranking,
        )

    def estimator_for(self, y: Any) -> Any:
        """Return the unfitted estimator that scores subsets: "auto" is a regressor if `y` or the scorer needs one."""
        regression = named.is_open_to_either_task(self.estimator) and is_regression(y, self.scoring)
        estimator = named.for_task(self.estimator, regression)
        if not _is_estimator(estimator):
            raise InputError(f"estimator={estimator!r} must be a name or an instance of a scikit-learn estimator.")
        return estimator

    def set_params(self, **params: Any) -> Self:
        """Set parameters. `estimator__k`, `fitness__price` and the like also reach a part that was given by name."""
        for kind in ("estimator", "search", "fitness"):
            keys = [key for key in params if key.startswith(f"{kind}__")]
            options, part = {key.partition("__")[2]: params[key] for key in keys}, params.get(kind, getattr(self, kind))
            if keys and (changed := _with_options(kind, part, options)) is not None:
                params = {key: value for key, value in params.items() if key not in keys} | {kind: changed}
        super().set_params(**params)
        return self

    def space_for(self, X: Any, titles: Sequence[str] | None = None, left_out: Sequence[int] = ()) -> Space:
        """Return what may be selected from the columns of `X`."""
        names, groups, estimator = column_names(X), self.feature_groups, named.built(self.estimator)
        groups = None if channels_in(groups) else groups
        if groups is None and isinstance(estimator, HasColumnBlocks):
            groups = estimator.column_blocks(names)
        return build_space(
            names,
            names if titles is None else titles,
            min_features=self.min_features,
            max_features=self.max_features,
            include=self.include,
            feature_groups=groups,
            feature_costs=self.feature_costs,
            max_cost=self.max_cost,
            left_out=left_out,
        )

    def kept_names(self, names: Sequence[str]) -> list[str]:
        """Return the columns that the user vouches for, in `keep` or in `include`."""
        return [*names_in(self.keep, names), *names_in(self.include, names)]

    def _rows(
        self, X: Any, y: Any, groups: Any, weights: Any, titles: Sequence[str] | None, checked: Checked | None
    ) -> tuple[Rows, Sequence[int], list[str]]:
        """Check the input. Return the rows with any groups that they show, the columns to leave out, and why."""
        estimator = self.estimator_for(y)
        may_hold_text = takes_anything(estimator) or takes_raw_columns(estimator)
        rows = Rows.of(estimator, as_table(X, numeric=not may_hold_text), y, groups, weights)
        if checked is not None:
            return replace(rows, spans=checked.spans), checked.left_out, []
        names = titles or column_names(rows.X)
        own_folds = self.independent or groups is not None or not isinstance(self.cv, Integral)
        found = examine(rows, names=names, keep=self.kept_names(names), independent=own_folds)
        return found.applied_to(rows), list(map(list(names).index, found.left_out)), [f.note for f in found.findings]

    def _sample(self, rows: Rows, labels_of_groups: Any, space: Space, seed: int, rng: np.random.Generator) -> Sample:
        """State the problem on the rows that count. A splitter is handed the groups as the user wrote them."""
        if not isinstance(self.choose, str) and not space.min_size <= self.choose <= space.max_size:
            raise InputError(f"choose={self.choose}, but subsets have {space.min_size} to {space.max_size} features.")
        splits = make_splits(
            seeded_splitter(self.cv, seed),
            rows.X,
            rows.y,
            rows.groups if rows.groups_are_found else labels_of_groups,
            stratify=not rows.target.regression,
            seed=seed,
            weights=rows.weights,
            spans=rows.spans,
        )
        estimator = seeded(self.estimator_for(rows.y), seed)
        whole = Problem(
            estimator, rows.X, rows.y, splits, self.scoring, space, self.n_jobs, rows.weights, priors=self.priors
        )
        counted = rows.target.counted
        return Sample.of(whole.on_rows(counted), take_rows(rows.groups, counted), self.max_rows, rng)

    def _in_few_channels(
        self, sample: Sample, titles: Sequence[str] | None, left_out: Sequence[int], notes: list[str]
    ) -> Sample:
        """Leave out the features of the channels that can be spared, if `feature_groups` asks for that."""
        if (channels := channels_in(self.feature_groups)) is None:
            return sample
        X = sample.whole.X
        spared, note = choose_channels(channels, titles or column_names(X), sample.first(min(sample.size, MOST_ROWS)))
        notes.append(note)
        return replace(sample, whole=replace(sample.whole, space=self.space_for(X, titles, [*left_out, *spared])))

    def _notes_on(self, search: Search, outcome: Outcome, whole: Problem) -> list[str]:
        notes, n_rated = [], len(outcome.individuals)
        planned = search.planned_evaluations(whole.space) if isinstance(search, EndsByItself) else 0
        if n_rated < planned and outcome.stop_reason in ("evaluations", "time"):
            notes.append(
                f"The search reached its limit on {outcome.stop_reason} after {n_rated:,} subsets, before its own end."
            )
        if whole.weights is not None and not weight_keywords(whole.estimator):
            name = type(whole.estimator).__name__
            notes.append(f"{name} is fitted without the weights, which count in the scores alone.")
        if self.scoring is None and named.is_open_to_either_task(self.estimator):
            notes += task_notes(whole.y, whole.regression)
        return notes

    def _refined(self, fittest: Individual, fitness: Fitness, problem: Problem) -> Individual | None:
        """Return what the fitness makes of the fittest subset, unless that is the same."""
        kept = fitness.refine(problem, fittest.units) if isinstance(fitness, Refines) else fittest.units
        if kept == fittest.units:
            return None
        if self.choose == "best":
            self.notes_.append(refinement_note(fittest.units, kept, problem.space))
        return rate(fitness.prepare(problem), [kept])[0]

    def _select(self) -> Self:
        self.selected_ = choose_point(self.front_, self.choose)
        self.search_score_ = self.selected_.score
        self.support_ = np.isin(np.arange(self.n_features_in_), self.selected_.columns)
        return self

    def _get_support_mask(self) -> NDArray[np.bool_]:
        check_is_fitted(self, "support_")
        return self.support_

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        tags.input_tags.sparse = True
        with suppress(InputError):  # An unknown name is for `fit` to refuse.
            estimator = named.built(self.estimator)
            tags.input_tags.allow_nan = _is_estimator(estimator) and takes_nan(estimator)
        return tags


def _is_estimator(thing: Any) -> bool:
    return hasattr(thing, "fit") and hasattr(thing, "get_params") and not isinstance(thing, type)


def _with_options(kind: str, part: Any, options: dict[str, Any]) -> Any:
    """Return a name or a frozen component with other options, or None for a part that has its own `set_params`."""
    if kind == "estimator":
        return named.with_options(part, options) if isinstance(part, str | named.Named) else None
    if not is_dataclass(part := resolve(kind, part)):
        return None
    factory: Any = type(part)
    check_values(kind, factory, {name: getattr(part, name) for name in options_of(factory)} | options)
    return replace(part, **options)  # type: ignore[type-var]
