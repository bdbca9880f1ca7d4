import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import metrics
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, KFold, LeaveOneOut, RepeatedKFold, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evosift import Dataset, EvolutionarySelector, InputError, evaluate, make, pipeline_for
from evosift.data.rows import Rows
from evosift.data.target import Target
from evosift.genetic import Ratings
from evosift.model.preparation import prepare, transform
from evosift.study import Stability
from evosift.study.outer_folds import Design

RNG = np.random.default_rng(0)
X = RNG.normal(size=(150, 12))
y = np.where(X[:, 3] + X[:, 7] > 0, "ill", "well")
NAMES = tuple(f"f{column}" for column in range(12))
FOLDS = KFold(3, shuffle=True, random_state=0)


def quick(estimator="nn", **options):
    budget = 10 if estimator == "auto" else 150
    return EvolutionarySelector(estimator, **{"max_evaluations": budget, "random_state": 0} | options)


both_kinds = pytest.mark.parametrize("estimator", ["auto", "nn"])


def test_predictions_and_baselines_equal_scikit_learns():
    pipeline = make_pipeline(StandardScaler(), quick(min_features=3, max_features=3), LogisticRegression())
    result = evaluate(pipeline, pd.DataFrame(X, columns=NAMES), y, cv=FOLDS, refit=True)
    np.testing.assert_array_equal(result.predictions, cross_val_predict(pipeline, X, y, cv=FOLDS))
    assert result.estimate.score == pytest.approx(metrics.accuracy_score(y, result.predictions))
    np.testing.assert_array_equal(result.confusion, metrics.confusion_matrix(y, result.predictions))
    precision, recall, _, rows = metrics.precision_recall_fscore_support(y, result.predictions)
    assert [(c.rows, c.sensitivity, c.precision) for c in result.classes] == list(
        zip(rows, recall, precision, strict=True)
    )
    for name, step in [("all_features", "passthrough"), ("filter", SelectKBest(k=3))]:
        theirs = cross_val_predict(make_pipeline(StandardScaler(), step, LogisticRegression()), X, y, cv=FOLDS)
        assert result.baselines[name].score == pytest.approx(np.mean(theirs == y))
    assert result.baselines["majority"].score < result.baselines["random"].score < 0.8
    assert result.baselines["majority"].p_value < 0.05
    assert {"f3", "f7"} < set(result.selected)
    assert result.stability.frequency["f3"] == 1
    np.testing.assert_array_equal(result.model.predict(pd.DataFrame(X, columns=NAMES)), pipeline.fit(X, y).predict(X))


def test_drop_one_is_measured_on_held_out_rows():
    result = evaluate(quick(include=[3, 7], max_features=2), X, y, cv=FOLDS)
    both, alone = (cross_val_score(KNeighborsClassifier(), X[:, kept], y, cv=FOLDS).mean() for kept in ([3, 7], [7]))
    assert result.drop_one["x3"] == pytest.approx(both - alone)


class Refitted(KNeighborsClassifier):
    """A subclass has no fast evaluator."""


class RefittedRegressor(KNeighborsRegressor):
    pass


@pytest.mark.parametrize(
    ("fast", "slow", "target", "scoring"),
    [
        (KNeighborsClassifier(), Refitted(), y, "balanced_accuracy"),
        (KNeighborsClassifier(), Refitted(), y, "f1_macro"),
        (KNeighborsRegressor(), RefittedRegressor(), X[:, 3] * X[:, 7], "r2"),
    ],
)
def test_an_evaluator_gives_the_baselines_and_losses_of_refitting(fast, slow, target, scoring):
    fixed = {"feature_groups": {"pair": ["f9", "f3"]}, "include": ["pair", "f7", "f1"], "max_features": 3, "cv": 2}
    table = pd.DataFrame(X, columns=NAMES)
    ours, theirs = (evaluate(quick(e, **fixed), table, target, cv=FOLDS, scoring=scoring) for e in (fast, slow))
    assert ours.drop_one == pytest.approx(theirs.drop_one)
    assert set(ours.drop_one) == {"pair", "f7", "f1"}
    for name, baseline in theirs.baselines.items():
        own = ours.baselines[name]
        assert vars(own.gain) == pytest.approx(vars(baseline.gain))
        assert vars(own) | {"gain": None} == pytest.approx(vars(baseline) | {"gain": None})


