"""The default's start, and the search that goes on from it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, cross_val_score

from evosift import EvolutionarySelector, cross_val_subsets, make
from evosift.genetic import Anchor, Prior
from evosift_plugins.priors.paths import forward_order


def chosen(X, y, **options):
    return set(EvolutionarySelector(random_state=0, **options).fit(X, y).get_feature_names_out())


def rare_class(seed, n_rows=400):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n_rows, 8))).add_prefix("x")
    risk = X.x0 + X.x1 - X.x2 + rng.logistic(0, 0.8, n_rows)
    categories = {f"c{n}": rng.integers(0, n, n_rows).astype(str) for n in (2, 3, 6, 20)}
    return X.assign(**categories), risk > risk.quantile(0.87)


def test_forward_selection_is_the_slow_obvious_one():
    rng = np.random.default_rng(0)
    Z = (rng.normal(size=(40, 12)) + rng.normal(size=(40, 1))).astype(np.float32)
    Y, order = Z[:, :4] @ rng.normal(size=(4, 2)).astype(np.float32), []

    def loss(columns):
        ridge = Ridge(0.5 * 40, fit_intercept=False).fit(Z[:, columns], Y)
        return ((ridge.predict(Z[:, columns]) - Y) ** 2).sum() + 0.5 * 40 * (ridge.coef_**2).sum()

    for _ in range(6):
        order.append(min(set(range(12)) - set(order), key=lambda column: loss([*order, column])))
    assert forward_order(Z, Y, 6, 0.5) == order


@pytest.mark.parametrize("seed", range(4))
def test_a_rare_class_among_useless_categories(seed):
    found = chosen(*rare_class(seed))
    assert found >= {"x0", "x1", "x2"}
    assert len(found) <= 5


def test_features_that_work_only_together():
    X = np.random.default_rng(0).normal(size=(600, 30))
    assert chosen(X, X[:, 7] * X[:, 21] > 0) == {"x7", "x21"}


def test_a_gap_alone_is_selected():
    X = np.random.default_rng(0).normal(size=(200, 6))
    y = np.random.default_rng(1).random(200) < 0.4
    X[y, 4] = np.nan
    assert chosen(X, y) == {"x4"}


def test_a_longer_search_adds_no_noise_where_few_rows_decide_the_loss():
    X = np.random.default_rng(0).normal(size=(3000, 15))
    assert chosen(X, X[:, 3] + X[:, 7] - X[:, 11] > 0, max_rows=300, max_evaluations=200) == {"x3", "x7", "x11"}


def test_evolution_leaves_a_poor_start():
    class Misleading:
        def suggest(self, problem):
            return Prior(rankings=[range(12)], starts=[(0, 5)], anchor=Anchor((0, 5)))

    X, y = rare_class(0, 800)
    assert chosen(X, y, estimator="logistic", priors=[Misleading()], max_evaluations=300) == {"x0", "x1", "x2"}


@pytest.mark.parametrize("seed", range(6))
def test_every_start_meets_the_constraints(seed):
    rng = np.random.default_rng(seed)
    X, y = make_classification(60, int(rng.choice([20, 200])), n_informative=6, random_state=seed)
    costs, least = rng.integers(1, 4, X.shape[1]).tolist(), int(rng.integers(1, 4))
    limits = {"min_features": least, "max_features": least + 3, "feature_costs": costs, "max_cost": 14}
    problem = EvolutionarySelector(include=[9], feature_groups=[[0, 1]], random_state=0, **limits).pose(X, y)
    assert problem.validator
    for start in [*problem.prior.starts, *problem.anchor.in_folds]:
        columns = set(problem.space.columns(start))
        assert least <= len(start) <= least + 3
        assert 9 in columns
        assert (0 in columns) == (1 in columns)
        assert sum(costs[column] for column in columns) <= 14


@pytest.mark.parametrize("method", ["elastic_net", "forward", "kernel", "boosting"])
def test_each_method_finds_plain_features(method):
    X = np.random.default_rng(0).normal(size=(200, 60))
    problem = EvolutionarySelector(random_state=0).pose(X, X[:, 5] + X[:, 40] > 0)
    assert set(make("prior", method).suggest(problem).orders[0][:2]) == {5, 40}


@pytest.mark.parametrize("estimator", [make("classifier", "auto"), RandomForestClassifier(5, random_state=0)])
def test_cross_val_subsets_is_exact_where_a_search_has_a_stand_in(estimator):
    X, y = make_classification(90, 5, random_state=0)
    (ours,) = cross_val_subsets(estimator, X, y, [[1, 1, 1, 0, 0]], cv=KFold(3))
    np.testing.assert_allclose(np.mean(ours), cross_val_score(estimator, X[:, :3], y, cv=KFold(3)).mean())


def test_a_filter_sees_a_category_whose_codes_say_nothing():
    rng = np.random.default_rng(0)
    ward = np.tile(list("abcdefg"), 40)
    y = np.isin(ward, list("bdf")) ^ (rng.random(280) < 0.1)
    X = pd.DataFrame({"weak": y + rng.normal(0, 2, 280), "other": rng.choice(list("abcdefg"), 280), "ward": ward})
    assert EvolutionarySelector().pose(X, y).ranking() == [2, 0, 1]


def test_another_choice_drops_the_settings_of_the_first():
    selector = EvolutionarySelector(random_state=0).fit(*rare_class(0))
    assert selector.with_choice("best").estimator_.blend
    assert selector.with_choice(1).estimator_.blend is None
