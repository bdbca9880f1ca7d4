import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import pytest
import yaml

import evosift as library
from cli.driving import SMALL, Watcher, evosift, findings
from evosift import hookimpl, registered
from evosift.tasks import Done

pytestmark = pytest.mark.usefixtures("blank_figures")

SWEEP = ["-m", *SMALL, "hydra.sweep.dir=out"]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def needs(module, extra):
    pytest.importorskip(f"hydra_plugins.{module}", reason=f"the {extra} extra is not installed")


def test_the_table_ranks_jobs_and_tests_those_on_the_same_folds():
    ended = evosift(*SWEEP, "seed=0,1", "classifier.k=1,5,9")
    table = pd.read_csv("out/sweep.csv")
    assert ended.status == 0
    assert table["rank"].tolist() == [1, 2, 3, 4, 5, 6]
    assert table.score.is_monotonic_decreasing
    for row in table.itertuples():
        result = findings(f"out/{row.job}")
        assert [row.score, row.low, row.high] == pytest.approx(list(result["estimate"].values()))
        assert (row.n_selected, row.seed) == (len(result["selected"]), result["seed"])
    for _, alike in table.groupby("seed"):
        assert alike.against_job.fillna(-1).tolist() == [-1, alike.job.iloc[0], alike.job.iloc[0]]

    data, alike = library.make("dataset", "breast_cancer"), table[table.seed == 0]
    models = {
        str(k): library.pipeline_for(
            data,
            library.EvolutionarySelector(library.make("classifier", "nn", k=k), max_evaluations=40, random_state=0),
        )
        for k in alike["classifier.k"]
    }
    raw = [pair.p_value for pair in library.compare(models, data, cv=3).pairs[:2]]
    low, high = sorted(raw)
    assert sorted(alike.p_holm[1:]) == pytest.approx([min(2 * low, 1), min(max(2 * low, high), 1)])

    page = Path("out/sweep.html").read_text(encoding="utf-8")
    links = re.findall(r'href="([^"]+)"', page)
    assert [int(link.partition("/")[0]) for link in links] == table.job.tolist()
    assert all(Path("out", link).is_file() for link in links)
    assert "optimistic" in page
    assert "optimistic" in ended.out
    assert len(ended.out.splitlines()) < 16


class Faulty:
    @hookimpl
    def evosift_datasets(self):
        def faulty(*, fault: str = "none"):
            if fault != "none":
                raise {"bug": KeyError("<b>"), "exit": SystemExit(3)}[fault]
            return library.make("dataset", "breast_cancer")

        return {"faulty": faulty}


def test_a_failed_job_leaves_its_cause_and_the_others_finish():
    with registered(Faulty()):
        ended = evosift(*SWEEP, "dataset=faulty", "dataset.fault=bug,exit,none")
    table = pd.read_csv("out/sweep.csv")
    assert ended.status == 1
    assert ended.err.splitlines()[-2:] == [
        "Job 2 is done.",
        "Error: 2 of 3 jobs failed: see error.txt in their folders.",
    ]
    assert table.job.tolist() == [2, 0, 1]
    assert table.error[1:].tolist() == ["KeyError: '<b>'", "SystemExit: 3"]
    assert "KeyError" in ended.out
    assert "Traceback" in Path("out/0/error.txt").read_text()
    assert "<b>" not in Path("out/sweep.html").read_text()


def test_a_corrected_sweep_keeps_its_finished_jobs_and_another_sweep_is_refused():
    assert evosift(*SWEEP, "classifier.k=5,0,0").status == 1
    with registered(watcher := Watcher()):
        assert evosift(*SWEEP, "classifier.k=5,1", "n_jobs=1").status == 0
    assert watcher.searches == 4
    assert sorted(pd.read_csv("out/sweep.csv").job) == [0, 1]
    assert not Path("out/1/error.txt").exists()
    files = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    for other in (["classifier.k=1,5"], ["classifier.k=5"], ["classifier.k=5,1", "seed=1"]):
        assert "another sweep" in evosift(*SWEEP, *other).error
    assert files == {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}


