"""From the command line to a run or a sweep, and from an interruption to the command that goes on."""

import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from hydra.core.hydra_config import HydraConfig
from joblib.externals.loky import get_reusable_executor
from omegaconf import DictConfig

from evosift.cli.arguments import CommandLine
from evosift.cli.configs import Configs
from evosift.cli.failures import fail
from evosift.cli.invocation import Invocation, prepare
from evosift.cli.output import INTERRUPTED, say
from evosift.cli.runner import run_job, shown
from evosift.cli.showing import show
from evosift.cli.sweep import Sweep
from evosift.errors import InputError
from evosift.execution.checkpoint import best_so_far
from evosift.execution.jobs import THREAD_NAME
from evosift.plugins.registry import registry
from evosift.report.terminal import listed
from evosift.study import progress
from evosift.tasks.job import loaded_datasets
from evosift.tasks.plugins import plugin_lines


def run_command(typed: Sequence[str]) -> None:
    """Do what the words after `evosift` ask for, and end the process with one line if that fails."""
    invocation = None
    try:
        with _own_process():
            registry().components("task")  # Their hooks are called late, and may be broken too.
            for plugin, cause in registry().broken.items():
                print(f"Warning: the plugin {plugin} did not load ({cause}).", file=sys.stderr)
            line = CommandLine.of(typed)
            configs = Configs.of(line)
            with configs.opened() as app:
                if list(typed) == ["task=plugins"]:  # It needs no folder, and no component that a clash could block.
                    say(*plugin_lines())
                elif not show(app, line, configs):
                    invocation = prepare(line, configs)
                    _run(app, invocation)
    except KeyboardInterrupt:
        _leave(invocation)
    except Exception as error:
        fail(error)
    finally:
        loaded_datasets.clear()


def _run(app: Any, invocation: Invocation) -> None:
    is_new = not invocation.folder.exists()
    try:
        if invocation.multirun:
            with Sweep.claim(invocation) as sweep:
                _sweep(app, sweep)
        else:
            app.run(invocation.configs.name, partial(_single_run, invocation), invocation.overrides)
    finally:
        if is_new:
            with suppress(OSError):
                invocation.folder.rmdir()  # Only if the run left nothing.


@contextmanager
def _own_process() -> Iterator[None]:
    """Set the process up for the command, and put it back afterwards."""
    earlier = signal.signal(signal.SIGTERM, signal.default_int_handler)
    format_warning, warnings.formatwarning = warnings.formatwarning, partial(_format_once, set())
    try:
        yield
    finally:
        warnings.formatwarning = format_warning
        signal.signal(signal.SIGTERM, earlier)


def _format_once(earlier: set[str], message: Any, *_: Any, **__: Any) -> str:
    """Word a warning only the first time. scikit-learn's checks reset Python's own memory of them."""
    text = "" if str(message) in earlier else f"Warning: {message}\n"
    earlier.add(str(message))
    return text


def _single_run(invocation: Invocation, config: DictConfig) -> float | None:
    folder = Path(HydraConfig.get().runtime.output_dir)
    try:
        done = run_job(invocation, config, progress())
    except KeyboardInterrupt:
        _show_best(folder)
        raise
    except Exception as error:
        fail(error)  # Hydra would add a line of its own to an exception.
    say(*done.lines)
    if any(folder.iterdir()):
        say(f"\nResults: {shown(folder)}")
    return done.objective


def _sweep(app: Any, sweep: Sweep) -> None:
    # Workers left from an earlier call in this process would keep its working folder, and the data that it read.
    get_reusable_executor().shutdown()
    try:
        app.multirun(sweep.invocation.configs.name, sweep.run, sweep.invocation.overrides)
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
