"""The choice of a filter and of a basis in its packet tree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from evosift import Count, Share
from evosift_plugins.extractors.base import Floats, Indices
from evosift_plugins.extractors.filters import AUTO_FILTERS, filter_name
from evosift_plugins.extractors.spectrum import count_kept
from evosift_plugins.extractors.tree import PacketTree, default_level, sides_and_channels

KeepCoefficients = Count | Share | Literal["mean", "elbow"] | None
Kind = Literal["auto", "signals", "images"]
Shape = Sequence[Count] | None


@dataclass(frozen=True)
class Basis:
    """A basis of `tree`, its cost, and the merit (variance, say) of every address in the tree."""

    tree: PacketTree
    addresses: Indices
    cost: float
    merits: Floats

    def best(self, keep: int | float | str | None, among: Indices | None = None) -> Indices:
        """Return the addresses that `keep` keeps, by falling merit, of the basis or else of `among`."""
        addresses = self.addresses if among is None else among
        addresses = addresses[np.argsort(-self.merits[addresses], kind="stable")]
        return addresses[: count_kept(keep, self.merits[addresses])]


def candidate_trees(
    wavelet: str, level: int | None, shape: Sequence[int] | None, kind: str, n_columns: int
) -> list[PacketTree]:
    """Return the tree that the options describe, or with `wavelet="auto"`, one for each candidate filter."""
    sides, channels = sides_and_channels(shape, kind, n_columns)
    names = AUTO_FILTERS if wavelet == "auto" else [filter_name(wavelet)]
    return [PacketTree(sides, channels, int(level or default_level(sides)), name) for name in names]


def choose_basis(trees: Sequence[PacketTree], measure: Callable[[PacketTree], tuple[Floats, Floats]]) -> Basis:
    """Return the cheapest basis in any of the trees. `measure` gives each coefficient's merit and cost."""

    def search(tree: PacketTree) -> Basis:
        merits, costs = measure(tree)
        addresses = tree.cheapest_basis(costs)
        return Basis(tree, addresses, float(costs.ravel()[addresses].sum()), merits.ravel())

    return min(map(search, trees), key=lambda basis: basis.cost)
