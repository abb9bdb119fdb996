"""The run's clock, with its time limit and its stop event."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal


class Clock:
    """Counts the seconds of work since it was created. A run has one, and each of its searches a subclock of that.

    Args:
        time_limit: in seconds, or None for no limit.
        stop_event: set to interrupt the run.
        parent: the clock that this one reads, in place of the system's.
    """

    def __init__(self, time_limit: float | None, stop_event: threading.Event, parent: "Clock | None" = None) -> None:
        self._time_limit = time_limit
        self._stop_event = stop_event
        self._parent = parent
        self._start = self._read_time()

    @property
    def elapsed_seconds(self) -> float:
        return self._read_time() - self._start

    @property
    def remaining_seconds(self) -> float:
        return math.inf if self._time_limit is None else self._time_limit - self.elapsed_seconds

    def get_stop_reason(self) -> Literal["interrupted", "time"] | None:
        if self._stop_event.is_set():
            return "interrupted"
        return "time" if self.remaining_seconds <= 0 else None

    def start_subclock(self, time_limit: float | None) -> "Clock":
        """Return a clock that counts from now, up to `time_limit`. Pausing or advancing it affects this one too."""
        return Clock(time_limit, self._stop_event, self)

    def advance(self, seconds: float) -> None:
        """Add the `seconds` of work that was restored from a checkpoint."""
        if self._parent is None:
            self._start -= seconds
        else:
            self._parent.advance(seconds)

    @contextmanager
    def pause(self) -> Iterator[None]:
        """Exclude a late import from the count. Nothing may search meanwhile, or its work would be excluded too."""
        paused_at = time.perf_counter()
        yield
        self.advance(paused_at - time.perf_counter())

    def _read_time(self) -> float:
        return time.perf_counter() if self._parent is None else self._parent.elapsed_seconds
