"""One table, however it is saved, is one dataset."""

import bz2
import datetime
import gzip
import lzma
import unicodedata
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import io, sparse
from sklearn.datasets import dump_svmlight_file

from evosift import InputError, make

FEATURES = ["Age", "Größe cm", "Income", "City"]


def table(path, **options):
    return make("dataset", "table", path=path, **options)


def assert_is(data, people):
    assert data.feature_names == tuple(FEATURES)
    assert data.text_columns == ("City",)
    assert data.X.to_numpy().tolist() == people[FEATURES].to_numpy().tolist()
    assert data.y.tolist() == people["Outcome"].tolist()
    assert data.groups is None


def csv(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


SAVED = {
    "plain": csv,
    "tabs": lambda f: csv(f, sep="\t"),
    "pipes": lambda f: csv(f, sep="|"),
    "spaces": lambda f: csv(f, sep=" "),
    "decimal commas": lambda f: csv(f, sep=";", decimal=","),
    "quoted decimal commas": lambda f: csv(f, decimal=","),
    "thousands commas": lambda f: csv(f.assign(Income=f.Income.map("{:,}".format))),
    "thousands points": lambda f: csv(
        f.assign(Income=[f"{v:_}".replace(".", ",").replace("_", ".") for v in f.Income]), sep=";", decimal=","
    ),
    "byte-order mark": lambda f: csv(f).encode("utf-8-sig"),
    "Windows": lambda f: csv(f, sep=";", decimal=",").replace("\n", "\r\n").encode("cp1252"),
    "UTF-16": lambda f: csv(f, sep="\t").encode("utf-16"),
    "old Mac": lambda f: ("Survey\n\n" + csv(f)).replace("\n", "\r"),
    "decomposed accents": lambda f: unicodedata.normalize("NFD", csv(f)),
    "title": lambda f: "Survey of 2024, second wave\n\n" + csv(f, sep=";"),
    "padded title": lambda f: "Survey,,,,,\n,,,,,\n" + csv(f),
    "sep line": lambda f: "sep=;\n" + csv(f, sep=";"),
    "blank rows": lambda f: csv(f).replace("\n0007", "\n\n  \n,,,,,\n0007") + ",,,,,\n\n",
    "spaces around": lambda f: csv(f).replace(",", " , "),
    "blank margins": lambda f: "".join(f",{line},\n" for line in csv(f).splitlines()),
    "totals": lambda f: csv(f) + "Total,1,2,3,,sick\n",
    "statistics": lambda f: csv(f) + "Mean,1,2,3,,sick\nSD,1,2,3,,sick\n\nTotal,1,2,3,,sick\n",
    "index of pandas": lambda f: f.set_axis(f.index * 7).to_csv(),
    "row names of R": lambda f: f.to_csv(index_label=False),
    "one label in capitals": lambda f: csv(f).replace("well", "WELL", 1),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("how", SAVED)
def test_text_as_people_save_it(people, save, how):
    assert_is(table(save(SAVED[how](people))), people)


@pytest.mark.filterwarnings("error")
def test_workbook_with_a_cover_sheet_and_a_title(people, tmp_path):
    path = tmp_path / "a [1].XLSX"
    with pd.ExcelWriter(path, engine="openpyxl") as book:
        pd.DataFrame({"Read me": ["Data follow"]}).to_excel(book, sheet_name="Cover", index=False)
        people.to_excel(book, sheet_name="Wave 1", index=False, startrow=3, startcol=1)
        book.sheets["Wave 1"]["A1"] = "Survey"
        people[:20].to_excel(book, sheet_name="Wave 2", index=False)
    assert_is(table(path), people)
    assert_is(table(path, sheet="wave2"), people[:20])
    assert_is(table(path, sheet=2), people[:20])
    with pytest.raises(InputError, match="Unknown sheet 'Wave 3'"):
        table(path, sheet="Wave 3")


def test_a_hidden_sheet_is_read_only_by_name(people, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx", engine="openpyxl") as book:
        people[:20].to_excel(book, sheet_name="Draft", index=False)
        people.to_excel(book, sheet_name="Final", index=False)
        book.sheets["Draft"].sheet_state = "hidden"
    assert_is(table(tmp_path / "a.xlsx"), people)
    assert_is(table(tmp_path / "a.xlsx", sheet="Draft"), people[:20])


def test_workbook_with_merged_labels_dates_and_truths(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["x", "ok", "day", "kind"])
    for i in range(6):
        book.active.append([i / 3, i % 2 == 0, datetime.date(2024, 1, 1 + i % 2), "aaabbb"[i]])
    book.active.merge_cells("D2:D4")
    book.save(tmp_path / "a.xlsx")
    data = table(tmp_path / "a.xlsx")
    assert "".join(data.y) == "aaabbb"
    assert data.X[:, 1].tolist() == [1, 0] * 3
    assert data.clues["day"].tolist() == ["2024-01-01", "2024-01-02"] * 3


@pytest.mark.parametrize("name", ["sample.ods", "sample.xls"])  # Made-up rows: no kept-up library writes these.
def test_opendocument_and_old_excel(name):
    data = table(Path(__file__).with_name(name))
    assert data.X.to_dict("list") == {"Größe cm": [170.5, 181, 165.25, 158], "City": ["Ulm", "Köln"] * 2}
    assert data.y.tolist() == ["ill", "well", "well", "ill"]


def test_parquet(people, tmp_path):
    people.astype({"City": "category", "Age": "Int64"}).set_index("Patient ID").to_parquet(tmp_path / "a.parquet")
    assert_is(table(tmp_path / "a.parquet"), people)
    gaps = pd.DataFrame({"n": [1, None, 3], "t": ["a", None, "b"], "ok": [True, None, False], "y": [0, 1, 0]})
    gaps.convert_dtypes().to_parquet(tmp_path / "b.parquet")
    data = table(tmp_path / "b.parquet")
    assert data.text_columns == ("t",)
    assert data.X.isna().to_numpy().tolist() == [[False] * 3, [True] * 3, [False] * 3]


def test_arff(people, save):
    header = (
        "% A comment\n@RELATION people\n@attribute 'Patient ID' string\n@attribute Age integer\n"
        '@ATTRIBUTE "Größe cm" REAL\n@attribute Income numeric\n'
        "@attribute City {Bogotá, 'São Paulo', 'New York'}\n@attribute Outcome{sick,well}\n\n@DATA\n"
    )
    rows = "".join("'a,\\'{}', {},{},{},'{}',{}\n".format(*row) for row in people.to_numpy())
    assert_is(table(save(header + rows, "a.arff")), people)


def test_arff_with_gaps_and_a_stray_word(save):
    path = save(
        "@attribute a real\n@attribute b real\n@attribute c {x,y}\n@data\n1, ?, x\n2,lost,y\n3,4,x\n5,6,?\n0,7,y",
        "a.arff",
    )
    with pytest.raises(InputError, match="row 2 of column 'b' holds 'lost'"):
        table(path)
    data = table(path, missing="lost")
    np.testing.assert_array_equal(data.X, [[1, np.nan], [2, np.nan], [3, 4], [0, 7]])
    assert "".join(data.y) == "xyxy"


def test_arff_with_comments_after_values_and_a_class_called_na(save):
    path = save("@attribute a real\n@attribute c {NA,'5 %'} % {odd}\n@data\n1,NA % it's odd\n2,'5 %'\n4,NA", "a.arff")
    assert table(path).y.tolist() == ["NA", "5 %", "NA"]


def test_sparse_arff_fills_in_zeros_and_first_levels(save):
    text = "@attribute a real\n@attribute b {'x y',z,w}\n@attribute c {no,yes}\n@data\n"
    text += "{0 2,1 z}\n{2 yes}\n{0 ?,1 'w'}\n{0 5}"
    data = table(save(text, "a.arff"))
    np.testing.assert_array_equal(data.X["a"], [2, 0, np.nan, 5])
    assert data.X["b"].tolist() == ["z", "x y", "w", "x y"]
    assert data.y.tolist() == ["no", "yes", "no", "no"]


def test_arrays(tmp_path):
    X, y = np.random.default_rng(0).normal(size=(12, 3)), np.array(["cat", "horse"] * 6)
    subject = np.arange(12) // 3
    io.savemat(tmp_path / "a.mat", {"X": X, "Y": y.astype(object)[:, None], "subject": subject, "rate": 5})
    io.savemat(tmp_path / "b.mat", {"fea": sparse.csc_matrix(X.T), "gnd": y, "subject": subject})
    np.savez(tmp_path / "c.npz", y=y, subject=subject, values=X, feature_names=["a", "b", "c"])
    for name in ("a.mat", "b.mat", "c.npz"):
        data = table(tmp_path / name, groups="subject")
        np.testing.assert_array_equal(data.X, X)
        assert data.y.tolist() == y.tolist()
        assert data.groups.tolist() == subject.tolist()
        assert table(tmp_path / name).X.shape == X.shape
    assert data.feature_names == ("a", "b", "c")


def test_unclear_arrays_are_refused(tmp_path):
    X = np.random.default_rng(0).normal(size=(6, 3))
    for content, message in [
        ({"a": X, "b": X, "y": [0, 1] * 3}, "dataset.variable"),
        ({"X": X, "y": [0, 1] * 2}, "6 rows but y has 4"),
        ({"X": X, "y": np.eye(6, 2)}, "one label for each row"),
        ({"X": X, "y": np.array([{}] * 6)}, "not of objects"),
    ]:
        np.savez(tmp_path / "a.npz", **content)
        with pytest.raises(InputError, match=message):
            table(tmp_path / "a.npz")


@pytest.mark.parametrize(
    "suffix", ["csv", "xlsx", "parquet", "arff", "mat", "npz", "csv.gz", "zip", "arff.xz", "dta", "svm"]
)
@pytest.mark.parametrize("content", [b"", bytes(range(256)), b"a,b\n"])
def test_damaged_files_get_one_line(save, suffix, content):
    with pytest.raises(InputError, match=f"bad.{suffix}") as error:
        table(save(content, f"bad.{suffix}"))
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("text", "names", "n_rows"),
    [
        ("1,5;2,5;a\n0,5;?;b\n3,5;1,5;a\n", ("column_0", "column_1"), 3),
        ("?,2.5,1\n0.5,1,0\n3.5,4,1\n", ("column_0", "column_1"), 3),
        ("2019,2020,2021,kind\n1,5,2,a\n7,3,4,b\n", ("2019", "2020", "2021"), 2),
        ("5,3,9,Class\n1,5,2,a\n7,3,4,b\n", ("5", "3", "9"), 2),
        ("shape,size,kind\nx,s,e\nb,s,p\nx,l,e\nb,l,e\nb,m,p\n", ("shape", "size"), 5),
        ("x,s,e\nb,s,p\nx,l,e\nb,l,e\nb,m,p\n", ("column_0", "column_1"), 5),
        ("7157,672,kind\n" + "0.5,1.5,a\n2.5,0.1,b\n" * 4, ("7157", "672"), 8),
        ("1,2,3,a\n7,3,4,b\n5,9,2,a\n", ("column_0", "column_1", "column_2"), 3),
        ("# a b y\n0.5 2 1\n1.5 1 0\n", ("a", "b"), 2),
        ("a,a,a_2,,y\n1,2,3,5,p\n5,6,7,8,q\n", ("a", "a_3", "a_2", "column_3"), 2),
    ],
)
def test_headers(save, text, names, n_rows):
    data = table(save(text))
    assert (data.feature_names, len(data.y)) == (names, n_rows)


@pytest.mark.parametrize("last", ["outcome", "2024"])
def test_a_header_of_uneven_years(save, last):
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 300, (40, 4)), columns=["2005", "2010", "2018", "2020"])
    data = table(save(frame.assign(**{last: ["up", "down"] * 20 if last == "outcome" else frame["2005"] % 2})))
    assert (data.feature_names, data.target_name, len(data.y)) == (tuple(frame), last, 40)


