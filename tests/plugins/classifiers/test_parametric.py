import tracemalloc
import warnings

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist
from scipy.special import softmax
from sklearn.base import clone, is_regressor
from sklearn.datasets import load_diabetes, load_digits, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LinearRegression, Ridge, RidgeClassifier
from sklearn.model_selection import KFold, RepeatedKFold, ShuffleSplit, TimeSeriesSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import NearestCentroid
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from evosift import InputError, cross_val_subsets, make
from evosift.scoring import FoldedData, Subsets, Validator, make_splits
from evosift.testing import check_evaluator
from evosift_plugins.classifiers.parametric import evaluator as evaluator_module
from evosift_plugins.classifiers.parametric.predictions import held_out

OWN = [make("classifier", name) for name in ("euclidean", "mahalanobis", "fda")]
FAST = [*OWN, make("classifier", "fda", priors="equal"), LinearDiscriminantAnalysis(), GaussianNB()]
LEAST_SQUARES = [RidgeClassifier(), RidgeClassifier(1e-6), Ridge(30), Ridge(1e-6), LinearRegression()]
DATA = [
    lambda rng, shape, y: rng.normal(size=shape) + y,
    lambda rng, shape, y: rng.integers(0, 2, shape) * 1.0,
    lambda rng, shape, y: rng.integers(0, 3, shape) * 0.1,
    lambda rng, shape, y: rng.normal(size=shape) * rng.integers(0, 2, shape[1]) + rng.choice([0, 0.1, 3]),
    lambda rng, shape, y: rng.normal(size=shape)[:, rng.integers(0, shape[1], shape[1])],
    lambda rng, shape, y: rng.normal(size=shape) * 10.0 ** rng.integers(-9, 9, shape[1]),
    lambda rng, shape, y: rng.normal(size=shape) + 10.0 ** rng.integers(2, 13),
    lambda rng, shape, y: rng.normal(size=(shape[0], 1)) + 1e-4 * rng.normal(size=shape),
    lambda rng, shape, y: np.hstack([y // 2, rng.normal(size=shape)[:, 1:]]),
    lambda rng, shape, y: (rng.random(shape) < 0.05) * 1.0,
]
SPLITTERS = [
    KFold(4, shuffle=True, random_state=0),
    RepeatedKFold(n_splits=2, n_repeats=2, random_state=0),
    ShuffleSplit(2, train_size=0.6, test_size=0.3, random_state=0),
    TimeSeriesSplit(2),
]


@parametrize_with_checks([*OWN, make("classifier", "gmm")])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [*FAST, make("classifier", "gmm")], ids=repr)
@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**16),
    draw=st.sampled_from(DATA),
    shape=st.tuples(st.integers(24, 90), st.integers(1, 14)),
    cv=st.sampled_from(SPLITTERS),
    kept=st.booleans(),
)
def test_evaluator_equals_the_estimator(estimator, seed, draw, shape, cv, kept):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.append(np.arange(shape[0] - 1) % rng.integers(2, 5), 4))  # Class 4 has one row.
    X = draw(rng, shape, y[:, None])
    splits, classes = make_splits(cv, X, y), np.unique(y)
    subsets = [np.arange(shape[1]), np.unique(rng.integers(0, shape[1], 3))]
    expected = []
    with warnings.catch_warnings(action="ignore"):
        for columns in subsets:
            for split in splits:
                try:
                    model = clone(estimator).fit(X[:, columns][split.train], y[split.train])
                except IndexError:
                    assert isinstance(estimator, LinearDiscriminantAnalysis)  # It needs a column that varies.
                    return
                rows, table = X[:, columns][split.test], np.zeros((len(split.test), len(classes)))
                table[:, np.isin(classes, model.classes_)] = model.predict_proba(rows)
                expected.append((model.predict(rows), table))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(evaluator_module, "_MOST_KEPT_CELLS", 2**24 if kept else -np.inf)
        validator = Validator(estimator, X, y, splits, "accuracy", None)
    answer = validator.evaluator(Subsets.of(subsets), soft=True, probabilities=True)
    labels, table = (np.concatenate(part) for part in zip(*expected, strict=True))
    np.testing.assert_array_equal(classes[answer.predictions.ravel()], labels)
    known = np.isfinite(table).all(axis=1)
    np.testing.assert_allclose(answer.probabilities.reshape(table.shape)[known], table[known], atol=1e-4)
    truth = validator.data.codes[validator.data.test_rows]
    np.testing.assert_array_equal(answer.shares, answer.probabilities[:, np.arange(len(truth)), truth])


