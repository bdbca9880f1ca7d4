"""Copies of a row are kept together, and rows that agree by chance are not."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from evosift import Dataset, InputError, make
from evosift_plugins.datasets.copies import find_copies

RNG = np.random.default_rng(0)
SYMPTOMS = (RNG.random((900, 12)) < 0.08).astype(int)
FORMS = pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])


def copies(X, form):
    names = tuple(map(str, range(X.shape[1])))
    return find_copies(Dataset(X=form(X.astype(float)), y=np.zeros(len(X)), feature_names=names))


@FORMS
@pytest.mark.parametrize(
    "X", [SYMPTOMS, RNG.integers(2, size=(100, 2)), RNG.integers(5, size=(50, 1)), RNG.poisson(0.01, (600, 100))]
)
def test_rows_that_agree_by_chance_are_no_copies(X, form):
    assert copies(X, form) == (None, len(X) - len(np.unique(X, axis=0)))


@FORMS
def test_people_at_the_top_of_every_scale_are_no_copies(form):
    rng = np.random.default_rng(0)
    X = np.clip(np.round(3.7 + rng.normal(size=(600, 1)) + rng.normal(0, 0.25, (600, 30))), 1, 5)
    copy_of, n_alike = copies(X, form)
    assert n_alike > 50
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
    assert copies(X[origin], form)[0].tolist() == origin.tolist()


def test_a_checklist_keeps_its_rows_and_its_patients(save):
    frame = pd.DataFrame(SYMPTOMS).add_prefix("s").assign(family=np.arange(900) // 3, label=np.arange(900) % 2)
    data = make("dataset", "table", path=save(frame[:600]), test_path=save(frame[600:], "b.csv"), groups="family")
    assert data.groups.tolist() == frame.family.tolist()


def test_joining_groups_is_never_silent(tmp_path):
    X, path = np.random.default_rng(0).normal(size=(40, 6)), tmp_path / "a.npz"
    X[10] = X[0]
    np.savez(path, X=X, y=np.arange(40) % 2, four=np.arange(40) // 10, two=np.arange(40) // 10 % 2)
    assert "joins 4 groups into 3" in " ".join(make("dataset", "table", path=path, groups="four").notes)
    with pytest.raises(InputError, match=r"joins 2 groups into 1.*group_copies=false"):
        make("dataset", "table", path=path, groups="two")


def test_the_repeated_wines_are_copies(real_data):
    data = make("dataset", "table", path=real_data / "files/winequality-red.csv")
    assert len(set(data.groups)) == len(np.unique(data.X, axis=0)) == 1359
