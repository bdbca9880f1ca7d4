"""A large sparse table stays sparse, and is otherwise read like a dense one."""

import tracemalloc
from importlib import import_module

import numpy as np
import pytest
from scipy import io, sparse

from evosift import InputError, make


@pytest.fixture
def all_are_large(monkeypatch):
    monkeypatch.setattr(import_module("evosift_plugins.datasets.limits"), "MOST_MADE_DENSE", 0)


def test_a_text_matrix_is_never_dense(tmp_path):
    rng = np.random.default_rng(0)
    X = sparse.csr_array((np.ones(400_000), (rng.integers(20_000, size=400_000), np.arange(400_000) % 50_000)))
    io.savemat(tmp_path / "a.mat", {"X": X, "y": np.arange(20_000) % 2})
    tracemalloc.start()
    data = make("dataset", "table", path=tmp_path / "a.mat")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (data.X != X).nnz == 0
    assert peak < 200e6
    with pytest.raises(InputError, match="20,000 x 50,000 values"):
        make("dataset", "signals", path=tmp_path / "a.mat")


def test_empty_columns_do_not_keep_a_matrix_sparse(tmp_path):
    X = sparse.eye_array(1200, 100_000, format="csc")
    io.savemat(tmp_path / "a.mat", {"X": X, "y": np.arange(1200) % 2})
    np.testing.assert_array_equal(make("dataset", "table", path=tmp_path / "a.mat").X, np.eye(1200))


@pytest.mark.parametrize("options", [{}, {"ignore": [5, 6], "groups": 7}, {"target": 8, "task": "classification"}])
def test_sparse_equals_dense(tmp_path, all_are_large, read_new, options):
    rng = np.random.default_rng(0)
    X = rng.integers(1, 4, (100, 40)) * (rng.random((100, 40)) < 0.3)
    y = rng.integers(2, size=100).astype(float)
    X[:, 0], X[:, 1], X[:, 2], X[3, 4] = np.arange(100), 0, y, -9
    X[[10, 90], 3:], y[20] = X[[11, 12], 3:], np.nan
    X[[10, 90], 2] = y[[10, 90]] = y[[11, 12]]
    both = []
    for name, form in (("dense", np.asarray), ("sparse", sparse.csc_array)):
        path, test_path = tmp_path / f"{name}.mat", tmp_path / f"{name}_test.mat"
        io.savemat(path, {"X": form(X[:80]), "y": y[:80]})
        io.savemat(test_path, {"X": form(X[80:]), "y": y[80:]})
        both.append(make("dataset", "table", path=path, test_path=test_path, missing=-9, **options))
    dense, kept = both
    np.testing.assert_array_equal(kept.X.toarray(), dense.X)
    assert kept.feature_names == dense.feature_names
    assert not {"column_0", "column_1"} & set(kept.feature_names)
    assert (kept.y.tolist(), kept.test_mask.tolist()) == (dense.y.tolist(), dense.test_mask.tolist())
    np.testing.assert_equal((kept.groups, kept.clues), (dense.groups, dense.clues))
    np.testing.assert_array_equal(
        read_new("table", kept, tmp_path / "dense.mat").X.toarray(), read_new("table", dense, tmp_path / "sparse.mat").X
    )


@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_scipys_own_file_with_labels_added(tmp_path, form):
    X, y = np.random.default_rng(0).poisson(1, (30, 8)), np.arange(30) % 2
    sparse.save_npz(tmp_path / "a.npz", sparse.csr_array(X).asformat(form))
    with np.load(tmp_path / "a.npz") as parts:
        np.savez(tmp_path / "b.npz", **parts, y=y)
    data = make("dataset", "table", path=tmp_path / "b.npz")
    assert (data.X.tolist(), data.y.tolist()) == (X.tolist(), y.tolist())


@pytest.mark.parametrize(("density", "is_sparse"), [(0.004, True), (0.02, False)])
def test_a_nearly_empty_table_stays_sparse_from_a_smaller_size(density, is_sparse, tmp_path):
    io.savemat(
        tmp_path / "t.mat", {"X": sparse.random_array((2000, 5500), density=density, rng=0), "Y": np.arange(2000) % 2}
    )
    assert sparse.issparse(make("dataset", "table", path=tmp_path / "t.mat").X) == is_sparse
