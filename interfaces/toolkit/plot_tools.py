"""Tools that plot. The LLM reads their docstrings. A plot shows rows, so it is sent only with `share_plots`."""

import base64
from collections.abc import Sequence
from typing import Annotated

from pydantic import Field

from lawsmith.report.formatting import format_headline
from lawsmith.report.panels import Panel
from lawsmith.report.plot_data import build_result_panels, build_scatter_panel
from lawsmith.report.plots import render_figure
from lawsmith.report.text_plots import render_text_plots
from lawsmith.toolkit.tool_call import Call, Reply, ResultHandle, TableHandle


def plot_result(
    call: Call,
    result: ResultHandle = None,
    against: Annotated[str | None, Field(description="A column to plot the residuals against.")] = None,
) -> Reply:
    """Plot a result's fit and its residuals. You get the image only if the user allows it."""
    stored = call.workspace.result(result)
    panels = build_result_panels(stored.result, call.workspace.table(stored.table), against)
    return _render_reply(panels, format_headline(stored.result))


def scatter_columns(call: Call, table: TableHandle, x: str, y: str) -> Reply:
    """Show the user one column against another."""
    return _render_reply([build_scatter_panel(call.workspace.table(table), x, y)], table)


def _render_reply(panels: Sequence[Panel], title: str) -> Reply:
    description = ", and ".join(f"{panel.y.label} against {panel.x.label}" for panel in panels)
    artifact = {"png": base64.b64encode(render_figure(panels, title)).decode(), "sketch": render_text_plots(panels)}
    return Reply(f"Plotted {description}.", artifact)
