"""What an earlier release stored must still open. If one of these fails, mend the code and keep the archive."""

import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cli.driving import Watcher, evosift, findings
from evosift import load_model, registered
from evosift.selection.score_log import logged
from stored.freeze import CLASSIFIERS, EXTRACTORS, SINCE_FORMAT_2

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.InconsistentVersionWarning"),
    pytest.mark.usefixtures("blank_figures"),
]


@pytest.fixture(params=["format-1", "format-2", "format-3"])
def expected(request, tmp_path, monkeypatch):
    with tarfile.open(Path(__file__).with_name(f"{request.param}.tar.xz")) as tar:
        tar.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    expected = json.loads(Path("expected.json").read_text())
    commands = {run: [word for word in words if word != "classifier=nn"] for run, words in expected["commands"].items()}
    return expected | {"commands": commands}


@pytest.mark.parametrize("name", [*CLASSIFIERS, *EXTRACTORS])
def test_a_stored_model_predicts_as_it_did(name, expected):
    model, then = load_model(f"models/{name}.skops"), expected["models"][name]
    assert model.selected == then["selected"]
    assert model.predict(then["X"]).tolist() == then["predict"]
    if "predict_proba" in then:
        np.testing.assert_allclose(model.predict_proba(then["X"]), then["predict_proba"], atol=1e-9)


@pytest.mark.parametrize("expected", ["format-2", "format-3"], indirect=True)
@pytest.mark.parametrize("name", [*SINCE_FORMAT_2["classifiers"], *SINCE_FORMAT_2["extractors"]])
def test_a_stored_model_of_a_later_kind_predicts_as_it_did(name, expected):
    model, then = load_model(f"models/{name}.skops"), expected["models"][name]
    assert model.selected == then["selected"]
    # They compute in single precision, whose rounding differs between processors.
    np.testing.assert_allclose(model.predict_proba(then["X"]), then["predict_proba"], atol=1e-3)


@pytest.mark.parametrize(("run", "table"), [("run", "mixed.csv"), ("regression", "amounts.csv")])
def test_a_stored_run_is_printed_again_and_applied(run, table, expected):
    check_printed_again_and_applied(run, table, expected)


@pytest.mark.parametrize("expected", ["format-3"], indirect=True)
@pytest.mark.parametrize(("run", "table", "version"), [("threshold", "two.csv", 1), ("many", "many.csv", 2)])
def test_so_is_one_with_a_threshold_or_with_many_classes(run, table, version, expected):
    assert findings(run)["format"] == version
    check_printed_again_and_applied(run, table, expected)


def check_printed_again_and_applied(run, table, expected):
    with registered(watcher := Watcher()):
        ended = evosift(*expected["commands"][run], "classifier=nn")
    assert (ended.status, watcher.searches) == (0, 0), ended.err
    assert f"{findings(run)['estimate']['score']:.3f}  (95% interval" in ended.out
    ended = evosift("task=apply", f"run={run}", f"dataset.path={table}", "hydra.run.dir=now")
    assert ended.status == 0, ended.err
    for name in ("predictions.csv", "reduced.csv"):
        pd.testing.assert_frame_equal(pd.read_csv(f"now/{name}"), pd.read_csv(f"{run}-applied/{name}"))


@pytest.mark.parametrize("run", ["run", "interrupted"])
def test_what_was_stored_with_nn_is_not_mixed_with_todays_default(run, expected):
    files = {path: path.read_bytes() for path in Path(run).rglob("*") if path.is_file()}
    error = evosift(*expected["commands"][run]).error
    assert "other settings" in error
    assert "classifier=nn" in error
    assert files == {path: path.read_bytes() for path in Path(run).rglob("*") if path.is_file()}


def test_a_stored_checkpoint_is_resumed(expected, monkeypatch):
    then, scored = findings("unbroken"), []

    def counting(checkpoint, objective, names):
        return logged(checkpoint, lambda subsets: scored.append(len(subsets)) or objective(subsets), names)

    monkeypatch.setattr("evosift.selection.selector.logged", counting)
    with registered(watcher := Watcher()):
        ended = evosift(*expected["commands"]["interrupted"], "classifier=nn")
    assert ended.status == 0, ended.err
    assert watcher.already_done == 1
    assert 0 < sum(scored) < then["n_evaluations"]  # Only the rest of the last fold's search.
    now = findings("interrupted")
    # What was stored is the whole search on all rows, and the first fold. A later release may choose otherwise from it.
    assert now["history"] == then["history"]
    assert now["selections"][0] == then["selections"][0]
    assert now["measurement"]["folds"][0] == then["measurement"]["folds"][0]
