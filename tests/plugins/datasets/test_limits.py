"""Every reader refuses oversized input from its header, before it spends the memory."""

import struct
import tracemalloc
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pytest
import wfdb
from PIL import Image

from evosift import InputError, make
from evosift.model.pipelines import features_for
from evosift_plugins.datasets import limits


def refusal(name, **options):
    tracemalloc.start()
    try:
        with pytest.raises(InputError) as error:
            make("dataset", name, **options)
        assert tracemalloc.get_traced_memory()[1] < 100e6
    finally:
        tracemalloc.stop()
    return str(error.value)


def npy_header(file, shape):
    np.lib.format.write_array_header_1_0(file, {"descr": "<f8", "fortran_order": False, "shape": shape})


@pytest.mark.parametrize("shape", [(1_000_000, 256), (100_000, 2_560), (2_000, 100_000), (200, 1_000_000)])
def test_ten_times_the_ordinary_is_allowed(shape):
    assert limits.check_size("X", (shape[0], shape[1] + 1)) is None


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_text(save, end):
    path = save(f"{'1.5,' * 999}a{end}" * 60 + f"1,2{end}" * 599_940)
    for name in ("table", "signals"):
        assert "600,000 x 1,000 values (4.8 GB), past the limit of 500,000,000 (4 GB): save" in refusal(name, path=path)


def test_a_large_file_is_judged_by_its_start(save, monkeypatch):
    monkeypatch.setattr(limits, "_SAMPLE_MEGABYTES", 1)
    assert limits.occurrences(save("123456789\n" * 500_000), "\n") == pytest.approx(500_000, rel=1e-4)


def test_one_long_signal_among_many(save):
    path = save("a,1,2\nb,2,1\n" * 3000 + "a" + ",1" * 99_999)
    assert "6,000 x 100,000 values" in refusal("signals", path=path)


def test_numpy_arrays(tmp_path):
    with (tmp_path / "a.npy").open("wb") as file:
        npy_header(file, (10**6, 1000))
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        for name in ("X.npy", "other.npy"):
            with archive.open(name, "w") as file:
                npy_header(file, (10**6, 500))
    for name in ("a.npy", "a.npz"):
        assert "1,000,000,000 values" in refusal("table", path=tmp_path / name)


def test_columns(tmp_path, save):
    np.savez_compressed(tmp_path / "a.npz", X=np.zeros((2, 3_500_000), bool), y=[0, 1])
    assert "3,500,000 columns, past the limit of 2,000,000" in refusal("table", path=tmp_path / "a.npz")
    for separator in ", ":
        path = save((f"0{separator}" * 3_499_999 + "a\n") * 3)
        assert "3,500,000 columns, past the limit of 1,100,000" in refusal("table", path=path)


def test_sparse_arff_counts_as_dense(save):
    path = save("@attribute x real\n" * 10_000 + "@data\n" + "{0 1}\n" * 60_000, "a.arff")
    assert "60,000 x 10,000 values" in refusal("table", path=path)


def test_parquet_and_ts(tmp_path, save, monkeypatch):
    monkeypatch.setattr(limits, "MOST_VALUES", 50)
    pd.DataFrame(np.eye(20, 3), columns=list("abc")).to_parquet(tmp_path / "a.parquet")
    assert "20 x 3 values" in refusal("table", path=tmp_path / "a.parquet")
    assert "60 values" in refusal("signals", path=save("@data\n" + "1,2,3,4\n" * 20, "a.ts"))


def test_workbooks(tmp_path, monkeypatch):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "stray"
    book.save(tmp_path / "a.xlsx")
    assert "17179869184 cells requested, max 100000000)): clear any stray" in refusal("table", path=tmp_path / "a.xlsx")
    monkeypatch.setattr(limits, "MOST_WORKBOOK_BYTES", 1000)
    assert "for a workbook: save the sheet as .csv" in refusal("table", path=tmp_path / "a.xlsx")


def test_text_columns_count_as_the_pipeline_expands_them(save, monkeypatch):
    rng = np.random.default_rng(0)
    columns = {"town": rng.choice([f"town {i}" for i in range(70)], 500), "sex": rng.choice(["f", "m"], 500)}
    path = save(pd.DataFrame(columns | {"x": rng.normal(size=500), "y": rng.choice(["a", "b"], 500)}))
    data = make("dataset", "table", path=path)
    width = features_for(data).fit_transform(data.X).shape[1]
    monkeypatch.setattr(limits, "MOST_VALUES", 10_000)
    assert f"each category of its text, would take 500 x {width} values" in refusal("table", path=path)


@pytest.mark.filterwarnings("error")
def test_images(tmp_path):
    for label in "ab":
        (tmp_path / label).mkdir()
        Image.new("L", (4, 4)).save(tmp_path / label / "1.bmp")
    assert "2 x 20,000 x 20,000 values" in refusal("images", path=tmp_path, size=20_000)
    assert "81,000,000 columns" in refusal("images", path=tmp_path, size=9_000)
    content = bytearray((tmp_path / "a/1.bmp").read_bytes())
    struct.pack_into("<ii", content, 18, 20_000, 20_000)  # The width and the height.
    (tmp_path / "a/2.bmp").write_bytes(content)
    assert "2.bmp has 400,000,000 pixels, past the limit of 178,956,970: shrink" in refusal("images", path=tmp_path)


@pytest.mark.parametrize(("n_samples", "message"), [(10**9, "Record a would take"), (10**6, "20,000 x 1,024")])
def test_records(tmp_path, monkeypatch, n_samples, message):
    monkeypatch.setattr(limits, "MOST_VALUES", 10**7)
    (tmp_path / "a.hea").write_text(f"a 1 360 {n_samples}\na.dat 16 200(0)/mV 16 0 0 0 0 MLII\n")
    marks = wfdb.Annotation("a", "atr", sample_indices=np.arange(20_000) * 50, symbols=["N"] * 20_000)
    wfdb.write_annotations(tmp_path / "a.atr", marks)
    assert message in refusal("mitbih", path=tmp_path, length=1024)


def test_generated_columns():
    assert "30,300,000 columns" in refusal("weak_features", n_rows=10, block_size=300_000)
    assert "lower n_rows or size" in refusal("shapes", size=100_000)
