"""The choice of the dictionary's entries that a selector gets to see, on a sample of the training rows."""

import numpy as np
from scipy import linalg

from evosift_plugins.extractors.base import Floats, Indices

_KEPT_A_ROUND = 0.5
_PENALTY = 0.3  # Beside a Gram matrix whose diagonal averages 1.


def balanced_sample(strata: Indices, size: int) -> Indices:
    """Return rows that take the strata in turn, so that a rare class is seen, as it is in any first few of them."""
    shuffled = np.random.default_rng(0).permutation(len(strata))
    by_stratum = shuffled[np.argsort(strata[shuffled], kind="stable")]
    turns = np.arange(len(strata)) - np.searchsorted(strata[by_stratum], strata[by_stratum])
    return by_stratum[np.argsort(turns, kind="stable")[:size]]


def survivors(features: Floats, targets: Floats, keep: int) -> Indices:
    """Return the best `keep` of standardised features, best first.

    Ridge regression weighs each feature beside all others, and the lighter half is dropped until few enough remain.
    Unlike a test of one feature at a time, that keeps what only a few classes need.
    """
    targets = (targets - targets.mean(axis=0)).astype(np.float32)
    alive, table = np.arange(features.shape[1]), features.astype(np.float32)
    while True:
        gram = (table @ table.T / len(alive)).astype(np.float64) + _PENALTY * np.eye(len(table))
        weights = table.T @ linalg.solve(gram, targets, assume_a="pos").astype(np.float32)
        best = np.argsort(-np.square(weights).sum(axis=1), kind="stable")[: max(keep, int(len(alive) * _KEPT_A_ROUND))]
        alive, table = alive[best], table[:, best]
        if len(alive) <= keep:
            return alive