def test_a_first_row_that_happens_to_rise_is_no_header_even_if_its_class_is_rare(save):
    rows = np.random.default_rng(0).integers(0, 300, (30, 4))
    text = "12,80,95,240,rare\n" + csv(pd.DataFrame(rows).assign(y="common"), header=False)
    assert len(table(save(text)).y) == 31


@pytest.mark.parametrize("how", ["plain", "UTF-16", "old Mac", "Windows"])
@pytest.mark.parametrize(("suffix", "module"), [("csv.gz", gzip), ("txt.BZ2", bz2), ("xz", lzma)])
def test_compressed_text(people, save, how, suffix, module):
    packed = module.compress(save(SAVED[how](people)).read_bytes())
    assert_is(table(save(packed, f"a.{suffix}")), people)
    with pytest.raises(InputError, match=f"Cannot read .*cut.{suffix}"):
        table(save(packed[:-20], f"cut.{suffix}"))


def test_a_zip_of_one_file(people, tmp_path):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("data/people.csv", csv(people))
        archive.writestr("__MACOSX/data/._people.csv", "x")
    assert_is(table(tmp_path / "a.zip"), people)
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.writestr("more.csv", csv(people))
    with pytest.raises(InputError, match="archive of 2 files"):
        table(tmp_path / "a.zip")


