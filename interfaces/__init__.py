"""Find the equation behind a table of measurements."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from lawsmith.tools.errors import InputError

if TYPE_CHECKING:
    from lawsmith.api import discover, fit, load, resume
    from lawsmith.estimator import LawRegressor as LawRegressor  # not in __all__, since it needs an extra
    from lawsmith.report.figures import write_figure
    from lawsmith.report.html import write_report
    from lawsmith.result import FitResult, Result, Study
    from lawsmith.subgraph import create_discovery_graph

__all__ = [
    "FitResult",
    "InputError",
    "Result",
    "Study",
    "create_discovery_graph",
    "discover",
    "fit",
    "load",
    "resume",
    "write_figure",
    "write_report",
]

_MODULE_BY_NAME = {
    "FitResult": "result",
    "LawRegressor": "estimator",
    "Result": "result",
    "Study": "result",
    "create_discovery_graph": "subgraph",
    "discover": "api",
    "fit": "api",
    "load": "api",
    "resume": "api",
    "write_figure": "report.figures",
    "write_report": "report.html",
}


def __getattr__(name: str) -> Any:
    """Import a public name on first use: numba, pandas and LangGraph take seconds, which `--help` should not."""
    if name not in _MODULE_BY_NAME:
        raise AttributeError(f"module 'lawsmith' has no attribute {name!r}")
    return getattr(import_module(f"lawsmith.{_MODULE_BY_NAME[name]}"), name)
