"""Tables as people lay them out: delimited text and spreadsheets."""

import csv
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift import InputError, unknown
from evosift_plugins.datasets.cells import TARGET_NAMES, Cells, Format, distinct_names, name_key
from evosift_plugins.datasets.common import counted, listed, reading, text_encoding
from evosift_plugins.datasets.limits import check_size, check_workbook, occurrences
from evosift_plugins.datasets.values import as_cells, decimal_mark, is_number, number, tidy

Row = list[str]

_HEAD_ROWS = 60
_HEAD_CHARACTERS = 1 << 20  # Of a wide table, the head is this and five rows more.
_EDGE_COLUMNS = 30  # Guesses look at so many columns at either end of a wide table.
_SEPARATORS = {"tab": "\t", "\\t": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
_FOOTER = re.compile(r"(grand )?(totals?|sum|mean|average):?|```", re.IGNORECASE)


def read_delimited(path: Path, form: Format) -> Cells:
    """Read CSV and its kin."""
    import pandas as pd

    encoding = form.encoding or text_encoding(path)
    fix = "check its quotes and separators, or set dataset.separator or dataset.encoding"
    with reading(path, "a table", fix), path.open(encoding=encoding) as file:
        lines = list(islice(file, form.skip_rows or 0))
        lines += [*file.readlines(_HEAD_CHARACTERS), *islice(file, 5)][:_HEAD_ROWS]
        separator = _separator(lines[form.skip_rows :], form.separator)
        file.seek(0)
        head = list(islice(_records(file, separator), len(lines)))
        start, header, notes = _find_start(path, head, form)
        body = [row for row in head[start:] if any(row)]
        width = max(map(len, [*body, header or []]))
        n_rows = occurrences(path, "\r" if file.newlines == "\r" else "\n") - start
        check_size(f"{path.name}, judged by its start,", (n_rows, width))
        if form.ragged:
            later = (len(line.split()) if separator == " " else line.count(separator) + 1 for line in file)
            width = max(width, max(later, default=0))
            check_size(path.name, (n_rows, width), "save fewer or shorter signals")
        else:
            header = _check_widths(path, header, body)
        decimal = form.mark or decimal_mark(tidy(cell) for row in body for cell in _edges(row))
        verbatim = set(map(name_key, form.verbatim))
        names = _names(header, width) if verbatim else []
        # Given a path, pandas uses every core, but skips a row too many where lines end in a bare carriage return.
        by_path = file.newlines in ("\n", "\r\n")
        # With any `skiprows`, pandas takes a quarter longer.
        plain_header = header is head[0] and len(header) == width
        file.seek(0)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", pd.errors.DtypeWarning)  # Mixed columns are sorted out later.
            frame = pd.read_csv(
                path if by_path else file,
                encoding=encoding.removesuffix("-sig") if by_path else None,
                compression=None,
                sep=r"\s+" if separator == " " else separator,
                header=0 if plain_header else None,
                names=range(width),
                skiprows=None if plain_header else start or None,
                skipinitialspace=any(f"{separator} " in line for line in lines),  # It costs a fifth more time.
                low_memory=width < 1000,  # Chunks of a wide table hold too few rows.
                decimal=decimal or ".",
                dtype={i: object for i, name in enumerate(names) if name_key(name) in verbatim} or None,
                keep_default_na=False,
                # In a file of new rows, a row of missing marks must not pass for a blank one.
                na_values=list(form.missing) if form.expected is None else [""],
            )
    if not form.encoding and not encoding.startswith("utf"):
        notes.append(f"Read {path.name} as {encoding} text; dataset.encoding names another encoding.")
    columns = [column.to_numpy() if column.dtype == object else as_cells(column) for _, column in frame.items()]
    return _cells(path, header, columns, decimal, form, notes)


def read_spreadsheet(path: Path, form: Format) -> Cells:
    """Read one sheet of an Excel or OpenDocument workbook."""
    from python_calamine import CalamineWorkbook

    fix = "clear any stray cells far from the table, or save it again as .xlsx or .csv"
    with reading(path, "a workbook", fix), path.open("rb") as file:
        check_workbook(path)
        book = CalamineWorkbook.from_filelike(file)
        sheets = book.sheet_names
        if form.sheet is not None:
            named = [name for name in sheets if name_key(name) == name_key(form.sheet)]
            sheets = named or [name for position, name in enumerate(sheets) if str(position) == str(form.sheet)]
            if not sheets:
                raise unknown("sheet", form.sheet, book.sheet_names)
        merges = path.suffix.lower() != ".ods"
        loaded = (book.get_sheet_by_name(name, load_merged_cells=merges) for name in sheets)
        # The first that is big enough for a table, which a cover sheet seldom is.
        sheet = max(loaded, key=lambda sheet: (min(sheet.width, 3), min(sheet.height, 10)))
        grid = sheet.to_python(skip_empty_area=False)
        for (top, left), (bottom, _) in sheet.merged_cell_ranges if merges else ():
            for row in grid[top + 1 : bottom + 1]:  # One label may be written across several rows.
                row[left : left + 1] = grid[top][left : left + 1]
    head = [[tidy(cell) for cell in row] for row in grid[: (form.skip_rows or 0) + _HEAD_ROWS]]
    start, header, notes = _find_start(path, head, form)
    if len(sheets) > 1:
        notes.append(f"Read the sheet {sheet.name!r} of {len(sheets)}; dataset.sheet names another.")
    cells = np.array(grid[start:], dtype=object)
    cells[cells == ""] = np.nan
    columns = [c.astype(np.float64) if {float} >= set(map(type, c)) else c for c in cells.T]
    typed = (tidy(cell) for cell in cells[:_HEAD_ROWS].flat if isinstance(cell, str))
    return _cells(path, header, columns, form.mark or decimal_mark(typed), form, notes)


def _separator(lines: list[str], given: str | None) -> str:
    if given is not None:
        if len(separator := _SEPARATORS.get(given, given)) != 1:
            raise InputError(f"separator={given!r} must be one character, or one of {listed(_SEPARATORS)}.")
        return separator
    lines = [line for line in re.sub(r'"[^"]*"', "x", "".join(lines)).split("\n") if line.strip()]
    lines = lines[len(lines) // 2 :][-10:]  # Below any title.
    sample = "\n".join(lines if sum(map(len, lines)) < 200_000 else lines[-2:])
    sniffer = csv.Sniffer()
    sniffer.preferred = list("\t;|,")  # Beside any of the others, commas are decimal marks.
    try:
        return sniffer.sniff(sample.replace("'", "").replace('"', ""), "\t;|,").delimiter
    except csv.Error:  # Rows of unequal length, or values set apart by spaces.
        return next((mark for mark in sniffer.preferred if sample.count(mark) > sample.count("\n")), " ")


def _records(lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _edges(row: Row, width: int = 0) -> Row:
    row = (row + [""] * width)[: width or None]
    return row if len(row) <= 2 * _EDGE_COLUMNS else row[:_EDGE_COLUMNS] + row[-_EDGE_COLUMNS:]


def _find_start(path: Path, head: list[Row], form: Format) -> tuple[int, Row | None, list[str]]:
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
        named = _has_header([[tidy(cell) for cell in _edges(head[i], width)] for i in used[:21]], form)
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
    """Ask `csv.Sniffer` about the columns of numbers, and settle the cases that it cannot judge."""
    first, body = rows[0], rows[1:]
    expected = set(map(name_key, form.expected or ()))
    if 2 * sum(name_key(cell) in expected and not is_number(cell) for cell in first) >= len(first):
        return True
    if any(name_key(top) in TARGET_NAMES and all(top not in row for row in body) for top in first):
        return True
    if _counts_up(first) and not any(map(_counts_up, body)):  # Years, wavelengths or positions as names.
        return True
    columns = [[cell for cell in column if cell not in form.missing] for column in zip(*body, strict=True)]
    pairs = [(top, below) for top, below in zip(first, columns, strict=False) if top not in form.missing]
    numeric = [top for top, below in pairs if 2 * sum(map(is_number, below)) > len(below)]
    if numeric:
        # The sniffer knows neither decimal commas nor missing marks, so it is shown plain stand-ins,
        # and two more columns, whose votes cancel, to show it the separator.
        tops = ["0" if is_number(top) else "name" for top in numeric]
        return csv.Sniffer().has_header(f"{','.join(tops)},0,name\n{','.join('0' * len(tops))},0,0\n")
    recurring = 2 * sum(top in below for top, below in pairs) > len(pairs)
    return not (recurring or all(map(is_number, filter(None, first))) or form.expected is not None)


def _counts_up(row: Row) -> bool:
    steps = np.diff([value for cell in row if (value := number(cell, None)) is not None])
    return len(steps) >= 2 and bool((steps > 0).all() or (steps < 0).all()) and (len(steps) >= 9 or np.ptp(steps) == 0)


def _check_widths(path: Path, header: Row | None, body: list[Row]) -> Row | None:
    """Refuse a row with values past the last column. Return the header with one name for each."""
    usual = Counter(map(len, body)).most_common(1)[0][0]
    if header and usual == len(header) + 1 and all(len(row) == usual and row[-1] for row in body):
        return ["", *header]  # R gives the column of row names no heading.
    if header and header[0] == "#" and usual == len(header) - 1:
        return header[1:]  # NumPy comments its header out.
    width = len(header) if header else usual
    for position, row in enumerate(body, start=1):
        if any(map(str.strip, row[width:])):
            raise InputError(
                f"In {path.name}, data row {position} has {counted(len(row), 'value')} for "
                f"{counted(width, 'column')}: quote text that holds the separator, or set dataset.separator "
                "or dataset.skip_rows."
            )
    return header


def _names(header: Row | None, width: int) -> list[str]:
    given = [header[0].removeprefix("# "), *header[1:]] if header else []
    return distinct_names(given + [""] * (width - len(given)))


def _cells(
    path: Path,
    header: Row | None,
    columns: list[NDArray[Any]],
    decimal: str | None,
    form: Format,
    notes: list[str],
) -> Cells:
    """Name the columns, without blank margins, blank rows and a closing row of totals."""
    import pandas as pd

    titles = [*(header or ()), *[""] * len(columns)]
    used = [i for i, column in enumerate(columns) if titles[i].strip() or not _is_blank(column)]
    if not used:
        raise InputError(f"{path} holds no values: check the file.")
    # Without a header a blank column may be one of missing values, which a file of new rows must keep.
    if header is None and form.expected is not None and len(columns) <= len(form.expected):
        used = [0, len(columns) - 1]
    columns = columns[used[0] : used[-1] + 1]
    names = _names(header[used[0] : used[-1] + 1] if header else None, len(columns))
    blank = np.arange(len(columns[0]))
    for column in columns:
        if len(blank):
            blank = blank[pd.isna(column[blank])]
    keep = np.ones(len(columns[0]), dtype=bool)
    keep[blank] = False
    last = len(keep) - 1 - keep[::-1].argmax()
    if _FOOTER.fullmatch(word := tidy(columns[0][last])) and (columns[0] == columns[0][last]).sum() == 1:
        keep[last] = False
        notes.append(f"Left out the last row, {word!r}, which is no data.")
    cells = Cells(
        path=path,
        columns=dict(zip(names, columns, strict=True)),
        named=header is not None,
        decimal=decimal,
        missing=form.missing,
        notes=tuple(notes),
    )
    return cells.take(keep)


def _is_blank(column: NDArray[Any]) -> bool:
    return not any(map(tidy, column))
