"""The prior over training templates: a mixture of the families of formula that are common in science.

To add a family, write a function from a `TermSampler` to terms and give it a weight in `_get_family_distribution`.
"""

from collections.abc import Callable
from functools import cache
from random import Random

from lawsmith.tools.equation import Equation, EquationError
from lawsmith.tools.equation import operators as op
from lawsmith.tools.equation.tape import Factor, Terms
from lawsmith.tools.solvers.neural.term_sampler import RESPONSE_CURVE, Categorical, TermSampler, make_factor
from lawsmith.tools.solvers.neural.tokens import MAX_INPUTS, Tokens, encode_template

Family = Callable[[TermSampler], Terms]

USED_INPUT_COUNT = Categorical({1: 24, 2: 26, 3: 16, 4: 12, 5: 8.5, 6: 5.5, 7: 3.2, 8: 2, 9: 1.6, 10: 1.2})
IRRELEVANT_INPUT_COUNT = Categorical({0: 86, 1: 8, 2: 3, 3: 2, 6: 1})
SUM_TERM_COUNT = Categorical({1: 15, 2: 40, 3: 25, 4: 13, 5: 5, 6: 2})
POLYNOMIAL_DEGREE = Categorical({2: 20, 3: 22, 4: 20, 5: 14, 6: 10, 7: 6, 8: 4, 9: 4})
RADIAL_EXPONENT = Categorical({-1: 40, 0.5: 25, -0.5: 20, -1.5: 10, -2: 5})

_VARIABLES = tuple(f"x{index}" for index in range(MAX_INPUTS))


def draw_input_indices(rng: Random) -> tuple[int, list[int]]:
    """Draw from `rng` a table's number of inputs, and the indices of those that its law may use."""
    used_count = USED_INPUT_COUNT(rng)
    input_count = min(used_count + IRRELEVANT_INPUT_COUNT(rng), MAX_INPUTS)
    return input_count, sorted(rng.sample(range(input_count), used_count))


def draw_law(rng: Random, input_count: int) -> Tokens:
    """Draw from `rng` a template over `input_count` inputs. It may leave some of them unused."""
    return _draw_encodable(rng, input_count, lambda sampler: _get_family_distribution(input_count)(rng)(sampler))


def draw_correction(rng: Random, input_count: int) -> Tokens:
    """Draw from `rng` a subproblem's template g(f, x), where f is the input with the index `input_count`."""
    return _draw_encodable(rng, input_count, _draw_correction_terms)


def _draw_encodable(rng: Random, input_count: int, family: Family) -> Tokens:
    while True:
        try:
            if tokens := encode_template(Equation.from_terms(family(TermSampler(rng, input_count)), _VARIABLES).terms):
                return tokens
        except EquationError:
            continue


@cache
def _get_family_distribution(input_count: int) -> Categorical[Family]:
    product_weight = min(16 + 7 * input_count, 55)
    return Categorical(
        {
            _draw_product: product_weight,
            _draw_sum: 75 - product_weight,
            _draw_polynomial_or_rational: {1: 30, 2: 17, 3: 5}.get(input_count, 0),
            _draw_separable_product: {1: 14, 2: 16, 3: 10, 4: 5}.get(input_count, 2),
            _draw_additive_model: 12 if input_count <= 3 else 5,
            _draw_superposition: 6 if input_count <= 2 else 2,
            _draw_radial_function: 0 if input_count == 1 else 6,
            _draw_function_of_combination: 0 if input_count == 1 else 9,
            _draw_variable_exponent: 0.5 if input_count == 1 else 3,
        }
    )


def _draw_product(sampler: TermSampler) -> Terms:
    """A power law times up to three brackets or functions."""
    count = sampler.rng.choices((0, 1, 2, 3), (1 + 2 * sampler.input_count, 45, 22, 3))[0]
    factors = [sampler.draw_compound_factor() for _ in range(count)] + sampler.draw_powers(0 if count else 1)
    return (sampler.make_term(*factors, *sampler.draw_remaining_powers()),)


def _draw_sum(sampler: TermSampler) -> Terms:
    count = SUM_TERM_COUNT(sampler.rng)
    terms = [sampler.draw_outer_term() for _ in range(count)]
    while sampler.unused_inputs and sampler.draw_bernoulli(0.8):
        terms.append(sampler.draw_outer_term())
    return (*terms, *_draw_offset(sampler, 1 if count == 1 else 0.35))


def _draw_polynomial_or_rational(sampler: TermSampler) -> Terms:
    """The usual approximations where there is no closed form."""
    inputs = sampler.unused_inputs[-3:]
    degree = POLYNOMIAL_DEGREE(sampler.rng) if len(inputs) == 1 else sampler.rng.randint(2, 6 - len(inputs))
    if sampler.draw_bernoulli(0.55):
        return sampler.draw_polynomial(degree, inputs)
    numerator, denominator = (sampler.draw_polynomial(sampler.rng.randint(1, min(degree, 6)), inputs) for _ in range(2))
    divisor = make_factor(op.BRACKET, sampler.make_term(), *denominator, exponent=-1)
    return (sampler.make_term(make_factor(op.BRACKET, *numerator), divisor),)