@pytest.mark.parametrize(
    "estimator",
    [*FAST, LinearDiscriminantAnalysis(priors=[0.1] * 10), GaussianNB(priors=[0.1] * 10)],
    ids=repr,
)
def test_real_data_scores_as_in_scikit_learn_without_a_refit(estimator, monkeypatch):
    X, y = load_digits(return_X_y=True)
    masks = np.random.default_rng(0).random((3, 64)) < 0.3
    masks[0, 0] = True  # A blank pixel.
    cv = KFold(3, shuffle=True, random_state=0)
    expected = [cross_val_score(estimator, X[:, mask], y, cv=cv).mean() for mask in masks]
    monkeypatch.delattr(evaluator_module, "refit")
    np.testing.assert_allclose(cross_val_subsets(estimator, X, y, masks, cv=cv, n_jobs=2), expected)
    np.testing.assert_allclose(cross_val_subsets(estimator, sparse.csr_array(X), y, masks, cv=cv), expected)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("estimator", LEAST_SQUARES, ids=repr)
@settings(max_examples=60)
@given(
    seed=st.integers(0, 2**16),
    draw=st.sampled_from(DATA),
    shape=st.tuples(st.integers(12, 60), st.integers(1, 40)),
    cv=st.sampled_from(SPLITTERS),
    kept=st.booleans(),
)
def test_least_squares_equals_scikit_learn_on_collinear_and_wide_subsets(estimator, seed, draw, shape, cv, kept):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.arange(shape[0]) % rng.integers(2, 5))
    X = draw(rng, shape, y[:, None])
    y = y + rng.normal(100, 1, len(y)) if is_regressor(estimator) else y
    splits, subsets = make_splits(cv, X, y), [np.arange(shape[1]), np.unique(rng.integers(0, shape[1], 3))]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(evaluator_module, "_MOST_KEPT_CELLS", 2**24 if kept else -np.inf)
        answer = Validator(estimator, X, y, splits, None, None).evaluator(
            Subsets.of(subsets), soft=True, probabilities=False
        )
    expected = [
        clone(estimator).fit(X[:, columns][split.train], y[split.train]).predict(X[:, columns][split.test])
        for columns in subsets
        for split in splits
    ]
    np.testing.assert_allclose(answer.predictions.ravel(), np.concatenate(expected), rtol=1e-8, atol=1e-7)
    assert answer.shares is None


@pytest.mark.parametrize(
    ("estimator", "load", "scoring"),
    [
        (RidgeClassifier(), load_digits, "f1_macro"),
        (Ridge(0.1), load_diabetes, "r2"),
        (LinearRegression(), load_diabetes, "neg_median_absolute_error"),
    ],
    ids=["RidgeClassifier", "Ridge", "LinearRegression"],
)
def test_least_squares_needs_no_refit_on_real_data(estimator, load, scoring, monkeypatch):
    check_evaluator(estimator)
    X, y = load(return_X_y=True)
    masks = np.random.default_rng(0).random((3, X.shape[1])) < 0.5
    if estimator.get_params().get("alpha"):  # A ridge also takes copies, and more columns than rows.
        X, y, masks = np.tile(X[:60], 12), y[:60], np.tile(masks, 12)
        X, masks = X[:, :200], masks[:, :200]
    expected = [cross_val_score(estimator, X[:, mask], y, cv=KFold(3), scoring=scoring).mean() for mask in masks]
    monkeypatch.delattr(evaluator_module, "refit")
    np.testing.assert_allclose(cross_val_subsets(estimator, X, y, masks, cv=KFold(3), scoring=scoring), expected)


@pytest.mark.parametrize(
    ("estimator", "form"),
    [
        (LinearDiscriminantAnalysis("lsqr", "auto"), np.array),
        (type("Mine", (GaussianNB,), {})(), np.array),
        (RidgeClassifier(class_weight="balanced"), np.array),
        (make("classifier", "gmm", ridge=1e-6), np.array),
        (Ridge(0), np.array),
        (Ridge(solver="sag"), np.array),
        (Ridge(fit_intercept=False), np.array),
        (LinearRegression(positive=True), np.array),
        (Ridge(), sparse.csc_array),
    ],
)
def test_other_settings_and_subclasses_take_the_generic_path(estimator, form):
    X, y = load_wine(return_X_y=True)
    assert Validator(estimator, form(X), y, make_splits(3, X, y), None, None).evaluator is None


