import tracemalloc
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from evosift import cross_val_subsets, make
from evosift.scoring import Subsets, Validator, make_splits
from evosift_plugins.classifiers.neighbors.departures import search_departures


def squared_distances(queries, rows):
    total = np.zeros((len(queries), len(rows)))
    for column in range(rows.shape[1]):
        total += (queries[:, column, None] - rows[:, column]) ** 2
    return total


def slow_votes(train, codes, queries, k, n_classes):
    nearest = np.argsort(squared_distances(queries, train), axis=1, kind="stable")[:, :k]
    return np.array([np.bincount(row, minlength=n_classes) for row in codes[nearest]]) / k


def slow_margins(X, y, splits):
    margins = []
    for s in splits:
        for distances, label in zip(np.sqrt(squared_distances(X[s.test], X[s.train])), y[s.test], strict=True):
            hits, misses = (np.sort(distances[(y[s.train] == label) == same])[:3] for same in (True, False))
            margins.append(misses.mean() - np.pad(hits, (0, 3 - len(hits)), "edge").mean() if len(hits) else -np.inf)
    return margins


DATA = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "binary": lambda rng, shape: rng.integers(0, 2, shape) * 1.0,
    "tenths": lambda rng, shape: rng.integers(0, 5, shape) * 0.1,
    "counts": lambda rng, shape: rng.poisson(2, shape) * 1.0,
    "rare": lambda rng, shape: (rng.random(shape) < 0.05) * 1.0,
    "large whole numbers": lambda rng, shape: rng.integers(0, 3, shape) * 1000.0 + rng.integers(0, 2, shape),
    "heavy tails": lambda rng, shape: np.exp(2 * rng.normal(size=shape)),
    "a cluster within noise": lambda rng, shape: (
        rng.normal(size=shape) * rng.choice([1, 1e-4], (shape[0], 1), p=[0.9, 0.1])
    ),
    "constant": lambda rng, shape: np.full(shape, 3.0),
    "duplicated": lambda rng, shape: rng.normal(size=(7, shape[1]))[rng.integers(0, 7, shape[0])],
    "badly scaled": lambda rng, shape: rng.integers(0, 3, shape) * 10.0 ** rng.integers(-12, 12, shape[1]),
    "far offset": lambda rng, shape: rng.normal(size=shape) + 1e12,
    "far clusters": lambda rng, shape: rng.normal(size=shape) + 1e7 * rng.integers(0, 2, (shape[0], 1)),
    "near clusters": lambda rng, shape: rng.normal(size=shape) + 500 * rng.integers(0, 2, (shape[0], 1)),
    "nearly tied": lambda rng, shape: rng.integers(0, 3, shape) + 1e-7 * rng.normal(size=shape),
    "outlier": lambda rng, shape: np.vstack([np.full(shape[1], 1e30), rng.normal(size=shape)[1:]]),
    "tiny": lambda rng, shape: rng.normal(size=shape) * 1e-100,
    "huge": lambda rng, shape: rng.normal(size=shape) * 1e100,
}
SPLITTERS = [
    KFold(4, shuffle=True, random_state=0),
    RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
    ShuffleSplit(3, test_size=0.3, random_state=0),
    TimeSeriesSplit(3),
    LeaveOneOut(),
]


@pytest.mark.parametrize("kind", DATA)
@settings(max_examples=20)
@given(
    seed=st.integers(0, 2**16),
    n_rows=st.integers(12, 150) | st.integers(260, 420),
    width=st.integers(1, 24) | st.just(70),
    k=st.sampled_from([1, 2, 5, 8, 9, 40]),
    cv=st.sampled_from(SPLITTERS),
    soft=st.booleans(),
)
def test_evaluator_and_classifier_equal_the_slow_version(kind, seed, n_rows, width, k, cv, soft):
    rng = np.random.default_rng(seed)
    X, y = DATA[kind](rng, (n_rows, width + 2)), rng.permutation(n_rows) % 3
    splits = make_splits(cv, X, y)[:150]
    k = min(k, *(split.n_train for split in splits))
    columns, model = np.sort(rng.choice(width + 2, width, replace=False)), make("classifier", "nn", k=k)
    evaluator = Validator(model, X, y, splits, None, None).evaluator
    answer = evaluator(Subsets.of([[0], columns]), soft=soft, probabilities=True)
    X = X[:, columns]
    expected = np.vstack([slow_votes(X[s.train], y[s.train], X[s.test], k, 3) for s in splits])
    np.testing.assert_array_equal(answer.probabilities[1], expected)
    np.testing.assert_array_equal(answer.predictions[1], expected.argmax(axis=1))
    first = splits[0]
    for container in (np.asarray, sparse.csr_matrix):
        own = model.fit(container(X[first.train]), y[first.train]).predict_proba(container(X[first.test]))
        np.testing.assert_array_equal(own, expected[: len(own), model.classes_])


