from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import Lasso, LogisticRegression, PoissonRegressor, RidgeClassifier, SGDClassifier
from sklearn.preprocessing import QuantileTransformer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from evosift import Dataset, make
from evosift.model.formula import formula_of
from evosift.model.threshold import Threshold


def clinic(n_classes, n_rows=150):
    """A table whose columns have very different units, with a category and gaps. No classes means regression."""
    rng = np.random.default_rng(n_classes)
    z, site = rng.normal(size=(n_rows, 3)), rng.integers(3, size=n_rows)
    X = pd.DataFrame(z * [3, 1e-6, 1e7] + [2000, 0, 1e9], columns=["year", "dose", "income"])
    X["site"] = pd.Series(np.array(["a", "b", "c"])[site], dtype=object)
    X.loc[:9, "dose"], X.loc[5:19, "site"] = np.nan, np.nan
    sums = z @ [1, -1, 0.5] + site + rng.normal(size=n_rows)
    y = np.array(list("pqrs"))[pd.qcut(sums, n_classes, labels=False)] if n_classes else np.exp(sums / 4)
    task = "classification" if n_classes else "regression"
    return Dataset(X=X, y=y, feature_names=tuple(X.columns), text_columns=("site",), task=task)


def by_hand(formula, table):
    """Compute each outcome's sum from the rows of the table alone, cell by cell as a spreadsheet would."""
    lines, sums = [dict(zip(formula.header, row, strict=True)) for row in formula.rows], {}
    for line in lines:
        cells = table.get(line["feature"], pd.Series(0, table.index))
        listed = [other["level"] for other in lines if other["feature"] == line["feature"]]
        factor = {
            "intercept": lambda cell: 1,
            "per unit": lambda cell: 0 if pd.isna(cell) else cell,
            "if missing": pd.isna,
            "any other level": lambda cell, listed=listed: not pd.isna(cell) and cell not in listed,
        }.get(line["term"], lambda cell, line=line: cell == line["level"])
        outcome = line.get("class")
        sums[outcome] = sums.get(outcome, 0) + np.array([factor(cell) for cell in cells]) * line["coefficient"]
    return sums


def class_sums(model, X):
    sums = by_hand(formula_of(model), model.transform(X))
    return np.column_stack([sums.get(label, np.zeros(X.shape[0])) for label in model.classes_])


LINEAR_BLEND = make("classifier", "auto", blend={"logistic": {}})


@pytest.mark.filterwarnings("ignore:'site' has")
@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "classifier", ["logistic", LINEAR_BLEND, "fda", "euclidean", LogisticRegression(), LinearDiscriminantAnalysis()]
)
def test_the_table_gives_the_probabilities(classifier, n_classes, fitted):
    data = clinic(n_classes)
    model, X = fitted(data, classifier), data.X.copy()
    X.loc[30:33, "site"], X.loc[32:36, "year"] = "new", np.nan
    assert formula_of(model).link == "logit"
    np.testing.assert_allclose(softmax(class_sums(model, X), axis=1), model.predict_proba(X), atol=1e-8)


def test_unscaled_columns_far_from_zero_lose_nothing(fitted):
    data = clinic(2)
    model = fitted(data, "logistic", scale="none")
    np.testing.assert_allclose(softmax(class_sums(model, data.X), axis=1), model.predict_proba(data.X), atol=1e-8)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize("classifier", [RidgeClassifier(), SGDClassifier(loss="modified_huber", alpha=0.1)])
def test_scores_that_are_no_log_odds_get_no_odds_ratios(classifier, n_classes, fitted):
    data = clinic(n_classes)
    model = fitted(data, classifier)
    assert "odds_ratio" not in formula_of(model).header
    np.testing.assert_array_equal(model.classes_[class_sums(model, data.X).argmax(axis=1)], model.predict(data.X))


@pytest.mark.parametrize(
    ("regressor", "inverse"), [("logistic", np.array), (Lasso(0.1), np.array), (PoissonRegressor(), np.exp)]
)
def test_the_table_gives_the_values(regressor, inverse, fitted):
    data = clinic(0)
    model = fitted(data, regressor)
    np.testing.assert_allclose(inverse(by_hand(formula_of(model), data.X)[None]), model.predict(data.X), atol=1e-8)


def test_odds_ratios_are_those_of_a_fit_on_raw_columns(fitted):
    rng = np.random.default_rng(0)
    X = rng.normal([5, -2], [3, 0.5], (300, 2))
    y = X @ [0.4, -1] + rng.logistic(size=300) > 4
    exact = LogisticRegression(C=1e12, tol=1e-10)
    data = Dataset(X=X, y=y, feature_names=("a", "b"), reading={"missing": ["0"]})
    model = fitted(data, exact)
    expected = np.exp([*exact.fit(X, y).intercept_, *exact.coef_[0]])
    for positive, ratios in [(True, expected), (False, 1 / expected)]:
        rows = formula_of(replace(model, threshold=Threshold(positive, 0.3))).rows
        assert {row[0] for row in rows} == {positive}
        np.testing.assert_allclose([row[-1] for row in rows if row[3] != "if missing"], ratios, rtol=1e-5)


def test_extracted_features_and_sparse_columns_are_terms(fitted, shaped):
    signals = shaped("signals", (16,))
    table = replace(shaped("table", (6,)), sample_shape=None)
    for data, extractor in [(signals, "pca"), (replace(table, X=sparse.csr_array(table.X.clip(0))), "none")]:
        model = fitted(data, "logistic", extractor, size=3)
        np.testing.assert_allclose(softmax(class_sums(model, data.X), axis=1), model.predict_proba(data.X), atol=1e-8)


BLEND = make("classifier", "auto", blend={"logistic": {"weight": 99}, "kernel": {}})


@pytest.mark.parametrize("classifier", [BLEND, "mahalanobis", DecisionTreeClassifier(), SVC(kernel="linear")])
def test_other_models_have_no_formula(classifier, fitted):
    assert formula_of(fitted(clinic(3), classifier)) is None


def test_a_curved_step_before_a_linear_model_leaves_no_formula(fitted, shaped):
    data = replace(shaped("table", (3,)), sample_shape=None)
    assert formula_of(fitted(data, "logistic", QuantileTransformer(n_quantiles=10))) is None
