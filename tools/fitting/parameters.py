"""Templates with named constants, each of which is shared by all groups or has a value for each group."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from lawsmith.tools.array_types import Array, Indices, Mask
from lawsmith.tools.equation import Equation, Factor, Term
from lawsmith.tools.equation.equation import generate_unused_names
from lawsmith.tools.equation.operators import ABS, BRACKET, INPUT, LOG
from lawsmith.tools.equation.tape import Terms


@dataclass(frozen=True, eq=False)
class ParametricModel:
    templates: tuple[Equation, ...]  # one for each target
    values: Mapping[str, Array]  # one value for a shared constant, or else one for each group
    user_constants: frozenset[str] = frozenset()  # of the user's template: they keep their names and meanings
    bounds: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # of some of those, for every group
    proposal_text: str | None = None  # if the form was proposed, and not found by a search
    proposal_cost: float = 0.0  # its prior cost

    @staticmethod
    def from_equations(equations: Sequence[Equation]) -> "ParametricModel":
        """Return a model with a shared constant for each fitted number in `equations`."""
        names = generate_unused_names(equations[0].variables)
        templates, values = zip(*(equation.extract_constants(names) for equation in equations), strict=True)
        merged = {name: np.array([value]) for constants in values for name, value in constants.items()}
        return ParametricModel((), merged).replace_templates(templates)

    @staticmethod
    def from_values(template: Equation, values: Mapping[str, float]) -> "ParametricModel":
        """Return the model of one `template` whose constants are shared and have these `values`."""
        return ParametricModel((template,), {name: np.array([value]) for name, value in values.items()})

    @staticmethod
    def from_dict(fields: Mapping[str, Any]) -> "ParametricModel":
        """Restore a model from the `fields` of `to_dict`."""
        templates = tuple(map(Equation.from_dict, fields["templates"]))
        values = {name: np.array(value, dtype=float) for name, value in fields["values"]}
        bounds = {name: (low, high) for name, (low, high) in fields["bounds"].items()}
        return ParametricModel(templates, values, frozenset(fields["user_constants"]), bounds, *fields["proposal"])

    def to_dict(self) -> dict[str, Any]:
        """Return the model exactly, as JSON values."""
        return {
            "templates": [template.to_dict() for template in self.templates],
            "values": [[name, value.tolist()] for name, value in self.values.items()],
            "user_constants": sorted(self.user_constants),
            "bounds": dict(self.bounds),
            "proposal": [self.proposal_text, self.proposal_cost],
        }

    @property
    def per_group_names(self) -> list[str]:
        return [name for name, value in self.values.items() if len(value) > 1]

    @property
    def vector(self) -> Array:
        """All values, concatenated."""
        return np.concatenate([np.empty(0), *self.values.values()])

    @cached_property
    def vector_indices(self) -> dict[str, Indices]:
        """The indices of each constant's values in `vector`."""
        ends = np.cumsum([len(value) for value in self.values.values()], dtype=int)
        return {name: np.arange(end - len(self.values[name]), end) for name, end in zip(self.values, ends, strict=True)}

    def get_group_indices(self, group: int) -> Indices:
        """Return the index in `vector` of each constant of the group at index `group`."""
        return np.array([indices[group % len(indices)] for indices in self.vector_indices.values()], np.intp)

    def get_group_values(self, group: int) -> dict[str, float]:
        """Return the constants of the group at index `group`."""
        return {name: float(value[group % len(value)]) for name, value in self.values.items()}

    def get_row_values(self, group_indices: Indices) -> dict[str, Array]:
        """Return each constant as a scalar if it is shared, or else as a column for rows in `group_indices`."""
        return {name: value[group_indices if len(value) > 1 else 0] for name, value in self.values.items()}

    def get_equations(self, group: int = 0) -> list[Equation]:
        """Return each template with the constants of the group at index `group`."""
        values = self.get_group_values(group)
        return [template.substitute(values) for template in self.templates]

    def replace_templates(self, templates: Sequence[Equation]) -> "ParametricModel":
        """Return a model of `templates`, with the constants that they use."""
        values = {name: self.values[name] for template in templates for name in template.constants}
        return replace(self, templates=tuple(templates), values=values)

    def replace_value(self, name: str, value: Array) -> "ParametricModel":
        """Return the model with another `value`, shared or per group, for the constant `name`."""
        return replace(self, values={**self.values, name: value})

    def apply_step(self, step: Array) -> "ParametricModel":
        """Return the model with `step` added to `vector`, and each value clipped to its bounds."""
        values = {name: value + step[self.vector_indices[name]] for name, value in self.values.items()}
        values |= {name: np.clip(values[name], *interval) for name, interval in self.bounds.items() if name in values}
        return replace(self, values=values)

    def find_free_values(self, gradient: Array) -> Mask:
        """Return which values of `vector` can move against the loss's `gradient` without leaving their bounds."""
        is_free = np.ones(len(gradient), bool)
        for name in self.bounds.keys() & self.values.keys():
            (low, high), indices = self.bounds[name], self.vector_indices[name]
            is_free[indices] = np.where(gradient[indices] > 0, self.values[name] > low, self.values[name] < high)
        return is_free

    def resize_constants(self, group_count: int) -> "ParametricModel":
        """Return the model with `group_count` values for every constant."""
        return replace(self, values={name: np.resize(value, group_count) for name, value in self.values.items()})

    def renumber_constants(self) -> "ParametricModel":
        """Return the model with its constants numbered in the order in which they are printed."""
        words = [word for template in self.templates for word in re.findall(r"\w+", template.text())]
        unused_names = generate_unused_names((*self.templates[0].variables, *self.user_constants))
        new_names = {
            name: name if name in self.user_constants else next(unused_names)
            for name in sorted(self.values, key=words.index)
        }
        templates = tuple(
            replace(template, constants=tuple(new_names[name] for name in template.constants))
            for template in self.templates
        )
        return replace(self, templates=templates, values={new: self.values[old] for old, new in new_names.items()})


