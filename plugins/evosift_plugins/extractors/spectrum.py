"""The principal axes of a set of rows, and the rules for how many to keep."""

import numbers
from typing import Annotated, Literal

import numpy as np
from scipy import linalg

from evosift import Count, InputError, Range, Share
from evosift_plugins.extractors.base import Floats, centred_chunks, check_values, column_means

Keep = Count | Share | Literal["mean", "elbow", "significant"] | None
Seed = Annotated[int, Range(0)] | None

MAX_ORDER = 16_384
"""The side of the largest matrix that is diagonalised."""

_EPS = np.finfo(np.float64).eps
# An eigenvalue r times the largest has a relative error near eps / r. The Gram route passes that error on
# to the orthogonality of the axes, which past the stricter bound are made orthogonal again.
_LEAST_COVARIANCE_RATIO = 1e-10
_LEAST_GRAM_RATIO = 1e-5
_N_SHUFFLES = 39
_TEST_LEVEL = 0.05
_MOST_TEST_ROWS = 5_000


def check_order(n_rows: int, n_columns: int) -> None:
    """Refuse rows whose principal axes would take hours."""
    if min(n_rows, n_columns) > MAX_ORDER:
        raise InputError(
            f"Principal components of {n_rows:,} x {n_columns:,} values are past the limit of {MAX_ORDER:,} "
            "on the shorter side: use fewer rows, or approximate_kl with a smaller count for keep."
        )


def principal_axes(X: Floats, most: int | None = None) -> tuple[Floats, Floats, Floats]:
    """Return the mean, the `min(n_rows - 1, n_columns)` variances, falling, and the axes of those above zero.

    Axes past the first `most` may be left out.
    """
    n_rows, n_columns = X.shape
    check_order(n_rows, n_columns)
    with np.errstate(over="ignore", invalid="ignore"):  # `_diagonalise` names the value.
        mean, squares, axes = _wide_axes(X, most) if n_rows <= n_columns else _tall_axes(X)
    real = squares > squares[0] * (max(X.shape) * _EPS) ** 2
    found = slice(len(axes))
    real[found] &= squares[found] > n_rows * rounding_variances(X, mean, axes)
    if not real[found].any():
        raise InputError(f"The {n_rows} training rows are all equal, so they have no components: check them.")
    variances = np.zeros(min(n_rows - 1, n_columns))
    variances[: real.sum()] = squares[real] / (n_rows - 1)
    return mean, variances, axes if real.all() else axes[real[found]]


def rounding_variances(X: Floats, mean: Floats, axes: Floats) -> Floats:
    """Bound the variance along each axis that comes of storing values to within eps * |mean|."""
    varying = (X[:32] != X[0]).any(axis=0)
    if not varying.all():
        varying = X.min(axis=0) < X.max(axis=0)
    return np.einsum("ij,ij,j->i", axes, axes, (4 * _EPS * mean * varying) ** 2)


def _diagonalise(products: Floats, X: Floats, mean: Floats) -> tuple[Floats, Floats]:
    """Return the rising eigenvalues, and the vectors, of the Gram or scatter matrix of `X`."""
    check_values(X, np.trace(products) + len(X) * (mean @ mean))
    return np.linalg.eigh(products)


def _wide_axes(X: Floats, most: int | None) -> tuple[Floats, Floats, Floats]:
    """Diagonalise the rows x rows Gram matrix (Turk and Pentland 1991). Centring takes one rank away."""
    mean = column_means(X)
    centred = X - mean
    squares, vectors = _diagonalise(centred @ centred.T, X, mean)
    squares, vectors = squares[:0:-1], vectors[:, :0:-1]
    if squares[-1] > _LEAST_COVARIANCE_RATIO * squares[0]:
        axes = (vectors / np.sqrt(squares)).T[:most] @ centred
        if squares[len(axes) - 1] < _LEAST_GRAM_RATIO * squares[0]:
            axes = np.linalg.inv(np.linalg.cholesky(axes @ axes.T)) @ axes
        return mean, squares, axes
    axes, singular, _ = np.linalg.svd(centred.T, full_matrices=False)
    return mean, singular[:-1] ** 2, axes.T[:-1]