def test_other_tasks_are_listed_after_the_selections():
    setups = "setups=[classifier.k=1,classifier.k=5]"
    ended = evosift(*SWEEP, "task=curve,compare,select", setups, "curve.dimensions=3", "compare.select=false")
    assert ended.status == 0, ended
    assert pd.read_csv("out/sweep.csv").task.tolist() == ["select", "curve", "compare"]
    assert ended.out.count("highest accuracy") == 2


@pytest.mark.parametrize(
    ("launcher", "module"),
    [
        ("joblib", "hydra_joblib_launcher"),
        pytest.param("submitit_local", "hydra_submitit_launcher", marks=pytest.mark.slow),
    ],
)
def test_launchers_give_the_serial_results(launcher, module):
    needs(module, launcher.partition("_")[0])
    ended = evosift(*SWEEP, f"hydra/launcher={launcher}", "classifier.k=5,0", "hydra.sweep.dir=l'été 1")
    assert "1 of 2 jobs failed" in ended.err
    assert evosift(*SMALL, "hydra.run.dir=serial").status == 0
    assert findings("l'été 1/0") == findings("serial")
    assert "k=0" in Path("l'été 1/1/error.txt").read_text()


@pytest.mark.parametrize(("more", "expected"), [([], 4), (["n_jobs=3"], 3), (["hydra/launcher=basic"], -1)])
def test_jobs_that_run_at_once_share_the_cores(monkeypatch, more, expected):
    needs("hydra_joblib_launcher", "joblib")
    seen = []
    monkeypatch.setattr("joblib.cpu_count", lambda: 8)
    probe = SimpleNamespace(
        evosift_tasks=hookimpl(lambda: {"probe": lambda job, /: seen.append(job.settings.n_jobs) or Done([])})
    )
    # The launcher's processes would not see these patches, so its jobs run here.
    in_place = lambda **_: lambda tasks: [function(*args) for function, args, _ in tasks]  # noqa: E731
    monkeypatch.setattr(import_module("hydra_plugins.hydra_joblib_launcher._core"), "Parallel", in_place)
    with registered(probe):
        assert evosift(*SWEEP, "task=probe", "hydra/launcher=joblib", "seed=0,1", *more).status == 0
    assert seen == [expected, expected]


def test_a_sweep_loads_its_data_once_and_the_next_command_again():
    loads = []

    def counted(*, step: int = 1):
        loads.append(step)
        data = library.make("dataset", "breast_cancer")
        return replace(data, X=data.X[::step], y=data.y[::step])

    class Plugin:
        @hookimpl
        def evosift_datasets(self):
            return {"counted": counted}

    quick = ["dataset=counted", "task=curve", "curve.dimensions=2", "cv=2"]
    with registered(Plugin()):
        assert evosift("-m", *quick, "dataset.step=2,3", "seed=0,1", "hydra.sweep.dir=out").status == 0
        assert loads == [2, 3]
        assert evosift(*quick, "dataset.step=3", "seed=1", "hydra.run.dir=alone").status == 0
    assert loads == [2, 3, 3]
    assert findings("out/3") == findings("alone")


@pytest.mark.slow
def test_optuna_looks_for_the_highest_estimate_and_repeats_its_trials():
    needs("hydra_optuna_sweeper", "optuna")
    command = [*SWEEP, "hydra/sweeper=optuna", "hydra.sweeper.n_trials=4", "selector.max_features=0,1,2,3,4"]
    evosift(*command)
    table = pd.read_csv("out/sweep.csv")
    assert len(table) == 4
    assert table.score.min() < table.score.max()
    assert yaml.safe_load(Path("out/optimization_results.yaml").read_text())["best_value"] == pytest.approx(
        table.score.max()
    )
    with registered(watcher := Watcher()):
        evosift(*command)
    assert watcher.searches == 0
    assert pd.read_csv("out/sweep.csv").equals(table)
    assert "k=0" in evosift(*command, "classifier.k=0", "hydra.sweep.dir=failing").error
