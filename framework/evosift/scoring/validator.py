"""Cross-validated scores of batches of subsets, on the fastest path that gives the estimator's own result."""

import os
import time
import warnings
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np
from joblib import cpu_count
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import is_classifier, is_regressor
from sklearn.utils.parallel import Parallel, delayed

from evosift.data.arrays import as_numbers, is_finite, is_frame, numeric_view, take_rows, takes_anything, takes_nan
from evosift.data.rows import Rows
from evosift.errors import InputError
from evosift.execution.workers import count_processes, count_workers, received, sent_once, turn_at_the_processes
from evosift.plugins.built_in import is_built_in, package_of
from evosift.plugins.capabilities import FollowsColumns, takes_raw_columns
from evosift.plugins.registry import registry, resolve
from evosift.scoring.evaluator import FoldedData, HeldOut, Subsets, Traits
from evosift.scoring.fitting import weight_keywords
from evosift.scoring.folds import Split, make_splits
from evosift.scoring.formulas import Floats, Truth
from evosift.scoring.metrics import Metric, as_table_of_two
from evosift.scoring.narrowing import Narrower, names_columns
from evosift.scoring.refit import Refitter

_CELLS_PER_CHUNK = 2**21  # Bounds the per-row answers that one call of an evaluator holds.
_MOST_DENSIFIED = 2**25
_SECONDS_WORTH_THREADS = 0.005
_MOST_NOMINAL_SECONDS = 1800


@dataclass(frozen=True, eq=False)
class Scores:
    """What a batch of subsets scored.

    Attributes
    ----------
    folds : array of shape (n_subsets, n_splits)
    held_out : HeldOut or None
        The per-row answers, if soft scores were asked for and the metric is plain or balanced accuracy, r2, or a
        mean absolute or squared error.
    """

    folds: Floats
    held_out: HeldOut | None = None

    @property
    def mean(self) -> Floats:
        return self.folds.mean(axis=1)

    @property
    def error(self) -> Floats:
        """The standard error of `mean`, as if the folds were independent."""
        n_folds = self.folds.shape[1]
        return self.folds.std(axis=1) / np.sqrt(max(n_folds - 1, 1))


