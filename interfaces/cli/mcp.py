"""`lawsmith mcp`."""

import argparse

from lawsmith.cli.config_arguments import get_table_options
from lawsmith.cli.toolkit_arguments import add_toolkit_arguments, create_toolkit, start_compilation
from lawsmith.tools.errors import require_extra

DEFAULT_TIME_SECONDS = 45.0  # clients commonly time out after 60 s


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_toolkit_arguments(parser, DEFAULT_TIME_SECONDS)


def run(args: argparse.Namespace) -> None:
    require_extra("mcp", "mcp")

    import asyncio

    from lawsmith.mcp import serve
    from lawsmith.toolkit import Paths, Workspace

    toolkit, workspace = create_toolkit(args), Workspace(paths=Paths.from_working_directory(args.folder))
    workspace.add_named_files(args.files, **get_table_options(args))
    start_compilation(toolkit)
    asyncio.run(serve(toolkit, workspace))
