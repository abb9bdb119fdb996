"""From a table and a `RunConfig` to the problem that is searched."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace

import numpy as np

from lawsmith.agent.config import MAX_HINT_COUNT, RunConfig
from lawsmith.agent.option_parsing import split_at_commas
from lawsmith.agent.proposers.hints import HintError, list_hint_proposals, parse_hint
from lawsmith.tools.array_types import Array
from lawsmith.tools.constraints.symbol_table import SymbolTable
from lawsmith.tools.data.column_units import convert_sigma
from lawsmith.tools.data.dataset import Dataset, load_dataset
from lawsmith.tools.data.table import Table
from lawsmith.tools.equation import Equation
from lawsmith.tools.equation.user_functions import list_calls, parse_user_functions, replace_by_operators
from lawsmith.tools.errors import InputError
from lawsmith.tools.laws.catalogue import find_law, load_laws, may_be_law_name
from lawsmith.tools.laws.matcher import LawMatcher
from lawsmith.tools.laws.named_law import NamedLaw
from lawsmith.tools.preparation import ConstraintSpec, PreparedProblem, prepare_problem
from lawsmith.tools.selection.proposal import Proposal
from lawsmith.tools.statistics.evidence import check_noise_option


@dataclass(frozen=True, eq=False)
class SearchProblem:
    dataset: Dataset  # in the user's own columns
    prepared: PreparedProblem  # the transformed columns that are searched, with their constraints
    hints: Sequence[Equation]  # over the searched columns, as are `initial_equations`
    initial_equations: Sequence[Equation]
    law_matcher: LawMatcher | None  # None if named laws are disabled
    hint_proposals: Sequence[Proposal]


def build_problem(table: Table, config: RunConfig, dataset: Dataset) -> SearchProblem:
    """Apply the units, constraints and hints in `config` to `dataset`, which was loaded or derived from `table`."""
    prepared = prepare_problem(dataset.problem, build_constraint_spec(table, config), dataset.units, table)
    laws = load_laws(config.laws) if config.named_laws or any(map(may_be_law_name, config.hints)) else []
    hinted_laws = {text: law for text in config.hints if (law := find_law(text, laws))}
    topic = " ".join([config.about, *(law.name for law in hinted_laws.values())])
    matcher = create_law_matcher(prepared.symbols, laws, topic, config)
    hint_proposals = [
        matcher.create_proposal(matcher.fit_named_law(hinted_laws[text], prepared.problem))
        if text in hinted_laws
        else Proposal(parse_hint(text, prepared), text, "hint", prior_cost=0.0)
        for text in config.hints
    ]
    hints = [proposal.template for proposal in hint_proposals]
    hint_proposals = list_hint_proposals(hint_proposals, prepared.problem)
    for name, function in prepared.symbols.functions.items():
        if name in split_column_list(table, config.operators or ()):  # the search then tries it as it does a hint
            for call in list_calls(name, function, prepared.problem.variables)[:MAX_HINT_COUNT]:
                with suppress(HintError):
                    hints.append(parse_hint(call, prepared))
    initial_equations = [prepared.parse_equation(text) for text in config.start_from]
    if names := [name for equation in initial_equations for name in equation.constants]:
        raise InputError(f"start_from takes fitted equations, and {names[0]} is no input. Give a template as a hint.")
    # A named law has dimensional parameters of its own, and would fit a value in place of a known constant.
    is_form_constrained = config.template or config.dimensionless_constants or config.constants
    uses_laws = config.named_laws and not is_form_constrained and config.preset is None
    return SearchProblem(dataset, prepared, hints, initial_equations, matcher if uses_laws else None, hint_proposals)


def create_law_matcher(symbols: SymbolTable, laws: Sequence[NamedLaw], topic: str, config: RunConfig) -> LawMatcher:
    """Return a matcher of `laws` for the inputs in `symbols` and those that `config` derives, about `topic`."""
    input_variants = {
        name: symbols.get_searched_names(name) for name in (*symbols.problem.inputs, *(config.derived or ()))
    }
    return LawMatcher(laws, symbols.units, input_variants, topic, config.seed)


def find_named_laws(config: RunConfig, texts: Sequence[str]) -> dict[str, NamedLaw]:
    """Return the law for each of `texts` that names one, in the catalogue or in the files of laws in `config`."""
    laws = load_laws(config.laws) if any(map(may_be_law_name, texts)) else []
    return {text: law for text in texts if (law := find_law(text, laws))}


def resolve_law_names(table: Table, config: RunConfig, target: str, texts: Sequence[str]) -> dict[str, Proposal]:
    """Return each of `texts` that names a law under `config`, fitted to `target` in the columns of `table`."""
    if not (named_laws := find_named_laws(config, texts)):
        return {}
    dataset = load_target_dataset(table, config, target, ignore=[config.group] if config.group else ())
    symbols = SymbolTable(dataset.problem, ConstraintSpec(), dataset.units, table)
    problem = replace(dataset.problem, inputs=symbols.compute_searched_columns(dataset.problem.inputs))
    matcher = create_law_matcher(symbols, list(named_laws.values()), config.about, config)
    return {text: matcher.create_proposal(matcher.fit_named_law(law, problem)) for text, law in named_laws.items()}


def load_target_dataset(
    table: Table,
    config: RunConfig,
    target: str,
    inputs: Sequence[str] | None = None,
    *,
    ignore: Sequence[str] = (),
    labels: Sequence[str] = (),
) -> Dataset:
    """Load the rows and columns for one target.

    Args:
        table: the user's table.
        config: supplies the inputs, the ignored columns, sigma, the weights and the descriptions.
        target: the column to explain.
        inputs: replaces the inputs in `config`.
        ignore: further columns that are not inputs.
        labels: columns of group labels to load too.
    """
    if inputs is None and config.inputs is not None:
        inputs = split_column_list(table, config.inputs)
    ignore = [*split_column_list(table, config.ignore or ()), *ignore]
    table = _apply_typed_units(table, config)
    sigma_columns = [value for value in (config.input_sigma or {}).values() if _parse_number(value) is None]
    dataset = load_dataset(
        table,
        target,
        inputs,
        config.weights,
        sigma=config.sigma,
        ignore=ignore,
        numbers=list(map(str, sigma_columns)),
        labels=labels,
    )
    descriptions = {get_column_name(table, column): text for column, text in config.descriptions.items()}
    problem = replace(dataset.problem, about=config.about, descriptions=descriptions, noise=config.noise or "auto")
    check_noise_option(problem)
    return replace(dataset, problem=problem)


def read_input_sigmas(table: Table, config: RunConfig, dataset: Dataset) -> dict[str, Array]:
    """Return the standard deviations that `config` gives for inputs of `dataset`, of `table`, in their units."""
    sigmas, problem = {}, dataset.problem
    if config.input_sigma and dataset.censored_rows is not None:
        raise InputError("input_sigma cannot be combined with detection limits in the target. Empty those cells.")
    for column, source in (config.input_sigma or {}).items():
        if (name := table.find_variable(column)[0]) not in problem.inputs or name == problem.target:
            raise InputError(f"input_sigma names {column!r}, which is not an input.")
        if (number := _parse_number(source)) is None:
            values, spec = dataset.numeric_columns[str(source)], dataset.columns[table.find_variable(str(source))[0]]
            sigmas[name] = convert_sigma(values, spec, problem.inputs[name], dataset.columns[name])[0]
        else:
            sigmas[name] = np.full(problem.rows, number)
        if not (np.isfinite(sigmas[name]) & (sigmas[name] >= 0)).all():
            raise InputError(f"input_sigma must be finite and not negative, got {sigmas[name].min():g} for {column!r}.")
    return sigmas


def _parse_number(value: str | float) -> float | None:
    try:
        return float(value)
    except ValueError:
        return None


def build_constraint_spec(table: Table, config: RunConfig) -> ConstraintSpec:
    """Fill each field of `ConstraintSpec` from the option of that name in `config`, naming columns as `table` does."""

    def get_variable_name(column: str) -> str:
        return column if column in (config.derived or ()) else get_column_name(table, column)

    spec_names = {field.name for field in fields(ConstraintSpec)}
    values = {name: value for name, value in config.to_options("discover", "knowledge").items() if name in spec_names}
    if config.operators is not None:
        functions = parse_user_functions(config.functions or {})
        values["operators"] = replace_by_operators(split_column_list(table, config.operators), functions)
    for name in values.keys() & {"increasing", "decreasing"}:
        values[name] = [get_variable_name(column) for column in split_column_list(table, values[name])]
    units = (*(config.units or {}).items(), *_apply_typed_units(table, config).typed_units.items())
    values["units"] = {get_variable_name(column): unit for column, unit in units}
    values["points"] = [
        {get_variable_name(column): value for column, value in point.items()} for point in config.points or ()
    ]
    values["bounds"] = config.bound_pairs
    return ConstraintSpec(**values)


def get_column_units(table: Table, config: RunConfig) -> dict[str, str]:
    """Return each variable's unit, from `config` or else from `table`."""
    return table.get_units_by_name() | dict(build_constraint_spec(table, config).units)


def split_column_list(table: Table, words: Sequence[str]) -> list[str]:
    """Split each of `words` at its commas, unless it is a header of `table`."""
    return [column for word in words for column in ([word] if word in table.names else split_at_commas(word))]


def get_column_name(table: Table, column: str) -> str:
    """Return the variable name of `column`, which is a header of `table` or a name."""
    return table.names[table.find_header(column)]


def _apply_typed_units(table: Table, config: RunConfig) -> Table:
    """Return `table` with the units that `config` gives for its own columns, as opposed to derived ones."""
    derived = config.derived or {}
    return table.with_units({column: unit for column, unit in (config.units or {}).items() if column not in derived})
