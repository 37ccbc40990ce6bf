"""Run independent jobs: on threads here, or through joblib, which may send them to a Dask cluster."""

import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from functools import cache
from typing import Any

from joblib import Parallel, cpu_count, delayed, effective_n_jobs, parallel_config
from threadpoolctl import ThreadpoolController

WORKER = "zslcore worker"
MOST_THREADS = 8  # each has working arrays of its own, so memory must not follow the number of cores


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()  # finding the loaded libraries takes milliseconds, so do it once


def one_blas_thread() -> Any:
    """A context in which matrix products stay on one core."""
    return _thread_pools().limit(limits=1, user_api="blas")


def _blas_threads() -> int:
    """How many threads matrix products may use. Apple's Accelerate does not tell, and uses every core."""
    return max((pool["num_threads"] for pool in _thread_pools().select(user_api="blas").info()), default=cpu_count())


def thread_map(function: Callable, items: Iterable) -> list:
    """`function(item)` for each item, on the cores that BLAS would use. A nested call adds no threads."""
    items = list(items)
    n_threads = min(_blas_threads(), len(items), MOST_THREADS)
    if n_threads <= 1 or threading.current_thread().name.startswith(WORKER):
        return list(map(function, items))
    with one_blas_thread(), ThreadPoolExecutor(n_threads, WORKER) as threads:
        return list(threads.map(function, items))


def parallel_map(function: Callable, items: Iterable, n_jobs: int | None = -1) -> Iterator[Any]:
    """Yield `function(item)` in order, taking items only as workers become free. None spreads only over a cluster.

    The jobs are NumPy and numba calls that release the interpreter, so threads serve and nothing
    has to start. Each gets one BLAS thread, or they would fight over the cores.
    """
    with one_blas_thread() if effective_n_jobs(n_jobs) > 1 else nullcontext():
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
