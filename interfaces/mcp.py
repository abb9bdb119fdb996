"""The toolkit as an MCP server, for desktop assistants."""

import asyncio
import math
import signal
from importlib.metadata import version
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.stdio import stdio_server

from lawsmith.toolkit import Function, Toolkit, Workspace
from lawsmith.toolkit.argument_schema import build_argument_schema
from lawsmith.toolkit.result_tools import report_result
from lawsmith.toolkit.search_tools import discover_equation
from lawsmith.toolkit.tool_call import ProgressCallback
from lawsmith.tools.errors import InputError

INSTRUCTIONS = """\
These tools find the equation behind a table of measurements. Tables and results go by handle, so never copy rows.
Begin with describe_table or load_table, and then call discover_equation. If its verdict is approximate or none, use
what you know of the subject: try a form with fit_constants, ask solve_subproblem what that form lacks, and pass the
promising ones to discover_equation as hints. Quote only numbers that a tool gave, and always give the verdict.
A label may be hidden behind an alias such as 'site #1', numbered in order of appearance, which the tools accept.
report_result writes a page with plots, errors and the real labels for the user."""


def create_server(toolkit: Toolkit, workspace: Workspace) -> Server[Any]:
    """Serve `toolkit` on `workspace`. This uses the low-level server, because the tools have their own schemas."""
    functions = {function.__name__: function for function in toolkit.functions}
    writing_functions = [report_result, *([discover_equation] if toolkit.library_directory else [])]

    async def list_tools(context: ServerRequestContext[Any], params: Any) -> types.ListToolsResult:
        tools = [
            _describe_tool(function, is_read_only=function not in writing_functions) for function in toolkit.functions
        ]
        return types.ListToolsResult(tools=tools)

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        on_progress = _create_progress_reporter(context, toolkit, workspace)
        try:
            if params.name not in functions:
                raise InputError(f"There is no tool {params.name!r}. The tools are {', '.join(functions)}.")
            function, arguments = functions[params.name], params.arguments or {}
            text, artifact = await toolkit.arun(function, workspace, arguments, on_progress, counts_wait=True)
        except InputError as error:
            return types.CallToolResult(content=[types.TextContent(text=str(error))], is_error=True)
        content: list[types.ContentBlock] = [types.TextContent(text=text)]
        if "png" in artifact:
            content.append(types.ImageContent(data=artifact.pop("png"), mime_type="image/png"))
        # Some hosts give their LLM only the structured content, so that is redacted too, and includes the text.
        structured_content = await asyncio.to_thread(toolkit.redact_value, artifact, workspace) | {"summary": text}
        return types.CallToolResult(content=content, structured_content=structured_content)

    return Server(
        "lawsmith",
        version=version("lawsmith"),
        instructions=INSTRUCTIONS,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )


async def serve(toolkit: Toolkit, workspace: Workspace) -> None:
    """Serve `toolkit` on `workspace` over stdin and stdout, until the client disconnects."""
    # A KeyboardInterrupt would wait for the thread that reads stdin, which blocks until the next line.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    server = create_server(toolkit, workspace)
    async with stdio_server() as (read_stream, write_stream):
        await server.run(read_stream, write_stream, server.create_initialization_options())


def _describe_tool(function: Function, is_read_only: bool) -> types.Tool:
    schema = build_argument_schema(function).model_json_schema()
    hints = types.ToolAnnotations(read_only_hint=is_read_only, destructive_hint=False, open_world_hint=False)
    return types.Tool(
        name=function.__name__, description=schema.pop("description"), input_schema=schema, annotations=hints
    )


def _create_progress_reporter(
    context: ServerRequestContext[Any], toolkit: Toolkit, workspace: Workspace
) -> ProgressCallback:
    loop = asyncio.get_running_loop()
    start_time, reported_seconds = loop.time(), 0.0

    def report_progress(progress: dict[str, Any]) -> None:
        # The protocol requires progress to increase, while each search of a study has its own clock.
        nonlocal reported_seconds
        reported_seconds = max(loop.time() - start_time, math.nextafter(reported_seconds, math.inf))
        total_seconds = max(progress["limit"], reported_seconds)
        message = f"Round {progress['rounds']}: {progress['target']} = {progress['pick']['equation']}"
        notification = context.session.report_progress(
            reported_seconds, total_seconds, toolkit.redact_value(message, workspace)
        )
        asyncio.run_coroutine_threadsafe(notification, loop)

    return report_progress
