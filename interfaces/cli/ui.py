"""`lawsmith ui`."""

import argparse
import socket

from lawsmith.cli import chat
from lawsmith.tools.errors import InputError, require_extra

LOOPBACK = "127.0.0.1"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    chat.add_thread_arguments(parser)
    parser.add_argument("--port", type=int, default=0, metavar="N", help="(default: any that is free)")
    parser.add_argument("--no-browser", action="store_true", help="print the address without opening it")


def run(args: argparse.Namespace) -> None:
    require_extra("ui", "starlette", "uvicorn", "latex2mathml", "mdit_py_plugins")
    try:
        listener = socket.create_server((LOOPBACK, args.port))
    except (OSError, OverflowError):
        raise InputError(f"Port {args.port} cannot be used. Choose another, or leave --port out.") from None

    from lawsmith.ui.server import serve_page

    with listener:
        serve_page(chat.open_chat(args), listener, args.model, args.time, browser=not args.no_browser)
