"""Estimators and frames of other libraries, in the selector and in a study."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from imblearn.over_sampling import SMOTE, RandomOverSampler
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from imblearn.under_sampling import RandomUnderSampler
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier, XGBRegressor

from evosift import EvolutionarySelector, InputError, evaluate

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(160, 4)), columns=["d1[3]", "age<40", 'a:"b"', "noise"])
VALUE = (X.iloc[:, 0] + X.iloc[:, 1]).to_numpy()
y = np.where(VALUE > 0.7, "rare", "usual")
FOLDS = KFold(2)
CAT = {"iterations": 10, "learning_rate": 0.5, "verbose": 0, "thread_count": 1, "allow_writing_files": False}
LIGHT = {"n_estimators": 10, "learning_rate": 0.5, "min_child_samples": 3, "verbose": -1, "n_jobs": 1}


def selector(*estimator):
    return EvolutionarySelector(*estimator, cv=2, min_features=2, max_features=2, random_state=0)


@pytest.mark.parametrize(
    ("estimator", "target"),
    [
        (LGBMClassifier(**LIGHT), y),
        (LGBMRegressor(**LIGHT), VALUE),
        (XGBClassifier(n_estimators=10, n_jobs=1), y),
        (XGBRegressor(n_estimators=10, n_jobs=1), VALUE),
        (CatBoostClassifier(**CAT), y),
        (CatBoostRegressor(**CAT), VALUE),
    ],
)
def test_a_booster_takes_any_labels_and_names(estimator, target):
    result = evaluate(selector(estimator), X, target, cv=FOLDS, refit=True)
    assert result.selections == [list(X.columns[:2])] * 2
    classes, codes = np.unique(target, return_inverse=True)
    bare, plain = X.to_numpy()[:, :2], codes if target is y else target
    held_out = cross_val_predict(estimator, bare, plain, cv=FOLDS)
    fitted = clone(estimator).fit(bare, plain).predict(bare)
    for found, expected in ((result.predictions, held_out), (result.model.predict(X), fitted)):
        assert np.ravel(found).tolist() == (classes[expected] if target is y else expected).tolist()


@pytest.mark.parametrize(
    "sampler", [SMOTE(random_state=0), RandomOverSampler(random_state=0), RandomUnderSampler(random_state=0)]
)
@pytest.mark.parametrize("place", ["before", "after", "inside"])
def test_a_sampler_is_evaluated_as_its_pipeline_fits_it(sampler, place):
    steps = {
        "before": [sampler, selector()],
        "after": [selector(), sampler],
        "inside": [selector(make_sampling_pipeline(sampler, LogisticRegression()))],
    }
    model = make_sampling_pipeline(StandardScaler(), *steps[place], LogisticRegression())
    result = evaluate(model, X, y, cv=FOLDS, refit=True)
    np.testing.assert_array_equal(result.predictions, cross_val_predict(model, X, y, cv=FOLDS))
    np.testing.assert_allclose(result.model.predict_proba(X), clone(model).fit(X, y).predict_proba(X))
    assert result.selected == list(X.columns[:2])


def test_a_polars_frame_keeps_its_names():
    frame = pl.from_pandas(X)
    assert selector().fit(frame, pl.Series(y)).selected_.names == tuple(X.columns[:2])
    for model in (selector(), make_pipeline(StandardScaler(), selector()).set_output(transform="polars")):
        result = evaluate(model, frame, pl.Series(y), cv=FOLDS, refit=True)
        assert result.selected == list(X.columns[:2])
        assert result.model.score(frame, y) > 0.9


@pytest.mark.parametrize("call", [selector().fit, lambda *data: evaluate(selector(), *data)])
def test_several_targets_are_refused_as_such(call):
    with pytest.raises(InputError, match="several targets are not supported"):
        call(X, np.column_stack([VALUE, -VALUE]))


@pytest.mark.parametrize("name", ["y", "groups", "sample_weight"])
@pytest.mark.parametrize("call", [selector().fit, lambda X, **data: evaluate(selector(), X, **data, cv=2)])
def test_a_series_in_another_order_than_the_frame_is_refused(call, name):
    data = {"y": pd.Series(y), "groups": pd.Series(np.arange(160) // 4), "sample_weight": pd.Series(np.ones(160))}
    with pytest.raises(InputError, match=f"{name} has the index of X in another order"):
        call(X, **data | {name: data[name].sample(frac=1, random_state=0)})
    call(X.set_axis(range(500, 660)), **data)  # An unrelated index says nothing of the order.
