"""Named laws as text, for the command line and for tools."""

from collections.abc import Sequence

from lawsmith.tools.laws.named_law import NamedLaw


def format_law_list(laws: Sequence[NamedLaw]) -> str:
    """Return the name, the field and the formula of each of `laws`, one to a line."""
    return "\n".join(f"{law.name} ({law.field}): {law.formula}" for law in laws) or "No law matches."


def format_law_entry(law: NamedLaw) -> str:
    """Return all that the catalogue says of `law`."""
    lines = [f"{law.name} ({law.field}; {law.usage})"]
    if law.aliases:
        lines.append(f"Also called: {', '.join(law.aliases)}")
    lines += ["", f"  {law.formula}", "", "Variables:"]
    for name, variable in law.variables.items():
        quantity = (variable.quantity or "any quantity").replace("_", " ")
        lines.append(f"  {name}: {quantity}" + (f" ({', '.join(variable.keywords)})" if variable.keywords else ""))
    lines.append("Parameters:")
    for name, parameter in law.parameters.items():
        dimension = "dimensionless" if parameter.dimension == "1" else f"in the unit of {parameter.dimension}"
        sign = "positive" if parameter.sign == "positive" else "either sign"
        lines.append(
            f"  {name}: {'; '.join(filter(None, (parameter.meaning, sign, parameter.dimension and dimension)))}"
        )
    for heading, definitions in (("Constants:", law.constants), ("Derived quantities:", law.derived)):
        if definitions:
            lines += [heading, *(f"  {name} = {text}" for name, text in definitions.items())]
    return "\n".join(lines)
