"""`pooled` and `auto`, against slow and obvious versions, and on signals whose classes are known."""

import re

import numpy as np
import pytest
import pywt
from matplotlib.figure import Figure
from scipy import ndimage, sparse, stats

from evosift import Dataset, EvolutionarySelector, InputError, evaluate, make, pipeline_for
from evosift.report import plot_features
from evosift.study import features_for
from evosift_plugins.extractors import Identity, Pooled
from evosift_plugins.extractors.pooled import extractor, kernels
from evosift_plugins.extractors.pooled.dictionary import dictionary
from evosift_plugins.extractors.pooled.filters import RECTIFY, SPECTRUM, Batch, outputs, taps_of
from evosift_plugins.extractors.pooled.pooling import Pooling
from evosift_plugins.extractors.pooled.screening import balanced_sample
from evosift_plugins.extractors.pooled.statistics import Statistic
from evosift_plugins.extractors.pooled.wording import Wording


def tones(n_rows=40, length=100, seed=0):
    """Return 100 Hz or 230 Hz at 1 kHz, in random phase and in noise."""
    rng, y = np.random.default_rng(seed), np.arange(n_rows) % 2
    cycles = np.where(y, 0.23, 0.1)[:, None] * np.arange(length) + rng.random((n_rows, 1))
    return np.sin(2 * np.pi * cycles) + 0.3 * rng.normal(size=cycles.shape), y


def as_dataset(X, y, kind="signals", **fields):
    names = tuple(f"x{column}" for column in range(X[0].size))
    return Dataset(X=X.reshape(len(X), -1), y=y, feature_names=names, kind=kind, sample_shape=X.shape[1:], **fields)


def slow_output(image, steps, full_width):
    for step in steps:
        if step == RECTIFY:
            image = np.abs(image)
        elif step == SPECTRUM:
            hann = np.hanning(2 * image.size + 1)[1::2]
            image = np.abs(np.fft.rfft((image - image.mean()) * hann, full_width)) / np.sqrt(image.size)
        else:
            downs, rights, weights = taps_of(step)
            reach = max(np.abs(downs).max(), np.abs(rights).max())
            padded, (height, width) = np.pad(image, reach, mode="symmetric"), image.shape
            taps = zip(downs + reach, rights + reach, weights, strict=True)
            image = sum(weight * padded[y : y + height, x : x + width] for y, x, weight in taps)
    return image


def slow_feature(image, entry, level, full_width):
    output = slow_output(image, entry.filter, full_width)
    top, bottom, left, right = (
        int(share * side + 0.5) for share, side in zip(entry.region, np.repeat(output.shape, 2), strict=True)
    )
    values = output[top : max(bottom, top + 1), left : max(right, left + 1)].ravel()
    return {
        Statistic.MEAN: values.mean,
        Statistic.MAXIMUM: values.max,
        Statistic.MINIMUM: values.min,
        Statistic.SHARE_ABOVE: lambda: np.mean(values > level),
        Statistic.LOG_MEAN_MAGNITUDE: lambda: np.log(np.abs(values).mean() + level),
        Statistic.LOG_RMS: lambda: np.log(np.sqrt(np.mean(values**2)) + level),
        Statistic.LOG_DEVIATION: lambda: np.log(values.std() + level),
        Statistic.SKEWNESS: lambda: stats.skew(values),
        Statistic.LOG_KURTOSIS: lambda: np.log(stats.kurtosis(values, fisher=False)),
    }[entry.statistic]()


@pytest.mark.parametrize(("sides", "length"), [((77,), 77), ((77,), 66), ((13, 18), 13 * 18)])
def test_features_equal_a_slow_version_on_the_unpadded_row(sides, length):
    rng = np.random.default_rng(length)
    rows = rng.normal(size=(3, np.prod(sides)))
    rows[1, length:] = np.nan
    by_sort = {}
    for index in rng.permutation(len(dictionary(sides))):
        entry = dictionary(sides)[index]
        by_sort.setdefault((tuple(step.kind for step in entry.filter), entry.statistic), entry)
    entries = list(by_sort.values())
    pooling = Pooling.of(entries, sides)
    levels = pooling.levels(rows)
    image = rows[1, :length].reshape(*sides[:-1] or [1], -1)
    expected = [slow_feature(image, entry, level, sides[-1]) for entry, level in zip(entries, levels, strict=True)]
    assert pooling.features(rows, levels)[1] == pytest.approx(expected, abs=1e-9)


