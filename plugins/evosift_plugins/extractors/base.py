"""What the linear extractors share: input checks, work in chunks, and feature names."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from evosift import InputError, check_options

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

# Squares of such values, summed over any array that fits in memory, stay finite.
_LARGEST_VALUE = 1e140


def row_chunks(n_rows: int, width: int, size: int = 2**20) -> Iterator[slice]:
    """Cut `n_rows` rows of `width` numbers into runs of about `size` numbers."""
    step = max(1, size // width)
    return (slice(start, start + step) for start in range(0, n_rows, step))


def map_rows(function: Callable[[Floats], Floats], X: Floats, width: int, size: int = 2**20) -> Floats:
    """Apply `function`, which returns `width` columns, to chunks of the rows of `X`."""
    result = np.empty((len(X), width))
    for rows in row_chunks(len(X), X.shape[1], size):
        result[rows] = function(X[rows])
    return result


def column_means(X: Floats) -> Floats:
    """Return the means, exact for constant columns and accurate far from the origin."""
    first = X[0].astype(np.float64)
    chunks = row_chunks(len(X), X.shape[1], size=2**15)
    return first + sum((X[rows] - first).sum(axis=0) for rows in chunks) / len(X)


def feature_indices(indices: ArrayLike, n_features: int) -> Indices:
    """Return `indices`, given as positions or as a mask, as positions among `n_features`."""
    try:
        return np.arange(n_features)[np.ravel(indices) if np.size(indices) else slice(0)]
    except IndexError as error:
        raise InputError(f"Give positions among the {n_features} output features: {error}.") from None


class LinearExtractor(TransformerMixin, BaseEstimator):
    """A transformer of dense, finite rows whose features are inner products with atoms."""

    n_features_in_: int

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> NDArray[np.object_]:
        """Return the name of each output feature."""
        # This public method is scikit-learn's check that we are fitted and that `input_features` agree.
        OneToOneFeatureMixin.get_feature_names_out(self, input_features)
        return np.asarray(self._names(), dtype=object)

    def _names(self) -> list[str]:
        raise NotImplementedError

    def _training_rows(self, X: Any) -> Floats:
        check_options(self)
        rows = self._rows(X, reset=True)
        if len(rows) < 2:
            raise InputError(f"{type(self).__name__} cannot be fitted on 1 sample: give it two rows or more.")
        return rows

    def _new_rows(self, X: Any) -> Floats:
        check_is_fitted(self)
        return self._rows(X, reset=False)

    def _rows(self, X: Any, *, reset: bool) -> Floats:
        name = type(self).__name__
        if sparse.issparse(X):
            raise InputError(f"{name} cannot take sparse input: make it dense, or use the extractor 'none'.")
        # scikit-learn would check a DataFrame column by column, which on images takes longer than the transform.
        if hasattr(X, "columns") and X.shape[0] and X.shape[1] and (values := np.asarray(X)).dtype == np.float64:
            validate_data(self, X, reset=reset, skip_check_array=True)
            X = values
        else:
            X = validate_data(self, X, reset=reset, dtype=[np.float64, np.float32], ensure_all_finite=False)
        if not (float(X.min()) > -_LARGEST_VALUE and float(X.max()) < _LARGEST_VALUE):
            row, column = np.argwhere(~(np.abs(X, dtype=np.float64) < _LARGEST_VALUE))[0]
            raise InputError(
                f"{name} cannot take NaN, infinity or values past {_LARGEST_VALUE:g}, and row {row}, "
                f"column {column} is {X[row, column]}: fill in or drop such values first."
            )
        return X

    def _features(self, X: Any, n_features: int) -> Floats:
        """Check the argument of `inverse_transform`."""
        features = check_array(X, dtype=np.float64)
        if features.shape[1] != n_features:
            raise InputError(
                f"inverse_transform got {features.shape[1]} columns: give it all {n_features} output "
                "features, with zeros for those left out."
            )
        return features
