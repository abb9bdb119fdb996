"""The schema of a named law, as the catalogue's files and users' own files state it."""

import re
from collections.abc import Mapping
from functools import cached_property
from typing import Literal, Self

from pydantic import BaseModel, ConfigDict, model_validator

Usage = Literal["universal", "common", "standard", "specialist"]

_IDENTIFIER = re.compile(r"(?<![\w.])[^\W\d]\w*")
_DERIVATIVE = re.compile(r"d(\w+)/dt")


def list_symbols(expression: str) -> list[str]:
    """Return the identifiers in `expression`, including function names, in order of first occurrence."""
    return list(dict.fromkeys(_IDENTIFIER.findall(expression)))


def replace_symbols(expression: str, replacements: Mapping[str, str]) -> str:
    """Return `expression` with all keys of `replacements` replaced at once. Its spelling is otherwise kept."""
    return _IDENTIFIER.sub(lambda match: replacements.get(match[0], match[0]), expression)


class _Schema(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Quantity(_Schema):
    """Something that a variable can measure, such as a time or a concentration."""

    keywords: tuple[str, ...]
    units: tuple[str, ...] = ()  # one for each dimension that it may have; none if it may have any
    symbols: tuple[str, ...] = ()  # headers that stand for it in any field
    is_usually_named: bool = False  # a header for it nearly always has one of the keywords, or the law's symbol


class LawVariable(_Schema):
    quantity: str | None = None  # a key of quantities.toml
    keywords: tuple[str, ...] = ()  # words in a header that point to this law in particular
    example: tuple[float, float] | None = None  # a typical range


class LawParameter(_Schema):
    meaning: str = ""
    sign: Literal["positive", "any"] = "any"
    exceeds: str | None = None  # another parameter, as an upper plateau exceeds the lower
    dimension: str | None = None  # a product of powers of the law's variables and constants
    example: float | None = None  # a typical value, for the variables' example ranges


class NamedLaw(_Schema):
    name: str
    field: str
    formula: str  # "v = Vmax*S/(Km + S)", or for a rate law "dN/dt = r*N"
    variables: dict[str, LawVariable]
    parameters: dict[str, LawParameter]
    aliases: tuple[str, ...] = ()
    usage: Usage = "standard"
    constants: dict[str, str] = {}  # physical constants, each a number and its unit
    derived: dict[str, str] = {}  # name -> an expression in the parameters
    is_peak: bool = False  # sums of several are tried too

    @cached_property
    def target(self) -> str:
        return self.formula.partition("=")[0].strip()

    @cached_property
    def expression(self) -> str:
        """The right side of the formula, with the value of each physical constant in place of its name."""
        expression = self.formula.partition("=")[2].strip()
        values = {name: text.split()[0] for name, text in self.constants.items()}
        return replace_symbols(expression, values) if values else expression

    @cached_property
    def state(self) -> str | None:
        """The variable whose rate of change the law gives, if it is a rate law."""
        match = _DERIVATIVE.fullmatch(self.target)
        return match[1] if match else None

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return tuple(name for name in self.variables if name != self.target)

    @cached_property
    def has_amplitude(self) -> bool:
        """Whether a parameter carries the target's unit. A law of a fraction has none."""
        dimensions = [parameter.dimension for parameter in self.parameters.values()]
        return bool(self.state) or any(text is None or self.target in list_symbols(text) for text in dimensions)

    @property
    def is_generic(self) -> bool:
        """Whether the law belongs to no particular quantities, as a straight line does."""
        return not any(variable.quantity or variable.keywords for variable in self.variables.values())

    @model_validator(mode="after")
    def _check_symbols(self) -> Self:
        if self.formula.count("=") != 1:
            raise ValueError("formula must have the form 'y = a*x + b'")
        if (self.state or self.target) not in self.variables:
            raise ValueError(f"variables lacks the target {self.state or self.target!r}")
        if not self.inputs or not self.parameters:
            raise ValueError("a law needs at least one input and one parameter")
        if self.is_peak and len(self.inputs) != 1:
            raise ValueError("a peak has one input")
        return self
