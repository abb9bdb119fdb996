"""The steps that follow the least-squares fit of an equation that the user gave."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.censoring import CensoredRows
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.fitting import Fit
from lawsmith.tools.fitting.parameters import ParametricModel
from lawsmith.tools.grouped.global_fit import build_global_model
from lawsmith.tools.inference.censored_fit import add_censored_rows
from lawsmith.tools.inference.conventions import choose_conventional_values
from lawsmith.tools.inference.failed_fit import describe_failed_fit
from lawsmith.tools.inference.refit import needs_refit, refit_by_orthogonal_distance
from lawsmith.tools.statistics.covariance import Covariance
from lawsmith.tools.statistics.fitted_model import FittedModel
from lawsmith.tools.statistics.joint_fit import JointFit


class CompletedFit(NamedTuple):
    fit: JointFit
    model: FittedModel
    remarks: Sequence[str]


def apply_conventions(fit: Fit, start: Mapping[str, float], fixed_names: Sequence[str]) -> Fit:
    """Return `fit` with conventional constants, except `fixed_names` and those with the sign of their `start`."""
    started = [name for name, value in start.items() if value * fit.values[name] >= 0]
    values = choose_conventional_values(fit.template, fit.values, fit.problem.inputs, [*fixed_names, *started])
    return replace(fit, values=values)


def complete_fit(
    fit: JointFit,
    model: FittedModel,
    input_sigma: Mapping[str, Array],
    remarks: Sequence[str] = (),
    censored_rows: CensoredRows | None = None,
) -> CompletedFit:
    """Refit an implicit equation or one with errors in its inputs, and remove the error bars of a fit that failed.

    Args:
        fit: the ordinary fit.
        model: its statistics.
        input_sigma: the standard deviations of inputs, by name.
        remarks: on the ordinary fit, which are dropped with it.
        censored_rows: those with a detection limit. They refit the model, and not the fit that tests are made on.
    """
    if model.per_group_names and (aligned := _align_group_conventions(fit.model, model.problem)) is not fit.model:
        fit = JointFit(fit.problem, aligned)
        model = build_global_model(fit, model.problem, model.group_labels)
    if needs_refit(model.problem, input_sigma):
        fit, curve = refit_by_orthogonal_distance(fit, model.problem, input_sigma)
        refitted = build_global_model(fit, model.problem, model.group_labels or ("",))
        model = replace(refitted, predicted=curve, group_labels=model.group_labels, group_indices=model.group_indices)
        remarks = ()
    model, censoring_remarks = add_censored_rows(model, censored_rows, fit.model.bounds)
    remarks = [*remarks, *censoring_remarks]
    if remark := describe_failed_fit(model):
        model, remarks = replace(model, covariance=Covariance.create_unknown(len(model.parameters.vector))), [remark]
    return CompletedFit(fit, model, remarks)


def _align_group_conventions(parameters: ParametricModel, problem: Problem) -> ParametricModel:
    """Return `parameters` with conventional constants in every group, if only some groups had them."""
    per_group_names, template = parameters.per_group_names, parameters.templates[0]
    fixed_names = [name for name in parameters.values if name not in per_group_names or name in parameters.bounds]
    old = [parameters.get_group_values(group) for group in range(len(parameters.values[per_group_names[0]]))]
    new = [choose_conventional_values(template, values, problem.inputs, fixed_names) for values in old]
    if len({before == after for before, after in zip(old, new, strict=True)}) == 1:
        return parameters
    changed = {name: np.array([values[name] for values in new]) for name in per_group_names}
    return replace(parameters, values={**parameters.values, **changed})
