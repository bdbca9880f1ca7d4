import numpy as np
import pytest

from evosift.genetic import Ratings, Space, choose_point, fittest_first, front_of, rate

SCORES = {1: 0.5, 2: 0.8, 3: 0.79, 4: 0.86, 6: 0.89, 9: 0.9}


def objective(subsets):
    scores = np.array([SCORES[len(subset)] - subset[0] / 10 for subset in subsets])
    return Ratings(scores - [0.005 * len(subset) for subset in subsets], scores, np.full(len(subsets), 0.05))


SUBSETS = [tuple(range(first, first + size)) for size in SCORES for first in (1, 0)]
FRONT = front_of(fittest_first(rate(objective, SUBSETS)), Space(10, names="abcdefghij"))


def test_the_front_holds_the_best_of_each_size():
    assert {point.size: point.score for point in FRONT} == SCORES
    assert [point.size for point in FRONT if not point.efficient] == [3]
    assert FRONT[1].names == ("a", "b")


@pytest.mark.parametrize(("rule", "size"), [("best", 6), ("knee", 2), ("one_se", 4), (3, 3), (5, 4), (8, 9)])
def test_rules(rule, size):
    assert choose_point(FRONT, rule).size == size


@pytest.mark.parametrize("rule", ["best", "knee", "one_se"])
def test_short_fronts(rule):
    assert [choose_point(FRONT[:length], rule).size for length in (1, 2)] == [1, 2]
