"""The answer at a report's top, included features, the score by size, and what a notebook shows."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from evosift import EvolutionarySelector, compare, evaluate, write_report
from evosift.report.answer import answer_of
from evosift.study import Estimate

FOLDS = StratifiedKFold(3, shuffle=True, random_state=0)


@pytest.fixture(scope="module")
def panel():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(450, 8)), columns=["age", "<b>a</b>", "b", *"vwxyz"])
    return X, (0.6 * X["age"] + X["<b>a</b>"] + X["b"] + 0.3 * rng.normal(size=450) > 0).to_numpy()


@pytest.fixture(scope="module")
def result(panel):
    selector = EvolutionarySelector(LogisticRegression(), include=["age"], max_evaluations=60)
    return evaluate(selector, *panel, cv=FOLDS, refit=True)


def accuracy_of(columns, panel):
    X, y = panel
    return (cross_val_predict(LogisticRegression(), X[columns], y, cv=FOLDS) == y).mean()


def test_included_features_are_scored_alone_and_left_out_of_stability(result, panel):
    alone = result.baselines["included"]
    assert alone.score == pytest.approx(accuracy_of(["age"], panel))
    assert 0 < alone.gain.low < alone.gain.score == pytest.approx(result.estimate.score - alone.score)
    assert "age" not in result.stability.frequency
    assert f"alone reach {alone.score:.3f}, and the selected ones add {alone.gain.score:.3f}" in answer_of(result)


def test_each_size_is_scored_on_held_out_rows(result, panel):
    assert list(result.by_size) == [2, 3, 4, 6]
    assert result.by_size[3].score == pytest.approx(accuracy_of(["age", "<b>a</b>", "b"], panel))
    assert result.by_size[2].gain.low > 0


def test_no_size_finds_anything_in_noise():
    X, y = np.random.default_rng(0).normal(size=(200, 600)), np.arange(200) % 2
    found = evaluate(EvolutionarySelector("nn", max_evaluations=300), X, y, cv=3, independent=True)
    assert np.mean(found.search_scores) > 0.65
    assert max(own.score for own in found.by_size.values()) < 0.6


@pytest.mark.parametrize(
    ("gain", "words"),
    [
        (
            Estimate(0, -0.02, 0.02),
            "not clearly different from the best model tried on all features (0.990), and at most 0.020",
        ),
        (Estimate(0.05, 0.01, 0.09), "which is 0.050 above the best"),
        (Estimate(-0.05, -0.08, -0.02), "0.050 below the best model tried on all features (0.990), and could be 0.080"),
    ],
)
def test_the_answer_sets_the_subset_against_the_strongest_model_on_all_features(result, gain, words):
    strongest = replace(result.baselines["reference"], score=0.99, gain=gain)
    assert words in answer_of(replace(result, baselines=result.baselines | {"reference": strongest}))


def test_matching_all_features_is_no_caution(result):
    assert result.cautions == []
    assert answer_of(result).startswith("With 3 of 8 features (1 of them included), ")


def test_the_files_mark_included_features(result, panel, tmp_path):
    page = write_report(result, tmp_path, *panel).read_text(encoding="utf-8")
    document = json.loads((tmp_path / "result.json").read_bytes())
    assert "age (included)" in page
    assert "included beforehand (age)" in document["methods"]
    assert pd.read_csv(tmp_path / "selected.csv").query("included == 1")["feature"].tolist() == ["age"]
    assert pd.read_csv(tmp_path / "sizes.csv")["accuracy"].tolist() == pytest.approx(
        [s["score"] for s in document["by_size"]]
    )


def test_a_notebook_shows_the_top_and_names_stay_text(result, panel):
    shown = result._repr_html_()
    assert f"{result.estimate.score:.3f}" in shown
    assert "&lt;b&gt;a&lt;/b&gt;" in shown
    assert "<b>a</b>" not in shown
    assert "The model reaches" in evaluate(LogisticRegression(), *panel)._repr_html_()
    models = {"<i>": DummyClassifier(), "linear": LogisticRegression(), "alike": LogisticRegression(C=2)}
    shown = compare(models, *panel)._repr_html_()
    assert "It is clearly ahead of &lt;i&gt;, but not clearly ahead of " in shown


def test_long_names_do_not_fill_the_top(result):
    fitted = replace(result.final.fitted, selected=[f"{number:0100}" for number in range(30)])
    assert ", and 24 more" in replace(result, final=replace(result.final, fitted=fitted))._repr_html_()
