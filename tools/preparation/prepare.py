"""Build the problem that is searched: convert and derive columns, attach the constraints, and add initial guesses."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from lawsmith.tools.constraints.allowed_operators import compute_forbidden_operators, get_only_allowed_sinusoid
from lawsmith.tools.constraints.column_transform import ColumnTransform
from lawsmith.tools.constraints.constraints import Constraints
from lawsmith.tools.constraints.shape import build_shape_constraints
from lawsmith.tools.constraints.spec import ConstraintSpec
from lawsmith.tools.constraints.symbol_table import SymbolTable
from lawsmith.tools.constraints.template import PlaceholderTemplate
from lawsmith.tools.constraints.template_parser import parse_template
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.data.table import Table
from lawsmith.tools.equation import Equation
from lawsmith.tools.errors import InputError
from lawsmith.tools.preparation.dimensional_analysis import apply_dimensional_analysis
from lawsmith.tools.preparation.initial_guesses import add_initial_guesses
from lawsmith.tools.preparation.prepared_problem import PreparedProblem
from lawsmith.tools.preparation.temperature_target import is_absolute_scale_supported

MIN_COMPLEXITY = 2  # that of a constant


def prepare_problem(problem: Problem, spec: ConstraintSpec, units: Mapping[str, str], table: Table) -> PreparedProblem:
    """Return the problem to search, with the way back to the user's columns.

    Args:
        problem: over the user's columns.
        spec: the user's constraints.
        units: the text of each column's unit, by name.
        table: the table of `problem`, against whose columns the names in `spec` are resolved.

    Raises:
        InputError: if a constraint is invalid, or no equation that satisfies them all is found.
    """
    if spec.max_complexity is not None and spec.max_complexity < MIN_COMPLEXITY:
        raise InputError(
            f"max_complexity must be at least {MIN_COMPLEXITY}, which is that of a constant; got {spec.max_complexity}."
        )
    symbols = SymbolTable(problem, spec, units, table)
    prepared = _build_prepared_problem(symbols, spec)
    target_unit = symbols.units.get(problem.target)
    # A template describes the target as it is in the table.
    if target_unit and target_unit.offset and spec.template is None:
        with suppress(InputError):  # the constraints may be infeasible on the absolute scale only
            absolute_symbols = SymbolTable(problem, spec, units, table, is_target_absolute=True)
            absolute = _build_prepared_problem(absolute_symbols, spec)
            if is_absolute_scale_supported(absolute.problem, prepared.problem, target_unit.offset):
                return absolute
    return prepared


def build_column_template(
    problem: Problem, spec: ConstraintSpec, units: Mapping[str, str], table: Table
) -> PlaceholderTemplate | None:
    """Return the user's template over the user's columns, for refits after the search. See `prepare_problem`."""
    symbols = SymbolTable(problem, spec, units, table)
    if (template := parse_template(spec, symbols)) is None:
        return None
    placeholders = {
        placeholder: tuple(
            dict.fromkeys(column for name in inputs for column in symbols.expressions[name].used_variables)
        )
        for placeholder, inputs in template.placeholders.items()
    }
    equation = _build_transform(symbols).restore_equation(template.template)
    return replace(template, template=equation, placeholders=placeholders)


def _build_prepared_problem(symbols: SymbolTable, spec: ConstraintSpec) -> PreparedProblem:
    template, forbidden = parse_template(spec, symbols), compute_forbidden_operators(spec.operators)
    transform = replace(_build_transform(symbols), wave=get_only_allowed_sinusoid(forbidden))
    searched = _build_searched_problem(symbols, spec)
    constraints = Constraints(
        forbidden_operators=forbidden,
        max_complexity=spec.max_complexity,
        shape=build_shape_constraints(spec, symbols),
        template=template,
        derived_inputs=_get_derived_inputs(symbols),
    )
    if template and not Constraints(forbidden).is_satisfied_by(template.pattern):
        raise InputError(f"The template {spec.template!r} uses an operator that is not allowed.")
    constraints, guesses = apply_dimensional_analysis(constraints, symbols, searched)
    clauses = spec.describe_constraints()
    if clauses or constraints.derived_inputs or constraints.dimensionless_groups or guesses:
        feasible = add_initial_guesses(replace(searched, constraints=constraints), guesses)
        if feasible is None:
            raise InputError(f"Found no equation for {symbols.problem.target} such that {', and '.join(clauses)}.")
        searched = feasible
    return PreparedProblem(searched, transform, symbols, spec.template)


def _build_transform(symbols: SymbolTable) -> ColumnTransform:
    added = {name: expression.text() for name, expression in symbols.added_inputs.items()}
    return ColumnTransform(
        symbols.problem.variables if added else (), added, symbols.target.scale, symbols.target.offset
    )


def _build_searched_problem(symbols: SymbolTable, spec: ConstraintSpec) -> Problem:
    """Return the problem over the searched columns. Its descriptions tell an LLM the constraints and definitions."""
    problem, target = symbols.problem, symbols.target
    clauses = spec.describe_constraints()
    known = f"Of the law it is known that {', and '.join(clauses)}." if clauses else ""
    descriptions = dict(problem.descriptions)
    for name in (*symbols.searched_inputs, target.name):
        unit = str(symbols.units[name]) if name in symbols.units else ""
        if phrases := [*filter(None, (descriptions.get(name), symbols.definitions.get(name), unit and f"in {unit}"))]:
            descriptions[name] = ", ".join(phrases)
    return replace(
        problem,
        inputs=symbols.compute_searched_columns(problem.inputs),
        y=target.convert_values(problem.y),
        sigma=None if problem.sigma is None else target.scale * problem.sigma,
        target=target.name,
        about=" ".join(filter(None, (problem.about, known))),
        descriptions=descriptions,
    )


def _get_derived_inputs(symbols: SymbolTable) -> dict[str, Equation]:
    """Return the searched inputs that are computed from other searched inputs."""
    independent = {symbols.get_searched_names(name)[0] for name in symbols.problem.inputs}
    return {
        name: symbols.translate_for_search(expression)
        for name, expression in symbols.added_inputs.items()
        if name not in independent
    }
