"""Format an equation as a Python expression. Every other export is derived from this text."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from lawsmith.tools.equation.operators import (
    ARGUMENT_MARKERS,
    BRACKET,
    EXP,
    INPUT,
    LOG,
    MAX,
    MIN,
    NAMED,
    OPERATORS,
    RAMP,
    WHERE,
)
from lawsmith.tools.equation.tape import Factor, Term, Terms, split_arguments, walk_terms

MAX_EXPONENT_DENOMINATOR = 12  # of an exponent that is shown as a fraction
MIN_SCIENTIFIC_NOTATION = 1e6  # larger numbers are not written as integers


@dataclass(frozen=True)
class TextFormatter:
    """Formats expression trees over the given names, with numbers in full or to `digits` significant digits."""

    variables: Sequence[str]
    constants: Sequence[str]
    digits: int | None = None

    def format_sum(self, terms: Terms) -> str:
        """Return the text of `terms`: positive terms first, then by number of factors, with any offset last."""

        def get_sort_key(formatted: tuple[Term, str]) -> tuple[bool, bool, int, list[tuple[int, int, float]]]:
            term = formatted[0]
            is_offset = not term.factors and abs(term.coefficient) != 1
            factors = [(factor.kind, factor.index, abs(factor.exponent)) for factor in term.factors]
            return term.coefficient < 0, is_offset, len(factors), factors

        ordered = sorted(self._format_terms(terms), key=get_sort_key)
        text = "".join((" - " if term.coefficient < 0 else " + ") + text for term, text in ordered)
        return "0" if not text else text[3:] if text[1] == "+" else "-" + text[3:]

    def _format_terms(self, terms: Terms) -> list[tuple[Term, str]]:
        """Return each term with its unsigned text. The tree holds max(a, b) as b + max(a - b, 0); those terms merge."""
        for term in terms:
            if len(term.factors) != 1 or term.factors[0].kind != RAMP or term.factors[0].exponent != 1:
                continue
            argument = _scale_terms(term.factors[0].argument, term.coefficient, term.free)
            pairs = [
                (outer, inner)
                for outer in terms
                for inner in argument
                if outer.factors == inner.factors and math.isclose(outer.coefficient, -inner.coefficient, rel_tol=1e-12)
            ]
            if pairs:
                b, cancelled = zip(*pairs, strict=True)
                a = tuple(inner for inner in argument if inner not in cancelled)
                text = f"{'max' if term.coefficient > 0 else 'min'}({self.format_sum(a)}, {self.format_sum(b)})"
                remaining = tuple(other for other in terms if other is not term and other not in b)
                return [(term._replace(coefficient=1.0), text), *self._format_terms(remaining)]
        return [self._format_product(term) for term in terms]

    def _format_product(self, term: Term) -> tuple[Term, str]:
        """Return the term with the coefficient that is displayed, and its unsigned text."""
        numerator: list[str] = []
        denominator: list[str] = []
        for factor in _merge_roots([factor for factor in term.factors if factor.kind not in ARGUMENT_MARKERS]):
            text = self._format_factor(factor)
            if factor.kind in (MIN, MAX) and factor.exponent == 1:
                scale, text = self._format_clamp(factor)
                term = _scale_terms((term,), scale)[0]
            (denominator if factor.exponent < 0 else numerator).append(text)
        coefficient = self._format_number(abs(term.coefficient), term.free)
        if float(coefficient) != 1:
            numerator.insert(0, coefficient)
        text = "*".join(numerator) or "1"
        if denominator:
            text += f"/{denominator[0]}" if len(denominator) == 1 else f"/({'*'.join(denominator)})"
        return term, text

    def _format_clamp(self, factor: Factor) -> tuple[float, str]:
        """Return min(x/8, 1) as the scale 1/8 and the text min(x, 8)."""
        leading_term = next((term for term in factor.argument if term.factors), Term(1.0))
        scale = leading_term.coefficient
        name = "min" if (factor.kind == MIN) == (scale > 0) else "max"
        bound = (Term(_drop_last_digit(1 / scale), (), leading_term.free),)
        return scale, f"{name}({self.format_sum(_scale_terms(factor.argument, 1 / scale))}, {self.format_sum(bound)})"

    def _format_factor(self, factor: Factor) -> str:
        """Return the text of `factor` without the sign of its exponent."""
        exponent = abs(factor.exponent)
        if factor.kind == EXP:
            return self._format_exponential(factor.argument)
        if factor.kind == INPUT:
            base = self.variables[factor.index]
        elif factor.kind == NAMED:
            base = self.constants[factor.index]
        elif factor.kind == BRACKET:
            base = f"({self.format_sum(factor.argument)})"
        elif OPERATORS[factor.kind].arity == 3:
            first, second, third = split_arguments(factor.argument)
            leading = self._format_comparison(first) if factor.kind == WHERE else self.format_sum(first)
            base = f"{OPERATORS[factor.kind].name}({leading}, {self.format_sum(second)}, {self.format_sum(third)})"
        else:
            operator = OPERATORS[factor.kind]
            second_argument = "" if operator.bound is None else f", {operator.bound:g}"
            base = f"{operator.name}({self.format_sum(factor.argument)}{second_argument})"
        if exponent == 0.5:
            return f"sqrt{base}" if factor.kind == BRACKET else f"sqrt({base})"
        return base if exponent == 1 else f"{base}**{self._format_exponent(exponent, factor.free)}"

    def _format_comparison(self, terms: Terms) -> str:
        """Return the text of `terms` > 0, with the negative terms on the other side, and the inputs on the left."""
        larger = tuple(term for term in terms if term.coefficient > 0)
        smaller = tuple(term._replace(coefficient=-term.coefficient) for term in terms if term.coefficient < 0)
        if any(factor.kind == INPUT for term in walk_terms(larger) for factor in term.factors):
            return f"{self.format_sum(larger)} > {self.format_sum(smaller)}"
        return f"{self.format_sum(smaller)} < {self.format_sum(larger)}"

    def _format_exponential(self, argument: Terms) -> str:
        """Return the text of exp(`argument`). The tree holds a**b as exp(b*log(a)); such terms become powers."""
        factor_texts, remaining = [], []
        for term in argument:
            logarithm = next((factor for factor in term.factors if factor.kind == LOG and factor.exponent == 1), None)
            if logarithm is None:
                remaining.append(term)
                continue
            exponent = term._replace(factors=tuple(factor for factor in term.factors if factor is not logarithm))
            single = exponent.factors[0] if exponent.coefficient == 1 and len(exponent.factors) == 1 else None
            exponent_terms = (
                single.argument if single and (single.kind, single.exponent) == (BRACKET, 1) else (exponent,)
            )
            factor_texts.append(f"{self._format_operand(logarithm.argument)}**{self._format_operand(exponent_terms)}")
        return "*".join(factor_texts + ([f"exp({self.format_sum(tuple(remaining))})"] if remaining else []))

    def _format_operand(self, terms: Terms) -> str:
        text = self.format_sum(terms)
        return text if text.isidentifier() else f"({text})"

    def _format_exponent(self, value: float, free: bool) -> str:
        if not free and not (2 * value).is_integer():
            fraction = Fraction(value).limit_denominator(MAX_EXPONENT_DENOMINATOR)
            if float(fraction) == value:
                return f"({fraction})"
        return self._format_number(value, free)

    def _format_number(self, value: float, free: bool) -> str:
        """In full, a fitted number has a point or an exponent, which distinguishes it from an integer of the form."""
        if self.digits is not None:
            rounded = f"{value:.{self.digits}g}"
            value = float(rounded)
            if value >= MIN_SCIENTIFIC_NOTATION and "e" in rounded:
                return rounded
            free = False  # 365.0 would imply a digit that was dropped
        return str(int(value)) if not free and value.is_integer() and value < MIN_SCIENTIFIC_NOTATION else repr(value)


def _merge_roots(factors: Sequence[Factor]) -> list[Factor]:
    """Replace sqrt(a)*sqrt(b)/sqrt(c) by sqrt(a*b/c)."""
    merged: list[Factor] = []
    roots: dict[float, list[Factor]] = defaultdict(list)
    for factor in factors:
        (roots[abs(factor.exponent)] if 0 < abs(factor.exponent) < 1 and not factor.free else merged).append(factor)
    for magnitude, group in roots.items():
        exponent = magnitude if any(factor.exponent > 0 for factor in group) else -magnitude
        radicand = tuple(factor._replace(exponent=factor.exponent / exponent) for factor in group)
        merged.append(group[0] if len(group) == 1 else Factor(BRACKET, 0, exponent, False, (Term(1.0, radicand),)))
    return merged


def _drop_last_digit(value: float) -> float:
    """Round to 15 digits, which removes the rounding error of a division followed by a multiplication."""
    return float(f"{value:.15g}")


def _scale_terms(terms: Terms, scale: float, free: bool = False) -> Terms:
    return tuple(Term(_drop_last_digit(term.coefficient * scale), term.factors, term.free or free) for term in terms)
