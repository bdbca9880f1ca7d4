"""Columns that give the target away are left out, and their honest neighbours stay."""

import numpy as np
import pandas as pd
import pytest

from evosift import InputError, make

N = 120
ROWS = np.arange(N)
RNG = np.random.default_rng(0)
CLASSES = RNG.integers(3, size=N)
AMOUNTS = RNG.uniform(1, 9, N).round(2)
SCATTERED = RNG.choice(10**6, N, replace=False)
NOISE = pd.DataFrame(RNG.normal(size=(N, 8)).round(4)).add_prefix("t")


@pytest.fixture
def load(save):
    def load(name, column, y=CLASSES, kind="table", **options):
        return make("dataset", kind, path=save(NOISE.assign(**{name: column, "y": y})), **options)

    return load


@pytest.mark.parametrize(
    ("column", "y"),
    [
        (CLASSES, np.array(["c", "a", "b"])[CLASSES]),
        (np.array(["c", "a", "b"])[CLASSES], CLASSES),
        (np.where(ROWS % 7, CLASSES, np.nan), CLASSES),
        (ROWS % 40 / 2, ROWS % 40),
        (AMOUNTS * 1000, AMOUNTS),
        (-np.log(AMOUNTS), AMOUNTS),
        (AMOUNTS > 5, AMOUNTS),
    ],
)
def test_a_copy_of_the_target_is_left_out(load, column, y):
    data = load("again", column, y)
    assert (data.feature_names, data.groups) == (tuple(NOISE), None)
    assert "'again', a copy of the target" in " ".join(data.notes)
    assert "again" in load("again", column, y, keep="again").feature_names


@pytest.mark.parametrize(
    ("column", "y"),
    [
        (CLASSES == 1, CLASSES),  # Feathers tell birds from the rest.
        (np.where(ROWS == 50, CLASSES + 1, CLASSES) % 3, CLASSES),
        (CLASSES + AMOUNTS / 10, CLASSES),
        (AMOUNTS + NOISE.t0 / 10, AMOUNTS),
        (ROWS < 2, ROWS < 2),  # One of many rare words would match so by chance.
    ],
)
def test_a_strong_feature_stays(load, column, y):
    assert "strong" in load("strong", column, y).feature_names


@pytest.mark.parametrize("kind", ["table", "signals"])
@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("n", np.where(ROWS == 5, np.nan, ROWS)),
        ("n", np.r_[ROWS[:-2], 70, 71]),
        ("n", ROWS % 60 + 1000 * (ROWS // 60)),
        ("n", 1_700_000_000 + 60 * ROWS),
        *((name, SCATTERED) for name in ("MRN", "S.No", "SUBJID", "Patient #", "userid", "Sample code number")),
    ],
)
def test_identifiers_are_left_out(load, kind, name, column):
    np.testing.assert_array_equal(load(name, column, kind=kind).X, NOISE)


@pytest.mark.parametrize(("name", "column"), [("NO", SCATTERED % 60), ("dose", ROWS % 20), ("pay", np.sort(SCATTERED))])
def test_whole_numbers_that_identify_nothing_stay(load, name, column):
    assert name in load(name, column).feature_names


def test_a_few_rows_of_counts_are_not_taken_for_shuffled_identifiers(tmp_path):
    X = np.random.default_rng(0).integers(12, size=(10, 5000))
    np.savez(tmp_path / "a.npz", X=X, y=np.arange(10) % 2)
    np.testing.assert_array_equal(make("dataset", "table", path=tmp_path / "a.npz").X, X)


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
def test_subjects_with_several_rows_become_groups(load, kind, subject, y):
    data = load("subject", subject, y, kind)
    np.testing.assert_array_equal(data.X, NOISE)
    assert data.groups.tolist() == subject.tolist()


