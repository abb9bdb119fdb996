"""`lawsmith library`: its arguments. `library_actions` holds what they do."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", required=True, metavar="ACTION")

    def add_action(name: str, summary: str) -> argparse.ArgumentParser:
        subparser = actions.add_parser(name, help=summary, description=f"{summary.capitalize()}.")
        subparser.add_argument("directory", type=Path, metavar="DIR", help="the directory that was given as --library")
        return subparser

    add_action("list", "list the structures, best first")
    add_action("show", "show one structure in full").add_argument("name", help="its name, or its number in the list")
    add_action("search", "list the structures that most resemble a part of an expression").add_argument(
        "expression", help="such as 'S/(2 + S)'; every name in it is a variable"
    )
    add_action("export", "write the structures as JSON").add_argument(
        "file", type=Path, metavar="FILE", help="a new file"
    )
    add_action("import", "merge an exported file in").add_argument("file", type=Path, metavar="FILE")


def run(args: argparse.Namespace) -> None:
    from lawsmith.cli.library_actions import run_action

    run_action(args)
