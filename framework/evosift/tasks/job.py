"""One job of the command line: its settings, its data and its folder."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from evosift.data.dataset import Dataset
from evosift.errors import InputError
from evosift.execution import checkpoint
from evosift.execution.files import claimed, write_whole
from evosift.report.document import RESULT, Document, describe_dataset, load_document, plain, save_document
from evosift.report.folder import Folder
from evosift.tasks.contract import declared
from evosift.tasks.settings import Settings

loaded_datasets: dict[str, Dataset] = {}
"""The latest dataset by its options, for the next job of a sweep in this process. It is emptied with the command."""


@dataclass(frozen=True)
class Job:
    """What a task works with.

    Attributes
    ----------
    typed : set of str
        The keys that the user set: on the command line or, for components, in a config of their own.
    overridden : set of str
        The keys on the command line.
    command : str
        The command that repeats this job.
    config_copy : dict
        The files of `hydra.output_subdir` by their names in the folder.
    setups : dict
        The settings of each set-up by its title, if the task declares `setups_vary`.
    """

    settings: Settings
    typed: set[str]
    overridden: set[str]
    command: str
    config_copy: dict[str, str]
    folder: Path
    setups: dict[str, Settings]
    started: float = field(default_factory=time.monotonic)

    @cached_property
    def dataset(self) -> Dataset:
        if (options := repr(self.settings.dataset)) not in loaded_datasets:
            loaded_datasets.clear()
            dataset = self.settings.make("dataset")
            if not isinstance(dataset, Dataset):
                raise InputError(f"The dataset {self.settings.name('dataset')!r} must return an evosift.Dataset.")
            loaded_datasets[options] = dataset
        return loaded_datasets[options].scored_by(self.settings.selector["scoring"])

    @property
    def study_options(self) -> dict[str, Any]:
        """What every study takes."""
        settings = self.settings
        scoring = settings.selector["scoring"]
        folds = {"cv": settings.cv, "independent": settings.independent, "random_state": settings.seed}
        return folds | {"repeats": settings.repeats, "scoring": scoring, "n_jobs": settings.n_jobs}

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint"

    def _header(self, data: Dataset | Document) -> Document:
        """Return the part of `result.json` that says which run this is."""
        return {
            "task": self.settings.task,
            "dataset": describe_dataset(data) if isinstance(data, Dataset) else data,
            "config": plain(self.settings.recorded()),
            "seed": self.settings.seed,
            "command": self.command,
        }

    def once(
        self,
        work: Callable[[], Any],
        write: Callable[[Any, Folder], Document] | None = None,
        data: Dataset | Document | None = None,
    ) -> Document:
        """Return the job's result: the one in its folder, or else that of `work`, which is then saved.

        `work` returns the body of `result.json`, or what `write` turns into that and the folder's other files.
        `result.json` is written last, so it marks a finished run. Another run's files are never overwritten.
        `data` is what the task works on, or a description with its fingerprint, if that is not `dataset`.
        """
        data = self.dataset if data is None else data
        header, task = self._header(data), declared(self.settings.task)
        if (found := self._finished(header, data)) is not None:
            return found
        was_begun = checkpoint.holds_work(self.checkpoint)
        copies = {} if was_begun else self.config_copy  # The first attempt's stay.
        with claimed(self.folder, [*task.files, *copies]):
            if (found := self._finished(header, data)) is not None:  # Another run may have ended just now.
                return found
            if checkpoint.is_foreign(self.checkpoint):
                raise InputError(f"{self.checkpoint} is not evosift's: move it, or choose another hydra.run.dir.")
            if was_begun and not task.resumes:
                raise InputError(f"{self.folder} holds an unfinished run with other settings: choose another folder.")
            for name, text in copies.items():
                write_whole(self.folder / name, text)
            with _open_to_correction(self.checkpoint):
                outcome = work()
                body = outcome if write is None else write(outcome, Folder(self.folder, header))
            found = save_document(self.folder, {**body, **header, "seconds": round(time.monotonic() - self.started, 2)})
            checkpoint.remove(self.checkpoint)
        return found

    def _finished(self, header: Document, data: Dataset | Document) -> Document | None:
        if not (self.folder / RESULT).exists():
            return None
        found = load_document(self.folder)
        same_data = found["dataset"]["fingerprint"] == header["dataset"]["fingerprint"]
        stored = found["config"] or {}
        settings = self.settings.spelled_as(stored, data) if isinstance(data, Dataset) else self.settings
        if not same_data or not settings.match(stored):
            components = settings.other_components(stored)
            other = "data" if not same_data else f"settings ({' '.join(components)})" if components else "settings"
            raise InputError(f"{self.folder} holds a finished run with other {other}: choose another hydra.run.dir.")
        return found


@contextmanager
def _open_to_correction(folder: Path) -> Iterator[None]:
    """If bad input ends a job after it has opened its checkpoint, let the corrected command use the folder."""
    stamp = folder / checkpoint.STAMP

    def opened_at() -> int | None:
        return stamp.stat().st_mtime_ns if stamp.exists() else None

    before = opened_at()
    try:
        yield
    except InputError as error:
        if opened_at() not in (before, None):
            checkpoint.release(folder, error)
        raise
