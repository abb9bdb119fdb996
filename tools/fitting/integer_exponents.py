"""A power of a negative base is defined only at integer exponents, so these are enumerated and not fitted."""

from collections.abc import Mapping

from lawsmith.tools.data.problem import Problem
from lawsmith.tools.equation import Equation
from lawsmith.tools.equation.operators import EXP, LOG
from lawsmith.tools.equation.tape import walk_terms
from lawsmith.tools.fitting.variable_projection import list_named_constants

INTEGER_EXPONENTS = (2.0, 3.0, -1.0, -2.0)  # tried in addition to the start


def find_negative_base_exponents(template: Equation, problem: Problem, values: Mapping[str, float]) -> list[list[str]]:
    """Return the constants in each exponent of `template` whose base, at `values`, is negative in `problem`."""
    exponents = []
    # The tree represents a**b as exp(b*log(a)).
    factors = (factor for term in walk_terms(template.terms) for factor in term.factors)
    for power in (term for factor in factors if factor.kind == EXP for term in factor.argument):
        for logarithm in (factor for factor in power.factors if factor.kind == LOG):
            base = Equation.from_terms(logarithm.argument, template.variables, template.constants)
            if (base({**problem.inputs, **values}) < 0).any():
                exponent = power._replace(factors=tuple(factor for factor in power.factors if factor is not logarithm))
                exponents.append([template.constants[index] for index in list_named_constants((exponent,))])
    return exponents
