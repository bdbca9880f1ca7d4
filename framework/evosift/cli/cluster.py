"""Where one job's folds run: the `backend` and `scheduler` options."""

import logging
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager

import joblib

from evosift.errors import InputError

_SECONDS_TO_CONNECT = 4
_SECONDS_FOR_A_WORKER = 600  # Workers may sit in a batch queue.


@contextmanager
def running_on(backend: str | None, scheduler: str | None) -> Iterator[None]:
    """Make the chosen joblib backend the active one."""
    if scheduler is not None and backend not in (None, "dask"):
        raise InputError(f"scheduler={scheduler} is a Dask cluster, so it does not go with backend={backend}.")
    if scheduler is not None:
        with _dask(scheduler):
            yield
    elif backend == "dask":
        raise InputError("backend=dask needs the cluster's address, as in scheduler=tcp://127.0.0.1:8786.")
    elif backend is not None:
        with joblib.parallel_config(backend=backend):
            yield
    else:
        yield


@contextmanager
def _dask(address: str) -> Iterator[None]:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("scheduler needs Dask: pip install 'evosift[dask]'") from None
    for name in ("distributed", "distributed.client"):
        logging.getLogger(name).setLevel(logging.CRITICAL)  # What matters also arrives as an exception.
    try:
        client = Client(address, timeout=_SECONDS_TO_CONNECT)
    except (OSError, ValueError) as error:
        raise InputError(f"No Dask scheduler answers at {address}: start one there, or correct the address.") from error
    try:
        with client, joblib.parallel_config(backend="dask", wait_for_workers_timeout=_SECONDS_FOR_A_WORKER):
            yield
    except CancelledError as error:
        raise InputError(f"The cluster at {address} was lost: run again with the same folder to go on.") from error
