from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import make_classification
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import fbeta_score, make_scorer
from sklearn.model_selection import (
    FixedThresholdClassifier,
    GroupKFold,
    KFold,
    RepeatedStratifiedKFold,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
    cross_val_score,
)
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from evosift import InputError, cross_val_subsets
from evosift.scoring import Subsets, Validator, make_splits

X, y = make_classification(90, 6, n_informative=3, weights=[0.7], random_state=0)
MASKS = np.array([[1, 0, 1, 0, 0, 1], [0, 1, 0, 0, 0, 0], [1, 1, 1, 1, 1, 1]], bool)
GROUPS = np.arange(90) % 6


def width(estimator, X, y):
    return X.shape[1] + estimator.score(X, y)


@pytest.mark.filterwarnings("ignore:The groups parameter is ignored")
@pytest.mark.parametrize(
    "cv",
    [GroupKFold(3), RepeatedStratifiedKFold(n_splits=2, n_repeats=2, random_state=0), TimeSeriesSplit(2)],
)
@pytest.mark.parametrize(
    ("estimator", "scoring"),
    [
        (LogisticRegression(), "accuracy"),
        (LogisticRegression(), "neg_log_loss"),
        (SVC(), "roc_auc"),
        (DecisionTreeClassifier(random_state=0), "balanced_accuracy"),
        (KNeighborsClassifier(), make_scorer(fbeta_score, beta=2, pos_label=0)),
        (KNeighborsClassifier(), "average_precision"),
        (KNeighborsClassifier(), width),
        (Ridge(), None),
        (Ridge(solver="svd"), "neg_mean_absolute_error"),
        (Ridge(), "neg_mean_squared_error"),
    ],
)
def test_scores_equal_cross_val_score(estimator, scoring, cv):
    settings = {"cv": cv, "groups": GROUPS, "scoring": scoring}
    expected = [cross_val_score(estimator, X[:, mask], y, **settings).mean() for mask in MASKS]
    np.testing.assert_allclose(cross_val_subsets(estimator, X, y, MASKS, **settings), expected)


@pytest.mark.parametrize("estimator", ["nn", LogisticRegression(), SVC()])
def test_jobs_and_containers_do_not_change_scores(estimator):
    masks = np.random.default_rng(0).random((12, 6)) < 0.6
    masks[:, 0] = True
    serial = cross_val_subsets(estimator, X, y, masks)
    np.testing.assert_array_equal(cross_val_subsets(estimator, X, y, masks, n_jobs=2), serial)
    for table in (pd.DataFrame(X), sparse.coo_matrix(X), X.tolist()):
        np.testing.assert_allclose(cross_val_subsets(estimator, table, y, masks), serial)


@pytest.mark.parametrize(
    ("numbers", "text"),
    [
        (["a", "b"], ["c"]),
        ([0, 1], [2]),
        (slice("a", "b"), [False, False, True]),
        (make_column_selector(dtype_include="number"), make_column_selector(dtype_exclude="number")),
    ],
)
def test_a_column_transformer_keeps_its_meaning_on_a_subset(numbers, text):
    frame = pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": np.where(X[:, 2] > 0, "up", "down")})

    def model(numbers, text):
        columns = make_column_transformer((StandardScaler(), numbers), (OneHotEncoder(), text))
        return make_pipeline(columns, LogisticRegression())

    found = cross_val_subsets(model(numbers, text), frame, y, [[0, 1, 1], [1, 0, 0]], cv=KFold(3))
    expected = [cross_val_score(model(*kept), frame, y, cv=KFold(3)).mean() for kept in [(["b"], ["c"]), (["a"], [])]]
    np.testing.assert_allclose(found, expected)


def test_nan_is_refused_unless_the_estimator_takes_it():
    gaps = X.copy()
    gaps[3, 4] = np.nan
    with pytest.raises(InputError, match="Column 4 holds NaN"):
        cross_val_subsets("nn", gaps, y, MASKS[:1])
    model = HistGradientBoostingClassifier(max_iter=3)
    expected = cross_val_score(model, gaps, y, cv=KFold(2)).mean()
    assert cross_val_subsets(model, gaps, y, MASKS[2:], cv=KFold(2)) == pytest.approx([expected])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": np.zeros(90)}, "only one class"),
        ({"y": X[:, 0]}, "continuous"),
        ({"y": np.r_[np.nan, y[1:]]}, "target of row 0"),
        ({"y": np.round(X[:, 0] * 1000)}, "looks continuous"),
        ({"y": np.where(y, "M", "R"), "scoring": "f1"}, "use 'f1:R' or 'f1:M'"),
        ({"y": np.where(y, "M", "R"), "scoring": "average_precision:X"}, "Choices: M, R"),
        ({"y": np.arange(90) % 3, "scoring": "f1:2"}, "use f1_macro"),
        ({"scoring": "accuracy:1"}, "Choices: f1:CLASS"),
        ({"y": np.arange(90) % 3, "scoring": "roc_auc"}, "use roc_auc_ovr"),
        ({"y": np.r_[2, y[1:]], "scoring": "neg_log_loss"}, "2 is missing from one"),
        ({"X": pd.DataFrame(X[:, :5]).assign(site="a")}, "'site' holds text"),
        ({"y": y[:5]}, "5 labels for 90 rows"),
        ({"masks": np.zeros((1, 6), bool)}, "selects no column"),
        ({"masks": [[0, 1, 2, 3, 4, 5]]}, "not column numbers"),
        ({"masks": [[True]]}, "6 booleans"),
        ({"cv": 1}, "2 folds or more"),
        ({"cv": "five"}, "number of folds"),
        ({"groups": np.zeros(90)}, "at least 2 groups"),
        ({"scoring": "acuracy"}, "Did you mean 'accuracy'"),
        ({"estimator": "knn"}, "Unknown classifier 'knn'"),
        ({"estimator": LogisticRegression(C=-1)}, "LogisticRegression failed on split 1"),
        ({"estimator": KNeighborsClassifier(80)}, "KNeighborsClassifier failed"),
    ],
)
def test_bad_input_names_its_cause(changes, message):
    with pytest.raises(InputError, match=message):
        cross_val_subsets(**{"estimator": "nn", "X": X, "y": y, "masks": MASKS} | changes)


