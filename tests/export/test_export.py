"""Exported graphs, run in onnxruntime on rows that neither the fit nor the export's own check has seen."""

import json
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from types import ModuleType

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, OrdinalEncoder

import evosift
from evosift import Dataset, InputError, export_model, make
from evosift.data.rows import Rows
from evosift.export import Answers
from evosift.model.held_rows import held_rows_note
from evosift.model.pipelines import estimator_for, features_for
from evosift.model.procedure import Procedure
from evosift.model.stored import Model
from evosift.model.threshold import Threshold
from evosift.plugins.capabilities import takes_raw_columns

pytestmark = pytest.mark.filterwarnings("ignore:The model holds training rows", "ignore:.*unknown to the model")

BLEND = {
    "logistic": {"penalty": 1.0},
    "kernel": {"weight": 2, "gamma": 0.5, "penalty": 0.3, "calibration": [3, 0.5], "frequencies": 32},
    "boosting": {"rounds": 15},
}


class Some(SelectKBest):
    """Selects the columns `k`, so that a test needs no search."""

    def fit(self, X, y=None):
        self.n_features_in_ = X.shape[1]
        if hasattr(X, "columns"):
            self.feature_names_in_ = np.asarray(X.columns, object)
        return self

    def _get_support_mask(self):
        return np.isin(np.arange(self.n_features_in_), np.arange(self.n_features_in_)[self.k])


def fitted(data, estimator, extractor="none", columns=slice(None), steps=None, scale="auto"):
    estimator = estimator_for(data, estimator)
    if steps is None:
        steps = features_for(data, extractor, scale, raw=takes_raw_columns(estimator)).steps
    procedure = Procedure.of(Pipeline([*steps, ("select", Some(k=columns)), ("estimator", estimator)]), data.y)
    fit = procedure.fit(Rows.of(estimator, data.X, data.y), 0, names=data.feature_names)
    return Model.of(fit.fitted, data, data.scoring)


def table(seed, n_classes=3, text=True):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(300, 4)) * [1, 50, 0.01, 1] + [0, 900, 0, 0], columns=["a", "label", "_1", "d é"])
    score = X["a"] + (X["label"] - 900) / 50 + rng.normal(size=300) / 2
    if text:
        X["colour"] = pd.Series(rng.choice(["red", "green", "blå", f"only in {seed}"], 300), dtype=object)
        X["town"] = pd.Series([f"town {n}" for n in rng.integers(70, size=300)], dtype=object)
        score += X["colour"] == "red"
    X = X.mask(rng.random(X.shape) < 0.1)
    y = np.array(["no", "yes", "maybe"])[pd.qcut(score, n_classes, labels=False)] if n_classes else score.to_numpy()
    task = "classification" if n_classes else "regression"
    return Dataset(X=X, y=y, feature_names=tuple(X), text_columns=("colour", "town") * text, task=task)


