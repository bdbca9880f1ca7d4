"""What every built-in extractor promises."""

import re
import subprocess
import sys
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.utils import estimator_checks

from evosift import Feature, InputError, make
from evosift_plugins.extractors import evosift_extractors

NAMES = list(evosift_extractors())
LINEAR = [name for name in NAMES if name not in ("none", "auto", "pooled")]


@pytest.fixture
def rows():
    return np.random.default_rng(0).normal(size=(30, 21)).cumsum(axis=1), np.arange(30) % 3


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", NAMES)
def test_scikit_learn_checks(name):
    estimator_checks.check_estimator(make("extractor", name))
    for check in (
        estimator_checks.check_transformer_get_feature_names_out,
        estimator_checks.check_transformer_get_feature_names_out_pandas,
        estimator_checks.check_get_feature_names_out_error,
        estimator_checks.check_set_output_transform_pandas,
    ):
        check(name, make("extractor", name))


@pytest.mark.parametrize("name", ["none", *LINEAR])
def test_a_feature_is_the_inner_product_with_its_atom(name, rows):
    X, y = rows
    extractor = make("extractor", name).fit(X, y)
    features = extractor.transform(X)
    atoms = extractor.atoms(range(features.shape[1]))
    np.testing.assert_allclose((X - X[0]) @ atoms.T, features - features[0], atol=1e-10)
    np.testing.assert_allclose(extractor.atoms([2, 0, 2]), atoms[[2, 0, 2]], atol=1e-14)
    assert extractor.atoms([]).shape == (0, 21)
    assert len(set(extractor.get_feature_names_out())) == features.shape[1]
    with pytest.raises(InputError, match="output features"):
        extractor.atoms([10_000])


@pytest.mark.parametrize("name", [*LINEAR, "pooled"])
@pytest.mark.parametrize("indices", [[3], [7, 0, 7, 2], []])
def test_some_features_alone_equal_a_slice_of_all(name, indices, rows):
    extractor = make("extractor", name, keep=None).fit(*rows)
    new = rows[0][::-1] + 1
    np.testing.assert_allclose(extractor.transform_only(new, indices), extractor.transform(new)[:, indices], atol=1e-12)


@pytest.mark.parametrize("name", ["best_basis", "discriminant_basis", "wavelet_packets"])
def test_a_described_feature_lies_where_its_atom_does(name):
    X, y = np.random.default_rng(0).normal(size=(30, 32)).cumsum(axis=1), np.arange(30) % 3
    extractor = make("extractor", name, wavelet="haar", shape=(16, 2), kind="signals").fit(X, y)
    names = extractor.get_feature_names_out()
    indices = range(len(names))[::-3]
    for index, feature in zip(indices, extractor.describe_features(indices), strict=True):
        times, channels = np.nonzero(np.abs(extractor.atoms([index]).reshape(16, 2)) > 1e-9)
        band = int(re.search(r"band(\d+)", names[index])[1])
        assert (feature.name, {feature.channel}) == (names[index], set(channels))
        assert feature.interval == (times.min(), times.max() + 1)
        assert feature.band == (band / len(times), (band + 1) / len(times))
    assert extractor.describe_features([]) == []
    image = make("extractor", name, shape=(8, 4)).fit(X, y)
    assert image.describe_features([1]) == [Feature(image.get_feature_names_out()[1])]


@pytest.mark.parametrize("name", NAMES)
def test_fitted_attributes_are_plain_data(name, rows):
    for value in vars(make("extractor", name).fit(*rows)).values():
        assert value is None or np.asarray(value).dtype.kind in "biufU"


@pytest.mark.parametrize("name", LINEAR)
def test_bad_rows_are_refused(name, rows):
    X, y = rows
    with pytest.raises(InputError, match="sparse"):
        make("extractor", name).fit(sparse.csr_array(X), y)
    fitted = make("extractor", name).fit(X, y)
    for value in (np.nan, -np.inf, 1e141, 1e300):
        X[4, 7] = value
        for call in (fitted.transform, lambda X: clone(fitted).fit(X, y), lambda X: clone(fitted).fit(X[:9], y[:9])):
            with pytest.raises(InputError, match=re.escape(f"row 4, column 7 is {value}")):
                call(X)


@pytest.mark.parametrize("name", LINEAR)
def test_units_change_no_feature_until_their_squares_are_lost(name, rows):
    X, y = rows
    X[0] = 0
    extractor = make("extractor", name, keep=5)
    expected = extractor.fit_transform(X, y)
    for unit in (1e-139, 1e138):
        np.testing.assert_allclose(extractor.fit_transform(X * unit, y) / unit, expected, atol=1e-9)
    np.testing.assert_allclose(extractor.fit_transform(np.float32(X * 1e30), y) / 1e30, expected, atol=1e-4)
    with pytest.raises(InputError, match="cannot square values under 1e-140"):
        extractor.fit(X * 1e-170, y)


@pytest.mark.parametrize("name", LINEAR)
@pytest.mark.parametrize("table", [np.asarray, pd.DataFrame])
def test_pixels_are_not_converted_whole(name, table):
    X, y = np.random.default_rng(0).integers(0, 256, (100_000, 64), dtype=np.uint8), np.arange(100_000) % 2
    extractor, pixels = make("extractor", name, keep=2), table(X)
    expected = extractor.fit_transform(X.astype(float), y)
    tracemalloc.start()
    features = extractor.fit_transform(pixels, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3 * X.nbytes
    np.testing.assert_allclose(features, expected, atol=1e-8)


def test_none_passes_names_gaps_and_sparse_rows():
    table = pd.DataFrame({"age": [1.0, np.nan], "dose": [2.0, 3.0]})
    identity = make("extractor", "none").set_output(transform="pandas")
    pd.testing.assert_frame_equal(identity.fit_transform(table), table)
    assert identity.features_are_fixed_
    matrix = sparse.csr_array(np.eye(3))
    assert make("extractor", "none").fit_transform(matrix) is matrix


def test_loading_the_plugin_imports_nothing_slow():
    code = "import sys, evosift_plugins.extractors; print({'pywt', 'numba'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
