"""A multirun: its folder, its jobs' failures, and the table at its end.

Each job leaves a record in the sweep's folder, because launchers and sweepers do not all hand results back.
"""

import json
import logging
import math
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from itertools import count, islice, product
from pathlib import Path
from typing import Any

import joblib
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf

from evosift.cli.arguments import Values
from evosift.cli.failures import fail, one_line
from evosift.cli.invocation import Invocation
from evosift.cli.output import say
from evosift.cli.quoting import pair_of, unquoted
from evosift.cli.runner import run_job, shown
from evosift.errors import InputError
from evosift.execution import files
from evosift.execution.checkpoint import holds_work
from evosift.execution.files import WriteError
from evosift.report.document import RESULT, load_document
from evosift.report.sweep import TABLES, UNFINISHED, Entry, ranked, sweep_lines, write_sweep
from evosift.study import progress
from evosift.tasks.contract import declared
from evosift.tasks.settings import WITHOUT_EFFECT

ERROR = "error.txt"
_RECORDS = ".jobs"
_CONFIG_COPY = "multirun.yaml"
_OPTUNAS_BEST = "optimization_results.yaml"
_SHAPING_KEYS = ("hydra/sweeper", "hydra.sweeper.params", "hydra.sweeper.sampler", "hydra.sweep.subdir")


@dataclass(frozen=True)
class _Record:
    """A job's own overrides, its folder within the sweep's, why it has no result if it has none, and its outcome."""

    number: int
    overrides: dict[str, str]
    folder: str
    error: str | None = UNFINISHED
    outcome: str = "done"


