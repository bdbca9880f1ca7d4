import pickle
import random
import time
import warnings
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn import config_context
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold, KFold, ShuffleSplit, TimeSeriesSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.estimator_checks import parametrize_with_checks

from evosift import EvolutionarySelector, InputError, looks_continuous, make
from evosift.genetic import loop
from evosift.scoring import Split
from evosift.selection.sampling import for_splits, sampling_order


def planted(n_rows=200, n_columns=30, seed=0):
    X = np.random.default_rng(seed).normal(size=(n_rows, n_columns))
    return X, (X[:, 3] + X[:, 7] - X[:, 11] > 0).astype(int)


X, y = planted()


def quick(estimator="auto", **options):
    budget = 20 if estimator == "auto" else 300
    return EvolutionarySelector(estimator, **{"max_evaluations": budget, "random_state": 0} | options)


both_kinds = pytest.mark.parametrize("estimator", ["auto", "nn"])


def excused(selector):
    if selector.estimator != "nn":
        return {}
    why = "nn takes no weights, and copies of a row would be each other's neighbours"
    return {f"check_sample_weight_equivalence_on_{kind}_data": why for kind in ("dense", "sparse")}


@parametrize_with_checks(
    [EvolutionarySelector(max_evaluations=20), EvolutionarySelector("nn", max_evaluations=20)],
    expected_failed_checks=excused,
)
def test_estimator_checks(estimator, check):
    check(estimator)


def test_the_default_finds_the_planted_features():
    assert EvolutionarySelector(random_state=0).fit(X, y).get_support(indices=True).tolist() == [3, 7, 11]


def test_the_default_finds_features_that_only_work_together():
    labels = X[:, 4] * X[:, 20] > 0
    assert EvolutionarySelector(random_state=0).fit(X, labels).get_support(indices=True).tolist() == [4, 20]


@pytest.mark.parametrize(
    ("estimator", "scoring"),
    [(KNeighborsClassifier(), "accuracy"), (LogisticRegression(), "neg_log_loss"), (Ridge(), "r2")],
)
def test_every_point_of_the_front_has_the_score_of_its_own_subset(estimator, scoring):
    selector = quick(estimator, scoring=scoring, cv=KFold(3), max_evaluations=25).fit(X, y)
    for point in selector.front_[:4]:
        expected = cross_val_score(estimator, X[:, point.columns], y, cv=KFold(3), scoring=scoring).mean()
        assert point.score == pytest.approx(expected)
    expected = cross_val_score(estimator, selector.transform(X), y, cv=KFold(3), scoring=scoring).mean()
    assert selector.search_score_ == pytest.approx(expected)
    assert selector.n_evaluations_ == selector.history_[-1].evaluations == 25


@pytest.mark.parametrize(("estimator", "budget"), [("auto", 20), ("nn", 1000), (ExtraTreesClassifier(2), 20)])
def test_one_seed_gives_one_result_and_leaves_global_state_alone(estimator, budget):
    before = random.getstate(), pickle.dumps(np.random.get_state())  # noqa: NPY002
    settings = {"max_evaluations": budget, "cv": KFold(3, shuffle=True)}
    one, two = (quick(estimator, n_jobs=n_jobs, **settings).fit(X, y) for n_jobs in (1, 2))
    assert (one.front_, one.history_) == (two.front_, two.history_)
    unseeded = quick(estimator, random_state=None, **settings).fit(X, y)
    assert unseeded.front_ == quick(estimator, random_state=unseeded.seed_, **settings).fit(X, y).front_
    assert unseeded.front_ != one.front_
    assert before == (random.getstate(), pickle.dumps(np.random.get_state()))  # noqa: NPY002


@both_kinds
def test_fits_in_two_threads_equal_fits_alone_and_print_nothing(estimator, capfd):
    def fit(seed):
        return quick(estimator, random_state=seed).fit(X, y).front_

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(fit, range(4))) == list(map(fit, range(4)))
    assert capfd.readouterr() == ("", "")


def test_a_refit_on_other_labels_reuses_no_score():
    selector, other = quick().fit(X, y), (X[:, 0] > 0)
    assert selector.fit(X, other).front_ == quick().fit(X, other).front_


