"""The periodogram of unevenly spaced data, sinusoids too fast for the search's own scan, and their aliases."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, Factor, Term
from lawsmith.tools.equation.operators import COS, INPUT, SIN
from lawsmith.tools.equation.tape import Terms
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.ranks import compute_rank_scores

BIN_COUNT = 4096
OVERSAMPLING = 4  # frequencies per cycle over the range
MIN_CYCLES = 12  # the search's own scan covers slower sinusoids
MAX_CYCLES = BIN_COUNT // 4
GRID_TOLERANCE = 1e-4  # of a step


def compute_spectrum(x: Array, values: Array, max_cycles: float, oversampling: int) -> NDArray[np.complex128]:
    """Return the Fourier sums of `values` along `x`, with phases relative to its minimum.

    Element k is at k / `oversampling` cycles over the range of `x`, up to `max_cycles`.
    """
    binned = np.bincount(np.rint((x - x.min()) / np.ptp(x) * BIN_COUNT).astype(int), values)
    return np.fft.rfft(binned, BIN_COUNT * oversampling)[: int(max_cycles * oversampling)]


def propose_sinusoids(
    equation: Equation, problem: Problem, input_indices: Sequence[int], target_scale: float
) -> list[Equation]:
    """Return equations that contain the strongest fast sinusoid in a residual, if it is significant.

    Args:
        equation: whose residual is scanned.
        problem: the rows to scan.
        input_indices: the inputs along which to scan.
        target_scale: the typical magnitude of the target, with its sign.
    """
    y = problem.y / target_scale
    residual = y - equation(problem.inputs) / target_scale
    if not np.isfinite(residual).all():
        return []
    scores, columns = compute_rank_scores(residual), list(problem.inputs.values())
    evidence, frequency, phase, index = max((*_find_peak(scores, columns[index]), index) for index in input_indices)
    if evidence < thresholds.MIN_SINUSOID_LOG_LIKELIHOOD + math.log(len(input_indices)):
        return []
    angle = (Term(frequency, (Factor(INPUT, index),), True), Term(phase, (), True))
    cosine = Equation.from_terms((Term(1.0, (Factor(COS, argument=angle),), True),), equation.variables)
    scaled = cosine * float(residual.std() * target_scale)
    return [scaled, scaled + float(y.mean() * target_scale), equation + scaled, equation * (0.1 * cosine + 1.0)]


def remove_aliasing(equation: Equation, columns: Mapping[str, Array]) -> Equation:
    """Return `equation` with the lowest frequency for each sinusoid that gives the same values on `columns`."""

    def reduce_frequency(term: Term) -> Terms:
        if len(term.factors) != 1 or (factor := term.factors[0]) != Factor(INPUT, factor.index):
            return (term,)
        column = columns[equation.variables[factor.index]]
        step = _find_grid_step(column)
        excess = 2 * math.pi / step * round(term.coefficient * step / (2 * math.pi)) if step else 0
        phase = math.remainder(excess * float(column.min()), 2 * math.pi)
        offset = Term(phase if abs(phase) > GRID_TOLERANCE else 0.0, (), True)
        return term._replace(coefficient=term.coefficient - excess), offset

    def rewrite_terms(terms: Terms) -> Terms:
        return tuple(term._replace(factors=tuple(map(rewrite_factor, term.factors))) for term in terms)

    def rewrite_factor(factor: Factor) -> Factor:
        argument = rewrite_terms(factor.argument)
        if factor.kind in (SIN, COS):
            argument = tuple(part for term in argument for part in reduce_frequency(term) if part.coefficient)
        return factor._replace(argument=argument)

    terms = rewrite_terms(equation.terms)
    return equation if terms == equation.terms else Equation.from_terms(terms, equation.variables)


def _find_grid_step(column: Array) -> float:
    """Return the step of the uniform grid on which all of `column` lies, or 0."""
    values = np.unique(column)
    offsets = values - values[0]
    if len(values) < 2 or offsets[-1] > np.diff(values).min() / GRID_TOLERANCE**2:
        return 0.0
    step = float(offsets[-1] / np.rint(offsets[-1] / np.diff(values).min()))
    return step if np.abs(offsets / step - np.rint(offsets / step)).max() < GRID_TOLERANCE else 0.0


def _find_peak(scores: Array, column: Array) -> tuple[float, float, float]:
    """Return the log likelihood ratio, angular frequency and phase of the strongest cosine in `scores`."""
    span, step = np.ptp(column), _find_grid_step(column)
    max_cycles = min(MAX_CYCLES, 2 * len(column), span / step / 2 if step else math.inf) if span else 0
    if max_cycles <= MIN_CYCLES + 1:
        return -math.inf, 0.0, 0.0
    spectrum = compute_spectrum(column, scores, max_cycles, OVERSAMPLING)
    peak = MIN_CYCLES * OVERSAMPLING + int(np.abs(spectrum[MIN_CYCLES * OVERSAMPLING :]).argmax())
    frequency = float(2 * math.pi * peak / OVERSAMPLING / span)
    evidence = abs(spectrum[peak]) ** 2 / len(scores) - math.log(max_cycles)
    return float(evidence), frequency, float(np.angle(spectrum[peak]) - frequency * column.min())
