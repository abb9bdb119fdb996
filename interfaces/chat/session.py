"""The chat session behind the terminal and the page: it dispatches messages, runs tools and records entries."""

import asyncio
import base64
import json
import logging
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, HumanMessage

from lawsmith.chat.file_mentions import find_file_paths
from lawsmith.chat.slash_commands import format_help, format_used_handles, is_command, parse_command
from lawsmith.chat.thread import Entry, Thread
from lawsmith.chat.turn import ChatTurn
from lawsmith.prompts.chat import format_tool_result
from lawsmith.prompts.tool_messages import STOPPED
from lawsmith.toolkit import Function, Reply, Toolkit
from lawsmith.tools.errors import InputError

MAX_MESSAGE_LENGTH = 20_000  # in characters


class Chat:
    """A view reads `thread.entries`, `progress` and `busy` whenever `on_change` is called on the event loop.

    Args:
        model: the chat model. Without one, only slash commands work.
        thread: the conversation to continue.
        toolkit: the resource limits. By default, one discovery at a time on all cores.
    """

    def __init__(self, model: BaseChatModel | None, thread: Thread, toolkit: Toolkit | None = None) -> None:
        self.model = model
        self.thread = thread
        self.toolkit = toolkit or Toolkit(jobs=None, concurrency=1)
        self.on_change: Callable[[], None] = lambda: None
        self.progress: dict[str, Any] | None = None  # of the running discovery, as the toolkit reports it
        self.latest_png = ""  # of the last plot, in base64
        self.is_stopping = False  # the user interrupted a discovery, which is finishing its round
        self._task: asyncio.Task[None] | None = None

    @property
    def busy(self) -> bool:
        """Whether a message is being answered."""
        return self._task is not None

    async def say(self, text: str) -> list[Entry]:
        """Answer `text`, which is a message or a slash command, and return the entries that this added."""
        if self.busy:
            raise InputError("The last message is still being answered. Wait, or stop it.")
        if not 0 < len(text := text.strip()) <= MAX_MESSAGE_LENGTH:
            raise InputError(f"A message must have 1 to {MAX_MESSAGE_LENGTH:,} characters. Give a table as a file.")
        for path in find_file_paths(text):
            self.thread.workspace.paths.allow_file(path)
        start_index, self.is_stopping = len(self.thread.entries), False
        self._task = task = asyncio.create_task(
            self._run_command(text) if is_command(text) else self._answer_message(text)
        )
        self.add_entry(Entry(kind="user", text=text))
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()  # in case the caller was cancelled
            self._task = None
        if task.cancelled() or self.is_stopping:
            self.add_notice("Stopped.")
            self.thread.messages.append(AIMessage(STOPPED))  # otherwise the LLM would resume the request
        self.save_thread()
        if not task.cancelled():
            task.result()
        return self.thread.entries[start_index:]

    def interrupt(self) -> None:
        """End the answer. A discovery finishes its round and returns the best so far, unless interrupted twice."""
        if self._task is None:
            return
        last_entry = self.thread.entries[-1]
        if (last_entry.tool, last_entry.state) == ("discover_equation", "running") and not self.is_stopping:
            self.is_stopping = True
            self.thread.workspace.stop()
        else:
            self._task.cancel()

    async def call_tool(self, function: Function, arguments: Mapping[str, Any]) -> Reply:
        """Call `function` with `arguments` without adding an entry. The reply is for the user, and not redacted."""
        loop, is_running, has_reported = asyncio.get_running_loop(), True, False

        def update_progress(progress: dict[str, Any]) -> None:
            nonlocal has_reported
            if is_running:  # an update may already be queued when the call is cancelled
                self.progress, has_reported = progress, True
                self.on_change()

        def schedule_update(progress: dict[str, Any]) -> None:
            loop.call_soon_threadsafe(update_progress, progress)

        try:
            return await self.toolkit.arun(function, self.thread.workspace, arguments, schedule_update, redacts=False)
        finally:
            is_running = False
            if has_reported:
                self.progress = None

    async def run_tool(self, function: Function, arguments: Mapping[str, Any], footer: Sequence[str] = ()) -> Entry:
        """Call `function` with `arguments`, and return the entry with its error, or its reply and `footer` lines."""
        formatted = " ".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in arguments.items())
        entry = Entry(kind="tool", tool=function.__name__, arguments=formatted, state="running")
        self.add_entry(entry)
        try:
            text, artifact = await self.call_tool(function, arguments)
            entry.text = "\n".join([text, *footer])
            if "png" in artifact:
                self.latest_png, entry.sketch = artifact["png"], artifact["sketch"]
                entry.image = self.thread.save_image(base64.b64decode(artifact["png"]))
            entry.state = "done"
        except InputError as error:
            entry.text = str(error)
        except Exception as error:  # a bug in one tool must not end the conversation
            logging.getLogger("lawsmith").exception("%s failed", entry.tool)
            entry.text = f"The tool failed with {type(error).__name__}."
        finally:
            entry.state = "done" if entry.state == "done" else "failed"
            self.on_change()
        return entry

    def redact_text(self, text: str) -> str:
        """Return `text`, which is about this thread's tables, as the LLM may see it."""
        return str(self.toolkit.redact_value(text, self.thread.workspace))

    def add_entry(self, entry: Entry) -> None:
        """Append `entry` to the thread and notify the view."""
        self.thread.entries.append(entry)
        self.on_change()

    def add_notice(self, text: str) -> None:
        """Show `text` to the user only."""
        self.add_entry(Entry(kind="notice", text=text))

    def save_thread(self) -> None:
        """Save the thread. A failure adds a notice."""
        try:
            self.thread.save()
        except OSError as error:
            self.add_notice(f"This thread could not be saved: {error.strerror}. Start with --out to save it elsewhere.")
        self.on_change()

    async def _run_command(self, text: str) -> None:
        command, *words = text.split()
        try:
            if command == "/help":
                self.add_entry(Entry(kind="help", text=format_help(" ".join(words))))
                return
            function, arguments = parse_command(text, self.thread.workspace)
        except InputError as error:
            self.add_notice(str(error))
            return
        entry = await self.run_tool(
            function, arguments, format_used_handles(function, arguments, self.thread.workspace)
        )
        self.thread.messages.append(HumanMessage(format_tool_result(entry.tool, self.redact_text(entry.text))))

    async def _answer_message(self, text: str) -> None:
        if self.model is None:
            self.add_notice("There is no model to answer. Start again with --model, or type /help for commands.")
            return
        self.thread.messages.append(HumanMessage(text))
        await ChatTurn(self, self.model).answer_message()
