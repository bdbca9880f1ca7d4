"""A config of the user's own gives what the same settings give when typed."""

import json
import shlex
from pathlib import Path

import pandas as pd
import pytest
import yaml
from sklearn.datasets import load_iris

from cli.driving import evosift, findings

pytestmark = pytest.mark.usefixtures("blank_figures")

MINE = """
defaults: [evosift, override dataset: table, override classifier: nn, _self_]
dataset: {path: iris.csv, target: target}
classifier: {k: 9}
selector: {max_evaluations: 5}
cv: 2
baselines: false
"""
TYPED = ["dataset=table", "dataset.path=iris.csv", "dataset.target=target", "classifier=nn", "classifier.k=9", "cv=2"]
TYPED += ["selector.max_evaluations=5", "baselines=false"]
OWN = ["--config-dir", "conf", "--config-name", "mine"]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    load_iris(as_frame=True).frame.to_csv("iris.csv", index=False)


def write(name, text):
    Path("conf", name).parent.mkdir(parents=True, exist_ok=True)
    Path("conf", name).write_text(text)


def done(*words):
    ended = evosift(*words)
    assert ended.status == 0, ended.err
    return ended


def command_of(folder):
    return json.loads(Path(folder, "result.json").read_text(encoding="utf-8"))["command"]


def shown(*words):
    return yaml.safe_load(done(*words, "--cfg", "job").out)


@pytest.mark.parametrize(("task", "more"), [("compare", "scale=none,before"), ("curve", "classifier=nn,nfl")])
def test_set_ups_build_on_the_config_and_its_command_repeats_the_run(task, more):
    write("mine.yaml", f"{MINE}task: {task}\nhydra: {{run: {{dir: 'out/${{task}}'}}}}")
    done(*OWN, more)
    done(*TYPED, f"task={task}", more, "hydra.run.dir=typed")
    assert findings(f"out/{task}") == findings("typed")
    assert command_of(f"out/{task}") == f"evosift --config-dir conf --config-name mine {more}"


def test_apply_reads_its_rows_from_the_config():
    done(*TYPED, "hydra.run.dir=run")
    write("mine.yaml", f"{MINE}task: apply\nrun: run".replace("target: target", "target: target, ignore: []"))
    done(*OWN, "hydra.run.dir=out")
    assert len(pd.read_csv("out/predictions.csv")) == 150


@pytest.mark.parametrize("launcher", ["basic", "joblib"])
def test_a_config_can_be_a_sweep(launcher):
    if launcher != "basic":
        pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    sweep = "hydra: {mode: MULTIRUN, sweep: {dir: out}, sweeper: {params: {classifier.k: '1,3', seed: '0,1'}}}"
    write("mine.yaml", f"{MINE}task: compare\nsetups: [scale=none, scale=before]\n{sweep}")
    done(*OWN, "seed=4", f"hydra/launcher={launcher}")
    assert pd.read_csv("out/sweep.csv")["classifier.k"].tolist() == [1, 3]
    done(*shlex.split(command_of("out/1"))[1:], "hydra.run.dir=again")
    assert findings("again") == findings("out/1")
    assert (findings("again")["seed"], findings("again")["config"]["classifier"]["k"]) == (4, 3)


def test_jobs_can_be_named_after_their_overrides():
    write("mine.yaml", MINE + "task: curve\nhydra: {sweep: {dir: '${task}', subdir: '${hydra.job.override_dirname}'}}")
    done(*OWN, "-m", "seed=0,1")
    assert [findings(folder)["seed"] for folder in sorted(Path("curve").glob("*seed=*"))] == [0, 1]


def test_each_flag_finds_the_config():
    write("mine.yaml", MINE.replace("evosift", "config"))
    assert shown(*OWN) == shown("-cp", "conf", "-cn", "mine") == shown(*TYPED)
    write("config.yaml", MINE)
    assert shown("--config-path=conf") == shown("-cd", "conf", "-cn", "config") == shown(*TYPED)


def test_own_groups_are_chosen_as_in_any_hydra_program():
    write("classifier/wide.yaml", "defaults: [nn, _self_]\nk: 15")
    write("effort/low.yaml", "# @package _global_\ncv: 2")
    assert shown("-cd", "conf", "classifier=wide", "+effort=low") == shown("classifier=nn", "classifier.k=15", "cv=2")
    assert "wide" in done("-cd", "conf", "--help").out


def test_a_component_of_the_users_experiment_can_be_replaced():
    write(
        "experiment/mine.yaml", "# @package _global_" + MINE.replace("evosift, ", "").replace("override ", "override /")
    )
    with pytest.warns(UserWarning, match="fda has no option k"):
        done("-cd", "conf", "experiment=mine", "task=curve", "classifier=fda", "hydra.run.dir=out")
    assert findings("out")["config"]["classifier"]["_name_"] == "fda"
    assert "'k'" in evosift("-cd", "conf", "experiment=mine", "classifier=fda", "classifier.k=3").error


def test_the_config_overrules_a_preset_even_with_a_default_value():
    config = "defaults: [evosift, override experiment: adaboost_shapes, _self_]\nclassifier: {pool: stumps}"
    write("mine.yaml", config)
    done(*OWN, "task=curve", "setups=[]", "curve.dimensions=1", "cv=2", "hydra.run.dir=out")
    assert findings("out")["config"]["classifier"]["pool"] == "stumps"


@pytest.mark.parametrize(
    ("text", "more", "named"),
    [
        ("cv: 3", [], "defaults: [evosift, _self_]"),
        ("cv: [3", [], "mine.yaml"),
        ("defaults: [mine]", [], "itself"),
        (MINE.replace("k: 9", "kk: 9"), ["classifier=nfl"], "kk"),
        (MINE, ["classifier=nnn"], "Did you mean 'nn'"),
        (MINE, ["-cn", "other"], "other"),
        (MINE, ["-cd", "nowhere"], "nowhere"),
        (MINE, ["-m", "seed=0,1", "hydra.sweep.dir=${seed}"], "hydra.sweep.subdir"),
    ],
)
def test_a_bad_config_gets_one_line(text, more, named):
    write("mine.yaml", text)
    assert named in evosift(*OWN, *more).error


def test_the_shell_completes_keys_and_names(monkeypatch):
    assert "complete " in done("-sc", "install=bash").out
    for line, expected in (("classifier=nf", "classifier=nfl"), ("selector.max_f", "selector.max_features=")):
        monkeypatch.setenv("COMP_LINE", f"evosift {line}")
        assert expected in done("-sc", "query=bash").out.split()
