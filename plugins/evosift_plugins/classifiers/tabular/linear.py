"""Ridge-penalised linear models: logistic regression, and least squares for values."""

from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Self

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from sklearn.base import clone

from evosift import Range
from evosift.scoring import Floats
from evosift_plugins.classifiers.tabular.base import Classifies, Priors, Regresses, State, TableModel
from evosift_plugins.classifiers.tabular.calibration import log_shares, softmax
from evosift_plugins.classifiers.tabular.expansion import expand, learn_expansion
from evosift_plugins.classifiers.tabular.table import MANY_CLASSES, Goal, Table
from evosift_plugins.classifiers.tabular.tuning import Folds

Penalty = Annotated[float, Range(1e-9)]

_PENALTIES_OF_CLASSES = 10.0 ** np.arange(3, -2.5, -0.5)
_PENALTIES_OF_VALUES = 10.0 ** np.arange(4, -6, -1)
_MOST_STEPS = 100


class Axes:
    """Rows along their principal axes, where a ridge penalty is the same and a wide table has only as many as rows."""

    def __init__(self, Z: Floats, weights: Floats) -> None:
        self.centre = weights @ Z / len(Z)
        rooted = (Z - self.centre) * np.sqrt(weights)[:, None]
        is_wide = Z.shape[1] > len(Z)
        variances, vectors = np.linalg.eigh(rooted @ rooted.T if is_wide else rooted.T @ rooted)
        kept = variances > max(variances[-1], 1e-12) * 1e-13
        self.variances, self.vectors = variances[kept], vectors[:, kept]
        if is_wide:
            self.vectors = rooted.T @ (self.vectors / np.sqrt(self.variances))

    def __call__(self, Z: Floats) -> Floats:
        return (Z - self.centre) @ self.vectors


def ridge_path(
    P: Floats, variances: Floats, goal: Goal, penalties: Sequence[float] | Floats
) -> Iterator[tuple[Floats, Floats]]:
    """Yield coefficients and intercepts of least squares on the principal coordinates `P`."""
    means = goal.weights @ goal.matrix / len(P)
    products = P.T @ ((goal.matrix - means) * goal.weights[:, None])
    return ((products / (variances + penalty)[:, None], means) for penalty in penalties)


def logistic_path(
    P: Floats, variances: Floats, goal: Goal, penalties: Sequence[float] | Floats
) -> Iterator[tuple[Floats, Floats]]:
    """Yield those of multinomial logistic regression, each solved from the one before."""
    rows, labels = np.vstack([P.T, np.ones(len(P))]), np.ascontiguousarray(goal.matrix.T)
    solution = np.zeros((goal.n_classes, len(rows)))
    solution[:, -1] = log_shares(goal)
    for penalty in penalties:
        ridge = np.r_[np.full(len(variances), penalty), 1e-6]
        scale = (
            np.r_[variances, len(P)] / goal.n_classes / 4 + ridge
        ) ** -0.5  # About the inverse root of the Hessian.

        def loss(scaled: Floats, ridge: Floats = ridge, scale: Floats = scale) -> tuple[float, Floats]:
            W = scaled.reshape(goal.n_classes, -1) * scale
            shares = softmax((W @ rows).T).T
            own = np.maximum(shares[goal.y, np.arange(len(P))], 1e-300)
            gradient = ((shares - labels) * goal.weights) @ rows.T + ridge * W
            return float((ridge * W * W).sum() / 2 - goal.weights @ np.log(own)), (gradient * scale).ravel()

        options = {"maxiter": _MOST_STEPS, "ftol": 1e-6, "gtol": 1e-3}
        found = minimize(loss, (solution / scale).ravel(), jac=True, method="L-BFGS-B", options=options)
        solution = found.x.reshape(solution.shape) * scale
        yield solution[:, :-1].T, solution[:, -1]


def discriminant_path(
    P: Floats, variances: Floats, goal: Goal, penalties: Sequence[float] | Floats
) -> Iterator[tuple[Floats, Floats]]:
    """Yield those of linear discriminant analysis, which has the same form and needs only each class's mean.

    The penalty counts as so many further rows of uncorrelated columns.
    """
    members = sparse.csc_array((goal.weights, goal.y, np.arange(len(P) + 1)), shape=(goal.n_classes, len(P)))
    sizes = members.sum(axis=1)[:, None]
    means = members @ P / np.where(sizes > 0, sizes, 1)
    within, axes = np.linalg.eigh(np.diag(variances) - means.T @ (means * sizes))
    freedom, turned = len(P) - np.count_nonzero(sizes), means @ axes
    for penalty in penalties:
        weighted = turned * (freedom + penalty) / (np.maximum(within, 0) + penalty)
        yield axes @ weighted.T, log_shares(goal) - (weighted * turned).sum(axis=1) / 2


