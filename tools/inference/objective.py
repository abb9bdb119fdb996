"""The deviance of a model as a function of its constants, and its minimisation within bounds."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeAlias

import numpy as np

from lawsmith.tools.array_types import Array, Indices
from lawsmith.tools.fitting.fit import Bounds
from lawsmith.tools.fitting.gauss_newton import NormalEquations
from lawsmith.tools.fitting.parameters import ParametricModel
from lawsmith.tools.inference.censored_likelihood import CensoredLikelihood
from lawsmith.tools.statistics.fitted_model import FittedModel
from lawsmith.tools.statistics.joint_fit import JointFit, JointProblem
from lawsmith.tools.statistics.likelihood import Likelihood
from lawsmith.tools.statistics.noise_model import GIVEN_NOISE

MIN_DAMPING = 1e-6
MAX_DAMPING = 1e8
DAMPING_FACTOR = 10.0


class Evaluation(NamedTuple):
    """The deviance at a vector of constants, with its Gauss-Newton model. It is infinite where it is undefined."""

    vector: Array
    deviance: float
    normal_equations: NormalEquations


Objective: TypeAlias = Callable[[Array], Evaluation]


class VectorBounds(NamedTuple):
    lower: Array
    upper: Array

    @staticmethod
    def from_model(parameters: ParametricModel, other_bounds: Bounds | None = None) -> "VectorBounds":
        """Return the bounds of `parameters`, and `other_bounds` by name, for each element of their vector."""
        lower, upper = np.full(len(parameters.vector), -np.inf), np.full(len(parameters.vector), np.inf)
        for name, (low, high) in {**(other_bounds or {}), **parameters.bounds}.items():
            indices = parameters.vector_indices.get(name, np.empty(0, np.intp))
            lower[indices], upper[indices] = -np.inf if low is None else low, np.inf if high is None else high
        return VectorBounds(lower, upper)


def replace_vector(parameters: ParametricModel, vector: Array) -> ParametricModel:
    """Return `parameters` with the values in `vector`."""
    return replace(parameters, values={name: vector[indices] for name, indices in parameters.vector_indices.items()})


def create_evaluation(vector: Array, deviance: float, matrix: Array, gradient: Array) -> Evaluation:
    """Return the evaluation at `vector`, from its `deviance`, and the `matrix` J J' and `gradient` J r there."""
    is_defined = math.isfinite(deviance) and bool(np.isfinite(matrix).all())
    normal_equations = NormalEquations(matrix, gradient, np.ones(len(vector), bool))
    return Evaluation(vector, deviance if is_defined else math.inf, normal_equations)


def build_joint_objective(problem: JointProblem, parameters: ParametricModel, dispersion: float = 1.0) -> Objective:
    """Return the deviance of `problem` over `dispersion`, for vectors that are laid out as in `parameters`."""

    def evaluate(vector: Array) -> Evaluation:
        with np.errstate(all="ignore"):
            fit = JointFit(problem, replace_vector(parameters, vector))
            matrix, gradient = fit.normal_equations.matrix / dispersion, fit.normal_equations.gradient / dispersion
            return create_evaluation(vector, float(np.divide(fit.rss, dispersion)), matrix, gradient)

    return evaluate


def get_row_groups(model: FittedModel) -> Indices:
    """Return the group index of each row of `model`, which is 0 if it has no groups."""
    return np.zeros(model.problem.rows, np.intp) if model.group_indices is None else model.group_indices


def build_objective(model: FittedModel) -> Objective:
    """Return the deviance of the inliers and censored rows of `model`, with the noise held at its estimate."""
    groups = get_row_groups(model)
    rows = np.flatnonzero(model.inlier_mask)[groups[model.inlier_mask].argsort(kind="stable")]
    problem, noise_model = model.problem.select_rows(rows), model.noise_models[0]
    noise_model = GIVEN_NOISE if noise_model.is_gaussian else replace(noise_model, dispersion=1.0)
    dispersion = 1.0 if noise_model.is_gaussian else model.noise_models[0].dispersion
    row_scale = model.noise_scale[rows] / (noise_model.compute_scale(model.predicted[rows]) * math.sqrt(dispersion))
    joint_problem = JointProblem.from_rows(problem, Likelihood(problem.y, noise_model, row_scale), groups[rows])
    objective = build_joint_objective(joint_problem, model.parameters, dispersion)

    def evaluate_with_limits(vector: Array) -> Evaluation:
        _, deviance, equations = objective(vector)
        with np.errstate(all="ignore"):
            censored = CensoredLikelihood(model, replace_vector(model.parameters, vector))
            matrix, gradient = equations.matrix + censored.normal_matrix, equations.gradient + censored.gradient
            return create_evaluation(vector, deviance + censored.compute_deviance(), matrix, gradient)

    return objective if model.censored_rows is None else evaluate_with_limits


def minimize_objective(
    objective: Objective, start: Evaluation, bounds: VectorBounds, tolerance: float, max_iterations: int
) -> Evaluation:
    """Return the end of a Levenberg-Marquardt descent.

    Unlike `gauss_newton.minimize_with_damping`, it starts undamped and tests the predicted decrease before each step,
    so a start that has already converged costs no evaluation.

    Args:
        objective: the function to minimise.
        start: its evaluation at the starting vector.
        bounds: a constant at a bound stays there while the gradient pushes it outwards.
        tolerance: the decrease in deviance that a Gauss-Newton step predicts, below which the descent has converged.
        max_iterations: the limit on evaluations.
    """
    current, damping = start, 0.0
    for _ in range(max_iterations):
        vector, matrix, gradient = current.vector, current.normal_equations.matrix, current.normal_equations.gradient
        is_free = ~(((vector <= bounds.lower) & (gradient > 0)) | ((vector >= bounds.upper) & (gradient < 0)))
        equations = NormalEquations(matrix, gradient, is_free)
        step = equations.solve_step()
        if not -step @ equations.gradient > tolerance or damping > MAX_DAMPING:
            break
        step = equations.solve_step(damping) if damping else step
        with np.errstate(all="ignore"):
            trial = objective(np.clip(vector + step, bounds.lower, bounds.upper))
        if trial.deviance < current.deviance:
            current, damping = trial, damping / DAMPING_FACTOR
        else:
            damping = max(damping * DAMPING_FACTOR, MIN_DAMPING)
    return current
