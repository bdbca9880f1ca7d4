"""External validation, against scikit-learn's scorers and known truths."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.datasets import make_classification
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline

from evosift import InputError, evaluate, load_model, validate, write_report

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


def problem(n_classes=2, n_rows=300, seed=0):
    return make_classification(n_rows, 5, n_informative=3, n_classes=n_classes, flip_y=0.2, random_state=seed)


@pytest.mark.parametrize(
    ("model", "n_classes", "scoring"),
    [
        *((LogisticRegression(), 2, name) for name in ("accuracy", "f1", "roc_auc", "neg_brier_score")),
        *((LogisticRegression(), 3, name) for name in ("balanced_accuracy", "f1_micro", "neg_log_loss", "roc_auc_ovr")),
        (RidgeClassifier(), 2, "average_precision"),
        (Ridge(), 3, "r2"),
    ],
)
def test_the_score_is_scikit_learns(model, n_classes, scoring):
    X, y = problem(n_classes)
    weights = np.random.default_rng(0).integers(0, 4, 150).astype(float)
    result = validate(model.fit(X[:150], y[:150]), X[150:], y[150:], sample_weight=weights, scoring=scoring)
    expected = metrics.get_scorer(scoring)(model, X[150:], y[150:], sample_weight=weights)
    assert result.estimate.score == pytest.approx(expected)
    assert result.estimate.low < expected < result.estimate.high
    assert len(repr(result)) < 100


def test_intervals_cover_the_truth_and_copies_in_a_group_add_nothing():
    X, y = problem(n_rows=20_100)
    model = LogisticRegression().fit(X[-100:], y[-100:])
    truth, samples = model.score(X, y), np.arange(20_000).reshape(200, 100)
    estimates = [validate(model, X[rows], y[rows]).estimate for rows in samples]
    assert 0.92 <= np.mean([estimate.low <= truth <= estimate.high for estimate in estimates]) <= 0.99
    copies = np.repeat(samples[0], 9)
    grouped, loose = (validate(model, X[copies], y[copies], groups).estimate for groups in (copies, None))
    assert (grouped.low, grouped.high) == pytest.approx((estimates[0].low, estimates[0].high), abs=0.005)
    assert loose.high - loose.low < (grouped.high - grouped.low) / 2


def test_classes_that_only_one_side_has():
    X, y = problem(3)
    model, labels = LogisticRegression().fit(X, np.array(["b", "c", "d"])[y]), np.array(["b", "c", "a"])[y]
    result = validate(model, X, labels, scoring="balanced_accuracy")
    recalls = metrics.recall_score(labels, model.predict(X), labels=["a", "b", "c"], average=None)
    assert result.estimate.score == pytest.approx(recalls.mean())
    assert result.confusion.tolist() == metrics.confusion_matrix(labels, model.predict(X), labels=[*"bcda"]).tolist()
    assert all(words in " ".join(result.notes) for words in ("never saw, such as 'a'", "such as 'd', had no row"))


@pytest.mark.parametrize("n_rows", [1, 30])
def test_one_class_leaves_the_auc_undefined_and_keeps_the_sensitivity(n_rows, tmp_path):
    X, y = problem()
    model, ill = LogisticRegression().fit(X, y), X[y == 1][:n_rows]
    result = validate(model, ill, np.ones(n_rows), scoring="roc_auc", positive=1)
    assert np.isnan(result.estimate.score)
    assert result.operating_point.sensitivity.score == pytest.approx(model.predict(ill).mean())
    assert "needs rows of each" in write_report(result, tmp_path).read_text(encoding="utf-8")
    assert json.loads((tmp_path / "result.json").read_text(encoding="utf-8"))["score"] is None


def test_the_threshold_decides_and_a_frames_index_names_the_rows(tmp_path):
    X, y = problem()
    X = pd.DataFrame(X, [f"S{n}" for n in range(300)], [*"abcde"])
    model, aim = make_pipeline(SelectKBest(k=3), LogisticRegression()), {"sensitivity": 0.95, "positive": 0}
    study = evaluate(model, X[:150], y[:150], cv=2, threshold=aim, refit=True, baselines=False, independent=True)
    stored = load_model(write_report(study, tmp_path, X[:150], y[:150]).parent)
    assert pd.read_csv(tmp_path / "predictions.csv").id.tolist() == X.index[:150].tolist()
    called = stored.predict_proba(X[150:])[:, 0] >= stored.threshold.value
    for fitted in (stored, study):
        result = validate(fitted, X[150:], y[150:])
        assert (result.predictions == 0).tolist() == called.tolist()
        assert result.operating_point.sensitivity.score == pytest.approx(called[y[150:] == 0].mean())
        assert result.operating_point.specificity.score == pytest.approx(1 - called[y[150:] == 1].mean())
        assert "On 150 new rows, the model&#x27;s ROC AUC is" in result._repr_html_()


@pytest.mark.parametrize(
    ("changed", "cause"),
    [
        ({"model": "folder"}, "load_model"),
        ({"y": None}, "labels are missing"),
        ({"y": [0, 1]}, "2 labels for 300 rows"),
        ({"scoring": "acuracy"}, "accuracy"),
        ({"positive": "ill"}, "positive class"),
    ],
)
def test_mistakes_are_named(changed, cause):
    X, y = problem()
    with pytest.raises(InputError, match=cause):
        validate(**{"model": LogisticRegression().fit(X, y), "X": X, "y": y} | changed)