@pytest.mark.parametrize("kind", ["normal", "tenths", "constant", "far clusters"])
@pytest.mark.parametrize("width", [2, 12, 30])
def test_many_rows_equal_the_slow_version(kind, width):
    rng = np.random.default_rng(0)
    X, y = DATA[kind](rng, (9000, width)), rng.integers(0, 4, 9000)
    found = make("classifier", "nn").fit(X[:4500], y[:4500]).predict_proba(X[4500:])
    np.testing.assert_array_equal(found[::30], slow_votes(X[:4500], y[:4500], X[4500::30], 5, 4))
    splits = make_splits(3, X, y)
    evaluator = Validator(make("classifier", "nn"), X, y, splits, None, None).evaluator
    found = evaluator(Subsets.of([range(width)]), soft=False, probabilities=True).probabilities[0]
    train, test = splits[-1].train, splits[-1].test
    np.testing.assert_array_equal(found[-100:], slow_votes(X[train], y[train], X[test[-100:]], 5, 4))


@pytest.mark.parametrize("kind", DATA)
@pytest.mark.parametrize("width", [5, 16, 65])
@pytest.mark.parametrize("soft", [False, True])
def test_the_search_on_integers_equals_the_slow_version(kind, width, soft):
    rng = np.random.default_rng(width)
    X, y = DATA[kind](rng, (700, width)), rng.integers(0, 9, 700)
    splits = make_splits(5, X, y)
    evaluator = Validator(make("classifier", "nn"), X, y, splits, None, None).evaluator
    found = evaluator(Subsets.of([range(width)]), soft=soft, probabilities=True).probabilities[0]
    np.testing.assert_array_equal(
        found, np.vstack([slow_votes(X[s.train], y[s.train], X[s.test], 5, 9) for s in splits])
    )


