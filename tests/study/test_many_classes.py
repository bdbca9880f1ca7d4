"""Hundreds of classes with a few rows each."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.feature_selection import f_classif
from sklearn.metrics import confusion_matrix

from cli.driving import evosift
from evosift import EvolutionarySelector, InputError, evaluate, load_model, make
from evosift.data.target import Target
from evosift.report.document import load_document
from evosift.selection.relevance import explained_share


def planted(n_classes, n_each, n_columns=6, spread=8):
    """The first three columns tell the classes apart."""
    rng = np.random.default_rng(0)
    codes = rng.permutation(n_classes * n_each) % n_classes
    X = rng.normal(size=(len(codes), n_columns))
    X[:, :3] += spread * rng.normal(size=(n_classes, 3))[codes]
    return X, np.array([f"c{code}" for code in codes])


def test_anova_holds_for_many_classes():
    X, y = planted(300, 4)
    shares = explained_share(X, Target(y, False))
    assert shares / (1 - shares) * 900 / 299 == pytest.approx(f_classif(X, y)[0])


def test_the_linear_model_of_many_classes_is_discriminant_analysis():
    X, y = planted(120, 8)
    X, y = X[100:], y[100:]  # The classes now differ in size.
    ours = make("classifier", "logistic", penalty=1e-6).fit(X, y)
    theirs = LinearDiscriminantAnalysis().fit(X, y)
    freedom, logs = (len(y) - 120) / len(y), np.log(theirs.priors_)  # Ours has the unbiased covariance.
    expected = softmax((theirs.decision_function(X) - logs) * freedom + logs, axis=1)
    np.testing.assert_allclose(ours.predict_proba(X), expected, atol=1e-3)
    assert make("classifier", "auto").fit(X, y).describe() == "linear discriminant analysis"


def test_weights_count_as_copies_in_the_means_of_the_classes():
    X, y = planted(120, 6)
    weights = np.random.default_rng(0).integers(1, 3, len(y))
    model = make("classifier", "logistic", penalty=1e-6)
    weighted = model.fit(X, y, weights).predict(X)
    assert np.mean(weighted == model.fit(X.repeat(weights, axis=0), y.repeat(weights)).predict(X)) > 0.99


def test_a_sample_takes_fewer_classes_rather_than_one_row_of_each():
    X, y = planted(400, 6)
    selector = EvolutionarySelector(max_rows=400, random_state=0)
    assert np.median(np.unique_counts(selector.pose(X, y).y).counts) == 6
    assert selector.fit(X, y).get_support(indices=True).tolist() == [0, 1, 2]


def test_answers_in_parts_are_those_of_all_rows_at_once(monkeypatch):
    X, y = planted(120, 6, spread=0.3)
    selector = EvolutionarySelector(max_evaluations=2, priors=["anova"], cv=2, random_state=0)
    whole = evaluate(selector, X, y, cv=2)
    monkeypatch.setattr("evosift.study.fold._SHARES_AT_ONCE", 5000)
    monkeypatch.setattr("evosift_plugins.classifiers.tabular.base._ANSWERS_AT_ONCE", 5000)
    in_parts = evaluate(selector, X, y, cv=2)
    assert (in_parts.cautions, in_parts.baselines) == (whole.cautions, whole.baselines)
    np.testing.assert_array_equal(in_parts.confusion, confusion_matrix(y, whole.predictions))


def test_a_result_lists_only_the_pairs_of_classes_that_occur(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y = planted(260, 4)
    np.savez("rows.npz", X=X, y=y)
    quick = ["classifier=logistic", "selector.max_evaluations=4", "selector.cv=2", "cv=2", "baselines=false"]
    quick += ["selector.priors=[anova]", "selector.max_features=2"]
    assert evosift("dataset=table", "dataset.path=rows.npz", *quick, "n_jobs=1", "hydra.run.dir=run").status == 0
    assert evosift("task=apply", "run=run", "dataset.path=rows.npz", "hydra.run.dir=new").status == 0
    for folder in (tmp_path / "run", tmp_path / "new"):
        result, rows = load_document(folder), pd.read_csv(folder / "predictions.csv")
        assert (result["format"], result["confusion"]) == (2, None)
        labels, expected = [own["label"] for own in result["classes"]], rows.value_counts(["true", "predicted"])
        assert {(labels[a], labels[b]): n for a, b, n in result["confusion_pairs"]} == expected.to_dict()
        listed = pd.read_csv(folder / "confusion.csv", index_col=["true", "predicted"])
        assert listed.rows.to_dict() == expected.to_dict()
        assert "figures/confusion.png" in result["files"]
    model = load_model("run")
    assert rows.columns.tolist() == ["id", "predicted", "true", "probability"]
    np.testing.assert_allclose(rows.probability, model.predict_proba(X).max(axis=1))
    (folder / "result.json").write_text(json.dumps(result | {"format": 3}))
    with pytest.raises(InputError, match="up to 2"):
        load_document(folder)
