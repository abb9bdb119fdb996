"""Add profile-likelihood intervals and derived quantities to a law."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from lawsmith.agent.config import RunConfig
from lawsmith.agent.result.law import FittedEquation, Law
from lawsmith.agent.result.law_details import DerivedQuantity
from lawsmith.agent.result.named_law import add_law_notes, format_refutations, get_law_quantities
from lawsmith.agent.result.run_result import RunResult
from lawsmith.tools.array_types import Array
from lawsmith.tools.data.column_names import get_short_name
from lawsmith.tools.data.dataset import Dataset
from lawsmith.tools.data.units import parse_units
from lawsmith.tools.equation.user_functions import parse_user_functions
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting.fit import Bounds
from lawsmith.tools.fitting.implicit import predict_target
from lawsmith.tools.inference.noise_averaging import compute_averaged_limits
from lawsmith.tools.inference.objective import Objective, VectorBounds, build_joint_objective, build_objective
from lawsmith.tools.inference.profile import ProfileLikelihood
from lawsmith.tools.inference.quantities import QuantityScope, Symbol
from lawsmith.tools.selection.selection_result import ModelSelection
from lawsmith.tools.statistics.assessment import Estimate
from lawsmith.tools.statistics.fitted_model import FittedModel
from lawsmith.tools.statistics.joint_fit import JointFit

# Beyond these, profiles take seconds, and with so many rows they equal the delta method's intervals.
MAX_PROFILED_CONSTANTS = 40
MAX_PROFILED_ROWS = 20_000
# Of a form that the search made. A longer one has flat valleys, along which a profile can take a minute.
MAX_PROFILED_SEARCH_CONSTANTS = 5


def add_inference(
    law: Law,
    model: FittedModel,
    dataset: Dataset,
    quantities: Mapping[str, str] | None = None,
    *,
    functions: Mapping[str, str] | None = None,
    bounds: Bounds | None = None,
    objective: Objective | None = None,
    is_rate: bool = False,
    is_profiled: bool = True,
) -> tuple[Law, list[str]]:
    """Return `law` with profile intervals and derived quantities, and an error message for each invalid quantity.

    Args:
        law: was built from `model`.
        model: over the columns that the transform of `law` gives.
        dataset: in the user's columns.
        quantities: name -> an expression in the constants, the curve's features and earlier quantities.
        functions: the user's own, as signature -> body, which quantities may call.
        bounds: of the constants.
        objective: the deviance, if it is not that of the template on the model's rows.
        is_rate: whether the template is an ODE's rate. Without an `objective`, the delta method then applies.
        is_profiled: False selects the delta method.
    """
    is_small = len(model.parameters.vector) <= MAX_PROFILED_CONSTANTS and model.problem.rows <= MAX_PROFILED_ROWS
    objective = objective or (None if is_rate else build_objective(model))
    profile = ProfileLikelihood(
        model, objective if is_small and is_profiled else None, VectorBounds.from_model(model.parameters, bounds)
    )
    scope = _build_scope(law, model, dataset, is_rate, functions or {}) if quantities else None
    derived, errors = dict(law.details.quantities), []
    for name, text in (quantities or {}).items():
        try:
            assert scope is not None
            symbols = scope.define_quantity(name, text)
        except InputError as error:
            errors.append(str(error))
        else:
            derived |= {key: _estimate_quantity(profile, symbol, text) for key, symbol in symbols.items()}
    law = replace(law, details=law.details.model_copy(update={"quantities": derived}))
    return (law if profile.objective is None else _replace_intervals(law, profile)), errors


def add_selection_inference(
    law: Law, selection: ModelSelection, dataset: Dataset, config: RunConfig, objective: Objective | None = None
) -> tuple[Law, list[str]]:
    """Return `add_inference` for the `law` of a search's `selection`, with the catalogue's notes if it is a named law.

    `config` supplies the quantities, functions and bounds. `dataset` and `objective` are as for `add_inference`.
    """
    law = add_law_notes(law, selection.proposal)
    law = replace(law, remarks=[*law.remarks, *format_refutations(selection.proposal_outcomes)])
    quantities = get_law_quantities(selection.proposal) | (config.quantities or {})
    bounds = {**(selection.proposal.bounds if selection.proposal else {}), **config.bound_pairs}
    is_short = (
        selection.verdict == "supported" and len(selection.model.parameters.values) <= MAX_PROFILED_SEARCH_CONSTANTS
    )
    law, errors = add_inference(
        law,
        selection.model,
        dataset,
        quantities,
        functions=config.functions,
        bounds=bounds,
        objective=objective,
        is_profiled=is_short or selection.proposal is not None,
    )
    if selection.other_noise_models and objective is None and selection.model.censored_rows is None:
        law = _widen_intervals(law, selection, bounds)
    return law, errors


def add_fit_inference(
    result: RunResult, model: FittedModel, fit: JointFit, dataset: Dataset, config: RunConfig
) -> RunResult:
    """Return the `result` of a `fit` with `add_inference` of its `model`, `dataset` and `config`, or raise."""
    result = result.with_details(is_implicit=model.target in model.template.used_variables)
    objective = build_joint_objective(fit.problem, fit.model, fit.noise_std**2)
    law, errors = add_inference(
        result.law,
        model,
        dataset,
        config.quantities,
        functions=config.functions,
        bounds=fit.model.bounds,
        objective=objective,
    )
    if errors:
        raise InputError(errors[0])
    return replace(result, laws=[law])


def _replace_intervals(law: Law, profile: ProfileLikelihood) -> Law:
    model, estimates = profile.model, {}
    for parameter in law.parameters:
        if parameter.name in model.parameters.values and parameter.estimate.stderr:
            group = 0 if parameter.group is None else model.group_labels.index(parameter.group)
            profiled = profile.estimate_constant(model.parameters.vector_indices[parameter.name][group])
            if profiled.stderr:
                scale = parameter.estimate.stderr / profiled.stderr  # not 1 if a known constant was factored out
                scale = 1.0 if math.isclose(scale, 1.0) else scale  # a limit on a bound stays exactly on it
                low, high = (None if limit is None else scale * limit for limit in (profiled.low, profiled.high))
                estimates[parameter.name, parameter.group] = replace(parameter.estimate, low=low, high=high)
    return _replace_estimates(law, estimates)


def _widen_intervals(law: Law, selection: ModelSelection, bounds: Bounds) -> Law:
    """Extend each interval, within `bounds`, to that of the mixture over the probable noise models."""
    limits = compute_averaged_limits(selection.model, selection.other_noise_models)
    standard_errors, estimates = selection.model.get_standard_errors(), {}
    for parameter in law.parameters:
        name, estimate = parameter.name, parameter.estimate
        if name in limits and estimate.stderr and estimate.low is not None and estimate.high is not None:
            scale = estimate.stderr / standard_errors[name]  # not 1 if a known constant was factored out
            least, most = np.array(bounds.get(name, (None, None)), dtype=float)  # None becomes NaN, which is ignored
            low, high = (scale * np.fmin(np.fmax(limits[name], least), most)).tolist()
            estimates[name, parameter.group] = replace(
                estimate, low=min(low, estimate.low), high=max(high, estimate.high)
            )
    return _replace_estimates(law, estimates)


def _replace_estimates(law: Law, estimates: Mapping[tuple[str, str | None], Estimate]) -> Law:
    def get_estimate(name: str, group: str | None, default: Estimate) -> Estimate:
        return estimates.get((name, group)) or estimates.get((name, None), default)

    def update_equation(fitted: FittedEquation) -> FittedEquation:
        if fitted.uncertainty is None:
            return fitted
        constants = {name: get_estimate(name, fitted.group, old) for name, old in fitted.uncertainty.constants.items()}
        return replace(fitted, uncertainty=replace(fitted.uncertainty, constants=constants))

    parameters = [replace(old, estimate=get_estimate(old.name, old.group, old.estimate)) for old in law.parameters]
    return replace(law, parameters=parameters, equations=list(map(update_equation, law.equations)))


def _estimate_quantity(profile: ProfileLikelihood, symbol: Symbol, text: str) -> DerivedQuantity:
    estimate = profile.estimate_quantity(lambda vector: float(symbol.evaluate(vector, {})), sorted(symbol.indices))
    return DerivedQuantity(
        value=estimate.value if math.isfinite(estimate.value) else None,
        low=estimate.low,
        high=estimate.high,
        stderr=estimate.stderr,
        unit=str(symbol.unit or ""),
        expression=text,
    )


def _build_scope(
    law: Law, model: FittedModel, dataset: Dataset, is_rate: bool, functions: Mapping[str, str]
) -> QuantityScope:
    """Return the constants of `law`, its inputs and, unless it `is_rate`, its target as a curve."""
    problem, parameters, symbols = dataset.problem, [*law.parameters, *law.fixed_parameters], {}
    units = parse_units({**dataset.units, **{item.name: item.unit for item in parameters if item.unit}})
    for parameter in parameters:
        name, value = parameter.name, parameter.estimate.value
        if name not in model.parameters.values:
            symbols[name] = [Symbol(partial(_get_number, value), unit=units.get(name))]
        elif name not in symbols:
            scale = value / model.get_values()[name] if value else 1.0  # see `_replace_intervals`
            symbols[name] = [
                Symbol(partial(_get_element, index, scale), frozenset([index]), unit=units.get(name))
                for index in model.parameters.vector_indices[name].tolist()
            ]
    input_names = [] if is_rate else [name for name in problem.inputs if name != law.target]
    for name in input_names:
        symbols[name] = [Symbol(partial(_get_column, name), inputs=frozenset([name]), unit=units.get(name))]
    if not is_rate:
        symbols[law.target] = [
            Symbol(
                partial(_evaluate_curve, law, model, indices),
                frozenset(indices),
                frozenset(law.input_names),
                units.get(law.target),
            )
            for indices in (model.parameters.get_group_indices(group).tolist() for group in range(len(law.equations)))
        ]
    ranges = {name: (float(problem.inputs[name].min()), float(problem.inputs[name].max())) for name in input_names}
    aliases = {get_short_name(header): name for name, header in problem.headers.items()}
    return QuantityScope(dict(symbols), ranges, model.group_labels, aliases, parse_user_functions(functions))


def _get_number(value: float, vector: Array, columns: Mapping[str, Any]) -> float:
    return value


def _get_element(index: int, scale: float, vector: Array, columns: Mapping[str, Any]) -> float:
    return scale * float(vector[index])


def _get_column(name: str, vector: Array, columns: Mapping[str, Any]) -> Any:
    return columns[name]


def _evaluate_curve(
    law: Law, model: FittedModel, indices: Sequence[int], vector: Array, columns: Mapping[str, Any]
) -> Array:
    values = dict(zip(model.parameters.values, vector[indices], strict=True))
    searched_columns = law.transform.transform_inputs(columns)
    return law.transform.restore_target(predict_target(model.template, searched_columns | values, law.implicit_target))