def test_probabilities_are_the_softmax_down_to_the_smallest_numbers():
    scores = np.vstack([np.zeros(4001), -np.append(np.geomspace(1e-9, 800, 4000), np.inf)])
    y = np.arange(4001) % 2
    data = FoldedData(None, y, np.arange(2), make_splits(2, y, y))
    found = held_out([scores.copy()], 1, data, soft=False, probabilities=True).probabilities[0]
    np.testing.assert_allclose(found, softmax(scores.T, axis=1), rtol=2e-15, atol=1e-323)


def test_classifiers_equal_their_definitions():
    X, y = load_wine(return_X_y=True)
    assert (OWN[0].fit(X, y).predict(X) == NearestCentroid().fit(X, y).predict(X)).all()
    for priors, given_priors in (("data", None), ("equal", [1 / 3] * 3)):
        ours = make("classifier", "fda", priors=priors, smoothing=1e-6).fit(X, y)
        theirs = LinearDiscriminantAnalysis("lsqr").fit(X, y)
        shift = 0 if given_priors is None else np.log(theirs.priors_)
        scores = theirs.decision_function(X) - shift
        np.testing.assert_allclose(np.diff(ours.class_scores(X)), np.diff(scores), atol=1e-4)
    distances = [
        cdist(X, X[y == c].mean(axis=0)[None], "mahalanobis", VI=np.linalg.inv(np.cov(X[y == c].T, ddof=0)))
        for c in range(3)
    ]
    ours = make("classifier", "mahalanobis", smoothing=1e-6).fit(X, y)
    np.testing.assert_allclose(-2 * ours.class_scores(X), np.hstack(distances) ** 2, rtol=1e-4)


@pytest.mark.parametrize("estimator", OWN, ids=repr)
def test_wide_data_needs_no_square_matrix(estimator):
    rng = np.random.default_rng(0)
    y = np.arange(40) % 2
    X = rng.normal(size=(40, 10_000)) + 0.5 * y[:, None]
    masks = np.vstack([np.ones(10_000, bool), np.arange(10_000) < 5])
    cross_val_subsets(estimator, X[:, :5], y, masks[1, :5])  # Compiling takes memory too.
    tracemalloc.start()
    scores = cross_val_subsets(estimator, X, y, masks, cv=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert scores[0] == 1
    assert peak < 100e6


def test_svm_and_import_paths_give_plain_estimators():
    machine = make("classifier", "svm", kernel="linear", C=2, priors="equal")
    assert machine.get_params() == SVC(kernel="linear", C=2, class_weight="balanced").get_params()
    bayes = make("classifier", "sklearn", estimator="sklearn.naive_bayes.GaussianNB", params={"var_smoothing": 1})
    assert type(bayes) is GaussianNB
    assert bayes.var_smoothing == 1


@pytest.mark.parametrize(
    ("path", "params", "message"),
    [
        ("sklearn.nothing.Here", None, "Cannot import"),
        ("not a path", None, "Cannot import"),
        ("builtins.dict", None, "not a scikit-learn estimator class"),
        ("sklearn.decomposition.PCA", None, "neither a classifier"),
        ("sklearn.svm.SVC", {"kernal": "rbf"}, "Did you mean 'kernel'"),
        ("sklearn.ensemble.VotingClassifier", None, "mend its params"),
    ],
)
def test_bad_import_paths_are_refused(path, params, message):
    with pytest.raises(InputError, match=message):
        make("classifier", "sklearn", estimator=path, params=params)


def test_catboost_is_built_by_its_path_and_leaves_no_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    params = {"iterations": 5, "learning_rate": 1, "verbose": 0, "thread_count": 1}
    model, y = make("classifier", "sklearn", estimator="catboost.CatBoostClassifier", params=params), np.arange(20) % 2
    assert model.fit(y[:, None], y).score(y[:, None], y) == 1
    assert not list(tmp_path.iterdir())


def test_a_function_is_never_called(tmp_path):
    with pytest.raises(InputError, match="not a scikit-learn estimator class"):
        make("classifier", "sklearn", estimator="os.mkdir", params={"path": str(tmp_path / "made")})
    assert not (tmp_path / "made").exists()
