"""From the command line to a task, and from any failure to one line."""

import argparse
import os
import signal
import sys
import warnings
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import NoReturn

import hydra
from hydra.core.global_hydra import GlobalHydra
from hydra.core.hydra_config import HydraConfig
from hydra.errors import HydraException
from omegaconf import DictConfig
from omegaconf.errors import OmegaConfBaseException

from evosift.cli.arguments import prepare
from evosift.cli.catalog import TASKS
from evosift.cli.job import Job
from evosift.cli.progress import Progress
from evosift.cli.settings import Settings, store_configs
from evosift.registry import registered, registry
from evosift.report.terminal import listed

_EXPECTED = (ValueError, OSError, MemoryError, HydraException, OmegaConfBaseException)


def main() -> None:
    """Run the `evosift` command. Set EVOSIFT_TRACEBACK=1 to see where an error came from."""
    os.environ["HYDRA_FULL_ERROR"] = "1"  # Hydra then raises, where it would print a traceback and exit.
    # Python 3.14 checks help strings in a way that Hydra's lazy ones fail.
    argparse.ArgumentParser._check_help = lambda *_: None  # type: ignore[attr-defined]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
    invocation = None
    try:
        for plugin, cause in registry().broken.items():
            print(f"Warning: the plugin {plugin} did not load ({cause}).", file=sys.stderr)
        store_configs(TASKS)
        invocation = prepare(sys.argv[1:])
        sys.argv[1:] = invocation.arguments
        hydra.main("pkg://evosift_conf", "config", version_base="1.3")(run_job)()
    except KeyboardInterrupt:
        print(f"Interrupted. To go on:\n  {invocation.command}" if invocation else "Interrupted.", file=sys.stderr)
        sys.exit(130)
    except _EXPECTED as error:
        fail(error)
    finally:
        if invocation is not None and invocation.folder is not None:
            with suppress(OSError):
                invocation.folder.rmdir()  # Only if the run left nothing.


def fail(error: Exception) -> NoReturn:
    """End the process with one line."""
    if os.environ.get("EVOSIFT_TRACEBACK"):
        raise error
    sys.exit(f"Error: {one_line(error)}")


def one_line(error: BaseException) -> str:
    """Return the first line of an error's message."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def run_job(config: DictConfig) -> float | None:
    """Run one job, in this process or on a launcher's worker, and return its objective."""
    try:
        return _run_job(config)
    except _EXPECTED as error:
        fail(error)  # Hydra would add a line of its own to an exception.


def _run_job(config: DictConfig) -> float | None:
    runtime = HydraConfig.get()
    overrides = list(runtime.overrides.task)
    settings = Settings.of(config, overrides, TASKS)
    job = Job(settings, overrides, Path(runtime.runtime.output_dir), lambda more: _compose([*overrides, *more]))
    progress = Progress()
    try:
        with registered(progress), progress.bar:
            done = TASKS[settings.task](job, **getattr(settings, settings.task, {}))
    except KeyboardInterrupt:
        if progress.best:
            print("Best subset so far, not yet tested on held-out rows:", *listed(progress.best), sep="\n")
        raise
    print(*done.lines, sep="\n")
    if any(job.folder.iterdir()):
        print(f"\nResults: {os.path.relpath(job.folder) if job.folder.is_relative_to(Path.cwd()) else job.folder}")
    return done.objective


def _compose(overrides: list[str]) -> Settings:
    store_configs(TASKS)  # A launcher's worker has not run `main`.
    running = GlobalHydra.instance().is_initialized()
    with nullcontext() if running else hydra.initialize_config_module("evosift_conf", version_base="1.3"):
        return Settings.of(hydra.compose("config", overrides), overrides, TASKS)