@pytest.mark.parametrize(
    "estimator",
    [
        RandomForestClassifier(4, random_state=0),
        make_pipeline(StandardScaler(), KNeighborsClassifier(4, p=1)),
        DecisionTreeClassifier(max_depth=2, random_state=0),
        FixedThresholdClassifier(DecisionTreeClassifier(max_depth=2, random_state=0), threshold=0.9),
        LogisticRegression(solver="newton-cg", warm_start=True, max_iter=1, tol=1),
    ],
)
def test_soft_answers_are_those_of_a_fresh_estimator(estimator):
    labels, splits = np.array(["b", "a"])[y], make_splits(KFold(3), X, y)
    answer = Validator(estimator, X, labels, splits, None, None)(Subsets.of([range(6)]), soft=True).held_out
    np.testing.assert_array_equal(answer.predictions[0], cross_val_predict(estimator, X, labels, cv=KFold(3)) == "b")
    table = cross_val_predict(estimator, X, labels, cv=KFold(3), method="predict_proba")
    np.testing.assert_allclose(answer.shares[0], table[np.arange(90), 1 - y])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.UndefinedMetricWarning", "ignore:A single label was found")
@pytest.mark.parametrize("estimator", [KNeighborsClassifier(3), GaussianNB(), LogisticRegression(), SVC()])
@pytest.mark.parametrize(
    ("scoring", "labels"),
    [
        *product(["f1", "precision", "recall", "jaccard", "roc_auc"], [[0, 1], [1, 2]]),
        *product(["f1_macro", "precision_weighted", "recall_macro", "jaccard_macro", "f1_micro"], ["ab", "dbca"]),
        *product(["matthews_corrcoef", "neg_log_loss", "roc_auc_ovr"], ["ab", "dbca"]),
    ],
)
def test_scorers_with_a_formula_equal_scikit_learns(scoring, labels, estimator):
    needs_probabilities = scoring in ("neg_log_loss", "roc_auc_ovr")
    rows = np.array(list(labels))[np.argsort(np.argsort(X[:, 0] + X[:, 1])) * len(labels) // 90]
    cv = StratifiedKFold(3) if needs_probabilities or scoring == "roc_auc" else KFold(18)  # Folds that lack classes.
    if needs_probabilities and isinstance(estimator, SVC):
        with pytest.raises(InputError, match="predict_proba"):
            cross_val_subsets(estimator, X, rows, MASKS, cv=cv, scoring=scoring)
        return
    expected = [cross_val_score(estimator, X[:, mask], rows, cv=cv, scoring=scoring).mean() for mask in MASKS[:2]]
    np.testing.assert_allclose(cross_val_subsets(estimator, X, rows, MASKS[:2], cv=cv, scoring=scoring), expected)


@pytest.mark.parametrize("estimator", [KNeighborsClassifier(3), LogisticRegression(), LinearDiscriminantAnalysis()])
@pytest.mark.parametrize("name", ["f1", "precision", "recall", "jaccard", "average_precision", "neg_brier_score"])
@pytest.mark.parametrize(("labels", "typed"), [(["no", "Yes"], "yes"), (["no", "yes"], "no"), ([1.0, 2.0], "2")])
def test_a_named_positive_class_scores_as_if_it_were_labelled_1(estimator, name, labels, typed):
    rows, cv = np.array(labels)[y], list(StratifiedKFold(3).split(X, y))
    ones = 1 - y if typed == "no" else y
    expected = [cross_val_score(estimator, X[:, mask], ones, cv=cv, scoring=name).mean() for mask in MASKS]
    np.testing.assert_allclose(cross_val_subsets(estimator, X, rows, MASKS, cv=cv, scoring=f"{name}:{typed}"), expected)
    np.testing.assert_allclose(cross_val_subsets(estimator, X, ones, MASKS, cv=cv, scoring=name), expected)
    refitted = cross_val_subsets(make_pipeline(estimator), X, rows, MASKS, cv=cv, scoring=f"{name}:{typed}")
    np.testing.assert_allclose(refitted, expected)
