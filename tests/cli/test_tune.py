from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

from cli.driving import Watcher, evosift, findings
from evosift import registered

QUICK = ["task=tune", "tune.samples=16", "tune.repeats=5", "tune.evaluations=60", "n_jobs=1", "hydra.run.dir=out"]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_function_is_tuned_once_and_its_files_agree():
    arguments = [*QUICK, "tune.problem=F2", "tune.kernel=linear"]
    ended, result, runs = evosift(*arguments), findings("out"), pd.read_csv("out/runs.csv")
    assert ended.out.startswith("Problem: F2 (Rosenbrock)")
    assert f"cross-validated R2 {result['model']['r2']:.2f}" in ended.out
    assert "peaks in a corner" in ended.out
    assert "Nothing beats chance" in ended.out
    assert (result["recommended"], result["overrides"]) == (None, [])
    assert result["dataset"]["target"] == "F2"
    costs = runs["evaluations"].where(runs["converged"] == 1, 60).groupby(runs["stage"]).mean()
    for name, contender in [*result["contenders"].items(), ("random", result["chance"])]:
        assert contender["mean_evaluations"] == pytest.approx(costs[name])
    surface = pd.read_csv("out/surface.csv")
    surface = surface[surface["mutation_rate"] < 0.25].copy()
    peak = surface.loc[surface.pop("predicted_speed").idxmax()]
    assert peak.to_dict() == pytest.approx(result["contenders"]["tuned"]["setting"])
    with Image.open("out/surface.png") as image:
        assert image.width > 1000

    with registered(watcher := Watcher()):
        assert evosift(*arguments).out == ended.out
    assert watcher.searches == 0


@pytest.mark.slow
def test_the_overrides_printed_for_a_selection_run_it():
    problem = [
        "dataset=digits",
        "fitness=dependence",
        "fitness.price=0.05",
        "search=sga",
        "search.selection=tournament",
    ]
    ended = evosift("task=tune", *problem, "tune.samples=16", "tune.repeats=8", "tune.evaluations=200", *QUICK[-2:])
    assert "Target: a search fitness of" in ended.out
    assert ended.out.count("accuracy") == 1
    assert "not an accuracy" in " ".join(ended.out.split())
    assert "best_search_fitness" in Path("out/runs.csv").read_text()

    overrides = next(line for line in ended.out.splitlines() if "search=sga" in line).split()
    assert evosift(*overrides, "dataset=breast_cancer", "cv=2", "baselines=false", "hydra.run.dir=use").status == 0
    tuned, search = findings("out"), findings("use")["config"]["search"]
    assert search.items() >= tuned["contenders"][tuned["recommended"]]["setting"].items()
    assert search["selection"] == "tournament"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tune.problem=F9"], "problem='F9' must be"),
        (["tune.problem=F1", "dataset=breast_cancer"], "takes no data"),
        (["search=nsga2"], "tunes the search sga, not nsga2"),
        (["search=sga", "search.population=20"], "sets the search's population itself"),
        (["selector.max_evaluations=50"], "set tune.evaluations"),
    ],
)
def test_settings_that_would_be_ignored_are_refused(arguments, message):
    assert message in evosift(*QUICK, *arguments).error
