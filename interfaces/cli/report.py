"""`lawsmith report`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

import lawsmith
from lawsmith.cli.config_arguments import add_figure_arguments, add_moved_table_argument, add_run_directory_argument


def add_arguments(parser: ArgumentParser) -> None:
    add_run_directory_argument(parser)
    parser.add_argument(
        "--out", dest="report", type=Path, metavar="FILE", help="a new file (default: report.html, in RUN_DIR)"
    )
    add_figure_arguments(parser)
    add_moved_table_argument(parser)


def run(args: Namespace) -> None:
    from lawsmith.agent.storage.resume import load_run_table
    from lawsmith.cli.output import check_output_paths, write_output_files

    if args.report is None and args.figure is None:
        args.report = args.run_directory / "report.html"
    check_output_paths(args)
    result = lawsmith.load(args.run_directory)
    table = load_run_table(args.run_directory, args.table)
    write_output_files(result, table, args)
