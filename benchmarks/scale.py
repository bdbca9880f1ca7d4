"""Time and memory on many rows, columns, classes and evaluations, on one core.

python benchmarks/scale.py [rows] [default] [sample] [trees] [columns] [growth]
"""

import resource
import sys
import time
import tracemalloc
from functools import partial

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

from common import beats, header, row, seconds
from evosift import EvolutionarySelector, cross_val_subsets, evaluate, make

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def rows():
    small, large = beats(), beats("all")
    selector = EvolutionarySelector("nn", random_state=0)
    few, many = seconds(lambda: selector.fit(small.X, small.y), 2), seconds(lambda: selector.fit(large.X, large.y), 2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    check = seconds(lambda: cross_val_score(KNeighborsClassifier(5), selector.transform(large.X), large.y), 1)
    print(f"\nA fit with nn takes {few:.1f} s on 1,100 beats and {many:.1f} s on {len(large.y):,} ({many / few:.1f}x);")
    print(f"one cross_val_score of its result takes {check:.1f} s. The process peaked at {peak:.2f} GB.")


def default():
    data, selector = beats("all"), EvolutionarySelector(random_state=0)
    took = seconds(lambda: selector.fit(data.X, data.y).estimator_.fit(selector.transform(data.X), data.y), 2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"\nThe default selects and learns {len(data.y):,} beats in {took:.1f} s, and peaks at {peak:.2f} GB.")


def sample():
    data = beats("all")
    header("max_rows, on all beats", "Held-out balanced accuracy, 3 folds by beat", "Features", "Seconds")
    for max_rows in (500, 2000, 4000):
        selector = EvolutionarySelector("nn", scoring="balanced_accuracy", max_rows=max_rows, max_evaluations=1000)
        start = time.perf_counter()
        result = evaluate(selector, data.X, data.y, cv=3, baselines=False)
        size, took = np.mean([len(selection) for selection in result.selections]), time.perf_counter() - start
        row(f"{max_rows:,}", f"{result.estimate.score:.3f}", f"{size:.0f}", f"{took:.0f}")


def trees():
    data, rng = beats("all"), np.random.default_rng(0)
    y = np.unique(data.y, return_inverse=True)[1]
    tables = {f"all beats x {d}": (data.X[:, np.linspace(60, 200, d).astype(int)], y) for d in (1, 3, 8, 16, 64)}
    tables |= {f"1,000,000 x {d}, normal": (rng.normal(size=(10**6, d)), np.arange(10**6) % 2) for d in (2, 4)}
    header("One subset, 5 folds", "scikit-learn's best, s", "cross_val_subsets, s", "Ratio")
    for title, (X, labels) in tables.items():
        algorithms = ["kd_tree"] * (X.shape[1] <= 16) + ["brute"] * (X.shape[1] >= 16)
        models = [KNeighborsClassifier(5, algorithm=algorithm) for algorithm in algorithms]
        theirs = min(seconds(partial(cross_val_score, model, X, labels, cv=FOLDS), 1) for model in models)
        ours = seconds(partial(cross_val_subsets, "nn", X, labels, [[True] * X.shape[1]], cv=FOLDS), 2)
        row(title, f"{theirs:.2f}", f"{ours:.2f}", f"{theirs / ours:.1f}x")


def planted(n_rows=200, n_columns=1000, n_classes=2):
    rng, y = np.random.default_rng(0), np.arange(n_rows) % n_classes
    X = rng.normal(size=(n_rows, n_columns))
    X[:, :10] += 0.7 * rng.normal(size=(n_classes, 10))[y]
    return X, y


def unstalled(evaluations):
    return EvolutionarySelector(
        "nn", search=make("search", "sparse", patience=10**6), max_evaluations=evaluations, random_state=0
    )


def columns():
    header("200 rows", "Set-up, s", "64 children, ms")
    for n_columns in (1000, 100_000):
        X, y = planted(n_columns=n_columns)
        short, long = (seconds(partial(unstalled(count).fit, X, y)) for count in (640, 32_640))
        row(f"{n_columns:,} columns", f"{short:.2f}", f"{(long - short) / 500 * 1e3:.2f}")


def growth():
    header("A fit of 6,000 subsets on 1,000 x 1,000, 2 classes", "Time", "Peak memory beside X")
    usual = None
    cases = {"as stated": {}, "10x the rows": {"n_rows": 10_000}, "10x the columns": {"n_columns": 10_000}}
    cases |= {"10x the classes": {"n_classes": 20}, "10x the evaluations": {}}
    for title, sizes in cases.items():
        fit = partial(unstalled(60_000 if "evaluations" in title else 6000).fit, *planted(**{"n_rows": 1000} | sizes))
        took = seconds(fit, 1 if usual else 2)
        tracemalloc.start()
        fit()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        usual = usual or (took, peak)
        row(title, f"{took:.1f} s, {took / usual[0]:.1f}x", f"{peak / 1e6:.0f} MB, {peak / usual[1]:.1f}x")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (rows, default, sample, trees, columns, growth)}
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
