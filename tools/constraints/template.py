"""A template with placeholders, such as a*exp(-b*t) + f(x), and the bindings that an equation of that form implies."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from lawsmith.tools.constraints.checks import CONSTRAINT_CHECK, check_constraints
from lawsmith.tools.equation.equation import Equation
from lawsmith.tools.equation.operators import BRACKET, EXP, INPUT, NAMED, TERM
from lawsmith.tools.equation.tape import Factor, Term, Terms, walk_terms


@dataclass(frozen=True, eq=False)
class PlaceholderTemplate:
    template: Equation  # in which each placeholder is a named constant
    placeholders: Mapping[str, tuple[str, ...]]  # name -> the inputs that its binding may use
    start: Mapping[str, float]
    bounds: Mapping[str, tuple[float | None, float | None]]

    @cached_property
    def constants(self) -> tuple[str, ...]:
        return tuple(name for name in self.template.constants if name not in self.placeholders)

    @cached_property
    def pattern(self) -> Equation:
        """The template with numbers for its constants. The numbers are distinct, so that no terms cancel."""
        return self.template.substitute({name: (2 + index) ** -0.7 for index, name in enumerate(self.constants)})

    def is_within_bounds(self, values: Mapping[str, float]) -> bool:
        """Return whether each of the constants' `values` is within its bounds."""
        limits = ((value, *self.bounds.get(name, (None, None))) for name, value in values.items())
        return all((low is None or low <= value) and (high is None or value <= high) for value, low, high in limits)

    def write_check_record(self, check: Any, variables: Sequence[str]) -> None:
        """Write the pattern, over `variables`, into the CONSTRAINT_CHECK record `check`."""
        pattern = self.pattern.substitute({}, variables)
        check["pattern"][: len(pattern.tape)] = pattern.tape
        for bit, placeholder in enumerate(pattern.constants):
            check["input_placeholders"][[variables.index(name) for name in self.placeholders[placeholder]]] |= 1 << bit

    def match_placeholders(self, equation: Equation) -> dict[str, Equation] | None:
        """Return each placeholder's binding in `equation`, with unfitted outer coefficients; None if there is none."""
        checks, variables = np.zeros(1, CONSTRAINT_CHECK), equation.variables
        self.write_check_record(checks[0], variables)
        if not check_constraints(checks, equation.tape, np.zeros(0)):
            return None
        names = self.pattern.substitute({}, variables).constants
        subtrees: dict[str, list[Term | Factor]] = {name: [] for name in names}
        for placeholder_mask, subtree in _find_unmatched_subtrees(equation.terms, 1, checks[0]):
            lowest_bit = (placeholder_mask & -placeholder_mask).bit_length() - 1
            subtrees[names[lowest_bit]].append(subtree)
        return {
            name: Equation.from_terms(self._build_binding(name, subtrees[name], variables), variables) for name in names
        }

    def _build_binding(self, placeholder: str, subtrees: Sequence[Term | Factor], variables: Sequence[str]) -> Terms:
        """Return the expression that `placeholder` stands for, given the unmatched `subtrees` assigned to it."""
        template = self.template.substitute({}, variables)
        placeholder_index, root = template.constants.index(placeholder), Factor(BRACKET, argument=template.terms)
        parent, term, occurrence = next(
            (parent, term, factor)
            for parent in (root, *(factor for term in walk_terms(template.terms) for factor in term.factors))
            for term in parent.argument
            for factor in term.factors
            if (factor.kind, factor.index) == (NAMED, placeholder_index)
        )
        named = [template.constants[factor.index] for factor in term.factors if factor.kind == NAMED]
        # Otherwise a constant or another placeholder in the same product carries the scale.
        has_scale = named[0] == placeholder and self.placeholders.keys() >= set(named)
        if occurrence.exponent != 1 or len(named) < len(term.factors) or len(self.placeholders.keys() & named) > 1:
            factors = tuple(node if isinstance(node, Factor) else Factor(EXP, argument=(node,)) for node in subtrees)
            return (Term(1.0, (Factor(BRACKET, 0, 1 / occurrence.exponent, False, (Term(1.0, factors),)),), has_scale),)
        # The search also fits the template's own numbers. A binding that can hold such a term absorbs the difference.
        allowed_inputs = {variables.index(name) for name in self.placeholders[placeholder]}
        terms = [node for node in subtrees if isinstance(node, Term)]
        terms += [sibling for sibling in parent.argument if _uses_only_inputs(sibling, allowed_inputs)]
        if parent.kind == EXP and len(template.constants) == len(self.placeholders):  # no constant carries the scale
            terms.append(Term(1.0))
        return tuple(addend._replace(free=has_scale or index > 0) for index, addend in enumerate(terms))


def _uses_only_inputs(term: Term, input_indices: set[int]) -> bool:
    leaves = (factor for inner in walk_terms((term,)) for factor in inner.factors if factor.kind < BRACKET)
    return all(leaf.kind == INPUT and leaf.index in input_indices for leaf in leaves)


def _find_unmatched_subtrees(
    nodes: Sequence[Term | Factor], tape_index: int, check: Any
) -> Iterator[tuple[int, Term | Factor]]:
    """Yield each term and factor that the pattern did not match, with the mask of the placeholders that can hold it."""
    for node in nodes:
        placeholder_mask, matched_index = int(check["node_placeholders"][tape_index]), check["matched_node"][tape_index]
        expected, children = check["pattern"][matched_index], _get_children(node)
        if not matched_index:
            yield placeholder_mask, node
        elif expected["kind"] == TERM or children:
            yield from _find_unmatched_subtrees(children, tape_index + 1, check)
        elif isinstance(node, Factor) and not expected["free"] and (node.free or node.exponent != expected["value"]):
            yield placeholder_mask, node._replace(exponent=node.exponent - float(expected["value"]))
        tape_index += _count_nodes(node)


def _get_children(node: Term | Factor) -> Sequence[Term | Factor]:
    return node.factors if isinstance(node, Term) else node.argument


def _count_nodes(node: Term | Factor) -> int:
    return 1 + sum(map(_count_nodes, _get_children(node)))
