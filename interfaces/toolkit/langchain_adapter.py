"""Converts a tool function to a LangChain tool."""

import contextvars
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from langchain_core.tools import BaseTool, StructuredTool
from langgraph.runtime import Runtime, get_runtime

from lawsmith.agent.llm.proposer_tools import convert_input_errors
from lawsmith.toolkit.argument_schema import build_argument_schema, format_validation_error
from lawsmith.toolkit.tool_call import Function, ProgressCallback, Reply
from lawsmith.toolkit.workspace import Workspace
from lawsmith.tools.errors import InputError


def create_langchain_tool(
    function: Function,
    run: Callable[..., Reply],
    arun: Callable[..., Awaitable[Reply]],
    default_workspace: Workspace | None,
    shares_plots: bool,
) -> BaseTool:
    """Wrap `function`, which `run` or `arun` executes in the runtime's workspace or else in `default_workspace`.

    If `shares_plots`, the content of a reply includes its plot.
    """

    def attach_plot(reply: Reply) -> tuple[Any, dict[str, Any]]:
        if shares_plots and "png" in reply.artifact:
            return [{"type": "text", "text": reply.text}, create_png_block(reply.artifact["png"])], reply.artifact
        return reply

    def run_tool(**arguments: Any) -> tuple[Any, dict[str, Any]]:
        workspace, on_progress = get_runtime_context(default_workspace)
        with convert_input_errors():
            return attach_plot(run(function, workspace, arguments, on_progress))

    async def run_tool_async(**arguments: Any) -> tuple[Any, dict[str, Any]]:
        workspace, on_progress = get_runtime_context(default_workspace)
        with convert_input_errors():
            return attach_plot(await arun(function, workspace, arguments, on_progress))

    schema = build_argument_schema(function)
    return StructuredTool(
        name=function.__name__,
        description=schema.__doc__ or "",
        args_schema=schema,
        func=run_tool,
        coroutine=run_tool_async,
        response_format="content_and_artifact",
        handle_tool_error=True,
        handle_validation_error=format_validation_error,  # type: ignore[arg-type]  # no schema here uses pydantic 1
    )


def create_png_block(png: str) -> dict[str, Any]:
    """Return LangChain's content block for `png`, which is in base64."""
    return {"type": "image", "base64": png, "mime_type": "image/png"}


def get_runtime_context(default_workspace: Workspace | None) -> tuple[Workspace, ProgressCallback | None]:
    """Return the calling graph's workspace, or else `default_workspace`, and a writer for the graph's stream."""
    runtime = _find_runtime()
    context = runtime and runtime.context
    candidate = context.get("workspace") if isinstance(context, Mapping) else getattr(context, "workspace", context)
    workspace = candidate if isinstance(candidate, Workspace) else default_workspace
    if workspace is None:  # a configuration error, so it is raised and not reported to the LLM
        raise InputError(
            "The tool has no workspace. Invoke the graph with context=Workspace({'name': table}), or with a context "
            "whose `workspace` is one. For a single user, create the tool with Toolkit(workspace=...)."
        )
    if runtime is None:
        return workspace, None
    caller_context = contextvars.copy_context()  # the stream writer reads its graph namespace from there
    return workspace, lambda progress: caller_context.run(runtime.stream_writer, {"lawsmith": progress})


def _find_runtime() -> Runtime[Any] | None:
    """A `ToolRuntime` parameter would be simpler, but a tool that has one cannot be called outside a graph."""
    try:
        return get_runtime()
    except (RuntimeError, KeyError):
        return None
