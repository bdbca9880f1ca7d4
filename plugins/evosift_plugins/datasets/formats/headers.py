"""Where a table starts among the first rows of a file, and what its columns are called."""

from collections import Counter
from pathlib import Path

import numpy as np

from evosift import InputError
from evosift_plugins.datasets.formats.cells import TARGET_NAMES, name_key
from evosift_plugins.datasets.formats.options import Format
from evosift_plugins.datasets.formats.values import is_number, number, tidy
from evosift_plugins.datasets.messages import counted, listed

Row = list[str]

_EDGE_COLUMNS = 30
_ENOUGH_ROWS = 10


def edge_positions(width: int) -> list[int]:
    """Return the positions of the cells that `edges` returns."""
    return sorted({*range(width)[:_EDGE_COLUMNS], *range(width)[-_EDGE_COLUMNS:]})


def edges(row: Row, width: int = 0) -> Row:
    """Return the cells at either end of a row that is cut or padded to `width`. Guesses look at no others."""
    row = (row + [""] * width)[: width or None]
    return row if len(row) <= 2 * _EDGE_COLUMNS else row[:_EDGE_COLUMNS] + row[-_EDGE_COLUMNS:]


def find_start(path: Path, head: list[Row], form: Format) -> tuple[int, Row | None, list[str]]:
    """Return the position of the first row of data, the header if there is one, and notes."""
    filled = {i: n for i, row in enumerate(head) if (n := sum(map(bool, map(str.strip, row))))}
    used = [i for i in filled if i >= (form.skip_rows or 0)]
    if not used:
        raise InputError(f"{path} holds no rows: check the file{' and dataset.skip_rows' * bool(filled)}.")
    fullest, titles = max(filled.values()), []
    while form.skip_rows is None and len(used) > 1 and _is_title(head[used[0]], filled[used[0]], fullest):
        titles.append(next(filter(None, map(tidy, head[used.pop(0)])), ""))
    notes = [f"Skipped above the table: {listed(repr(title[:40]) for title in titles)}."] if titles else []
    named = form.header
    if named is None:
        width = len(head[used[0]])
        named = _has_header([[tidy(cell) for cell in edges(head[i], width)] for i in used[:21]], form)
        if not named:
            notes.append(f"{path.name} has no header; dataset.header=true makes its first row one.")
    if named and len(used) == 1:
        raise InputError(f"{path} holds a header and no rows: check the file, or set dataset.header=false.")
    return used[0] + named, head[used[0]] if named else None, notes


def _is_title(row: Row, n_filled: int, fullest: int) -> bool:
    if 2 * n_filled > fullest or (fullest == 2 and not row[0]):
        return False
    return row[0].startswith("#") or row[0].endswith(":") or not any(is_number(tidy(cell)) for cell in row)


def _has_header(rows: list[Row], form: Format) -> bool:
    """Tell whether the first row differs in kind from those below it."""
    first, body = rows[0], rows[1:]
    expected = set(map(name_key, form.expected or ()))
    if 2 * sum(name_key(cell) in expected and not is_number(cell) for cell in first) >= len(first):
        return True
    if form.transposed:  # Samples may well be called by whole numbers.
        return not any(map(_is_fraction, first))
    if _is_pandas_default(rows):
        return True
    columns = [[cell for cell in column if cell not in form.missing_marks] for column in zip(*body, strict=True)]
    pairs = [(top, below) for top, below in zip(first, columns, strict=False) if top not in form.missing_marks]
    recurring = {top for top, below in pairs if top in below}
    if any(name_key(top) in TARGET_NAMES and top not in recurring for top in first):
        return True
    if all(map(is_number, recurring)) and _numbers_are_names(rows, pairs):
        return True
    if len(body) >= _ENOUGH_ROWS and _stands_apart(rows, pairs):
        return True
    if numeric := [top for top, below in pairs if 2 * sum(map(is_number, below)) > len(below)]:
        return 2 * sum(map(is_number, numeric)) < len(numeric)
    repeats = 2 * sum(top in below for top, below in pairs) > len(pairs)
    return not (repeats or all(map(is_number, filter(None, first))) or form.expected is not None)