def test_wavelet_bands_are_those_of_the_stationary_transform_and_of_their_names():
    impulse = np.eye(1, 256, 128)
    wording = Wording((256,), None, False)
    bands = {entry.filter: wording.feature(entry, None, "").band for entry in dictionary((256,))}
    bands = {steps: band for steps, band in bands.items() if 0 < len(steps) < 5 and steps[-1].taps == "sym4"}
    details = pywt.swt(impulse[0], "sym4", 4, trim_approx=True, norm=True)[::-1]
    assert len(bands) == 10
    for steps, output in zip(bands, outputs(Batch.of(impulse, (256,)), bands), strict=True):
        gains = np.abs(np.fft.rfft(output.values.ravel()))
        assert bands[steps][0] <= gains.argmax() / 128 <= bands[steps][1]
        assert abs(ndimage.center_of_mass(output.values.ravel() ** 2)[0] - 128) <= 2 ** len(steps)
        if all(step.kind == "low" for step in steps[:-1]):
            assert gains == pytest.approx(np.abs(np.fft.rfft(details[len(steps) - 1])), abs=1e-9)


def test_names_give_the_channel_and_the_pitch_in_hertz():
    X, y = tones()
    both = np.stack([np.random.default_rng(1).normal(size=X.shape), X], axis=2)
    dataset = as_dataset(both, y, rate=1000, channels=("hum", "mic"))
    pooled = features_for(dataset, Pooled(keep=20_000)).fit(dataset.X, y)[-1]
    features = pooled.describe_features(np.arange(len(pooled.names_)))
    assert all(feature.name.startswith(("hum: ", "mic: ")[feature.channel]) for feature in features)
    names = [feature.name for feature in features]
    assert "mic: log RMS of spectrum at 225-235 Hz" in names
    assert features[names.index("mic: log RMS of spectrum at 95-105 Hz")].band == pytest.approx((0.19, 0.21))
    assert any(re.fullmatch(r"mic: .* Hz \(\w+\) in 0.05-0.1 s", name) for name in names)


def test_only_the_filters_and_channels_of_the_given_features_run(monkeypatch):
    X, y = tones()
    X = np.stack([X, X[::-1]], axis=2).reshape(len(X), -1)
    pooled = Pooled(shape=(100, 2), kind="signals").fit(X, y)
    patterns = [index for index, name in enumerate(pooled.names_) if re.match("ch1: .*pattern", name)][:3]
    expected, calls, correlate = pooled.transform(X)[:, patterns], [], kernels.correlate
    monkeypatch.setattr(kernels, "correlate", lambda *arguments: calls.append(1) or correlate(*arguments))
    X[:, ::2] = np.nan
    assert np.array_equal(pooled.transform_only(X, patterns), expected)
    assert 1 <= len(calls) <= 3


@pytest.mark.parametrize("unit", [1e-30, 1e30])
def test_units_change_nothing(unit):
    X, y = tones()
    plain, scaled = Pooled(keep=20).fit(X, y), Pooled(keep=20).fit(X * unit, y)
    assert plain.names_ == scaled.names_
    assert scaled.transform(X * unit) == pytest.approx(plain.transform(X), abs=1e-6)


def test_unequal_lengths_and_gaps_are_not_imputed_and_keep_their_pitch():
    X, y = tones(60)
    X[np.arange(100) >= np.random.default_rng(0).integers(30, 101, (60, 1))] = np.nan
    X[:, 7], X[0] = np.nan, np.nan
    dataset = as_dataset(X, y)
    model = pipeline_for(
        dataset, EvolutionarySelector("nn", max_features=3, max_evaluations=50, random_state=0), "auto"
    )
    assert [name for name, _ in model.steps] == ["extract", "select", "estimator"]
    assert model.fit(X[:40], y[:40]).score(X[40:], y[40:]) == 1
    assert {name.rpartition("%")[2] for name in model[0].names_ if " in " in name} == {" of its length"}


