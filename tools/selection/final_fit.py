"""Fit the selected form to all rows under its noise model, and describe the other forms for its intervals."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lawsmith.tools.array_types import Array, Indices
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.fitting.parameters import ParametricModel
from lawsmith.tools.selection.form_classes import FormClass
from lawsmith.tools.selection.forms import Form
from lawsmith.tools.selection.snapping import ConstantSnapper, SimpleNumber
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.assessment import MixtureComponent
from lawsmith.tools.statistics.covariance import Covariance
from lawsmith.tools.statistics.evidence import Evidence, Observations, describe_noise
from lawsmith.tools.statistics.fitted_model import FittedModel
from lawsmith.tools.statistics.likelihood import Likelihood, maximize_likelihood
from lawsmith.tools.statistics.linearization import Linearization
from lawsmith.tools.statistics.noise_model import (
    GIVEN_NOISE,
    NoiseModel,
    create_initial_noise_model,
    fit_noise_model_to_sigma,
)
from lawsmith.tools.statistics.robust_fit import RobustFitter

MAX_COMPONENTS = 10
MIN_COMPONENT_WEIGHT = 0.004


class FinalFit(NamedTuple):
    model: FittedModel
    equation: Equation
    loss: float
    is_exact: bool
    snaps: dict[str, SimpleNumber]
    linearization: Linearization  # on the inliers of the sample


class Mixture(NamedTuple):
    components: tuple[MixtureComponent, ...]
    unseen_probability: float


def fit_selected_form(form: Form, fitter: RobustFitter, problem: Problem, rows: Indices) -> FinalFit:
    """Fit `form` to `problem`. It was ranked by `fitter`, on the sample `rows`. A proposal is never snapped."""
    evidence, unit, equation = form.evidences[0] if form.evidences else None, fitter.target_scale, form.equation
    if evidence:
        noise_model = evidence.fit.likelihood.noise_model
    else:
        noise_model = (
            GIVEN_NOISE if problem.sigma is not None else create_initial_noise_model(fitter.y).rescale(1.0, unit)
        )

    def compute_scale(data: Problem) -> Array:
        predicted = np.nan_to_num(equation(data.inputs)) if evidence else data.y
        return noise_model.compute_scale(predicted) if data.sigma is None else data.sigma

    outlier_mask = np.zeros(len(rows), bool) if form.outlier_mask is None else form.outlier_mask
    fit = fitter.refit_with_scale(equation, compute_scale(fitter.problem) / abs(unit), outlier_mask)
    full_fitter, sample_rows = replace(fitter, problem=problem), np.arange(len(rows))
    if len(rows) < problem.rows and not full_fitter.is_exact_on_all_rows(fit, compute_scale(problem)):
        fitter, sample_rows = full_fitter, rows
        fit = fitter.extend_fit(equation, compute_scale(problem) / abs(unit), noise_model.is_gaussian)
    has_known_scale = problem.sigma is not None or bool(evidence and evidence.has_known_scale)
    snapper = ConstantSnapper(fitter, fit, sample_rows, has_known_scale)
    if form.proposal:
        inliers, template = fitter.problem.select_rows(~fit.outlier_mask), form.proposal.template
        likelihood = Likelihood(inliers.y, noise_model, 1.0 if inliers.sigma is None else inliers.sigma)
        values = maximize_likelihood(template, inliers, likelihood, form.values, bounds=form.proposal.bounds).values
        if not problem.allows_equation(template.substitute(values, problem.variables)):
            values = dict(form.values)
        snapped = snapper.linearize_template(template, values)
    else:
        snapped = snapper.snap_constants()

    linearization, covariance = snapped.linearization, snapped.covariance
    if (sigma := linearization.problem.sigma) is not None:
        noise_model = fit_noise_model_to_sigma(sigma, linearization.predicted)
    elif evidence and evidence.autocorrelation:
        noise_model, order = describe_noise(evidence), Observations(linearization.problem).time_order
        assert order is not None
        factor = linearization.covariance.with_autocorrelation(linearization.basis[:, order], evidence.autocorrelation)
        covariance = factor.scale_noise(math.sqrt(evidence.dispersion / (1 - evidence.autocorrelation**2)))
    else:
        noise_model = noise_model.rescale(linearization.noise_std)
    if evidence and not noise_model.is_gaussian:
        likelihood = Likelihood(linearization.problem.y, evidence.fit.likelihood.noise_model)
        quantile_residuals = likelihood.compute_residuals(linearization.predicted)
        linearization = replace(linearization, raw_residual=quantile_residuals)
    predicted = linearization.template({**problem.inputs, **linearization.values})
    model = FittedModel(
        parameters=ParametricModel.from_values(linearization.template, linearization.values),
        covariance=covariance,
        noise_models=(noise_model,),
        degrees_of_freedom=max(snapper.inlier_count - len(linearization.basis), 0),
        problem=problem,
        predicted=predicted,
        noise_scale=noise_model.compute_scale(predicted) if problem.sigma is None else problem.sigma,
        # A fit that covers only the sample is exact, and has no outliers.
        inlier_mask=~fit.outlier_mask if len(fit.outlier_mask) == problem.rows else np.ones(problem.rows, bool),
        has_known_scale=has_known_scale,
        snapped_values=snapped.values,
    )
    return FinalFit(
        model, snapped.equation, snapped.loss, snapped.loss <= fit.loss_tolerance, snapped.snaps, linearization
    )


def list_mixture_components(classes: Sequence[FormClass], probabilities: Mapping[FormClass, float]) -> Mixture:
    """Return each probable pair of a form and a noise model but the selected, from `classes` and `probabilities`."""
    selected, weighted = classes[0].representative, []
    for form_class in classes:
        evidences = [(form, item) for form in form_class.members for item in form.evidences if item.length < math.inf]
        lengths = np.array([evidence.length + form.prior_cost for form, evidence in evidences])
        fractions = np.exp((lengths.min(initial=np.inf) - lengths) / (2 * thresholds.POSTERIOR_TEMPERATURE))
        for (form, evidence), fraction in zip(evidences, (fractions / fractions.sum()).tolist(), strict=True):
            if not (form is selected and evidence is form.evidences[0]):
                weighted.append((probabilities[form_class] * fraction, form, evidence))
    weighted.sort(key=lambda item: -item[0])
    listed = [item for item in weighted[:MAX_COMPONENTS] if item[0] > MIN_COMPONENT_WEIGHT]
    unlisted_weight = sum(item[0] for item in weighted[len(listed) :])
    unseen_probability = max(1 - sum(probabilities.values()), 0.0) + unlisted_weight
    return Mixture(
        tuple(_describe_component(*item) for item in listed), unseen_probability if selected.evidences else 0.0
    )


def list_other_noise_models(form: Form) -> dict[NoiseModel, float]:
    """Return the probability of each independent Gaussian noise model of `form` but the most probable."""
    evidences = [evidence for evidence in form.evidences if evidence.length < math.inf]
    noise_models = list(map(describe_noise, evidences))
    if len(evidences) < 2 or any(model.autocorrelation or not model.is_gaussian for model in noise_models):
        return {}
    odds = np.exp([(evidences[0].length - item.length) / (2 * thresholds.POSTERIOR_TEMPERATURE) for item in evidences])
    pairs = zip(noise_models[1:], (odds / odds.sum()).tolist()[1:], strict=True)
    return {model: probability for model, probability in pairs if probability > MIN_COMPONENT_WEIGHT}


def _describe_component(weight: float, form: Form, evidence: Evidence) -> MixtureComponent:
    assert form.template is not None
    fit, noise_model = evidence.fit, describe_noise(evidence)
    scale, std = fit.likelihood.compute_scale(fit.predicted), math.sqrt(evidence.dispersion)
    if noise_model.kind == "given":
        noise_model, std = fit_noise_model_to_sigma(scale, fit.predicted), 1.0
    covariance = Covariance.from_jacobian(fit.jacobian / scale).scale_noise(std / (1 - evidence.autocorrelation))
    inputs = list(form.template.used_variables)
    return MixtureComponent(weight, form.template.text(), inputs, fit.values, covariance.factor.tolist(), noise_model)
