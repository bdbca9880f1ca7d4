"""MATLAB and NumPy files: an array of features, and vectors beside it."""

import math
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift import InputError, unknown
from evosift_plugins.datasets.formats.cells import Cells, distinct_names, renamed
from evosift_plugins.datasets.formats.options import Format
from evosift_plugins.datasets.limits import check_columns, check_size, dense
from evosift_plugins.datasets.messages import listed, reading

SUFFIXES = (".mat", ".npz", ".npy")
LABELS = ("y", "gnd", "labels", "label", "target", "class")

_FEATURES = ("x", "data", "fea", "features")
_SPARSE_PARTS = ("format", "shape", "data", "indices", "indptr", "row", "col", "coords", "offsets", "_is_array")


def read_arrays(path: Path, form: Format) -> Cells:
    """Return the array of features, if there is one, as `matrix`, and the vectors with a value for each of its rows."""
    arrays = _load_matlab(path) if path.suffix.lower() == ".mat" else _load_numpy(path)
    if name := next((n for n, a in arrays.items() if a.dtype.kind == "c" and n.lower() in _FEATURES), None):
        raise InputError(f"In {path.name}, {name} is complex: save its magnitudes, or its real and imaginary parts.")
    matrices = {name: a for name, a in arrays.items() if a.ndim > 1 and a.dtype.kind in "fiub"}
    vectors = {name: dense(path.name, a).ravel() for name, a in arrays.items() if _is_vector(a) and a.dtype.kind != "c"}
    if form.variable is not None and form.variable not in matrices:
        raise unknown("array of numbers", form.variable, matrices)
    usual = [name for name in matrices if name.lower() in _FEATURES]
    found = [form.variable] if form.variable else usual or [name for name in matrices if name not in vectors]
    if len(found) > 1:
        raise InputError(f"{path.name} holds the arrays {listed(found)}: name one with dataset.variable.")
    cells = Cells(path=path, columns={}, decimal=".", missing=form.missing_marks, asked_missing=form.asked_missing)
    if not found:
        if len({len(vector) for vector in vectors.values()}) != 1:
            raise InputError(f"{path.name} holds no matrix of numbers: save the features as X and the labels as y.")
        return replace(cells, columns={name: _cells(vector) for name, vector in vectors.items()})

    X, notes = matrices[found[0]], []
    vectors.pop(found[0], None)
    given_names = vectors.pop("feature_names", None)
    lengths = {len(vector) for vector in vectors.values()} - {1}
    if X.shape[0] not in lengths and X.shape[-1] in lengths and X.shape[-1] != getattr(given_names, "size", 0):
        X = X.T if X.ndim == 2 else np.moveaxis(X, -1, 0)
        notes.append(f"Took the last axis of {found[0]} as its rows, to match the labels.")
    check_size(path.name, (X.size,))  # Of a sparse matrix, the stored values.
    check_columns(path.name, math.prod(X.shape[1:]))
    if sparse.issparse(X):
        X = sparse.csc_array(X)
    # Labels go last, where the target is by default.
    order = sorted(vectors, key=lambda name: name.lower() in LABELS)
    beside = {name: _cells(vectors[name]) for name in order if len(vectors[name]) == X.shape[0]}
    if unfit := [name for name in vectors if name.lower() in LABELS and name not in beside]:
        raise InputError(
            f"In {path.name}, {found[0]} has {X.shape[0]} rows but {unfit[0]} has {len(vectors[unfit[0]])}: "
            "save one label for each row."
        )
    if not beside and (wide := [name for name in matrices if name.lower() in LABELS]):
        raise InputError(
            f"In {path.name}, {wide[0]} has the shape {matrices[wide[0]].shape}: save one label for each row."
        )
    columns: dict[str, Any] = {}
    named = given_names is not None and given_names.shape == X.shape[1:]
    if X.ndim == 2:
        headings = given_names if named and given_names is not None else [""] * X.shape[1]
        names = distinct_names([*headings, *beside])
        cells = replace(cells, renamed=renamed(headings, names) if named else {})
        columns = dict(zip(names, range(X.shape[1]), strict=False))
        beside = dict(zip(names[X.shape[1] :], beside.values(), strict=True))
    return replace(cells, columns=columns | beside, matrix=X, named=named, beside=tuple(beside), notes=tuple(notes))


def _is_vector(array: Any) -> bool:
    return array.ndim > 0 and math.prod(array.shape) == max(array.shape)


def _load_numpy(path: Path) -> dict[str, Any]:
    with reading(path, "NumPy arrays", "save arrays of numbers or of str, not of objects"), path.open("rb") as file:
        if path.suffix.lower() == ".npy":
            check_size(path.name, (_n_values(file),))
            return {"X": np.load(path, allow_pickle=False)}
        with zipfile.ZipFile(file) as archive:
            check_size(path.name, (sum(_n_values(archive.open(name)) for name in archive.namelist()),))
        with np.load(path, allow_pickle=False) as content:
            if not {"format", "shape", "data"} <= set(content):
                return dict(content)
            return {name: content[name] for name in content if name not in _SPARSE_PARTS} | {"X": sparse.load_npz(path)}


def _n_values(file: IO[bytes]) -> int:
    """Read the size of an array from the header of a .npy file."""
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    return math.prod(read_header(file)[0])


def _load_matlab(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat, whosmat

    arrays = {}
    with reading(path, "a MATLAB file", "save it with save(..., '-v7')"):
        listing = [(name, shape, kind) for name, shape, kind in whosmat(path) if kind != "struct"]
        # The header does not tell how many values a sparse matrix stores, nor whether a logical one is sparse.
        check_size(
            path.name, (sum(math.prod(shape) for _, shape, kind in listing if kind not in ("sparse", "logical")),)
        )
        for name, value in loadmat(path, spmatrix=False, variable_names=[name for name, _, _ in listing]).items():
            if sparse.issparse(value) or (isinstance(value, np.ndarray) and value.dtype.kind in "fiubUc"):
                arrays[name] = value
            elif isinstance(value, np.ndarray) and value.dtype.kind == "O" and all(np.size(c) < 2 for c in value.flat):
                arrays[name] = np.array([c.item() if np.size(c) else None for c in value.flat], dtype=object)
    return arrays


def _cells(vector: NDArray[Any]) -> NDArray[Any]:
    return vector if vector.dtype.kind in "fiub" else vector.astype(object)
