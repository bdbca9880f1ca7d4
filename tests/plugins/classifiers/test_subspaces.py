import tracemalloc
from collections import Counter
from fractions import Fraction
from itertools import combinations
from math import comb
from statistics import median_low

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.model_selection import (
    KFold,
    LeaveOneOut,
    RepeatedKFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    TimeSeriesSplit,
    cross_val_score,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import parametrize_with_checks

from evosift import EvolutionarySelector, InputError, compare, cross_val_subsets, evaluate, make
from evosift.scoring import Subsets, Validator, make_splits
from evosift_plugins.classifiers.subspaces import NearestFeatureLineClassifier, workspace
from evosift_plugins.classifiers.subspaces.evaluator import SubspaceEvaluator

FLATS = {"line": (2, False), "affine": (3, False), "span": (3, True)}


def classifier(flat, **options):
    if flat == "line":
        return make("classifier", "nfl", **options)
    return make("classifier", "nfp", plane=flat, **options)


def evaluator_of(model, X, y, splits):
    return Validator(model, X, y, splits, None, None).evaluator


def least_squares(query, directions):
    if not len(directions):
        return np.linalg.norm(query)
    return np.linalg.norm(query - np.linalg.lstsq(directions.T, query, rcond=1e-11)[0] @ directions)


def rational_square(query, directions):
    """The squared distance of whole-number data, with no rounding at all."""
    basis = []
    for vector in [*directions, query]:
        left = np.array([Fraction(int(value)) for value in vector])
        for other in basis:
            left = left - other * (left @ other / (other @ other))
        basis += [left] if left.any() else []
    return left @ left


def slow_flats(flat, X, y, query, nearest=None, measure=least_squares):
    """Every flat as (distance, rows, class), nearest first."""
    vertices, span = FLATS[flat]
    vertices = min(vertices, np.linalg.matrix_rank(X) - 1 if span else np.linalg.matrix_rank(X - X[0]))
    vertices, span, found = max(vertices, 1), span and vertices > 0, []
    for label in np.unique(y):
        own = np.flatnonzero(y == label)
        own = np.sort(own[np.argsort(((X[own] - query) ** 2).sum(axis=1), kind="stable")[:nearest]])
        for rows in combinations(own, min(vertices, len(own))):
            corners = X[list(rows)]
            origin, directions = (0, corners) if span else (corners[0], corners[1:])
            found.append((measure(query - origin, directions - origin), rows, label))
    return sorted(found)


@pytest.mark.parametrize("flat", FLATS)
@settings(max_examples=40)
@given(
    seed=st.integers(0, 2**16),
    n_rows=st.integers(2, 22),
    width=st.integers(1, 12),
    rank=st.sampled_from([1, 2, 3, 12]),
    nearest=st.sampled_from([None, 5]),
)
def test_distances_equal_least_squares(flat, seed, n_rows, width, rank, nearest):
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_rows, rank)) @ rng.normal(size=(rank, width)), rng.integers(0, 3, n_rows)
    if n_rows > 6:
        X[1], X[2], y[:4] = X[0], 3 * X[3] - 2 * X[0], 0  # A duplicate and a collinear row.
    queries = np.vstack([rng.normal(size=(2, width)), X[-1]])
    found = classifier(flat, k=9, nearest=nearest).fit(X, y).nearest_distances(queries)[0]
    expected = [[f[0] for f in slow_flats(flat, X, y, query, nearest)[:9]] for query in queries]
    np.testing.assert_allclose(found, expected, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("flat", FLATS)
@settings(max_examples=20)
@given(
    seed=st.integers(0, 2**16),
    width=st.integers(1, 5),
    levels=st.integers(2, 4),
    k=st.sampled_from([1, 2, 5]),
    nearest=st.sampled_from([None, 4]),
)
def test_ties_fall_as_in_exact_arithmetic(flat, seed, width, levels, k, nearest):
    rng = np.random.default_rng(seed)
    X, y, queries = rng.integers(0, levels, (16, width)), rng.integers(0, 3, 16), rng.integers(0, 4, (3, width))
    expected = [[f[2] for f in slow_flats(flat, X, y, z, nearest, rational_square)[:k]] for z in queries]
    # Tenths are not exact in binary, yet lines and planes must tie as before.
    for unit in [1] if nearest else [1, 0.1]:
        offset = 0.7 * (unit != 1 and flat != "span")
        model = classifier(flat, k=k, nearest=nearest).fit(X * unit + offset, y)
        np.testing.assert_array_equal(model.nearest_distances(queries * unit + offset)[1], expected)
        flats_of_the_median_class = max(comb(median_low(Counter(y.tolist()).values()), FLATS[flat][0]), 1)
        winners = [np.bincount(row[: 2 * flats_of_the_median_class - 1]).argmax() for row in expected]
        np.testing.assert_array_equal(model.predict(queries * unit + offset), winners)


DATA = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "binary": lambda rng, shape: rng.integers(0, 2, shape) * 1.0,
    "tenths": lambda rng, shape: rng.integers(0, 5, shape) * 0.1,
    "constant": lambda rng, shape: np.full(shape, 3.0),
    "rare values": lambda rng, shape: (rng.random(shape) < 1 / shape[0]) * 1.0,
    "duplicated": lambda rng, shape: rng.normal(size=(7, shape[1]))[rng.integers(0, 7, shape[0])],
    "nearly collinear": lambda rng, shape: (
        rng.normal(size=(shape[0], 1)) + 10.0 ** rng.integers(-13, 0) * rng.normal(size=shape)
    ),
    "badly scaled": lambda rng, shape: rng.normal(size=shape) * 10.0 ** rng.integers(-6, 6, shape[1]),
    "far offset": lambda rng, shape: rng.normal(size=shape) + 10.0 ** rng.integers(1, 13),
    "far clusters": lambda rng, shape: (
        rng.normal(size=shape) + 10.0 ** rng.integers(1, 9) * rng.integers(0, 2, (shape[0], 1))
    ),
    "nearly tied": lambda rng, shape: (
        rng.integers(0, 3, shape) + 10.0 ** rng.integers(-15, -1) * rng.normal(size=shape)
    ),
    "outlier": lambda rng, shape: np.vstack(
        [np.full(shape[1], 10.0 ** rng.integers(3, 31)), rng.normal(size=shape)[1:]]
    ),
    "tiny": lambda rng, shape: rng.normal(size=shape) * 1e-200,
    "huge": lambda rng, shape: rng.normal(size=shape) * 1e200,
}
SPLITTERS = [
    KFold(4, shuffle=True, random_state=0),
    RepeatedKFold(n_splits=3, n_repeats=2, random_state=0),
    ShuffleSplit(3, test_size=0.3, random_state=0),
    TimeSeriesSplit(3),
    LeaveOneOut(),
    [([5, 0, 0, 3, 1, 7, 5, 2], [1, 4, 4, 6])],
]