def _draw_separable_product(sampler: TermSampler) -> Terms:
    """A product of functions of one input each, such as an envelope times an oscillation."""
    count = max(sampler.input_count, 2) + sampler.rng.choices((0, 1, 2), (60, 30, 10))[0]
    factors = [sampler.draw_response_curve(sampler.draw_input()) for _ in range(count)]
    return (sampler.make_term(*factors), *_draw_offset(sampler, 0.25))


def _draw_additive_model(sampler: TermSampler) -> Terms:
    """A sum of main effects and pairwise interactions."""
    terms: Terms = ()
    while len(terms) < 2 or sampler.draw_bernoulli(0.8 if sampler.unused_inputs else 0.25):
        count = 1 + sampler.draw_bernoulli(0.4)
        terms += (sampler.make_term(*(sampler.draw_response_curve(sampler.draw_input()) for _ in range(count))),)
    return (*terms, *_draw_offset(sampler, 0.35))


def _draw_superposition(sampler: TermSampler) -> Terms:
    """Several components of one kind, such as decays, harmonics or peaks."""
    curve, count = RESPONSE_CURVE(sampler.rng), max(sampler.input_count, 2) + sampler.draw_bernoulli(0.25)
    terms = [sampler.make_term(sampler.draw_response_curve(sampler.draw_input(), curve)) for _ in range(count)]
    return (*terms, *_draw_offset(sampler, 0.35))


def _draw_radial_function(sampler: TermSampler) -> Terms:
    """A function of the squared distance from a fixed centre, or between two points whose coordinates are inputs."""
    squares = []
    is_between_points = sampler.input_count >= 4 and sampler.draw_bernoulli(0.5)
    for _ in range(sampler.rng.randint(2, min(sampler.input_count // (1 + is_between_points), 4))):
        x = Factor(op.INPUT, sampler.unused_inputs.pop())
        if is_between_points:
            other = Factor(op.INPUT, sampler.unused_inputs.pop())
            square = make_factor(op.BRACKET, sampler.make_term(x), sampler.make_term(other), exponent=2)
        else:
            square = sampler.draw_squared_deviation(x)
        squares.append(sampler.make_term(square))
    if sampler.draw_bernoulli(0.3):
        profile = make_factor(op.EXP, *squares)
    else:
        offset = _draw_offset(sampler, 0.2 if is_between_points else 0.7)
        profile = make_factor(op.BRACKET, *offset, *squares, exponent=RADIAL_EXPONENT(sampler.rng))
    return (sampler.make_term(profile, *sampler.draw_remaining_powers()), *_draw_offset(sampler, 0.15))


def _draw_function_of_combination(sampler: TermSampler) -> Terms:
    """Two functions of the same ratio, product or difference, as in a law of one dimensionless group."""
    combination = sampler.draw_combination()
    first, second = (sampler.draw_response_curve(combination) for _ in range(2))
    scale = sampler.draw_remaining_powers()
    if sampler.draw_bernoulli(0.5):
        return (sampler.make_term(first, second, *scale),)
    terms = (sampler.make_term(first), sampler.make_term(second), *_draw_offset(sampler, 0.3))
    return (sampler.make_term(make_factor(op.BRACKET, *terms), *scale),) if scale else terms


def _draw_variable_exponent(sampler: TermSampler) -> Terms:
    """base**x, which the canonical form writes as exp(x*log(base)), as in compound growth."""
    base = sampler.make_shifted(sampler.draw_input())[sampler.draw_bernoulli(0.6) :]
    power = make_factor(op.EXP, sampler.make_term(sampler.draw_input(), make_factor(op.LOG, *base)))
    if sampler.draw_bernoulli(0.2):
        power = make_factor(op.BRACKET, *sampler.make_shifted(power), exponent=sampler.rng.choice((1, -1)))
    return (sampler.make_term(power, *sampler.draw_remaining_powers()), *_draw_offset(sampler, 0.15))


def _draw_correction_terms(sampler: TermSampler) -> Terms:
    """An additive, a multiplicative or a nested correction of f."""
    f = Factor(op.INPUT, sampler.input_count)
    del sampler.unused_inputs[sampler.rng.randint(1, 3) :]
    correction, choice = sampler.draw_outer_term(), sampler.rng.random()
    if choice < 0.45:
        extra_terms = [sampler.draw_outer_term() for _ in range(sampler.draw_bernoulli(0.3))]
        terms = [sampler.make_term(f), correction, *extra_terms]
    elif choice < 0.8:
        terms = [sampler.make_term(f, *correction.factors), *[sampler.make_term(f)] * sampler.draw_bernoulli(0.4)]
    else:
        sampler.unused_inputs.append(f.index)
        terms = [sampler.make_term(sampler.draw_compound_factor(), *[f] * sampler.draw_bernoulli(0.5))]
    return (*terms, *_draw_offset(sampler, 0.25))


def _draw_offset(sampler: TermSampler, probability: float) -> Terms:
    return (sampler.make_term(),) * sampler.draw_bernoulli(probability)
