"""Speed of scoring a subset against scikit-learn's cross_val_score, on one core.

Usage: EVOSIFT_DATA=folder python benchmarks/classifiers.py, where the folder holds mitdb/.
The rows are the thesis's 1,100 heartbeats of 11 classes, in 5 folds. A subset is 10 random columns.
"""

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import AdaBoostClassifier
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_limits

from common import beats, header, row, seconds
from evosift import cross_val_subsets, make

FOLDS = StratifiedKFold(5, shuffle=True, random_state=0)


def report(name, estimator, X, y, n_subsets=2000, *, peer=None, n_refits=10, cv=FOLDS):
    """Print a row of the table. Our time includes the set-up, but not the one-off compilation."""
    masks = np.random.default_rng(0).permuted(np.tile(np.arange(X.shape[1]) < 10, (n_subsets, 1)), axis=1)
    peer, ours, theirs = estimator if peer is None else peer, [], []
    fast = seconds(lambda: ours.append(cross_val_subsets(estimator, X, y, masks, cv=cv)), 2) / n_subsets
    slow = seconds(lambda: theirs.append([cross_val_score(peer, X[:, m], y, cv=cv) for m in masks[:n_refits]]), 2)
    slow, gap = slow / n_refits, np.abs(ours[0][:n_refits] - np.mean(theirs[0], axis=1)).max()
    row(name, X.shape[1], n_subsets, f"{slow * 1e3:.1f}", f"{fast * 1e3:.3f}", f"{slow / fast:.0f}x", f"{gap:.4f}")


def main():
    data = beats()
    X, y = np.asarray(data.X, float), data.y
    header("Estimator", "Table's columns", "Subsets", "cross_val_score, ms", "evosift, ms", "Ratio", "Largest gap")
    for name in ("euclidean", "mahalanobis", "fda"):
        report(name, make("classifier", name), X, y)
    for estimator in (LinearDiscriminantAnalysis(), GaussianNB(), RidgeClassifier()):
        report(type(estimator).__name__, estimator, X, y)
    for estimator in (Ridge(), LinearRegression()):  # They predict a beat's last sample from the others.
        report(type(estimator).__name__, estimator, X[:, :-1], X[:, -1], cv=KFold(5, shuffle=True, random_state=0))
    report("gmm", make("classifier", "gmm"), X, y, 100, n_refits=5)
    boosted, peer = make("classifier", "adaboost"), AdaBoostClassifier(random_state=0)
    report("adaboost, against AdaBoostClassifier", boosted, X, y, 100, peer=peer, n_refits=3)
    # Every column that any subset uses is fitted once, so the ratio depends on the table's width.
    for step in (8, 4, 1):
        report("apcc", make("classifier", "apcc"), X[:, ::step], y)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
