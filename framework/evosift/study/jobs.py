"""Running the folds of a study: in threads, or on a joblib backend, skipping those that a checkpoint holds."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

from evosift.checkpoint import Checkpoint
from evosift.genetic.loop import abandoned
from evosift.registry import registry
from evosift.scoring import Split, Validator
from evosift.study.fold import FoldJob, FoldRecord


def run_jobs(jobs: Sequence[FoldJob], n_jobs: int | None, checkpoint: Checkpoint | None) -> list[FoldRecord]:
    """Return each job's record. It does not depend on where or when the job ran."""
    hook = registry().manager.hook
    records: dict[int, FoldRecord] = {}
    for number, job in enumerate(jobs):
        if checkpoint is not None and not job.keep_model and (arrays := checkpoint.load(job.name)) is not None:
            records[number] = FoldRecord.from_arrays(arrays)
    pending = {number: job for number, job in enumerate(jobs) if number not in records}
    hook.evosift_study_progress(done=len(records), total=len(jobs))
    for number, record in _dispatch(pending, n_jobs, checkpoint.folder.resolve() if checkpoint else None):
        records[number] = record
        if checkpoint is not None and not jobs[number].keep_model:
            checkpoint.save(jobs[number].name, record.to_arrays())
        hook.evosift_study_progress(done=len(records), total=len(jobs))
    return [records[number] for number in range(len(jobs))]


def _dispatch(jobs: dict[int, FoldJob], n_jobs: int | None, folder: Path | None) -> Iterator[tuple[int, FoldRecord]]:
    backend, configured_jobs = joblib.parallel.get_active_backend(prefer="threads")
    if not getattr(backend, "uses_threads", False) and (n_jobs or configured_jobs or -1) != 1:
        # The user chose a backend. Each worker keeps to one core, and gets the rows as an argument of their own,
        # which Dask sends once and loky maps into memory.
        tasks = (delayed(_run_remotely)(n, job.with_rows(None), job.design.X, folder) for n, job in jobs.items())
        yield from Parallel(n_jobs or configured_jobs or -1, return_as="generator_unordered", batch_size=1)(tasks)
        return
    cores = joblib.effective_n_jobs(n_jobs or 1)
    threads = min(cores, len(jobs)) if cores > 1 and all(map(_is_compiled, jobs.values())) else 1
    if threads <= 1:  # Refitted estimators hold the GIL, so the selector spreads them over processes instead.
        yield from (_run(number, job, n_jobs, folder) for number, job in jobs.items())
        return
    stop, settings = threading.Event(), get_config()

    def run(number: int) -> tuple[int, FoldRecord]:
        abandoned.set(stop)
        with config_context(**settings):
            return _run(number, jobs[number], cores // threads, folder)

    with ThreadPoolExecutor(threads) as pool:
        try:
            yield from (future.result() for future in as_completed([pool.submit(run, number) for number in jobs]))
        finally:
            stop.set()
            pool.shutdown(cancel_futures=True)


def _run_remotely(number: int, job: FoldJob, X: Any, folder: Path | None) -> tuple[int, FoldRecord]:
    return _run(number, job.with_rows(X), 1, folder)


def _run(number: int, job: FoldJob, n_jobs: int | None, folder: Path | None) -> tuple[int, FoldRecord]:
    with one_blas_thread():
        return number, job.run(n_jobs, folder)


def _is_compiled(job: FoldJob) -> bool:
    """Tell whether a job's search has a fast evaluator, by asking for one on a made-up table."""
    selector = job.procedure.selector
    if selector is None:
        return True
    y = np.arange(200) % 2
    estimator = selector.estimator_for(job.design.y)
    if hasattr(estimator, "for_columns"):
        return True
    probe = Validator(estimator, np.eye(200, 2), y, [Split(200, np.arange(4))], selector.scoring, None)
    return probe.evaluator is not None and probe.metric.formula is not None


_blas_lock = threading.Lock()
_blas_users: list[Any] = []


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread, since its rounding depends on their number and folds already fill the cores.

    The limit holds for the whole process, so the first thread in sets it and the last one out lifts it.
    """
    with _blas_lock:
        _blas_users.append(_blas_users[0] if _blas_users else threadpool_limits(1, "blas"))
    try:
        yield
    finally:
        with _blas_lock:
            limits = _blas_users.pop()
            if not _blas_users:
                limits.restore_original_limits()
