"""Speed against scikit-learn and sklearn-genetic-opt, as ratios within one run.

    python benchmarks/speed.py [subsets] [ties] [fit] [release] [generic] [predict] [curve]

Everything runs on one core unless a line says otherwise. `fit` needs sklearn-genetic-opt 0.14 (Python 3.12).
`release` needs a checkout of release 0.1.0, named by EVOSIFT_RELEASE.
"""

import json
import os
import subprocess
import sys
import tempfile
import tomllib
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split
from sklearn.naive_bayes import BernoulliNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from common import beats, data_folder, header, published, row, seconds
from evosift import EvolutionarySelector, cross_val_subsets, dimension_curve, make

FOLDS = StratifiedKFold(10, shuffle=True, random_state=0)
RNG = np.random.default_rng(0)


def thesis_beats():
    data = beats()
    return data.X, np.unique(data.y, return_inverse=True)[1]


def per_subset(estimator, X, y, width, count, **options):
    """Return the seconds a subset that `cross_val_score` and `cross_val_subsets` take, set-up included."""
    masks = RNG.permuted(np.tile(np.arange(X.shape[1]) < width, (count, 1)), axis=1)
    theirs = seconds(lambda: [cross_val_score(estimator, X[:, mask], y, cv=FOLDS, **options) for mask in masks[:10]])
    return theirs / len(masks[:10]), seconds(
        lambda: cross_val_subsets(estimator, X, y, masks, cv=FOLDS, **options)
    ) / count


def subsets():
    X, y = thesis_beats()
    header("5-NN, 10 folds", "cross_val_score, ms", "cross_val_subsets, ms", "Ratio", "G operations/s in distances")
    cases = [(f"1,100 beats, {d} columns", KNeighborsClassifier(5), 1, d) for d in (8, 32, 128)]
    cases += [("110 beats, 8 columns", KNeighborsClassifier(5), 10, 8)]
    cases += [("1,100 beats, 8 columns, by distance", KNeighborsClassifier(5, weights="distance"), 1, 8)]
    cases += [("1,100 beats, 8 columns, regressor", KNeighborsRegressor(5), 1, 8)]
    for title, estimator, step, width in cases:
        theirs, ours = per_subset(estimator, X[::step], y[::step], width, 1000 if width < 100 else 200)
        flops = 0.9 * len(y[::step]) ** 2 * width  # Each pair from different folds once, 2 operations a column.
        row(title, f"{theirs * 1e3:.1f}", f"{ours * 1e3:.3f}", f"{theirs / ours:.0f}x", f"{flops / ours / 1e9:.0f}")
    tied = make("dataset", "digits")
    theirs, ours = per_subset(KNeighborsClassifier(5), tied.X[:1100], tied.y[:1100], 8, 200)
    row("1,100 digits, 8 columns, many ties", f"{theirs * 1e3:.1f}", f"{ours * 1e3:.3f}", f"{theirs / ours:.0f}x", "")
    for scoring in ("f1_macro", "roc_auc_ovr"):
        theirs, ours = per_subset(KNeighborsClassifier(5), X, y, 8, 200, scoring=scoring)
        row(
            f"1,100 beats, 8 columns, {scoring}",
            f"{theirs * 1e3:.1f}",
            f"{ours * 1e3:.3f}",
            f"{theirs / ours:.0f}x",
            "",
        )
    square = RNG.random((1500, 1500), np.float32)
    print(f"\nBLAS multiplies float32 matrices at {2 * 1500**3 / seconds(lambda: square @ square) / 1e9:.0f} GFLOP/s.")


@published("performance.md", "subsets")
def ties():
    houses = pd.read_csv(data_folder() / "everyday" / "ames.csv").sample(1100, random_state=0)
    one_hot = pd.get_dummies(houses.select_dtypes(exclude="number")).to_numpy(float)
    indicators, labels = (RNG.random((1100, 256)) < 0.02) * 1.0, RNG.integers(0, 2, 1100)
    tables = {
        "Heartbeats": thesis_beats()[0],
        "2% ones": indicators,
        "2% ones, standardised": scale(indicators),
        "One-hot categories of houses": one_hot,
        "One-hot categories of houses, standardised": scale(one_hot),
        "Answers from 1 to 5": RNG.integers(1, 6, (1100, 256)) * 1.0,
    }
    widths = (8, 32, 128)
    header("5-NN, 1,100 rows, 10 folds, against cross_val_score", *(f"{width} columns" for width in widths))
    for title, X in tables.items():
        times = (per_subset(KNeighborsClassifier(5), X, labels, width, 100) for width in widths)
        row(title, *(f"{theirs / ours:.0f}x" for theirs, ours in times))


