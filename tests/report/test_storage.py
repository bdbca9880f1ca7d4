"""Other people's estimators come back from a model file as they went in."""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from catboost import CatBoostClassifier, CatBoostRegressor
from imblearn import pipeline as resampling
from imblearn.ensemble import BalancedRandomForestClassifier
from imblearn.over_sampling import SMOTE
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import is_classifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import TransformedTargetRegressor, make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, StackingClassifier, VotingClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.gaussian_process import GaussianProcessClassifier
from sklearn.gaussian_process.kernels import Matern, WhiteKernel
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold, TunedThresholdClassifierCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import all_estimators, get_tags
from xgboost import XGBClassifier, XGBRegressor

from evosift import EvolutionarySelector, InputError, evaluate, load_model, pipeline_for
from evosift.model.storage import dump_model
from evosift.report.final_model import model_of

pytestmark = pytest.mark.filterwarnings("ignore")  # The fits are cut short.

RNG, CLASSES = np.random.default_rng(0), (np.arange(60) % 3 == 0) * 1
X = pd.DataFrame({"a": RNG.random(60) + CLASSES / 2, "b": RNG.random(60), "level": (np.arange(60) % 6) * 1.0})
VALUES = 1 + X.a.to_numpy() + CLASSES
LIGHTGBM = {"n_estimators": 3, "min_child_samples": 2, "verbose": -1, "n_jobs": 1}
XGBOOST = {"n_estimators": 3, "n_jobs": 1}
CATBOOST = {"iterations": 3, "verbose": 0, "allow_writing_files": False, "thread_count": 1}
BY_SELECTOR = make_column_transformer(
    (StandardScaler(), make_column_selector(dtype_include=np.number, dtype_exclude=object)),
    (OneHotEncoder(), make_column_selector("level")),
)
WITH_OPTIONS = [
    KNeighborsClassifier(p=3),
    KNeighborsClassifier(metric="canberra"),
    GaussianProcessClassifier(2 * Matern() + WhiteKernel(), optimizer=None),
    HistGradientBoostingClassifier(max_iter=3, min_samples_leaf=2, categorical_features=["level"]),
    CalibratedClassifierCV(method="isotonic", cv=2),
    StackingClassifier([("linear", LogisticRegression())], cv=KFold(2)),
    GridSearchCV(LogisticRegression(), {"fit_intercept": [False, True]}, cv=2, scoring="f1"),
    TunedThresholdClassifierCV(LogisticRegression(), cv=2, thresholds=5),
    TransformedTargetRegressor(func=np.log1p, inverse_func=np.expm1),
    make_pipeline(BY_SELECTOR, SelectKBest(k=3), LogisticRegression()),
    LGBMClassifier(**LIGHTGBM),
    LGBMRegressor(**LIGHTGBM),
    XGBClassifier(**XGBOOST),
    XGBRegressor(**XGBOOST),
    CatBoostClassifier(**CATBOOST),
    CatBoostRegressor(**CATBOOST),
    CalibratedClassifierCV(LGBMClassifier(**LIGHTGBM), cv=2),
    VotingClassifier([("x", XGBClassifier(**XGBOOST)), ("c", CatBoostClassifier(**CATBOOST))], voting="soft"),
    resampling.make_pipeline(SMOTE(), LogisticRegression()),
    BalancedRandomForestClassifier(2),
]


def with_defaults():
    """Yield each classifier and regressor of scikit-learn that needs no argument and takes one target."""
    for _, kind in all_estimators(["classifier", "regressor"]):
        try:
            tags = get_tags(estimator := kind())
        except AttributeError, TypeError:
            continue
        settings = estimator.get_params()
        if tags.target_tags.single_output and tags.input_tags.two_d_array:
            small = {"n_estimators": 2, "max_iter": 3, "n_components": 1, "cv": 2}
            yield estimator.set_params(**{name: small[name] for name in small.keys() & settings.keys()})


@pytest.fixture(scope="module")
def store(study, awkward):
    model = model_of(study(awkward), awkward)

    def write(estimator, folder):
        estimator.fit(X, CLASSES if is_classifier(estimator) else VALUES)
        (folder / "model.skops").write_bytes(dump_model(replace(model, before=[], after=[("estimator", estimator)])))

    return write


@pytest.mark.parametrize("estimator", [*WITH_OPTIONS, *with_defaults()], ids=lambda estimator: type(estimator).__name__)
def test_an_estimator_answers_as_before_it_was_stored(estimator, store, tmp_path):
    store(estimator, tmp_path)
    loaded = load_model(tmp_path).estimator
    assert type(loaded) is type(estimator)
    for method in ("predict", "predict_proba"):
        if hasattr(estimator, method):
            np.testing.assert_allclose(getattr(loaded, method)(X), getattr(estimator, method)(X), rtol=1e-12)


@pytest.mark.parametrize(
    "booster", [LGBMClassifier(**LIGHTGBM), XGBClassifier(**XGBOOST), CatBoostClassifier(**CATBOOST)]
)
def test_a_selection_with_a_booster_is_stored_with_text_labels_and_odd_names(booster, study, awkward, tmp_path):
    result = study(awkward, booster, min_features=6)
    (tmp_path / "model.skops").write_bytes(dump_model(model_of(result, awkward)))
    model = load_model(tmp_path)
    np.testing.assert_array_equal(model.predict(awkward.X), result.model.predict(awkward.X))
    np.testing.assert_allclose(model.predict_proba(awkward.X), result.model.predict_proba(awkward.X))


@pytest.mark.parametrize("place", [-2, -1])
def test_a_selection_is_stored_with_a_sampler_before_or_after_it(place, shaped, tmp_path):
    data = replace(shaped("signals", (6,)), y=(np.arange(40) % 3 == 0) * 1)
    steps = pipeline_for(data, EvolutionarySelector(LogisticRegression(), cv=2, max_evaluations=8)).steps
    steps.insert(place, ("sample", SMOTE(k_neighbors=2)))
    result = evaluate(resampling.Pipeline(steps), data, cv=2, baselines=False, refit=True)
    (tmp_path / "model.skops").write_bytes(dump_model(model_of(result, data)))
    np.testing.assert_allclose(load_model(tmp_path).predict_proba(data.X), result.model.predict_proba(data.X))


def test_a_missing_library_is_named(store, tmp_path, monkeypatch):
    store(LGBMClassifier(**LIGHTGBM), tmp_path)
    monkeypatch.setitem(sys.modules, "lightgbm", None)
    with pytest.raises(InputError, match=r"it needs lightgbm.*install it"):
        load_model(tmp_path)


def test_a_booster_with_the_users_own_function_is_not_stored(store, tmp_path):
    def squared_error(truth, predicted):
        return predicted - truth, np.ones(len(truth))

    with pytest.raises(InputError, match="the function or class squared_error"):
        store(LGBMRegressor(objective=squared_error, **LIGHTGBM), tmp_path)
