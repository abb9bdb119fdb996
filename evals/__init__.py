"""Evals: suites with known laws, the equivalence check, peers and benchmarks. docs/evals.md is the guide."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from lawsmith.evals.datasets.case import Case
    from lawsmith.evals.datasets.suites import load_suite
    from lawsmith.evals.harness.equivalence import is_exact
    from lawsmith.evals.harness.records import Answer

__all__ = ["Answer", "Case", "is_exact", "load_suite"]
_MODULES = {
    "Answer": "harness.records",
    "Case": "datasets.case",
    "is_exact": "harness.equivalence",
    "load_suite": "datasets.suites",
}


def __getattr__(name: str) -> Any:
    """Import on first use, since the command line loads this package even for `--help`."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_MODULES[name]}"), name)
