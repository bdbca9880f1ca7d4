"""Running the folds of a study: in threads, or on a joblib backend, skipping those that a checkpoint holds."""

import math
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import joblib
import numpy as np
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed
from threadpoolctl import threadpool_limits

from evosift.errors import InputError
from evosift.execution.checkpoint import STAMP, Checkpoint, release
from evosift.execution.workers import count_workers, received, sent_once
from evosift.genetic.loop import abandoned
from evosift.plugins.registry import registry
from evosift.scoring import Split, Validator
from evosift.study.fold import FoldJob, FoldRecord

THREAD_NAME = "evosift-fold"
_SECONDS_OF_GRACE = 2.0  # For threads to save their scores after Ctrl-C.

Numbered = tuple[int, FoldRecord]


def run_jobs(jobs: Sequence[FoldJob], n_jobs: int | None, checkpoint: Checkpoint | None) -> list[FoldRecord]:
    """Return each job's record. It does not depend on where or when the job ran."""
    hook = registry().manager.hook
    records: dict[int, FoldRecord] = {}
    for number, job in enumerate(jobs):
        if checkpoint is not None and not job.keep_model and (arrays := checkpoint.load(job.name)) is not None:
            records[number] = FoldRecord.from_arrays(arrays)
    pending = {number: job for number, job in enumerate(jobs) if number not in records}
    hook.evosift_study_progress(done=len(records), total=len(jobs))
    try:
        with closing(_dispatch(pending, n_jobs, checkpoint.work.resolve() if checkpoint else None)) as finished:
            for number, record in finished:
                records[number] = record
                if checkpoint is not None and not jobs[number].keep_model:
                    checkpoint.save(jobs[number].name, record.to_arrays())
                hook.evosift_study_progress(done=len(records), total=len(jobs))
    except InputError as error:
        if checkpoint is not None:
            release(checkpoint.folder, error)
        raise
    return [records[number] for number in range(len(jobs))]


def _dispatch(jobs: dict[int, FoldJob], n_jobs: int | None, folder: Path | None) -> Generator[Numbered]:
    backend, configured_jobs = joblib.parallel.get_active_backend(prefer="threads")
    has_processes = not getattr(backend, "uses_threads", False)  # Only if the user chose such a backend.
    if has_processes:
        n_jobs = n_jobs or configured_jobs or -1
    workers = count_workers(n_jobs or 1) if jobs else 1
    one_of_each = {id(job.procedure): job for job in jobs.values()}.values()
    compiled = workers > 1 and all(map(_is_compiled, one_of_each))
    if workers > 1 and has_processes and (compiled or 2 * len(jobs) > workers):
        yield from _on_backend(jobs, workers, folder, streams=backend.supports_return_generator)
    elif compiled and len(jobs) > 1:
        yield from _in_threads(jobs, workers, folder)
    else:  # One fold at a time, and the selector spreads its evaluations.
        yield from (_run(number, job, n_jobs, folder) for number, job in jobs.items())


def _on_backend(jobs: dict[int, FoldJob], workers: int, folder: Path | None, *, streams: bool) -> Iterator[Numbered]:
    rows = sent_once(next(iter(jobs.values())).design.data.X)  # The jobs of a study differ in their labels at most.
    tasks = (delayed(_run_remotely)(number, job.with_table(None), rows, folder) for number, job in jobs.items())
    yield from Parallel(workers, return_as="generator_unordered" if streams else "list", batch_size=1)(tasks)


def _in_threads(jobs: dict[int, FoldJob], cores: int, folder: Path | None) -> Iterator[Numbered]:
    stop, settings, threads = threading.Event(), get_config(), min(cores, len(jobs))
    last_round = list(jobs)[-(len(jobs) % threads or threads) :]

    def run(number: int) -> Numbered:
        abandoned.set(stop)
        share = math.ceil(cores / len(last_round)) if number in last_round else 1  # No core idles at the end.
        with config_context(**settings), threadpool_limits(share, "openmp"):
            return _run(number, jobs[number], share, folder)

    pool, futures = ThreadPoolExecutor(threads, THREAD_NAME), []
    try:
        for number in jobs:
            futures.append(pool.submit(run, number))
        yield from (future.result() for future in as_completed(futures))
    finally:
        stop.set()
        pool.shutdown(wait=False, cancel_futures=True)
        if not wait([future for future in futures if not future.cancelled()], _SECONDS_OF_GRACE).not_done:
            pool.shutdown()


def _run_remotely(number: int, job: FoldJob, rows: Any, folder: Path | None) -> Numbered:
    if folder is not None and not (folder.parent / STAMP).exists():
        folder = None  # This machine does not share the caller's disk, so only whole folds are kept.
    # The other workers fill the other cores, and Dask would hand nested work back to the whole cluster.
    with joblib.parallel_config(backend="sequential"), threadpool_limits(1, "openmp"):
        return _run(number, job.with_table(received(rows)), 1, folder)


def _run(number: int, job: FoldJob, n_jobs: int | None, folder: Path | None) -> Numbered:
    with one_blas_thread():
        return number, job.run(n_jobs, folder)


def _is_compiled(job: FoldJob) -> bool:
    """Tell whether a job's search has a fast evaluator, by asking for one on a made-up table.

    Its columns are badly scaled, so that an evaluator which might pass on the real ones passes here too.
    """
    selector = job.procedure.selector
    if selector is None:
        return True
    codes = np.arange(200) % 2
    estimator = selector.estimator_for(job.design.y)
    if hasattr(estimator, "for_columns"):
        return True
    X = (np.random.default_rng(0).normal(size=(200, 16)) + codes[:, None]) * np.logspace(0, 5, 16)
    probe = Validator(estimator, X, job.design.target.decode(codes), [Split(200, np.arange(4))], selector.scoring, None)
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
