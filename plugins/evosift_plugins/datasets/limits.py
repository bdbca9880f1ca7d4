"""How much data a dataset may hold. Readers ask before they spend the memory."""

import math
import zipfile
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift import InputError
from evosift_plugins.datasets.formats.compression import is_compressed, open_bytes
from evosift_plugins.datasets.messages import reading

MOST_VALUES = 500_000_000
MOST_COLUMNS = 2_000_000
MOST_TEXT_COLUMNS = 1_100_000
"""pandas takes 2 kB for each column that it reads."""
MOST_MADE_DENSE = 100_000_000
"""A sparse table that keeps more cells stays sparse. A smaller one becomes an array, which every extractor takes."""
MOST_MADE_DENSE_IF_NEARLY_EMPTY, NEARLY_EMPTY = 10_000_000, 0.01
"""With under that share of its cells filled, an array would take 60 times the memory, and so would its copies."""
MOST_WORKBOOK_BYTES = 3_000_000_000
"""Unpacked. That is about the 100 million cells at which calamine stops, but only after it has read them."""

_SAMPLE_MEGABYTES = 64


def check_size(what: object, shape: tuple[int, ...], fix: str = "save fewer rows or columns") -> None:
    """Refuse rows that few machines could work on. A `shape` of one number is a count of values."""
    if (size := math.prod(shape)) > MOST_VALUES:
        raise InputError(
            f"{what} would take {' x '.join(f'{side:,}' for side in shape)} values ({size * 8e-9:,.1f} GB), "
            f"past the limit of {MOST_VALUES:,} ({MOST_VALUES * 8e-9:g} GB): {fix}."
        )
    check_columns(what, math.prod(shape[1:]), fix)


def check_columns(what: object, n_columns: int, fix: str = "save fewer columns", most: int = MOST_COLUMNS) -> None:
    """Refuse columns whose names and bookkeeping alone would fill the memory."""
    if n_columns > most:
        raise InputError(f"{what} would take {n_columns:,} columns, past the limit of {most:,}: {fix}.")


def dense(what: object, X: Any) -> NDArray[Any]:
    """Return a matrix as an array, unless that is too large."""
    check_size(what, X.shape)
    return X.toarray() if sparse.issparse(X) else X


def check_workbook(path: Path) -> None:
    """Refuse a zipped workbook by its unpacked size. The older .xls holds too few cells to matter."""
    if zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
        if size > MOST_WORKBOOK_BYTES:
            raise InputError(
                f"{path.name} unpacks to {size * 1e-9:,.1f} GB, past the limit of {MOST_WORKBOOK_BYTES * 1e-9:g} GB "
                "for a workbook: save the sheet as .csv."
            )


def occurrences(path: Path, character: str) -> int:
    """Count an ASCII character in a file. In a large one, estimate that from its start, unless it is compressed."""
    with reading(path, "text", "check the file"), open_bytes(path) as file:
        chunks = islice(iter(lambda: file.read(1 << 20), b""), None if is_compressed(path) else _SAMPLE_MEGABYTES)
        found = sum(int(np.count_nonzero(np.frombuffer(chunk, np.uint8) == ord(character))) for chunk in chunks)
        return found if is_compressed(path) else found * path.stat().st_size // max(file.tell(), 1)


def stays_sparse(matrix: Any) -> bool:
    """Tell whether a sparse matrix is too large to become an array."""
    n_cells = matrix.shape[0] * matrix.shape[1]
    return bool(n_cells > (MOST_MADE_DENSE_IF_NEARLY_EMPTY if matrix.nnz < NEARLY_EMPTY * n_cells else MOST_MADE_DENSE))
