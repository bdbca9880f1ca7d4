import numpy as np
import pywt
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import entr

from evosift_plugins.extractors import kernels
from evosift_plugins.extractors.filters import AUTO_FILTERS, merging, splitting


@given(st.sampled_from(AUTO_FILTERS), st.integers(1, 20), st.integers(1, 40))
def test_splitting_and_merging_equal_pywavelets(name, half, n_lanes):
    nodes = np.random.default_rng(half).normal(size=(3, 2 * half, n_lanes))
    halves = np.concatenate(pywt.dwt(nodes, name, "periodization", axis=1), axis=1)
    batch, starts = nodes.reshape(-1, n_lanes).copy(), np.array([0, 4 * half])
    kernels.filter_lines(batch, len(batch), starts, *splitting(name, 2 * half))
    np.testing.assert_allclose(batch, np.vstack([halves[0], nodes[1], halves[2]]), atol=1e-9)
    kernels.filter_lines(batch, len(batch), starts, *merging(name, 2 * half))
    np.testing.assert_allclose(batch, np.vstack(nodes), atol=1e-9)


def test_entropy_equals_scipy_at_every_scale():
    values = np.concatenate([[0, 1], np.geomspace(1e-140, 1e140, 5000), np.linspace(-2, 2, 5000)])
    halves = values[:, None] / 2
    np.testing.assert_allclose(kernels.entropy(halves.repeat(19, 1), halves), 19 * entr(values**2), 1e-13)


@given(st.integers(1, 30), st.integers(1, 30))
def test_put_and_take_equal_numpy(n_rows, n_columns):
    rng = np.random.default_rng(0)
    rows, origin, batch = rng.normal(size=(n_rows, n_columns)), rng.normal(size=n_columns), np.ones((40, n_rows))
    columns, places, expected = rng.permutation(n_columns), rng.permutation(40)[:n_columns], batch.copy()
    expected[places] += (rows - origin)[:, columns].T
    kernels.put(rows, origin, columns, batch, places)
    np.testing.assert_array_equal(batch, expected)
    kernels.take(rows, columns, batch, places)
    np.testing.assert_array_equal(rows[:, columns], batch[places].T)
