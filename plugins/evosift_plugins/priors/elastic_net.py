"""The columns that an elastic net keeps. Import this module lazily: it loads numba.

The net minimises |Y - ZW|^2 / 2n + penalty * (sum_j |W_j| + |W|^2 / 2) over coefficients with a row W_j for each
column. That is scikit-learn's multi-task elastic net with `l1_ratio=0.5` and `alpha = 2 * penalty`.
"""

import numpy as np

from evosift_plugins.kernels.compiling import kernel

# The penalties, as shares of the least one that keeps no column. It is the grid of scikit-learn's `enet_path`.
_PATH = np.geomspace(1, 1e-3, 100)[1:]
_TOLERANCE = 1e-5
_MOST_SWEEPS = 200


def elastic_net_order(Z: np.ndarray, Y: np.ndarray, size: int) -> list[int]:
    """Return the `size` columns with the largest coefficients, the largest first, once that many have entered the path.

    `Z` is standardised. `Y` is centred: one-hot classes, or values with a variance of 1, since the balance of the two
    penalties depends on its scale. Both are scaled by the root of any weights, whose mean is 1. Fewer columns are
    returned if the path ends first.
    """
    rows, columns = Z.shape
    Y = np.asarray(Y, dtype=Z.dtype).reshape(rows, -1)
    if Y.shape[1] == 2 and np.allclose(Y[:, 0], -Y[:, 1]):  # Two classes mirror each other: one column says it all.
        Y = Y[:, :1] * 2**0.5
    size = min(size, columns)
    covariances = Z.T @ Y / rows
    pull = np.linalg.norm(covariances, axis=1)
    if size < 1 or not pull.any():
        return []
    penalties = float(pull.max()) * _PATH

    # The path is followed on a working set, which grows until no column outside it would enter.
    batch = 2 * size + 20
    working = _largest(pull, batch)
    while True:
        block = Z[:, working]
        gram = (block.T @ block / rows).astype(np.float64)
        coefficients, penalty = _follow_path(gram, covariances[working].astype(np.float64), penalties, size)
        if len(working) == columns:
            break
        residuals = Y - block @ coefficients.astype(Z.dtype)
        pull = np.linalg.norm(Z.T @ residuals, axis=1) / rows
        pull[working] = 0
        if pull.max() <= penalty:
            break
        working = np.union1d(working, _largest(pull, batch))

    lengths = np.linalg.norm(coefficients, axis=1)
    order = np.argsort(-lengths, kind="stable")[:size]
    return working[order[lengths[order] > 0]].tolist()


def _largest(values: np.ndarray, count: int) -> np.ndarray:
    """Return the positions of the largest values, in rising order of position."""
    if count >= len(values):
        return np.arange(len(values))
    return np.sort(np.argpartition(-values, count)[:count])


@kernel
def _follow_path(
    gram: np.ndarray, covariances: np.ndarray, penalties: np.ndarray, size: int
) -> tuple[np.ndarray, float]:
    """Lower the penalty until `size` columns have entered, and return the coefficients and the penalty there."""
    coefficients = np.zeros_like(covariances)
    with_residuals = covariances.T.copy()
    entered = np.zeros(len(gram), np.bool_)
    for penalty in penalties:
        for _ in range(_MOST_SWEEPS):
            if _sweep(gram, with_residuals, coefficients, entered, penalty) <= _TOLERANCE * penalty:
                break
        if entered.sum() >= size:
            break
    return coefficients, penalty


@kernel
def _sweep(
    gram: np.ndarray, with_residuals: np.ndarray, coefficients: np.ndarray, entered: np.ndarray, penalty: float
) -> float:
    """Update each column's coefficients in turn (Friedman, Hastie and Tibshirani 2010), and return the largest change.

    `with_residuals` has the columns' covariances with each target's residuals. It is kept up to date, like `entered`.
    """
    columns, targets = coefficients.shape
    unpenalised, change = np.empty(targets), np.empty(targets)
    largest = 0.0
    for j in range(columns):
        squares = 0.0
        for t in range(targets):
            unpenalised[t] = with_residuals[t, j] + gram[j, j] * coefficients[j, t]
            squares += unpenalised[t] ** 2
        enters = squares > penalty**2
        if not (enters or entered[j]):
            continue
        entered[j] = enters
        shrinkage = (1 - penalty / np.sqrt(squares)) / (gram[j, j] + penalty) if enters else 0.0
        for t in range(targets):
            change[t] = shrinkage * unpenalised[t] - coefficients[j, t]
            coefficients[j, t] = shrinkage * unpenalised[t]
            largest = max(largest, abs(change[t]))
        for t in range(targets):
            for other in range(columns):
                with_residuals[t, other] -= change[t] * gram[j, other]
    return largest
