"""The chat's tools, and the slash commands with which the user calls them directly: /fit y = a*x + b."""

import re
from collections.abc import Container, Mapping, Sequence
from typing import Any

from lawsmith.agent.option_parsing import parse_option_value
from lawsmith.toolkit import (
    FUNCTIONS,
    Call,
    Function,
    Reply,
    Workspace,
    comparison_tools,
    export_tools,
    plot_tools,
    transform_tools,
)
from lawsmith.toolkit.argument_schema import build_argument_schema
from lawsmith.toolkit.table_tools import add_file_table
from lawsmith.tools.errors import InputError


def load_table(
    call: Call, path: str, sheet: str | None = None, header_row: int | None = None, skip_rows: int = 0
) -> Reply:
    """The user's version of the tool, which may also overrule the detection of the header."""
    return add_file_table(call, path, sheet=sheet, header_row=header_row, skip_rows=skip_rows)


_CHAT_ONLY_FUNCTIONS: tuple[Function, ...] = (
    transform_tools.derive_column,
    transform_tools.filter_rows,
    comparison_tools.compare_results,
    plot_tools.plot_result,
    plot_tools.scatter_columns,
    export_tools.export_file,
)
CHAT_TOOLS = {function.__name__: function for function in FUNCTIONS + _CHAT_ONLY_FUNCTIONS}
COMMANDS = {f"/{name.partition('_')[0]}": function for name, function in CHAT_TOOLS.items()} | {"/load": load_table}
COMMANDS["/laws"] = COMMANDS.pop("/find")
ASSIGNING_COMMANDS = ("/derive", "/evaluate", "/fit", "/solve")  # they accept NAME = EXPRESSION

HELP_TEXT = """\
These commands run a tool directly, on the table or result in view:
/load data.csv
/describe
/scatter S v
/derive T_K = T + 273.15
/filter S > 0.1
/discover v hints="S/(K + S)" time=20
/fit v = a*S/(K + S)
/laws enzyme inhibition
/compare
/plot against=T
/predict S=2 T=300
/report law.html
/export law.py
Add table=NAME or result=NAME for another. A tool's other arguments have the same syntax,
such as sigma=COL, group=COL or units=S=mM,v=mM/s for /discover,
and sheet=NAME, header_row=N or skip_rows=N for /load.
Type /help fit for one command's arguments."""

# Quotes group words as in a shell, but backslashes stay, because they occur in Windows paths.
_QUOTED_TEXT = re.compile("'[^']*'|\"[^\"]*\"")
_ASSIGNMENT_SIGN = re.compile(r"\s*(?<![<>!=])=(?!=)\s*")
_WORD = re.compile(rf"""(?:{_QUOTED_TEXT.pattern}|{_ASSIGNMENT_SIGN.pattern}|[^\s'"])+""")


def is_command(text: str) -> bool:
    """Return True if `text` is a slash command, and not an absolute path that was dragged into the terminal."""
    return text.startswith("/") and text.split()[0][1:].isalpha()


def format_help(command: str) -> str:
    """Return the description and the arguments of `command`, or the list of commands if it is empty."""
    if not command:
        return HELP_TEXT
    schema = build_argument_schema(_get_function(command := f"/{command.lstrip('/')}"))
    examples = [line for line in HELP_TEXT.splitlines() if line.split()[0] == command]
    arguments = [f"  {name}= {field.description or ''}".rstrip() for name, field in schema.model_fields.items()]
    return "\n".join([*examples, schema.__doc__ or "", *arguments])


def parse_command(text: str, workspace: Workspace) -> tuple[Function, dict[str, Any]]:
    """Return the tool and the arguments of the command `text`. The default table is the one selected in `workspace`."""
    if re.search("['\"]", _QUOTED_TEXT.sub("", text)):
        raise InputError("A quotation mark is not closed.")
    command, *words = _WORD.findall(text)
    fields = build_argument_schema(function := _get_function(command)).model_fields
    words_by_name, positional_words = _separate_keywords(command, words, fields.keys(), workspace)
    is_about_one_table = command == "/describe" and not positional_words
    if "table" in fields and (fields["table"].is_required() or is_about_one_table) and "table" not in words_by_name:
        if workspace.selection.table is None:
            raise InputError("There are no tables yet. Load one first.")
        words_by_name["table"] = [workspace.selection.table]
    # Positional words fill the required parameters, or else the first optional one. The last takes all the rest.
    unfilled_names = [name for name in fields if name not in words_by_name]
    positional_names = [name for name in unfilled_names if fields[name].is_required()] or unfilled_names[:1]
    if positional_words and not positional_names:
        raise InputError(f"{command} takes only {', '.join(fields)}.")
    if command in ASSIGNING_COMMANDS and len(positional_names) > 1 and positional_words:
        positional_words[:1] = filter(None, _ASSIGNMENT_SIGN.split(positional_words[0], maxsplit=1))
    for index, word in enumerate(positional_words):
        words_by_name.setdefault(positional_names[min(index, len(positional_names) - 1)], []).append(word)
    names = [name for name in fields if name in words_by_name]
    return function, {name: parse_option_value(words_by_name[name], fields[name].annotation) for name in names}


def format_used_handles(function: Function, arguments: Mapping[str, Any], workspace: Workspace) -> list[str]:
    """Return a sentence that names the table or result of `workspace` on which `function` runs with `arguments`."""
    fields = build_argument_schema(function).model_fields
    if "result" in fields and workspace.results and not (function is export_tools.export_file and "table" in arguments):
        handle = arguments.get("result") or workspace.selection.result or list(workspace.results)[-1]
        stored = workspace.results.get(handle)
        return [f"Used {handle}, which was fitted to the table {stored.table!r}."] if stored else []
    return [f"Used the table {arguments['table']!r}."] if "table" in fields and fields["table"].is_required() else []


def _get_function(command: str) -> Function:
    if command not in COMMANDS:
        raise InputError(f"There is no command {command}. Type /help to see them.")
    return COMMANDS[command]


def _separate_keywords(
    command: str, words: Sequence[str], parameter_names: Container[str], workspace: Workspace
) -> tuple[dict[str, list[str]], list[str]]:
    """Return the values of the NAME=VALUE `words` by name, and the other words, without their quotes."""
    table = workspace.tables.get(workspace.selection.table or "")
    words_by_name: dict[str, list[str]] = {}
    positional_words: list[str] = []
    for index, word in enumerate(words):
        name, *values = _ASSIGNMENT_SIGN.split(word, maxsplit=1)
        # In `/fit seed = a*x`, the name is a column and not the parameter.
        is_target = command == "/fit" and index == 0 and table and name in table.names.values()
        if values and name in parameter_names and not is_target:
            words_by_name.setdefault(name, []).append(_remove_quotes(values[0]))
        else:
            positional_words.append(word)
    if command == "/filter" and not _QUOTED_TEXT.fullmatch(" ".join(positional_words)):
        return words_by_name, positional_words  # these quotes mark labels
    return words_by_name, list(map(_remove_quotes, positional_words))


def _remove_quotes(word: str) -> str:
    return _QUOTED_TEXT.sub(lambda match: match[0][1:-1], word)
