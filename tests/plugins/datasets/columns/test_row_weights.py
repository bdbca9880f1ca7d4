import numpy as np
import pandas as pd
import pytest

from evosift import InputError, make

pytestmark = pytest.mark.parametrize("kind", ["table", "signals"])


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    samples = pd.DataFrame(rng.normal(size=(30, 8)).round(3)).add_prefix("s")
    return samples.assign(label=["p", "q"] * 15, times=rng.integers(0, 9, 30) / 2)


def test_weights_follow_their_rows_and_are_no_feature(frame, save, kind):
    frame.loc[3, ["label", "times"]] = np.nan
    test = frame[25:]
    data = make("dataset", kind, path=save(frame[:25]), test_path=save(test, "test.csv"), weights="times")
    np.testing.assert_array_equal(data.X, frame.dropna().iloc[:, :8])
    assert data.weights.tolist() == frame.times.dropna().tolist()


def test_new_rows_need_no_weights(frame, save, read_new, kind):
    data = make("dataset", kind, path=save(frame), weights="times")
    for new, options, expected in [
        (frame, {}, frame.times),
        (frame.rename(columns={"times": "w"}), {"weights": "w"}, frame.times),
        (frame.drop(columns="times"), {}, None),
        (frame.drop(columns="label"), {}, None),
    ]:
        rows = read_new(kind, data, save(new), **options)
        np.testing.assert_array_equal(rows.X, data.X)
        np.testing.assert_array_equal(rows.weights, expected)


@pytest.mark.parametrize(
    ("weight", "cause"),
    [(-1, "row 5 has the weight -1"), ("", "row 5 has no weight"), ("inf", "row 5.*infinite"), ("few", "row 5.*'few'")],
)
def test_a_bad_weight_is_named(frame, save, kind, weight, cause):
    frame["times"] = frame.times.astype(object).mask(frame.index == 4, weight)
    with pytest.raises(InputError, match=cause):
        make("dataset", kind, path=save(frame), weights="times")


def test_weights_that_leave_nothing_are_refused(frame, save, kind):
    with pytest.raises(InputError, match="every labelled row has the weight 0"):
        make("dataset", kind, path=save(frame.assign(times=0)), weights="times")
    with pytest.raises(InputError, match=r"also in dataset\.weights"):
        make("dataset", kind, path=save(frame), weights="times", target="times")