def one_hot(rng, shape):
    levels = np.minimum(rng.geometric(0.6, (shape[0], -(-shape[1] // 4))), 4)
    return (levels[:, :, None] == np.arange(1, 5)).reshape(shape[0], -1)[:, : shape[1]] * 1.0


def seldom(rng, shape):
    return rng.random(shape) < 2 / shape[1]


@contextmanager
def by_departures():
    """Search by departures even where that is the slower way, and make sure that it happened."""
    spy, anywhere = mock.Mock(wraps=search_departures), (12, 1000)
    limits = {"_TIED_IF_WHOLE": anywhere, "_TIED_OTHERWISE": anywhere, "_MOST_UNUSUAL": 0.9}
    with mock.patch.multiple("evosift_plugins.classifiers.neighbors.evaluator", search_departures=spy, **limits):
        yield
    assert spy.called


MOSTLY_USUAL = {
    "indicators": lambda rng, shape: seldom(rng, shape) * 1.0,
    "standardised indicators": lambda rng, shape: scale(seldom(rng, shape) * 1.0),
    "one-hot": one_hot,
    "standardised one-hot": lambda rng, shape: scale(one_hot(rng, shape)),
    "counts": lambda rng, shape: 7.0 - rng.poisson(0.2, shape),
    "large counts": lambda rng, shape: seldom(rng, shape) * rng.integers(3000, 3003, shape) * 1.0,
    "tenths": lambda rng, shape: rng.poisson(0.2, shape) * 0.1,
    "nearly tied": lambda rng, shape: seldom(rng, shape) * (1 + 1e-7 * rng.normal(size=shape)),
    "badly scaled": lambda rng, shape: seldom(rng, shape) * 10.0 ** rng.integers(-40, 40, shape[1]),
    "far offset": lambda rng, shape: seldom(rng, shape) + 1e12,
    "tiny": lambda rng, shape: seldom(rng, shape) * 1e-100,
    "constant": DATA["constant"],
}


@pytest.mark.parametrize("kind", MOSTLY_USUAL)
@settings(max_examples=12)
@given(
    seed=st.integers(0, 2**16),
    n_rows=st.integers(100, 260),
    width=st.sampled_from([12, 30, 70]),
    k=st.sampled_from([1, 5, 8, 20]),
    cv=st.sampled_from([*SPLITTERS, [(np.arange(150) % 70, np.arange(60, 100))]]),
    soft=st.booleans(),
)
def test_rows_with_many_ties_equal_the_slow_version(kind, seed, n_rows, width, k, cv, soft):
    rng = np.random.default_rng(seed)
    X, y = MOSTLY_USUAL[kind](rng, (n_rows, width)), rng.permutation(np.r_[np.arange(n_rows - 3) % 3, 3, 4, 4])
    X, splits = np.column_stack([X, rng.normal(size=n_rows)]), make_splits(cv, X, y)
    evaluator = Validator(make("classifier", "nn", k=k), X, y, splits, None, None).evaluator
    with by_departures():
        answer = evaluator(Subsets.of([range(width + 1), range(width), [0]]), soft=soft, probabilities=True)
    for number, table in enumerate([X, X[:, :width], X[:, :1]]):
        expected = np.vstack([slow_votes(table[s.train], y[s.train], table[s.test], k, 5) for s in splits])
        np.testing.assert_array_equal(answer.probabilities[number], expected)
    if soft:
        np.testing.assert_allclose(
            answer.margins[1], slow_margins(X[:, :width], y, splits), atol=1e-5 * np.ptp(X[:, :width])
        )


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_tied_subsets_are_answered_alike_in_any_batch(container):
    rng = np.random.default_rng(0)
    X, y = one_hot(rng, (200, 80)), np.arange(200) % 3
    X[:, 40:] = scale(seldom(rng, (200, 40)) * 1.0)
    evaluator = Validator(make("classifier", "nn"), container(X), y, make_splits(4, X, y), None, None).evaluator
    subsets = [np.flatnonzero(rng.random(80) < 0.5), range(40), range(5), range(40, 80), range(3, 30)]
    together = evaluator(Subsets.of(subsets), soft=True, probabilities=False)
    for number, subset in enumerate(subsets):
        alone = evaluator(Subsets.of([subset]), soft=True, probabilities=False)
        np.testing.assert_array_equal(alone.margins[0], together.margins[number])
        np.testing.assert_array_equal(alone.predictions[0], together.predictions[number])


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_a_regressor_on_mostly_zeros_agrees_with_scikit_learn(weights, container):
    rng = np.random.default_rng(0)
    X, y = (rng.random((200, 40)) < 0.4) * rng.uniform(1, 2, (200, 40)), rng.normal(size=200)
    model = KNeighborsRegressor(3, weights=weights)
    with by_departures():
        found = cross_val_subsets(model, container(X), y, [[1] * 40], cv=KFold(4))
    assert found == pytest.approx([cross_val_score(model, X, y, cv=KFold(4)).mean()])


@pytest.mark.parametrize(("n_rows", "width"), [(90, 4), (600, 11)])
@pytest.mark.parametrize("k", [1, 5, 12])
def test_shares_and_margins_follow_their_definitions(k, n_rows, width):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(n_rows, width)), np.r_[rng.integers(0, 3, n_rows - 6), 3, 4, 4, 5, 5, 5]
    splits = make_splits(5, X, y)
    answer = Validator(make("classifier", "nn", k=k), X, y, splits, None, None)(Subsets.of([range(width)]), soft=True)
    shares = []
    for s in splits:
        shares.extend(slow_votes(X[s.train], y[s.train], X[s.test], k, 6)[np.arange(len(s.test)), y[s.test]])
    np.testing.assert_allclose(answer.held_out.shares[0], shares)
    np.testing.assert_allclose(answer.held_out.margins[0], slow_margins(X, y, splits), atol=1e-4)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
@pytest.mark.parametrize(
    ("kind", "scoring"),
    [
        *((KNeighborsClassifier, s) for s in ["accuracy", "balanced_accuracy", "f1_macro", "roc_auc_ovr"]),
        *((KNeighborsRegressor, s) for s in ["r2", "neg_root_mean_squared_error", "explained_variance"]),
    ],
)
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix])
def test_scikit_learns_neighbours_take_the_fast_path_and_agree(kind, scoring, weights, container):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(150, 6))
    y = X[:, 0] + X[:, 3] if kind is KNeighborsRegressor else np.array(list("cab"))[rng.integers(0, 3, 150)]
    model, groups, masks = kind(4, weights=weights), np.arange(150) % 9, rng.random((3, 6)) < 0.7
    settings = {"cv": GroupKFold(3), "groups": groups, "scoring": scoring}
    assert Validator(model, container(X), y, make_splits(3, X, y, stratify=False), scoring, None).evaluator
    expected = [cross_val_score(model, X[:, mask], y, **settings).mean() for mask in masks]
    np.testing.assert_allclose(cross_val_subsets(model, container(X), y, masks, **settings), expected)


