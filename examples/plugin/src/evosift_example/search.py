"""A search: it yields batches of subsets and is sent their ratings."""

from dataclasses import dataclass

from evosift import Count
from evosift.genetic import Context, Run, fittest_first


@dataclass(frozen=True, kw_only=True)
class Climb:
    """Hill climbing: add or drop one feature at random, and keep the best of a batch of such moves."""

    moves: Count = 20
    patience: Count = 5

    def run(self, context: Context) -> Run:
        # The loop repairs what breaks a limit, answers repeats from its cache and enforces the budget.
        (best,) = yield [context.prior().rankings[0][:1]]
        stalled = 0
        while stalled < self.patience:
            flips = context.rng.integers(context.space.n_units, size=self.moves).tolist()
            rated = yield [set(best.units) ^ {unit} for unit in flips]
            leader = fittest_first([best, *rated])[0]
            best, stalled = leader, stalled + 1 if leader is best else 0
        return "stalled"
