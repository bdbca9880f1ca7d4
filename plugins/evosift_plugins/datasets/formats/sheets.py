"""Tables as people lay them out: delimited text and spreadsheets."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator
from itertools import islice, takewhile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift import InputError, names_identifier, unknown
from evosift_plugins.datasets.formats.cells import ROW_NAMES, Cells, distinct_names, name_key, renamed
from evosift_plugins.datasets.formats.compression import is_compressed, open_text
from evosift_plugins.datasets.formats.headers import (
    Row,
    check_widths,
    edge_positions,
    edges,
    find_start,
    fit_header,
    headings,
)
from evosift_plugins.datasets.formats.options import Format
from evosift_plugins.datasets.formats.text import text_encoding
from evosift_plugins.datasets.formats.values import as_cells, decimal_mark, is_number, tidy
from evosift_plugins.datasets.limits import MOST_TEXT_COLUMNS, check_columns, check_size, check_workbook, occurrences
from evosift_plugins.datasets.messages import counted, listed, reading

_HEAD_ROWS = 60
_HEAD_CHARACTERS = 1 << 20  # Of a wide table, the head is this and five rows more.
_MOST_OWN_MARKS = 100_000  # pandas copies the marks of a missing value for each column that has its own.
_SEPARATORS = {"tab": "\t", "\\t": "\t", "semicolon": ";", "pipe": "|", "comma": ",", "space": " "}
_SUMMARY = re.compile(r"(grand )?(totals?|sum|mean|average):?|```", re.IGNORECASE)
_STATISTIC = re.compile(
    r"(s\.?d\.?|sem?|st(d|\.? ?dev)|standard deviation|median|m(in|ax)(imum)?|count|n):?", re.IGNORECASE
)
_PADDED = re.compile(r"\s*0\d+\s*")
_THOUSANDS_OR_FRACTION = re.compile(r"-?[1-9]\d{0,2}\.\d{3}")


def read_delimited(path: Path, form: Format) -> Cells:
    """Read CSV and its kin."""
    import pandas as pd

    encoding = form.encoding or text_encoding(path)
    fix = "check its quotes and separators, or set dataset.separator or dataset.encoding"
    with reading(path, "a table", fix), open_text(path, encoding) as file:
        lines = list(islice(file, form.skip_rows or 0))
        lines += [*file.readlines(_HEAD_CHARACTERS), *islice(file, 5)][:_HEAD_ROWS]
        last = "".join(lines[-1:])  # It is counted roughly and first, since guesses take long on millions of columns.
        n_columns = max(len(last.split()), 1 + max(map(last.count, "\t;|,")))
        check_columns(path.name, n_columns, "save fewer columns, or an .npz file", MOST_TEXT_COLUMNS)
        separator = _separator(lines[form.skip_rows :], form.separator)
        file.seek(0)
        head = list(islice(_records(file, separator), len(lines)))
        start, header, notes = find_start(path, head, form)
        body = [row for row in head[start:] if any(row)]
        header = header and fit_header(header, body)
        width = max(map(len, [*body, header or []]))
        n_rows = occurrences(path, "\r" if file.newlines == "\r" else "\n") - start
        check_size(f"{path.name}, judged by its start,", (n_rows, width))
        if form.ragged:
            later = (len(line.split()) if separator == " " else line.count(separator) + 1 for line in file)
            width = max(width, max(later, default=0))
            check_size(path.name, (n_rows, width), "save fewer or shorter signals")
        else:
            check_widths(path, header, body)
        decimal = form.mark or _decimal(path, [tidy(cell) for row in body for cell in edges(row)], separator)
        # Given a path, pandas uses every core, but skips a row too many where lines end in a bare carriage return.
        by_path = file.newlines in ("\n", "\r\n") and not is_compressed(path)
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
                dtype=dict.fromkeys([*_verbatim(header, width, form), *_padded_ids(header, body)], object) or None,
                keep_default_na=False,
                na_values=_missing_marks(body, width, form),
            )
    if not form.encoding and not encoding.startswith("utf"):
        notes.append(f"Read {path.name} as {encoding} text; dataset.encoding names another encoding.")
    _check_quotes(path, frame, separator)
    columns = [column.to_numpy() if column.dtype == object else as_cells(column) for _, column in frame.items()]
    return _cells(path, header, columns, decimal, form, notes)


def read_spreadsheet(path: Path, form: Format) -> Cells:
    """Read one sheet of an Excel or OpenDocument workbook."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    fix = "clear any stray cells far from the table, or save it again as .xlsx or .csv"
    with reading(path, "a workbook", fix), path.open("rb") as file:
        check_workbook(path)
        book = CalamineWorkbook.from_filelike(file)
        sheets = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        if form.sheet is not None:
            sheets = book.sheet_names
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
    start, header, notes = find_start(path, head, form)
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


