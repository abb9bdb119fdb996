"""The decorators that make a function a numba kernel, and the memory that kernels work in."""

import hashlib
import re
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np

from lawsmith.tools.runtime.numba_internals import (
    WITH_REFERENCE_COUNTING,
    WITHOUT_REFERENCE_COUNTING,
    create_inner_dispatcher,
    enable_disk_cache,
)

F = TypeVar("F", bound=Callable[..., Any])

# Kernels read the fields of NumPy records as attributes, which no type checker follows.
Struct: TypeAlias = Any  # a record, or an array of them
Tape: TypeAlias = Any  # an array of NODE records
KernelArray: TypeAlias = Any  # a numeric array

NUMBA_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True} | WITHOUT_REFERENCE_COUNTING
CACHE_LINE_BYTES = 64

TOOLS_DIRECTORY = Path(__file__).parents[1]
# Files that define no kernel, but whose values are compiled into one. A test checks that none is missing.
KERNEL_DEPENDENCIES = (
    "equation/tape.py",
    "fitting/hyperparameters.py",
    "runtime/jit.py",
    "runtime/numba_internals.py",
    "search/hyperparameters.py",
    "search/kernels/ablations.py",
    "solvers/neural/tokens.py",
)

KERNEL_DECORATOR = re.compile(rb"\n@\w*kernel\b")

ENTRY_KERNELS: list[tuple[Any, tuple[Any, ...]]] = []  # each dispatcher with its argument types


def list_kernel_sources() -> list[Path]:
    """Return the files that the kernels' machine code depends on."""
    kernel_files = (path for path in TOOLS_DIRECTORY.rglob("*.py") if KERNEL_DECORATOR.search(path.read_bytes()))
    return sorted({*kernel_files, *(TOOLS_DIRECTORY / name for name in KERNEL_DEPENDENCIES)})


# numba's cache misses a change to a callee or a constant in another file, so this is part of every cache key.
_SOURCE_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, list_kernel_sources()))).hexdigest()[:12]


def kernel(function: F) -> F:
    """Compile `function` as a kernel that only other kernels can call."""
    return cast(F, create_inner_dispatcher(function, **NUMBA_OPTIONS, fastmath=False))


def reduction_kernel(function: F) -> F:
    """Compile `function` as a kernel whose sums may be reordered, so that they vectorize. NaN and infinity are kept."""
    return cast(F, create_inner_dispatcher(function, **NUMBA_OPTIONS, fastmath={"contract", "reassoc"}))


def elementwise_kernel(function: F) -> F:
    """Compile the branch-free scalar `function` as a kernel that is inlined into the loops that call it."""
    return cast(F, create_inner_dispatcher(function, **NUMBA_OPTIONS, fastmath={"contract"}, forceinline=True))


def view_kernel(function: F) -> F:
    """Compile `function` as a kernel that returns a view of a record. numba requires reference counting for that."""
    return cast(F, create_inner_dispatcher(function, **NUMBA_OPTIONS | WITH_REFERENCE_COUNTING, forceinline=True))


def entry_kernel(*argument_types: Any) -> Callable[[F], F]:
    """Return a decorator for a kernel that Python calls with the numba `argument_types`. It is cached on disk."""

    def compile_entry(function: F) -> F:
        function.__qualname__ += f"_{_SOURCE_DIGEST}"
        dispatcher = numba.njit(**NUMBA_OPTIONS)(function)
        enable_disk_cache(dispatcher)
        ENTRY_KERNELS.append((dispatcher, argument_types))
        return cast(F, dispatcher)

    return compile_entry


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def get_data_pointer(typing_context: Any, array_type: Any) -> Any:
    """In a kernel, return the address of a record's float array, which `numba.carray` can view in any shape."""

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.make_array(array_type)(context, builder, arguments[0]).data

    return numba.types.CPointer(numba.float64)(array_type), generate_code


class ScratchBuffer(threading.local):
    """A thread-local, cache-aligned array of `length` records of `dtype`. Unused pages take no memory."""

    def __init__(self, dtype: Any, length: int = 1) -> None:
        size = np.dtype(dtype).itemsize * length
        buffer = np.zeros(size + CACHE_LINE_BYTES, np.uint8)
        start = -buffer.ctypes.data % CACHE_LINE_BYTES
        self.bytes = buffer[start : start + size]
        self.array: Struct = self.bytes.view(dtype)
