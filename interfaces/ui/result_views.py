"""A result as the page shows it, in JSON."""

import json
import math
from typing import Any

from pydantic import BaseModel, Field

from lawsmith.agent.result.law import FrontEntry, create_unassessed_law
from lawsmith.agent.result.run_result import RunResult
from lawsmith.report import formatting
from lawsmith.report.detail_tables import DetailTable, build_detail_tables
from lawsmith.report.exports import EXPORT_FORMATS
from lawsmith.report.plot_data import build_result_panels
from lawsmith.report.plots import DARK_THEME, LIGHT_THEME, Theme, render_front, render_panel
from lawsmith.report.symbols import Typesetter
from lawsmith.tools.data.table import Table
from lawsmith.tools.equation import parse
from lawsmith.tools.errors import InputError
from lawsmith.tools.runtime.kernel_loading import ensure_kernels
from lawsmith.ui.search_form import get_label

PLOT_HEIGHT = 260  # CSS pixels


class PlotRequest(BaseModel):
    width: int = Field(default=430, ge=200, le=4000)  # CSS pixels
    dark: bool = False

    @property
    def theme(self) -> Theme:
        return DARK_THEME if self.dark else LIGHT_THEME


class ResultPlotRequest(PlotRequest):
    result: str  # a handle
    entry: int | None = None  # of the front; by default the selected law
    against: str | None = None


class LivePlotRequest(PlotRequest):
    """For an equation of a running search, which the server does not store."""

    table: str
    target: str
    equation: str
    against: str | None = None


class FrontPlotRequest(PlotRequest):
    points: list[tuple[int, float]] = Field(min_length=1)  # complexity and error
    error_name: str
    marked_index: int | None = Field(ge=0)


def build_result_view(result: RunResult, table: Table) -> dict[str, Any]:
    """Return everything about `result` but its plots, in the symbols of `table`."""
    typesetter = Typesetter.from_result(result, table)
    error_name, errors = formatting.get_front_errors(result.law)
    front = [
        {"equation": entry.equation.text(), "rounded": entry.rounded, "complexity": entry.complexity, "error": error}
        for entry, error in zip(result.law.front, errors, strict=True)
    ]
    return {
        "target": result.law.target,
        "verdict": result.verdict,
        "reason": result.reason,
        "text": "; ".join(formatting.format_equation_lines(result)),
        "equation": "\n".join(fitted.equation.text() for _, fitted in formatting.list_equations(result)),
        "front": front if len(result.laws) == 1 else [],
        "is_front_locked": bool(result.searches),  # a study's entries are not fitted to every group or trajectory
        "selected_index": result.law.selected_index,
        "error_name": error_name,
        "templates": [
            {
                "math": typesetter.format_mathml(
                    law.written_template, formatting.get_template_target(law), result.time, law.order
                ),
                "parameters": [row._asdict() for row in rows],
            }
            for law in result.laws
            if (rows := formatting.format_parameters(result, law))
        ],
        "remarks": [*formatting.format_statement_lines(result), *result.remarks],
        "law_names": formatting.format_law_names(result),
        "form_statuses": [status._asdict() for status in formatting.describe_forms(result)],
        "tables": [_build_table_view(details, typesetter) for details in build_detail_tables(result)],
        "notes": [
            *formatting.format_run_lines(result)[:1],
            *_format_options(result),
            *formatting.format_note_lines(result),
        ],
        "formats": {suffix: export_format.label for suffix, export_format in EXPORT_FORMATS.items()},
    }


def build_equation_view(result: RunResult, table: Table, against: str | None, request: PlotRequest) -> dict[str, Any]:
    """Return the typeset laws of `result`, and either their plots on `table` or why there are none.

    `against` is the column on the residuals' horizontal axis, and `request` gives the size and the theme.
    """
    typesetter = Typesetter.from_result(result, table)
    view = {
        "maths": [
            typesetter.format_mathml(formatting.format_law(law), law.target, result.time, law.order)
            for law in result.laws
        ]
    }
    try:
        panels = build_result_panels(result, table, against)
    except InputError as error:
        return view | {"plots": [], "plot_error": str(error)}
    images = [render_panel(panel, request.width, PLOT_HEIGHT, request.theme) for panel in panels]
    return view | {"plots": [image._asdict() for image in images], "plot_error": ""}


def build_live_equation_view(table: Table, request: LivePlotRequest) -> dict[str, Any]:
    """Return the view of the equation in `request`. It has no plots if it is over columns that `table` lacks."""
    ensure_kernels()
    names = table.variable_names
    equation = parse(request.equation, names)
    if request.target not in names or equation.constants:
        math_element = Typesetter(table, [request.target, request.equation]).format_mathml(
            request.equation, request.target
        )
        return {"maths": [math_element], "plots": [], "plot_error": "The plots appear when the search ends."}
    law = create_unassessed_law(
        request.target, FrontEntry(equation, request.equation, equation.complexity, math.nan), ""
    )
    result = RunResult(kind="discovery", laws=[law], verdict=law.verdict, reason="", variables={}, row_count=0)
    return build_equation_view(result, table, request.against, request)


def build_front_view(request: FrontPlotRequest) -> dict[str, Any]:
    """Return the plot of the front in `request`, and the position of each entry in it."""
    complexities, errors = zip(*request.points, strict=True)
    marked_index = request.marked_index and min(request.marked_index, len(errors) - 1)
    image, positions = render_front(
        complexities, errors, request.error_name, marked_index, request.width, PLOT_HEIGHT, request.theme
    )
    return image._asdict() | {"positions": positions.tolist()}


def _build_table_view(table: DetailTable, typesetter: Typesetter) -> dict[str, Any]:
    rows = [
        [
            typesetter.format_mathml(cell) if header == table.typeset_header else cell
            for header, cell in zip(table.headers, row, strict=True)
        ]
        for row in table.rows
    ]
    return {"title": table.title, "headers": table.headers, "rows": rows}


def _format_options(result: RunResult) -> list[str]:
    """List the options of the search by the labels of their fields. The columns in use are listed elsewhere."""
    if result.statistics is None:
        return []
    settings = result.statistics.settings
    options = {"hints": list(settings.hints), **settings.given, "inputs": None, "ignore": None}
    texts = [
        get_label(name) + ("" if value is True else f": {json.dumps(value, ensure_ascii=False)}")
        for name, value in options.items()
        if value
    ]
    return [f"Options: {'; '.join(texts)}."] if texts else []
