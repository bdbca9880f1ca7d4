"""Real runs of the SGA, each until it reaches a quality target or spends its budget."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, nullcontext
from dataclasses import asdict, dataclass
from itertools import islice
from typing import Any

import numpy as np
from sklearn.utils.parallel import Parallel, delayed

from evosift import make
from evosift.genetic import Budget, Context, Individual, Run, Search, run_search
from evosift.scoring import one_blas_thread
from evosift_plugins.tuning.functions import Function
from evosift_plugins.tuning.problems import SelectionProblem

_CHILDREN_PER_EVALUATION = 4  # Repeats cost no evaluation, so a population of copies needs another limit.


@dataclass(frozen=True)
class Setting:
    """The three control parameters, under the names that the search `sga` gives them."""

    population: int
    mutation_rate: float
    crossover_rate: float


@dataclass(frozen=True)
class RunRecord:
    """One run of the SGA.

    Attributes
    ----------
    setting : Setting
    seed : int
    converged : bool
        Whether it reached the target.
    evaluations : int
        The distinct strings that it rated until then, or in all.
    best : float
        The best of them: a function's value without noise, or the search's own fitness, which is not an accuracy.
    speed : float
        1 - evaluations / budget if it converged, and otherwise 0. The model predicts this.
    """

    setting: Setting
    seed: int
    converged: bool
    evaluations: int
    best: float
    speed: float


@dataclass(frozen=True, eq=False)
class RunConditions:
    """What runs share: the problem, the budget, the target if any, and the SGA's other options."""

    problem: Function | SelectionProblem
    budget: int
    target: float | None
    options: Mapping[str, Any]

    def sga_options(self, setting: Setting) -> dict[str, Any]:
        generations = math.ceil(_CHILDREN_PER_EVALUATION * self.budget / setting.population)
        return {**asdict(setting), "generations": generations, "convergence": None, **self.options}

    def run_all(self, plan: Sequence[tuple[Setting, int]], n_jobs: int | None) -> Iterator[RunRecord]:
        """Run each setting with its seed, in processes: the SGA itself holds the GIL."""
        return Parallel(n_jobs, return_as="generator")(delayed(self._run_one)(*entry) for entry in plan)

    def _run_one(self, setting: Setting, seed: int) -> RunRecord:
        rng, noise = np.random.default_rng(seed).spawn(2)
        is_function = isinstance(self.problem, Function)
        watch = _Watch(make("search", "sga", **self.sga_options(setting)), self.target, is_function)
        with nullcontext() if is_function else one_blas_thread():
            run_search(watch, self.problem.objective(noise), self.problem.space, Budget(self.budget), rng)
        watch.catch_up()
        speed = 1 - watch.evaluations / self.budget if watch.converged else 0.0
        return RunRecord(setting, seed, watch.converged, watch.evaluations, watch.best, speed)


class _Watch:
    """Runs a search up to the first evaluation that reaches the target."""

    def __init__(self, search: Search, target: float | None, minimise: bool) -> None:
        self._search, self._target, self._minimise = search, target, minimise
        self._seen: Mapping[Any, Individual] = {}
        self.evaluations, self.best, self.converged = 0, math.inf if minimise else -math.inf, False

    def run(self, context: Context) -> Run:
        self._seen = context.seen
        with closing(self._search.run(context)) as run:
            batch = next(run)
            while True:
                answers = yield batch
                self.catch_up()
                if self.converged:
                    return "target"
                try:
                    batch = run.send(answers)
                except StopIteration as end:
                    return str(end.value)

    def catch_up(self) -> None:
        """Read the evaluations since the last call, in their order."""
        latest = islice(reversed(self._seen.values()), len(self._seen) - self.evaluations)  # type: ignore[call-overload]
        for individual in reversed(list(latest)):
            if self.converged:
                return
            self.evaluations += 1
            self.best = min(self.best, individual.score) if self._minimise else max(self.best, individual.value)
            if self._target is not None:
                self.converged = self.best <= self._target if self._minimise else self.best >= self._target
