"""Keeps a table's labels and other text cells out of what an LLM receives.

Messages quote every cell value with `repr`, and names such as site_north and K[north] contain a label. All are replaced
by stable aliases such as 'site #1', site_level1 and K[site #1], which the LLM can pass back as arguments.
"""

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any
from weakref import WeakKeyDictionary

from lawsmith.toolkit.workspace import Workspace
from lawsmith.tools.data.table import Table
from lawsmith.tools.equation.syntax import parse_expression

WITHHELD = "..."  # replaces a value that has no alias
MAX_ALIASES_PER_COLUMN = 1000  # a column with more distinct values holds identifiers or times, not labels
MIN_TRUNCATED_LENGTH = 40  # messages quote only this many characters of a long cell

# The lookbehind excludes apostrophes.
_STRING_LITERAL = re.compile(r"""(?<!\w)(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")""")
_IDENTIFIER = re.compile(r"\w+")
_SUBSCRIPT = re.compile(r"(?<=\w\[)[^\[\]]+(?=\])")
_LABEL_KEYS = ("group", "run", "level", "levels")  # artifact keys whose values are unquoted labels

_distinct_texts: WeakKeyDictionary[Table, dict[str, dict[str, None]]] = WeakKeyDictionary()


class Redactor:
    """Converts between the private values of `workspace` and their aliases. Create one for each use."""

    def __init__(self, workspace: Workspace) -> None:
        self._tables = list(workspace.tables.values())
        self._results = [stored.result for stored in workspace.results.values()]
        self._public_values = set(workspace.tables)
        for table in self._tables:
            self._public_values.update(table.names, table.names.values(), table.units.values())

    def redact_text(self, text: str) -> str:
        """Return `text` with quoted cells and indicator names replaced by aliases."""
        text = _replace_literals(text, self._redact_value)
        text = _SUBSCRIPT.sub(lambda match: self._label_aliases.get(match[0], match[0]), text)
        return _IDENTIFIER.sub(lambda match: self._indicator_aliases.get(match[0], match[0]), text)

    def redact_json(self, value: Any, key: str = "") -> Any:
        """Return the JSON `value`, which is stored under `key`, with every string redacted."""
        if isinstance(value, dict):
            redacted = {self.redact_text(name): self.redact_json(item, name) for name, item in value.items()}
            if redacted.get("equation") != value.get("equation"):
                redacted.pop("latex", None)  # it typesets an indicator's label as a subscript
            return redacted
        if isinstance(value, list | tuple):
            return [self.redact_json(item, key) for item in value]
        if isinstance(value, str):
            return self._redact_value(value) if key in _LABEL_KEYS else self.redact_text(value)
        return value

    def resolve_aliases(self, value: Any) -> Any:
        """Return the tool argument `value` with each alias replaced by what it stands for."""
        if isinstance(value, dict):
            return {self.resolve_aliases(name): self.resolve_aliases(item) for name, item in value.items()}
        if isinstance(value, list):
            return list(map(self.resolve_aliases, value))
        if not isinstance(value, str) or not ("#" in value or "_level" in value):
            return value
        labels = {alias: label for label, alias in self._label_aliases.items()}
        names = {alias: name for name, alias in self._indicator_aliases.items()}
        if value in labels:
            return labels[value]
        text = _replace_literals(value, lambda literal: labels.get(literal, literal))
        text = _SUBSCRIPT.sub(lambda match: labels.get(match[0].strip(), match[0]), text)
        return _IDENTIFIER.sub(lambda match: names.get(match[0], match[0]), text)

    def _redact_value(self, value: str) -> str:
        if value in self._public_values:
            return value
        if value in self._label_aliases:
            return self._label_aliases[value]
        return WITHHELD if value in self._values_in_notes or self._is_text_cell(value) else value

    def _is_text_cell(self, value: str) -> bool:
        columns = [cells for table in self._tables for cells in _get_distinct_texts(table).values()]
        if len(value) >= MIN_TRUNCATED_LENGTH:
            return any(cell.startswith(value) for cells in columns for cell in cells)
        return any(value in cells for cells in columns)

    @cached_property
    def _label_aliases(self) -> dict[str, str]:
        """Label -> alias. Labels are numbered in order of appearance, so a later table changes no alias."""
        aliases: dict[str, str] = {}
        counts: dict[str, int] = {}
        for column_name, label in self._iter_labels():
            if label not in aliases:
                counts[column_name] = counts.get(column_name, 0) + 1
                aliases[label] = f"{column_name} #{counts[column_name]}"
        return aliases

    @cached_property
    def _indicator_aliases(self) -> dict[str, str]:
        return {
            name: self._label_aliases[spec.level].replace(" #", "_level")
            for table in self._tables
            for name, spec in table.indicators.items()
            if spec.level and name not in self._public_values
        }

    @cached_property
    def _values_in_notes(self) -> set[str]:
        """What the reader's notes quote of a file, which may be a line that is not in the table."""
        values: set[str] = set()

        def record_value(value: str) -> str:
            values.add(value)
            return value

        for note in (note for table in self._tables for note in table.notes if not _is_about_sheets(note)):
            _replace_literals(note, record_value)
        return values

    def _iter_labels(self) -> Iterator[tuple[str, str]]:
        for table in self._tables:
            for name, cells in _get_distinct_texts(table).items():
                if len(cells) <= MAX_ALIASES_PER_COLUMN:
                    yield from ((name, label) for label in cells)
        for result in self._results:  # a numeric column is a label once it is used as the group
            yield from ((str(result.group), label) for label in result.group_labels)


def redact_file_error(message: str) -> str:
    """Withhold every quoted value in `message`, a reader's error about a file that is not in the workspace."""
    return message if _is_about_sheets(message) else _replace_literals(message, lambda _: WITHHELD)


def _get_distinct_texts(table: Table) -> dict[str, dict[str, None]]:
    """Return column name -> the distinct non-empty cells in order of appearance, for each non-numeric column."""
    if table not in _distinct_texts:
        _distinct_texts[table] = {
            name: dict.fromkeys(filter(None, table.get_labels(header).tolist()))
            for header, name in table.names.items()
            if table.cells[header].dtype.kind not in "iuf"
        }
    return _distinct_texts[table]


def _is_about_sheets(message: str) -> bool:
    """Sheet names are public, as headers are: the LLM needs them to choose a sheet."""
    return bool(re.search(r"\bsheets?\b", _STRING_LITERAL.sub("", message), re.IGNORECASE))


def _replace_literals(text: str, replace_value: Callable[[str], str]) -> str:
    def replace_match(match: re.Match[str]) -> str:
        with suppress(SyntaxError, ValueError):
            value = ast.literal_eval(parse_expression(match[0]))
            if (replacement := replace_value(value)) != value:
                return repr(replacement)
        return match[0]

    return _STRING_LITERAL.sub(replace_match, text)
