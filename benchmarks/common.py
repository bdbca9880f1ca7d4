"""What the benchmarks share: the real data, a stopwatch and Markdown tables."""

import os
import time
from pathlib import Path

from evosift import make


def data_folder():
    if not os.environ.get("EVOSIFT_DATA"):
        raise SystemExit("Set EVOSIFT_DATA to the folder that holds mitdb/, orl/, tables/ and files/.")
    return Path(os.environ["EVOSIFT_DATA"])


def beats(subset="thesis"):
    return make("dataset", "mitbih", path=data_folder() / "mitdb", subset=subset)


def seconds(work, repeats=3):
    """Return the shortest wall time of some repeats, the first of which pays for any compiling."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))
