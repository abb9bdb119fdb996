from concurrent.futures import ThreadPoolExecutor

import numpy as np
from threadpoolctl import threadpool_info, threadpool_limits

import lawsmith
from lawsmith.tools.runtime.blas import limit_blas_threads


def get_thread_counts():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}


def test_a_discovery_limits_blas_to_one_thread_and_restores_the_limit():
    x, observed = np.arange(1.0, 21), set()
    with threadpool_limits(2, "blas"):
        lawsmith.discover(
            {"x": x, "y": 3 * x}, "y", rounds=0, on_progress=lambda _: observed.update(get_thread_counts())
        )
        assert observed <= {1}
        assert 2 in get_thread_counts() or not observed  # Apple's BLAS is not listed


def test_overlapping_limits_may_exit_in_any_order():
    with threadpool_limits(2, "blas"):
        before, first, second = get_thread_counts(), limit_blas_threads(), limit_blas_threads()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert get_thread_counts() <= {1}
        assert get_thread_counts() == before


def test_a_limit_in_one_thread_does_not_disable_a_later_one_in_another():
    def get_limited_counts():
        with limit_blas_threads():
            return get_thread_counts()

    before = get_thread_counts()
    assert get_limited_counts() <= {1}
    with ThreadPoolExecutor(1) as executor:
        assert executor.submit(get_limited_counts).result() <= {1}
    assert get_thread_counts() == before
