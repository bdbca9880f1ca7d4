"""Kernel ridge regression with a radial kernel, on random Fourier features (Rahimi and Recht 2007).

The features take the place of the training rows, which the model therefore does not keep.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import cho_factor, cho_solve
from sklearn.base import clone

from evosift import Count, InputError
from evosift.scoring import Floats
from evosift_plugins.classifiers.tabular.base import Classifies, Priors, Regresses, State, TableModel
from evosift_plugins.classifiers.tabular.calibration import (
    as_answers,
    calibrated,
    learn_calibration,
    log_shares,
    row_losses,
)
from evosift_plugins.classifiers.tabular.expansion import expand, learn_expansion
from evosift_plugins.classifiers.tabular.linear import Penalty
from evosift_plugins.classifiers.tabular.table import Goal, Table
from evosift_plugins.classifiers.tabular.tuning import Folds

Singles = NDArray[np.float32]

_USUAL_GAMMA, _GAMMA_STEP, _MOST_GAMMA_STEPS = 0.5, 3, 2
_USUAL_PENALTY, _PENALTIES = 0.3, (0.003, 0.03, 0.3, 3)
_CLEAR_GAIN = 2.5  # In rows' worth of loss: what another setting must save, so that few rows keep the usual one.
_LEAST_PENALTY = 1e-6  # For each row. Below it, the rounding of single precision would outweigh the penalty.
_FEWEST_FREQUENCIES, _MOST_FREQUENCIES, _FREQUENCIES_PER_COLUMN = 128, 512, 32
_ROWS_AT_ONCE = 8192
_MOST_FREQUENCY_CELLS = 2**26


def squashed(Z: NDArray[Any]) -> Singles:
    """Draw in the tails of standardised columns, whose outliers would otherwise be far from every other row."""
    return np.arcsinh(Z.astype(np.float32))


def radial_kernel(A: Singles, B: Singles, gamma: float | np.floating) -> Singles:
    """Return exp(-gamma * squared distance) between the rows of `A` and of `B`."""
    centre = B.mean(axis=0)  # Nearly constant columns get a huge gamma, under which uncentred squares would not cancel.
    A, B = A - centre, B - centre
    K = A @ (np.float32(2 * gamma) * B.T)
    K -= np.float32(gamma) * np.einsum("ij,ij->i", A, A)[:, None]
    K -= np.float32(gamma) * np.einsum("ij,ij->i", B, B)
    return np.exp(np.clip(K, -30, 0, out=K), out=K)  # Smaller numbers would be denormal in products, and slow.


def solve_ridge(gram: NDArray[Any], targets: NDArray[Any], penalty: Any) -> NDArray[Any]:
    system = gram.copy()
    system[np.diag_indices(len(system))] += penalty
    factor = cho_factor(system.T, lower=True, overwrite_a=True, check_finite=False)
    return cho_solve(factor, targets.astype(system.dtype), check_finite=False)


def centred_targets(goal: Goal) -> tuple[Floats, Floats]:
    means = goal.weights @ goal.matrix / len(goal.y)
    return goal.matrix - means, means


def _features(S: Singles, frequencies: Singles) -> Singles:
    count = frequencies.shape[1]
    angles, features = S @ frequencies, np.empty((len(S), 2 * count), np.float32)
    np.cos(angles, out=features[:, :count])
    np.sin(angles, out=features[:, count:])
    features *= np.float32(count**-0.5)
    return features


def _coefficients(S: Singles, frequencies: Singles, goal: Goal, penalties: Sequence[float]) -> list[Floats]:
    """Solve for each penalty, among the rows or among the features, whichever are fewer."""
    roots = np.sqrt(goal.weights).astype(np.float32)[:, None]
    targets = centred_targets(goal)[0] * roots
    penalties = np.maximum(penalties, _LEAST_PENALTY * len(S)).tolist()
    if len(S) <= 2 * frequencies.shape[1]:
        features = _features(S, frequencies) * roots
        gram = features @ features.T
        return [features.T @ solve_ridge(gram, targets, penalty) for penalty in penalties]
    width = 2 * frequencies.shape[1]
    gram, products = np.zeros((width, width), np.float32), np.zeros((width, targets.shape[1]))
    for start in range(0, len(S), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        features = _features(S[rows], frequencies)
        features *= roots[rows]
        gram += features.T @ features
        products += features.T @ targets[rows].astype(np.float32)
    return [solve_ridge(gram, products, penalty) for penalty in penalties]


def _scores(S: Singles, frequencies: Singles, coefficients: Floats) -> Floats:
    parts = np.array_split(S, len(S) // _ROWS_AT_ONCE + 1)
    return np.vstack([_features(part, frequencies) @ coefficients.astype(np.float64) for part in parts])


class _Trial(NamedTuple):
    loss: float
    gamma: float
    penalty: float
    scores: Floats


class _Kernel(TableModel):
    title = "kernel ridge regression"

    def __init__(
        self,
        *,
        gamma: Penalty | None = None,
        penalty: Penalty | None = None,
        calibration: Sequence[float] | None = None,
        frequencies: Count | None = None,
        priors: Priors = "data",
        random_state: int | None = None,
    ) -> None:
        self.gamma = gamma
        self.penalty = penalty
        self.calibration = calibration
        self.frequencies = frequencies
        self.priors = priors
        self.random_state = random_state

    def tuned(self, folds: Folds) -> tuple[Self, Floats]:
        """From the usual width, go wider or else narrower for as long as the held-out loss clearly falls."""
        tables = [squashed(expand(learn_expansion(table.rows(train)), table)) for table, train, _ in folds.parts()]
        margin = 1 + _CLEAR_GAIN / len(folds.tested.y)

        def best_of(gamma: float, penalties: Sequence[float], usual: float) -> _Trial:
            trials = self._trials(folds, tables, gamma, [self.penalty] if self.penalty else sorted(set(penalties)))
            return min(trials, key=lambda trial: trial.loss * (1 if trial.penalty == usual else margin))

        start = best = best_of(self.gamma or _USUAL_GAMMA, _PENALTIES, _USUAL_PENALTY)
        for direction in () if self.gamma else (-1, 1):
            for _ in range(_MOST_GAMMA_STEPS):
                # A wider kernel is smoother by itself, and may need less of a penalty.
                place = int(np.clip(np.searchsorted(_PENALTIES, best.penalty) + direction, 0, len(_PENALTIES) - 1))
                other = best_of(best.gamma * _GAMMA_STEP**direction, [best.penalty, _PENALTIES[place]], best.penalty)
                if other.loss * margin >= best.loss:
                    break
                best = other
            if best is not start:
                break
        calibration = learn_calibration(best.scores, folds.tested) if folds.goal.n_classes else None
        settled = clone(self).set_params(gamma=best.gamma, penalty=best.penalty, calibration=calibration)
        return settled, as_answers(best.scores, folds.tested)

    def quick_version(self) -> Self:
        return clone(self).set_params(frequencies=_FEWEST_FREQUENCIES)  # type: ignore[no-any-return]

    def _trials(self, folds: Folds, tables: list[Singles], gamma: float, penalties: Sequence[float]) -> list[_Trial]:
        by_fold, tested = [], folds.tested
        for S, (_, train, test) in zip(tables, folds.parts(), strict=True):
            frequencies, goal = self._draw(S[train], gamma), folds.goal.rows(train)
            solved = np.hstack(_coefficients(S[train], frequencies, goal, penalties))
            by_fold.append(_scores(S[test], frequencies, solved) + np.tile(centred_targets(goal)[1], len(penalties)))
        return [
            _Trial(float(row_losses(as_answers(scores, tested), tested).sum()), gamma, penalty, scores)
            for penalty, scores in zip(penalties, np.split(np.vstack(by_fold), len(penalties), axis=1), strict=True)
        ]

    def _draw(self, S: Singles, gamma: float) -> Singles:
        """Draw frequencies for the kernel exp(-gamma * squared distance / total variance)."""
        width = S.shape[1]
        count = self.frequencies or int(
            np.clip(_FREQUENCIES_PER_COLUMN * width, _FEWEST_FREQUENCIES, _MOST_FREQUENCIES)
        )
        if width * count > _MOST_FREQUENCY_CELLS:
            raise InputError(f"The kernel model takes {_MOST_FREQUENCY_CELLS // count:,} columns, not {width:,}.")
        normal = np.random.default_rng(self.random_state or 0).standard_normal((width, count), np.float32)
        return normal * np.float32(np.sqrt(2 * gamma / (S.var(axis=0).sum() or 1)))

    def learn(self, table: Table, goal: Goal) -> State:
        is_settled = self.gamma and self.penalty and (self.calibration is not None or not goal.n_classes)
        settled: Any = self if is_settled else self.tuned(Folds.of(table, goal, self.random_state))[0]
        expansion = learn_expansion(table)
        S = squashed(expand(expansion, table))
        frequencies = self._draw(S, settled.gamma)
        (coefficients,) = _coefficients(S, frequencies, goal, [settled.penalty])
        state = {"expansion": expansion, "frequencies": frequencies, "coefficients": coefficients}
        if goal.n_classes:
            state |= {"calibration": list(settled.calibration), "log_shares": log_shares(goal)}
        return state | {"means": centred_targets(goal)[1]}

    def answer(self, state: State, table: Table) -> Floats:
        S = squashed(expand(state["expansion"], table))
        scores = _scores(S, state["frequencies"], state["coefficients"]) + state["means"]
        return calibrated(scores, state["calibration"], state["log_shares"]) if "calibration" in state else scores


class KernelClassifier(Classifies, _Kernel):
    """Kernel ridge regression on the classes, with calibrated probabilities and no training rows kept.

    Parameters
    ----------
    gamma : float, optional
        The kernel is exp(-gamma * mean squared difference) of standardised columns.
    penalty : float, optional
        The ridge. It and `gamma` are chosen by default on held-out training rows.
    calibration : two floats, optional
        The factors on the scores and on the log of the classes' shares, which are fitted on those rows by default.
    frequencies : int, optional
        Each gives two features. More come nearer to the exact kernel. The default is 32 a column, from 128 to 512.
    priors : {"data", "equal"}
        "equal" weighs the rows so that every class counts alike. A selector sets it for balanced accuracy.
    random_state : int, optional
        Seeds the frequencies, and the folds on which the options are chosen.

    Notes
    -----
    The columns are prepared as for `logistic`, and their tails are drawn in by arsinh. Random Fourier features (Rahimi
    and Recht 2007) then take the place of the training rows. For a continuous target it becomes kernel ridge regression
    on the values.
    """

    def as_regressor(self) -> KernelRegressor:
        return KernelRegressor(**self.get_params())


class KernelRegressor(Regresses, _Kernel):
    """Kernel ridge regression: what `kernel` becomes for values."""
