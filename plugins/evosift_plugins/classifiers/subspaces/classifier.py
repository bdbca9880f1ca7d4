"""The nearest feature line and plane classifiers of the thesis (section 2.4)."""

from itertools import count
from math import comb
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from evosift import Count, InputError, check_options
from evosift.scoring import FoldedData, Subsets
from evosift_plugins.classifiers.parametric.base import dense_for
from evosift_plugins.classifiers.prototypes import PrototypeClassifier, as_one_split
from evosift_plugins.classifiers.subspaces.evaluator import SubspaceEvaluator

_MOST_SECONDS = 3600


class _SubspaceClassifier(PrototypeClassifier):
    _vertices: ClassVar[int]
    k: int
    nearest: int | None

    def fit(self, X: Any, y: Any) -> Self:
        """Keep the training rows."""
        self._check_options()
        self._keep(X, y)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Return the class with the most votes."""
        evaluator, columns = self._prepare(X)
        return self.classes_[evaluator(columns, soft=False, probabilities=False).predictions[0]]

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """Return each class's share of the votes."""
        evaluator, columns = self._prepare(X)
        table = evaluator(columns, soft=False, probabilities=True).probabilities
        assert table is not None
        return table[0]

    def nearest_distances(self, X: Any) -> tuple[NDArray[np.float64], NDArray[Any]]:
        """Return the distances to the k nearest lines or planes, nearest first, and their classes.

        Both have shape (n_samples, k), or fewer columns if the training rows give fewer than k.
        """
        evaluator, columns = self._prepare(X)
        distances, codes = evaluator.nearest_flats(columns)
        return distances[0], self.classes_[codes[0]]

    def evaluator(self, data: FoldedData) -> SubspaceEvaluator:
        """Return the evaluator that predicts on `data`'s splits as this classifier would."""
        self._check_options()
        return SubspaceEvaluator(data, self.k, self._vertices, self._spans(), self.nearest)

    def _spans(self) -> bool:
        return False

    def _check_options(self) -> None:
        check_options(self)
        if self.nearest is not None and 2 * comb(self.nearest, self._vertices) <= self.k:
            enough = next(size for size in count() if 2 * comb(size, self._vertices) > self.k)
            raise InputError(
                f"nearest={self.nearest} leaves no class a majority of k={self.k} votes: use nearest={enough} or more."
            )

    def _prepare(self, X: Any) -> tuple[SubspaceEvaluator, Subsets]:
        X = self._queries(X)
        n_queries, width = X.shape
        data = as_one_split(dense_for(self, self.prototypes_), self.codes_, self.classes_, dense_for(self, X))
        evaluator = self.evaluator(data)
        if (seconds := evaluator.seconds(width)) > _MOST_SECONDS:
            raise InputError(
                f"Classifying {n_queries:,} rows would take about {seconds / 3600:,.1f} hours. {evaluator.advice}"
            )
        return evaluator, Subsets.of([range(width)])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = self._spans()  # In two dimensions a span measures only angles.
        return tags


class NearestFeatureLineClassifier(_SubspaceClassifier):
    """Vote among the k nearest lines through two training rows of one class.

    Equal distances go to the line with the earlier row, and a tied vote to the first class in sorted order.
    Points stand in for lines where two rows coincide, a class has one row, or the rows fill one dimension.

    Parameters
    ----------
    k : int
        The number of lines that vote. Fewer do where the median class has too few for a majority.
    nearest : int, optional
        Use only the lines among each query's so many nearest rows of each class.

    Examples
    --------
    >>> X, y = [[0, 0], [1, 0], [8, 2], [8, 3]], ["a", "a", "b", "b"]
    >>> NearestFeatureLineClassifier(k=1).fit(X, y).predict([[6, 1]]).tolist()
    ['a']
    """

    _vertices = 2

    def __init__(self, *, k: Count = 5, nearest: Count | None = None) -> None:
        self.k = k
        self.nearest = nearest


class NearestFeaturePlaneClassifier(_SubspaceClassifier):
    """Vote among the k nearest planes through three training rows of one class.

    Equal distances go to the plane with the earlier row, and a tied vote to the first class in sorted order.
    Lines or points stand in for planes where three rows are collinear, a class has fewer than three rows, or
    the rows fill so few dimensions that all planes are the same.

    Parameters
    ----------
    k : int
        The number of planes that vote. Fewer do where the median class has too few for a majority.
    plane : {"affine", "span"}
        The plane through the three rows, or their linear span, as in Eq. 21 of the thesis.
    nearest : int, optional
        Use only the planes among each query's so many nearest rows of each class.

    Examples
    --------
    >>> X, y = [[0, 0, 0], [1, 0, 0], [0, 1, 0], [5, 5, 3]], ["a", "a", "a", "b"]
    >>> distances, classes = NearestFeaturePlaneClassifier().fit(X, y).nearest_distances([[5, 5, 1]])
    >>> distances.tolist(), classes.tolist()
    ([[1.0, 2.0]], [['a', 'b']])
    """

    _vertices = 3

    def __init__(
        self, *, k: Count = 5, plane: Literal["affine", "span"] = "affine", nearest: Count | None = None
    ) -> None:
        self.k = k
        self.plane = plane
        self.nearest = nearest

    def _spans(self) -> bool:
        return self.plane == "span"
