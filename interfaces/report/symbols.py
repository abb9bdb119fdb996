"""Typesets columns by short symbols: `t [min]` is t, with its unit stated once, and not its variable name t_min."""

import re
from collections import Counter
from collections.abc import Iterable
from typing import Self

from lawsmith.agent.result.run_result import RunResult
from lawsmith.tools.data.column_names import get_short_name
from lawsmith.tools.data.table import Table
from lawsmith.tools.equation.export.markup import MathElement, format_latex, format_mathml

_WORD = re.compile(r"\w+")


class Typesetter:
    def __init__(self, table: Table, texts: Iterable[str]) -> None:
        """Choose symbols for the columns of `table` in `texts`. A column keeps its name if its symbol is taken."""
        words = dict.fromkeys(word for text in texts for word in _WORD.findall(text))
        units = {table.names[header]: unit for header, unit in table.units.items()}
        symbols = {name: get_short_name(header) for header, name in table.names.items() if name in units}
        use_counts = Counter([*symbols.values(), *{*words, *table.names.values()}])
        self._symbols = {name: symbol for name, symbol in symbols.items() if use_counts[symbol] == 1}
        self.unit_list = ", ".join(f"{self._shorten_names(word)} in {units[word]}" for word in words if word in units)

    @classmethod
    def from_result(cls, result: RunResult, table: Table) -> Self:
        """Choose symbols for the columns of `table` that the laws of `result` use."""
        return cls(
            table, [f"{law.target} {result.time or ''} {law.rounded} {law.written_template}" for law in result.laws]
        )

    def format_mathml(
        self, text: str, target: str | None = None, time: str | None = None, order: int = 1
    ) -> MathElement:
        """Typeset the equation `text` as the value of `target`, or as its derivative of this `order` by `time`."""
        target, time = (name and self._shorten_names(name) for name in (target, time))
        return format_mathml(self._shorten_names(text), target, time, order)

    def format_latex(self, text: str, target: str | None = None, time: str | None = None, order: int = 1) -> str:
        """Return what `format_mathml` does for `text`, `target`, `time` and `order`, as LaTeX."""
        target, time = (name and self._shorten_names(name) for name in (target, time))
        return format_latex(self._shorten_names(text), target, time, order)

    def _shorten_names(self, text: str) -> str:
        return _WORD.sub(lambda word: self._symbols.get(word[0], word[0]), text)