@pytest.mark.parametrize("kind", DATA)
@settings(max_examples=30)
@given(
    flat=st.sampled_from(list(FLATS)),
    seed=st.integers(0, 2**16),
    n_rows=st.integers(8, 80),
    width=st.sampled_from([1, 2, 3, 4, 5, 8, 9, 20]),
    k=st.sampled_from([1, 2, 5]),
    cv=st.sampled_from(SPLITTERS),
    nearest=st.sampled_from([None, None, 4, 7]),
    soft=st.booleans(),
)
def test_evaluator_equals_the_classifier(kind, flat, seed, n_rows, width, k, cv, nearest, soft):
    rng = np.random.default_rng(seed)
    X = DATA[kind](rng, (n_rows, width + 2))
    y = rng.permutation(np.r_[0, 2, 2, np.arange(n_rows - 3) % 2 * 2 + 1])
    splits, model = make_splits(cv, X, y), classifier(flat, k=k, nearest=nearest)
    columns, evaluator = np.sort(rng.choice(width + 2, width, replace=False)), evaluator_of(model, X, y, splits)
    answer = evaluator(Subsets.of([range(width + 2), columns]), soft=soft, probabilities=True)
    X, ends = X[:, columns], np.cumsum([len(split.test) for split in splits])
    for number in rng.permutation(len(splits))[:3]:
        train, test = splits[number].train, splits[number].test
        rows = slice(ends[number] - len(test), ends[number])
        model.fit(X[train], y[train])
        np.testing.assert_array_equal(answer.predictions[1, rows], model.predict(X[test]))
        np.testing.assert_array_equal(answer.probabilities[1, rows][:, model.classes_], model.predict_proba(X[test]))