def test_a_value_is_screened_for_as_well_as_a_class():
    X, _ = tones(80)
    loudness = np.random.default_rng(0).uniform(1, 3, 80)
    best = Pooled(keep=5).fit(X[:50] * loudness[:50, None], loudness[:50]).transform(X[50:] * loudness[50:, None])
    assert np.abs(np.corrcoef(best.T, loudness[50:])[-1, :-1]).max() > 0.9


def test_flat_rows_give_finite_features():
    X, y = np.ones((6, 40)), np.arange(6) % 2
    assert np.isfinite(Pooled().fit(X, y).transform(np.vstack([X, tones(2, 40)[0]]))).all()


def test_the_dictionary_is_computed_for_a_sample_that_has_the_rare_class(monkeypatch):
    X, _ = tones(3000, 16)
    y, shapes, features = (np.arange(3000) > 2990).astype(int), [], Pooling.features
    monkeypatch.setattr(Pooling, "features", lambda *given: shapes.append((found := features(*given)).shape) or found)
    Pooled().fit_transform(X, y)
    assert shapes == [(1000, len(dictionary((16,)))), (3000, 2**20 // 3000)]
    assert y[balanced_sample(y, 100)].sum() == 9


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (np.broadcast_to(0.0, (4, extractor.MAX_ROW + 1)), {}, "1,048,576 values in a row.*windows"),
        (np.broadcast_to(0.0, (2**10, 2**20)), {}, "values in all"),
        (np.zeros((4, 1200)), {"shape": (2, 600), "kind": "signals"}, "512 channels"),
        (np.full((4, 20), np.inf), {}, "row 0, column 0 is inf"),
        (np.zeros((4, 20)), {"channels": ["a", "b"]}, "2 name"),
    ],
)
def test_refusals(X, options, message):
    with pytest.raises(InputError, match=message):
        Pooled(**options).fit(X, np.arange(len(X)) % 2)


@pytest.mark.parametrize(
    ("shape", "kind", "expected"),
    [
        ((99,), "signals", Pooled),
        ((8, 3), "signals", Identity),
        ((8, 8), "images", Identity),
        ((12, 12, 3), "images", Pooled),
    ],
)
def test_auto_follows_the_kind_and_size(shape, kind, expected):
    dataset = as_dataset(np.zeros((4, *shape)), np.arange(4) % 2, kind)
    assert type(features_for(dataset, "auto")[-1]) is expected


def test_auto_leaves_tables_and_sparse_rows():
    table = make("dataset", "breast_cancer")
    assert repr(features_for(table, "auto")) == repr(features_for(table, "none"))
    signals = as_dataset(*tones())
    thin = Dataset(**vars(signals) | {"X": sparse.csr_array(signals.X)})
    assert type(features_for(thin, "auto")[-1]) is Identity


def test_one_channels_units_do_not_drown_another_before_a_linear_extractor():
    rng, y = np.random.default_rng(0), np.arange(80) % 2
    X = rng.normal(size=(80, 8, 2)) * [1000, 1]
    X[:, :, 1] += 3 * y[:, None]
    dataset = as_dataset(X, y)
    first = features_for(dataset, "pca").fit_transform(dataset.X, y).iloc[:, 0]
    assert abs(np.corrcoef(first, y)[0, 1]) > 0.9


@pytest.mark.parametrize("kind", ["signals", "images"])
def test_a_shape_is_found_anywhere_and_each_feature_is_drawn_for_each_class(kind):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    X = 0.05 * rng.normal(size=(40, 64) if kind == "signals" else (40, 16, 16))
    for row, label in zip(X, y, strict=True):
        start = rng.integers(8, row.size - 40)
        row.flat[start + np.arange(3) * (16 if label else 1)] += 1
    dataset = as_dataset(X, np.array(["bar", "$dots$"])[y], kind)
    selector = EvolutionarySelector("nn", max_features=3, max_evaluations=50, random_state=0)
    found = evaluate(pipeline_for(dataset, selector, "auto"), dataset, cv=2, baselines=False, refit=True, n_jobs=1)
    assert found.estimate.score >= 0.95
    ax = plot_features(found, dataset, Figure().add_subplot())
    assert [text.get_text() for text in ax.texts] == [*found.selected, r"\$dots\$", "bar"]
    assert len(ax.images) == (2 * len(found.selected) if kind == "images" else 0)
