import itertools
import tracemalloc

import numpy as np
import pytest
import pywt
from hypothesis import given
from hypothesis import strategies as st

from evosift import InputError, make
from evosift_plugins.extractors.filters import AUTO_FILTERS

THESIS_FILTERS = (*(f"C{taps:02}" for taps in range(6, 31, 6)), *(f"D{taps:02}" for taps in range(2, 21, 2)))
ORTHOGONAL = [name for family in ("haar", "db", "sym", "coif") for name in pywt.wavelist(family)]
COSTS = {
    "entropy": lambda c: -np.sum(c**2 * np.log(c**2)),
    "threshold": lambda c: np.abs(c)[np.abs(c) >= 0.5].sum(),
    "lp": lambda c: np.sum(np.abs(c) ** 0.7),
    "log_energy": lambda c: np.log(np.maximum(c**2, 0.5**2)).sum(),
}


def fit(name, X, y=None, **options):
    return make("extractor", name, **options).fit(X, y)


def textured(seed, n_rows, sides):
    """Tones and spikes, so that the best basis is neither the root nor the leaves."""
    rng = np.random.default_rng(seed)
    grid = np.indices(sides).reshape(len(sides), -1)
    X = rng.normal(scale=0.1, size=(n_rows, grid.shape[1]))
    for _ in range(2):
        X += rng.normal(size=(n_rows, 1)) * np.cos(rng.uniform(0, np.pi, len(sides)) @ grid)
        X[:, rng.integers(grid.shape[1])] += rng.normal(scale=3, size=n_rows)
    return X


def every_basis(samples, wavelet, depth):
    """List every packet basis, as lists of nodes, straight from PyWavelets."""
    bases = [[samples]]
    if depth:
        children = pywt.dwtn(samples, wavelet, "periodization", axes=range(1, samples.ndim)).values()
        for choice in itertools.product(*(every_basis(child, wavelet, depth - 1) for child in children)):
            bases.append([node for nodes in choice for node in nodes])
    return bases


def as_columns(basis):
    return np.hstack([node.reshape(len(node), -1) for node in basis])


@pytest.mark.parametrize("cost", COSTS)
@pytest.mark.parametrize(("sides", "level", "n_bases"), [((32,), 3, 26), ((8, 12), 2, 17)])
def test_best_basis_equals_exhaustive_enumeration(cost, sides, level, n_bases):
    for seed in range(8):
        X = textured(seed, 6, sides)
        bases = [as_columns(basis) for basis in every_basis(X.reshape(-1, *sides), "db2", level)]
        assert len(bases) == n_bases
        best = min(bases, key=COSTS[cost])
        ours = fit("best_basis", X, wavelet="db2", level=level, shape=sides, cost=cost, threshold=0.5, p=0.7)
        assert ours.cost_ == pytest.approx(COSTS[cost](best))
        np.testing.assert_allclose(ours.transform(X), best[:, np.argsort(-best.var(axis=0))], atol=1e-10)
        np.testing.assert_allclose(ours.variances_, ours.transform(X).var(axis=0, ddof=1))


def powers(columns, y, cost):
    classes = [columns[y == label] for label in np.unique(y)]
    distance = {
        "relative_entropy": lambda p, q: p * np.log(p / q) + q * np.log(q / p),
        "hellinger": lambda p, q: (np.sqrt(p) - np.sqrt(q)) ** 2,
        "l2": lambda p, q: (p - q) ** 2,
    }[cost]
    maps = [np.sum(c**2, axis=0) / np.sum(c**2) for c in classes]
    return sum(itertools.starmap(distance, itertools.combinations(maps, 2)))


@pytest.mark.parametrize("cost", ["relative_entropy", "hellinger", "l2"])
@pytest.mark.parametrize(("sides", "level"), [((32,), 3), ((8, 12), 2)])
def test_discriminant_basis_equals_exhaustive_enumeration(cost, sides, level):
    y = np.repeat(["a", "b", "c"], [5, 9, 7])
    for seed in range(4):
        X = np.vstack([textured([seed, n], n, sides) for n in (5, 9, 7)])
        bases = [as_columns(basis) for basis in every_basis(X.reshape(-1, *sides), "coif1", level)]
        best = max(bases, key=lambda columns: powers(columns, y, cost).sum())
        ours = fit("discriminant_basis", X, y, wavelet="C06", level=level, shape=sides, cost=cost)
        np.testing.assert_allclose(ours.powers_, np.sort(powers(best, y, cost))[::-1], rtol=1e-6)
        np.testing.assert_allclose(powers(ours.transform(X), y, cost), ours.powers_, rtol=1e-6)


def assert_orthonormal(extractor, X):
    features = extractor.transform(X)
    np.testing.assert_allclose(np.sum(features**2, axis=1), np.sum(X**2, axis=1), rtol=1e-12)
    np.testing.assert_allclose(extractor.inverse_transform(features), X, atol=1e-10, rtol=0)