@pytest.mark.parametrize("kind", DATA)
@settings(max_examples=25)
@given(
    flat=st.sampled_from(list(FLATS)),
    seed=st.integers(0, 2**16),
    width=st.sampled_from([2, 3, 4, 5, 9, 20]),
    nearest=st.sampled_from([None, None, 6]),
)
def test_bounds_drop_no_flat_that_votes(kind, flat, seed, width, nearest):
    rng = np.random.default_rng(seed)
    X, y = DATA[kind](rng, (36, width)), np.arange(36) % 3
    model = classifier(flat, nearest=nearest).fit(X[:24], y[:24])
    few = model.nearest_distances(X[24:])
    # When there is room for every flat, all of them are measured exactly.
    data = Validator(model, X, y, make_splits([(range(24), range(24, 36))], X, y), None, None).data
    distances, codes = SubspaceEvaluator(data, 200, *FLATS[flat], nearest).nearest_flats(Subsets.of([range(width)]))
    np.testing.assert_array_equal(few[0], distances[0, :, :5])
    np.testing.assert_array_equal(few[1], codes[0, :, :5])
    # A query that is alone has no other to carry a flat through the screen for it.
    np.testing.assert_array_equal(model.nearest_distances(X[-1:])[0], distances[0, -1:, :5])


@pytest.mark.parametrize("flat", FLATS)
@pytest.mark.parametrize("nearest", [None, 4])
def test_shares_and_margins_follow_their_definitions(flat, nearest):
    rng = np.random.default_rng(1)
    X, y = rng.normal(size=(30, 5)), np.r_[np.arange(27) % 3, 3, 3, 4]
    splits, shares, margins = make_splits(5, X, y), [], []
    evaluator = evaluator_of(classifier(flat, nearest=nearest), X, y, splits)
    answer = evaluator(Subsets.of([range(5)]), soft=True, probabilities=False)
    for split in splits:
        for row in split.test:
            flats = slow_flats(flat, X[split.train], y[split.train], X[row], nearest)
            shares.append(np.mean([f[2] == y[row] for f in flats[:5]]))
            hits, miss = [f[0] for f in flats if f[2] == y[row]], next(f[0] for f in flats if f[2] != y[row])
            margins.append(miss - hits[0] if hits else -np.inf)
    np.testing.assert_array_equal(answer.shares[0], shares)
    np.testing.assert_allclose(answer.margins[0], margins, atol=1e-9)


@pytest.mark.parametrize("flat", FLATS)
@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy", "roc_auc_ovr"])
def test_scores_equal_cross_val_score(flat, scoring):
    rng = np.random.default_rng(2)
    X, y = rng.normal(size=(150, 7)), np.array(list("cab"))[np.arange(150) % 3]
    masks, options = rng.random((3, 7)) < 0.7, {"cv": KFold(3), "scoring": scoring}
    expected = [cross_val_score(classifier(flat), X[:, mask], y, **options).mean() for mask in masks]
    for table in X, sparse.csr_array(X):
        found = cross_val_subsets(classifier(flat), table, y, masks, n_jobs=2, **options)
        np.testing.assert_allclose(found, expected)


@pytest.mark.parametrize("flat", FLATS)
def test_classes_too_large_to_keep_their_pairs_give_the_same_distances(flat, monkeypatch):
    X, y = np.random.default_rng(3).normal(size=(170, 6)), np.arange(170) % 2
    model = classifier(flat).fit(X[:100], y[:100])
    kept = model.nearest_distances(X[100:])[0]
    monkeypatch.setattr(workspace, "_MOST_PAIRS", 0)
    np.testing.assert_array_equal(model.nearest_distances(X[100:])[0], kept)


