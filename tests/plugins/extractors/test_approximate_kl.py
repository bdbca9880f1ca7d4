import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.decomposition import PCA

from evosift import InputError, make
from evosift_plugins.extractors import spectrum


def fit(X, **options):
    return make("extractor", "approximate_kl", **options).fit(X)


@pytest.mark.parametrize(("shape", "size"), [((32,), 32), ((29,), 32), ((6, 7), 64), ((4, 4, 3), 48)])
def test_approaches_pca_from_below(shape, size):
    X = np.random.default_rng(0).normal(size=(120, *shape)).cumsum(axis=1).reshape(120, -1) + 100
    exact = PCA().fit(X)
    previous = np.zeros(0)
    for keep in (1, 4, 9, 20, size):
        kl = fit(X, shape=shape, level=2, wavelet="D04", keep=keep)
        values = kl.eigenvalues_
        assert np.all(values <= exact.explained_variance_[: len(values)] + 1e-10)
        assert np.all(values[: len(previous)] >= previous - 1e-10)
        np.testing.assert_allclose(np.cov(kl.transform(X).T), np.diag(values), atol=1e-10)
        previous = values
    np.testing.assert_allclose(kl.transform(X), exact.transform(X), atol=1e-8)
    np.testing.assert_allclose(kl.inverse_transform(kl.transform(X)), X, atol=1e-10, rtol=0)


@given(st.integers(2, 20), st.integers(1, 20), st.integers(1, 20), st.sampled_from([0, 1e3, 1e9]))
def test_keeps_the_rank_and_no_noise(n_rows, n_columns, rank, offset):
    rng = np.random.default_rng([n_rows, n_columns, rank])
    X = rng.normal(size=(n_rows, rank)) @ rng.normal(size=(rank, n_columns)) + offset
    assert len(fit(X, keep=100).components_) == min(rank, n_rows - 1, n_columns)


def test_a_share_is_of_the_whole_variance():
    X = np.random.default_rng(0).normal(size=(80, 64)).cumsum(axis=1)
    kl = fit(X, keep=0.95)
    assert kl.total_variance_ == pytest.approx(X.var(axis=0, ddof=1).sum())
    assert 0.95 <= kl.eigenvalues_.sum() / kl.total_variance_ < 0.96


@pytest.mark.parametrize("name", ["pca", "approximate_kl"])
def test_too_large_a_matrix_is_refused(name, monkeypatch):
    monkeypatch.setattr(spectrum, "MAX_ORDER", 10)
    with pytest.raises(InputError, match="20 x 16 values are past the limit of 10"):
        make("extractor", name, keep=None).fit(np.eye(20, 16))


def test_equal_rows_are_refused():
    with pytest.raises(InputError, match="all equal"):
        fit(np.full((7, 8), 0.1))


@pytest.mark.parametrize("wavelet", ["D02", "D10"])
def test_the_padding_does_not_lure_the_basis_on_orl(real_data, wavelet):
    X = make("dataset", "orl", path=real_data / "orl").X[::2]
    kl = fit(X, shape=(112, 92), level=7, keep=360, wavelet=wavelet)
    assert kl.get_feature_names_out()[-1] == "kl199"
    assert 0.9 < kl.eigenvalues_[:20].sum() / PCA(20, random_state=0).fit(X).explained_variance_.sum() < 1
