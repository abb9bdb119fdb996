"""Start `lawsmith mcp` and call it as a desktop assistant would. It needs the `mcp` extra."""

import asyncio
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters


async def print_progress(progress, total, message):
    print(f"{progress:4.1f} s  {message}")


async def main():
    server = StdioServerParameters(command=sys.executable, args=["-m", "lawsmith", "mcp"], cwd=Path(__file__).parent)
    async with Client(server) as client:
        loaded = await client.call_tool("load_table", {"path": "planets.csv"})
        print(loaded.content[0].text)
        arguments = {"table": loaded.structured_content["table"], "target": "period (days)", "rounds": 3}
        found = await client.call_tool("discover_equation", arguments, progress_callback=print_progress)
        print(found.content[0].text)


asyncio.run(main())
