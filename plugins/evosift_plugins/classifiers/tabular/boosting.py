"""Gradient-boosted trees: `boost` for searches, and the estimators."""

from collections.abc import Callable
from dataclasses import dataclass
from types import MappingProxyType
from typing import Annotated, Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_random_state

from evosift import Range
from evosift.scoring import Floats, Indices
from evosift_plugins.classifiers.tabular.base import Classifies, Priors, Regresses, State, TableModel
from evosift_plugins.classifiers.tabular.bins import MOST_BINS, Bins, encoded
from evosift_plugins.classifiers.tabular.table import Goal, Table
from evosift_plugins.classifiers.tabular.tuning import Folds

__all__ = ["FULL", "QUICK", "Bins", "Boosted", "BoostingClassifier", "BoostingRegressor", "boost"]

QUICK: MappingProxyType[str, Any] = MappingProxyType({"rounds": 30, "rate": 0.25, "depth": 4})
"""Settings of `boost` for ranking columns and comparing subsets. Every tree sees all rows and columns."""

FULL: MappingProxyType[str, Any] = MappingProxyType(
    {"rounds": 500, "rate": 0.1, "depth": 5, "row_share": 0.7, "column_share": 0.6, "patience": 20}
)
"""The estimators' settings on a few thousand rows. The test rows choose the rounds, which flatters their loss."""

_DEEPEST = 12
_MOST_WORK = 1e9
_MOST_STEPS = 2**23
_FEWEST_ROUNDS = 40


@dataclass(frozen=True, eq=False)
class Boosted:
    """What one run of boosting found.

    Attributes
    ----------
    answers : array of shape (n_test, n_classes), or (n_test, 1) for values
    gains : array of shape (n_columns,)
        How much each given column's splits lowered the training loss; for a category, less what chance would give.
    losses : array of shape (n_rounds_run,)
        The test rows' weighted mean log loss, or squared error, after each round.
    """

    answers: Floats
    gains: Floats
    losses: Floats


def boost(
    bins: Bins,
    goal: Goal,
    columns: Any,
    train: Indices,
    test: Indices,
    *,
    rounds: int,
    rate: float,
    depth: int,
    row_share: float = 1.0,
    column_share: float = 1.0,
    patience: int | None = None,
    seed: int = 0,
) -> Boosted:
    """Learn some columns of the rows numbered `train`, and answer for `test`, as in `boost(..., **QUICK)`.

    Each tree is shaped by a random `row_share` and `column_share`. With `patience`, it ends that many rounds after the
    least test loss; without, the test rows' targets affect only `losses`.
    """
    from evosift_plugins.classifiers.tabular.booster import Booster

    shape: dict[str, Any] = {"rate": rate, "depth": depth, "row_share": row_share, "column_share": column_share}
    columns, train, test = (np.asarray(numbers, np.intp) for numbers in (columns, train, test))
    booster = Booster(bins, goal, columns, train, test, seed=seed, **shape)
    losses = _run([booster], rounds, patience)
    return Boosted(booster.test_answers(), booster.gains, losses)


def _run(boosters: list[Any], rounds: int, patience: int | None, at_best: Callable[[int], Any] = int) -> Floats:
    """Advance boosters in step, and return their mean test loss after each round. `at_best` hears of each new best."""
    losses: list[float] = []
    best = 0
    for done in range(rounds):
        for booster in boosters:
            booster.add_tree()
        losses.append(sum(booster.test_loss() for booster in boosters) / len(boosters))
        if not done or losses[done] < losses[best] - 1e-4 * losses[0]:
            at_best(best := done)
        if patience is not None and done - best >= patience:
            break
    return np.array(losses)


def _affordable_rounds(n_rows: int, n_columns: int, n_classes: int, depth: int) -> int:
    """Bound a fit's time and a model's size: large problems take fewer and longer steps."""
    by_time = _MOST_WORK / (n_rows * (n_columns + 8 * n_classes))  # A class costs about as much as eight columns.
    by_size = _MOST_STEPS / (max(n_classes, 1) * 2 ** (depth + 1))
    return int(np.clip(min(by_time, by_size), _FEWEST_ROUNDS, FULL["rounds"]))