def test_names_string_labels_set_output_and_pickle():
    frame = pd.DataFrame(X).add_prefix("gene ")
    selector = quick().set_output(transform="pandas").fit(frame, np.where(y, "ill", "well"))
    reduced = pickle.loads(pickle.dumps(selector)).transform(frame)
    pd.testing.assert_frame_equal(reduced, frame[["gene 3", "gene 7", "gene 11"]])
    assert selector.selected_.names == ("gene 3", "gene 7", "gene 11")
    assert clone(selector).get_params() == selector.get_params()


def test_groups_are_routed_through_a_grid_search():
    groups, seen = np.arange(200) % 8, []

    class Spy(GroupKFold):
        def split(self, X, y=None, groups=None):
            seen.append(len(set(groups)))
            return super().split(X, y, groups)

    pipeline = make_pipeline(StandardScaler(), quick(cv=Spy(2)), KNeighborsClassifier())
    with config_context(enable_metadata_routing=True):
        grid = GridSearchCV(pipeline, {"evolutionaryselector__max_features": [1, 3]}, cv=GroupKFold(2))
        grid.fit(X, y, groups=groups)
    assert seen == [4, 4, 4, 4, 8]
    assert grid.best_params_ == {"evolutionaryselector__max_features": 3}


@both_kinds
def test_whole_groups_are_held_out(estimator):
    groups = np.repeat(np.arange(40), 10)
    rng = np.random.default_rng(0)
    copies, labels = rng.normal(size=(40, 3))[groups] + rng.normal(size=(400, 3)) / 100, groups % 2
    assert quick(estimator, independent=True).fit(copies, labels).search_score_ > 0.95
    assert quick(estimator).fit(copies, labels, groups=groups).search_score_ < 0.75


@both_kinds
def test_sparse_input_gives_the_dense_result(estimator):
    thin = np.where(np.abs(X) > 0.5, X, 0)
    fronts = [
        [(p.columns, p.score) for p in quick(estimator).fit(table, y).front_]
        for table in (sparse.csr_matrix(thin), thin)
    ]
    assert fronts[0] == fronts[1]


@both_kinds
def test_a_continuous_target_turns_a_named_classifier_into_a_regressor(estimator):
    selector = quick(estimator, max_evaluations=None).fit(X, 1000 * (X[:, 2] + X[:, 5]))
    assert selector.get_support(indices=True).tolist() == [2, 5]


def test_nan_reaches_an_estimator_that_takes_it():
    gaps = np.where(np.random.default_rng(0).random(X.shape) < 0.05, np.nan, X)
    selector = quick(DecisionTreeClassifier(max_depth=2), max_evaluations=20).fit(gaps, X[:, 3] > 0)
    np.testing.assert_array_equal(selector.transform(gaps), gaps[:, [3]])


@both_kinds
def test_a_class_smaller_than_the_fold_count_is_no_obstacle(estimator):
    assert {3, 7} <= set(quick(estimator).fit(X, np.r_[2, 3, 3, y[3:]]).get_support(indices=True))


@pytest.mark.parametrize("cv", [5, TimeSeriesSplit(3)])
def test_many_rows_are_sampled_and_the_finalists_rescored(cv):
    many, labels = planted(3000, 15)
    selector = quick("nn", max_rows=300, cv=cv).fit(many, labels)
    assert selector.get_support(indices=True).tolist() == [3, 7, 11]
    assert "sample of 300 of the 3,000 rows" in selector.notes_[0]
    if cv != 5:
        expected = cross_val_score(KNeighborsClassifier(), many[:, [3, 7, 11]], labels, cv=cv).mean()
        assert selector.search_score_ == pytest.approx(expected)


@pytest.mark.parametrize("cv", [5, TimeSeriesSplit(3)])
def test_the_default_finds_the_planted_features_in_a_sample(cv):
    selector = quick(max_rows=300, cv=cv).fit(*planted(3000, 15))
    assert {3, 7, 11} <= set(selector.get_support(indices=True))
    assert "sample of 300 of the 3,000 rows" in selector.notes_[0]


