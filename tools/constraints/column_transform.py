"""The mapping from the user's columns to those that are searched, and its inverse."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from lawsmith.tools.array_types import Array
from lawsmith.tools.data.censoring import CensoredRows
from lawsmith.tools.equation import Equation, Factor, Term, parse
from lawsmith.tools.equation.operators import COS, SIN
from lawsmith.tools.equation.tape import Terms


@dataclass(frozen=True)
class ColumnTransform:
    """Stored with a run as `definitions`, so the field names are part of the result format."""

    variables: tuple[str, ...] = ()  # the user's inputs
    inputs: dict[str, str] = field(default_factory=dict)  # each added input, as an expression in `variables`
    scale: float = 1.0  # the searched target is scale*target + offset
    offset: float = 0.0
    wave: str | None = None  # sin or cos, if the other is forbidden

    def restore_equation(self, equation: Equation) -> Equation:
        """Return `equation`, which is over the searched columns, for the user's target over the user's inputs."""
        if self.inputs:
            equation = equation.substitute(self._parse_inputs(), self.variables)
        if (self.scale, self.offset) != (1, 0):
            equation = (equation - self.offset) / self.scale
        return self.rewrite_sinusoids(equation)

    def rewrite_sinusoids(self, equation: Equation) -> Equation:
        """Return `equation` with a forbidden sine or cosine replaced by the other, shifted by a quarter period."""
        if self.wave is None:
            return equation
        terms = _convert_sinusoids(equation.terms, SIN if self.wave == "sin" else COS)
        return Equation.from_terms(terms, equation.variables, equation.constants)

    def transform_inputs(self, columns: Mapping[str, Array]) -> dict[str, Array]:
        """Return `columns` with every added input that can be computed from them."""
        added = {
            name: definition(columns)
            for name, definition in self._parse_inputs().items()
            if columns.keys() >= set(definition.used_variables)
        }
        return {**columns, **added}

    def transform_censored_rows(self, rows: CensoredRows) -> CensoredRows:
        """Return `rows` in the searched columns."""
        return replace(rows, inputs=self.transform_inputs(rows.inputs), limits=self.scale * rows.limits + self.offset)

    def restore_target(self, values: Array) -> Array:
        """Return `values` of the searched target in the unit of the user's target."""
        return (values - self.offset) / self.scale

    def _parse_inputs(self) -> dict[str, Equation]:
        return {name: parse(text, self.variables) for name, text in self.inputs.items()}


def _convert_sinusoids(terms: Terms, kind: int) -> Terms:
    def convert_factor(factor: Factor) -> Factor:
        argument = _convert_sinusoids(factor.argument, kind)
        if factor.kind not in (SIN, COS):
            return factor._replace(argument=argument)
        phase_shift = 0.0 if factor.kind == kind else math.pi / 2 if kind == SIN else -math.pi / 2
        # Canonicalisation would reduce a phase that is marked as fitted, and so undo the conversion.
        argument = tuple(term._replace(free=term.free and bool(term.factors)) for term in argument)
        return factor._replace(kind=kind, argument=(*argument, Term(phase_shift)))

    return tuple(term._replace(factors=tuple(map(convert_factor, term.factors))) for term in terms)
