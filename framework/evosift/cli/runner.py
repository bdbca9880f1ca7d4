"""One job, from its composed config to its result, in this process or on a launcher's worker."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from pathlib import Path

import hydra
import joblib
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig
from threadpoolctl import threadpool_limits

from evosift.checkpoint import STAMP, holds_other_files, release
from evosift.cli.catalog import TASKS
from evosift.cli.cluster import running_on
from evosift.cli.job import Done, Job
from evosift.cli.progress import Progress
from evosift.cli.settings import Settings, store_configs
from evosift.errors import InputError
from evosift.registry import registered


def run_job(config: DictConfig, progress: Progress, neighbours: int = 1) -> Done:
    """Run the task. `neighbours` jobs, this one included, share the machine's cores."""
    runtime = HydraConfig.get()
    overrides = list(runtime.overrides.task)
    settings = Settings.of(config, overrides, TASKS)
    cores = joblib.cpu_count()
    if settings.scheduler is not None:
        settings = replace(settings, n_jobs=-1)
    elif neighbours > 1 and settings.n_jobs == -1:
        settings = replace(settings, n_jobs=max(cores // neighbours, 1))
    job = Job(settings, overrides, Path(runtime.runtime.output_dir), lambda more: _compose([*overrides, *more]))
    if holds_other_files(job.checkpoint):  # A finished job deletes its checkpoint.
        raise InputError(f"{shown(job.checkpoint)} holds files that are not evosift's: choose another hydra.run.dir.")
    with (
        threadpool_limits(max(cores // neighbours, 1)) if neighbours > 1 else nullcontext(),
        running_on(settings.backend, settings.scheduler),
        _open_to_correction(job.checkpoint),
        registered(progress),
        progress.bar,
    ):
        return TASKS[settings.task](job, **getattr(settings, settings.task, {}))


def shown(folder: Path) -> str:
    """Return a folder's shortest name."""
    folder = folder.absolute()
    return str(folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder)


@contextmanager
def _open_to_correction(checkpoint: Path) -> Iterator[None]:
    """If bad input ends a job after it has opened its checkpoint, let the corrected command use the folder."""
    stamp = checkpoint / STAMP

    def opened_at() -> int | None:
        return stamp.stat().st_mtime_ns if stamp.exists() else None

    before = opened_at()
    try:
        yield
    except InputError as error:
        if opened_at() not in (before, None):
            release(checkpoint, error)
        raise


def _compose(overrides: list[str]) -> Settings:
    store_configs(TASKS)  # A launcher's worker has not run `main`.
    running = GlobalHydra.instance().is_initialized()
    with nullcontext() if running else hydra.initialize_config_module("evosift_conf", version_base="1.3"):
        return Settings.of(hydra.compose("config", overrides), overrides, TASKS)
