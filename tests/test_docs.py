"""The code in the manual runs, and does what its page says. scripts/build-docs checks the links."""

import doctest
import importlib
import json
import pkgutil
import shutil
from contextlib import chdir
from pathlib import Path

import pandas as pd
import pytest

import evosift
import evosift_plugins
from pages import PAGES, blocks_of, follow, follow_tutorial

TUTORIALS = ["table", "signals", "images"]
# They go on in the folder of the table tutorial, and their commands run too.
HOW_TOS = ["covariates", "size-and-cost", "threshold", "new-rows", "export", "compare", "sweeps", "configs"]
QUICK = ["n_jobs=1", "cv=2", "baselines=false"]
FOLLOWED = {f"{name}.md" for name in [*HOW_TOS, *(f"tutorial-{kind}" for kind in TUTORIALS)]}
WITH_PYTHON = [page for page in PAGES if any(language == "python" for language, *_ in blocks_of(page))]


@pytest.fixture(scope="module")
def after_tutorial(tmp_path_factory):
    """Return a function that follows a tutorial once, and gives its folder and its Python names."""
    done = {}

    def after(kind):
        if kind not in done:
            with chdir(tmp_path_factory.mktemp(kind)):
                done[kind] = follow_tutorial(kind)
        return done[kind]

    return after


def result_in(folder):
    return json.loads((folder / "result.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize("kind", TUTORIALS)
def test_a_tutorial_leads_to_a_good_model_whose_export_predicts_alike(kind, after_tutorial):
    folder, names = after_tutorial(kind)
    result = result_in(folder / "out")
    assert result["estimate"]["low"] > result["baselines"]["majority"]["score"]
    assert result["notes"] == []  # Every figure could be drawn.
    assert result_in(folder / "applied")["score"] > 0.8

    applied = pd.read_csv(folder / "applied" / "predictions.csv", dtype={"id": str})
    exported_rows = {"table": "", "signals": "worn/0.wav", "images": "five/120.png"}[kind]
    applied = applied[applied["id"].str.contains(exported_rows, regex=False)]
    assert list(names["labels"]) == applied["predicted"].tolist()
    assert names["probabilities"] == pytest.approx(applied.filter(like="probability_").to_numpy(), abs=1e-3)


@pytest.mark.parametrize("page", HOW_TOS)
def test_the_commands_of_a_how_to_finish_a_run(page, after_tutorial, tmp_path, monkeypatch):
    shutil.copytree(after_tutorial("table")[0], tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    before = set(Path().rglob("result.json"))
    quicker = ["classifier=logistic"] * (page in ("covariates", "size-and-cost", "threshold"))  # They name none.
    follow(f"{page}.md", commands=True, added=[*QUICK, *quicker])
    assert set(Path().rglob("result.json")) > before


@pytest.mark.parametrize("page", [page for page in WITH_PYTHON if page not in FOLLOWED])
def test_python_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    follow(page)


@pytest.mark.parametrize("package", [evosift, evosift_plugins])
def test_docstring_examples(package):
    names = [module.name for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")]
    results = [doctest.testmod(importlib.import_module(name)) for name in names]
    assert sum(result.attempted for result in results) > 0
    assert sum(result.failed for result in results) == 0
