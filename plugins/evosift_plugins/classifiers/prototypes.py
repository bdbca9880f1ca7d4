"""What the classifiers that keep their training rows share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from evosift.scoring import Floats, FoldedData, Indices, Split


def as_one_split(prototypes: Floats, codes: Indices, classes: NDArray[Any], queries: Floats) -> FoldedData:
    """Pose new rows as the test rows of a split, so that an evaluator can classify them."""
    n_rows = len(prototypes) + len(queries)
    columns = np.concatenate([prototypes.T, queries.T], axis=1, out=np.empty((queries.shape[1], n_rows)))
    all_codes = np.concatenate([codes, np.zeros(len(queries), np.intp)])
    return FoldedData(columns.T, all_codes, classes, [Split(n_rows, np.arange(len(prototypes), n_rows))])


class PrototypeClassifier(ClassifierMixin, BaseEstimator):
    """Holds the training rows as `prototypes_`, and their places in `classes_` as `codes_`."""

    ties_by_order = True
    n_features_in_: int

    def has_sound_state(self) -> bool:
        """Tell whether the rows and classes, which may come from a file, match. Kernels check no bounds."""
        if not hasattr(self, "codes_"):  # A selector also stores its classifier unfitted.
            return True
        codes = np.asarray(self.codes_)
        return (
            codes.dtype.kind == "i"
            and (*codes.shape, self.n_features_in_) == self.prototypes_.shape
            and np.array_equal(np.unique(codes), np.arange(len(self.classes_)))
        )

    def _keep(self, X: Any, y: Any) -> None:
        X, y = validate_data(self, X, y, dtype=np.float64, accept_sparse="csr")
        check_classification_targets(y)
        self.prototypes_ = X
        self.classes_, self.codes_ = np.unique(y, return_inverse=True)

    def _queries(self, X: Any) -> Any:
        check_is_fitted(self)
        return validate_data(self, X, dtype=np.float64, accept_sparse="csr", reset=False)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
