"""What the readers hand to a study lets it hold out subjects, periods and copies whole."""

import numpy as np
import pandas as pd
import pytest

from evosift import EvolutionarySelector, evaluate, make, pipeline_for

RNG = np.random.default_rng(0)
WALKS = pd.DataFrame(RNG.normal(size=(400, 7)).cumsum(axis=0), columns=[*"abcdef", "target"])
DAYS = pd.date_range("2020-01-01", periods=400)
UNEVEN = RNG.integers(1, 5, 400).cumsum()
SHUFFLED = RNG.permutation(400)

ROWS = np.arange(120)
CLASSES = RNG.integers(3, size=120)
SUBJECTS = RNG.choice(10**6, 40, replace=False)[ROWS // 3]
NOISE = pd.DataFrame(RNG.normal(size=(120, 8)).round(4)).add_prefix("t")
TRAITS = NOISE + 2 * RNG.normal(size=(40, 8))[ROWS // 3]


def table(path, **options):
    return make("dataset", "table", path=path, **options)


@pytest.fixture
def load(save):
    def load(name, column, y=CLASSES, kind="table", features=NOISE, **options):
        return make("dataset", kind, path=save(features.assign(**{name: column, "y": y})), **options)

    return load


@pytest.fixture
def in_stretches(design):
    """Tell whether nine in ten rows lie in the fold of the row before them in time."""

    def in_stretches(data, times):
        found = design(data)
        folds = found.folds[np.argsort(found.rows)][np.argsort(times, kind="stable")]
        return np.mean(np.diff(folds) == 0) >= 0.9

    return in_stretches


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y %H:%M", "%d %b %Y", "%Y-%m-%dT%H:%M:%SZ"]
)
@pytest.mark.parametrize("order", [np.arange(400), np.arange(400)[::-1], SHUFFLED])
def test_a_series_is_held_out_in_stretches(save, in_stretches, form, order):
    assert in_stretches(table(save(WALKS.assign(date=DAYS.strftime(form)).iloc[order])), order)


@pytest.mark.parametrize("suffix", ["xlsx", "parquet"])
def test_dates_that_a_file_stores_as_such(tmp_path, in_stretches, suffix):
    frame, path = WALKS.assign(date=DAYS).iloc[SHUFFLED], tmp_path / f"a.{suffix}"
    (frame.to_excel if suffix == "xlsx" else frame.to_parquet)(path, index=False)
    assert in_stretches(table(path), SHUFFLED)


def test_unrelated_walks_predict_nothing(save):
    data = table(save(WALKS.assign(date=DAYS)))
    model = pipeline_for(data, EvolutionarySelector("nn", max_evaluations=40))
    assert evaluate(model, data, baselines=False).estimate.low < 0


@pytest.mark.parametrize("noise", [0, 1])
def test_rows_of_one_day_stay_together_and_the_day_is_no_feature(save, held_out_whole, noise):
    days = np.arange(400) // 8
    frame = WALKS.assign(date=DAYS[days], target=np.where(np.sin(days) > noise * np.cos(np.arange(400)), "up", "down"))
    data = table(save(frame))
    assert data.feature_names == tuple("abcdef")
    assert held_out_whole(data, days)


def test_a_target_that_does_not_follow_the_dates_needs_no_stretches(save, design):
    frame = WALKS.assign(date=DAYS, target=np.random.default_rng(1).normal(size=400))
    assert design(table(save(frame))).groups is None


@pytest.mark.parametrize(
    "times",
    [
        43831 + np.arange(400),
        43831 + UNEVEN,
        DAYS.strftime("%Y%m%d"),
        1_600_000_000 + UNEVEN,
        UNEVEN / 8,
        1980 + np.arange(400) // 10,
    ],
)
@pytest.mark.parametrize("style", [{}, {"sep": ";", "decimal": ","}])
def test_times_that_are_numbers(tmp_path, in_stretches, times, style):
    WALKS.assign(t=times).to_csv(tmp_path / "a.csv", index=False, **style)
    assert in_stretches(table(tmp_path / "a.csv"), np.arange(400))


@pytest.mark.parametrize("kind", ["table", "signals"])
@pytest.mark.parametrize(
    ("subject", "y"),
    [
        (ROWS // 6, CLASSES),
        (ROWS // 20, CLASSES),
        (np.repeat(["S1", "S2", "S3", "S4"], 30), CLASSES),
        (ROWS // 15, ROWS // 60),
        (np.repeat(list("abcdefgh"), 15), ROWS // 60),
    ],
)
def test_subjects_with_several_rows_are_held_out_whole(load, design, held_out_whole, kind, subject, y):
    data = load("subject", subject, y, kind)
    assert data.groups is None
    assert "subject" in (*data.clues, *design(data).left_out)
    assert held_out_whole(data, subject)


@pytest.mark.parametrize("y", [CLASSES, CLASSES[ROWS // 3]])
@pytest.mark.parametrize("name", ["patient_nbr", "pid", "USUBJID", "animal", "MRN", "name", "id", "hadm_id"])
def test_subjects_whose_rows_are_alike_are_found_under_any_heading(load, held_out_whole, name, y):
    assert held_out_whole(load(name, SUBJECTS, y, features=TRAITS), SUBJECTS)


@pytest.mark.parametrize("name", ["id", "record_id", "PatientID", "participant"])
def test_a_heading_spares_an_identifier_the_proof(load, held_out_whole, name):
    data = load(name, SUBJECTS)
    assert data.feature_names == tuple(NOISE)
    assert held_out_whole(data, SUBJECTS)


@pytest.mark.parametrize("name", ["lipid", "fluid", "acid", "number_of_visits", "PT", "persons"])
def test_names_that_only_resemble_identifiers_stay(load, design, name):
    data = load(name, SUBJECTS)
    assert (name in data.feature_names, design(data).groups) == (True, None)


def test_an_ignored_column_still_keeps_its_subjects_together(load, held_out_whole):
    assert held_out_whole(load("who", SUBJECTS, features=TRAITS, ignore="who"), SUBJECTS)


def test_patients_are_whole_beside_their_doctors_and_records(save, held_out_whole):
    frame = NOISE.assign(doctor_id=ROWS % 12, record_id=ROWS // 2, patient_id=ROWS // 6, y=CLASSES[ROWS // 6])
    assert held_out_whole(table(save(frame)), frame.patient_id)


def test_codes_group_unless_their_order_explains_the_classes(load, design, held_out_whole):
    assert held_out_whole(load("akte", SUBJECTS, CLASSES[ROWS // 3]), SUBJECTS)
    doses = np.random.default_rng(0).permutation(SUBJECTS)
    assert design(load("dose", doses, doses // 200_000 % 2)).groups is None


def test_codes_of_subjects_in_regression(save, design, held_out_whole):
    rng, rows = np.random.default_rng(0), np.arange(400) % 40
    frame = pd.DataFrame({"badge": rng.permutation(900)[rows], "x": rng.normal(size=400)})
    noise = rng.normal(0, 0.05, 400)
    assert held_out_whole(table(save(frame.assign(y=rng.normal(size=40)[rows] + noise))), frame.badge)
    assert design(table(save(frame.assign(y=frame.badge / 100 + noise)))).groups is None


def test_copies_under_other_identifiers(people, save, design):
    path = save(pd.concat([people, people[:3].assign(**{"Patient ID": [97, 98, 99]})]))
    assert design(table(path)).groups.tolist() == [*range(40), 0, 1, 2]
    assert design(table(path, group_copies=False)).groups is None


def test_given_groups_and_test_rows_stand_with_a_caution_about_copies(save, design):
    frame = pd.concat([NOISE.assign(y=CLASSES)] * 2).assign(site=np.arange(240) // 40)
    grouped = table(save(frame), groups="site")
    assert design(grouped).groups.tolist() == frame.site.tolist()
    split = table(save(frame[:200]), test_path=save(frame[200:], "test.csv"), ignore="site")
    assert split.test_mask.tolist() == [False] * 200 + [True] * 40
    for data in (grouped, split):
        assert "same features as an earlier one" in " ".join(design(data).cautions())
