"""The scikit-learn feature selector."""

import copy
import logging
import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import is_dataclass, replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from evosift.data.arrays import as_table, column_names, take_rows, takes_anything, takes_nan
from evosift.data.rows import Rows
from evosift.data.task_rule import is_regression, task_notes
from evosift.errors import InputError
from evosift.execution.checkpoint import Checkpoint
from evosift.execution.seeding import seed_of, seeded, seeded_splitter
from evosift.genetic import (
    Individual,
    Rule,
    Search,
    Space,
    Subset,
    best_of_each_size,
    choose_point,
    fittest_first,
    front_of,
    rate,
    run_search,
)
from evosift.plugins.options import Count, NonNegative, Range, check_options, check_values, options_of
from evosift.plugins.registry import resolve
from evosift.scoring import Indices, Metric, make_splits
from evosift.scoring.fitting import weight_keywords
from evosift.selection.budgets import NOMINAL_SECONDS, budget_for
from evosift.selection.constraints import build_space
from evosift.selection.problem import Fitness, Problem
from evosift.selection.sampling import for_splits, order_biases_ties, sampling_order, with_every_class

_log = logging.getLogger(__name__)

_RESCORING_FACTOR = 10
_FITTEST_FINALISTS = 12
_FINALIST_SIZES = 36