class _Boosting(TableModel):
    title = "boosted trees"

    def __init__(
        self,
        *,
        rounds: Annotated[int, Range(1, 100_000)] | None = None,
        rate: Annotated[float, Range(0.001, 1)] | None = None,
        depth: Annotated[int, Range(1, _DEEPEST)] | None = None,
        priors: Priors = "data",
        random_state: int | None = 0,
    ) -> None:
        self.rounds = rounds
        self.rate = rate
        self.depth = depth
        self.priors = priors
        self.random_state = random_state

    def tuned(self, folds: Folds) -> tuple[Self, Floats]:
        """Add rounds for as long as the held-out loss falls, unless their number is given."""
        from evosift_plugins.classifiers.tabular.booster import Booster

        shape, affordable = self._plan(folds.goal, len(folds.tables[0].n_levels))
        bins = {table: Bins.of(table) for table in set(folds.tables)}
        trials = [
            Booster(bins[table], folds.goal, np.arange(len(table.n_levels)), train, test, **shape)
            for table, train, test in folds.parts()
        ]
        best: dict[str, Any] = {}

        def keep(done: int) -> None:
            best.update(rounds=done + 1, answers=[trial.test_answers() for trial in trials])

        if self.rounds:
            keep(len(_run(trials, self.rounds, None)) - 1)
        else:
            slowness = max(FULL["rate"] / shape["rate"], 1)
            _run(trials, int(affordable * slowness), int(FULL["patience"] * slowness), keep)
        return clone(self).set_params(rounds=best["rounds"], rate=shape["rate"]), np.vstack(best["answers"])

    def quick_version(self) -> Self:
        """Return fewer and longer steps."""
        if not self.rounds or not self.rate:
            return self
        rate = max(self.rate, QUICK["rate"])
        rounds = int(np.clip(self.rounds * self.rate / rate, 1, QUICK["rounds"]))
        return clone(self).set_params(rounds=rounds, rate=rate)  # type: ignore[no-any-return]

    def _plan(self, goal: Goal, n_columns: int) -> tuple[dict[str, Any], int]:
        """Return the settings of a `Booster`, and the most rounds that suit the table's size."""
        depth = self.depth or int(np.clip(np.log2(max(len(goal.y) ** 0.5, 4 * goal.n_classes)), 4, 8))
        affordable = _affordable_rounds(len(goal.y), n_columns, goal.n_classes, depth)
        rate = self.rate or FULL["rate"] * (FULL["rounds"] / affordable) ** 0.5
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        shares = {name: FULL[name] for name in ("row_share", "column_share")}
        return {"rate": rate, "depth": depth, "seed": seed, **shares}, affordable

    def learn(self, table: Table, goal: Goal) -> State:
        from evosift_plugins.classifiers.tabular.booster import Booster

        settled: Any = self if self.rounds else self.tuned(Folds.of(table, goal, self.random_state))[0]
        bins, shape = Bins.of(table), settled._plan(goal, len(table.n_levels))[0]
        rounds, depth, (n_rows, n_columns) = settled.rounds, shape["depth"], table.values.shape
        booster = Booster(bins, goal, np.arange(n_columns), np.arange(n_rows), np.empty(0, np.intp), **shape)
        trees = [booster.add_tree() for _ in range(rounds)]
        roots = np.cumsum([0, *(len(tree.child) for tree in trees[:-1])])
        used, column = np.unique(np.concatenate([tree.column for tree in trees]), return_inverse=True)
        return {
            "rounds": int(rounds),
            "depth": int(depth),
            "n_classes": goal.n_classes,
            "start": booster.link.start,
            "scale": booster.link.scale,
            "gains": booster.gains,
            "used": used,
            "edges": np.concatenate([bins.edges[n] for n in used]),
            "n_edges": bins.n_bins[used] - 1,
            "roots": roots,
            "column": column.astype(np.uint32),
            "child": np.concatenate([tree.child + root for tree, root in zip(trees, roots, strict=True)]).astype(
                np.uint32
            ),
            "right": np.concatenate([tree.right for tree in trees]),
            "steps": np.concatenate([tree.steps for tree in trees], axis=1),
        }

    def answer(self, state: State, table: Table) -> Floats:
        from evosift_plugins.classifiers.tabular.booster import Link
        from evosift_plugins.classifiers.tabular.tree_kernels import add_trees

        link = Link(state["n_classes"], state["start"], state["scale"])
        codes = encoded(table.values.T[state["used"]], np.split(state["edges"], np.cumsum(state["n_edges"])[:-1]))
        # A read-only array would compile the kernel again.
        column, child, right, roots, steps = (
            np.require(state[name], requirements=["C", "W"]) for name in ("column", "child", "right", "roots", "steps")
        )
        scores = link.first_scores(len(table.values))
        add_trees(codes, (column, child, right), roots, state["depth"], steps, scores)
        return link.answers(scores)

    @property
    def feature_importances_(self) -> Floats:
        """Each column's share of the gain."""
        gains = self.state_["gains"]
        return np.asarray(gains / (gains.sum() or 1))

    def has_sound_state(self) -> bool:
        """Tell whether compiled code can follow the fitted state."""
        return not hasattr(self, "state_") or is_sound(self.state_, self.n_features_in_)


