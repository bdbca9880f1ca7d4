import numpy as np
import pandas as pd
import pytest

from evosift import EvolutionarySelector, evaluate, make, pipeline_for

RNG = np.random.default_rng(0)
WALKS = pd.DataFrame(RNG.normal(size=(400, 7)).cumsum(axis=0), columns=[*"abcdef", "target"])
DAYS = pd.date_range("2020-01-01", periods=400)
PERIODS = np.repeat(np.arange(1, 11), 40).tolist()


def table(path, **options):
    return make("dataset", "table", path=path, **options)


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y %H:%M", "%d %b %Y", "%Y-%m-%dT%H:%M:%SZ"]
)
@pytest.mark.parametrize("step", [1, -1])
def test_a_series_is_held_out_in_periods(save, form, step):
    assert table(save(WALKS.assign(date=DAYS.strftime(form))[::step])).groups.tolist() == PERIODS[::step]


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_dates_that_a_file_stores_as_such(tmp_path, suffix):
    frame, path = WALKS.assign(date=DAYS), tmp_path / f"a.{suffix}"
    (frame.to_excel if suffix == "xlsx" else frame.to_parquet)(path, index=False)
    assert table(path).groups.tolist() == PERIODS


def test_unrelated_walks_predict_nothing(save):
    path = save(WALKS.assign(date=DAYS))
    honest, shuffled = (
        evaluate(pipeline_for(data, EvolutionarySelector(max_evaluations=40)), data, baselines=False).estimate
        for data in (table(path), table(path, keep="date"))
    )
    assert honest.low < 0 < 0.8 < shuffled.low


@pytest.mark.parametrize("noise", [0, 1])
def test_rows_of_one_day_stay_together_and_the_day_is_no_feature(save, noise):
    days = np.arange(400) // 8
    frame = WALKS.assign(date=DAYS[days], target=np.where(np.sin(days) > noise * np.cos(np.arange(400)), "up", "down"))
    data = table(save(frame))
    assert (data.groups.tolist(), data.feature_names) == (PERIODS, tuple("abcdef"))


def test_other_tables_with_dates_have_no_periods(save):
    frame = WALKS.assign(date=DAYS)
    assert table(save(frame.assign(target=RNG.normal(size=400)))).groups is None
    assert table(save(frame.assign(date=RNG.permutation(DAYS)).sort_values("target"))).groups is None
    assert table(save(frame), test_path=save(frame[:9].assign(a=0), "test.csv")).groups is None


UNEVEN = np.random.default_rng(1).integers(1, 5, 400).cumsum()


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("date", 43831 + np.arange(400)),
        ("Visit Date", 43831 + UNEVEN),
        ("saleDate", DAYS.strftime("%Y%m%d")),
        ("timestamp", 1_600_000_000 + UNEVEN),
        ("Time (s)", UNEVEN / 8),
        ("year", 1980 + np.arange(400) // 10),
    ],
)
@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}])
def test_times_that_are_numbers(tmp_path, name, times, style):
    WALKS.assign(**{name: times}).to_csv(tmp_path / "a.csv", index=False, **style)
    assert table(tmp_path / "a.csv").groups.tolist() == PERIODS
    assert table(tmp_path / "a.csv", keep=name).groups is None


@pytest.mark.parametrize("name", ["reaction_time", "birth_year", "update", "dose"])
def test_a_sorted_measurement_is_no_time(save, name):
    assert table(save(WALKS.assign(**{name: UNEVEN / 8}))).groups is None
