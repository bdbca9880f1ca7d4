"""A folder that lets interrupted work go on. It holds JSON and arrays, never a pickle."""

import hashlib
import io
import json
import os
import re
import time
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import is_dataclass
from functools import partial
from numbers import Number
from pathlib import Path
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift.arrays import is_frame
from evosift.errors import InputError
from evosift.files import WriteError, write_whole
from evosift.genetic import Objective, Ratings, Subset
from evosift.options import options_of
from evosift.scoring import Subsets

FORMAT = 1
STAMP = "checkpoint.json"
_SECONDS_BETWEEN_SAVES = 2.0
_LIBRARIES = ("evosift", "evosift_plugins", "numpy", "scipy", "sklearn")
_WITHOUT_EFFECT = ("n_jobs", "checkpoint")


class Checkpoint:
    """A folder that belongs to one set of data and settings.

    Attributes
    ----------
    seed : int
        The seed of the first attempt, which a later one must keep even if it drew its own afresh.
    work : Path
        Where the work is kept. Its name comes from the data and settings, so two runs can never mix theirs.
    """

    def __init__(self, folder: str | os.PathLike[str], seed: int, *, data: Any, settings: Any) -> None:
        self.folder = Path(folder).expanduser()
        stamp = {"format": FORMAT, "data or labels": digest(data), "settings": digest(settings)}
        found = _stamp_in(self.folder)
        other = next((key for key in stamp if found.get(key) != stamp[key]), None)
        if other and holds_work(self.folder):
            raise InputError(f"The checkpoint in {self.folder} is from other {other}: use another folder.")
        self.seed: int = seed if other else found["seed"]
        stamp["seed"] = self.seed
        write_whole(self.folder / STAMP, json.dumps(stamp))
        self.work = _work_in(self.folder, stamp)

    def save(self, name: str, arrays: Mapping[str, Any]) -> None:
        """Keep named arrays under `name`."""
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)
        write_whole(self.work / f"{name}.npz", buffer.getvalue())

    def load(self, name: str) -> dict[str, NDArray[Any]] | None:
        """Return what was kept under `name`, if anything."""
        path = self.work / f"{name}.npz"
        return _read(path) if path.exists() else None

    @contextmanager
    def logging(self, objective: Objective, names: Sequence[str]) -> Iterator[Objective]:
        """Wrap an objective so that it answers from the log where it can, and adds to the log otherwise.

        A search is deterministic given its scores, so replaying them brings it back to where it stopped.
        `names` are those of the units.
        """
        known: dict[Subset, NDArray[np.float64]] = {}
        n_parts = 0
        while (part := self.load(f"scores-{n_parts}")) is not None:
            subsets = (tuple(units.tolist()) for units in Subsets(part["units"], part["offsets"]))
            known.update(zip(subsets, part["ratings"], strict=True))
            n_parts += 1
        unsaved: dict[Subset, NDArray[np.float64]] = {}
        best: tuple[float, Subset] = -np.inf, ()
        saved_at = time.monotonic()

        def save() -> None:
            nonlocal n_parts, saved_at
            if unsaved:
                batch = Subsets.of(list(unsaved))
                arrays = {"units": batch.columns.astype(np.int32), "offsets": batch.offsets}
                arrays |= {"ratings": np.array(list(unsaved.values())), "best": np.array([names[u] for u in best[1]])}
                self.save(f"scores-{n_parts}", arrays)
                n_parts, saved_at = n_parts + 1, time.monotonic()
                unsaved.clear()

        def logged(subsets: Sequence[Subset]) -> Ratings:
            nonlocal best
            if new := [subset for subset in subsets if subset not in known]:
                ratings = objective(new)
                errors = np.zeros(len(new)) if ratings.errors is None else ratings.errors
                unsaved.update(zip(new, np.column_stack([ratings.objectives, ratings.scores, errors]), strict=True))
            table = np.array([known[subset] if subset in known else unsaved[subset] for subset in subsets])
            if table[top := int(table[:, 0].argmax()), 0] > best[0]:
                best = table[top, 0], subsets[top]
            if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                save()
            return Ratings(table[:, :-2], table[:, -2], table[:, -1])

        try:
            yield logged
        except InputError as error:
            release(self.folder, error)
            raise
        finally:
            save()


