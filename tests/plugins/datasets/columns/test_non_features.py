"""Columns that cannot be features become clues, and their honest neighbours stay."""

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
    assert "a copy of the target: again" in " ".join(data.notes)
    kept = load("again", column, y, keep="again")
    assert (kept.feature_names[-1], kept.keep, kept.clues) == ("again", ("again",), {})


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
        *((name, SCATTERED) for name in ("id", "sample_id", "userId", "Patient no")),
        ("n", ROWS / 50),
        ("n", ROWS % 40 / 50),
        ("n", RNG.permutation(ROWS) + 7),
    ],
)
def test_identifiers_are_left_out(load, kind, name, column):
    data = load(name, column, kind=kind)
    np.testing.assert_array_equal(data.X, NOISE)
    np.testing.assert_equal(data.clues, {name: column})


@pytest.mark.parametrize("kind", ["table", "signals"])
def test_a_clock_amid_the_columns(save, kind):
    frame = NOISE.assign(y=CLASSES)
    frame.insert(4, "elapsed", ROWS / 50)
    np.testing.assert_array_equal(make("dataset", kind, path=save(frame)).X, NOISE)


def test_an_uneven_clock_is_no_sample_but_a_study_judges_it_in_a_table(load, design):
    times = np.random.default_rng(0).integers(1, 9, N).cumsum()
    np.testing.assert_array_equal(load("t8", times, kind="signals").X, NOISE)
    assert design(load("t8", times)).left_out == ("t8",)
    assert design(load("t8", times, keep="t8")).left_out == ()


def test_a_short_file_loses_its_row_numbers(save):
    frame = NOISE[:12].assign(no=ROWS[:12] + 1, y=ROWS[:12] % 2)
    assert list(make("dataset", "table", path=save(frame)).clues) == ["no"]


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%y", "%d %b %Y", "%d.%m.%Y %H:%M"])
def test_dates_that_repeat_are_no_categories(load, form):
    dates = pd.date_range("2021-03-09", periods=8).strftime(form)[ROWS % 8]
    assert load("seen", dates).clues["seen"].tolist() == dates.tolist()


def test_clues_cover_the_test_rows_and_honour_missing_marks(save):
    frame = NOISE.assign(id=2**60 + SCATTERED, ward=np.where(ROWS % 9, ROWS % 4, -9), town=["a", "b"] * 60, y=CLASSES)
    test_path = save(frame[100:].drop(columns="town"), "test.csv")
    data = make("dataset", "table", path=save(frame[:100]), test_path=test_path, ignore="ward,town", missing=-9)
    assert data.clues["id"].tolist() == frame.id.tolist()
    np.testing.assert_array_equal(data.clues["ward"], frame.ward.replace(-9, np.nan))
    assert pd.Series(data.clues["town"]).fillna("").tolist() == [*frame.town[:100], *[""] * 20]


@pytest.mark.parametrize(("name", "column"), [("NO", SCATTERED % 60), ("dose", ROWS % 8), ("pay", np.sort(SCATTERED))])
def test_whole_numbers_that_identify_nothing_stay(load, name, column):
    assert name in load(name, column).feature_names


def test_a_few_rows_of_counts_are_not_taken_for_shuffled_identifiers(tmp_path):
    X = np.random.default_rng(0).integers(12, size=(10, 5000))
    np.savez(tmp_path / "a.npz", X=X, y=np.arange(10) % 2)
    np.testing.assert_array_equal(make("dataset", "table", path=tmp_path / "a.npz").X, X)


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


def test_one_huge_target_gets_a_note_and_makes_no_column_a_leak(save):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"street": rng.choice([f"road {i}" for i in range(60)], 400), "y": rng.normal(size=400)})
    frame.loc[0] = "the manor", 99999999
    data = make("dataset", "table", path=save(frame.assign(x=rng.normal(size=400))), target="y")
    assert data.feature_names == ("street", "x")
    assert "One value of the target, 99999999," in " ".join(data.notes)
    assert "49 commonest categories count as one in: street" in " ".join(data.notes)
