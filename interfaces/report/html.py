"""`lawsmith.write_report`: one self-contained HTML file, with no script and no network access."""

import os
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from lawsmith.agent.result.law import Law
from lawsmith.agent.result.run_result import RunResult
from lawsmith.report import formatting
from lawsmith.report.detail_tables import build_detail_tables
from lawsmith.report.exported_code import CodeListing, build_code_listings
from lawsmith.report.history import HistoryStep, build_history
from lawsmith.report.output_files import write_new_file
from lawsmith.report.panels import MAX_POINTS, Panel
from lawsmith.report.plot_data import build_result_panels
from lawsmith.report.plots import Image, render_front, render_panel
from lawsmith.report.symbols import Typesetter
from lawsmith.tools.data.table import Table, TableSource, read_table

PANEL_SIZE = (430, 290)  # CSS pixels
FRONT_SIZE = (520, 240)


@dataclass(frozen=True)
class ReportSection:
    """What the template shows of one result, besides its text."""

    result: RunResult
    typesetter: Typesetter
    plots: list[Image]
    caption: str
    fronts: list[tuple[Law, Image]]
    history: list[HistoryStep]
    listings: list[CodeListing]


def write_report(result: RunResult, table: TableSource, path: str | os.PathLike[str], **table_options: Any) -> Path:
    """Write a result as one HTML file, and return its path.

    Args:
        result: What `discover`, `fit` or `load` returned.
        table: The rows to plot: a file's path, a DataFrame or a dict of arrays.
        path: The file to create.
        table_options: `sheet`, `header_row` and `skip_rows`, as for `discover`.

    Raises:
        InputError: If `path` exists or cannot be written, or `table` lacks one of the law's columns.
    """
    write_new_file(Path(path), render_html_report(result, read_table(table, **table_options)))
    return Path(path)


def render_html_report(result: RunResult, table: Table) -> bytes:
    """Return the report on `result`, with plots of `table`."""
    sections = [_build_section(part, table) for part in (result.searches if result.has_independent_laws else [result])]
    headers = [result.get_column_spec(table, target).header for target in result.measured_targets]
    title = f"{'A law' if len(headers) == 1 else 'Laws'} for {', '.join(headers)}"
    page = _load_template().render(title=title, sections=sections, version=version("lawsmith"))
    return page.encode(errors="replace")


@cache
def _load_template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lawsmith.report", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return environment.get_template(
        "report.j2", globals={"formatting": formatting, "build_detail_tables": build_detail_tables}
    )


def _build_section(result: RunResult, table: Table) -> ReportSection:
    panels, typesetter = build_result_panels(result, table, each_input=True), Typesetter.from_result(result, table)
    return ReportSection(
        result=result,
        typesetter=typesetter,
        plots=[render_panel(panel, *PANEL_SIZE) for panel in panels],
        caption=_format_caption(result, panels[0], len(table.cells)),
        fronts=[(law, _render_law_front(law)) for law in result.laws if law.front],
        history=build_history(result, table),
        listings=build_code_listings(result, table, typesetter),
    )


def _render_law_front(law: Law) -> Image:
    error_name, errors = formatting.get_front_errors(law)
    return render_front([entry.complexity for entry in law.front], errors, error_name, law.selected_index, *FRONT_SIZE)[
        0
    ]


def _format_caption(result: RunResult, fit: Panel, row_count: int) -> str:
    sentences = {
        "Lines are the system integrated from fitted starts.": result.time is not None,
        "Confidence bands are for the law, and prediction bands for a new measurement.": bool(fit.bands),
        "Bars are the given uncertainties.": fit.errors is not None,
        "Outliers were left out of the fit.": np.any(fit.outlier_mask),
        f"Of {row_count:,} rows, {MAX_POINTS:,} drawn at random are shown.": row_count > MAX_POINTS,
    }
    return " ".join(sentence for sentence, applies in sentences.items() if applies)
