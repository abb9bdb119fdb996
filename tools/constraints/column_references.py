"""Resolve the column names in an equation that a user wrote.

Any name that is no column is a constant, so a misspelled column would be fitted silently. Every equation, template,
hint and derived column is therefore parsed here.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from lawsmith.tools.constraints.conversions import RADIAN_SUFFIX, SI_SUFFIX, ColumnConversion
from lawsmith.tools.data.column_names import get_short_name
from lawsmith.tools.data.header_units import is_unit
from lawsmith.tools.data.table import Table
from lawsmith.tools.equation import Equation, Term, parse
from lawsmith.tools.equation.export.markup import GREEK_LETTERS
from lawsmith.tools.equation.operators import BRACKET, COS, INPUT, NAMED, SIN, TAN
from lawsmith.tools.equation.tape import walk_terms
from lawsmith.tools.equation.user_functions import UserFunction, expand_user_functions
from lawsmith.tools.errors import InputError

MIN_WORD_LENGTH = 4  # in a shorter name, such as T or Vin, the case and every letter are significant
LONG_WORD_LENGTH = 7  # from which two edits still count as a typo


@dataclass(frozen=True)
class Namespace:
    """The names that a user's equation can refer to."""

    variables: Sequence[str]  # the names that it may use
    table: Table  # its other columns are not constants either
    conversions: Sequence[ColumnConversion] = ()  # which define some of `variables`
    target: str | None = None  # if it is among `variables`, the equation may be implicit
    functions: Mapping[str, UserFunction] = field(default_factory=dict)

    @cached_property
    def short_names(self) -> dict[str, str]:
        return get_short_names(self.table)

    def parse_equation(
        self,
        text: str,
        declared_constants: Collection[str] = (),
        fixed_constants: Collection[str] = (),
        other_used_columns: Collection[str] = (),
    ) -> Equation:
        """Return `text` as an equation over `variables`.

        Args:
            text: the equation. It may omit a column's unit (`t` for `t (s)`), and change the case of a word.
            declared_constants: names that are known to be constants, because they have a start, a value or bounds.
            fixed_constants: those of them that are not fitted.
            other_used_columns: columns that the equation uses outside `text`, as the arguments of placeholders.

        Raises:
            EquationError: if `text` does not parse.
            InputError: if a constant is probably a misspelled column, or an angle in degrees is in a sine.
        """
        # A short name is parsed as a variable, so that a column `e (mm)` is not Euler's number.
        short_names = {*self.short_names.values()} - {*self.variables, *declared_constants}
        aliases = [name for name in sorted(short_names) if self.resolve_name(name)]
        equation = parse(expand_user_functions(text, self.functions), [*self.variables, *aliases])
        candidates = (*aliases, *(name for name in equation.constants if name not in declared_constants))
        columns = {name: parse(column, self.variables) for name in candidates if (column := self.resolve_name(name))}
        equation = equation.substitute(columns, self.variables)
        used = {*equation.used_variables, *other_used_columns}
        used |= {conversion.source for conversion in self.conversions if conversion.name in used}
        for name in reversed(equation.constants):  # in b*t the second factor is the likelier column
            if name not in declared_constants:
                self._check_constant(name, used, not _is_identifiable(name, equation, fixed_constants))
        self._check_angles(equation)
        return equation

    def resolve_name(self, name: str) -> str | None:
        """Return the variable that `name` refers to, or None if there is none or several."""
        if name in self.variables:
            return name
        matches = [name] if name in self.short_names else self._find_columns(name)
        if not matches and len(name) >= MIN_WORD_LENGTH:
            matches = [column for spelling, column in self._list_spellings() if spelling.casefold() == name.casefold()]
            matches = [column for column in matches if column != self.target]  # Rate for the target rate is a constant
        return matches[0] if len(set(matches)) == 1 and matches[0] in self.variables else None

    def _find_columns(self, name: str) -> list[str]:
        columns = [column for column, short_name in self.short_names.items() if name in (column, short_name)]
        header = self.table.positional_names.get(name)
        return columns or ([] if header is None else [self.table.names[header]])

    def _list_spellings(self) -> Iterator[tuple[str, str]]:
        """Yield each spelling of a column or a variable, with its name."""
        yield from ((short_name, column) for column, short_name in self.short_names.items())
        yield from ((name, name) for name in dict.fromkeys([*self.short_names, *self.variables]))

    def _check_constant(self, constant: str, used_columns: Collection[str], is_redundant: bool) -> None:
        if len(columns := self._find_columns(constant)) > 1:
            raise InputError(f"{constant!r} could be the column {' or '.join(columns)}. Write one of those.")
        if columns:
            raise InputError(f"{constant!r} is a column, but not an input.")
        if constant in ("Pi", "PI"):
            raise _make_typo_error(constant, "pi")
        # A constant is often named after the target, as V and v_max are after v.
        spellings = [(spelling, column) for spelling, column in self._list_spellings() if column != self.target]
        for spelling, column in spellings:
            if spelling == column and constant.casefold() == spelling.casefold():
                raise _make_typo_error(constant, spelling)
        for spelling, column in spellings:
            if column in used_columns:
                is_typo = _is_misspelling(constant, spelling) and not _is_subscripted(constant, spelling)
            else:
                is_typo = _is_misspelling(constant, spelling) or _has_unit_suffix(constant, spelling)
                is_typo |= is_redundant and _is_abbreviation(constant, spelling)
            if is_typo:
                raise _make_typo_error(constant, spelling)

    def _check_angles(self, equation: Equation) -> None:
        """Reject sin(angle) and sin(2*angle) for an angle in degrees; sin(angle*pi/180) and sin(k*angle) are valid."""
        in_radians = {item.source: item.name for item in self.conversions if item.suffix == RADIAN_SUFFIX}
        functions = (factor for term in walk_terms(equation.terms) for factor in term.factors)
        for term in (term for factor in functions if factor.kind in (SIN, COS, TAN) for term in factor.argument):
            if [(factor.kind, factor.exponent) for factor in term.factors] != [(INPUT, 1)]:
                continue
            name = equation.variables[term.factors[0].index]
            if name in in_radians and (2 * term.coefficient).is_integer():
                raise InputError(
                    f"{name} is in degrees, and sin, cos and tan take radians. Did you mean {in_radians[name]!r}?"
                )


