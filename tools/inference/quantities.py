"""Compile the expression of a derived quantity, such as log(2)/k or argmax(y), into a function of the constants."""

import ast
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.constraints.unit_inference import infer_expression_unit
from lawsmith.tools.data.unit_parser import multiply_units
from lawsmith.tools.data.units import Unit
from lawsmith.tools.equation import parse
from lawsmith.tools.equation.parser import MAX_CHARACTERS, normalise_source
from lawsmith.tools.equation.syntax import parse_expression
from lawsmith.tools.equation.user_functions import UserFunction, expand_user_functions
from lawsmith.tools.errors import InputError
from lawsmith.tools.inference.curve_features import find_level, find_maximum, integrate_curve

# A value given the vector of constants and the columns of the inputs.
Evaluator: TypeAlias = Callable[[Array, Mapping[str, Any]], Any]

# Name -> the number of arguments between the curve and its optional range.
CURVE_FEATURES = {"area": 0, "max": 0, "min": 0, "argmax": 0, "argmin": 0, "solve": 1}

_GROUP_SUBSCRIPT = re.compile(r"(\w+)\s*\[([^\]]*)\]")
_GROUP_SUFFIX = "__group"


class Symbol(NamedTuple):
    """Something that an expression can name, or a compiled expression."""

    evaluate: Evaluator
    indices: frozenset[int] = frozenset()  # of the constants that it depends on
    inputs: frozenset[str] = frozenset()  # that it depends on; a quantity depends on none
    unit: Unit | None = None


class _MissingGroupError(Exception):
    """A name differs by group, and neither a subscript nor the context selects one."""


