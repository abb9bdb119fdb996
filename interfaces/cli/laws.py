"""`lawsmith laws`: list, show and search the named laws."""

import argparse
from pathlib import Path

from lawsmith.tools.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("action", nargs="?", choices=("list", "show", "search"), default="list")
    parser.add_argument(
        "words", nargs="*", metavar="TEXT", help="list: a field; show: a name; search: words, or an expression"
    )
    parser.add_argument(
        "--laws", action="append", default=[], type=Path, metavar="FILE", help="a file of your own laws"
    )


def run(args: argparse.Namespace) -> None:
    from lawsmith.tools.laws.catalogue import get_law, load_laws, select_field
    from lawsmith.tools.laws.description import format_law_entry, format_law_list

    text, laws = " ".join(args.words), load_laws(args.laws)
    if args.action == "list":
        print(format_law_list(select_field(text, laws) if text else laws))
    elif not text:
        raise InputError(f"`laws {args.action}` needs a text, as in `lawsmith laws {args.action} Michaelis-Menten`.")
    elif args.action == "show":
        print(format_law_entry(get_law(text, laws)))
    else:
        from lawsmith.memory.named_laws import search_laws

        print(format_law_list(search_laws(text, laws)))
