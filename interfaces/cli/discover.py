"""`lawsmith discover`."""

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

DEFAULT_PARENT_DIRECTORY = Path("runs")


def add_arguments(parser: ArgumentParser) -> None:
    parser.usage = "%(prog)s FILE --target COL [options]"
    add_option_arguments(parser, iter_options("discover", "problem"))
    add_table_arguments(parser)
    add_json_argument(parser)
    add_report_arguments(parser)
    parser.add_argument("--out", type=Path, metavar="DIR", help="an empty or new directory for the run (runs/FILE-N)")
    add_option_arguments(
        parser,
        [*iter_options("discover", "knowledge"), *iter_options("discover", "hints")],
        "what you know",
        "--hint and NAME=VALUE options may be repeated, and the latter may hold several values: a=1,b=2",
    )
    add_option_arguments(parser, iter_options("discover", "search"), "the search")
    add_option_arguments(
        parser,
        [*iter_options("discover", "llm"), *iter_options("discover", "llm_usage")],
        "a chat model",
        "--model-option and --describe may be repeated",
    )


def run(args: Namespace) -> None:
    """Claim the run directory before the slow imports, so that a run which is killed during them can be resumed."""
    from lawsmith.agent.storage.directory_store import open_new_run
    from lawsmith.agent.storage.manifest import RunManifest

    config = RunConfig.from_options("discover", get_option_values(args, iter_options("discover")))
    stem = None if args.out else "table" if args.file == "-" else Path(args.file).stem
    with open_new_run(args.out or DEFAULT_PARENT_DIRECTORY, RunManifest.from_config(config, args.file), stem) as store:
        from lawsmith.api import run_discovery
        from lawsmith.cli.output import check_output_paths, print_result, write_output_files
        from lawsmith.cli.progress import show_progress
        from lawsmith.tools.data.table import read_table

        check_output_paths(args)
        table = read_table(args.file, **config.table_options)
        with show_progress(config.time) as on_progress:
            result = run_discovery(table, config, store, on_progress)
    print_result(result, args.json)
    write_output_files(result, table, args)
