"""The reader of each kind of file that holds columns."""

from pathlib import Path

from evosift import InputError
from evosift_plugins.datasets import arrays
from evosift_plugins.datasets.arff import read_arff
from evosift_plugins.datasets.cells import Cells, Format, distinct_names
from evosift_plugins.datasets.common import reading
from evosift_plugins.datasets.limits import check_size
from evosift_plugins.datasets.sheets import read_delimited, read_spreadsheet
from evosift_plugins.datasets.values import as_cells


def read_cells(path: Path, form: Format) -> Cells:
    """Read a file by its extension. An unknown one means delimited text."""
    suffix = path.suffix.lower()
    if path.is_dir():
        raise InputError(f"{path} is a folder: give a file in it, or use dataset=images for folders of images.")
    if suffix in (".gz", ".zip", ".bz2", ".xz", ".7z", ".zst"):
        raise InputError(f"{path.name} is an archive: unpack it and give the table inside.")
    if suffix in arrays.SUFFIXES:
        cells = arrays.read_arrays(path, form)
        if cells.matrix is not None and cells.matrix.ndim > 2:
            raise InputError(
                f"The array in {path.name} has the shape {cells.matrix.shape}: flatten it, or use dataset=signals."
            )
    elif suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        cells = read_spreadsheet(path, form)
    elif suffix in (".parquet", ".pq"):
        cells = _read_parquet(path, form)
    elif suffix == ".arff":
        cells = read_arff(path, form)
    else:
        cells = read_delimited(path, form)
    if not len(cells):
        raise InputError(f"{path} holds no rows: check the file.")
    return cells


def _read_parquet(path: Path, form: Format) -> Cells:
    import pandas as pd
    from pyarrow.parquet import read_metadata

    with reading(path, "Parquet", "save it again"), path.open("rb") as file:
        metadata = read_metadata(file)
        check_size(path.name, (metadata.num_rows, metadata.num_columns))
        frame = pd.read_parquet(file)
        if any(frame.index.names):
            frame = frame.reset_index(allow_duplicates=True)
    frame.columns = distinct_names(frame.columns)
    columns = {name: as_cells(column) for name, column in frame.items()}
    categorical = set(frame.select_dtypes("category"))
    return Cells(path=path, columns=columns, decimal=form.mark, missing=form.missing, categorical=categorical)
