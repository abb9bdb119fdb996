"""How commands print a result and write its report. Results go to stdout, and everything else to stderr."""

import json
import sys
from argparse import Namespace
from typing import Any

from rich.console import Console
from rich.text import Text

import lawsmith
from lawsmith.report.figures import check_figure_path, write_figure
from lawsmith.report.output_files import check_path_is_new
from lawsmith.report.terminal import format_for_terminal
from lawsmith.result import ResultView
from lawsmith.tools.data.table import Table


def print_result(result: ResultView, as_json: bool) -> None:
    """Print `result` for a terminal, or with `as_json` as one JSON object."""
    if as_json:
        print_json(result.to_dict())
        return
    console = create_console()
    if run_directory := result.folder:
        console.print(Text(f"The run is in {run_directory}", style="dim"), soft_wrap=True)
    console.print(format_for_terminal(result), crop=False)


def print_json(fields: dict[str, Any]) -> None:
    print(json.dumps(fields, indent=2, allow_nan=False))


def check_output_paths(args: Namespace) -> None:
    """Reject an unusable --report or --figure in `args`. Called before the search, so that no work is lost."""
    if args.report is not None:
        check_path_is_new(args.report)
    if args.figure is not None:
        check_figure_path(args.figure)


def write_output_files(result: ResultView, table: Table, args: Namespace) -> None:
    """Write `result`, with the rows of `table`, to the --report and the --figure that `args` name."""
    if args.report is not None:
        lawsmith.write_report(result, table, args.report)
        print(f"The report is in {args.report}", file=sys.stderr)
    if args.figure is not None:
        write_figure(result, table, args.figure, x_scale=args.x_scale, y_scale=args.y_scale)
        print(f"The figure is in {args.figure}", file=sys.stderr)


def create_console(stderr: bool = False) -> Console:
    """Create a console on stdout or `stderr` that prints headers and an LLM's text literally, not as markup."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)
