"""Random terms and factors: the building blocks of the template families in `prior`."""

import itertools
from collections.abc import Mapping, Sequence
from random import Random
from typing import Generic, TypeVar

from lawsmith.tools.equation import operators as op
from lawsmith.tools.equation.tape import Factor, Term, Terms

T = TypeVar("T")
FREE = 0.0  # in a distribution of exponents: a fitted exponent


class Categorical(Generic[T]):
    """A distribution over the keys of `weights`. Call it to draw one."""

    def __init__(self, weights: Mapping[T, float]) -> None:
        self._values, self._cumulative_weights = list(weights), list(itertools.accumulate(weights.values()))

    def __call__(self, rng: Random) -> T:
        return rng.choices(self._values, cum_weights=self._cumulative_weights)[0]


INPUT_EXPONENT = Categorical(
    {1: 55, 2: 15, -1: 14, -2: 3.5, 3: 3.5, 0.5: 3, FREE: 3, -0.5: 1, 4: 1, -3: 0.8, 1.5: 0.4, 5: 0.3}
)
ARGUMENT_EXPONENT = Categorical({1: 72, -1: 13, 2: 11, 0.5: 1.5, FREE: 1, 3: 1, -2: 0.5})  # inside a function
BRACKET_EXPONENT = Categorical({-1: 38, 1: 14, 2: 14, 0.5: 12, -0.5: 9, -2: 5, FREE: 4, 3: 1.5, -1.5: 1.5, 1.5: 0.5})
FUNCTION_EXPONENT = Categorical({1: 82, 2: 9, -1: 5, -2: 1.5, 3: 1.5, 0.5: 1})
SHIFTED_EXPONENT = Categorical({1: 40, -1: 25, 2: 15, 3: 5, -2: 4, 0.5: 4, FREE: 4, 4: 2, -0.5: 1})
FACTOR_KIND = Categorical(
    {op.BRACKET: 38, op.EXP: 17, op.SIN: 17, op.COS: 12, op.LOG: 9, op.TANH: 2.5, op.ABS: 1, op.TAN: 1}
    | {op.ATAN: 0.7, op.ASIN: 0.7, op.SINH: 0.5, op.COSH: 0.5, op.ACOS: 0.2}
)
RESPONSE_CURVE = Categorical(
    {"power": 14, "shifted power": 20, "sinusoid": 24, "exponential": 11, "gaussian": 8, "lorentzian": 7}
    | {"logarithm": 5, "sigmoid": 4, "offset function": 7}
)
OFFSET_PROBABILITY = {op.BRACKET: 0.6, op.LOG: 0.5, op.EXP: 0, op.COS: 0}  # of a constant term in the argument
DEFAULT_OFFSET_PROBABILITY = 0.2
NESTING_PROBABILITY = (0.25, 0.06)  # by depth: that a term of an argument holds a function of its own


def make_factor(kind: int, *argument: Term, exponent: float = 1) -> Factor:
    """Return the bracket or function `kind` of the sum `argument`, raised to `exponent`."""
    return Factor(kind, exponent=exponent, argument=argument)


