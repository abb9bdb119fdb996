"""The statistics of an equation whose form and weights the user gave."""

import math
from contextlib import suppress
from dataclasses import replace

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.precision import ARITHMETIC_PRECISION, compute_typical_magnitude
from lawsmith.tools.errors import InputError
from lawsmith.tools.fitting import Fit, fit_constants
from lawsmith.tools.fitting.candidate import Candidate, Scored
from lawsmith.tools.fitting.fit import Bounds
from lawsmith.tools.fitting.jacobian import evaluate_with_jacobian
from lawsmith.tools.fitting.parameters import ParametricModel
from lawsmith.tools.selection.diagnostics import NullComparison, diagnose_model
from lawsmith.tools.selection.messages import format_noise_message, format_outlier_message
from lawsmith.tools.selection.selection_result import ModelSelection
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.covariance import Covariance
from lawsmith.tools.statistics.evidence import Observations
from lawsmith.tools.statistics.fitted_model import FittedModel
from lawsmith.tools.statistics.likelihood import Likelihood, LikelihoodFit, maximize_likelihood
from lawsmith.tools.statistics.noise_model import (
    CONSTANT_NOISE,
    GIVEN_NOISE,
    compute_deviance,
    fit_noise_model_to_sigma,
)
from lawsmith.tools.statistics.robust_fit import RobustFitter

MAX_DIAGNOSED_ROWS = 8192  # with more, the robust fit would take longer than the fit itself


def refit_for_noise(fit: Fit, noise: str | None, bounds: Bounds | None = None) -> tuple[Fit, Likelihood | None]:
    """Return the maximum-likelihood fit, and its likelihood unless that is plain least squares.

    Args:
        fit: by least squares. For counts and proportions, its weights are the exposures or the trials.
        noise: `auto` selects among all likelihoods. None means least squares, but binomial for outcomes of 0 and 1.
        bounds: of the constants.
    """
    problem, fixed = fit.problem, {name: value for name, value in fit.values.items() if name not in fit.jacobian}
    observations = Observations(replace(problem, noise=noise or "auto"), _get_row_scale(fit))
    if noise == "gaussian" or problem.sigma is not None or not (noise or observations.is_binomial):
        return fit, None
    starts = [fit.values]
    if observations.is_binomial or observations.may_be_counts:  # least squares may give a step, or negative means
        smoothed = (problem.y + 0.5) / 2 if observations.is_binomial else problem.y + 0.5
        with suppress(InputError):
            refit = fit_constants(
                fit.template,
                replace(problem, y=smoothed),
                fixed=fixed,
                bounds=bounds,
                weights=1 / smoothed,
                thorough=True,
            )
            starts.append(refit.values)
    evidences = (
        observations.compute_evidence(
            maximize_likelihood(fit.template, problem, likelihood, start, fixed=fixed, bounds=bounds)
        )
        for likelihood in observations.list_likelihoods(fit.equation(problem.inputs))
        for start in starts
    )
    best = min(evidences, key=lambda evidence: evidence.length - evidence.constant_cost)
    if best.length < math.inf:
        return replace(fit, values={**fit.values, **best.fit.values}), best.fit.likelihood
    if noise is None:
        return fit, None
    allowed = "from 0 to 1" if observations.is_binomial else "of 0 or more"
    raise InputError(f"--noise {noise} needs an equation with values {allowed}, and {fit.template} leaves that range.")