def get_short_names(table: Table) -> dict[str, str]:
    """Return name -> the name without its unit, for every column of `table`."""
    return {name: get_short_name(header) for header, name in table.names.items()}


def _make_typo_error(constant: str, column: str) -> InputError:
    return InputError(
        f"{constant!r} is not a column. Did you mean {column!r}? "
        "If it is a constant, give it a starting value or another name."
    )


def _is_misspelling(constant: str, column: str) -> bool:
    """Return whether `constant` is a few edits from the word `column`. `rate` and `date` are different words."""
    constant, column = constant.casefold(), column.casefold()
    if len(column) < MIN_WORD_LENGTH or constant[0] != column[0] or constant.rstrip("_") in GREEK_LETTERS:
        return False
    return _compute_edit_distance(constant, column) <= (2 if len(column) >= LONG_WORD_LENGTH else 1)


def _is_subscripted(constant: str, column: str) -> bool:
    """Return whether `constant` is named after `column`, as `time0` is after `time` and `mass2` after `mass1`."""
    stem = column.rstrip("0123456789")
    return constant.startswith(stem) and not constant.removeprefix(stem).isalpha()


def _has_unit_suffix(constant: str, column: str) -> bool:
    """Return whether `constant` is `column` in some unit, as `angle_rad` is."""
    suffix = constant.removeprefix(f"{column}_")
    return suffix != constant and (suffix == SI_SUFFIX or is_unit(suffix))


def _is_abbreviation(constant: str, column: str) -> bool:
    """Return whether one name begins with the other, in any case: `t` and `time`, `x1` and `x`, `T` and `t`."""
    constant, column = constant.casefold(), column.casefold()
    return constant.startswith(column) or column.startswith(constant)


def _compute_edit_distance(first: str, second: str) -> int:
    """Return the least number of insertions, deletions, substitutions and adjacent transpositions between two words."""
    table = [[max(i, j) for j in range(len(second) + 1)] for i in range(len(first) + 1)]
    for i, a in enumerate(first, 1):
        for j, b in enumerate(second, 1):
            table[i][j] = min(table[i - 1][j] + 1, table[i][j - 1] + 1, table[i - 1][j - 1] + (a != b))
            if i > 1 and j > 1 and (first[i - 2], a) == (b, second[j - 2]):
                table[i][j] = min(table[i][j], table[i - 2][j - 2] + 1)
    return table[-1][-1]


def _is_identifiable(constant: str, equation: Equation, fixed_constants: Collection[str]) -> bool:
    """Return False if `constant` is used like a column: only as in b*t, or only inside a function with no input."""
    occurrences: dict[str, set[int]] = {name: set() for name in equation.constants if name not in fixed_constants}
    input_free_terms: set[int] = set()
    for term in walk_terms(equation.terms):
        for factor in term.factors:
            if factor.kind == NAMED and equation.constants[factor.index] in occurrences:
                occurrences[equation.constants[factor.index]].add(id(term))
            elif factor.kind >= BRACKET and not _has_input(factor.argument):
                input_free_terms.update(map(id, walk_terms(factor.argument)))
    own_terms = occurrences.pop(constant)
    absorbed_terms = set().union(*(terms for terms in occurrences.values() if terms <= own_terms))
    return bool(equation.used_variables) and not own_terms <= absorbed_terms | input_free_terms


def _has_input(terms: tuple[Term, ...]) -> bool:
    return any(factor.kind == INPUT for term in walk_terms(terms) for factor in term.factors)
