"""Time the filter fitnesses against one cross-validation, and count the planted features that they select."""

import numpy as np
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from common import seconds
from evosift import EvolutionarySelector, Problem, make
from evosift.genetic import Space

FILTERS = ["distance", "dependence", "information", "consistency"]
N_ROWS, N_COLUMNS, N_SEEDS = 200, 100, 10


def planted(kind, seed):
    """Return a table, its target, and how many of the first columns matter."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(N_ROWS, N_COLUMNS))
    if kind == "four classes":
        y = rng.integers(4, size=N_ROWS)
        X[:, :3] += 2 * (y[:, None] == np.arange(3))
        return X, y, 3
    if kind == "XOR":
        return X, X[:, 0] * X[:, 1] > 0, 2
    total = X[:, :3].sum(axis=1)
    return X, total + rng.normal(0, 0.3, N_ROWS) if kind == "regression" else total > 0, 3


def speed(n_columns, size):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(N_ROWS, n_columns)), np.arange(N_ROWS) % 2
    subsets = [tuple(sorted(rng.choice(n_columns, size, replace=False).tolist())) for _ in range(1280)]
    peer = seconds(lambda: [cross_val_score(KNeighborsClassifier(), X[:, s], y) for s in subsets[:10]]) / 10
    for name in FILTERS:
        objective = make("fitness", name).prepare(Problem(KNeighborsClassifier(), X, y, [], None, Space(n_columns)))
        each = seconds(lambda rate=objective: [rate(subsets[i : i + 64]) for i in range(0, 1280, 64)]) / 1280
        print(f"{size} of {n_columns:,} columns, {name}: {each * 1e6:.0f} us, {peer / each:,.0f}x cross_val_score")


def recovery(kind):
    for name in FILTERS:
        counts = []
        for seed in range(N_SEEDS):
            X, y, n_planted = planted(kind, seed)
            support = EvolutionarySelector("nn", fitness=name, random_state=seed).fit(X, y).get_support()
            counts.append([support[:n_planted].sum(), support[n_planted:].sum()])
        right, wrong = np.mean(counts, axis=0)
        print(f"{kind}, {name}: {right:.1f} of {n_planted} planted, {wrong:.1f} others")


if __name__ == "__main__":
    with threadpool_limits(1):
        for shape in [(N_COLUMNS, 5), (N_COLUMNS, 20), (100_000, 5)]:
            speed(*shape)
    for kind in ["sign of a sum", "four classes", "regression", "XOR"]:
        recovery(kind)
