"""Limit NumPy's and SciPy's linear algebra to one thread.

The matrices here are small, and `jobs` decides how many cores are used. On a busy machine BLAS threads busy-wait for
each other, which can take more time than the whole search.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

_lock = threading.Lock()
_active_limits: list[threadpool_limits] = []


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit the loaded BLAS libraries. The limit is process-wide, so the last caller to exit restores the original."""
    with _lock:
        _active_limits.append(threadpool_limits(1, "blas"))
        _release_ownership()
    try:
        yield
    finally:
        with _lock:
            _active_limits.pop().restore_original_limits()
            _release_ownership()


def _release_ownership() -> None:
    """Only the first thread that sets OpenBLAS's limit may change it, until it leaves a `with` block of limits."""
    with threadpool_limits(None):
        pass