def test_blocks_are_not_refitted_for_each_loss_and_baseline(monkeypatch):
    apcc, fits = make("classifier", "apcc", blocks=2), []
    fit = type(apcc).fit
    monkeypatch.setattr(type(apcc), "fit", lambda self, *data: fits.append(1) or fit(self, *data))
    result = evaluate(quick(apcc, min_features=6), X, y, cv=FOLDS)
    assert len(fits) == 2 * 3  # The selection and all features, in each fold.
    whole, rest = (cross_val_score(apcc, kept, y, cv=FOLDS).mean() for kept in (X, np.delete(X, [2, 3], axis=1)))
    assert result.drop_one["block2"] == pytest.approx(whole - rest)


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy"])
def test_losses_on_many_rows_come_from_a_fair_sample(scoring):
    rows = RNG.normal(size=(12_000, 2))
    labels = rows.sum(axis=1) > 2
    sampled, whole = (
        evaluate(quick(min_features=2, max_rows=most), rows, labels, cv=2, scoring=scoring) for most in (1500, None)
    )
    assert sampled.drop_one == pytest.approx(whole.drop_one, abs=0.025)
    assert sampled.drop_one != whole.drop_one
    assert sampled.estimate == whole.estimate
    assert "on 1,500 of a fold's held-out rows" in sampled.notes[-1]
    assert not whole.notes


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("output", ["pandas", "default"])
def test_steps_that_are_fed_bare_numbers_end_as_in_a_pipeline(output):
    table = pd.DataFrame(X, columns=NAMES, index=np.arange(150)[::-1]).mask(X > 2)
    steps = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler(), make("extractor", "none"))
    steps.set_output(transform=output)
    prepared, rows = prepare(steps.steps, Rows(table[:100], Target(y[:100], False)))
    features = rows.X
    pairs = [
        (features, steps.fit_transform(table[:100])),
        (transform(prepared, table[100:]), steps.transform(table[100:])),
    ]
    for ours, theirs in pairs:
        assert type(ours) is type(theirs)
        pd.testing.assert_frame_equal(pd.DataFrame(ours), pd.DataFrame(theirs), check_exact=True)
    with pytest.raises(ValueError, match="feature names"):
        transform(prepared, table.iloc[:, ::-1])


@both_kinds
def test_no_step_is_fitted_on_a_held_out_row_or_group(estimator):
    groups, fitted_on, inner = np.arange(150) // 10, [], []

    class Spy(TransformerMixin, BaseEstimator):
        def fit(self, X, y):
            fitted_on.append(set(X[:, 0]))
            return self

        def transform(self, X):
            return X

    class SpyFolds(GroupKFold):
        def split(self, X, y=None, groups=None):
            inner.append((set(X[:, 0]), len(set(groups))))
            return super().split(X, y, groups)

    tagged = np.column_stack([groups, X])
    result = evaluate(make_pipeline(Spy(), quick(estimator, cv=SpyFolds(2))), tagged, y, groups, cv=3)
    others = [set(groups[result.folds != fold]) for fold in range(3)]
    assert fitted_on == others
    assert inner == [(seen, len(seen)) for seen in others]
    assert sum(map(len, others)) == 2 * 15


def test_on_shuffled_labels_the_estimate_stays_at_chance_though_the_search_score_does_not():
    results = []
    for seed in range(20):
        rng = np.random.default_rng(seed)
        results.append(
            evaluate(quick(max_evaluations=600), rng.normal(size=(60, 500)), np.arange(60) % 2, baselines=False)
        )
    assert np.mean([r.search_scores for r in results]) > 0.8
    assert np.mean([r.estimate.score for r in results]) == pytest.approx(0.5, abs=0.05)  # 3 standard errors.
    assert sum(r.estimate.low < 0.5 < r.estimate.high for r in results) >= 18
    assert all(any("unstable" in caution for caution in r.cautions) for r in results)