def _numbers_are_names(rows: list[Row], pairs: list[tuple[str, Row]]) -> bool:
    """Years, wavelengths and positions count up. Gene numbers are whole, above fractions and beside a word."""
    if _counts_up(rows[0]) and not any(map(_counts_up, rows[1:])):
        return True
    tops = [top for top, below in pairs if len(below) > 5 and 5 * sum(map(_is_fraction, below)) > 4 * len(below)]
    whole = all(map(str.isdigit, tops)) and len(set(tops)) == len(tops) > 1
    return whole and not all(is_number(top) for top, _ in pairs)


def _is_pandas_default(rows: list[Row]) -> bool:
    """pandas numbers columns that have no names from 0, and writes its index under a blank heading."""
    first, index = rows[0], [row[0] for row in rows[1:]]
    if first[0]:
        return len(first) > 2 and first == [str(i) for i in range(len(first))] and first not in rows[1:]
    numbered = all(map(str.isdecimal, first[1:])) and len(set(first)) == len(first) and bool({"0", "1"} & set(first))
    return numbered and all(map(str.isdecimal, index)) and len(set(index)) == len(index) > 0


def _stands_apart(rows: list[Row], pairs: list[tuple[str, Row]]) -> bool:
    """A header that holds numbers shows by words that are not their column's, or by rising years."""
    words = [(top, below) for top, below in pairs if not is_number(top) and below]
    if any(top in below for top, below in words):
        return False
    n_strangers = sum(all(map(is_number, below)) or 4 * len(set(below)) <= len(below) for _, below in words)
    numbers = [(top, below) for top, below in pairs if is_number(top)]
    if len(numbers) < 3 or not all(top.isdecimal() for top, _ in numbers):
        return False
    in_order = _is_sorted(rows[0]) and 2 * sum(map(_is_sorted, rows[1:])) < len(rows)
    all_far = all(_is_far(top, below) for top, below in numbers)
    return n_strangers >= 3 or (in_order and (all_far or (n_strangers > 0 and _is_narrow(numbers))))


def _is_far(top: str, below: Row) -> bool:
    values = _numbers(below)
    return bool(values) and not min(values) - np.ptp(values) <= int(top) <= max(values) + np.ptp(values)


def _is_narrow(numbers: list[tuple[str, Row]]) -> bool:
    """Years lie close together for their size, as a row of values that happen to be in order seldom does."""
    tops = [int(top) for top, _ in numbers]
    return 10 * (max(tops) - min(tops)) < min(tops)


def _numbers(row: Row) -> list[float]:
    return [value for cell in row if (value := number(cell, None)) is not None]


def _is_sorted(row: Row) -> bool:
    steps = np.diff(_numbers(row))
    return len(steps) >= 2 and bool((steps > 0).all() or (steps < 0).all())


def _is_fraction(cell: str) -> bool:
    return (number(cell, None) or 0) % 1 > 0


def _counts_up(row: Row) -> bool:
    steps = np.diff(_numbers(row))
    return _is_sorted(row) and (len(steps) >= 9 or np.ptp(steps) == 0)


def fit_header(header: Row, body: list[Row]) -> Row:
    """Return the header with one name for each column."""
    if header[0] == "#" and _usual_width(body) == len(header) - 1:
        return header[1:]  # NumPy comments its header out.
    if all(len(row) == len(header) + 1 and row[-1] for row in body):
        return ["", *header]  # R gives the column of row names no heading.
    return header


def check_widths(path: Path, header: Row | None, body: list[Row]) -> None:
    """Refuse a row with values past the last column."""
    width = len(header) if header else _usual_width(body)
    for position, row in enumerate(body, start=1):
        if any(map(str.strip, row[width:])):
            raise InputError(
                f"In {path.name}, data row {position} has {counted(len(row), 'value')} for "
                f"{counted(width, 'column')}: quote text that holds the separator, or set dataset.separator "
                "or dataset.skip_rows."
            )


def _usual_width(body: list[Row]) -> int:
    return Counter(map(len, body)).most_common(1)[0][0]


def headings(header: Row | None, width: int) -> Row:
    """Return the heading of each of `width` columns, which may be blank."""
    given = [header[0].removeprefix("# "), *header[1:]] if header else []
    return given + [""] * (width - len(given))
