"""Cheap methods that order columns: the elastic net, forward selection, and elimination by a kernel or by trees."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from evosift import Problem
from evosift.scoring import Indices
from evosift_plugins.classifiers.tabular.boosting import QUICK, Bins, boost
from evosift_plugins.classifiers.tabular.expansion import expand, learn_expansion
from evosift_plugins.classifiers.tabular.judge import Judge
from evosift_plugins.classifiers.tabular.kernel import Singles, centred_targets, radial_kernel, solve_ridge, squashed
from evosift_plugins.classifiers.tabular.quick import MOST_KERNEL_ROWS, some_of
from evosift_plugins.classifiers.tabular.table import Goal, Table

_MOST_CELLS = 4_000_000  # Past it, ANOVA chooses the columns that the methods see,
_FEWEST_SCREENED, _MOST_FOR_TREES = 1000, 512  # but never fewer than the first. Trees see no more than the second.
_CAUTIOUS_RIDGE, _BOLD_RIDGE = 10, 1e-4  # Times the rows.
_KERNEL_GAMMA, _KERNEL_PENALTY = 1.25, 1
_MANY = 60


@dataclass(frozen=True, eq=False)
class Candidates:
    """The `columns` that the methods choose among, in the forms that they read."""

    columns: Indices
    relevance: Any
    table: Table
    goal: Goal

    @classmethod
    def of(cls, problem: Problem, judge: Judge) -> Candidates:
        most = max(_MOST_CELLS // len(problem.y), _FEWEST_SCREENED)
        columns = (
            np.arange(problem.X.shape[1])
            if problem.space.members is None
            else np.array(problem.space.columns(tuple(range(problem.space.n_units))))
        )
        columns = np.sort(columns[np.argsort(-problem.relevance[columns], kind="stable")[:most]])
        return cls(columns, problem.relevance[columns], judge.table(columns), judge.goal)

    @cached_property
    def _expanded(self) -> tuple[Singles, Indices]:
        expansion = learn_expansion(self.table)
        return expand(expansion, self.table).astype(np.float32), expansion["source"]

    def centred(self, rows: Indices) -> tuple[Singles, Singles]:
        """Return standardised columns and targets of some rows, both scaled by the root of the weights."""
        goal = self.goal.rows(rows)
        roots, Z = np.sqrt(goal.weights).astype(np.float32)[:, None], self._expanded[0][rows]
        Z -= goal.weights.astype(np.float32) @ Z / len(rows)
        Z *= roots
        return Z, _targets(goal) * roots

    def sources(self, order: Any) -> list[int]:
        """Turn an order of expanded columns into one of the table's own."""
        return list(dict.fromkeys(self.columns[self._expanded[1][np.asarray(order, np.intp)]].tolist()))

    @cached_property
    def squashed(self) -> Singles:
        return squashed(self._expanded[0])

    @cached_property
    def for_trees(self) -> tuple[Bins, Indices]:
        kept = np.sort(np.argsort(-self.relevance, kind="stable")[:_MOST_FOR_TREES])
        return Bins.of(self.table.columns(kept)), self.columns[kept]

    def breadth(self, size: int) -> int:
        """Return how many expanded columns it may take to reach so many of the table's."""
        return int(size * min(len(self._expanded[1]) / len(self.columns), 3)) + 1


def _targets(goal: Goal) -> Singles:
    targets = centred_targets(goal)[0]
    return (targets if goal.n_classes else targets / (targets.std() or 1)).astype(np.float32)


Path = Callable[[Candidates, Indices, int], list[int]]
"""Orders about so many columns, the best first, on some rows."""


def by_elastic_net(candidates: Candidates, rows: Indices, size: int) -> list[int]:
    """The columns that an elastic net keeps.

    Half of its penalty is on the absolute values, and the largest coefficients come first.
    """
    from evosift_plugins.priors.elastic_net import elastic_net_order  # It loads numba.

    return candidates.sources(elastic_net_order(*candidates.centred(rows), candidates.breadth(size)))


