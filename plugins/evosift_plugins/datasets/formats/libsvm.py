"""The sparse text format of LIBSVM and SVMlight: a label, and then pairs such as 3:0.5."""

import re
from pathlib import Path
from typing import Any

from scipy import sparse

from evosift import InputError
from evosift_plugins.datasets.formats.cells import Cells
from evosift_plugins.datasets.formats.compression import format_of, open_bytes
from evosift_plugins.datasets.formats.options import Format
from evosift_plugins.datasets.limits import check_columns, check_size, occurrences
from evosift_plugins.datasets.messages import reading

_NUMBER = rb"[-+.\deE]+"
_ROW = re.compile(rb"%b(,%b)*(\s+qid:\d+)?(\s+\d+:%b)*" % (_NUMBER, _NUMBER, _NUMBER))
_PROBED_BYTES = 1 << 14


def is_libsvm(path: Path, form: Format) -> bool:
    """Tell by its extension or, since published files seldom have one, by its first lines."""
    if format_of(path) in (".libsvm", ".svm", ".svmlight"):
        return True
    lines = [] if form.separator else _first_lines(path)
    return any(b":" in line for line in lines) and all(map(_ROW.fullmatch, lines))


def read_libsvm(path: Path, form: Format) -> Cells:
    """Name each feature by its number in the file, so that files which leave out different zeros still match."""
    from sklearn.datasets import load_svmlight_file

    if any(b"," in line.split()[0] for line in _first_lines(path)):
        raise InputError(f"{path.name} has several labels a row, which is not supported: keep one.")
    check_size(path.name, (occurrences(path, ":"),))
    with reading(path, "a libsvm file", "check the file"), open_bytes(path) as file:
        X, y, queries = load_svmlight_file(file, zero_based=True, query_id=True)
    trained = [int(found[1]) for name in form.expected or () if (found := re.fullmatch(r"feature_(\d+)", name))]
    first = 0 if 0 in trained or (X.indices == 0).any() else 1
    end = max(X.shape[1], max(trained, default=0) + 1)
    check_columns(path.name, end)
    X.resize(len(y), end)
    columns: dict[str, Any] = {f"feature_{number}": number - first for number in range(first, end)}
    beside = ({"qid": queries} if len(queries) == len(y) else {}) | {"label": y}
    return Cells(
        path=path,
        columns=columns | beside,
        matrix=sparse.csc_array(X)[:, first:],
        decimal=".",
        missing=form.missing_marks,
        beside=tuple(beside),
    )


def _first_lines(path: Path) -> list[bytes]:
    with reading(path, "text", "check the file"), open_bytes(path) as file:
        start = file.read(_PROBED_BYTES)
    if len(start) == _PROBED_BYTES:
        start = start.rpartition(b" ")[0]  # The last pair may be cut short.
    return [line for whole in start.splitlines() if (line := whole.partition(b"#")[0].strip())]
