import os
import resource
import shlex
import signal
from pathlib import Path

import numpy as np
import pytest

from cli.driving import BY_DEFAULT, SMALL, Watcher, evosift, findings, press_ctrl_c, started, wait_for
from evosift import InputError, registered

pytestmark = pytest.mark.usefixtures("blank_figures")

LONG = [*SMALL, "permutations=8"]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unbroken")
    assert evosift(*LONG, "n_jobs=1", f"hydra.run.dir={folder}").status == 0
    return findings(folder)


def interrupted(*arguments, after=2):
    with registered(Watcher(after, press_ctrl_c)):
        ended = evosift(*arguments, "n_jobs=1")
    assert ended.status == 130
    return ended


@pytest.mark.parametrize(
    ("sign", "more"),
    [(signal.SIGINT, []), pytest.param(signal.SIGTERM, ["backend=loky"], marks=pytest.mark.slow), (signal.SIGKILL, [])],
    ids=["ctrl-c", "sigterm on processes", "kill -9"],
)
def test_a_run_goes_on_after_a_signal(unbroken, sign, more):
    with started(*LONG, "n_jobs=2", *more, "hydra.run.dir=out") as process:
        wait_for("out/checkpoint/*/fold-1.npz", process)
        (os.killpg if sign == signal.SIGINT else os.kill)(process.pid, sign)
        out, err = process.communicate(timeout=60)
    assert not Path("out/result.json").exists()
    if sign != signal.SIGKILL:
        assert process.returncode == 130
        assert "Traceback" not in err
        assert out.startswith("Best subset so far")
        assert shlex.split(err.partition("To go on:")[2]) == ["evosift", *process.args[3:]]
    kept = len(list(Path("out").glob("checkpoint/*/*.npz")))
    with registered(watcher := Watcher()):
        assert evosift(*LONG, "n_jobs=1", "hydra.run.dir=out").status == 0
    assert (watcher.already_done, watcher.searches) == (kept, 28 - kept)
    assert findings("out") == unbroken


def test_the_best_subset_so_far_is_not_one_from_shuffled_labels(unbroken):
    ended = interrupted(*LONG, after=6)
    assert " ".join(ended.out.split("\n", 1)[1].split()) == ", ".join(unbroken["selected"])
    assert evosift(*shlex.split(ended.err.partition("To go on:")[2])[1:]).status == 0
    (folder,) = Path("outputs").glob("*/*")
    assert findings(folder) == unbroken


def test_the_default_goes_on_as_if_unbroken_on_other_cores():
    assert evosift(*BY_DEFAULT, "n_jobs=1", "hydra.run.dir=unbroken").status == 0
    interrupted(*BY_DEFAULT, "hydra.run.dir=out")
    with registered(watcher := Watcher()):
        assert evosift(*BY_DEFAULT, "n_jobs=2", "hydra.run.dir=out").status == 0
    assert watcher.already_done > 0
    assert findings("out") == findings("unbroken")


@pytest.mark.slow
def test_a_sweep_goes_on_after_a_kill_and_after_ctrl_c(unbroken):
    command = ["-m", *LONG, "permutations=0,8", "hydra.sweep.dir=out"]
    with started(*command) as process:
        wait_for("out/1/checkpoint/*/fold-1.npz", process)
    ended = interrupted(*command, after=27)
    assert "did not finish" in ended.out
    assert "Best subset so far in out/1" in ended.out
    assert "To go on" in ended.err
    first, kept = Path("out/0/result.json").stat().st_mtime_ns, len(list(Path("out").glob("1/checkpoint/*/*.npz")))
    with registered(watcher := Watcher()):
        assert evosift(*command, "n_jobs=1").status == 0
    assert watcher.searches == 28 - kept
    assert Path("out/0/result.json").stat().st_mtime_ns == first
    assert findings("out/1") == unbroken


