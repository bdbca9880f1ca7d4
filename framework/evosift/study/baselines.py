"""Subsets of columns, fitted on one fold's training rows and tried on its held-out rows."""

import math
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np
from scipy import sparse

from evosift.data.arrays import is_frame, stack_rows, take_columns
from evosift.data.rows import Rows
from evosift.errors import InputError
from evosift.genetic import Space, Subset
from evosift.model.training import Training, put_splits_for_splitters
from evosift.plugins.capabilities import HasAQuickVersion
from evosift.scoring import Floats, Indices, Split, Subsets, Validator, make_splits
from evosift.selection.problem import Problem
from evosift.selection.relevance import numbers_for_filters, rank_units
from evosift.selection.result import Selection
from evosift.selection.sampling import sampling_order
from evosift.study.outer_folds import Design, Outputs
from evosift.study.rivals import OF_SIZE, Rival, leading_columns

_RANDOM_DRAWS = 5  # In each fold, or where each takes a refit, in all folds together.
_INNER_FOLDS = 3
_SIZES = (1, 2, 3, 5, 10, 20)


@dataclass(frozen=True)
class Trial:
    """The prepared training and test rows of one fold, and the estimator that is tried on them."""

    design: Design
    training: Training
    test: Rows

    @property
    def train(self) -> Rows:
        return self.training.rows

    def validator(self, columns: Indices, n_jobs: int | None) -> Validator:
        """Return what scores many subsets of `columns`, given as positions among those, on the fastest path."""
        train, test = self.train, self.test
        table = stack_rows(take_columns(train.X, columns), take_columns(test.X, columns))
        labels = np.concatenate([train.y, test.y])
        weights = None if train.weights is None else np.concatenate([train.weights, test.weights])  # type: ignore[list-item]
        held_out = [Split(len(labels), np.arange(len(train), len(labels)))]
        estimator = self.training.unfitted(columns)
        put_splits_for_splitters(estimator, train)
        return Validator(estimator, table, labels, held_out, self.design.scoring, n_jobs, weights)

    def outputs(self, columns: Subset | Indices) -> Outputs:
        return self.outputs_of(self.training.fit(np.asarray(columns)), np.asarray(columns))

    def outputs_of(self, model: Any, columns: Sequence[int] | Indices) -> Outputs:
        """Return what a model that was fitted on `columns` says of the test rows."""
        design, test = self.design, self.test
        X_test = self._test_table(columns)
        outputs = {"predict": design.encode(np.ravel(model.predict(X_test)))}
        if not design.metric.replayable:
            return outputs | {"score": np.array([design.metric.score(model, X_test, test.y, test.weights)])}
        if design.classes is None or design.metric.reads_only_predictions:
            return outputs
        if hasattr(model, "predict_proba"):
            outputs["predict_proba"] = self.probabilities(model, columns)
        if hasattr(model, "decision_function") and len(design.classes) == 2:
            outputs["decision_function"] = model.decision_function(X_test)
        return outputs

    def baselines(self, space: Space, size: int, rng: np.random.Generator) -> dict[str, Outputs]:
        """Try all features, the majority, and subsets of the same size by a filter and by chance."""

        def first(order: list[int]) -> Subset:
            return leading_columns(space, order, size)

        everything = np.arange(self.train.X.shape[1])
        numbers = numbers_for_filters(self.train.X, self.train.target)
        subsets = {"filter": first(rank_units(numbers, self.train.target, space))}
        subsets |= {f"random {draw}": first(rng.permutation(space.n_units).tolist()) for draw in range(_RANDOM_DRAWS)}
        if (at_once := self._by_evaluator(list(subsets.values()))) is None:
            subsets = dict(islice(subsets.items(), 1 + math.ceil(_RANDOM_DRAWS / len(self.design.splits))))
        found = {}
        with suppress(InputError):  # A classifier may refuse so many columns, which is a reason to select.
            # What has an evaluator reads no names, and checking a wide DataFrame takes longer than fitting it.
            offered = everything if space.members is None else space.columns(tuple(range(space.n_units)))
            found["all_features"] = (self._without_names() if at_once else self).outputs(offered)
        found |= zip(subsets, at_once or map(self.outputs, subsets.values()), strict=True)
        constant = self.train.target.constant().fit(self.train.X, self.train.y, self.train.weights)
        try:
            found["majority"] = self.outputs_of(constant, everything)
        except AttributeError:
            if self.design.metric.replayable:
                raise
            warnings.warn("The scorer cannot score a constant answer, so there is no majority baseline.", stacklevel=2)
        return found

    def rivals(self, rivals: Mapping[str, Rival], space: Space, size: int) -> tuple[dict[str, Outputs], dict[str, str]]:
        """Try the baselines of plugins. Return their outputs, and why any could not be tried."""
        outputs, failures = {}, {}
        for name, rival in rivals.items():
            try:
                fitted = rival.fit(self._problem(space), size)
                outputs[name] = self.outputs_of(fitted.model, list(fitted.columns))
            except Exception as error:  # A scorer may read the insides of the user's model. No baseline is worth a run.
                failures[name] = f"{type(error).__name__}: {' '.join(str(error).split()).rstrip('.')}"
        return outputs, failures

    def sizes(self, selection: Selection) -> dict[str, Outputs]:
        """Try the selector's subsets of some round sizes, besides the included features."""
        space = selection.space
        sizes = [len(space.required) + size for size in _SIZES if size < len(space.optional)]
        found = {f"{OF_SIZE}{size}": space.columns(units) for size in sizes if (units := selection.of_size(size))}
        return dict(zip(found, self._outputs_of_each(list(found.values())), strict=True))

    def tuned_outputs(self, untuned: Any, space: Space, units: Subset) -> Outputs:
        """Try a subset with settings of its own, since those of the selected subset could make it look worse."""
        columns = space.columns(units)
        if untuned is None:
            return self.outputs(columns)
        tuned = untuned.for_selection(self._problem(space), columns, ())
        return replace(self, training=Training(tuned, self.train)).outputs(columns)

    def balanced_outputs(self, shares: Floats) -> Outputs:
        """Return the classes that a model with these probabilities would answer if all were equally likely."""
        sizes = np.bincount(self.design.encode(self.train.y), self.train.weights, shares.shape[1])
        return {"predict": np.divide(shares, sizes, out=np.zeros_like(shares), where=sizes > 0).argmax(axis=1)}

    def drop_one(
        self, columns: Indices, parts: Sequence[Subset], known: dict[str, Outputs], rows: Indices, n_jobs: int | None
    ) -> list[float]:
        """Return the score that the selected `columns` lose without each of `parts`, on some of the test `rows`."""
        full = self._score(known["selection"])
        if np.isnan(full):
            return []
        if len(parts[0]) == len(columns):  # The subset is one feature.
            return [full - self._score(known["majority"])] if "majority" in known else []
        subsets = [np.flatnonzero(~np.isin(columns, part)) for part in [(), *parts]]
        sampled = replace(self, test=self.test.take(rows))
        if isinstance(estimator := self.training.estimator, HasAQuickVersion):
            # In this thread, since starting a pool of processes would take longer than all these fits.
            quick = replace(sampled, training=Training(estimator.quick_version(), self.train))
            scores = np.array([quick._score(quick.outputs(columns[subset])) for subset in subsets])
        else:
            scores = sampled.validator(columns, n_jobs)(Subsets.of(subsets)).mean
        return (scores[0] - scores[1:]).tolist()

    def sample(self, size: int | None, rng: np.random.Generator) -> Indices:
        """Return up to `size` test rows, or all where the scorer is not known to be fair on a sample."""
        if not self.design.metric.averages_rows:
            return np.arange(len(self.test.y))
        by_class = self.design.metric.name == "balanced_accuracy"
        order = sampling_order(self.test.y, None, False, rng) if by_class else rng.permutation(len(self.test.y))
        return np.sort(order[:size])

    def _test_table(self, columns: Sequence[int] | Indices) -> Any:
        return self.test.X if len(columns) == self.test.X.shape[1] else take_columns(self.test.X, columns)

    def probabilities(self, model: Any, columns: Sequence[int] | Indices) -> Floats:
        """Return a column for every class of the study, though the training rows may lack some."""
        assert self.design.classes is not None
        shares = np.zeros((len(self.test), len(self.design.classes)))
        shares[:, self.design.encode(np.asarray(model.classes_))] = model.predict_proba(self._test_table(columns))
        return shares

    def _problem(self, space: Space) -> Problem:
        """Pose the training rows, with inner folds that keep groups whole unless there is only one."""
        design, train = self.design, self.train
        groups = train.groups if train.groups is not None and np.ptp(train.groups) else None
        splits = make_splits(
            _INNER_FOLDS, train.X, train.y, groups, stratify=not design.regression, seed=design.seed, spans=train.spans
        )
        return Problem(self.training.estimator, train.X, train.y, splits, design.scoring, space, 1, train.weights)

    def _outputs_of_each(self, subsets: Sequence[Subset]) -> list[Outputs]:
        return (subsets and self._by_evaluator(subsets)) or list(map(self.outputs, subsets))

    def _by_evaluator(self, subsets: Sequence[Subset]) -> list[Outputs] | None:
        """Return the outputs of all `subsets` without a refit for each, or None if no evaluator can give them."""
        if sparse.issparse(self.train.X) or not self.design.metric.reads_only_predictions:
            return None
        used = np.unique(np.concatenate(subsets))
        if (validator := self.validator(used, 1)).evaluator is None:
            return None
        batch = Subsets.of([np.searchsorted(used, subset) for subset in subsets])
        predicted = validator.evaluator(batch, soft=False, probabilities=False).predictions
        labels = predicted if self.design.regression else validator.data.classes[predicted]
        return [{"predict": self.design.encode(row)} for row in labels]

    def _without_names(self) -> Trial:
        if not is_frame(self.train.X):
            return self
        train, test = (replace(rows, X=rows.X.to_numpy()) for rows in (self.train, self.test))
        return Trial(self.design, Training(self.training.unfitted(np.arange(train.X.shape[1])), train), test)

    def _score(self, outputs: Outputs) -> float:
        return self.design.score(outputs, self.design.encode(self.test.y), self.test.weights)
