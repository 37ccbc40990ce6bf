import threading

from threadpoolctl import threadpool_limits

from zslcore.parallel import thread_map


def threads_used(items):
    return set(thread_map(lambda _: threading.get_ident(), items))


def test_a_nested_map_adds_no_threads_and_keeps_the_order():
    results = thread_map(lambda i: (i, threads_used(range(5)) == {threading.get_ident()}), range(6))
    assert results == [(i, True) for i in range(6)]


def test_a_limit_on_blas_threads_is_a_limit_on_ours():
    with threadpool_limits(1, "blas"):
        assert threads_used(range(20)) == {threading.get_ident()}
