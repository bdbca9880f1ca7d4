"""The loop that drives every search: repair, cache, budget, and the best subset of each size."""

import math
import time
import warnings
from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from types import MappingProxyType

import numpy as np

from evosift.errors import InputError
from evosift.execution.workers import abandoned
from evosift.genetic.search import Context, Individual, Maximised, Objective, Prior, Search
from evosift.genetic.space import Space, Subset
from evosift.plugins.registry import registry

_MOST_IDLE_BATCHES = 1000  # In a row, with nothing new to rate.
_NEGLIGIBLE_GAIN = 0.25  # In standard errors.
_SECONDS_PER_PIECE = 1.0
_SECONDS_TO_WARM_UP = 90  # The first two pieces may spend so long on compiling and on starting workers.
_SECONDS_WORTH_A_WARNING = 900


@dataclass(frozen=True)
class Budget:
    """The most distinct subsets to rate, and the most seconds. Only the latter gives up repeatability.

    A search also ends once its last `patience` subsets have raised the best fitness by less than a quarter of the
    standard error of that subset's score.
    """

    evaluations: float = math.inf
    seconds: float = math.inf
    patience: float = math.inf


@dataclass(frozen=True)
class Step:
    """The state after one batch: the count of evaluations, and the fittest subset so far."""

    evaluations: int
    fitness: float
    score: float
    size: int


@dataclass(frozen=True)
class Outcome:
    """What a search found: every individual, the fittest first, the steps taken and why it stopped."""

    individuals: list[Individual]
    history: list[Step]
    stop_reason: str


def run_search(
    search: Search,
    objective: Objective,
    space: Space,
    budget: Budget,
    rng: np.random.Generator,
    prior: Callable[[], Prior] | None = None,
) -> Outcome:
    """Run `search` until it ends, the budget is spent or the space is exhausted."""
    hook, clock, n_subsets = registry().manager.hook, _Clock(budget), space.count()
    seen: dict[Subset, Individual] = {}
    history: list[Step] = []
    prior = prior or (lambda: Prior([rng.permutation(space.n_units).tolist()]))
    run = search.run(Context(space, rng, budget.evaluations, MappingProxyType(seen), prior))
    best, answers, idle = None, None, 0
    with closing(run):
        while True:
            try:
                batch = [space.repair(units, rng) for units in run.send(answers)]  # type: ignore[arg-type]
            except StopIteration as end:
                reason = end.value or "finished"
                break
            fresh = [subset for subset in dict.fromkeys(batch) if subset not in seen]
            idle = 0 if fresh else idle + 1
            for piece in clock.pieces(fresh[: int(min(len(fresh), budget.evaluations - len(seen)))]):
                for individual in rate(objective, piece):
                    seen[individual.units] = individual
                    if best is None or individual.fitness.wvalues > best.fitness.wvalues:
                        best = individual
                assert best is not None
                step = Step(len(seen), best.value, best.score, len(best.units))
                hook.evosift_search_progress(step=step, budget=budget, best=best, space=space)
            if fresh:
                history.append(step)
            stops = {
                "exhausted": len(seen) >= n_subsets,
                "evaluations": len(seen) >= budget.evaluations,
                "time": clock.is_up(),
                "stalled": idle >= _MOST_IDLE_BATCHES or _has_levelled_off(history, best, budget.patience),
            }
            if reason := next((name for name, met in stops.items() if met), None):
                break
            answers = [seen[subset] for subset in batch]
    if not seen:
        raise InputError(f"The search {type(search).__name__} proposed no subset: check its size options.")
    outcome = Outcome(fittest_first(list(seen.values())), history, reason)
    hook.evosift_search_finished(outcome=outcome)
    return outcome


def _has_levelled_off(history: list[Step], best: Individual | None, patience: float) -> bool:
    if best is None:
        return False
    n_earlier = bisect_right(history, history[-1].evaluations - patience, key=lambda step: step.evaluations)
    return n_earlier > 0 and best.value - history[n_earlier - 1].fitness < _NEGLIGIBLE_GAIN * best.error


def fittest_first(individuals: Sequence[Individual]) -> list[Individual]:
    """Sort individuals, keeping the order of equals. It is DEAP's `selBest` with comparisons left to C."""
    return sorted(individuals, key=lambda individual: individual.fitness.wvalues, reverse=True)


def rate(objective: Objective, subsets: Sequence[Subset]) -> list[Individual]:
    """Turn subsets into individuals."""
    ratings = objective(subsets)
    objectives = np.reshape(ratings.objectives, (len(subsets), -1))
    if not np.isfinite(objectives).all():
        raise InputError(
            f"The score of the subset {subsets[int(np.argmin(np.isfinite(objectives).all(axis=1)))]} is not a "
            "number. A fold may have too few rows or classes for the scorer: use fewer folds or another scorer."
        )
    if objectives.shape[1] == 1:
        objectives = np.column_stack([objectives, [-len(subset) for subset in subsets]])
    errors = np.zeros(len(subsets)) if ratings.errors is None else ratings.errors
    return list(
        map(
            Individual,
            subsets,
            map(Maximised, objectives.tolist()),
            ratings.scores.tolist(),
            errors.tolist(),
            strict=True,
        )
    )


class _Clock:
    """Cuts slow batches into pieces, so that observers and the time limit get their turn."""

    def __init__(self, budget: Budget) -> None:
        self._budget, self._deadline = budget, time.monotonic() + budget.seconds
        self._size, self._pieces, self._warned = 4, 0, False

    def is_up(self) -> bool:
        return self._pieces > 0 and time.monotonic() >= self._deadline

    def pieces(self, subsets: list[Subset]) -> Iterator[list[Subset]]:
        done = 0
        while done < len(subsets) and not self.is_up():
            if (event := abandoned.get()) is not None and event.is_set():
                raise KeyboardInterrupt
            piece, start = subsets[done : done + self._size], time.monotonic()
            yield piece
            seconds_each = max(time.monotonic() - start, 1e-6) / len(piece)
            self._size = max(4, int(min(_SECONDS_PER_PIECE, self._budget.seconds / 10) / seconds_each))
            self._pieces += 1
            done += len(piece)
            self._announce(seconds_each * len(piece), seconds_each * self._budget.evaluations)

    def _announce(self, spent: float, expected: float) -> None:
        settled = self._pieces > 2 or spent > _SECONDS_TO_WARM_UP
        unlimited = self._budget.seconds == math.inf and _SECONDS_WORTH_A_WARNING < expected < math.inf
        if unlimited and settled and spent > _SECONDS_PER_PIECE / 2 and not self._warned:
            self._warned = True
            warnings.warn(
                f"At this pace one search of {self._budget.evaluations:,.0f} subsets takes up to "
                f"{expected / 60:,.0f} minutes. Set max_evaluations or max_time to shorten it.",
                stacklevel=2,
            )
