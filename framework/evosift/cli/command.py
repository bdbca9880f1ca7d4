"""From the command line to a run or a sweep, and from an interruption to the command that goes on."""

import argparse
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn
from unittest.mock import patch

import hydra
from hydra.core.hydra_config import HydraConfig
from joblib.externals.loky import get_reusable_executor
from omegaconf import DictConfig

from evosift.checkpoint import best_so_far
from evosift.cli.arguments import Invocation, prepare
from evosift.cli.catalog import TASKS
from evosift.cli.failures import fail
from evosift.cli.helping import help_text
from evosift.cli.job import loaded_datasets
from evosift.cli.main import INTERRUPTED
from evosift.cli.output import say
from evosift.cli.plugins import plugin_lines
from evosift.cli.progress import Progress
from evosift.cli.runner import run_job, shown
from evosift.cli.settings import store_configs
from evosift.cli.sweep import Sweep
from evosift.errors import InputError
from evosift.registry import registry
from evosift.report.terminal import listed
from evosift.study.jobs import THREAD_NAME


def run_command(typed: Sequence[str]) -> None:
    """Do what the words after `evosift` ask for, and end the process with one line if that fails."""
    invocation = None
    try:
        with _own_process():
            for plugin, cause in registry().broken.items():
                print(f"Warning: the plugin {plugin} did not load ({cause}).", file=sys.stderr)
            store_configs(TASKS)
            invocation = prepare(typed)
            if invocation.wants_help:
                say(help_text(invocation))
            elif list(typed) == ["task=plugins"]:  # It needs no folder, and no component that a clash could block.
                say(*plugin_lines())
            elif invocation.multirun:
                _sweep(invocation)
            else:
                _call_hydra(invocation, _single_run)
    except KeyboardInterrupt:
        _leave(invocation)
    except Exception as error:
        fail(error)
    finally:
        loaded_datasets.clear()
        if invocation is not None and invocation.folder is not None:
            with suppress(OSError):
                invocation.folder.rmdir()  # Only if the run left nothing.


@contextmanager
def _own_process() -> Iterator[None]:
    """Set the process up for the command, and put it back afterwards."""
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with (
            patch.dict(os.environ, HYDRA_FULL_ERROR="1"),  # Hydra then raises, where it would print a traceback.
            # Python 3.14 checks help strings in a way that Hydra's lazy ones fail.
            patch.object(argparse.ArgumentParser, "_check_help", lambda *_: None, create=True),
            patch.object(warnings, "formatwarning", partial(_format_once, set())),
        ):
            yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


def _format_once(earlier: set[str], message: Any, *_: Any, **__: Any) -> str:
    """Word a warning only the first time. scikit-learn's checks reset Python's own memory of them."""
    text = "" if str(message) in earlier else f"Warning: {message}\n"
    earlier.add(str(message))
    return text


def _call_hydra(invocation: Invocation, task: Callable[[DictConfig], Any]) -> None:
    with patch.object(sys, "argv", ["evosift", *invocation.arguments]):
        hydra.main("pkg://evosift_conf", "config", version_base="1.3")(task)()


def _single_run(config: DictConfig) -> float | None:
    folder = Path(HydraConfig.get().runtime.output_dir)
    try:
        done = run_job(config, Progress())
    except KeyboardInterrupt:
        _show_best(folder)
        raise
    except Exception as error:
        fail(error)  # Hydra would add a line of its own to an exception.
    say(*done.lines)
    if any(folder.iterdir()):
        say(f"\nResults: {shown(folder)}")
    return done.objective


def _sweep(invocation: Invocation) -> None:
    sweep = Sweep.claim(invocation)
    # Workers left from an earlier call in this process would keep its working folder, and the data that it read.
    get_reusable_executor().shutdown()
    try:
        _call_hydra(invocation, sweep.run)
    except KeyboardInterrupt:
        sweep.conclude()
        for folder in sweep.unfinished()[:1]:
            _show_best(folder, f" in {shown(folder)}")
        raise
    except Exception:
        # A sweeper fails in its own words when no job has a result, and a launcher when it loses a worker.
        if (cause := sweep.conclude()) is None or sweep.unfinished():
            raise
    else:
        cause = sweep.conclude()
    if cause is not None:
        raise InputError(cause)


def _show_best(folder: Path, where: str = "") -> None:
    if best := best_so_far(folder / "checkpoint"):
        say(f"Best subset so far{where}, not yet tested on held-out rows:", *listed(best))


def _leave(invocation: Invocation | None) -> NoReturn:
    print(f"Interrupted. To go on:\n  {invocation.command}" if invocation else "Interrupted.", file=sys.stderr)
    if any(thread.name.startswith(THREAD_NAME) for thread in threading.enumerate()):
        os._exit(INTERRUPTED)  # Python would wait for a fold that is inside one long fit.
    sys.exit(INTERRUPTED)
