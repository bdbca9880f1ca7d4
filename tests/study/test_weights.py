"""Row weights, in scores, in the search and in the estimate."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import config_context
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import accuracy_score, get_scorer, recall_score
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.validation import has_fit_parameter

from evosift import Dataset, EvolutionarySelector, InputError, compare, cross_val_subsets, evaluate, pipeline_for
from evosift.data.target import Target
from evosift.selection.relevance import explained_share

RNG = np.random.default_rng(0)
X = RNG.normal(size=(300, 5))
FEW = np.arange(300) % 4 == 0  # Column 1 decides in these rows, and column 0 in the others.
y = (np.where(FEW, X[:, 1], X[:, 0]) > 0).astype(int)
WEIGHTS = np.where(FEW, 30.0, 1.0)
FOLDS = KFold(3)
OF_CLASSES = ["accuracy", "balanced_accuracy", "f1", "recall_macro", "precision_weighted", "matthews_corrcoef"]
OF_CLASSES += ["roc_auc", "average_precision", "neg_log_loss", "neg_brier_score", "f1_micro"]


def one_feature(*estimator):
    return EvolutionarySelector(*estimator, max_features=1, random_state=0)


@given(
    st.integers(0, 1000), st.sampled_from([*OF_CLASSES, "roc_auc_ovr", "r2", "neg_mean_absolute_error"]), st.booleans()
)
def test_a_weighted_score_is_scikit_learns(seed, scoring, takes_weights):
    rng = np.random.default_rng(seed)
    weights, target = rng.exponential(size=300) * (rng.random(300) > 0.1), y
    estimator = LogisticRegression() if takes_weights else KNeighborsClassifier()
    if scoring == "roc_auc_ovr":
        target = y + (X[:, 2] > 1) * (2 - y)
    elif scoring not in OF_CLASSES:
        estimator, target = Ridge(), X[:, 0] + rng.normal(size=300)
    expected = []
    for train, test in FOLDS.split(X):
        train = train[weights[train] > 0]
        arguments = {"sample_weight": weights[train]} if has_fit_parameter(estimator, "sample_weight") else {}
        model = clone(estimator).fit(X[train, :2], target[train], **arguments)
        expected.append(get_scorer(scoring)(model, X[test, :2], target[test], sample_weight=weights[test]))
    found = cross_val_subsets(estimator, X, target, [[1, 1, 0, 0, 0]], cv=FOLDS, sample_weight=weights, scoring=scoring)
    assert found[0] == pytest.approx(np.mean(expected))


@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
@pytest.mark.parametrize("regression", [False, True])
def test_whole_weights_rank_columns_as_copies_of_rows_do(container, regression):
    counts = np.arange(300) % 3 + 1
    copied = explained_share(np.repeat(X, counts, axis=0), Target(np.repeat(y, counts), regression))
    assert explained_share(container(X), Target(y, regression, counts * 1.0)) == pytest.approx(copied)


@pytest.mark.parametrize(
    "estimator", ["auto", "nn", LogisticRegression(), make_pipeline(StandardScaler(), LogisticRegression())]
)
def test_the_search_follows_the_weights(estimator):
    assert one_feature(estimator).fit(X, y).selected_.columns == (0,)
    weighted = one_feature(estimator).fit(X, y, sample_weight=WEIGHTS)
    assert weighted.selected_.columns == (1,)
    assert any("without the weights" in note for note in weighted.notes_) == (estimator == "nn")


def test_routed_weights_reach_the_search_and_the_study_agrees():
    with config_context(enable_metadata_routing=True):
        scaler = StandardScaler().set_fit_request(sample_weight=True)
        model = make_pipeline(scaler, one_feature(), LogisticRegression().set_fit_request(sample_weight=True))
        assert clone(model).fit(X, y, sample_weight=WEIGHTS)[1].selected_.columns == (1,)
        expected = cross_val_predict(model, X, y, cv=FOLDS, params={"sample_weight": WEIGHTS})
        result = evaluate(model, X, y, sample_weight=WEIGHTS, cv=FOLDS)
    np.testing.assert_array_equal(result.predictions, expected)
    assert result.estimate.score == pytest.approx(accuracy_score(y, expected, sample_weight=WEIGHTS))
    assert result.classes[1].sensitivity == pytest.approx(recall_score(y, expected, sample_weight=WEIGHTS))


def test_rows_of_weight_zero_are_as_if_absent():
    spoilt = np.where(FEW, y, 1 - y)
    data = Dataset(X=X, y=spoilt, feature_names=tuple("abcde"), weights=FEW * 1.0)
    without = Dataset(X=X[FEW], y=y[FEW], feature_names=tuple("abcde"))
    found, expected = (evaluate(pipeline_for(d, one_feature()), d, refit=True) for d in (data, without))
    assert (found.selections, found.selected) == (expected.selections, ["b"])
    assert vars(found.estimate) == pytest.approx(vars(expected.estimate))
    assert found.baselines["filter"].score == pytest.approx(expected.baselines["filter"].score)


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy", "roc_auc"])
def test_the_interval_rests_on_the_rows_that_count_whatever_their_unit(scoring):
    def estimate(weights):
        return evaluate(KNeighborsClassifier(), X, y, sample_weight=weights, scoring=scoring).estimate

    heavy, even = estimate(WEIGHTS), estimate(None)
    assert vars(estimate(WEIGHTS * 1e6)) == pytest.approx(vars(heavy))
    assert heavy.high - heavy.low > 1.4 * (even.high - even.low)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: one_feature().fit(X, y, sample_weight=-WEIGHTS), "row 0 is -30"),
        (lambda: one_feature().fit(X, y, sample_weight=WEIGHTS[1:]), "299 weights for 300 rows"),
        (lambda: one_feature().fit(X, y, sample_weight=y), "Only one class"),
        (lambda: EvolutionarySelector(fitness="distance").fit(X, y, sample_weight=WEIGHTS), "takes no row weights"),
        (lambda: evaluate("nn", X, y, sample_weight=WEIGHTS, scoring=lambda m, X, y: 1), "takes no sample_weight"),
        (lambda: compare({"a": "nn", "b": "fda"}, X, y, sample_weight=WEIGHTS, test="binomial"), "every row alike"),
    ],
)
def test_weights_that_cannot_be_honoured_are_refused(call, words):
    with pytest.raises(InputError, match=words):
        call()
