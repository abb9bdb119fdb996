"""Where an equation becomes infinite."""

from lawsmith.tools.equation import Equation, Factor, Term
from lawsmith.tools.equation.operators import ABS, BRACKET, COS, EXP, LOG, TAN
from lawsmith.tools.equation.tape import Terms, walk_terms


def find_divisors(equation: Equation) -> list[Equation]:
    """Return the expressions in the inputs that change sign at a pole of `equation`."""
    sums: list[Terms] = []
    for factor in (factor for term in walk_terms(equation.terms) for factor in term.factors):
        if factor.kind == TAN:
            sums.append((Term(1.0, (Factor(COS, argument=factor.argument),)),))
        if factor.kind == LOG or (factor.exponent < 0 and factor.kind in (BRACKET, ABS)):
            sums.append(factor.argument)
        if factor.exponent < 0 and factor.kind not in (BRACKET, ABS, EXP):
            sums.append((Term(1.0, (factor._replace(exponent=1.0, free=False),)),))
    divisors = (Equation.from_terms(terms, equation.variables, equation.constants) for terms in sums)
    return [divisor for divisor in dict.fromkeys(divisors) if divisor.used_variables]
