"""Speed of nearest feature lines and planes, as ratios of CPU time on one core.

Usage: EVOSIFT_DATA=DATA python benchmarks/subspaces.py, where DATA holds the folders mitdb/ and orl/.
"""

import os
import sys
import time
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from evosift import cross_val_subsets, make

CV = StratifiedKFold(10, shuffle=True, random_state=0)
FULL = [("nfl", {}), ("nfp", {}), ("nfp", {"plane": "span"})]
RESTRICTED = [("nfl", {"nearest": 10}), ("nfp", {"nearest": 10})]


def seconds(function, repeat):
    return min(timeit.repeat(function, timer=time.process_time, number=1, repeat=repeat))


def compare(title, X, y, width, n_subsets, classifiers, repeat=3):
    """Print the time of one 10-fold evaluation, set-up included, in calls of `cross_val_score` with 5-NN."""
    X, y = np.asarray(X, float), np.unique(y, return_inverse=True)[1]
    masks = np.random.default_rng(0).random((n_subsets, X.shape[1])).argsort(axis=1) < width
    splits = list(CV.split(X, y))
    call = seconds(partial(cross_val_score, KNeighborsClassifier(5), X[:, masks[0]], y, cv=splits), repeat)
    print(f"{title}: {len(y):,} rows, {width} columns; one call takes {call * 1e3:,.1f} ms")
    for name, options in classifiers:
        model = make("classifier", name, **options)
        rows = np.linspace(0, len(y) - 1, 100).astype(int)
        cross_val_subsets(model, X[rows], np.arange(100) % 2, masks[:1])  # Compiles.
        ours = seconds(partial(cross_val_subsets, model, X, y, masks, cv=splits), repeat) / n_subsets
        label = " ".join([name, *(f"{key}={value}" for key, value in options.items())])
        print(f"  {label:<16} {ours * 1e3:>9,.2f} ms {ours / call:>8.3f} calls")


def main(data):
    beats = make("dataset", "mitbih", path=data / "mitdb", subset="thesis")
    compare("Beats", beats.X, beats.y, 10, 4, FULL + RESTRICTED)
    faces = make("dataset", "orl", path=data / "orl")
    eigenfaces = make("extractor", "eigenfaces", keep=60).fit_transform(faces.X)
    for width in (10, 40):
        compare("Faces", eigenfaces, faces.y, width, 50, FULL)
    X, y = load_breast_cancer(return_X_y=True)
    compare("Small table", scale(X[:100]), y[:100], 10, 100, FULL)
    beats = make("dataset", "mitbih", path=data / "mitdb")
    components = make("extractor", "pca", keep=10).fit(beats.X[::20]).transform(beats.X)
    compare("All beats", components, beats.y, 10, 1, RESTRICTED, repeat=1)


if __name__ == "__main__":
    if not os.environ.get("EVOSIFT_DATA"):
        sys.exit(__doc__)
    with threadpool_limits(1):
        main(Path(os.environ["EVOSIFT_DATA"]))