def fit():
    from sklearn_genetic import GAFeatureSelectionCV

    X, y = thesis_beats()
    table = make("dataset", "table", path=data_folder() / "tables" / "Prostate-GE.mat")
    header("Whole fit with nn, 10 folds", "Peer, subsets/s", "evosift, subsets/s", "Ratio", "Two threads")
    for title, rows, labels in [
        ("1,100 x 256 beats", X, y),
        ("110 x 256 beats", X[::10], y[::10]),
        ("102 x 5,966 genes", scale(table.X), table.y),
    ]:
        peer = GAFeatureSelectionCV(KNeighborsClassifier(5), cv=FOLDS, generations=4, verbose=False, n_jobs=1)
        theirs = seconds(partial(peer.fit, rows, labels), 1) / len(peer.fitness_cache)
        one, two = (EvolutionarySelector("nn", cv=FOLDS, random_state=0, n_jobs=n_jobs) for n_jobs in (1, 2))
        alone, paired = (seconds(partial(selector.fit, rows, labels)) for selector in (one, two))
        ours = alone / one.n_evaluations_
        row(title, f"{1 / theirs:.0f}", f"{1 / ours:,.0f}", f"{theirs / ours:.0f}x", f"{alone / paired:.2f}x")


def fit_timer(checkout, scratch):
    """Start `fit_timer.py` on the code and the entry points of a checkout, whatever is installed."""
    project = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]
    metadata = Path(tempfile.mkdtemp(dir=scratch), "evosift-0.dist-info")
    metadata.mkdir()
    (metadata / "METADATA").write_text(f"Name: evosift\nVersion: {project['version']}\n")
    hooks = [f"{name} = {module}" for name, module in project["entry-points"]["evosift"].items()]
    (metadata / "entry_points.txt").write_text("\n".join(["[evosift]", *hooks]))
    roots = [*(checkout / root for root in ("framework", "plugins", "conf")), metadata.parent]
    return subprocess.Popen(
        [sys.executable, Path(__file__).with_name("fit_timer.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, roots))},
    )


def fits_to_compare(n_seeds):
    """Yield titles, each with its (training rows, held-out rows, their labels) for every seed."""
    X, y = thesis_beats()
    yield "1,100 beats in the order of their records", [(X, None, y, None)] * n_seeds
    yield (
        "1,100 beats, shuffled",
        [(X[order], None, y[order], None) for order in RNG.permuted(np.tile(np.arange(len(y)), (n_seeds, 1)), axis=1)],
    )
    yield "825 beats, and 275 held out", [train_test_split(X, y, stratify=y, random_state=s) for s in range(n_seeds)]
    for path in ("tables/Isolet.mat", "everyday/spambase.arff", "everyday/segment.arff", "everyday/vehicle.arff"):
        table = make("dataset", "table", path=data_folder() / path)
        X, y = scale(table.X), np.unique(table.y, return_inverse=True)[1]
        size = min(900, len(y) * 3 // 4)
        yield (
            f"{size} rows of {Path(path).stem}",
            [train_test_split(X, y, train_size=size, stratify=y, random_state=s) for s in range(n_seeds)],
        )


def release(n_seeds=6):
    if not os.environ.get("EVOSIFT_RELEASE"):
        print("\nSet EVOSIFT_RELEASE to a checkout of release 0.1.0, to time a whole fit against it.")
        return
    with (
        tempfile.TemporaryDirectory() as scratch,
        fit_timer(Path(os.environ["EVOSIFT_RELEASE"]).resolve(), scratch) as old,
        fit_timer(Path(__file__).resolve().parents[1], scratch) as new,
    ):

        def measure(timer, seed, X, X_test, y, y_test):
            np.savez(path := f"{scratch}/rows.npz", X=X, y=y)
            print(json.dumps([path, seed]), file=timer.stdin, flush=True)
            spent, n_subsets, columns = json.loads(timer.stdout.readline())
            model = make("classifier", "nn").fit(X[:, columns], y)
            return spent, n_subsets, len(columns), np.nan if X_test is None else model.score(X_test[:, columns], y_test)

        header("Whole fit with nn, 0.1.0 / now", "CPU seconds", "Ratio", "Subsets", "Features", "Held-out accuracy")
        for title, cases in fits_to_compare(n_seeds):
            for timer in (old, new):  # This pays for imports and compiling.
                measure(timer, 0, cases[0][0][::5], None, cases[0][2][::5], None)
            runs = [[measure(timer, seed, *case) for timer in (old, new)] for seed, case in enumerate(cases)]
            spent, n_subsets, sizes, scores = np.mean(runs, axis=0).T
            row(
                title,
                "{:.2f} / {:.2f}".format(*spent),
                f"{spent[0] / spent[1]:.1f}x",
                "{:,.0f} / {:,.0f}".format(*n_subsets),
                "{:.1f} / {:.1f}".format(*sizes),
                "" if np.isnan(scores[0]) else "{:.3f} / {:.3f}".format(*scores),
            )


def generic():
    X, y = thesis_beats()
    header("Refitted, 8 columns", "cross_val_score, ms", "cross_val_subsets, ms", "Ratio")
    for estimator in [
        SVC(),
        DecisionTreeClassifier(),
        BernoulliNB(),
        LogisticRegression(solver="liblinear"),
        LogisticRegression(solver="newton-cholesky"),
        RandomForestClassifier(10),
    ]:
        theirs, ours = per_subset(estimator, scale(X[y < 2]), y[y < 2], 8, 10)
        row(f"{estimator}, 200 beats", f"{theirs * 1e3:.1f}", f"{ours * 1e3:.1f}", f"{theirs / ours:.2f}x")
    for estimator in (DecisionTreeClassifier(), SVC()):
        rows, labels = scale(X[y < 2]), y[y < 2]
        selector = EvolutionarySelector(estimator, cv=FOLDS, random_state=0)
        ours = seconds(partial(selector.fit, rows, labels), 1) / selector.n_evaluations_
        width = round(np.mean([step.size for step in selector.history_]))
        theirs = per_subset(estimator, rows, labels, width, 10)[0]
        title = f"A whole default fit with {estimator}, about {width} columns"
        row(title, f"{theirs * 1e3:.1f}", f"{ours * 1e3:.1f}", f"{theirs / ours:.2f}x")
    for n_classes in (2, 11):
        theirs, ours = per_subset(LogisticRegression(), scale(X[y < n_classes]), y[y < n_classes], 8, 50)
        title = f"LogisticRegression(), compiled, {n_classes * 100:,} beats of {n_classes} classes"
        row(title, f"{theirs * 1e3:.1f}", f"{ours * 1e3:.1f}", f"{theirs / ours:.0f}x")


def predict():
    data = beats("all")
    order = RNG.permutation(len(data.y))
    X, y = data.X[order], np.unique(data.y, return_inverse=True)[1][order]
    counts = (1, 100, 5000)
    header("predict against scikit-learn's", *(f"{count:,} queries" for count in counts))
    for n_rows, width in [(1000, 8), (1000, 256), (100_000, 3), (100_000, 12), (100_000, 32), (100_000, 256)]:
        table = np.ascontiguousarray(X[:, np.linspace(0, 255, width).astype(int)])
        models = [
            model.fit(table[:n_rows], y[:n_rows]) for model in (KNeighborsClassifier(5), make("classifier", "nn"))
        ]
        times = [
            [seconds(partial(model.predict, table[-count:]), 2 if count > 100 else 5) for model in models]
            for count in counts
        ]
        row(f"{n_rows:,} x {width}", *(f"{theirs / ours:.1f}x" for theirs, ours in times))


def curve():
    X, y = thesis_beats()
    pipelines = [make_pipeline(PCA(d), KNeighborsClassifier(5)) for d in range(1, 31)]
    theirs = seconds(lambda: [cross_val_score(pipeline, X, y, cv=FOLDS) for pipeline in pipelines], 1)
    ours = seconds(lambda: dimension_curve(make("extractor", "pca", keep=30), ["nn"], X, y, cv=FOLDS))
    print(f"\nA curve over 30 dimensions is {theirs / ours:.0f}x a cross-validated pipeline for each.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (subsets, ties, fit, release, generic, predict, curve)}
    warnings.filterwarnings("ignore", "The least populated class")
    warnings.filterwarnings("ignore", "The solver 'liblinear'")  # Printing it would count in both times.
    with threadpool_limits(1):
        for name in sys.argv[1:] or parts:
            parts[name]()
