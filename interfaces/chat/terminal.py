"""The chat's terminal front end."""

import asyncio
import signal
import sys
import textwrap
from collections.abc import Awaitable, Callable

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.history import InMemoryHistory
from rich.console import Console, RenderableType
from rich.live import Live
from rich.spinner import Spinner
from rich.text import Text

from lawsmith.chat.markdown import render_terminal_markdown
from lawsmith.chat.session import Chat
from lawsmith.chat.slash_commands import COMMANDS
from lawsmith.chat.thread import Entry
from lawsmith.tools.errors import InputError

PROMPT = "you> "
QUIT_COMMANDS = ("/quit", "/exit")
SPINNER_WIDTH = 3  # in columns, with its margin

_CONTROL_CHARACTERS = dict.fromkeys([*range(9), *range(11, 32), *range(127, 160)])  # all but tab and newline


class TerminalView:
    """Prints each entry of `chat` once. Until then it shows an answer as it grows, or a spinner."""

    def __init__(self, chat: Chat) -> None:
        self.is_input_echoed = False  # the terminal has already shown what the user typed
        self._chat = chat
        self._console = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
        self._spinner = Spinner("dots", style="cyan")
        self._live: Live | None = None
        self._printed_entry_count = 0
        self._is_call_printed = False  # of the tool that is still running

    def print_updates(self) -> None:
        """Print what has been added to the thread since the last call."""
        entries = self._chat.thread.entries
        for entry in entries[self._printed_entry_count :]:
            self._print_entry(entry)
            if entry.state == "running":
                break
            self._printed_entry_count, self._is_call_printed = self._printed_entry_count + 1, False
        if self._printed_entry_count < len(entries) and entries[-1].kind == "answer":
            self._show_live(render_terminal_markdown(_remove_control_characters(entries[-1].text)))
        elif self._chat.busy:
            self._show_spinner()
        else:
            self._hide_live()

    def print_text(self, text: str, style: str = "") -> None:
        """Print `text` in `style`, without the control characters by which a header or an LLM could inject escapes."""
        self._hide_live()
        self._console.print(Text(_remove_control_characters(text), style=style))

    def _print_entry(self, entry: Entry) -> None:
        if entry.kind == "answer":
            self._print_answer(entry)
        elif entry.kind == "tool":
            self._print_tool_call(entry)
        elif entry.kind != "user":
            self.print_text(entry.text, "yellow" if entry.kind == "notice" else "")
        elif not self.is_input_echoed:
            self.print_text(f"\n{PROMPT}{entry.text}", "bold")

    def _print_answer(self, entry: Entry) -> None:
        if entry.state != "running":
            self._hide_live()
            markdown = render_terminal_markdown(_remove_control_characters(entry.text))
            for line in self._console.render_lines(markdown, self._console.options.update(no_wrap=False), pad=False):
                text = Text.assemble(*((segment.text, segment.style or "") for segment in line))
                text.rstrip()  # the layout pads each line, which would be copied with it
                self._console.print(text)

    def _print_tool_call(self, entry: Entry) -> None:
        if not self._is_call_printed:
            self._is_call_printed = True
            self.print_text(f"> {entry.tool} {entry.arguments}", "cyan")
        if entry.text:
            self.print_text(textwrap.indent(entry.text, "  "), "red" if entry.state == "failed" else "dim")
        if entry.image:
            self.print_text(f"{entry.sketch}\n  The plot is in {self._chat.thread.folder}/{entry.image}")

    def _show_spinner(self) -> None:
        status = "Ctrl-C stops"
        if progress := self._chat.progress:
            equation = f"{progress['target']} = {progress['pick']['equation']}"
            status = f"{progress['seconds']:.0f} of {progress['limit']:g} s, {status}: {equation}"
        self._spinner.update(text=Text(status[: self._console.width - SPINNER_WIDTH], style="dim"))
        self._show_live(self._spinner)

    def _show_live(self, renderable: RenderableType) -> None:
        if self._live is not None:
            self._live.update(renderable)
        elif self._console.is_interactive:
            self._live = Live(renderable, console=self._console, transient=True, refresh_per_second=10)
            self._live.start(refresh=True)

    def _hide_live(self) -> None:
        if self._live is not None:
            self._live.stop()
            self._live = None


async def run_terminal_chat(chat: Chat) -> None:
    """Read messages for `chat` until Ctrl-D, /quit or the end of the input."""
    view, thread, loop = TerminalView(chat), chat.thread, asyncio.get_running_loop()
    chat.on_change = view.print_updates
    for handle, table in thread.workspace.tables.items():
        view.print_text(f"{handle}: {len(table.cells):,} rows of {', '.join(table.names.values())}", "bold")
    view.print_text("Ask in your own words, or type /help. Ctrl-C stops an answer, and Ctrl-D leaves.", "dim")
    view.print_updates()
    view.is_input_echoed = is_interactive = sys.stdin.isatty()
    read_message = _create_prompt_reader(chat) if is_interactive else _read_piped_line
    if is_interactive:  # never restored, so that a Ctrl-C just after an answer does not end the chat
        signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(chat.interrupt))
    while True:
        try:
            text = (await read_message()).strip()
        except EOFError:
            break
        if text in QUIT_COMMANDS:
            break
        if text:
            try:
                await chat.say(text)
            except InputError as error:
                view.print_text(str(error), "yellow")
    thread.close()
    if thread.folder is not None and thread.entries:
        view.print_text(f"To continue this thread later, add: --resume {thread.folder}", "dim")


def _remove_control_characters(text: str) -> str:
    return text.translate(_CONTROL_CHARACTERS).encode(errors="replace").decode()


def _create_prompt_reader(chat: Chat) -> Callable[[], Awaitable[str]]:
    session: PromptSession[str] = PromptSession(
        [("", "\n"), ("bold", PROMPT)],
        history=InMemoryHistory([entry.text for entry in chat.thread.entries if entry.kind == "user"]),
        completer=WordCompleter([*COMMANDS, "/help", QUIT_COMMANDS[0]], sentence=True),
        complete_while_typing=False,
        reserve_space_for_menu=0,
    )

    async def read_message() -> str:
        try:
            return await session.prompt_async()
        except KeyboardInterrupt:  # at the prompt, Ctrl-C only discards the line
            return ""

    return read_message


async def _read_piped_line() -> str:
    return input()
