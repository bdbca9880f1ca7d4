"""Subsets of columns, fitted on one fold's training rows and tried on its held-out rows."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.dummy import DummyClassifier, DummyRegressor

from evosift.arrays import is_frame, stack_rows, take_columns, take_rows
from evosift.errors import InputError
from evosift.genetic import Space, Subset
from evosift.relevance import numeric_view, rank_units
from evosift.sampling import order_biases_ties, sampling_order
from evosift.scoring import Indices, Split, Subsets, Validator
from evosift.scoring.refit import narrowed
from evosift.study.design import Design, Outputs

RANDOM_DRAWS = 5
_SHUFFLED = (
    "The rows come in runs of like labels, so the predictor was trained on them shuffled: ties go to the earlier row."
)


def in_fair_order(
    estimator: Any, X: Any, y: NDArray[Any], groups: Any, seed: int
) -> tuple[Any, NDArray[Any], Any, list[str]]:
    """Return training rows, shuffled if their order would bias the estimator, and then with a note."""
    if not order_biases_ties(estimator, X, y):
        return X, y, groups, []
    order = np.random.default_rng(seed).permutation(len(y))
    return take_rows(X, order), y[order], take_rows(groups, order), [_SHUFFLED]


@dataclass(frozen=True)
class Trial:
    """An unfitted estimator, and the prepared training and test rows of one fold."""

    design: Design
    estimator: Any
    X: Any
    y: NDArray[Any]
    X_test: Any
    y_test: NDArray[Any]

    def validator(self, columns: Indices, n_jobs: int | None) -> Validator:
        """Return what scores many subsets of `columns`, given as positions among those, on the fastest path."""
        table = stack_rows(take_columns(self.X, columns), take_columns(self.X_test, columns))
        labels = np.concatenate([self.y, self.y_test])
        held_out = [Split(len(labels), np.arange(len(self.y), len(labels)))]
        estimator = narrowed(self.estimator, self.X, columns)
        return Validator(estimator, table, labels, held_out, self.design.scoring, n_jobs)

    def outputs(self, columns: Subset | Indices) -> Outputs:
        columns = np.asarray(columns)
        everything = len(columns) == self.X.shape[1]
        X, X_test = (table if everything else take_columns(table, columns) for table in (self.X, self.X_test))
        return self.outputs_of(narrowed(self.estimator, self.X, columns).fit(X, self.y), X_test)

    def outputs_of(self, model: Any, X_test: Any) -> Outputs:
        design = self.design
        outputs = {"predict": design.encode(np.ravel(model.predict(X_test)))}
        if not design.metric.replayable:
            return outputs | {"score": np.array([design.metric.scorer(model, X_test, self.y_test)], np.float64)}
        if design.classes is None or design.metric.reads_only_predictions:
            return outputs
        if hasattr(model, "predict_proba"):
            outputs["predict_proba"] = np.zeros((len(self.y_test), len(design.classes)))
            outputs["predict_proba"][:, design.encode(model.classes_)] = model.predict_proba(X_test)
        if hasattr(model, "decision_function") and len(design.classes) == 2:
            outputs["decision_function"] = model.decision_function(X_test)
        return outputs

    def baselines(self, space: Space, size: int, rng: np.random.Generator) -> dict[str, Outputs]:
        """Try all features, the majority, and subsets of the same size by a filter and by chance."""

        def first(order: list[int]) -> Subset:
            subset: Subset = ()
            for subset in space.prefixes(order):
                if len(subset) >= size:
                    break
            return space.columns(subset)

        regression = self.design.regression
        subsets = {"filter": first(rank_units(numeric_view(self.X), self.y, regression, space))}
        subsets |= {f"random {draw}": first(rng.permutation(space.n_units).tolist()) for draw in range(RANDOM_DRAWS)}
        at_once = self._by_evaluator(list(subsets.values()))
        found = {}
        with suppress(InputError):  # A classifier may refuse so many columns, which is a reason to select.
            # What has an evaluator reads no names, and checking a wide DataFrame takes longer than fitting it.
            found["all_features"] = (self._without_names() if at_once else self).outputs(np.arange(self.X.shape[1]))
        found |= zip(subsets, at_once or map(self.outputs, subsets.values()), strict=True)
        constant = (DummyRegressor() if regression else DummyClassifier()).fit(self.X, self.y)
        try:
            found["majority"] = self.outputs_of(constant, self.X_test)
        except AttributeError:
            if self.design.metric.replayable:
                raise
            warnings.warn("The scorer cannot score a constant answer, so there is no majority baseline.", stacklevel=2)
        return found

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
        sampled = replace(self, X_test=take_rows(self.X_test, rows), y_test=self.y_test[rows])
        scores = sampled.validator(columns, n_jobs)(Subsets.of(subsets)).mean
        return (scores[0] - scores[1:]).tolist()

    def sample(self, size: int | None, rng: np.random.Generator) -> Indices:
        """Return up to `size` test rows, or all where the scorer is not known to be fair on a sample."""
        if not self.design.metric.averages_rows:
            return np.arange(len(self.y_test))
        by_class = self.design.metric.name == "balanced_accuracy"
        order = sampling_order(self.y_test, None, False, rng) if by_class else rng.permutation(len(self.y_test))
        return np.sort(order[:size])

    def _by_evaluator(self, subsets: Sequence[Subset]) -> list[Outputs] | None:
        """Return the outputs of all `subsets` without a refit for each, or None if no evaluator can give them."""
        if sparse.issparse(self.X) or not self.design.metric.reads_only_predictions:
            return None
        used = np.unique(np.concatenate(subsets))
        if (validator := self.validator(used, 1)).evaluator is None:
            return None
        batch = Subsets.of([np.searchsorted(used, subset) for subset in subsets])
        predicted = validator.evaluator(batch, soft=False, probabilities=False).predictions
        labels = predicted if self.design.regression else validator.data.classes[predicted]
        return [{"predict": self.design.encode(row)} for row in labels]

    def _without_names(self) -> "Trial":
        if not is_frame(self.X):
            return self
        estimator = narrowed(self.estimator, self.X, np.arange(self.X.shape[1]))
        return replace(self, estimator=estimator, X=self.X.to_numpy(), X_test=self.X_test.to_numpy())

    def _score(self, outputs: Outputs) -> float:
        return self.design.score(outputs, self.design.encode(self.y_test))
