import subprocess
import sys
from textwrap import dedent

import pytest
from sklearn.datasets import load_iris
from sklearn.naive_bayes import GaussianNB

from evosift import EvolutionarySelector, InputError, hookimpl, make, register, registered, unregister
from evosift.plugins.registry import registry
from installing import BROKEN, installed, offering

X, y = load_iris(return_X_y=True)


def front(estimator="nn"):
    return [(p.names, p.score) for p in EvolutionarySelector(estimator, random_state=0).fit(X, y).front_]


def test_everything_that_is_installed_loads():
    assert registry().broken == {}


def test_unknown_kinds_and_names_get_a_hint():
    with pytest.raises(InputError, match="Did you mean 'classifier'"):
        make("classifiers", "nn")
    with pytest.raises(InputError, match="Did you mean 'sparse'"):
        make("search", "spars")


@pytest.mark.parametrize("fault", BROKEN)
def test_a_broken_plugin_is_noted_and_stops_nothing_else(fault, tmp_path, capsys):
    source, cause = BROKEN[fault]
    expected = front()
    with installed(tmp_path, faulty=source):
        assert front() == expected
        ((part, noted),) = registry().broken.items()
        assert part.startswith("faulty:main")
        assert cause in noted
        with pytest.raises(InputError, match=r"Unknown classifier 'bad'.*faulty:main.* did not load"):
            make("classifier", "bad")
    assert capsys.readouterr() == ("", "")


def test_the_sound_parts_of_a_plugin_stay(tmp_path):
    source = offering("{'bad': 3, 'good': lambda kernel=len: make('classifier', 'nn')}") + offering("0", "searches")
    with installed(tmp_path, mixed=source):
        assert front("good") == front("nn")
        assert len(registry().broken) == 2


def test_a_plugin_may_use_the_built_ins_as_it_loads(tmp_path):
    with installed(tmp_path, a_first="near = type(make('classifier', 'nn'))\n" + offering("{'near': near}")):
        assert make("classifier", "near", k=2).k == 2


def test_a_clash_names_both_packages_and_spares_other_names(tmp_path):
    source = offering("{'twin': lambda: 1, __name__: lambda: 2}")
    with installed(tmp_path, left=source, right=source):
        assert make("classifier", "left") == make("classifier", "right") == 2
        with pytest.raises(InputError, match="'twin' is offered by left:main and right:main"):
            make("classifier", "twin")


@pytest.mark.parametrize(
    "hook",
    [
        "evosift_search_progress(step): 1 / 0",
        "evosift_search_finished(): 1 / 0",
        "evosift_evaluator(estimator): estimator.no_such_option",
        "evosift_evaluator(): return 'rubbish'",
    ],
)
def test_a_hook_that_fails_in_another_plugins_run_warns_once(hook, tmp_path):
    expected = front()
    with installed(tmp_path, faulty=f"@hookimpl\ndef {hook}"), pytest.warns(UserWarning, match="faulty:main") as seen:
        found = [front(), front()]
    assert found == [expected, expected]
    assert len(seen) == 1


def test_an_evaluator_hook_that_fails_on_its_own_estimator_raises(tmp_path):
    source = "from sklearn.naive_bayes import GaussianNB\nclass Own(GaussianNB): pass\n" + offering("{'own': Own}")
    source += "@hookimpl\ndef evosift_evaluator(data, estimator): 1 / 0"
    with installed(tmp_path, faulty=source), pytest.raises(ZeroDivisionError):
        front("own")


def test_registering_again_replaces():
    assert register("classifier", "mine", GaussianNB) is GaussianNB
    register("classifier", "mine", lambda *, k=1: make("classifier", "nn", k=k))
    assert make("classifier", "mine", k=4).k == 4
    with pytest.raises(InputError, match="function or a class"):
        register("classifier", "mine", GaussianNB())
    assert make("classifier", "mine").k == 1
    unregister("classifier", "mine")
    with pytest.raises(InputError, match="Unknown classifier 'mine'"):
        make("classifier", "mine")


def test_installed_names_cannot_be_replaced_or_removed():
    with pytest.raises(InputError, match="already offered by evosift:neighbors"):
        register("classifier", "nn", GaussianNB)
    with pytest.raises(InputError, match="not added by register"):
        unregister("classifier", "nn")


def test_a_block_leaves_nothing_behind():
    class Offer:
        @hookimpl
        def evosift_classifiers(self):
            return {"brief": GaussianNB}

    class Wrong(Offer):
        @hookimpl
        def evosift_search_finished(self, outcom):
            pass

    before = registry().manager.get_plugins(), registry().components("classifier")
    with registered(Offer()):
        assert isinstance(make("classifier", "brief"), GaussianNB)
    with pytest.raises(InputError, match="outcom"), registered(Wrong()):
        pass
    assert (registry().manager.get_plugins(), registry().components("classifier")) == before


def test_a_notebooks_components_reach_threads_and_processes(tmp_path):
    cell = """
        import os
        from dataclasses import dataclass
        from pathlib import Path
        import joblib
        from sklearn.datasets import load_iris
        from sklearn.naive_bayes import GaussianNB
        from evosift import EvolutionarySelector, evaluate, register
        from evosift.genetic import Ratings

        class Bayes(GaussianNB):
            pass

        @dataclass
        class Plain:
            def prepare(self, problem):
                def objective(subsets):
                    scores = problem.validator(problem.columns(subsets)).mean
                    return Ratings(scores, scores)
                return objective

        class Pairs:
            def run(self, context):
                Path(str(os.getpid())).touch()
                yield context.space.subsets(2)

        register("classifier", "bayes", Bayes)
        register("fitness", "plain", Plain)
        register("search", "pairs", Pairs)
        selector = EvolutionarySelector("bayes", search="pairs", fitness="plain", cv=2, random_state=0)
    """
    study = """
        def study(n_jobs):
            result = evaluate(selector, *load_iris(return_X_y=True), cv=3, baselines=False, n_jobs=n_jobs)
            return result.selections, result.estimate

        serial = study(1)
        assert study(2) == serial
        with joblib.parallel_config(backend="loky"):
            assert study(2) == serial
        assert selector.search == "pairs"
    """
    subprocess.run([sys.executable, "-c", dedent(cell) * 2 + dedent(study)], cwd=tmp_path, check=True)
    assert len(list(tmp_path.iterdir())) > 1  # Searches ran in other processes too.