def signals(seed, shape, kind="signals", n_side=0, gaps=False):
    rng, size = np.random.default_rng(seed), int(np.prod(shape))
    y = np.arange(40) % 2
    X = rng.normal(size=(40, size + n_side)) + 3 + np.sin(np.arange(size + n_side) * (0.3 + y[:, None]))
    if gaps:
        X[rng.random(X.shape) < 0.05] = np.nan
        X[0], X[1, :9], X[2, 5:size], X[3, size // 2 : size], X[4, :size] = np.nan, np.nan, np.nan, np.nan, 2
    names = tuple(f"x{n}" for n in range(X.shape[1]))
    return Dataset(X=X, y=y, feature_names=names, kind=kind, sample_shape=shape, n_side_columns=n_side)


def run(path, data):
    session = onnxruntime.InferenceSession(path)
    if data.kind != "table":
        return session.run(None, {"samples": data.X})
    frame = pd.DataFrame(data.X, columns=data.feature_names)
    return session.run(None, {given.name: frame[given.name].to_numpy() for given in session.get_inputs()})


def assert_alike(model, new, tmp_path, tolerance=1e-7):
    exported = export_model(model, tmp_path / "model.onnx")
    found = run(tmp_path / "model.onnx", new)
    if new.task == "regression":
        np.testing.assert_allclose(found[0], model.predict(new.X), atol=tolerance)
        return exported
    assert found[0].tolist() == model.predict(new.X).tolist()
    assert len(found) == 1 + hasattr(model.estimator, "predict_proba")
    if len(found) > 1:
        np.testing.assert_allclose(found[1], model.predict_proba(new.X), atol=tolerance)
    return exported


@pytest.mark.parametrize("n_classes", [0, 2, 3])
@pytest.mark.parametrize("name", ["auto", *BLEND])
def test_default_models_with_text_gaps_and_new_levels(name, n_classes, tmp_path):
    options = {"blend": BLEND} if name == "auto" else {k: v for k, v in BLEND[name].items() if k != "weight"}
    model = fitted(table(0, n_classes), make("classifier", name, **options), columns=[0, 1, 4, 5])
    exported = assert_alike(model, table(1, n_classes), tmp_path, 1e-5)
    assert exported.metadata["inputs"] == ["a", "label", "colour", "town"]
    assert not exported.notes


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("nn", {}),
        ("nn", {"k": 4, "weights": "distance"}),
        ("euclidean", {}),
        ("mahalanobis", {}),
        ("fda", {}),
        ("gmm", {"n_components": 2}),
        ("gmm", {"n_components": 2, "covariance": "full"}),
    ],
)
def test_classifiers_behind_an_imputer_and_an_encoder(name, options, tmp_path):
    model = fitted(table(0), make("classifier", name, **options), columns=[0, 1, 4, 7, 8, 9, -1])
    assert_alike(model, table(1), tmp_path)
    assert_alike(model, table(0), tmp_path)


def test_neighbours_at_equal_distances(tmp_path):
    model = fitted(table(0), make("classifier", "nn", k=4), columns=slice(4, 9))
    assert_alike(model, table(1), tmp_path)


def test_mahalanobis_with_more_columns_than_rows(tmp_path):
    assert_alike(fitted(signals(0, (32,)), make("classifier", "mahalanobis")), signals(1, (32,)), tmp_path)


@pytest.mark.parametrize(
    ("estimator", "n_classes"),
    [("svm", 3), (LogisticRegression(), 2), (RandomForestClassifier(5, random_state=0), 3)],
)
def test_scikit_learns_estimators(estimator, n_classes, tmp_path):
    assert_alike(fitted(table(0, n_classes), estimator, columns=[0, 1, 4]), table(1, n_classes), tmp_path, 1e-5)


def test_the_regressor_of_nn_differs_only_where_neighbours_tie_and_says_so(tmp_path):
    model, new = fitted(table(0, 0), "nn", columns=[0, 4]), table(1, 0)
    exported = export_model(model, tmp_path / "model.onnx")
    distances, _ = model.estimator.kneighbors(model.features(new.X), 6)
    is_clear = distances[:, 5] - distances[:, 4] > 1e-8
    assert is_clear.mean() > 0.5
    np.testing.assert_allclose(run(tmp_path / "model.onnx", new)[0][is_clear], model.predict(new.X)[is_clear])
    assert "equally near" in exported.notes[-1]


def test_a_users_own_steps(tmp_path):
    steps = make_pipeline(SimpleImputer(add_indicator=True), MinMaxScaler()).steps
    model = fitted(table(0, text=False), "fda", columns=[0, 1, 5], steps=steps)
    assert_alike(model, table(1, text=False), tmp_path)


@pytest.mark.parametrize(
    "encoder",
    [
        OneHotEncoder(handle_unknown="infrequent_if_exist", max_categories=4, drop="first", sparse_output=False),
        OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2),
    ],
)
@pytest.mark.filterwarnings("ignore:Found unknown categories")
def test_encoders(encoder, tmp_path):
    old, new = (replace(d, X=d.X.iloc[:, 4:], feature_names=d.text_columns) for d in (table(0), table(1)))
    assert_alike(fitted(old, "fda", steps=[("encode", encoder)]), new, tmp_path)


