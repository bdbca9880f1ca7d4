"""The task that tunes the SGA."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any, Literal

import numpy as np

from evosift.cli.job import Done, Job
from evosift.cli.settings import DEMO_DATASET
from evosift.data.dataset import Dataset
from evosift.errors import InputError
from evosift.plugins.options import options_of
from evosift.plugins.registry import registry
from evosift.report.document import Document
from evosift.report.tuning import describe_tuning, tuning_lines, write_tuning
from evosift.study import tuning
from evosift.study.tuning.tuner import REPEATS, SAMPLES, Evaluations, Repeats, Samples


def tune(
    job: Job,
    /,
    *,
    problem: Literal["selection", tuning.FunctionName] = "selection",
    samples: Samples = SAMPLES,
    repeats: Repeats = REPEATS,
    evaluations: Evaluations | None = None,
    target: float | None = None,
    kernel: tuning.Kernel = "rbf",
) -> Done:
    """Tune the SGA's population, mutation rate and crossover rate, on the configured selection or a test function."""
    search_options = _search_options(job)
    if job.overridden & {"selector.max_evaluations", "selector.max_time"}:
        raise InputError("task=tune does not use the selector's budget: set tune.evaluations.")
    arguments: tuple[Any, ...] = (problem,)
    if problem == "selection":
        arguments = job.settings.pipeline(job.dataset), job.dataset
    elif job.settings.name("dataset") != DEMO_DATASET or any(key.partition(".")[0] == "dataset" for key in job.typed):
        raise InputError(f"tune.problem={problem} takes no data: leave out either it or the dataset.")
    else:
        job = _FunctionJob(**{field.name: getattr(job, field.name) for field in fields(job)})

    def work() -> Document:
        found = tuning.tune(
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

    return Done(tuning_lines(job.once(work)))


def _search_options(job: Job) -> dict[str, Any]:
    """Return the options of `search=sga` that the user changed."""
    name = job.settings.name("search")
    if name == "sga":
        defaults, values = options_of(registry().find("search", name).factory), job.settings.options("search")
        return {key: value for key, value in values.items() if value != defaults[key].default}
    if any(key.partition(".")[0] == "search" for key in job.typed):
        raise InputError(f"task=tune tunes the search sga, not {name}: set search=sga.")
    return {}


@dataclass(frozen=True)
class _FunctionJob(Job):
    """A job on a test function. Its result describes a table of no rows, with a column for each bit."""

    @cached_property
    def dataset(self) -> Dataset:
        name = self.settings.tune["problem"]
        bits = tuple(f"bit{bit}" for bit in range(tuning.FUNCTIONS[name].space.n_units))
        return Dataset(
            X=np.empty((0, len(bits))), y=np.empty(0), feature_names=bits, task="regression", target_name=name
        )