@pytest.mark.parametrize("wavelet", ORTHOGONAL)
def test_every_orthogonal_filter_inverts_raw_adc_values(wavelet):
    X = 1024 + 100 * textured(0, 4, (600,))
    extractor = fit("best_basis", X, wavelet=wavelet, level=6)
    assert extractor.bands_[0].startswith("level6")
    assert_orthonormal(extractor, X)
    ours = fit("wavelet_packets", X, wavelet=wavelet, level=1).transform(X)[:, 600:]
    np.testing.assert_allclose(ours, np.hstack(pywt.dwt(X, wavelet, "periodization")), atol=1e-5)


@given(
    st.sampled_from(["best_basis", "discriminant_basis"]),
    st.lists(st.integers(1, 19), min_size=1, max_size=2),
    st.integers(1, 3),
    st.integers(1, 5),
    st.sampled_from(THESIS_FILTERS),
)
def test_any_shape_keeps_energy_and_inverts(name, sides, channels, level, wavelet):
    shape, kind = (*sides, channels), ["signals", "images"][len(sides) - 1]
    level = min(level, max(1, int(np.ceil(np.log2(max(sides))))))
    X = textured(level, 12, shape)
    extractor = fit(name, X[:6], np.arange(6) % 2, wavelet=wavelet, level=level, shape=shape, kind=kind)
    assert_orthonormal(extractor, X[6:])


def test_thesis_names_count_taps():
    assert len(THESIS_FILTERS) == 15
    for name in THESIS_FILTERS:
        wavelet = pywt.Wavelet(fit("best_basis", np.eye(8), wavelet=name).wavelet_)
        assert (wavelet.name[0].upper(), wavelet.dec_len) == (name[0], int(name[1:]))


@pytest.mark.parametrize("length", [64, 1024])
def test_dictionary_and_names_equal_pywavelets(length):
    X = textured(0, 2, (length, 2))
    extractor = fit("wavelet_packets", X, wavelet="db3", level=3, shape=(length, 2), kind="signals")
    expected = {}
    for channel in range(2):
        packet = pywt.WaveletPacket(X[0, channel::2], "db3", "periodization", maxlevel=3)
        for level in range(4):
            for band, node in enumerate(packet.get_level(level, "freq") if level else [packet]):
                expected |= {f"ch{channel}_level{level}_band{band}_pos{i}": c for i, c in enumerate(node.data)}
    names = extractor.get_feature_names_out()
    assert dict(zip(names, extractor.transform(X)[0], strict=True)) == pytest.approx(expected)
    assert extractor.bands_ == [name.rpartition("_")[0] for name in names]
    assert not hasattr(extractor, "inverse_transform")


def test_image_names_give_row_then_column():
    image = np.zeros((4, 8))
    image[2:, 6:] = [[1, -1], [1, -1]]
    X = np.outer([1, 2], image)
    extractor = fit("best_basis", X, wavelet="haar", level=1, shape=(4, 8), keep=1)
    assert extractor.get_feature_names_out().tolist() == ["level1_band0x1_pos1x3"]
    np.testing.assert_allclose(extractor.atoms([0]), X[:1] / 2, atol=1e-14)
    assert extractor.tiles() is None


@pytest.mark.parametrize("wavelet", ["haar", "db4", "db10", "coif3", "sym8"])
def test_tiles_lie_where_the_atoms_do(wavelet):
    extractor = fit("wavelet_packets", np.eye(2, 256), wavelet=wavelet, level=3)
    chosen = np.arange(256, 1024, 7)
    atoms, (t0, t1, f0, f1) = extractor.atoms(chosen), extractor.tiles(chosen).T
    peaks = np.abs(np.fft.rfft(atoms)).argmax(axis=1) / 128
    assert np.all((f0 <= peaks) & (peaks <= f1))
    turns = np.exp(2j * np.pi / 256 * (np.arange(256) + 0.5 - (t0 + t1)[:, None] / 2))
    misses = np.angle(np.sum(atoms**2 * turns, axis=1)) * 256 / (2 * np.pi)
    assert np.all(np.abs(misses) <= t1 - t0)


def test_the_tiles_of_a_basis_cover_the_plane_once():
    cover = np.zeros((64, 16))
    for t0, t1, f0, f1 in fit("best_basis", textured(1, 9, (64,)), wavelet="db6").tiles():
        cover[int(t0) : int(t1), int(16 * f0) : int(16 * f1)] += 1
    assert np.all(cover == 1)


def test_a_name_means_the_same_in_every_fit():
    X = textured(0, 20, (50,))
    dictionary = fit("wavelet_packets", X[:10], level=3).set_output(transform="pandas").transform(X)
    basis = fit("best_basis", X[10:], level=3)
    assert basis.features_are_fixed_
    np.testing.assert_allclose(basis.transform(X), dictionary[basis.get_feature_names_out()])
    strongest = fit("wavelet_packets", X, level=3, keep=5).get_feature_names_out()
    assert strongest.tolist() == dictionary.var().nlargest(5).index.tolist()


