"""A decision threshold: its choice, that no held-out row has a say in it, and that every form of the model uses it."""

import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import precision_score, recall_score, roc_auc_score
from sklearn.svm import LinearSVC

from evosift import EvolutionarySelector, InputError, evaluate, load_model, write_report
from evosift.model.aim import Aim


@pytest.fixture(scope="module")
def rare():
    X, y = make_classification(900, 6, n_informative=2, weights=[0.85], class_sep=0.8, random_state=0)
    return X, np.array(["well", "ill"])[y]


@pytest.mark.parametrize("seed", range(25))
def test_the_cut_is_the_best_of_all_that_meet_the_aim(seed):
    rng = np.random.default_rng(seed)
    shares, weights = rng.random(40).round(1), rng.integers(1, 4, 40).astype(float)
    positive = np.r_[True, False, rng.random(38) < shares[2:]]

    def reached(cut):
        called = shares >= cut
        return (weights @ (called & positive), weights @ (~called & ~positive))

    every = [reached(cut) for cut in [*shares, 2]]
    totals, share, cost = (weights @ positive, weights @ ~positive), rng.uniform(0.3, 1), rng.uniform(0.2, 8)
    for side, name in enumerate(["sensitivity", "specificity"]):
        found = reached(Aim(**{name: share}).cut(shares, positive, weights))
        assert found[side] >= share * totals[side]
        assert found[1 - side] == max(other[1 - side] for other in every if other[side] >= share * totals[side])
    hits, spared = reached(Aim(cost=cost).cut(shares, positive, weights))
    assert cost * hits + spared == pytest.approx(max(cost * other[0] + other[1] for other in every))


def test_held_out_rows_reach_about_the_aim_and_the_figures_are_theirs(rare):
    X, y = rare
    result = evaluate(LogisticRegression(), X, y, threshold={"sensitivity": 0.9})
    point = result.operating_point
    assert point.positive == "ill"
    assert point.sensitivity.score == pytest.approx(recall_score(y, result.predictions, pos_label="ill"))
    assert point.specificity.score == pytest.approx(recall_score(y, result.predictions, pos_label="well"))
    assert point.precision.score == pytest.approx(precision_score(y, result.predictions, pos_label="ill"))
    assert point.sensitivity.low < 0.9 < point.sensitivity.high < 1
    assert abs(point.sensitivity.score - 0.9) < 0.04
    assert evaluate(LogisticRegression(), X, y).classes[0].sensitivity < 0.7
    by_fold = [roc_auc_score(y[result.folds == n], result.probabilities[result.folds == n, 1]) for n in range(5)]
    assert (result.scoring, result.estimate.score) == ("roc_auc", pytest.approx(np.mean(by_fold)))


def test_the_labels_of_test_rows_do_not_move_it(rare):
    X, y = rare
    other, split = np.r_[y[:600], y[600:][::-1]], [(np.arange(600), np.arange(600, 900))]
    a, b = (evaluate(LogisticRegression(), X, own, cv=split, refit=True, threshold={"cost": 4}) for own in (y, other))
    assert a.threshold == b.threshold
    assert (a.predictions == b.predictions).all()


def test_selection_on_noise_does_not_flatter_it():
    """Probabilities from features that were selected on the same rows would put the threshold far too high."""
    from sklearn.feature_selection import SelectKBest
    from sklearn.pipeline import make_pipeline

    X, y = np.random.default_rng(0).normal(size=(150, 2000)), np.arange(150) % 2
    model = make_pipeline(SelectKBest(k=30), LogisticRegression())
    result = evaluate(model, X, y, baselines=False, independent=True, threshold={"sensitivity": 0.9})
    assert result.operating_point.sensitivity.score > 0.8


def test_the_pipeline_and_the_stored_model_use_it(rare, tmp_path):
    X, y = rare
    aim = {"specificity": 0.7, "positive": "ILL"}
    result = evaluate(EvolutionarySelector("logistic"), X, y, cv=2, baselines=False, refit=True, threshold=aim)
    page = write_report(result, tmp_path / "run", X, y)
    stored = load_model(page.parent)
    expected = np.where(stored.predict_proba(X)[:, 0] >= result.threshold.value, "ill", "well")
    assert stored.threshold == result.threshold
    assert (stored.predict(X) == expected).all()
    assert (result.model.predict(X) == expected).all()
    assert (expected != stored.classes_[stored.predict_proba(X).argmax(axis=1)]).mean() > 0.1
    assert "With the threshold chosen for a specificity of 70%" in page.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("threshold", "message"),
    [
        (0.3, "names no aim"),
        ({"sensitivity": 90}, "sensitivity"),
        ({"sensitivty": 0.9}, "sensitivity"),
        ({"sensitivity": 0.9, "cost": 2}, "one aim"),
        ({"positive": "ill"}, "one aim"),
        ({"cost": 2, "positive": "sick"}, "well"),
    ],
)
def test_a_bad_aim_is_refused(rare, threshold, message):
    with pytest.raises(InputError, match=message):
        evaluate(LogisticRegression(), *rare, threshold=threshold)


def test_it_needs_two_classes_and_probabilities(rare):
    with pytest.raises(InputError, match="the target has 3"):
        evaluate(LogisticRegression(), rare[0], np.arange(900) % 3, threshold={"cost": 2})
    with pytest.raises(InputError, match="needs probabilities"):
        evaluate(LinearSVC(), *rare, threshold={"cost": 2})
