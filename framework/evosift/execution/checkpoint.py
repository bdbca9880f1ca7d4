"""A folder that lets interrupted work go on. It holds JSON and arrays, never a pickle."""

import io
import json
import os
import re
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift.errors import InputError
from evosift.execution.digests import digest, digest_tells_all
from evosift.execution.files import PARTIAL, WriteError, replace_whole

FORMAT = 1
STAMP = "checkpoint.json"
_STAMP_KEYS = {"format", "data or labels", "settings", "seed"}
_PART = re.compile(r"(scores|fold|(permutation|setup)-\d+)-\d+\.npz")


class Checkpoint:
    """A folder that belongs to one set of data and settings.

    A digest cannot tell what the user's own code reads. If the settings hold any, no finished fold is taken on trust,
    and a search's log only once some of its subsets have scored the same again.

    Attributes
    ----------
    seed : int
        The seed of the first attempt, which a later one must keep even if it drew its own afresh.
    is_trusted : bool
        Whether the settings hold none of the user's own code.
    work : Path
        Where the work is kept. Its name comes from the data and settings, so two runs can never mix theirs.
    """

    def __init__(self, folder: str | os.PathLike[str], seed: int, *, data: Any, settings: Any) -> None:
        self.folder = Path(folder).expanduser()
        stamp = {"format": FORMAT, "data or labels": digest(data), "settings": digest(settings)}
        found = _stamp_in(self.folder)
        other = next((key for key in stamp if found.get(key) != stamp[key]), None)
        if other and holds_work(self.folder):
            hint = " If release 0.1 began it, its default was classifier=nn." if other == "settings" else ""
            raise InputError(f"The checkpoint in {self.folder} is from other {other}: use another folder.{hint}")
        if other and "error" in found:
            _remove_work(self.folder, found)
        self.is_trusted = digest_tells_all(settings)
        self.seed: int = seed if other else found["seed"]
        stamp["seed"] = self.seed
        replace_whole(self.folder / STAMP, json.dumps(stamp))
        self.work = _work_in(self.folder, stamp)

    def save(self, name: str, arrays: Mapping[str, Any]) -> None:
        """Keep named arrays under `name`."""
        buffer = io.BytesIO()
        np.savez(buffer, **arrays)
        replace_whole(self.work / f"{name}.npz", buffer.getvalue())

    def load(self, name: str) -> dict[str, NDArray[Any]] | None:
        """Return what was kept under `name`, if anything that must still hold."""
        path = self.work / f"{name}.npz"
        return read_arrays(path) if self.is_trusted and path.exists() else None


def holds_work(folder: Path) -> bool:
    """Tell whether a checkpoint holds work that another run must leave alone."""
    stamp = _stamp_in(folder)
    return bool(stamp) and "error" not in stamp and any(_work_in(folder, stamp).rglob("*.npz"))


def is_foreign(folder: Path) -> bool:
    """Tell whether something that is no checkpoint lies in a checkpoint's place."""
    if not folder.is_dir():
        return os.path.lexists(folder)
    return not _stamp_in(folder) and any(not PARTIAL.fullmatch(path.name) for path in folder.iterdir())


def remove(folder: Path) -> None:
    """Delete a checkpoint's own files, and the folders that this leaves empty."""
    if stamp := _stamp_in(folder):
        _remove_work(folder, stamp)
        (folder / STAMP).unlink()
        _tidy(folder)


def _remove_work(folder: Path, stamp: Mapping[str, Any]) -> None:
    work = _work_in(folder, {key: value for key, value in stamp.items() if key != "error"})
    for path in list(work.glob("*")):
        if path.is_symlink():
            continue
        if path.is_dir():
            with suppress(InputError):  # It is no search's checkpoint.
                remove(path)
        elif _PART.fullmatch(path.name):
            path.unlink()
    _tidy(work)


def _tidy(folder: Path) -> None:
    for path in list(folder.glob(".*")):
        if PARTIAL.fullmatch(path.name):
            path.unlink()
    with suppress(OSError):
        folder.rmdir()


def release(folder: Path, error: InputError) -> None:
    """Let a corrected run take over a checkpoint whose own run ended in bad input, and so can never finish."""
    if not isinstance(error, WriteError):
        replace_whole(folder / STAMP, json.dumps(_stamp_in(folder) | {"error": str(error)}))


def best_so_far(folder: Path) -> list[str]:
    """Return the fittest subset of a study's search on all rows, or else of its first fold that has one."""
    for search in sorted(_work_in(folder, _stamp_in(folder)).glob("*/*/")):
        parts = list(search.glob("scores-*.npz"))
        if parts and not search.parent.name.startswith("permutation"):
            return list(read_arrays(max(parts, key=lambda part: int(part.stem.partition("-")[2])))["best"].tolist())
    return []


def _stamp_in(folder: Path) -> dict[str, Any]:
    path = folder / STAMP
    if not os.path.lexists(path):
        return {}
    with suppress(ValueError, OSError):
        stamp = json.loads(path.read_bytes())
        if isinstance(stamp, dict) and set(stamp) - {"error"} == _STAMP_KEYS:
            return stamp
    raise WriteError(f"{path} is damaged or not evosift's: move it, or choose another folder.")


def _work_in(folder: Path, stamp: Mapping[str, Any]) -> Path:
    return folder / digest(stamp)[:12]


def read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return dict(arrays)
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged: delete it, and its work will be done again.") from error
