"""One child process for each thread, so that a crash or a hang affects only one case."""

import multiprocessing
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, wait
from functools import cache
from typing import Any, TypeVar

T = TypeVar("T")

POLL_INTERVAL_SECONDS = 0.2  # how soon a thread notices that its process was stopped


class ProcessGroup:
    def __init__(self) -> None:
        self._pools: dict[int, Any] = {}  # of one process each, by thread
        self._stopped = False
        self._lock = threading.Lock()

    def call_function(
        self,
        function: Callable[..., T],
        arguments: Sequence[Any],
        timeout: float | None,
        initializer: Callable[[], None],
    ) -> T:
        """Call `function` with `arguments` in this thread's process. `initializer` runs once in each new process.

        Raises:
            TimeoutError: after `timeout` seconds, excluding `initializer`.
            pebble.ProcessExpired: if the process died.
        """
        from pebble import ProcessPool

        with self._lock:
            if self._stopped:
                raise CancelledError
            if (thread := threading.get_ident()) not in self._pools:
                multiprocessing.current_process().daemon = False  # a daemon, such as a Dask worker, cannot spawn
                spawn = multiprocessing.get_context("spawn")  # a fork would copy the parent's threads' locks
                self._pools[thread] = ProcessPool(1, initializer=initializer, context=spawn)
            future = self._pools[thread].schedule(function, arguments, timeout=timeout)
        while not wait([future], POLL_INTERVAL_SECONDS).done:
            if self._stopped:
                raise CancelledError
        result: T = future.result()
        return result

    def stop(self) -> None:
        with self._lock:
            self._stopped = True
            while self._pools:
                _, pool = self._pools.popitem()
                pool.stop()
                pool.join()


@cache
def get_process_group(job_id: str) -> ProcessGroup:
    """Return this process's children for `job_id`. A cluster's worker may serve several jobs at once."""
    return ProcessGroup()


def stop_processes(job_id: str) -> None:
    """Stop this process's children for `job_id`."""
    get_process_group(job_id).stop()
