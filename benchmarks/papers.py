"""The studies of the APCC paper and the AdaBoost notes, as Markdown tables.

Usage: EVOSIFT_DATA=folder python benchmarks/papers.py [--study NAME], by default all.
The studies `weak` and `shapes` write their tables into docs/papers.md; `bases`, `overlap`, `beats` and `stumps` print.
The folder holds mitdb/ for `beats`, and tables/ with MATLAB files of X and Y for `stumps`.
"""

import argparse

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

from common import data_folder, header, published, row
from evosift import compare, make
from evosift_plugins.datasets.synthetic import weak_gaussians

FUSIONS = ("posterior", "prior", "vote")
BASES = {name: make("classifier", name) for name in ("euclidean", "mahalanobis", "fda")}
# liblinear's machine stands in for `svm` with a linear kernel, which is far slower on overlapping classes.
BASES |= {"linear SVM": LinearSVC(), "RBF SVM": make("classifier", "svm")}
NOTES_ERRORS = {5: 0.370, 10: 0.323, 15: 0.318, 20: 0.295}  # What the notes report, by the lines in the pool.


def table(title, headings, rows):
    print(f"\n### {title}")
    header(*headings)
    for cells in rows:
        row(*(f"{cell:.3f}" if isinstance(cell, float) else cell for cell in cells))


def mean_and_error(values):
    return f"{np.mean(values):.3f} ± {stats.sem(values):.3f}"


def weak_problems(n_seeds=8, n_rows=2000):
    """Each seed draws its own distribution, `n_rows` training rows and as many test rows."""
    for seed in range(n_seeds):
        data = make("dataset", "weak_features", n_rows=2 * n_rows, seed=seed)
        yield seed, data.X, data.y, np.arange(n_rows), np.arange(n_rows, 2 * n_rows)


def weak():
    scores, p_values = {}, {}
    for seed, X, y, train, test in weak_problems():
        found = {"Best possible": weak_gaussians(seed=seed).bayes_rate()}
        models = {f"`{fusion}`": make("classifier", "apcc", fusion=fusion, blocks=30) for fusion in FUSIONS}
        comparison = compare(models, X, y, cv=[(train, test)], test="binomial")
        found |= {name: comparison.evaluations[name].estimate.score for name in models}
        found["Naive Bayes"] = GaussianNB().fit(X[train], y[train]).score(X[test], y[test])
        for pair in comparison.pairs:
            p_values.setdefault((pair.a, pair.b), []).append((pair.difference, pair.p_corrected))
        for name, score in found.items():
            scores.setdefault(name, []).append(score)
    with published("papers.md", "apcc"):
        table("Weak features: mean accuracy", scores, [[np.mean(values) for values in scores.values()]])
    rows = [
        (
            f"{a} - {b}",
            mean_and_error(np.subtract(scores[a], scores[b])),
            f"{stats.ttest_rel(scores[a], scores[b]).pvalue:.2g}",
            " / ".join(str(sum(sign * gap > 0 and p < 0.05 for gap, p in tests)) for sign in (1, -1)),
        )
        for (a, b), tests in p_values.items()
    ]
    headings = "Pair", "Difference", "Paired t over seeds, p", "Seeds won / lost by `compare` (binomial, Holm, 5%)"
    table("Weak features: paired tests", headings, rows)


def bases():
    scores = {name: [] for name in BASES}
    for _, X, y, train, test in weak_problems():
        for name, base in BASES.items():
            right = np.array(
                [clone(base).fit(b[train], y[train]).predict(b[test]) == y[test] for b in np.hsplit(X, 101)]
            )
            scores[name].append([right.mean(), np.mean(right.mean(axis=0) > 0.5)])
    rows = [(name, *map(mean_and_error, np.transpose(values))) for name, values in scores.items()]
    table("Weak features: accuracy ± s.e.", ("Base classifier", "One block", "Majority of the blocks"), rows)


def overlap():
    rows = []
    for case in ("low_overlap", "high_overlap", "unbalanced", "embedded"):
        data = make("dataset", "weak_features", case=case)
        models = [*BASES.values(), make("classifier", "apcc", blocks=2)]
        accuracies = [cross_val_score(model, data.X, data.y, cv=10).mean() for model in models]
        rows.append((case, weak_gaussians(case=case).bayes_rate(), *accuracies))
    table("The four overlap cases: 2,000 rows, 10 folds", ("Case", "Bayes rate", *BASES, "posterior"), rows)


def beats():
    data = make("dataset", "mitbih", path=data_folder() / "mitdb", subset="thesis")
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
    headings = "Features, blocks", *FUSIONS, "euclidean", "mahalanobis", "fda", "nn"
    table("The thesis's 1,100 beats: 10 folds, beat-wise; the last four use all columns at once", headings, rows)


def shapes(n_repeats=30):
    rows = []
    for size, in_the_notes in NOTES_ERRORS.items():
        errors = []
        for seed in range(n_repeats):
            train = make("dataset", "shapes", n_rows=20, seed=2 * seed)
            test = make("dataset", "shapes", n_rows=1000, seed=2 * seed + 1)
            model = make("classifier", "adaboost", pool="hyperplanes", pool_size=size, random_state=seed)
            model.fit(train.X, train.y)
            errors.append([1 - model.score(part.X, part.y) for part in (train, test)])
        rows.append([size, in_the_notes, *np.mean(errors, axis=0)])
    with published("papers.md", "adaboost"):
        table("Shapes: mean error on 20 training images", ("Lines", "The notes", "Training", "Held out"), rows)


def stumps():
    tables = {load.__name__[5:]: load(return_X_y=True) for load in (load_breast_cancer, load_digits, load_wine)}
    for path in sorted((data_folder() / "tables").glob("*.mat")):
        content = io.loadmat(path)
        tables[path.stem] = content["X"].astype(np.float64), content["Y"].ravel()
    models = [make("classifier", "adaboost", criterion=criterion) for criterion in ("gini", "error")]
    models.append(AdaBoostClassifier(random_state=0))
    folds = KFold(3, shuffle=True, random_state=0)
    rows = [(name, *(cross_val_score(m, X, y, cv=folds).mean() for m in models)) for name, (X, y) in tables.items()]
    rows.append(("mean", *np.mean([cells[1:] for cells in rows], axis=0)))
    headings = "Table", "adaboost", "adaboost, criterion=error", "AdaBoostClassifier"
    table("Stumps: accuracy after 50 rounds, 3 folds", headings, rows)


if __name__ == "__main__":
    studies = {study.__name__: study for study in (weak, bases, overlap, beats, shapes, stumps)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--study", action="append", choices=studies)
    with threadpool_limits(1):
        for name in parser.parse_args().study or studies:
            studies[name]()
