import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from evosift.genetic import Space
from evosift.selection.result import Selection
from evosift.study.equivalents import near_equivalents


@pytest.mark.parametrize("form", [np.asarray, sparse.csc_array, pd.DataFrame, lambda X: X + 1e8])
@pytest.mark.parametrize("seed", range(3))
def test_they_are_the_closest_by_numpys_correlations(seed, form):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(50, 12))[:, rng.integers(0, 12, 150)] * rng.normal(size=150) + 0.2 * rng.normal(size=(50, 150))
    r, names = np.corrcoef(X.T), [f"x{column}" for column in range(151)]
    closest = [[o for o in np.argsort(-abs(r[c])) if o >= 40 and abs(r[c, o]) >= 0.9][:5] for c in range(40)]

    found = near_equivalents(form(np.c_[X, np.ones(50)]), Selection(tuple(range(40)), Space(151, names=names)))

    assert len(found) > 10
    for column, others in enumerate(closest):
        assert list(found.get(names[column], {})) == [names[other] for other in others]
        assert list(found.get(names[column], {}).values()) == pytest.approx(r[column, others], abs=1e-5)


def test_a_group_needs_a_match_for_each_column_and_a_left_out_column_is_not_named():
    a, b, c = np.random.default_rng(0).normal(size=(3, 30))
    space = Space(3, members=[(0, 1), (2, 3), (4, 5)], names=["chosen", "half", "whole"])
    assert near_equivalents(np.c_[a, b, a, c, b, a, a], Selection((0,), space)) == {"chosen": {"whole": 1}}


def test_text_matches_only_the_same_split_of_the_rows():
    rows = np.arange(60)
    frame = pd.DataFrame({"site": rows // 6, "town": rows // 6 + 7, "batch": rows // 5}).astype(str).assign(age=rows)
    assert near_equivalents(frame, Selection((0,), Space(4, names=list(frame)))) == {"site": {"town": 1}}
