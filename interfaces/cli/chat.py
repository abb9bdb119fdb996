"""`lawsmith chat`, and what `lawsmith ui` shares with it."""

import argparse
import time
from pathlib import Path
from typing import TYPE_CHECKING

from lawsmith.agent.config import DEFAULT_TIME_SECONDS, iter_options
from lawsmith.cli.config_arguments import add_option_arguments, get_option_values, get_table_options
from lawsmith.cli.toolkit_arguments import add_toolkit_arguments, create_toolkit, start_compilation
from lawsmith.tools.errors import InputError, require_extra

if TYPE_CHECKING:
    from lawsmith.chat import Chat

LATEST_THREAD = Path()  # the value of --resume without a directory
MAX_SUMMARY_LENGTH = 90

NO_MODEL_MESSAGE = """\
Chat needs a model. Name one with:
  --model ollama:qwen3       one that Ollama runs on this computer
  --model anthropic:NAME     with ANTHROPIC_API_KEY set
  --model openai:NAME        with OPENAI_API_KEY set, or any compatible server with --base-url URL [--api-key-env NAME]
`lawsmith ui` and `lawsmith discover` work without one."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_thread_arguments(parser)
    parser.add_argument("--list", action="store_true", help="list the threads that can be resumed")


def add_thread_arguments(parser: argparse.ArgumentParser) -> None:
    """Add to `parser` the arguments for the model, the toolkit and the thread's directory."""
    add_option_arguments(parser, iter_options("discover", "llm"))
    add_toolkit_arguments(parser, DEFAULT_TIME_SECONDS)
    add = parser.add_mutually_exclusive_group().add_argument
    add("--out", type=Path, metavar="DIR", help="an empty or new directory for the thread (default: chats/FILE-N)")
    add(
        "--resume",
        type=Path,
        nargs="?",
        const=LATEST_THREAD,
        metavar="DIR",
        help="resume a thread (default: the latest)",
    )


def run(args: argparse.Namespace) -> None:
    if args.list:
        return _list_threads()
    if args.model is None:
        raise InputError(NO_MODEL_MESSAGE)
    require_extra("chat", "matplotlib", "prompt_toolkit", "latex2mathml", "mdit_py_plugins")

    import asyncio

    from lawsmith.chat.terminal import run_terminal_chat

    return asyncio.run(run_terminal_chat(open_chat(args)))


def open_chat(args: argparse.Namespace) -> "Chat":
    """Create the chat that `args` describe, with a new or a resumed thread."""
    from lawsmith.agent.proposers.providers import chat_model
    from lawsmith.chat import Chat, Thread
    from lawsmith.chat.thread import list_thread_directories
    from lawsmith.toolkit import Paths

    toolkit, paths = create_toolkit(args), Paths.from_working_directory(args.folder)
    model_options = get_option_values(args, iter_options("discover", "llm")).get("model_options")
    model = chat_model(args.model, args.base_url, model_options, api_key_env=args.api_key_env)
    if args.resume is None:
        thread = Thread.new(args.files, args.out, paths, **get_table_options(args))
    else:
        directories = list_thread_directories() if args.resume is LATEST_THREAD else [args.resume]
        if not directories:
            raise InputError("There is no thread to resume under the working directory.")
        thread = Thread.resume(directories[0], paths)
        thread.workspace.add_named_files(args.files, **get_table_options(args))
    start_compilation(toolkit)
    return Chat(model, thread, toolkit)


def _list_threads() -> None:
    from lawsmith.chat.thread import list_thread_directories, read_first_message

    for directory in list_thread_directories():
        try:
            summary = read_first_message(directory)
        except InputError as error:
            summary = str(error)
        modified = time.strftime("%Y-%m-%d %H:%M", time.localtime(directory.stat().st_mtime))
        print(modified, directory, repr(summary[:MAX_SUMMARY_LENGTH]))
