"""The linear and kernel models and their blend, against scikit-learn."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, make_classification, make_friedman1, make_moons
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

from evosift import InputError, make

NAMES = ["logistic", "kernel", "auto"]


def model(name, regression=False, **options):
    classifier = make("classifier", name).set_params(**options)
    return classifier.as_regressor() if regression else classifier


@pytest.mark.parametrize("n_columns", [4, 400])
def test_logistic_is_scikit_learns(n_columns):
    X, y = make_classification(
        150, n_columns, n_informative=3, n_redundant=0, n_classes=3, n_clusters_per_class=1, random_state=0
    )
    weights = np.random.default_rng(0).uniform(0.2, 1.8, 150)
    weights, Z = weights / weights.mean(), StandardScaler().fit_transform(X)
    theirs = LogisticRegression(C=0.1, tol=1e-8, max_iter=1000).fit(Z, y, weights).predict_proba(Z)
    np.testing.assert_allclose(
        model("logistic", penalty=10).fit(X * 7 + 3, y, weights).predict_proba(X * 7 + 3), theirs, atol=5e-3
    )


def test_ridge_is_scikit_learns():
    X, y = make_friedman1(80, random_state=0)
    Z = StandardScaler().fit_transform(X)
    np.testing.assert_allclose(model("logistic", True, penalty=3).fit(X, y).predict(X), Ridge(3).fit(Z, y).predict(Z))


@pytest.mark.parametrize("n_rows", [200, 1500], ids=["among the rows", "among the features"])
@pytest.mark.parametrize(("frequencies", "tolerance"), [(512, 0.05), (None, 0.1)])  # Five columns get 160 by default.
def test_the_kernel_model_is_near_the_exact_one(n_rows, frequencies, tolerance):
    X, y = make_friedman1(n_rows + 200, 5, noise=1, random_state=0)
    S = np.arcsinh(StandardScaler().fit(X[200:]).transform(X))
    exact = KernelRidge(0.3, kernel="rbf", gamma=0.5 / S[200:].var(axis=0).sum()).fit(S[200:], y[200:] - y[200:].mean())
    ours = model("kernel", True, gamma=0.5, penalty=0.3, frequencies=frequencies).fit(X[200:], y[200:]).predict(X[:200])
    assert np.std(ours - exact.predict(S[:200])) < tolerance * y.std()


@pytest.mark.parametrize("name", NAMES)
def test_probabilities_are_calibrated(name):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6000, 4))
    truth = 1 / (1 + np.exp(1.5 - X[:, 0] - X[:, 1]))
    y = rng.random(6000) < truth
    shares = model(name).fit(X[:1500], y[:1500]).predict_proba(X[1500:])[:, 1]
    assert log_loss(y[1500:], shares) < log_loss(y[1500:], truth[1500:]) + 0.02
    for quarter in np.array_split(np.argsort(shares), 4):
        assert shares[quarter].mean() == pytest.approx(truth[1500:][quarter].mean(), abs=0.05)


@pytest.mark.parametrize("name", NAMES)
def test_a_gap_and_a_category_are_features(name):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"dose": rng.normal(size=300), "ward": rng.choice(["a", "b", "c"], 300)})
    X.loc[::3, "dose"] = np.nan
    y = X.dose.isna() | (X.ward == "b")
    fitted = model(name).fit(X[:200], y[:200])
    assert fitted.score(X[200:], y[200:]) == 1
    assert fitted.predict(pd.DataFrame({"dose": [np.nan], "ward": ["new"]})).tolist() == [True]


def test_auto_takes_the_model_that_suits_the_data():
    X, y = make_moons(600, noise=0.15, random_state=0)
    assert "logistic" not in model("auto").fit(X, y).describe()
    X = np.random.default_rng(0).normal(size=(600, 6))
    assert model("auto", True).fit(X, X @ np.arange(6)).describe() == "ridge regression"
    assert model("auto", True).fit(X, 1.0 * (X[:, 0] > 0) + (X[:, 1] > 1)).describe() == "boosted trees"


def test_the_default_keeps_no_training_rows():
    X, y = make_classification(8000, 10, random_state=0)
    blend = {"logistic": {}, "kernel": {}, "boosting": {"rounds": 10, "depth": 3}}
    few, many = (pickle.dumps(model("auto", blend=blend).fit(X[:n], y[:n])) for n in (1000, 8000))
    assert len(many) < 1.1 * len(few)
    assert X[0].tobytes() not in many


def test_equal_priors_find_a_rare_class():
    X, y = make_classification(4000, 5, weights=[0.93], class_sep=0.6, random_state=0)
    plain, equal = (model("auto", priors=priors).fit(X[:800], y[:800]).predict(X[800:]) for priors in ("data", "equal"))
    assert equal[y[800:] == 1].mean() > plain[y[800:] == 1].mean() + 0.1


def test_an_unknown_member_is_refused():
    with pytest.raises(InputError, match="kernel"):
        model("auto", blend={"kernal": {}}).fit(*load_iris(return_X_y=True))


@pytest.mark.parametrize("regression", [False, True])
@pytest.mark.parametrize("name", NAMES)
def test_scikit_learns_checks(name, regression):
    # Folds, bins and the scale of a column count rows, so a weight of 2 is not quite two rows.
    unmet = {f"check_sample_weight_equivalence_on_{kind}_data": "" for kind in ("dense", "sparse")}
    for estimator, check in estimator_checks_generator(model(name, regression), expected_failed_checks=unmet):
        if check.func.__name__ not in {*unmet, "check_array_api_input"}:
            check(estimator)


@pytest.mark.parametrize("spread", [1, 1e-3, 1e-6, 0])
def test_the_kernel_of_nearly_constant_columns_is_right(spread):
    from scipy.spatial.distance import cdist

    from evosift_plugins.classifiers.tabular.kernel import radial_kernel

    rows = (spread * np.random.default_rng(0).normal(size=(50, 3)) - 0.3).astype(np.float32)
    gamma = 1 / (rows.var(axis=0).sum() or 1)
    exact = np.exp(-gamma * cdist(rows, rows, "sqeuclidean"))
    np.testing.assert_allclose(radial_kernel(rows, rows, gamma), exact, atol=1e-4)
