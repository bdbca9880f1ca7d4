"""A study evaluates, names and stores the model that the user wrote, whatever its shape."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    RepeatedKFold,
    StratifiedKFold,
    TimeSeriesSplit,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, OneHotEncoder, OrdinalEncoder, PowerTransformer, StandardScaler
from sklearn.svm import SVC

from evosift import (
    Dataset,
    EvolutionarySelector,
    InputError,
    compare,
    dimension_curve,
    evaluate,
    load_model,
    make,
    pipeline_for,
    write_report,
)
from evosift.report import plot_front

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(150, 6)), columns=list("abcdef"))
VALUE = X.a + X.b + 0.2 * RNG.normal(size=150)
y = (VALUE > 0).astype(int)


def selector(*estimator, **options):
    return EvolutionarySelector(*estimator, **{"max_evaluations": 30 if estimator else 10, "random_state": 0} | options)


def fitted(model, X, y=y, **options):
    return evaluate(model, X, y, **{"cv": 2, "refit": True, "baselines": False} | options)


@pytest.mark.parametrize(
    ("model", "scale", "scoring"),
    [
        (selector(), 20, None),
        (selector(scoring="r2"), 1, None),
        (selector(), 1, "r2"),
        (make_pipeline(selector(), Ridge()), 1, None),
    ],
)
def test_whole_numbers_that_are_values_give_what_fractions_give(model, scale, scoring):
    whole = (scale * VALUE).round().astype(int)
    found, expected = (fitted(model, X, target, scoring=scoring) for target in (whole, whole + 0.5))
    assert (found.scoring, found.selections) == ("r2", expected.selections)
    assert found.estimate.score == pytest.approx(expected.estimate.score)


def test_whole_numbers_stay_classes_unless_they_look_like_values():
    assert fitted(selector(), X, VALUE.round()).scoring == "accuracy"
    many = (4 * VALUE).round()
    assert "taken for values" in selector().fit(X, many).notes_[0]
    assert fitted(selector(scoring="accuracy"), X, many).confusion is not None


def test_the_final_model_sees_categories_as_the_folds_did():
    codes = np.arange(300) % 4
    table = pd.DataFrame({"noise": np.resize(X.a, 300), "site": pd.Categorical([f"s{code}" for code in codes])})
    stump = HistGradientBoostingClassifier(max_iter=1, max_depth=1, min_samples_leaf=5)
    result = fitted(selector(stump, cv=2), table, codes % 2)
    assert (result.estimate.score, result.model.score(table, codes % 2)) == (1, 1)


def encoding(encoder):
    return make_column_transformer((encoder, ["site"]), remainder="passthrough", verbose_feature_names_out=False)


@pytest.mark.parametrize(
    ("step", "table"),
    [
        (Normalizer(), X),
        (PowerTransformer("box-cox"), np.exp(X)),
        (encoding(OneHotEncoder()), X.assign(site=["north", "south"] * 75)),
        (encoding(OrdinalEncoder()), X.assign(site=[20, 30] * 75)),
        (SimpleImputer(), X.astype("Float64").mask(np.eye(150, 6, dtype=bool))),
    ],
)
def test_a_stored_model_predicts_as_the_fitted_one(step, table, tmp_path):
    result = fitted(make_pipeline(step, selector(max_features=2), KNeighborsClassifier()), table)
    write_report(result, tmp_path, table, y)
    np.testing.assert_array_equal(load_model(tmp_path).predict_proba(table), result.model.predict_proba(table))


def test_a_report_refuses_columns_in_another_order(tmp_path):
    with pytest.raises(InputError, match="not those of the evaluation"):
        write_report(fitted(selector(), X), tmp_path, X.iloc[:, ::-1], y)


@pytest.mark.parametrize("is_sparse", [False, True])
def test_every_file_has_the_columns_own_names(is_sparse, tmp_path):
    data = Dataset(X=sparse.csr_array(X) if is_sparse else X, y=y.to_numpy(), feature_names=tuple(X.columns))
    chooser = selector(max_features=2)
    model = pipeline_for(data, chooser) if is_sparse else make_pipeline(StandardScaler(), chooser)
    write_report(fitted(model, data, None), tmp_path, data)
    found = json.loads((tmp_path / "result.json").read_text(encoding="utf-8"))
    assert found["selected"] == found["selected_columns"] == found["front"][1]["names"] == ["a", "b"]
    assert list(load_model(tmp_path).transform(data.X)) == ["a", "b"]


def test_the_report_tells_the_search_from_the_estimate(tmp_path):
    model = make_pipeline(selector(scoring="f1"), StandardScaler(), LogisticRegression())
    result = fitted(model, X, scoring="roc_auc", cv=TimeSeriesSplit(2))
    write_report(result, tmp_path, X, y)
    methods = json.loads((tmp_path / "result.json").read_text(encoding="utf-8"))["methods"]
    assert all(words in methods for words in ["of “auto”", "scored by f1", "after standardisation", "TimeSeriesSplit("])
    assert not any("held-out" in line.get_label() for line in plot_front(result).lines)


def test_a_comparison_does_not_take_its_scorer_from_the_order():
    models = {"plain": LogisticRegression(), "selecting": selector(scoring="roc_auc")}
    assert compare(models, X, y, cv=2).evaluations["plain"].scoring == "roc_auc"
    with pytest.raises(InputError, match="pass scoring"):
        compare(models | {"other": selector(scoring="f1")}, X, y)


def test_the_binomial_test_refuses_to_count_a_row_twice():
    with pytest.raises(InputError, match="more than once"):
        compare({"a": "nn", "b": LogisticRegression()}, X, y, cv=RepeatedKFold(n_repeats=2), test="binomial")


def test_a_grid_search_gets_the_groups_that_its_splitter_needs():
    groups, outer = np.arange(150) // 10, GroupKFold(2)
    inner = make_pipeline(selector("nn"), KNeighborsClassifier())
    grid = GridSearchCV(inner, {"evolutionaryselector__estimator__k": [1, 9]}, cv=GroupKFold(2))
    result = evaluate(grid, X, y, groups, cv=outer)
    expected = cross_val_predict(grid, X, y, groups=groups, cv=outer, params={"groups": groups})
    np.testing.assert_array_equal(result.predictions, expected)
    assert "inside another estimator" in result.notes[0]


@pytest.mark.parametrize("regression", [False, True])
def test_rows_sorted_by_label_do_as_well_as_shuffled_ones(regression):
    rng = np.random.default_rng(0)
    sick = rng.random(2400) < 0.4
    symptoms = (rng.random((2400, 8)) < np.where(sick[:, None] & (np.arange(8) < 3), 0.65, 0.06)) * 1.0
    target = rng.normal(sick, 0.2) if regression else np.where(sick, "case", "control")
    shuffled, by_label = (
        fitted(selector("nn", max_features=3, max_evaluations=100), symptoms[rows], target[rows])
        for rows in (np.arange(600), np.argsort(target[:600], kind="stable"))
    )
    assert by_label.selected == shuffled.selected == ["x0", "x1", "x2"]
    assert by_label.estimate.score == pytest.approx(shuffled.estimate.score, abs=0.1)
    fresh = [result.model.score(symptoms[600:], target[600:]) for result in (by_label, shuffled)]
    assert fresh[0] == pytest.approx(fresh[1], abs=0.1)
    if not regression:
        rows = np.argsort(target[:600], kind="stable")
        curve = dimension_curve("none", ["nn"], symptoms[rows], target[rows], dimensions=[3])
        assert curve.scores["nn"] == pytest.approx(shuffled.estimate.score, abs=0.1)
    assert ["shuffled" in " ".join(result.notes) for result in (by_label, shuffled)] == [True, False]


class Narrow(LogisticRegression):
    def fit(self, X, y):
        if X.shape[1] > 3:
            raise InputError("Too many columns.")
        return super().fit(X, y)


def test_a_baseline_that_the_predictor_refuses_costs_no_result():
    result = fitted(selector(Narrow(), max_features=2), X, baselines=True)
    assert list(result.baselines) == ["elastic_net", "reference", "filter", "random", "majority"]
    assert "baseline is missing" in result.notes[-1]


def test_a_scorer_of_probabilities_is_refused_without_them():
    with pytest.raises(InputError, match="needs probabilities"):
        fitted(selector(SVC(), fitness="dependence"), X, scoring="neg_brier_score")


def test_a_constant_answer_has_an_interval_of_some_width():
    found = evaluate(KNeighborsClassifier(75), X, VALUE > 1, cv=2, scoring="matthews_corrcoef").estimate
    assert found.low < found.score == 0 < found.high


@pytest.mark.parametrize(("estimator", "column"), [("nn", "probability_1"), (SVC(), "decision")])
def test_the_predictions_file_gives_the_reported_area_again(estimator, column, tmp_path):
    groups = np.arange(150) // 3
    result = fitted(selector(estimator, max_evaluations=10), X, groups=groups, scoring="roc_auc", permutations=1)
    write_report(result, tmp_path, X, y, groups)
    rows = pd.read_csv(tmp_path / "predictions.csv")
    areas = [roc_auc_score(fold.true, fold[column]) for _, fold in rows.groupby("fold")]
    assert np.mean(areas) == pytest.approx(result.estimate.score)
    assert rows.group.tolist() == groups.tolist()
    assert "shuffled only within" in result.notes[-1]


@pytest.mark.parametrize("estimator", ["auto", "nn"])
def test_a_stored_model_knows_its_missing_marks_and_warns_of_new_levels(estimator, tmp_path):
    table = X.mask(np.eye(150, 6, dtype=bool), -999).assign(site=["None", "some"] * 75, label=y)
    table.to_csv(path := tmp_path / "rows.csv", index=False)
    data = make("dataset", "table", path=path, missing=-999)
    write_report(fitted(pipeline_for(data, selector(estimator, include=["a", "site"])), data, None), tmp_path, data)
    model = load_model(tmp_path)
    pd.testing.assert_frame_equal(model.features(table), model.features(model.read(path).X), atol=1e-12)
    with pytest.warns(UserWarning, match="'site' has 75 value"):
        model.predict(pd.read_csv(path))


@pytest.mark.parametrize("routing", [False, True])
def test_a_grid_search_at_the_end_of_a_pipeline_gets_the_groups(routing):
    groups, outer = np.arange(150) // 10, GroupKFold(2)
    model = make_pipeline(selector(Ridge()), GridSearchCV(Ridge(), {"alpha": [0.1, 1, 3, 10]}, cv=GroupKFold(2)))
    with config_context(enable_metadata_routing=routing):
        result = evaluate(model, X, VALUE, groups, cv=outer, refit=True)
    with config_context(enable_metadata_routing=True):
        expected = cross_val_predict(model, X, VALUE, cv=outer, params={"groups": groups})
    np.testing.assert_allclose(result.predictions, expected)
    assert isinstance(result.model[-1].cv, GroupKFold)


def test_columns_named_inside_a_wrapper_are_cut_to_the_subset():
    inner = make_pipeline(make_column_transformer((StandardScaler(), ["a", "c"]), remainder="passthrough"), Ridge())
    assert selector(TransformedTargetRegressor(inner)).fit(X, VALUE).selected_.names == ("a", "b")


def test_codes_that_the_estimator_encodes_are_known_in_a_file(tmp_path):
    table = X[["a", "b"]].assign(zone=pd.Categorical(np.resize([101, 202, 303], 150)))
    target = table.a + 5 * (table.zone == 202)
    encoder = make_column_transformer((OneHotEncoder(handle_unknown="ignore"), ["zone"]), remainder="passthrough")
    result = fitted(selector(make_pipeline(encoder, Ridge())), table, target)
    write_report(result, tmp_path, table, target)
    table.to_csv(tmp_path / "new.csv", index=False)
    model = load_model(tmp_path)
    np.testing.assert_allclose(model.predict(model.read(tmp_path / "new.csv").X), result.model.predict(table))


def test_a_dataset_takes_a_frame_by_position_and_its_scorer_from_its_task():
    data = Dataset(X=X.set_axis(range(400, 406), axis=1), y=VALUE.to_numpy(), feature_names=tuple(X), task="regression")
    result = fitted(pipeline_for(data, selector()), data, None)
    assert (result.scoring, result.selected) == ("r2", ["a", "b"])
    with pytest.raises(InputError, match="text_columns"):
        Dataset(X=X.assign(a="word"), y=y.to_numpy(), feature_names=tuple(X))


def test_on_sorted_rows_with_ties_the_estimate_is_that_of_the_pipelines_own_fit():
    rng = np.random.default_rng(0)
    sick = np.sort(rng.random(600) < 0.4)[::-1]
    symptoms = (rng.random((600, 6)) < np.where(sick[:, None] & (np.arange(6) < 3), 0.65, 0.06)) * 1.0
    data, folds = Dataset(X=symptoms, y=sick, feature_names=tuple("abcdef")), StratifiedKFold(3)
    chooser, table = selector("nn", max_features=3), pd.DataFrame(symptoms, columns=list("abcdef"))
    written, built = make_pipeline(chooser, make("classifier", "nn")), pipeline_for(data, chooser)
    results = [evaluate(model, table, sick, cv=folds, baselines=False) for model in (written, built)]
    for model, result in zip((written, built), results, strict=True):
        np.testing.assert_array_equal(result.predictions, cross_val_predict(model, table, sick, cv=folds))
    assert results[0].estimate.score < results[1].estimate.score - 0.05
    assert "shuffle the rows" in results[0].notes[0]
