"""Refit a model with the rows whose target is only known to be below or above a detection limit."""

import math
from dataclasses import replace

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.censoring import CensoredRows
from lawsmith.tools.data.readers.cell_grid import format_row_numbers
from lawsmith.tools.fitting.fit import Bounds
from lawsmith.tools.inference.censored_likelihood import CensoredLikelihood
from lawsmith.tools.inference.objective import (
    Evaluation,
    VectorBounds,
    build_objective,
    get_row_groups,
    minimize_objective,
    replace_vector,
)
from lawsmith.tools.selection.selection_result import ModelSelection
from lawsmith.tools.statistics.covariance import Covariance
from lawsmith.tools.statistics.fitted_model import FittedModel

MAX_NOISE_ITERATIONS = 30
MAX_DESCENT_STEPS = 100
DEVIANCE_TOLERANCE = 1e-9
NOISE_TOLERANCE = 1e-5  # relative
MAX_LOG_NOISE_FACTOR = 40.0
MAX_CONTRADICTION = 6.0  # standard deviations


def add_censored_rows(
    model: FittedModel, rows: CensoredRows | None, bounds: Bounds | None = None
) -> tuple[FittedModel, list[str]]:
    """Return `model` at the maximum of the likelihood with the censored `rows`, and remarks on how they were used.

    The relative noise of the rows is kept, and its overall size is fitted unless it was given. `bounds` limit the
    constants.
    """
    if rows is None:
        return model, []
    is_used, remarks = np.isfinite(_compute_z_scores(model, rows)), []
    if is_used.any():
        with np.errstate(all="ignore"):
            model = _maximize_likelihood(replace(model, censored_rows=rows.select_rows(is_used)), bounds)
        remarks.append(
            f"The constants allow for the detection limit in {format_row_numbers(rows.row_numbers[is_used])}."
        )
    if not is_used.all():
        remarks.append(
            f"Left out {format_row_numbers(rows.row_numbers[~is_used])}: this model cannot use a limit there."
        )
    return model, remarks


def add_censored_rows_to_selection(
    selection: ModelSelection, rows: CensoredRows | None, bounds: Bounds | None = None
) -> ModelSelection:
    """Return a search's `selection` refitted by `add_censored_rows`, which documents `rows` and `bounds`.

    Like an outlier, a limit that the equation clearly contradicts is left out.
    """
    if rows is None:
        return selection
    is_contradicted = _compute_z_scores(selection.model, rows) < -MAX_CONTRADICTION
    model, remarks = add_censored_rows(selection.model, rows.select_rows(~is_contradicted), bounds)
    if is_contradicted.any():
        listed = format_row_numbers(rows.row_numbers[is_contradicted])
        remarks.append(f"The equation contradicts the detection limit in {listed}, which was left out.")
    if is_contradicted.sum() > 1:  # one may be an outlier
        selection = replace(selection, diagnostics=replace(selection.diagnostics, is_exact=False, lack_of_fit=True))
    selected = selection.selected
    if model.censored_rows is not None:
        selected = replace(selected, equation=model.get_equation())
    front = [selected if entry == selection.selected else entry for entry in selection.pareto_front]
    return replace(
        selection, model=model, selected=selected, pareto_front=front, remarks=[*selection.remarks, *remarks]
    )


def _compute_z_scores(model: FittedModel, rows: CensoredRows) -> Array:
    """Return `CensoredLikelihood.z` for `rows`, with NaN where `model` cannot use a row."""
    z, is_usable = np.full(len(rows.limits), np.nan), np.full(len(rows.limits), _supports_censoring(model))
    if model.group_labels and rows.group_labels is not None:
        is_usable &= np.isin(rows.group_labels, model.group_labels)
    if is_usable.any():
        with np.errstate(all="ignore"):
            extended = replace(model, censored_rows=rows.select_rows(is_usable))
            z[is_usable] = CensoredLikelihood(extended, model.parameters).z
    return z


def _supports_censoring(model: FittedModel) -> bool:
    is_gaussian = all(noise_model.is_gaussian for noise_model in model.noise_models)
    has_noise = model.degrees_of_freedom > 0 and bool((model.noise_scale[model.inlier_mask] > 0).all())
    return is_gaussian and has_noise and bool(model.parameters.values) and model.target not in model.problem.inputs


def _maximize_likelihood(model: FittedModel, bounds: Bounds | None) -> FittedModel:
    """Alternate between the constants and the size of the noise."""
    vector_bounds, row_count = VectorBounds.from_model(model.parameters, bounds), int(model.inlier_mask.sum())
    for _ in range(MAX_NOISE_ITERATIONS):
        objective = build_objective(model)
        start = objective(model.parameters.vector)
        minimum = minimize_objective(objective, start, vector_bounds, DEVIANCE_TOLERANCE, MAX_DESCENT_STEPS)
        model = replace(model, parameters=replace_vector(model.parameters, minimum.vector))
        censored = CensoredLikelihood(model, model.parameters)
        factor = 1.0 if model.has_known_scale else _fit_noise_factor(minimum, censored, row_count)
        if math.isclose(factor, 1, rel_tol=NOISE_TOLERANCE):
            break
        model = _rescale_noise(model, factor)

    information, inflation = minimum.normal_equations.matrix, 1.0
    if not model.has_known_scale:
        # Unlike in least squares, the constants correlate with the log of the noise: take the Schur complement.
        z, mills_ratio, weights = censored.z, censored.mills_ratio, censored.weights
        measured_gradient = minimum.normal_equations.gradient - censored.gradient
        coupling = censored.jacobian @ (weights * z - mills_ratio) - 2 * measured_gradient
        sum_of_squares = minimum.deviance - censored.compute_deviance()
        noise_information = 2 * sum_of_squares + np.sum(weights * z**2 - z * mills_ratio)
        information = information - np.outer(coupling, coupling) / noise_information
        inflation = math.sqrt(row_count / model.degrees_of_freedom)  # the correction that least squares makes
    autocorrelation = max(model.noise_models[0].autocorrelation, 0.0)  # the likelihood takes rows to be independent
    error_factor = inflation * math.sqrt((1 + autocorrelation) / (1 - autocorrelation))
    return replace(
        _rescale_noise(model, inflation),
        covariance=Covariance.from_normal_matrix(information).scale_noise(error_factor),
        predicted=model.template({**model.problem.inputs, **model.parameters.get_row_values(get_row_groups(model))}),
        snapped_values={},
    )


def _fit_noise_factor(evaluation: Evaluation, censored: CensoredLikelihood, row_count: int) -> float:
    """Return the most likely multiplier of the noise at `evaluation`, for `row_count` measured rows."""
    from scipy.optimize import minimize_scalar

    sum_of_squares = max(evaluation.deviance - censored.compute_deviance(), 0.0)

    def compute_deviance(log_factor: float) -> float:
        factor = math.exp(log_factor)
        return 2 * row_count * log_factor + sum_of_squares / factor**2 + censored.compute_deviance(factor)

    limits = (-MAX_LOG_NOISE_FACTOR, MAX_LOG_NOISE_FACTOR)
    return math.exp(minimize_scalar(compute_deviance, bounds=limits, options={"xatol": 1e-7}).x)


def _rescale_noise(model: FittedModel, factor: float) -> FittedModel:
    noise_models = tuple(noise_model.rescale(factor) for noise_model in model.noise_models)
    return replace(model, noise_models=noise_models, noise_scale=factor * model.noise_scale)
