import itertools

import numpy as np
import pytest
from sklearn.linear_model import MultiTaskLasso, orthogonal_mp

from evosift import InputError, make, testing

METHODS = ["matching", "basis", "discriminant"]
LAYOUTS = [{"level": 3}, {"level": 1, "shape": (4, 6)}, {"level": 3, "shape": (12, 2), "kind": "signals"}]


def rows(seed):
    rng, y = np.random.default_rng(seed), np.repeat([0, 1, 2], [20, 12, 8])
    return rng.normal(size=(40, 24)).cumsum(axis=1) + 3 * rng.normal(size=(3, 24))[y] + 100, y


def dictionary(X, **options):
    packets = make("extractor", "wavelet_packets", **options).fit(X)
    names = packets.get_feature_names_out()
    return names, packets.atoms(range(len(names)))


def pursued(X, y=None, **options):
    return make("extractor", "pursuit", **options).fit(X, y).get_feature_names_out().tolist()


def variance(coefficients, y):
    return coefficients.var(axis=0)


def separation(coefficients, y):
    classes = [coefficients[y == label] for label in range(3)]
    pooled = sum(len(own) * own.var(axis=0) for own in classes) / (len(y) - 3)
    moments = [(own.mean(axis=0), np.sqrt(own.var(axis=0) + pooled / len(own))) for own in classes]
    return sum(abs(m - n) / (s + t + 1e-6) for (m, s), (n, t) in itertools.combinations(moments, 2))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(("method", "score"), [("matching", variance), ("discriminant", separation)])
def test_greedy_pursuits_equal_the_obvious_version(method, score, layout):
    X, y = rows(0)
    names, atoms = dictionary(X, **layout)
    chosen, residuals = [], X
    for _ in range(8):
        chosen.append(score(residuals @ atoms.T, y).argmax())
        residuals = X - X @ np.linalg.pinv(atoms[chosen]) @ atoms[chosen]
    assert pursued(X, y, method=method, keep=8, **layout) == names[chosen].tolist()


def test_matching_pursuit_of_one_signal_is_scikit_learns():
    signal = np.random.default_rng(1).normal(size=32).cumsum()
    names, atoms = dictionary([signal, -signal])
    assert set(pursued([signal, -signal], keep=10)) == set(
        names[orthogonal_mp(atoms.T, signal, n_nonzero_coefs=10) != 0]
    )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_basis_pursuit_is_the_lasso_of_all_rows_on_the_whole_dictionary(layout):
    X, _ = rows(2)
    names, atoms = dictionary(X, **layout)
    signals = (X - X.mean(axis=0)).T
    alpha = np.linalg.norm(atoms @ signals, axis=1).max() / 24
    sizes = np.zeros(1)
    while np.count_nonzero(sizes) < 6:
        alpha /= 10 ** (1 / 8)
        lasso = MultiTaskLasso(alpha, fit_intercept=False, tol=1e-8, max_iter=10_000).fit(atoms.T, signals)
        sizes = np.linalg.norm(lasso.coef_, axis=0)
    assert pursued(X, method="basis", keep=6, **layout) == names[np.argsort(-sizes)[:6]].tolist()


@pytest.mark.parametrize("wavelet", ["db3", "auto"])
@pytest.mark.parametrize("method", ["matching", "basis"])
def test_planted_atoms_of_several_levels_are_found(method, wavelet):
    names, atoms = dictionary(np.eye(64), wavelet="db3")
    planted = [5, 2 * 64 + 40, 4 * 64 + 2]
    X = np.random.default_rng(3).normal(size=(30, 3)) @ atoms[planted]
    assert set(pursued(X, method=method, wavelet=wavelet, keep=3)) == set(names[planted])
    assert len(pursued(X, method=method, wavelet="db3", keep=None)) == 3


def test_discriminant_pursuit_passes_over_strong_noise():
    names, atoms = dictionary(np.eye(64))
    rng, y = np.random.default_rng(4), np.arange(200) % 2
    X = rng.normal(size=(200, 64)) + np.outer(20 * rng.normal(size=200), atoms[260]) + np.outer(3 * y, atoms[170])
    assert pursued(X, y, method="discriminant", keep=1) == [names[170]]
    assert pursued(X, y, method="matching", keep=1) == [names[260]]


@pytest.mark.parametrize("method", METHODS)
def test_units_change_no_atom(method):
    X, y = rows(5)
    assert len({tuple(pursued(X * unit, y, method=method, keep=6)) for unit in (1e-138, 1, 1e137)}) == 1


@pytest.mark.parametrize("method", METHODS[1:])
def test_the_contract(method):
    testing.check_extractor("pursuit", method=method, keep=3)


@pytest.mark.parametrize("method", METHODS)
def test_bad_input_is_refused(method):
    with pytest.raises(InputError, match="all equal"):
        pursued(np.full((6, 8), 0.1), np.arange(6) % 2, method=method)
    with pytest.raises(InputError, match="keep"):
        pursued(*rows(0), method=method, keep=2000)
