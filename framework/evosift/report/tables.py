"""CSV files that a spreadsheet opens as data."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from evosift.execution.files import write_whole

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_SIGNS = re.compile(r"[+\-/ ]+")  # Grades such as ++ and +/- have nothing to compute with.
_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def write_csv(path: Path, header: Sequence[Any], rows: Iterable[Iterable[Any]]) -> None:
    """Write a whole CSV file. Text is quoted, numbers are not, and None and NaN are empty.

    Text that a spreadsheet would run as a formula gets a leading apostrophe.
    """
    buffer = io.StringIO()
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(map(_cell, header))
    writer.writerows(map(_cell, row) for row in rows)
    text = buffer.getvalue()
    # Excel reads UTF-8 only after a byte-order mark, which trips some other readers: so only where it matters.
    write_whole(path, text.encode("ascii" if text.isascii() else "utf-8-sig", errors="backslashreplace"))


def _cell(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if value is None or isinstance(value, int):
        return value
    text = str(value)
    is_harmless = not _FORMULA.match(text) or _NUMBER.fullmatch(text) or _SIGNS.fullmatch(text)
    return text if is_harmless else f"'{text}"
