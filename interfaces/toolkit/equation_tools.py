"""Tools that fit, evaluate and correct one equation. The LLM reads their docstrings."""

import re
from collections.abc import Sequence
from typing import Annotated, Any

from pydantic import Field

from lawsmith.agent.config import RunConfig
from lawsmith.agent.problem_builder import find_named_laws
from lawsmith.agent.runner import HYPOTHESIS_ROW_COUNT
from lawsmith.agent.workflows.fixed_form import build_fit_problems
from lawsmith.agent.workflows.fixed_system import parse_systems
from lawsmith.api import fit
from lawsmith.result import ResultView
from lawsmith.toolkit.argument_schema import ConfigArguments
from lawsmith.toolkit.result_replies import store_result
from lawsmith.toolkit.tool_call import Call, Reply, SolverName, TableHandle, Target
from lawsmith.toolkit.workspace import Workspace
from lawsmith.tools.data.dataset import load_dataset
from lawsmith.tools.data.table import Table
from lawsmith.tools.dynamics.ode_system import OdeSystem
from lawsmith.tools.equation import Equation
from lawsmith.tools.errors import InputError
from lawsmith.tools.operations import check_constant_count, find_correction, score_equation
from lawsmith.tools.solvers.registry import create_solver

MAX_COMPARED_TEMPLATES = 7  # a fit cannot be interrupted


def fit_constants(
    call: Call,
    table: TableHandle,
    target: Annotated[str, Field(description="The column to explain. With ode, any measured state.")],
    template: Annotated[str, Field(description="Such as a*x*exp(-b*t). Each name that is no column is a constant.")],
    compare_with: Annotated[
        list[str] | None, Field(max_length=MAX_COMPARED_TEMPLATES, description="Other templates, to rank by AICc.")
    ] = None,
    **options: Annotated[Any, ConfigArguments("fit")],
) -> Reply:
    """Fit a template's constants by least squares. Gives their standard errors, and the NMSE (0 is a perfect fit)."""
    source = call.workspace.table(table)
    templates = [template, *(compare_with or ())]
    options["laws"] = call.options.get("laws")
    config = RunConfig.from_options("fit", options | {"target": target, "equation": templates})
    for form in _parse_written_forms(source, config, target, templates):
        check_constant_count(form.constants, config.fixed or {})
    result = fit(source, target, templates, **options)
    return store_result(call.workspace, result, table)


def evaluate_nmse(
    call: Call,
    table: TableHandle,
    target: Target,
    equation: Annotated[str, Field(description="An expression with numbers for constants, or a result's handle.")],
) -> Reply:
    """Give the NMSE of an equation as it stands, without fitting: 0 is perfect, and 1 is no better than the mean."""
    [parsed], dataset = build_fit_problems(
        call.workspace.table(table), RunConfig(), target, [_resolve_equation(call.workspace, equation)]
    )
    text, data = score_equation(parsed.template, dataset.problem)
    return Reply("\n".join([text, *dataset.notes]), {"table": table} | data)


def solve_subproblem(
    call: Call,
    table: TableHandle,
    target: Target,
    template: Annotated[str, Field(description="An expression as for fit_constants, or a result's handle.")],
    solver: SolverName = None,
) -> Reply:
    """Fit a template f, then search briefly for the correction g(f, x) that best repairs it: what f is missing."""
    source = call.workspace.table(table)
    [parsed], _ = build_fit_problems(source, RunConfig(), target, [_resolve_equation(call.workspace, template)])
    problem = load_dataset(source, target).problem  # the correction may use any column
    if omitted := [name for name in parsed.template.used_variables if name not in problem.variables]:
        problem = load_dataset(source, target, [*problem.variables, *omitted]).problem  # dates and indicators
    sample = problem.sample_rows(HYPOTHESIS_ROW_COUNT, seed=0)
    chosen_solver = create_solver(solver or "search")
    text, data = find_correction(
        parsed.template.substitute({}, problem.variables), problem, sample, chosen_solver, seed=0
    )
    return Reply(text, {"table": table} | data)


def get_single_equation_result(workspace: Workspace, handle: str | None) -> ResultView:
    """Return the result with `handle` in `workspace`. Raise InputError if it is a study with several equations."""
    result = workspace.result(handle).result
    if not result.has_single_equation:
        raise InputError("That result holds several equations. Write out the one that you mean.")
    return result


def _parse_written_forms(
    table: Table, config: RunConfig, target: str, templates: Sequence[str]
) -> Sequence[Equation | OdeSystem]:
    """Parse those of `templates` that are formulas. A law's name is resolved by `fit`."""
    if config.ode is not None:
        return list(parse_systems(table, config).values())
    named_laws = find_named_laws(config, templates)
    if not (formulas := [text for text in templates if text not in named_laws]):
        return []
    return [item.template for item in build_fit_problems(table, config, target, formulas, allow_implicit=True)[0]]


def _resolve_equation(workspace: Workspace, text: str) -> str:
    """Return the equation of the result if `text` is a handle, and otherwise `text`."""
    is_handle = re.fullmatch(r"result-\d+", text)
    return get_single_equation_result(workspace, text).equation.text() if is_handle else text
