"""The choice of a basis, in the best of some packet trees."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from evosift import Count, Share
from evosift_plugins.extractors.base import Floats, Indices
from evosift_plugins.extractors.spectrum import count_kept
from evosift_plugins.extractors.tree import PacketTree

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


def choose_basis(trees: Sequence[PacketTree], measure: Callable[[PacketTree], tuple[Floats, Floats]]) -> Basis:
    """Return the cheapest basis in any of the trees. `measure` gives each coefficient's merit and cost."""

    def search(tree: PacketTree) -> Basis:
        merits, costs = measure(tree)
        addresses = tree.cheapest_basis(costs)
        return Basis(tree, addresses, float(costs.ravel()[addresses].sum()), merits.ravel())

    return min(map(search, trees), key=lambda basis: basis.cost)
