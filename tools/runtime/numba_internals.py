"""Every use of numba's private API. These are why numba is pinned to one minor version.

Each states the CPU time that it saves, measured with numba 0.68 on x86-64 by disabling it alone. Measure again when
the pin is raised, and delete a hook that no longer pays.
"""

from collections.abc import Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numba
from numba import types
from numba.core import caching, codegen, compiler
from numba.core.runtime import rtsys

# Without reference counting, a search is 4% faster (1.38 s for 1.43 s), and a kernel cannot allocate.
WITHOUT_REFERENCE_COUNTING = {"_nrt": False}
WITH_REFERENCE_COUNTING = {"_nrt": True}


class _UnoptimizedLibrary(codegen.JITCodeLibrary):
    """The LLVM IR of an inner kernel, which only the entry kernel that links it optimizes and assembles.

    numba would do both for the kernel itself, and again in each of its callers. This cuts the first compilation from
    99 s to 36 s.
    """

    codegen = SimpleNamespace(set_env=lambda name, environment: None)

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _InnerKernelCompiler(compiler.Compiler):
    def __init__(self, typing_context: Any, target_context: Any, library: Any, *args: Any) -> None:
        super().__init__(typing_context, target_context, _UnoptimizedLibrary(target_context.codegen(), "kernel"), *args)


def _widen_type(argument_type: Any) -> Any:
    return types.int64 if isinstance(argument_type, types.Integer) else types.unliteral(argument_type)


def create_inner_dispatcher(function: Callable[..., Any], **options: Any) -> Any:
    """Return `function` as a numba dispatcher with these `options`, which only other kernels can call."""
    dispatcher = numba.njit(**options, no_cpython_wrapper=True, pipeline_class=_InnerKernelCompiler)(function)
    # numba would compile one copy for each literal argument and each integer width. With `_UnoptimizedLibrary` those
    # copies fail to link ("unresolved symbol"), so this hook is part of that one.
    get_call_template = dispatcher.get_call_template
    dispatcher.get_call_template = lambda args, keywords: get_call_template(tuple(map(_widen_type, args)), keywords)
    return dispatcher


class _FastLoadingCache(caching.FunctionCache):
    """A cache that loads machine code without first importing numba's implementations and SciPy.

    This cuts loading the kernels from 0.55 s to 0.26 s in every process.
    """

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):  # a full disk costs only another compilation
            super().save_overload(signature, compiled)


def enable_disk_cache(dispatcher: Any) -> None:
    """Cache `dispatcher` on disk. If no cache directory is writable, each process compiles it instead."""
    with suppress(RuntimeError):
        dispatcher._cache = _FastLoadingCache(dispatcher.py_func)
