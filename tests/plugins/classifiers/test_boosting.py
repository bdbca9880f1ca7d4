import numpy as np
import pandas as pd
import pytest
import skops.io
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import log_loss

from evosift import InputError, register, unregister
from evosift.testing import check_classifier
from evosift_plugins.classifiers.tabular.boosting import FULL, QUICK, Bins, BoostingClassifier, BoostingRegressor, boost
from evosift_plugins.classifiers.tabular.table import Goal, Table
from evosift_plugins.classifiers.tabular.tuning import Folds

RIDGE, LEAF_ROWS = 0.3, 8


def obvious_tree(X, residuals, hessians, rows, depth):
    """Return the rows of each leaf, after trying every threshold with the gaps on either side."""
    curvature = hessians.sum(axis=1) / min(hessians.shape[1], 2)

    def worth(part):
        return (residuals[part].sum(axis=0) ** 2).sum() / (curvature[part].sum() + RIDGE)

    splits = [
        (rows[left], rows[~left])
        for values in X[rows].T
        for threshold in np.unique(values[~np.isnan(values)])
        for left in (values <= threshold, ~(values > threshold))
        if depth and min(left.sum(), (~left).sum()) >= LEAF_ROWS
    ]
    best = max(splits, key=lambda sides: worth(sides[0]) + worth(sides[1]), default=None)
    if best is None or worth(best[0]) + worth(best[1]) <= worth(rows):
        return [rows]
    return [leaf for side in best for leaf in obvious_tree(X, residuals, hessians, side, depth - 1)]


def obvious_boosting(X, goal, rounds, rate, depth):
    truth, weights = goal.matrix[:, 1:] if goal.n_classes == 2 else goal.matrix, goal.weights[:, None]
    mean = np.average(truth, axis=0, weights=goal.weights)
    start, link = {
        0: (lambda: mean, lambda scores: scores),
        2: (lambda: np.log(mean / (1 - mean)), lambda scores: 1 / (1 + np.exp(-scores))),
    }.get(goal.n_classes, (lambda: np.log(mean), lambda s: np.exp(s) / np.exp(s).sum(axis=1, keepdims=True)))
    scores = np.tile(start(), (len(X), 1))
    for _ in range(rounds):
        answers = link(scores)
        residuals = weights * (truth - answers)
        hessians = weights * (answers * (1 - answers) if goal.n_classes else 1)
        for leaf in obvious_tree(X, residuals, hessians, np.arange(len(X)), depth):
            step = residuals[leaf].sum(axis=0) / (hessians[leaf].sum(axis=0) + RIDGE)
            scores[leaf] += rate * (step.clip(-4, 4) if goal.n_classes else step)
    return link(scores)


