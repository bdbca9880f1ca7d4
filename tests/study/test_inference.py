import numpy as np
import pytest
from scipy import stats
from sklearn.datasets import make_classification
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import (
    accuracy_score,
    balanced_accuracy_score,
    cohen_kappa_score,
    make_scorer,
    recall_score,
    roc_auc_score,
    zero_one_loss,
)
from sklearn.model_selection import KFold, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid
from sklearn.svm import SVC

from evosift import evaluate
from evosift.study.inference import binomial_p_value, holm, interval, mean_of, paired_interval, paired_p_value
from evosift.study.measuring import measure
from evosift.study.outer_folds import Design


def design_for(y, groups=None, cv=5, scoring="accuracy", seed=0):
    return Design.of(LogisticRegression(), np.zeros((len(y), 1)), y, groups, cv, scoring, seed)


def measured(design, predictions):
    return measure(design, [{"predict": predictions[split.test]} for split in design.splits])


def test_the_jackknife_leaves_out_whole_groups():
    rng = np.random.default_rng(0)
    y, predictions, groups = rng.integers(0, 3, 200), rng.integers(0, 3, 200), np.arange(200) % 10
    found = measured(design_for(y, groups, scoring="balanced_accuracy"), predictions)
    expected = [balanced_accuracy_score(y[groups != group], predictions[groups != group]) for group in range(10)]
    assert sorted(found.replicates) == pytest.approx(sorted(expected))
    replayed = measured(design_for(y, groups, scoring="recall_macro"), predictions)
    assert replayed.replicates == pytest.approx(found.replicates)


@pytest.mark.parametrize("hits", [100, 180, 200])
def test_one_test_set_gives_about_wilsons_interval(hits):
    y = np.arange(210) % 2
    design = design_for(y, cv=[(np.arange(200, 210), np.arange(200))])
    found = interval(measured(design, np.where(np.arange(210) < hits, y, 1 - y)), "accuracy")
    expected = stats.binomtest(hits, 200).proportion_ci(method="wilson")
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=0.02)
    assert found.low <= expected.low


@pytest.mark.parametrize("group_size", [1, 15])
def test_coverage_and_level_in_a_small_simulation(group_size):
    """benchmarks/simulation.py does this at length, with selection."""
    estimates, p_values = [], []
    for seed in range(100):
        rng, groups = np.random.default_rng(seed), np.arange(150) // group_size
        y = groups % 2
        X = rng.normal(size=(150, 2))[groups] + 1.5 * y[:, None]
        design, measurements = design_for(y, groups, seed=seed), []
        for column in ([0], [1]):
            fits = [(NearestCentroid().fit(X[s.train][:, column], y[s.train]), s.test) for s in design.splits]
            measurements.append(measure(design, [{"predict": fit.predict(X[test][:, column])} for fit, test in fits]))
        estimates.append(interval(measurements[0], "accuracy"))
        p_values.append(paired_p_value(*measurements))
    truth = np.mean([estimate.score for estimate in estimates])
    assert np.mean([estimate.low <= truth <= estimate.high for estimate in estimates]) >= 0.93
    assert np.mean(np.array(p_values) < 0.05) <= 0.05


@pytest.mark.parametrize("sensitivity", [0.2, 0.5, 0.8])
def test_the_interval_holds_its_level_on_each_side_with_ten_rows_of_a_class(sensitivity):
    y = (np.arange(200) < 10) * 1
    design, truth, misses = design_for(y, scoring="balanced_accuracy"), (1 + sensitivity) / 2, np.zeros(2)
    for hits in range(11):
        found = interval(measured(design, (np.arange(200) < hits) * 1), "balanced_accuracy")
        misses += stats.binom.pmf(hits, 10, sensitivity) * np.array([found.high < truth, found.low > truth])
    assert misses.max() < 0.025


@pytest.mark.parametrize("estimator", [SVC(), KNeighborsClassifier(), LogisticRegression()])
@pytest.mark.parametrize("scoring", ["roc_auc", "average_precision", "neg_brier_score", "neg_log_loss"])
def test_held_out_scores_of_probabilities_are_scikit_learns(estimator, scoring):
    if isinstance(estimator, SVC) and scoring.startswith("neg_"):
        estimator = GaussianNB()
    X, y = make_classification(80, 5, flip_y=0.3, random_state=0)
    found = evaluate(estimator, X, y, cv=KFold(3), scoring=scoring)
    assert found.measurement.folds == pytest.approx(cross_val_score(estimator, X, y, cv=KFold(3), scoring=scoring))


