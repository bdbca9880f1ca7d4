"""Limits on the threads that BLAS and OpenMP start."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from threadpoolctl import ThreadpoolController

_blas_lock = threading.Lock()
_blas_users: list[tuple[Any, Any]] = []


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
        libraries = _blas_users[0][0] if _blas_users else ThreadpoolController().select(user_api="blas")
        _blas_users.append((libraries, libraries.limit(limits=1)))
    try:
        yield
    finally:
        with _blas_lock:
            _, limits = _blas_users.pop()
            if not _blas_users:
                limits.restore_original_limits()
