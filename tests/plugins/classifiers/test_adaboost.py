import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_wine
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import AdaBoostClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from evosift import InputError, make
from evosift.scoring import Subsets, Validator, make_splits


def boost(**options):
    return make("classifier", "adaboost", **options)


@parametrize_with_checks([boost(), boost(pool="hyperplanes", pool_size=50), boost(pool=["euclidean", "fda"])])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("load", [load_breast_cancer, load_wine])
def test_stumps_equal_scikit_learn_s(load):
    X, y = load(return_X_y=True)
    ours, theirs = boost(n_rounds=25).fit(X, y), AdaBoostClassifier(n_estimators=25, random_state=0).fit(X, y)
    np.testing.assert_allclose(ours.errors_, theirs.estimator_errors_)
    np.testing.assert_allclose(2 * ours.alphas_, theirs.estimator_weights_)
    np.testing.assert_allclose(ours.staged_errors(X, y), 1 - np.array(list(theirs.staged_score(X, y))))


@given(seed=st.integers(0, 2**16), n_classes=st.integers(2, 4), levels=st.sampled_from([2, 5, 1000]))
def test_each_round_takes_the_stump_with_the_least_error(seed, n_classes, levels):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(0, levels, (25, 3)) * 0.1, np.arange(25) % n_classes
    model, weights = boost(n_rounds=5, criterion="error").fit(X, y), np.full(25, 1 / 25)
    for column, threshold, labels, error, alpha in zip(
        model.members_, model.thresholds_, model.side_codes_, model.errors_, model.alphas_, strict=True
    ):
        sides = [values > cut for values in X.T for cut in np.unique(values)[:-1]]
        right = [sum(np.bincount(y[rows], weights[rows]).max() for rows in (side, ~side)) for side in sides]
        wrong = labels[(X[:, column] > threshold) * 1] != y
        assert weights[wrong].sum() == pytest.approx(error) == pytest.approx(1 - max(right))
        assert alpha == pytest.approx(np.log((1 - error) / error * (n_classes - 1)) / 2)
        weights = weights * np.exp(2 * alpha * wrong)
        weights /= weights.sum()


def test_a_perfect_member_ends_boosting():
    X, y = np.array([[1.0], [1.0], [np.nextafter(1, 2)]]), list("aab")
    for model in (boost(), boost(pool=[DummyClassifier(), {"name": "nn", "k": 1}])):
        model.fit(X, y)
        assert model.errors_.tolist() == [0]
        assert model.predict(X).tolist() == y
        assert np.isfinite(model.predict_proba(X)).all()


@pytest.mark.parametrize("pool", ["stumps", [DummyClassifier(strategy="constant", constant="a")]])
def test_with_no_useful_member_the_frequencies_decide(pool):
    model = boost(pool=pool).fit(np.ones((4, 2)), list("abbb"))
    assert len(model.alphas_) == 0
    np.testing.assert_allclose(model.predict_proba([[0, 5]]), [[0.25, 0.75]])


def test_members_leave_the_pool_unless_reused():
    data = make("dataset", "shapes")
    once, again = (boost(pool="hyperplanes", pool_size=8, reuse=reuse).fit(data.X, data.y) for reuse in (False, True))
    assert len(set(once.members_)) == len(once.members_) <= 8 < len(again.members_)


def test_held_out_error_on_shapes_falls_as_the_pool_grows():
    errors = []
    for seed in range(30):
        data = make("dataset", "shapes", seed=seed)
        models = [boost(pool="hyperplanes", pool_size=size, random_state=seed) for size in (5, 10, 15, 20)]
        errors.append([1 - m.fit(data.X[:100], data.y[:100]).score(data.X[100:], data.y[100:]) for m in models])
    assert (np.diff(np.mean(errors, axis=0)) < 0).all()


def test_a_frozen_member_is_not_refitted():
    X, y = load_wine(return_X_y=True)
    y = np.array(list("cab"))[y]
    tree = DecisionTreeClassifier(max_depth=2, random_state=0).fit(X[::3], y[::3])
    assert (boost(pool=[FrozenEstimator(tree)]).fit(X, y).predict(X) == tree.predict(X)).all()
    with pytest.raises(InputError, match="predicts"):
        boost(pool=[FrozenEstimator(tree)]).fit(X[y != "a"], y[y != "a"])


@pytest.mark.parametrize(
    ("pool", "message"), [([], "empty"), (["fad"], "Did you mean"), ([{"k": 1}], "no name"), ([3], "no classifier")]
)
def test_bad_pools_are_refused(pool, message):
    with pytest.raises(InputError, match=message):
        boost(pool=pool).fit([[0], [1]], [0, 1])


@pytest.mark.filterwarnings("ignore:Number of classes in training fold")
@pytest.mark.parametrize("pool", ["stumps", "hyperplanes"])
def test_evaluator_equals_the_estimator(pool):
    X, y = load_wine(return_X_y=True)
    X[:, 0], y[5] = 0, 3
    model, cv = boost(pool=pool, n_rounds=10), KFold(3, shuffle=True, random_state=0)
    validator = Validator(model, sparse.csc_array(X), y, make_splits(cv, X, y), "accuracy", None)
    subsets, rows = [[0], [0, 3, 4], list(range(13))], validator.data.test_rows
    answer = validator.evaluator(Subsets.of(subsets), soft=True, probabilities=True)
    for number, columns in enumerate(subsets):
        table = cross_val_predict(clone(model), X[:, columns], y, cv=cv, method="predict_proba")[rows]
        np.testing.assert_allclose(answer.probabilities[number], table)
        np.testing.assert_allclose(answer.shares[number], table[np.arange(len(rows)), y[rows]])
        assert (answer.predictions[number] == table.argmax(axis=1)).all()


@pytest.mark.parametrize("pool", ["stumps", "hyperplanes"])
def test_many_rows_are_predicted_in_bounded_memory(pool):
    X = np.random.default_rng(0).normal(size=(100_000, 2))
    model = make("classifier", "adaboost", pool=pool, n_rounds=200).fit(X[:200], X[:200].sum(axis=1) > 0)
    tracemalloc.start()
    predicted = model.predict(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50e6
    np.testing.assert_array_equal(predicted[-500:], list(model.staged_predict(X[-500:]))[-1])
