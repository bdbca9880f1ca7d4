"""How long users wait for a whole default study: `python benchmarks/study.py [tables] [command]`.

`tables` sets a study on two cores beside one fit of RFECV with LightGBM on one. `command` times bare `evosift` beside
release 0.1.0, whose command $EVOSIFT_OLD names. Both write into docs/performance.md. Run them on an idle machine.
"""

import os
import subprocess
import sys
import tempfile
import warnings
from contextlib import nullcontext
from functools import partial

import joblib
import numpy as np
from sklearn.datasets import load_iris
from threadpoolctl import threadpool_limits

import quality
from common import header, published, row, seconds
from evosift import EvolutionarySelector, evaluate, write_report

TABLES = ["bank32nh", "credit.g", "dermatology", "housing"]


def study(X, y, regression, backend=None):
    selector = EvolutionarySelector(scoring="r2" if regression else "accuracy")
    with tempfile.TemporaryDirectory() as folder, joblib.parallel_config(backend) if backend else nullcontext():
        write_report(evaluate(selector, X, y, refit=True, n_jobs=2), folder, X, y)


@published("performance.md", "study")
def tables():
    study(*quality.load("vehicle"), "loky")  # This pays for imports and compiling, here and in the processes.
    study(*load_iris(return_X_y=True), False)
    header("Table", "Rows x columns", "One RFECV fit, s", "A study, s (ratio)", "With `backend=loky`")
    for name in TABLES:
        X, y, regression = quality.load(name)
        rows = np.sort(np.random.default_rng(0).permutation(len(y))[: quality.MOST_ROWS])
        X, y = X.iloc[rows], y[rows]
        ours = [seconds(partial(study, X, y, regression, backend), 1) for backend in (None, "loky")]
        with threadpool_limits(1):
            theirs = seconds(partial(quality.rfecv, X, y, regression, 0), 1)
        row(name, f"{len(X):,} x {X.shape[1]}", f"{theirs:.1f}", *(f"{own:.1f} ({own / theirs:.2f})" for own in ours))


def first_and_later(command):
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | {"NUMBA_CACHE_DIR": folder}
        run = partial(subprocess.run, command, cwd=folder, env=environment, check=True, capture_output=True)
        return seconds(run, 1), seconds(run, 1)


@published("performance.md", "command")
def command():
    if not (old := os.environ.get("EVOSIFT_OLD")):
        raise SystemExit("Set EVOSIFT_OLD to the evosift command of an environment with release 0.1.0.")
    times = first_and_later([sys.executable, "-m", "evosift"]), first_and_later([old])
    header("Bare `evosift`", "Now, s", "0.1.0, s", "Ratio")
    for title, now, then in zip(["The first run, which compiles", "Later runs"], *times, strict=True):
        row(title, f"{now:.1f}", f"{then:.1f}", f"{now / then:.2f}")


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # Classes smaller than the fold count.
    parts = {part.__name__: part for part in (tables, command)}
    for name in sys.argv[1:] or parts:
        parts[name]()
