"""Intervals and paired tests for cross-validated scores. docs/evaluation.md gives their simulated levels.

The variance has three parts. A jackknife over held-out rows, or over whole groups, gives that of testing. Folds
train on each other's rows, which correlates their errors and adds a multiple of it. And where the folds' scores differ
by more than their rows explain, the fitted models are unstable, and that excess is added too.

Scores that are shares get Wilson's form at that width. Under balanced accuracy the interval also reaches as far as one
class alone could move the score. With one test set, only the first part counts. With weights, rows count as Kish's
effective number. A callable scorer gets its interval from the folds' scores alone, with Nadeau and Bengio's correction,
and so none from a single split. A score that a constant answer always gets has no width.

The paired test applies the same rule to the difference of two scores on the same folds. Between two fitted models it
takes the larger multiple below 100 rows or groups, and a rare class counts as few rows unless the scorer is plain
accuracy. Even equal predictions leave room for a few rows of difference.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from scipy import special, stats

from evosift.scoring import Floats

LEVEL = 0.05
# Two rows each help to predict the other, and the jackknife sees one side of that: up to as much again is hidden.
# Simulation set these multiples. The excess between folds adds about a quarter more.
_OVERLAP, _OVERLAP_OF_FEW = 0.7, 1.25
_Z2 = stats.norm.ppf(1 - LEVEL / 2) ** 2
_FEW_BLOCKS, _FEW_UNITS_OF_A_PAIR = 40, 100
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Estimate:
    """A held-out score with its 95% interval."""

    score: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Measurement:
    """A held-out score, with what intervals and paired tests need.

    Attributes
    ----------
    score : float
    folds : array
        The score of each fold, NaN where it is undefined.
    replicates : array
        The score with one block of rows or groups left out, for each block.
    least_variance : float
        What counting hits leaves uncertain even when every block agrees.
    least_reach : (float, float)
        How far down and up one class alone could move the score. The jackknife misses that where a rare class has
        hardly a hit, or hardly a miss.
    n_units : float
        The held-out rows or groups on which the interval rests where no block or fold differs, as for a perfect score.
        It is infinite for a constant answer, which no further row could surprise.
    limits : (float, float)
        The scores between which the scorer is known to stay.
    repeats : float
        How often a held-out row was held out, on average.
    most_units : float
        Where hits are counted, the held-out rows that they are worth if every row is independent.
    """

    score: float
    folds: Floats
    replicates: Floats
    least_variance: float = 0.0
    least_reach: tuple[float, float] = (0.0, 0.0)
    n_units: float = 0.0
    limits: tuple[float, float] = (-np.inf, np.inf)
    repeats: float = 1.0
    most_units: float = np.inf

    @property
    def is_constant(self) -> bool:
        return bool(np.isinf(self.n_units))

    @property
    def test_variance(self) -> float:
        """The variance that other held-out rows would cause, were the fitted models fixed."""
        replicates = _finite(self.replicates)
        jackknife = (len(replicates) - 1) * replicates.var() if len(replicates) > 1 else 0.0
        return float(max(jackknife, self.least_variance))

    def standard_error(self, learned_variance: float = np.inf, *, few: bool = False) -> tuple[float, float]:
        """Return the standard error and its degrees of freedom, or NaN where neither blocks nor folds give one.

        At most `learned_variance` of the test variance comes from models that learn, so that overlap can add to it.
        `few` asks for the overlap of few rows, however many blocks there are.
        """
        folds, n_blocks = _finite(self.folds), len(_finite(self.replicates))
        if n_blocks < 2:
            return _error_from_folds(folds, self.repeats)
        of_rows = self.test_variance
        of_rows += overlap_multiple(len(self.folds), 0 if few else n_blocks) * min(of_rows, learned_variance)
        of_models = max(folds.var(ddof=1) / len(folds) - self.test_variance / self.repeats, 0) if len(folds) > 1 else 0
        if of_models == 0:
            return math.sqrt(of_rows), n_blocks - 1
        # Satterthwaite's degrees of freedom. Two or three folds should not blow the interval up.
        share = of_models / (of_rows + of_models)
        freedom = 1 / ((1 - share) ** 2 / (n_blocks - 1) + share**2 / max(len(folds) - 1, 4))
        return math.sqrt(of_rows + of_models), min(freedom, max(n_blocks - 1, 4))


def _finite(values: Floats) -> Floats:
    return values[np.isfinite(values)]


def overlap_multiple(n_folds: int, n_blocks: float = np.inf) -> float:
    """Return the multiple of the test variance that shared training rows add."""
    return 0.0 if n_folds < 2 else _OVERLAP_OF_FEW if n_blocks < _FEW_BLOCKS else _OVERLAP


def _error_from_folds(folds: Floats, repeats: float) -> tuple[float, float]:
    """Return the standard error with Nadeau and Bengio's (2003) correction, and its degrees of freedom."""
    if len(folds) < 2:
        return np.nan, np.nan
    test_to_train = 1 / (np.clip(len(folds) / repeats, 2, 10) - 1)
    return math.sqrt(folds.var(ddof=1) * (1 / len(folds) + test_to_train)), len(folds) - 1


