"""Tools that predict from a result and write its report. The LLM reads their docstrings."""

from typing import Annotated

import numpy as np
from pydantic import Field

from lawsmith.agent.result.inverse_prediction import solve_for_input
from lawsmith.agent.result.prediction import Prediction, format_prediction_warnings, predict_laws
from lawsmith.report.html import write_report
from lawsmith.toolkit.table_tools import describe_table
from lawsmith.toolkit.tool_call import Call, Reply, ResultHandle
from lawsmith.toolkit.workspace import StoredResult, Workspace
from lawsmith.tools.data.column_names import make_unique_name
from lawsmith.tools.data.table import read_table
from lawsmith.tools.errors import InputError
from lawsmith.tools.operations import DISPLAY_DIGITS


def predict_target(
    call: Call,
    at: Annotated[
        dict[str, float | str] | None, Field(description="One point: each input's value, and any group.")
    ] = None,
    table: Annotated[str | None, Field(description="Or a handle, to predict for each of its rows.")] = None,
    result: ResultHandle = None,
    solve_for: Annotated[
        str | None, Field(description="An input to find instead, given the target, as with a calibration curve.")
    ] = None,
) -> Reply:
    """Give what a result predicts at one point, or make a table with columns of its predictions, with 95% intervals."""
    stored = call.workspace.result(result)
    if at is not None and table is None:
        if solve_for:
            return _solve_point(call.workspace, stored, at, solve_for)
        return _predict_point(call.workspace, stored, at)
    if at is not None or table is None:
        raise InputError("Give either one point, as at, or a table.")
    extended = source = call.workspace.table(table)
    if solve_for:
        solution = solve_for_input(stored.result, solve_for, source)
        estimated, columns, warnings = [solution.name], solution.to_columns(), solution.format_warnings(source)
    else:
        predictions = predict_laws(stored.result, source)
        estimated, warnings = stored.result.output_names, format_prediction_warnings(predictions, source)
        columns = dict(
            column for prediction in predictions for column in prediction.to_columns(with_bounds=True).items()
        )
    for name, values in columns.items():
        header = make_unique_name(f"{name}_predicted" if name in estimated else name, extended.names)
        extended = extended.with_column(header, values)
    text, artifact = describe_table(call, call.workspace.add_table(table, extended, select=False))
    return Reply("\n".join([text, *warnings]), artifact)


def report_result(
    call: Call,
    path: Annotated[str, Field(description="A new .html file under the working directory.")],
    result: ResultHandle = None,
) -> Reply:
    """Write a result as one HTML page for the user, with plots, errors, alternatives and code. It never overwrites."""
    file, stored = call.workspace.paths.resolve_writable(path), call.workspace.result(result)
    if file.suffix.lower() != ".html":
        raise InputError("A report's name must end in .html.")
    write_report(stored.result, call.workspace.table(stored.table), file)
    return Reply(f"Wrote {path}.", {"path": str(file)})


def _predict_point(workspace: Workspace, stored: StoredResult, cells: dict[str, float | str]) -> Reply:
    result, fitted_table = stored.result, workspace.table(stored.table)
    row = read_table({fitted_table.find_header(column): [value] for column, value in cells.items()} or {"": [0]})
    input_names = list(dict.fromkeys(name for law in result.laws for name in law.input_names))
    for name in input_names:
        if (header := fitted_table.find_header(result.variables.get(name, name))) not in row.names:
            raise InputError(f"The equation needs a value for {fitted_table.names[header]!r}.")
    point = {name: result.read_column(row, name)[0] for name in input_names}
    location = ", ".join(f"{name} = {value:g}" for name, value in point.items()) or "every point"
    predictions = predict_laws(result, row)
    if any(np.isnan(prediction.values[0]) for prediction in predictions):
        raise InputError(f"The equation is not defined at {location}.")
    lines = [line for prediction in predictions for line in _format_point_prediction(prediction, location)]
    for name, value in point.items():
        measured = result.read_column(fitted_table, name)
        low, high = np.nanmin(measured), np.nanmax(measured)
        if not low <= value <= high:
            lines.append(f"This is an extrapolation: {name} was measured from {low:.4g} to {high:.4g}.")
    fields = {key: values[0] for key, values in predictions[0].to_dict(with_bounds=True).items() if key != "target"}
    values = {prediction.target: float(prediction.values[0]) for prediction in predictions}
    return Reply("\n".join(lines), {"value": fields.pop("predictions"), "values": values} | fields)


def _solve_point(workspace: Workspace, stored: StoredResult, cells: dict[str, float | str], column: str) -> Reply:
    fitted_table = workspace.table(stored.table)
    row = read_table({fitted_table.find_header(key): [value] for key, value in cells.items()} or {"": [0]})
    solution = solve_for_input(stored.result, column, row)
    value, low, high = (f"{array[0]:.{DISPLAY_DIGITS}g}" for array in solution.to_columns().values())
    lines = [] if np.isnan(solution.values[0]) else [f"{solution.name} = {value}; 95% interval {low} to {high}."]
    fields = {key: values[0] for key, values in solution.to_dict().items() if key != "solved_for"}
    return Reply("\n".join([*lines, *solution.format_warnings(row)]), {"value": fields.pop("predictions")} | fields)


def _format_point_prediction(prediction: Prediction, location: str) -> list[str]:
    lines = [f"{prediction.target} = {prediction.values[0]:.{DISPLAY_DIGITS}g} at {location}."]
    bounds = [f"{bound[0]:.{DISPLAY_DIGITS}g}" for bound in prediction.bounds.values()]
    if len(set(bounds)) > 1:
        lines.append(f"If the form is right, 95% of new measurements lie from {' to '.join(bounds)}.")
    if prediction.intervals and prediction.intervals.across_pole[0]:
        lines.append("A pole of the equation lies between the data and this point.")
    return lines
