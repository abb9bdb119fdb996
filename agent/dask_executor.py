"""A Dask cluster as an `Executor`, so that it runs the same tasks through the same code as local threads do."""

import logging
import pickle
import threading
import time
from collections.abc import Callable
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache, partial
from typing import Any, TypeVar

from lawsmith.agent.storage.compression import compress_bytes, decompress_bytes
from lawsmith.agent.storage.source_hash import compute_source_hash
from lawsmith.tools.errors import InputError, require_extra
from lawsmith.tools.runtime.kernel_loading import load_kernels

T = TypeVar("T")

logger = logging.getLogger("lawsmith.cluster")

CONNECT_TIMEOUT_SECONDS = 10.0
WORKER_TIMEOUT_SECONDS = 10.0  # after this long with no worker, tasks run locally until one joins
POLL_SECONDS = 1.0
MAX_PENDING_TASKS = 256


class DaskExecutor(Executor):
    """Dask reassigns a dead worker's task. A task that the cluster cannot run falls back to this machine.

    Tasks must be pure functions that the workers can import. They are sent as pickles, as all of Dask's work is.

    Args:
        address: of the Dask scheduler.
        local_thread_count: the number of tasks that may run on this machine at once.
    """

    def __init__(self, address: str, local_thread_count: int) -> None:
        require_extra("cluster", "distributed")
        from distributed import Client

        try:
            self._client: Any = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
        self._source_hash = compute_source_hash()
        try:
            self.run_on_workers(_prepare_worker, self._source_hash)  # now, so that the run's clock excludes compilation
        except ImportError as error:
            self._client.close()
            raise InputError(f"The workers at {address} need this version of lawsmith: {error}") from None
        self._waiting_threads = ThreadPoolExecutor(MAX_PENDING_TASKS, "lawsmith-cluster")
        self._local_slots = threading.Semaphore(local_thread_count)
        self._is_closed = threading.Event()
        self._worker_last_seen = time.monotonic()
        self._lock = threading.Lock()
        self._local_task_count = 0

    @property
    def notes(self) -> list[str]:
        note = f"The cluster could not run {self._local_task_count:,} task(s), so this machine did."
        return [note] if self._local_task_count else []

    def submit(self, function: Callable[..., T], /, *args: Any, **keywords: Any) -> Future[T]:
        return self._waiting_threads.submit(self._run_task, partial(function, *args, **keywords))

    def run_on_workers(self, function: Callable[..., None], *args: Any) -> None:
        """Call `function` with `args` on every worker that can be reached."""
        if self._client.status == "running":
            with suppress(OSError):
                self._client.run(function, *args)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._is_closed.set()
        self._client.close()
        self._waiting_threads.shutdown(wait, cancel_futures=True)

    def _run_task(self, task: Callable[[], T]) -> T:
        request = _serialise_value(task)
        if (response := self._run_remotely(request)) is not None:
            logger.debug("A task sent %d bytes and received %d.", len(request), len(response))
            result: T = _deserialise_value(response)
            return result
        with self._local_slots:
            if self._is_closed.is_set():
                raise CancelledError
            with self._lock:
                self._local_task_count += 1
                if self._local_task_count == 1:
                    logger.warning("The cluster is not responding, so its tasks run on this machine.")
            return task()

    def _run_remotely(self, request: bytes) -> bytes | None:
        """Return the serialised result of the serialised task `request`, or None if the cluster cannot run it."""
        from distributed import KilledWorker

        future = None
        # An error of the task itself is raised again when the task runs locally.
        with suppress(KilledWorker, CancelledError, OSError, ImportError, RuntimeError):
            while self._has_workers():
                future = future or self._client.submit(_run_on_worker, self._source_hash, request, pure=False)
                with suppress(TimeoutError):
                    future.exception(POLL_SECONDS)
                if future.done():
                    response: bytes = future.result()
                    return response
        return None

    def _has_workers(self) -> bool:
        """Return True if a worker is connected, or was within WORKER_TIMEOUT_SECONDS and so may be restarting."""
        if self._client.status != "running":
            return False
        if time.monotonic() > self._worker_last_seen + POLL_SECONDS and self._client.nthreads():
            self._worker_last_seen = time.monotonic()
        return time.monotonic() < self._worker_last_seen + WORKER_TIMEOUT_SECONDS


def _run_on_worker(expected_source_hash: str, request: bytes) -> bytes:
    _prepare_worker(expected_source_hash)
    return _serialise_value(_deserialise_value(request)())


@cache
def _prepare_worker(expected_source_hash: str) -> None:
    if compute_source_hash() != expected_source_hash:
        raise ImportError("a worker has another version")
    load_kernels()


def _serialise_value(value: object) -> bytes:
    return compress_bytes(pickle.dumps(value, pickle.HIGHEST_PROTOCOL))


def _deserialise_value(data: bytes) -> Any:
    return pickle.loads(decompress_bytes(data))
