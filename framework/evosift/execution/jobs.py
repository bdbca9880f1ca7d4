"""Running the folds of a study: in threads, or on a joblib backend, skipping those that a checkpoint holds."""

import math
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from contextlib import closing
from pathlib import Path
from typing import Any, Protocol

import joblib
from sklearn import config_context, get_config
from sklearn.utils.parallel import Parallel, delayed

from evosift.errors import InputError
from evosift.execution.checkpoint import STAMP, Checkpoint, release
from evosift.execution.native_threads import one_blas_thread, openmp_threads
from evosift.execution.workers import abandoned, count_workers, received, sent_once, shared_processes
from evosift.plugins.registry import registry

THREAD_NAME = "evosift-fold"
_SECONDS_OF_GRACE = 2.0  # For threads to save their scores after Ctrl-C.

Numbered = tuple[int, Any]


class Job(Protocol):
    """One fit of a study. Most jobs of a study share one table."""

    @property
    def name(self) -> str: ...

    @property
    def table(self) -> Any: ...

    def with_table(self, X: Any) -> Job:
        """Return the job with another table, or with None so that the table can travel on its own."""

    def run(self, n_jobs: int | None, folder: Path | None) -> Any:
        """Return the job's record. `folder` is for its own checkpoint."""

    def refits(self) -> bool:
        """Tell whether its search refits an estimator for each subset."""

    def saved(self, checkpoint: Checkpoint) -> Any:
        """Return the record that a checkpoint holds, or None."""

    def save(self, record: Any, checkpoint: Checkpoint) -> None: ...


def run_jobs(jobs: Sequence[Job], n_jobs: int | None, checkpoint: Checkpoint | None) -> list[Any]:
    """Return each job's record. It does not depend on where or when the job ran."""
    hook = registry().manager.hook
    saved = [checkpoint and job.saved(checkpoint) for job in jobs]
    records = {number: record for number, record in enumerate(saved) if record is not None}
    pending = {number: job for number, job in enumerate(jobs) if number not in records}
    hook.evosift_study_progress(done=len(records), total=len(jobs))
    try:
        with closing(_dispatch(pending, n_jobs, checkpoint.work.resolve() if checkpoint else None)) as finished:
            for number, record in finished:
                records[number] = record
                if checkpoint is not None:
                    jobs[number].save(record, checkpoint)
                hook.evosift_study_progress(done=len(records), total=len(jobs))
    except InputError as error:
        if checkpoint is not None:
            release(checkpoint.folder, error)
        raise
    return [records[number] for number in range(len(jobs))]


def _dispatch(jobs: dict[int, Job], n_jobs: int | None, folder: Path | None) -> Generator[Numbered]:
    backend, configured_jobs = joblib.parallel.get_active_backend(prefer="threads")
    has_processes = not getattr(backend, "uses_threads", False)  # Only if the user chose such a backend.
    if has_processes:
        n_jobs = n_jobs or configured_jobs or -1
    workers = count_workers(n_jobs or 1) if jobs else 1
    if workers > 1 and has_processes and (2 * len(jobs) > workers or not next(iter(jobs.values())).refits()):
        yield from _on_backend(jobs, workers, folder, streams=backend.supports_return_generator)
    elif workers > 1 and len(jobs) > 1 and not has_processes:
        yield from _in_threads(jobs, workers, folder)
    else:  # One fold at a time, and the selector spreads its evaluations.
        yield from (_run(number, job, n_jobs, folder) for number, job in jobs.items())


def _on_backend(jobs: dict[int, Job], workers: int, folder: Path | None, *, streams: bool) -> Iterator[Numbered]:
    sent = {key: sent_once(table) for key, table in {id(job.table): job.table for job in jobs.values()}.items()}
    tasks = (delayed(_run_remotely)(n, job.with_table(None), sent[id(job.table)], folder) for n, job in jobs.items())
    yield from Parallel(workers, return_as="generator_unordered" if streams else "list", batch_size=1)(tasks)


def _in_threads(jobs: dict[int, Job], cores: int, folder: Path | None) -> Iterator[Numbered]:
    stop, settings, threads = threading.Event(), get_config(), min(cores, len(jobs))
    processes, backend = (cores, threading.Lock()), joblib.parallel.get_active_backend()[0]
    last_round = list(jobs)[-(len(jobs) % threads or threads) :]

    def run(number: int) -> Numbered:
        abandoned.set(stop)
        shared_processes.set(processes)
        share = math.ceil(cores / len(last_round)) if number in last_round else 1  # No core idles at the end.
        with config_context(**settings), joblib.parallel_config(backend), openmp_threads(share):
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


def _run_remotely(number: int, job: Job, rows: Any, folder: Path | None) -> Numbered:
    if folder is not None and not (folder.parent / STAMP).exists():
        folder = None  # This machine does not share the caller's disk, so only whole folds are kept.
    # The other workers fill the other cores, and Dask would hand nested work back to the whole cluster.
    with joblib.parallel_config(backend="sequential"), openmp_threads(1):
        return _run(number, job.with_table(received(rows)), 1, folder)


def _run(number: int, job: Job, n_jobs: int | None, folder: Path | None) -> Numbered:
    with one_blas_thread():
        return number, job.run(n_jobs, folder)
