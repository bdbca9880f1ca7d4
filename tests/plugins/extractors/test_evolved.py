import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st
from sklearn.feature_selection import SequentialFeatureSelector
from sklearn.linear_model import LinearRegression

from evosift import InputError, make, testing
from evosift_plugins.extractors.evolved import explained_share
from evosift_plugins.extractors.filters import AUTO_FILTERS
from evosift_plugins.extractors.labels import target_columns
from evosift_plugins.extractors.lattice import lattice_angles, lattice_taps, lengthened

WAVELET_EXTRACTORS = ["best_basis", "wavelet_packets", "discriminant_basis", "approximate_kl", "pursuit"]
PLANTED = [0.9, -1.1, np.pi / 4 + 0.2]


def as_pywt(low):
    return pywt.Wavelet(filter_bank=pywt.orthogonal_filter_bank(low))


def planted(n_rows, seed):
    """Noise, and one atom of a filter that no table has, whose sign is the class."""
    rng, y = np.random.default_rng(seed), np.arange(n_rows) % 2
    atom = pywt.idwt(np.eye(8)[3], None, as_pywt(lattice_taps(PLANTED)), "periodization")
    return rng.normal(size=(n_rows, 16)) + np.outer(4 * y - 2, atom), y, atom


@given(st.lists(st.floats(-4, 4), max_size=8))
def test_any_angles_give_an_orthogonal_wavelet(free):
    angles = (*free, np.pi / 4 - sum(free))
    low = lattice_taps(angles)
    np.testing.assert_allclose(np.correlate(low, low, "full")[len(low) - 1 :: 2], np.eye(len(angles))[0], atol=1e-12)
    assert low.sum() == pytest.approx(np.sqrt(2))
    np.testing.assert_allclose(lattice_taps(lengthened(angles)), np.pad(low, 2), atol=1e-12)


@pytest.mark.parametrize("name", AUTO_FILTERS)
def test_tabled_filters_have_angles(name):
    low = np.array(pywt.Wavelet(name).rec_lo)
    np.testing.assert_allclose(lattice_taps(lattice_angles(low)), low, atol=1e-8)


def test_the_fitness_is_the_r2_of_forward_selection():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20, 7)).cumsum(axis=1)
    y = X @ rng.normal(size=7) + rng.normal(size=20)
    every_row = [(np.arange(20), np.arange(20))]
    chosen = SequentialFeatureSelector(LinearRegression(), n_features_to_select=4, cv=every_row).fit_transform(X, y)
    expected = LinearRegression().fit(chosen, y).score(chosen, y)
    assert explained_share(X, target_columns(y, 20, "")) == pytest.approx(expected)


def test_the_fitness_of_classes_is_pillais_trace():
    y = np.repeat([0, 1, 2], [30, 12, 8])
    X = np.random.default_rng(0).normal(size=(50, 3)) + np.eye(3)[y]
    class_means = np.array([X[y == label].mean(axis=0) for label in range(3)])[y]
    pillai = np.trace(np.linalg.solve(np.cov(X.T), np.cov(class_means.T)))
    assert explained_share(X, target_columns(y, 50, "")) == pytest.approx(pillai / 2)


@pytest.mark.parametrize("regression", [False, True])
def test_it_finds_a_planted_atom_that_no_fixed_filter_has(regression):
    X, y, atom = planted(1200, 0)

    def likeness(wavelet):
        basis = make("extractor", "best_basis", wavelet=wavelet, level=1, keep=1).fit(X, y + 0.5 * regression)
        return abs(basis.atoms([0])[0] @ atom)

    assert likeness("evolved") > 0.97 > 0.93 > max(map(likeness, AUTO_FILTERS))


def test_the_transform_is_pywavelets_with_the_evolved_taps():
    X, y, _ = planted(60, 1)
    packets = make("extractor", "wavelet_packets", wavelet="evolved", level=1).fit(X, y)
    assert (packets.wavelet_, packets.features_are_fixed_) == ("evolved", False)
    halves = pywt.dwt(X, as_pywt(packets.taps_), "periodization")
    np.testing.assert_allclose(packets.transform(X), np.hstack([X, *halves]), atol=1e-10)


def test_an_evolved_basis_of_images_inverts():
    X, y, _ = planted(30, 2)
    basis = make("extractor", "discriminant_basis", wavelet="evolved", shape=(4, 4)).fit(X, y)
    np.testing.assert_allclose(basis.inverse_transform(basis.transform(X)), X, atol=1e-10)


@pytest.mark.parametrize("name", WAVELET_EXTRACTORS)
def test_every_wavelet_extractor_keeps_the_contract(name, monkeypatch):
    # The checks fit dozens of times.
    monkeypatch.setattr("evosift_plugins.extractors.evolved._GENERATIONS", 1)
    monkeypatch.setattr("evosift_plugins.extractors.evolved._CHILDREN", 6)
    monkeypatch.setattr("evosift_plugins.extractors.filter_choice.AUTO_FILTERS", ("db1", "db2"))
    testing.check_extractor(name, wavelet="evolved", keep=3)


@pytest.mark.parametrize(
    ("y", "message"),
    [(None, "y is None"), ([0, 1], "2 labels"), ([1] * 4, "one class"), ([0, 1, 2, np.inf], "label inf")],
)
def test_bad_targets_are_refused(y, message):
    with pytest.raises(InputError, match=f"wavelet='evolved' .*{message}"):
        make("extractor", "best_basis", wavelet="evolved").fit(np.eye(4), y)