@pytest.mark.parametrize(("name", "said"), [("a.sav", "SPSS"), ("a.tar.gz", "unpack"), ("a.xlsx.gz", "unpack")])
def test_what_is_not_read_is_named(save, name, said):
    with pytest.raises(InputError, match=said):
        table(save(b"$FL2", name))


@pytest.mark.parametrize("zero_based", [False, True])
@pytest.mark.parametrize("name", ["a.libsvm", "a9a", "a.txt.gz"])
def test_libsvm(tmp_path, read_new, name, zero_based):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 5)).round(3) * (rng.random((30, 5)) < 0.6), np.resize([1, -1], 30)
    with (gzip.open if name.endswith("gz") else open)(tmp_path / name, "wb") as file:
        dump_svmlight_file(X, y, file, zero_based=zero_based, comment="made up")
    data = table(tmp_path / name)
    np.testing.assert_allclose(data.X, X)
    assert data.y.tolist() == y.tolist()
    X[:, [0, -1]] = 0  # So the new file never mentions them.
    dump_svmlight_file(X, y, str(tmp_path / "new"), zero_based=zero_based)
    np.testing.assert_allclose(read_new("table", data, tmp_path / "new").X, X)


def test_stata(people, tmp_path):
    people.astype({"City": "category"}).rename(columns=lambda name: name.replace(" ", "_")).to_stata(
        tmp_path / "a.dta", write_index=False, version=118, value_labels={"Age": {99: "refused"}}
    )
    data = table(tmp_path / "a.dta")
    assert data.text_columns == ("City",)
    assert data.X.to_numpy().tolist() == people[FEATURES].to_numpy().tolist()
    assert data.y.tolist() == people.Outcome.tolist()