@dataclass(frozen=True)
class Sweep:
    """A sweep's folder, and the values of each key that decides what its jobs are."""

    folder: Path
    values: Values
    invocation: Invocation

    @classmethod
    @contextmanager
    def claim(cls, invocation: Invocation) -> Iterator[Sweep]:
        """Hold the folder, unless it is in use, or a file of the user's or another sweep's work is in the way."""
        values = {key: found for key, found in invocation.values.items() if _shapes_jobs(key, found)}
        sweep = cls(invocation.folder.absolute(), values, invocation)
        sweepers_files = [_CONFIG_COPY, *([_OPTUNAS_BEST] if values.get("hydra/sweeper") == ["optuna"] else [])]
        names = [*TABLES, *sweepers_files]
        has_no_ledger = sweep._plan.exists() and not (sweep.folder / files.LEDGER).exists()
        with files.claimed(sweep.folder, [] if has_no_ledger else names):
            replaced = sweep._replaced_jobs()
            sweep._check_job_folders()
            if has_no_ledger:
                sweep._set_aside([*names, *(f"{record.folder}/{ERROR}" for record in sweep._records())])
            for name in sweepers_files:
                files.expect(sweep.folder / name)
            files.replace_whole(sweep._plan, json.dumps(values))
            for record in replaced:
                sweep._path(record.number).unlink()
            logging.getLogger("hydra_plugins").setLevel(logging.CRITICAL)  # The table tells of failed jobs.
            logging.getLogger("optuna.storages").setLevel(logging.WARNING)
            try:
                yield sweep
            finally:
                for name in sweepers_files:
                    files.adopt(sweep.folder / name)

    def _replaced_jobs(self) -> list[_Record]:
        """Return the earlier jobs whose numbers now stand for other jobs. None of them may hold work."""
        plan = _read(self._plan) if self._plan.exists() else self.values
        if not isinstance(plan, dict) or not all(isinstance(found, list) for found in plan.values()):
            raise InputError(f"{self._plan} is not evosift's: move it, or choose another hydra.sweep.dir.")
        earlier = replace(self, values=plan)
        replaced = [record for record in self._records() if earlier._job(record.number) != self._job(record.number)]
        for folder in (self.folder / record.folder for record in replaced):
            if (folder / RESULT).exists() or holds_work(folder / "checkpoint"):
                raise InputError(f"{shown(self.folder)} holds another sweep: choose another hydra.sweep.dir.")
        return replaced

    def _check_job_folders(self) -> None:
        """Look into the numbered folders of a grid now. Only a job itself knows any other folder, and checks it."""
        config: Any = OmegaConf.to_container(self.invocation.config)
        if config["hydra"]["sweep"]["subdir"] != "${hydra.job.num}" or "hydra/sweeper" in self.values:
            return
        for number, found in enumerate(product(*self.values.values())):
            folder = self.folder / str(number)
            if folder.exists() and not (folder / RESULT).exists():
                task = dict(zip(self.values, found, strict=True)).get("task", config.get("task", ""))
                for name in declared(task).files:
                    files.check_free(folder / name)

    def _set_aside(self, names: list[str]) -> None:
        """Keep the files of a sweep that has no ledger, as in release 0.1, since the user may have edited them."""
        for path in filter(Path.exists, (self.folder / name for name in names)):
            spare = (path.with_stem(f"{path.stem}.earlier-{number}") for number in count(1))
            kept = path.rename(next(other for other in spare if not other.exists()))
            print(f"The earlier {path.name} is kept as {shown(kept)}.", file=sys.stderr)

    def run(self, config: DictConfig) -> float | None:
        """Run one job and return its objective. A failure is recorded and not raised, so that the others finish."""
        runtime = HydraConfig.get()
        folder, launcher = Path(runtime.runtime.output_dir), runtime.runtime.choices["hydra/launcher"]
        overrides = {key: unquoted(value) for key, value in map(pair_of, runtime.overrides.task)}
        place = folder.relative_to(self.folder) if folder.is_relative_to(self.folder) else folder
        record = _Record(runtime.job.num, overrides, str(place))
        self._save(record)
        bar = progress(f"Job {record.number}", visible=launcher == "basic")
        try:
            if record.number == 0:
                files.adopt(self.folder / _CONFIG_COPY)  # Now, since a killed sweep does not reach its end.
            if files.is_ours(folder / ERROR):
                (folder / ERROR).unlink()
            done = run_job(self.invocation, config, bar, self._neighbours(runtime))
        except (Exception, SystemExit) as error:
            if isinstance(error, SystemExit) and launcher.startswith("submitit"):
                raise  # This is how submitit requeues a job.
            cause = one_line(error).replace("hydra.run.dir", "hydra.sweep.dir")
            self._save(replace(record, error=cause))
            with suppress(WriteError):
                files.write_whole(folder / ERROR, f"{cause}\n\n{traceback.format_exc()}")
            return None
        self._save(replace(record, error=None, outcome=done.outcome))
        if launcher != "basic" or not sys.stderr.isatty():  # A terminal has the bar.
            print(f"Job {record.number} is done.", file=sys.stderr)
        return done.objective

    def conclude(self) -> str | None:
        """Print and write the table, and return what to say if any job failed."""
        records = self._records()
        causes = [record.error for record in records]
        were_finished = any((self.folder / record.folder / RESULT).exists() for record in records)
        if None not in causes and (len(set(causes)) <= 1 or were_finished):
            return causes[0] if causes else None  # A table would only repeat one line, or replace a better one.
        keys = dict.fromkeys(key for record in records for key in record.overrides)
        settings = {key: {record.overrides.get(key) for record in records} for key in keys}
        varied = [key for key in keys if len(settings[key]) > 1 or len(self.values.get(key, ())) > 1]
        rows = ranked([self._entry(record, varied) for record in records])
        say(*sweep_lines(rows))
        write_sweep(self.folder, rows)
        say(f"\nResults: {shown(self.folder)}")
        failed = sum(record.error is not None for record in records)
        return f"{failed} of {len(records)} jobs failed: see {ERROR} in their folders." if failed else None

    def unfinished(self) -> list[Path]:
        """Return the folders of the jobs that began and did not end."""
        return [self.folder / record.folder for record in self._records() if record.error == UNFINISHED]

    def _entry(self, record: _Record, varied: list[str]) -> Entry:
        folder = self.folder / record.folder
        result = load_document(folder) if record.error is None and (folder / RESULT).exists() else {}
        link = next((name for name in ("report.html", RESULT) if result and (folder / name).exists()), None)
        link = ERROR if record.error and files.is_ours(folder / ERROR) else link
        settings = {key: record.overrides.get(key, "") for key in varied}
        applied = result["config"]["run"] if declared(result.get("task")).reads_new_rows else None
        return Entry(record.number, settings, record.folder, link, result, record.error, record.outcome, applied)

    def _neighbours(self, runtime: Any) -> int:
        """Count the jobs that run at once on this machine. Slurm gives each job cores of its own."""
        launcher, sweeper = runtime.runtime.choices["hydra/launcher"], runtime.sweeper
        n_jobs = math.prod(map(len, self.values.values()))
        if sweeper.get("params") or any("glob(" in found[0] for found in self.values.values()):
            n_jobs = joblib.cpu_count()  # Only Hydra knows how many there are.
        batch = sweeper.get("n_jobs") or min(n_jobs, sweeper.get("max_batch_size") or n_jobs)
        if launcher == "joblib":
            workers = runtime.launcher.n_jobs
            return min(batch, workers if workers > 0 else joblib.cpu_count() + 1 + workers)
        return batch if launcher == "submitit_local" else 1

    def _job(self, number: int) -> Any:
        """Return what decides a job: its place in the grid, or under another sweeper the whole search space."""
        if self.values.get("hydra/sweeper", ["basic"]) != ["basic"] or "glob(" in json.dumps(self.values):
            return self.values
        found = next(islice(product(*self.values.values()), number, None), None)
        return found and dict(zip(self.values, found, strict=True))

    @property
    def _plan(self) -> Path:
        return self.folder / _RECORDS / "sweep.json"

    def _path(self, number: int) -> Path:
        return self.folder / _RECORDS / f"job-{number}.json"

    def _save(self, record: _Record) -> None:
        try:
            files.replace_whole(self._path(record.number), json.dumps(asdict(record)))
        except WriteError as error:
            fail(error)  # No later job could write either, and Hydra would add a line of its own to an exception.

    def _records(self) -> list[_Record]:
        records = [_Record(**_read(path)) for path in (self.folder / _RECORDS).glob("job-*.json")]
        return sorted(records, key=lambda record: record.number)


def _shapes_jobs(key: str, values: list[str]) -> bool:
    return key.startswith(_SHAPING_KEYS) if key.startswith("hydra") else key not in WITHOUT_EFFECT or len(values) > 1


def _read(path: Path) -> Any:
    try:
        return json.loads(path.read_bytes())
    except ValueError as error:
        raise InputError(f"{path} is damaged: delete it.") from error