def _decimal(path: Path, cells: list[str], separator: str) -> str | None:
    """Return the decimal mark. Semicolons come from countries where 1.234 is over a thousand."""
    mark = decimal_mark(cells)
    if mark is None and separator == ";" and (doubtful := next(filter(_THOUSANDS_OR_FRACTION.fullmatch, cells), "")):
        raise InputError(
            f"{path.name} holds {doubtful!r}, whose decimal mark is in doubt: set dataset.decimal to point or comma."
        )
    return mark


def _padded_ids(header: Row | None, body: list[Row]) -> list[int]:
    """Return the positions of identifiers such as 007, which would lose their zeros as numbers."""
    if not header:
        return []
    named = [header.index(name) for name in edges(header) if names_identifier(name.strip())]
    named += [0] * (header[0] in ROW_NAMES)
    return [i for i in named if any(i < len(row) and _PADDED.fullmatch(row[i]) for row in body)]


def _verbatim(header: Row | None, width: int, form: Format) -> list[int]:
    """Return the positions of the columns that must keep their spelling."""
    keys = {name_key(part) for column in form.verbatim for part in [column, *str(column).split(",")]}
    names = distinct_names(headings(header, width)) if keys or form.expected else []
    if header and form.expected:  # A column that the training file lacked may name the rows.
        keys |= {name_key(name) for name in edges(names) if not is_number(name)} - set(map(name_key, form.expected))
    return [i for i, name in enumerate(names) if keys & {name_key(name), str(i), str(i - width)}]


def _missing_marks(body: list[Row], width: int, form: Format) -> list[str] | dict[int, list[str]]:
    """Return what pandas may blank. A column of words keeps its marks, since NA may be one of its classes."""
    if form.expected is not None:  # In a file of new rows, a row of missing marks must not pass for a blank one.
        return [""]
    marks = list(form.missing_marks)
    worded = [i for i in edge_positions(width) if not any(is_number(tidy(row[i])) for row in body if i < len(row))]
    return (
        dict.fromkeys(range(width), marks) | {i: [""] for i in worded} if worded and width < _MOST_OWN_MARKS else marks
    )


def _check_quotes(path: Path, frame: Any, separator: str) -> None:
    """Refuse a column whose cells of several lines are all whole rows, which a stray quote has run together."""
    for _, column in frame.select_dtypes(exclude=["number", "bool"]).items():
        texts = column.astype(str)
        long = texts[texts.str.contains("\n", regex=False, na=False)]
        if len(long) and all(text.count(separator) == text.count("\n") * (frame.shape[1] - 1) for text in long):
            raise InputError(
                f"In {path.name}, a quote in data row {long.index[0] + 1} is closed only in a later row: remove it."
            )


def _records(lines: Iterable[str], separator: str) -> Iterator[Row]:
    if separator == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _cells(
    path: Path,
    header: Row | None,
    columns: list[NDArray[Any]],
    decimal: str | None,
    form: Format,
    notes: list[str],
) -> Cells:
    """Name the columns, without blank margins, blank rows and closing rows of totals."""
    import pandas as pd

    titles = [*(header or ()), *[""] * len(columns)]
    used = [i for i, column in enumerate(columns) if titles[i].strip() or not _is_blank(column)]
    if not used:
        raise InputError(f"{path} holds no values: check the file.")
    # Without a header a blank column may be one of missing values, which a file of new rows must keep.
    if header is None and form.expected is not None and len(columns) <= len(form.expected):
        used = [0, len(columns) - 1]
    columns = columns[used[0] : used[-1] + 1]
    given = headings(header[used[0] : used[-1] + 1] if header else None, len(columns))
    names = distinct_names(given)
    blank = np.arange(len(columns[0]))
    for column in columns:
        if len(blank):
            blank = blank[pd.isna(column[blank])]
    keep = np.ones(len(columns[0]), dtype=bool)
    keep[blank] = False
    if footer := _footer(columns[0], np.flatnonzero(keep)):
        keep[footer] = False
        words = listed(repr(tidy(cell)) for cell in columns[0][footer])
        notes.append(f"Left out {counted(len(footer), 'row')} at the end, as no data: {words}.")
    cells = Cells(
        path=path,
        columns=dict(zip(names, columns, strict=True)),
        named=header is not None,
        renamed=renamed(given, names) if header else {},
        decimal=decimal,
        missing=form.missing_marks,
        notes=tuple(notes),
    )
    return cells.take(np.flatnonzero(keep))


def _footer(column: NDArray[Any], rows: NDArray[np.intp]) -> list[int]:
    """Return the last of the `rows`, if the first `column` calls them a total or a mean, and other statistics."""

    def sums_up(row: int) -> bool:
        word = tidy(column[row])
        return bool(_SUMMARY.fullmatch(word) or _STATISTIC.fullmatch(word)) and (column == column[row]).sum() == 1

    footer = sorted(map(int, takewhile(sums_up, rows[::-1])))
    return footer if any(_SUMMARY.fullmatch(tidy(cell)) for cell in column[footer]) else []


def _is_blank(column: NDArray[Any]) -> bool:
    return not any(map(tidy, column))
