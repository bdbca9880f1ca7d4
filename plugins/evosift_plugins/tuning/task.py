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

    Set the SGA's other options with `search=sga`. In Python, `evosift.tune` takes a function's name, or a selector and
    its data.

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
    This is the meta-GA on a support vector regression (SVR) that section 5.2 of the thesis proposes.

    1. **Target.** Each classic setting runs five times on half the budget. The median of their best results is the
       target, unless a random search (mutation rate 0.5) with the whole budget has a better median of five: then that
       is.
    2. **Sample.** The SGA runs until it reaches the target or spends its budget. A run's speed is 1 - evaluations /
       budget, or 0 if it missed. Half of the runs form a Latin hypercube; the rest go, in rounds, where the model
       expects most.
    3. **Model.** An SVR predicts speed from the setting. Its R² is cross-validated: each run is predicted by a model
       chosen and fitted without that setting. Single runs are noisy, so even the true surface would score under 1.
    4. **Search.** A GA searches the model on the thesis's 12-bit code: population 10 to 160 by 10, mutation rate 2⁰ to
       2⁻¹⁵, crossover rate 0.25 to 1 by 0.05. A peak at a mutation rate of 0.25 or more is passed over: that is no
       longer a GA.
    5. **Confirm.** The winner and the classic settings run on fresh seeds, and are compared by two-sided Mann-Whitney
       tests with Holm's correction at 5%. The summary names each setting that the winner did not beat. All four are
       tested in the same way against a random search, and only one that is clearly faster is recommended: the winner,
       unless a classic setting was clearly faster still. The summary prints its overrides, or says that nothing beats
       chance.

    As population, mutation rate and crossover rate, the classic settings are De Jong's (50, 0.001, 0.6), Grefenstette's
    (30, 0.01, 0.95) and the middle of Schaffer's ranges (25, 0.0075, 0.85).

    The thesis measures time until convergence, which rewards settling early on anything, and fits a linear model, which
    always peaks in a corner. Here a run converges only at the target, and the default kernel is RBF.

    An evaluation is a distinct string, since repeats come from the cache. That favours small populations with little
    mutation more than counting every child would. A run also ends after breeding about four times its budget.

    **Test functions** are minimised, in plain binary, from random strings. The roulette weighs a string by its lead
    over the worst of its generation. They have their standard forms, not the misprinted ones of the thesis's Table 5.9.
    The least value is 0, or 0.998 for F5. The noise of F4 is drawn once for a string, and the target ignores it.

        ==== ================================ ================ =======
        Name Function                         Variables x bits Range
        ==== ================================ ================ =======
        F1   Sphere                           3 x 10           ±5.12
        F2   Rosenbrock                       2 x 12           ±2.048
        F3   Step, plus 30                    5 x 10           ±5.12
        F4   Quartic with unit Gaussian noise 30 x 8           ±1.28
        F5   Shekel's foxholes                2 x 17           ±65.536
        F6   Schwefel                         10 x 10          ±500
        F7   Rastrigin                        20 x 10          ±5.12
        F8   Griewank                         10 x 10          ±600
        ==== ================================ ================ =======

    **Limits.**

    - On a selection problem, the target is the search's own fitness on rows that it sees, never an accuracy. Of a
      dataset with its own split, only the training rows are used. Otherwise all rows are, so a later estimate on those
      rows does not cover the choice of these three parameters.
    - A setting is tuned for one target, budget and string length. The default target is modest, and a harder one may
      want a larger population.
    - Tuning takes up to 216 searches. The default classifier, like any with no exact fast path, is refused unless
      `tune.evaluations` is set.
    - An interrupted tuning starts again.

    **Files.**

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
