"""What a check reports, and the tests that the groups it proposes must pass."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from evosift.data.target import Target

Indices = NDArray[np.intp]
Pairs = tuple[Indices, Indices]

FEWEST_GROUPS = 3
"""One to test on, and two for the folds of a search."""


@dataclass(frozen=True, eq=False)
class Finding:
    """One reason to distrust shuffled folds, or a column.

    Attributes
    ----------
    cause, remedy : str
        What the values show, and what is done about it: two halves of a sentence.
    is_sure : bool
        False where the values would look the same if nothing were wrong.
    groups : array of shape (n_samples,), optional
        Rows to hold out together.
    pairs : two arrays of rows, optional
        Rows that are alike, by which a split that the user gave is judged.
    spans : array of shape (n_samples, 2), optional
        From when to when each row reaches. A training row must not overlap a test row.
    columns : tuple of str
        Columns that must not be selected.
    """

    cause: str
    remedy: str
    is_sure: bool = True
    groups: Indices | None = None
    pairs: Pairs | None = None
    spans: Indices | None = None
    columns: tuple[str, ...] = ()

    @property
    def note(self) -> str:
        left_out = f", and nothing is selected from {' or '.join(map(repr, self.columns))}" * bool(
            self.columns and self.pairs
        )
        return f"{self.cause}, so {self.remedy}{left_out}."

    @property
    def option(self) -> str:
        """What a user who knows better can set."""
        return "independent=true" if self.pairs is not None else f"selector.keep=[{', '.join(self.columns)}]"


def pairs_within(groups: Indices) -> Pairs:
    """Chain the rows of each group together, in a random order. A negative number is no group."""
    order = np.random.default_rng(0).permutation(len(groups))
    order = order[np.argsort(groups[order], kind="stable")]
    together = (groups[order[1:]] == groups[order[:-1]]) & (groups[order[1:]] >= 0)
    return order[:-1][together], order[1:][together]


def joined(a: Indices | None, b: Indices) -> Indices:
    """Return the smallest groups that split neither of two groupings."""
    if a is None:
        return b
    size = a.max() + b.max() + 2
    links = sparse.csr_array((np.ones(len(a)), (a, a.max() + 1 + b)), shape=(size, size))
    return np.unique(connected_components(links, directed=False)[1][a], return_inverse=True)[1]


def can_hold_out(groups: Indices, target: Target) -> bool:
    """Tell whether half of the classes have enough groups, and no fold would be left with one class."""
    if target.regression:
        return len(np.unique(groups)) >= FEWEST_GROUPS
    n_groups = groups.max() + 1
    counts = np.bincount(np.unique(target.encoded * n_groups + groups) // n_groups)
    return bool(np.mean(counts >= FEWEST_GROUPS) >= 0.5 and np.count_nonzero(counts > 1) >= 2)
