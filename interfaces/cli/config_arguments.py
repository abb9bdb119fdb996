"""Flags derived from the fields of `RunConfig`, and the other arguments that several commands share."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, get_origin

from lawsmith.agent.config import OptionField, iter_options
from lawsmith.agent.option_parsing import get_base_type, parse_option_value
from lawsmith.tools.errors import InputError


def add_option_arguments(
    parser: ArgumentParser,
    fields: Iterable[OptionField],
    title: str | None = None,
    description: str | None = None,
    required_names: Collection[str] = (),
) -> None:
    """Add a flag for each of `fields` that has one.

    Args:
        parser: the command's parser.
        fields: from `iter_options`.
        title: of a group in the help text that holds these flags.
        description: of that group.
        required_names: of the fields whose flag must be given.
    """
    group = parser if title is None else parser.add_argument_group(title, description)
    for field in fields:
        if field.option.flag is not None:
            is_required = field.name in required_names
            keywords = _get_argparse_keywords(field)
            group.add_argument(field.flag, dest=field.name, help=field.option.help, required=is_required, **keywords)


def get_option_values(args: Namespace, fields: Iterable[OptionField]) -> dict[str, Any]:
    """Return the values in `args` of those of `fields` whose flag was given, as Python keywords."""
    values = {}
    for field in fields:
        if (value := getattr(args, field.name, None)) is not None:
            try:
                values[field.name] = _parse_repeated_flag(field, value) if _is_repeated(field) else value
            except InputError as error:
                raise InputError(f"{field.flag}: {error}") from None
    return values


def add_table_arguments(parser: ArgumentParser) -> None:
    """Add FILE to `parser`, and the flags that say how to read it."""
    parser.add_argument(
        "file", metavar="FILE", help="a table as text, a workbook, Parquet or JSON; - is standard input"
    )
    add_option_arguments(parser, iter_options("discover", "table"))


def get_table_options(args: Namespace) -> dict[str, Any]:
    """Return the keyword arguments of `read_table` that were given in `args`."""
    return get_option_values(args, iter_options("discover", "table"))


def add_run_directory_argument(parser: ArgumentParser) -> None:
    parser.add_argument("run_directory", type=Path, metavar="RUN_DIR", help="the directory that `discover` wrote")


def add_moved_table_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--table", metavar="FILE", help="the new path of the run's table, if it has moved")


def add_json_argument(parser: ArgumentParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def add_report_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--report", type=Path, metavar="FILE", help="also write the result as a new HTML file")
    add_figure_arguments(parser)


def add_figure_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--figure", type=Path, metavar="FILE", help="write a figure as a new .svg, .pdf or .png file")
    for axis in "xy":
        scale_help = f"of the figure's {axis} axis (default: log if the values span decades)"
        parser.add_argument(f"--{axis}-scale", choices=("linear", "log"), default="auto", help=scale_help)


def _get_argparse_keywords(field: OptionField) -> dict[str, Any]:
    base_type, metavar = get_base_type(field.annotation), field.option.metavar
    if base_type is bool:
        return {"action": BooleanOptionalAction if field.default else "store_true", "default": None}
    if _is_repeated(field):
        return {"action": "append", "metavar": metavar}
    if get_origin(base_type) is list:  # not split at commas here, since a header may hold one
        return {"action": "extend", "nargs": "+", "metavar": metavar}
    value_types = {int: int, float: float, Path: Path}
    return {"type": value_types.get(base_type, str), "metavar": metavar}


def _is_repeated(field: OptionField) -> bool:
    return field.option.parse is not None or "=" in field.option.metavar


def _parse_repeated_flag(field: OptionField, words: list[str]) -> Any:
    return field.option.parse(words) if field.option.parse else parse_option_value(words, field.annotation)