@pytest.mark.parametrize(
    ("shape", "kind", "n_side"),
    [((50,), "signals", 0), ((32, 2), "signals", 0), ((20,), "signals", 2), ((12, 14, 2), "images", 0)],
)
def test_every_sort_of_pooled_feature(shape, kind, n_side, tmp_path):
    old, new = (signals(seed, shape, kind, n_side, gaps=True) for seed in (0, 1))
    extractor = make("extractor", "pooled", keep=100_000, shape=shape, kind=kind)
    entries = extractor.fit(old.X[:, : np.prod(shape)], old.y).entries(np.arange(len(extractor.entries_)))
    sorts = {entry.statistic: n for n, entry in enumerate(entries)}
    sorts |= {(len(e.filter), e.filter[-1].kind, e.filter[-1].direction): n for n, e in enumerate(entries) if e.filter}
    model = fitted(old, make("classifier", "logistic", penalty=30), extractor, [*sorts.values(), -1])
    assert len({entries[n].statistic for n in sorts.values()}) == 9
    assert assert_alike(model, new, tmp_path).metadata["inputs"] == ["samples"]


@pytest.mark.parametrize(("shape", "kind"), [((27, 2), "signals"), ((9, 10), "images")])
@pytest.mark.parametrize(
    "name", [c.name for c in evosift.plugins.registry.registry().components("extractor") if c.package == "evosift"]
)
def test_every_built_in_extractor(name, shape, kind, tmp_path):
    model = fitted(signals(0, shape, kind), make("classifier", "logistic", penalty=30), name, [1, 2, 5])
    assert_alike(model, signals(1, shape, kind), tmp_path)


def test_only_the_needed_channel_is_read(tmp_path):
    model, new = fitted(signals(0, (32, 3)), "fda", "pooled", [0]), signals(1, (32, 3))
    exported = export_model(model, tmp_path / "model.onnx")
    assert exported.metadata["needed_channels"] == ["ch0"]
    others_empty = replace(new, X=np.where(np.arange(96) % 3, np.nan, new.X))
    np.testing.assert_allclose(run(tmp_path / "model.onnx", others_empty)[1], model.predict_proba(new.X), atol=1e-7)


def test_a_model_that_takes_no_gaps_says_so(tmp_path):
    exported = export_model(fitted(signals(0, (32,)), "fda", "pca", [0]), tmp_path / "model.onnx")
    assert not exported.metadata["takes_gaps"]
    assert "takes no rows with gaps or short signals" in exported.notes[0]


@pytest.mark.parametrize("positive", ["no", "yes"])
def test_the_threshold_decides(positive, tmp_path):
    model = replace(fitted(table(0, 2), "fda", columns=[0, 1]), threshold=Threshold(positive, 0.2))
    assert_alike(model, table(1, 2), tmp_path)
    labels, probabilities = run(tmp_path / "model.onnx", table(1, 2))
    assert np.array_equal(labels == positive, probabilities[:, ["no", "yes"].index(positive)] >= 0.2)


@pytest.mark.parametrize("labels", [[False, True], [7, -3], [1.0, 2.0]])
@pytest.mark.parametrize("estimator", ["fda", LogisticRegression()])
def test_labels_keep_their_type(labels, estimator, tmp_path):
    data = table(0, 2, text=False)
    data = replace(data, y=np.array(labels)[(data.y == "yes") * 1])
    assert_alike(fitted(data, estimator), data, tmp_path)
    assert run(tmp_path / "model.onnx", data)[0].dtype == data.y.dtype


def test_marks_of_missing_values_are_gaps(tmp_path):
    model = fitted(replace(table(0), reading={"missing": ["-999", "none"]}), make("classifier", "logistic", penalty=1))
    export_model(model, tmp_path / "model.onnx")
    new = table(1)
    marked = replace(new, X=new.X.fillna({"a": -999, "colour": "none"}))
    np.testing.assert_allclose(run(tmp_path / "model.onnx", marked)[1], model.predict_proba(new.X), atol=1e-7)


@pytest.mark.parametrize("gap", ["", None, np.nan, pd.NA], ids=repr)
@pytest.mark.parametrize("estimator", ["fda", make("classifier", "logistic", penalty=1)], ids=["encoded", "raw"])
def test_every_gap_in_a_text_column_is_one(estimator, gap, tmp_path):
    model, new = fitted(table(0), estimator), table(1)
    export_model(model, tmp_path / "model.onnx")
    cells = pd.Series([gap if pd.isna(cell) else cell for cell in new.X["colour"]], dtype=object)
    found = run(tmp_path / "model.onnx", replace(new, X=new.X.assign(colour=cells)))
    np.testing.assert_allclose(found[1], model.predict_proba(new.X), atol=1e-7)


