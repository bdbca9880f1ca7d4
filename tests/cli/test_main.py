import gc
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cli.driving import BY_DEFAULT, SMALL, evosift, findings, started
from evosift.cli.configs import experiments
from evosift.plugins.registry import registry
from evosift.tasks.settings import KINDS

pytestmark = pytest.mark.usefixtures("blank_figures")


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_a_run_prints_its_answer_and_leaves_the_process_as_it_was():
    before = dict(os.environ), list(sys.argv), signal.getsignal(signal.SIGTERM), gc.get_threshold()
    ended = evosift(*BY_DEFAULT)
    (folder,) = Path("outputs").glob("*/*")
    assert ended.status == 0
    assert f"{findings(folder)['estimate']['score']:.3f}" in ended.out
    assert ended.out.endswith(f"Results: {folder}\n")
    assert not (folder / "checkpoint").exists()
    assert before == (dict(os.environ), sys.argv, signal.getsignal(signal.SIGTERM), gc.get_threshold())


TABLES = {
    "one_class.csv": "a,b,label\n" + "".join(f"{n % 7},{n % 5}.5,x\n" for n in range(30)),
    "empty.csv": "",
}


@pytest.mark.parametrize(
    ("typed", "named"),
    [
        ("classifier=nnn", "Did you mean 'nn'"),
        ("classifer=nn", "classifier"),
        ("+classifer=nn", "classifier"),
        ("classifier.kk=3", "kk"),
        ("+classifier.kk=3", "kk"),
        ("++selector.budget=3", "budget"),
        ("classifier.k=abc", "abc"),
        ("classifier.k=0", "k=0"),
        ("classifier.k=", "k="),
        ("classifier.k=1,3", "-m"),
        ("classifier.k=range(1,3)", "-m"),
        ("classifier=nn,nfl", "-m"),
        ("classifier._name_=x", "x"),
        ("classifier=", "classifier"),
        ("classifier=null", "classifier"),
        ("selector=3", "selector"),
        ("selector.n_jobs=2", "n_jobs"),
        ("selector.scoring=acuracy", "acuracy"),
        ("selector.cv=abc", "abc"),
        ("selector.include=[nothing]", "nothing"),
        ("selector.min_features=5 selector.max_features=2", "min_features"),
        ("seed=-1", "seed"),
        ("seed.a=1", "seed"),
        ("seed=${nothing}", "nothing"),
        ("cv=1", "cv"),
        ("n_jobs=0", "n_jobs"),
        ("task=selec", "selec"),
        ("task=compare", "two or more"),
        ("task=compare setups=[nn,nfl]", "key=value"),
        ("preset=3", "preset"),
        ("experiment=faces", "faces"),
        ("backend=lokey", "lokey"),
        ("backend=dask", "scheduler"),
        ("backend=loky scheduler=tcp://127.0.0.1:1", "backend"),
        ("dataset=table", "path"),
        ("dataset=table dataset.path=missing.csv", "missing.csv"),
        ("dataset=table dataset.path=empty.csv", "empty.csv"),
        ("dataset=table dataset.path=one_class.csv", "class"),
        ("dataset=table dataset.path=one_class.csv dataset.target=lable", "label"),
        ("my.csv", "key=value"),
        ("~seed", "key=value"),
        ("--seed=3", "--seed"),
        ("hydra.run.dri=out", "hydra.run.dri"),
        ("hydra.run.dir=empty.csv/out", "empty.csv"),
        ("hydra/launcher=nothing", "nothing"),
        ("-m seed=0,1 selector.budget=3", "budget"),
        ("-m seed=0,1 dataset=table dataset.path=missing.csv", "missing.csv"),
        ("-m classifier=nn,nnn", "nnn"),
        ("-m classifier.k=interval(1,3)", "INTERVAL"),
        ("-m seed=0,1 hydra.sweep.dir=empty.csv/out", "empty.csv"),
    ],
)
def test_bad_input_gets_one_line(typed, named):
    for name, content in TABLES.items():
        Path(name).write_text(content)
    ended = evosift(*SMALL, *typed.split())
    assert ended.error.startswith("Error: ")
    assert named in ended.error
    assert "EVOSIFT_TRACEBACK" not in ended.error
    assert ended.out == ""


def test_an_option_that_the_default_lacks_leads_to_the_classifiers_that_have_it():
    error = evosift(*BY_DEFAULT, "classifier.k=3").error
    assert all(words in error for words in ["no option 'k'", "classifier=nn", "classifier=nfl"])


def test_compared_classifiers_share_an_option_that_the_default_lacks():
    ended = evosift(*BY_DEFAULT, "task=curve", "curve.dimensions=1", "classifier=nn,nfl", "classifier.k=3")
    assert ended.status == 0, ended.err
    assert "nfl" in ended.out


def test_the_traceback_is_there_on_request(monkeypatch):
    monkeypatch.setenv("EVOSIFT_TRACEBACK", "1")
    with pytest.raises(ValueError, match="nnn"):
        evosift("classifier=nnn")


def test_help_shows_every_component_and_preset():
    names = {kind: [component.name for component in registry().components(kind)] for kind in KINDS}
    for turn in range(max(map(len, names.values()))):
        chosen = {kind: found[turn % len(found)] for kind, found in names.items()}
        ended = evosift(*(f"{kind}={name}" for kind, name in chosen.items()), "--help")
        assert ended.status == 0, ended.err
        assert all(f"{kind}:\n  _name_: {name}\n" in ended.out for kind, name in chosen.items())
    for name in experiments():
        ended = evosift("-m", f"experiment={name}", "--help")
        assert (ended.status, ended.err) == (0, "")
    assert not any(Path().iterdir())


def test_version_is_evosifts_own():
    assert evosift("--version").out.startswith("evosift ")


INTERRUPTING = """
import runpy, sys

class Interrupting:
    def find_spec(self, name, *_):
        if name == sys.argv[1]:
            raise KeyboardInterrupt

sys.meta_path.insert(0, Interrupting())
runpy.run_module("evosift", run_name="__main__")
"""


@pytest.mark.parametrize("module", ["numpy", "hydra"])
def test_ctrl_c_during_the_imports_prints_no_traceback(module):
    ended = subprocess.run([sys.executable, "-c", INTERRUPTING, module], capture_output=True, text=True, check=False)
    assert (ended.returncode, ended.stderr) == (130, "Interrupted.\n")


@pytest.mark.parametrize("n_jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_a_warning_of_every_fit_is_printed_once(n_jobs):
    classifier = ["classifier=sklearn", "classifier.estimator=sklearn.svm.SVC", "classifier.params={max_iter: 2}"]
    typed = ["dataset=breast_cancer", *classifier, "selector.max_evaluations=12", "cv=2", f"n_jobs={n_jobs}"]
    ended = subprocess.run([sys.executable, "-m", "evosift", *typed], capture_output=True, text=True, check=True)
    assert ended.stderr.count("Solver terminated early") == 1


def test_a_closed_pipe_loses_no_file():
    with started("-m", *SMALL, "seed=0,1", "hydra.sweep.dir=out") as process:
        process.stdout.close()
        assert (process.stderr.read().count("Error"), process.wait()) == (0, 0)
    assert len(Path("out/sweep.csv").read_text().splitlines()) == 3
