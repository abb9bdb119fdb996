"""A system of ODEs that a user wrote: its syntax, and its form as first-order equations."""

import difflib
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from lawsmith.tools.constraints.column_references import get_short_names
from lawsmith.tools.constraints.table_equation import parse_table_equation
from lawsmith.tools.data.table import Table
from lawsmith.tools.equation import Equation, parse
from lawsmith.tools.equation.equation import generate_unused_names
from lawsmith.tools.errors import InputError

SYNTAX_EXAMPLE = '"dA/dt = -k*A; dB/dt = k*A - m*B; A(0) = 1", or "x\'\' = -k*x - c*x\'"'

_NAME = r"[^\W\d]\w*"
_DERIVATIVE = rf"\bd(?P<state>{_NAME})\s*/\s*d(?P<time>{_NAME})"
_SECOND_DERIVATIVE = rf"d(?:\^?2|²)\s*(?P<state>{_NAME})\s*/\s*d(?P<time>{_NAME}?)(?:\^?2|²)"
_LEFT_SIDES = (
    (_SECOND_DERIVATIVE, 2),
    (_DERIVATIVE, 1),
    (rf"(?P<state>{_NAME})''", 2),
    (rf"(?P<state>{_NAME})'", 1),
    (rf"(?P<state>{_NAME})\((?P<at>[-+\d.eE ]+)\)", 0),
    (rf"(?P<state>{_NAME})'\((?P<at>[-+\d.eE ]+)\)", 1),
)


class Statement(NamedTuple):
    """One equation of a system: a derivative of a state, or an initial value of a state or of its first derivative."""

    state: str  # as it was written
    order: int
    right_side: str
    initial_time: float | None = None  # None for a differential equation
    time_name: str | None = None  # as it was written


@dataclass(frozen=True)
class OdeSystem:
    """The templates are over the table's variables and the states."""

    rates: Mapping[str, Equation]  # by state. A second-order state's rate is its velocity, which is a state too
    initial_values: Mapping[str, Equation]  # by state
    initial_time: float | None  # None if each run starts at its first row
    velocities: Mapping[str, str]  # position -> velocity
    measured: tuple[str, ...]  # the states that are columns
    free_initial_values: Mapping[str, str]  # state -> the constant that stands for an initial value which was not given

    @property
    def templates(self) -> tuple[Equation, ...]:
        return (*self.rates.values(), *self.initial_values.values())

    @property
    def constants(self) -> list[str]:
        return list(dict.fromkeys(name for template in self.templates for name in template.constants))

    @property
    def input_names(self) -> list[str]:
        """The columns that drive the system, the time among them if it is used."""
        names = dict.fromkeys(name for template in self.templates for name in template.used_variables)
        return [name for name in names if name not in self.rates]

    def fix_constants(self, values: Mapping[str, float]) -> "OdeSystem":
        """Return the system with `values` in place of those constants."""
        rates, initial_values = (
            {state: template.substitute(values) for state, template in templates.items()}
            for templates in (self.rates, self.initial_values)
        )
        return replace(self, rates=rates, initial_values=initial_values)


def split_systems(texts: Sequence[str], target: str | None, order: int) -> dict[str, list[Statement]]:
    """Return the statements of each system in `texts`, by its text.

    Args:
        texts: if no two have an equation for the same state they form one system, and otherwise each is a system.
        target: the state of a text that has no left side.
        order: of that state's derivative.
    """
    systems = {text: _parse_statements(text, target, order) for text in texts}
    states = [
        name for items in systems.values() for name in {item.state for item in items if item.initial_time is None}
    ]
    if len(set(states)) < len(states):
        return systems
    return {"; ".join(texts): [statement for statements in systems.values() for statement in statements]}


