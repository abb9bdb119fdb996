"""The LLM's answer to one user message: the shared tool loop, with replies streamed into the thread."""

from contextlib import aclosing
from typing import TYPE_CHECKING, Any, cast

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AIMessageChunk, ToolCall, message_chunk_to_message

from lawsmith.agent.llm.provider_errors import check_stream_finished, describe_provider_error
from lawsmith.agent.llm.tool_loop import ToolLimits, ToolLoop
from lawsmith.chat.history import build_request, build_turn_prefix, describe_workspace
from lawsmith.chat.slash_commands import CHAT_TOOLS
from lawsmith.chat.thread import Entry
from lawsmith.prompts.number_sources import find_unsourced_numbers
from lawsmith.prompts.parse_reply import strip_reasoning
from lawsmith.tools.errors import InputError

if TYPE_CHECKING:
    from lawsmith.chat.session import Chat

MAX_TOOL_CALLS = 12  # in answer to one message
MAX_CHUNK_COUNT = 10_000  # about one token each; bounds the reply of a server that has no limit of its own
MAX_LISTED_NUMBERS = 8

_OUTCOME_NOTICES = {
    "cut off": "The model's reply was cut off at its length limit.",
    "declined": "The model declined to answer. Rephrase the question, or type /help to run the tools yourself.",
    "too many tool calls": f"The model was stopped after {MAX_TOOL_CALLS} tool calls. Tell it how to continue.",
}


class ChatTurn(ToolLoop):
    """Has `llm` answer the last message in the thread of `chat`."""

    def __init__(self, chat: "Chat", llm: BaseChatModel) -> None:
        super().__init__(chat.thread.messages, CHAT_TOOLS, ToolLimits(max_calls=MAX_TOOL_CALLS))
        self._chat = chat
        self._llm = llm
        self._workspace_description = chat.redact_text(describe_workspace(chat.thread.workspace))
        self._prefix = build_turn_prefix(self.history, self._workspace_description)
        self._start_index = len(self.history)
        self._plots: dict[str, str] = {}  # PNG in base64 by call id; they are sent in this turn only
        self._answer = Entry(kind="answer")  # of the latest reply

    async def answer_message(self) -> None:
        """Run the loop, and add a notice for any outcome but a complete answer."""
        try:
            outcome = await self.run()
        except Exception as error:  # the clients' exceptions have no common base class
            self._chat.add_notice(f"The model gave no answer: {describe_provider_error(error)}.")
            return
        if outcome in _OUTCOME_NOTICES:
            self._chat.add_notice(_OUTCOME_NOTICES[outcome])
        elif outcome == "answered" and not self._answer.text:
            self._chat.add_notice("The model's reply was empty. Ask again, or type /help to run the tools yourself.")
        elif self.tool_rejection:
            self._chat.add_notice(
                f"The model answered without tools, because with them {self.tool_rejection}. "
                "You can run them yourself: type /help."
            )

    async def request_reply(self) -> AIMessage:
        self._answer = Entry(kind="answer", state="running")
        try:
            return await self._stream_reply()
        finally:  # also for a reply that fails or is cancelled
            self._answer.state = "done"
            self._report_unsourced_numbers()

    async def run_tool(self, call: ToolCall) -> str:
        entry = await self._chat.run_tool(CHAT_TOOLS[call["name"]], call["args"])
        self._chat.save_thread()
        text = self._chat.redact_text(entry.text)
        if entry.state == "failed":
            raise InputError(text)
        if entry.image and self._chat.toolkit.shares_plots:
            self._plots[str(call["id"])] = self._chat.latest_png
        return text

    def should_stop(self) -> bool:
        return self._chat.is_stopping

    def report_invalid_call(self, call: ToolCall, message: str) -> None:
        self._chat.add_entry(Entry(kind="tool", tool=call["name"], text=message, state="failed"))

    async def _stream_reply(self) -> AIMessage:
        tools = list(map(self._chat.toolkit.tool, CHAT_TOOLS.values()))
        messages = build_request(self._prefix, self.history[self._start_index :], self.uses_tools, self._plots)
        stream: Any = (self._llm.bind_tools(tools) if self.uses_tools else self._llm).astream(messages)
        chunks: list[Any] = []
        text = ""
        async with aclosing(stream):
            async for chunk in stream:
                chunks.append(chunk)
                text += chunk.text
                self._show_text(strip_reasoning(text).lstrip())
                if len(chunks) >= MAX_CHUNK_COUNT:
                    return AIMessage(text, response_metadata={"finish_reason": "length"})
        # A model that cannot stream yields one complete message.
        reply = chunks[0] + chunks[1:] if isinstance(chunks[0], AIMessageChunk) else chunks[0]
        check_stream_finished(self._llm, reply)
        return cast(AIMessage, message_chunk_to_message(reply))

    def _show_text(self, text: str) -> None:
        entries = self._chat.thread.entries
        if text and entries[-1] is not self._answer:
            entries.append(self._answer)
        self._answer.text = text
        self._chat.on_change()

    def _report_unsourced_numbers(self) -> None:
        sources = [entry.text for entry in self._chat.thread.entries if entry.kind in ("user", "tool")]
        if numbers := find_unsourced_numbers(self._answer.text, [self._workspace_description, *sources]):
            listed = ", ".join(numbers[:MAX_LISTED_NUMBERS])
            self._chat.add_notice(f"The model's own numbers, which no tool gave: {listed}.")