def free_constants(equation: Equation, fixed_offsets: Mapping[str, float] | None = None) -> Equation:
    """Return `equation` with every coefficient, and every exponent that is not a simple fraction, marked as fitted.

    `fixed_offsets` has, by input, the offset of a unit conversion, as in T + 273.15. Such a sum is not fitted.
    """
    offsets = {index: (fixed_offsets or {}).get(name, math.nan) for index, name in enumerate(equation.variables)}

    def free_terms(terms: Terms, parent_kind: int | None) -> Terms:
        if parent_kind in (BRACKET, LOG) and _is_unit_conversion(terms, offsets):
            return tuple(term._replace(free=False) for term in terms)
        # The scale of a bracket, or of a logarithm's argument, is redundant with the term outside.
        unit_terms = [term for term in terms if not term.free and abs(term.coefficient) == 1]
        fixed = unit_terms[0] if unit_terms and parent_kind in (BRACKET, ABS, LOG) else None
        return tuple(
            free_term(term if term is fixed else _factor_out_scales(term, offsets), term is not fixed) for term in terms
        )

    def free_term(term: Term, is_free: bool) -> Term:
        return term._replace(factors=tuple(map(free_factor, term.factors)), free=is_free)

    def free_factor(factor: Factor) -> Factor:
        is_simple = abs(6 * factor.exponent - round(6 * factor.exponent)) < 1e-9
        return factor._replace(argument=free_terms(factor.argument, factor.kind), free=factor.free or not is_simple)

    return Equation.from_terms(free_terms(equation.terms, None), equation.variables)


def _factor_out_scales(term: Term, offsets: Mapping[int, float]) -> Term:
    """Give each bracket of `term` a unit coefficient, since c0/(c1 + c2*x) has a constant too many."""
    coefficient, factors = term.coefficient, []
    for factor in term.factors:
        has_unit = any(not inner.free and abs(inner.coefficient) == 1 for inner in factor.argument)
        if factor.kind == BRACKET and not (has_unit or _is_unit_conversion(factor.argument, offsets)):
            scale = abs(
                (unit := next((inner for inner in factor.argument if inner.factors), factor.argument[0])).coefficient
            )
            if abs(factor.exponent * math.log10(scale)) < 100:
                argument = (
                    Term(inner.coefficient / scale, inner.factors, inner is not unit) for inner in factor.argument
                )
                coefficient, factor = coefficient * scale**factor.exponent, factor._replace(argument=tuple(argument))
        factors.append(factor)
    return Term(coefficient, tuple(factors), term.free)


def _is_unit_conversion(terms: Terms, offsets: Mapping[int, float]) -> bool:
    """Return whether `terms` are a multiple of an input plus its offset in `offsets`, which are by input index."""
    if sorted(len(term.factors) for term in terms) != [0, 1]:
        return False
    constant, scaled = sorted(terms, key=lambda term: len(term.factors))
    factor = scaled.factors[0]
    is_linear = (factor.kind, factor.exponent) == (INPUT, 1)
    return is_linear and math.isclose(constant.coefficient, offsets[factor.index] * scaled.coefficient)
