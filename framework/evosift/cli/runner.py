"""One job, from its composed config to its result, in this process or on a launcher's worker."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import joblib
from hydra.core.hydra_config import HydraConfig
from omegaconf import DictConfig, OmegaConf
from threadpoolctl import threadpool_limits

from evosift.cli.arguments import setup_overrides
from evosift.cli.cluster import running_on
from evosift.cli.configs import Configs
from evosift.cli.invocation import Invocation
from evosift.cli.quoting import key_of
from evosift.errors import InputError
from evosift.plugins.options import options_of
from evosift.plugins.registry import registry
from evosift.tasks import Done, Job, Settings
from evosift.tasks.contract import declared


def run_job(
    invocation: Invocation, config: DictConfig, progress: AbstractContextManager[None], neighbours: int = 1
) -> Done:
    """Run the task. `neighbours` jobs, this one included, share the machine's cores."""
    runtime = HydraConfig.get()
    configs, overrides = invocation.configs, [*invocation.configs.search_path, *runtime.overrides.task]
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
        setups=_setups(settings, configs, overrides),
    )
    with (
        threadpool_limits(max(cores // neighbours, 1)) if neighbours > 1 else nullcontext(),
        running_on(settings.backend, settings.scheduler),
        progress,
    ):
        done = registry().find("task", settings.task).factory(job, **settings.of_tasks.get(settings.task, {}))
    if not isinstance(done, Done):
        raise InputError(f"The task {settings.task!r} must return an evosift.tasks.Done.")
    return done


def shown(folder: Path) -> str:
    """Return a folder's shortest name."""
    folder = folder.absolute()
    return str(folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder)


def _setups(settings: Settings, configs: Configs, overrides: list[str]) -> dict[str, Settings]:
    """Return the settings of each set-up by its title. A config's set-ups yield to a key that the user typed."""
    may_differ, overridden, setups = declared(settings.task).setups_vary, set(map(key_of, overrides)), {}
    for setup in settings.setups if may_differ else ():
        own = setup_overrides(setup)
        keys = set(map(key_of, own))
        if "setups" not in overridden and keys & overridden:
            return {}
        for key in keys:
            if key.partition(".")[0] not in may_differ:
                allowed = ", ".join(sorted(may_differ))
                raise InputError(f"The set-ups of task={settings.task} may differ in {allowed}, not in {key}.")
        setups[setup.removeprefix("classifier=")] = configs.settings([*overrides, *own])
    return setups


def _only_for_training(settings: Settings) -> set[str]:
    """Return the dataset's options that no reader of new rows takes, so that a run's own config can apply it too."""
    if not declared(settings.task).reads_new_rows:
        return set()
    of_readers = {option for reader in registry().components("reader") for option in options_of(reader.factory)}
    of_dataset = options_of(registry().find("dataset", settings.name("dataset")).factory)
    return {f"dataset.{option}" for option in of_dataset if option not in of_readers}


def _config_copy(config: DictConfig, runtime: Any, folder: str | None) -> dict[str, str]:
    """Return the files that Hydra keeps in `hydra.output_subdir`."""
    parts = {"config": config, "hydra": {"hydra": runtime}, "overrides": runtime.overrides.task}
    return {f"{folder}/{name}.yaml": OmegaConf.to_yaml(part) for name, part in parts.items() if folder}
