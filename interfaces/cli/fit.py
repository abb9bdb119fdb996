"""`lawsmith fit`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from lawsmith.agent.config import RunConfig, iter_options
from lawsmith.cli.config_arguments import (
    add_json_argument,
    add_option_arguments,
    add_report_arguments,
    add_table_arguments,
    get_option_values,
)


def add_arguments(parser: ArgumentParser) -> None:
    add_table_arguments(parser)
    fields = [field for field in iter_options("fit") if field.option.section != "table"]
    add_option_arguments(parser, fields, required_names=("equation",))
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="save the fit in an empty or new directory, for predict and report"
    )
    add_json_argument(parser)
    add_report_arguments(parser)


def run(args: Namespace) -> None:
    from lawsmith.api import open_run_store, run_fit
    from lawsmith.cli.output import check_output_paths, print_result, write_output_files
    from lawsmith.tools.data.table import read_table

    config = RunConfig.from_options("fit", get_option_values(args, iter_options("fit")))
    check_output_paths(args)
    with open_run_store(args.out, config, args.file, "fit") as store:
        table = read_table(args.file, **config.table_options)
        result = run_fit(table, config, store)
    print_result(result, args.json)
    write_output_files(result, table, args)
