"""Settings that name columns follow the subset. Each case stands beside the estimator written out by hand."""

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier, VotingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler
from xgboost import XGBClassifier

from evosift import Dataset, EvolutionarySelector, InputError, cross_val_subsets, evaluate, pipeline_for

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(240, 5)), columns=list("abcde")).assign(c=RNG.integers(6, size=240))
y = (X.b - X.d + 2 * (X.c % 2) + RNG.normal(size=240) > 1).astype(int)
KEPT, FOLDS = [1, 2, 3], KFold(2)


def hist(**settings):
    return HistGradientBoostingClassifier(max_iter=4, max_depth=3, min_samples_leaf=5, **settings)


def light(**settings):
    return LGBMClassifier(n_estimators=4, min_child_samples=5, min_data_per_group=1, verbose=-1, n_jobs=1, **settings)


def extreme(**settings):
    return XGBClassifier(n_estimators=4, n_jobs=1, **settings)


def cat(**settings):
    return CatBoostClassifier(iterations=4, verbose=0, thread_count=1, allow_writing_files=False, **settings)


def forest(**settings):
    return RandomForestClassifier(4, random_state=0, **settings)


def encoding(columns, remainder="passthrough", **options):
    return make_column_transformer((OneHotEncoder(sparse_output=False, **options), columns), remainder=remainder)


def imputing(columns):
    return make_pipeline(SimpleImputer(), encoding(columns), LogisticRegression())


def codes_first(columns, **settings):
    return make_pipeline(
        make_column_transformer((OrdinalEncoder(), columns), remainder="passthrough"), hist(**settings)
    )