def crossed(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n_rows, 6))
    return X, X[:, 0] * X[:, 1] + X[:, 2] + rng.normal(size=n_rows) / 2


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("n_classes", [0, 2, 4])
def test_it_equals_obvious_boosting(n_classes, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(12, size=(300, 5)).astype(float)
    y = X[:, 0] - X[:, 1] + 4 * rng.normal(size=300)
    X[:, 1:3][rng.random((300, 2)) < 0.2] = np.nan
    y = y.argsort().argsort() * n_classes // 300 if n_classes else y
    goal, rows = Goal.of(y, n_classes, rng.uniform(0.5, 2, 300)), np.arange(300)
    found = boost(Bins.of(Table.of(X, {})), goal, range(5), rows, rows, rounds=3, rate=0.5, depth=3)
    expected = obvious_boosting(X, goal, 3, 0.5, 3)
    assert found.answers[:, -expected.shape[1] :] == pytest.approx(expected, abs=1e-4)
    losses = -np.log(found.answers[rows, y]) if n_classes else (found.answers[:, 0] - y) ** 2
    assert found.losses[-1] == pytest.approx(np.average(losses, weights=goal.weights), rel=1e-4)


@pytest.mark.parametrize("kind", [BoostingClassifier, BoostingRegressor])
def test_it_keeps_the_contract(kind):
    # Bins, samples and the fewest rows in a leaf go by rows, so a weight of 2 is not quite a repeated row.
    unlike_repeats = [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")]
    register("classifier", "boosted_trees", kind)
    try:
        check_classifier("boosted_trees", expected_failures=unlike_repeats)
    finally:
        unregister("classifier", "boosted_trees")


def test_it_matches_scikit_learns_booster_and_is_calibrated():
    (X, y), (new, truth) = crossed(1500), crossed(4000, 1)
    ours = BoostingClassifier().fit(X, y > 0).predict_proba(new)[:, 1]
    theirs = HistGradientBoostingClassifier().fit(X, y > 0).predict_proba(new)[:, 1]
    assert log_loss(truth > 0, ours) < log_loss(truth > 0, theirs)
    for low in (0, 0.25, 0.5, 0.75):
        band = (ours >= low) & (ours < low + 0.25)
        assert (truth > 0)[band].mean() == pytest.approx(ours[band].mean(), abs=0.06)


def test_the_chosen_rounds_give_the_same_model_and_noise_gets_few():
    X, y = crossed(400)
    model = BoostingRegressor().fit(X, y)
    assert np.array_equal(BoostingRegressor(rounds=model.state_["rounds"]).fit(X, y).predict(X), model.predict(X))
    assert BoostingRegressor().fit(X[:, 3:], y).state_["rounds"] < 10 < model.state_["rounds"]


def test_the_estimator_answers_as_a_search_does():
    X, y = crossed(500)
    X[::7, 2] = np.nan
    rows, seed = np.arange(500), np.random.RandomState(0).randint(2**31 - 1)
    settings = {**FULL, "rounds": 15, "patience": None, "seed": seed}
    found = boost(Bins.of(Table.of(X, {})), Goal.of(y, 0), range(6), rows, rows, **settings)
    assert BoostingRegressor(rounds=15, depth=FULL["depth"]).fit(X, y).predict(X) == pytest.approx(found.answers[:, 0])


def test_the_test_rows_targets_do_not_reach_the_answers():
    X, y = crossed(300)
    X[:, 5] = np.arange(300) % 9
    bins, train, test = Bins.of(Table(X, np.array([0, 0, 0, 0, 0, 9]))), np.arange(200), np.arange(200, 300)
    first, second = (
        boost(bins, Goal.of(values, 0), range(6), train, test, **QUICK) for values in (y, np.r_[y[:200], -9 * y[200:]])
    )
    assert np.array_equal(first.answers, second.answers)
    assert np.array_equal(first.gains, second.gains)


@pytest.mark.parametrize(("scale", "shift"), [(1e-30, 0), (1e30, 0), (1, 1e9)])
def test_units_do_not_matter(scale, shift):
    X, y = crossed(200)
    expected = BoostingRegressor(rounds=5).fit(X, y).predict(X)
    found = BoostingRegressor(rounds=5).fit(X * scale + shift, y * scale + shift).predict(X * scale + shift)
    assert (found - shift) / scale == pytest.approx(expected, abs=1e-3)


def test_a_gap_can_be_the_feature_and_a_new_gap_goes_with_most_rows():
    X = crossed(200)[0][:, :1]
    gaps = np.arange(200) % 4 == 0
    model = BoostingClassifier().fit(np.where(gaps[:, None], np.nan, X), gaps)
    assert model.predict([[np.nan], [-99], [0], [99]]).tolist() == [True, False, False, False]
    for common in (X[:, 0] > -1, X[:, 0] < 1):
        assert BoostingClassifier(depth=1).fit(X, common).predict([[np.nan]])[0]


def test_one_split_parts_any_set_of_levels():
    levels = np.random.default_rng(0).integers(20, size=600)
    X, y = pd.DataFrame({"town": [f"t{level}" if level else None for level in levels]}), levels % 3 == 0
    model = BoostingClassifier(rounds=1, rate=1, depth=1).fit(X, y)
    assert model.score(X, y) == 1
    assert not model.predict(pd.DataFrame({"town": ["new"]}))[0]


@pytest.mark.parametrize("n_classes", [0, 2, 5, 12])
def test_a_useless_category_gains_no_more_than_a_useless_number(n_classes):
    n_levels, rows, gains = np.array([0, 0, 0, 4, 12, 30, 64]), np.arange(600), 0
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = np.column_stack([rng.integers(n, size=600) if n else rng.normal(size=600) for n in n_levels])
        y = (X[:, 0] + rng.normal(size=600)).argsort().argsort()
        goal = Goal.of(y * n_classes // 600 if n_classes else y, n_classes)
        gains += boost(Bins.of(Table(X, n_levels)), goal, range(7), rows, rows[:0], **QUICK).gains
    assert gains[3:].max() < gains[1:3].mean() < gains[0]


def test_weights_set_the_odds():
    y = np.arange(200) % 2
    model = BoostingClassifier().fit(np.zeros((200, 1)), y, sample_weight=1 + 2 * y)
    assert model.predict_proba([[0]])[0] == pytest.approx([0.25, 0.75], abs=1e-4)


def test_many_classes_share_their_trees():
    rng = np.random.default_rng(0)
    centres, y = rng.normal(size=(60, 10)), np.arange(900) % 60
    X, new = centres[y] + 0.3 * rng.normal(size=(2, 900, 10))
    model = BoostingClassifier(rounds=40).fit(X, y)
    assert len(model.state_["roots"]) == 40
    assert model.score(new, y) > 0.9


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_class_without_training_rows_is_all_but_impossible(n_classes):
    X, y = crossed(90)[0], np.arange(90) * n_classes // 90
    train, test = np.flatnonzero(y > 0), np.arange(90)
    found = boost(Bins.of(Table.of(X, {})), Goal.of(y, n_classes), [0, 1], train, test, **QUICK)
    assert found.answers[:, 0].max() < 1e-6
    assert found.answers.sum(axis=1) == pytest.approx(1)
    assert np.isfinite(found.losses).all()


def test_bins_keep_order_and_their_edges_are_no_values():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=3000), rng.exponential(size=3000) * (rng.random(3000) < 0.2)])
    bins = Bins.of(Table.of(X, {}))
    for values, edges, codes in zip(X.T, bins.edges, bins.codes, strict=True):
        assert 200 < len(edges) < 240
        assert not np.isin(edges, values).any()
        assert np.array_equal(codes - codes.min(), np.searchsorted(edges, values))


