"""Headings that make channels."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from evosift import InputError
from evosift_plugins.datasets.columns.channels import headed_channels
from evosift_plugins.datasets.sources.signals import read_signals, signals

X = np.random.default_rng(0).normal(size=(30, 2, 12)).round(3)


def wide(pattern="{c}_{t}", channels=("acc_x", "acc_y")):
    headings = [pattern.format(c=channel, t=time) for channel in channels for time in range(12)]
    return pd.DataFrame(X.reshape(30, -1), columns=headings).assign(label=["a", "b"] * 15)


@pytest.mark.parametrize("channels", [("acc_x", "acc_y"), ("emg1", "emg2"), ("C3", "Cz")])
@pytest.mark.parametrize("pattern", ["{c}_{t}", "{c}[{t}]", "{c}_t{t}", "t{t}_{c}", "{c} {t:03}"])
def test_headings_make_channels_in_any_order(save, read_new, pattern, channels):
    frame = wide(pattern, channels)
    data = signals(path=save(frame))
    assert data.channels == channels
    np.testing.assert_array_equal(data.X.reshape(30, 12, 2), X.transpose(0, 2, 1))
    rows = read_new("signals", data, save(frame[sorted(frame, reverse=True)], "new.csv"))
    np.testing.assert_array_equal(rows.X, data.X)
    assert rows.y.tolist() == data.y.tolist()


@pytest.mark.parametrize(
    "headings",
    [
        [f"{400 + i / 2}nm" for i in range(20)],
        [f"t{i}" for i in range(-6, 7)],
        [f"{year}-{month:02}" for year in range(2000, 2006) for month in range(1, 13)],
    ],
)
def test_wavelengths_and_dates_stay_one_signal(headings):
    assert len(headed_channels(headings)) < 2


def test_new_signals_need_only_the_channels_that_a_model_reads(save):
    layout = signals(path=save(wide())).layout
    path = save(wide().iloc[:, 12:], "new.csv")
    rows = read_signals(replace(layout, reading=layout.reading | {"needed_channels": ["acc_y"]}), path=path)
    np.testing.assert_array_equal(rows.X[:, 1::2], X[:, 1])
    with pytest.raises(InputError, match=r"lacks the channel.*acc_x"):
        read_signals(layout, path=path)