def _half_width(error: float, freedom: float) -> float:
    return float(special.stdtrit(freedom, 1 - LEVEL / 2) * error)


def mean_of(measurements: Sequence[Measurement]) -> Measurement:
    """Average measurements that were made on the same folds."""
    means: list[Any] = [np.mean([getattr(m, part.name) for m in measurements], axis=0) for part in fields(Measurement)]
    return Measurement(*means)


def wilson_bounds(share: Any, n: Any) -> tuple[Any, Any]:
    """Return the bounds of Wilson's interval for a share of `n` independent rows."""
    centre, half = share + _Z2 / (2 * n), np.sqrt(_Z2 * (share * (1 - share) + _Z2 / (4 * n)) / n)
    return (centre - half) / (1 + _Z2 / n), (centre + half) / (1 + _Z2 / n)


def _share_bounds(share: float, n: float) -> tuple[float, float]:
    """Return Wilson's bounds, or Jeffreys's where they reach further: near 0 and 1, Wilson's inner one falls short."""
    if np.isinf(n):
        return share, share
    low, high = wilson_bounds(share, n)
    inner_low, inner_high = special.betaincinv(n * share + 0.5, n * (1 - share) + 0.5, [LEVEL / 2, 1 - LEVEL / 2])
    return float(np.fmin(low, inner_low)), float(np.fmax(high, inner_high))


def interval(measurement: Measurement, scoring: str) -> Estimate:
    """Return the 95% interval, or NaN bounds where one split and an opaque scorer give no variance."""
    score = float(measurement.score)
    if scoring == "matthews_corrcoef":  # From -1 to 1, it is a share on another scale.
        folds, replicates = measurement.folds / 2, measurement.replicates / 2
        halved = replace(measurement, score=score / 2 + 0.5, folds=folds, replicates=replicates, limits=(0, 1))
        share = interval(halved, "accuracy")
        return Estimate(score, min(2 * share.low - 1, score), max(2 * share.high - 1, score))
    half = _half_width(*measurement.standard_error())
    floor, ceiling = measurement.limits
    if not floor - _ROUNDING <= score <= ceiling + _ROUNDING:  # A callable can prize more than right answers.
        floor, ceiling = -np.inf, np.inf
    if (floor, ceiling) == (0, 1) and not np.isnan(half):
        # Wilson's interval, for as many independent rows as would give that width.
        spread = score * (1 - score)
        units = max(measurement.n_units, 2) / (
            1 + overlap_multiple(len(measurement.folds), len(measurement.replicates))
        )
        low, high = _share_bounds(score, _Z2 * spread / half**2 if spread > 0 and half > _ROUNDING else units)
        down, up = measurement.least_reach
        return Estimate(score, float(np.clip(low, 0, max(score - down, 0))), float(min(max(high, score + up), 1)))
    return Estimate(score, float(score - half), float(min(score + half, max(ceiling, score))))