@pytest.mark.parametrize("kind", ["normal", "binary", "duplicated", "far clusters"])
@pytest.mark.parametrize("width", [4, 11])
def test_nearest_prototypes_of_large_classes_equal_a_full_sort(kind, width):
    rng = np.random.default_rng(5)
    X, y = DATA[kind](rng, (1500, width)), rng.choice(3, 1500, p=[0.8, 0.17, 0.03])
    splits = make_splits(3, X, y)
    evaluator = evaluator_of(classifier("line", k=9, nearest=4), X, y, splits)
    found = evaluator.nearest_flats(Subsets.of([range(width)]))[0][0]
    train, test = splits[0].train, splits[0].test
    expected = [[f[0] for f in slow_flats("line", X[train], y[train], z, 4)[:9]] for z in X[test[::10]]]
    np.testing.assert_allclose(found[: len(test) : 10], expected, rtol=1e-6, atol=1e-10)


@pytest.mark.parametrize("flat", FLATS)
def test_one_dimension_falls_back_to_nearest_neighbours(flat):
    rng = np.random.default_rng(4)
    x, y = rng.normal(size=60), rng.integers(0, 3, 60)
    expected = make("classifier", "nn").fit(x[:40, None], y[:40]).predict_proba(x[40:, None])
    for X in x[:, None], np.c_[x, 0.3 * x, 0 * x]:
        np.testing.assert_array_equal(classifier(flat).fit(X[:40], y[:40]).predict_proba(X[40:]), expected)


def test_an_outlier_costs_no_digits():
    model = classifier("line", k=1).fit([[1e30, 0], [0, 0], [9, 9]], [0, 0, 1])
    np.testing.assert_allclose(model.nearest_distances([[1, 0.25]])[0], [[0.25]])


@pytest.mark.parametrize("flat", FLATS)
@pytest.mark.parametrize("nearest", [None, 5])
def test_an_outlying_query_changes_no_other_answer(flat, nearest):
    X, y = np.random.default_rng(0).normal(size=(90, 6)), np.arange(60) % 3
    model = classifier(flat, nearest=nearest).fit(X[:60], y)
    expected = model.nearest_distances(X[60:-1])[0]
    for outlier in 10.0 ** np.arange(10, 140, 3):
        X[-1, 0] = outlier
        np.testing.assert_array_equal(model.nearest_distances(X[60:])[0][:-1], expected)
    X[-1, 0] = -np.finfo(float).max
    for table in X, sparse.csr_array(X):
        with pytest.raises(InputError, match=r"1.79769e\+308.*missing value"):
            model.predict(table[60:])
        with pytest.raises(InputError, match="missing value"):
            cross_val_subsets(model, table, np.arange(90) % 3, [[1] * 6])


def test_memory_does_not_grow_with_lines_times_queries():
    X, y = np.random.default_rng(0).normal(size=(1500, 4)), np.arange(1500) % 3
    cross_val_subsets("nfl", X[:50], y[:50], [[1] * 4])
    tracemalloc.start()
    cross_val_subsets("nfl", X, y, [[1] * 4], cv=LeaveOneOut())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 16 * 2**20  # There are 560 million distances.


@pytest.mark.parametrize(("name", "flat"), [("nfl", "line"), ("nfp", "plane")])
def test_a_job_of_hours_is_refused_and_nearest_shortens_it(name, flat):
    X, y = np.random.default_rng(0).normal(size=(100_000, 4)), np.arange(100_000) % 2
    message = rf"hours.* [\d,]+ {flat} distances.*nearest"
    with pytest.raises(InputError, match=message):
        make("classifier", name).fit(X, y).predict(X)
    with pytest.raises(InputError, match=message):
        cross_val_subsets(name, X, y, [[1] * 4])
    model = make("classifier", name, nearest=10)
    assert evaluator_of(model, X, y, make_splits(5, X, y)).nominal_seconds < 30
    np.testing.assert_array_equal(model.fit(X, y).predict(X[:20]), y[:20])


