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
from evosift_plugins.datasets.cells import Cells, Format, distinct_names
from evosift_plugins.datasets.common import listed, reading
from evosift_plugins.datasets.limits import check_size

SUFFIXES = (".mat", ".npz", ".npy")

_FEATURES = ("x", "data", "fea", "features")
_LABELS = ("y", "gnd", "labels", "label", "target", "class")


def read_arrays(path: Path, form: Format) -> tuple[NDArray[Any] | None, Cells]:
    """Return the array of features, if there is one, and the vectors with a value for each of its rows."""
    arrays = _load_matlab(path) if path.suffix.lower() == ".mat" else _load_numpy(path)
    matrices = {name: a for name, a in arrays.items() if a.ndim > 1 and a.dtype.kind in "fiub"}
    vectors = {name: a.ravel() for name, a in arrays.items() if a.ndim and a.size == max(a.shape)}
    if form.variable is not None and form.variable not in matrices:
        raise unknown("array of numbers", form.variable, matrices)
    usual = [name for name in matrices if name.lower() in _FEATURES]
    found = [form.variable] if form.variable else usual or [name for name in matrices if name not in vectors]
    if len(found) > 1:
        raise InputError(f"{path.name} holds the arrays {listed(found)}: name one with dataset.variable.")
    cells = Cells(path=path, columns={}, decimal=".", missing=form.missing)
    if not found:
        if len({len(vector) for vector in vectors.values()}) != 1:
            raise InputError(f"{path.name} holds no matrix of numbers: save the features as X and the labels as y.")
        return None, replace(cells, columns={name: _cells(vector) for name, vector in vectors.items()})

    X, notes = matrices[found[0]], []
    vectors.pop(found[0], None)
    given_names = vectors.pop("feature_names", None)
    lengths = {len(vector) for vector in vectors.values()} - {1}
    if len(X) not in lengths and X.shape[-1] in lengths and X.shape[-1] != getattr(given_names, "size", 0):
        X = np.moveaxis(X, -1, 0)
        notes.append(f"Took the last axis of {found[0]} as its rows, to match the labels.")
    check_size(path.name, X.shape)
    # Labels go last, where the target is by default.
    order = sorted(vectors, key=lambda name: name.lower() in _LABELS)
    beside = {name: _cells(vectors[name]) for name in order if len(vectors[name]) == len(X)}
    if unfit := [name for name in vectors if name.lower() in _LABELS and name not in beside]:
        raise InputError(
            f"In {path.name}, {found[0]} has {len(X)} rows but {unfit[0]} has {len(vectors[unfit[0]])}: "
            "save one label for each row."
        )
    if not beside and (wide := [name for name in matrices if name.lower() in _LABELS]):
        raise InputError(
            f"In {path.name}, {wide[0]} has the shape {matrices[wide[0]].shape}: save one label for each row."
        )
    if sum(name.lower() in _LABELS for name in beside) != 1 and len(beside) > 1:
        notes.append(f"The vectors beside {found[0]} are {listed(beside)}.")
    columns: dict[str, NDArray[Any]] = {}
    named = given_names is not None and given_names.shape == X.shape[1:]
    if X.ndim == 2:
        names = given_names if named and given_names is not None else [""] * X.shape[1]
        names = distinct_names([*names, *beside])
        columns = dict(zip(names[: X.shape[1]], np.asfortranarray(X).T, strict=True))
        beside = dict(zip(names[X.shape[1] :], beside.values(), strict=True))
    return X, replace(cells, columns=columns | beside, named=named, beside=tuple(beside), notes=tuple(notes))


def _load_numpy(path: Path) -> dict[str, NDArray[Any]]:
    with reading(path, "NumPy arrays", "save arrays of numbers or of str, not of objects"), path.open("rb") as file:
        if path.suffix.lower() == ".npy":
            check_size(path.name, (_n_values(file),))
            return {"X": np.load(path, allow_pickle=False)}
        with zipfile.ZipFile(file) as archive:
            check_size(path.name, (sum(_n_values(archive.open(name)) for name in archive.namelist()),))
        with np.load(path, allow_pickle=False) as content:
            return dict(content)


def _n_values(file: IO[bytes]) -> int:
    """Read the size of an array from the header of a .npy file."""
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
    return math.prod(read_header(file)[0])


def _load_matlab(path: Path) -> dict[str, NDArray[Any]]:
    from scipy.io import loadmat, whosmat

    arrays = {}
    with reading(path, "a MATLAB file", "save it with save(..., '-v7')"):
        sizes = {name: math.prod(shape) for name, shape, kind in whosmat(path) if kind != "struct"}
        check_size(path.name, (sum(sizes.values()),))
        for name, value in loadmat(path, spmatrix=False, variable_names=list(sizes)).items():
            if sparse.issparse(value):
                arrays[name] = value.toarray()
            elif isinstance(value, np.ndarray) and value.dtype.kind in "fiubU":
                arrays[name] = value
            elif isinstance(value, np.ndarray) and value.dtype.kind == "O" and all(np.size(c) < 2 for c in value.flat):
                arrays[name] = np.array([c.item() if np.size(c) else None for c in value.flat], dtype=object)
    return arrays


def _cells(vector: NDArray[Any]) -> NDArray[Any]:
    return vector if vector.dtype.kind in "fiub" else vector.astype(object)