def test_a_sample_keeps_rare_classes_and_every_group():
    labels, groups = np.repeat([0, 1, 2], [9000, 980, 20]), np.arange(10_000) // 250
    rows = sampling_order(labels, groups, False, np.random.default_rng(0))[:500]
    assert np.bincount(labels[rows]).tolist() == pytest.approx([405, 75, 20], abs=1)
    assert set(groups[rows]) == set(groups)


def test_another_point_needs_no_new_search():
    selector = quick().fit(X, y)
    before, two = selector.get_support().copy(), selector.with_choice(2)
    assert two.get_support().sum() == 2
    np.testing.assert_array_equal(two.get_support(), quick(choose=2).fit(X, y).get_support())
    np.testing.assert_array_equal(selector.get_support(), before)


class Sleeper(ClassifierMixin, BaseEstimator):
    def fit(self, X, y):
        time.sleep(0.01)
        return self

    def predict(self, X):
        return np.zeros(len(X), int)


@pytest.mark.parametrize(("seconds", "n_scored"), [(600, 4), (5, 12)])
def test_a_slow_search_is_announced_early(seconds, n_scored, monkeypatch):
    scored = []

    def score(*_):
        scored.append(1)
        return 0.5

    monkeypatch.setattr(loop, "time", SimpleNamespace(monotonic=lambda: seconds * len(scored)))
    selector = EvolutionarySelector(DecisionTreeClassifier(), scoring=score, cv=ShuffleSplit(1), fitness="tradeoff")
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match=f"up to {seconds * 10:,} minutes"):
        selector.fit(X, y)
    assert len(scored) == n_scored


@pytest.mark.parametrize(
    ("estimator", "scoring", "n_rows", "budget"),
    [
        ("nn", None, 100, 5000),
        ("nn", "f1", 100, 600),
        ("fda", None, 400, 1200),
        (LogisticRegression(), None, 100, 600),
    ],
)
def test_the_default_budget(estimator, scoring, n_rows, budget):
    search = make("search", "sparse", patience=1000)
    selector = EvolutionarySelector(estimator, search=search, scoring=scoring, random_state=0)
    assert selector.fit(*planted(n_rows)).n_evaluations_ == budget


@pytest.mark.parametrize("search", ["exhaustive", "sequential", "sga"])
@pytest.mark.parametrize("budget", [5, None])
def test_a_search_that_is_cut_short_says_so(search, budget):
    selector = EvolutionarySelector(search=search, max_evaluations=budget, random_state=0).fit(X[:, :6], y)
    assert any("after 5 subsets, before its own end" in note for note in selector.notes_) == (budget == 5)


def test_a_time_limit_stops_the_search():
    selector = quick(Sleeper(), max_evaluations=None, max_time=0.05).fit(X, y)
    assert (selector.stop_reason_, selector.n_evaluations_) == ("time", 4)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"min_features": 31}, "only 30 feature"),
        ({"min_features": 5, "max_features": 4}, "above max_features"),
        ({"include": [0, 1, 2], "max_features": 2}, "include names 3"),
        ({"include": ["x99"]}, "Unknown feature in include"),
        ({"include": [30]}, "there are 30 columns"),
        ({"feature_groups": [[0, 1], [1, 2]]}, "'x1' is in two"),
        ({"feature_groups": [0, 1]}, "one label for each"),
        ({"feature_costs": {"x0": 9}, "include": ["x0"], "max_cost": 5}, "max_cost=5 is below 9"),
        ({"feature_costs": [-1] * 30}, "from 0 up"),
        ({"choose": 9, "max_features": 3}, "1 to 3 features"),
        ({"choose": "elbow"}, "'knee'"),
        ({"max_evaluations": 0}, "from 1 up"),
        ({"search": "sparce"}, "Did you mean 'sparse'"),
        ({"estimator": LogisticRegression}, "an instance"),
        ({"scoring": lambda *_: np.nan}, "not a number"),
        ({"random_state": -1}, "seed -1"),
    ],
)
def test_bad_settings_name_their_cause(options, message):
    with pytest.raises(InputError, match=message):
        quick(**options).fit(X, y)


def test_a_cell_that_holds_a_list_is_named():
    frame = pd.DataFrame(X[:, :3], columns=list("abc")).assign(tags=[["old", "new"]] * 200)
    with pytest.raises(TypeError, match="Column 'tags' holds a list"):
        quick().fit(frame, y)


