"""A result as text: laid out for a terminal, or as a few lines for an LLM."""

from collections.abc import Iterator, Sized

from rich import box
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from lawsmith.agent.result.law import Law
from lawsmith.agent.result.run_result import FITTED_VERDICT, RunResult
from lawsmith.report.detail_tables import DetailTable, build_detail_tables
from lawsmith.report.formatting import (
    LONGER_ENTRIES_SHOWN,
    describe_forms,
    format_equation_lines,
    format_law_names,
    format_note_lines,
    format_parameters,
    format_run_lines,
    format_statement_lines,
    get_front_errors,
    get_front_window,
    get_template_target,
)

SHORTER_ENTRIES_SHOWN = 5  # of the front, before the selected one
SHORTER_ENTRIES_FOR_LLM = 3
LONGER_ENTRIES_FOR_LLM = 1

# There may be hundreds of groups.
MAX_EQUATION_LINES = 12
MAX_PARAMETER_LINES = 24
MAX_DETAIL_ROWS = 24


def format_for_terminal(result: RunResult) -> Group:
    """Lay out `result` with the most important parts last, where they remain on the screen."""
    equations, names = format_equation_lines(result), format_law_names(result)
    return Group(
        *(Text(line, style="dim") for line in format_run_lines(result)),
        *(Text(note, style="yellow") for note in format_note_lines(result)),
        _build_front_table(result.law) if result.law.front and len(result.laws) == 1 else "",
        *([Text(names, style="bold")] if names else []),
        *(_create_unwrapped_text(line, "bold") for line in equations[:MAX_EQUATION_LINES]),
        *map(Text, _format_omission(equations, MAX_EQUATION_LINES)),
        *map(_create_unwrapped_text, _format_statement(result)),
        *map(Text, _format_verdict(result)),
        *(part for law in result.laws for part in _build_parameter_table(result, law)),
        *(part for table in build_detail_tables(result) for part in _build_detail_table(table)),
        *([""] if result.remarks else []),
        *map(Text, result.remarks),
    )


def format_for_llm(result: RunResult) -> list[str]:
    """Return the lines in which a tool describes `result`. Group labels are quoted, so that they can be redacted."""
    equations = format_equation_lines(result, repr)
    lines = [*equations[:MAX_EQUATION_LINES], *_format_omission(equations, MAX_EQUATION_LINES)]
    lines += [f"This is {names}."] if (names := format_law_names(result)) else []
    lines += [*_format_statement(result), *_format_verdict(result)]
    for law in result.laws:
        if rows := format_parameters(result, law, repr):
            lines.append(_format_condition(result, law))
            for row in rows[:MAX_PARAMETER_LINES]:
                lines.append(
                    " ".join(
                        filter(
                            None,
                            [
                                f"  {row.name} =",
                                row.value,
                                row.error,
                                row.unit,
                                row.scope,
                                row.meaning and f"({row.meaning})",
                            ],
                        )
                    )
                )
            lines += _format_omission(rows, MAX_PARAMETER_LINES)
    for table in build_detail_tables(result):
        lines.append(f"{table.title} ({' | '.join(table.headers)}):")
        lines += [f"  {' | '.join(row)}" for row in table.rows[:MAX_DETAIL_ROWS]]
        lines += _format_omission(table.rows, MAX_DETAIL_ROWS)
    lines += [*result.remarks, *format_run_lines(result)[:1], *format_note_lines(result)]
    if len(result.laws) == 1:
        law = result.law
        error_name, errors = get_front_errors(law)
        for index in get_front_window(law, SHORTER_ENTRIES_FOR_LLM, LONGER_ENTRIES_FOR_LLM):
            text = "the selected equation" if index == law.selected_index else law.front[index].rounded
            lines.append(f"At complexity {law.front[index].complexity}, {error_name} {errors[index]:.3g}: {text}")
    return lines


def _format_verdict(result: RunResult) -> list[str]:
    verdict = result.reason if result.verdict == FITTED_VERDICT else f"Verdict: {result.verdict}. {result.reason}"
    return [verdict, *(f"{status.label}. {status.explanation}" for status in describe_forms(result))]


def _format_statement(result: RunResult) -> list[str]:
    return [f"  {'where' if index else 'or'} {line}" for index, line in enumerate(format_statement_lines(result))]


def _format_condition(result: RunResult, law: Law) -> str:
    name = get_template_target(law) if result.time is None else result.get_output_name(law)
    return f"If {name} = {law.written_template} is the right form:"


def _format_omission(items: Sized, shown_count: int) -> list[str]:
    omitted_count = len(items) - shown_count
    return [f"  ... and {omitted_count} more, which are in the report and the record."] if omitted_count > 0 else []


def _build_detail_table(details: DetailTable) -> list[RenderableType]:
    table = Table(*(Column(header, overflow="fold") for header in details.headers), box=None, padding=(0, 0, 0, 2))
    table.header_style = "dim"
    for row in details.rows[:MAX_DETAIL_ROWS]:
        table.add_row(*map(Text, row))
    return ["", Text(f"{details.title}:"), table, *_format_omission(details.rows, MAX_DETAIL_ROWS)]


def _build_parameter_table(result: RunResult, law: Law) -> Iterator[RenderableType]:
    if not (rows := format_parameters(result, law)):
        return
    table = Table(box=None, show_header=False, padding=(0, 0, 0, 2))
    for row in rows[:MAX_PARAMETER_LINES]:
        interval = Text(row.interval and f"95%: {row.interval}", style="dim")
        table.add_row(
            Text(f"{row.name} {row.scope}".strip()), row.value, row.error, Text(row.unit), interval, Text(row.meaning)
        )
    yield from ("", _create_unwrapped_text(_format_condition(result, law)), table)
    yield from _format_omission(rows, MAX_PARAMETER_LINES)


def _build_front_table(law: Law) -> Table:
    error_name, errors = get_front_errors(law)
    table = Table(
        "",
        Column("complexity", justify="right", no_wrap=True),
        Column(error_name, max_width=16),
        Column("equation, for the first group" if law.varies_by_group else "equation", overflow="fold"),
        box=box.SIMPLE_HEAD,
    )
    for index in get_front_window(law, SHORTER_ENTRIES_SHOWN, LONGER_ENTRIES_SHOWN):
        entry, is_selected = law.front[index], index == law.selected_index
        cells = (">" if is_selected else "", str(entry.complexity), f"{errors[index]:.2e}", entry.rounded)
        table.add_row(*map(Text, cells), style="bold green" if is_selected else None)
    return table


def _create_unwrapped_text(equation: str, style: str = "") -> Text:
    """Keep `equation` on one line however long it is, so that it can be copied."""
    return Text(equation, style=style, no_wrap=True, overflow="ignore")
