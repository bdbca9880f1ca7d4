"""The rows, outer folds and scorer that a study's procedures share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift.data.arrays import take_rows
from evosift.data.dataset import Dataset
from evosift.data.dependence import Dependence, Finding, examine
from evosift.data.rows import Rows
from evosift.data.target import Target
from evosift.errors import InputError
from evosift.execution.seeding import seeded_splitter
from evosift.scoring import Floats, Indices, Metric, Split, make_splits
from evosift.scoring.folds import forward_splits, purged
from evosift.scoring.formulas import Truth
from evosift.scoring.metrics import as_table_of_two

Outputs = Mapping[str, NDArray[Any]]
"""What a model said of held-out rows, by method name; and under "score", what an opaque scorer made of it."""

_DEFAULT_FOLDS = 5
_LEAKY = 0.1  # The share of test rows with a like row among the training rows. A boundary in time has fewer.


def joined(folds: Sequence[Outputs]) -> Outputs:
    """Put the outputs that all folds have end to end."""
    shared = [method for method in folds[0] if all(method in fold for fold in folds)]
    return {method: np.concatenate([fold[method] for fold in folds]) for method in shared}


def table_of(dataset: Dataset) -> Any:
    """Return a dataset's rows with their column names, unless they are sparse."""
    if sparse.issparse(dataset.X):
        return dataset.X
    import pandas as pd

    return pd.DataFrame(dataset.X, columns=list(dataset.feature_names), copy=False)


