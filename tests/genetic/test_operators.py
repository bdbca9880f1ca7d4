import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evosift import genetic
from evosift.genetic import Ratings, rate

subsets = st.sets(st.integers(0, 19)).map(sorted).map(tuple)


@pytest.mark.parametrize("cross", [genetic.cross_one_point, genetic.cross_uniform])
@given(a=subsets, b=subsets, seed=st.integers(0, 99))
def test_crossover_deals_out_the_parents_units(cross, a, b, seed):
    c, d = cross(a, b, 20, np.random.default_rng(seed))
    assert sorted(c + d) == sorted(a + b)
    assert (c, d) == (tuple(sorted(set(c))), tuple(sorted(set(d))))


def test_each_bit_flips_at_the_given_rate():
    rng = np.random.default_rng(0)
    on = np.bincount([unit for _ in range(4000) for unit in genetic.flip_bits((0, 1), 4, 0.2, rng)]) / 4000
    assert on == pytest.approx([0.8, 0.8, 0.2, 0.2], abs=0.02)


@pytest.mark.parametrize(
    ("select", "values", "chances"),
    [
        (genetic.select_roulette, [1, 3, 4], [1 / 8, 3 / 8, 4 / 8]),
        (genetic.select_roulette, [-2, -1, 1], [0, 1 / 4, 3 / 4]),
        (genetic.select_roulette, [0, 0, 0], [1 / 3] * 3),
        (genetic.select_by_rank, [9, -5, 0], [3 / 6, 1 / 6, 2 / 6]),
        (genetic.select_tournament, [9, -5, 0], [5 / 9, 1 / 9, 3 / 9]),
    ],
)
def test_selection_chances(select, values, chances):
    population = rate(lambda _: Ratings(np.array(values, float), np.zeros(3)), [(0,), (1,), (2,)])
    drawn = [individual.units[0] for individual in select(population, 8000, np.random.default_rng(0))]
    assert np.bincount(drawn, minlength=3) / 8000 == pytest.approx(chances, abs=0.02)
