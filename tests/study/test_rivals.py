import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict

from evosift import EvolutionarySelector, InputError, evaluate, hookimpl, registered
from evosift.study import FittedRival

X = np.random.default_rng(0).normal(size=(90, 5))
y = (X[:, 0] + X[:, 1] > 0) * 1
FOLDS = KFold(3)


class FirstColumn:
    title, selects = "the first column", True

    def __init__(self):
        self.problems = []

    def fit(self, problem, size):
        self.problems.append(problem)
        return FittedRival(LogisticRegression().fit(problem.X[:, :1], problem.y), [0])


def study(name, rival, **options):
    class Plugin:
        @hookimpl
        def evosift_baselines(self):
            return {name: lambda: rival}

    with registered(Plugin()):
        return evaluate(EvolutionarySelector("nn", max_evaluations=10, random_state=0), X, y, cv=FOLDS, **options)


def test_a_plugins_baseline_learns_from_the_training_rows_with_their_groups():
    groups, rival = np.arange(90) // 5, FirstColumn()
    found = study("first", rival, groups=groups).baselines["first"]
    expected = np.mean(cross_val_predict(LogisticRegression(), X[:, :1], y, cv=FOLDS) == y)
    assert (found.score, found.title) == (pytest.approx(expected), "the first column")
    for problem, (train, _) in zip(rival.problems, FOLDS.split(X), strict=True):
        assert np.array_equal(problem.X, X[train])
        assert not any({*groups[train][split.train]} & {*groups[train][split.test]} for split in problem.splits)


def test_one_that_fails_leaves_a_note_and_the_rest():
    rival = FirstColumn()
    rival.fit = lambda problem, size: 1 / 0
    result = study("first", rival)
    assert "The baseline first is missing (ZeroDivisionError: division by zero)." in result.notes
    assert {"first", "filter"} & set(result.baselines) == {"filter"}


def test_a_name_of_the_cores_is_refused():
    with pytest.raises(InputError, match="'filter', a name that evosift uses"):
        study("filter", FirstColumn())
