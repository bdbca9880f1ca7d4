"""A folder that lets interrupted work go on. It holds JSON and arrays, never a pickle."""

import hashlib
import io
import json
import os
import time
import zipfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from evosift.arrays import is_frame
from evosift.errors import InputError
from evosift.files import write_whole
from evosift.genetic import Objective, Ratings, Subset
from evosift.scoring import Subsets

FORMAT = 1
_SECONDS_BETWEEN_SAVES = 2.0
_WITHOUT_EFFECT = ("n_jobs", "checkpoint")


class Checkpoint:
    """A folder that belongs to one set of data and settings.

    Attributes
    ----------
    seed : int
        The seed of the first attempt, which a later one must keep even if it drew its own afresh.
    """

    def __init__(self, folder: str | os.PathLike[str], seed: int, *, data: Any, settings: Any) -> None:
        self.folder = Path(folder).expanduser()
        stamp = {"format": FORMAT, "data or labels": digest(data), "settings": digest(settings), "seed": seed}
        path = self.folder / "checkpoint.json"
        if not any(self.folder.rglob("*.npz")):  # With no work to keep, the folder is anybody's.
            write_whole(path, json.dumps(stamp))
        elif not path.exists():
            raise InputError(f"{self.folder} holds other files and is no checkpoint: use another folder.")
        with self._reading(path):
            found = json.loads(path.read_text(encoding="utf-8"))
        for key in ("format", "data or labels", "settings"):
            if found.get(key) != stamp[key]:
                raise InputError(f"The checkpoint in {self.folder} is from other {key}: use another folder.")
        self.seed: int = found["seed"]

    def save(self, name: str, arrays: Mapping[str, Any]) -> None:
        """Keep named arrays under `name`."""
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)
        write_whole(self.folder / f"{name}.npz", buffer.getvalue())

    def load(self, name: str) -> dict[str, NDArray[Any]] | None:
        """Return what was kept under `name`, if anything."""
        path = self.folder / f"{name}.npz"
        if not path.exists():
            return None
        with self._reading(path), np.load(path, allow_pickle=False) as arrays:
            return dict(arrays)

    @contextmanager
    def logging(self, objective: Objective) -> Iterator[Objective]:
        """Wrap an objective so that it answers from the log where it can, and adds to the log otherwise.

        A search is deterministic given its scores, so replaying them brings it back to where it stopped.
        """
        known: dict[Subset, NDArray[np.float64]] = {}
        n_parts = 0
        while (part := self.load(f"scores-{n_parts}")) is not None:
            subsets = (tuple(units.tolist()) for units in Subsets(part["units"], part["offsets"]))
            known.update(zip(subsets, part["ratings"], strict=True))
            n_parts += 1
        unsaved: dict[Subset, NDArray[np.float64]] = {}
        saved_at = time.monotonic()

        def save() -> None:
            nonlocal n_parts, saved_at
            if unsaved:
                batch = Subsets.of(list(unsaved))
                arrays = {"units": batch.columns.astype(np.int32), "offsets": batch.offsets}
                self.save(f"scores-{n_parts}", arrays | {"ratings": np.array(list(unsaved.values()))})
                n_parts, saved_at = n_parts + 1, time.monotonic()
                unsaved.clear()

        def logged(subsets: Sequence[Subset]) -> Ratings:
            if new := [subset for subset in subsets if subset not in known]:
                ratings = objective(new)
                errors = np.zeros(len(new)) if ratings.errors is None else ratings.errors
                unsaved.update(zip(new, np.column_stack([ratings.objectives, ratings.scores, errors]), strict=True))
            table = np.array([known[subset] if subset in known else unsaved[subset] for subset in subsets])
            if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                save()
            return Ratings(table[:, :-2], table[:, -2], table[:, -1])

        try:
            yield logged
        finally:
            save()

    @contextmanager
    def _reading(self, path: Path) -> Iterator[None]:
        try:
            yield
        except (ValueError, EOFError, zipfile.BadZipFile) as error:
            raise InputError(f"{path} is damaged: delete {self.folder} to start again.") from error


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
    if isinstance(value, type) or hasattr(value, "__code__"):
        code = getattr(value, "__code__", None)
        return value.__qualname__, code and (code.co_code.hex(), code.co_names, code.co_consts)
    if hasattr(value, "__array__"):
        return list(value.columns) if is_frame(value) else None, np.asarray(value)
    if hasattr(value, "get_params"):
        settings = value.get_params(deep=False)
    else:
        settings = getattr(value, "__dict__", None) or {"repr": repr(value).partition(" at 0x")[0]}
    return type(value).__qualname__, [item for item in settings.items() if item[0] not in _WITHOUT_EFFECT]
