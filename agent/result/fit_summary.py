"""Builds the result of fitting an equation whose form the user gave."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from lawsmith.agent.result.law import FittedEquation, Law, Parameter, list_parameters
from lawsmith.agent.result.law_details import LawDetails
from lawsmith.agent.result.run_result import FIT_DIGITS, FITTED_VERDICT, RunResult
from lawsmith.tools.equation import Equation
from lawsmith.tools.fitting import metrics
from lawsmith.tools.statistics.assessment import Estimate, Uncertainty
from lawsmith.tools.statistics.fit_tests import HypothesisTest
from lawsmith.tools.statistics.fitted_model import FittedModel

REMARK_SIGNIFICANCE = 0.01
RESIDUAL_REMARKS = {  # a lack of fit also correlates the residuals, so only the first that applies is shown
    "lack_of_fit": "The equation does not fit: the residuals deviate systematically, so the intervals do not hold.",
    "autocorrelation": "Neighbouring residuals are correlated: the equation lacks something, or the errors drift.",
}


def summarise_fit(
    *,
    target: str,
    equation: Equation,
    template: str,
    estimates: Mapping[str, Estimate],
    fixed: Mapping[str, float],
    units: Mapping[str, str],
    uncertainty: Uncertainty | None,
    rss: float,
    nmse: float,
    row_count: int,
    variables: Mapping[str, str],
    sigma: str | None,
    notes: Sequence[str],
    rounded: str | None = None,
    details: LawDetails | None = None,
) -> RunResult:
    """Return the result of a fit.

    Args:
        target: The target's name.
        equation: The template with the values of its constants.
        template: The equation with the names of its constants.
        estimates: The fitted constants, by name.
        fixed: The values of the other constants.
        units: The units of both.
        uncertainty: What the intervals are computed from.
        rss: The weighted residual sum of squares.
        nmse: The normalised mean squared error.
        row_count: The number of rows that were fitted.
        variables: The header of each input, by name.
        sigma: The column of known standard deviations.
        notes: On how the table was read, and on the fit.
        rounded: The equation in the digits that its errors justify.
        details: Derived quantities, and the comparison with other equations.
    """
    inseparable = uncertainty.inseparable if uncertainty else []
    law = Law(
        target=target,
        equations=[FittedEquation(equation, rounded or equation.text(FIT_DIGITS), uncertainty)],
        template=template,
        parameters=[Parameter(name, None, estimate, units.get(name, "")) for name, estimate in estimates.items()],
        fixed_parameters=_list_fixed_parameters(fixed, units),
        verdict=FITTED_VERDICT,
        reason=_format_reason(rss, nmse, row_count),
        nmse=nmse,
        rss=rss,
        details=details or LawDetails(),
        remarks=list(map(_format_inseparable, inseparable)),
    )
    return RunResult(
        kind="fit",
        laws=[law],
        verdict=law.verdict,
        reason=law.reason,
        variables=variables,
        row_count=row_count,
        remarks=law.remarks,
        notes=tuple(notes),
        sigma=sigma,
    )


def summarise_global_fit(
    model: FittedModel,
    template: Equation,
    rss: float,
    fixed: Mapping[str, float],
    units: Mapping[str, str],
    variables: Mapping[str, str],
    group: str,
) -> RunResult:
    """Return the result of fitting one template to several groups.

    Args:
        model: The fitted constants, shared and per group.
        template: The equation with the names of all its constants, fixed ones too.
        rss: The weighted residual sum of squares.
        fixed: The values of the constants that were not fitted.
        units: Of the constants.
        variables: The header of each input and of the group column, by name.
        group: The name of the group column.
    """
    law = build_fitted_law(model, template, rss, metrics.nmse(model.problem.y, model.predicted), fixed, units)
    return RunResult(
        kind="fit",
        laws=[law],
        verdict=law.verdict,
        reason=law.reason,
        variables=variables,
        row_count=model.problem.rows,
        remarks=law.remarks,
        group=group,
    )


def build_fitted_law(
    model: FittedModel,
    template: Equation,
    rss: float,
    error: float,
    fixed: Mapping[str, float],
    units: Mapping[str, str],
) -> Law:
    """Return the law of `model`, whose NMSE is `error`. The other parameters are as for `summarise_global_fit`."""
    digits, equations = model.count_significant_digits(), []
    for index, label in enumerate(model.equation_labels):
        equation = model.get_equation(index)
        equations.append(FittedEquation(equation, equation.text(digits), model.compute_uncertainty(index), label))
    inseparable = dict.fromkeys(
        tuple(names) for fitted in equations if fitted.uncertainty for names in fitted.uncertainty.inseparable
    )
    return Law(
        target=model.target,
        equations=equations,
        template=template.text(),
        parameters=list_parameters(equations, model.per_group_names, units),
        fixed_parameters=_list_fixed_parameters(fixed, units),
        verdict=FITTED_VERDICT,
        reason=_format_reason(rss, error, model.problem.rows),
        nmse=error,
        rss=rss,
        remarks=list(map(_format_inseparable, inseparable)),
    )


def add_fit_tests(
    result: RunResult,
    residual_tests: Mapping[str, HypothesisTest],
    group_tests: Mapping[str, HypothesisTest] | None = None,
) -> RunResult:
    """Return `result` with its `residual_tests` and `group_tests`, and a remark on each refuted assumption."""
    failed = [name for name, test in residual_tests.items() if test.p_value < REMARK_SIGNIFICANCE]
    remarks = [RESIDUAL_REMARKS[name] for name in failed if name in RESIDUAL_REMARKS][:1]
    shared_names = {parameter.name for law in result.laws for parameter in law.parameters if parameter.group is None}
    remarks += [
        f"{name} is shared, but the data shows that it differs by {result.group}."
        for name, test in (group_tests or {}).items()
        if name in shared_names and test.p_value < REMARK_SIGNIFICANCE
    ]
    result = result.with_details(residual_tests=dict(residual_tests), group_tests=dict(group_tests or {}))
    return replace(result, remarks=[*result.remarks, *remarks])


def _list_fixed_parameters(fixed: Mapping[str, float], units: Mapping[str, str]) -> list[Parameter]:
    return [
        Parameter(name, None, Estimate(value, None, None, None), units.get(name, "")) for name, value in fixed.items()
    ]


def _format_reason(rss: float, error: float, row_count: int) -> str:
    return f"RSS {rss:.{FIT_DIGITS}g} and NMSE {error:.3g}, on {row_count:,} rows."


def _format_inseparable(names: Sequence[str]) -> str:
    return f"The data fixes {' and '.join(names)} only together."
