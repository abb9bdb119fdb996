"""`lawsmith.write_figure`: a result's fit and residuals as a figure for a paper."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from lawsmith.agent.result.run_result import RunResult
from lawsmith.report.output_files import check_path_is_new, write_new_file
from lawsmith.report.panels import ScaleOption
from lawsmith.report.plot_data import build_result_panels
from lawsmith.report.plots import render_paper_figure
from lawsmith.tools.data.table import Table, TableSource, read_table
from lawsmith.tools.errors import InputError

FIGURE_SUFFIXES = (".svg", ".pdf", ".png")


def write_figure(
    result: RunResult,
    table: TableSource,
    path: str | os.PathLike[str],
    *,
    x_scale: ScaleOption = "auto",
    y_scale: ScaleOption = "auto",
    residuals: bool = True,
    **table_options: Any,
) -> Path:
    """Write a figure of the data, the fitted curves and their 95% bands, and return its path.

    Args:
        result: What `discover`, `fit` or `load` returned.
        table: The rows to plot: a file's path, a DataFrame or a dict of arrays.
        path: The file to create. Its name ends in .svg, .pdf or .png.
        x_scale: "linear" or "log", which makes room for zero. By default, "log" if the values span decades.
        y_scale: Likewise.
        residuals: Whether to draw the residuals under each fit.
        table_options: `sheet`, `header_row` and `skip_rows`, as for `discover`.

    Raises:
        InputError: If `path` exists or cannot be written, or `table` lacks one of the law's columns.
    """
    path = Path(path)
    check_figure_path(path)
    table = read_table(table, **table_options)
    write_new_file(path, render_result_figure(result, table, path.suffix.lower(), x_scale, y_scale, residuals))
    return path


def check_figure_path(path: Path) -> None:
    """Raise InputError unless `path` is new and has the suffix of a figure."""
    if path.suffix.lower() not in FIGURE_SUFFIXES:
        raise InputError(f"A figure's name must end in one of {', '.join(FIGURE_SUFFIXES)}, got {path.name!r}.")
    check_path_is_new(path)


def render_result_figure(
    result: RunResult,
    table: Table,
    suffix: str,
    x_scale: ScaleOption = "auto",
    y_scale: ScaleOption = "auto",
    residuals: bool = True,
) -> bytes:
    """Return the contents of a figure whose name ends in `suffix`. The other parameters are as for `write_figure`."""
    for name, scale in {"x_scale": x_scale, "y_scale": y_scale}.items():
        if scale not in get_args(ScaleOption):
            raise InputError(f"{name} must be one of {', '.join(get_args(ScaleOption))}, got {scale!r}.")
    panels = [
        panel if panel.is_residual else replace(panel, y=replace(panel.y, scale_option=y_scale))
        for panel in build_result_panels(result, table, x_scale=x_scale)
        if residuals or not panel.is_residual
    ]
    return render_paper_figure(panels, suffix.removeprefix("."))
