"""The nearest neighbour classifier of the thesis (section 2.4.1)."""

from typing import Any, Literal, Self
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils import check_array

from evosift import Count, InputError, check_options
from evosift.scoring import HeldOut
from evosift_plugins.classifiers.prototypes import PrototypeClassifier

# Search structures are rebuilt from the fitted attributes, and so are kept out of what is saved with a model.
_prototypes: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


class NearestNeighborClassifier(PrototypeClassifier):
    """Vote among the k nearest training rows, by Euclidean distance.

    Equal distances go to the earlier row, and a tied vote to the first class in sorted order.

    Parameters
    ----------
    k : int
        The number of neighbours. With fewer training rows, all of them vote.
    weights : {"uniform", "distance"}
        Whether votes are equal, or weighted by inverse distance.

    Notes
    -----
    Distances depend on the columns' units, so scale columns that have different ones. For a continuous target, a
    selector replaces `nn` by scikit-learn's `KNeighborsRegressor`.

    On rows sorted by label, with columns of few values, the rule for ties would hand nearly every vote to the first
    label. The selector, the command and `pipeline_for` then shuffle the rows, for `KNeighborsRegressor` too. The
    classifier's own `fit` keeps their order, and so does `evaluate` for one that you wrote into a Pipeline. A note says
    which happened.

    The compiled evaluator gives the answers of `predict`, on any splits; a subclass does not get it. Distances are
    screened in 16-bit integers and float32, and close calls are settled in float64.

    For the default fitness, a row's margin is its mean distance to the three nearest rows of other classes, less that
    to the three nearest of its own. There, and only there, rows whose distances in d columns differ by less than
    sqrt(d) / 14,000 of the data's radius may stand in for each other.

    Examples
    --------
    >>> NearestNeighborClassifier(k=1).fit([[0], [1], [5]], ["a", "a", "b"]).predict([[4]]).tolist()
    ['b']
    """

    def __init__(self, *, k: Count = 5, weights: Literal["uniform", "distance"] = "uniform") -> None:
        self.k = k
        self.weights = weights

    def fit(self, X: Any, y: Any) -> Self:
        """Keep the training rows."""
        check_options(self)
        self._keep(X, y)
        _prototypes.pop(self, None)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class with the most votes."""
        codes = self._vote(X, probabilities=False).predictions[0]
        return self.classes_[codes]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each class's share of the votes."""
        table = self._vote(X, probabilities=True).probabilities
        assert table is not None
        return table[0]

    def as_regressor(self) -> KNeighborsRegressor:
        """Return the estimator that takes this one's place when the target is continuous."""
        return KNeighborsRegressor(self.k, weights=self.weights)

    def _vote(self, X: Any, *, probabilities: bool) -> HeldOut:
        from evosift_plugins.classifiers.neighbors.evaluator import Prototypes  # numba is slow to import.

        X = self._queries(X)
        if self not in _prototypes:
            check_options(self)
            if not self.has_sound_state():
                raise InputError("The classifier's stored rows and classes do not match: fit it again.")
            rows = check_array(self.prototypes_, dtype=np.float64, accept_sparse="csr")
            _prototypes[self] = Prototypes(rows, self.codes_.astype(np.intp), self.classes_)
        return _prototypes[self].vote(X, min(self.k, len(self.codes_)), self.weights == "distance", probabilities)
