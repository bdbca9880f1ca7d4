"""Speed of scoring a subset against scikit-learn's cross_val_score, as ratios of CPU time on one core.

Usage: EVOSIFT_DATA=folder python benchmarks/classifiers.py, where the folder holds mitdb/.
The rows are the thesis's 1,100 heartbeats of 11 classes, in 5 folds. A subset is 10 random columns.
"""

import os
import time
from pathlib import Path

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_limits

from evosift import cross_val_subsets, make

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def timed(function):
    start = time.process_time()
    return function(), time.process_time() - start


def report(name, estimator, X, y, n_subsets, *, peer=None, n_refits=20):
    """Print a row of the table. Our time includes the set-up, but not the one-off compilation."""
    masks = np.random.default_rng(0).permuted(np.tile(np.arange(X.shape[1]) < 10, (n_subsets, 1)), axis=1)
    cross_val_subsets(estimator, X, y, masks[:1], cv=FOLDS)
    ours, fast = timed(lambda: cross_val_subsets(estimator, X, y, masks, cv=FOLDS))
    peer = estimator if peer is None else peer
    theirs, slow = timed(lambda: [cross_val_score(peer, X[:, m], y, cv=FOLDS).mean() for m in masks[:n_refits]])
    fast, slow, gap = fast / n_subsets * 1e3, slow / n_refits * 1e3, np.abs(ours[:n_refits] - theirs).max()
    print(f"| {name} | {X.shape[1]} | {n_subsets:,} | {slow:.1f} | {fast:.3f} | {slow / fast:.0f}x | {gap:.4f} |")


def main():
    beats = make("dataset", "mitbih", path=Path(os.environ["EVOSIFT_DATA"]) / "mitdb", subset="thesis")
    X, y = beats.X, beats.y
    print("| Classifier | Table's columns | Subsets | cross_val_score, ms | evosift, ms | Ratio | Largest score gap |")
    print("| --- | --- | --- | --- | --- | --- | --- |")
    for name in ("euclidean", "mahalanobis", "fda"):
        report(name, make("classifier", name), X, y, 2000)
    for estimator in (LinearDiscriminantAnalysis(), GaussianNB()):
        report(type(estimator).__name__, estimator, X, y, 2000)
    boosted, peer = make("classifier", "adaboost"), AdaBoostClassifier(random_state=0)
    report("adaboost, against AdaBoostClassifier", boosted, X, y, 100, peer=peer, n_refits=5)
    # Every column that any subset uses is fitted once, so the ratio depends on the table's width.
    for step in (8, 4, 1):
        report("apcc", make("classifier", "apcc"), X[:, ::step], y, 2000)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
