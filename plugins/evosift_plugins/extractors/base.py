"""What the extractors share: input checks, work in chunks, and feature names."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from evosift import InputError, check_options

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

# Squares of values between these bounds keep their digits, and their sum over any array stays finite.
_SMALLEST_VALUE, LARGEST_VALUE = 1e-140, 1e140
# Rows of these types become float64 a chunk at a time. Any other type is converted whole, to the first.
_TYPES = [np.float64, np.float32, np.int64, np.int32, np.int16, np.uint16, np.int8, np.uint8, np.bool_]


def row_chunks(n_rows: int, width: int, size: int) -> Iterator[slice]:
    """Cut `n_rows` rows of `width` numbers into runs of about `size` numbers."""
    step = max(1, size // width)
    return (slice(start, start + step) for start in range(0, n_rows, step))


def centred_chunks(X: Floats, origin: Floats, least_rows: int = 1) -> Iterator[Floats]:
    """Yield `X - origin` in runs of rows that stay in the cache. Each overwrites the one before."""
    memory = np.empty_like(X[: max(least_rows, 2**18 // X.shape[1])], dtype=np.float64)
    for rows in row_chunks(len(X), 1, len(memory)):
        yield np.subtract(X[rows], origin, out=memory[: len(X) - rows.start])


def column_means(X: Floats) -> Floats:
    """Return the means, exact for constant columns and accurate far from the origin."""
    first = X[0].astype(np.float64)
    return first + sum(np.ones(len(chunk)) @ chunk for chunk in centred_chunks(X, first)) / len(X)


def check_values(X: Floats, squares: float | None = None) -> None:
    """Refuse values that are missing or too large to square. The sum of their `squares` spares a pass over them."""
    if X.dtype.kind != "f" or (float(np.einsum("ij,ij", X, X)) if squares is None else squares) < LARGEST_VALUE**2:
        return
    ordinary = np.abs(X) < np.float64(LARGEST_VALUE)
    if not ordinary.all():
        row, column = np.unravel_index(ordinary.argmin(), X.shape)
        raise InputError(
            f"This extractor cannot take NaN, infinity or values past {LARGEST_VALUE:g}, and row {row}, "
            f"column {column} is {X[row, column]}: fill in or drop such values first."
        )


def feature_indices(indices: ArrayLike, n_features: int) -> Indices:
    """Return `indices`, given as positions or as a mask, as positions among `n_features`."""
    try:
        return np.arange(n_features)[np.ravel(indices) if np.size(indices) else slice(0)]
    except IndexError as error:
        raise InputError(f"Give positions among the {n_features} output features: {error}.") from None


class DenseExtractor(TransformerMixin, BaseEstimator):
    """A transformer of dense rows that names its features."""

    n_features_in_: int

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Return the name of each output feature."""
        # This public method is scikit-learn's check that we are fitted and that `input_features` agree.
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return np.asarray(self._names(), dtype=object)

    def _names(self) -> list[str]:
        raise NotImplementedError

    def _rows(self, X: Any, *, reset: bool) -> Floats:
        if sparse.issparse(X):
            raise InputError(
                f"{type(self).__name__} cannot take sparse input: make it dense, or use the extractor 'none'."
            )
        # scikit-learn would check a DataFrame column by column, which on images takes longer than the transform.
        if hasattr(X, "columns") and X.shape[0] and X.shape[1] and (values := np.asarray(X)).dtype in _TYPES:
            validate_data(self, X, reset=reset, skip_check_array=True)
            return values
        return validate_data(self, X, reset=reset, dtype=_TYPES, ensure_all_finite=False)


class LinearExtractor(DenseExtractor):
    """A transformer of finite rows whose features are inner products with atoms."""

    _checks_values_itself = False

    def _training_rows(self, X: Any) -> Floats:
        check_options(self)
        rows = self._rows(X, reset=True)
        if len(rows) < 2:
            raise InputError(f"{type(self).__name__} cannot be fitted on 1 sample: give it two rows or more.")
        largest = np.abs(rows[0], dtype=np.float64).max()
        if largest < _SMALLEST_VALUE:  # The first row nearly always settles it.
            largest = max(float(rows.max()), -float(rows.min()))
        if 0 < largest < _SMALLEST_VALUE:
            raise InputError(
                f"{type(self).__name__} cannot square values under {_SMALLEST_VALUE:g}, and the largest is "
                f"{largest:g}: scale them up."
            )
        if not self._checks_values_itself:
            check_values(rows)
        return rows

    def _new_rows(self, X: Any) -> Floats:
        check_is_fitted(self)
        rows = self._rows(X, reset=False)
        check_values(rows)
        return rows

    def _features(self, X: Any, n_features: int) -> Floats:
        """Check the argument of `inverse_transform`."""
        features = check_array(X, dtype=np.float64)
        if features.shape[1] != n_features:
            raise InputError(
                f"inverse_transform got {features.shape[1]} columns: give it all {n_features} output "
                "features, with zeros for those left out."
            )
        return features