class Shifted(KNeighborsClassifier):
    pass


@pytest.mark.parametrize(
    "model",
    [
        KNeighborsClassifier(p=1),
        KNeighborsClassifier(metric="cosine"),
        KNeighborsClassifier(weights=np.exp),
        Shifted(),
    ],
)
def test_other_settings_take_the_generic_path(model):
    X, y = np.random.default_rng(0).normal(size=(30, 3)), np.arange(30) % 2
    assert Validator(model, X, y, make_splits(3, X, y), None, None).evaluator is None


def test_weighted_votes_are_the_same_by_tree_blocks_and_sparse_product():
    rng = np.random.default_rng(0)
    X, y = rng.integers(0, 40, (9000, 2)) / 7, rng.integers(0, 3, 9000)
    model, splits = (
        make("classifier", "nn", k=9, weights="distance"),
        make_splits(TimeSeriesSplit(2, test_size=300), X, y),
    )
    evaluator = Validator(model, X, y, splits, None, None).evaluator
    by_tree, by_blocks = (
        evaluator(Subsets.of([[0, 1]]), soft=s, probabilities=True).probabilities for s in (False, True)
    )
    np.testing.assert_array_equal(by_tree, by_blocks)
    own = model.fit(sparse.csr_array(X[:-300]), y[:-300]).predict_proba(X[-300:])
    np.testing.assert_array_equal(own, by_tree[0, -300:])


@pytest.mark.parametrize("seed", range(5))
def test_sparse_rows_of_one_length_tie_as_dense_ones_do(seed):
    rng = np.random.default_rng(seed)
    X = rng.permuted(np.tile(np.r_[1.0, -1, 2, np.zeros(40)], (120, 1)), axis=1)
    X[::17] = 0
    model = make("classifier", "nn").fit(sparse.csr_array(X[:80]), np.arange(80) % 20)
    nearest = np.argsort(((X[80:, None] - X[:80]) ** 2).sum(axis=2), axis=1, kind="stable")[:, :5]
    expected = np.eye(20)[nearest % 20].mean(axis=1)
    np.testing.assert_allclose(model.predict_proba(sparse.csr_array(X[80:])), expected)


def test_a_wide_sparse_table_is_never_densified():
    X, y = sparse.random_array((400, 200_000), density=2e-4, format="csr", rng=0), np.arange(400) % 2
    cross_val_subsets("nn", X[:, :3], y, [[1, 1, 1]])
    masks = np.ones((1, 200_000), bool)
    tracemalloc.start()
    scores = cross_val_subsets("nn", X, y, masks, cv=KFold(3))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * 200_000
    assert scores == pytest.approx([cross_val_score(KNeighborsClassifier(), X, y, cv=KFold(3)).mean()])


@pytest.mark.parametrize("width", [3, 30])
def test_queries_far_from_every_training_row(width):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, width)), rng.integers(0, 3, 200)
    queries = rng.normal(size=(60, width)) * 10.0 ** np.arange(60)[:, None]
    np.testing.assert_array_equal(
        make("classifier", "nn").fit(X, y).predict_proba(queries), slow_votes(X, y, queries, 5, 3)
    )


def test_a_coinciding_row_takes_all_the_weight():
    model = make("classifier", "nn", k=3, weights="distance").fit([[0], [1], [1.1]], [0, 1, 1])
    np.testing.assert_array_equal(model.predict_proba([[0]]), [[1, 0]])


def test_leave_one_out_memory_is_linear_in_rows():
    X, y = np.random.default_rng(0).normal(size=(3000, 3)), np.arange(3000) % 2
    cross_val_subsets("nn", X[:50], y[:50], [[1, 1, 1]])
    tracemalloc.start()
    cross_val_subsets("nn", X, y, [[1, 1, 1]], cv=LeaveOneOut())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 3000 / 2


@parametrize_with_checks([make("classifier", "nn")])
def test_estimator_checks(estimator, check):
    check(estimator)
