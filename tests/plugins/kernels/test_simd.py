"""Each vector primitive against NumPy."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from evosift_plugins.kernels import simd


def tiles(dtype, seed=0):
    """Return three tiles of quarters or whole numbers, which tie often and multiply exactly."""
    whole = np.random.default_rng(seed).integers(-9, 10, (3, 8, 8))
    return (whole if dtype == np.int32 else whole / 4).astype(dtype)


def stored(results, shape, dtype):
    """Compile a function that returns several vectors or tiles into one that returns them as an array."""
    results = numba.njit(results)

    @numba.njit
    def run(out, *arrays):
        for number, result in enumerate(results(*arrays)):
            simd.store(out, number * out[0].size, result)
        return out

    return lambda *arrays: run(np.zeros(shape, dtype), *arrays)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
def test_tiles_work_lane_by_lane(dtype):
    def results(x):
        a, b, vector = simd.load_tile(x, 0), simd.load_tile(x, 64), simd.load(x, 131)
        return (
            a + b,
            a - vector,
            3 * a,
            simd.minimum(a, b),
            simd.maximum(a, b),
            simd.where(a < b, a, 7),
            simd.where((a == b) | (b < 0), vector, b),
            simd.where((a != b) & (b < 0), vector, b),
            simd.transpose(a),
            simd.spread(x, 5),
        )

    a, b, _ = x = tiles(dtype)
    vector = x.ravel()[131:139]
    expected = [
        a + b,
        a - vector,
        3 * a,
        np.minimum(a, b),
        np.maximum(a, b),
        np.where(a < b, a, 7),
        np.where((a == b) | (b < 0), vector, b),
        np.where((a != b) & (b < 0), vector, b),
        a.T,
        np.tile(x.ravel()[5:13, None], 8),
    ]
    assert_array_equal(stored(results, (10, 8, 8), dtype)(x), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_floats_divide_and_multiply_into_sums(dtype):
    def results(x):
        a, b, c = simd.load_tile(x, 0), simd.load_tile(x, 64), simd.load_tile(x, 128)
        products = simd.subtract_products(a, x, 64, 128, 24)
        return a / (b + 3), simd.sqrt(a + 3), simd.add_product(a, b, c), simd.subtract_product(a, b, c), products

    a, b, c = x = tiles(dtype)
    expected = [a / (b + 3), np.sqrt(a + 3), a + b * c, a - b * c, a - b[:3].T @ c[:3]]
    assert_array_equal(stored(results, (5, 8, 8), dtype)(x), expected)


def test_integers_shift_gather_and_multiply_in_pairs():
    def results(x, picks):
        a, b, c = simd.load_tile(x, 0), simd.load_tile(x, 64), simd.load_tile(x, 128)
        gathered, products = simd.gather(x, 8, simd.load(picks, 0), 16), simd.subtract_products(a, x, 64, 128, 24)
        return a << 3, a >> 2, a & b, a | b, gathered, simd.pair_product(b, c), products

    rng = np.random.default_rng(0)
    shorts, picks = rng.integers(-9000, 9000, (3, 8, 8, 2), np.int16), rng.integers(0, 12, 8, np.int32)
    a, b, _ = x = shorts.view(np.int32).reshape(3, 8, 8)
    _, left, right = shorts.astype(np.int32)
    products = a - np.einsum("kip,kjp->ij", left[:3], right[:3])
    expected = [a << 3, a >> 2, a & b, a | b, x.reshape(-1, 8)[1 + 2 * picks], (left * right).sum(axis=2), products]
    assert_array_equal(stored(results, (7, 8, 8), np.int32)(x, picks), expected)


def test_conversions():
    def to_floats(doubles, integers):
        whole = simd.load(integers, 0)
        return simd.narrow(simd.load(doubles, 0)), simd.convert(whole), simd.bitcast(whole)

    def to_integers(floats):
        return simd.convert(simd.load(floats, 0)), simd.bitcast(simd.load(floats, 0))

    doubles = np.array([0.5, 1.5, 2.5, -0.5, -2.7, 1 / 3, 1e9, 0])
    floats = doubles.astype(np.float32)
    integers = floats.view(np.int32)
    expected = [floats, integers.astype(np.float32), floats]
    assert_array_equal(stored(to_floats, (3, 8), np.float32)(doubles, integers), expected)
    assert_array_equal(stored(to_integers, (2, 8), np.int32)(floats), [np.rint(floats), integers])


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
def test_least_of_a_tile(dtype):
    def results(x):
        tile = simd.load_tile(x, 0)
        return simd.least_of_rows(tile), simd.least_of_lanes(tile), simd.splat(simd.least_lane(simd.load(x, 0)))

    run = stored(results, (3, 8), dtype)
    for seed in range(20):
        tile = tiles(dtype, seed)[0]
        assert_array_equal(run(tile), [tile.min(axis=1), tile.min(axis=0), np.full(8, tile[0].min())])


def test_lanes_become_numbers():
    @numba.njit
    def run(x, word):
        negative_lanes, negative_rows = simd.bits(simd.load(x, 0) < 0), simd.negative_rows(simd.load_tile(x, 0))
        return simd.sum_of_lanes(simd.load(x, 0)), negative_lanes, negative_rows, simd.lowest_bit(word)

    rng, powers = np.random.default_rng(0), 2 ** np.arange(8)
    for place in range(60):
        tile = rng.normal(place / 20, size=(8, 8))  # Later ones often have no negative lane.
        tile[rng.random((8, 8)) < 0.1] = np.nan
        total, *words = run(tile, 5 << place)
        assert_allclose(total, tile[0].sum(), atol=1e-12)
        assert words == [(tile[0] < 0) @ powers, (tile < 0).any(axis=1) @ powers, place]


def test_insert_keeps_the_least_keys_of_each_lane_in_order():
    @numba.njit
    def run(ranking, keys):
        for at in range(0, keys.size, simd.LANES):
            simd.insert(ranking, simd.LANES, 3, simd.load(keys, at))

    ranking, keys = np.full((5, 8), 99, np.int32), tiles(np.int32)[0]
    run(ranking, keys)
    assert_array_equal(ranking[1:4], np.sort(keys, axis=0)[:3])
    assert_array_equal(ranking[[0, 4]], 99)