class _Linear(TableModel):
    def __init__(
        self, *, penalty: Penalty | None = None, priors: Priors = "data", random_state: int | None = None
    ) -> None:
        self.penalty = penalty
        self.priors = priors
        self.random_state = random_state

    def tuned(self, folds: Folds) -> tuple[Self, Floats]:
        """Lower the penalty for as long as the held-out loss falls."""
        goal, paths = folds.tested, []
        penalties: Any = _PENALTIES_OF_CLASSES if goal.n_classes else _PENALTIES_OF_VALUES
        penalties = (
            penalties * max(folds.tables[0].values.shape[1] / 100, 1) if self.penalty is None else [self.penalty]
        )
        for table, train, test in folds.parts():
            expansion, own = learn_expansion(table.rows(train)), folds.goal.rows(train)
            Z = expand(expansion, table)
            axes = Axes(Z[train], own.weights)
            P = axes(Z)
            paths.append((P[test], _path(own)(P[train], axes.variances, own, penalties)))
        best: tuple[float, float, Floats] = np.inf, penalties[0], np.empty(0)
        for penalty in penalties:
            solved = ((P, *next(path)) for P, path in paths)
            answers = _linked(np.vstack([P @ W + b for P, W, b in solved]), goal.n_classes)
            if (loss := _loss(answers, goal)) < best[0]:
                best = loss, penalty, answers
            elif goal.n_classes:
                break
        return clone(self).set_params(penalty=float(best[1])), best[2]

    def learn(self, table: Table, goal: Goal) -> State:
        penalty = self.penalty or self.tuned(Folds.of(table, goal, self.random_state))[0].penalty
        expansion = learn_expansion(table)
        Z = expand(expansion, table)
        axes = Axes(Z, goal.weights)
        W, b = next(_path(goal)(axes(Z), axes.variances, goal, [penalty]))
        W = axes.vectors @ W
        return {"expansion": expansion, "coefficients": W, "intercepts": b - axes.centre @ W, "classes": goal.n_classes}

    def answer(self, state: State, table: Table) -> Floats:
        return _linked(self.sums(state, table), state["classes"])

    def sums(self, state: State, table: Table) -> Floats:
        return expand(state["expansion"], table) @ state["coefficients"] + state["intercepts"]


def _path(goal: Goal) -> Any:
    return discriminant_path if goal.n_classes > MANY_CLASSES else logistic_path if goal.n_classes else ridge_path


def _linked(scores: Floats, n_classes: int) -> Floats:
    return softmax(scores) if n_classes else scores


def _loss(answers: Floats, goal: Goal) -> float:
    if goal.n_classes:
        return float(-goal.weights @ np.log(np.maximum(answers[np.arange(len(answers)), goal.y], 1e-6)))
    return float(goal.weights @ (answers[:, 0] - goal.y) ** 2)


class LogisticClassifier(Classifies, _Linear):
    """Logistic regression with a ridge penalty, on standardised columns, one-hot levels and flags for gaps.

    The model is multinomial. For a continuous target it becomes ridge regression. With over 100 classes, its
    coefficients are those of linear discriminant analysis, whose cost does not grow with rows times classes.

    Parameters
    ----------
    penalty : float, optional
        The inverse of scikit-learn's `C`. By default it is chosen by the held-out log loss, which calibrates it too.
    priors : {"data", "equal"}
        "equal" weighs the rows so that every class counts alike. A selector sets it for balanced accuracy.
    random_state : int, optional
        Seeds the folds of that choice.
    """

    title = "logistic regression"

    def title_of(self, state: State) -> str:
        return "linear discriminant analysis" if state["classes"] > MANY_CLASSES else self.title

    def as_regressor(self) -> RidgeRegressor:
        return RidgeRegressor(**self.get_params())


class RidgeRegressor(Regresses, _Linear):
    """Least squares with a ridge penalty: what `logistic` becomes for values."""

    title = "ridge regression"
