import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import hinge_loss, make_scorer
from sklearn.model_selection import KFold, cross_val_score

from evosift import EvolutionarySelector, Problem, evaluate, make
from evosift.genetic import Space
from evosift.scoring import make_splits

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 8))
LINEAR = X[:, 1] - X[:, 5] + 0.5 * RNG.normal(size=300)
FOLDS = KFold(2, shuffle=True, random_state=0)


def study(table, target, classifier="euclidean", **options):
    selector = EvolutionarySelector(classifier, max_features=2, max_evaluations=20, cv=2, random_state=0)
    return evaluate(selector, table, target, cv=FOLDS, **options)


def posed(table, target, space=None, weights=None, scoring=None):
    regression = target.dtype.kind == "f"
    splits = make_splits(3, table, target, stratify=not regression)
    estimator = Ridge() if regression else LogisticRegression()
    return Problem(estimator, table, target, splits, scoring, space or Space(table.shape[1]), weights=weights)


def test_on_a_linear_target_both_match_scikit_learns_models():
    found = study(X, LINEAR, Ridge()).baselines
    for name, columns in [("reference", slice(None)), ("elastic_net", [1, 5])]:
        expected = cross_val_score(Ridge(), X[:, columns], LINEAR, cv=FOLDS).mean()
        assert found[name].score == pytest.approx(expected, abs=0.02)


def test_the_reference_finds_what_no_linear_model_can_and_prices_the_subset():
    result = study(X, (np.abs(X[:, 2]) > 0.7) * 1)
    reference, net = result.baselines["reference"], result.baselines["elastic_net"]
    assert reference.score > 0.93 > 0.7 > net.score
    assert (reference.subset_cost, net.subset_cost) == (pytest.approx(reference.score - result.estimate.score), None)
    assert any("clearly worse than a linear or boosted model" in caution for caution in result.cautions)


@pytest.mark.parametrize(
    "scoring",
    [
        "roc_auc",
        "neg_log_loss",
        make_scorer(hinge_loss, greater_is_better=False, response_method="decision_function"),
        lambda model, table, labels: model.score(table, labels),
    ],
)
def test_any_scorer_will_do(scoring):
    found = study(X, np.where(LINEAR > 0, "ill", "well"), LogisticRegression(), scoring=scoring).baselines
    assert min(found["reference"].score, found["elastic_net"].score) > found["majority"].score + 0.2


def test_the_elastic_net_keeps_the_constraints_and_counts_a_group_once():
    def columns(size, **limits):
        return make("baseline", "elastic_net").fit(posed(X, LINEAR + X[:, 6] / 3, Space(**limits)), size).columns

    assert columns(3, n_units=8) == [1, 5, 6]
    assert columns(3, n_units=8, required=(0,)) == [0, 1, 5]
    assert columns(2, n_units=8, costs=[1, 9, 1, 1, 1, 1, 1, 1], max_cost=3) == [5, 6]
    assert columns(2, n_units=4, members=[(0,), (1, 5), (2, 3), (6,)]) == [1, 5, 6]


@pytest.mark.parametrize("name", ["reference", "elastic_net"])
def test_a_column_that_was_left_out_stays_out(name):
    space = Space(7, members=[(column,) for column in range(8) if column != 1])
    fitted = make("baseline", name).fit(posed(X, LINEAR, space), 2)
    assert 5 in fitted.columns
    assert 1 not in fitted.columns


@pytest.mark.parametrize("name", ["reference", "elastic_net"])
def test_the_heavy_rows_decide(name):
    is_heavy = np.arange(300) < 100
    fitted = make("baseline", name).fit(posed(X, np.where(is_heavy, X[:, 0], X[:, 3]), weights=is_heavy + 1e-3), 1)
    assert fitted.model.score(X[:, fitted.columns], X[:, 0]) > 0.9


def test_a_category_counts_whatever_the_order_of_its_levels():
    frame = pd.DataFrame(X).add_prefix("x").assign(site=np.tile(list("abc"), 100))
    frame.iloc[::7, 0] = np.nan
    fitted = make("baseline", "elastic_net").fit(posed(frame, (frame.site == "b").to_numpy() + X[:, 1] / 5), 1)
    assert fitted.columns == [8]


def test_a_wide_sparse_table_is_never_made_dense():
    labels = np.arange(600) % 2
    noise = sparse.random_array((600, 500_000), density=2e-5, rng=0)
    table = sparse.hstack([sparse.csc_array(labels[:, None] * 1.0), noise], format="csc")
    fitted = make("baseline", "reference").fit(posed(table, labels), 1)
    assert fitted.model.score(sparse.eye_array(2, 500_001, format="csr"), [1, 0]) == 1
