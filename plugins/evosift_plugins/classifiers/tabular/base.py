"""The scikit-learn side of a model that learns from a `Table`."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone, is_classifier
from sklearn.utils import check_array, check_consistent_length, column_or_1d, gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from evosift import InputError, Problem, check_options
from evosift.scoring import Floats, one_blas_thread
from evosift_plugins.classifiers.tabular.table import Goal, Table, goal_of, levels_of, table_of
from evosift_plugins.classifiers.tabular.tuning import Folds, enough_of

State = dict[str, Any]
"""All that a model has learnt, as plain data. It holds no training row."""

Priors = Literal["data", "equal"]

_ANSWERS_AT_ONCE = 2**20
_MOST_SPARSE_COLUMNS, _MOST_SPARSE_CELLS = 1000, 2**23


class TableModel(BaseEstimator):
    """A model of two steps, which a search calls without scikit-learn's checks: `learn` and `answer`."""

    takes_raw_columns = True
    title: ClassVar[str]
    priors: Priors = "data"

    def learn(self, table: Table, goal: Goal) -> State:
        raise NotImplementedError

    def answer(self, state: State, table: Table) -> Floats:
        """Return each class's probability, or one column of values."""
        raise NotImplementedError

    def sums(self, state: State, table: Table) -> Floats | None:
        """Return the weighted sums of the columns that `answer` follows from, if it does."""
        return None

    def tuned(self, folds: Folds) -> tuple[Self, Floats]:
        """Return a copy with every setting chosen on `folds`, and its answers for their test rows."""
        raise NotImplementedError

    @one_blas_thread()
    def for_selection(self, problem: Problem, columns: Sequence[int], in_folds: Sequence[Sequence[int]]) -> Self:
        """Return a copy that is tuned for some columns, on the problem's own folds.

        Where each fold has chosen columns of its own, they are used instead: the others have seen its test rows, and
        would make the model too sure of itself.
        """
        model = clone(self).set_params(priors="equal" if problem.is_balanced else self.priors)
        goal = goal_of(problem).balanced() if model.priors == "equal" else goal_of(problem)
        splits = enough_of(problem.splits)
        if in_folds:
            tables = [table_of(problem, list(own)) for own in in_folds[: len(splits)]]
        else:
            tables = [table_of(problem, list(columns))] * len(splits)
        return model.tuned(Folds(goal, splits, tables, problem.X.shape[1]))[0]  # type: ignore[no-any-return]

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Learn from the rows `X`, which may hold text and gaps."""
        check_options(self)
        X = self._checked(X, y, reset=True)
        _refuse_if_wide_and_sparse(X)
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None if is_classifier(self) else np.float64)
        weights = None if sample_weight is None else check_array(sample_weight, ensure_2d=False, dtype=np.float64)
        check_consistent_length(X, y, weights)
        if weights is not None and (weights.ndim > 1 or weights.min() < 0 or not weights.any()):
            raise InputError("sample_weight must be one number from 0 up for each row, and not all zero.")
        n_classes = 0
        if is_classifier(self):
            check_classification_targets(y)
            self.classes_, y = np.unique(y, return_inverse=True)
            n_classes = len(self.classes_)
        self.levels_ = levels_of(X)
        table, goal = Table.of(X, self.levels_), Goal.of(y, n_classes, weights)
        self.with_gaps_ = [column for column in self.levels_ if np.isnan(table.values[:, column]).any()]
        if not goal.weights.all():
            table, goal = table.rows(goal.weights > 0), goal.rows(goal.weights > 0)
        with one_blas_thread():
            self.state_ = self.learn(table, goal.balanced() if self.priors == "equal" else goal)
        return self

    def quick_version(self) -> Any:
        return self

    def levels_by_name(self) -> dict[str, list[Any]]:
        names = getattr(self, "feature_names_in_", None)
        levels = {} if names is None else self.levels_
        return {names[n]: known + [np.nan] * (n in self.with_gaps_) for n, known in levels.items()}  # type: ignore[index]

    def describe(self) -> str:
        """Name the fitted model."""
        return self.title_of(self.state_)

    def title_of(self, state: State) -> str:
        return self.title

    def linear_scores(self, X: Any) -> Floats | None:
        """Return each class's log probability up to a constant a row, or the values; or None if it is not linear."""
        table = self._new_rows(X)
        return self.sums(self.state_, table)

    def _answers(self, X: Any) -> Floats:
        table = self._new_rows(X)
        return self.answer(self.state_, table)

    def _new_rows(self, X: Any) -> Table:
        check_is_fitted(self)
        return Table.of(self._checked(X, "no_validation", reset=False), self.levels_)

    def _checked(self, X: Any, y: Any, *, reset: bool) -> Any:
        if hasattr(X, "to_pandas") and hasattr(X, "columns"):
            X = X.to_pandas()
        if not hasattr(X, "iloc"):
            X = check_array(X, accept_sparse="csr", dtype=None, ensure_all_finite=False)
        validate_data(self, X, y, skip_check_array=True, reset=reset)
        return X

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags


def _refuse_if_wide_and_sparse(X: Any) -> None:
    """These models learn from dense rows, at a cost that the zeros of a large sparse table would multiply."""
    n_rows, n_columns = X.shape
    if sparse.issparse(X) and n_columns > _MOST_SPARSE_COLUMNS and n_rows * n_columns > _MOST_SPARSE_CELLS:
        raise InputError(
            f"This model would make the sparse {n_rows:,} x {n_columns:,} table a dense one: select at most "
            f"{_MOST_SPARSE_COLUMNS:,} columns first, or use a classifier for sparse rows, such as nn."
        )


class Classifies(ClassifierMixin, TableModel):
    def predict_proba(self, X: Any) -> Floats:
        """Return the probability of each class."""
        return self._answers(X)

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the likeliest class."""
        table = self._new_rows(X)
        parts = gen_batches(len(table.values), _ANSWERS_AT_ONCE // len(self.classes_) + 1)
        codes = [self.answer(self.state_, table.rows(part)).argmax(axis=1) for part in parts]
        return self.classes_[np.concatenate(codes)]


class Regresses(RegressorMixin, TableModel):
    def predict(self, X: Any) -> Floats:
        """Return a value for each row."""
        return self._answers(X)[:, 0]