@pytest.mark.parametrize("name", ["best_basis", "wavelet_packets", "discriminant_basis", "approximate_kl"])
def test_auto_finds_the_filter_that_made_the_rows(name):
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    atoms = fit("wavelet_packets", np.eye(2, 64), wavelet="db7", level=2).atoms([130, 140, 150, 185])
    X = (rng.normal(size=(80, 4)) * np.eye(2)[y].repeat(2, axis=1)) @ atoms + rng.normal(0, 0.01, (80, 64))
    extractor = fit(name, X, y, wavelet="auto", level=2)
    assert extractor.wavelet_ == "db7"
    assert not extractor.features_are_fixed_
    assert {fit(name, X, y, wavelet=thesis).wavelet_ for thesis in THESIS_FILTERS} <= set(AUTO_FILTERS)


@given(st.lists(st.integers(5, 19), min_size=1, max_size=2), st.integers(1, 3), st.integers(1, 12), st.integers(1, 20))
def test_a_few_coefficients_equal_those_of_the_whole_tree(sides, channels, keep, n_rows):
    options = {"shape": (*sides, channels), "kind": ["signals", "images"][len(sides) - 1], "level": 3}
    X = textured(keep, 20, options["shape"])
    whole = fit("wavelet_packets", X, **options).set_output(transform="pandas").transform(X[:n_rows])
    few = fit("wavelet_packets", X, keep=keep, **options)
    np.testing.assert_array_equal(few.transform(X[:n_rows]), whole[few.get_feature_names_out()])
    np.testing.assert_allclose(few.transform(X), X @ few.atoms(range(keep)).T, atol=1e-10)


def test_sides_that_do_not_match_the_rows_never_reach_the_kernels():
    extractor = fit("best_basis", np.eye(16), level=1)
    extractor.sides_ = [4096]
    with pytest.raises(ValueError, match="reshape"):
        extractor.transform(np.eye(16))


def test_faces_pad_to_128_by_128():
    X = textured(0, 3, (112, 92))
    extractor = fit("best_basis", X, level=7, shape=(112, 92))
    assert len(extractor.get_feature_names_out()) == 16_384
    assert_orthonormal(extractor, X)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("value", [0.0, 5.0])
def test_flat_rows_give_finite_features(value):
    X = np.full((4, 10), value)
    for cost in COSTS:
        assert_orthonormal(fit("best_basis", X, cost=cost), X)
    for cost in ("relative_entropy", "l2"):
        assert np.isfinite(fit("discriminant_basis", X, [0, 0, 1, 2], cost=cost).powers_).all()


def test_memory_does_not_grow_with_the_rows():
    X = textured(0, 20_000, (256,))
    tracemalloc.start()
    extractor = fit("best_basis", X, level=5, keep=8)
    features = extractor.transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2
    np.testing.assert_allclose(features, X @ extractor.atoms(range(8)).T, atol=1e-10)
    np.testing.assert_allclose(extractor.variances_, features.var(axis=0, ddof=1))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"wavelet": "dmey"}, "'dmey' is not orthogonal"),
        ({"wavelet": "bior2.2"}, "not orthogonal"),
        ({"wavelet": "D07"}, "'D07' is unknown"),
        ({"level": 7}, "level=6 or less"),
        ({"level": 10**9}, "level=6 or less"),
        ({"shape": (8, 9)}, "72 values but a row has 64"),
        ({"shape": (64,), "kind": "images"}, "does not suit"),
        ({"shape": (4, 4, 4), "kind": "signals"}, "does not suit"),
        ({"cost": "lp", "p": 2}, "below 2"),
        ({"keep": 0}, "keeps nothing"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        fit("best_basis", np.eye(64), **options)


def test_limits_are_refused():
    with pytest.raises(InputError, match="past the limit"):
        fit("best_basis", np.eye(2, 4096), shape=(1, 4096), level=12)
    with pytest.raises(InputError, match="past the limit"):
        fit("wavelet_packets", np.eye(2, 64), shape=(1, 64), level=6).transform(np.zeros((80_000, 64)))
    for name in ("best_basis", "wavelet_packets", "discriminant_basis"):
        with pytest.raises(InputError, match="A result of 3,000 x"):  # Before the minutes that fitting would take.
            make("extractor", name, shape=(1, 1024), level=10).fit(np.eye(3000, 1024), np.arange(3000) % 2)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 1, 1], "one class"),
        ([0.5, 1, 2], "regression"),
        ([0, 1], "2 labels"),
        (["a", None, "b"], "label None"),
        ([0, np.nan, 1], "label nan"),
        (np.array([0.5, 1, 2], object), "regression"),
    ],
)
def test_discriminant_basis_needs_classes(y, message):
    with pytest.raises(InputError, match=message):
        fit("discriminant_basis", np.eye(3), y)
