import numpy as np
import pytest

from evosift import EvolutionarySelector, InputError, Problem, evaluate, hookimpl, make, registered
from evosift.genetic import Prior, Space
from evosift_plugins.priors.filters import least_redundant

X = np.random.default_rng(0).normal(size=(200, 60))


def test_relief_sees_features_that_only_work_together():
    problem = Problem(make("classifier", "nn"), X[:, :15], X[:, 2] * X[:, 9] > 0, [], None, Space(15))
    (anova,), (relief,) = (make("prior", name).suggest(problem).rankings for name in ("anova", "relief"))
    assert set(relief[:2]) == {2, 9} != set(anova[:2])


def test_mrmr_passes_over_a_copy():
    table = np.column_stack([X[:, 0], X[:, 0], X[:, 1]])
    assert least_redundant(table, np.array([0.5, 0.49, 0.2])) == [0, 2, 1]


class Hunch:
    def __init__(self, **suggested):
        self.suggested = suggested

    def suggest(self, problem):
        return Prior(**self.suggested)


class Plugin:
    @hookimpl
    def evosift_priors(self):
        return {"hunch": lambda: Hunch(orders=[[41, 7, 23]])}


def test_a_plugins_prior_leads_the_search_where_no_filter_would():
    parity = X[:, 7] * X[:, 23] * X[:, 41] > 0
    options = {"max_evaluations": 30, "random_state": 0}
    assert EvolutionarySelector(priors=["anova"], **options).fit(X, parity).selected_.columns != (7, 23, 41)
    with registered(Plugin()):
        result = evaluate(EvolutionarySelector(priors=["hunch"], **options), X, parity, cv=2, baselines=False)
    assert result.selections == [["x7", "x23", "x41"]] * 2


def test_a_ranking_must_hold_every_unit():
    with pytest.raises(InputError, match="Hunch ranks 2 of 60"):
        EvolutionarySelector(priors=[Hunch(rankings=[[1, 2]])]).fit(X, X[:, 0] > 0)