def write_table(*, flip=False, shift=0.0):
    X = np.random.default_rng(0).normal(size=(40, 4))
    y = X[:, 0] > 0
    y[0] ^= flip
    X[0, 0] += shift
    Path("t.csv").write_text(
        "a,b,c,d,label\n" + "".join(f"{','.join(map(str, x))},{'pq'[int(c)]}\n" for x, c in zip(X, y, strict=True))
    )


TABLE = [*SMALL, "dataset=table", "dataset.path=t.csv", "hydra.run.dir=out"]


@pytest.mark.parametrize("finished", [False, True])
def test_other_data_labels_or_settings_are_refused(finished):
    write_table()
    evosift(*TABLE) if finished else interrupted(*TABLE)
    files = {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    for other in (
        "repeats=2",
        "seed=1",
        "classifier.k=3",
        "cv=2",
        "selector.max_evaluations=7",
        "scale=none",
        "extractor=pca",
    ):
        assert "other settings" in evosift(*TABLE, other).error
    assert "other settings" in evosift(*TABLE, "task=curve").error
    for change in ({"flip": True}, {"shift": 1e-6}):
        write_table(**change)
        assert "other data" in evosift(*TABLE).error
    assert "missing.csv" in evosift(*TABLE, "dataset.path=missing.csv").error
    assert files == {path: path.read_bytes() for path in Path("out").rglob("*") if path.is_file()}
    write_table()
    assert evosift(*TABLE, "n_jobs=2", "backend=threading").status == 0


def test_a_corrected_command_may_use_its_folder_again():
    rows = "".join(f"{n % 7}.5,{n % 11}.25,{n * n}.5,{'pq'[n < 20]},g{n // 10}\n" for n in range(40))
    Path("t.csv").write_text(f"a,b,c,label,site\n{rows}")
    command = [*TABLE, "dataset.target=label", "dataset.ignore=site", "n_jobs=1"]
    assert "nothing" in evosift(*command, "selector.include=nothing").error

    def fail_late():
        raise InputError("The last fold cannot be scored.")

    with registered(Watcher(4, fail_late)):
        assert "last fold" in evosift(*command).error
    assert evosift(*command, "cv=2").status == 0
    assert evosift(*command, "cv=2", "hydra.run.dir=fresh").status == 0
    assert findings("out") == findings("fresh")


def test_a_sweep_on_changed_data_keeps_its_table():
    command = ["-m", *TABLE, "seed=0,1"]
    write_table()
    assert evosift(*command).status == 0
    table = Path("out/sweep.csv").read_bytes()
    write_table(flip=True)
    assert "other data: choose another hydra.sweep.dir" in evosift(*command).error
    assert Path("out/sweep.csv").read_bytes() == table


def test_a_folder_named_checkpoint_of_the_users_own_is_left_alone():
    Path("checkpoint").mkdir()
    Path("checkpoint/weights").touch()
    assert "not evosift's" in evosift(*SMALL, "hydra.run.dir=.").error
    assert Path("checkpoint/weights").exists()


def test_a_full_disk_gets_one_line_and_loses_nothing():
    command = [*SMALL, "hydra.run.dir=out"]
    assert evosift(*SMALL, "hydra.run.dir=fresh").status == 0
    interrupted(*command)
    parts = {path: path.read_bytes() for path in Path("out").rglob("*.npz")}
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        ended = evosift(*command)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert "Cannot write" in ended.error
    assert parts == {path: path.read_bytes() for path in Path("out").rglob("*.npz")}
    assert not list(Path("out").rglob("*.partial"))
    assert "other settings" in evosift(*command, "seed=1").error
    assert evosift(*command).status == 0
    assert findings("out") == findings("fresh")


@pytest.mark.skipif(os.geteuid() == 0, reason="root may write anywhere")
def test_an_unwritable_folder_gets_one_line():
    Path("locked").mkdir(0o555)
    for more in (["hydra.run.dir=locked"], ["hydra.run.dir=locked/out"], ["-m", "hydra.sweep.dir=locked"]):
        assert "Permission denied" in evosift(*SMALL, *more).error
