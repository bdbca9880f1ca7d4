"""What a file says about itself stands."""

import gzip

import numpy as np
import pandas as pd
import pytest

from evosift import InputError, make

X = np.random.default_rng(0).normal(size=(24, 6)).round(3)


def table(path, **options):
    return make("dataset", "table", path=path, **options)


def arff(levels, labels):
    rows = "".join(f"{x},{label}\n" for x, label in zip(X[:, 0], np.resize(labels, 24), strict=True))
    return f"@attribute x real\n@attribute kind {{{levels}}}\n@data\n{rows}"


@pytest.mark.parametrize("levels", ["hid,hId,hid.", "1,2,3,4,5,U", "1,01,1.0", "NA,EU", "'?',T", "0.5,1.5", "5%,10%"])
def test_declared_classes_stand(save, read_new, levels):
    path = save(arff(levels, levels.split(",")), "a.arff")
    expected = np.resize(levels.replace("'", "").split(","), 24).tolist()
    data = table(path)
    assert data.task == "classification"
    assert data.y.tolist() == read_new("table", data, path).y.tolist() == expected


def test_a_declared_level_that_training_lacks_is_not_taken_for_another(save, read_new):
    data = table(save(arff("hid,hId,had", ["hid", "had"]), "a.arff"))
    assert set(read_new("table", data, save(arff("hid,hId,had", ["hId"]), "b.arff")).y) == {"hId"}


def test_only_a_bare_question_mark_is_missing(save):
    text = "@attribute a {'?',T}\n@attribute b {1,U}\n@attribute c real\n@attribute y {p,q}\n@data\n"
    path = save(text + "'?',1,NA,p\n?,1,2,q\nT,U,3,p\n", "a.arff")
    assert table(path).X.astype(object).fillna("-").to_dict("list") == {
        "a": ["?", "-", "T"],
        "b": ["1", "1", "U"],
        "c": ["-", 2, 3],
    }
    assert table(path, missing="?").X["a"].fillna("-").tolist() == ["-", "-", "T"]


@pytest.mark.parametrize(
    "rows",
    [
        "1,'u v',p,{2}\n3,w,q\n5,w,p, { 0.5 }",
        "1\t'u v'\tp\t{2}\n3\tw\tq\n5,w\tp {0.5}",
        "1,'u v',p,{2}%it's, odd\n% a line\n3,w,q% more\n5,w,p,{0.5} % last",
        "{0 1}, {2}\n{0 3,1 w,2 q}\n{0\t5\t1\tw},{0.5}",
    ],
)
@pytest.mark.parametrize("name", ["a.arff", "a.arff.gz"])
def test_arff_weights_tabs_and_comments(save, rows, name):
    text = f"@attribute\ta\treal% note\n@attribute b {{'u v'\tw}}\n@attribute y {{p,q}}\n@data\n{rows}"
    data = table(save(gzip.compress(text.encode()) if name.endswith("gz") else text, name))
    assert data.X.to_dict("list") == {"a": [1, 3, 5], "b": ["u v", "w", "w"]}
    assert (data.y.tolist(), data.weights.tolist()) == (["p", "q", "p"], [2, 1, 0.5])


@pytest.mark.parametrize(
    ("tag", "labels", "task"),
    [
        ("@targetLabel true", [1, 2, 3], "regression"),
        ("@classLabel true Walk walk", ["Walk", "walk"], "classification"),
    ],
)
def test_a_ts_file_says_what_its_labels_are(save, tag, labels, task):
    y = np.resize(labels, 24).tolist()
    rows = "".join(f"{','.join(map(str, row))}:{label}\n" for row, label in zip(X, y, strict=True))
    data = make("dataset", "signals", path=save(f"{tag}\n@data\n{rows}", "a.ts"))
    assert (data.task, data.y.tolist()) == (task, y)


@pytest.mark.parametrize("kind", ["table", "signals"])
def test_a_ucr_file_has_its_label_first(save, kind):
    rows = np.column_stack([np.arange(24) % 3, X, np.arange(24) // 12])
    data = make(
        "dataset", kind, path=save(pd.DataFrame(rows).to_csv(sep="\t", header=False, index=False), "A_TRAIN.tsv")
    )
    assert data.y.tolist() == rows[:, 0].tolist()
    np.testing.assert_array_equal(data.X, rows[:, 1:])


@pytest.mark.parametrize("name", [None, "depth"])
def test_a_parquet_index_names_the_rows_and_is_no_feature(tmp_path, read_new, name):
    frame = pd.DataFrame({"y": [0, 1] * 12, "a": X[:, 1]}, index=pd.Index(X[:, 0], name=name))
    frame.to_parquet(path := tmp_path / "a.parquet")
    data = table(path, target=0 if name is None else 1)
    assert (data.feature_names, data.target_name) == (("a",), "y")
    assert data.ids.astype(float).tolist() == read_new("table", data, path).ids.astype(float).tolist() == [*X[:, 0]]
    if name:
        assert table(path, target="y", keep=name).feature_names == (name, "a")


def test_parquet_categories_stand(tmp_path):
    pd.DataFrame({"a": X[:, 0], "y": pd.Categorical(["Aab", "aab"] * 12)}).to_parquet(tmp_path / "a.parquet")
    assert table(tmp_path / "a.parquet").y.tolist() == ["Aab", "aab"] * 12


def test_a_ts_file_is_no_table(save):
    with pytest.raises(InputError, match="dataset=signals"):
        table(save("@data\n1,2:a\n", "a.ts"))


@pytest.mark.parametrize(
    ("name", "n_classes"), [("everyday/vowel.arff", 11), ("everyday/anneal.arff", 5), ("ucr/Beef/Beef_TRAIN.tsv", 5)]
)
def test_public_files(real_data, name, n_classes):
    assert len(set(table(real_data / name).y)) == n_classes
