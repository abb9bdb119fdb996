"""The equation: an immutable tree in canonical form."""

import ast
import itertools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.equation.builder import (
    EquationError,
    ExpressionBuilder,
    make_size_error,
    make_undefined_error,
    rebuild_expression,
)
from lawsmith.tools.equation.canonical_form import HEAP, canonicalize_tape
from lawsmith.tools.equation.export import callables, markup
from lawsmith.tools.equation.export.text import TextFormatter
from lawsmith.tools.equation.operators import BRACKET, INPUT, NAMED
from lawsmith.tools.equation.syntax import parse_expression
from lawsmith.tools.equation.tape import (
    MAX_INPUTS,
    MAX_NODES,
    NODE,
    Factor,
    Term,
    Terms,
    decode_tape,
    encode_tape,
    walk_terms,
)
from lawsmith.tools.runtime.jit import ScratchBuffer, Tape

_heap = ScratchBuffer(HEAP)
_canonical_tape = ScratchBuffer(NODE, MAX_NODES)


def generate_unused_names(taken: Sequence[str], stem: str = "c") -> Iterator[str]:
    """Yield `stem` followed by 0, 1, ..., skipping any name that is in `taken`, ignoring case."""
    folded = {name.casefold() for name in taken}
    return (name for number in itertools.count() if (name := f"{stem}{number}") not in folded)


def choose_unused_name(stem: str, taken: Sequence[str]) -> str:
    """Return `stem` if it is not in `taken`, and otherwise `stem` followed by a number."""
    return stem if stem not in taken else next(generate_unused_names(taken, stem))