def holds_work(folder: Path) -> bool:
    """Tell whether a checkpoint holds work that another run must leave alone."""
    stamp = _stamp_in(folder)
    return bool(stamp) and "error" not in stamp and any(_work_in(folder, stamp).rglob("*.npz"))


def holds_other_files(folder: Path) -> bool:
    """Tell whether a folder holds anything that is no part of a checkpoint, apart from hidden files."""
    return any(not re.fullmatch(rf"{STAMP}|[0-9a-f]{{12}}|\..*", path.name) for path in folder.glob("*"))


def release(folder: Path, error: InputError) -> None:
    """Let a corrected run take over a checkpoint whose own run ended in bad input, and so can never finish."""
    if not isinstance(error, WriteError):
        write_whole(folder / STAMP, json.dumps(_stamp_in(folder) | {"error": str(error)}))


def best_so_far(folder: Path) -> list[str]:
    """Return the fittest subset of a study's search on all rows, or else of its first fold that has one."""
    for search in sorted(_work_in(folder, _stamp_in(folder)).glob("*/*/")):
        parts = list(search.glob("scores-*.npz"))
        if parts and not search.parent.name.startswith("permutation"):
            return list(_read(max(parts, key=lambda part: int(part.stem.partition("-")[2])))["best"].tolist())
    return []


def _stamp_in(folder: Path) -> dict[str, Any]:
    path = folder / STAMP
    with _reading(path):
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}


def _work_in(folder: Path, stamp: Mapping[str, Any]) -> Path:
    return folder / digest(stamp)[:12]


def _read(path: Path) -> dict[str, NDArray[Any]]:
    with _reading(path), path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
        return dict(arrays)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged: delete it, and its work will be done again.") from error


def digest(value: Any) -> str:
    """Return a digest of data or settings that is the same in every process."""
    return hashlib.sha256(json.dumps(_plain(value)).encode()).hexdigest()


def _plain(value: Any) -> Any:
    """Describe any object in JSON."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray) and value.dtype.kind in "biuf":
        return [value.shape, value.dtype.str, hashlib.sha256(np.ascontiguousarray(value).data).hexdigest()]
    return [_plain(part) for part in _parts(value)]


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, list | tuple):
        return value
    if isinstance(value, np.ndarray | np.generic):
        return [value.tolist()]
    if isinstance(value, Mapping):
        return value.items()
    if isinstance(value, set | frozenset):
        return sorted(map(digest, value))
    if sparse.issparse(value):
        matrix = sparse.csr_array(value).sorted_indices()
        return matrix.shape, matrix.indptr, matrix.indices, matrix.data
    if isinstance(value, type):
        return [value.__qualname__]
    if isinstance(value, partial):
        return value.func, value.args, value.keywords
    if isinstance(value, MethodType):
        return value.__func__, type(value.__self__)
    if isinstance(value, CodeType):
        return value.co_code.hex(), value.co_names, value.co_consts
    if isinstance(value, FunctionType):
        if value.__module__.partition(".")[0] in _LIBRARIES and "<" not in value.__qualname__:
            return [value.__qualname__]  # Its bytecode changes with every release and Python.
        # Of the variables that a function captured, lists and objects are more often its state than its settings.
        captured = [cell.cell_contents for cell in value.__closure__ or ()]
        constants = [item for item in captured if isinstance(item, str | Number | tuple | np.ndarray)]
        return value.__qualname__, value.__code__, value.__defaults__, value.__kwdefaults__, constants
    if hasattr(value, "__array__"):
        return value.columns.tolist() if is_frame(value) else None, np.asarray(value)
    if hasattr(value, "get_params"):
        settings = value.get_params(deep=False)
    else:
        settings = getattr(value, "__dict__", None) or {"repr": repr(value).partition(" at 0x")[0]}
    # Options at their defaults are left out, so that one which a later release adds changes nothing.
    kind: Any = type(value)
    takes_options = hasattr(value, "get_params") or is_dataclass(value)
    defaults = {name: option.default for name, option in options_of(kind).items()} if takes_options else {}
    changed = [
        (name, item)
        for name, item in settings.items()
        if name not in _WITHOUT_EFFECT and not (name in defaults and _is_same(item, defaults[name]))
    ]
    return type(value).__qualname__, changed


def _is_same(value: Any, default: Any) -> bool:
    return type(value) is type(default) and repr(_plain(value)) == repr(_plain(default))
