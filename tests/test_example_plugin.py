"""examples/plugin, once installed, works wherever a built-in does. scripts/test installs it."""

import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evosift as library
from cli.driving import evosift, findings

pytestmark = pytest.mark.usefixtures("blank_figures")

pytest.importorskip("evosift_example", reason="examples/plugin is not installed")

NAMES = ["dataset=tones", "extractor=spectrum", "classifier=median", "fitness=worst_fold", "search=climb"]
RUN = [*NAMES, "dataset.noise=1.0", "extractor.log=true", "fitness.price=0.02", "search.moves=10", "cv=3"]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def expected():
    """What the library finds for each norm."""
    data, found = library.make("dataset", "tones", noise=1.0), {}
    for norm in (1, 2):
        selector = library.EvolutionarySelector(
            library.make("classifier", "median", norm=norm),
            search=library.make("search", "climb", moves=10),
            fitness=library.make("fitness", "worst_fold", price=0.02),
            random_state=0,
        )
        pipeline = library.pipeline_for(data, selector, library.make("extractor", "spectrum", log=True))
        result = library.evaluate(pipeline, data, cv=3, refit=True)
        found[norm] = result.selected, pytest.approx(result.estimate.score)
    return found


def outcome(folder):
    return findings(folder)["selected"], findings(folder)["estimate"]["score"]


def test_help_and_listing_show_its_names_and_options():
    text = evosift(*NAMES, "--help").out
    assert all(option in text for option in ("noise: 1.5", "log: false", "norm: 1", "price: 0.01", "moves: 20"))
    assert all(name.partition("=")[2] in evosift("--help").out for name in NAMES)
    listing = evosift("task=plugins").out
    assert "median (evosift-example)  The class whose median is nearest." in listing
    assert "Observers: evosift-example" in listing
    assert "one of 1, 2" in evosift(*NAMES, "classifier.norm=3").error


def test_a_run_equals_the_librarys_and_applies_to_new_rows(expected, monkeypatch):
    monkeypatch.setenv("EVOSIFT_EXAMPLE_LOG", "searches.log")
    assert evosift(*RUN, "classifier.norm=2", "hydra.run.dir=out").status == 0
    assert outcome("out") == expected[2]
    assert len(Path("searches.log").read_text().splitlines()) == 4
    new = library.make("dataset", "tones", noise=0.5, seed=1)
    np.savetxt("new.txt", new.X)
    assert evosift("task=apply", "run=out", "dataset.path=new.txt", "hydra.run.dir=applied").status == 0
    assert (pd.read_csv("applied/predictions.csv").predicted == new.y).mean() > 0.9


def test_its_observer_does_nothing_unasked(capsys):
    data = library.make("dataset", "tones")
    library.EvolutionarySelector(max_evaluations=10).fit(data.X, data.y)
    assert capsys.readouterr() == ("", "")
    assert not any(Path().iterdir())


@pytest.mark.parametrize(
    "launcher", ["basic", *(pytest.param(name, marks=pytest.mark.slow) for name in ("joblib", "submitit_local"))]
)
def test_sweeps(launcher, expected):
    if launcher != "basic":
        pytest.importorskip(f"hydra_plugins.hydra_{launcher.partition('_')[0]}_launcher")
    ended = evosift("-m", *RUN, "classifier.norm=1,2", f"hydra/launcher={launcher}", "hydra.sweep.dir=out")
    assert ended.status == 0, ended
    assert [outcome("out/0"), outcome("out/1")] == [expected[1], expected[2]]
    assert findings("out/1")["config"]["classifier"] == {"_name_": "median", "norm": 2}


def test_the_guide_runs_and_quotes_the_example_as_it_is():
    root = Path(__file__).parents[1]
    guide = (root / "docs/plugins.md").read_text(encoding="utf-8")
    quoted = re.findall(r"^`(examples/plugin/\S+)`[^\n]*:\n\n```\w+\n(.*?)```", guide, re.MULTILINE | re.DOTALL)
    assert quoted
    for path, code in quoted:
        assert code in (root / path).read_text(encoding="utf-8")
    for command in re.findall(r"^evosift (.*)$", guide, re.MULTILINE):
        assert evosift(*shlex.split(command)).status == 0, command


@pytest.mark.slow
def test_a_second_sweep_in_one_process_runs_in_its_own_working_folder(tmp_path, monkeypatch):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    for folder in (tmp_path / "first", tmp_path / "second"):
        folder.mkdir()
        monkeypatch.chdir(folder)
        evosift("-m", *RUN, "classifier.norm=1,2", "hydra/launcher=joblib", "hydra.sweep.dir=out")
        assert (folder / "out" / "1" / "result.json").exists()
