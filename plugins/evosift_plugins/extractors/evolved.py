"""`wavelet="evolved"`: a filter bred to tell the classes apart (after Mallet et al. 1997)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from evosift_plugins.extractors.base import Floats, Indices
from evosift_plugins.extractors.filters import filter_bank
from evosift_plugins.extractors.labels import target_columns
from evosift_plugins.extractors.lattice import Angles, lattice_angles, lengthened
from evosift_plugins.extractors.tree import PacketTree

Choose = Callable[[PacketTree, Floats, Any], Indices]
"""Returns the addresses that an extractor would keep of a tree, given rows and their targets."""

_PARENTS, _CHILDREN, _GENERATIONS = 6, 18, 10
_FIRST_STEP, _LAST_STEP = 0.4, 0.04  # In radians.
_MOST_ROWS = 1000
_JUDGED_FEATURES = 8
_ROWS_FOR_A_FEATURE = 5
# A feature with so small a share of the largest variance is rounding error.
_NEGLIGIBLE = 1e-12


@dataclass(frozen=True)
class _Filter:
    """An individual. DEAP's selection reads `fitness`."""

    angles: Angles
    fitness: Any


def evolve_tree(starts: Sequence[PacketTree], X: Floats, y: Any, choose: Choose) -> PacketTree:
    """Return the tree whose kept coefficients best explain `y`, by a (mu + lambda) strategy from `starts`."""
    from deap import base, tools

    class Explained(base.Fitness):  # type: ignore[misc]
        weights = (1.0,)

    rng = np.random.default_rng(0)  # A fit depends on nothing but its rows, as with a fixed filter.
    targets, y = target_columns(y, len(X), "wavelet='evolved'"), np.asarray(y).ravel()
    if len(X) > _MOST_ROWS:
        rows = _sample(targets, rng)
        X, y, targets = X[rows], y[rows], targets[rows]

    def evaluate(angles: Angles) -> _Filter:
        tree = replace(starts[0], wavelet=angles)
        return _Filter(angles, Explained((explained_share(tree.analyse(X, choose(tree, X, y)), targets),)))

    toolbox = base.Toolbox()
    toolbox.register("evaluate", evaluate)
    toolbox.register("mutate", _mutated, rng=rng)
    toolbox.register("select", tools.selBest, k=_PARENTS)

    population = toolbox.select([toolbox.evaluate(_angles_of(tree)) for tree in starts])
    for step in np.geomspace(_FIRST_STEP, _LAST_STEP, _GENERATIONS):
        children = [toolbox.mutate(parent.angles, step) for parent in population * (_CHILDREN // _PARENTS)]
        population = toolbox.select([*population, *map(toolbox.evaluate, children)])
    return replace(starts[0], wavelet=population[0].angles)


def explained_share(features: Floats, targets: Floats) -> float:
    """Return the share of the targets' variance that a few features explain, chosen by forward selection.

    With the columns that `target_columns` gives for classes, it is Pillai's trace over the classes less one.
    """
    features, targets = features - features.mean(axis=0), targets - targets.mean(axis=0)
    floor = _NEGLIGIBLE * np.einsum("ij,ij->j", features, features).max()
    explained = 0.0
    for _ in range(min(_JUDGED_FEATURES, max(1, len(features) // _ROWS_FOR_A_FEATURE))):
        squares = np.einsum("ij,ij->j", features, features)
        gains = np.square(targets.T @ features).sum(axis=0) / np.where(squares > floor, squares, np.inf)
        best = gains.argmax()
        if gains[best] == 0:
            break
        explained += gains[best]
        direction = features[:, best] / np.sqrt(squares[best])
        features -= np.outer(direction, direction @ features)
    return float(explained and explained / np.square(targets).sum())


def _sample(targets: Floats, rng: np.random.Generator) -> Indices:
    """Draw rows at random, and add one of each class, so that a rare class cannot go missing."""
    return np.union1d(rng.choice(len(targets), _MOST_ROWS, replace=False), targets.argmax(axis=0))


def _angles_of(tree: PacketTree) -> Angles:
    angles = lattice_angles(filter_bank(tree.wavelet)[0])
    return angles if len(angles) > 1 else lengthened(angles)  # Haar's one angle leaves nothing to vary.


def _mutated(angles: Angles, step: float, rng: np.random.Generator) -> Angles:
    """Turn every angle a little, and keep their sum."""
    turns = rng.normal(scale=step / np.sqrt(len(angles) - 1), size=len(angles))
    return tuple((angles + turns - turns.mean()).tolist())