class Validator:
    """Scores subsets of the columns of `X` with one estimator, scorer and set of splits.

    `weights`, which are above zero in every split, count in the scores, and in fitting if the estimator takes them.
    """

    def __init__(
        self,
        estimator: Any,
        X: Any,
        y: NDArray[Any],
        splits: Sequence[Split],
        scoring: Any,
        n_jobs: int | None,
        weights: Floats | None = None,
        *,
        exact: bool = True,
    ) -> None:
        classes, codes = np.unique(y, return_inverse=True)
        self.metric = Metric.of(scoring, estimator, classes if is_classifier(estimator) else None)
        if isinstance(estimator, FollowsColumns):
            estimator = Narrower(estimator, X, y)(np.arange(X.shape[1]))
        numbers = as_numbers(X)
        if numbers is None and is_frame(X) and _takes_only_numbers(estimator):
            numbers = as_numbers(X := _as_floats(estimator, X))
        finite = numbers is not None and is_finite(numbers)
        if numbers is not None and not finite and not takes_nan(estimator):
            _refuse_gaps(estimator, X, numbers)
        if is_classifier(estimator) and self.metric.formula is None:
            self.metric.check_splits(y, splits)
        fitting_weights = weights if weights is not None and weight_keywords(estimator) else None
        self.data = FoldedData(
            numbers if finite else numeric_view(X),
            codes,
            classes,
            splits,
            not is_classifier(estimator),
            fitting_weights,
            X,
            self.metric.name == "balanced_accuracy",
        )
        tested = self.data.test_rows
        truth = (y if self.data.regression else codes)[tested]
        self._truth = Truth(truth, self.data.test_offsets, take_rows(weights, tested))
        self._by_log_odds = self.metric.ranks and hasattr(estimator, "decision_function")
        self.evaluator = self._fast_evaluator(estimator, exact, finite)
        self.traits = Traits.of(self.evaluator)
        if is_frame(X) and numbers is not None and _ignores_names(estimator):
            X = X.to_numpy() if finite else numbers
        self.n_jobs = count_workers(n_jobs) if self.evaluator is not None else count_processes(n_jobs)
        self._refitter = Refitter(estimator, X, y, classes, splits, self.metric, finite, weights)
        self._seconds_each = np.inf

    def _fast_evaluator(self, estimator: Any, exact: bool, finite: bool) -> Any:
        """Return a plugin's evaluator, if one gives all that the scorer reads. None gives decision values."""
        metric = self.metric
        has_formula = metric.table_formula is not None and hasattr(estimator, "predict_proba")
        may_decide = not metric.reads_only_predictions and hasattr(estimator, "decision_function")
        if (exact and not metric.replayable) or (may_decide and not has_formula):
            return None
        found = registry().manager.hook.evosift_evaluator(estimator=estimator, data=self.data)
        traits = Traits.of(found)
        unmet = (
            exact and not traits.exact,
            not metric.replayable and (traits.exact or traits.finalists > 0),
            not finite and not traits.takes_raw_columns,
            self._by_log_odds and not traits.decides_by_log_odds,
            self.data.weights is not None and not traits.takes_weights,
        )
        return None if any(unmet) else found

    @property
    def row_weights(self) -> Floats:
        """How much each of `data.test_rows` counts in a score that counts hits. The weights sum to 1."""
        return self.metric.row_weights(self._truth)

    @property
    def has_margins(self) -> bool:
        """Whether soft scores come with margins."""
        return self.metric.counts_hits and self.traits.has_margins

    @property
    def nominal_seconds(self) -> float:
        """The time that the evaluator states for one subset, or 0."""
        return float(self.traits.nominal_seconds)

    def refuse_if_too_long(self, n_subsets: float) -> None:
        """Raise if the evaluator's stated cost makes `n_subsets` a matter of hours in a study."""
        hours = n_subsets * self.nominal_seconds / 3600
        if hours * 3600 > _MOST_NOMINAL_SECONDS:
            advice = self.traits.advice
            raise InputError(f"Scoring {n_subsets:,.0f} subsets would take about {hours:,.1f} hours. {advice}")

    def __call__(self, subsets: Subsets, *, soft: bool = False) -> Scores:
        """Score a batch. `soft` also asks for each row's share and margin, where there are any."""
        by_row, soft = soft and self.metric.averages_rows, soft and self.metric.counts_hits
        start = time.perf_counter()
        shared = self.n_jobs > 1 and self._seconds_each * len(subsets) > _SECONDS_WORTH_THREADS
        per_row = 1 if self.metric.counts_hits or self.data.regression else len(self.data.classes)
        cells = len(subsets) * len(self._truth.values) * per_row
        if sparse.issparse(self.data.X):  # An evaluator makes the columns in use dense.
            cells += len(subsets.columns) * len(self.data.codes) // 4
        n_chunks = min(len(subsets), max(2 * self.n_jobs if shared else 1, cells // _CELLS_PER_CHUNK))
        chunks = [subsets.part(a, b) for a, b in pairwise(n * len(subsets) // n_chunks for n in range(n_chunks + 1))]
        if not shared or n_chunks == 1:
            parts = [self._finish(self._answer(chunk, soft), by_row) for chunk in chunks]
        elif self.evaluator is None:
            bare, rows = replace(self._refitter, X=None, y=np.empty(0), splits=(), weights=None), self._rows
            with turn_at_the_processes():
                tasks = (delayed(_refit)(bare, rows, chunk, soft, os.getpid()) for chunk in chunks)
                results = Parallel(self.n_jobs)(tasks)
            for text, category in dict.fromkeys(warning for _, raised in results for warning in raised):
                warnings.warn(text, category, stacklevel=2)
            parts = [self._finish(answer, by_row) for answer, _ in results]
        else:
            with ThreadPoolExecutor(min(self.n_jobs, cpu_count())) as pool:  # `n_jobs` may count a cluster's cores.
                parts = list(pool.map(lambda chunk: self._finish(self._answer(chunk, soft), by_row), chunks))
        self._seconds_each = (time.perf_counter() - start) / len(subsets) * (self.n_jobs if shared else 1)
        return _join(parts)

    @cached_property
    def _rows(self) -> Any:
        return sent_once({name: getattr(self._refitter, name) for name in ("X", "y", "splits", "weights")})

    def _answer(self, subsets: Subsets, soft: bool) -> Floats | HeldOut:
        too_wide = sparse.issparse(self.data.X) and len(subsets.columns) * len(self.data.codes) > _MOST_DENSIFIED
        if self.evaluator is None or (too_wide and not soft):
            return self._refitter(subsets, soft)
        return self.evaluator(subsets, soft=soft, probabilities=not self.metric.reads_only_predictions)

    def _finish(self, answer: Floats | HeldOut, by_row: bool) -> Scores:
        if not isinstance(answer, HeldOut):
            return Scores(answer)
        if self.metric.table_formula and (table := answer.probabilities) is not None:
            if self._by_log_odds:
                with np.errstate(divide="ignore"):
                    table = as_table_of_two(np.log(table[..., 1]) - np.log(table[..., 0]))
            return Scores(self.metric.table_formula(table, self._truth))
        if self.metric.formula is None:
            return Scores(np.array([self._replay(answer, row) for row in range(len(answer.predictions))]))
        folds = self.metric.formula(answer.predictions, self._truth)
        return Scores(folds, answer if by_row else None)

    def _seen_by_scorer(self, split: Split) -> Any:
        """A plain callable is handed the test rows too, though only the stored answers bear on them."""
        return None if self.metric.replayable else take_rows(self.data.table, split.test)

    def _replay(self, answer: HeldOut, subset: int) -> list[float]:
        data, scores = self.data, []
        for split, start in zip(data.splits, data.test_offsets, strict=False):
            rows = slice(start, start + len(split.test))
            outputs, classes = {"predict": answer.predictions[subset, rows]}, None
            if not data.regression:
                seen = np.unique(data.codes[split.train])
                outputs, classes = {"predict": data.classes[outputs["predict"]]}, data.classes[seen]
                if answer.probabilities is not None:
                    outputs["predict_proba"] = answer.probabilities[subset, rows][:, seen]
            labels, weights = data.classes[data.codes[split.test]], take_rows(self._truth.weights, rows)
            scores.append(self.metric.replay(outputs, classes, labels, weights, self._seen_by_scorer(split)))
        return scores


def _refit(bare: Refitter, rows: Any, subsets: Subsets, soft: bool, caller: int) -> tuple[Floats | HeldOut, list[Any]]:
    """Answer on a worker. Another process hands its warnings back, where it would print each of them."""
    with warnings.catch_warnings(record=True) if os.getpid() != caller else nullcontext([]) as raised:
        answer = replace(bare, **received(rows))(subsets, soft)
    return answer, [(str(warning.message), warning.category) for warning in raised]


def _join(parts: list[Scores]) -> Scores:
    if len(parts) == 1:
        return parts[0]
    held_out = None
    if parts[0].held_out is not None:
        answers = {f.name: [getattr(part.held_out, f.name) for part in parts] for f in fields(HeldOut)}
        held_out = HeldOut(**{name: np.concatenate(a) for name, a in answers.items() if a[0] is not None})
    return Scores(np.concatenate([part.folds for part in parts]), held_out)


def _ignores_names(estimator: Any) -> bool:
    """Tell whether an array serves as well as a DataFrame, which scikit-learn is slow to validate."""
    is_plain = not takes_anything(estimator) and not names_columns(estimator)
    return is_plain and package_of(type(estimator)) == "sklearn"


def _refuse_gaps(estimator: Any, X: Any, numbers: Any) -> None:
    """Refuse NaN or infinity up front, since a search might never touch the column that holds it."""
    if sparse.issparse(numbers):
        cells = numbers.tocoo()
        column = cells.col[~np.isfinite(cells.data)][0]
    else:
        column = np.flatnonzero(~np.isfinite(numbers).all(axis=0))[0]
    raise InputError(
        f"Column {X.columns[column] if is_frame(X) else int(column)!r} holds NaN or infinity, which "
        f"{type(estimator).__name__} cannot take: impute it in a Pipeline, or drop those rows."
    )


def _takes_only_numbers(estimator: Any) -> bool:
    """Tell whether an estimator is known to read neither text nor categories."""
    is_known = package_of(type(estimator)) == "sklearn" or is_built_in(type(estimator))
    return (
        is_known
        and not takes_anything(estimator)
        and not takes_raw_columns(estimator)
        and "categorical_features" not in estimator.get_params()
    )


def _as_floats(estimator: Any, X: Any) -> Any:
    """Convert categories and objects that are numbers, as the estimator would, and name a column that is not."""
    for name, column in X.items():
        try:
            column.astype(float)
        except TypeError, ValueError:
            raise InputError(
                f"Column {name!r} holds text or dates, which {type(estimator).__name__} cannot take: encode it in a "
                "Pipeline, or drop it."
            ) from None
    return X.astype(float)


def cross_val_subsets(
    estimator: Any,
    X: Any,
    y: Any,
    masks: Any,
    *,
    cv: Any = 5,
    groups: Any = None,
    sample_weight: Any = None,
    scoring: Any = None,
    n_jobs: int | None = None,
) -> Floats:
    """Return the cross-validated score of each subset of columns.

    On the same splits, score `i` equals `cross_val_score(estimator, X[:, masks[i]], y).mean()`. Where distances tie,
    scikit-learn's choice of neighbour depends on its algorithm, and ours is the earlier row.

    Parameters
    ----------
    estimator : str or estimator
        A classifier's name, or any scikit-learn estimator.
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
    y : array of shape (n_samples,)
    masks : bool array of shape (n_subsets, n_features)
    cv : int, splitter or list of (train, test)
        A number gives shuffled, stratified and group-aware folds, the same on every call.
    groups : array of shape (n_samples,), optional
    sample_weight : array of shape (n_samples,), optional
        How much each row counts in the scores, and in fitting if the estimator takes weights.
    scoring : str or callable, optional
        Any scikit-learn scorer. The default is accuracy, or r2 for a regressor.
    n_jobs : int, optional
        Threads on a compiled path, processes otherwise. -1 means all cores.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> sepals, petals = cross_val_subsets("nn", X, y, [[1, 1, 0, 0], [0, 0, 1, 1]])
    >>> bool(petals > sepals)
    True
    """
    estimator = resolve("classifier", estimator)
    rows = Rows.of(estimator, X, y, groups, sample_weight)
    subsets = _subsets_of(masks, rows.X.shape[1])
    splits = make_splits(cv, rows.X, rows.y, groups, stratify=not is_regressor(estimator), weights=rows.weights)
    validator = Validator(estimator, rows.X, rows.y, splits, scoring, n_jobs, rows.weights)
    validator.refuse_if_too_long(len(subsets))
    return validator(subsets).mean if len(subsets) else np.empty(0)


def _subsets_of(masks: Any, n_columns: int) -> Subsets:
    masks = np.atleast_2d(masks)
    if masks.ndim != 2 or masks.shape[1] != n_columns:
        raise InputError(f"masks has shape {masks.shape}: give one row of {n_columns} booleans for each subset.")
    if masks.dtype != bool and not np.isin(masks, (0, 1)).all():
        raise InputError("masks must hold booleans, or 0 and 1, not column numbers.")
    sizes = np.count_nonzero(masks, axis=1)
    if not sizes.all():
        raise InputError(f"Mask {np.argmin(sizes)} selects no column: every subset needs at least one.")
    return Subsets(np.flatnonzero(masks) % n_columns, np.concatenate([[0], np.cumsum(sizes)]))
