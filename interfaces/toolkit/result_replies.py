"""Stores a new result, and describes it in a tool's reply."""

from lawsmith.agent.result.prediction import predict_values
from lawsmith.prompts.render import render_residual_summary
from lawsmith.report.terminal import format_for_llm
from lawsmith.result import ResultView
from lawsmith.toolkit.tool_call import Reply
from lawsmith.toolkit.workspace import Workspace
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.data.table import Table

MIN_SUMMARISED_NMSE = 1e-12  # a smaller residual is rounding

# These keys are long, hold cells of the table or concern only the host. They remain available in the workspace.
OMITTED_KEYS = frozenset(
    [
        "assessment",
        "definitions",
        "fits",
        "folder",
        "format",
        "history",
        "model",
        "searches",
        "settings",
        "starts",
        "structures",
    ]
)


def store_result(workspace: Workspace, result: ResultView, table_handle: str) -> Reply:
    """Add `result`, which was fitted to `table_handle`, to `workspace`, and return the reply that describes it."""
    handle = workspace.add_result(result, table_handle)
    text = "\n".join([*format_for_llm(result), *_summarise_residual(result, workspace.table(table_handle))])
    fields = {key: value for key, value in result.to_dict().items() if key not in OMITTED_KEYS}
    return Reply(f"{handle}: {text}", {"result": handle, "table": table_handle} | fields)


def _summarise_residual(result: ResultView, table: Table) -> list[str]:
    """Return where the one law of `result` misses `table`, unless its verdict says that only noise is left."""
    if len(result.laws) > 1 or result.time or result.verdict in ("exact", "supported"):
        return []
    if (law := result.law).nmse < MIN_SUMMARISED_NMSE:
        return []
    inputs = {
        name: result.read_column(table, name) for name in result.variables if name not in (law.target, result.group)
    }
    problem = Problem(inputs, result.read_column(table, law.target))
    return render_residual_summary(problem, predict_values(result, law, table)).splitlines() if inputs else []
