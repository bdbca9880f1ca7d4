"""A real Dask scheduler with two worker processes on 127.0.0.1."""

import os
import pickle
import signal
import socket
from functools import partial
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier

from cli.driving import SMALL, Watcher, evosift, findings
from evosift import EvolutionarySelector, cross_val_subsets, evaluate, registered

pytestmark = pytest.mark.usefixtures("blank_figures")

distributed = pytest.importorskip("distributed", reason="the dask extra is not installed")


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "dashboard_address": None, "scheduler_port": 0, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **options) as cluster, distributed.Client(cluster) as client:
        yield client


@pytest.fixture
def sent(monkeypatch):
    """The size of each task that goes to the scheduler."""
    import cloudpickle

    sizes, submit = [], distributed.Client.submit

    def measured(self, *args, **kwargs):
        sizes.append(len(cloudpickle.dumps((args, kwargs), pickle.HIGHEST_PROTOCOL)))
        return submit(self, *args, **kwargs)

    monkeypatch.setattr(distributed.Client, "submit", measured)
    monkeypatch.setattr(distributed.Client, "scatter", None)
    return sizes


X, y = make_classification(200, 200, random_state=0)
TREE = DecisionTreeClassifier(max_depth=2, random_state=0)
SELECTOR = EvolutionarySelector(TREE, max_evaluations=30, cv=2, random_state=0)


def test_folds_and_permutations_get_the_rows_once(client, sent):
    with joblib.parallel_config(backend="dask"):
        spread = evaluate(SELECTOR, X, y, cv=2, permutations=1, baselines=False)
    serial = evaluate(SELECTOR, X, y, cv=2, permutations=1, baselines=False)
    assert (spread.selections, spread.estimate, spread.permutation) == (
        serial.selections,
        serial.estimate,
        serial.permutation,
    )
    assert [size > X.nbytes / 4 for size in sent] == [True, False, False, False, False]


def test_the_default_gives_one_result_in_threads_and_on_the_cluster(client):
    table = pd.DataFrame(X[:80, :3], columns=["a", "b", "age"]).mask(X[:80, 3:6] > 1.5)
    table["site"] = np.where(X[:80, 6] + y[:80] > 0.5, "north", "south")
    selector = EvolutionarySelector(include=["age"], cv=2, max_evaluations=4, random_state=0)
    study = partial(evaluate, selector, table, y[:80], cv=2, threshold={"sensitivity": 0.9}, baselines=False)
    serial, in_threads = study(n_jobs=1), study(n_jobs=4)
    with joblib.parallel_config(backend="dask"):
        spread = study()
    for other in (in_threads, spread):
        assert (other.selections, other.operating_point) == (serial.selections, serial.operating_point)
        np.testing.assert_array_equal(other.probabilities, serial.probabilities)


def test_generic_evaluations_get_the_rows_once(client, sent):
    masks = np.eye(8, 200, dtype=bool)
    with joblib.parallel_config(backend="dask"):
        selector, scores = clone(SELECTOR).fit(X, y), cross_val_subsets(TREE, X, y, masks)
    assert selector.front_ == clone(SELECTOR).fit(X, y).front_
    assert scores.tolist() == cross_val_subsets(TREE, X, y, masks).tolist()
    assert len(sent) > 10
    assert sum(size > X.nbytes / 4 for size in sent) == 2


def test_one_job_stays_off_the_cluster(client, sent):
    with joblib.parallel_config(backend="dask"):
        evaluate(SELECTOR, X, y, cv=2, baselines=False, n_jobs=1)
    assert sent == []


@pytest.mark.slow
def test_a_run_survives_a_killed_worker(client):
    command, pids = [*SMALL, "permutations=4"], client.run(os.getpid)

    def kill_a_holder_of_the_rows():
        holder = next(workers[0] for key, workers in client.who_has().items() if "parcel" in key.lower())
        os.kill(pids[holder], signal.SIGKILL)

    with registered(watcher := Watcher(1, kill_a_holder_of_the_rows)):
        ended = evosift(*command, f"scheduler={client.scheduler.address}", "hydra.run.dir=spread")
    assert ended.status == 0, ended
    assert watcher.searches == 0
    assert set(client.run(os.getpid).values()) != set(pids.values())
    assert evosift(*command, "n_jobs=1", "hydra.run.dir=serial").status == 0
    assert findings("spread") == findings("serial")


def test_bad_input_on_a_worker_gets_one_line(client):
    ended = evosift(*SMALL, f"scheduler={client.scheduler.address}", "selector.include=nothing")
    assert "nothing" in ended.error


def test_an_address_where_nothing_listens_gets_one_line(monkeypatch):
    monkeypatch.setattr("evosift.cli.cluster._SECONDS_TO_CONNECT", 0.5)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        assert (
            f"No Dask scheduler answers at {address}"
            in evosift(*SMALL, f"scheduler={address}", "hydra.run.dir=out").error
        )
    assert not Path("out").exists()
