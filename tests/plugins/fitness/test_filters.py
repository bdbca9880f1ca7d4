import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats
from scipy.spatial.distance import mahalanobis
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.linear_model import LinearRegression
from sklearn.metrics import normalized_mutual_info_score

from evosift import EvolutionarySelector, InputError, Problem, make
from evosift.genetic import Space
from evosift_plugins.fitness.filters import tables

CELL_FILTERS = ["information", "consistency"]
FILTERS = ["distance", "dependence", *CELL_FILTERS]


def objective_of(name, X, y, space=None, **options):
    estimator = DummyRegressor() if y.dtype.kind == "f" else DummyClassifier()
    problem = Problem(estimator, X, y, [], None, space or Space(X.shape[1]))
    objective = make("fitness", name, **options).prepare(problem)
    assert not problem.validates
    return objective


def score(name, X, y, **options):
    return objective_of(name, X, y, **options)([tuple(range(X.shape[1]))]).scores[0]


def shifted(seed, n_rows=200, n_columns=60, n_classes=4):
    """Each of the first three columns sets one class apart."""
    rng = np.random.default_rng(seed)
    X, y = rng.normal(size=(n_rows, n_columns)), rng.permutation(n_rows) % n_classes
    X[:, :3] += 2 * (y[:, None] == np.arange(3))
    return X, y


def slow_cell_measure(X, y, n_bins, logarithmic):
    n, n_classes = len(y), len(set(y))
    bins = [x if len(set(x)) <= n_bins else (2 * stats.rankdata(x) - 1) * n_bins // (2 * n) for x in X.T]
    cells = np.unique(np.column_stack(bins), axis=0, return_inverse=True)[1].ravel()
    gain = most = 0
    for row in range(n):
        others = np.arange(n) != row
        prior, mates = np.mean(y[others] == y[row]), y[others & (cells == cells[row])]
        chance = (np.sum(mates == y[row]) + prior) / (len(mates) + 1)
        gain += np.log(chance / prior) if logarithmic else chance - prior
        most += -np.log(prior) if logarithmic else 1 - prior
    spread = np.sqrt(2 * (n_classes - 1) * np.sum(1 - 1 / np.bincount(cells)))
    return gain / most - 2 * spread / (2 * most if logarithmic else n * (n_classes - 1))


@pytest.mark.parametrize("name", CELL_FILTERS)
@given(seed=st.integers(0, 999), n_columns=st.integers(1, 9), n_classes=st.integers(2, 4), digits=st.integers(0, 2))
def test_cell_measures_equal_a_slow_version(name, seed, n_columns, n_classes, digits):
    X, y = shifted(seed, 41, 9, n_classes)
    X = X[:, :n_columns].round(digits)
    expected = max(slow_cell_measure(X, y, n_bins, name == "information") for n_bins in (2, 3, 7))
    assert score(name, X, y, bins=[2, 3, 7]) == pytest.approx(expected, abs=1e-12)


def test_information_tends_to_the_mutual_information():
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(50_000, 2))
    y = np.where(rng.random(len(X)) < 0.1, 0, X[:, 0] ^ X[:, 1])
    expected = normalized_mutual_info_score(y, 2 * X[:, 0] + X[:, 1], average_method="min")
    assert score("information", X, y) == pytest.approx(expected, abs=0.001)


@given(seed=st.integers(0, 999), n_columns=st.integers(1, 8))
def test_dependence_is_r2_less_its_mean_on_noise(seed, n_columns):
    X, labels = shifted(seed, 50, 9)
    X, values = X[:, :n_columns], X[:, 0] + X[:, -1]
    for y, target in [(values, values), (labels == 0, labels == 0)]:
        expected = LinearRegression().fit(X, target).score(X, target) - n_columns / 49
        assert score("dependence", X, y) == pytest.approx(expected)


@given(seed=st.integers(0, 999), n_columns=st.integers(1, 8))
def test_measures_of_several_classes_equal_their_definitions(seed, n_columns):
    X, y = shifted(seed, 50, 8, n_classes=3)
    X = X[:, :n_columns]
    means, counts = np.array([X[y == label].mean(axis=0) for label in range(3)]), np.bincount(y)
    within, total = (centred.T @ centred for centred in (X - means[y], X - X.mean(axis=0)))
    pillai = np.trace(np.linalg.solve(total, total - within))
    assert score("dependence", X, y) == pytest.approx(pillai / 2 - n_columns / 49)

    pairs, inverse = list(combinations(range(3), 2)), np.linalg.inv(within) * (50 - 3 - n_columns - 1)
    squares = [
        mahalanobis(means[a], means[b], inverse) ** 2 - n_columns * (1 / counts[a] + 1 / counts[b]) for a, b in pairs
    ]
    expected = np.average(1 - np.exp(-np.maximum(squares, 0) / 8), weights=[counts[a] * counts[b] for a, b in pairs])
    assert score("distance", X, y) == pytest.approx(expected)


