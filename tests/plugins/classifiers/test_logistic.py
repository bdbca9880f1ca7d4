import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict, cross_val_score, cross_validate
from sklearn.preprocessing import scale

from evosift import InputError, cross_val_subsets
from evosift.scoring import Subsets, Validator, make_splits
from evosift.testing import check_evaluator

FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)
X, y = load_breast_cancer(return_X_y=True)


def strength(C):
    return {"alpha": 1 / C} if "alpha" in LogisticRegression().get_params() else {"C": C}


def evaluator_of(model, X, y, scoring=None):
    return Validator(model, X, y, make_splits(FOLDS, X, y), scoring, None).evaluator


@pytest.mark.parametrize("options", [{}, {"class_weight": "balanced", **strength(0.1)}, {"fit_intercept": False}])
def test_the_contract(options):
    check_evaluator(LogisticRegression(**options))


@settings(max_examples=25)
@given(
    seed=st.integers(0, 2**16),
    n_classes=st.integers(2, 5),
    width=st.integers(1, 40),
    C=st.sampled_from([0.01, 1, 10]),
    class_weight=st.sampled_from([None, "balanced"]),
    rounded=st.booleans(),
)
def test_answers_equal_scikit_learns(seed, n_classes, width, C, class_weight, rounded):
    X, y = make_classification(
        120, 40, n_informative=5, n_classes=n_classes, weights=[0.4] * (n_classes < 3) or None, random_state=seed
    )
    X = X.round() if rounded else X
    model = LogisticRegression(**strength(C), class_weight=class_weight, max_iter=500)
    answer = evaluator_of(model, X, y)(Subsets.of([range(width)]), soft=False, probabilities=True)
    order = np.concatenate([test for _, test in FOLDS.split(X, y)])
    table = cross_val_predict(model, X[:, :width], y, cv=FOLDS, method="predict_proba")[order]
    np.testing.assert_allclose(answer.probabilities[0], table, atol=1e-5)
    np.testing.assert_array_equal(answer.predictions[0], cross_val_predict(model, X[:, :width], y, cv=FOLDS)[order])


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc", "neg_log_loss"])
def test_real_and_binary_columns_are_scored_alike_without_a_refit(scoring, container, monkeypatch):
    table = np.hstack([scale(X), scale(X) > 0])
    masks = np.random.default_rng(0).random((8, 60)) < 0.15
    masks[:4, :30], masks[:, 30] = False, True
    expected = [cross_val_score(LogisticRegression(), table[:, m], y, cv=FOLDS, scoring=scoring).mean() for m in masks]
    fits, fit = [], LogisticRegression.fit
    monkeypatch.setattr(LogisticRegression, "fit", lambda self, *given: fits.append(1) or fit(self, *given))
    found = cross_val_subsets(LogisticRegression(), container(table), y, masks, cv=FOLDS, scoring=scoring)
    np.testing.assert_allclose(found, expected)
    assert len(fits) == 1  # The trial.


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("C", [1e4, 1e8])
def test_a_weak_penalty_is_scored_alike(C):
    """Its log-odds reach thousands, where probabilities are 0 or 1, and its long fits magnify rounding."""
    model, table = LogisticRegression(**strength(C)), scale(X)
    masks = np.random.default_rng(0).random((12, 30)) < np.linspace(0.3, 1, 12)[:, None]
    scorers = ["accuracy", "roc_auc", "average_precision", "neg_brier_score"]
    expected = [cross_validate(model, table[:, mask], y, cv=FOLDS, scoring=scorers) for mask in masks]
    for scoring in scorers:
        assert evaluator_of(model, table, y, scoring)
        found = cross_val_subsets(model, table, y, masks, cv=FOLDS, scoring=scoring)
        np.testing.assert_allclose(found, [scores[f"test_{scoring}"].mean() for scores in expected], atol=1e-7, rtol=0)


def test_a_fit_that_does_not_converge_is_left_to_scikit_learn():
    assert evaluator_of(LogisticRegression(), X, y) is None
    table, masks = scale(X), [np.arange(30) % 2 == 1]
    table[:, 1::2] = X[:, 1::2]  # The trial reads the even columns.
    assert evaluator_of(LogisticRegression(), table, y)
    with pytest.warns(ConvergenceWarning):
        expected = cross_val_score(LogisticRegression(), table[:, masks[0]], y, cv=FOLDS).mean()
    with pytest.warns(ConvergenceWarning):
        assert cross_val_subsets(LogisticRegression(), table, y, masks, cv=FOLDS) == pytest.approx([expected])


@pytest.mark.parametrize("options", [{"solver": "newton-cg"}, {"class_weight": {0: 2, 1: 1}}, {"warm_start": True}])
def test_other_settings_are_refitted(options):
    assert evaluator_of(LogisticRegression(**options), scale(X), y) is None


@pytest.mark.parametrize("options", [{"C": 0}, {"C": -1}, {"C": "1"}, {"tol": -1}, {"max_iter": 2.5}])
def test_a_bad_setting_is_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        cross_val_subsets(LogisticRegression(**options), scale(X), y, [[True] * 30])
