"""Nothing that evosift did not write is overwritten or deleted, and one folder serves one command at a time."""

from pathlib import Path

import pytest

from cli.driving import SMALL, Watcher, evosift, findings, press_ctrl_c
from evosift import registered
from evosift.execution.files import LEDGER, WriteError, write_whole
from evosift.report.folder import OUTPUTS

RUN = [*SMALL, "n_jobs=1", "hydra.run.dir=out"]
SWEEP = ["-m", *SMALL, "task=curve", "curve.dimensions=2", "seed=0,1", "hydra.sweep.dir=out"]


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def put(name):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("mine")


def contents():
    return {path.as_posix(): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("name", "command"),
    [
        *((name, RUN) for name in ("selected.csv", "report.html", "figures/front.png", "figures", "result.json")),
        *((name, RUN) for name in ("checkpoint", "checkpoint/.git/HEAD", "checkpoint/checkpoint.json")),
        ("checkpoint/0123456789ab/fold-0.npz", RUN),
        (".hydra/config.yaml", [*RUN, "hydra.output_subdir=.hydra"]),
        ("curve.csv", [*RUN, "task=curve"]),
        ("pairs.csv", [*RUN, "task=compare", "classifier=nn,nfl"]),
        ("runs.csv", ["task=tune", "tune.problem=F1", "hydra.run.dir=out"]),
        *((name, SWEEP) for name in ("sweep.csv", "sweep.html", "multirun.yaml", ".jobs/sweep.json", "1/curve.csv")),
    ],
)
def test_a_file_in_the_way_is_named_before_any_work(name, command):
    put(f"out/{name}")
    with registered(watcher := Watcher()):
        assert name.partition("/")[0] in evosift(*command).error
    assert watcher.already_done is None
    assert contents() == {f"out/{name}": b"mine"}


def test_files_put_beside_an_interrupted_run_outlast_it():
    with registered(Watcher(2, press_ctrl_c)):
        assert evosift(*RUN, "hydra.output_subdir=.hydra").status == 130
    (work,) = Path("out/checkpoint").glob("*/")
    mine = ["out/checkpoint/.git/HEAD", f"{work}/mine-1.npz", f"{work}/final/notes", "out/figures/mine.png"]
    for name in mine:
        put(name)
    assert evosift(*RUN, "hydra.output_subdir=.hydra").status == 0
    written = findings("out")["files"]
    assert set(written) <= set(OUTPUTS["select"])
    copies = [f".hydra/{name}" for name in ("config.yaml", "hydra.yaml", "overrides.yaml", LEDGER)]
    assert set(contents()) == {*mine, *(f"out/{name}" for name in [*written, *copies, "result.json"])}


def test_a_file_that_appears_during_the_run_is_kept_and_so_is_the_work():
    with registered(Watcher(2, lambda: put("out/report.html"))):
        assert "report.html" in evosift(*RUN).error
    Path("out/report.html").rename("mine")
    with registered(watcher := Watcher()):
        assert evosift(*RUN).status == 0
    assert (watcher.already_done, Path("mine").read_text()) == (3, "mine")


def test_the_users_empty_folder_outlasts_a_failure():
    Path("out").mkdir()
    assert "k=0" in evosift(*RUN, "classifier.k=0").error
    assert Path("out").is_dir()


def test_a_second_command_on_a_folder_in_use_is_refused():
    others = []
    with registered(Watcher(0, lambda: others.extend([evosift(*RUN, "task=curve"), evosift(*SWEEP)]))):
        assert evosift(*RUN).status == 0
    assert ["in use" in other.error for other in others] == [True, True]
    assert findings("out")["task"] == "select"


def test_a_sweep_rewrites_its_tables_only_while_they_are_its_own():
    put("out/0/error.txt")
    assert evosift(*SWEEP).status == evosift(*SWEEP).status == 0
    assert Path("out/0/error.txt").read_text() == "mine"
    put("out/multirun.yaml")
    before = contents()
    assert "multirun.yaml" in evosift(*SWEEP).error
    assert contents() == before

    Path("out", LEDGER).unlink()  # As release 0.1 left a sweep.
    assert evosift(*SWEEP).status == 0
    assert Path("out/multirun.earlier-1.yaml").read_text() == "mine"


def test_a_written_file_is_replaced_until_it_is_edited_or_linked():
    path = Path("table.csv")
    write_whole(path, "first")
    write_whole(path, "second")
    path.rename("elsewhere")
    for take in (lambda: path.write_text("edited"), lambda: path.symlink_to("elsewhere")):
        take()
        with pytest.raises(WriteError, match=r"table\.csv"):
            write_whole(path, "third")
        path.unlink()
    assert Path("elsewhere").read_text() == "second"
