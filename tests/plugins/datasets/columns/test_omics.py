"""Genes in rows, and the labels in a second file."""

import numpy as np
import pandas as pd
import pytest

from evosift import InputError, make


def table(path, **options):
    return make("dataset", "table", path=path, **options)


@pytest.fixture
def genes():
    rng = np.random.default_rng(0)
    values = (rng.normal(8, 2, (300, 1)) + rng.normal(0, 0.5, (300, 12))).round(2)
    return pd.DataFrame(values, pd.Index([f"g{i}" for i in range(300)], name="gene"), [f"s{i}" for i in range(12)])


@pytest.fixture
def samples(genes):
    return pd.DataFrame({"age": np.arange(12) ** 2 % 50 + 20.5, "file": genes.columns, "status": ["ill", "ok"] * 6})


def test_samples_are_joined_by_name_and_the_unmatched_are_named(genes, samples, save, read_new):
    other = pd.DataFrame({"age": [1], "file": ["s99"], "status": ["ok"]})
    metadata = save(pd.concat([samples[:0:-1], other], ignore_index=True).to_csv(), "samples.csv")
    path = save(genes.assign(about="a kinase").to_csv(sep="\t"), "genes.tsv")
    data = table(path, transpose=True, metadata=metadata, target="status")
    np.testing.assert_array_equal(data.X, genes.T[1:])
    assert data.feature_names == tuple(genes.index)
    assert (data.y.tolist(), data.ids.tolist()) == (samples.status[1:].tolist(), samples.file[1:].tolist())
    assert {"samples.csv lacks 1 sample: s0.", "genes.tsv lacks 1 sample: s99."} <= set(data.notes)

    rows = read_new("table", data, save(genes[::-1].to_csv()), metadata=metadata)
    np.testing.assert_array_equal(rows.X, genes.T)
    assert (rows.ids.tolist(), rows.y.tolist()) == (samples.file.tolist(), data.y.tolist())
    assert read_new("table", data, save(genes[["s3"]].to_csv())).X.tolist() == [genes.s3.tolist()]
    with pytest.raises(InputError, match=r"dataset\.transpose=false"):
        read_new("table", data, save(genes.T.to_csv()))
    rows = read_new("table", data, save(genes.T.to_csv()), transpose=False)
    assert (rows.X.tolist(), rows.ids.tolist()) == (genes.T.to_numpy().tolist(), samples.file.tolist())


def test_metadata_are_features_only_if_kept(genes, samples, save):
    options = {"metadata": save(samples[::-1], "samples.csv"), "target": "status"}
    for path, more in [(save(genes.to_csv(), "a.csv"), {"transpose": True}), (save(genes.T.to_csv(), "b.csv"), {})]:
        np.testing.assert_array_equal(table(path, **options, **more).X, genes.T)
        np.testing.assert_array_equal(table(path, keep="age", **options, **more).X[:, -1], samples.age)


def test_a_row_may_hold_the_labels(genes, samples, save):
    text = genes.to_csv() + f"class,{','.join(samples.status)}\n"
    data = table(save(text), transpose=True)
    np.testing.assert_array_equal(data.X, genes.T)
    assert data.y.tolist() == samples.status.tolist()


def test_the_names_of_the_genes_may_come_last(genes, samples, save):
    path = save(genes.assign(gene=genes.index))
    data = table(path, transpose=True, metadata=save(samples, "samples.csv"), target="status")
    assert (data.feature_names, data.X.tolist()) == (tuple(genes.index), genes.T.to_numpy().tolist())


def test_samples_called_by_numbers(genes, samples, save):
    path = save(genes.set_axis([f"{i + 1:03d}" for i in range(12)], axis=1).to_csv())
    metadata = samples.assign(file=np.arange(12) + 1)[::-1].reset_index(drop=True).to_csv()
    data = table(path, transpose=True, metadata=save(metadata, "samples.csv"), target="status")
    assert data.y.tolist() == samples.status.tolist()


def test_joins_in_doubt_are_refused(genes, samples, save):
    path = save(genes.to_csv())
    for metadata, options, cause in [
        (samples, {"transpose": None}, "set dataset.transpose=true"),
        (samples, {"target": None}, "dataset.target"),
        (samples.assign(file=samples.file + ".CEL"), {}, "No column of samples.csv.*such as s0, s1"),
        (pd.concat([samples, samples[2:3]]), {}, "several rows for 'file' s2"),
        (samples.assign(twin=samples.file[::-1].to_numpy()), {}, "could be joined by"),
    ]:
        with pytest.raises(InputError, match=cause):
            table(path, metadata=save(metadata, "samples.csv"), **{"transpose": True, "target": "status"} | options)
    with pytest.raises(InputError, match=r"dataset\.metadata"):
        table(path, transpose=True)


GENES_IN_ROWS = {
    "plain": lambda f: f,
    "few unrelated genes": lambda f: f[:40].sub(f[:40].mean(axis=1), axis=0),
    "counts": lambda f: (2**f * np.linspace(1, 2, 12)).astype(int),
    "samples called by words": lambda f: f.set_axis([*"abcdefghijkl"], axis=1),
    "genes called by numbers": lambda f: f.set_axis(f.index.str[1:].astype(int) * 7),
    "a description": lambda f: f.assign(about="a kinase").iloc[:, ::-1],
    "a flag after each": lambda f: pd.concat(
        [part for name in f for part in (f[name], (f[name] > 8).map({True: "P", False: "A"}).rename("call"))], axis=1
    ),
}


@pytest.mark.parametrize("how", GENES_IN_ROWS)
@pytest.mark.parametrize("target", [None, "status"])
def test_genes_in_rows_are_refused(genes, save, how, target):
    with pytest.raises(InputError, match=r"dataset\.transpose=true"):
        table(save(GENES_IN_ROWS[how](genes).to_csv()), target=target)


ORDINARY = {
    "a target of its own name": lambda f: f.rename(columns={"s11": "final"}),
    "a target on its own scale": lambda f: f.assign(s11=f.s11 * 20),
    "classes last": lambda f: f.assign(s11=np.arange(300) % 2),
    "answers on one scale": lambda f: (f // 3).astype(int),
    "a series": lambda f: f.set_axis(pd.date_range("2020", periods=300)),
    "years": lambda f: f.set_axis(range(2000, 2012), axis=1),
    "numbered rows of noise": lambda f: f.sub(f.mean(axis=1), axis=0).reset_index(drop=True),
}


@pytest.mark.parametrize("how", ORDINARY)
def test_ordinary_tables_are_not(genes, save, how):
    assert table(save(ORDINARY[how](genes).to_csv())).X.shape == (300, 11)


@pytest.mark.parametrize("options", [{"target": "s11"}, {"target": -1}, {"transpose": False}])
def test_the_user_has_the_last_word(genes, save, options):
    assert table(save(genes.to_csv()), **options).y.tolist() == genes.s11.tolist()


def test_a_published_pair(real_data):
    path, metadata = real_data / "genes/gse5859_expr.tsv.gz", real_data / "genes/gse5859_meta.csv"
    with pytest.raises(InputError, match=r"dataset\.transpose"):
        table(path)
    data = table(path, transpose=True, metadata=metadata, target="group")
    expected = pd.read_csv(path, sep="\t", index_col=0).T
    np.testing.assert_array_equal(data.X, expected)
    assert data.y.tolist() == pd.read_csv(metadata, index_col="filename").group[expected.index].tolist()
