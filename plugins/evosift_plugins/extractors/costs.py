"""Statistics of every coefficient in a packet tree, summed over rows in chunks.

Each is an array of shape (depth + 1, size), so memory does not grow with the rows.
"""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

import numpy as np

from evosift import InputError
from evosift_plugins.extractors.base import Floats, Indices, row_chunks
from evosift_plugins.extractors.tree import PacketTree

Cost = Literal["entropy", "threshold", "lp", "log_energy"]
Measure = Literal["relative_entropy", "hellinger", "l2"]

_TINY = np.finfo(np.float64).tiny
# Energies this far under the average are rounding error, whose ratios must not count as a difference.
_NEGLIGIBLE = 1e-20
_THRESHOLD_IN_DEVIATIONS = 0.1


def information_cost(cost: Cost, threshold: float, p: float, values: Floats, centres: Floats) -> Floats:
    """Sum an additive cost (Eqs. 6 to 9 of Orozco Alzate 2005) along each row of `values + centres`."""
    if cost == "entropy":
        from evosift_plugins.extractors import kernels

        return kernels.entropy(values, centres)
    sizes = np.abs(values + centres)
    if cost == "threshold":
        return np.vecdot(sizes, sizes >= threshold)
    if cost == "lp":
        return (sizes**p).sum(axis=1)
    # Without a floor, one exact zero (in the padding, say) would outweigh everything else.
    return 2 * np.log(np.maximum(sizes, threshold, out=sizes), out=sizes).sum(axis=1)


def cost_function(
    cost: Cost, threshold: float | None, p: float, variance: Callable[[], float]
) -> Callable[[Floats, Floats], Floats]:
    """Bind the options of `information_cost`. The default threshold follows the columns' mean `variance`."""
    if not 0 < p < 2:
        raise InputError(f"p={p} does not reward concentration: give a value above 0 and below 2.")
    if threshold is None and cost in ("threshold", "log_energy"):
        threshold = _THRESHOLD_IN_DEVIATIONS * np.sqrt(variance())
    return partial(information_cost, cost, max(threshold or 0.0, _TINY), p)


def row_sums(
    tree: PacketTree, X: Floats, mean: Floats, cost: Callable[[Floats, Floats], Floats] | None = None
) -> tuple[Floats, Floats]:
    """Return each coefficient's sum of squares about its mean, and its summed `cost` (0 without one)."""
    from evosift_plugins.extractors import kernels

    scatter, costs = np.zeros((2, tree.depth + 1, tree.size))
    centres = [] if cost is None else list(tree.coefficients(mean)[..., None])
    for _, level, batch in tree.levels(X, mean):
        kernels.add_squares(batch, scatter[level])
        if cost is not None:
            costs[level] += cost(batch, centres[level])
    return scatter, costs


def discriminant_power(tree: PacketTree, X: Floats, classes: Sequence[Indices], measure: Measure) -> Floats:
    """Return how well each coefficient tells apart the `classes`, each given by its rows."""
    between = _CoMoment()
    for members in classes:
        chunks = [members[rows] for rows in row_chunks(len(members), X.shape[1], 2**22)]
        mean = np.sum([X[chunk].sum(axis=0, dtype=np.float64) for chunk in chunks], axis=0) / len(members)
        scatter = sum(row_sums(tree, X[chunk], mean)[0] for chunk in chunks)
        centre, variance = tree.coefficients(mean), scatter / len(members)
        # The class's time-frequency energy map, which sums to 1 over any basis (Saito and Coifman 1995).
        energy = variance + centre**2
        energy = energy / max(energy[0].sum(), _TINY) + _NEGLIGIBLE / tree.size
        if measure == "relative_entropy":
            between.add(energy, np.log(energy))
        else:
            values = np.sqrt(energy) if measure == "hellinger" else energy
            between.add(values, values)
    # Over K classes, the sum over pairs of (a_i - a_j)(b_i - b_j) is K times the co-moment.
    return np.maximum(len(classes) * between.total, 0)


class _CoMoment:
    """The running sum of (a - mean a)(b - mean b), by Welford's update."""

    def __init__(self) -> None:
        self.count = 0
        self.mean_a = self.mean_b = self.total = np.zeros(1)

    def add(self, a: Floats, b: Floats) -> None:
        self.count += 1
        step = a - self.mean_a
        self.mean_a = self.mean_a + step / self.count
        self.mean_b = self.mean_b + (b - self.mean_b) / self.count
        self.total = self.total + step * (b - self.mean_b)
