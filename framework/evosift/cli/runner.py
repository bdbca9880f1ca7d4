"""One job, from its composed config to its result, in this process or on a launcher's worker."""

from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf
from threadpoolctl import threadpool_limits

from evosift.cli.catalog import TASKS
from evosift.cli.cluster import running_on
from evosift.cli.invocation import Invocation
from evosift.cli.job import Done, Job
from evosift.cli.progress import Progress
from evosift.cli.quoting import key_of
from evosift.cli.settings import Settings
from evosift.plugins.options import options_of
from evosift.plugins.registry import registered, registry


def run_job(invocation: Invocation, config: DictConfig, progress: Progress, neighbours: int = 1) -> Done:
    """Run the task. `neighbours` jobs, this one included, share the machine's cores."""
    runtime = HydraConfig.get()
    configs, overrides = invocation.configs, [*invocation.search_path, *runtime.overrides.task]
    settings = configs.settings(overrides, config)
    cores = joblib.cpu_count()
    if settings.scheduler is not None:
        settings = replace(settings, n_jobs=-1)
    elif neighbours > 1 and settings.n_jobs == -1:
        settings = replace(settings, n_jobs=max(cores // neighbours, 1))
    overridden = set(map(key_of, overrides))
    job = Job(
        settings,
        typed=overridden | (configs.written_keys(overrides) - _only_for_training(settings)),
        overridden=overridden,
        command=invocation.command_for(runtime.overrides.task),
        config_copy=_config_copy(config, runtime, invocation.config.hydra.output_subdir),
        folder=Path(runtime.runtime.output_dir),
        vary=lambda more: configs.settings([*overrides, *more]),
    )
    with (
        threadpool_limits(max(cores // neighbours, 1)) if neighbours > 1 else nullcontext(),
        running_on(settings.backend, settings.scheduler),
        registered(progress),
        progress.bar,
    ):
        return TASKS[settings.task](job, **getattr(settings, settings.task, {}))


def shown(folder: Path) -> str:
    """Return a folder's shortest name."""
    folder = folder.absolute()
    return str(folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder)


def _only_for_training(settings: Settings) -> set[str]:
    """Return the dataset's options that no reader of new rows takes, so that a run's own config can apply it too."""
    if settings.task != "apply":
        return set()
    of_readers = {option for reader in registry().components("reader") for option in options_of(reader.factory)}
    of_dataset = options_of(registry().find("dataset", settings.name("dataset")).factory)
    return {f"dataset.{option}" for option in of_dataset if option not in of_readers}


def _config_copy(config: DictConfig, runtime: Any, folder: str | None) -> dict[str, str]:
    """Return the files that Hydra keeps in `hydra.output_subdir`."""
    parts = {"config": config, "hydra": {"hydra": runtime}, "overrides": runtime.overrides.task}
    return {f"{folder}/{name}.yaml": OmegaConf.to_yaml(part) for name, part in parts.items() if folder}
