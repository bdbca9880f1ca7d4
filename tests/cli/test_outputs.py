import json
import re
import shlex
from pathlib import Path

import pytest

from evosift.cli import main

QUICK = ["dataset=breast_cancer", "classifier=fda", "selector.max_evaluations=30", "cv=2", "n_jobs=1"]
REFERENCE = (Path(__file__).parents[2] / "docs" / "run-folder.md").read_text(encoding="utf-8")


def run(folder, *words):
    main([*words, f"hydra.run.dir={folder}"])
    return json.loads((folder / "result.json").read_text(encoding="utf-8"))


@pytest.mark.parametrize(
    "task", [["permutations=1"], ["task=curve", "extractor=pca"], ["task=compare", "extractor=none,pca"]]
)
def test_the_folder_is_as_documented_and_its_command_repeats_it(task, tmp_path):
    result = run(tmp_path / "a", *QUICK, *task)
    written = {path.relative_to(tmp_path / "a").as_posix(): path for path in (tmp_path / "a").rglob("*.*")}
    assert set(written) == {*result["files"], "result.json"}
    assert written["result.json"].stat().st_mtime_ns == max(path.stat().st_mtime_ns for path in written.values())
    documented = set(re.findall(r"`([\w./]+)`", REFERENCE))
    assert {*result, *(name.removeprefix("figures/") for name in written)} <= documented
    assert result["notes"] == []

    again = run(tmp_path / "b", *shlex.split(result["command"])[1:])
    assert again | {"seconds": 0} == result | {"seconds": 0}


def test_the_command_is_shown_as_typed(tmp_path):
    path = tmp_path / "my rows.csv"
    path.write_text("a,b,kind\n" + "".join(f"{n % 7}.{n},{n % 2}.{n},{'xy'[n % 2]}\n" for n in range(30)))
    words = ["dataset=table", f"dataset.path={path}", "dataset.target=kind", *QUICK[1:]]
    assert shlex.split(run(tmp_path / "out", *words)["command"]) == ["evosift", *words]
