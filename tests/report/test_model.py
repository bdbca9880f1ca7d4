import json
import os
from functools import partial

import numpy as np
import pytest
import skops.io
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.datasets import load_files
from sklearn.ensemble import GradientBoostingClassifier, HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.gaussian_process.kernels import Matern
from sklearn.linear_model import LogisticRegression, SGDClassifier
from sklearn.metrics import f1_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.parallel import Parallel

from evosift import InputError, load_model, make, write_report
from evosift.model.storage import dump_model
from evosift.plugins.registry import registry
from evosift.report.final_model import model_of


def stored(result, data, folder):
    (folder / "model.skops").write_bytes(dump_model(model_of(result, data)))
    return load_model(folder)


def names(kind):
    return [c.name for c in registry().components(kind) if c.name != "sklearn" and c.plugin.startswith("evosift:")]


BORROWED = [
    RandomForestClassifier(3),
    GradientBoostingClassifier(n_estimators=2),
    HistGradientBoostingClassifier(max_iter=2, min_samples_leaf=2),
    KNeighborsClassifier(),
    LogisticRegression(),
    SGDClassifier(),
]


@pytest.mark.parametrize("classifier", [*names("classifier"), *BORROWED], ids=str)
def test_every_classifier_predicts_as_before_it_was_stored(classifier, study, awkward, tmp_path):
    result = study(awkward, classifier, min_features=6)
    model = stored(result, awkward, tmp_path)
    np.testing.assert_array_equal(model.predict(awkward.X), result.model.predict(awkward.X))
    if hasattr(result.model, "predict_proba"):
        np.testing.assert_allclose(model.predict_proba(awkward.X), result.model.predict_proba(awkward.X))


@pytest.mark.parametrize("extractor", names("extractor"))
def test_every_extractor_transforms_as_before_it_was_stored(extractor, study, shaped, tmp_path):
    data = shaped("images", (12, 10))
    result = study(data, extractor=extractor)
    reduced = stored(result, data, tmp_path).transform(data.X.reshape(-1, 12, 10))
    assert reduced.columns.tolist() == result.selected
    with pytest.warns(UserWarning, match="feature names"):
        np.testing.assert_allclose(reduced, result.model[:-1].transform(data.X))


def test_columns_are_matched_by_name(study, awkward, tmp_path):
    model, X = stored(study(awkward, min_features=6), awkward, tmp_path), awkward.X
    other = X.assign(extra=1, site=X.site.str.upper()).iloc[:, ::-1].rename(columns={"site": " Site"})
    untouched = other.copy()
    np.testing.assert_array_equal(model.features(other), model.features(X))
    assert other.equals(untouched)
    assert model.transform(X).equals(X)
    with pytest.raises(InputError, match=r"lacks the column\(s\) '温度', 'site'"):
        model.predict(X.drop(columns=["site", "温度"]))
    with pytest.raises(InputError, match="'温度' must hold numbers"):
        model.predict(X.assign(温度="warm"))
    with pytest.raises(InputError, match="takes 6 columns"):
        model.predict(np.zeros((2, 5)))


def shadowed():
    scaler = StandardScaler()
    scaler.transform = type(make("classifier", "nn"))
    return scaler


def stray_vote():
    classifier = make("classifier", "nn").fit([[0], [1]], [0, 1])
    classifier.codes_[1] = 10**6
    return classifier


def stray_branch():
    classifier = DecisionTreeClassifier().fit([[0], [1]], [0, 1])
    classifier.tree_.children_left[0] = 10**6
    return classifier


def stray_category():
    X = np.arange(40)[:, None] % 4
    boosted = HistGradientBoostingClassifier(max_iter=1, min_samples_leaf=2, categorical_features=[0])
    tree = boosted.fit(X, X[:, 0] % 2)._predictors[0][0]
    tree.nodes["bitset_idx"] = 10**6
    return tree


