"""scikit-learn's own selectors get the selections, stability and baselines that evosift's does."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import RFECV, SelectFromModel, SelectKBest, SequentialFeatureSelector
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, cross_val_predict, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evosift import EvolutionarySelector, InputError, compare, evaluate, load_model, write_report

RNG = np.random.default_rng(0)
X = pd.DataFrame(RNG.normal(size=(120, 6)), columns=list("abcdef"))
y = (X.a + X.d + 0.5 * RNG.normal(size=120) > 0).to_numpy()
FOLDS, MODEL = KFold(3), LogisticRegression()
SELECTORS = [SelectKBest(k=2), SelectFromModel(MODEL), RFECV(MODEL, cv=2), SequentialFeatureSelector(MODEL, cv=2)]


@pytest.mark.parametrize("selector", SELECTORS)
def test_the_study_is_that_of_the_pipelines_own_fits(selector):
    model = make_pipeline(StandardScaler(), selector, MODEL)
    result = evaluate(model, X, y, cv=FOLDS)
    fits = cross_validate(model, X, y, cv=FOLDS, return_estimator=True)["estimator"]
    assert result.selections == [fit[:-1].get_feature_names_out().tolist() for fit in fits]
    np.testing.assert_array_equal(result.predictions, cross_val_predict(model, X, y, cv=FOLDS))
    everything = cross_val_predict(make_pipeline(StandardScaler(), MODEL), X, y, cv=FOLDS)
    assert result.baselines["all_features"].score == pytest.approx(np.mean(everything == y))
    assert result.stability.frequency["a"] == result.stability.frequency["d"] == 1


def test_a_bare_selector_predicts_with_its_own_estimator_and_gets_the_groups():
    selector, groups = RFECV(MODEL, cv=GroupKFold(2)), np.arange(120) // 6
    expected = cross_val_predict(selector, X, y, groups=groups, cv=GroupKFold(2), params={"groups": groups})
    np.testing.assert_array_equal(evaluate(selector, X, y, groups, cv=GroupKFold(2)).predictions, expected)
    with pytest.raises(InputError, match="SelectKBest has no estimator"):
        evaluate(SelectKBest(k=2), X, y)


def test_an_old_tool_stands_beside_ours_and_is_reported(tmp_path):
    models = {"old": SelectFromModel(MODEL), "ours": EvolutionarySelector(MODEL, max_features=2)}
    assert [e.selections[0] for e in compare(models, X, y, cv=2).evaluations.values()] == [["a", "d"]] * 2
    result = evaluate(models["old"], X, y, cv=2, refit=True)
    write_report(result, tmp_path, X, y)
    assert "selected by SelectFromModel(" in json.loads((tmp_path / "result.json").read_text("utf-8"))["methods"]
    np.testing.assert_allclose(load_model(tmp_path).predict_proba(X[["d", "a"]]), result.model.predict_proba(X))
