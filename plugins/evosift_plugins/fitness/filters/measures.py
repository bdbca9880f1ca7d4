"""The distance, information, dependence and consistency measures (thesis, section 3.1).

Each measure is about 0 for noise and at most 1.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

from evosift import InputError, NonNegative, Problem, Range, check_options
from evosift.genetic import Objective, Ratings, Subset
from evosift.scoring import Floats, Indices
from evosift_plugins.fitness.filters.tables import ColumnTables, Encode, binned, standardised, with_products

Bins = Annotated[int, Range(2, 64)]

_TARGET_BINS = 4
_DEVIATIONS = 2  # Of a cell measure on noise. So many are taken off it, since a search picks the luckiest subset.
_FALSE_ALARMS = 0.25  # How many of a table's columns may be expected to earn the default price by chance.


@dataclass(frozen=True)
class _Measure:
    """A measure on one problem's rows.

    Attributes
    ----------
    encode : callable
    score : callable
        Takes an encoded table, and the columns and offsets of a batch of subsets.
    noise, freedom : float, int
        One column of noise scores about `noise * (chi2 - freedom)`, for chi2 with so many degrees of freedom.
    """

    encode: Encode
    score: Callable[[NDArray[Any], Indices, Indices], Floats]
    noise: float
    freedom: int


@dataclass(frozen=True, kw_only=True)
class _Filter:
    price: NonNegative | None = None

    def __post_init__(self) -> None:
        check_options(self)

    def prepare(self, problem: Problem) -> Objective:
        measure, price = self._measure(problem), self.price
        tables = ColumnTables(problem.numbers, measure.encode)
        if price is None:
            lucky = special.chdtri(measure.freedom, _FALSE_ALARMS / problem.space.n_units)
            price = measure.noise * (lucky - measure.freedom)

        def objective(subsets: Sequence[Subset]) -> Ratings:
            parts = tables.covering(problem.columns(subsets))
            scores = np.concatenate([measure.score(table, part.columns, part.offsets) for table, part in parts])
            return Ratings(scores - price * problem.loads(subsets), scores)

        return objective

    def _measure(self, problem: Problem) -> _Measure:
        raise NotImplementedError


@dataclass(frozen=True, kw_only=True)
class Distance(_Filter):
    """A filter: how far apart the class means lie, by the Mahalanobis distance.

    Parameters
    ----------
    price : float, optional
        What a feature must add to the measure. By default, about what the luckiest column of noise would.

    Notes
    -----
    The measure is the mean of `1 - exp(-D^2 / 8)` over pairs of classes, weighted by the product of their sizes a and
    b. For n rows in K classes, columns of rank r, the scatter W within classes and the difference m of two means:

        D^2 = (n - K - r - 1) m' inv(W) m - r (1/a + 1/b)

    or 0 if that is negative. The expression is unbiased for Gaussian classes with one covariance. It sees linear
    effects, and takes the quartiles of a continuous target for classes.

    **All four filters** judge a subset as a whole, so a copy of a chosen column adds nothing. Each is at most 1, is
    near 0 for noise, and does not depend on a column's units. The fitness is the measure less `price` for each feature,
    or for each mean cost. The default price is what one column of noise adds with probability 0.25 / D, for D features,
    by the chi-squared approximation. It falls with more rows and rises with more columns.

    - Filters ignore `cv`, `scoring` and row groups. Many rows of one patient count as independent evidence.
    - Gaps take the column's mean (0 in a sparse matrix), and text takes the number of its level.
    - Of a table over 2²² values, dense or sparse, only the columns in use are encoded, a few at a time. A single subset
      of more than 2²⁵ values is refused.
    """

    def _measure(self, problem: Problem) -> _Measure:
        from evosift_plugins.fitness.filters.kernels import separation

        labels, counts = _classes(problem)
        n_rows, freedom = len(labels), len(counts) - 1
        if n_rows < len(counts) + 3:
            raise InputError(
                f"The fitness distance needs {len(counts) + 3} rows for {len(counts)} classes, and there are {n_rows}: "
                "add rows."
            )
        return _Measure(
            with_products(_indicators(labels, counts)),
            lambda *batch: separation(*batch, counts),
            noise=n_rows / (4 * (n_rows**2 - (counts**2).sum())),
            freedom=freedom,
        )


@dataclass(frozen=True, kw_only=True)
class Dependence(_Filter):
    """A filter: the squared multiple correlation of the features with the target.

    Parameters
    ----------
    price : float, optional
        What a feature must add to the measure. By default, about what the luckiest column of noise would.

    Notes
    -----
    The measure is `R^2 - r / (n - 1)`, for n rows and columns of rank r. The second term is the mean R^2 of noise. For
    K classes, R^2 is Pillai's trace over K - 1. It sees linear effects. The price and the limits are those of
    `distance`; with two classes, 200 rows and 100 columns, the default price is 0.041.
    """

    def _measure(self, problem: Problem) -> _Measure:
        from evosift_plugins.fitness.filters.kernels import explained

        labels, counts = _classes(problem)
        n_rows, targets, freedom = len(labels), _indicators(labels, counts), len(counts) - 1
        if problem.regression:
            targets, freedom = sparse.csr_array(standardised(problem.y[None].astype(np.float64))), 1
        return _Measure(
            with_products(targets),
            lambda *batch: explained(*batch, n_rows, freedom),
            noise=1 / ((n_rows - 1) * freedom),
            freedom=freedom,
        )


@dataclass(frozen=True, kw_only=True)
class _CellFilter(_Filter):
    """Rows whose features all fall in the same bins share a cell, and each row is judged by the others there."""

    bins: Bins | Sequence[Bins] = (2, 3, 4, 8)

    def __post_init__(self) -> None:
        super().__post_init__()
        if not np.size(self.bins):
            raise InputError("bins is empty: give at least one number of bins.")

    def _cell_measure(self, problem: Problem, *, logarithmic: bool) -> _Measure:
        from evosift_plugins.fitness.filters.kernels import cell_gains

        labels, counts = _classes(problem)
        order, class_offsets = np.argsort(labels, kind="stable"), np.cumsum([0, *counts], dtype=np.intp)
        bins, shares = np.array(self.bins, np.intp, ndmin=1), counts / len(labels)
        priors = np.where(counts > 1, (counts - 1) / (len(labels) - 1), shares)
        most = float(np.dot(counts, -np.log(priors) if logarithmic else 1 - priors))  # If every class were certain.
        freedom = len(counts) - 1
        noise = 1 / (2 * most) if logarithmic else 1 / (len(labels) * freedom)
        doubt = _DEVIATIONS * np.sqrt(2 * freedom) * noise * most
        return _Measure(
            lambda values: binned(values.take(order, axis=1), bins),
            lambda *batch: cell_gains(*batch, bins, class_offsets, logarithmic, doubt) / most,
            noise,
            freedom,
        )


@dataclass(frozen=True, kw_only=True)
class Information(_CellFilter):
    """A filter: the share of the target's entropy that the binned features remove together.

    Parameters
    ----------
    price : float, optional
        What a feature must add to the measure. By default, about what the luckiest column of noise would.
    bins : int or list of int
        Into how many bins each column is cut. Of several numbers, the best for a subset counts.

    Notes
    -----
    It sees any effect of a few features, XOR included, and takes the quartiles of a continuous target for classes.

    Each column is cut at its quantiles, keeping equal values together, and rows that share all their bins form a cell.
    Counting a row in its own cell would make every large subset look perfect, so it is judged by the others. If m
    others share its cell, s of them of its class, and p is its class's share of all other rows, its chance is
    `q = (s + p) / (m + 1)`. A row that is alone has q = p, and gains nothing.

    The gain is `sum(ln(q / p)) / G` over the rows, with `G = -sum(ln p)`. Its spread on noise is
    `sqrt(2 (K - 1) C) / (2 G)`, for K classes, where C sums `1 - 1/size` over the cells. The measure is the gain less
    twice the spread.

    Cells need several rows each, so it keeps fewer than about log2(rows) features that vary freely. That is too few
    where many features each help a little, as pixels do. Neither feature of an XOR helps alone, so the search has to
    try that very pair, and among many columns it may not. The price and the other limits are those of `distance`.
    """

    def _measure(self, problem: Problem) -> _Measure:
        return self._cell_measure(problem, logarithmic=True)


@dataclass(frozen=True, kw_only=True)
class Consistency(_CellFilter):
    """A filter: how often rows that agree in the binned features agree in their class.

    Parameters
    ----------
    price : float, optional
        What a feature must add to the measure. By default, about what the luckiest column of noise would.
    bins : int or list of int
        Into how many bins each column is cut. Of several numbers, the best for a subset counts.

    Notes
    -----
    The cells, symbols and limits are those of `information`. The gain is `sum(q - p) / sum(1 - p)` over the n rows, and
    its spread on noise is `sqrt(2 (K - 1) C) / (n (K - 1))`. So it counts agreeing pairs of rows, where the classic
    inconsistency rate counts rows outside a cell's majority. A search still finds lucky subsets: on 200 rows of noise,
    the measure can reach about 0.15.
    """

    def _measure(self, problem: Problem) -> _Measure:
        return self._cell_measure(problem, logarithmic=False)


def _classes(problem: Problem) -> tuple[Indices, Indices]:
    """Return each row's class and each class's size. The classes of a continuous target are its quartiles."""
    y = problem.y
    if problem.regression:
        y = binned(y[None].astype(np.float64), np.array([_TARGET_BINS], np.intp))[0, 0]
    _, labels, counts = np.unique(y, return_inverse=True, return_counts=True)
    if len(counts) < 2:
        raise InputError(f"The target is {problem.y[0]} in every row that the search sees: a filter needs it to vary.")
    return labels, counts


def _indicators(labels: Indices, counts: Indices) -> Any:
    """Return one row of unit length for each class, which is zero outside the class."""
    return sparse.csr_array((counts[labels] ** -0.5, (labels, np.arange(len(labels)))))