def build_system(
    statements: Sequence[Statement],
    table: Table,
    time: str,
    declared: Collection[str],
    ignored: Collection[str] = (),
    functions: Mapping[str, str] | None = None,
) -> OdeSystem:
    """Resolve the names in `statements`. A state that is not a column is unmeasured.

    Args:
        statements: of one system.
        table: supplies the columns.
        time: the name of the time column.
        declared: names that are known to be constants, because they have a start, a value or bounds.
        ignored: the names of columns that are not to be fitted, although they are states.
        functions: the user's own, as signature -> body.
    """
    short_names = get_short_names(table)
    columns = {short_name: name for name, short_name in short_names.items()} | {name: name for name in short_names}
    equations = [item for item in statements if item.initial_time is None]
    states = {item.state: columns.get(item.state, item.state) for item in equations}  # as written -> name
    velocities = {
        states[item.state]: name_velocity(table, states[item.state], time) for item in equations if item.order == 2
    }
    time_aliases = {name for name in ("t", *(item.time_name for item in equations)) if name and name not in columns}
    time_aliases -= {*states, *declared}
    _check_states(statements, states, table, time, columns)
    unmeasured = [name for name in (*states.values(), *velocities.values()) if name not in short_names]
    variables = (*table.variable_names, *unmeasured)

    def replace_name(match: re.Match[str]) -> str:
        """A first derivative of a second-order state becomes its velocity."""
        name = columns.get(match["state"], match["state"])
        if name not in velocities and name in states.values():
            raise InputError(f"{match[0]} can be used only if {match['state']} has an equation of the second order.")
        return velocities.get(name, match[0])

    def parse_right_side(text: str) -> Equation:
        text = re.sub(rf"(?P<state>{_NAME})'", replace_name, re.sub(_DERIVATIVE, replace_name, text))
        text = re.sub(rf"(?<![\w.]){_NAME}", lambda match: time if match[0] in time_aliases else match[0], text)
        parsed = parse_table_equation(text, table, None, [*declared, *unmeasured], functions=functions)
        return parsed.template.substitute({}, variables)

    rates = {}
    for item in equations:
        if velocity := velocities.get(name := states[item.state]):
            rates[name] = parse(velocity, variables)
        rates[velocity or name] = parse_right_side(item.right_side)
    conditions = [item for item in statements if item.initial_time is not None]
    initial_values = {}
    for item in conditions:
        if item.order and states[item.state] not in velocities:
            raise InputError(
                f"{item.state}' has no initial value of its own, since its equation is of the first order."
            )
        value = parse_right_side(item.right_side)
        if used_states := [name for name in value.used_variables if name in rates]:
            raise InputError(f"The initial value of {item.state} cannot depend on the state {used_states[0]}.")
        initial_values[velocities[states[item.state]] if item.order else states[item.state]] = value
    taken = [*variables, *(name for value in (*rates.values(), *initial_values.values()) for name in value.constants)]
    free_names = {
        name: f"{stem}_0" if f"{stem}_0" not in taken else next(generate_unused_names(taken, f"{stem}_0_"))
        for name in rates
        if name not in initial_values and (stem := short_names.get(name, name))
    }
    initial_values |= {state: parse(name, variables) for state, name in free_names.items()}
    measured = tuple(name for name in states.values() if name in short_names and name not in ignored)
    if not measured:
        raise InputError(f"No state ({', '.join(states)}) is a column. The columns are {', '.join(short_names)}.")
    initial_time = conditions[0].initial_time if conditions else None
    return OdeSystem(
        rates, {name: initial_values[name] for name in rates}, initial_time, velocities, measured, free_names
    )


def name_velocity(table: Table, position: str, time: str) -> str:
    """Return the name of the derivative of the state `position` by the column `time` of `table`, as in `dx_dt`."""
    short_names = get_short_names(table)
    name = f"d{short_names.get(position, position)}_d{short_names[time]}"
    taken = [*table.variable_names, *short_names.values()]
    return next(generate_unused_names(taken, f"{name}_")) if name in taken else name


def _parse_statements(text: str, target: str | None, order: int) -> list[Statement]:
    text = re.sub(rf"\[({_NAME})\]", r"\1", text).replace("\N{PRIME}", "'")  # a concentration, as in d[A]/dt
    statements = []
    for line in filter(None, map(str.strip, re.split(r"[;\n]", text))):
        left_side, *right_side = (part.strip() for part in re.split(r"(?<![<>])=", line, maxsplit=1))
        if not right_side:
            if target is None:
                raise InputError(f"{line!r} has no left side. Give --target, or write as in {SYNTAX_EXAMPLE}.")
            statements.append(Statement(target, order, line))
            continue
        for pattern, own_order in _LEFT_SIDES:
            if match := re.fullmatch(pattern, left_side):
                fields = match.groupdict()
                initial_time = _parse_time(fields["at"]) if "at" in fields else None
                statements.append(Statement(match["state"], own_order, right_side[0], initial_time, fields.get("time")))
                break
        else:
            raise InputError(
                f"{left_side!r} is neither a derivative nor an initial value. Write as in {SYNTAX_EXAMPLE}."
            )
    return statements


def _parse_time(text: str) -> float:
    try:
        return float(text)
    except ValueError:
        raise InputError(f"The time of an initial value must be a number, got {text!r}.") from None


def _check_states(
    statements: Sequence[Statement], states: Mapping[str, str], table: Table, time: str, columns: Mapping[str, str]
) -> None:
    """`states` and `columns` give the variable for each spelling."""
    conditions = [item for item in statements if item.initial_time is not None]
    names = [states[item.state] for item in statements if item.initial_time is None]
    if repeated := [name for name in names if names.count(name) > 1 or name == time]:
        raise InputError(f"{repeated[0]} is the time, or has two equations. To compare systems, repeat --equation.")
    if unknown := [item.state for item in conditions if item.state not in states]:
        raise InputError(f"{unknown[0]} has an initial value, but no differential equation.")
    if len({item.initial_time for item in conditions}) > 1:
        raise InputError("All initial values must be given for the same time.")
    if wrong := [item.time_name for item in statements if columns.get(item.time_name or "", time) != time]:
        raise InputError(f"A derivative is by {wrong[0]}, but the time (--ode) is {time}.")
    words = set(re.findall(r"\w+", " ".join(item.right_side for item in statements)))
    used = {time, *names, *(columns[word] for word in words & columns.keys())}
    unused = {spelling.casefold(): spelling for spelling, name in columns.items() if name not in used}
    for state in states.keys() - columns.keys() - {item.state for item in conditions}:
        if matches := difflib.get_close_matches(state.casefold(), unused, 1, 0.75):
            raise InputError(
                f"The state {state!r} is not a column. Did you mean {unused[matches[0]]!r}? "
                f"If it is unmeasured, give its initial value, as in {state}(0) = {state}0."
            )
