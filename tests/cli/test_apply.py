import json

import numpy as np
import pandas as pd
import pytest

from evosift import load_model
from evosift.cli import main


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """A finished run, and the table that it was made from."""
    folder, rng = tmp_path_factory.mktemp("apply"), np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(5, 2, (80, 3)).round(3), columns=["id", "größe", "noise"])
    table["site"], table["label"] = rng.choice(["a", "b"], 80), np.where(table["größe"] > 5, "high", "low")
    table.to_csv(folder / "train.csv", index=False)
    options = ["classifier=fda", "selector.include=[größe,site]", "selector.max_features=2", "cv=2", "n_jobs=1"]
    main(["dataset=table", f"dataset.path={folder}/train.csv", f"hydra.run.dir={folder}/run", *options])
    return folder / "run", table


def apply(run, folder, table, *more, **form):
    table.to_csv(folder / "new rows.csv", index=False, **form)
    main(["task=apply", f"run={run}", f"dataset.path={folder}/new rows.csv", f"hydra.run.dir={folder}/out", *more])
    return (pd.read_csv(folder / "out" / name) for name in ("predictions.csv", "reduced.csv"))


def test_rows_without_labels_in_another_column_order(run, tmp_path, capsys):
    folder, table = run
    new = table.drop(columns="label").iloc[:, ::-1].assign(noise=np.nan)
    predictions, reduced = apply(folder, tmp_path, new, "dataset.separator=;", sep=";")
    model = load_model(folder)
    assert predictions.predicted.tolist() == model.predict(table).tolist()
    np.testing.assert_allclose(predictions[["probability_high", "probability_low"]], model.predict_proba(table))
    assert reduced.drop(columns="id").to_dict() == table[["größe", "site"]].to_dict()
    assert "accuracy" not in capsys.readouterr().out


def test_the_selected_columns_are_enough(run, tmp_path, capsys):
    folder, table = run
    predictions, _ = apply(folder, tmp_path, table[["site", "größe"]])
    model = load_model(folder)
    np.testing.assert_allclose(predictions[["probability_high", "probability_low"]], model.predict_proba(table))
    np.testing.assert_array_equal(model.predict_proba(table[["site", "größe"]]), model.predict_proba(table))
    assert "'noise'" in capsys.readouterr().out


def test_labels_are_scored(run, tmp_path, capsys):
    folder, table = run
    predictions, _ = apply(folder, tmp_path, table, "dataset=table", "dataset.target=label")
    score = (predictions.predicted == table.label).mean()
    assert score > 0.9
    assert f"accuracy is {score:.3f}" in capsys.readouterr().out
    assert json.loads((tmp_path / "out" / "result.json").read_text(encoding="utf-8"))["score"] == pytest.approx(score)


def test_the_rows_that_have_a_label_are_scored(run, tmp_path, capsys):
    folder, table = run
    labels = table.label.mask(table.index % 4 == 1, "low").mask(table.index % 4 == 0)
    predictions, reduced = apply(folder, tmp_path, table.assign(label=labels))
    assert predictions.true.fillna("").tolist() == reduced.label.fillna("").tolist() == labels.fillna("").tolist()
    score = (predictions.predicted == labels).sum() / 60
    said = capsys.readouterr().out
    assert f"accuracy is {score:.3f}" in said
    assert "Only the 60 row(s)" in said


def test_the_score_counts_rows_by_their_weights(run, tmp_path):
    folder, table = run
    new = table.assign(label=table.label.mask(table.index % 3 == 0, "low"), times=np.arange(80) % 3 + 1.0)
    new.loc[:4, ["label", "times"]] = np.nan
    predictions, _ = apply(folder, tmp_path, new, "dataset.weights=times")
    expected = np.average((predictions.predicted == new.label)[5:], weights=new.times[5:])
    assert json.loads((tmp_path / "out" / "result.json").read_text("utf-8"))["score"] == pytest.approx(expected)


def test_labels_that_the_model_never_saw_get_a_note(run, tmp_path, capsys):
    folder, table = run
    apply(folder, tmp_path, table.assign(label=table.label.mask(table.index < 7, "middle")))
    assert "7 row(s) have a label that the model never saw, such as 'middle'" in capsys.readouterr().out


@pytest.mark.parametrize(("factor", "n_rows", "odd"), [(10, 80, True), (10, 1, True), (0.01, 80, True), (1, 80, False)])
def test_other_units_get_a_note(run, tmp_path, capsys, factor, n_rows, odd):
    folder, table = run
    apply(folder, tmp_path, table.assign(größe=table["größe"] * factor, noise=table.noise * 1000)[:n_rows])
    said = capsys.readouterr().out
    assert ("'größe' is about" in said) == odd
    assert "'noise'" not in said  # It was not selected.


@pytest.mark.parametrize(
    ("drop", "more", "cause"),
    [("größe", [], "größe"), ("label", ["dataset.seperator=;"], "separator"), ("label", ["run=null"], "run=out")],
)
def test_mistakes_are_named(run, tmp_path, drop, more, cause):
    with pytest.raises(SystemExit, match=cause):
        apply(run[0], tmp_path, run[1].drop(columns=drop), *more)


def test_the_runs_own_predictions_are_never_overwritten(run):
    folder = run[0]
    before = (folder / "predictions.csv").read_bytes()
    with pytest.raises(SystemExit, match="finished run"):
        main(["task=apply", f"run={folder}", f"dataset.path={folder.parent}/train.csv", f"hydra.run.dir={folder}"])
    assert (folder / "predictions.csv").read_bytes() == before


def test_result_json_has_no_say(run, tmp_path):
    folder, table = run
    (tmp_path / "model.skops").write_bytes((folder / "model.skops").read_bytes())
    (tmp_path / "result.json").write_text('{"format": 1, "config": {"dataset": {"_name_": "orl", "path": "x"}}}')
    predictions, _ = apply(tmp_path, tmp_path, table)
    assert len(predictions) == len(table)


@pytest.mark.filterwarnings("error:y_pred contains")
def test_labelled_rows_get_a_report_beside_the_runs_estimate(run, tmp_path, capsys):
    folder, table = run
    apply(folder, tmp_path, table.assign(label="high"))
    ours, theirs = (json.loads((own / "result.json").read_text("utf-8")) for own in (tmp_path / "out", folder))
    assert ours["run_estimate"] == theirs["estimate"]
    assert ours["estimate"]["low"] < ours["score"] < ours["estimate"]["high"] < theirs["estimate"]["low"]
    assert "Caution: The model does clearly worse" in capsys.readouterr().out
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert f"accuracy is {ours['score']:.3f} (95% interval" in page
    assert all((tmp_path / "out" / name).exists() for name in [*ours["files"], "figures/confusion.png"])
