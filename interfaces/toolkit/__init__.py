"""lawsmith as tools for another program's LLM: a LangChain agent, an MCP client or the chat.

    agent = create_agent(model, Toolkit(time=30).get_tools(), context_schema=Workspace)
    agent.invoke({"messages": [...]}, context=Workspace({"planets": table}))

A `Workspace` (one per user) holds tables and results by handle, so that no rows pass through the LLM. Its `paths`
    decide which files may be read; by default, none.
A `Toolkit` (one per host) holds the resource limits, and runs every call on its own threads. `get_tools()` returns
    LangChain tools, which take the workspace from the runtime context and write progress to the graph's "custom"
    stream. `run` and `arun` make the same calls without LangChain.
A tool function, such as those in `FUNCTIONS`, has the form `def name(call: Call, ...) -> Reply`. The LLM reads its
    docstring and its annotated parameters. It raises `InputError` for an error that the LLM can correct.
    `toolkit.tool(function)` converts your own to a LangChain tool.
"""

from lawsmith.toolkit.path_policy import Paths
from lawsmith.toolkit.tool_call import Call, Function, Reply
from lawsmith.toolkit.toolkit import FUNCTIONS, Toolkit
from lawsmith.toolkit.workspace import StoredResult, Workspace

__all__ = [
    "FUNCTIONS",
    "Call",
    "Function",
    "Paths",
    "Reply",
    "StoredResult",
    "Toolkit",
    "Workspace",
    "discover_equation",
]

discover_equation = Toolkit().discover_equation  # the whole search as one tool, with the default limits
