import threading

import pytest
from threadpoolctl import threadpool_limits

from zslcore import parallel
from zslcore.parallel import thread_map


def threads_used(items):
    return set(thread_map(lambda _: threading.get_ident(), items))


@pytest.fixture(params=["OpenBLAS", "Accelerate"])
def two_cores(request, monkeypatch):
    with threadpool_limits(2, "blas"):
        if request.param == "Accelerate":  # which threadpoolctl cannot see
            unseen = parallel._thread_pools().select(user_api="none")
            monkeypatch.setattr(parallel, "_thread_pools", lambda: unseen)
            monkeypatch.setattr(parallel, "cpu_count", lambda: 2)
        yield


def test_jobs_run_side_by_side_in_order_and_nesting_adds_no_threads(two_cores):
    both = threading.Barrier(2, timeout=20)  # breaks unless two jobs are running at once

    def job(number):
        both.wait()
        return number, threads_used(range(5)) == {threading.get_ident()}

    assert thread_map(job, range(6)) == [(number, True) for number in range(6)]


def test_a_limit_on_blas_threads_is_a_limit_on_ours():
    with threadpool_limits(1, "blas"):
        assert threads_used(range(20)) == {threading.get_ident()}
