"""The contract between the selector and a fitness."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from evosift.data.arrays import take_rows
from evosift.data.target import Target
from evosift.errors import InputError
from evosift.genetic import Anchor, Objective, Prior, Space, Subset
from evosift.plugins.registry import resolve
from evosift.scoring import Floats, Indices, Split, Subsets, Validator
from evosift.scoring.folds import restrict
from evosift.scoring.metrics import title_of
from evosift.selection.relevance import explained_share, numbers_for_filters, units_by_merit, variances

_DEFAULT_PRIORS = ("anova", "mrmr", "relief")


@dataclass(frozen=True, eq=False)
class Problem:
    """The rows that a search may see, how they are split and scored, and what may be selected.

    Unless it is `exact`, an evaluator may stand in for the estimator with answers of its own. `priors` are names or
    `PriorSource`s; None leaves them to the evaluator, or else to the defaults.
    """

    estimator: Any
    X: Any
    y: NDArray[Any]
    splits: Sequence[Split]
    scoring: Any
    space: Space
    n_jobs: int | None = None
    weights: Floats | None = None
    exact: bool = False
    priors: Sequence[Any] | None = None
    known_prior: Prior | None = None

    @cached_property
    def target(self) -> Target:
        return Target(self.y, not is_classifier(self.estimator), self.weights)

    @property
    def regression(self) -> bool:
        return self.target.regression

    @property
    def is_balanced(self) -> bool:
        """Whether the scorer counts every class alike, so that a model should too."""
        return self.scoring is not None and title_of(self.scoring) == "balanced_accuracy"

    @cached_property
    def validator(self) -> Validator:
        """Cross-validates subsets. It is built on first use, so a filter fits no estimator."""
        return Validator(
            self.estimator, self.X, self.y, self.splits, self.scoring, self.n_jobs, self.weights, exact=self.exact
        )

    @property
    def validates(self) -> bool:
        """Whether a fitness has asked for the validator."""
        return "validator" in vars(self)

    @cached_property
    def numbers(self) -> Any:
        """`X` for filters: a finite float64 array or CSC array, gaps filled and text replaced by numbers."""
        return numbers_for_filters(self.X, self.target)

    @cached_property
    def variances(self) -> Floats:
        """The variance of each column of `numbers`."""
        return variances(self.numbers)

    @cached_property
    def prior(self) -> Prior:
        if self.known_prior is not None:
            return self.known_prior
        wanted = self._suited_priors or _DEFAULT_PRIORS if self.priors is None else self.priors
        return joined_prior({p if isinstance(p, str) else type(p).__name__: resolve("prior", p) for p in wanted}, self)

    @property
    def anchor(self) -> Anchor | None:
        """The prior's proved start, if it has one. The default priors have none, and are not run to find that out."""
        may_have_one = self.known_prior is not None or self.priors is not None or self._suited_priors
        return self.prior.anchor if may_have_one else None

    @property
    def is_anchored(self) -> bool:
        """Whether a fitness has asked for the anchor, and got one."""
        return "prior" in vars(self) and self.anchor is not None

    @property
    def known_ranking(self) -> Sequence[int]:
        """The prior's first ranking if a search has asked for that, or else the one by `relevance`."""
        return self.prior.rankings[0] if "prior" in vars(self) and self.prior.rankings else self.ranking()

    @property
    def _suited_priors(self) -> Sequence[str]:
        return self.validator.traits.priors if self.validates else ()

    @cached_property
    def relevance(self) -> Floats:
        """The share of each column's variance that the target explains. It ranks as ANOVA's F does."""
        return explained_share(self.numbers, self.target)

    def ranking(self, merits: Floats | None = None) -> list[int]:
        """Return the units, the best first, by the merit of their best column: `relevance` unless given."""
        return units_by_merit(self.relevance if merits is None else merits, self.space)

    def columns(self, subsets: Sequence[Subset]) -> Subsets:
        """Turn subsets of units into a batch of subsets of columns."""
        return Subsets.of([self.space.columns(subset) for subset in subsets])

    def loads(self, subsets: Sequence[Subset]) -> Floats:
        """Return each subset's size; with costs, its cost in units of the mean cost."""
        mean_cost = self.space.total_cost / self.space.n_units
        return np.array([self.space.cost(subset) for subset in subsets], dtype=np.float64) / (mean_cost or 1)

    def on_rows(self, rows: Indices) -> Problem:
        """Return the same problem on a sample of the rows or in another order, each staying in its folds."""
        if np.array_equal(rows, np.arange(len(self.y))):
            return replace(self)
        X, weights = take_rows(self.X, rows), take_rows(self.weights, rows)
        return replace(self, X=X, y=self.y[rows], weights=weights, splits=restrict(self.splits, rows))


class Fitness(Protocol):
    """What makes one subset better than another."""

    def prepare(self, problem: Problem) -> Objective:
        """Return a function from a batch of subsets to their `Ratings`, each independent of its batch."""
        ...


class PriorSource(Protocol):
    """A cheap method that tells a search where to begin."""

    def suggest(self, problem: Problem) -> Prior:
        """Return rankings of the units, orders or whole subsets to start from. The same problem gets the same."""
        ...


def joined_prior(sources: Mapping[str, PriorSource], problem: Problem) -> Prior:
    """Put together what the sources suggest. A ranking bears its source's name, unless it has one of its own."""
    priors = {name: source.suggest(problem) for name, source in sources.items()}
    rankings = [ranking for prior in priors.values() for ranking in prior.rankings]
    names = [own for name, prior in priors.items() for own in prior.names or [name] * len(prior.rankings)]
    for name, ranking in zip(names, rankings, strict=True):
        if len(ranking) != problem.space.n_units:
            raise InputError(f"The prior {name} ranks {len(ranking)} of {problem.space.n_units} units: rank them all.")
    orders = [order for prior in priors.values() for order in prior.orders]
    starts = [start for prior in priors.values() for start in prior.starts]
    anchor = next((prior.anchor for prior in priors.values() if prior.anchor is not None), None)
    return Prior(rankings or [problem.ranking()], orders, starts, names, anchor)
