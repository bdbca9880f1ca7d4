"""A folder that lets interrupted work go on. It holds JSON and arrays, never a pickle."""

import io
import json
import os
import re
import time
import warnings
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evosift.errors import InputError
from evosift.execution.digests import digest, digest_tells_all
from evosift.execution.files import PARTIAL, WriteError, replace_whole
from evosift.genetic import Objective, Ratings, Subset
from evosift.scoring import Subsets

__all__ = ["STAMP", "Checkpoint", "best_so_far", "digest", "holds_work", "is_foreign", "release", "remove"]

FORMAT = 1
STAMP = "checkpoint.json"
_STAMP_KEYS = {"format", "data or labels", "settings", "seed"}
_PART = re.compile(r"(scores|fold|(permutation|setup)-\d+)-\d+\.npz")
_SECONDS_BETWEEN_SAVES = 2.0
_FEWEST_CHECKED = 16
_SHARE_CHECKED = 0.1
_ROUNDING = 1e-6  # Kernels in single precision round otherwise on another processor.

Log = dict[Subset, NDArray[np.float64]]
"""For each subset its objectives, then its score and that score's error."""


class Checkpoint:
    """A folder that belongs to one set of data and settings.

    A digest cannot tell what the user's own code reads. If the settings hold any, no finished fold is taken on trust,
    and a search's log only once some of its subsets have scored the same again.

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
        if other and "error" in found:
            _remove_work(self.folder, found)
        self._is_trusted = digest_tells_all(settings)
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
        return _read(path) if self._is_trusted and path.exists() else None

    @contextmanager
    def logging(self, objective: Objective, names: Sequence[str]) -> Iterator[Objective]:
        """Wrap an objective so that it answers from the log where it can, and adds to the log otherwise.

        A search is deterministic given its scores, so replaying them brings it back to where it stopped.
        `names` are those of the units.
        """
        known, n_parts = self._log_for(objective)
        unsaved: Log = {}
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
                unsaved.update(zip(new, _rated(objective, new), strict=True))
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

    def _log_for(self, objective: Objective) -> tuple[Log, int]:
        """Return the log and the number of its files. One that this objective contradicts is dropped."""
        log: Log = {}
        paths: list[Path] = []
        while (path := self.work / f"scores-{len(paths)}.npz").exists():
            part = _read(path)
            subsets = (tuple(units.tolist()) for units in Subsets(part["units"], part["offsets"]))
            log.update(zip(subsets, part["ratings"], strict=True))
            paths.append(path)
        if self._is_trusted or not log or _scores_the_same(objective, log):
            return log, len(paths)
        warnings.warn("A checkpoint's subsets now score differently, so its search starts again.", stacklevel=1)
        for path in reversed(paths):
            path.unlink()
        return {}, 0


def _rated(objective: Objective, subsets: Sequence[Subset]) -> NDArray[np.float64]:
    ratings = objective(subsets)
    errors = np.zeros(len(subsets)) if ratings.errors is None else ratings.errors
    return np.column_stack([ratings.objectives, ratings.scores, errors])


def _scores_the_same(objective: Objective, log: Log) -> bool:
    """Score again the fittest subsets that bring a new size or unit, and others from all over the ranking."""
    ranking = sorted(log, key=lambda subset: -log[subset][0])
    telling, sizes, units = [], set[int](), set[int]()
    for subset in ranking:
        if len(subset) not in sizes or not units.issuperset(subset):
            telling.append(subset)
            sizes.add(len(subset))
            units.update(subset)
    most = max(_FEWEST_CHECKED, int(_SHARE_CHECKED * len(log)))
    checked = list(dict.fromkeys([*telling[:most], *ranking[:: max(len(log) // 4, 1)]]))
    then, now = np.array([log[subset] for subset in checked]), _rated(objective, checked)
    return then.shape == now.shape and np.allclose(then, now, rtol=_ROUNDING, atol=0, equal_nan=True)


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
            return list(_read(max(parts, key=lambda part: int(part.stem.partition("-")[2])))["best"].tolist())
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


def _read(path: Path) -> dict[str, NDArray[Any]]:
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return dict(arrays)
    except (ValueError, TypeError, EOFError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is damaged: delete it, and its work will be done again.") from error
