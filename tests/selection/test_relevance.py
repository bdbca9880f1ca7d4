import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.feature_selection import f_classif, r_regression

from evosift.data.arrays import numeric_view
from evosift.data.target import Target
from evosift.selection.relevance import explained_share

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 15))


@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
def test_explained_shares_match_anova_and_correlation(container):
    y = np.repeat([0, 1, 2], [100, 70, 30])
    shares = explained_share(container(X), Target(y, False))
    assert shares / (1 - shares) * 197 / 2 == pytest.approx(f_classif(X, y)[0])
    assert explained_share(container(X), Target(X[:, 0] + X[:, 1], True)) == pytest.approx(
        r_regression(X, X[:, 0] + X[:, 1]) ** 2
    )
    assert explained_share(container(np.full((200, 1), 0.1)), Target(y, False)) == [0]


def test_text_and_gaps_become_numbers():
    frame = pd.DataFrame({"a": [1, np.nan, 3], "b": ["x", "y", "x"]})
    assert numeric_view(frame).tolist() == [[1, 0], [2, 1], [3, 0]]
