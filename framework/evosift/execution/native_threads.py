"""Limits on the threads that BLAS and OpenMP start."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController

_blas_lock = threading.Lock()
_blas_users: list[dict[Any, int]] = []


def openmp_threads(count: int) -> Any:
    """Limit OpenMP alone. `threadpool_limits` would end by resetting BLAS too, under the other threads' feet."""
    return ThreadpoolController().select(user_api="openmp").limit(limits=count)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread, since its rounding depends on their number and small matrices only lose by them.

    The limit holds for the whole process, so the last thread out lifts it. Each that enters sets it, since other code
    may have lifted it meanwhile.
    """
    with _blas_lock:
        if not _blas_users:
            libraries = ThreadpoolController().select(user_api="blas").lib_controllers
            _blas_users.append({library: library.num_threads for library in libraries})
        else:
            _blas_users.append(_blas_users[0])
        for library in _blas_users[0]:
            _set_threads(library, 1)
    try:
        yield
    finally:
        with _blas_lock:
            before = _blas_users.pop()
            if not _blas_users:
                for library, count in before.items():
                    _set_threads(library, count)


def _set_threads(library: Any, count: int) -> None:
    # For OpenBLAS, threadpoolctl 3.8's public method obeys only the first living thread that called it, so that threads
    # do not fight over the limit. Here a lock sees to that, and any thread must be able to set it.
    getattr(library, "_real_set_num_threads", library.set_num_threads)(count)
