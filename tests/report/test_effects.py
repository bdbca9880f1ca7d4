import csv
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.inspection import partial_dependence
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from evosift import Dataset
from evosift.model import effects as module
from evosift.model.effects import direction_of, effects_of
from evosift.report import Folder, new_figure, plot_effects, plot_values_by_class
from evosift.report.final_model import included_names
from evosift.report.folder import OUTPUTS
from evosift.report.model_section import model_section


def shapes(n_classes=0, n_rows=160):
    """A table with a known shape of effect for each column. No classes means regression."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(-1, 1, (n_rows, 3)), columns=["up", "hump", "noise"])
    X["site"] = pd.Series(rng.choice(["a", "b", "c"], n_rows), dtype=object)
    y = (X.up - 2 * X.hump**2 + X.site.map({"a": 0, "b": 1, "c": -1})).to_numpy(float)
    y, task = (pd.qcut(y, n_classes, labels=False), "classification") if n_classes else (y, "regression")
    return Dataset(X=X, y=y, feature_names=tuple(X.columns), text_columns=("site",), task=task)


def by_name(model, data):
    return {effect.feature: effect for effect in effects_of(model, data).effects}


@pytest.mark.parametrize(
    ("curve", "words"),
    [
        ([0, 1, 0.95, 2], "rises"),
        ([3, 3.1, 1, 0], "falls"),
        ([0, 2, 1], "rises then falls"),
        ([2, 0, 0, 1], "falls then rises"),
        ([0, 1, 0, 1], "goes up and down"),
        ([0, 0.01], "flat"),
    ],
)
def test_a_curve_is_put_into_words(curve, words):
    assert direction_of(np.array(curve), least=0.02) == words


def test_known_shapes_are_found(fitted):
    data = shapes()
    found = by_name(fitted(data, "kernel"), data)
    assert found.pop("noise").size < 0.05 * found["up"].size
    assert {name: effect.direction for name, effect in found.items()} == {
        "up": "rises",
        "hump": "rises then falls",
        "site": "by level: highest for b, lowest for c",
    }
    assert found["site"].size == pytest.approx(2, abs=0.1)


@pytest.mark.parametrize("cells", [2**22, 1000])
def test_curves_equal_those_from_setting_a_raw_column(cells, fitted, monkeypatch):
    monkeypatch.setattr(module, "_CELLS_AT_ONCE", cells)
    data = shapes(3)
    data.X.loc[:20, ["up", "site"]] = np.nan
    model = fitted(data, DecisionTreeClassifier(max_depth=5))
    for name, effect in by_name(model, data).items():
        tables = (data.X.assign(**{name: np.nan if value is None else value}) for value in effect.grid)
        np.testing.assert_allclose(effect.curves, [model.predict_proba(X).mean(axis=0) for X in tables], atol=1e-12)


def test_curves_of_extracted_features_equal_scikit_learns(fitted, shaped):
    data = shaped("signals", (16,))
    data = replace(data, y=data.X[:, 0], task="regression", scoring="r2")
    model = fitted(data, DecisionTreeRegressor(max_depth=3), "pca", size=3)
    for name, effect in by_name(model, data).items():
        place = model.column_names.index(name)
        X = model.features(data.X)
        key = name if hasattr(X, "columns") else place
        expected = partial_dependence(model.estimator, X, [key], custom_values={key: effect.grid}, method="brute")
        np.testing.assert_allclose(effect.curves[:, 0], expected["average"][0])


def test_values_by_class_equal_pandas(fitted):
    data = shapes(2)
    found = by_name(fitted(data, "logistic"), data)
    expected = data.X.up.groupby(data.y).quantile([0.05, 0.25, 0.5, 0.75, 0.95]).unstack()
    np.testing.assert_allclose(found["up"].spread.by_class, expected)
    shares = pd.crosstab(data.y, data.X.site, normalize="index")[found["site"].spread.levels]
    np.testing.assert_allclose(found["site"].spread.by_class, shares)


def test_a_weight_counts_as_copies_of_the_row(fitted):
    data = shapes(2, n_rows=100)
    model, counts = fitted(data, "logistic"), np.where(data.X.up > 0, 3, 1) * (data.X.hump < 0.5).to_numpy()
    weighted = by_name(model, replace(data, weights=counts.astype(float)))
    copied = by_name(model, data.take(np.repeat(np.arange(100), counts)))
    for name, effect in weighted.items():
        np.testing.assert_allclose(effect.curves, copied[name].curves, atol=0.02)
        np.testing.assert_allclose(effect.spread.by_class, copied[name].spread.by_class, atol=0.1)


def test_a_feature_that_tells_only_by_its_gaps_is_not_just_flat(fitted):
    data = shapes(2)
    data.X.loc[data.y == 1, "noise"] = np.nan
    assert by_name(fitted(data, "logistic"), data)["noise"].direction.endswith("; higher if missing")


def section(model, data, path, included=()):
    folder = Folder(path, {})
    blocks, body = model_section(model, data, folder, included)
    assert folder.notes == []
    assert {"effects.csv", "figures/effects.png", "figures/values_by_class.png"} <= set(folder.files)
    assert set(folder.files) <= set(OUTPUTS["select"])
    return "".join(blocks), json.loads(json.dumps(body, allow_nan=False))


def test_a_linear_model_shows_its_formula_and_marks_what_was_included(fitted, awkward, tmp_path):
    page, body = section(fitted(awkward, "logistic"), awkward, tmp_path, ["site"])
    assert all(words in page for words in ("site (included)", "Odds ratio per SD", "no intervals or p-values"))
    assert "<script>" not in page
    with (tmp_path / "formula.csv").open(encoding="utf-8-sig") as file:
        line = next(line for line in csv.DictReader(file) if line["feature"] == "温度")
    expected = float(line["odds_ratio"]) ** awkward.X["温度"].std()
    assert float(line["odds_ratio_per_sd"]) == pytest.approx(expected)
    assert [row["feature"] for row in body["effects"]["features"] if row["included"]] == ["site"]


def test_another_model_says_where_to_get_odds_ratios(fitted, tmp_path):
    data = shapes(10)
    page, body = section(fitted(data, "kernel"), data, tmp_path)
    assert "classifier=logistic" in page
    assert body["formula"] is None


@pytest.mark.parametrize("estimator", [RidgeClassifier(), LinearRegression()], ids=str)
def test_many_sparse_columns_are_cut_to_the_closest(estimator, fitted, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "MOST_FEATURES", 14)
    X = np.random.default_rng(0).poisson(0.05, (200, 20)).astype(float)
    X[::2, 19], X[:, 0] = 4, 0
    task = "regression" if isinstance(estimator, LinearRegression) else "classification"
    data = Dataset(X=sparse.csr_array(X), y=np.arange(200) % 2, feature_names=tuple(map(str, range(20))), task=task)
    features = section(fitted(data, estimator), data, tmp_path)[1]["effects"]["features"]
    assert (len(features), features[0]["feature"], features[0]["direction"]) == (14, "19", "falls")


@pytest.mark.parametrize("plot", [plot_effects, plot_values_by_class])
def test_the_figures_name_each_feature(plot, study):
    data = shapes(2)
    result = study(data)
    ax = plot(result, data, new_figure().add_subplot())
    assert set(result.selected) <= {text.get_text() for text in ax.texts}


def test_a_rare_level_does_not_count_and_rare_values_are_given_as_shares(fitted):
    data = shapes(2)
    data.X.loc[0, "site"], data.X["noise"] = "once", np.r_[1.0:9, np.zeros(152)]
    found = by_name(fitted(data, "logistic"), data)
    assert sorted(found["site"].grid) == ["a", "b", "c"]
    assert found["noise"].spread.levels == [0, "not 0"]
    np.testing.assert_allclose(found["noise"].spread.by_class[:, 1], (data.X.noise != 0).groupby(data.y).mean())


def test_the_members_of_an_included_group_are_included(study):
    data = shapes(2)
    result = study(data, feature_groups={"pair": ["hump", "noise"]}, include=["pair"])
    assert included_names(result) == {"pair", "hump", "noise"}
    assert included_names(study(data)) == set()