class TermSampler:
    """Draws the parts of one template over `input_count` inputs.

    Inputs are drawn mostly without replacement, since a law usually names each one once or twice.
    """

    def __init__(self, rng: Random, input_count: int) -> None:
        self.rng, self.input_count = rng, input_count
        self.unused_inputs = rng.sample(range(input_count), input_count)

    def draw_bernoulli(self, probability: float) -> bool:
        """Return True with this `probability`."""
        return self.rng.random() < probability

    def make_term(self, *factors: Factor) -> Term:
        """Return the product of `factors`, or a constant term if there are none."""
        # The real coefficient is drawn later. This one keeps terms from cancelling, and a sine from becoming a cosine.
        return Term(self.rng.uniform(0.1, 0.3), factors, True)

    def make_shifted(self, factor: Factor) -> Terms:
        """Return the sum c + `factor`."""
        return self.make_term(), self.make_term(factor)

    def apply_exponent(self, factor: Factor, exponent: float) -> Factor:
        """Return `factor` to the power `exponent`. FREE gives a fitted exponent with a random value."""
        return factor._replace(exponent=exponent or self.rng.uniform(0.6, 0.9), free=exponent == FREE)

    def draw_input(self) -> Factor:
        takes_unused = self.unused_inputs and self.draw_bernoulli(0.88)
        return Factor(op.INPUT, self.unused_inputs.pop() if takes_unused else self.rng.randrange(self.input_count))

    def draw_power(self, exponents: Categorical[float] = INPUT_EXPONENT) -> Factor:
        """Draw an input to a power from `exponents`."""
        return self.apply_exponent(self.draw_input(), exponents(self.rng))

    def draw_powers(self, min_count: int, exponents: Categorical[float] = INPUT_EXPONENT) -> list[Factor]:
        """Draw at least `min_count` inputs, each to a power from `exponents`."""
        continue_probability = min(0.08 + 0.12 * len(self.unused_inputs), 0.55) if self.input_count > 1 else 0
        factors = [self.draw_power(exponents) for _ in range(min_count)]
        while self.draw_bernoulli(continue_probability if factors else 0.45):
            factors.append(self.draw_power(exponents))
        return factors

    def draw_remaining_powers(self) -> list[Factor]:
        """Draw powers until every input has been used."""
        factors = []
        while self.unused_inputs:
            factors.append(self.draw_power())
        return factors

    def draw_argument_term(self, kind: int, depth: int) -> Term:
        """Draw one term of the argument of a bracket or function `kind` at nesting `depth`."""
        scale = 1 if kind == op.BRACKET else 0.35
        if depth < len(NESTING_PROBABILITY) and self.draw_bernoulli(scale * NESTING_PROBABILITY[depth]):
            nested = self.draw_compound_factor(depth + 1)
            return self.make_term(nested, *(self.draw_powers(0) if self.draw_bernoulli(0.6) else ()))
        if kind > op.LOG and self.draw_bernoulli(0.5):  # an angle is usually a single quantity
            return self.make_term(self.draw_power(ARGUMENT_EXPONENT))
        return self.make_term(
            *self.draw_powers(1, INPUT_EXPONENT if kind in (op.BRACKET, op.LOG) else ARGUMENT_EXPONENT)
        )

    def draw_square(self) -> Term:
        """Draw the square of a difference, of a ratio or of one input."""
        x, choice = self.draw_input(), self.rng.random()
        if choice < 0.4:
            other = self.make_term(self.draw_input()) if self.unused_inputs else self.make_term()
            return self.make_term(make_factor(op.BRACKET, self.make_term(x), other, exponent=2))
        divisors = [self.draw_input()._replace(exponent=-2)] if choice < 0.7 and self.unused_inputs else []
        return self.make_term(x._replace(exponent=2), *divisors)

    def draw_compound_factor(self, depth: int = 0) -> Factor:
        """Draw a bracket or a function of a random sum, at the nesting `depth`."""
        kind = FACTOR_KIND(self.rng)
        has_offset = self.draw_bernoulli(OFFSET_PROBABILITY.get(kind, DEFAULT_OFFSET_PROBABILITY))
        term_count = 2 - has_offset if kind == op.BRACKET else 1
        while self.draw_bernoulli(0.2 if kind == op.BRACKET else 0.13):
            term_count += 1
        uses_squares = not depth and kind in (op.BRACKET, op.EXP) and self.draw_bernoulli(0.2)
        terms = [
            self.draw_square() if uses_squares else self.draw_argument_term(kind, depth) for _ in range(term_count)
        ]
        exponent = 1 if kind == op.EXP else (BRACKET_EXPONENT if kind == op.BRACKET else FUNCTION_EXPONENT)(self.rng)
        return self.apply_exponent(make_factor(kind, *[self.make_term()] * has_offset, *terms), exponent)

    def draw_outer_term(self) -> Term:
        """Draw one term of the outermost sum."""
        if self.draw_bernoulli(0.5):
            return self.make_term(*self.draw_powers(1))
        factors = [self.draw_compound_factor() for _ in range(1 + self.draw_bernoulli(0.2))]
        return self.make_term(*factors, *(self.draw_powers(0) if self.draw_bernoulli(0.7) else ()))

    def draw_response_curve(self, x: Factor, curve: str | None = None) -> Factor:
        """Draw a common function of the single factor `x`. `curve` is a value of RESPONSE_CURVE, by default random."""
        match curve or RESPONSE_CURVE(self.rng):
            case "power":
                return self.apply_exponent(x, INPUT_EXPONENT(self.rng))
            case "shifted power":
                return self.apply_exponent(make_factor(op.BRACKET, *self.make_shifted(x)), SHIFTED_EXPONENT(self.rng))
            case "sinusoid":
                if self.draw_bernoulli(0.3):
                    return make_factor(op.SIN, *self.make_shifted(x))
                angle = self.make_term(x._replace(exponent=self.rng.choices((1, 2, 3), (86, 12, 2))[0]))
                return make_factor(self.rng.choice((op.SIN, op.COS)), angle, exponent=1 + self.draw_bernoulli(0.1))
            case "exponential":
                return make_factor(op.EXP, self.make_term(self.apply_exponent(x, ARGUMENT_EXPONENT(self.rng))))
            case "gaussian":
                return make_factor(op.EXP, self.make_term(self.draw_squared_deviation(x)))
            case "lorentzian":
                return make_factor(op.BRACKET, *self.make_shifted(self.draw_squared_deviation(x)), exponent=-1)
            case "logarithm":
                argument = self.make_shifted(x._replace(exponent=1 + self.draw_bernoulli(0.3)))
                return make_factor(op.LOG, *argument[self.draw_bernoulli(0.3) :])
            case "sigmoid":
                return make_factor(op.TANH, *self.make_shifted(x)[self.draw_bernoulli(0.4) :])
            case _:
                function = make_factor(self.rng.choice((op.EXP, op.EXP, op.SIN, op.COS)), self.make_term(x))
                return make_factor(op.BRACKET, *self.make_shifted(function), exponent=self.rng.choice((1, 1, -1)))

    def draw_squared_deviation(self, x: Factor) -> Factor:
        """Draw (`x` - centre)**2, where the centre is sometimes 0."""
        return (x if self.draw_bernoulli(0.25) else make_factor(op.BRACKET, *self.make_shifted(x)))._replace(exponent=2)

    def draw_combination(self) -> Factor:
        """Draw a difference, product or ratio of two inputs, as a bracket."""
        first, second = self.draw_input(), self.draw_input()
        if self.draw_bernoulli(0.45):
            return make_factor(op.BRACKET, self.make_term(first), self.make_term(second))
        return make_factor(op.BRACKET, self.make_term(first, second._replace(exponent=self.rng.choice((1, -1, -1)))))

    def draw_polynomial(self, degree: int, inputs: Sequence[int]) -> Terms:
        """Draw a sparse polynomial of `degree` in the inputs with the indices `inputs`."""
        density = self.rng.choice((0.5, 0.8, 1.0)) if len(inputs) == 1 else self.rng.uniform(0.2, 0.8)
        has_cross_terms = self.draw_bernoulli(0.45)
        monomials = [
            monomial
            for order in range(degree + 1)
            for monomial in itertools.combinations_with_replacement(inputs, order)
            if (has_cross_terms or len(set(monomial)) < 2) and self.draw_bernoulli(density if monomial else 0.5)
        ]
        monomials.append((self.rng.choice(inputs),) * degree)
        return tuple(self.make_term(*(Factor(op.INPUT, index) for index in monomial)) for monomial in monomials)
