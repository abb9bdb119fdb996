"""Transforms of the target, such as 1/y, y**2 and log(y), under which many laws are sums of simple terms."""

from typing import NamedTuple

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.constraints.checks import DIVISION
from lawsmith.tools.equation.operators import ACOS, ASIN, BRACKET, COS, EXP, LOG, OPERATORS, SIN, SQRT, TERM
from lawsmith.tools.equation.tape import NODE
from lawsmith.tools.runtime.jit import Tape
from lawsmith.tools.search.scaled_problem import ScaledProblem

MAX_SQUARED_LOG_RANGE = 100  # a target further than e**100 from its typical magnitude overflows in a fit of its square


class TargetTransform(NamedTuple):
    """The transformed target is kind(scale * y)**exponent, and y is inverse(target)**(1/exponent) / scale."""

    kind: int = BRACKET
    inverse: int = BRACKET
    exponent: float = 1.0
    scale: float = 1.0

    @property
    def inverse_operators(self) -> int:
        """The operator mask of the inverse transform."""
        return 1 << self.inverse | (self.exponent < 0) << DIVISION | (abs(self.exponent) == 2) << SQRT

    def transform_values(self, y: Array) -> Array:
        """Return the transformed target for the values `y`."""
        function = np.positive if self.kind == BRACKET else OPERATORS[self.kind].evaluate
        transformed: Array = function(self.scale * y) ** self.exponent
        return transformed

    def propagate_sigma(self, y: Array, sigma: Array) -> Array:
        """Return the standard deviations of the transformed `y`, given those of `y` in `sigma`."""
        if self == IDENTITY:
            return sigma
        step = 1e-6 * np.where(y == 0, 1, y)
        derivatives = np.abs((self.transform_values(y + step) - self.transform_values(y)) / step)
        return np.asarray(np.maximum(derivatives, 1e-3 * np.median(derivatives)) * sigma)

    def transform_tape(self, tape: Tape) -> Tape:
        """Convert `tape` from an equation for y to one for the transformed target."""
        if self == IDENTITY:
            return tape
        return _wrap_tape(_wrap_tape(tape, self.scale, BRACKET, 1.0), 1.0, self.kind, self.exponent)

    def invert_tape(self, tape: Tape) -> Tape:
        """Convert `tape`, which may have unused nodes at its end, to a new tape of an equation for y."""
        tape = tape[: tape["end"][0]]
        return tape.copy() if self == IDENTITY else _wrap_tape(tape, 1 / self.scale, self.inverse, 1 / self.exponent)


IDENTITY = TargetTransform()
RECIPROCAL = TargetTransform(exponent=-1.0)
SQUARE = TargetTransform(exponent=2.0)
INVERSE_SQUARE = TargetTransform(exponent=-2.0)
SQUARE_ROOT = TargetTransform(exponent=0.5)
LOGARITHM = TargetTransform(LOG, EXP)


def list_transforms(scaled: ScaledProblem) -> list[TargetTransform]:
    """Return the transforms that are invertible on the target of `scaled`, with the more useful ones repeated."""
    radians_per_unit = abs(scaled.target_scale)
    sine, cosine = (
        TargetTransform(SIN, ASIN, scale=radians_per_unit),
        TargetTransform(COS, ACOS, scale=radians_per_unit),
    )
    angle, is_positive = scaled.y * radians_per_unit, scaled.y.min() > 0
    can_square = is_positive and np.abs(np.log(scaled.y)).max() < MAX_SQUARED_LOG_RANGE
    is_invertible = {
        IDENTITY: True,
        RECIPROCAL: (scaled.y != 0).all(),
        SQUARE: can_square,
        INVERSE_SQUARE: can_square,
        SQUARE_ROOT: is_positive,
        LOGARITHM: is_positive,
        sine: 0.5 < np.abs(angle).max() <= np.pi / 2,
        cosine: angle.min() >= 0 and 0.5 < angle.max() <= np.pi,
    }
    cycle = [RECIPROCAL, SQUARE, LOGARITHM, IDENTITY, INVERSE_SQUARE, sine]
    cycle += [RECIPROCAL, SQUARE, LOGARITHM, cosine, SQUARE_ROOT, IDENTITY]
    forbidden = scaled.sample.constraints.forbidden_operators if scaled.sample.constraints else 0
    return [
        transform for transform in cycle if is_invertible[transform] and not transform.inverse_operators & forbidden
    ]


def _wrap_tape(tape: Tape, coefficient: float, kind: int, exponent: float) -> Tape:
    """Return the tape of coefficient * kind(tape)**exponent."""
    end = len(tape) + 2
    wrapped = np.zeros(end, NODE)
    wrapped[2:] = tape
    wrapped["end"] += 2
    wrapped[:3] = [(1.0, BRACKET, 0, end, 0), (coefficient, TERM, 0, end, 1), (exponent, kind, 0, end, 0)]
    return wrapped
