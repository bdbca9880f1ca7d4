import numpy as np
import pytest
from sklearn.linear_model import enet_path
from sklearn.preprocessing import scale

from evosift_plugins.priors.elastic_net import elastic_net_order


def table(seed, rows, columns, classes):
    """Return correlated columns, and centred targets that depend on a few of them."""
    rng = np.random.default_rng(seed)
    Z = scale(rng.normal(size=(rows, columns)) + rng.normal(size=(rows, 3)) @ rng.normal(size=(3, columns)))
    signal = Z[:, :6] @ rng.normal(size=(6, classes)) + rng.normal(size=(rows, classes))
    return Z, scale(signal) if classes == 1 else scale(np.eye(classes)[signal.argmax(axis=1)], with_std=False)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    ("rows", "columns", "classes", "size"), [(40, 300, 1, 12), (40, 200, 2, 10), (50, 150, 9, 8), (200, 15, 3, 8)]
)
@pytest.mark.parametrize("seed", range(2))
def test_it_keeps_what_scikit_learns_path_keeps(seed, rows, columns, classes, size, dtype):
    Z, Y = table(seed, rows, columns, classes)
    largest = 2 * np.linalg.norm(Z.T @ Y, axis=1).max() / rows
    alphas = largest * np.geomspace(1, 1e-3, 100)[1:45]
    lengths = np.linalg.norm(enet_path(Z, Y, l1_ratio=0.5, alphas=alphas, tol=1e-5, max_iter=10_000)[1], axis=0)
    expected = next(point for point in lengths.T if np.count_nonzero(point) >= size)

    found = elastic_net_order(Z.astype(dtype), Y, size)

    assert expected[found] == pytest.approx(np.sort(expected)[::-1][:size], abs=1e-3)
    assert expected[found].all()


def test_it_returns_fewer_only_if_the_path_never_gets_there():
    Z, Y = table(0, 80, 6, 1)
    Z[:, 2] = 0
    assert sorted(elastic_net_order(Z, Y[:, 0], 30)) == [0, 1, 3, 4, 5]
    assert elastic_net_order(Z, np.zeros(80), 3) == []
    assert elastic_net_order(Z, Y, 0) == []
