"""A named law written in a problem's columns, and its modifications: baselines, offsets, scales and further peaks."""

import math
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Self

from lawsmith.tools.data.column_names import make_unique_name
from lawsmith.tools.data.unit_parser import multiply_units
from lawsmith.tools.data.units import Unit, parse_unit
from lawsmith.tools.equation import parse
from lawsmith.tools.laws import hyperparameters as hp
from lawsmith.tools.laws.named_law import LawParameter, list_symbols, replace_symbols
from lawsmith.tools.laws.prior import Assignment


@dataclass(frozen=True)
class LawInstance:
    """Expressions and dimensions are in the problem's variable names, and keep the law's own spelling."""

    name: str
    target: str
    inputs: tuple[str, ...]  # the columns that `expression` uses
    expression: str
    parameters: Mapping[str, LawParameter]
    derived: Mapping[str, str]
    constant_units: Mapping[str, str]  # of the physical constants that dimensions name
    reserved_names: frozenset[str]  # all of the problem's variables, which no parameter may be called
    prior: float
    modifications: tuple[str, ...] = ()

    @classmethod
    def from_assignment(cls, assignment: Assignment, target: str, variables: Collection[str]) -> Self:
        """Write the law of `assignment` for the column `target`, in a problem whose inputs are `variables`."""
        law, reserved = assignment.law, frozenset((target, *variables))
        columns = dict(zip(law.inputs, assignment.columns, strict=True))
        taken = {*reserved, *law.parameters, *law.constants}
        names = {
            name: make_unique_name(name, taken) if name in reserved else name
            for name in (*law.parameters, *law.constants)
        }
        dimension_names = names | {symbol: column.name for symbol, column in columns.items()} | {law.target: target}
        if law.state is not None:
            dimension_names.setdefault("t", f"({columns[law.state].name}/{target})")
        parameters = {
            names[name]: _rename_references(parameter, dimension_names) for name, parameter in law.parameters.items()
        }
        return cls(
            name=law.name,
            target=target,
            inputs=tuple(column.name for column in assignment.columns),
            expression=replace_symbols(law.expression, names | {key: item.expression for key, item in columns.items()}),
            parameters=parameters,
            derived={
                make_unique_name(re.sub(r"\W+", "_", name), taken): replace_symbols(expression, names)
                for name, expression in law.derived.items()
            },
            constant_units={names[name]: text.partition(" ")[2] or "1" for name, text in law.constants.items()},
            reserved_names=reserved,
            prior=assignment.prior,
        )

    @property
    def title(self) -> str:
        return f"{self.name} with {' and '.join(self.modifications)}" if self.modifications else self.name

    @property
    def prior_cost(self) -> float:
        return -2 * math.log(self.prior)

    @property
    def bounds(self) -> dict[str, tuple[float, None]]:
        return {name: (0.0, None) for name, parameter in self.parameters.items() if parameter.sign == "positive"}

    def add_baseline(self) -> Self:
        """Return the law plus a constant."""
        name = self._make_parameter_name("baseline")
        parameters = {name: LawParameter(meaning="baseline", dimension=self.target)}
        return self.apply_modification("a baseline", f"{self.expression} + {name}", parameters, hp.BASELINE_FACTOR)

    def add_sloped_baseline(self) -> Self:
        """Return the law plus a straight line in its first input."""
        intercept, slope, column = (
            self._make_parameter_name("baseline"),
            self._make_parameter_name("slope"),
            self.inputs[0],
        )
        parameters = {
            intercept: LawParameter(meaning="intercept of the baseline", dimension=self.target),
            slope: LawParameter(meaning="slope of the baseline", dimension=f"{self.target}/{column}"),
        }
        expression = f"{self.expression} + {intercept} + {slope}*{column}"
        return self.apply_modification("a sloped baseline", expression, parameters, hp.SLOPED_BASELINE_FACTOR)

    def add_scale(self) -> Self:
        """Return the law times a fitted factor."""
        name = self._make_parameter_name("scale")
        parameters = {name: LawParameter(meaning="scale factor", sign="positive", dimension=self.target)}
        return self.apply_modification("a scale factor", f"{name}*({self.expression})", parameters, hp.SCALE_FACTOR)

    def convert_to_percent(self) -> Self:
        """Return the law of a fraction for a target in percent."""
        return replace(self, expression=f"100*({self.expression})")

    def add_input_offset(self) -> Self:
        """Return the law with its first input measured from a fitted origin."""
        name, column = self._make_parameter_name("offset"), self.inputs[0]
        expression = replace_symbols(self.expression, {column: f"({column} - {name})"})
        parameters = {name: LawParameter(meaning=f"origin of {column}", dimension=column)}
        return self.apply_modification(f"an offset in {column}", expression, parameters, hp.INPUT_OFFSET_FACTOR)

    def repeat_peak(self, count: int) -> Self:
        """Return the sum of `count` copies of the law, whose parameters and derived quantities are numbered."""
        terms, parameters = [], {}
        derived: dict[str, str] = {}
        for number in range(1, count + 1):
            names = {name: self._make_parameter_name(f"{name}_{number}") for name in self.parameters}
            terms.append(replace_symbols(self.expression, names))
            for name, parameter in self.parameters.items():
                meaning = f"{parameter.meaning} of peak {number}"
                parameters[names[name]] = _rename_references(parameter, names).model_copy(update={"meaning": meaning})
            derived |= {f"{name}_{number}": replace_symbols(text, names) for name, text in self.derived.items()}
        return replace(
            self,
            name=f"sum of {count} {self.name}s",
            expression=" + ".join(terms),
            parameters=parameters,
            derived=derived,
            prior=self.prior * hp.FURTHER_PEAK_FACTOR ** (count - 1),
        )

    def apply_modification(
        self, description: str, expression: str, parameters: Mapping[str, LawParameter], factor: float
    ) -> Self:
        """Return a modified law.

        Args:
            description: of the modification, for the law's title.
            expression: replaces the law's own.
            parameters: those that the modification adds.
            factor: multiplies the prior.
        """
        return replace(
            self,
            expression=expression,
            parameters={**self.parameters, **parameters},
            prior=self.prior * factor,
            modifications=(*self.modifications, description),
        )

    def compute_parameter_units(self, units: Mapping[str, Unit]) -> dict[str, str]:
        """Return the unit of each parameter whose dimension has no fitted exponent, and only columns with `units`."""
        known = {**units, **{name: unit for name, text in self.constant_units.items() if (unit := parse_unit(text))}}
        parameter_units = {}
        for name, parameter in self.parameters.items():
            symbols = list_symbols(parameter.dimension or "")
            if parameter.dimension and symbols and known.keys() >= set(symbols):
                factors = parse(parameter.dimension, symbols).terms[0].factors
                powers = [(known[symbols[factor.index]].exponents, factor.exponent) for factor in factors]
                parameter_units[name] = str(Unit(multiply_units(*powers)))
        return parameter_units

    def _make_parameter_name(self, name: str) -> str:
        return make_unique_name(name, {*self.reserved_names, *self.parameters})


def _rename_references(parameter: LawParameter, names: Mapping[str, str]) -> LawParameter:
    update = {
        key: replace_symbols(text, names) for key in ("dimension", "exceeds") if (text := getattr(parameter, key))
    }
    return parameter.model_copy(update=update)