def by_forward_selection(candidates: Candidates, rows: Indices, size: int) -> list[int]:
    """Forward selection under a heavy ridge, which prefers columns that also help alone and so suits few rows.

    The loss is the squared error, and the ridge is 10 times the number of rows.
    """
    return candidates.sources(forward_order(*candidates.centred(rows), candidates.breadth(size), _CAUTIOUS_RIDGE))


def by_least_squares(candidates: Candidates, rows: Indices, size: int) -> list[int]:
    """Forward selection under hardly any ridge, which finds columns that help by their differences.

    The loss is the squared error, and the ridge is 0.0001 times the number of rows.
    """
    return candidates.sources(forward_order(*candidates.centred(rows), candidates.breadth(size), _BOLD_RIDGE))


def forward_order(Z: Singles, Y: Singles, size: int, ridge: float) -> list[int]:
    """Add the column that lowers the penalised squared error most, by updating a Cholesky factor."""
    norms = np.einsum("ij,ij->j", Z, Z).astype(np.float64) + ridge * len(Z)
    products, factor = (Y.T @ Z).astype(np.float64), np.zeros((size, Z.shape[1]))
    order: list[int] = []
    for step in range(min(size, Z.shape[1])):
        gains = np.einsum("kj,kj->j", products, products) / norms
        gains[order] = -1
        order.append(best := int(gains.argmax()))
        factor[step] = (Z[:, best] @ Z - factor[:step, best] @ factor[:step]) / np.sqrt(norms[best])
        products -= np.outer(products[:, best] / np.sqrt(norms[best]), factor[step])
        norms = np.maximum(norms - factor[step] ** 2, ridge * len(Z))
    return order


def by_kernel(candidates: Candidates, rows: Indices, size: int) -> list[int]:
    """Elimination of the columns whose stretching would least improve the fit of a kernel model."""
    rows = some_of(rows, MOST_KERNEL_ROWS)
    goal, S = candidates.goal.rows(rows), candidates.squashed[rows]
    targets, variances = _targets(goal), S.var(axis=0)

    def merits(kept: Indices) -> Any:
        part = S if len(kept) == S.shape[1] else S[:, np.sort(kept)]
        K = radial_kernel(part, part, _KERNEL_GAMMA / (variances[kept].sum() or 1))
        solved = solve_ridge(K, targets, _KERNEL_PENALTY / goal.weights)
        K *= solved @ solved.T
        return (np.einsum("ij,ij->j", part, K @ part) - K.sum(axis=1) @ part**2)[np.argsort(np.argsort(kept))]

    return candidates.sources(
        _eliminated(S.shape[1], merits, 0.85 if len(rows) < MOST_KERNEL_ROWS / 2 else 0.7)[: candidates.breadth(size)]
    )


def by_boosting(candidates: Candidates, rows: Indices, size: int) -> list[int]:
    """Elimination of the columns whose splits gain least in boosted trees."""
    bins, columns = candidates.for_trees

    def merits(kept: Indices) -> Any:
        return boost(bins, candidates.goal, kept, rows, rows[:0], **QUICK).gains

    return columns[_eliminated(len(columns), merits, 0.7)[:size]].tolist()


def _eliminated(count: int, merits: Callable[[Indices], Any], share_kept: float) -> Indices:
    """Return columns in the reverse order of their elimination. While there are many, they go faster."""
    order, left = np.arange(count), count
    while left > 3 or left == count:
        order[:left] = order[:left][np.argsort(-merits(order[:left]), kind="stable")]
        left = int(left * (share_kept if left <= _MANY else share_kept**2))
    return order


PATHS: dict[str, tuple[Path, str]] = {
    "elastic_net": (by_elastic_net, "logistic"),
    "forward": (by_forward_selection, "logistic"),
    "least_squares": (by_least_squares, "logistic"),
    "kernel": (by_kernel, "kernel"),
    "boosting": (by_boosting, "boosting"),
}
"""Each method, with the model that its subsets are meant for."""