SUBJECTS = SCATTERED[ROWS // 3]


@pytest.mark.parametrize("y", [CLASSES, CLASSES[ROWS // 3]])
@pytest.mark.parametrize(
    "name",
    [
        *("patient_nbr", "pid", "PatNo", "PTID", "USUBJID", "RID", "eid", "nhs_number", "hospital_number"),
        *("person", "animal", "MRN", "id", "record_id", "study_id", "hadm_id", "name"),
    ],
)
def test_identifiers_that_repeat_become_groups(load, name, y):
    data = load(name, SUBJECTS, y)
    assert (data.feature_names, data.groups.tolist()) == (tuple(NOISE), SUBJECTS.tolist())


@pytest.mark.parametrize("name", ["lipid", "fluid", "acid", "number_of_visits", "house_number_rooms", "PT", "persons"])
def test_names_that_only_resemble_identifiers_stay(load, name):
    data = load(name, SUBJECTS)
    assert (name in data.feature_names, data.groups) == (True, None)


@pytest.mark.parametrize(
    ("name", "column"),
    [
        ("site_id", ROWS % 12),
        ("admission_type_id", ROWS % 15),
        ("index", ROWS % 60),
        ("ward_id", ROWS % 30 * (ROWS % 2)),
    ],
)
def test_categories_and_row_numbers_group_nothing(load, name, column):
    assert load(name, column).groups is None


def test_the_likeliest_subject_column_groups(save):
    frame = NOISE.assign(doctor_id=ROWS % 12, record_id=ROWS // 2, patient_id=ROWS // 6, y=CLASSES[ROWS // 6])
    data = make("dataset", "table", path=save(frame))
    assert data.groups.tolist() == frame.patient_id.tolist()
    assert "'patient_id', which names subjects" in " ".join(data.notes)


def test_codes_under_any_name_group_unless_their_order_explains_the_classes(load):
    assert load("akte", SUBJECTS, CLASSES[ROWS // 3]).groups.tolist() == SUBJECTS.tolist()
    assert load("akte", SUBJECTS, CLASSES[ROWS // 3], keep="akte").groups is None
    assert load("dose", SUBJECTS, SUBJECTS // 200_000 % 2).groups is None


def test_school_subjects_are_categories(load):
    assert load("subject", ["History", "Maths", "Art"] * 40).text_columns == ("subject",)


def test_a_copy_of_the_label_is_no_sample(load):
    np.testing.assert_array_equal(load("code", CLASSES + 1, kind="signals").X, NOISE)


def test_labels_inside_and_beside_a_matrix(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.column_stack([NOISE, CLASSES]), y=CLASSES)
    np.testing.assert_array_equal(make("dataset", "table", path=tmp_path / "a.npz").X, NOISE)


def test_an_unlikely_target_must_be_named(save, tmp_path):
    frame = NOISE.assign(outcome=CLASSES)
    np.savez(tmp_path / "a.npz", X=NOISE, outcome=CLASSES, day=ROWS % 5)
    for path, doubt in [
        (save(frame.assign(remarks=np.where(ROWS < 4, ["redo", "late"] * 60, "")), "a.csv"), "is mostly empty"),
        (save(frame.assign(id=ROWS), "b.csv"), "identifies the rows"),
        (tmp_path / "a.npz", "is no likelier than 'outcome'"),
    ]:
        with pytest.raises(InputError, match=f"{doubt}: name one with dataset.target"):
            make("dataset", "table", path=path)
        assert make("dataset", "table", path=path, target="outcome").y.tolist() == CLASSES.tolist()


def test_classes_that_only_the_test_rows_have(save):
    path = save(NOISE.assign(y=CLASSES))
    data = make("dataset", "table", path=path, test_path=save((-NOISE).assign(y=CLASSES + 1), "b.csv"))
    assert "No training row has the class 3" in " ".join(data.notes)
    with pytest.raises(InputError, match="classes 3, 4, 5, but the training rows 0, 1, 2"):
        make("dataset", "table", path=path, test_path=save((-NOISE).assign(y=CLASSES + 3), "b.csv"))


def test_codes_of_subjects_in_regression(save):
    rng, rows = np.random.default_rng(0), np.arange(400) % 40
    frame = pd.DataFrame({"badge": rng.permutation(900)[rows], "x": rng.normal(size=400)})
    noise = rng.normal(0, 0.05, 400)
    by_code, by_size = (
        make("dataset", "table", path=save(frame.assign(y=y + noise)))
        for y in (rng.normal(size=40)[rows], frame.badge / 100)
    )
    assert by_code.groups.tolist() == frame.badge.tolist()
    assert by_size.groups is None


def test_one_huge_target_gets_a_note_and_makes_no_column_a_leak(save):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"street": rng.choice([f"road {i}" for i in range(60)], 400), "y": rng.normal(size=400)})
    frame.loc[0] = "the manor", 99999999
    data = make("dataset", "table", path=save(frame.assign(x=rng.normal(size=400))), target="y")
    assert data.feature_names == ("street", "x")
    assert "One value of the target, 99999999," in " ".join(data.notes)
    assert "49 commonest categories count as one in: street" in " ".join(data.notes)
