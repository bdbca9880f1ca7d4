"""The default on signals and images, beside MiniRocket: `python benchmarks/signals.py [part ...]`.

The parts are archive, tuning, motions, bearings, digits, faces and speed. `archive` writes its table into
docs/quality.md. The peer needs `aeon`. The extractor's constants were chosen on the UCR sets of `tuning`.
"""

import sys
import time
import timeit

import numpy as np
from sklearn.datasets import load_digits
from sklearn.linear_model import RidgeClassifierCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from common import data_folder, header, published, row
from evosift import Dataset, EvolutionarySelector, make, pipeline_for
from evosift.data.rows import Rows
from evosift.model.procedure import Procedure


def as_dataset(X, y, test_mask, **fields):
    names = tuple(f"x{column}" for column in range(X[0].size))
    fields = {"kind": "signals", "sample_shape": X.shape[1:]} | fields
    return Dataset(X=X.reshape(len(X), -1), y=y, feature_names=names, test_mask=test_mask, **fields)


def ucr(name):
    train, test = (np.loadtxt(data_folder() / "ucr" / name / f"{name}_{part}.tsv") for part in ("TRAIN", "TEST"))
    table = np.vstack([train, test])
    return as_dataset(table[:, 1:], table[:, 0].astype(int), np.arange(len(table)) >= len(train))


def bearings(n_rows=400, length=2048, rate=12_000):
    """Return a shaft's hum in noise, alone or with a resonance that one of three faults strikes at its own rate."""
    rng, time = np.random.default_rng(0), np.arange(length) / rate
    y = np.arange(n_rows) % 4
    X = np.sin(2 * np.pi * (30 * time + rng.random((n_rows, 1)))) + 0.5 * rng.normal(size=(n_rows, length))
    for signal, fault in zip(X, y, strict=True):
        if fault:
            period = 1 / ((107, 141, 162)[fault - 1] * rng.uniform(0.98, 1.02))
            since = (time + rng.random()) % period
            signal += rng.uniform(1.5, 3) * np.exp(-800 * since) * np.sin(2 * np.pi * 3000 * since)
    return as_dataset(X, y, np.arange(n_rows) >= n_rows // 2)


def scattered_digits(side=24):
    digits, rng = load_digits(), np.random.default_rng(0)
    pages = np.zeros((len(digits.images), side, side))
    for page, image, (top, left) in zip(pages, digits.images, rng.integers(0, side - 7, (len(pages), 2)), strict=True):
        page[top : top + 8, left : left + 8] = image
    return as_dataset(pages, digits.target, rng.random(len(pages)) < 0.3, kind="images")


def fitted(dataset, extractor="auto", classifier="auto", **limits):
    """Return the command's default procedure, fitted on the dataset's training rows."""
    X, y = dataset.X[~dataset.test_mask], dataset.y[~dataset.test_mask]
    pipeline = pipeline_for(dataset, EvolutionarySelector(classifier, random_state=0, n_jobs=1, **limits), extractor)
    procedure = Procedure.of(pipeline, y).with_defaults(0, dataset.scoring)
    return procedure.fit(Rows.of(procedure.estimator, X, y, None, None), 0).fitted


def ours(dataset, **options):
    """Return the accuracy on the test rows, the number of features, and the processor's seconds for the fit."""
    start = time.process_time()
    model = fitted(dataset, **options)
    elapsed = time.process_time() - start
    predicted = model.estimator.predict(model.chosen(dataset.X[dataset.test_mask]))
    return np.mean(predicted == dataset.y[dataset.test_mask]), len(model.columns), elapsed


def ridge():
    return make_pipeline(StandardScaler(), RidgeClassifierCV(np.logspace(-3, 3, 10)))


def minirocket():
    from aeon.transformations.collection.convolution_based import MiniRocket

    return MiniRocket(random_state=0, n_jobs=1)


def peers(dataset):
    """Return the accuracies of MiniRocket, and of its 30 heaviest features."""
    X, y, test = dataset.X, dataset.y, dataset.test_mask

    def accuracy(model, features):
        return model.fit(features[~test], y[~test]).score(features[test], y[test])

    features, full = minirocket().fit(X[~test, None]).transform(X[:, None]), ridge()
    of_all = accuracy(full, features)
    best = np.argsort(-np.square(np.atleast_2d(full[-1].coef_)).sum(axis=0))[:30]
    return of_all, accuracy(ridge(), features[:, best])


def archive(step):
    """Every second set by name is kept apart from tuning."""
    header("Set", "evosift", "MiniRocket", "Its 30 heaviest")
    results = {}
    for number, name in list(enumerate(sorted(folder.name for folder in (data_folder() / "ucr").iterdir())))[::step]:
        title = name + "†" * (number % 2)
        score, size, _, *others = results[title] = [*ours(dataset := ucr(name)), *peers(dataset)]
        row(title, f"{score:.3f} ({size})", *(f"{other:.3f}" for other in others))
    for title, mark in {"All": "", "Kept apart (†)": "†"}.items():
        if some := [figures for name, figures in results.items() if name.endswith(mark)]:
            score, size, _, *others = np.mean(some, axis=0)
            row(f"**{title}**", f"**{score:.3f} ({size:.0f})**", *(f"**{other:.3f}**" for other in others))


def whole_archive():
    with published("quality.md", "signals"):
        archive(step=1)


def single(name, dataset, **options):
    header("Data", "Accuracy", "Features", "Fit, s")
    row(name, *(f"{value:.3g}" for value in ours(dataset, **options)))


def faults():
    single("Bearings", bearings())
    single("The same with max_features=5", bearings(), max_features=5)


def motions():
    folder = data_folder() / "signals" / "BasicMotions"
    paths = {"path": folder / "BasicMotions_TRAIN.ts", "test_path": folder / "BasicMotions_TEST.ts"}
    single("BasicMotions", make("dataset", "signals", **paths))


def faces():
    orl = make("dataset", "orl", path=data_folder() / "orl")
    dataset = as_dataset(orl.X.reshape(-1, *orl.sample_shape), orl.y, np.arange(400) % 10 >= 5, kind="images")
    single("ORL, five images a person to train", dataset)
    for extractor in ("eigenfaces", "best_basis"):
        single(f"The same by {extractor} and nn", dataset, extractor=extractor, classifier="nn")


def seconds(work, repeats):
    """Return the processor's shortest time, which other programs disturb less than the clock's."""
    return min(timeit.repeat(work, timer=time.process_time, number=1, repeat=repeats))


def speed():
    dataset = ucr("SwedishLeaf")
    X, y, new = dataset.X[~dataset.test_mask], dataset.y[~dataset.test_mask], dataset.X[dataset.test_mask]
    model, rocket = fitted(dataset), minirocket().fit(X[:, None])
    header("SwedishLeaf, seconds", "evosift", "MiniRocket")
    fits = (lambda: fitted(dataset), lambda: ridge().fit(minirocket().fit_transform(X[:, None]), y))
    row("Fit", *(f"{seconds(work, 2):.3g}" for work in fits))
    answers = (lambda: model.estimator.predict(model.chosen(new)), lambda: rocket.transform(new[:, None]))
    row("Predict, against the transform alone", *(f"{seconds(work, 10):.3g}" for work in answers))


PARTS = {
    "archive": whole_archive,
    "tuning": lambda: archive(step=2),
    "motions": motions,
    "bearings": faults,
    "digits": lambda: single("Digits anywhere on 24 x 24", scattered_digits()),
    "faces": faces,
    "speed": published("performance.md", "signals")(speed),
}

if __name__ == "__main__":
    with threadpool_limits(1):
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