@pytest.mark.parametrize(
    ("step", "cause"),
    [
        (lambda: FunctionTransformer(os.getcwd), "getcwd, which evosift does not trust"),
        (lambda: FunctionTransformer(partial(np.load, "file")), "numpy.load, which evosift does not trust"),
        (lambda: {"evosift.function": "numpy.load"}, "numpy.load, which evosift does not trust"),
        (lambda: {"evosift.partial": [CountVectorizer(), (), {}]}, "CountVectorizer"),
        (lambda: {"evosift.object": "pathlib.Path", "state": {}}, "pathlib.Path, which evosift does not trust"),
        (lambda: {"evosift.object": "lightgbm.basic.Path", "state": {}}, "Path, which evosift does not trust"),
        (lambda: {"evosift.object": "lightgbm.basic.Dataset", "state": {}}, "Dataset, which evosift does not trust"),
        (lambda: FunctionTransformer(load_files), "load_files, which evosift does not trust"),
        (lambda: FunctionTransformer(f1_score), "f1_score, which evosift does not trust"),  # skops might call it.
        (lambda: FunctionTransformer(Parallel), "Parallel, which evosift does not trust"),
        (lambda: FunctionTransformer(Matern), "function or class Matern"),
        (lambda: FunctionTransformer(make), "make, which evosift does not trust"),
        (lambda: FunctionTransformer(make("classifier", "nn").fit), "fit, which evosift does not trust"),
        (lambda: CountVectorizer(input="filename"), "CountVectorizer"),
        (shadowed, "function or class NearestNeighborClassifier"),
        (stray_vote, "outside its own arrays"),
        (stray_branch, "outside its own arrays"),
        (stray_category, "outside its own arrays"),
    ],
)
def test_a_file_with_more_than_a_model_is_refused(step, cause, study, awkward, tmp_path):
    content = dump_model(model_of(study(awkward), awkward))
    parts = skops.io.loads(content, trusted=skops.io.get_untrusted_types(data=content))
    parts["steps"]["before"].append(("extra", step()))
    skops.io.dump(parts, tmp_path / "model.skops")
    with pytest.raises(InputError, match=cause):
        load_model(tmp_path)


def test_missing_foreign_and_newer_files(tmp_path):
    with pytest.raises(InputError, match=r"holds no model\.skops"):
        load_model(tmp_path)
    for content, cause in (
        (b"\x80\x04N.", "not a model file"),
        (skops.io.dumps({"format": 4}), "not a model in a format up to 3"),
    ):
        (tmp_path / "model.skops").write_bytes(content)
        with pytest.raises(InputError, match=cause):
            load_model(tmp_path)


def test_a_damaged_file_is_called_damaged(study, awkward, tmp_path):
    result, path, rng = study(awkward), tmp_path / "model.skops", np.random.default_rng(0)
    whole = dump_model(model_of(result, awkward))
    for size in (0, 1, len(whole) - 1, *rng.integers(len(whole), size=20)):
        path.write_bytes(whole[:size])
        with pytest.raises(InputError, match=f"cut short after {size:,} bytes" if size else "is empty"):
            load_model(tmp_path)
    for start in range(0, len(whole) - 200, len(whole) // 40):
        path.write_bytes(whole[:start] + rng.bytes(200) + whole[start + 200 :])
        with pytest.raises(InputError, match="is damaged") as caught:
            load_model(tmp_path)
        assert "nstall" not in str(caught.value)


class Homemade(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        self.classes_ = np.unique(y)
        return self

    def predict(self, X):
        return self.classes_[np.zeros(len(X), int)]


def test_a_model_that_cannot_be_stored_costs_no_result(study, awkward, tmp_path):
    write_report(study(awkward, Homemade()), tmp_path, awkward)
    assert "Homemade" in json.loads((tmp_path / "result.json").read_text(encoding="utf-8"))["notes"][0]
    with pytest.raises(InputError, match=r"could not save its model.*Homemade"):
        load_model(tmp_path)


def test_keys_of_any_plain_type_survive(study, awkward, tmp_path):
    result = study(awkward)
    tables = [{False: 1, True: 2}, {np.False_: 1, np.True_: {0.5: 2, None: 3}}, {(1, "a"): 4}, {1: 5, "b": 6}]
    result.model[-1].tables_ = tables
    try:
        assert stored(result, awkward, tmp_path).estimator.tables_ == tables
    finally:
        del result.model[-1].tables_
