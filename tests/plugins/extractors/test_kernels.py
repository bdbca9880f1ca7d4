import numpy as np
import pywt
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import entr

from evosift_plugins.extractors import kernels
from evosift_plugins.extractors.filters import AUTO_FILTERS, filter_bank


@given(st.sampled_from(AUTO_FILTERS), st.integers(1, 20), st.integers(1, 40))
def test_split_and_merge_equal_pywavelets(name, half, n_lanes):
    nodes = np.random.default_rng(half).normal(size=(3, 2 * half, n_lanes))
    halves = np.concatenate(pywt.dwt(nodes, name, "periodization", axis=1), axis=1)
    np.testing.assert_allclose(kernels.split(nodes, filter_bank(name)), halves, atol=1e-9)
    np.testing.assert_allclose(kernels.merge(halves, filter_bank(name)), nodes, atol=1e-9)


def test_entropy_equals_scipy_at_every_scale():
    values = np.concatenate([[0, 1], np.geomspace(1e-140, 1e140, 5000), np.linspace(-2, 2, 5000)])
    halves = values[:, None] / 2
    np.testing.assert_allclose(kernels.entropy(halves.repeat(19, 1), halves), 19 * entr(values**2), 1e-13)


@given(st.integers(1, 30), st.integers(1, 30))
def test_transpose_equals_numpy(n_rows, n_columns):
    values = np.random.default_rng(0).normal(size=(n_rows, n_columns))
    np.testing.assert_array_equal(kernels.transpose(values), values.T)
