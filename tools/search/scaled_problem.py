"""The problem as the search sees it: a sample of the rows, with each column divided by its typical magnitude."""

import copy
import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from lawsmith.tools.array_types import Array, Indices, Mask
from lawsmith.tools.data.precision import compute_typical_magnitude, estimate_precision
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation, EquationError, Factor, Term
from lawsmith.tools.equation.operators import ABS, BRACKET, INPUT
from lawsmith.tools.equation.tape import Terms, decode_tape, encode_tape
from lawsmith.tools.runtime.jit import Tape
from lawsmith.tools.search.kernels.workspace import MAX_ROWS
from lawsmith.tools.statistics.feature_screening import screen_inputs
from lawsmith.tools.statistics.noise_model import compute_initial_noise_scale
from lawsmith.tools.statistics.ranks import find_nearest_neighbors

EQUATION_CACHE_SIZE = 4096


class ScaledProblem:
    """A sample of `problem`, drawn with `seed`, and the conversion of equations to and from its scaled units.

    Attributes:
        sample_with_outliers: the sampled rows, in the user's units.
        outlier_mask: which of them are outliers.
        sample: the others.
        inputs: the scaled inputs of `sample`, with shape (inputs, rows).
        y: the scaled target of `sample`.
        screened_inputs: the indices of the inputs that feature screening retains.
    """

    def __init__(self, problem: Problem, seed: int) -> None:
        sample = self.sample_with_outliers = problem.sample_rows(MAX_ROWS, seed)
        self.input_scales = np.array([compute_typical_magnitude(column) for column in sample.inputs.values()])
        self.target_scale = compute_typical_magnitude(sample.y)
        self._set_outliers(np.zeros(sample.rows, bool))
        # From all rows, so that a root or a logarithm that is defined on the sample is defined on the rest.
        columns = zip(problem.inputs.values(), self.input_scales, strict=True)
        minima = np.array([(column / scale).min() for column, scale in columns])
        self.is_positive, self.is_nonnegative = minima > 0, minima >= 0
        self.screened_inputs = screen_inputs(self.inputs, self.y)
        self._equation_cache: dict[bytes, Equation | None] = {}

    def __getstate__(self) -> dict[str, object]:
        """Omit the equation cache from what is sent to a worker."""
        return vars(self) | {"_equation_cache": {}}

    def with_screened_inputs(self, screened_inputs: tuple[int, ...]) -> "ScaledProblem":
        """Return this problem with the input indices `screened_inputs`, as a copy if they differ."""
        if screened_inputs == self.screened_inputs:
            return self
        scaled = self._copy_without_caches()
        scaled.screened_inputs = screened_inputs
        return scaled

    def with_outliers(self, outlier_mask: Mask) -> "ScaledProblem":
        """Return a copy that excludes the rows of `outlier_mask`. The scales are kept, so every tape stays valid."""
        scaled = self._copy_without_caches()
        scaled._set_outliers(outlier_mask)
        return scaled

    def _copy_without_caches(self) -> "ScaledProblem":
        scaled = copy.copy(self)
        for name in ("nearest_neighbors", "extremeness_scores"):
            vars(scaled).pop(name, None)
        return scaled

    def _set_outliers(self, outlier_mask: Mask) -> None:
        self.outlier_mask, self.sample = outlier_mask, self.sample_with_outliers
        if outlier_mask.any():
            self.sample = self.sample.select_rows(~outlier_mask)
        self.inputs = self.scale_inputs(self.sample.inputs.values())
        self.y = self.sample.y / self.target_scale

    def scale_inputs(self, columns: Iterable[Array]) -> Array:
        """Return `columns`, one for each input in the user's units, as a scaled matrix of shape (inputs, rows)."""
        scaled: Array = np.array(list(columns)) / self.input_scales[:, None]
        return scaled

    @property
    def sigma(self) -> Array | None:
        return None if self.sample.sigma is None else self.sample.sigma / abs(self.target_scale)

    @property
    def initial_noise_scale(self) -> Array:
        return compute_initial_noise_scale(self.y) if self.sigma is None else self.sigma

    @cached_property
    def precision(self) -> float:
        return estimate_precision(self.sample_with_outliers.y)

    @cached_property
    def nearest_neighbors(self) -> Indices:
        return find_nearest_neighbors(self.inputs[list(self.screened_inputs)])

    @cached_property
    def extremeness_scores(self) -> Array:
        """For each row, the largest absolute log ratio of one of its values to that column's typical magnitude."""
        scores: Array = np.abs(np.log(np.abs([*self.inputs[list(self.screened_inputs)], self.y]) + 1e-9)).max(axis=0)
        return scores

    def to_tape(self, equation: Equation) -> Tape | None:
        """Return `equation` in scaled units, or None if a coefficient overflows or underflows."""
        try:
            if equation.variables != self.sample.variables:
                equation = equation.substitute({}, self.sample.variables)
            return encode_tape(_rescale_terms(equation.terms, self.input_scales.tolist(), 1 / self.target_scale))
        except (ArithmeticError, EquationError):
            return None

    def to_tapes(self, equations: Iterable[Equation]) -> list[Tape]:
        """Return the tapes of those `equations` that `to_tape` can convert."""
        return [tape for tape in map(self.to_tape, equations) if tape is not None]

    def to_equation(self, tape: Tape) -> Equation | None:
        """Return `tape` in the user's units, or None if a coefficient overflows or underflows."""
        key = tape.tobytes()
        try:
            return self._equation_cache[key]
        except KeyError:
            pass
        try:
            terms = _rescale_terms(decode_tape(tape), (1 / self.input_scales).tolist(), self.target_scale)
            equation = Equation.from_terms(terms, self.sample.variables)
        except (ArithmeticError, EquationError):
            equation = None
        if len(self._equation_cache) > EQUATION_CACHE_SIZE:
            self._equation_cache.clear()
        self._equation_cache[key] = equation
        return equation


def _rescale_terms(terms: Terms, input_scales: Sequence[float], output_scale: float = 1.0) -> Terms:
    """Return `output_scale` times `terms`, with each input multiplied by its entry of `input_scales`.

    Each bracket is normalized so that its first term, which is its offset if it has one, has a coefficient of 1 or -1.
    """
    rescaled = []
    for term in terms:
        coefficient, factors = term.coefficient * output_scale, []
        for factor in term.factors:
            is_integer_power = factor.exponent.is_integer() and not factor.free
            if factor.kind == INPUT:
                scale = input_scales[factor.index]
                if scale < 0 and not is_integer_power:
                    negated = (Term(-1.0, (Factor(INPUT, factor.index),)),)
                    scale, factor = -scale, Factor(BRACKET, 0, factor.exponent, factor.free, negated)
            else:
                scale, argument = 1.0, _rescale_terms(factor.argument, input_scales)
                if factor.kind in (BRACKET, ABS):
                    first = argument[0]
                    scale = first.coefficient if is_integer_power and factor.kind == BRACKET else abs(first.coefficient)
                    argument = tuple(
                        Term(inner.coefficient / scale, inner.factors, inner is not first) for inner in argument
                    )
                factor = factor._replace(argument=argument)
            coefficient *= math.pow(scale, factor.exponent)
            factors.append(factor)
        if coefficient == 0:
            raise FloatingPointError("a coefficient underflowed")
        rescaled.append(Term(coefficient, tuple(factors), True))
    return tuple(rescaled)