def test_a_million_rows_of_few_columns_are_within_reach_of_the_trees():
    X, y = np.zeros((1_000_000, 3)), np.arange(1_000_000) % 2
    assert evaluator_of(make("classifier", "nfl", nearest=10), X, y, make_splits(2, X, y)).nominal_seconds < 20


def test_a_sparse_table_too_large_to_be_dense_is_refused():
    X = sparse.eye_array(100, 3_000_000, format="csr")
    with pytest.raises(InputError, match="over 2 GB"):
        make("classifier", "nfl").fit(X, np.arange(100) % 2).predict(X[:1])


@pytest.mark.parametrize(
    ("options", "message"),
    [({"k": 0}, "k=0"), ({"plane": "flat"}, "'affine', 'span'"), ({"nearest": 3}, "nearest=4 or more")],
)
def test_bad_options_are_refused_on_both_paths(options, message):
    X, y, model = np.eye(8), np.arange(8) % 2, classifier("affine").set_params(**options)
    with pytest.raises(InputError, match=message):
        model.fit(X, y)
    with pytest.raises(InputError, match=message):
        cross_val_subsets(model, X, y, [[1] * 8])


def test_a_subclass_takes_the_generic_path():
    class Other(NearestFeatureLineClassifier):
        pass

    X, y = np.eye(8), np.arange(8) % 2
    assert evaluator_of(Other(), X, y, make_splits(2, X, y)) is None


# Accuracy of NN, NFL, NFP span and NFP affine on eigenfaces, from a plain float64 NumPy implementation.
ORL_REFERENCE = {
    9: [0.871, 0.970, 0.919, 0.972],
    17: [0.891, 0.975, 0.977, 0.982],
    31: [0.927, 0.987, 0.986, 0.983],
}


@pytest.mark.slow
def test_accuracy_on_the_faces_matches_the_reference(real_data):
    faces = make("dataset", "orl", path=real_data / "orl")
    # Eigenfaces depend only on dot products, which these 400 columns keep. That makes 30 fits quick.
    X, y = np.linalg.cholesky(np.asarray(faces.X, float) @ np.asarray(faces.X, float).T), faces.y
    models, scores = [make("classifier", "nn"), *map(classifier, ["line", "span", "affine"])], []
    for train, test in RepeatedStratifiedKFold(n_splits=10, n_repeats=3, random_state=0).split(X, y):
        Z = make("extractor", "eigenfaces", keep=31).fit(X[train]).transform(X)
        masks = [np.arange(31) < d for d in ORL_REFERENCE]
        scores.append([cross_val_subsets(model, Z, y, masks, cv=[(train, test)]) for model in models])
    np.testing.assert_allclose(np.mean(scores, axis=0).T, list(ORL_REFERENCE.values()), atol=0.015)


@parametrize_with_checks([*map(classifier, FLATS), classifier("line", nearest=5)])
def test_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(("flat", "rows_each"), [("line", 1), ("line", 2), ("affine", 3), ("span", 3)])
def test_classes_with_one_flat_each_go_to_the_nearest(flat, rows_each):
    rng = np.random.default_rng(0)
    y = np.arange(20 * (rows_each + 1)) % 20
    X = rng.normal(size=(20, 30))[y] + 0.1 * rng.normal(size=(len(y), 30))
    model = classifier(flat)
    assert model.fit(X[20:], y[20:]).score(X[:20], y[:20]) == 1
    assert cross_val_subsets(model, X, y, np.ones(30, bool), cv=rows_each + 1) == 1


@pytest.mark.parametrize("name", ["nfl", "nfp"])
def test_a_study_of_hours_is_refused_before_any_step_is_fitted(name):
    X, y = np.random.default_rng(0).normal(size=(60_000, 2)), np.arange(60_000) % 2
    model = make_pipeline(FunctionTransformer(pytest.fail), EvolutionarySelector(name))
    with pytest.raises(InputError, match=r"60,000 rows would take about .* hours.*nearest"):
        evaluate(model, X, y, independent=True)
    with pytest.raises(InputError, match="hours"):
        compare({"points": "nn", "flats": model}, X, y, independent=True)
