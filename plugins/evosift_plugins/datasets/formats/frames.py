"""Files whose columns come with types, which pandas reads: Parquet and Stata."""

from pathlib import Path
from typing import Any

from evosift_plugins.datasets.formats.cells import UNNAMED_INDEX, Cells, distinct_names, renamed
from evosift_plugins.datasets.formats.options import Format
from evosift_plugins.datasets.formats.values import as_cells, tidy
from evosift_plugins.datasets.limits import check_size
from evosift_plugins.datasets.messages import reading


def read_parquet(path: Path, form: Format) -> Cells:
    import pandas as pd
    from pyarrow.parquet import read_metadata

    with reading(path, "Parquet", "save it again"), path.open("rb") as file:
        metadata = read_metadata(file)
        check_size(path.name, (metadata.num_rows, metadata.num_columns))
        return _cells(path, pd.read_parquet(file), form)


def read_stata(path: Path, form: Format) -> Cells:
    import pandas as pd

    with reading(path, "a Stata file", "save it again, or as .csv"), path.open("rb") as file:
        frame = pd.read_stata(file)
    check_size(path.name, frame.shape)
    for name, column in frame.select_dtypes("category").items():
        # Labels on only some values, such as 99 for "refused", do not make a column of numbers one of categories.
        if not all(isinstance(level, str) for level in column.cat.categories):
            frame[name] = column.astype(object)
    return _cells(path, frame, form)


def _cells(path: Path, frame: Any, form: Format) -> Cells:
    import pandas as pd

    n_index = 0
    if any(frame.index.names) or not frame.index.equals(pd.RangeIndex(len(frame))):
        n_index = frame.index.nlevels
        index_names = [UNNAMED_INDEX if name is None else name for name in frame.index.names]
        frame = frame.reset_index(names=index_names, allow_duplicates=True)
    headings = list(frame.columns)
    frame.columns = names = distinct_names(headings)
    categories = frame.select_dtypes("category").items()
    levels = {name: [tidy(str(level)) for level in column.cat.categories] for name, column in categories}
    return Cells(
        path=path,
        columns={name: as_cells(column) for name, column in frame.items()},
        decimal=form.mark,
        missing=form.missing_marks,
        renamed=renamed(headings, names),
        categorical=set(levels),
        levels=levels,
        index=tuple(names[:n_index]),
    )
