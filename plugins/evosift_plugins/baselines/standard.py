"""The strongest standard model on all features, and the elastic net's features at the selection's size."""

from typing import TYPE_CHECKING

import numpy as np

from evosift import Problem
from evosift_plugins.baselines.models import best_model, sampled
from evosift_plugins.classifiers.tabular.table import MANY_CLASSES, goal_of, table_of
from evosift_plugins.priors.paths import Candidates, by_elastic_net

if TYPE_CHECKING:  # A selector alone loads the plugins too, and needs no study.
    from evosift.study import FittedRival

_MOST_FOR_TREES = 1000  # With more columns than this and than rows, trees are slow and seldom win.
_MOST_CELLS, _FEWEST_SCREENED = 4_000_000, 1000


class Reference:
    """Logistic or ridge regression, or boosted trees, on all features: whichever does better on inner folds.

    The choice goes by the Brier score or the squared error, on at most 20,000 rows. Its inner folds keep groups whole,
    and it weighs the classes equally under balanced accuracy. It skips the trees where the columns outnumber both the
    rows and 1,000. It is scikit-learn's linear model, untuned, on a sparse table of over 4 million cells and on any
    with over 2,000 rows and 2,000 columns.

    With over 100 classes it skips the trees too.
    """

    title = "a linear or boosted model on all features"
    selects = False

    def fit(self, problem: Problem, size: int) -> FittedRival:
        from evosift.study import FittedRival

        columns = _on_offer(problem)
        is_wide = len(columns) > max(len(problem.y), _MOST_FOR_TREES)
        suits_trees = not is_wide and goal_of(problem).n_classes <= MANY_CLASSES
        return FittedRival(best_model(problem, columns, ["logistic", *["boosting"] * suits_trees]), columns)


class ElasticNet:
    """As many features as were selected, by the elastic net, with logistic or ridge regression.

    It follows the path of a least-squares net with `l1_ratio=0.5` until enough features have entered, and takes those
    with the largest coefficients. Past 4 million cells it sees only the best columns by ANOVA, and at least 1,000. Its
    model is tuned as that of `reference` is.
    """

    title = "an elastic net at the same size"
    selects = True

    def fit(self, problem: Problem, size: int) -> FittedRival:
        from evosift.study import FittedRival, leading_columns

        sample = sampled(problem)
        columns = list(leading_columns(problem.space, [*_units_by_elastic_net(sample, size), *sample.ranking()], size))
        return FittedRival(best_model(problem, columns, ["logistic"]), columns)


def _on_offer(problem: Problem) -> list[int]:
    return list(problem.space.columns(tuple(range(problem.space.n_units))))


def _units_by_elastic_net(problem: Problem, size: int) -> list[int]:
    """Follow the path until it holds `size` units, which may each have many columns, or to its end."""
    space, offered = problem.space, np.array(_on_offer(problem))
    most = max(_MOST_CELLS // len(problem.y), _FEWEST_SCREENED, size)
    columns = np.sort(offered[np.argsort(-problem.relevance[offered], kind="stable")[:most]])
    candidates = Candidates(columns, problem.relevance[columns], table_of(problem, columns), goal_of(problem))
    unit_of = {column: unit for unit in range(space.n_units) for column in space.columns((unit,))}
    wanted = size
    while True:
        order = by_elastic_net(candidates, np.arange(len(problem.y)), wanted)
        units = list(dict.fromkeys(unit_of[column] for column in order))
        if len(units) >= size or wanted >= len(columns):
            return units
        wanted *= 2
