"""What a plugin offers to score subsets faster than refitting an estimator would."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import chain, pairwise
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift.scoring.folds import Indices, Split


@dataclass(frozen=True, eq=False)
class Subsets:
    """A batch of column subsets: subset `i` is the ascending `columns[offsets[i]:offsets[i + 1]]`."""

    columns: Indices
    offsets: Indices

    @classmethod
    def of(cls, subsets: Sequence[Any]) -> Subsets:
        """Pack ascending sequences of column numbers."""
        offsets = np.cumsum([0, *map(len, subsets)], dtype=np.intp)
        return cls(np.fromiter(chain.from_iterable(subsets), np.intp, offsets[-1]), offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[Indices]:
        return (self.columns[start:stop] for start, stop in pairwise(self.offsets))

    def part(self, start: int, stop: int) -> Subsets:
        """Return the subsets from `start` up to `stop`."""
        offsets = self.offsets[start : stop + 1]
        return Subsets(self.columns[offsets[0] : offsets[-1]], offsets - offsets[0])


@dataclass(frozen=True, eq=False)
class FoldedData:
    """Finite numeric data, its classes and its splits.

    Attributes
    ----------
    X : float64 array or sparse CSC array of shape (n_rows, n_columns)
    codes : array of shape (n_rows,)
        Each row's position in `classes`. A class may be missing from the training rows of a split.
    classes : array
        The sorted labels.
    splits : sequence of Split
        Any splits: they may overlap, repeat rows or leave some out.
    regression : bool
        Whether the estimator is a regressor. The targets are then `classes[codes]`.
    weights : array of shape (n_rows,), optional
        The rows' weights, if the estimator is to be fitted with any.
    table : array, sparse matrix or DataFrame, optional
        The rows as the estimator would get them. Where they have text or gaps, `X` is only a likeness of them.
    balanced : bool
        Whether the scorer counts every class alike.
    """

    X: Any
    codes: Indices
    classes: NDArray[Any]
    splits: Sequence[Split]
    regression: bool = False
    weights: NDArray[np.float64] | None = None
    table: Any = None
    balanced: bool = False

    @cached_property
    def test_rows(self) -> Indices:
        """The test rows of all splits, end to end. Evaluators answer in this order."""
        return np.concatenate([split.test for split in self.splits])

    @cached_property
    def test_offsets(self) -> Indices:
        """Where each split starts in `test_rows`, and where the last one ends."""
        return np.cumsum([0, *(len(split.test) for split in self.splits)], dtype=np.intp)

    def columns_of(self, subsets: Subsets) -> tuple[NDArray[np.float64], Subsets]:
        """Return a C-ordered (columns, rows) array that covers `subsets`, and the subsets numbered for it.

        Of a sparse matrix, only the columns in use become dense.
        """
        if not sparse.issparse(self.X):
            return self._transposed, subsets
        used, renumbered = np.unique(subsets.columns, return_inverse=True)
        return np.ascontiguousarray(self.X[:, used].toarray().T), Subsets(renumbered, subsets.offsets)

    @cached_property
    def _transposed(self) -> NDArray[np.float64]:
        return np.require(self.X.T, requirements=["C", "W"])  # A read-only array would compile kernels again.


@dataclass(frozen=True, eq=False)
class HeldOut:
    """An evaluator's answers: one row for each subset, one column for each of `FoldedData.test_rows`.

    Attributes
    ----------
    predictions : array of shape (n_subsets, n_test_rows)
        Class codes, or a regressor's values: the very ones that the estimator would predict.
    shares : array of shape (n_subsets, n_test_rows), optional
        The probability given to the true class.
    margins : array of shape (n_subsets, n_test_rows), optional
        The distance to the other classes less the distance to the true one, in the units of `X`, and infinite
        where the training rows lack either. Only classifiers that measure distances have one. It needs `shares`.
    probabilities : array of shape (n_subsets, n_test_rows, n_classes), optional
    """

    predictions: NDArray[Any]
    shares: NDArray[Any] | None = None
    margins: NDArray[Any] | None = None
    probabilities: NDArray[Any] | None = None

    def __post_init__(self) -> None:
        # A sum's last digit depends on the layout in memory, which would depend on how threads shared the batch.
        for name, answers in vars(self).items():
            if isinstance(answers, np.ndarray):
                object.__setattr__(self, name, np.ascontiguousarray(answers))


class Evaluator(Protocol):
    """Cross-validated predictions for batches of subsets, prepared once for one `FoldedData`.

    Several threads call it at once, so it should release the GIL and share no scratch space. A subset's
    answer must not depend on the rest of its batch.

    It may state any of the `Traits` as attributes.
    """

    def __call__(self, subsets: Subsets, *, soft: bool, probabilities: bool) -> HeldOut:
        """Predict every test row. `soft` asks for shares and margins, `probabilities` for those."""
        ...


@dataclass(frozen=True)
class Traits:
    """What an evaluator states of itself, and what holds if it does not.

    Attributes
    ----------
    exact : bool
        Whether its answers are the estimator's own. If not, it only guides a search, whose finalists are refitted.
    finalists : int
        How many of a stand-in's best subsets are refitted. With 0, its own ranking stands, under any scorer.
    evaluations : int, optional
        The default budget of a search that begins at an anchor.
    patience : int, optional
        With margins, the default search ends once so many subsets in a row have gained next to nothing.
    takes_weights : bool
        Whether it fits with `FoldedData.weights`, as the estimator would.
    takes_raw_columns : bool
        Whether it reads `FoldedData.table`, and so can answer where that has text or gaps.
    priors : tuple of str
        The priors that suit its estimator, in place of the selector's defaults.
    has_margins : bool
        Whether it gives margins, which earn a longer default search.
    decides_by_log_odds : bool
        Whether the estimator's `decision_function` is the log-odds of two classes, so that probabilities rank alike.
    nominal_seconds : float
        The time for one subset on a typical core, worked out from counts and never measured. It sizes the budget.
    advice : str
        How to lower that time, for the refusal of a job that would take hours.
    """

    exact: bool = True
    finalists: int = 3
    evaluations: int | None = None
    takes_weights: bool = False
    takes_raw_columns: bool = False
    priors: tuple[str, ...] = ()
    has_margins: bool = False
    decides_by_log_odds: bool = False
    nominal_seconds: float = 0.0
    advice: str = "Use fewer rows or evaluations."
    patience: int | None = None

    @classmethod
    def of(cls, evaluator: Evaluator | None) -> Traits:
        return cls(**{trait.name: getattr(evaluator, trait.name, trait.default) for trait in fields(cls)})  # type: ignore[arg-type]