@dataclass(frozen=True)
class Equation:
    """A sum of terms over `variables`. It is a template if it has named `constants`."""

    nodes: bytes
    variables: tuple[str, ...]
    constants: tuple[str, ...]
    complexity: int = field(compare=False)
    structure_hash: int = field(compare=False)  # ignores fitted numbers

    @staticmethod
    def from_tape(tape: Tape, variables: Sequence[str], constants: Sequence[str] = ()) -> "Equation":
        """Return the canonical form of `tape`, whose leaves index `variables` and `constants`."""
        if len(variables) > MAX_INPUTS:
            raise EquationError(f"An equation can have at most {MAX_INPUTS} variables.", "size")
        try:
            length, complexity, structure_hash = canonicalize_tape(_heap.array, tape, _canonical_tape.array)
        except MemoryError:
            raise make_size_error() from None
        if not length:
            raise make_size_error()
        out = _canonical_tape.array[:length]
        if not np.isfinite(out["value"]).all():
            raise make_undefined_error()
        if constants:
            is_named = out["kind"] == NAMED
            used = sorted(set(out["index"][is_named].tolist()))
            if len(used) < len(constants):  # some have cancelled, or were never used
                out["index"][is_named] = np.searchsorted(used, out["index"][is_named])
                return Equation.from_tape(out.copy(), variables, [constants[index] for index in used])
        return Equation(out.tobytes(), tuple(variables), tuple(constants), complexity, structure_hash)

    @staticmethod
    def from_terms(terms: Terms, variables: Sequence[str], constants: Sequence[str] = ()) -> "Equation":
        """Return the canonical form of `terms`, whose leaves index `variables` and `constants`."""
        return Equation.from_tape(encode_tape(terms), variables, constants)

    @staticmethod
    def from_dict(fields: Mapping[str, Any]) -> "Equation":
        """Return the equation whose `to_dict` gave `fields`."""
        nodes, variables, constants = bytes.fromhex(fields["nodes"]), fields["variables"], fields["constants"]
        return Equation(nodes, tuple(variables), tuple(constants), fields["complexity"], fields["structure_hash"])

    def to_dict(self) -> dict[str, Any]:
        """Return an exact, JSON-serializable representation for checkpoints. Only the same version can read it."""
        return asdict(self) | {"nodes": self.nodes.hex()}

    @property
    def tape(self) -> Tape:
        return np.frombuffer(bytearray(self.nodes), NODE)

    @cached_property
    def terms(self) -> Terms:
        return decode_tape(self.tape)

    @cached_property
    def used_variables(self) -> tuple[str, ...]:
        """The variables that occur in the equation."""
        tape = self.tape
        return tuple(self.variables[index] for index in sorted(set(tape["index"][tape["kind"] == INPUT].tolist())))

    def text(self, digits: int | None = None) -> str:
        """Return a Python expression, with numbers rounded to `digits` significant digits, or in full."""
        return TextFormatter(self.variables, self.constants, digits).format_sum(self.terms)

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"Equation({self.text()!r})"

    @cached_property
    def syntax_tree(self) -> ast.expr:
        return parse_expression(self.text())

    def __call__(self, columns: Mapping[str, Any]) -> Array:
        """Evaluate the printed text on `columns` with NumPy. Where it is undefined, the value is NaN or infinite."""
        return callables.evaluate_with_numpy(self.syntax_tree, columns)

    def to_numpy(self) -> Callable[..., Array]:
        """Return a function of the variables and then the named constants, by position or by name."""
        names = self.variables + self.constants
        return lambda *values, **named: self(dict(zip(names, values, strict=False)) | named)

    def to_sympy(self, digits: int | None = None) -> Any:
        """Return a SymPy expression, with numbers rounded to `digits` significant digits, or in full."""
        return callables.convert_to_sympy(parse_expression(self.text(digits)))

    def to_torch(self) -> Any:
        """Return a module whose parameters are the named constants, starting at 1, and the printed decimal numbers."""
        return callables.convert_to_torch(self.syntax_tree, self.variables, self.constants)

    def latex(self, digits: int | None = None) -> str:
        """Return LaTeX, with numbers rounded to `digits` significant digits."""
        return markup.format_latex(self.text(digits))

    def to_template(self) -> "Equation":
        """Return the same form with a named constant for each fitted number."""
        return self.extract_constants()[0]

    def fix_numbers(self) -> "Equation":
        """Return the equation with no number marked as fitted, as if the user had typed it."""
        tape = self.tape
        tape["free"] = False
        return Equation.from_tape(tape, self.variables, self.constants)

    def extract_constants(self, names: Iterator[str] | None = None) -> tuple["Equation", dict[str, float]]:
        """Return the template, with new constants from `names`, and their magnitudes. The signs stay in the form."""
        values: dict[str, float] = {}
        unused_names = names or generate_unused_names(self.variables + self.constants)

        def add_constant(value: float) -> ExpressionBuilder:
            values[next(unused_names)] = abs(value)
            leaf = ExpressionBuilder.from_leaf(NAMED, len(self.constants) + len(values) - 1)
            return -leaf if value < 0 else leaf

        builder = rebuild_expression(
            self.terms, lambda factor: ExpressionBuilder.from_leaf(factor.kind, factor.index), add_constant
        )
        return Equation.from_terms(builder.terms, self.variables, (*self.constants, *values)), values

    def substitute(
        self, values: Mapping[str, "Equation | float"], variables: Sequence[str] | None = None
    ) -> "Equation":
        """Replace variables and named constants.

        Args:
            values: the replacement for each name. A float becomes a fitted number.
            variables: those of the result. By default, this equation's.
        """
        variables = self.variables if variables is None else tuple(variables)
        constants: list[str] = []
        return Equation.from_terms(self._rebuild_tree(values, variables, constants).terms, variables, constants)

    def _rebuild_tree(
        self, values: Mapping[str, "Equation | float"], variables: tuple[str, ...], constants: list[str]
    ) -> ExpressionBuilder:
        def build_leaf(factor: Factor) -> ExpressionBuilder:
            name = (self.variables if factor.kind == INPUT else self.constants)[factor.index]
            if name in values:
                return _to_builder(values[name], variables, constants)
            if name in variables:
                return ExpressionBuilder.from_leaf(INPUT, variables.index(name))
            if factor.kind == INPUT:
                raise EquationError(f"{name!r} is not one of the variables: {', '.join(variables)}.", "unknown")
            if name not in constants:
                constants.append(name)
            return ExpressionBuilder.from_leaf(NAMED, constants.index(name))

        return rebuild_expression(self.terms, build_leaf)

    def list_subexpressions(self) -> list["Equation"]:
        """Return each distinct non-constant term and compound factor, at any depth, with a coefficient of 1."""
        products = [term.factors for term in walk_terms(self.terms) if term.factors]
        products += [(factor,) for factors in products for factor in factors if factor.kind >= BRACKET or factor.free]
        subexpressions = (
            Equation.from_terms((Term(1.0, factors, True),), self.variables, self.constants) for factors in products
        )
        return list({subexpression.structure_hash: subexpression for subexpression in subexpressions}.values())

    def _apply_operation(
        self, other: "Equation | float", operation: Callable[[ExpressionBuilder, ExpressionBuilder], ExpressionBuilder]
    ) -> "Equation":
        constants: list[str] = []
        left, right = (_to_builder(operand, self.variables, constants) for operand in (self, other))
        return Equation.from_terms(operation(left, right).terms, self.variables, constants)

    def __add__(self, other: "Equation | float") -> "Equation":
        return self._apply_operation(other, ExpressionBuilder.__add__)

    def __sub__(self, other: "Equation | float") -> "Equation":
        return self._apply_operation(other, ExpressionBuilder.__sub__)

    def __mul__(self, other: "Equation | float") -> "Equation":
        return self._apply_operation(other, ExpressionBuilder.__mul__)

    def __truediv__(self, other: "Equation | float") -> "Equation":
        return self._apply_operation(other, ExpressionBuilder.__truediv__)

    def __rsub__(self, other: float) -> "Equation":
        return self._apply_operation(other, lambda left, right: right - left)

    def __rtruediv__(self, other: float) -> "Equation":
        return self._apply_operation(other, lambda left, right: right / left)

    __radd__ = __add__
    __rmul__ = __mul__


def _to_builder(value: Equation | float, variables: tuple[str, ...], constants: list[str]) -> ExpressionBuilder:
    return (
        value._rebuild_tree({}, variables, constants)
        if isinstance(value, Equation)
        else ExpressionBuilder.from_number(value, free=True)
    )