def build_fixed_form_model(fit: Fit, likelihood: Likelihood | None = None) -> FittedModel:
    """Return the model of `fit`, under a `likelihood` from `refit_for_noise` or else under the fit's own weights."""
    inlier_mask, values = fit.weights > 0, {name: fit.values[name] for name in fit.jacobian}
    template = fit.template.substitute({name: value for name, value in fit.values.items() if name not in values})
    problem, row_scale = fit.problem, _get_row_scale(fit)
    likelihood = likelihood or Likelihood(
        problem.y, CONSTANT_NOISE if problem.sigma is None else GIVEN_NOISE, row_scale
    )
    predicted, jacobian = evaluate_with_jacobian(template, {**problem.inputs, **values, "": problem.y}, list(values))
    scale, degrees_of_freedom = likelihood.compute_scale(predicted), int(np.count_nonzero(inlier_mask)) - len(values)
    covariance, noise_model = Covariance.from_jacobian(jacobian / scale), likelihood.noise_model
    with np.errstate(all="ignore"):
        noise_std = math.sqrt(np.sum(((problem.y - predicted) / scale) ** 2) / np.float64(max(degrees_of_freedom, 0)))
        has_known_scale, observations = likelihood.has_known_scale, Observations(problem, row_scale)
        is_series = observations.time_input and inlier_mask.all() and problem.rows <= MAX_DIAGNOSED_ROWS
        if problem.sigma is None and (is_series or not noise_model.is_gaussian) and degrees_of_freedom > 1:
            deviance = likelihood.compute_deviance(predicted)
            evidence = observations.compute_evidence(LikelihoodFit(likelihood, values, predicted, jacobian, deviance))
            has_known_scale = evidence.has_known_scale
            if (rho := evidence.autocorrelation) and evidence.dispersion > 0:
                basis = (covariance.factor @ (jacobian / scale))[:, observations.time_order]
                covariance, noise_model = (
                    covariance.with_autocorrelation(basis, rho),
                    replace(noise_model, autocorrelation=rho),
                )
                noise_std = math.sqrt(evidence.dispersion / (1 - rho**2))
    if has_known_scale:
        noise_std = 1.0
    elif not math.isfinite(noise_std):
        covariance, noise_std = Covariance.create_unknown(len(values)), 0.0
    if problem.sigma is None:
        noise_model = noise_model.rescale(noise_std * float(np.median(row_scale[inlier_mask])))
    else:
        noise_model = fit_noise_model_to_sigma(problem.sigma, predicted)
    return FittedModel(
        parameters=ParametricModel.from_values(template, values),
        covariance=covariance.scale_noise(noise_std),
        noise_models=(noise_model,),
        degrees_of_freedom=degrees_of_freedom,
        problem=problem,
        predicted=predicted,
        noise_scale=np.where(inlier_mask, noise_std * np.where(inlier_mask, scale, 1.0), np.nan),
        inlier_mask=inlier_mask,
        has_known_scale=has_known_scale,
    )


def diagnose_fixed_form(fit: Fit, likelihood: Likelihood | None = None) -> ModelSelection:
    """Return the model of `fit` under `likelihood`, with a remark on its noise or on what contradicts its weights."""
    model, problem, equation = build_fixed_form_model(fit, likelihood), fit.problem, fit.equation
    selected = Scored(equation, fit.nmse, equation.complexity)
    outlier_mask, is_heteroscedastic = np.zeros(problem.rows, bool), False
    has_user_weights = problem.sigma is None and np.ptp(fit.weights) > 0
    is_diagnosable = (
        model.degrees_of_freedom >= 2 and problem.rows <= MAX_DIAGNOSED_ROWS and not (has_user_weights or likelihood)
    )
    if is_diagnosable:
        target_scale = compute_typical_magnitude(problem.y)
        fitter = RobustFitter(problem, target_scale, ARITHMETIC_PRECISION, require_outlier_gap=True)
        robust = fitter.fit_candidate(Candidate(equation, fit.nmse, equation.complexity, len(fit.jacobian), 0.0, 0.0))
        gain = compute_deviance(fitter.y - model.predicted / target_scale, np.ones(problem.rows))
        gain -= compute_deviance(fitter.y - robust.predicted, robust.noise_scale)
        outlier_mask = robust.outlier_mask
        is_heteroscedastic = not robust.is_exact and bool(gain > thresholds.MIN_HETEROSCEDASTICITY_GAIN)
    diagnostics = diagnose_model(model, "fixed_form", NullComparison(), outlier_mask=outlier_mask)

    remarks = []
    if diagnostics.outliers:
        remarks = [format_outlier_message(diagnostics.outlier_rows.tolist(), "kept in the fit")]
    elif is_diagnosable and diagnostics.exceeds_sigma:
        ratio = f"{diagnostics.sigma_ratio:.1f}"
        remarks = [f"The errors are {ratio} times the given uncertainties, so the error bars are too narrow."]
    elif is_heteroscedastic and problem.sigma is None:
        remarks = ["The errors grow with the value, but the error bars take them to be constant. Use --noise auto."]
    if likelihood or diagnostics.autocorrelation:
        remarks.append(format_noise_message(model.noise_models[0], None, None))
    return ModelSelection(model, diagnostics, selected, remarks=remarks)


def _get_row_scale(fit: Fit) -> Array:
    with np.errstate(divide="ignore"):
        return np.asarray(fit.weights**-0.5)
