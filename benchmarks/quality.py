"""Held-out accuracy of the default selector and of other methods, on the same splits of public tables.

    python benchmarks/quality.py [--classifier nn] [--tables colon,sonar] [--methods evosift,mRMR] [--shuffles 3]

Columns are standardised on the training rows of each of 5 outer folds. The method `peer` is sklearn-genetic-opt 0.14
(Python 3.12), which runs on the first shuffle only, for twice evosift's time and at least 5 s a fit. The
method `longer` is evosift with 5,000 evaluations.
"""

import argparse
import time
import warnings

import numpy as np
from joblib import Parallel, delayed
from scipy.io import loadmat
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits
from sklearn.feature_selection import RFE, f_classif
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import StratifiedKFold
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

from common import data_folder, header, row
from evosift import EvolutionarySelector, make

SIZE = 30
FAMILIES = {
    "small": ["colon", "lung_small", "lymphoma", "Prostate-GE", "warpAR10P", "arcene", "ORL"],
    "narrow": ["breast_cancer", "sonar", "digits", "ionosphere"],
    "genes": ["colon", "lung_small", "lymphoma", "Prostate-GE"],
    "hard": ["arrhythmia", "winequality"],
    "large": ["madelon", "Isolet", "PCMAC"],
}
CLASSIFIERS = {
    "nn": KNeighborsClassifier(5),
    "nfl": make("classifier", "nfl"),
    "logistic": LogisticRegression(max_iter=300),
    "fda": make("classifier", "fda"),
    "ridge": RidgeClassifier(),
    "tree": DecisionTreeClassifier(random_state=0),
}


def load(name):
    if name in ("breast_cancer", "digits"):
        return (load_digits if name == "digits" else load_breast_cancer)(return_X_y=True)
    if name in FAMILIES["narrow"]:
        cells = np.loadtxt(data_folder() / "files" / f"{name}.csv", str, delimiter=",")
        return cells[:, :-1].astype(float), np.unique(cells[:, -1], return_inverse=True)[1]
    if name in FAMILIES["hard"]:
        file = "arrhythmia.data" if name == "arrhythmia" else "winequality-red.csv"
        data = make("dataset", "table", path=data_folder() / "files" / file)
        X, rows = np.unique(data.X[:, ~np.isnan(data.X).any(axis=0)], axis=0, return_index=True)  # No gaps or copies.
        return X, data.y[rows]
    matrices = loadmat(data_folder() / "tables" / f"{name}.mat")
    return matrices["X"].astype(float), matrices["Y"].ravel()


def f_values(X, y):
    return np.nan_to_num(f_classif(X, y)[0])


def mrmr(X, y, *_):
    """F over the mean absolute correlation with the chosen columns (the FCQ form)."""
    relevance, redundancy = f_values(X, y), np.zeros(X.shape[1])
    chosen = [int(np.argmax(relevance))]
    while len(chosen) < min(SIZE, X.shape[1]):
        redundancy += np.maximum(np.abs(X.T @ X[:, chosen[-1]]) / len(X), 0.001)
        merit = relevance / redundancy
        merit[chosen] = -1
        chosen.append(int(np.argmax(merit)))
    return chosen


def ours(X, y, classifier, seed, **options):
    return EvolutionarySelector(classifier, random_state=seed, **options).fit(X, y).get_support(indices=True)


def peer(X, y, classifier, seed):
    from sklearn_genetic import GAFeatureSelectionCV
    from sklearn_genetic.callbacks import TimerStopping

    start = time.perf_counter()
    ours(X, y, classifier, seed)
    timer = TimerStopping(max(5, int(2 * (time.perf_counter() - start)) + 1))
    search = GAFeatureSelectionCV(classifier, verbose=False, n_jobs=1, random_state=seed)
    return np.flatnonzero(search.fit(X, y, callbacks=timer).support_)


METHODS = {
    "evosift": ours,
    "longer": lambda *given: ours(*given, max_evaluations=5000),
    "all": lambda X, *_: range(X.shape[1]),
    "ANOVA": lambda X, y, *_: np.argsort(-f_values(X, y))[:SIZE],
    "mRMR": mrmr,
    "RFE": lambda X, y, *_: RFE(RidgeClassifier(), n_features_to_select=SIZE, step=0.1).fit(X, y).get_support(True),
    "forward": lambda *given: ours(
        *given, search="sequential", fitness=make("fitness", "tradeoff", w_d=0), max_features=SIZE
    ),
    "peer": peer,
}


def one_fold(table, method, classifier, shuffle, fold):
    warnings.simplefilter("ignore")  # Constant columns, and classes smaller than the fold count.
    X, y = load(table)
    train, test = list(StratifiedKFold(5, shuffle=True, random_state=shuffle).split(X, y))[fold]
    X = StandardScaler().fit(X[train]).transform(X)
    X = X[:, list(METHODS[method](X[train], y[train], CLASSIFIERS[classifier], shuffle))]
    return clone(CLASSIFIERS[classifier]).fit(X[train], y[train]).score(X[test], y[test]), X.shape[1]


def cells(results):
    return [f"{accuracy:.3f} ({size:,.0f})" for accuracy, size in results]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--classifier", default="nn", choices=CLASSIFIERS)
    parser.add_argument("--tables", default="small,narrow,hard,large", help="names of tables or of their families")
    parser.add_argument("--methods", default=",".join(method for method in METHODS if method != "longer"))
    parser.add_argument("--shuffles", type=int, default=3)
    parser.add_argument("--first-shuffle", type=int, default=0)
    given = parser.parse_args()
    methods = given.methods.split(",")
    header("Accuracy (features)", *methods)
    for family in given.tables.split(","):
        results = []
        for table in FAMILIES.get(family, [family]):
            results.append([])
            for method in methods:
                shuffles = given.first_shuffle + np.arange(1 if method == "peer" else given.shuffles)
                folds = [(int(shuffle), fold) for shuffle in shuffles for fold in range(5)]
                found = Parallel(-1)(delayed(one_fold)(table, method, given.classifier, *fold) for fold in folds)
                results[-1].append(np.mean(found, axis=0))
            row(table, *cells(results[-1]))
        if family in FAMILIES:
            row(f"**Mean, {family}**", *cells(np.mean(results, axis=0)))
