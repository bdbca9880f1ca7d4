"""`feature_groups="channels"`, and signals as rows x channels x time."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

from evosift import Dataset, EvolutionarySelector, InputError, evaluate, make, pipeline_for
from evosift.report.final_model import model_of
from evosift.selection.channels import Channels

NAMES = ("acc", "acc_x", "gyro", "mag")


def sensors(seed=0):
    """Four classes, whose two bits show in the channels 1 and 3."""
    rng, y = np.random.default_rng(seed), np.arange(120) % 4
    X = rng.normal(size=(120, 4, 16))
    X[:, 1, 4:8] += 3 * (y % 2)[:, None]
    X[:, 3, 8:12] += 3 * (y // 2)[:, None]
    return X, y


def selector(**options):
    return EvolutionarySelector("nn", feature_groups="channels", max_evaluations=150, random_state=0, **options)


def table(X):
    return pd.DataFrame(X.reshape(len(X), -1), columns=[f"{name}_{t}" for name in NAMES for t in range(16)])


def channels_of(fitted):
    return {name.rpartition("_")[0] for name in fitted.get_feature_names_out()}


@pytest.mark.parametrize("seed", range(3))
def test_few_channels_and_few_features(seed):
    X, y = sensors(seed)
    fitted = selector().fit(table(X), y)
    assert channels_of(fitted) == {"acc_x", "mag"}
    assert fitted.support_.sum() <= 10
    assert fitted.selection_.space.n_units == 64  # The baselines see every channel.


def test_a_copy_of_a_channel_is_spared_and_an_included_one_kept():
    X, y = sensors()
    X[:, 0] = X[:, 1] + 0.3 * X[:, 0]
    assert len(channels_of(selector().fit(table(X), y))) == 2
    assert channels_of(selector(include=["acc_5"]).fit(table(X), y)) == {"acc", "mag"}


def test_features_are_known_by_the_longest_name_or_the_number_of_a_channel():
    names, owners = Channels(NAMES).of_features(["acc_x rms", "acc rms", "ch2_L1_0", "rr"])
    assert (names, owners.tolist()) == (["acc_x", "acc", "gyro"], [0, 1, 2, -1])


def test_features_that_mix_channels_are_refused():
    data = Dataset.of_signals(*sensors())
    with pytest.raises(InputError, match="keeps them apart"):
        pipeline_for(data, selector(), "pca").fit(data.X, data.y)


@pytest.mark.parametrize("extractor", ["none", "discriminant_basis"])
def test_a_model_needs_only_its_channels(extractor):
    data, (X, y) = Dataset.of_signals(*sensors(), channels=NAMES), sensors(1)
    model = model_of(evaluate(pipeline_for(data, selector(), extractor), data, cv=2, refit=True, baselines=False), data)
    assert model.channels == ["acc_x", "mag"]
    predicted = model.predict(X).tolist()
    assert np.mean(predicted == y) > 0.9
    assert model.predict(X[:, [1, 3]]).tolist() == model.predict(table(X).filter(regex="x_|mag")).tolist() == predicted
    with pytest.raises(InputError, match="or only acc_x, mag"):
        model.predict(X[:, :3])


def test_a_study_takes_rows_by_channels_by_time():
    model = make_pipeline(make("extractor", "discriminant_basis"), selector())
    result = evaluate(model, *sensors(), cv=2, refit=True, baselines=False)
    assert {name[:3] for name in result.selected} == {"ch1", "ch3"}
    assert result.model.score(*sensors(1)) > 0.9


def test_a_lone_selector_gets_shift_tolerant_features_of_unequal_signals():
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    X = [rng.normal(0, 0.3, (2, length)) for length in rng.integers(40, 64, 60)]
    for signal, label in zip(X, y, strict=True):
        signal[1] += np.sin((0.5 + label) * np.arange(signal.shape[1]) + rng.uniform(0, 7))
    result = evaluate(selector(), X[:40], y[:40], cv=2, refit=True, baselines=False)
    assert {name[:3] for name in result.selected} == {"ch1"}
    assert result.model.score(X[40:], y[40:]) == 1
