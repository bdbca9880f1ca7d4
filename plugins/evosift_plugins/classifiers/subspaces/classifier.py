"""The nearest feature line and plane classifiers of the thesis (section 2.4)."""

from collections.abc import Sequence
from itertools import count
from math import comb
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray

from evosift import Count, InputError, check_options
from evosift.scoring import FoldedData, Split, Subsets
from evosift_plugins.classifiers.parametric.base import dense_for
from evosift_plugins.classifiers.prototypes import PrototypeClassifier, as_one_split
from evosift_plugins.classifiers.subspaces.evaluator import USUAL_WIDTH, SubspaceEvaluator

_MOST_SECONDS = 3600


def _refuse_hours(evaluator: SubspaceEvaluator, width: int, n_queries: int) -> None:
    if (seconds := evaluator.seconds(width)) > _MOST_SECONDS:
        raise InputError(
            f"Classifying {n_queries:,} rows would take about {seconds / 3600:,.1f} hours. {evaluator.advice}"
        )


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

    def refuse_if_too_long(self, y: NDArray[Any], splits: Sequence[Split]) -> None:
        """Raise if classifying the test rows of `splits`, by a usual number of features, would take hours."""
        classes, codes = np.unique(y, return_inverse=True)
        data = FoldedData(np.empty((0, USUAL_WIDTH)), codes, classes, splits)
        _refuse_hours(self.evaluator(data), USUAL_WIDTH, len(data.test_rows))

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
        _refuse_hours(evaluator, width, n_queries)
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

    Notes
    -----
    Lines fill the gaps between the training rows, or prototypes, and run on beyond them. That helps when a class has
    few rows in many dimensions. With many rows in few dimensions, some line of a far class passes close to every query,
    and `nn` or the option `nearest` does better. `predict_proba` gives each class's share of the votes, and
    `nearest_distances` the distances and classes of the lines that vote.

    **Method.** With D for squared distances, a query z lies this far from the line through a and b:

        distance^2 = D(z, a) - (D(z, a) + D(a, b) - D(z, b))^2 / (4 D(a, b))

    That costs a few operations at any dimension, but loses digits near zero. So it only screens, with a bound on its
    error, and the few candidates that remain are measured from their coordinates in float64. Squared distances are then
    rounded to 36 bits, so that those which are equal on paper tie. A row's margin, which the default fitness reads, is
    its distance to the nearest line of another class less that to the nearest of its own.

    **Small classes.** `nearest` must leave a class enough lines for a majority of `k`, which takes 3 with `k=5`. With
    two photographs of each person, the nearest line alone decides. A class much smaller than the rest can still be
    outvoted.

    **Degenerate cases.** A constant or repeated column fills no further dimension. A direction or a distance counts as
    zero below 1e-11 of the vectors that it comes from, and a whole dimension below 1e-9. A value over 1e140 times the
    usual one is refused.

    **Cost.** Each query meets n (n - 1) / 2 lines in a class of n rows, which suits classes of up to about a thousand.
    Beyond that, set `nearest`: a k-d tree then finds those rows, exactly. Memory grows with the rows, never with lines
    times queries, and sparse input becomes dense in the columns in use.

    The cost is worked out from these counts before anything runs, and sizes a search's default budget. Work that would
    take hours is refused. The estimate is usually within a factor of 1.5, and too high where many rows lie near a few
    dimensions. It cannot foresee data that defeats the screen and runs ten to some hundred times slower: many tied
    distances, columns whose scales differ a millionfold, or just one dimension more than a line has.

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

    Notes
    -----
    The method, the margins and the limits are those of `nfl`, with planes in place of lines. With `k=5`, `nearest` must
    be at least 4. Each query meets n (n - 1) (n - 2) / 6 planes in a class of n rows, so set `nearest` for classes of
    more than a hundred or two.

    The span holds the origin, and reproduces the thesis's curves. The affine plane is the default because it does not
    depend on the origin, and does far better in few dimensions.

    In two dimensions every plane passes through the query, so what is measured depends on how many dimensions the
    training rows fill:

        ========== ============== ================
        Dimensions plane=affine   plane=span
        ========== ============== ================
        0 or 1     points         points
        2          lines          spans of one row
        3          planes         spans of two
        4 or more  planes         spans of three
        ========== ============== ================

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