@pytest.mark.parametrize("name", FILTERS)
def test_copies_constants_and_units_change_nothing(name):
    X, y = shifted(0, n_columns=3)
    padded = np.column_stack([np.full(len(y), 0.1), X * [1e200, 1e-200, 1], 3 * X[:, 0] + 1000, X])
    assert score(name, padded, y) == pytest.approx(score(name, X, y))


@pytest.mark.parametrize("name", FILTERS)
def test_noise_does_not_look_better_as_subsets_grow(name):
    rng = np.random.default_rng(0)
    objective = objective_of(name, rng.normal(size=(100, 300)), np.arange(100) % 2)
    for size in (1, 3, 10, 30, 99, 300):
        subsets = [tuple(np.sort(rng.choice(300, size, replace=False))) for _ in range(30)]
        assert abs(objective(subsets).scores.mean()) < 0.06


@pytest.mark.parametrize("name", FILTERS)
def test_a_column_that_gives_the_class_away_scores_near_one(name):
    y = np.arange(300) % 2
    assert 0.9 < score(name, np.column_stack([y, 1 - y]), y) <= 1


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("regression", [False, True])
def test_defaults_select_the_planted_features_once_each(name, regression):
    X, y = shifted(1, n_rows=300)
    X[:, 3:6] = X[:, :3]
    y = X[:, :3].sum(axis=1) if regression else y
    selector = EvolutionarySelector(fitness=name, random_state=0).fit(X, y)
    assert sorted(column % 3 if column < 6 else column for column in selector.selected_.columns) == [0, 1, 2]


@pytest.mark.parametrize("name", CELL_FILTERS)
def test_cell_filters_see_xor(name):
    X = np.random.default_rng(0).normal(size=(200, 20))
    selector = EvolutionarySelector(fitness=name, random_state=0).fit(X, X[:, 4] * X[:, 11] > 0)
    assert selector.selected_.columns == (4, 11)


@pytest.mark.parametrize("name", FILTERS)
def test_the_price_is_paid_by_cost_and_a_group_is_judged_by_its_columns(name):
    X, y = shifted(0, n_columns=3)
    space = Space(2, costs=[3.0, 1.0], members=[(0, 2), (1,)])
    ratings = objective_of(name, X, y, space, price=0.1)([(0,), (0, 1)])
    assert ratings.scores == pytest.approx([score(name, X[:, [0, 2]], y), score(name, X, y)])
    assert ratings.scores - ratings.objectives == pytest.approx([0.15, 0.2])


@pytest.mark.parametrize("name", FILTERS)
def test_scores_depend_on_neither_storage_nor_batch(name, monkeypatch):
    X, y = shifted(0, n_columns=8)
    X[np.abs(X) < 1] = 0
    subsets = [*combinations(range(8), 1), *combinations(range(8), 3)]
    expected = objective_of(name, X, y)(subsets).scores.tolist()
    monkeypatch.setattr(tables, "_VALUES_KEPT", 1300)
    monkeypatch.setattr(tables, "_VALUES_AT_ONCE", 400)
    for table in (X, sparse.csr_array(X), pd.DataFrame(X)):
        objective = objective_of(name, table, y)
        assert objective(subsets).scores.tolist() == expected
        assert [objective([subset]).scores[0] for subset in subsets] == expected


@pytest.mark.parametrize("name", FILTERS)
def test_a_wide_sparse_table_stays_sparse(name):
    rng = np.random.default_rng(0)
    X, y = sparse.random_array((2000, 100_000), density=1e-3, format="csc", random_state=rng), np.arange(2000) % 2
    subsets = [tuple(range(start, start + 20)) for start in range(0, 6000, 20)]
    objective_of(name, X, y)(subsets[:1])  # Compiles.
    tracemalloc.start()
    objective = objective_of(name, X, y)
    scores = objective(subsets).scores
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6  # The dense table takes 1,600 MB.
    assert np.abs(scores).max() < 0.05
    with pytest.raises(InputError, match=r"50,000 columns is too large.*max_features"):
        objective([tuple(range(50_000))])


@pytest.mark.parametrize("name", FILTERS)
def test_gaps_and_a_class_of_one_row_are_taken(name):
    X, y = shifted(0, n_columns=3)
    whole = score(name, X, y)
    X[0, 0], y[1] = np.nan, 9
    assert 0.6 * whole < score(name, X, y) < 1.1 * whole


def test_bad_input_is_refused():
    with pytest.raises(InputError, match="price=-1"):
        make("fitness", "distance", price=-1)
    with pytest.raises(InputError, match="bins=1 "):
        make("fitness", "information", bins=1)
    with pytest.raises(InputError, match="bins is empty"):
        make("fitness", "consistency", bins=[])
    with pytest.raises(InputError, match="needs it to vary"):
        score("dependence", np.eye(5), np.ones(5))
    with pytest.raises(InputError, match="needs 5 rows"):
        score("distance", np.eye(4), np.arange(4) % 2)
