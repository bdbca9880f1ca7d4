import json

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from scipy.special import expit

from cli.driving import evosift, findings
from evosift import export_model, load_model

pytestmark = pytest.mark.usefixtures("blank_figures")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A table, and a finished run on it for each of two classifiers."""
    folder, rng = tmp_path_factory.mktemp("export"), np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(5, 2, (80, 2)).round(3), columns=["größe", "noise"])
    table["site"], table["class"] = rng.choice(["a", "b"], 80), np.where(table["größe"] > 5, "high", "low")
    table.to_csv(folder / "rows.csv", index=False)
    data = ["dataset=table", f"dataset.path={folder}/rows.csv", "cv=2", "n_jobs=1", "baselines=false"]
    for name in ("fda", "nn"):
        choice = [f"classifier={name}", "selector.include=[größe,site]", "selector.max_features=2"]
        assert evosift(*data, *choice, f"hydra.run.dir={folder / name}").status == 0
    return folder


def test_the_printed_example_gives_the_models_answers(folder, tmp_path):
    ended = evosift("task=export", f"run={folder}/fda", f"dataset.path={folder}/rows.csv", f"hydra.run.dir={tmp_path}")
    example = ended.out.partition("installed:\n")[2].splitlines()[:4]
    names = {"table": pd.read_csv(folder / "rows.csv")}
    exec("\n".join(line.strip() for line in example), names)
    model, result = load_model(folder / "fda"), findings(tmp_path)
    assert names["label"].tolist() == model.predict(names["table"]).tolist()
    np.testing.assert_allclose(names["probabilities"], model.predict_proba(names["table"]), atol=1e-7)
    assert result["checks"]["given rows"]["n_rows"] == 80
    assert result["files"] == ["model.onnx", "formula.csv"]
    terms, table = pd.read_csv(tmp_path / "formula.csv"), names["table"]
    by_term, by_level = (terms.set_index(key)["coefficient"] for key in ("term", "level"))
    sums = by_term["intercept"] + by_term["per unit"] * table["größe"] + by_level[table["site"]].to_numpy()
    np.testing.assert_allclose(expit(sums), names["probabilities"][:, 1], atol=1e-7)
    assert result["formula"]["reading"] in " ".join(ended.out.split())
    assert "holds training rows" not in ended.out + " ".join(findings(folder / "fda")["notes"])


def test_held_rows_are_told_wherever_the_model_is_written(folder, tmp_path):
    ended = evosift("task=export", f"run={folder}/nn", f"hydra.run.dir={tmp_path}")
    metadata = onnxruntime.InferenceSession(tmp_path / "model.onnx").get_modelmeta().custom_metadata_map
    note, result = json.loads(metadata["training_rows"]), findings(tmp_path)
    assert note in findings(folder / "nn")["notes"]
    assert "holds training rows" in (folder / "nn" / "report.html").read_text(encoding="utf-8")
    assert note in " ".join(ended.out.split())
    assert (result["notes"], result["holds_training_rows"], result["files"]) == ([note], True, ["model.onnx"])


def test_the_library_writes_the_tasks_file(folder, tmp_path):
    evosift("task=export", f"run={folder}/fda", f"hydra.run.dir={tmp_path}")
    exported = export_model(folder / "fda", tmp_path / "own.onnx", folder / "rows.csv")
    assert (tmp_path / "own.onnx").read_bytes() == (tmp_path / "model.onnx").read_bytes()
    assert exported.checks["given rows"].n_rows == 80


def test_refusals_lose_nothing(folder, tmp_path):
    assert "run=" in evosift("task=export", f"hydra.run.dir={tmp_path}").error
    (tmp_path / "model.onnx").write_text("mine")
    assert "model.onnx" in evosift("task=export", f"run={folder}/fda", f"hydra.run.dir={tmp_path}").error
    assert (tmp_path / "model.onnx").read_text() == "mine"