def test_a_made_scorer_has_its_metrics_name_and_range():
    X, y = make_classification(60, 5, class_sep=2, flip_y=0.05, random_state=0)
    found = evaluate("nn", X, y, scoring=make_scorer(recall_score, pos_label=0))
    assert found.scoring == "recall_score"
    assert found.estimate.score <= found.estimate.high <= 1


def test_the_binomial_test_matches_table_5_1_of_the_thesis():
    table = {(27, 21): 0.0030, (23, 19): 0.0013, (24, 18): 0.0113, (42, 25): 0.1400, (37, 20): 0.3714}
    assert {(n, s): round(binomial_p_value(s, n - s, one_sided=True), 4) for n, s in table} == table
    assert binomial_p_value(21, 6) == pytest.approx(2 * 0.00296, abs=1e-4)


def test_holm():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])


@pytest.mark.parametrize("n_rows", [100, 1000, 5000])
def test_a_perfect_score_is_no_less_certain_than_one_with_a_miss(n_rows):
    y = np.arange(n_rows) % 2
    design = design_for(y)
    perfect, missed = (interval(measured(design, said), "accuracy") for said in (y, np.r_[1, y[1:]]))
    assert missed.low < perfect.low < 1 - 3 / n_rows  # The rule of three is for independent rows.


def test_the_mean_of_equal_draws_does_not_differ_from_one():
    y = np.arange(130) % 2
    design = design_for(y)
    for n_wrong in range(1, 30):
        one = measured(design, np.r_[1 - y[:n_wrong], y[n_wrong:]])
        assert paired_p_value(one, mean_of([one] * 5)) == 1


def hit_rate(y, said):
    return np.mean(y == said)


@pytest.mark.parametrize(
    ("scorer", "floor", "ceiling"),
    [
        (lambda model, X, y: accuracy_score(y, model.predict(X)), 0, 1),
        (lambda model, X, y: model.score(X, y), 0, 1),
        (lambda model, X, y: roc_auc_score(y, model.decision_function(X)), 0, 1),
        (lambda model, X, y: 100 * model.score(X, y), -np.inf, 100),
        (make_scorer(hit_rate), 0, 1),
        (make_scorer(cohen_kappa_score), -np.inf, 1),
        (make_scorer(zero_one_loss, greater_is_better=False), -np.inf, 0),
        ("adjusted_rand_score", -np.inf, 1),
        (lambda model, X, y: np.sum(y == model.predict(X)), -np.inf, np.inf),
        (lambda model, X, y: model.score(X, y) - np.abs(model.coef_).sum(), -np.inf, np.inf),
    ],
)
def test_an_interval_stays_within_the_range_of_any_scorer(scorer, floor, ceiling):
    y = np.arange(42) % 2
    X = (y + np.linspace(0, 0.1, 42))[:, None]
    X[0] = 2  # One miss, so that a symmetric interval would pass the best score.
    found = evaluate(LogisticRegression(), X, y, cv=KFold(3), scoring=scorer, baselines=False)
    assert tuple(found.measurement.limits) == (floor, ceiling)
    assert floor <= found.estimate.low < found.estimate.score < found.estimate.high <= ceiling


def test_a_callable_r2_is_not_taken_for_a_share():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(90, 1))
    y = 0.5 * X[:, 0] + rng.normal(size=90)
    found = evaluate(Ridge(), X, y, cv=KFold(3), scoring=lambda model, X, y: model.score(X, y), baselines=False)
    assert found.estimate.low < 0 < found.estimate.score < found.estimate.high <= 1


@pytest.mark.parametrize(("scoring", "n_classes"), [("roc_auc", 2), ("roc_auc_ovr", 3), ("roc_auc_ovo", 3)])
def test_a_constant_answers_auc_is_exactly_a_half(scoring, n_classes):
    y = np.minimum(np.arange(103) % 4, n_classes - 1)
    found = evaluate(DummyClassifier(), np.zeros((103, 1)), y, cv=2, scoring=scoring, baselines=False).estimate
    assert (found.low, found.score, found.high) == pytest.approx((0.5, 0.5, 0.5))


@pytest.mark.parametrize(
    ("scoring", "score"), [("balanced_accuracy", 0.5), ("recall_macro", 0.5), ("f1", 0), ("matthews_corrcoef", 0)]
)
def test_only_a_model_that_is_constant_by_design_has_a_certain_score(scoring, score):
    design = design_for((np.arange(100) < 20) * 1, scoring=scoring)
    folds = [{"predict": np.zeros(len(split.test), int)} for split in design.splits]
    by_design = interval(mean_of([measure(design, folds, constant=True)]), scoring)
    assert (by_design.low, by_design.high) == pytest.approx((score, score))
    assert interval(measure(design, folds), scoring).high > score + 0.05