def test_a_quoted_heading_may_follow_a_byte_order_mark_and_span_lines(save):
    data = table(save('"Weight, kg","Height\n(cm)",y\n1,2.5,a\n3,4.5,b\n'.encode("utf-8-sig")))
    assert (data.feature_names, data.X.tolist()) == (("Weight, kg", "Height (cm)"), [[1, 2.5], [3, 4.5]])


@pytest.mark.parametrize("word", ["\N{MINUS SIGN}", "Å", "≥5"])
@pytest.mark.parametrize("n_plain", [2, 80_000])
def test_utf_8_with_a_single_sign_early_or_late(save, word, n_plain):
    assert table(save("x,y\n" + "0.123456,well\n" * n_plain + f"1,{word}\n")).y[-1] == word


def test_points_beside_semicolons_may_be_thousands(save):
    path = save("pay;y\n1.250;a\n900;b\n")
    with pytest.raises(InputError, match=r"'1.250'.*dataset.decimal"):
        table(path)
    assert table(path, decimal="comma").X.tolist() == [[1250], [900]]
    assert table(save("pay;y\n1.250;a\n0.900;b\n")).X.tolist() == [[1.25], [0.9]]


def test_stray_quotes_swallow_no_rows(save):
    lines = ["x,kind,y"] + [f"{i / 7},{'uv'[i % 2]},{i % 3}" for i in range(100)]
    lines[71], lines[91] = '0.5,",1', '0.6,",2'  # Ditto marks.
    with pytest.raises(InputError, match="a quote in data row 71"):
        table(save("\n".join(lines)))
    lines[71], lines[91] = '0.5,"u,\nor v",1', '0.6,"u, v,\nor w",2'
    assert len(table(save("\n".join(lines))).y) == 100


