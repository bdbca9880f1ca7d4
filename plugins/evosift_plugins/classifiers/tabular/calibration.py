"""From held-out scores to probabilities, their loss, and the best mixture of several models' answers."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls

from evosift.scoring import Floats
from evosift_plugins.classifiers.tabular.table import Goal

_NEWTON_STEPS = 12
_ENOUGH_SCORES, _FEWEST_ROWS = 2**16, 100
_PULL_TO_EQUAL = 0.5  # In rows' worth of the best model's loss.


def softmax(scores: Floats) -> Floats:
    """Work along the first axis inside, where NumPy is many times faster on few classes."""
    powers = np.array(scores.T, dtype=np.float64, order="C")
    powers -= powers.max(axis=0)
    np.exp(powers, out=powers)
    powers /= powers.sum(axis=0)
    return powers.T


def log_shares(goal: Goal) -> Floats:
    """Return the log of each class's share, which is finite for one that has no rows."""
    return np.log((np.bincount(goal.y, goal.weights, goal.n_classes) + 1e-3) / len(goal.y))


def learn_calibration(scores: Floats, goal: Goal) -> tuple[float, float]:
    """Return the factors on least-squares scores and on the log of the classes' shares that give the least log loss.

    As in Platt's method, the labels are softened, so that a clean separation of few rows does not become certainty.
    """
    n_rows, n_classes = scores.shape
    logs, most = log_shares(goal), max(_ENOUGH_SCORES // n_classes, _FEWEST_ROWS)
    if n_rows > most:  # Two factors need few rows.
        rows = np.random.default_rng(0).permutation(n_rows)[:most]
        scores, goal = scores[rows], goal.rows(rows)
    labels = (goal.matrix * (n_rows + 1) + 1) / (n_rows + 1 + n_classes)
    terms = np.stack([scores, np.broadcast_to(logs, scores.shape)])
    flat, factors = terms.reshape(2, -1), np.array([1.0, 1.0])
    for _ in range(_NEWTON_STEPS):
        shares = softmax((factors @ flat).reshape(scores.shape))
        weighted = shares * goal.weights[:, None]
        means = np.einsum("tik,ik->ti", terms, shares)
        hessian = (flat * weighted.ravel()) @ flat.T - (means * goal.weights) @ means.T
        step = np.linalg.solve(hessian + 1e-3 * np.eye(2), flat @ (weighted - labels * goal.weights[:, None]).ravel())
        reach = np.abs(step) / np.maximum(np.abs(factors), 1)
        factors -= step / max(reach.max(), 1)  # At most doubling, since a full step can overshoot.
        if reach.max() < 0.02:
            break
    return (float(factors[0]), float(factors[1])) if factors[0] > 0 else (0.0, 1.0)


def calibrated(scores: Floats, factors: Sequence[float], shares: Floats) -> Floats:
    return softmax(factors[0] * scores + factors[1] * shares)


def as_answers(scores: Floats, goal: Goal) -> Floats:
    """Turn held-out least-squares scores into probabilities. Values stay as they are."""
    return calibrated(scores, learn_calibration(scores, goal), log_shares(goal)) if goal.n_classes else scores


def row_losses(answers: Floats, goal: Goal) -> Floats:
    """Return each row's weighted Brier score, or squared error."""
    errors = answers - goal.matrix
    return np.einsum("ik,ik->i", errors, errors) * goal.weights


def mixture(answers: Sequence[Floats], goal: Goal) -> Floats:
    """Return the weights, with sum 1, whose mixture has the least loss. On few rows they stay near equal."""
    errors = np.array([((one - goal.matrix) * np.sqrt(goal.weights)[:, None]).ravel() for one in answers])
    products = errors @ errors.T
    products /= max(products.diagonal().min(), 1e-300)
    products += np.eye(len(answers)) * (_PULL_TO_EQUAL * 10 / len(goal.y) + 1e-9)
    # The least w'Pw with sum 1 is the least |Lw|^2 + (sum(w) - 1)^2, rescaled.
    system = np.vstack([np.linalg.cholesky(products).T, np.ones(len(answers))])
    weights = nnls(system, np.r_[np.zeros(len(answers)), 1])[0]
    return weights / weights.sum()
