"""The library as a guest in someone else's program."""

import json
import subprocess
import sys
import threading
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from textwrap import dedent

import pytest
from hatchling.build import build_wheel
from threadpoolctl import threadpool_info

from evosift import EvolutionarySelector, evaluate, hookimpl, make, pipeline_for, registered

DATA = make("dataset", "breast_cancer")


def run(script, folder, *arguments):
    (folder / "app.py").write_text(dedent(script))
    ended = subprocess.run([sys.executable, "app.py", *arguments], cwd=folder, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    return ended


def test_it_prints_nothing_imports_no_hydra_and_leaves_global_state_alone(tmp_path):
    script = """
        import logging, os, pickle, random, signal, sys, warnings
        # What these set as they are imported is their own doing.
        import deap.tools, matplotlib.figure, numba, numpy, pandas, pywt, scipy.stats, sklearn, skops.io, threadpoolctl

        def state():
            loggers = {n: (l.level, l.handlers[:], l.propagate) for n, l in logging.root.manager.loggerDict.items()
                       if n.startswith("evosift") and isinstance(l, logging.Logger)}
            return {
                "logging": (logging.root.level, logging.root.handlers[:], logging.root.manager.disable),
                "loggers": {name: found for name, found in loggers.items() if found != (0, [], True)},
                "warnings": (warnings.filters[:], warnings.showwarning, warnings.formatwarning),
                "matplotlib": repr(dict.items(matplotlib.rcParams)),
                "random": pickle.dumps((random.getstate(), numpy.random.get_state())),
                "numpy": (numpy.geterr(), numpy.get_printoptions()),
                "sklearn": sklearn.get_config(),
                "threads": {pool["filepath"]: pool["num_threads"] for pool in threadpoolctl.threadpool_info()},
                "process": (os.getcwd(), dict(os.environ), signal.getsignal(signal.SIGINT), sys.excepthook),
            }

        before = state()
        import evosift
        data = evosift.make("dataset", "digits")
        selector = evosift.EvolutionarySelector(max_evaluations=10, max_rows=300)
        result = evosift.evaluate(evosift.pipeline_for(data, selector, "pca"), data, cv=2, refit=True, n_jobs=2)
        assert os.listdir() == ["app.py"]
        evosift.write_report(result, "report", data)
        evosift.load_model("report").predict(data.X)
        after = state()
        assert after == before, {key: (before[key], after[key]) for key in before if before[key] != after[key]}
        assert not {"hydra", "omegaconf", "matplotlib.pyplot"} & set(sys.modules)
    """
    ended = run(script, tmp_path)
    assert (ended.stdout, ended.stderr) == ("", "")


@pytest.mark.slow
def test_it_works_inside_another_hydra_app(tmp_path):
    config = """
        selector:
          _target_: evosift.EvolutionarySelector
          estimator: {_target_: evosift.make, _args_: [classifier, nn], k: 3}
          include: [0, 5]
          feature_groups: {size: [1, 2, 3]}
          max_evaluations: 60
          random_state: 0
    """
    (tmp_path / "app.yaml").write_text(dedent(config))
    script = """
        import argparse, json, logging
        import hydra
        from hydra.core.config_store import ConfigStore

        argparse.ArgumentParser._check_help = lambda *_: None  # Hydra 1.3 needs this on Python 3.14.

        @hydra.main(".", "app", version_base="1.3")
        def app(config):
            stored = ConfigStore.instance().list("")
            import evosift
            data = evosift.make("dataset", "breast_cancer")
            result = evosift.evaluate(hydra.utils.instantiate(config.selector), data, cv=2)
            assert ConfigStore.instance().list("") == stored
            assert hydra.compose("app").selector.max_evaluations == 60
            logging.info(json.dumps([result.selections, result.estimate.score]))

        app()
    """
    run(script, tmp_path, "-m", "selector.estimator.k=3,7", "hydra.sweep.dir=out")
    for job, k in enumerate((3, 7)):
        limits = {"include": [0, 5], "feature_groups": {"size": [1, 2, 3]}, "max_evaluations": 60}
        result = evaluate(EvolutionarySelector(make("classifier", "nn", k=k), random_state=0, **limits), DATA, cv=2)
        (line,) = (tmp_path / f"out/{job}/app.log").read_text().splitlines()
        assert line.endswith(json.dumps([result.selections, result.estimate.score]))


def selector(seed, search):
    return EvolutionarySelector("nn", search=search, max_evaluations=300, random_state=seed)


def fit(seed, search):
    fitted = selector(seed, search).fit(DATA.X, DATA.y)
    return fitted.history_, [(point.names, point.score) for point in fitted.front_]


def study(seed, search):
    result = evaluate(pipeline_for(DATA, selector(seed, search), "pca"), DATA, cv=2, n_jobs=1 + seed)
    return result.selections, result.estimate, {name: found.score for name, found in result.baselines.items()}


class Meeting:
    """Holds the first search until a second one runs, so that they surely overlap."""

    def __init__(self):
        self.threads, self.met = set(), threading.Event()

    @hookimpl
    def evosift_search_progress(self):
        self.threads.add(threading.get_ident())
        if len(self.threads) > 1:
            self.met.set()
        assert self.met.wait(120)


@pytest.mark.parametrize("work", [fit, study])
@pytest.mark.parametrize("search", ["sparse", "sga", "nsga2"])
def test_two_threads_give_the_results_of_one(work, search):
    expected = [work(seed, search) for seed in (0, 1)]
    pools, interval = threadpool_info(), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with registered(Meeting()), ThreadPoolExecutor(2) as pool:
            assert list(pool.map(work, (0, 1), [search] * 2)) == expected
    finally:
        sys.setswitchinterval(interval)
    assert expected[0] != expected[1]
    assert threadpool_info() == pools


def test_the_wheel_holds_the_type_markers_and_every_data_file(tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[1])
    with zipfile.ZipFile(tmp_path / build_wheel(str(tmp_path))) as wheel:
        names = set(wheel.namelist())
    assert {"evosift/py.typed", "evosift_plugins/py.typed", "evosift_plugins/datasets/sources/SHA256SUMS"} <= names
    assert {path.relative_to("conf").as_posix() for path in Path("conf").rglob("*.yaml")} <= names
