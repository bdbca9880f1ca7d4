"""CPU time of `dataset=table` on a large CSV file, as a ratio to the bare `pandas.read_csv` call.

python benchmarks/reading.py [megabytes]
"""

import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from evosift import make

REPEATS = 3


def tables(megabytes: float) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """Yield a description, a table of about that size, and the options that pandas needs for it."""
    rng = np.random.default_rng(0)

    def numbers(n_columns: int, size: float = megabytes) -> pd.DataFrame:
        X = rng.normal(size=(int(size * 1e6 / 9.4 / n_columns), n_columns)).round(6)
        return pd.DataFrame(X).add_prefix("x").assign(label=rng.choice(["sick", "well"], len(X)))

    yield "100 number columns", numbers(100), {}
    yield "the same, with ; and decimal commas", numbers(100), {"sep": ";", "decimal": ","}
    frame = numbers(45, 0.92 * megabytes)
    frame.iloc[::7, :10] = np.nan
    for i in range(4):
        frame.insert(0, f"word{i}", rng.choice(["north", "south", "east", "west"], len(frame)))
    frame.insert(0, "id", np.arange(len(frame)))
    yield "an id, text, gaps and 5% copies", pd.concat([frame, frame[::20]]), {}
    yield "20,000 number columns", numbers(20_000), {}


def seconds(call: Callable[[], object]) -> float:
    start = time.process_time()
    call()
    return time.process_time() - start


def main(megabytes: float) -> None:
    print(f"{'Table':38}{'MB':>6}{'pandas s':>10}{'evosift s':>11}{'ratio':>7}")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "table.csv")
        for name, frame, options in tables(megabytes):
            frame.to_csv(path, index=False, **options)
            calls = partial(pd.read_csv, path, **options), partial(make, "dataset", "table", path=path)
            bare, ours = np.min([[seconds(call) for call in calls] for _ in range(REPEATS)], axis=0)
            print(f"{name:38}{path.stat().st_size / 1e6:6.0f}{bare:10.2f}{ours:11.2f}{ours / bare:7.2f}")


if __name__ == "__main__":
    main(float(sys.argv[1]) if len(sys.argv) > 1 else 200)