def test_a_constant_answers_accuracy_is_as_uncertain_as_the_share_of_its_class():
    design = design_for((np.arange(100) < 20) * 1)
    folds = [{"predict": np.zeros(len(split.test), int)} for split in design.splits]
    found, expected = interval(measure(design, folds, constant=True), "accuracy"), stats.binomtest(80, 100)
    assert found.low < expected.proportion_ci().low < expected.proportion_ci().high < found.high


@pytest.mark.parametrize(("n_positives", "low", "high"), [(10, 0.3, 0.7), (1000, 0.98, 0.997)])
def test_a_perfect_recall_rests_on_the_rows_of_its_class(n_positives, low, high):
    y = (np.arange(2000) < n_positives) * 1
    assert low < interval(measured(design_for(y, scoring="recall"), y), "recall").low < high


@pytest.mark.parametrize("n_wrong", [0, 20])
def test_equal_predictions_leave_room_for_a_few_rows_of_difference(n_wrong):
    y = np.arange(100) % 2
    one = measured(design_for(y), np.r_[1 - y[:n_wrong], y[n_wrong:]])
    found, unseen = paired_interval(one, one), stats.binomtest(0, 100).proportion_ci(method="wilson").high
    assert (found.low, found.score, found.high) == pytest.approx((-unseen, 0, unseen), abs=0.002)


@pytest.mark.parametrize("scoring", ["roc_auc", "f1", "matthews_corrcoef", "neg_log_loss"])
def test_no_scorer_gives_equal_predictions_a_certain_difference(scoring):
    y = np.arange(40) % 2
    column = (y + np.linspace(0, 0.1, 40))[:, None]
    one = evaluate(LogisticRegression(), column, y, scoring=scoring, independent=True).measurement
    assert -0.2 < paired_interval(one, one).low < 0


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy", "f1"])
def test_the_paired_interval_leaves_out_zero_just_where_the_test_rejects(scoring):
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    design, rejected = design_for(y, scoring=scoring), []
    for _ in range(30):
        a, b = (measured(design, y ^ (rng.random(60) < rng.uniform(0, most))) for most in (0.05, 0.4))
        found = paired_interval(a, b)
        rejected.append(paired_p_value(a, b) < 0.05)
        assert rejected[-1] == (not found.low <= 0 <= found.high)
    assert 0 < sum(rejected) < 30


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy"])
@pytest.mark.parametrize(("n_groups", "is_clear"), [(12, True), (4, False)])
def test_a_perfect_score_beats_a_constant_unless_the_groups_are_too_few(scoring, n_groups, is_clear):
    groups = np.arange(n_groups * 10) // 10
    design = design_for(groups % 2, groups, scoring=scoring)
    zeros = [{"predict": np.zeros(len(split.test), int)} for split in design.splits]
    assert (paired_p_value(measured(design, groups % 2), measure(design, zeros, constant=True)) < 0.05) == is_clear


def test_two_models_that_miss_a_whole_rare_class_may_differ_by_some_of_its_rows():
    y = (np.arange(400) < 20) * 1
    one = measured(design_for(y, scoring="balanced_accuracy"), 0 * y)
    one_row = 0.5 / 20
    assert 1.5 * one_row < paired_interval(one, one).high < 4 * one_row


def test_the_paired_test_holds_its_level_for_unstable_models_of_a_rare_class():
    y, rng = (np.arange(120) < 15) * 1, np.random.default_rng(0)
    design = design_for(y, scoring="balanced_accuracy")

    def nearest_neighbour():
        column = rng.normal(1.5 * y)
        distances = np.abs(column[:, None] - column)
        answers = [y[split.train][distances[np.ix_(split.test, split.train)].argmin(axis=1)] for split in design.splits]
        return measure(design, [{"predict": said} for said in answers])

    assert np.mean([paired_p_value(nearest_neighbour(), nearest_neighbour()) < 0.05 for _ in range(300)]) < 0.07


def test_folds_that_differ_by_more_than_their_rows_explain_widen_the_interval():
    y = np.arange(20_000) % 2
    design, rates = design_for(y), np.array([0.05, 0.1, 0.15, 0.2, 0.25])
    said = y.copy()
    said[design.rows] ^= np.random.default_rng(0).random(len(y)) < rates[design.folds]
    found = measured(design, said)
    estimate, (low, high) = interval(found, "accuracy"), stats.ttest_1samp(found.folds, 0).confidence_interval()
    assert estimate.high - estimate.low == pytest.approx(high - low, rel=0.1)
