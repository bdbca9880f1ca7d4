"""The extractor that extracts nothing."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from evosift_plugins.extractors.base import Floats, feature_indices

_ANY_NUMBERS: dict[str, Any] = {"accept_sparse": True, "ensure_all_finite": False}


class Identity(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Leave the columns as they are.

    Names are kept, and sparse matrices and missing values pass through.
    """

    keeps_columns = True

    def fit(self, X: Any, y: Any = None) -> Self:
        """Note the number and names of the columns."""
        validate_data(self, X, **_ANY_NUMBERS)
        self.features_are_fixed_ = True
        return self

    def transform(self, X: Any) -> Any:
        """Return the values of `X`."""
        check_is_fitted(self)
        return validate_data(self, X, reset=False, **_ANY_NUMBERS)

    def inverse_transform(self, X: Any) -> Any:
        """Return the values of `X`."""
        return check_array(X, **_ANY_NUMBERS)

    def atoms(self, indices: ArrayLike) -> Floats:
        """Return for each given feature a row with 1 in its column and 0 elsewhere."""
        check_is_fitted(self)
        columns = feature_indices(indices, self.n_features_in_)
        return (columns[:, None] == np.arange(self.n_features_in_)).astype(np.float64)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