def test_options_overrule_the_guesses(save):
    path = save("Скачано:1:2:3\n7:3:1\n1,234:5:да\n2,345:6:нет\n".encode("cp1251"))
    options = {"separator": ":", "encoding": "cp1251", "skip_rows": 1, "header": True}
    data = table(path, decimal="comma", **options)
    assert (data.feature_names, data.y.tolist()) == (("7", "3"), ["да", "нет"])
    assert data.X[:, 0].tolist() == [1.234, 2.345]
    assert table(path, decimal="point", **options).X[:, 0].tolist() == [1234, 2345]
    with pytest.raises(InputError, match=r"'1,234'.*dataset.decimal"):
        table(path, **options)


@pytest.mark.parametrize("row", [3, 90])
def test_a_row_with_too_many_values_is_refused(save, row):
    lines = ["a,b,y"] + [f"{i / 7},{i % 5},{i % 2}" for i in range(100)]
    lines[row] += ",9"
    with pytest.raises(InputError, match=f"row {row} has 4 values|line {row + 1}, saw 4"):
        table(save("\n".join(lines)))


@given(
    arrays(float, (6, 3), elements=st.floats(-1e12, 1e12, allow_subnormal=False), unique=True),
    st.sampled_from([(",", "."), (";", ","), ("\t", "."), ("\t", ","), (" ", ".")]),
)
def test_numbers_come_back(tmp_path, X, marks):
    frame = pd.DataFrame(X, columns=list("abc")).assign(y=list("pq") * 3)
    frame.to_csv(tmp_path / "a.txt", index=False, sep=marks[0], decimal=marks[1], float_format="%.17e")
    np.testing.assert_allclose(table(tmp_path / "a.txt").X, X, rtol=1e-14)


@pytest.mark.parametrize(
    ("name", "shape", "n_classes", "n_groups"),
    [
        ("files/sonar.csv", (208, 60), 2, None),
        ("files/ionosphere.csv", (351, 33), 2, 350),
        ("files/arrhythmia.data", (452, 262), 13, None),
        ("files/winequality-red.csv", (1599, 11), 6, 1599 - 240),
        ("tables/colon.mat", (62, 2000), 2, None),
        ("tables/ORL.mat", (400, 1024), 40, None),
    ],
)
def test_public_tables(real_data, design, name, shape, n_classes, n_groups):
    data = table(real_data / name)
    assert (data.X.shape, data.X.dtype, data.task) == (shape, np.float64, "classification")
    assert len(set(data.y)) == n_classes
    assert n_groups is None or len(set(design(data).groups)) == n_groups


def test_the_molecules_of_musk_are_held_out_whole(real_data, held_out_whole):
    path = real_data / "files/clean1.data"
    assert held_out_whole(table(path), pd.read_csv(path, header=None)[0])


def test_arff_agrees_with_scipy(real_data):
    rows, _ = io.arff.loadarff(real_data / "files/arrhythmia.arff")
    data = table(real_data / "files/arrhythmia.arff")
    np.testing.assert_array_equal(data.X.T, [rows[name].astype(float) for name in data.feature_names])
    np.testing.assert_array_equal(data.y, rows["class"].astype(int))