class EvolutionarySelector(SelectorMixin, BaseEstimator):
    """Select the few features on which an estimator cross-validates best.

    The selector does not scale: put a scaler before it. Its `search_score_` is optimistic, since the search
    chose the subset that scored best; `evosift.evaluate` gives a figure to report.

    Parameters
    ----------
    estimator : str or estimator
        A classifier's name, or any scikit-learn classifier or regressor.
    search : str or Search
    fitness : str or Fitness
    scoring : str or callable, optional
        Any scikit-learn scorer. The default is accuracy, or r2 for a regressor.
    cv : int, splitter or list of (train, test)
        A number gives seeded, shuffled, stratified and group-aware folds. A splitter is used as given.
    min_features, max_features : int
        Limits on the size of a subset. A group counts as one feature.
    include : list of names or positions, optional
        Features or groups that every subset holds.
    feature_groups : mapping, list of lists or list of labels, optional
        Columns that go in or out together: `{"name": columns}`, `[columns, ...]`, or a label for each column.
    feature_costs : mapping or list of float, optional
        A cost for each column, or costs by feature or group, the others costing 1. The fitness then weighs
        cost in place of size.
    max_cost : float, optional
    choose : {"best", "knee", "one_se"} or int
        Which point of `front_` to select: the fittest, the knee, the smallest within one standard error of
        the highest score, or the one nearest to that size.
    max_evaluations : int, optional
        The most distinct subsets to score. The default is 5,000 for a nearest feature classifier, 600 to 5,000
        on another fast path, 600 where the estimator is refitted, and 2,000,000 if `max_time` is set.
    max_time : float, optional
        The most seconds to search. The result then depends on the machine's speed.
    max_rows : int, optional
        With more rows, search on a sample of this many, and rescore the finalists on up to ten times as many.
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

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> EvolutionarySelector(max_features=1, random_state=0).fit(X, y).get_feature_names_out().tolist()
    ['petal width (cm)']
    """

    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True, "sample_weight": True}
    _name_got_options = False

    def __init__(
        self,
        estimator: Any = "nn",
        *,
        search: str | Search = "sparse",
        fitness: str | Fitness = "soft_tradeoff",
        scoring: Any = None,
        cv: Any = 5,
        min_features: Count = 1,
        max_features: Count | None = None,
        include: Any = None,
        feature_groups: Any = None,
        feature_costs: Any = None,
        max_cost: NonNegative | None = None,
        choose: Rule = "best",
        max_evaluations: Count | None = None,
        max_time: NonNegative | None = None,
        max_rows: Annotated[int, Range(20)] | None = 2000,
        random_state: Any = None,
        n_jobs: int | None = None,
        checkpoint: str | os.PathLike[str] | None = None,
    ) -> None:
        self.estimator = estimator
        self.search = search
        self.fitness = fitness
        self.scoring = scoring
        self.cv = cv
        self.min_features = min_features
        self.max_features = max_features
        self.include = include
        self.feature_groups = feature_groups
        self.feature_costs = feature_costs
        self.max_cost = max_cost
        self.choose = choose
        self.max_evaluations = max_evaluations
        self.max_time = max_time
        self.max_rows = max_rows
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.checkpoint = checkpoint

    def fit(self, X: Any, y: Any, groups: Any = None, sample_weight: Any = None) -> Self:
        """Search for a subset.

        Rows with the same label in `groups` never lie on both sides of a split. `sample_weight` says how much each
        row counts in the scores, and in fitting if the estimator takes weights.
        """
        check_options(self)
        search, fitness = resolve("search", self.search), resolve("fitness", self.fitness)
        checkpoint, self.seed_ = None, seed_of(self.random_state)
        if self.checkpoint is not None:
            data = (X, y, groups) if sample_weight is None else (X, y, groups, sample_weight)
            checkpoint = Checkpoint(self.checkpoint, self.seed_, data=data, settings=self)
            self.seed_ = checkpoint.seed
        rng = np.random.default_rng(self.seed_)
        whole, groups = self._pose(X, y, groups, sample_weight)
        n_rows = len(whole.y)
        order, n_sampled = np.arange(n_rows), self.max_rows or n_rows
        if order_biases_ties(whole.estimator, whole.X, whole.y):
            shuffled = rng.permutation(n_rows)
            whole, groups = whole.on_rows(shuffled), take_rows(groups, shuffled)
        if n_rows > n_sampled:
            order = for_splits(sampling_order(whole.y, groups, whole.regression, rng), whole.splits)
            if Metric.of(self.scoring, whole.estimator, whole.target.classes).needs_every_class:
                order, n_sampled = with_every_class(order, whole.splits, whole.y, n_sampled)
        problem = whole.on_rows(np.sort(order[:n_sampled]))

        objective, budget = fitness.prepare(problem), budget_for(search, problem, self.max_evaluations, self.max_time)
        if problem.weights is not None and not problem.validates:
            raise InputError(
                f"The fitness {type(fitness).__name__} takes no row weights: use one that cross-validates."
            )
        with checkpoint.logging(objective, self.unit_names_) if checkpoint else nullcontext(objective) as objective:
            outcome = run_search(search, objective, whole.space, budget, rng, lambda: problem.prior)
        individuals, judged, self.notes_ = outcome.individuals, problem, []
        if len(problem.y) < n_rows:
            individuals, judged = self._rescore(individuals, fitness, whole, order, n_sampled)
            self.notes_ = [
                f"The search ran on a sample of {len(problem.y):,} of the {n_rows:,} rows; its {len(individuals)} "
                f"finalists were rescored on {len(judged.y):,}."
            ]
            _log.info(self.notes_[0])
        planned = search.planned_evaluations(whole.space) if hasattr(search, "planned_evaluations") else 0
        if len(outcome.individuals) < planned and outcome.stop_reason in ("evaluations", "time"):
            self.notes_.append(
                f"The search reached its limit on {outcome.stop_reason} after {len(outcome.individuals):,} subsets, "
                "before its own end."
            )
        if whole.weights is not None and not weight_keywords(whole.estimator):
            self.notes_.append(
                f"{type(whole.estimator).__name__} is fitted without the weights, which count in the scores alone."
            )
        if self.target_sets_task and self.scoring is None:
            self.notes_ += task_notes(whole.y, whole.regression)
        refined = self._refine(individuals[0].units, fitness, judged) if getattr(search, "refinable", True) else None
        self.front_ = front_of(individuals, whole.space, refined)
        self.history_, self.stop_reason_ = outcome.history, outcome.stop_reason
        self.n_evaluations_, self.cross_validated_ = len(outcome.individuals), problem.validates
        return self._select()

    def with_choice(self, choose: Rule) -> Self:
        """Return a fitted copy that selects another point of the front, with no new search."""
        check_is_fitted(self)
        other = copy.copy(self).set_params(choose=choose)
        check_options(other)
        return other._select()

    def estimator_for(self, y: Any) -> Any:
        """Return the unfitted estimator that scores subsets. "nn" is a regressor if `y` or the scorer calls for one."""
        estimator = resolve("classifier", self.estimator)
        if not (hasattr(estimator, "fit") and hasattr(estimator, "get_params")) or isinstance(estimator, type):
            raise InputError(f"estimator={estimator!r} must be a name or an instance of a scikit-learn estimator.")
        return estimator.as_regressor() if self.target_sets_task and is_regression(y, self.scoring) else estimator

    @property
    def target_sets_task(self) -> bool:
        """Whether the estimator was given by a name, such as "nn", that stands for a regressor too."""
        named = isinstance(self.estimator, str) or self._name_got_options
        return named and hasattr(resolve("classifier", self.estimator), "as_regressor")

    def set_params(self, **params: Any) -> Self:
        """Set parameters. `estimator__k`, `fitness__price` and the like also reach a part that was given by name."""
        if (estimator := params.get("estimator", self.estimator)) is not self.estimator:
            self._name_got_options = False
        if isinstance(estimator, str) and any(name.startswith("estimator__") for name in params):
            params["estimator"], self._name_got_options = resolve("classifier", estimator), True
        for kind in ("search", "fitness"):
            names = [name for name in params if name.startswith(f"{kind}__")]
            if names and is_dataclass(part := resolve(kind, params.get(kind, getattr(self, kind)))):
                options = {name.partition("__")[2]: params.pop(name) for name in names}
                factory: Any = type(part)
                check_values(kind, factory, {name: getattr(part, name) for name in options_of(factory)} | options)
                params[kind] = replace(part, **options)  # type: ignore[type-var]
        super().set_params(**params)
        return self

    def __sklearn_clone__(self) -> Self:
        other = super().__sklearn_clone__()
        if self._name_got_options:
            other._name_got_options = True
        return other

    def space_for(self, X: Any) -> Space:
        """Return what may be selected from the columns of `X`."""
        names, groups, estimator = column_names(X), self.feature_groups, resolve("classifier", self.estimator)
        if groups is None and hasattr(estimator, "column_blocks"):
            groups = estimator.column_blocks(names)
        return build_space(
            names,
            min_features=self.min_features,
            max_features=self.max_features,
            include=self.include,
            feature_groups=groups,
            feature_costs=self.feature_costs,
            max_cost=self.max_cost,
        )

    def _pose(self, X: Any, y: Any, groups: Any, weights: Any) -> tuple[Problem, Indices | None]:
        """Check the input, and state the problem on all rows that count, with the numbers of their groups."""
        estimator = seeded(self.estimator_for(y), self.seed_)
        validate_data(self, X, y, skip_check_array=True)
        rows = Rows.of(estimator, as_table(X, numeric=not takes_anything(estimator)), y, groups, weights)
        self.n_features_in_ = rows.X.shape[1]
        space = self.space_for(rows.X)
        if not isinstance(self.choose, str) and not space.min_size <= self.choose <= space.max_size:
            raise InputError(f"choose={self.choose}, but subsets have {space.min_size} to {space.max_size} features.")
        self.unit_names_ = list(space.names)
        cv, stratify = seeded_splitter(self.cv, self.seed_), not rows.target.regression
        splits = make_splits(cv, rows.X, rows.y, groups, stratify=stratify, seed=self.seed_, weights=rows.weights)
        problem = Problem(estimator, rows.X, rows.y, splits, self.scoring, space, self.n_jobs, rows.weights)
        return problem.on_rows(counted := rows.target.counted), take_rows(rows.groups, counted)

    def _rescore(
        self, individuals: Sequence[Individual], fitness: Fitness, whole: Problem, order: Indices, n_sampled: int
    ) -> tuple[list[Individual], Problem]:
        """Rate the fittest subsets and the best of many sizes again, on more rows."""
        by_size = best_of_each_size(individuals)
        wanted = [individual for individual in by_size if len(individual.units) == self.choose]
        smallest = sorted(by_size, key=lambda individual: len(individual.units))[: _FINALIST_SIZES // 3]
        chosen = [
            *individuals[:_FITTEST_FINALISTS],
            *by_size[: _FINALIST_SIZES - len(smallest)],
            *smallest,
            *wanted,
        ]
        finalists = list(dict.fromkeys(individual.units for individual in chosen))
        n_rows = _RESCORING_FACTOR * n_sampled
        while True:
            problem = whole.on_rows(np.sort(order[:n_rows]))
            objective = fitness.prepare(problem)
            seconds = problem.validator.nominal_seconds * len(finalists) if problem.validates else 0
            if seconds <= NOMINAL_SECONDS or n_rows == n_sampled:
                return fittest_first(rate(objective, finalists)), problem
            n_rows = max(n_rows // 2, n_sampled)

    def _refine(self, fittest: Subset, fitness: Fitness, problem: Problem) -> Individual | None:
        """Return what the fitness makes of the fittest subset, unless that is the same."""
        kept = fitness.refine(problem, fittest) if hasattr(fitness, "refine") else fittest
        if kept == fittest:
            return None
        if self.choose == "best":
            changes = {"dropped": set(fittest) - set(kept), "added": set(kept) - set(fittest)}
            names = {verb: [problem.space.names[unit] for unit in sorted(units)] for verb, units in changes.items()}
            said = "; and ".join(f"{verb} {', '.join(some)}" for verb, some in names.items() if some)
            self.notes_.append(f"Refining the fittest subset {said}.")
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
        tags.input_tags.allow_nan = hasattr(self.estimator, "get_params") and takes_nan(self.estimator)
        return tags
