"""The workflow of `fit`: the constants of one or several equations whose forms are given."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lawsmith.agent.config import RunConfig
from lawsmith.agent.problem_builder import get_column_name, load_target_dataset, read_input_sigmas, resolve_law_names
from lawsmith.agent.result.fit_summary import add_fit_tests, summarise_fit, summarise_global_fit
from lawsmith.agent.result.inference import add_fit_inference
from lawsmith.agent.result.law_details import ComparedEquation
from lawsmith.agent.result.named_law import add_law_notes, get_law_quantities
from lawsmith.agent.result.run_result import FIT_DIGITS, RunResult
from lawsmith.agent.result.spelling import apply_spellings
from lawsmith.tools.array_types import Array, Mask
from lawsmith.tools.constraints.table_equation import TableEquation, parse_table_equation
from lawsmith.tools.data.dataset import Dataset
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.data.readers.cell_grid import format_row_numbers
from lawsmith.tools.data.table import Table
from lawsmith.tools.equation import Equation
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting import Fit
from lawsmith.tools.fitting.fit import validate_values_and_bounds
from lawsmith.tools.fitting.metrics import count_display_digits, nmse
from lawsmith.tools.fitting.thorough_fit import find_singular_rows, fit_thoroughly
from lawsmith.tools.grouped.global_fit import build_global_model, fit_globally
from lawsmith.tools.grouped.grouped_data import GroupedData
from lawsmith.tools.inference.refit import needs_refit
from lawsmith.tools.inference.user_fit import apply_conventions, complete_fit
from lawsmith.tools.selection.equation_comparison import CandidateFit, rank_candidate_fits
from lawsmith.tools.selection.fixed_form import diagnose_fixed_form, refit_for_noise
from lawsmith.tools.selection.proposal import Proposal
from lawsmith.tools.statistics.assessment import Estimate
from lawsmith.tools.statistics.fit_tests import run_group_tests, run_residual_tests
from lawsmith.tools.statistics.fitted_model import FittedModel
from lawsmith.tools.statistics.joint_fit import JointFit, JointProblem
from lawsmith.tools.statistics.likelihood import Likelihood
from lawsmith.tools.statistics.noise_model import BINOMIAL_NOISE, CONSTANT_NOISE, GIVEN_NOISE, POISSON_NOISE


class EquationFit(NamedTuple):
    text: str  # as the user wrote it
    result: RunResult
    candidate: CandidateFit


def fit_equations(table: Table, config: RunConfig) -> RunResult:
    """Fit each equation in `config` to the same rows of `table`. Return the best, with their comparison."""
    texts = list_equation_texts(config)
    if not isinstance(config.target, str):
        raise InputError("Name the one column that the equation explains, with --target.")
    laws = resolve_law_names(table, config, config.target, texts)
    formulas = [laws[text].text if text in laws else text for text in texts]
    law_constants = [name for law in laws.values() for name in law.template.constants]
    equations, dataset = build_fit_problems(table, config, config.target, formulas, True, law_constants)
    check_constant_names(config, [name for equation in equations for name in equation.template.constants])
    if len(texts) > 1 and config.input_sigma and not config.sigma:
        raise InputError("Comparing equations with input_sigma needs the target's sigma too.")
    for equation in equations:  # before any is fitted, so that all are compared on the same rows
        dataset = _drop_singular_rows(dataset, equation.template, config)
    fits, models = [], []
    for text, formula, equation in zip(texts, formulas, equations, strict=True):
        equation_config = _add_law_options(restrict_to_constants(config, equation.template.constants), laws.get(text))
        equation_dataset = _add_implicit_target(dataset, equation.template)
        fit_rows = _fit_all_rows if config.group is None else _fit_groups
        result, candidate, model = fit_rows(equation, equation_dataset, equation_config, table)
        result = replace(result, laws=[add_law_notes(result.law, laws.get(text))], input_sigma=config.input_sigma or {})
        fits.append(EquationFit(formula, result.with_columns(dataset), candidate))
        models.append(model)
    result = select_best_fit(fits)
    best = formulas.index(result.law.details.comparison[0].equation) if len(texts) > 1 else 0
    quantities = get_law_quantities(laws.get(texts[best])) | (config.quantities or {})
    config = config.model_copy(update={"quantities": quantities})
    result = add_fit_inference(result, models[best], fits[best].candidate.fit, dataset, config)
    return apply_spellings(result.with_details(spelling=formulas[best]), table)


def list_equation_texts(config: RunConfig) -> list[str]:
    """Return the distinct equations in `config`, of which there must be one at least."""
    texts = list(dict.fromkeys([config.equation] if isinstance(config.equation, str) else config.equation or ()))
    if not texts:
        raise InputError("Give an equation to fit, with --equation.")
    return texts


def build_fit_problems(
    table: Table,
    config: RunConfig,
    target: str,
    texts: Sequence[str],
    allow_implicit: bool = False,
    constants: Sequence[str] = (),
) -> tuple[list[TableEquation], Dataset]:
    """Parse `texts`, and load `target` with only the columns of `table` that they use, as `config` says.

    With `allow_implicit` an equation may use the target too. `constants` are never taken for misspelled columns.
    """
    declared_names = [*constants, *(config.start or ()), *(config.bounds or ()), *(config.share or ())]
    typed_table = table.with_units(config.units or {})
    equations = [
        parse_table_equation(text, typed_table, target, declared_names, config.fixed or (), config.functions)
        for text in texts
    ]
    inputs = list(dict.fromkeys(name for equation in equations for name in equation.template.used_variables))
    target_name = table.find_variable(target)[0]
    for text, equation in zip(texts, equations, strict=True):
        if allow_implicit and equation.template.used_variables == (target_name,):
            raise InputError(f"The equation {text!r} uses the target and no input, so it cannot explain {target_name}.")
    labels = [] if config.group is None else [get_column_name(table, config.group)]
    inputs = [name for name in inputs if not (allow_implicit and name == target_name)]
    dataset = load_target_dataset(table, config, target, inputs, labels=labels)
    templates = (
        item.template.substitute({}, _add_implicit_target(dataset, item.template).problem.variables)
        for item in equations
    )
    return [replace(item, template=template) for item, template in zip(equations, templates, strict=True)], dataset


def check_constant_names(config: RunConfig, constants: Sequence[str]) -> None:
    """Reject a start, a bound, a fixed value or a shared name in `config` that is for none of `constants`."""
    values = {**dict.fromkeys(config.share or (), 0.0), **(config.start or {}), **(config.fixed or {})}
    validate_values_and_bounds(list(dict.fromkeys(constants)), values, {})
    validate_values_and_bounds(list(dict.fromkeys(constants)), {}, config.bound_pairs)


def restrict_to_constants(config: RunConfig, constants: Collection[str]) -> RunConfig:
    """Return `config` with only the starts, bounds and fixed values that are for `constants`."""
    update = {
        option: {name: value for name, value in (getattr(config, option) or {}).items() if name in constants}
        for option in ("start", "bounds", "fixed")
    }
    return config.model_copy(update=update)


def select_best_fit(fits: Sequence[EquationFit]) -> RunResult:
    """Return the result of the one of `fits` with the lowest AICc, with a table of them all if there are several."""
    if len(fits) == 1:
        return fits[0].result
    scores, comparison = rank_candidate_fits([fit.candidate for fit in fits]), []
    for fit_index, aicc, probability, nested_index, test in scores:
        text, result, (fit, _) = fits[fit_index]
        entry = ComparedEquation(
            equation=text,
            law_name=result.law.details.law_name,
            aicc=aicc if np.isfinite(aicc) else None,
            probability=probability,
            parameter_count=len(fit.model.vector),
            rss=result.law.rss,
        )
        if test is not None and nested_index is not None:
            description = f"{test}, against {fits[nested_index].text}"
            entry = entry.model_copy(update={"test": description, "p_value": test.p_value})
        comparison.append(entry)
    return fits[scores[0].fit_index].result.with_details(comparison=comparison)


def create_likelihood(problem: Problem, weights: Array | None) -> Likelihood:
    """Return the likelihood of the target of `problem`, whose rows have these `weights` unless it has a sigma."""
    if problem.sigma is not None:
        return Likelihood(problem.y, GIVEN_NOISE, problem.sigma)
    noise_model = {"poisson": POISSON_NOISE, "binomial": BINOMIAL_NOISE}.get(problem.noise, CONSTANT_NOISE)
    return Likelihood(problem.y, noise_model, 1.0 if weights is None else weights**-0.5)


def _add_law_options(config: RunConfig, law: Proposal | None) -> RunConfig:
    """Return `config` with the start and the signs of the named `law`, for constants that the user left open."""
    if law is None:
        return config
    user_names = {*(config.start or ()), *(config.bounds or ()), *(config.fixed or ())}
    start = {name: value for name, value in law.start.items() if name not in user_names}
    bounds = {name: list(pair) for name, pair in law.bounds.items() if name not in user_names}
    return config.model_copy(update={"start": start | (config.start or {}), "bounds": bounds | (config.bounds or {})})


def _add_implicit_target(dataset: Dataset, template: Equation) -> Dataset:
    """Return `dataset` with the measured target among its inputs, if `template` uses it."""
    problem = dataset.problem
    if problem.target not in template.used_variables:
        return dataset
    return replace(dataset, problem=replace(problem, inputs={**problem.inputs, problem.target: problem.y}))


def _drop_singular_rows(dataset: Dataset, template: Equation, config: RunConfig) -> Dataset:
    """Return `dataset` without the rows at which the best fit of `template` to the others is undefined."""
    problem, equation_config = (
        _add_implicit_target(dataset, template).problem,
        restrict_to_constants(config, template.constants),
    )

    def fit_rows(mask: Mask) -> Fit:
        weights = None if dataset.weights is None else dataset.weights[mask]
        return _fit_template(template, problem.select_rows(mask), weights, equation_config)

    is_singular = find_singular_rows(template, problem, fit_rows)
    if not is_singular.any():
        return dataset
    inputs = ", ".join(f"{name} = {problem.inputs[name][is_singular][0]:g}" for name in template.used_variables)
    rows = format_row_numbers(problem.source_rows[is_singular])
    note = f"Left out {rows} ({inputs}), where the fitted equation is undefined."
    return replace(dataset.select_rows(~is_singular), notes=(*dataset.notes, note))


def _list_inputs(template: Equation, problem: Problem) -> list[Array]:
    return [problem.inputs[name] for name in template.used_variables if name != problem.target]


def _fit_template(template: Equation, problem: Problem, weights: Array | None, config: RunConfig) -> Fit:
    fit = fit_thoroughly(
        template,
        problem,
        start=config.start,
        fixed=config.fixed,
        bounds=config.bound_pairs,
        weights=weights if problem.sigma is None else problem.sigma**-2,
        seed=config.seed,
    )
    return replace(
        apply_conventions(fit, config.start or {}, [*(config.fixed or ()), *config.bound_pairs]), notes=fit.notes
    )


def _fit_all_rows(
    parsed: TableEquation, dataset: Dataset, config: RunConfig, table: Table
) -> tuple[RunResult, CandidateFit, FittedModel]:
    template, problem, fixed = parsed.template, dataset.problem, config.fixed or {}
    fit = _fit_template(template, problem, dataset.weights, config)
    fit, likelihood = refit_for_noise(fit, config.noise, config.bound_pairs)
    selection = diagnose_fixed_form(fit, likelihood)
    joint_problem = JointProblem.from_rows(problem, likelihood or create_likelihood(problem, dataset.weights))
    bounds = validate_values_and_bounds(template.constants, {}, config.bound_pairs)
    parameters = replace(
        selection.model.parameters, bounds={name: bounds[name] for name in bounds if name in fit.jacobian}
    )
    input_sigmas = read_input_sigmas(table, config, dataset)
    joint_fit, model, remarks = complete_fit(
        JointFit(joint_problem, parameters), selection.model, input_sigmas, selection.remarks, dataset.censored_rows
    )
    is_refitted = needs_refit(problem, input_sigmas) or model.censored_rows is not None
    values = {**fit.values, **model.get_values()}
    equation, uncertainty = template.substitute(values), model.compute_uncertainty()
    digits = model.count_significant_digits() if is_refitted else count_display_digits(equation, problem)
    estimates = {
        name: uncertainty.constants.get(name) or Estimate(value, None, None, None)
        for name, value in values.items()
        if name not in fixed
    }
    result = summarise_fit(
        target=problem.target,
        equation=equation,
        rounded=equation.text(min(digits, FIT_DIGITS)),
        estimates=estimates,
        fixed=fixed,
        rss=JointFit(joint_fit.problem, model.parameters).rss if is_refitted else fit.rss,
        nmse=nmse(problem.y, model.predicted) if is_refitted else fit.nmse,
        row_count=problem.rows,
        variables={name: problem.headers[name] for name in problem.variables},
        notes=(*dataset.notes, *fit.notes, *remarks),
        template=template.text(),
        uncertainty=uncertainty,
        units=parsed.format_constant_units(problem.target, values),
        sigma=config.sigma,
    )
    inputs = _list_inputs(template, problem)

    def refit_to_values(values: Array) -> float:
        return _fit_template(template, replace(problem, y=values), dataset.weights, config).rss

    result = add_fit_tests(result, run_residual_tests(joint_fit, inputs, joint_problem.group_indices))
    return (
        result,
        CandidateFit(joint_fit, joint_fit.refit_to_values if problem.target in problem.inputs else refit_to_values),
        model,
    )


def _fit_groups(
    parsed: TableEquation, dataset: Dataset, config: RunConfig, table: Table
) -> tuple[RunResult, CandidateFit, FittedModel]:
    [(group, labels)] = dataset.label_columns.items()
    data, template = GroupedData.from_labels(dataset.problem, labels, group), parsed.template
    rows = data.find_rows_in(dataset.problem)
    weights = None if dataset.weights is None else dataset.weights[rows]
    input_sigmas = {name: sigma[rows] for name, sigma in read_input_sigmas(table, config, dataset).items()}
    bounds = validate_values_and_bounds(template.constants, {}, config.bound_pairs)

    def fit_to_values(values: Array) -> JointFit:
        refit_data = replace(data, problem=replace(data.problem, y=values))
        pooled = _fit_template(template, refit_data.problem, weights, config)
        likelihood = create_likelihood(refit_data.problem, weights)
        return fit_globally(pooled, refit_data, likelihood, config.share or (), bounds, config.seed)

    fit = fit_to_values(data.problem.y)
    if fit.degrees_of_freedom < 0:
        counts = f"{data.problem.rows} rows cannot determine {len(fit.model.vector)} constants"
        raise InputError(f"Too few rows: {counts}. Share some between the groups, with --share.")
    fit, model, remarks = complete_fit(
        fit, build_global_model(fit, data.problem, data.labels), input_sigmas, censored_rows=dataset.censored_rows
    )
    fixed = config.fixed or {}
    units = parsed.format_constant_units(model.target, {**model.get_values(), **fixed})
    variables = {name: data.problem.headers[name] for name in data.problem.variables}
    variables[group] = table.find_header(group)
    result = summarise_global_fit(
        model, template, JointFit(fit.problem, model.parameters).rss, fixed, units, variables, group
    )
    inputs = _list_inputs(template, data.problem)
    residual_tests = run_residual_tests(fit, inputs, data.group_indices)
    result = add_fit_tests(result, residual_tests, run_group_tests(fit, list(fit.model.values)))
    result = replace(result, notes=(*dataset.notes, *remarks), sigma=config.sigma)
    return result, CandidateFit(fit, lambda values: fit_to_values(values).rss), model
