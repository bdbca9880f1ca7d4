"""The cost of nearest feature lines and planes on one core, and how well their nominal time foretells it.

Usage: EVOSIFT_DATA=folder python benchmarks/subspaces.py, where the folder holds mitdb/ and orl/.
"""

from functools import partial

import numpy as np
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

from common import beats, data_folder, header, row, seconds
from evosift import cross_val_subsets, make
from evosift.scoring import FoldedData, make_splits

CV = StratifiedKFold(10, shuffle=True, random_state=0)
FULL = [("nfl", {}), ("nfp", {}), ("nfp", {"plane": "span"})]
RESTRICTED = [("nfl", {"nearest": 10}), ("nfp", {"nearest": 10})]


def compare(title, X, y, width, n_subsets, classifiers, repeats=3):
    """Print the time of one 10-fold evaluation, set-up included, in calls of `cross_val_score` with 5-NN."""
    X, (classes, y) = np.asarray(X, float), np.unique(y, return_inverse=True)
    masks = np.random.default_rng(0).random((n_subsets, X.shape[1])).argsort(axis=1) < width
    splits = list(CV.split(X, y))
    call = seconds(partial(cross_val_score, KNeighborsClassifier(5), X[:, masks[0]], y, cv=splits), repeats)
    for name, options in classifiers:
        model = make("classifier", name, **options)
        ours = seconds(partial(cross_val_subsets, model, X, y, masks, cv=splits), repeats) / n_subsets
        nominal = model.evaluator(FoldedData(X, y, classes, make_splits(splits, X, y))).seconds(width)
        label = " ".join([name, *(f"{key}={value}" for key, value in options.items())])
        row(title, f"{len(y):,}", width, label, f"{ours * 1e3:,.2f}", f"{ours / call:.3f}", f"{ours / nominal:.2f}")


def main():
    header("Data", "Rows", "Columns", "Classifier", "ms", "Calls of cross_val_score", "Over the nominal time")
    data = beats()
    compare("Beats", data.X, data.y, 10, 4, FULL + RESTRICTED)
    faces = make("dataset", "orl", path=data_folder() / "orl")
    eigenfaces = make("extractor", "eigenfaces", keep=60).fit_transform(faces.X)
    for width in (10, 40):
        compare("Faces", eigenfaces, faces.y, width, 50, FULL)
    X, y = load_breast_cancer(return_X_y=True)
    compare("Small table", scale(X[:100]), y[:100], 10, 100, FULL)
    data = make("dataset", "mitbih", path=data_folder() / "mitdb")
    components = make("extractor", "pca", keep=10).fit(data.X[::20]).transform(data.X)
    compare("All beats", components, data.y, 10, 1, RESTRICTED, repeats=1)  # The first table has compiled these.


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
