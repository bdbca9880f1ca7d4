import numpy as np
import pandas as pd
import pytest
from sklearn.base import is_regressor
from sklearn.datasets import load_diabetes

from evosift import EvolutionarySelector, InputError, make


def table(path, **options):
    return make("dataset", "table", path=path, **options)


def said(data):
    return " ".join(data.notes)


def noise(n, **columns):
    return pd.DataFrame({"x": np.random.default_rng(0).normal(size=n), **columns})


def test_columns_by_name_or_position(people, save):
    path = save(people)
    by_name = table(path, target="CITY ", groups="age", ignore="größe_cm,Outcome")
    by_position = table(path, target=-2, groups=1, ignore=[2, "5"])
    assert by_name.fingerprint() == by_position.fingerprint()
    assert (by_name.feature_names, by_name.target_name) == (("Income",), "City")
    assert by_name.X.dtype == np.float64
    assert by_name.groups.astype(int).tolist() == people.Age.tolist()


def test_target_by_default(people, save):
    assert "'Outcome', the last column" in said(table(save(people)))
    assert table(save(people.rename(columns={"City": "Class"}))).target_name == "Class"
    assert table(save(people), groups="Outcome").target_name == "City"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "Outcom"}, "Did you mean 'Outcome'"),
        ({"ignore": 6}, "from 0 to 5"),
        ({"target": "Age", "groups": "Age"}, "also in dataset.groups"),
        ({"task": "regression"}, "which is no number"),
        ({"target": "Income", "task": "classification"}, "too many to be classes"),
        ({"ignore": [1, 2, 3, 4]}, "no column to select from"),
        ({"separator": ";"}, "dataset.separator"),
        ({"encoding": "none"}, "dataset.encoding"),
        ({"test_path": "absent.csv"}, "no file or folder 'absent.csv'"),
    ],
)
def test_bad_options(people, save, options, message):
    with pytest.raises(InputError, match=message):
        table(save(people), **options)


