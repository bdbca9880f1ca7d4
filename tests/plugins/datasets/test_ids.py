"""A file's own names of its rows reach the predictions of select and of apply."""

import numpy as np
import pandas as pd
import pytest

from evosift import make
from evosift_plugins.datasets.sources.signals import read_signals
from evosift_plugins.datasets.sources.table import read_table

N = 40
NUMBERS = np.random.default_rng(0).permutation(900)[:N] + 3
NAMES = [f"S{number}" for number in NUMBERS]
LABELLED = np.arange(N) % 7 != 2


def table():
    values = pd.DataFrame(np.random.default_rng(1).normal(size=(N, 8)).round(3), columns=[f"v{n}" for n in range(8)])
    return values.assign(label=np.where(LABELLED, np.tile(["a", "b"], N // 2), None))


def check(path, ids, kind="table", **options):
    data = make("dataset", kind, path=path, **options)
    rows = {"table": read_table, "signals": read_signals}[kind](data.layout, path=path)
    assert data.X.shape[1] == 8
    assert data.ids.tolist() == np.array(ids, str)[LABELLED].tolist()
    assert rows.ids.tolist() == np.array(ids, str).tolist()
    return rows


@pytest.mark.parametrize("kind", ["table", "signals"])
@pytest.mark.parametrize("heading", ["id", "ID", "sample_id", "patient", "rownames", ""])
@pytest.mark.parametrize(
    "ids",
    [NAMES, NUMBERS, np.sort(NUMBERS), np.arange(N) + 1, [f"{n:05}" for n in NUMBERS], NUMBERS + 2**60],
    ids=["words", "numbers", "with gaps", "count", "zeros", "long"],
)
def test_a_column_of_ids(kind, heading, ids, tmp_path):
    table().set_axis(pd.Index(ids, name=heading)).to_csv(tmp_path / "rows.csv")
    assert check(tmp_path / "rows.csv", ids, kind).groups is None


def test_r_leaves_the_heading_of_its_row_names_out(tmp_path):
    table().set_axis(NAMES).to_csv(tmp_path / "rows.csv", index_label=False, na_rep="NA")
    check(tmp_path / "rows.csv", NAMES)


def test_an_identifier_goes_before_a_count_and_free_text(tmp_path):
    table().assign(remark=[f"seen on day {n}" for n in NUMBERS], sample_id=NAMES).to_csv(tmp_path / "rows.csv")
    check(tmp_path / "rows.csv", NAMES)


@pytest.mark.parametrize("name", [None, "sample"])
def test_a_parquet_index(name, tmp_path):
    table().set_axis(pd.Index(NAMES, name=name)).to_parquet(tmp_path / "rows.parquet")
    check(tmp_path / "rows.parquet", NAMES)


def test_a_transposed_table(tmp_path):
    table().set_axis(NAMES).T.to_csv(tmp_path / "genes.csv", index_label="gene")
    check(tmp_path / "genes.csv", NAMES, transpose=True)


def test_a_test_file_without_ids_gets_none_invented(tmp_path):
    table().assign(id=NUMBERS).to_csv(tmp_path / "train.csv", index=False)
    table().to_csv(tmp_path / "test.csv", index=False)
    data = make("dataset", "table", path=tmp_path / "train.csv", test_path=tmp_path / "test.csv")
    assert data.ids.tolist() == [*map(str, NUMBERS[LABELLED]), *[""] * LABELLED.sum()]


@pytest.mark.parametrize(("heading", "options"), [("patient_id", {}), ("ward", {"groups": "ward"})])
def test_new_rows_keep_the_training_files_groups(heading, options, tmp_path):
    table().assign(sample_id=NAMES, **{heading: NUMBERS[np.arange(N) // 2]}).to_csv(tmp_path / "rows.csv", index=False)
    groups = check(tmp_path / "rows.csv", NAMES, **options).groups
    assert (groups[::2].tolist(), len(set(groups))) == (groups[1::2].tolist(), N // 2)
