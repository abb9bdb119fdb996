"""The command line. Each command is a module with `add_arguments(parser)` and `run(args)`.

Only the chosen command's module is imported, and it imports what is slow inside `run`, so `--help` answers at once.
"""

import argparse
import gc
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from lawsmith.cli.stdout import StdoutError, check_stdout_writes
from lawsmith.tools.errors import InputError

EXIT_OUTPUT_FAILED = 1
EXIT_INVALID_INPUT = 2
EXIT_INTERRUPTED = 130  # 128 + SIGINT, as shells report it
EXIT_BROKEN_PIPE = 141  # 128 + SIGPIPE
GC_ALLOCATION_THRESHOLD = 2_000_000

COMMANDS = {  # name -> module, summary
    "discover": ("cli.discover", "find the shortest equation that the data supports"),
    "fit": ("cli.fit", "fit the constants of your own equation"),
    "predict": ("cli.predict", "apply a run's equation to new rows"),
    "report": ("cli.report", "write a run as one HTML file, with plots and code to paste"),
    "resume": ("cli.resume", "continue a run that was stopped, or give it more time"),
    "chat": ("cli.chat", "talk with a model that can load, discover, fit and plot"),
    "ui": ("cli.ui", "open a page in the browser"),
    "mcp": ("cli.mcp", "serve the tools to a desktop assistant"),
    "laws": ("cli.laws", "list, show or search the named laws"),
    "library": ("cli.library", "inspect a library of structures, export it or add to it"),
    "train": ("cli.train", "train a neural solver"),
    "eval": ("evals.cli", "measure how often known laws are found"),
}


def program() -> int:
    """Run `main` as the console script, with the settings that only the owner of the process may change."""
    # Imports allocate many objects and no garbage. Scanning them, during import and again at exit, takes two seconds.
    gc.set_threshold(GC_ALLOCATION_THRESHOLD)
    if isinstance(sys.stdout, io.TextIOWrapper):  # on Windows, a pipe's encoding lacks most symbols
        sys.stdout.reconfigure(errors="backslashreplace")
    status = main()
    if status in (EXIT_OUTPUT_FAILED, EXIT_BROKEN_PIPE):  # or Python would fail again, when it flushes stdout at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    gc.freeze()
    return status


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv` (by default, the process's arguments) and return the exit status."""
    argv = sys.argv[1:] if argv is None else argv
    try:
        with check_stdout_writes():
            args = _build_parser(next(iter(argv), None)).parse_args(argv)
            args.run(args)
    except InputError as error:
        print(f"lawsmith: {error}", file=sys.stderr)
        return EXIT_INVALID_INPUT
    except StdoutError as error:
        if isinstance(error.__cause__, BrokenPipeError):  # the reader has all that it needs, as with `| head`
            return EXIT_BROKEN_PIPE
        print(f"lawsmith: {error}", file=sys.stderr)
        return EXIT_OUTPUT_FAILED
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED
    return 0


def _build_parser(chosen_command: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="lawsmith", description="Find the equation behind a table of measurements.")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, (module_name, summary) in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        if name == chosen_command:
            module = import_module(f"lawsmith.{module_name}")
            module.add_arguments(subparser)
            subparser.set_defaults(run=module.run)
    return parser
