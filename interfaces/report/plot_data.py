"""Builds the panels that show a result on a table."""

from dataclasses import replace

import numpy as np

from lawsmith.agent.result.law import Law
from lawsmith.agent.result.prediction import DEFAULT_LEVEL, compute_law_intervals, predict_values
from lawsmith.agent.result.run_result import RunResult
from lawsmith.agent.result.simulation import SIGMA_KEY, integrate_segments, split_trajectories
from lawsmith.report.panels import (
    CONFIDENCE_BAND_LABEL,
    GRID_POINT_COUNT,
    MAX_POINTS,
    PREDICTION_BAND_LABEL,
    Axis,
    Band,
    Curve,
    Panel,
    ScaleOption,
)
from lawsmith.tools.array_types import Array
from lawsmith.tools.data.column_names import split_unit
from lawsmith.tools.data.column_spec import ColumnSpec
from lawsmith.tools.data.table import Table

MAX_RESIDUAL_INPUTS = 6
MAX_GROUPS_WITH_BANDS = 8
RESIDUAL_LABEL = "measured \N{MINUS SIGN} predicted"


def build_result_panels(
    result: RunResult,
    table: Table,
    against: str | None = None,
    each_input: bool = False,
    x_scale: ScaleOption = "auto",
) -> list[Panel]:
    """Return, for each law, a panel of its fit and panels of its residuals.

    Args:
        result: The laws.
        table: The rows that they were fitted to.
        against: The column on the residuals' horizontal axis. By default it is that of the fit.
        each_input: Whether to add the residuals against each input, for a law of several.
        x_scale: Of the fit's horizontal axis.
    """
    if result.time is not None:
        return _build_trajectory_panels(result, table, result.time, x_scale)
    return [
        panel for law in result.laws for panel in _build_law_panels(result, law, table, against, each_input, x_scale)
    ]


def build_scatter_panel(table: Table, x: str, y: str) -> Panel:
    """Return a panel of the column `y` of `table` against its column `x`."""
    return Panel(_read_table_axis(table, x), _read_table_axis(table, y)).select_drawable_points()


def _build_law_panels(
    result: RunResult, law: Law, table: Table, against: str | None, each_input: bool, x_scale: ScaleOption
) -> list[Panel]:
    inputs = {name: _read_result_axis(result, table, name) for name in law.input_names}
    measured, predicted = _read_result_axis(result, table, law.target), predict_values(result, law, table)
    if len(inputs) > 1:
        x = Axis("predicted", predicted)
    else:  # against its own prediction, a constant would be one vertical line
        x = next(iter(inputs.values()), Axis("row", table.row_numbers.astype(float)))

    points = _build_points(result, law, table, replace(x, scale_option=x_scale), measured)
    x_errors = result.read_sigma(table, law.input_names[0]) if len(inputs) == 1 else None
    fit = _add_detection_limits(replace(points, x_errors=x_errors), table, result.get_column_spec(table, law.target))
    fit = _add_law_curves(fit.select_drawable_points(), law)
    residuals = replace(points, y=Axis(RESIDUAL_LABEL, measured.values - predicted, "linear"))
    axes = [_read_table_axis(table, against) if against else points.x]
    if each_input and len(inputs) > 1:
        axes += list(inputs.values())[:MAX_RESIDUAL_INPUTS]
    residual_panels = [_finish_residual_panel(replace(residuals, x=axis)) for axis in axes]
    if axes[0].label == x.label:
        curve = fit.curves[0].y
        bands = [band._replace(low=band.low - curve, high=band.high - curve) for band in fit.bands]
        residual_panels[0] = replace(residual_panels[0], bands=[b for b in bands if b.label == PREDICTION_BAND_LABEL])
    return [fit, *residual_panels]


def _build_points(result: RunResult, law: Law, table: Table, x: Axis, y: Axis) -> Panel:
    """Return a panel with one point per row of `table`, and each row's group, error bar and outlier flag."""
    panel = Panel(
        x,
        y,
        outlier_mask=law.find_outliers(y.values, table.row_numbers),
        errors=result.read_sigma(table, law.target),
    )
    if (row_labels := result.read_group_labels(table)) is None:
        return panel
    labels = result.group_labels or [label for label in dict.fromkeys(row_labels.tolist()) if label]
    index_by_label = {label: index for index, label in enumerate(labels)}
    indices = np.array([index_by_label.get(label, -1) for label in row_labels.tolist()])
    y = Axis(y.label, np.where(indices < 0, np.nan, y.values))  # rows of no known group are not drawn
    return replace(panel, y=y, series_indices=indices, series_labels=labels)


