"""The tool that compares results. The LLM reads its docstring."""

from typing import Annotated

import numpy as np
from pydantic import Field

from lawsmith.agent.result.prediction import predict_values
from lawsmith.report.formatting import format_headline
from lawsmith.toolkit.equation_tools import get_single_equation_result
from lawsmith.toolkit.tool_call import Call, Reply
from lawsmith.tools.data.dataset import MIN_ROWS
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting.metrics import nmse


def compare_results(
    call: Call,
    results: Annotated[
        list[str] | None, Field(description="Handles. By default, all with the latest's target.")
    ] = None,
    table: Annotated[str | None, Field(description="Where to score them. By default, the last one's table.")] = None,
) -> Reply:
    """Score results side by side on the same rows, without fitting again."""
    workspace, last_handle = call.workspace, results[-1] if results else None
    last_result = get_single_equation_result(workspace, last_handle)
    target, table = last_result.law.target, table or workspace.result(last_handle).table
    handles = results or [
        handle
        for handle, stored in workspace.results.items()
        if stored.result.has_single_equation and stored.result.law.target == target
    ]
    compared = {handle: get_single_equation_result(workspace, handle) for handle in handles}
    if any(result.law.target != target for result in compared.values()):
        raise InputError("These results have different targets, so their errors cannot be compared.")
    source = workspace.table(table)
    predictions = [predict_values(result, result.law, source) for result in compared.values()]
    columns = np.array([last_result.read_column(source, target), *predictions])
    measured, *predictions = columns[:, np.isfinite(columns).all(axis=0)]
    if len(measured) < MIN_ROWS:
        raise InputError(f"These equations are all defined on only {len(measured)} rows of {table!r}.")
    lines, scores = [f"On {len(measured):,} of the {len(source.cells):,} rows of {table!r}:"], {}
    for (handle, result), predicted in zip(compared.items(), predictions, strict=True):
        errors = np.abs(predicted - measured)
        scores[handle] = nmse(measured, predicted)
        lines += [
            f"{handle}: {format_headline(result)}",
            f"  complexity {result.equation.complexity}, NMSE {scores[handle]:.3g}, "
            f"median error {np.median(errors):.3g}, largest error {errors.max():.3g}",
        ]
    return Reply("\n".join(lines), {"table": table, "nmse": scores})
