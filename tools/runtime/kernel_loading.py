"""Load the kernels from the cache, or compile them with a message so that the wait is not mistaken for a hang."""

import gc
import importlib
import logging
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from typing import Any

from numba.core import event

from lawsmith.tools.runtime.jit import ENTRY_KERNELS, KERNEL_DECORATOR, list_kernel_sources

FITTER_MODULES = ("equation.canonical_form", "constraints.checks", "fitting.multistart", "fitting.warm_start")
SEARCH_MODULE = "search.kernels.evolve"  # takes twice as long to compile as the others together
ENTRY_MODULES = (*FITTER_MODULES, SEARCH_MODULE)

_lock = threading.Lock()


class _CompilationListener(event.Listener):
    """Calls `on_first` when the first kernel is compiled, and `notify` then and after each further quarter of them."""

    def __init__(self, notify: Callable[[str], None], on_first: Callable[[], None]) -> None:
        self._notify, self._on_first, self._kernel_count, self._compiled_count = notify, on_first, 0, 0

    def on_start(self, event: Any) -> None:
        if not self._kernel_count:
            self._kernel_count = sum(len(KERNEL_DECORATOR.findall(path.read_bytes())) for path in list_kernel_sources())
            self._notify("Compiling the engine for this machine. This takes about half a minute, once.")
            self._on_first()

    def on_end(self, event: Any) -> None:
        if event.data["name"].startswith("native_lowering") and event.data["module"].startswith("lawsmith."):
            self._compiled_count += 1
            quarters, remainder = divmod(self._compiled_count, self._kernel_count // 4)
            if not remainder and quarters < 4:
                self._notify(f"Compiled {25 * quarters}% of the kernels.")


@contextmanager
def _disable_garbage_collection() -> Iterator[None]:
    """The compiler creates millions of objects, and collecting among them takes an eighth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def load_kernels(notify: Callable[[str], None] = lambda message: None) -> None:
    """Load every kernel from the cache. `notify` is called with progress messages if they must be compiled instead."""
    for module in ENTRY_MODULES:
        importlib.import_module(f"lawsmith.tools.{module}")
    (search_kernel,) = (pair for pair in ENTRY_KERNELS if pair[0].__module__.endswith(SEARCH_MODULE))
    with ExitStack() as stack, _disable_garbage_collection():

        def start_subprocess() -> None:
            if (os.cpu_count() or 1) > 1:
                with suppress(OSError):  # an embedded interpreter may have no executable
                    stack.enter_context(_compile_fitters_in_subprocess())

        listener = _CompilationListener(notify, start_subprocess)
        with event.install_listener("numba:run_pass", listener):
            search_kernel[0].compile(search_kernel[1])
        stack.close()
        _compile_imported_kernels()


def _compile_imported_kernels() -> None:
    for dispatcher, argument_types in ENTRY_KERNELS:
        dispatcher.compile(argument_types)


@contextmanager
def _compile_fitters_in_subprocess() -> Iterator[None]:
    """Fill the disk cache on another core, and wait for that on exit. If it fails, this process compiles them."""
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
        except BaseException:
            process.kill()
            raise


def ensure_kernels() -> None:
    """Load the kernels once per process, and log a warning if they must be compiled."""
    with _lock:  # otherwise each thread would log the warning, and toggle the garbage collector
        _load_kernels_once()


@cache
def _load_kernels_once() -> None:
    # A warning reaches stderr even where logging is not configured, and a host that configures it can silence it.
    load_kernels(logging.getLogger("lawsmith").warning)


if __name__ == "__main__":
    gc.disable()
    for name in FITTER_MODULES:
        importlib.import_module(f"lawsmith.tools.{name}")
    _compile_imported_kernels()
