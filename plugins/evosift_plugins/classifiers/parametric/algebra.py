"""Compiled sums and triangular factors."""

from functools import partial
from typing import Any

import numpy as np

from evosift_plugins.kernels.compiling import kernel

summing = partial(kernel, fastmath={"reassoc", "contract"})
"""Compiles a kernel that may reorder its sums, and so use vectors. The order is the same on every call."""


@summing
def total(values: Any) -> float:
    found = 0.0
    for i in range(len(values)):
        found += values[i]
    return found


@summing
def dot(a: Any, b: Any) -> float:
    found = 0.0
    for i in range(len(a)):
        found += a[i] * b[i]
    return found


@summing
def invert_root(matrix: Any, size: int) -> bool:
    """Replace a lower triangle by the inverse of its Cholesky factor. Fail unless it is positive definite."""
    for j in range(size):
        row = matrix[j]
        for k in range(j, 0, -1):  # The rows above are inverted already, so this is the factor's row j.
            above, product = matrix[k - 1], 0.0
            for i in range(k):
                product += above[i] * row[i]
            row[k - 1] = product
        pivot = row[j]
        for k in range(j):
            pivot -= row[k] * row[k]
        if not pivot > 0:
            return False
        row[j] = 1 / np.sqrt(pivot)
        for k in range(j):
            above, factor, row[k] = matrix[k], -row[k] * row[j], 0.0
            for i in range(k + 1):
                row[i] += factor * above[i]
    return True


@summing
def solve(root: Any, vector: Any, whitened: Any, solution: Any) -> None:
    """Write T v and T'T v, for the triangle T that `invert_root` left."""
    for j in range(len(vector)):
        row, product, solution[j] = root[j], 0.0, 0.0
        for k in range(j + 1):
            product += row[k] * vector[k]
        for k in range(j + 1):
            solution[k] += product * row[k]
        whitened[j] = product
