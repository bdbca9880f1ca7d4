"""How quickly and cheaply the command refuses oversized input, under a cap of 3 GB on its address space (Linux).

python benchmarks/limits.py
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

from common import header, row

CAP = 3 * 10**9


def run(folder, *arguments):
    """Return the command's CPU time, its peak memory in MB, its exit status and the last line of its errors."""
    with subprocess.Popen(
        [sys.executable, "-m", "evosift", *arguments],
        cwd=folder,
        env=os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"},  # Each thread reserves address space.
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
    ) as process:
        message = process.stderr.read().strip().rpartition("\n")[2]
        _, status, usage = os.wait4(process.pid, 0)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, status, message


def oversized(folder):
    """Write the inputs, and return the arguments for each kind of limit."""
    rng = np.random.default_rng(0)
    with (folder / "cells.csv").open("w") as file:
        file.writelines(f"{'0,1,' * 500}{'ab'[i % 2]}\n" for i in range(600_000))
    with (folder / "wide.csv").open("w") as file:
        file.writelines(f"{'0.5,1.5,' * 1_750_000}{'ab'[i % 2]}\n" for i in range(20))
    for label in "ab":
        (folder / "images" / label).mkdir(parents=True)
    Image.new("L", (64, 64)).save(folder / "images/a/small.png")
    Image.new("1", (15_000, 15_000)).save(folder / "images/b/slide.png")
    np.savez(folder / "long.npz", X=rng.normal(size=(20, 70_000, 8)), y=np.arange(20) % 2)
    np.savez(folder / "tall.npz", X=rng.normal(size=(20_000, 10)), y=np.arange(20_000) % 2)
    return {
        "Cells": ["dataset=table", "dataset.path=cells.csv"],
        "Columns": ["dataset=table", "dataset.path=wide.csv"],
        "Image size": ["dataset=images", "dataset.path=images"],
        "Dictionary size": [
            "dataset=signals",
            "dataset.path=long.npz",
            "extractor=wavelet_packets",
            "extractor.level=17",
        ],
        "Planes": ["dataset=table", "dataset.path=tall.npz", "classifier=nfp"],
    }


def main(folder):
    cases = oversized(folder)
    usual, least, _, _ = min(run(folder, "--help") for _ in range(2))
    header("Limit", "CPU time over `evosift --help`", f"Peak MB (`--help`: {least:.0f})", "Message")
    for kind, arguments in cases.items():
        seconds, peak, status, message = run(folder, *arguments)
        row(kind, f"{seconds / usual:.1f}x", f"{peak:.0f}", message if status else "Not refused")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