@pytest.mark.parametrize(
    ("scoring", "pooled"),
    [
        ("balanced_accuracy", metrics.balanced_accuracy_score),
        ("f1_macro", lambda *a: metrics.f1_score(*a, average="macro")),
        ("roc_auc", None),
        ("neg_brier_score", None),
        (lambda model, X, y: model.score(X, y), None),
    ],
)
def test_any_scorer(scoring, pooled):
    labels = (y == "ill") * 1
    selector = quick(scoring=scoring, max_evaluations=10, cv=2)
    result = evaluate(selector, X, labels, cv=FOLDS)
    if pooled:
        expected = pooled(labels, result.predictions)
    else:
        expected = cross_val_score(
            make_pipeline(selector, KNeighborsClassifier()), X, labels, cv=FOLDS, scoring=scoring
        ).mean()
    assert result.estimate.score == pytest.approx(expected)
    assert result.baselines["majority"].score < result.estimate.low < expected < result.estimate.high


def test_regression():
    target = X[:, 1] * 3 + X[:, 2]
    result = evaluate(quick(), X, target, cv=FOLDS)
    expected = cross_val_predict(make_pipeline(quick(), KNeighborsRegressor()), X, target, cv=FOLDS)
    assert result.estimate.score == pytest.approx(metrics.r2_score(target, expected))
    assert (result.scoring, result.confusion) == ("r2", None)


@pytest.mark.parametrize(
    ("target", "scoring"),
    [(y, "balanced_accuracy"), (y, "f1_macro"), (y, "roc_auc"), (y, "neg_log_loss"), (X[:, 1] * 3 + X[:, 2], "r2")],
)
def test_the_default_is_estimated_as_scikit_learn_would_cross_validate_it(target, scoring):
    dataset = Dataset(X=X, y=target, feature_names=NAMES, task="regression" if scoring == "r2" else "classification")
    pipeline = pipeline_for(dataset, quick("auto", scoring=scoring))
    result = evaluate(pipeline, dataset, cv=FOLDS, baselines=False)
    expected = cross_val_score(pipeline, pd.DataFrame(X, columns=NAMES), target, cv=FOLDS, scoring=scoring).mean()
    assert result.estimate.score == pytest.approx(expected, abs=0.01)  # Some scores pool the folds.


@pytest.mark.parametrize("cv", [LeaveOneOut(), RepeatedKFold(n_splits=2, n_repeats=3, random_state=0)])
def test_other_splitters(cv):
    selector = quick(max_evaluations=15)
    result = evaluate(selector, sparse.csr_matrix(X[:30]), y[:30], cv=cv, baselines=False)
    expected = cross_val_score(make_pipeline(selector, KNeighborsClassifier()), X[:30], y[:30], cv=cv).mean()
    assert set(result.rows) == set(range(30))
    assert result.estimate.low < result.estimate.score == pytest.approx(expected)


@both_kinds
def test_a_datasets_own_split_is_used_and_its_test_rows_shape_nothing(estimator):
    def run(X, y):
        dataset = Dataset(X=X, y=y, feature_names=NAMES, test_mask=np.arange(150) >= 100, scoring="balanced_accuracy")
        return evaluate(pipeline_for(dataset, quick(estimator)), dataset, refit=True)

    result, spoiled = run(X, y), run(np.vstack([X[:100], X[100:] * 9 + 5]), np.r_[y[:100], y[100:][::-1]])
    assert result.rows.tolist() == list(range(100, 150))
    assert result.estimate.score == pytest.approx(metrics.balanced_accuracy_score(y[100:], result.predictions))
    assert result.model["select"].front_ == spoiled.model["select"].front_
    assert result.stability is None


@pytest.mark.parametrize(("estimator", "n_columns"), [("auto", 1), ("nn", 4)])
def test_text_columns_are_selected_whole_under_their_own_name(estimator, n_columns):
    frame = pd.DataFrame(X[:, :3], columns=["a", "b", "c"]).mask(X[:, 4:7] > 1.5)
    frame["colour"] = np.where(y == "ill", np.array(["red", "rose"])[np.arange(150) % 2], "blue")
    frame.loc[0, "colour"] = "seen once"
    dataset = Dataset(X=frame, y=y, feature_names=tuple(frame), text_columns=("colour",))
    result = evaluate(pipeline_for(dataset, quick(estimator)), dataset, refit=True)
    assert result.selected == ["colour"]
    assert result.model["select"].get_support().sum() == n_columns