def test_home_folder(people, save, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    save(people, "año [1].csv")
    assert len(table("~/año [1].csv").y) == 40


def test_missing_values_and_what_is_left_out(save):
    text = "a,same,t,empty,y\n?,1,None,,p\n2,1,NA,,q\n-999,,Na,,p\n,1,None,,q\n5,1,?,,p\nx,2,Na,,?\n7,1,Na,,q\n"
    data = table(save(text), missing=-999)
    np.testing.assert_array_equal(data.X["a"], [np.nan, 2, np.nan, np.nan, 5, 7])
    assert data.X["t"].fillna("-").tolist() == ["None", "-", "Na", "None", "-", "Na"]
    assert np.isnan(data.X["t"][1])
    assert "1 row of data.csv without a label" in said(data)
    assert "columns: same, empty" in said(data)


@pytest.mark.parametrize("word", ["about 3", "<0.1", "#DIV/0!", "-", "3 cm"])
@pytest.mark.parametrize("column", [np.sin(np.arange(200)), np.arange(200) // 2 % 2])
def test_a_stray_word_never_makes_categories(save, word, column):
    frame = noise(200, z=column.astype(object), y=["p", "q"] * 100)
    frame.loc[150, "z"] = word
    with pytest.raises(InputError, match=f"row 151 of column 'z' holds '{word}'"):
        table(save(frame))
    assert np.flatnonzero(np.isnan(table(save(frame), missing=word).X[:, 1])).tolist() == [150]
    assert table(save(frame), text="z", keep="z").text_columns == ("z",)


def test_infinity_is_refused_unless_declared_missing(save):
    path = save("a,y\n1.5,p\n-inf,q\n2,q\n")
    with pytest.raises(InputError, match=r"row 2 of column 'a' is infinite.*missing=-inf"):
        table(path)
    assert np.isnan(table(path, missing=-np.inf).X[1, 0])


def test_a_scale_with_a_word_is_categories_and_says_so(save):
    data = table(save(noise(30, doors=["2", "4", "5more"] * 10, genotype=["AA", "Aa", "aa"] * 10, y=[0, 1] * 15)))
    assert data.text_columns == ("doors", "genotype")
    assert data.X["genotype"].nunique() == 3
    assert "Read 'doors' as categories" in said(data)


@pytest.mark.parametrize(
    ("spellings", "n_classes"),
    [("up UP down", 2), ("On on off", 2), ("M m F f", 2), ("Y y N", 2), ("N F f", 3), ("AA Aa aa unknown", 4)],
)
def test_case_counts_in_short_codes_but_not_in_short_words(save, spellings, n_classes):
    labels = np.resize(spellings.split(), 36)
    assert len(set(table(save(noise(36, y=labels))).y)) == n_classes


@pytest.mark.parametrize("tick", ["1", "TRUE", "x"])
def test_a_tick_or_nothing_is_a_feature(save, read_new, tick):
    path = save(noise(30, smokes=[tick, "", ""] * 10, y=[0, 1] * 15))
    data = table(path)
    assert data.X["smokes"].notna().tolist() == [True, False, False] * 10
    assert read_new("table", data, path).X.equals(data.X)


@pytest.mark.parametrize("text", ["code", 1, -2])
def test_codes_read_as_text_keep_their_spelling(save, read_new, text):
    codes = ["250.1", "250.10", "007", "7", "7"] * 6
    path = save(noise(30, code=codes, y=[0, 1] * 15))
    data = table(path, text=text)
    assert data.X["code"].tolist() == read_new("table", data, path).X["code"].tolist() == codes


def test_a_missing_mark_in_single_precision(tmp_path):
    np.savez(tmp_path / "a.npz", X=np.array([[1, 2], [-999.9, 3], [4, 5]], np.float32), y=[0, 1, 0])
    np.testing.assert_array_equal(table(tmp_path / "a.npz", missing=-999.9).X[:, 0], [1, np.nan, 4])


def test_identifiers(save):
    rng = np.random.default_rng(0)
    columns = {
        "count": rng.permutation(60) + 100,
        "sampleId": rng.integers(0, 10**6, 60),
        "name": [f"person {i}" for i in range(60)],
        "acid": rng.integers(0, 10**6, 60),
        "site_id": np.arange(60) % 3,
    }
    path = save(noise(60, **columns, y=np.arange(60) // 30))
    assert table(path).feature_names == ("x", "acid", "site_id")
    assert "free text: sampleId, name" in said(table(path))
    assert "row counters: count" in said(table(path))
    assert "count" in table(path, keep="count").feature_names


@pytest.mark.parametrize("name", ["account_id", "account"])
def test_codes_that_begin_with_a_number_are_identifiers(save, name):
    rng = np.random.default_rng(0)
    codes = [f"{rng.integers(100, 999)}-{''.join(rng.choice(list('ABCDEFGH'), 3))}" for _ in range(60)]
    assert table(save(noise(60, **{name: codes}, y=np.arange(60) % 2))).feature_names == ("x",)


def test_a_column_called_labels_is_the_target(save):
    frame = noise(30, labels=["p", "q"] * 15, z=np.arange(30) / 7)
    assert table(save(frame)).target_name == "labels"
    assert table(save(frame.assign(label=[0, 1, 2] * 10, last=frame.x))).target_name == "label"


def test_na_among_codes_is_a_class_or_no_label_as_the_user_says(save, read_new):
    regions = ["NA"] * 70 + ["EU", "AS"] * 10
    path = save(noise(90, region=regions))
    with pytest.raises(InputError, match=r"'NA' in 70 rows.*dataset.missing=NA.*dataset.text"):
        table(path)
    assert table(path, missing="NA").y.tolist() == regions[70:]
    data = table(path, text="region")
    assert data.y.tolist() == read_new("table", data, path).y.tolist() == regions
    data = table(save(noise(30, y=["yes", "no", "NA"] * 10)))
    assert set(data.y) == {"yes", "no"}
    assert "'NA' in 10 rows, taken for no label" in said(data)


def test_free_text_in_a_long_table(save, held_out_whole):
    n = 12_000
    frame = noise(n, code=[f"c{i}" for i in range(n)], pair=[f"p{i // 1.5}" for i in range(n)], y=np.arange(n) // 3 % 2)
    data = table(save(frame))
    assert (data.feature_names, data.clues["pair"].tolist()) == (("x",), frame.pair.tolist())
    assert held_out_whole(data, frame.pair)
    with pytest.raises(InputError, match=r"'0 cm'"):
        table(save(frame.assign(code=[f"{i} cm" for i in range(n)])))


@pytest.mark.parametrize("labels", [np.arange(20) % 2, np.linspace(0, 1, 20)])
def test_names_that_give_the_target_away_become_groups(save, design, held_out_whole, labels):
    molecule = np.arange(100) // 5
    names = {"molecule": [f"m{i}" for i in molecule], "town": [f"t{i % 13}" for i in range(100)]}
    data = table(save(noise(100, **names, y=labels[molecule])))
    assert design(data).left_out == ("molecule",)
    assert held_out_whole(data, molecule)


def test_another_name_for_the_class_is_left_out_but_groups_nothing(save, design):
    y = np.arange(100) % 20
    data = table(save(noise(100, person=[f"p{i}" for i in y], y=y)))
    assert (data.feature_names, design(data).groups) == (("x",), None)


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (np.linspace(0, 1, 200), "regression"),
        (load_diabetes().target, "regression"),
        (np.random.default_rng(0).integers(18, 80, 2000), "regression"),
        (np.arange(405) % 40 + 1, "classification"),
        (np.arange(200) % 5 / 2 + 2, "regression"),
        (np.random.default_rng(0).integers(0, 101, 1500), "regression"),
        (np.random.default_rng(0).integers(0, 100, 1500), "regression"),
        (np.random.default_rng(0).integers(0, 62, 1500), "classification"),
        (np.arange(1550) % 100, "classification"),
        (np.arange(200) % 2 == 0, "classification"),
    ],
)
def test_task(save, y, task):
    data = table(save(noise(len(y), y=y)))
    assert (data.task, data.scoring) == (task, "r2" if task == "regression" else "accuracy")
    assert (data.y.dtype.kind == "f") == (task == "regression")
    assert is_regressor(EvolutionarySelector().estimator_for(y)) == (task == "regression")


def test_the_task_can_be_overruled(save):
    assert table(save(noise(30, y=np.arange(30) % 3)), task="regression").y.dtype == np.float64
    assert table(save(noise(60, y=np.arange(60) % 15 / 4)), task="classification").y[1] == "0.25"


def test_one_class_is_refused(save):
    with pytest.raises(InputError, match="only the value 'p'"):
        table(save(noise(5, y="p")))


def test_test_file(people, save):
    test = people[25:].iloc[:, ::-1].rename(columns=str.upper).assign(OUTCOME=lambda f: f.OUTCOME + ".")
    data = table(save(people[:25]), test_path=save(test.to_csv(sep=";", decimal=","), "test.csv"))
    assert data.test_mask.tolist() == [False] * 25 + [True] * 15
    assert data.X.equals(table(save(people)).X)
    assert data.y.tolist() == people.Outcome.tolist()


def test_test_rows_choose_no_column(people, save):
    people["late"] = np.arange(40) // 35
    data = table(save(people[:30]), target="Outcome", test_path=save(people[30:], "test.csv"))
    assert "late" not in data.feature_names


def test_fingerprint_sees_text_and_missing_cells(people, save):
    tables = [people, people.replace("Bogotá", "Cali"), people.replace("Bogotá", ""), people.assign(Age=people.Age + 1)]
    assert len({table(save(frame)).fingerprint() for frame in tables}) == 4
    assert table(save(people)).fingerprint() == table(save(people.to_csv(sep=";"))).fingerprint()


def test_new_rows_are_matched_by_name(people, save, read_new):
    data = table(save(people))
    new = people.iloc[::-1, ::-1].drop(columns="Outcome").rename(columns=str.upper).assign(extra="?!")
    rows = read_new("table", data, save(new.assign(CITY=new.CITY.str.lower())))
    assert rows.X.equals(data.X[::-1].reset_index(drop=True))
    assert (rows.ids.tolist(), rows.y) == (people["Patient ID"].tolist()[::-1], None)
    assert read_new("table", data, save(people[:1])).y.tolist() == [people.Outcome[0]]
    with pytest.raises(InputError, match="lacks the columns 'Age', 'City'"):
        read_new("table", data, save(new.drop(columns=["AGE", "CITY"])))


def test_every_new_row_is_kept(people, save, read_new):
    text = "Age,Größe cm,Income,City,Outcome\n1,2,3,Cali,\n?,?,?,?,?\n1,2,3,Cali,well\n"
    rows = read_new("table", table(save(people)), save(text))
    assert rows.X.isna().sum(axis=1).tolist() == [0, 4, 0]
    assert (rows.ids.tolist(), rows.y.tolist(), rows.labelled.tolist()) == ([1, 2, 3], ["well"], [2])
    assert "no 'City' of 'Cali'" in said(rows)


def test_new_rows_and_test_rows_that_cannot_work_get_a_note(people, save, read_new):
    people["tick"] = ["x", ""] * 20
    path = save(people, "train.csv")
    for change, note in [
        ({"Age": ""}, "new.csv has no value of 'Age':"),
        ({"City": "?", "tick": ""}, "new.csv has no value of 'City':"),
        ({"City": "Cali"}, "no 'City' of 'Cali'"),
    ]:
        new = save(people.assign(**change), "new.csv")
        assert note in said(read_new("table", table(path, target="Outcome"), new))
        assert note in said(table(path, target="Outcome", test_path=new))
    assert not read_new("table", table(path, target="Outcome"), path).notes


@pytest.mark.parametrize(("name", "options"), [("patient_id", {}), ("family", {"groups": "family"})])
def test_groups_name_new_rows_that_have_no_other_identifier(save, read_new, name, options):
    frame = noise(60, **{name: [f"{i // 3:03d}" for i in range(60)]}, y=np.arange(60) % 2)
    assert read_new("table", table(save(frame), **options), save(frame)).ids.tolist() == frame[name].tolist()
    frame.insert(0, "sample_id", [f"s{i}" for i in range(60)])
    assert read_new("table", table(save(frame), **options), save(frame)).ids.tolist() == frame.sample_id.tolist()


def test_a_column_that_differs_in_case_does_not_stand_in_for_another(save, read_new):
    data = table(save("T,t,y\n1,2,p\n3,5,q\n"))
    with pytest.raises(InputError, match="lacks the column 'T'"):
        read_new("table", data, save("t,y\n1,p\n"))


def test_new_rows_without_a_header_go_by_position(save, read_new):
    data = table(save("p,7,1.5,2\nq,7,2.5,1\np,7,3.5,8\n"), target=0)
    for text in ("q,7,9.5,3\n", "7,9.5,3\n", "9.5,3\n", "a,b,c\n7,9.5,3\n"):
        assert read_new("table", data, save(text)).X.tolist() == [[9.5, 3]]
    with pytest.raises(InputError, match="has 5 columns"):
        read_new("table", data, save("1,2,9,4,5\n"))


def test_new_arrays_need_no_labels(tmp_path, read_new):
    X = np.random.default_rng(0).normal(size=(8, 3))
    np.savez(tmp_path / "a.npz", X=X, y=np.arange(8) % 2)
    np.savez(tmp_path / "b.npz", X=X[:1])
    data = table(tmp_path / "a.npz")
    assert read_new("table", data, tmp_path / "b.npz").X.tolist() == X[:1].tolist()
    assert read_new("table", data, tmp_path / "a.npz").y.tolist() == data.y.tolist()


def test_breast_cancer(save, read_new):
    data = make("dataset", "breast_cancer")
    assert (data.X.shape, (data.y == "malignant").sum()) == ((569, 30), 212)
    rows = read_new(
        "breast_cancer", data, save(pd.DataFrame(data.X, columns=data.feature_names).assign(diagnosis=data.y))
    )
    np.testing.assert_allclose(rows.X, data.X)
    assert rows.y.tolist() == data.y.tolist()


@pytest.mark.parametrize(
    ("labels", "task", "guessed"),
    [
        ([1, 2, 3] * 20, None, True),
        (range(60), None, True),
        ([1, 2, 3] * 20, "classification", False),
        (np.arange(60) / 7, None, False),
        ("ab" * 30, None, False),
    ],
)
def test_only_whole_numbers_leave_the_task_a_guess(tmp_path, labels, task, guessed):
    path = tmp_path / "table.csv"
    pd.DataFrame({"x": np.random.default_rng(0).normal(size=60), "target": list(labels)}).to_csv(path, index=False)
    assert make("dataset", "table", path=path, task=task).task_is_guessed is guessed