def _tall_axes(X: Floats) -> tuple[Floats, Floats, Floats]:
    """Diagonalise the scatter matrix, found in one pass and without a centred copy of `X`."""
    n_rows, n_columns = X.shape
    # The mean of every 16th row is within 4 deviations of the true one in any direction, so the correction is mild.
    origin, least_rows = column_means(X[::16]), max(2048, 2 * n_columns)
    sums, scatter = np.zeros(n_columns), np.zeros((n_columns, n_columns))
    for chunk in centred_chunks(X, origin, least_rows):
        sums += np.ones(len(chunk)) @ chunk
        scatter += chunk.T @ chunk
    mean = origin + sums / n_rows
    scatter -= np.outer(sums, sums / n_rows)
    squares, vectors = _diagonalise(scatter, X, mean)
    n_constant = np.count_nonzero(np.diag(scatter) == 0)
    if n_constant < n_columns and squares[n_constant] > _LEAST_COVARIANCE_RATIO * squares[-1]:
        return mean, squares[n_constant:][::-1], vectors.T[n_constant:][::-1]
    triangle = np.empty((0, n_columns))
    for chunk in centred_chunks(X, mean, least_rows):
        triangle = linalg.qr(np.vstack([triangle, chunk]), mode="r")[0][:n_columns]
    _, singular, axes = linalg.svd(triangle)
    return mean, singular**2, axes


def signs(axes: Floats) -> Floats:
    """Return the column of signs that makes each row's largest entry positive (the first, among equals)."""
    sizes = (1 - 1e-8) * np.maximum(axes.max(axis=1), -axes.min(axis=1))[:, None]
    largest = np.argmax((axes >= sizes) | (axes <= -sizes), axis=1)
    return np.sign(np.take_along_axis(axes, largest[:, None], axis=1))


def count_kept(keep: int | float | str | None, values: Floats) -> int:
    """Return how many of the falling, non-negative `values` a rule keeps: at least one, at most all."""
    if keep is None:
        return len(values)
    if keep == 0:
        raise InputError("keep=0 keeps nothing: give a count from 1, a share above 0, or null for all.")
    if isinstance(keep, numbers.Integral):
        count = int(keep)
    elif keep == "mean":
        count = int(np.count_nonzero(values > values.mean()))
    elif keep == "elbow":
        # The point furthest below the chord of the scree plot is the first of the rubble.
        count = int(np.argmax(np.linspace(values[0], values[-1], len(values)) - values))
    else:
        # Summed from the small end, so that a share of 1 keeps values too small to change the total.
        tails = np.cumsum(values[::-1])
        count = int(np.count_nonzero(tails > (1 - float(keep)) * tails[-1]))
    return min(max(count, 1), len(values))


def count_significant(X: Floats, seed: int | None) -> int:
    """Count the leading eigenvalues that exceed those of `X` with each column shuffled on its own.

    This is parallel analysis by permutation (Horn 1965; Buja and Eyuboglu 1992). The count is at least one.
    """
    rng = np.random.default_rng(seed)
    if len(X) > _MOST_TEST_ROWS:
        X = X[rng.choice(len(X), _MOST_TEST_ROWS, replace=False)]
    columns = np.ascontiguousarray((X - column_means(X)).T)

    def spectrum() -> np.ndarray:
        return np.linalg.eigvalsh(columns @ columns.T if len(columns) < len(X) else columns.T @ columns)[::-1]

    observed = spectrum()
    as_large = np.ones(len(observed))
    for _ in range(_N_SHUFFLES):
        rng.permuted(columns, axis=1, out=columns)
        as_large += spectrum() >= observed - 1e-12 * observed[0]
    passed = as_large / (_N_SHUFFLES + 1) <= _TEST_LEVEL
    return max(1, int(np.cumprod(passed).sum()))
