"""The arguments that `lawsmith chat`, `ui` and `mcp` share: tables, resource limits, and what the LLM may access."""

import threading
from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from lawsmith.agent.config import iter_options
from lawsmith.cli.config_arguments import add_option_arguments

if TYPE_CHECKING:
    from lawsmith.toolkit import Toolkit


def add_toolkit_arguments(parser: ArgumentParser, default_time: float) -> None:
    """Add the arguments to `parser`. `default_time` is the default of --time, in seconds."""
    parser.add_argument("files", nargs="*", type=Path, metavar="FILE", help="tables to load at the start")
    add_option_arguments(parser, iter_options("discover", "table"))
    time_help = f"the time limit of one discovery, in seconds (default: {default_time:g})"
    parser.add_argument("--time", type=float, default=default_time, metavar="S", help=time_help)
    add_option_arguments(parser, [field for field in iter_options("discover") if field.name in ("jobs", "library")])
    parser.add_argument(
        "--folder",
        type=Path,
        metavar="DIR",
        help="where the model may read files and add new ones (default: here, unless that is the home directory)",
    )
    parser.add_argument("--share-labels", action="store_true", help="let the model see group labels, and not aliases")
    parser.add_argument("--share-plots", action="store_true", help="let the model see plots, and so rows and labels")


def create_toolkit(args: Namespace) -> "Toolkit":
    """Create the toolkit that `args` describe. It runs one discovery at a time, because each may use every core."""
    from lawsmith.toolkit import Toolkit

    return Toolkit(
        time=args.time,
        jobs=args.jobs,
        concurrency=1,
        library=args.library,
        share_labels=args.share_labels,
        share_plots=args.share_plots,
    )


def start_compilation(toolkit: "Toolkit") -> None:
    """Prepare `toolkit` in the background, while the user types the first question."""
    threading.Thread(target=toolkit.compile, daemon=True).start()
