"""`lawsmith resume`."""

from argparse import ArgumentParser, Namespace

import lawsmith
from lawsmith.agent.config import iter_options
from lawsmith.cli.config_arguments import (
    add_json_argument,
    add_moved_table_argument,
    add_option_arguments,
    add_run_directory_argument,
    get_option_values,
)

RESUMABLE_FIELDS = [field for field in iter_options("discover") if field.option.is_resumable]


def add_arguments(parser: ArgumentParser) -> None:
    add_run_directory_argument(parser)
    parser.add_argument("--time", type=float, metavar="S", help="seconds to add (default: what the run had left)")
    parser.add_argument("--rounds", type=int, metavar="N", help="rounds to add")
    add_moved_table_argument(parser)
    add_option_arguments(parser, RESUMABLE_FIELDS)
    add_json_argument(parser)


def run(args: Namespace) -> None:
    from lawsmith.cli.output import print_result
    from lawsmith.cli.progress import show_progress

    options = get_option_values(args, RESUMABLE_FIELDS)
    with show_progress(None) as on_progress:
        result = lawsmith.resume(
            args.run_directory, time=args.time, rounds=args.rounds, table=args.table, on_progress=on_progress, **options
        )
    print_result(result, args.json)