@dataclass(frozen=True)
class _Difference:
    """One score less another on the same folds. Its interval leaves out 0 just where its p-value is under 5%.

    Attributes
    ----------
    step : float
        How far one more row or group, on which the two disagree, would move the difference. Blocks show nothing of the
        disagreements that happen not to have occurred, so no evidence counts for more than that of so many steps, all
        one way, in Tango's (1998) score test.
    """

    size: float
    error: float
    freedom: float
    step: float

    @classmethod
    def of(cls, a: Measurement, b: Measurement) -> _Difference:
        difference = Measurement(a.score - b.score, a.folds - b.folds, a.replicates - b.replicates, repeats=a.repeats)
        learners = [measurement for measurement in (a, b) if not measurement.is_constant]
        # Two models that learn from few rows, or from a rare class, differ mostly by the luck of their training.
        few = len(learners) == 2 and min(a.n_units, b.n_units) < _FEW_UNITS_OF_A_PAIR
        error, freedom = difference.standard_error(sum(learner.test_variance for learner in learners), few=few)
        return cls(float(difference.score), error, freedom, _step(learners))

    def interval(self) -> Estimate:
        half = float(np.maximum(_half_width(self.error, self.freedom), _Z2 * self.step))
        return Estimate(self.size, self.size - half, self.size + half)

    def p_value(self) -> float:
        by_spread = 2 * special.stdtr(self.freedom, -abs(self.size) / max(self.error, 1e-300))
        by_steps = special.chdtrc(1, abs(self.size) / max(self.step, 1e-300))
        return float(np.maximum(by_spread, by_steps))


def _step(measurements: Sequence[Measurement]) -> float:
    """Return how far one independent row or group moves these scores."""
    if not measurements or (n_units := min(m.n_units for m in measurements)) == 0:
        return 0.0
    variance = sum(m.test_variance for m in measurements)
    if all(tuple(m.limits) == (0, 1) for m in measurements):
        # A share of n independent rows has the variance spread / n. Half a miss is added, for scores near a limit.
        spread = sum(m.score * (1 - m.score) for m in measurements)
        n_independent = (spread + 0.5 / n_units) / (variance + 0.5 / n_units**2)
        # A rare class with hardly a hit shows little variance, yet each of its rows moves the score far.
        n_independent = min(n_independent, *(m.most_units for m in measurements))
        return 1 / (max(n_independent, n_units) + _Z2)
    if all(math.isclose(m.score, 1) for m in measurements):
        return 1 / (n_units + _Z2)
    return math.sqrt(variance / len(measurements) / n_units)


def paired_interval(a: Measurement, b: Measurement) -> Estimate:
    """Return `a` less `b` with its 95% interval, for measurements on the same folds."""
    return _Difference.of(a, b).interval()


def paired_p_value(a: Measurement, b: Measurement) -> float:
    """Return the two-sided p-value of equal scores, for measurements on the same folds."""
    if math.isclose(a.score, b.score, rel_tol=1e-12):  # The mean of equal scores may round.
        return 1.0
    return _Difference.of(a, b).p_value()


def binomial_p_value(only_a: int, only_b: int, *, one_sided: bool = False) -> float:
    """The thesis's test (section 4.3.2), from the rows that only A and only B get right.

    It takes the rows to be independent, so it rejects too often on cross-validated or grouped rows.
    The thesis also counts rows that both get wrong in different ways, which weakens the test; they are left out here.

    >>> round(binomial_p_value(21, 6, one_sided=True), 4)
    0.003
    """
    if only_a + only_b == 0:
        return 1.0
    return float(stats.binomtest(only_a, only_a + only_b, alternative="greater" if one_sided else "two-sided").pvalue)


def holm(p_values: Sequence[float]) -> list[float]:
    """Correct p-values for their number, by Holm's step-down method."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.minimum(np.maximum.accumulate(np.take(p_values, order) * np.arange(len(order), 0, -1)), 1)
    return adjusted.tolist()
