"""Everything that has a name in a search: columns, their conversions, derived columns and known constants."""

import keyword
import math
import re
from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.constraints.column_references import Namespace, get_short_names
from lawsmith.tools.constraints.conversions import RADIAN_SUFFIX, SI_SUFFIX, ColumnConversion, find_conversion
from lawsmith.tools.constraints.spec import ConstraintSpec
from lawsmith.tools.constraints.unit_inference import infer_expression_unit
from lawsmith.tools.data.column_units import validate_typed_unit
from lawsmith.tools.data.header_units import UNCERTAIN_MARK
from lawsmith.tools.data.input_offsets import InputOffset, find_input_offsets
from lawsmith.tools.data.problem import Problem
from lawsmith.tools.data.table import Table
from lawsmith.tools.data.units import Unit, parse_unit
from lawsmith.tools.equation import FUNCTION_NAMES, Equation, Factor, Term, parse
from lawsmith.tools.equation.equation import choose_unused_name
from lawsmith.tools.equation.operators import INPUT
from lawsmith.tools.equation.user_functions import parse_user_functions
from lawsmith.tools.errors import InputError

_NUMBER_AND_UNIT = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*((?:(?:[^\W\d]|[°%]|1/).*?)?)\s*")


class SymbolTable:
    """A column's name always means its numbers as they are in the table. A converted column has a name of its own.

    A Celsius or Fahrenheit column may hold temperatures or differences of them. An input is searched under both
    interpretations. A target is searched under one, which the caller chooses.

    Args:
        problem: over the user's columns.
        spec: supplies typed units, known constants and derived columns.
        units: the text of each column's unit.
        table: the table of `problem`, whose other columns' names are taken too.
        is_target_absolute: whether a Celsius or Fahrenheit target is converted to an absolute temperature.
    """

    def __init__(
        self,
        problem: Problem,
        spec: ConstraintSpec,
        units: Mapping[str, str],
        table: Table,
        is_target_absolute: bool = False,
    ) -> None:
        self.problem = problem
        self.has_strict_units = spec.dimensionless_constants
        self.table = table
        self.functions = parse_user_functions(spec.functions)
        self.short_names = get_short_names(table)
        self.notes: list[str] = []
        self.units: dict[str, Unit] = {}
        self.names_with_unknown_unit: set[str] = set()
        self.known_constants: dict[str, float] = {}
        self.replacements: dict[str, ColumnConversion] = {}  # searched in place of their source, by its name
        self.absolute_temperatures: dict[str, ColumnConversion] = {}  # searched beside their source, by its name
        self.definitions: dict[str, str] = {}  # of each added name, for display
        self.expressions = {  # every input, converted and derived column, over the user's inputs
            name: Equation.from_terms((Term(1.0, (Factor(INPUT, index),)),), problem.variables)
            for index, name in enumerate(problem.variables)
        }
        self.searched_inputs = list(problem.variables)

        unit_texts = {**units, **spec.units}
        for name in (*problem.inputs, problem.target):
            self._set_unit(name, unit_texts.get(name))
            self._add_conversions(name, is_target_absolute)
        for name, value in spec.constants.items():
            self._add_known_constant(name, value)
        for name, text in spec.derived.items():
            self.add_derived_column(name, text, unit_texts.get(name))
        # An origin is a constant with a unit, and it changes the form.
        if not self.has_strict_units and spec.template is None:
            self._add_shifted_inputs()

    @property
    def target(self) -> ColumnConversion:
        name = self.problem.target
        return self.replacements.get(name, ColumnConversion(name, name))

    @property
    def conversions(self) -> list[ColumnConversion]:
        return [*self.replacements.values(), *self.absolute_temperatures.values()]

    @property
    def added_inputs(self) -> dict[str, Equation]:
        """The searched inputs that are not the user's, as expressions in the user's."""
        return {name: self.expressions[name] for name in self.searched_inputs if name not in self.problem.inputs}

    @property
    def effective_units(self) -> dict[str, Unit]:
        """`units`, where under strict units a quantity without a unit is a pure number."""
        names = [*self.expressions, *self.known_constants, self.problem.target] if self.has_strict_units else []
        return {name: Unit({}) for name in names if name not in self.names_with_unknown_unit} | self.units

    @property
    def namespace(self) -> Namespace:
        variables = [*self.expressions, *self.known_constants]
        return Namespace(variables, self.table, self.conversions, self.problem.target, self.functions)

    def get_searched_names(self, name: str) -> list[str]:
        """Return the searched inputs that stand for the column `name`: itself or its conversion, and any in kelvin."""
        absolute = [self.absolute_temperatures[name].name] if name in self.absolute_temperatures else []
        return [self.replacements[name].name if name in self.replacements else name, *absolute]

    def compute_searched_columns(self, inputs: Mapping[str, Array]) -> dict[str, Array]:
        """Return the searched inputs, given the user's `inputs`."""
        return {
            name: inputs[name] if name in inputs else self.expressions[name](inputs) for name in self.searched_inputs
        }

    def translate_for_search(self, equation: Equation) -> Equation:
        """Return `equation`, which is over the namespace's variables, over the searched inputs."""
        names = tuple(self.searched_inputs)
        values = {name: parse(repr(value), names) for name, value in self.known_constants.items()}
        for name in self.replacements.keys() & set(equation.used_variables):
            values[name] = parse(self.replacements[name].inverse_expression, names)
        return equation.substitute(values, names)

    def add_derived_column(self, name: str, text: str, unit_text: str | None = None) -> None:
        """Add the input `name`, computed by the expression `text`. Without `unit_text` its unit is inferred."""
        self._validate_new_name(name, "A derived column")
        written = self.namespace.parse_equation(text)
        if written.constants:
            raise InputError(
                f"{name} = {text} holds {written.constants[0]!r}, which is neither an input nor a known constant. "
                f"The inputs are {', '.join(self.expressions)}."
            )
        numbers = {constant: parse(repr(value), ()) for constant, value in self.known_constants.items()}
        expression = written.substitute(self.expressions | numbers, self.problem.variables)
        values = expression(self.problem.inputs)
        if len(undefined_rows := self.problem.source_rows[~np.isfinite(values)]):
            raise InputError(f"{name} = {text} has no value in row {undefined_rows[0]}.")
        if values.min() == values.max():
            raise InputError(f"{name} = {text} is {values[0]:g} in every row, so it cannot be an input.")
        self.expressions[name], self.definitions[name] = expression, f"{name} = {text}"
        self.searched_inputs.append(name)
        self.note_unconverted_columns(name, written)
        if unit_text is not None:
            self._set_unit(name, validate_typed_unit(name, unit_text))
        elif self.units and (unit := infer_expression_unit(written, self.effective_units)) is not None:
            self.units[name] = unit
        elif self.names_with_unknown_unit.intersection(written.used_variables):
            self.names_with_unknown_unit.add(name)
        self._add_conversions(name)

    def note_unconverted_columns(self, context: str, equation: Equation) -> None:
        """Add a note for each temperature or angle that `equation`, described as `context`, uses unconverted."""
        self.notes += [
            f"In {context}, {item.source} is the number in the table. Write {item.name} for the converted one."
            for item in self.conversions
            if item.source in equation.used_variables and item.suffix not in ("", SI_SUFFIX)
        ]

    def make_unused_name(self, stem: str) -> str:
        """Return `stem`, or else `stem` with a number, so that it names nothing yet."""
        taken = [*self.short_names, *self.short_names.values(), *self.expressions, *self.definitions]
        return choose_unused_name(stem, taken)

    def _make_suffixed_name(self, name: str, suffix: str) -> str:
        return self.make_unused_name(f"{self.short_names.get(name, name)}_{suffix}")

    def _set_unit(self, name: str, text: str | None) -> None:
        if text is None:
            return
        if unit := parse_unit(text):
            self.units[name] = unit
            return
        self.names_with_unknown_unit.add(name)
        reason = "is ambiguous; give it with --units" if text.endswith(UNCERTAIN_MARK) else "is not one that is known"
        self.notes.append(f"Left out the unit of {name}: {text.removesuffix(UNCERTAIN_MARK)!r} {reason}.")

    def _add_conversions(self, name: str, is_target_absolute: bool = False) -> None:
        if (unit := self.units.get(name)) is None:
            return

        def convert_as(interpretation: Unit) -> ColumnConversion | None:
            conversion = find_conversion(
                name, interpretation, self.has_strict_units, lambda suffix: self._make_suffixed_name(name, suffix)
            )
            if conversion:
                self._define_column(conversion)
            return conversion

        is_target = name == self.problem.target
        if unit.offset and not is_target and (absolute := convert_as(unit)):
            self.absolute_temperatures[name] = absolute
            self.searched_inputs.append(absolute.name)
            self.notes.append(
                f"{name} may be a temperature or a difference, so it was tried both as it is and in kelvin: "
                f"{absolute.format_definition()}."
            )
        if replacement := convert_as(unit if is_target and is_target_absolute else replace(unit, offset=0.0)):
            self.replacements[name] = replacement
            new_unit = str(replacement.unit) or ("radians" if replacement.suffix == RADIAN_SUFFIX else "a pure number")
            self.notes.append(f"Converted {name} from {unit} to {new_unit}: {replacement.format_definition()}.")
            if not is_target:
                self.searched_inputs[self.searched_inputs.index(name)] = replacement.name

    def _define_column(self, conversion: ColumnConversion) -> None:
        self.definitions[conversion.name] = conversion.format_definition()
        if conversion.unit:
            self.units[conversion.name] = conversion.unit
        if conversion.source != self.problem.target:
            expression = parse(conversion.expression, list(self.expressions))
            self.expressions[conversion.name] = expression.substitute(self.expressions, self.problem.variables)

    def _add_shifted_inputs(self) -> None:
        """Offer each input that is far from zero, such as a timestamp, also as its distance from an origin."""
        columns = self.compute_searched_columns(self.problem.inputs)
        for conversion in self.absolute_temperatures.values():  # their sources are already such distances
            del columns[conversion.name]
        for name, origin in find_input_offsets(Problem(columns, self.target.convert_values(self.problem.y))).items():
            self._add_shifted_input(name, origin)

    def _add_shifted_input(self, name: str, origin: InputOffset) -> None:
        shifted = self._make_suffixed_name(name, "shifted")
        self.expressions[shifted] = self.expressions[name] - parse(repr(origin.value), ())
        self.definitions[shifted] = f"{shifted} = {name} {'-' if origin.value > 0 else '+'} {abs(origin.value):.15g}"
        self.searched_inputs.append(shifted)
        if name in self.units:
            self.units[shifted] = self.units[name]
        if origin.replaces_input and name in self.problem.inputs:
            self.replacements[name] = ColumnConversion(name, shifted, 1.0, -origin.value)
            self.searched_inputs.remove(name)

    def _add_known_constant(self, name: str, quantity: str | float) -> None:
        self._validate_new_name(name, "A known constant")
        match = _NUMBER_AND_UNIT.fullmatch(str(quantity))
        if not match or not math.isfinite(float(match[1])):
            raise InputError(
                f"The constant {name} cannot be {quantity!r}. Give a number and any unit, as in 9.81 m/s^2."
            )
        self._set_unit(name, validate_typed_unit(name, match[2]) if match[2] else None)
        self.known_constants[name], self.definitions[name] = float(match[1]), f"{name} = {match[1]} {match[2]}".strip()
        if name in self.units and (unit := self.units[name]).offset:
            self.known_constants[name], self.units[name] = float(match[1]) * unit.scale + unit.offset, unit.si_unit
            self.definitions[name] = f"{name} = {self.known_constants[name]:.10g} K"
            self.notes.append(f"Converted {name} from {unit} to K: {self.definitions[name]}.")

    def _validate_new_name(self, name: str, description: str) -> None:
        if not name.isidentifier() or keyword.iskeyword(name) or name in FUNCTION_NAMES or name == "pi":
            raise InputError(f"{description} cannot be called {name!r}. Choose an identifier that is not a function.")
        if name in self.expressions or name in self.definitions or name == self.problem.target:
            raise InputError(f"{description} cannot be called {name!r}: that name is taken.")
