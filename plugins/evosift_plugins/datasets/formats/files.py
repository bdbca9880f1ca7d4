"""The reader of each kind of file that holds columns."""

import re
from dataclasses import replace
from pathlib import Path

from evosift import InputError
from evosift_plugins.datasets.formats import arrays
from evosift_plugins.datasets.formats.arff import read_arff
from evosift_plugins.datasets.formats.cells import Cells
from evosift_plugins.datasets.formats.compression import format_of, is_compressed, unpacked_name
from evosift_plugins.datasets.formats.frames import read_parquet, read_stata
from evosift_plugins.datasets.formats.libsvm import is_libsvm, read_libsvm
from evosift_plugins.datasets.formats.options import Format
from evosift_plugins.datasets.formats.sheets import read_delimited, read_spreadsheet

_BINARY = {
    **dict.fromkeys(arrays.SUFFIXES, arrays.read_arrays),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), read_spreadsheet),
    **dict.fromkeys((".parquet", ".pq"), read_parquet),
    ".dta": read_stata,
}
_NOT_READ = {
    **dict.fromkeys((".sav", ".zsav", ".por"), "an SPSS file, which is not read: save it as .csv, .xlsx or .dta"),
    **dict.fromkeys((".sas7bdat", ".xpt"), "a SAS file, which is not read: save it as .csv"),
    **dict.fromkeys((".rds", ".rda", ".rdata"), "an R file, which is not read: save it as .csv"),
    **dict.fromkeys((".7z", ".rar", ".tar", ".tgz", ".zst"), "an archive: unpack it and give the table inside"),
    **dict.fromkeys((".wav", ".flac"), "a sound file: use dataset=recordings"),
    ".ts": "a file of signals: use dataset=signals",
}
_UCR_NAME = re.compile(r".+_(TRAIN|TEST)(\.tsv|\.txt)?")


def read_cells(path: Path, form: Format) -> Cells:
    """Read a file by its extension. An unknown one means text."""
    if path.is_dir():
        raise InputError(f"{path} is a folder: give a file in it, or use dataset=images or dataset=recordings.")
    suffix = format_of(path)
    if suffix in _NOT_READ:
        raise InputError(f"{path.name} is {_NOT_READ[suffix]}.")
    if suffix in _BINARY:
        if is_compressed(path):
            raise InputError(f"{path.name} holds a {suffix} file, and only text is read compressed: unpack it.")
        cells = _BINARY[suffix](path, form)
    elif suffix == ".arff":
        cells = read_arff(path, form)
    elif is_libsvm(path, form):
        cells = read_libsvm(path, form)
    else:
        cells = _with_ucr_label(read_delimited(path, form))
    if cells.matrix is not None and cells.matrix.ndim > 2:
        raise InputError(
            f"The array in {path.name} has the shape {cells.matrix.shape}: flatten it, or use dataset=signals."
        )
    if not len(cells):
        raise InputError(f"{path} holds no rows: check the file.")
    return replace(cells, asked_missing=form.asked_missing)


def _with_ucr_label(cells: Cells) -> Cells:
    """The UCR archive's NAME_TRAIN and NAME_TEST files have no header, and a class number first."""
    if cells.named or not _UCR_NAME.fullmatch(unpacked_name(cells.path).name):
        return cells
    first = next(iter(cells.columns))
    if cells.holds_objects(first) or (cells.column(first) % 1).any():
        return cells
    return replace(cells, target=first, categorical={first})
