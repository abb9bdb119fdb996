"""The tool loop that the proposer and the chat share: request a reply, run its tool calls, and repeat."""

import itertools
import math
from abc import ABC, abstractmethod
from collections.abc import Collection
from dataclasses import dataclass
from typing import Literal
from uuid import uuid4

from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage

from lawsmith.agent.llm.provider_errors import describe_provider_error, is_tool_rejection
from lawsmith.agent.llm.tracing import disable_tracing
from lawsmith.prompts import tool_messages
from lawsmith.tools.errors import InputError

# These values are stored in transcripts.
LoopOutcome = Literal["answered", "cut off", "declined", "too many tool calls", "unfinished"]

# Response metadata by which OpenAI's two APIs, Google, Anthropic and Ollama report each condition.
_TRUNCATION_SIGNALS = [
    ("finish_reason", "length"),
    ("status", "incomplete"),
    ("finish_reason", "MAX_TOKENS"),
    ("stop_reason", "max_tokens"),
    ("done_reason", "length"),
]
_REFUSAL_SIGNALS = [("finish_reason", "content_filter"), ("finish_reason", "SAFETY"), ("stop_reason", "refusal")]

_INVALID_ARGUMENTS = {"unreadable": True}  # replaces arguments that were not valid JSON


@dataclass(frozen=True)
class ToolLimits:
    """Limits for one run of a loop. A turn is one reply that calls tools."""

    max_turns: float = math.inf
    max_calls: float = math.inf
    max_calls_per_turn: float = math.inf


class ToolLoop(ABC):
    """Subclasses supply the transport and the tools. This class enforces the rules that providers impose.

    Every call in the history has an id, valid arguments and a result. A message never changes once it has been sent,
    because signed reasoning is bound to all that precedes it. No call of an incomplete reply is run.

    Args:
        history: the list to which replies and tool results are appended.
        tool_names: the tools on offer. If empty, the loop requests one reply without tools.
        limits: how many tool calls are run.
    """

    def __init__(self, history: list[BaseMessage], tool_names: Collection[str], limits: ToolLimits) -> None:
        self.history = history
        self.uses_tools = bool(tool_names)
        self.tool_rejection: str | None = None  # the server's error, if it made the loop continue without tools
        self._tool_names = tool_names
        self._limits = limits

    @abstractmethod
    async def request_reply(self) -> AIMessage:
        """Send the history, with the tools if `uses_tools`, and return the reply. Provider errors propagate."""

    @abstractmethod
    async def run_tool(self, call: ToolCall) -> str:
        """Run a validated `call` and return its result. Raise InputError for an error that the LLM can correct."""

    @abstractmethod
    def should_stop(self) -> bool:
        """Return True to end the loop before its next request or tool call."""

    def should_request_answer(self) -> bool:
        """Return True if the next reply is likely to be the last one that the budget allows."""
        return False

    def report_invalid_call(self, call: ToolCall, message: str) -> None:  # noqa: B027
        """Called for a `call` that is not run, with the `message` that the LLM receives."""

    async def run(self) -> LoopOutcome:
        """Loop until the LLM answers or a limit is reached."""
        with disable_tracing():  # of the tools as well as the LLM
            return await self._run_turns()

    async def _run_turns(self) -> LoopOutcome:
        call_count = 0
        for turn_count in itertools.count(1):
            if self.should_stop():
                break
            reply = await self._request_reply_with_fallback()
            outcome = _classify_reply(reply)
            if outcome != "answered" or not self.uses_tools or not (reply.tool_calls or reply.invalid_tool_calls):
                self.history += [AIMessage(reply.text)] if reply.text else []  # providers reject an empty message
                return outcome
            reply = _repair_tool_calls(reply)
            # The results exist from the start, so that the history stays valid if the loop is cancelled.
            results = [
                ToolMessage(tool_messages.NOT_RUN, tool_call_id=call["id"], name=call["name"])
                for call in reply.tool_calls
            ]
            self.history += [reply, *results]
            for index, (call, result) in enumerate(zip(reply.tool_calls, results, strict=True)):
                if turn_count > self._limits.max_turns or call_count >= self._limits.max_calls:
                    return "too many tool calls"
                if not self.should_stop():
                    call_count += 1
                    await self._execute_call(call, index, result)
            if turn_count == self._limits.max_turns or self.should_request_answer():
                results[-1].content = f"{results[-1].text}\n\n{tool_messages.ANSWER_NOW}"
        return "unfinished"

    async def _request_reply_with_fallback(self) -> AIMessage:
        try:
            return await self.request_reply()
        except Exception as error:  # the clients' exceptions have no common base class
            if not (self.uses_tools and is_tool_rejection(error)):
                raise
            self.uses_tools, self.tool_rejection = False, describe_provider_error(error)
        return await self.request_reply()

    async def _execute_call(self, call: ToolCall, index: int, result: ToolMessage) -> None:
        if message := self._find_call_error(call, index):
            self.report_invalid_call(call, message)
            result.content, result.status = message, "error"
            return
        result.content = tool_messages.STOPPED  # remains if the call is cancelled
        try:
            result.content = await self.run_tool(call)
        except InputError as error:
            result.content, result.status = str(error), "error"

    def _find_call_error(self, call: ToolCall, index: int) -> str | None:
        if call["args"] == _INVALID_ARGUMENTS:
            return tool_messages.INVALID_JSON
        if call["name"] not in self._tool_names:
            return tool_messages.UNKNOWN_TOOL.format(tool_names=", ".join(self._tool_names))
        return tool_messages.TOO_MANY_CALLS if index >= self._limits.max_calls_per_turn else None


def _classify_reply(reply: AIMessage) -> LoopOutcome:
    def has_signal(signals: list[tuple[str, str]]) -> bool:
        return any(reply.response_metadata.get(key) == value for key, value in signals)

    has_refusal_block = any(isinstance(block, dict) and block.get("type") == "refusal" for block in reply.content)
    if has_refusal_block or reply.additional_kwargs.get("refusal") or has_signal(_REFUSAL_SIGNALS):
        return "declined"
    return "cut off" if has_signal(_TRUNCATION_SIGNALS) else "answered"


def _repair_tool_calls(reply: AIMessage) -> AIMessage:
    """Give every call an id and JSON arguments, or the server would reject each later request."""
    invalid = [
        ToolCall(name=call["name"] or "", args=_INVALID_ARGUMENTS, id=call["id"]) for call in reply.invalid_tool_calls
    ]
    calls = [{**call, "id": call["id"] or uuid4().hex} for call in [*reply.tool_calls, *invalid]]
    return reply.model_copy(update={"tool_calls": calls, "invalid_tool_calls": []})
