"""Hypothesis tests on the fit of a given equation: of its residuals, against a nested fit, and between groups."""

import math
from dataclasses import dataclass

import numpy as np

from lawsmith.tools.array_types import Array, Indices
from lawsmith.tools.fitting.gauss_newton import NormalEquations
from lawsmith.tools.statistics.joint_fit import JointFit

MIN_DEGREES_OF_FREEDOM = 3
ROUNDING_LOSS = 1e-24  # relative to the target's own sum of squares: a smaller residual is floating-point rounding
MIN_REPLICATE_FRACTION = 0.2  # of the degrees of freedom; with fewer replicates, neighbouring rows serve instead
MIN_NEIGHBOR_COUNT = 3
SPARE_BIN_COUNT = 8  # in each series, beyond one for each constant


@dataclass(frozen=True)
class HypothesisTest:
    """The fields are keys of the stored result."""

    statistic: str  # "F", "chi-square" or "Durbin-Watson"
    value: float
    degrees_of_freedom: tuple[float, ...]
    p_value: float

    def __str__(self) -> str:
        arguments = ", ".join(f"{round(count, 1):g}" for count in self.degrees_of_freedom)
        p_value = f"p = {self.p_value:.2g}" if self.p_value >= 1e-15 else "p < 1e-15"
        return f"{self.statistic}{f'({arguments})' if arguments else ''} = {self.value:.3g}, {p_value}"


def compare_nested_fits(reduced: JointFit, full: JointFit) -> HypothesisTest | None:
    """Test `reduced` against `full`, of which it is a special case. Return None if `full` leaves no residual.

    This is the likelihood-ratio test if the noise is known, and otherwise the extra-sum-of-squares F test.
    """
    from scipy.special import chdtrc, fdtrc

    extra_count, gain = reduced.degrees_of_freedom - full.degrees_of_freedom, max(reduced.deviance - full.deviance, 0)
    if full.problem.likelihood.has_known_scale:
        return HypothesisTest("chi-square", gain, (extra_count,), float(chdtrc(extra_count, gain)))
    if full.degrees_of_freedom < 1 or is_rounding_only(reduced):
        return None
    # exp(gain / n) is the ratio of the sums of squares, and its geometric mean if there are several variances.
    value = math.expm1(min(gain / len(full.predicted), 600)) * full.degrees_of_freedom / extra_count
    counts = (extra_count, full.degrees_of_freedom)
    return HypothesisTest("F", value, counts, float(fdtrc(*counts, value)))


def run_group_tests(fit: JointFit, names: list[str]) -> dict[str, HypothesisTest]:
    """Test whether each constant in `names` differs between the groups, with the others shared as they are in `fit`."""
    tests = {}
    for name in names:
        values = fit.model.values[name]
        is_shared = len(values) == 1
        other_values = np.resize(values, fit.problem.group_count) if is_shared else np.median(values, keepdims=True)
        other = fit.refit_model(fit.model.replace_value(name, other_values))
        if test := other and (compare_nested_fits(fit, other) if is_shared else compare_nested_fits(other, fit)):
            tests[name] = test
    return tests


def run_residual_tests(fit: JointFit, inputs: list[Array], series: Indices) -> dict[str, HypothesisTest]:
    """Return those of the tests `lack_of_fit`, `autocorrelation` and `chi_square` that the rows allow.

    Args:
        fit: at its optimum.
        inputs: the columns that the prediction depends on.
        series: each row's curve, such as its group. It ascends with the group.
    """
    from scipy.special import chdtrc

    count = fit.degrees_of_freedom
    if count < MIN_DEGREES_OF_FREEDOM or is_rounding_only(fit):
        return {}
    # With several inputs, a misfit is sought along the prediction, and a correlation along the rows of the table.
    row_order = np.lexsort((inputs[0], series)) if len(inputs) == 1 else series.argsort(kind="stable")
    tests = {
        "lack_of_fit": _test_lack_of_fit(fit, inputs, series),
        "autocorrelation": _test_autocorrelation(fit, row_order, series),
    }
    if fit.problem.likelihood.has_known_scale and fit.problem.likelihood.noise_model.kind != "binomial":
        value = float(fit.residual @ fit.residual)
        tests["chi_square"] = HypothesisTest("chi-square", value, (count,), float(chdtrc(count, value)))
    return {name: test for name, test in tests.items() if test}


