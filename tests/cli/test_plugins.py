from pathlib import Path

import pytest

from cli.driving import SMALL, evosift, findings
from evosift.plugins.options import options_of
from evosift.plugins.registry import HOOKS, registry
from installing import BROKEN, installed, offering

pytestmark = pytest.mark.usefixtures("blank_figures")


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")


def test_every_component_is_listed_with_its_package_summary_and_options():
    ended = evosift("task=plugins")
    assert (ended.status, ended.err) == (0, "")
    for kind in HOOKS:
        for component in registry().components(kind):
            assert f"  {component.name} ({component.package})  {component.summary}\n" in ended.out
            prefix = {"reader": "dataset", "task": component.name}.get(kind, kind)
            assert all(f" {prefix}.{option}=" in ended.out for option in options_of(component.factory))
    assert "classifier.k=5  (a whole number from 1 up)" in ended.out
    assert "dataset.path=REQUIRED" in ended.out
    assert "Problem" not in ended.out
    assert not any(Path().iterdir())


def test_broken_plugins_are_reported_and_stop_no_run(tmp_path):
    evosift(*SMALL, "hydra.run.dir=before")
    with installed(tmp_path, **{f"faulty_{fault}": source for fault, (source, _) in BROKEN.items()}):
        listing, ran, helped = evosift("task=plugins"), evosift(*SMALL, "hydra.run.dir=after"), evosift("--help")
        refused = evosift("classifier=bad")
    assert (listing.status, ran.status, helped.status, refused.status) == (0, 0, 0, 1)
    assert findings("after") == findings("before")
    problems = [" ".join(problem.split()) for problem in listing.out.split("Problem: ")[1:]]
    assert len(problems) == len(BROKEN)
    for fault, (_, cause) in BROKEN.items():
        assert any(f"faulty_{fault}:" in problem and cause in problem for problem in problems)
        assert f"Warning: the plugin faulty_{fault}:" in ran.err


def test_a_clash_stops_only_the_runs_that_use_the_name(tmp_path):
    with installed(tmp_path, rival=offering("{'nfl': lambda: 0}")):
        clash = "'nfl' is offered by evosift:subspaces and rival:main"
        assert clash in evosift("task=plugins").out
        assert clash in evosift(*SMALL, "classifier=nfl").error
        assert evosift(*SMALL).status == 0


def test_the_listing_survives_a_clash_over_a_default_name(tmp_path):
    with installed(tmp_path, rival=offering("{'nn': lambda: 0}")):
        assert "'nn' is offered by evosift:neighbors and rival:main" in evosift("task=plugins").out


def test_an_object_as_a_default_stays_out_of_the_config(tmp_path):
    with installed(tmp_path, odd=offering("{'odd': lambda rule=np.mean, k=3: make('classifier', 'nn', k=k)}")):
        assert "classifier.rule=<" in evosift("task=plugins").out
        assert evosift(*SMALL, "classifier=odd", "hydra.run.dir=out").status == 0
    assert findings("out")["config"]["classifier"] == {"_name_": "odd", "k": 3}
