"""Run independent jobs through joblib: on threads here, or on a Dask cluster."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from functools import cache
from typing import Any

from joblib import Parallel, delayed, parallel_config
from threadpoolctl import ThreadpoolController


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # finding the loaded libraries takes milliseconds, so do it once


def one_blas_thread() -> Any:
    """A context in which matrix products stay on one core."""
    return _thread_pools().limit(limits=1, user_api="blas")


def parallel_map(function: Callable, items: Iterable, n_jobs: int = -1) -> Iterator[Any]:
    """Yield `function(item)` in order, taking items only as workers become free.

    The jobs are NumPy and numba calls that release the interpreter, so threads serve and nothing
    has to start. Each gets one BLAS thread, or they would fight over the cores.
    """
    with one_blas_thread():
        jobs = (delayed(function)(item) for item in items)
        yield from Parallel(n_jobs, prefer="threads", return_as="generator")(jobs)


def connect(scheduler: str | None) -> ExitStack:
    """Send joblib's jobs to the Dask scheduler at that address, until the result is closed. None keeps them here."""
    connection = ExitStack()
    if scheduler is not None:
        try:
            from distributed import Client
        except ImportError:
            raise ImportError('A scheduler needs the dask extra: pip install ".[dask]" in a clone.') from None
        connection.enter_context(Client(scheduler, timeout=10))
        connection.enter_context(parallel_config(backend="dask", n_jobs=-1))
    return connection
