import numpy as np
import pytest

from evosift import EvolutionarySelector, make
from evosift.genetic import Budget, Ratings, Space, run_search


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 40))
    return X, (X[:, :3].sum(axis=1) > 0) * 1


@pytest.mark.parametrize(("gain", "error", "ends_at"), [(0.002, 1.0, 101), (0.003, 1.0, 300), (0.0, 0.0, 300)])
def test_patience_ends_a_search_that_gains_less_than_a_quarter_of_an_error(gain, error, ends_at):
    class OneByOne:
        def run(self, context):
            for unit in range(context.space.n_units):
                yield [[unit]]

    def objective(subsets):
        values = gain * np.array([subset[0] for subset in subsets])
        return Ratings(values, values, np.full(len(values), error))

    outcome = run_search(OneByOne(), objective, Space(400), Budget(300, patience=100), np.random.default_rng(0))
    assert len(outcome.individuals) == ends_at


def test_a_default_search_with_nn_is_the_beginning_of_a_full_one(table):
    short = EvolutionarySelector("nn", random_state=0).fit(*table)
    full = EvolutionarySelector("nn", random_state=0, max_evaluations=5000).fit(*table)
    assert short.stop_reason_ == "stalled"
    assert 1000 < short.n_evaluations_ < 2000 < full.n_evaluations_
    assert short.history_ == full.history_[: len(short.history_)]
    assert short.selected_.columns == full.selected_.columns == (0, 1, 2)
    assert EvolutionarySelector("nn", random_state=0, n_jobs=2).fit(*table).history_ == short.history_


@pytest.mark.parametrize(
    ("n_rows", "settings"),
    [(200, {}), (500, {"fitness": "tradeoff"}), (500, {"search": make("search", "sparse", patience=21)})],
)
def test_few_rows_and_other_settings_search_on(table, n_rows, settings):
    X, y = table
    assert EvolutionarySelector("nn", random_state=0, **settings).fit(X[:n_rows], y[:n_rows]).n_evaluations_ > 2000
