"""One job of the command line: its settings, its data and its folder."""

import re
import shlex
import shutil
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from evosift.cli.arguments import setup_overrides
from evosift.cli.quoting import key_of
from evosift.cli.settings import Settings
from evosift.dataset import Dataset
from evosift.errors import InputError
from evosift.report.document import RESULT, Document, describe_dataset, load_document, plain, save_document
from evosift.report.folder import Folder

loaded_datasets: dict[str, Dataset] = {}
"""The latest dataset by its options, for the next job of a sweep in this process. It is emptied with the command."""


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
        if (options := repr(self.settings.dataset)) not in loaded_datasets:
            loaded_datasets.clear()
            dataset = self.settings.make("dataset")
            if not isinstance(dataset, Dataset):
                raise InputError(f"The dataset {self.settings.name('dataset')!r} must return an evosift.Dataset.")
            loaded_datasets[options] = dataset
        return loaded_datasets[options]

    @property
    def typed(self) -> set[str]:
        """The keys that the command line sets."""
        return set(map(key_of, self.overrides))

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
        return self.header_for(describe_dataset(self.dataset))

    def header_for(self, data: Document) -> Document:
        return {
            "task": self.settings.task,
            "dataset": data,
            "config": plain(self.settings.identity()),
            "seed": self.settings.seed,
            "command": shlex.join(["evosift", *map(_as_typed, self.overrides)]),
        }

    def once(
        self,
        work: Callable[[], Any],
        write: Callable[[Any, Folder], Document] | None = None,
        header: Document | None = None,
    ) -> Document:
        """Return the job's result: the one in its folder, or else that of `work`, which is then saved.

        `work` returns the body of `result.json`, or what `write` turns into that and the folder's other files.
        `result.json` is written last, so it marks a finished run. Another run's files are never overwritten.
        """
        header = header or self.header
        if (found := self._finished(header)) is not None:
            return found
        outcome = work()
        if (found := self._finished(header)) is None:
            body = outcome if write is None else write(outcome, Folder(self.folder, header))
            found = save_document(self.folder, {**body, **header, "seconds": round(time.monotonic() - self.started, 2)})
        shutil.rmtree(self.checkpoint, ignore_errors=True)
        return found

    def _finished(self, header: Document) -> Document | None:
        if not (self.folder / RESULT).exists():
            return None
        found = load_document(self.folder)
        same_data = found["dataset"]["fingerprint"] == header["dataset"]["fingerprint"]
        if not same_data or found["config"] != header["config"]:
            other = "settings" if same_data else "data"
            raise InputError(f"{self.folder} holds a finished run with other {other}: choose another hydra.run.dir.")
        return found


def _as_typed(override: str) -> str:
    """Drop the quotes that were added for Hydra where they would be added again, since a shell must quote them."""
    word = override.lstrip("+")
    if match := re.fullmatch(r"([^=]+)='([^',\\]*)'", word):
        with suppress(InputError):
            if setup_overrides(shlex.quote(bare := "=".join(match.groups())))[0].lstrip("+") == word:
                return bare
    return word.replace("'", '"') if re.fullmatch(r"setups=[^\"\\]*", word) else word
