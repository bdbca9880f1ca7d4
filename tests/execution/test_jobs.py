import gc
import tempfile
import threading

import joblib
import numpy as np
import pandas as pd
import pytest
from joblib.parallel import LokyBackend
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_info

from cli.driving import Watcher, press_ctrl_c
from evosift import EvolutionarySelector, InputError, cross_val_subsets, evaluate, hookimpl, registered
from evosift.study.fold import FoldJob

X, y = make_classification(200, 200, random_state=0)
TREE = DecisionTreeClassifier(max_depth=2, random_state=0)


def study(estimator="nn", table=X, **options):
    selector = EvolutionarySelector(estimator, max_evaluations=24, cv=2, random_state=0)
    found = evaluate(selector, table, y, **{"cv": 2, "permutations": 1, "refit": True} | options)
    return found.selections, found.selected, found.estimate, found.baselines, found.permutation, found.drop_one


@pytest.mark.parametrize("estimator", ["nn", TREE])
def test_threads_and_processes_give_the_serial_result(estimator):
    table = pd.DataFrame(X).add_prefix("x")
    serial = study(estimator, table)
    assert study(estimator, table, n_jobs=2) == serial
    with joblib.parallel_config(backend="loky", n_jobs=2):
        assert study(estimator, table) == serial


class Measuring(LokyBackend):
    """Notes the size of each task."""

    def __init__(self, sizes=None, **options):
        super().__init__(**options)
        self.sizes = sizes

    def submit(self, func, callback=None):
        self.sizes.append(len(joblib.externals.loky.backend.reduction.dumps(func.items)))
        return super().submit(func, callback)


@pytest.mark.parametrize(
    "work",
    [
        lambda: study(TREE, n_jobs=2),
        lambda: EvolutionarySelector(TREE, max_evaluations=24, n_jobs=2, random_state=0).fit(X, y),
        lambda: cross_val_subsets(TREE, X, y, np.eye(8, 200), n_jobs=2),
    ],
    ids=["folds", "fit", "cross_val_subsets"],
)
def test_no_task_carries_the_rows_and_no_copy_is_left(work, tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with joblib.parallel_config(backend=Measuring(sizes := [], nesting_level=0)):
        work()
    assert len(sizes) >= 2
    assert max(sizes) < X.nbytes / 4
    gc.collect()
    assert not list(tmp_path.glob("evosift-*"))


def test_a_fold_on_a_worker_keeps_to_one_core():
    def threads(model, X, y):
        return max([joblib.effective_n_jobs(-1), *(pool["num_threads"] for pool in threadpool_info())])

    with joblib.parallel_config(backend="loky", n_jobs=2, inner_max_num_threads=2):
        assert evaluate(clone(TREE), X, y, cv=2, scoring=threads).estimate.score == 1


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_a_study_goes_on_from_its_checkpoint(tmp_path, n_jobs):
    with registered(Watcher(3, press_ctrl_c)), pytest.raises(KeyboardInterrupt):
        study(checkpoint=tmp_path, n_jobs=n_jobs)
    with pytest.raises(InputError, match="other settings"):
        study(checkpoint=tmp_path, cv=3)
    with registered(watcher := Watcher()):
        resumed = study(checkpoint=tmp_path)
    assert watcher.already_done >= 2
    assert watcher.searches == 5 - watcher.already_done
    assert resumed == study()


def test_ctrl_c_does_not_wait_for_a_thread_that_is_stuck(monkeypatch):
    monkeypatch.setattr("evosift.execution.jobs._SECONDS_OF_GRACE", 0.05)
    first, let_go, left = threading.Lock(), threading.Event(), threading.Event()

    class Stuck:
        @hookimpl
        def evosift_search_progress(self):
            if first.acquire(blocking=False):
                let_go.wait(60)
                left.set()

    with registered(Stuck()), registered(Watcher(1, press_ctrl_c)), pytest.raises(KeyboardInterrupt):
        study(n_jobs=2)
    assert not left.is_set()
    let_go.set()
    for thread in threading.enumerate():
        if thread.name.startswith("evosift"):
            thread.join()


@pytest.mark.parametrize(("cores", "shares"), [(2, [1, 1, 1, 1, 2]), (3, [1, 1, 1, 2, 2]), (5, [1] * 5), (8, [2] * 5)])
def test_the_last_folds_take_the_cores_that_would_idle(cores, shares, monkeypatch):
    given, run = {}, FoldJob.run

    def noting(job, n_jobs, checkpoint):
        given[job.fold] = n_jobs
        return run(job, n_jobs, checkpoint)

    monkeypatch.setattr(FoldJob, "run", noting)
    evaluate(EvolutionarySelector("nn", max_evaluations=24, cv=2), X, y, baselines=False, n_jobs=cores)
    assert [given[fold] for fold in range(5)] == shares
