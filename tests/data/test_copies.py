"""Copies of a row are kept together, and rows that agree by chance are not."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.dummy import DummyClassifier

from evosift.data.dependence.copies import find_copies
from evosift.data.rows import Rows

RNG = np.random.default_rng(0)
SYMPTOMS = (RNG.random((900, 12)) < 0.08).astype(int)
FORMS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])


def copies(X, form):
    rows = Rows.of(DummyClassifier(), form(X.astype(float)), np.arange(len(X)) % 2, None, None)
    return find_copies(rows.X, rows.target)


@FORMS
@pytest.mark.parametrize(
    "X", [SYMPTOMS, RNG.integers(2, size=(100, 2)), RNG.integers(5, size=(50, 1)), RNG.poisson(0.01, (600, 100))]
)
def test_rows_that_agree_by_chance_are_no_copies(X, form):
    assert copies(X, form) is None


@FORMS
def test_people_at_the_top_of_every_scale_are_no_copies(form):
    rng = np.random.default_rng(0)
    X = np.clip(np.round(3.7 + rng.normal(size=(600, 1)) + rng.normal(0, 0.25, (600, 30))), 1, 5)
    copy_of = copies(X, form)
    assert len(X) - len(np.unique(X, axis=0)) > 50
    assert copy_of is None or np.bincount(copy_of).max() <= len(X) / 100  # A rare row may pass for a copy.


@FORMS
@pytest.mark.parametrize(
    ("X", "n_copies"),
    [
        (RNG.normal(size=(500, 2)), 100),
        (RNG.normal(size=(500, 3)), 1),
        (RNG.integers(5, size=(500, 15)), 100),
        (np.c_[RNG.integers(2, size=(300, 6)), RNG.normal(size=(300, 4)).round(1)], 700),
    ],
)
def test_true_copies_are_found(X, n_copies, form):
    origin = np.r_[np.arange(len(X)), np.random.default_rng(0).integers(len(X), size=n_copies)]
    assert copies(X[origin], form).tolist() == origin.tolist()


def test_the_repeated_wines_are_copies(real_data):
    X = pd.read_csv(real_data / "files/winequality-red.csv", sep=None, engine="python", header=None)
    X = X.apply(pd.to_numeric, errors="coerce").dropna().to_numpy()[:, :-1]
    assert len(set(copies(X, np.asarray))) == len(np.unique(X, axis=0)) == 1359
