"""Run with pytest, once the package is installed."""

import json

import evosift_example
import numpy as np
import pytest

from evosift import EvolutionarySelector, evaluate, make, pipeline_for, testing
from evosift.cli import main


def test_dataset_and_reader(tmp_path):
    data = testing.check_dataset("tones", n_rows=30)
    np.savetxt(tmp_path / "new.txt", data.X[:4])
    rows = testing.check_reader("tones", data, path=str(tmp_path / "new.txt"))
    np.testing.assert_array_equal(rows.X, data.X[:4])


def test_extractor():
    testing.check_extractor("spectrum", log=True)


@pytest.mark.parametrize("norm", [1, 2])
def test_classifier_and_its_evaluator(norm):
    testing.check_classifier("median", norm=norm)
    testing.check_evaluator("median", norm=norm)


def test_fitness():
    testing.check_fitness("worst_fold")


def test_search():
    testing.check_search("climb")


def test_task(tmp_path, capsys):
    main(["task=spread", "spread.top=2", "dataset=breast_cancer", f"hydra.run.dir={tmp_path}"])
    widest = json.loads((tmp_path / "result.json").read_text())["widest"]
    assert widest == ["worst area", "mean area"]
    assert "worst area, mean area" in capsys.readouterr().out
    assert len((tmp_path / "spread.csv").read_text().splitlines()) == 1 + 30


def test_observer(tmp_path, monkeypatch):
    monkeypatch.setenv("EVOSIFT_EXAMPLE_LOG", str(tmp_path / "log"))
    testing.check_observer(evosift_example)
    assert "subsets" in (tmp_path / "log").read_text()


def test_together_they_find_the_pitches():
    data = make("dataset", "tones", noise=1.0)
    selector = EvolutionarySelector("median", search="climb", fitness="worst_fold", random_state=0)
    result = evaluate(pipeline_for(data, selector, "spectrum"), data, refit=True)
    assert result.estimate.score > 0.9
    assert set(result.selected) <= {"cycles5", "cycles9", "cycles14"}