CASES = {
    "positions": (hist(categorical_features=[2]), hist(categorical_features=[1])),
    "names": (
        hist(categorical_features=["c"], monotonic_cst={"a": 1, "d": 1}),
        hist(categorical_features=[1], monotonic_cst=[0, 0, 1]),
    ),
    "mask": (hist(categorical_features=[False, False, True, False, False]), hist(categorical_features=[1])),
    "interactions": (hist(interaction_cst=[{0, 4}, {1, 3}]), hist(interaction_cst=[{0, 2}])),
    "forest": (forest(monotonic_cst=[1, -1, 0, 1, 0]), forest(monotonic_cst=[-1, 0, 1])),
    "lightgbm": (
        light(monotone_constraints=[1, -1, 0, 0, 1], interaction_constraints=[[0, 4], [1, 2], [3]]),
        light(monotone_constraints=[-1, 0, 0], interaction_constraints=[[0, 1], [2]]),
    ),
    "lightgbm as text": (
        light(mc="1,-1,0,0,1", interaction_constraints="[0,1,2],[3]"),
        light(mc=[-1, 0, 0], interaction_constraints=[[0, 1], [2]]),
    ),
    "xgboost as text": (
        extreme(monotone_constraints="(1,-1,0,0,1)", interaction_constraints="[[0, 4], [1, 3]]"),
        extreme(monotone_constraints=(-1, 0, 0), interaction_constraints="[[0, 2]]"),
    ),
    "xgboost by name": (
        extreme(monotone_constraints={"a": 1, "b": -1}, interaction_constraints=[["a", "b", "d"]]),
        extreme(monotone_constraints=(-1, 0, 0), interaction_constraints="[[0, 2]]"),
    ),
    "catboost": (
        cat(cat_features=[2], monotone_constraints={3: 1}),
        cat(cat_features=(1,), monotone_constraints="2:1"),
    ),
    "after an imputer": (imputing([2]), imputing([1])),
    "after a reordering": (
        codes_first(["c"], categorical_features=[0], monotonic_cst=[0, 1, -1, 0, 0]),
        codes_first(["c"], categorical_features=[0], monotonic_cst=[0, -1, 0]),
    ),
    "inside a branch": (
        make_pipeline(encoding(["a", "c"], categories=[[0], [0, 1, 2]], handle_unknown="ignore"), LogisticRegression()),
        make_pipeline(encoding(["c"], categories=[[0, 1, 2]], handle_unknown="ignore"), LogisticRegression()),
    ),
    "by a selector of columns": (
        make_pipeline(encoding(make_column_selector(dtype_include=int)), LogisticRegression()),
        make_pipeline(encoding(["c"]), LogisticRegression()),
    ),
    "only unlisted columns": (make_pipeline(encoding(["a"], "drop"), LogisticRegression()), DummyClassifier()),
    "in a vote and a grid": (
        VotingClassifier(
            [("grid", GridSearchCV(forest(monotonic_cst=[1, -1, 0, 1, 0]), {"max_depth": [2]}, cv=2))], voting="soft"
        ),
        forest(monotonic_cst=[-1, 0, 1], max_depth=2),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_a_subset_scores_as_the_estimator_written_for_it(case):
    whole, by_hand = CASES[case]
    found = cross_val_subsets(whole, X, y, [np.isin(range(5), KEPT)], cv=FOLDS, scoring="neg_log_loss")
    expected = cross_val_score(by_hand, X.iloc[:, KEPT], y, cv=FOLDS, scoring="neg_log_loss", error_score="raise")
    assert found[0] == pytest.approx(expected.mean(), abs=1e-7)


@pytest.mark.parametrize("case", [case for case in CASES if case != "only unlisted columns"])
def test_every_single_column_can_be_scored(case):
    assert np.isfinite(cross_val_subsets(CASES[case][0], X, y, np.eye(5, dtype=bool), cv=FOLDS)).all()


@pytest.mark.parametrize(
    ("estimator", "words"),
    [
        (make_pipeline(FunctionTransformer(np.asarray), hist(categorical_features=[2])), "through FunctionTransformer"),
        (hist(monotonic_cst=[1, 0, 0]), "3 values for 5 columns"),
        (hist(categorical_features=["cc"]), "Did you mean 'c'"),
        (GridSearchCV(hist(), {"categorical_features": [[2], None]}), "varies categorical_features"),
        (cat(monotone_constraints="0:1,3:-1"), "cannot follow a subset"),
    ],
)
def test_what_cannot_be_followed_is_refused(estimator, words):
    with pytest.raises(InputError, match=words):
        cross_val_subsets(estimator, X, y, [np.isin(range(5), KEPT)], cv=FOLDS)


@pytest.mark.parametrize("scoring", ["accuracy", "roc_auc"])
def test_unlisted_columns_are_not_selected_and_cost_no_baseline(scoring):
    model = make_pipeline(make_column_transformer((StandardScaler(), ["b"])), LogisticRegression())
    result = evaluate(EvolutionarySelector(model, cv=2, scoring=scoring), X, y, cv=2, refit=True)
    assert (result.selected, len(result.baselines)) == (["b"], 6)


@pytest.mark.parametrize(
    "estimator", [hist(categorical_features=[2], monotonic_cst=[0, 1, 0, -1, 0]), cat(cat_features=("c",))]
)
def test_the_commands_pipeline_leaves_columns_where_the_file_has_them(estimator):
    table = X.assign(c=X.c.map("level {}".format).astype(object))
    data = Dataset(X=table, y=y.to_numpy(), feature_names=tuple(X), text_columns=("c",))
    pipeline = pipeline_for(data, EvolutionarySelector(estimator, include=["b", "c", "d"], max_features=3, cv=2))
    scaled = X.iloc[:, KEPT].assign(**{name: (X[name] - X[name].mean()) / X[name].std(ddof=0) for name in "bd"})
    by_hand = (
        hist(categorical_features=[1], monotonic_cst=[1, 0, -1]) if "Hist" in repr(estimator) else clone(estimator)
    )
    expected = by_hand.fit(scaled, y).predict_proba(scaled)
    for _ in range(2):  # A second fit, and a clone, start from the settings for all columns again.
        np.testing.assert_allclose(pipeline.fit(table, y).predict_proba(table), expected, atol=1e-6)
    np.testing.assert_allclose(clone(pipeline).fit(table, y).predict_proba(table), expected, atol=1e-6)
