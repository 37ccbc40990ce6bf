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
    """A context in which matrix products stay on one core. Factorisations gain little from more, and often stall."""
    return _thread_pools().limit(limits=1, user_api="blas")


def n_threads() -> int:
    """As many as matrix products may use, which is one inside `thread_map`. Apple's Accelerate does not tell."""
    pools = _thread_pools().select(user_api="blas").info()
    return min(MOST_THREADS, max((pool["num_threads"] for pool in pools), default=cpu_count()))


def thread_map(function: Callable, items: Iterable) -> list:
    """`function(item)` for each item, on the cores that BLAS would use. A nested call adds no threads.

    Long loops of small products belong here. BLAS's own threads wait for each other by spinning, so they waste
    the cores when another program runs. These sleep.
    """
    n_workers = n_threads()
    if n_workers == 1 or threading.current_thread().name.startswith(WORKER):
        return list(map(function, items))
    with ThreadPoolExecutor(n_workers, WORKER) as threads, one_blas_thread():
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
    """Send joblib's jobs to the Dask scheduler at that address, inside a `with` block. With None, they run here."""
    connection = ExitStack()
    if scheduler is not None:
        try:
            from distributed import Client
        except ImportError:
            raise ImportError('A scheduler needs the dask extra: pip install ".[dask]" in a clone.') from None
        connection.enter_context(Client(scheduler, timeout=10))
        connection.enter_context(parallel_config(backend="dask", n_jobs=-1))
    return connection