@pytest.mark.parametrize("name", ["child", "column", "roots", "used", "n_edges", "steps", "right", "start"])
def test_a_damaged_state_is_unsound(name):
    X, y = crossed(100)
    model = BoostingClassifier(rounds=3).fit(X, y > 0)
    assert model.has_sound_state()
    array = model.state_[name]
    model.state_[name] = array[..., :-1] if name in ("steps", "right", "start") else array + 1000
    assert not model.has_sound_state()


def test_a_bad_option_is_named():
    with pytest.raises(InputError, match="depth"):
        BoostingClassifier(depth=40).fit([[0], [1]], [0, 1])


@pytest.mark.parametrize("kind", [BoostingClassifier, BoostingRegressor])
def test_a_stored_model_answers_as_before(kind):
    X, y = crossed(120)
    table = pd.DataFrame({"size": np.where(X[:, 0] > 1, np.nan, X[:, 1]), "kind": np.where(X[:, 2] > 0, "a", "b")})
    model = kind(rounds=5).fit(table, np.digitize(y, [-1, 1]))
    loaded = skops.io.loads(skops.io.dumps(model), trusted=[kind])
    assert loaded.has_sound_state()
    assert np.array_equal(loaded.predict(table), model.predict(table))


@pytest.mark.parametrize("rounds", [None, 60])
def test_tuning_reports_the_answers_of_the_model_that_it_returns(rounds):
    X, y = crossed(200)
    table, goal = Table.of(X[:, 2:], {}), Goal.of(y, 0)
    folds = Folds.of(table, goal, 0)
    model, answers = BoostingRegressor(rounds=rounds, depth=3).tuned(folds)
    seed = np.random.RandomState(0).randint(2**31 - 1)
    settings = {**FULL, "rounds": rounds or model.rounds, "depth": 3, "patience": None, "seed": seed}
    expected = [boost(Bins.of(table), goal, range(4), *rows, **settings).answers for _, *rows in folds.parts()]
    assert np.array_equal(answers, np.vstack(expected))


@pytest.mark.parametrize("y", [[0], [0, 1], [0, 1, 2], [0, 0, 1], [1, 1, 1]])
def test_a_few_rows_are_enough_to_fit(y):
    X = np.arange(len(y))[:, None]
    assert BoostingClassifier().fit(X, y).predict_proba(X).sum(axis=1) == pytest.approx(1)
    assert BoostingRegressor().fit(X, y).predict(X).mean() == pytest.approx(np.mean(y), abs=0.1)
