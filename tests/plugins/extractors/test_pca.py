import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from sklearn.datasets import load_digits
from sklearn.decomposition import PCA

from evosift import InputError, make
from evosift_plugins.extractors.spectrum import count_significant


def fit(X, **options):
    return make("extractor", "pca", **options).fit(X)


@pytest.mark.parametrize("shape", [(9000, 130), (20, 90), (12, 12), (13, 12)])
def test_equals_scikit_learn(shape):
    X = np.random.default_rng(0).normal(size=shape).cumsum(axis=1) + 50
    ours, theirs = fit(X, keep=None), PCA(min(shape[0] - 1, shape[1]), svd_solver="full").fit(X)
    np.testing.assert_allclose(ours.eigenvalues_, theirs.explained_variance_, rtol=1e-8)
    np.testing.assert_allclose(ours.transform(X), theirs.transform(X), atol=1e-6)
    few = fit(X, keep=3)
    np.testing.assert_allclose(few.components_, ours.components_[:3], atol=1e-12)
    np.testing.assert_allclose(few.eigenvalues_, ours.eigenvalues_)


@given(st.integers(2, 25), st.integers(1, 25), st.integers(1, 25), st.sampled_from([0, 1e3, 1e9]))
def test_keeps_the_rank_and_no_noise(n_rows, n_columns, rank, offset):
    rng = np.random.default_rng([n_rows, n_columns, rank])
    X = rng.normal(size=(n_rows, rank)) @ rng.normal(size=(rank, n_columns)) + offset
    pca = fit(X, keep=100)
    rank = min(rank, n_rows - 1, n_columns)
    np.testing.assert_allclose(pca.components_ @ pca.components_.T, np.eye(rank), atol=1e-10)
    np.testing.assert_allclose(pca.inverse_transform(pca.transform(X)), X, atol=1e-10, rtol=1e-13)
    assert np.count_nonzero(pca.eigenvalues_) == rank


@pytest.mark.parametrize("offset", [0, 1e15])
def test_an_offset_costs_no_digits_even_where_every_16th_row_is_unlike_the_rest(offset):
    X = np.random.default_rng(0).integers(-100, 100, (40_000, 9)).cumsum(axis=1).astype(float)
    X[::16] += 1000
    ours, theirs = fit(X + offset, keep=None), PCA(svd_solver="full").fit(X)
    np.testing.assert_allclose(ours.eigenvalues_, theirs.explained_variance_, rtol=1e-10)
    np.testing.assert_allclose(ours.mean_, theirs.mean_ + offset, rtol=1e-15, atol=1e-9)
    features = ours.transform(X + offset)
    np.testing.assert_allclose(features - features[0], (X - X[0]) @ theirs.components_.T, atol=1e-6)


def test_badly_scaled_columns_keep_their_components():
    X = np.random.default_rng(0).normal(size=(200, 4)) * [1e9, 1, 1e-2, 0] + [0, 0, 0, 1e18]
    np.testing.assert_allclose(fit(X, keep=None).eigenvalues_, [1e18, 1, 1e-4, 0], rtol=0.3)


def test_signs_do_not_depend_on_row_order():
    X = np.random.default_rng(0).normal(size=(40, 2))
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    for shift in range(10):
        np.testing.assert_allclose(fit(np.roll(X, shift, axis=0)).components_, fit(X).components_)


def test_keep_rules_on_digits():
    X = load_digits().data
    spectrum = np.linalg.eigvalsh(np.cov(X.T))
    expected = {
        1: 1,
        0.8: PCA(0.8).fit(X).n_components_,
        "mean": np.sum(spectrum > spectrum.mean()),
        None: np.linalg.matrix_rank(X - X.mean(axis=0)),
    }
    assert {keep: len(fit(X, keep=keep).components_) for keep in expected} == expected
    assert len(fit(X, keep=1.0).components_) == expected[None]
    assert len(fit(X, keep=2).eigenvalues_) == 64


@pytest.mark.parametrize("keep", ["elbow", "significant"])
@pytest.mark.parametrize("shape", [(300, 30), (40, 200), (6000, 20)])
def test_planted_components_are_found(keep, shape):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(shape[0], 3)) @ rng.normal(size=(3, shape[1])) + rng.normal(size=shape)
    assert fit(X, keep=keep).get_feature_names_out().tolist() == ["pc1", "pc2", "pc3"]


def test_the_permutation_test_holds_its_level_beside_one_real_component():
    rng = np.random.default_rng(0)
    samples = (rng.exponential(size=(60, 8)) + rng.normal(size=(60, 1)) for _ in range(200))
    assert np.mean([count_significant(X, 0) > 1 for X in samples]) <= 0.05


@pytest.mark.parametrize("keep", [0, -1, 1.5, "half", True])
def test_bad_keep_is_refused(keep):
    with pytest.raises(InputError, match="keep"):
        fit(np.eye(3), keep=keep)


def test_equal_rows_are_refused():
    with pytest.raises(InputError, match="all equal"):
        fit(np.full((7, 3), 0.1))


def test_eigenfaces_of_orl(real_data):
    files = sorted((real_data / "orl").glob("s*/*.pgm"))
    X = np.array([np.asarray(Image.open(file)).ravel() for file in files])
    faces = make("extractor", "eigenfaces", keep=360).fit(X[np.arange(400) % 10 > 0])
    assert faces.get_feature_names_out()[-1] == "eigenface359"
    np.testing.assert_allclose(faces.components_ @ faces.components_.T, np.eye(359), atol=1e-10)
    np.testing.assert_allclose(faces.eigenvalues_[:3] * 359, [1.02e9, 0.75e9, 0.40e9], rtol=0.05)


@pytest.mark.parametrize("keep", [3, None])
def test_wide_rows_with_a_steep_spectrum_keep_orthonormal_axes(keep):
    rng = np.random.default_rng(0)
    X = np.linalg.qr(rng.normal(size=(30, 30)))[0] * np.geomspace(1, 3e-5, 30) @ rng.normal(size=(30, 400))
    ours, theirs = make("extractor", "pca", keep=keep).fit(X), PCA(keep or 29, svd_solver="full").fit(X)
    n = len(theirs.components_)
    np.testing.assert_allclose(ours.components_ @ ours.components_.T, np.eye(n), atol=1e-12)
    np.testing.assert_allclose(ours.components_, theirs.components_, atol=1e-6)
    np.testing.assert_allclose(ours.eigenvalues_[:n], theirs.explained_variance_, rtol=1e-6)
