"""What the benchmarks share: the real data, a stopwatch and Markdown tables."""

import os
import re
import time
from contextlib import contextmanager
from pathlib import Path

from evosift import make

DOCS = Path(__file__).resolve().parents[1] / "docs"
_printed = []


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
    _printed.append(f"| {' | '.join(map(str, cells))} |")
    print(_printed[-1], flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


@contextmanager
def published(page, name):
    """Put the table that is printed inside this block into a page of the manual, once it is whole."""
    path, place = DOCS / page, re.compile(rf"(<!-- table: {re.escape(name)} -->\n).*?(<!-- end -->)", re.DOTALL)
    if not place.search(path.read_text(encoding="utf-8")):
        raise SystemExit(f"{path} has no place for the table {name!r}.")
    first = len(_printed)
    yield
    table = "\n".join(["", *_printed[first:], "", ""])
    path.write_text(place.sub(lambda found: found[1] + table + found[2], path.read_text(encoding="utf-8")), "utf-8")