def _add_detection_limits(panel: Panel, table: Table, target: ColumnSpec) -> Panel:
    """Return `panel` with a point at the limit for each cell of the `target` column that is like `<0.01`."""
    header = table.find_source_header(target.header)
    limits = table.get_detection_limits(header) if table.get_unit(header) in (None, target.unit) else {}
    y, censoring = panel.y.values.copy(), np.zeros(len(table.cells), int)
    for index in np.flatnonzero(np.isin(table.row_numbers, list(limits))):
        limit = limits[int(table.row_numbers[index])]
        y[index], censoring[index] = limit.value, -1 if limit.is_below else 1
    return replace(panel, y=replace(panel.y, values=y), censoring=censoring)


def _add_law_curves(panel: Panel, law: Law) -> Panel:
    grid = panel.x.create_grid()
    if len(law.input_names) > 1:
        return replace(panel, curves=[Curve(grid, grid)], curve_label="measured = predicted")
    columns = dict.fromkeys(law.input_names or ["row"], grid)
    curves = [Curve(grid, law.evaluate_equation(fitted, columns)) for fitted in law.equations]
    return replace(panel, curves=curves, curve_label="equation", bands=_build_bands(law, grid))


def _build_bands(law: Law, grid: Array) -> list[Band]:
    """Return the intervals of `law` at the values `grid` of its input. Groups get only confidence bands."""
    if not law.input_names or law.uncertainty is None or len(law.equations) > MAX_GROUPS_WITH_BANDS:
        return []
    bands = []
    for index, fitted in enumerate(law.equations):
        intervals = compute_law_intervals(law, fitted, {law.input_names[0]: grid}, DEFAULT_LEVEL)
        series_index = index if law.varies_by_group else None
        bands.append(Band(grid, intervals.curve_low, intervals.curve_high, CONFIDENCE_BAND_LABEL, series_index))
        if not law.varies_by_group:
            bands.append(Band(grid, intervals.low, intervals.high, PREDICTION_BAND_LABEL))
    return [band for band in bands if np.isfinite(band.low).any()]


def _finish_residual_panel(panel: Panel) -> Panel:
    panel = panel.select_drawable_points()
    zero_line = Curve(panel.x.create_grid(), np.zeros(GRID_POINT_COUNT))
    return replace(panel, curves=[zero_line], is_residual=True)


def _build_trajectory_panels(result: RunResult, table: Table, time: str, x_scale: ScaleOption) -> list[Panel]:
    """Return panels of each target's measurements with the integrated solution, and of their differences."""
    trajectories = split_trajectories(result, table)
    curves: dict[str, list[Curve]] = {target: [] for target in result.targets}
    integrated: dict[str, list[Array]] = {target: [] for target in result.targets}
    for label, columns in trajectories.items():
        # The grid fills gaps between the measurements, which a straight line would otherwise bridge.
        grid = np.linspace(columns[time][0], columns[time][-1], GRID_POINT_COUNT)
        times = np.union1d(columns[time], grid)
        is_drawn = np.isin(times, grid) | (len(times) <= MAX_POINTS)
        for target, values in integrate_segments(result, label, columns, times).items():
            curves[target].append(Curve(times[is_drawn], values[is_drawn]))
            integrated[target].append(values[np.searchsorted(times, columns[time])])

    def join_column(name: str) -> Array:
        return np.concatenate([columns[name] for columns in trajectories.values()])

    def join_axis(name: str) -> Axis:
        return Axis(_format_label(name, result.get_column_spec(table, name)), join_column(name))

    lengths = [len(columns[time]) for columns in trajectories.values()]
    panels = []
    for target in result.measured_targets:
        points = Panel(
            replace(join_axis(time), scale_option=x_scale),
            join_axis(target),
            series_indices=np.repeat(np.arange(len(lengths)), lengths),
            series_labels=list(trajectories) if len(lengths) > 1 else (),
            errors=join_column(SIGMA_KEY) if result.sigma else None,
        )
        panels.append(replace(points, curves=curves[target], curve_label="solution").select_drawable_points())
        residuals = points.y.values - np.concatenate(integrated[target])
        if np.isfinite(residuals).any():
            panels.append(_finish_residual_panel(replace(points, y=Axis(RESIDUAL_LABEL, residuals, "linear"))))
    return panels


def _read_result_axis(result: RunResult, table: Table, name: str) -> Axis:
    spec = result.get_column_spec(table, name)
    return Axis(_format_label(name, spec), table.read_column(spec))


def _read_table_axis(table: Table, column: str) -> Axis:
    name, spec = table.find_variable(column)
    return Axis(_format_label(name, spec), table.read_column(spec))


def _format_label(name: str, spec: ColumnSpec) -> str:
    """Return the axis label of the variable `name`: its header, with the unit and any time origin of `spec`."""
    if spec.kind == "indicator":
        return name
    stem, header_unit = split_unit(spec.header)
    if spec.time_origin:
        return f"{stem} [{spec.unit} since {spec.time_origin}]"
    return f"{stem} [{spec.unit}]" if spec.unit and spec.unit != header_unit else spec.header
