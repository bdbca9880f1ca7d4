"""The scores that a search has paid for, kept in a checkpoint so that it can go on."""

import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from evosift.errors import InputError
from evosift.execution.checkpoint import Checkpoint, read_arrays, release
from evosift.genetic import Objective, Ratings, Subset
from evosift.scoring import Subsets

_SECONDS_BETWEEN_SAVES = 2.0
_FEWEST_CHECKED = 16
_SHARE_CHECKED = 0.1
_ROUNDING = 1e-6  # Kernels in single precision round otherwise on another processor.

Log = dict[Subset, NDArray[np.float64]]
"""For each subset its objectives, then its score and that score's error."""


@contextmanager
def logged(checkpoint: Checkpoint, objective: Objective, names: Sequence[str]) -> Iterator[Objective]:
    """Wrap an objective so that it answers from the log where it can, and adds to the log otherwise.

    A search is deterministic given its scores, so replaying them brings it back to where it stopped.
    `names` are those of the units.
    """
    known, n_parts = _log_for(checkpoint, objective)
    unsaved: Log = {}
    best: tuple[float, Subset] = -np.inf, ()
    saved_at = time.monotonic()

    def save() -> None:
        nonlocal n_parts, saved_at
        if unsaved:
            batch = Subsets.of(list(unsaved))
            arrays = {"units": batch.columns.astype(np.int32), "offsets": batch.offsets}
            arrays |= {"ratings": np.array(list(unsaved.values())), "best": np.array([names[u] for u in best[1]])}
            checkpoint.save(f"scores-{n_parts}", arrays)
            n_parts, saved_at = n_parts + 1, time.monotonic()
            unsaved.clear()

    def answer(subsets: Sequence[Subset]) -> Ratings:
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
        yield answer
    except InputError as error:
        release(checkpoint.folder, error)
        raise
    finally:
        save()


def _log_for(checkpoint: Checkpoint, objective: Objective) -> tuple[Log, int]:
    """Return the log and the number of its files. One that this objective contradicts is dropped."""
    log: Log = {}
    paths: list[Path] = []
    while (path := checkpoint.work / f"scores-{len(paths)}.npz").exists():
        part = read_arrays(path)
        subsets = (tuple(units.tolist()) for units in Subsets(part["units"], part["offsets"]))
        log.update(zip(subsets, part["ratings"], strict=True))
        paths.append(path)
    if checkpoint.is_trusted or not log or _scores_the_same(objective, log):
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
