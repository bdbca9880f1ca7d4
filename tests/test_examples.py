"""Each example runs, and so do the commands of its tutorial, on the files that it made."""

import json
import random
import re
import runpy
import shlex
from pathlib import Path

import pytest
from joblib import parallel_config
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from evosift import evaluate, unregister
from evosift.cli import main

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("kind", ["table", "signals", "images"])
def test_example_and_tutorial(kind, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = runpy.run_path(str(ROOT / "examples" / f"{kind}.py"))["result"]
    assert result.estimate.low > result.baselines["majority"].score
    notes = json.loads((tmp_path / f"{kind}_report" / "result.json").read_text(encoding="utf-8"))["notes"]
    assert notes == result.notes  # Every figure could be drawn.

    tutorial = (ROOT / "docs" / f"tutorial-{kind}.md").read_text(encoding="utf-8").replace("\\\n", "")
    for command in re.findall(r"^evosift (.*)$", tutorial, re.MULTILINE):
        main([*shlex.split(command), "n_jobs=1", "selector.max_evaluations=20"])
    assert (tmp_path / "out" / "report.html").exists()
    assert (tmp_path / "applied" / "predictions.csv").exists()


def test_a_stock_deap_algorithm_repeats_in_threads_and_leaves_the_global_generator_alone():
    state = random.getstate()
    try:
        example = runpy.run_path(str(ROOT / "examples" / "deap_search.py"))  # It calls check_search.
        model = make_pipeline(StandardScaler(), example["selector"])
        with parallel_config(backend="threading"):
            threaded = evaluate(model, example["X"], example["y"], cv=3, n_jobs=3)
    finally:
        unregister("search", "mu_plus_lambda")
    assert threaded.selections == example["result"].selections
    assert threaded.estimate.low > threaded.baselines["majority"].score
    assert random.getstate() == state