def test_refitted_components_have_no_stability():
    result = evaluate(make_pipeline(PCA(4), quick()), X, y, cv=2, baselines=False)
    assert result.stability is None
    assert result.selections[0][0].startswith("pca")


def test_the_stability_index_equals_kunchevas_for_subsets_of_one_size():
    subsets = [set(RNG.choice(20, 6, replace=False)) for _ in range(7)]
    pairs = [(len(a & b) * 20 - 36) / (6 * 14) for i, a in enumerate(subsets) for b in subsets[:i]]
    assert Stability.of(subsets, 20).index == pytest.approx(np.mean(pairs))
    assert Stability.of([["a", "b"]] * 3, 2).index == 1


def test_accuracy_that_hides_a_rare_class_is_called_out():
    result = evaluate(quick(max_evaluations=20), X, np.where(np.arange(150) < 9, "rare", "common"))
    assert any("hides a rare class" in caution and "'rare'" in caution for caution in result.cautions)
    assert result.cautions[0].startswith("Nothing was found that clearly beats a constant answer")


def test_the_permutation_test_repeats_the_selection():
    result = evaluate(quick(max_evaluations=30), X, y, cv=2, permutations=9, baselines=False)
    assert result.permutation.p_value == 0.1
    assert np.mean(result.permutation.scores) == pytest.approx(0.5, abs=0.06)


def test_permutations_respect_groups():
    groups = np.arange(150) % 15
    labels = np.where(groups < 10, groups % 2, np.arange(150) < 50)
    shuffled = Design.of(LogisticRegression(), X, labels, groups, 3, None, 0).permuted(np.random.default_rng(0)).y
    before, after = (np.bincount(groups, values) for values in (labels, shuffled))
    assert sorted(after[:10]) == sorted(before[:10]) != after[:10].tolist() != before[:10].tolist()
    assert after[10:].tolist() == before[10:].tolist()
    assert (shuffled != labels)[groups >= 10].any()


def test_splits_that_leak_are_refused_or_called_out():
    with pytest.raises(InputError, match="both the training and the test"):
        evaluate(quick(), X, y, cv=[(np.arange(100), np.arange(90, 150))])
    with pytest.raises(InputError, match="lists row numbers"):
        evaluate(quick(cv=list(FOLDS.split(X))), X, y)
    with pytest.warns(UserWarning, match="groups parameter is ignored"):
        result = evaluate(quick(max_evaluations=5), X, y, np.arange(150) % 4, cv=FOLDS, baselines=False)
    assert "4 group(s) among both" in result.cautions[-1]


def test_too_few_groups_are_named_as_the_cause():
    with pytest.raises(InputError, match="at least 3"):
        evaluate(quick(), X, y, np.arange(150) % 2)
    with pytest.raises(InputError, match="outer fold 1 all have the class"):
        evaluate("nn", X, y, y)


def test_overruling_a_datasets_split_is_said():
    dataset = Dataset(X=X, y=y, feature_names=NAMES, test_mask=np.arange(150) >= 100)
    assert evaluate("nn", dataset).notes == []
    assert "own split is not used" in evaluate("nn", dataset, cv=3).notes[0]


class OneMoreOnAllRows:
    def prepare(self, problem):
        wanted = {3, 7, 11} if len(problem.y) == len(y) else {3, 7}
        return lambda subsets: Ratings(*[np.array([-len(wanted ^ set(subset)) for subset in subsets], float)] * 2)


def test_a_selected_feature_that_no_fold_chose_is_named():
    result = evaluate(quick(fitness=OneMoreOnAllRows(), max_evaluations=1000), X, y, refit=True, baselines=False)
    assert (result.selected, result.stability.index) == (["x3", "x7", "x11"], 1)
    assert "No outer fold chose x11, so the estimate and the stability say nothing for it." in result.notes