def is_rounding_only(fit: JointFit) -> bool:
    """Return whether the residuals of `fit` are only rounding error."""
    return bool(fit.residual @ fit.residual <= ROUNDING_LOSS * np.sum((fit.predicted / fit.row_scale) ** 2))


def _test_lack_of_fit(fit: JointFit, inputs: list[Array], series: Indices) -> HypothesisTest | None:
    """Compare the mean residuals of replicates with their pure error. Neighbouring rows stand in for replicates."""
    from scipy.special import fdtrc

    order = np.lexsort((*inputs, series))
    is_first = np.append(True, np.diff([column[order] for column in (series, *inputs)]).any(axis=0))
    if np.count_nonzero(~is_first) < max(MIN_REPLICATE_FRACTION * fit.degrees_of_freedom, 2):
        order = np.lexsort((inputs[0] if len(inputs) == 1 else fit.predicted, series))
        sizes, sorted_series = np.bincount(series), series[order]
        positions = np.arange(len(order)) - (sizes.cumsum() - sizes)[sorted_series]
        bin_counts = np.clip(sizes // MIN_NEIGHBOR_COUNT, 1, len(fit.model.values) + SPARE_BIN_COUNT)
        bins = positions * bin_counts[sorted_series] // sizes[sorted_series]
        is_first = np.append(True, (np.diff(bins) != 0) | (np.diff(sorted_series) != 0))
    starts, weights = np.flatnonzero(is_first), 1 / fit.row_scale[order]
    weights /= weights.max()
    norms = np.sqrt(np.add.reduceat(weights**2, starts))
    between = np.add.reduceat(fit.residual[order] * weights, starts) / norms
    jacobian = np.add.reduceat(fit.jacobian[:, order] * weights, starts, axis=1) / norms
    between_count = round(len(starts) - _compute_total_leverage(fit, jacobian, order[starts]), 3)
    within_count = round(fit.degrees_of_freedom - between_count, 3)
    between_squares = float(between @ between)
    within_squares = float(fit.residual @ fit.residual) - between_squares
    if min(between_count, within_count) < 0.5 or within_squares <= 1e-12 * between_squares:
        return None
    value = between_squares / between_count / (within_squares / within_count)
    return HypothesisTest("F", value, (between_count, within_count), float(fdtrc(between_count, within_count, value)))


def _test_autocorrelation(fit: JointFit, order: Indices, series: Indices) -> HypothesisTest | None:
    """The Durbin-Watson test for a positive correlation, by the normal approximation with this design's mean."""
    from scipy.special import ndtr

    is_pair, count = np.diff(series[order]) == 0, fit.degrees_of_freedom
    first_rows, second_rows = order[:-1][is_pair], order[1:][is_pair]
    differences = fit.residual[second_rows] - fit.residual[first_rows]
    absorbed = _compute_total_leverage(fit, fit.jacobian[:, second_rows] - fit.jacobian[:, first_rows], first_rows)
    # The traces of the statistic's quadratic form and of its square, within the space of the residuals.
    trace = 2 * len(first_rows) - absorbed
    squared_trace = 4 * len(first_rows) + 2 * np.count_nonzero(is_pair[1:] & is_pair[:-1]) - 3 * absorbed
    variance = 2 * (squared_trace - trace**2 / count) / (count * (count + 2))
    if not variance > 0:
        return None
    value = float(differences @ differences / (fit.residual @ fit.residual))
    return HypothesisTest("Durbin-Watson", value, (), float(ndtr((value - trace / count) / math.sqrt(variance))))


def _compute_total_leverage(fit: JointFit, jacobian: Array, rows: Indices) -> float:
    """Return the degrees of freedom that `fit` takes from contrasts with this `jacobian`, in the groups of `rows`."""
    edges = np.searchsorted(fit.problem.group_indices[rows], np.arange(fit.problem.group_count + 1))
    matrix = NormalEquations.from_jacobian(fit.model, jacobian, np.zeros(len(rows)), edges).matrix
    return float(np.sum(fit.normal_equations.inverse * matrix))
