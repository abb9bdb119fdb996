"""An agent of your own that calls lawsmith: `python examples/host_agent.py ollama:qwen3`

With no model named, it makes the tool call that a model would.
"""

import sys
from pathlib import Path

from langchain.agents import create_agent

from lawsmith.toolkit import Toolkit, Workspace

PLANETS = Path(__file__).with_name("planets.csv")


def ask_agent(model):
    agent = create_agent(model, Toolkit(time=20).get_tools(), context_schema=Workspace)
    question = "How does a planet's period depend on its distance? The table is 'planets'."
    state = agent.invoke({"messages": [question]}, context=Workspace({"planets": PLANETS}))
    return state["messages"][-1].text


def call_tool_directly():
    tool = Toolkit(time=20, workspace=Workspace({"planets": PLANETS})).discover_equation
    return tool.invoke({"table": "planets", "target": "period (days)"})


if __name__ == "__main__":
    print(ask_agent(sys.argv[1]) if len(sys.argv) > 1 else call_tool_directly())
