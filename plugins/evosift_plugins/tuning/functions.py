"""The test functions F1 to F8 (thesis, Table 5.9, in their standard forms), coded as strings of bits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from evosift.genetic import Objective, Ratings, Space, Subset
from evosift.scoring import Floats, Subsets

FunctionName = Literal["F1", "F2", "F3", "F4", "F5", "F6", "F7", "F8"]

_HOLES = 16.0 * np.array([(column - 2, row - 2) for row in range(5) for column in range(5)])


@dataclass(frozen=True)
class Function:
    """A function to minimise, of `n_variables` from `-limit` to `limit`, each in `n_bits` of plain binary.

    `formula` takes one point in each row. The GA sees its value with Gaussian `noise` of that deviation.
    """

    title: str
    formula: Callable[[Floats], Floats]
    n_variables: int
    n_bits: int
    limit: float
    noise: float = 0.0

    @property
    def space(self) -> Space:
        """A string is the subset of its bits that are on."""
        return Space(self.n_variables * self.n_bits, min_size=0)

    def objective(self, rng: np.random.Generator) -> Objective:
        """Rate strings by minus their noisy value. The score is the value without noise."""

        def rate(strings: Sequence[Subset]) -> Ratings:
            steps = decode(strings, self.n_variables, self.n_bits)
            values = self.formula(self.limit * (2 * steps / (2**self.n_bits - 1) - 1))
            noisy = values + rng.normal(0, self.noise, len(values)) if self.noise else values
            return Ratings(without_tie_break(-noisy), values)

        return rate


def decode(strings: Sequence[Subset], n_numbers: int, n_bits: int) -> Floats:
    """Read each string as `n_numbers` binary numbers, the highest bit first."""
    packed = Subsets.of(strings)
    numbers, places = np.divmod(packed.columns, n_bits)
    numbers += np.repeat(n_numbers * np.arange(len(strings)), np.diff(packed.offsets))
    sums = np.bincount(numbers, 1 << (n_bits - 1 - places), minlength=len(strings) * n_numbers)
    return sums.astype(np.float64).reshape(-1, n_numbers)


def without_tie_break(values: Floats) -> Floats:
    """Add a constant objective. With only one, the loop prefers the fewer bits among equals, which would solve F3."""
    return np.column_stack([values, np.zeros(len(values))])


def _sphere(x: Floats) -> Floats:
    return (x**2).sum(axis=1)


def _rosenbrock(x: Floats) -> Floats:
    return 100 * (x[:, 0] ** 2 - x[:, 1]) ** 2 + (1 - x[:, 0]) ** 2


def _step(x: Floats) -> Floats:
    return (6 + np.floor(x)).sum(axis=1)


def _quartic(x: Floats) -> Floats:
    return (np.arange(1, x.shape[1] + 1) * (x**2) ** 2).sum(axis=1)


def _foxholes(x: Floats) -> Floats:
    depths = np.arange(1, 26) + (((x[:, None] - _HOLES) ** 2) ** 3).sum(axis=2)
    return 1 / (0.002 + (1 / depths).sum(axis=1))


def _schwefel(x: Floats) -> Floats:
    return (418.9829101 - x * np.sin(np.sqrt(np.abs(x)))).sum(axis=1)


def _rastrigin(x: Floats) -> Floats:
    return (10 + x**2 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)


def _griewank(x: Floats) -> Floats:
    return 1 + _sphere(x) / 4000 - np.cos(x / np.sqrt(np.arange(1, x.shape[1] + 1))).prod(axis=1)


FUNCTIONS: dict[str, Function] = {
    "F1": Function("sphere", _sphere, 3, 10, 5.12),
    "F2": Function("Rosenbrock", _rosenbrock, 2, 12, 2.048),
    "F3": Function("step", _step, 5, 10, 5.12),
    "F4": Function("noisy quartic", _quartic, 30, 8, 1.28, noise=1.0),
    "F5": Function("Shekel's foxholes", _foxholes, 2, 17, 65.536),
    "F6": Function("Schwefel", _schwefel, 10, 10, 500),
    "F7": Function("Rastrigin", _rastrigin, 20, 10, 5.12),
    "F8": Function("Griewank", _griewank, 10, 10, 600),
}
