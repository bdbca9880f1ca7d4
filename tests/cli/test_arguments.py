import json
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hydra.core.override_parser.overrides_parser import OverridesParser
from hypothesis import given
from hypothesis import strategies as st

from cli.driving import evosift, findings
from evosift.cli import invocation
from evosift.cli.arguments import CommandLine
from evosift.cli.configs import Configs
from evosift.cli.quoting import as_typed, one_value, shell_line

pytestmark = pytest.mark.usefixtures("blank_figures")


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def prepare(words):
    line = CommandLine.of(words)
    return invocation.prepare(line, Configs.of(line))


def read_by_hydra(key, text, *more):
    """Return the values that Hydra's own parser finds for `key`."""
    values = CommandLine.of([f"{key}={text}"]).values(multirun="-m" in more)
    override = OverridesParser.create().parse_override(f"{key}={','.join(values[key])}")
    if not override.is_sweep_override():
        return [override.value()]
    return [OverridesParser.create().parse_override(f"k={value}").value() for value in override.sweep_string_iterator()]


NAMES = [
    "my data",
    "Größe (cm)",
    "a~b",
    "[id]",
    "dose [mg, daily]",
    "weight, kg",
    "a=b",
    "patient's age",
    "'tis",
    'size 5"',
    "true",
    "1e3",
    "007",
    "f(x)",
    "100%",
    "a\\b\\",
    "{x}",
    "体重",
]


@pytest.mark.parametrize("key", ["dataset.path", "dataset.target", "dataset.groups"])
def test_names_arrive_as_typed_in_runs_and_sweeps(key):
    for name in NAMES:
        assert read_by_hydra(key, name) == [name]
        assert read_by_hydra(key, name, "-m") == [name]
        assert read_by_hydra(key, f"first,{name}", "-m") == ["first", name]


@given(st.text("ab é~[](){},='\"\\:#@ ", max_size=8))
def test_any_name_arrives_as_typed_in_a_single_run(middle):
    for key in ("dataset.path", "dataset.target"):
        assert read_by_hydra(key, f"x{middle}") == [f"x{middle}"]


@pytest.mark.parametrize(
    ("key", "text", "more", "expected"),
    [
        ("dataset.target", "-1", [], [-1]),
        ("dataset.target", "'3'", [], ["3"]),
        ("dataset.target", "null", [], [None]),
        ("dataset.target", "a,b", [], ["a,b"]),
        ("dataset.target", "a\\,b,c", ["-m"], ["a,b", "c"]),
        ("dataset.ignore", "[weight\\,kg,id]", [], [["weight,kg", "id"]]),
        ("selector.feature_groups", "[[a\\,b,c],[d]]", [], [[["a,b", "c"], ["d"]]]),
        ("dataset.target", "'a,b',é", ["-m"], ["a,b", "é"]),
        (
            "dataset.ignore",
            "[Größe (cm), patient's id,0,'a,b',x [1,2]]",
            [],
            [["Größe (cm)", "patient's id", 0, "a,b", "x [1,2]"]],
        ),
        ("dataset.ignore", "[é,b],[c]", ["-m"], [["é", "b"], ["c"]]),
        ("dataset.ignore", "[]", [], [[]]),
        ("dataset.separator", ",", [], [","]),
        ("dataset.separator", ",", ["-m"], [","]),
        ("dataset.separator", " ", [], [" "]),
        ("selector.include", "[worst area,é]", [], [["worst area", "é"]]),
        ("classifier.params", "{a:1,b:[2,3]}", [], [{"a": 1, "b": [2, 3]}]),
        ("classifier.k", "range(1,4)", ["-m"], [1, 2, 3]),
        ("classifier.k", "1,3", ["-m"], [1, 3]),
    ],
)
def test_lists_positions_and_sweeps(key, text, more, expected):
    assert read_by_hydra(key, text, *more) == expected


@given(st.text("ab é~[](){},='\"\\:#@$! ", max_size=8))
def test_a_jobs_value_is_shown_so_that_a_shell_and_the_command_read_it_back(middle):
    word = f"dataset.target={as_typed('dataset.target', one_value('dataset.target', f'x{middle}'))}"
    assert shlex.split(shell_line([word])) == [word]
    assert read_by_hydra(*word.split("=", 1)) == [f"x{middle}"]


def test_a_path_that_exists_is_not_split_and_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("a,b.csv").touch()
    assert read_by_hydra("dataset.path", "~/a,b.csv,c.csv", "-m") == [str(tmp_path / "a,b.csv"), "c.csv"]


def test_runs_in_the_same_second_get_folders_of_their_own():
    assert len({prepare([]).folder for _ in range(3)}) == 3


def test_the_command_to_go_on_names_the_same_folder():
    for typed in (["dataset.target=it's"], ["hydra.run.dir=out/${now:%f}"], ["-m", "hydra.run.dir=a, b"]):
        first = prepare(typed)
        again = prepare(shlex.split(first.command)[1:])
        assert (again.folder, again.command) == (first.folder, first.command)


def test_awkward_names_work_from_end_to_end():
    rng = np.random.default_rng(0)
    label, other, skipped = "état [a=b], patient's", "autre (x)", "~ n°"
    table = pd.DataFrame(rng.normal(size=(60, 3)), columns=["x", "y", skipped])
    table[label], table[other] = np.where(table.x > 0, "p", "q"), np.where(table.y > 0, "p", "q")
    path = "données [v=2],l'été ~.csv"
    table.to_csv(path, index=False)
    common = [
        "dataset=table",
        f"dataset.path={path}",
        f"dataset.ignore=[{skipped}]",
        "cv=2",
        "selector.max_evaluations=5",
    ]
    assert evosift(*common, f"dataset.target={label}", "hydra.run.dir=l'un [1], é=2").status == 0
    single = findings("l'un [1], é=2")
    assert (single["dataset"]["target"], single["config"]["dataset"]["ignore"]) == (label, [skipped])
    swept = evosift("-m", *common, f"dataset.target={label},{other}", "hydra.sweep.dir=l'autre [1], é=2")
    assert swept.status == 0
    assert label in swept.out
    assert findings("l'autre [1], é=2/0") == single
    assert findings("l'autre [1], é=2/1")["dataset"]["target"] == other
    command = json.loads(Path("l'un [1], é=2/result.json").read_text(encoding="utf-8"))["command"]
    assert evosift(*shlex.split(command)[1:], "hydra.run.dir=again").status == 0
    assert findings("again") == single
