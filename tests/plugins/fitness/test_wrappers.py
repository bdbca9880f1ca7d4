import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.linear_model import LinearRegression, LogisticRegression, Ridge
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale

from evosift import EvolutionarySelector, make

RNG = np.random.default_rng(0)
X = scale(RNG.normal(size=(120, 10)))
y = (X[:, 1] + X[:, 4] > 0.8) * 1
FOLDS = KFold(4)


def only(columns, *args, **options):
    """Return the one point of a search that has no choice."""
    selector = EvolutionarySelector(*args, include=columns, max_features=len(columns), cv=FOLDS, **options)
    return selector.fit(X, y).selected_


def test_tradeoff_is_equation_33():
    accuracy = cross_val_score(KNeighborsClassifier(), X[:, [1, 4, 5]], y, cv=FOLDS).mean()
    assert only([1, 4, 5], "nn", fitness="tradeoff").fitness == pytest.approx(accuracy - 3 / 10)
    weighted = make("fitness", "tradeoff", w_acc=2, w_d=0.5)
    assert only([1, 4, 5], "nn", fitness=weighted).fitness == pytest.approx(2 * accuracy - 0.5 * 3 / 10)
    costly = only([1, 4, 5], "nn", fitness="tradeoff", feature_costs={"x1": 11})
    assert costly.fitness == pytest.approx(accuracy - 13 / 20)


@pytest.mark.parametrize("scoring", ["accuracy", "balanced_accuracy"])
def test_soft_tradeoff_follows_its_definition(scoring):
    def mean(values):
        if scoring == "accuracy":
            return values.mean()
        return np.mean([values[test][y[test] == label].mean() for _, test in FOLDS.split(X) for label in (0, 1)])

    margins, price = [], 0.0015 * 2 + 0.015 * np.log(2)
    for train, test in FOLDS.split(X):
        for row in test:
            distances = np.linalg.norm(X[train][:, [1, 4]] - X[row, [1, 4]], axis=1)
            hit, miss = (np.sort(distances[(y[train] == y[row]) == same])[:3].mean() for same in (True, False))
            margins.append((miss - hit) / 2)
    squashed = 0.5 + 0.5 * np.array(margins) / np.sqrt(1 + np.square(margins))
    # The common class has half of the say in the margin, under either scorer.
    margin = np.mean([squashed[y == label].mean() for label in (0, 1)]) if scoring == "accuracy" else mean(squashed)
    assert only([1, 4], "nn", scoring=scoring).fitness == pytest.approx(margin - price, abs=1e-6)
    assert only([1, 4], "nn", scoring=scoring, fitness="pareto").fitness == pytest.approx(margin, abs=1e-6)
    shares = cross_val_predict(LogisticRegression(), X[:, [1, 4]], y, cv=FOLDS, method="predict_proba")[range(120), y]
    assert only([1, 4], LogisticRegression(), scoring=scoring).fitness == pytest.approx(mean(shares) - price / 4)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
@pytest.mark.parametrize("classifier", ["auto", "nn"])
def test_the_units_of_the_table_and_of_the_target_do_not_matter(classifier, unit):
    assert EvolutionarySelector(classifier, random_state=0).fit(X * unit, y).selected_.columns == (1, 4)
    target = X[:, 1] + X[:, 4] + np.sin(np.arange(120))
    selector = EvolutionarySelector(Ridge(), scoring="neg_mean_squared_error", max_evaluations=60, random_state=0)
    scaled, plain = (selector.fit(X, factor * target).selected_ for factor in (unit, 1))
    assert scaled.columns == plain.columns
    assert {1, 4} <= set(plain.columns)
    assert plain.size <= 3


@pytest.mark.parametrize("classifier", ["nn", make("classifier", "nfl", nearest=5)])
def test_on_hard_data_a_nearly_constant_column_does_not_win(classifier):
    table, labels = make_classification(
        400, 8, n_informative=5, n_redundant=0, n_classes=4, class_sep=0.7, shuffle=False, random_state=0
    )
    table = scale(np.column_stack([table, np.arange(400) % 100 == 0]))
    chosen = set(EvolutionarySelector(classifier, random_state=0).fit(table, labels).selected_.columns)
    assert len(chosen & {0, 1, 2, 3, 4}) >= 4
    assert 8 not in chosen


@pytest.mark.parametrize("classifier", ["auto", "nn"])
def test_a_cheap_copy_is_preferred_to_a_dear_original(classifier):
    doubled = np.column_stack([X, X[:, 1]])
    assert EvolutionarySelector(classifier, feature_costs={"x1": 5}, random_state=0).fit(
        doubled, y
    ).selected_.columns == (4, 10)


NOISE = {
    "binary": lambda rng: rng.integers(0, 2, (400, 6)) * 2.0 - 1,
    "two clusters": lambda rng: rng.integers(0, 2, (400, 6)) * 2 - 1 + rng.normal(0, 0.1, (400, 6)),
    "one-hot": lambda rng: np.eye(3)[rng.integers(0, 3, (400, 2))].reshape(400, 6),
}


def two_useful_columns(noise, seed):
    rng = np.random.default_rng(seed)
    useful = rng.normal(size=(400, 2))
    return np.hstack([useful, NOISE[noise](rng)]), useful.sum(axis=1) + rng.normal(0, 0.8, 400) > 0


