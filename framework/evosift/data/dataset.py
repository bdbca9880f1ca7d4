"""What a dataset plugin returns, and what a reader of new rows takes and returns."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift.data.arrays import is_frame, take_rows
from evosift.data.signals import channel_names, channels_last, sample_names
from evosift.data.task_rule import default_scoring, is_regression
from evosift.errors import InputError

_HASHED_AT_ONCE = 2**20


@dataclass(frozen=True, kw_only=True)
class Layout:
    """What a reader must know to give new rows the columns of a `Dataset`, whose fields these are.

    It is plain data: `Layout(**json.loads(json.dumps(dataclasses.asdict(layout)))) == layout`.
    """

    feature_names: tuple[str, ...]
    text_columns: tuple[str, ...] = ()
    sample_shape: tuple[int, ...] | None = None
    task: Literal["classification", "regression"] = "classification"
    n_side_columns: int = 0
    target_name: str = "class"
    reading: dict[str, Any] = field(default_factory=dict)
    rate: float | None = None
    channels: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        for name in ("feature_names", "text_columns", "sample_shape", "channels"):  # JSON gives them back as lists.
            if getattr(self, name) is not None:
                object.__setattr__(self, name, tuple(getattr(self, name)))


@dataclass(frozen=True, eq=False)
class NewRows:
    """Every row of a new source, in its order, with the columns of a `Layout`.

    Attributes
    ----------
    X : array or DataFrame of shape (n_samples, n_features)
        Of the same type as `Dataset.X`.
    ids : array of shape (n_samples,)
        What the source calls each row: an identifier, a file name, or its number counted from 1.
    y : array, optional
        The labels, if the source has any: one for each row, or for each of `labelled`.
    notes : tuple of str
        Sentences that the user must see.
    labelled : array of int, optional
        The ascending positions of the rows that have a label, unless all do.
    weights : array, optional
        How much each label of `y` counts in a score.
    recordings : array of shape (n_samples,), optional
        The recording that each row is a window of.
    groups : array of shape (n_samples,), optional
        Rows of one group, such as a patient, count as one unit in the interval of a score.
    """

    X: Any
    ids: NDArray[Any]
    y: NDArray[Any] | None = None
    notes: tuple[str, ...] = ()
    labelled: NDArray[np.intp] | None = None
    weights: NDArray[np.float64] | None = None
    recordings: NDArray[Any] | None = None
    groups: NDArray[Any] | None = None

    @property
    def units(self) -> NDArray[Any] | None:
        """What holds rows together: their groups, or else their recordings."""
        return self.recordings if self.groups is None else self.groups

    def of_labelled(self, by_row: Any) -> Any:
        """Return the part of a table or an array that belongs to the rows with a label."""
        return by_row if self.labelled is None else take_rows(by_row, self.labelled)


@dataclass(frozen=True, kw_only=True, eq=False)
class Dataset:
    """Labelled rows, and what a study must know to treat them properly.

    Attributes
    ----------
    X : array, sparse matrix or DataFrame of shape (n_samples, n_features)
        Numbers, with NaN for missing ones. A signal or an image is one flattened row. Only a table that
        has `text_columns` stays a pandas DataFrame.
    y : array of shape (n_samples,)
        Class labels, or numbers for regression.
    feature_names : tuple of str
        One distinct name for each column.
    text_columns : tuple of str
        The names of the columns that hold categories as text, with NaN for missing ones.
    groups : array of shape (n_samples,), optional
        Rows of one group, such as a patient, never lie on both sides of a split.
    weights : array of shape (n_samples,), optional
        How much each row counts, in fitting and in every score.
    ids : array of shape (n_samples,), optional
        What the source calls each row, such as a file's name. It is written beside the held-out predictions.
    recordings : array of shape (n_samples,), optional
        The recording that each row is a window of. The result is then given by recording too.
    clues : dict
        Columns that are no features but may show how rows depend on each other, such as dates and identifiers.
    keep : tuple of str
        Features that stay features although they look like a clock or a subject's code.
    group_copies : bool
        Whether equal rows that chance does not explain stay in one fold.
    kind : {"table", "signals", "images"}
        Tables are standardised by default; signals and images keep their units.
    sample_shape : tuple of int, optional
        `(length,)` or `(length, channels)` of a signal, `(height, width)` or `(height, width, channels)`
        of an image. A row, less its side columns, is that array flattened in C order, so channels come last.
        A signal that is shorter than `length` ends in NaN.
    rate : float, optional
        A signal's samples a second.
    channels : tuple of str
        The name of each channel of a signal. The default is ch0, ch1 and so on, or none for a single channel.
    task : {"classification", "regression"}
        The default is classification, as a guess.
    task_is_guessed : bool
        Whether a named scorer may overrule `task` for whole numbers, as it does for a bare array of them.
    scoring : str
        The scikit-learn scorer that suits the data. The default is accuracy, or r2 for regression.
    test_mask : bool array of shape (n_samples,), optional
        The test rows of the dataset's own train/test split.
    n_side_columns : int
        So many last columns bypass the extractor, as RR intervals beside a heartbeat do.
    target_name : str
        What `y` is called in the source.
    notes : tuple of str
        Sentences that the reader of a result must see, such as rows that were left out.
    reading : dict
        JSON values that the dataset's reader needs to read new rows alike, such as the length of a window.
        "missing" may list further marks of a missing value, which a stored model honours too, and "reader" may name
        the reader.
    """

    MOST_LEVELS: ClassVar[int] = 50
    """A text column becomes at most so many one-hot columns."""

    X: Any
    y: NDArray[Any]
    feature_names: tuple[str, ...]
    text_columns: tuple[str, ...] = ()
    groups: NDArray[Any] | None = None
    weights: NDArray[np.float64] | None = None
    ids: NDArray[Any] | None = None
    recordings: NDArray[Any] | None = None
    clues: dict[str, NDArray[Any]] = field(default_factory=dict)
    keep: tuple[str, ...] = ()
    group_copies: bool = True
    kind: Literal["table", "signals", "images"] = "table"
    sample_shape: tuple[int, ...] | None = None
    rate: float | None = None
    channels: tuple[str, ...] = ()
    task: Literal["classification", "regression"] = None  # type: ignore[assignment]
    task_is_guessed: bool = False
    scoring: str = ""
    test_mask: NDArray[np.bool_] | None = None
    n_side_columns: int = 0
    target_name: str = "class"
    notes: tuple[str, ...] = ()
    reading: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        n_rows, n_columns = self.X.shape
        by_row = {name: getattr(self, name) for name in ("y", "groups", "weights", "ids", "recordings", "test_mask")}
        for name, values in [*by_row.items(), *self.clues.items()]:
            if values is not None and len(values) != n_rows:
                raise InputError(f"The dataset has {n_rows} rows but {len(values)} values in {name}.")
        if len(set(self.feature_names)) != n_columns or len(self.feature_names) != n_columns:
            raise InputError(f"The dataset needs one distinct name for each of its {n_columns} columns.")
        if self.text_columns and tuple(getattr(self.X, "columns", ())) != tuple(self.feature_names):
            raise InputError("A dataset with text columns needs a DataFrame with the feature names as X.")
        if is_frame(self.X) and not self.text_columns:
            try:
                object.__setattr__(self, "X", self.X.to_numpy(np.float64, na_value=np.nan))
            except (TypeError, ValueError) as error:
                raise InputError(f"The dataset holds more than numbers ({error}): name its text_columns.") from error
        if self.kind == "signals" and self.sample_shape is not None:
            object.__setattr__(self, "channels", channel_names(self.channels, self.sample_shape))
        if self.task is None:
            object.__setattr__(self, "task", "classification")
            object.__setattr__(self, "task_is_guessed", True)
        if not self.scoring:
            object.__setattr__(self, "scoring", default_scoring(self.task == "regression"))

    @classmethod
    def of_signals(cls, X: Any, y: Any, *, channels: Sequence[str] = (), **others: Any) -> Dataset:
        """Make a dataset of rows x channels x time: an array, or a list of arrays of unequal lengths.

        `others` are further fields, such as `rate` and `groups`.
        """
        return cls.of_series(channels_last(X), np.asarray(y), channels=channels, **others)

    @classmethod
    def of_series(cls, X: NDArray[Any], y: NDArray[Any], *, channels: Sequence[str] = (), **others: Any) -> Dataset:
        """Make a dataset of an array of rows x time x channels, the order in which files hold samples."""
        shape = X.shape[1:] if X.shape[2] > 1 else X.shape[1:2]
        names = channel_names(channels, shape)
        if "task" not in others:
            others |= {"task": "regression" if is_regression(y, None) else "classification", "task_is_guessed": True}
        columns = sample_names(shape[0], names)
        flat = X.reshape(len(X), -1)
        return cls(X=flat, y=y, feature_names=columns, kind="signals", sample_shape=shape, channels=names, **others)

    def scored_by(self, scoring: Any) -> Dataset:
        """Return the dataset with the task that a scorer calls for, if its own was a guess."""
        if not (self.task_is_guessed and isinstance(scoring, str)):
            return self
        task: Any = "regression" if is_regression(self.y, scoring) else "classification"
        if task == self.task:
            return self
        return replace(self, task=task, scoring=scoring, notes=(*self.notes, f"The scorer {scoring} makes it {task}."))

    def take(self, rows: NDArray[np.intp]) -> Dataset:
        """Return some of the rows, as a dataset with no split of its own."""
        by_row = {name: getattr(self, name) for name in ("y", "groups", "weights", "ids", "recordings")}
        taken: dict[str, Any] = {name: np.asarray(own)[rows] for name, own in by_row.items() if own is not None}
        clues = {name: own[rows] for name, own in self.clues.items()}
        return replace(self, X=take_rows(self.X, rows), clues=clues, test_mask=None, **taken)

    @property
    def layout(self) -> Layout:
        """The columns, without the rows."""
        return Layout(**{item.name: getattr(self, item.name) for item in fields(Layout)})

    def fingerprint(self) -> str:
        """Return a SHA-256 digest of the values, labels, groups, split and weights."""
        digest = hashlib.sha256(repr(self.X.shape).encode())
        if sparse.issparse(self.X):
            matrix = sparse.csr_array(self.X).sorted_indices()
            parts = [matrix.indptr, matrix.indices, matrix.data]
        elif self.text_columns:
            parts = [self.X.drop(columns=list(self.text_columns))]
            for name in self.text_columns:
                words = self.X[name].to_numpy(dtype=object, na_value=None).tolist()
                digest.update(repr((self.feature_names.index(name), words)).encode())
        else:
            parts = [self.X]
        for part in parts:
            values = part.to_numpy(np.float64, na_value=np.nan) if is_frame(part) else part
            for rows in np.array_split(values, values.size // _HASHED_AT_ONCE + 1):
                digest.update(np.ascontiguousarray(rows, dtype=np.float64).data)
        for values in (self.y, self.groups, self.test_mask):
            digest.update(repr(None if values is None else np.asarray(values).tolist()).encode())
        if self.weights is not None:
            digest.update(np.ascontiguousarray(self.weights, dtype=np.float64).data)
        return digest.hexdigest()