@dataclass
class QuantityScope:
    """The names of one law. Each has one symbol, or one for each group."""

    symbols: dict[str, Sequence[Symbol]]  # constants, the target, inputs, and earlier quantities
    input_ranges: Mapping[str, tuple[float, float]]
    group_labels: Sequence[str] = ()
    aliases: Mapping[str, str] = field(default_factory=dict)  # a column's short name -> its name
    functions: Mapping[str, UserFunction] = field(default_factory=dict)

    def define_quantity(self, name: str, text: str) -> dict[str, Symbol]:
        """Add the quantity `name` = `text`. Return it by name, or as name[label] for each group if it differs by group.

        Raises:
            InputError: if `text` is not an expression in this scope's names, or still depends on an input.
        """
        if not name.isidentifier():
            raise InputError(f"A quantity's name must be an identifier, got {name!r}.")
        try:
            if len(text) > MAX_CHARACTERS:
                raise SyntaxError
            source = expand_user_functions(_GROUP_SUBSCRIPT.sub(self._encode_subscript, text), self.functions)
            tree = parse_expression(normalise_source(source))
            try:
                compiled = {name: self._compile(tree, None)}
            except _MissingGroupError:
                labels = enumerate(self.group_labels)
                compiled = {f"{name}[{label}]": self._compile(tree, group) for group, label in labels}
        except (SyntaxError, RecursionError, MemoryError):
            raise InputError(f"The quantity {name} = {text} does not parse. Write it like log(2)/k.") from None
        except InputError as error:
            raise InputError(f"Cannot compute the quantity {name} = {text}. {error}") from None
        if inputs := next(iter(compiled.values())).inputs:
            raise InputError(
                f"The quantity {name} = {text} varies with {min(inputs)}. Use the constants, a value as in y(3), "
                f"or one of {', '.join(CURVE_FEATURES)}."
            )
        self.symbols[name] = list(compiled.values())
        return compiled

    def _encode_subscript(self, match: re.Match[str]) -> str:
        label = match[2].strip().strip("'\"")
        if label not in self.group_labels:
            raise InputError(f"There is no group {label!r}. The groups are {', '.join(self.group_labels) or 'none'}.")
        return f"{match[1]}{_GROUP_SUFFIX}{self.group_labels.index(label)}"

    def _get_symbol(self, encoded_name: str, group: int | None) -> Symbol | None:
        name, has_subscript, subscript = encoded_name.partition(_GROUP_SUFFIX)
        group = int(subscript) if has_subscript and subscript.isdecimal() else group
        symbols = self.symbols.get(name) or self.symbols.get(self.aliases.get(name, name))
        if symbols and len(symbols) > 1 and group is None:
            raise _MissingGroupError
        return symbols[(group or 0) % len(symbols)] if symbols else None

    def _compile(self, node: ast.expr, group: int | None) -> Symbol:
        """Replace each name and curve feature by a variable, and leave the arithmetic to the equation parser."""
        operands: dict[str, Symbol] = {}

        def replace_operands(node: Any) -> Any:
            symbol = self._compile_operand(node, group)
            if symbol is not None:
                operands[name := f"operand{len(operands)}"] = symbol
                return ast.Name(name)
            match node:
                case ast.BinOp(left, operator, right):
                    return ast.BinOp(replace_operands(left), operator, replace_operands(right))
                case ast.UnaryOp(operator, operand):
                    return ast.UnaryOp(operator, replace_operands(operand))
                case ast.Compare(left, operators, comparators):
                    return ast.Compare(replace_operands(left), operators, list(map(replace_operands, comparators)))
                case ast.Call(function, arguments, keywords):
                    return ast.Call(function, list(map(replace_operands, arguments)), keywords)
            return node

        equation = parse(ast.unparse(replace_operands(node)), list(operands))
        if equation.constants:
            raise InputError(f"{equation.constants[0]!r} is not one of {', '.join(self.symbols)}.")
        units = {name: symbol.unit for name, symbol in operands.items() if symbol.unit}
        return Symbol(
            lambda vector, columns: equation({key: item.evaluate(vector, columns) for key, item in operands.items()}),
            frozenset().union(*(symbol.indices for symbol in operands.values())),
            frozenset().union(*(symbol.inputs for symbol in operands.values())),
            infer_expression_unit(equation, units) if units else None,
        )

    def _compile_operand(self, node: ast.expr, group: int | None) -> Symbol | None:
        match node:
            case ast.Name("inf"):
                return Symbol(lambda vector, columns: math.inf)
            case ast.Name(name):
                return self._get_symbol(name, group)
            case ast.Call(ast.Name("max" | "min"), [_, _]):
                return None  # the larger of two numbers
            case ast.Call(ast.Name(name), [curve, *arguments], keywords) if name in CURVE_FEATURES:
                fixed = self._fix_inputs(self._compile(curve, group), keywords, group)
                return self._compile_feature(name, fixed, [self._compile(item, group) for item in arguments])
            case ast.Call(ast.Name(name), [] | [_] as arguments, keywords) if symbol := self._get_symbol(name, group):
                symbol = self._fix_inputs(symbol, keywords, group)
                positional = [ast.keyword(_get_only_input(symbol), argument) for argument in arguments]
                return self._fix_inputs(symbol, positional, group)
        return None

    def _fix_inputs(self, curve: Symbol, keywords: Sequence[ast.keyword], group: int | None) -> Symbol:
        values = {self.aliases.get(str(item.arg), str(item.arg)): self._compile(item.value, group) for item in keywords}
        if unknown := values.keys() - self.input_ranges.keys():
            raise InputError(f"{min(unknown)!r} is not one of the inputs, {', '.join(self.input_ranges)}.")

        def evaluate(vector: Array, columns: Mapping[str, Any]) -> Any:
            fixed = {name: value.evaluate(vector, columns) for name, value in values.items()}
            return curve.evaluate(vector, {**columns, **fixed})

        return Symbol(
            evaluate,
            curve.indices.union(*(value.indices for value in values.values())),
            (curve.inputs - values.keys()).union(*(value.inputs for value in values.values())),
            curve.unit,
        )

    def _compile_feature(self, feature: str, curve: Symbol, arguments: Sequence[Symbol]) -> Symbol:
        variable, required_count = _get_only_input(curve), CURVE_FEATURES[feature]
        if len(arguments) not in (required_count, required_count + 2) or any(item.inputs for item in arguments):
            raise InputError(
                f"Write {feature}(y{', level' * required_count}), and optionally a low and a high {variable}."
            )
        data_range = self.input_ranges[variable]

        def evaluate(vector: Array, columns: Mapping[str, Any]) -> float:
            numbers = [float(argument.evaluate(vector, {})) for argument in arguments]
            low, high = numbers[required_count:] or data_range
            sign = -1.0 if feature.endswith("min") else 1.0

            def evaluate_curve(x: Array) -> Array:
                return sign * np.asarray(curve.evaluate(vector, {variable: x}), dtype=np.float64)

            if feature == "area":
                return integrate_curve(evaluate_curve, low, high, data_range)
            if feature == "solve":
                return find_level(evaluate_curve, numbers[0], low, high)
            position, value = find_maximum(evaluate_curve, low, high)
            return position if feature.startswith("arg") else sign * value

        input_unit = self.symbols[variable][0].unit
        unit = curve.unit if feature in ("max", "min") else input_unit
        if feature == "area":
            unit = (
                curve.unit and input_unit and Unit(multiply_units((curve.unit.exponents, 1), (input_unit.exponents, 1)))
            )
        return Symbol(evaluate, curve.indices.union(*(argument.indices for argument in arguments)), unit=unit)


def _get_only_input(curve: Symbol) -> str:
    if len(curve.inputs) != 1:
        names = ", ".join(sorted(curve.inputs)) or "no input"
        raise InputError(
            f"A curve must have one free input, and this has {names}. Fix the others, as in max(y, T=300)."
        )
    return min(curve.inputs)
