"""The workers of joblib's active backend: how many there are, and how to hand them data only once."""

import shutil
import tempfile
import threading
import weakref
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from functools import lru_cache
from pathlib import Path
from typing import Any

import joblib
from joblib.parallel import LokyBackend, MultiprocessingBackend, get_active_backend

abandoned: ContextVar[threading.Event | None] = ContextVar("abandoned", default=None)
"""Whoever runs searches in threads sets this event to end them, since Ctrl-C reaches only the main thread."""

shared_processes: ContextVar[tuple[int, Any] | None] = ContextVar("shared_processes", default=None)
"""How many processes the threads of one study have between them, and the lock by which they take turns."""


def count_processes(n_jobs: int | None) -> int:
    """Return how many processes may refit estimators, which threads cannot do side by side."""
    shared = shared_processes.get()
    return count_workers(n_jobs) if shared is None else shared[0]


def turn_at_the_processes() -> AbstractContextManager[Any]:
    shared = shared_processes.get()
    return nullcontext() if shared is None else shared[1]


def count_workers(n_jobs: int | None) -> int:
    """Return how many tasks run at once. Dask's backend would answer with the whole cluster even for 1."""
    return 1 if n_jobs == 1 else int(joblib.effective_n_jobs(n_jobs))


def sent_once(value: Any) -> Any:
    """Return a small stand-in to pass to tasks, as an argument of its own. `received` gives the value back."""
    backend = get_active_backend()[0]
    if isinstance(backend, LokyBackend | MultiprocessingBackend):
        return _OnDisk(value)
    if hasattr(backend, "client"):
        import dask

        # Scattered data is lost with the worker that holds it, whereas the scheduler can repeat a task.
        with dask.config.set({"distributed.admin.large-graph-warning-threshold": "1 PB"}):
            return backend.client.submit(_Parcel(value), pure=False)
    return value


def received(stand_in: Any) -> Any:
    """Return the value that `sent_once` was given."""
    return _load(stand_in.path) if isinstance(stand_in, _OnDisk) else stand_in


class _Parcel:
    """A task that returns a value, which Dask would search for keys if it were an argument."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value


class _OnDisk:
    """A value in a private temporary file, whose arrays all local processes map into the same memory."""

    def __init__(self, value: Any) -> None:
        folder = tempfile.mkdtemp(prefix="evosift-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        self.path = Path(folder) / "data"
        joblib.dump(value, self.path)


@lru_cache(maxsize=1)
def _load(path: Path) -> Any:
    return joblib.load(path, mmap_mode="c")  # Read-only arrays would make numba compile its kernels again.
