"""One job of the command line: its settings, its data and its folder."""

import shlex
import shutil
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from evosift.cli.settings import Settings
from evosift.dataset import Dataset
from evosift.errors import InputError
from evosift.report.document import RESULT, Document, describe_dataset, load_document, plain, save_document


@dataclass(frozen=True)
class Done:
    """What a task returns: the lines to print, and the objective that a sweeper maximises."""

    lines: list[str]
    objective: float | None = None


@dataclass(frozen=True)
class Job:
    """What a task works with.

    Attributes
    ----------
    overrides : list of str
        The job's own part of the command line.
    vary : callable
        Returns the settings with further overrides.
    """

    settings: Settings
    overrides: list[str]
    folder: Path
    vary: Callable[[list[str]], Settings]
    started: float = field(default_factory=time.monotonic)

    @cached_property
    def dataset(self) -> Dataset:
        dataset = self.settings.make("dataset")
        if not isinstance(dataset, Dataset):
            raise InputError(f"The dataset {self.settings.name('dataset')!r} must return an evosift.Dataset.")
        return dataset

    @property
    def study_options(self) -> dict[str, Any]:
        """What every study takes."""
        settings = self.settings
        scoring = settings.selector["scoring"]
        return {"cv": settings.cv, "scoring": scoring, "random_state": settings.seed, "n_jobs": settings.n_jobs}

    @property
    def checkpoint(self) -> Path:
        return self.folder / "checkpoint"

    @cached_property
    def header(self) -> Document:
        """The part of `result.json` that says which run this is."""
        return {
            "task": self.settings.task,
            "dataset": describe_dataset(self.dataset),
            "config": plain(self.settings.identity()),
            "seed": self.settings.seed,
            "command": shlex.join(["evosift", *(word.lstrip("+") for word in self.overrides)]),
        }

    def once(self, work: Callable[[], Mapping[str, Any]]) -> Document:
        """Return the job's result: the one in its folder, or else that of `work`, which is then saved.

        `result.json` is written last, so it marks a finished run. Another run's is never overwritten.
        """
        if (found := self._finished()) is not None:
            return found
        body = work()
        found = self._finished() or save_document(
            self.folder, {**body, **self.header, "seconds": round(time.monotonic() - self.started, 2)}
        )
        shutil.rmtree(self.checkpoint, ignore_errors=True)
        return found

    def _finished(self) -> Document | None:
        if not (self.folder / RESULT).exists():
            return None
        found = load_document(self.folder)
        same_data = found["dataset"]["fingerprint"] == self.header["dataset"]["fingerprint"]
        if not same_data or found["config"] != self.header["config"]:
            other = "settings" if same_data else "data"
            raise InputError(f"{self.folder} holds a finished run with other {other}: choose another hydra.run.dir.")
        return found