def test_a_level_called_none_is_no_gap(tmp_path):
    data = table(0)
    data = replace(data, X=data.X.replace({"colour": {"red": "None"}}))
    assert_alike(fitted(data, make("classifier", "logistic", penalty=1)), data, tmp_path)


class Sign(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[(np.asarray(X)[:, 0] > 0) * 1]


class SignPlugin:
    def __init__(self, cut):
        self.cut = cut

    @evosift.hookimpl
    def evosift_converter(self, step):
        return self.convert if type(step) is Sign else None

    def convert(self, step, source):
        return Answers((source.numbers([0]) > self.cut).astype(np.int64).reshape(-1))


def test_a_plugin_adds_a_converter_and_a_wrong_one_writes_nothing(tmp_path):
    model = fitted(table(0, 2), Sign(), columns=[1])
    with pytest.raises(InputError, match="Sign cannot be exported"):
        export_model(model, tmp_path / "model.onnx")
    with evosift.registered(SignPlugin(0.1)), pytest.raises(InputError, match="answers otherwise"):
        export_model(model, tmp_path / "model.onnx")
    assert not list(tmp_path.iterdir())
    with evosift.registered(SignPlugin(0)):
        assert_alike(model, table(1, 2), tmp_path)


@pytest.mark.parametrize("is_newer", [False, True])
def test_a_missing_extra_is_named(is_newer, tmp_path, monkeypatch):
    monkeypatch.setattr("evosift.export.writing.find_spec", lambda name: None)
    monkeypatch.setattr("evosift.export.writing._OLDEST_PYTHON", (3, sys.version_info.minor - is_newer))
    with pytest.raises(InputError, match=r"evosift\[onnx\]") as refusal:
        export_model(fitted(table(0), "fda", columns=[0]), tmp_path / "model.onnx")
    assert ("an earlier Python" in str(refusal.value)) == is_newer


@pytest.mark.parametrize("norm", [1, 2])
def test_the_converter_in_the_docs(norm, tmp_path):
    classifier = pytest.importorskip("evosift_example.classifier")
    page, plugin = (Path(__file__).parents[2] / "docs/hooks.md").read_text(encoding="utf-8"), ModuleType("converters")
    exec(page.partition("## Converters to ONNX")[2].split("```")[1].removeprefix("python"), vars(plugin))
    with evosift.registered(plugin):
        assert_alike(fitted(table(0), classifier.NearestMedian(norm=norm), columns=[0, 1, 4]), table(1), tmp_path)


@pytest.mark.parametrize(
    ("estimator", "holds"),
    [
        *((name, True) for name in ("nn", "nfl", "nfp", "svm")),
        *((name, False) for name in ("fda", "gmm", "logistic", RandomForestClassifier(2))),
        (BaggingClassifier(KNeighborsClassifier(), 2), True),
        (make_pipeline(KNNImputer(), LogisticRegression()), True),
    ],
)
def test_which_models_hold_rows(estimator, holds):
    assert (held_rows_note(fitted(table(0), estimator, columns=[0, 1, 2])) is not None) == holds


def test_held_rows_are_told_by_the_call_and_the_file(tmp_path):
    with warnings.catch_warnings(record=True, action="always") as caught:
        export_model(fitted(table(0), "nn", columns=[0]), tmp_path / "model.onnx")
    metadata = onnxruntime.InferenceSession(tmp_path / "model.onnx").get_modelmeta().custom_metadata_map
    assert json.loads(metadata["training_rows"]) in [str(warning.message) for warning in caught]
    assert json.loads(metadata["classes"]) == ["maybe", "no", "yes"]


def test_write_report_warns_of_held_rows(tmp_path):
    data = table(0, 2, text=False)
    X, selector = np.nan_to_num(data.X), evosift.EvolutionarySelector("nn", max_evaluations=4, random_state=0)
    evaluation = evosift.evaluate(selector, X, data.y, cv=2, baselines=False, refit=True, n_jobs=1)
    with pytest.warns(UserWarning, match="holds training rows"):
        evosift.write_report(evaluation, tmp_path, X, data.y)
