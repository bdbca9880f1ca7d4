"""The task that tunes the SGA."""

from typing import Any, Literal

import numpy as np

from evosift import Dataset, InputError
from evosift.report import Document
from evosift.tasks import Done, Job, task
from evosift_plugins.tuning import tuner
from evosift_plugins.tuning.functions import FUNCTIONS, FunctionName
from evosift_plugins.tuning.model import Kernel
from evosift_plugins.tuning.report import describe_tuning, tuning_lines, write_tuning
from evosift_plugins.tuning.tuner import REPEATS, SAMPLES, Evaluations, Repeats, Samples


@task(files=["runs.csv", "surface.csv", "surface.png"], in_library=tuner.tune)
def tune(
    job: Job,
    /,
    *,
    problem: Literal["selection", FunctionName] = "selection",
    samples: Samples = SAMPLES,
    repeats: Repeats = REPEATS,
    evaluations: Evaluations | None = None,
    target: float | None = None,
    kernel: Kernel = "rbf",
) -> Done:
    """Tune the SGA's population, mutation rate and crossover rate, on the configured selection or a test function.

    `evosift.tune` describes the method and its limits. Set the SGA's other options with `search=sga`.

    Parameters
    ----------
    problem : "selection", or "F1" to "F8"
        The configured dataset, extractor, classifier and fitness, or a test function.
    samples : int
        How many runs the model is fitted to.
    repeats : int
        On how many fresh seeds the winner, each classic setting and a random search are run.
    evaluations : int, optional
        The budget of one run: by default 2,000 on a function and 1,000 on a selection.
    target : float, optional
        The function's value, or the search's fitness, that a run must reach. By default pilot runs set it.
    kernel : {"rbf", "linear"}
        The kernel of the model.

    Notes
    -----
    It writes these files:

    - `result.json`: `problem`, `budget`, `target`, `model`, `contenders`, `chance`, `beat_chance`, `recommended` (or
      null), `overrides`, `cautions`, `notes` and the config.
    - `runs.csv`: every run: its stage, setting, seed, evaluations, best result and speed, and a sample's held-out
      prediction.
    - `surface.csv`: the model's speed for all 4,096 settings.
    - `surface.png`: two cuts of the model through the winner, the model's fit, and the fresh runs.
    """
    search_options = _search_options(job)
    if job.overridden & {"selector.max_evaluations", "selector.max_time"}:
        raise InputError("task=tune does not use the selector's budget: set tune.evaluations.")
    arguments: tuple[Any, ...] = (problem,)
    if problem == "selection":
        arguments = job.settings.pipeline(job.dataset), job.dataset
    elif not job.settings.is_default("dataset") or any(key.partition(".")[0] == "dataset" for key in job.typed):
        raise InputError(f"tune.problem={problem} takes no data: leave out either it or the dataset.")

    def work() -> Document:
        found = tuner.tune(
            *arguments,
            samples=samples,
            repeats=repeats,
            evaluations=evaluations,
            target=target,
            kernel=kernel,
            search_options=search_options,
            random_state=job.settings.seed,
            n_jobs=job.settings.n_jobs,
        )
        write_tuning(job.folder, found)
        return describe_tuning(found)

    return Done(tuning_lines(job.once(work, data=None if problem == "selection" else _as_data(problem))))


def _search_options(job: Job) -> dict[str, Any]:
    """Return the options of `search=sga` that the user changed."""
    name = job.settings.name("search")
    if name == "sga":
        return job.settings.changed_options("search")
    if any(key.partition(".")[0] == "search" for key in job.typed):
        raise InputError(f"task=tune tunes the search sga, not {name}: set search=sga.")
    return {}


def _as_data(function: str) -> Dataset:
    """Return what stands for a test function in `result.json`: a table of no rows, with a column for each bit."""
    bits = tuple(f"bit{bit}" for bit in range(FUNCTIONS[function].space.n_units))
    return Dataset(
        X=np.empty((0, len(bits))), y=np.empty(0), feature_names=bits, task="regression", target_name=function
    )
