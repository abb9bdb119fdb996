"""Builds the messages of a request from a thread's history."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    merge_message_runs,
    trim_messages,
)

from lawsmith.prompts.chat import format_tool_result, render_chat_prompt, render_workspace_prompt
from lawsmith.prompts.parse_reply import strip_reasoning
from lawsmith.report.formatting import format_headline
from lawsmith.toolkit import Workspace
from lawsmith.toolkit.langchain_adapter import create_png_block
from lawsmith.toolkit.table_tools import MAX_LISTED_COLUMNS

MAX_HISTORY_TOKENS = 8000  # with the tool schemas and a reply, this fits the context of a small local model
MAX_LISTED_HANDLES = 12  # of tables, and of results


def build_turn_prefix(messages: Sequence[BaseMessage], workspace_description: str) -> list[BaseMessage]:
    """Return the latest `messages` that fit, with `workspace_description` before the last one, which is the user's.

    The prefix is fixed for a whole turn, and holds no reasoning from earlier turns: Anthropic signs each thinking
    block together with all that precedes it, and rejects the block if that has been trimmed or changed.
    """
    stripped = [_strip_message(message) for message in messages]
    nonempty = [message for message in stripped if message.text or getattr(message, "tool_calls", None)]
    trimmed = trim_messages(nonempty, max_tokens=MAX_HISTORY_TOKENS, token_counter="approximate", start_on="human")
    return [*trimmed[:-1], HumanMessage(f"{workspace_description}\n\n{messages[-1].text}")]


def build_request(
    prefix: Sequence[BaseMessage], turn: Sequence[BaseMessage], uses_tools: bool, plots: Mapping[str, str]
) -> list[BaseMessage]:
    """Return the messages of one request, after the system prompt.

    Args:
        prefix: from `build_turn_prefix`.
        turn: the replies and tool results since.
        uses_tools: if False, tool results become user text, and no plot is sent.
        plots: the PNG in base64 of each tool call whose plot the LLM may see, by call id.
    """
    # Consecutive messages of one role are merged, because many servers require the roles to alternate.
    if uses_tools:
        history = [*merge_message_runs(prefix), *_insert_plots(turn, plots)]
    else:
        history = merge_message_runs([_convert_to_text(message) for message in [*prefix, *turn] if message.text])
    return [SystemMessage(render_chat_prompt(uses_tools)), *history]


def describe_workspace(workspace: Workspace) -> str:
    """List the latest tables and results of `workspace`."""
    tables = {
        handle: (len(table.cells), list(table.names.values())[:MAX_LISTED_COLUMNS])
        for handle, table in list(workspace.tables.items())[-MAX_LISTED_HANDLES:]
    }
    results = [
        f"{handle}, on {stored.table!r}: {format_headline(stored.result)} ({stored.result.verdict})"
        for handle, stored in list(workspace.results.items())[-MAX_LISTED_HANDLES:]
    ]
    return render_workspace_prompt(tables, results)


def _insert_plots(turn: Sequence[BaseMessage], plots: Mapping[str, str]) -> Iterator[BaseMessage]:
    """Plots follow a run of tool results as a user message, because not every API takes an image in a result."""
    for _, run in itertools.groupby(turn, key=type):
        yield from (messages := list(run))
        call_ids = [message.tool_call_id for message in messages if isinstance(message, ToolMessage)]
        if images := [create_png_block(plots[call_id]) for call_id in call_ids if call_id in plots]:
            yield HumanMessage([*images])


def _strip_message(message: BaseMessage) -> BaseMessage:
    """Keep only the text and the calls of a reply, which also lets another provider continue the thread."""
    if not isinstance(message, AIMessage):
        return message
    return AIMessage(strip_reasoning(message.text).strip(), tool_calls=message.tool_calls)


def _convert_to_text(message: BaseMessage) -> BaseMessage:
    if isinstance(message, ToolMessage):
        return HumanMessage(format_tool_result(message.name or "", message.text))
    return AIMessage(message.text) if isinstance(message, AIMessage) else message
