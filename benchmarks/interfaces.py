"""What the command line costs over the library, and what a multirun saves over single commands.

    python benchmarks/interfaces.py [tasks] [sweeps] [command]

Everything uses all cores. The library is timed in this process, with its imports and kernels already loaded, so a
command's extra seconds are mostly imports. `sweeps` needs evosift[joblib].
"""

import contextlib
import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial

import numpy as np
from sklearn.datasets import load_iris
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from threadpoolctl import threadpool_limits

import evosift
from common import beats, data_folder, header, published, row, seconds
from evosift import EvolutionarySelector, make, pipeline_for
from evosift.study import features_for

DATA = data_folder().resolve()
STUDY = {"random_state": 0, "n_jobs": -1}
SMALL_TUNING = {"samples": 16, "repeats": 5, "evaluations": 500}
SMALL_TUNING_TYPED = [f"tune.{name}={value}" for name, value in SMALL_TUNING.items()]
SOURCES = {
    "iris": ("table", {"path": "iris.csv", "target": "target"}),
    "breast cancer": ("breast_cancer", {}),
    "5,966 genes": ("table", {"path": DATA / "tables" / "Prostate-GE.mat"}),
    "1,100 beats": ("mitbih", {"path": DATA / "mitdb", "subset": "thesis"}),
}


def python(*arguments, **environment):
    subprocess.run([sys.executable, *arguments], env=os.environ | environment, check=True, capture_output=True)


run = partial(python, "-m", "evosift")


def words(source):
    name, options = SOURCES[source]
    typed = (f"dataset.{option}={value}" for option, value in options.items())
    return [f"dataset={name}", *typed, "classifier=nn"]


def load(source):
    name, options = SOURCES[source]
    return make("dataset", name, **options)


def pipeline(data, **options):
    return pipeline_for(data, EvolutionarySelector(make("classifier", "nn", **options), random_state=0))


def report(result, data):
    return evosift.write_report(result, tempfile.mkdtemp(dir="."), data).parent


def select(source):
    data = load(source)
    return report(evosift.evaluate(pipeline(data), data, refit=True, **STUDY), data)


def curve(source):
    data = load(source)
    report(evosift.dimension_curve(features_for(data, "pca"), ["nn"], data, **STUDY), data)


def compare(source):
    data = load(source)
    report(evosift.compare({f"k={k}": pipeline(data, k=k) for k in (1, 5)}, data, **STUDY), data)


def apply(folder):
    model = evosift.load_model(folder)
    rows = model.read("iris.csv")
    model.predict(rows.X), model.predict_proba(rows.X), model.transform(rows.X).to_csv("reduced.csv")


def select_by_default():
    data = load("breast cancer")
    report(evosift.evaluate(pipeline_for(data, EvolutionarySelector()), data, refit=True, **STUDY), data)


@published("performance.md", "tasks")
def tasks():
    folder = select("iris")  # This also loads what the library needs.
    cases = [("select, breast cancer", select_by_default, ["dataset=breast_cancer"])]
    cases += [
        (f"select with nn, {source}", partial(select, source), words(source)) for source in ("iris", "5,966 genes")
    ]
    cases += [
        ("curve, 1,100 beats", partial(curve, "1,100 beats"), ["task=curve", "extractor=pca", *words("1,100 beats")]),
        ("compare, iris", partial(compare, "iris"), ["task=compare", "classifier.k=1,5", *words("iris")]),
        (
            "tune, F1, one core",
            partial(evosift.tune, "F1", **SMALL_TUNING, random_state=0),
            ["task=tune", "tune.problem=F1", "n_jobs=1", *SMALL_TUNING_TYPED],
        ),
        ("apply, iris", partial(apply, folder), ["task=apply", f"run={folder}", "dataset.path=iris.csv"]),
        ("export, iris", partial(evosift.export_model, folder, "model.onnx"), ["task=export", f"run={folder}"]),
    ]
    header("Task", "Library, s", "Command, s")
    for title, work, typed in cases:
        library, command = seconds(work, 1), seconds(partial(run, *typed), 1)
        row(title, f"{library:.1f}", f"{command:.1f}")


def sweeps():
    header("3 seeds", "Single commands, s", "Multirun / single commands", "The same with the joblib launcher")
    for title, typed in [
        ("select, iris", words("iris")),
        ("curve, 1,100 beats", ["task=curve", "extractor=pca", *words("1,100 beats")]),
        ("compare, iris", ["task=compare", "setups=['classifier=nn','classifier=fda']", *words("iris")]),
        ("tune, F1", ["task=tune", "tune.problem=F1", *SMALL_TUNING_TYPED]),
        ("apply, iris", ["task=apply", f"run={select('iris')}", "dataset.path=iris.csv"]),
    ]:
        singles = sum(seconds(partial(run, *typed, f"seed={seed}"), 1) for seed in range(3))
        swept = (partial(run, "-m", *typed, "seed=0,1,2", f"hydra/launcher={name}") for name in ("basic", "joblib"))
        row(title, f"{singles:.1f}", *(f"{seconds(sweep, 1) / singles:.2f}x" for sweep in swept))


def command():
    data, folds = beats(), StratifiedKFold(10, shuffle=True, random_state=0)
    X, y = data.X[:, 124:132], np.unique(data.y, return_inverse=True)[1]
    with threadpool_limits(1):
        call = seconds(lambda: cross_val_score(KNeighborsClassifier(5), X, y, cv=folds), 10)
    first, again = (seconds(partial(run, NUMBA_CACHE_DIR="kernels"), 1) for _ in range(2))
    imports = seconds(partial(python, "-c", "import sklearn.neighbors, hydra"))
    helping, listing = (seconds(partial(run, word)) / imports for word in ("--help", "task=plugins"))
    print(
        f"\nBare evosift: {first:.1f} s with compiling ({first / call:,.0f} cross_val_score calls), then {again:.1f} s."
    )
    print(f"--help takes {helping:.2f}x the import of sklearn.neighbors and hydra, and task=plugins {listing:.2f}x.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (tasks, sweeps, command)}
    os.environ["EVOSIFT_DATA"] = str(DATA)
    warnings.filterwarnings("ignore", "The least populated class")
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        load_iris(as_frame=True).frame.to_csv("iris.csv", index=False)
        for name in sys.argv[1:] or parts:
            parts[name]()
