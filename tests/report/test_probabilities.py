"""ROC, precision-recall and calibration, against scikit-learn and SciPy."""

import numpy as np
import pytest
from scipy import optimize, special
from sklearn import metrics
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier

from evosift import InputError, evaluate
from evosift.report import Folder, new_figure, plot_calibration, plot_precision_recall, plot_roc
from evosift.report.probabilities import GRID, HeldOut
from evosift.report.probability_plots import report_probabilities


def held_out(seed, n_classes=2, n_rows=300, **others):
    """Rounded probabilities tie, and the last class is the rarest."""
    rng = np.random.default_rng(seed)
    shares = special.softmax(1.5 * rng.normal(size=(n_rows, n_classes)) - np.linspace(0, 1, n_classes), axis=1)
    classes = np.array([f"c{n}" for n in range(n_classes)])
    truth = classes[(shares.cumsum(axis=1) < rng.random((n_rows, 1))).sum(axis=1)]
    return HeldOut(truth, classes[shares.argmax(axis=1)], shares.round(2).clip(0.001, 0.999), list(classes), **others)


@pytest.mark.parametrize("seed", range(6))
def test_the_figures_are_scikit_learns(seed):
    rng = np.random.default_rng(seed)
    weights, folds = rng.integers(0, 4, 300).astype(float), np.arange(300) % (1 + seed % 3)
    rows = held_out(seed, 2 + seed % 2, weights=weights, folds=folds)
    classes = rows.against_the_rest()
    assert len(classes) == (3 if seed % 2 else 1)
    for one in classes:
        actual, share = rows.truth == one.label, rows.probabilities[:, rows.classes.index(one.label)]
        for ours, theirs in (
            (one.auc, metrics.roc_auc_score),
            (one.average_precision, metrics.average_precision_score),
        ):
            by_fold = [
                theirs(actual[folds == n], share[folds == n], sample_weight=weights[folds == n]) for n in {*folds}
            ]
            assert ours == pytest.approx(np.mean(by_fold))
        assert one.brier == pytest.approx(metrics.brier_score_loss(actual, share, sample_weight=weights))

        def loss(line, actual=actual, share=share):
            return weights @ np.logaddexp(0, np.where(actual, -1, 1) * (line[0] + line[1] * special.logit(share)))

        assert one.calibration_slope == pytest.approx(optimize.minimize(loss, [0, 1]).x[1], abs=1e-4)
        assert one.roc().mean() == pytest.approx(one.auc, abs=1 / len(GRID) * 2)
        assert one.precisions().mean() == pytest.approx(one.average_precision, abs=0.01)


def test_calibrated_probabilities_lie_on_the_diagonal():
    (one,) = held_out(0, n_rows=20_000).against_the_rest()
    np.testing.assert_allclose(*one.calibration(), atol=0.03)
    assert one.calibration_slope == pytest.approx(1, abs=0.05)


def test_the_positive_class_is_the_given_one_or_else_the_rarer():
    assert held_out(0).against_the_rest()[0].label == "c1"
    assert held_out(0, positive="c0").against_the_rest()[0].label == "c0"


def test_folds_that_lack_a_class_are_pooled():
    rows = held_out(0, folds=np.arange(300))
    expected = metrics.roc_auc_score(rows.truth, rows.probabilities[:, 1])
    assert rows.against_the_rest()[0].auc == pytest.approx(expected)


@pytest.mark.parametrize(("shares", "auc"), [([0, 0, 1, 1], 1), ([0.5] * 4, 0.5)])
def test_separated_or_constant_probabilities_have_no_slope(shares, auc, tmp_path):
    truth, folder = np.array([0, 0, 1, 1]), Folder(tmp_path, {})
    rows = HeldOut(truth, 0 * truth, np.column_stack([1 - np.array(shares), shares]), ["0", "1"])
    (figures,) = report_probabilities(rows, folder)[1]["by_class"]
    assert (figures["auc"], figures["calibration_slope"], folder.notes) == (auc, None, [])


def test_thousands_of_classes_make_a_small_page(tmp_path):
    folder = Folder(tmp_path, {})
    blocks, entry = report_probabilities(held_out(0, 2000, 1000), folder)
    assert folder.files == ["figures/probabilities.png"]
    assert "10 commonest of 2,000 classes" in blocks[0]
    assert (entry["positive"], len(entry["by_class"])) == (None, 30)


def test_the_plots_mark_the_predictions_and_refuse_what_has_no_probabilities():
    X, y = load_iris(return_X_y=True)
    X, y = X[:, :2], y == 1
    result = evaluate(LogisticRegression(), X, y, scoring="roc_auc", baselines=False, independent=True)
    assert HeldOut.of(result).against_the_rest()[0].auc == pytest.approx(result.estimate.score)
    dot = plot_precision_recall(result, new_figure().add_subplot()).lines[-1].get_xydata()[0]
    assert dot == pytest.approx([f(y, result.predictions) for f in (metrics.recall_score, metrics.precision_score)])
    for plot, model in ((plot_roc, RidgeClassifier()), (plot_calibration, Ridge())):
        assert plot(result, new_figure().add_subplot()).get_legend().get_texts()[0].get_text().strip() == "True"
        with pytest.raises(InputError, match="no probabilities"):
            plot(evaluate(model, X, y.astype(float), baselines=False, independent=True))
