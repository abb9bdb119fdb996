"""An equation that a user wrote over the columns of a table, as `fit` and the LLM tools take it."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from lawsmith.tools.constraints.column_references import Namespace, get_short_names
from lawsmith.tools.constraints.conversions import ColumnConversion, find_conversion
from lawsmith.tools.constraints.unit_inference import format_constant_units
from lawsmith.tools.data.table import Table
from lawsmith.tools.data.units import Unit, parse_units
from lawsmith.tools.equation import Equation, EquationError, parse
from lawsmith.tools.equation.user_functions import parse_user_functions
from lawsmith.tools.errors import InputError
from lawsmith.tools.runtime.kernel_loading import ensure_kernels


@dataclass(frozen=True)
class TableEquation:
    template: Equation  # over the table's variables
    written: Equation  # before converted columns, such as T_K, are expanded
    units: Mapping[str, Unit]  # of the columns, converted ones included

    def format_constant_units(self, target: str, values: Mapping[str, float]) -> dict[str, str]:
        """Return the unit of each constant, given the name of the `target` and the constants' fitted `values`."""
        return format_constant_units(self.written, target, self.units, values)


def parse_table_equation(
    text: str,
    table: Table,
    target: str | None = None,
    declared_constants: Collection[str] = (),
    fixed_constants: Collection[str] = (),
    functions: Mapping[str, str] | None = None,
) -> TableEquation:
    """Parse an equation over the columns of a table. Every name that is no column is a constant.

    Args:
        text: the equation. A column in °C, °F or degrees is also available converted, as in `T_K` and `angle_rad`.
        table: supplies the columns and their units.
        target: the column that the equation predicts, if any. The equation is implicit if it uses that column.
        declared_constants: names that are known to be constants, because they have a start or bounds.
        fixed_constants: names of constants that are not fitted.
        functions: the user's own, as signature -> body.

    Raises:
        InputError: if `text` does not parse, or a constant is probably a misspelled column.
    """
    ensure_kernels()
    names, short_names = table.variable_names, get_short_names(table)
    target_name = None if target is None else table.find_variable(target)[0]
    units = parse_units(table.get_units_by_name())
    declared = {*declared_constants, *fixed_constants}
    conversions: dict[str, ColumnConversion] = {}
    for name in (name for name in units if name != target_name):
        conversion = find_conversion(name, units[name], False, f"{short_names[name]}_{{}}".format)
        if conversion and conversion.name not in {*names, *short_names.values(), *declared, *conversions}:
            conversions[conversion.name] = conversion
    namespace = Namespace(
        [*names, *conversions], table, list(conversions.values()), target_name, parse_user_functions(functions or {})
    )
    try:
        written = namespace.parse_equation(text, declared, fixed_constants)
    except EquationError as error:
        raise InputError(f"{str(error).rstrip('.')}. The columns are written {', '.join(names)}.") from None
    template = written.substitute({name: parse(item.expression, names) for name, item in conversions.items()}, names)
    for name in template.used_variables:
        table.find_variable(name)  # raises for a text column, which is used through its indicators
    return TableEquation(
        template, written, units | {name: item.unit for name, item in conversions.items() if item.unit}
    )