def test_a_series_is_read_by_its_index():
    table = pd.DataFrame(np.eye(4), columns=list("abcd"))
    backwards = list("dcba")
    space = EvolutionarySelector(
        feature_costs=pd.Series([8, 4, 2, 1], backwards),
        feature_groups=pd.Series(["x", "y", "z", "x"], ["d", "b", "c", "a"]),
        include=pd.Series([False, False, True, False], backwards),
    ).space_for(table)
    assert [(name, space.cost((unit,))) for unit, name in enumerate(space.names)] == [("x", 9), ("y", 2), ("z", 4)]
    assert space.required == (1,)


@pytest.mark.parametrize("most_training_rows", [None, 50])
def test_a_sample_keeps_the_few_rows_that_a_splitter_tests(most_training_rows):
    rows = np.random.default_rng(0).normal(size=(5000, 3))
    cv = TimeSeriesSplit(3, test_size=10, max_train_size=most_training_rows)
    tested = []

    def scoring(model, X, y):
        tested.append(len(y))
        return model.score(X, y)

    found = EvolutionarySelector(Ridge(), cv=cv, scoring=scoring, max_rows=200, random_state=0).fit(rows, rows[:, 1])
    assert (set(tested), found.selected_.columns) == ({10}, (1,))


def test_options_of_parts_given_by_name():
    counts = np.random.default_rng(0).poisson(np.exp(2 + 0.7 * X[:, 3]))
    tuned = clone(quick("nn").set_params(estimator__k=5, fitness__price=1.0, search__population=100))
    assert tuned.fit(X, counts).front_ == quick("nn").fit(X, counts).front_
    assert tuned.set_params(estimator__k=3, fitness__price=2).estimator_for(counts).n_neighbors == 3
    assert tuned.set_params(**tuned.get_params()).estimator_for(counts).n_neighbors == 3
    assert tuned.fitness == make("fitness", "soft_tradeoff", price=2)
    assert tuned.set_params(estimator=make("classifier", "nn")).estimator_for(counts).k == 5  # An instance stays one.
    with pytest.raises(InputError, match="prise"):
        quick().set_params(fitness__prise=2)


def test_numbers_in_boxes_give_what_plain_ones_give():
    frame, target = pd.DataFrame(X[:, :8]).assign(code=np.arange(200) % 3).rename(columns=str), X[:, 3] + X[:, 7]
    boxed = frame.astype({"code": "category", "3": object})
    plain, other = (quick(Ridge(), max_evaluations=None) for _ in range(2))
    assert other.fit(boxed, target.astype(object)).front_ == plain.fit(frame, target).front_
    assert quick().fit(X, target.astype(object)).front_ == quick().fit(X, target).front_


@pytest.mark.parametrize("n_rows", [200, 2000, 20000])
def test_marks_are_values_and_numbered_classes_are_not(n_rows):
    rng = np.random.default_rng(0)
    assert looks_continuous(np.clip(rng.normal(50, 18, n_rows).round(), 0, 100))
    for shares in (np.ones(25), 1 / np.arange(5, 30), *rng.lognormal(0, 0.5, (20, 25))):
        assert not looks_continuous(np.r_[np.arange(50) % 25, rng.choice(25, n_rows, p=shares / shares.sum())])


def test_a_small_fold_keeps_rows_in_the_sample():
    splits = [Split(10_000, test) for test in np.split(np.arange(10_000), [30, 5000])]
    order = for_splits(np.random.default_rng(0).permutation(10_000), splits)
    assert sorted(order) == list(range(10_000))
    assert set(order[:500]) >= set(range(30))


@pytest.mark.parametrize("max_rows", [400, 100])
def test_a_sample_keeps_every_class_in_every_fold_where_the_scorer_needs_that(max_rows):
    labels = np.arange(2000) % 40
    table = np.random.default_rng(0).normal(size=(2000, 3)) + labels[:, None] * [0, 1, 0]
    selector = quick(scoring="roc_auc_ovr", max_rows=max_rows, max_features=1).fit(table, labels)
    assert selector.selected_.columns == (1,)
    assert f"a sample of {max(max_rows, 5 * 40)} of" in selector.notes_[0]
