"""A third party's task, installed as pip would leave it."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import evosift as library
from cli.driving import SMALL, evosift, findings
from installing import installed, offering

pytestmark = pytest.mark.usefixtures("blank_figures")

COUNT = """
from evosift import Count
from evosift.tasks import Done, task

CALLS = []

@task(files=["rows.txt"], setups_vary=["classifier"], in_library=len)
def count(job, /, *, times: Count, unit: str = "rows"):
    def work():
        CALLS.append(times)
        return {"total": times * len(job.dataset.y)}

    total = job.once(work)["total"]
    return Done([f"{total} {unit}", *job.setups], total, f"counted {total}")
""" + offering("{'count': count, 'mute': lambda job, /: None, 'seed': lambda job, /, *, x=1: Done([])}", "tasks")
RUN = ["task=count", "dataset=breast_cancer", "hydra.run.dir=out"]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def counting(tmp_path):
    with installed(tmp_path / "site", counting=COUNT):
        yield


@pytest.mark.usefixtures("counting")
class TestAnInstalledTask:
    def test_runs_once_for_its_options(self):
        assert [evosift(*RUN, "count.times=2").out.splitlines()[0] for _ in range(2)] == ["1138 rows"] * 2
        assert sys.modules["counting"].CALLS == [2]
        assert "other settings" in evosift(*RUN, "count.times=3").error

    def test_is_summed_up_in_a_sweep(self):
        ended = evosift("-m", *RUN, "count.times=1,2")
        assert all(f"counted {total}" in ended.out for total in (569, 1138))

    def test_gets_its_setups(self):
        assert evosift(*RUN, "count.times=1", "classifier=nn,fda").out.splitlines()[1:3] == ["nn", "fda"]

    def test_has_its_files_checked_before_the_work(self):
        Path("out").mkdir()
        Path("out/rows.txt").write_text("mine")
        assert "rows.txt" in evosift(*RUN, "count.times=1").error
        assert sys.modules["counting"].CALLS == []

    def test_offers_its_function_to_the_library(self):
        assert library.count is len
        assert not hasattr(library, "mute")

    @pytest.mark.parametrize(
        ("words", "message"),
        [
            ([], "count needs the option times"),
            (["count.times=0"], "from 1 up"),
            (["count.time=1"], "Did you mean 'times'?"),
            (["cont.times=1"], "Did you mean 'count'?"),
            (["count=1"], "set count.OPTION=VALUE"),
            (["task=cont"], "Did you mean 'count'?"),
            (["task=mute"], "must return an evosift.tasks.Done"),
            (["task=seed"], "must rename it"),
        ],
    )
    def test_is_refused_in_one_line(self, words, message):
        assert message in evosift(*RUN, *words).error


@pytest.mark.parametrize("order", [1, -1])
def test_installing_or_removing_a_task_changes_no_other_run(order, tmp_path):
    printed = []
    for sources in [{}, {"counting": COUNT}][::order]:
        with installed(tmp_path / "site" / str(len(sources)), **sources):
            ended = evosift(*SMALL, "hydra.run.dir=out")
        assert ended.status == 0, ended.err
        printed.append((ended.out, findings("out")))
    assert printed[0] == printed[1]


def test_a_broken_hook_for_tasks_is_reported_and_stops_no_run(tmp_path):
    with installed(tmp_path / "site", faulty=offering("1 / 0", "tasks")):
        ended = evosift(*SMALL)
    assert ended.status == 0
    assert "faulty:main's hook evosift_tasks did not load (ZeroDivisionError" in ended.err


def test_the_library_loads_no_task_unasked_and_never_hydra():
    code = """
import sys
from evosift import make, testing
make("classifier", "nn")
assert not {"evosift.tasks", "evosift_plugins.tuning.tuner"} & set(sys.modules)
from evosift import tune
assert tune is sys.modules["evosift_plugins.tuning.tuner"].tune
assert not {"hydra", "omegaconf", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_scorer_settles_a_guessed_task_as_in_the_library():
    X = np.random.default_rng(0).normal(size=(90, 4))
    table = pd.DataFrame(X, columns=list("abcd")).assign(grade=np.digitize(X[:, 0], [-0.5, 0.5]))
    table.to_csv("grades.csv", index=False)
    words = ["dataset=table", "dataset.path=grades.csv", "dataset.target=grade", "selector.scoring=r2"]
    assert evosift(*words, *SMALL[1:], "hydra.run.dir=out").status == 0
    result = findings("out")
    assert (result["scoring"], result["dataset"]["n_classes"], result["confusion"]) == ("r2", None, None)
    assert "a" in result["selected"]
