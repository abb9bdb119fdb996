"""Renders the chat's prompts. The tools' descriptions are their docstrings."""

from collections.abc import Mapping, Sequence

from lawsmith.prompts.render import render_template


def render_chat_prompt(uses_tools: bool) -> str:
    """Render the system prompt. It depends only on `uses_tools`, because signed reasoning is bound to it."""
    return render_template("chat.j2", uses_tools=uses_tools)


def render_workspace_prompt(tables: Mapping[str, tuple[int, Sequence[str]]], results: Sequence[str]) -> str:
    """Render a list of `tables` (handle -> row count and column names) and of `results` (one line each)."""
    return render_template("workspace.j2", tables=tables, results=results)


def format_tool_result(tool_name: str, text: str) -> str:
    """Format the `text` that `tool_name` returned as a user message, for a slash command or an LLM without tools."""
    return f"The tool {tool_name} gave:\n{text}"