@pytest.mark.parametrize("fitness", ["soft_tradeoff", "pareto"])
@pytest.mark.parametrize("noise", NOISE)
def test_columns_that_only_part_the_rows_into_strata_are_left_out(noise, fitness):
    fits = [
        EvolutionarySelector("nn", fitness=fitness, random_state=0).fit(*two_useful_columns(noise, s))
        for s in range(10)
    ]
    assert all(fit.support_[:2].all() for fit in fits)
    useless = np.mean([max(fit.front_, key=lambda point: point.fitness).size - 2 for fit in fits])
    assert useless > 1
    assert np.mean([fit.selected_.size - 2 for fit in fits]) < useless / 3


def test_refining_keeps_the_limits_and_says_what_it_dropped():
    table = two_useful_columns("binary", 0)
    free = EvolutionarySelector("nn", random_state=0).fit(*table)
    assert (free.selected_.names, free.selected_.refined) == (("x0", "x1"), True)
    assert free.notes_[0].startswith("Refining the fittest subset dropped x")
    assert free.with_choice(4).with_choice("best").selected_ == free.selected_
    assert EvolutionarySelector("nn", include=[7], random_state=0).fit(*table).selected_.names == ("x0", "x1", "x7")
    assert EvolutionarySelector("nn", min_features=4, random_state=0).fit(*table).selected_.size == 4


def test_a_rare_class_does_not_leave_only_a_column_that_always_votes_for_the_common_one():
    kept = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        useful, smokes = rng.normal(size=(400, 2)), rng.random(400) < 0.3
        table = np.column_stack([useful, smokes, NOISE["one-hot"](rng)])
        events = useful @ [2, 1.2] + 1.5 * smokes + rng.logistic(0, 0.9, 400) > 3.6
        selector = EvolutionarySelector("nn", feature_groups=[[3, 4, 5], [6, 7, 8]], random_state=0)
        kept.append(selector.fit(table, events).support_[:2])
    assert np.all(kept, axis=0)[0]
    assert np.sum(kept) >= 14


def test_useless_categories_do_not_win_on_the_margins_of_a_common_class():
    right = 0
    for seed in range(10):
        rng = np.random.default_rng(seed)
        numbers = rng.normal(size=(500, 6))
        risk = numbers[:, :3].sum(axis=1) + rng.normal(0, 0.7, 500)
        table = np.column_stack([numbers, *(np.eye(n)[rng.integers(0, n, 500)] for n in (20, 8, 5))])
        groups = [list(range(6, 26)), list(range(26, 34)), list(range(34, 39))]
        selector = EvolutionarySelector("nn", feature_groups=groups, random_state=0)
        right += selector.fit(table, risk > np.quantile(risk, 0.87)).selected_.names == ("x0", "x1", "x2")
    assert right >= 9


@pytest.mark.parametrize("scoring", ["r2", *(f"neg_{name}_error" for name in ("mean_squared", "mean_absolute"))])
def test_a_small_effect_stays_if_it_is_most_of_the_error(scoring):
    selector = EvolutionarySelector(Ridge(1e-3), scoring=scoring, random_state=0)
    noises = np.random.default_rng(1).normal(0, 0.1, (10, 120))
    found = [set(selector.fit(X, 10 * X[:, 1] + X[:, 4] + noise).selected_.columns) for noise in noises]
    assert all(columns >= {1, 4} for columns in found)
    assert np.mean([len(columns) for columns in found]) < 3


def test_an_exact_fit_takes_no_further_column():
    selector = EvolutionarySelector(LinearRegression(), random_state=0).fit(X, X[:, 1] - X[:, 4])
    assert selector.selected_.columns == (1, 4)


def test_a_regressor_is_rated_by_the_log_of_its_error():
    target = X[:, 1] + X[:, 4] + np.sin(np.arange(120))
    error = np.mean((cross_val_predict(Ridge(), X[:, [1, 2]], target, cv=FOLDS) - target) ** 2)
    price = 0.0015 * 2 + 0.015 * np.log(2) + 2 * (2 + np.log(10 / 2)) / 120
    point = EvolutionarySelector(Ridge(), include=[1, 2], max_features=2, cv=FOLDS).fit(X, target).selected_
    assert point.fitness == pytest.approx(-np.log(error / target.var()) - price)


def test_leaving_one_row_out_gives_the_r2_of_all_rows():
    target = X[:, 1] + np.sin(np.arange(120))
    selector = EvolutionarySelector(Ridge(), max_features=1, cv=LeaveOneOut()).fit(X, target)
    expected = r2_score(target, cross_val_predict(Ridge(), X[:, [1]], target, cv=LeaveOneOut()))
    assert selector.search_score_ == pytest.approx(expected)


@pytest.mark.parametrize("small", [1, 10, 20])
@pytest.mark.parametrize("seed", range(2))
def test_one_small_group_does_not_rule_a_search(small, seed):
    rng = np.random.default_rng(seed)
    table, sites = rng.normal(size=(6000, 20)), rng.integers(0, 4, 6000)
    sites[:small] = 4
    target = table[:, :3] @ [2, -1.5, 1] + 2.5 * rng.normal(size=6000)
    selector = EvolutionarySelector(Ridge(), max_rows=600, max_evaluations=400, random_state=0)
    assert selector.fit(table, target, sites).selected_.columns == (0, 1, 2)
