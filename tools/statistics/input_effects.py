"""Which inputs an equation depends on and how, and how much accuracy a flexible model would add to it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation

SAMPLE_SIZE = 800  # bounds the cubic cost of kernel regression
EFFECT_QUANTILES = np.linspace(0.05, 0.95, 11)
REVERSAL_FRACTION = 0.1  # of a curve's height, by which it must go back to count as non-monotonic
KERNEL_WIDTHS = (0.3, 1.5)  # squared, in units of the mean squared distance between rows
RIDGE_PENALTIES = 10.0 ** np.arange(-3, 4)  # the largest leaves the equation unchanged
UNUSED_INPUT_WEIGHT = 0.5  # the total weight in the kernel's distance that is spread evenly over all inputs


@dataclass(frozen=True)
class InputEffect:
    """The partial dependence of the prediction on one input: its mean over the rows, with that input set to a value."""

    input: str
    importance: float  # its share of the summed permutation importances
    low: float  # the input's 5th percentile
    high: float  # its 95th
    change: float  # of the prediction, from `low` to `high`
    trend: Literal["rises", "falls", "not monotonic"]


@dataclass(frozen=True)
class AccuracyGap:
    equation_r2: float  # on the rows that it was fitted to
    flexible_r2: float  # with kernel ridge regression of its residuals added, by leave-one-out


def compute_input_effects(equation: Equation, problem: Problem) -> list[InputEffect]:
    """Return the effect of each input that `equation` uses on the rows of `problem`, the most important first."""
    inputs = problem.sample_rows(SAMPLE_SIZE, 0).inputs
    predicted, rng = equation(inputs), np.random.default_rng(0)
    importances = {}
    for name in equation.used_variables:
        changes = [equation({**inputs, name: rng.permutation(inputs[name])}) - predicted for _ in range(4)]
        importances[name] = _average_finite(np.square(changes))
    effects, total = [], sum(importances.values()) or 1.0
    for name in sorted(importances, key=importances.__getitem__, reverse=True):
        grid = np.unique(np.quantile(inputs[name], EFFECT_QUANTILES, method="nearest"))
        grid = grid if len(grid) > 1 else np.array([problem.inputs[name].min(), problem.inputs[name].max()])
        curve = np.array([_average_finite(equation({**inputs, name: np.full(len(predicted), x)})) for x in grid])
        change = float(curve[-1] - curve[0])
        reversal = (np.abs(np.diff(curve)).sum() - abs(change)) / 2
        is_monotonic = reversal <= REVERSAL_FRACTION * np.ptp(curve)
        trend: Literal["rises", "falls", "not monotonic"] = "rises" if change > 0 else "falls"
        trend = trend if is_monotonic else "not monotonic"
        effects.append(InputEffect(name, importances[name] / total, float(grid[0]), float(grid[-1]), change, trend))
    return effects


def estimate_accuracy_gap(equation: Equation, problem: Problem, effects: list[InputEffect]) -> AccuracyGap:
    """Compare `equation` on `problem` with a flexible model. `effects` weight the inputs in that model's kernel."""
    nmse = _average_finite(((equation(problem.inputs) - problem.y) / problem.y.std()) ** 2)
    sample = problem.sample_rows(SAMPLE_SIZE, 0)
    residual = np.nan_to_num((sample.y - equation(sample.inputs)) / problem.y.std(), posinf=0, neginf=0)
    importances = {effect.input: effect.importance for effect in effects}
    features = []
    for name, x in sample.inputs.items():
        ranks = np.searchsorted(np.sort(x), x) + np.searchsorted(np.sort(x), x, side="right")
        weight = np.sqrt(importances.get(name, 0.0)) + UNUSED_INPUT_WEIGHT / len(sample.inputs)
        features.append(np.sqrt(weight) * (ranks - ranks.mean()) / (ranks.std() or 1.0))
    gram = np.transpose(features) @ np.array(features)
    distances = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
    errors = [np.mean(residual**2)]
    for width in KERNEL_WIDTHS:
        eigenvalues, vectors = np.linalg.eigh(np.exp(-distances / (width * distances.mean() + 1e-300)))
        inverses = 1 / (eigenvalues[:, None] + RIDGE_PENALTIES)
        leave_one_out = vectors @ (inverses * (vectors.T @ residual)[:, None]) / (vectors**2 @ inverses)
        errors += np.mean(leave_one_out**2, axis=0).tolist()
    return AccuracyGap(1 - nmse, float(1 - nmse * min(errors) / (errors[0] or 1.0)))


def _average_finite(values: Array) -> float:
    finite = values[np.isfinite(values)]
    return float(finite.mean()) if finite.size else 0.0