def is_sound(state: State, n_columns: int) -> bool:
    """Tell whether the state of a boosting model leads only to nodes, columns and classes that exist."""
    try:
        column, child, right, roots, steps = (state[name] for name in ("column", "child", "right", "roots", "steps"))
        n_nodes, n_outputs = len(child), state["n_classes"] if state["n_classes"] > 2 else 1
        return bool(
            (column.dtype, child.dtype, right.dtype, steps.dtype) == (np.uint32, np.uint32, np.uint8, np.float32)
            and column.shape == child.shape == (n_nodes,)
            and right.shape == (n_nodes, 32)
            and steps.shape == (n_outputs, n_nodes)
            and state["start"].shape == (n_outputs,)
            and state["depth"] in range(1, _DEEPEST + 1)
            and _are_below(child.astype(np.intp) + right.any(axis=1), n_nodes)
            and _are_below(roots, n_nodes)
            and _are_below(column, len(state["used"]))
            and _are_below(state["used"], n_columns)
            and _are_below(state["n_edges"], MOST_BINS)
            and state["n_edges"].shape == state["used"].shape
            and state["edges"].shape == (state["n_edges"].sum(),)
        )
    except AttributeError, KeyError, TypeError, ValueError:
        return False


def _are_below(numbers: Any, limit: int) -> bool:
    return bool(numbers.ndim == 1 and numbers.dtype.kind in "iu" and numbers.min() >= 0 and numbers.max() < limit)


class BoostingRegressor(Regresses, _Boosting):
    """Gradient-boosted trees for the squared error, with the options of `BoostingClassifier`."""


class BoostingClassifier(Classifies, _Boosting):
    """Gradient-boosted trees, which take categories and gaps as they are. One tree a round serves all classes.

    Parameters
    ----------
    rounds : int, optional
        The number of trees. By default it is the best on held-out training rows, and then all rows are learnt.
    rate : float, optional
        How much of each tree's step is taken. The default is 0.1, and up to 0.35 on large tables.
    depth : int, optional
        The most splits on the way to a leaf. The default grows from 4 to 8 with the rows and the classes.
    priors : {"data", "equal"}
        "equal" weighs the rows so that every class counts alike. A selector sets it for balanced accuracy.
    random_state : int
        Seeds the held-out rows, and the rows and columns that shape each tree.

    Notes
    -----
    Each column is cut into at most 240 bins. A split may part any set of a category's levels, and is charged what so
    many levels would gain by chance. Sharing the trees among the classes costs accuracy where each of many classes has
    columns of its own. For a continuous target the trees fit the squared error.

    Examples
    --------
    >>> X = [[0.0], [1.0], [float("nan")]] * 20
    >>> BoostingClassifier().fit(X, ["low", "high", "gap"] * 20).predict(X[:3]).tolist()
    ['low', 'high', 'gap']
    """

    def as_regressor(self) -> BoostingRegressor:
        """Return the regressor with the same options."""
        return BoostingRegressor(**self.get_params())
