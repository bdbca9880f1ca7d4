"""What ten times the size costs a study of one split with its report, task=apply and task=export, on one core (Linux).

python benchmarks/growth.py [CASE ...]

Every command runs in a fork of a process that has done its imports, and may add 3 GB to its address space. Run a case
twice if its kernels have never been compiled.
"""

import io
import os
import resource
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir, redirect_stderr, redirect_stdout
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image
from scipy import sparse
from scipy.io import wavfile
from sklearn.datasets import dump_svmlight_file

from common import header, row
from evosift.cli import main
from limits import CAP

NN = ["classifier=nn", "selector.max_evaluations=200"]


def planted(n_rows, n_columns, n_classes=2, spread=0.7):
    """The first ten columns tell the classes apart."""
    rng = np.random.default_rng(0)
    y = rng.permutation(n_rows) % n_classes
    X = rng.normal(size=(n_rows, n_columns))
    X[:, :10] += spread * rng.normal(size=(n_classes, 10))[y]
    return X, y


def in_two_files(dataset, suffix, n_rows, write):
    """Write four fifths of the rows for training and the rest for testing, and return the arguments for both."""
    for name, rows in zip(("train", "test"), np.split(np.arange(n_rows), [n_rows * 4 // 5]), strict=True):
        write(f"{name}{suffix}", rows)
    return [f"dataset={dataset}", f"dataset.path=train{suffix}", f"dataset.test_path=test{suffix}"]


def arrays(dataset, X, y):
    labels = np.array([f"class {code}" for code in y])
    return in_two_files(dataset, ".npz", len(y), lambda path, rows: np.savez(path, X=X[rows], y=labels[rows]))


def mixed(n_rows, n_levels=5):
    X, y = planted(n_rows, 20)
    rng, table = np.random.default_rng(1), pd.DataFrame(X.round(3)).add_prefix("x")
    table = table.mask(rng.random(X.shape) < 0.02)
    table["town"] = [f"town {level}" for level in rng.integers(n_levels, size=n_rows)]
    table["label"] = np.array(["ill", "well"])[y]
    files = in_two_files("table", ".csv", n_rows, lambda path, rows: table.iloc[rows].to_csv(path, index=False))
    return [*files, "selector.include=town"]


def wide_sparse(n_columns):
    X, y = planted(2500, 10)
    noise = sparse.random_array((len(y), n_columns), density=20 / n_columns, rng=0)
    table = sparse.csr_matrix(sparse.hstack([sparse.csr_array(X > 0.8), noise]))
    table.indices, table.indptr = table.indices.astype(np.int32), table.indptr.astype(np.int32)
    return in_two_files("table", ".libsvm", len(y), lambda path, rows: dump_svmlight_file(table[rows], y[rows], path))


def tones(n_rows, length):
    rng, y = np.random.default_rng(0), np.random.default_rng(1).permutation(n_rows) % 2
    phases = np.arange(length) * (0.5 + 0.3 * y[:, None]) + 6 * rng.random((n_rows, 1))
    return np.sin(phases) + rng.normal(size=phases.shape), y


def folders(dataset, suffix, items, y, write):
    """Write a file for each item, into a folder for its class."""

    def write_folder(folder, rows):
        for number in rows:
            Path(folder, "ab"[y[number]]).mkdir(parents=True, exist_ok=True)
            write(Path(folder, "ab"[y[number]], f"{number}{suffix}"), items[number])

    return in_two_files(dataset, "", len(y), write_folder)


def recordings(length):
    X, y = tones(20, length)
    files = folders("recordings", ".wav", X.astype(np.float32), y, lambda path, x: wavfile.write(path, 1000, x))
    return [*files, "dataset.window=128"]


def images(n_images):
    rng, y = np.random.default_rng(0), np.arange(n_images) % 2
    pixels = rng.integers(0, 200, (n_images, 128, 128), np.uint8)
    pixels[y == 1, 40:60, 40:60] += 30
    return folders("images", ".bmp", pixels, y, lambda path, image: Image.fromarray(image).save(path))


def repeated(repeats):
    return [*arrays("table", *planted(600, 10))[:2], "classifier=fda", "selector.scoring=roc_auc", f"repeats={repeats}"]


CASES = {
    "rows": ("5,000 rows of a mixed table", lambda n: mixed(5000 * n)),
    "threshold": ("The same with a threshold", lambda n: [*mixed(5000 * n), "threshold.sensitivity=0.9"]),
    "columns": ("5,000 columns of 200 rows", lambda n: arrays("table", *planted(200, 5000 * n))),
    "classes": ("10 classes in 3,000 rows", lambda n: arrays("table", *planted(3000, 30, 10 * n, 2))),
    "thousands": ("200 classes in 10,000 rows", lambda n: arrays("table", *planted(10_000, 30, 200 * n, 3))),
    "thousands_nn": ("The same with nn", lambda n: [*arrays("table", *planted(10_000, 30, 200 * n, 3)), *NN]),
    "levels": ("A category of 100 levels in 10,000 rows", lambda n: mixed(10_000, 100 * n)),
    "sparse": ("10,000 sparse columns of 2,500 rows", lambda n: wide_sparse(10_000 * n)),
    "sparse_nn": ("The same with nn", lambda n: [*wide_sparse(10_000 * n), *NN]),
    "signals": ("500 signals of 128 samples", lambda n: arrays("signals", *tones(500 * n, 128))),
    "length": ("1,000 samples in each of 200 signals", lambda n: arrays("signals", *tones(200, 1000 * n))),
    "recordings": ("3,000 samples in each of 20 recordings", lambda n: recordings(3000 * n)),
    "images": ("200 images of 128 x 128", lambda n: images(200 * n)),
    "repeats": ("1 repeat of 5 folds, with fda", repeated),
}


def megabytes(field):
    """Read the process's memory: VmRSS is resident now, VmHWM the most that was, and VmSize its address space."""
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) / 1024


def measured(arguments):
    """Return a command's CPU seconds and the MB that it adds to the process, or else its error."""
    start, before = time.process_time(), megabytes("VmRSS")
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        try:
            main([*arguments, "n_jobs=1"])
        except SystemExit as end:
            if end.code:
                return str(end.code)
    return time.process_time() - start, megabytes("VmHWM") - before


def in_a_fork(work, *arguments):
    most = int(megabytes("VmSize") * 2**20) + CAP
    cap = partial(resource.setrlimit, resource.RLIMIT_AS, (most, most))
    with ProcessPoolExecutor(1, get_context("fork"), cap) as pool:
        return pool.submit(work, *arguments).result()


def written(name, factor):
    return CASES[name][1](factor)


def costs(write, run=in_a_fork):
    """Return what each of the three commands costs, and the kB of the study's result.json."""
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        study = run(write)
        path = [argument for argument in study if argument.startswith("dataset.path=")]
        commands = [*study, "hydra.run.dir=run"], ["task=apply", "run=run", *path], ["task=export", "run=run"]
        found = [run(measured, command) for command in commands]
        return found, sum(file.stat().st_size for file in Path().glob("run/result.json")) / 1000


def growth(usual, large):
    if errors := [cost for cost in (usual, large) if isinstance(cost, str)]:
        return errors[0]
    return f"{large[0] / usual[0]:.1f}x ({large[0]:.1f} s); {usual[1]:.0f} to {large[1]:.0f} MB"


def warm_up():
    """Do the imports and the compiling, which the forks inherit."""
    costs(partial(mixed, 100), run=lambda work, *arguments: work(*arguments))


def table(names):
    header("Ten times", "The study", "`task=apply`", "`task=export`", "`result.json`, kB")
    for name in names:
        (usual, usual_size), (large, large_size) = (costs(partial(written, name, factor)) for factor in (1, 10))
        row(CASES[name][0], *map(growth, usual, large, strict=True), f"{usual_size:,.0f} to {large_size:,.0f}")


if __name__ == "__main__":
    if os.environ.get("OMP_NUM_THREADS") != "1":
        raise SystemExit("Set OMP_NUM_THREADS=1: each thread reserves address space, and a fork loses its threads.")
    warm_up()
    table(sys.argv[1:] or CASES)
