"""One request to an LLM during a search. It runs the tool loop on its own thread."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolCall
from langchain_core.tools import BaseTool

from lawsmith.agent.clock import Clock
from lawsmith.agent.llm.connection import LlmConnection, LlmRunnable, NoReplyError
from lawsmith.agent.llm.tool_loop import ToolLimits, ToolLoop
from lawsmith.agent.llm.transcript import LlmTranscript, RequestPurpose, TranscriptMessage

MAX_TOOL_TURNS = 4
MAX_CALLS_PER_TURN = 4
REQUEST_TIMEOUT_SECONDS = 1800.0  # for a model instance that has no timeout of its own
CALL_DURATION_MARGIN = 2.5  # an answer is requested when less time remains than this many calls take

# The text, or a function that renders it for a number of tool turns (0 if no tools are offered).
Prompt = str | Callable[[int], str]


@dataclass
class RequestResources:
    """What all requests of one search share."""

    llm: BaseChatModel
    connection: LlmConnection
    clock: Clock
    task_prompt: str
    tools: Mapping[str, BaseTool] = field(default_factory=dict)  # emptied once the server rejects tools


class LlmRequest(ToolLoop):
    """Starts as soon as it is constructed.

    Args:
        resources: the model, its connection and its tools. Only a request for a hypothesis is offered the tools.
        purpose: what is requested.
        prompt: the user message.
        subject: any value that the caller needs when the reply arrives.
    """

    def __init__(
        self, resources: RequestResources, purpose: RequestPurpose, prompt: Prompt, subject: object = None
    ) -> None:
        self._tools = resources.tools if purpose == "hypothesis" else {}
        super().__init__([], self._tools, ToolLimits(max_turns=MAX_TOOL_TURNS, max_calls_per_turn=MAX_CALLS_PER_TURN))
        self.transcript = LlmTranscript(purpose=purpose)
        self.subject = subject
        self.start_time = time.monotonic()
        self.tool_templates: deque[str] = deque()  # every equation passed to a tool; read from another thread
        self.tool_corrections: deque[str] = deque()  # every corrected equation that a tool returned
        self._resources = resources
        self._prompt = prompt
        # A daemon thread and not an executor, whose threads are joined at exit and would wait for a silent server.
        self._thread = threading.Thread(target=self._run_blocking, name="lawsmith-llm", daemon=True)
        self._thread.start()

    @property
    def has_timed_out(self) -> bool:
        return self._thread.is_alive() and time.monotonic() > self.start_time + REQUEST_TIMEOUT_SECONDS

    @property
    def is_done(self) -> bool:
        return not self._thread.is_alive() or self.has_timed_out

    @property
    def max_remaining_calls(self) -> int:
        return 0 if self.is_done else max(1 + MAX_TOOL_TURNS * self.uses_tools - self.transcript.calls, 0)

    async def request_reply(self) -> AIMessage:
        resources, transcript = self._resources, self.transcript
        if self.tool_rejection:
            resources.tools = {}
        llm: LlmRunnable = resources.llm.bind_tools(list(self._tools.values())) if self.uses_tools else resources.llm
        messages = self._build_messages()
        transcript.tools = self.uses_tools
        transcript.messages = list(map(_convert_message, messages))
        reply = resources.connection.invoke(llm, messages, transcript)  # blocks only this request's own event loop
        transcript.messages.append(_convert_message(reply))
        return reply

    async def run_tool(self, call: ToolCall) -> str:
        tool = self._tools[call["name"]]
        if isinstance(template := call["args"].get(next(iter(tool.args))), str):
            self.tool_templates.append(template)
        result = tool.invoke(ToolCall(name=call["name"], args=call["args"], id=call["id"], type="tool_call"))
        self.tool_corrections.extend([result.artifact] if result.artifact else [])
        return str(result.text)

    def should_stop(self) -> bool:
        return self._resources.connection.closed.is_set()

    def should_request_answer(self) -> bool:
        connection, remaining_seconds = self._resources.connection, self._resources.clock.remaining_seconds
        is_last_call = connection.budget.remaining_calls == 1
        return is_last_call or remaining_seconds < CALL_DURATION_MARGIN * connection.last_call_seconds

    def _build_messages(self) -> list[BaseMessage]:
        prompt = self._prompt if isinstance(self._prompt, str) else self._prompt(MAX_TOOL_TURNS * self.uses_tools)
        task_prompt = "" if self.transcript.purpose == "greeting" else self._resources.task_prompt
        if self.uses_tools:
            return [SystemMessage(task_prompt), HumanMessage(prompt), *self.history]
        # One message, because a server that rejects tools often rejects a system prompt too.
        return [HumanMessage(f"{task_prompt}\n\n{prompt}".strip())]

    def _run_blocking(self) -> None:
        with suppress(NoReplyError):
            self.transcript.end = asyncio.run(self.run())


def _convert_message(message: BaseMessage) -> TranscriptMessage:
    calls = [*message.tool_calls, *message.invalid_tool_calls] if isinstance(message, AIMessage) else []
    tool_calls = [f"{call['name']}({call['args']})" for call in calls]
    return TranscriptMessage(role=message.type, text=message.text, tool_calls=tool_calls)
