"""The studies of the APCC paper and the AdaBoost notes, as Markdown tables.

Usage: EVOSIFT_DATA=folder python benchmarks/papers.py [--study weak|beats|shapes|stumps], by default all.
The folder holds mitdb/ for `beats`, and tables/ with MATLAB files of X and Y for `stumps`.
"""

import argparse
import os
from pathlib import Path

import numpy as np
from scipy import io, stats
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_digits, load_wine
from sklearn.ensemble import AdaBoostClassifier
from sklearn.model_selection import KFold, StratifiedKFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from threadpoolctl import threadpool_limits

from evosift import compare, make
from evosift_plugins.datasets.synthetic import weak_gaussians

FUSIONS = ("posterior", "prior", "vote")
BASES = {name: make("classifier", name) for name in ("euclidean", "mahalanobis", "fda")}
# liblinear's machine stands in for `svm` with a linear kernel, which is far slower on overlapping classes.
BASES |= {"linear SVM": LinearSVC(), "RBF SVM": make("classifier", "svm")}


def table(title, header, rows):
    print(f"\n### {title}\n")
    for cells in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |")


def mean_and_error(values):
    return f"{np.mean(values):.3f} ± {stats.sem(values):.3f}"


def weak(n_seeds=8, n_rows=2000):
    """Each seed draws its own distribution, `n_rows` training rows and as many test rows."""
    train, test = np.arange(n_rows), np.arange(n_rows, 2 * n_rows)
    scores, p_values = {}, {}
    for seed in range(n_seeds):
        data = make("dataset", "weak_features", n_rows=2 * n_rows, seed=seed)
        X, y = data.X, data.y
        found = {"Bayes rate": weak_gaussians(seed=seed).bayes_rate()}
        models = {fusion: make("classifier", "apcc", fusion=fusion, blocks=30) for fusion in FUSIONS}
        comparison = compare(models, X, y, cv=[(train, test)], test="binomial")
        found |= {fusion: comparison.evaluations[fusion].estimate.score for fusion in FUSIONS}
        for pair in comparison.pairs:
            p_values.setdefault((pair.a, pair.b), []).append((pair.difference, pair.p_corrected))
        for name, base in BASES.items():
            right = np.array(
                [clone(base).fit(b[train], y[train]).predict(b[test]) == y[test] for b in np.hsplit(X, 101)]
            )
            found[f"{name}, one block"] = right.mean()
            found[f"{name}, majority of the blocks"] = np.mean(right.mean(axis=0) > 0.5)
        found["GaussianNB on all columns"] = GaussianNB().fit(X[train], y[train]).score(X[test], y[test])
        for name, score in found.items():
            scores.setdefault(name, []).append(score)
    rows = [(name, mean_and_error(values)) for name, values in scores.items()]
    table(f"Weak features: {n_seeds} seeds, {n_rows:,} training rows", ("Classifier", "Accuracy ± s.e."), rows)
    rows = [
        (
            f"{a} - {b}",
            mean_and_error(np.subtract(scores[a], scores[b])),
            f"{stats.ttest_rel(scores[a], scores[b]).pvalue:.2g}",
            " / ".join(str(sum(sign * gap > 0 and p < 0.05 for gap, p in tests)) for sign in (1, -1)),
        )
        for (a, b), tests in p_values.items()
    ]
    header = "Pair", "Difference", "Paired t over seeds, p", "Seeds won / lost by `compare` (binomial, Holm, 5%)"
    table("Weak features: paired tests", header, rows)
    rows = []
    for case in ("low_overlap", "high_overlap", "unbalanced", "embedded"):
        data = make("dataset", "weak_features", case=case)
        models = [*BASES.values(), make("classifier", "apcc", blocks=2)]
        accuracies = [cross_val_score(model, data.X, data.y, cv=10).mean() for model in models]
        rows.append((case, weak_gaussians(case=case).bayes_rate(), *accuracies))
    table("The four overlap cases: 2,000 rows, 10 folds", ("Case", "Bayes rate", *BASES, "posterior"), rows)


def beats():
    data = make("dataset", "mitbih", path=Path(os.environ["EVOSIFT_DATA"]) / "mitdb", subset="thesis")
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    bands = make("extractor", "wavelet_packets", wavelet="db5", level=3).set_output(transform="pandas")
    settings = {
        "256 samples, single": ([], None),
        "256 samples, blocks of 16": ([], 16),
        "wavelet packets (db5, level 3), bands": ([bands], "bands"),
        "13 principal components, single": ([make("extractor", "pca", keep=13)], None),
    }
    rows = []
    for name, (steps, blocks) in settings.items():
        models = [make("classifier", "apcc", fusion=fusion, blocks=blocks) for fusion in FUSIONS]
        models += [BASES["euclidean"], BASES["mahalanobis"], BASES["fda"], make("classifier", "nn")]
        pipelines = [make_pipeline(*steps, model) for model in models]
        rows.append((name, *(cross_val_score(p, data.X, data.y, cv=folds).mean() for p in pipelines)))
    header = "Features, blocks", *FUSIONS, "euclidean", "mahalanobis", "fda", "nn"
    table("The thesis's 1,100 beats: 10 folds, beat-wise; the last four use all columns at once", header, rows)


def shapes(n_repeats=30):
    rows = []
    for size in (5, 10, 15, 20):
        row = [size]
        for n_train in (20, 200):
            errors = []
            for seed in range(n_repeats):
                train = make("dataset", "shapes", n_rows=n_train, seed=2 * seed)
                test = make("dataset", "shapes", n_rows=1000, seed=2 * seed + 1)
                model = make("classifier", "adaboost", pool="hyperplanes", pool_size=size, random_state=seed)
                model.fit(train.X, train.y)
                errors.append([1 - model.score(part.X, part.y) for part in (train, test)])
            row += [mean_and_error(column) for column in np.transpose(errors)]
        rows.append(row)
    header = "Pool", "20 images: training", "20 images: held out", "200 images: training", "200 images: held out"
    table(f"Shapes: error ± s.e. of boosted random lines, {n_repeats} repeats", header, rows)


def stumps():
    tables = {load.__name__[5:]: load(return_X_y=True) for load in (load_breast_cancer, load_digits, load_wine)}
    for path in sorted((Path(os.environ["EVOSIFT_DATA"]) / "tables").glob("*.mat")):
        content = io.loadmat(path)
        tables[path.stem] = content["X"].astype(np.float64), content["Y"].ravel()
    models = [make("classifier", "adaboost", criterion=criterion) for criterion in ("gini", "error")]
    models.append(AdaBoostClassifier(random_state=0))
    folds = KFold(3, shuffle=True, random_state=0)
    rows = [(name, *(cross_val_score(m, X, y, cv=folds).mean() for m in models)) for name, (X, y) in tables.items()]
    rows.append(("mean", *np.mean([row[1:] for row in rows], axis=0)))
    header = "Table", "adaboost", "adaboost, criterion=error", "AdaBoostClassifier"
    table("Stumps: accuracy after 50 rounds, 3 folds", header, rows)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (weak, beats, shapes, stumps)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", action="append", choices=studies)
    with threadpool_limits(1):
        for name in parser.parse_args().study or studies:
            studies[name]()