@dataclass(frozen=True, eq=False)
class Design:
    """Who is held out when, and how predictions are scored."""

    data: Rows
    cv: Any
    scoring: Any
    metric: Metric
    seed: int
    notes: tuple[str, ...] = ()
    names: tuple[str, ...] | None = None  # Those of a sparse table's columns.
    dependence: Dependence = field(default_factory=Dependence)
    repeats: int = 1  # How many shuffles of the folds `splits` holds, one after another.

    @classmethod
    def of(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        groups: Any,
        cv: Any,
        scoring: Any,
        seed: int,
        weights: Any = None,
        **checks: Any,
    ) -> Design:
        """Check a study's input. A `Dataset` as `X` supplies whatever else is None. `checks` go to `examine`."""
        notes: tuple[str, ...] = ()
        names = X.feature_names if isinstance(X, Dataset) and sparse.issparse(X.X) else None
        if isinstance(X, Dataset):
            if cv is not None and X.test_mask is not None:
                notes = ("Because cv is set, the dataset's own split is not used: all its rows are split anew.",)
            y, groups = X.y if y is None else y, X.groups if groups is None else groups
            weights = X.weights if weights is None else weights
            if cv is None and X.test_mask is not None:
                cv = [(np.flatnonzero(~X.test_mask), np.flatnonzero(X.test_mask))]
            checks |= {"clues": X.clues, "group_copies": X.group_copies, "keep": [*X.keep, *checks.get("keep", ())]}
            scoring, X = scoring or X.scoring, table_of(X)
        if y is None:
            raise InputError("The labels are missing: pass y, or a Dataset as X.")
        data = Rows.of(estimator, X, y, groups, weights)
        if data.weights is not None:
            notes += (_weights_note(data.weights),)
        cv = _DEFAULT_FOLDS if cv is None else list(cv) if hasattr(cv, "__next__") else seeded_splitter(cv, seed)
        metric = Metric.of(scoring, estimator, data.target.classes)
        if metric.table_formula and not metric.ranks and not hasattr(estimator, "predict_proba"):
            raise InputError(f"The scorer {metric.name} needs probabilities, which the classifier does not give.")
        dependence = examine(data, names=names, **checks)
        if isinstance(cv, str) and cv == "forward":
            cv, note = _forward(data, dependence)
            notes += (note,)
        return cls(dependence.applied_to(data), cv, scoring, metric, seed, notes, names, dependence)

    def repeated(self, repeats: int) -> Design:
        """Return the design with `repeats` shuffles of its folds, of which the first is its own."""
        if isinstance(repeats, bool) or not isinstance(repeats, Integral) or repeats < 1:
            raise InputError(f"repeats={repeats!r} must be a count from 1 up.")
        if repeats == 1:
            return self
        if not isinstance(self.cv, Integral):
            raise InputError(
                f"repeats={repeats} shuffles the folds anew, which a fixed train/test split, cv=forward or a splitter "
                "of your own does not allow: leave repeats at 1, or set cv to a number of folds."
            )
        units = np.unique(self.rows if self.groups is None else self.groups[self.rows])
        if len(units) == len(self.splits):
            raise InputError(
                f"Each outer fold holds out just one of {len(units)} {'rows' if self.groups is None else 'groups'}, so "
                f"every shuffle gives the same folds: leave repeats at 1, or use fewer folds."
            )
        note = (
            f"The outer folds were shuffled {repeats} times, so each row was held out {repeats} times. Scores, "
            "sensitivity and precision use all those predictions; counts of rows are those of the first shuffle."
        )
        return replace(self, repeats=int(repeats), notes=(*self.notes, note))

    def without(self, doubted: Finding) -> Design:
        """Return the design that the user would get by overruling a finding."""
        dependence = self.dependence.without(doubted)
        given = Rows(self.data.X, self.target) if self.data.groups_are_found else self.data
        return replace(self, data=dependence.applied_to(given), dependence=dependence)

    def scored_by(self, scoring: str) -> Design:
        """Return the same folds under another scorer."""
        folds = [(split.train, split.test) for split in self.splits]
        return replace(self, cv=folds, scoring=scoring, metric=Metric.of(scoring, self.target.constant(), self.classes))

    @property
    def obeyed(self) -> list[Finding]:
        """The findings that this design acts on. The user's own groups or splits overrule those about rows."""
        makes_folds = self.data.groups_are_found and isinstance(self.cv, Integral)
        return [f for f in self.dependence.findings if f.pairs is None or (makes_folds and f.groups is not None)]

    @property
    def left_out(self) -> tuple[str, ...]:
        return tuple(name for finding in self.obeyed for name in finding.columns)

    @property
    def remarks(self) -> list[str]:
        """What a reader must know of the rows and folds, that is no caution."""
        return [*self.notes, *(finding.note for finding in self.obeyed)]

    @property
    def target(self) -> Target:
        return self.data.target

    @property
    def y(self) -> NDArray[Any]:
        return self.data.y

    @property
    def groups(self) -> Indices | None:
        return self.data.groups

    @property
    def regression(self) -> bool:
        return self.target.regression

    @property
    def classes(self) -> NDArray[Any] | None:
        return self.target.classes

    @cached_property
    def splits(self) -> list[Split]:
        n_more = self.repeats - 1 if isinstance(self.cv, Integral) else 0  # A list of splits has its repeats already.
        seeds = [self.seed, *np.random.SeedSequence(self.seed).generate_state(n_more).tolist()]
        splits = [split for seed in seeds for split in self._splits_by(seed)]
        if any(split.given_train is not None and np.isin(split.test, split.train).any() for split in splits):
            raise InputError("cv puts a row among both the training and the test rows of a split: keep them apart.")
        for number, split in enumerate(splits if not self.regression else (), start=1):
            if ((labels := self.y[split.train]) == labels[0]).all():
                raise InputError(
                    f"The training rows of outer fold {number} all have the class {labels[0]!s}: each class needs "
                    "several rows, and several groups if there are groups."
                )
        if not self.regression:
            self.metric.check_splits(self.y, splits)
        return splits

    def _splits_by(self, seed: int) -> list[Split]:
        return make_splits(
            self.cv,
            self.data.X,
            self.y,
            self.data.groups_for(self.cv),
            stratify=not self.regression,
            seed=seed,
            weights=self.data.weights,
            spans=self.data.spans,
        )

    @cached_property
    def rows(self) -> Indices:
        """The held-out rows of all folds, end to end."""
        return np.concatenate([split.test for split in self.splits])

    @cached_property
    def folds(self) -> Indices:
        """The fold of each of `rows`."""
        return np.repeat(np.arange(len(self.splits)), [len(split.test) for split in self.splits])

    @property
    def in_first_repeat(self) -> NDArray[np.bool_]:
        """Whether each of `rows` belongs to the first shuffle of the folds."""
        return np.arange(len(self.rows)) < len(self.rows) // self.repeats

    def encode(self, labels: NDArray[Any]) -> NDArray[Any]:
        return self.target.encode(labels)

    @property
    def weights(self) -> Floats | None:
        """The weight of each of `rows`."""
        return take_rows(self.target.weights, self.rows)

    def score(self, outputs: Outputs, truth: NDArray[Any], weights: Floats | None = None) -> float:
        """Score outputs against encoded labels. Rows that lack a class which the scorer needs score NaN."""
        if "score" in outputs:
            return float(outputs["score"][0])
        if len(truth) == 0:
            return np.nan
        metric, decode = self.metric, self.target.decode
        if metric.formula is not None:
            return float(metric.formula(outputs["predict"][None], Truth.of_one_fold(truth, weights))[0, 0])
        decides = metric.ranks and "decision_function" in outputs
        if metric.table_formula is not None and (decides or "predict_proba" in outputs):
            table = as_table_of_two(outputs["decision_function"]) if decides else outputs["predict_proba"]
            with np.errstate(invalid="ignore"):
                return float(metric.table_formula(table[None], Truth.of_one_fold(truth, weights))[0, 0])
        try:
            answers = {**outputs, "predict": decode(outputs["predict"])}
            return self.metric.replay(answers, self.classes, decode(truth), weights)
        except ValueError:
            if self.classes is None or len(np.unique(truth)) == len(self.classes):
                raise
            return np.nan

    def cautions(self) -> list[str]:
        """Say where the groups or splits put rows that belong together on both sides."""
        own_groups = self.groups is not None and not self.data.groups_are_found
        folds = (
            "the given splits"
            if not isinstance(self.cv, Integral)
            else "the given groups"
            if own_groups
            else "the folds"
        )
        shares = (
            (finding, self._share_parted(finding)) for finding in self.dependence.findings if finding not in self.obeyed
        )
        found = [
            f"{finding.cause}, and {folds} put such a row among the training rows for {share:.0%} of the test rows, so "
            "the score may be too high."
            for finding, share in shares
            if share >= _LEAKY
        ]
        if self.groups is not None and not self.data.groups_are_found:
            shared = [np.intersect1d(self.groups[split.train], self.groups[split.test]) for split in self.splits]
            if count := len(np.unique(np.concatenate(shared))):
                found.append(f"The given splits put {count:,} group(s) among both the training and the test rows.")
        return found

    def _share_parted(self, finding: Finding) -> float:
        assert finding.pairs is not None
        n_parted = 0
        for split in self.splits:
            side = np.zeros(len(self.y), np.int8)
            side[split.train], side[split.test] = 1, 2
            parted = [a[(side[a] == 2) & (side[b] == 1)] for a, b in (finding.pairs, finding.pairs[::-1])]
            n_parted += len(np.union1d(*parted))
        return n_parted / len(self.rows)

    @cached_property
    def mixed_groups(self) -> NDArray[np.bool_]:
        """Whether each group has more than one label."""
        if self.groups is None:
            return np.zeros(len(self.y), bool)
        first = np.unique(self.groups, return_index=True)[1]
        return np.bincount(self.groups, self.y != self.y[first][self.groups]) > 0

    def permuted(self, rng: np.random.Generator) -> Design:
        """Shuffle the labels. Groups with one label trade it among themselves; the others shuffle within."""
        groups = np.arange(len(self.y)) if self.groups is None else self.groups
        first, mixed = np.unique(groups, return_index=True)[1], self.mixed_groups
        source = np.empty(len(self.y), np.intp)
        source[np.argsort(groups, kind="stable")] = np.lexsort((rng.random(len(self.y)), groups))
        donors = first.copy()
        donors[~mixed] = rng.permutation(first[~mixed])
        # Weights go with their labels, on which they often depend.
        shuffled = self.target.take(np.where(mixed[groups], source, donors[groups]))
        return replace(self, data=replace(self.data, target=shuffled))


def _forward(data: Rows, dependence: Dependence) -> tuple[list[tuple[Indices, Indices]], str]:
    """Return splits that test on later rows than they train on, and say which order that is."""
    n_rows, clock, spans = len(data), dependence.clock, dependence.spans
    times = clock.values if clock else np.arange(n_rows) if spans is None else spans[:, 0]
    if clock and np.isnan(times).any():
        raise InputError(
            f"cv=forward needs a time for every row, and {clock.name!r} has gaps: fill or drop those rows."
        )
    splits = [Split.of(n_rows, train, test) for train, test in forward_splits(times, _DEFAULT_FOLDS)]
    splits = splits if spans is None else [purged(split, spans, data.y) for split in splits]
    order = f"by {clock.name!r}" if clock else "in the order of the file"
    note = f"Tested forward in time, {order}: each of the last {len(splits)} periods on all the rows before it."
    return [(split.train, split.test) for split in splits], note


def _weights_note(weights: Floats) -> str:
    n_zero = int((weights == 0).sum())
    return "Every score is weighted by row." + (f" The {n_zero:,} rows of weight 0 take no part." if n_zero else "")
